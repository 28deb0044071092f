// The panel beside both views: what the ISO will be, what still stands in its way, and its two buttons.

import type { Image, Problem } from "../core.js";
import { ports, serverNames } from "../model/facts.js";
import { buildImage, download, imageName, isBlocked } from "../model/image.js";
import { isStepToTake, valueAt } from "../model/settings.js";
import { check, enqueue, notify, state } from "../model/state.js";
import { say, type StringName } from "../strings.js";
import { folderButton } from "./certificates.js";
import { type Attributes, button, type Child, div, element, paragraph, span } from "./dom.js";
import { icon } from "./icons.js";
import { region, shownIf, watch } from "./live.js";
import { causeOf, english, message, toneOf } from "./messages.js";
import { releaseStatus } from "./release-status.js";
import { save } from "./transfer.js";
import { tryImage } from "./try-it.js";

/** Moves the focus to where a problem can be mended, or to the image's name if there is no problem. */
export type Reveal = (problem?: Problem) => void;

const PROBLEMS_SHOWN = 3;
const NAMES_SHOWN = 3;

/** In groups of eight, to be compared by eye. A copy has no spaces. */
export function hexGroups(hex: string): Child[] {
    return (hex.match(/.{1,8}/g) ?? []).map((group) => span("hex", group));
}

function status(): "ready" | "blocked" | "incomplete" {
    if (isBlocked()) return "blocked";
    return state.checked.value && download.outcome && imageName() ? "ready" : "incomplete";
}

function address(): string {
    const fixed = valueAt({ key: "network.address" });
    const mode = valueAt({ key: "network.mode" });

    return [mode !== "static" && "DHCP", mode !== "dhcp" && fixed].filter(Boolean).join(", ");
}

function facts(): HTMLElement {
    const fact = (name: StringName, attributes: Attributes, ...value: Child[]): HTMLElement =>
        div("fact", element("dt", {}, say(name)), element("dd", attributes, ...value));
    const read = (): { address: string; ports: string; names: string[]; fingerprint?: string; signer?: string } => ({
        address: address(), ports: ports().join("\n"), names: serverNames(),
        fingerprint: state.checked.value?.fingerprint, signer: state.checked.value?.signer,
    });

    return region(element("dl", { class: "facts" }), read, ({ address, ports, names, fingerprint, signer }) => [
        fact("summary.address", {}, address),
        fact("summary.ports", {}, ports),
        fact("summary.server", {}, names.slice(0, NAMES_SHOWN).join("\n"), names.length > NAMES_SHOWN && " …"),
        fact("summary.fingerprint", { id: "fingerprint", class: "digest" }, ...hexGroups(fingerprint ?? "")),
        signer && fact("summary.signer", { id: "signer", class: "digest" }, ...hexGroups(signer)),
    ]);
}

function obstacles(reveal: Reveal): HTMLElement {
    const read = (): { step?: Problem; all: Problem[]; isNamed: boolean } => ({
        step: state.checked.problems.find(isStepToTake),
        all: state.checked.problems.filter((problem) => !isStepToTake(problem))
            .sort((one, other) => Number(one.warning) - Number(other.warning)),
        isNamed: imageName() !== undefined,
    });
    const lead = (tone: string, problem: Problem | undefined, ...text: Child[]): HTMLElement =>
        button({ class: `obstacle ${tone}` }, () => reveal(problem), span("", ...text), icon("chevron"));

    return region(element("div", { id: "obstacles", class: "messages" }), read, ({ step, all, isNamed }) => [
        step && lead("info", step, say("summary.needsCertificates")),
        !isNamed && lead("error", undefined, say("name.title")),
        ...all.slice(0, PROBLEMS_SHOWN).map((problem) => lead(toneOf(problem), problem,
            problem.key && element("code", {}, problem.key), " ",
            english(causeOf(problem), " ", !problem.field && problem.remedy))),
        all.length > PROBLEMS_SHOWN && paragraph("hint", say("summary.more", { count: all.length - PROBLEMS_SHOWN })),
    ]);
}

function saveImage({ iso, fingerprint }: Image): void {
    const name = `${imageName() ?? ""}.iso`;

    save(name, iso);
    state.downloaded = { name, fingerprint };
    notify();
    document.getElementById("next-title")?.focus();
}

/** It is never disabled: a press that cannot be served leads to the reason. One during the download waits for it. */
function imageButton(
    attributes: Attributes, reveal: Reveal, use: (image: Image) => void, ...label: Child[]
): HTMLElement {
    async function press(): Promise<void> {
        if (node.ariaBusy === "true") return;
        node.ariaBusy = "true";
        await enqueue(check);
        const image = state.checked.value && imageName() ? await buildImage() : undefined;
        const problem = state.checked.problems.find(({ warning }) => !warning);

        node.ariaBusy = null;
        if (image && imageName()) use(image);
        else if (isBlocked()) document.getElementById("retry")?.focus();
        else if (problem ?? !imageName()) reveal(problem);
    }

    const node = button(attributes, press, ...label);

    return watch(node, () => node.classList.toggle("waiting", status() !== "ready"));
}

function changedNote(): HTMLElement {
    const outdatedName = (): string | undefined => {
        const { downloaded, checked } = state;

        return checked.value && downloaded?.fingerprint !== checked.value.fingerprint ? downloaded?.name : undefined;
    };

    return region(element("div", { id: "changed", class: "messages", role: "status" }), outdatedName,
        (name) => [name && message("warning", say("summary.changed", { name }))]);
}

function fault(): HTMLElement {
    const retry = (): Promise<void> => {
        state.fault = undefined;
        return enqueue(check);
    };

    return region(element("div", { class: "messages", role: "alert" }), () => state.fault, (cause) => [
        cause && message("error", say("page.fault"), paragraph("detail", english(cause)),
            button({ class: "button small" }, retry, say("action.retry"))),
    ]);
}

export function summary(reveal: Reveal): HTMLElement {
    return element("section", { class: "summary", "aria-labelledby": "summary-title" },
        div("summary-head",
            div("summary-name", element("h2", { id: "summary-title" }, say("summary.title")),
                region(element("p"), imageName, (name) => [`${name ?? "…"}.iso`])),
            region(element("span", { id: "status", role: "status" }), status,
                (now) => [span(`status ${now}`, say(`summary.${now}`))])),
        div("stack summary-body", facts(), obstacles(reveal), changedNote(), fault(),
            div("summary-buttons",
                imageButton({ id: "download", class: "button primary large" }, reveal, saveImage,
                    icon("download"), say("summary.download")),
                imageButton({ id: "try", class: "button large" }, reveal, tryImage, icon("play"), say("summary.try"))),
            shownIf(() => state.work.folder?.saved === false, div("note caution", icon("key"),
                span("", say("folder.unsaved"), " ", folderButton("remember-folder", "link")))),
            shownIf(() => state.checked.value !== undefined,
                div("note", icon("lock"), span("", say("summary.secret"))))),
        div("summary-foot", releaseStatus()));
}
