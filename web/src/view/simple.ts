// The simple view: three steps.

import type { Value } from "../core.js";
import { imageName } from "../model/image.js";
import { put, valueAt } from "../model/settings.js";
import { edited, notify, state } from "../model/state.js";
import { say } from "../strings.js";
import { certificatesStep } from "./certificates.js";
import { problemsOf, textControl } from "./controls.js";
import { type Child, div, element, labelled, paragraph, span, textInput } from "./dom.js";
import { region, shownIf, watch } from "./live.js";
import { message } from "./messages.js";

const MODE = "network.mode";
const ADDRESS_KEYS = ["network.address", "network.gateway"];

/** The address that was typed before DHCP was chosen. It comes back with the fixed address. */
const setAside = new Map<string, Value | undefined>();

function step(number: number, name: "network" | "certificates" | "name", ...children: Child[]): HTMLElement {
    return element("section", { class: "card step", "aria-labelledby": `${name}-title` },
        element("span", { class: "step-number", "aria-hidden": "true" }, String(number)),
        div("step-head", element("h2", { id: `${name}-title` }, say(`${name}.title`)),
            paragraph("step-lead", say(`${name}.lead`))),
        div("stack step-body", ...children));
}

function isStatic(): boolean {
    return valueAt({ key: MODE }) === "static";
}

function chooseMode(mode: "dhcp" | "static"): void {
    const { settings } = state.work;

    for (const key of ADDRESS_KEYS) {
        if (mode === "dhcp") setAside.set(key, valueAt({ key }));
        put(settings, key, mode === "static" ? valueAt({ key }) ?? setAside.get(key) : undefined);
    }
    put(settings, MODE, mode === "static" ? mode : undefined);
    edited();
}

function modeChoice(mode: "dhcp" | "static"): HTMLElement {
    const radio = element("input", { id: `mode-${mode}`, type: "radio", name: "mode" });

    radio.addEventListener("change", () => chooseMode(mode));
    watch(radio, () => {
        radio.checked = isStatic() === (mode === "static");
    });
    return element("label", { class: "choice" }, radio,
        span("choice-text", element("strong", {}, say(`network.${mode}`)), span("hint", say(`network.${mode}Hint`))));
}

function networkStep(): Child[] {
    const address = textControl({ key: "network.address" }, { placeholder: "192.0.2.10/24" });
    const gateway = textControl({ key: "network.gateway" }, { placeholder: "192.0.2.1" });
    const fields = div("stack",
        div("pair", labelled(say("network.address"), address), labelled(say("network.gateway"), gateway)),
        problemsOf(address, { key: address.id }), problemsOf(gateway, { key: gateway.id }));

    return [
        element("div", { class: "pair", role: "radiogroup", "aria-labelledby": "network-title" },
            modeChoice("dhcp"), modeChoice("static")),
        shownIf(() => isStatic() || fields.contains(document.activeElement)
            || ADDRESS_KEYS.some((key) => valueAt({ key }) !== undefined), fields),
    ];
}

function nameStep(): Child[] {
    const input = textInput({
        id: "image-name", value: state.imageName, "aria-label": say("name.label"),
        "aria-describedby": "image-name-problems",
    });
    const problems = element("div", { id: "image-name-problems", class: "messages", "aria-live": "polite" });

    input.addEventListener("input", () => {
        state.imageName = input.value;
        notify();
    });
    return [
        div("suffixed", input, span("suffix", ".iso")),
        region(problems, () => imageName() === undefined, (isWrong) => {
            input.setAttribute("aria-invalid", String(isWrong));
            return [isWrong && message("error", say("name.invalid"))];
        }),
    ];
}

export function simpleView(): HTMLElement {
    return div("view", step(1, "network", ...networkStep()), step(2, "certificates", ...certificatesStep()),
        step(3, "name", ...nameStep()));
}
