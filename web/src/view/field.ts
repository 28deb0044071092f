// One key of the advanced view, made from its row in the schema.

import type { Key, Problem } from "../core.js";
import { edit, isStepToTake, leafOf, listOf, type Place, problemsAt, put, recordsOf, sectionOf, valueAt }
    from "../model/settings.js";
import { core, edited, enqueue, notify } from "../model/state.js";
import { say } from "../strings.js";
import { choiceControl, controlId, exactControl, listControl, numberControl, problemsFor, switchControl, textControl }
    from "./controls.js";
import { div, element, form, paragraph, span, textInput } from "./dom.js";
import { fileControl } from "./file-control.js";
import { watch } from "./live.js";
import { english, hint, withCode } from "./messages.js";

/** Hashes on Enter and on leaving the input, which is then emptied. */
function passwordForm(place: Place): HTMLElement {
    const label = say("password.label");
    const id = `${controlId(place)}-new`;
    const input = textInput({ id, type: "password", placeholder: label, "aria-label": label });
    let problems: Problem[] = [];

    async function hash(): Promise<void> {
        const record = recordsOf(sectionOf(place.key))[place.record ?? 0];
        const password = input.value;

        if (!record || !password) return;
        input.value = "";
        await enqueue(async () => {
            const hashed = await core.hashPassword(password);

            problems = hashed.problems;
            if (hashed.value) put(record, place.key, hashed.value);
            edited();
        });
        notify();
    }

    input.addEventListener("change", () => void hash());
    return form("password", hash,
        div("joined", input, element("button", { class: "button" }, say("password.set"))),
        hint("password.hint"), problemsFor(input, () => problems));
}

function inputFor(key: Key, place: Place): HTMLElement {
    if (key.list) return listControl(place, { placeholder: say("advanced.lines") });
    switch (key.type) {
    case "boolean":
        return switchControl(place, key);
    case "number":
        return numberControl(place, key);
    case "choice":
        return choiceControl(place, key);
    case "text":
        return exactControl(place, { type: key.secret ? "password" : "text" });
    case "password_hash":
        return textControl(place, { placeholder: "$7$…" });
    default:
        return textControl(place);
    }
}

function controlFor(key: Key, place: Place): { node: HTMLElement; control: HTMLElement } {
    if (key.file) {
        return fileControl(controlId(place), {
            isList: key.list,
            read: () => listOf(valueAt(place)),
            write: (paths) => edit(place, paths.length > 1 ? paths : paths[0]),
        });
    }
    const control = inputFor(key, place);

    return { node: control, control };
}

/** What a switch, a menu or a file button takes is plain to see. */
function bounds(key: Key): HTMLElement | false {
    if (key.file || key.type === "boolean" || key.type === "choice") return false;
    return paragraph("hint", english(...withCode(key.accepts.replace(/^a/, "A"))),
        key.default !== undefined && ` · ${say("advanced.default", { value: String(key.default) })}`);
}

export function field(key: Key, record?: number): HTMLElement {
    const place = { key: key.name, record };
    const id = controlId(place);
    const { node, control } = controlFor(key, place);

    control.setAttribute("aria-describedby", `${id}-help`);
    const row = element("div", { class: "field", "data-key": key.name, "data-type": key.type },
        div("field-about",
            element("label", { id: `${id}-label`, for: id }, element("code", {}, leafOf(key.name)),
                key.required && span("tag", say("advanced.required"))),
            element("p", { id: `${id}-help`, class: "hint", lang: "en" }, ...withCode(key.help))),
        div("field-input", key.type === "password_hash" && passwordForm(place), node, bounds(key)),
        problemsFor(control, () => problemsAt(place).filter((problem) => !isStepToTake(problem))));

    return watch(row, () => row.classList.toggle("set", valueAt(place) !== undefined));
}
