// The input for a key that names files, and for the signing key.

import { type Paths, takeFileFor } from "../model/intake.js";
import { isHere } from "../model/settings.js";
import { type Notice, notify } from "../model/state.js";
import { say } from "../strings.js";
import { askPassphrase } from "./dialog.js";
import { button, div, element, span } from "./dom.js";
import { crossButton, icon } from "./icons.js";
import { region } from "./live.js";
import { noticeMessage } from "./messages.js";
import { chooseFiles } from "./transfer.js";

/** `control` is the button that chooses a file. Its label must have the id `${id}-label`. */
export function fileControl(id: string, paths: Paths): { node: HTMLElement; control: HTMLElement } {
    let refusals: Notice[] = [];

    async function take(files: File[]): Promise<void> {
        refusals = [];
        for (const file of files) refusals.push(...await takeFileFor(paths, file, askPassphrase));
        notify();
    }

    function chip([path, isFound]: readonly [string, boolean]): HTMLElement {
        const remove = (): void => {
            paths.write(paths.read().filter((other) => other !== path));
            control.focus();
        };

        return span(isFound ? "chip" : "chip missing", span("chip-name", path),
            crossButton(say("action.remove", { name: path }), remove));
    }

    const control = button({ id, class: "button small", "aria-labelledby": `${id}-label ${id}-action` },
        () => chooseFiles(paths.isList, take),
        icon("upload"), element("span", { id: `${id}-action` }, say(paths.isList ? "file.add" : "file.choose")));
    const chips = region(span("chips"),
        () => paths.read().map((path) => [path, isHere(path)] as const),
        (all) => all.map(chip));
    const messages = region(element("div", { class: "messages", "aria-live": "polite" }),
        () => refusals, (all) => all.map(noticeMessage));

    return { node: div("file-control", div("buttons", chips, control), messages), control };
}
