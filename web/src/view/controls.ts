// Inputs that edit one key each. None judges what is typed: the core does, in the tool's words.

import type { Key, Problem, Value } from "../core.js";
import { edit, isSame, listOf, type Place, problemsAt, valueAt } from "../model/settings.js";
import { type Attributes, element, fill, textInput, VERBATIM } from "./dom.js";
import { region, watch } from "./live.js";
import { problemMessage, toneOf } from "./messages.js";

const ROWS_MAX = 8;

/** The same in both views, so that a problem can lead to its field. */
export function controlId({ key, record }: Place): string {
    return record === undefined ? key : `${key}.${record}`;
}

/** Shows problems, and ties them to `control` for a screen reader. */
export function problemsFor(control: HTMLElement, read: () => Problem[]): HTMLElement {
    const node = element("div", { id: `${control.id}-problems`, class: "messages", "aria-live": "polite" });

    control.setAttribute("aria-describedby", `${node.id} ${control.getAttribute("aria-describedby") ?? ""}`.trim());
    return region(node, () => read().map((problem) => ({ ...problem, line: 0 })), (problems) => {
        if (!(control instanceof HTMLButtonElement)) {
            control.setAttribute("aria-invalid", String(problems.some((one) => toneOf(one) === "error")));
        }
        return problems.map(problemMessage);
    });
}

export function problemsOf(control: HTMLElement, place: Place): HTMLElement {
    return problemsFor(control, () => problemsAt(place));
}

/** The input is rewritten only when it means another value, so that typing keeps its spaces and its caret. */
function bind<Input extends HTMLInputElement | HTMLTextAreaElement>(
    input: Input, place: Place, parse: (text: string) => Value | undefined,
): Input {
    input.id = controlId(place);
    input.addEventListener("input", () => edit(place, parse(input.value)));
    return watch(input, () => {
        const value = valueAt(place);

        if (!isSame(value, parse(input.value))) input.value = listOf(value).join("\n");
    });
}

export function textControl(place: Place, attributes: Attributes = {}): HTMLInputElement {
    return bind(textInput(attributes), place, (text) => text.trim() || undefined);
}

/** Spaces count, as they do in a password. */
export function exactControl(place: Place, attributes: Attributes): HTMLInputElement {
    return bind(textInput(attributes), place, (text) => text || undefined);
}

export function numberControl(place: Place, key: Key): HTMLInputElement {
    const input = textInput({ inputmode: "numeric", placeholder: key.default?.toString() });

    return bind(input, place, (typed) => {
        const text = typed.trim();

        return /^\d{1,15}$/.test(text) ? Number(text) : text || undefined;
    });
}

export function listControl(place: Place, attributes: Attributes = {}): HTMLTextAreaElement {
    const area = bind(element("textarea", { ...VERBATIM, ...attributes }), place, (text) => {
        const lines = text.split("\n").map((line) => line.trim()).filter(Boolean);

        return lines.length > 0 ? lines : undefined;
    });

    return watch(area, () => {
        area.rows = Math.min(area.value.split("\n").length, ROWS_MAX);
    });
}

export function switchControl(place: Place, key: Key): HTMLInputElement {
    const input = element("input", { id: controlId(place), type: "checkbox", role: "switch" });

    input.addEventListener("change", () => edit(place, input.checked === key.default ? undefined : input.checked));
    return watch(input, () => {
        input.checked = (valueAt(place) ?? key.default) === true;
    });
}

/** An imported value that is none of the choices is shown among them, with its problem below. */
export function choiceControl(place: Place, key: Key): HTMLSelectElement {
    const select = element("select", { id: controlId(place) });

    select.addEventListener("change", () => edit(place, select.value === key.default ? undefined : select.value));
    return watch(select, () => {
        const value = String(valueAt(place) ?? key.default);

        if (select.value === value) return;
        fill(select, ...[...new Set(key.choices).add(value)].map((choice) => new Option(choice, choice)));
        select.value = value;
    });
}
