// The input for a key that names files, and for the signing key.

import { takeFileFor } from "../model/intake.js";
import { fileNameOf } from "../model/settings.js";
import { type Notice, notify, state } from "../model/state.js";
import { say } from "../strings.js";
import { askPassphrase } from "./dialog.js";
import { button, div, element, span } from "./dom.js";
import { crossButton, icon } from "./icons.js";
import { region } from "./live.js";
import { noticeMessage } from "./messages.js";
import { chooseFiles } from "./transfer.js";

export interface Paths {
    isList: boolean;
    read(): string[];
    write(paths: string[]): void;
}

/** `control` is the button that chooses a file. Its label must have the id `${id}-label`. */
export function fileControl(id: string, paths: Paths): { node: HTMLElement; control: HTMLElement } {
    let refusals: Notice[] = [];

    function use(name: string): void {
        const kept = paths.read();

        if (!kept.some((path) => fileNameOf(path) === name)) paths.write(paths.isList ? [...kept, name] : [name]);
        else paths.write(kept);
    }

    async function take(files: File[]): Promise<void> {
        refusals = [];
        for (const file of files) refusals.push(...await takeFileFor(file, askPassphrase, use));
        notify();
    }

    function chip([path, isHere]: readonly [string, boolean]): HTMLElement {
        const remove = (): void => {
            paths.write(paths.read().filter((other) => other !== path));
            control.focus();
        };

        return span(isHere ? "chip" : "chip missing", span("chip-name", path),
            crossButton(say("action.remove", { name: path }), remove));
    }

    const control = button({ id, class: "button small", "aria-labelledby": `${id}-label ${id}-action` },
        () => chooseFiles(paths.isList, take),
        icon("upload"), element("span", { id: `${id}-action` }, say(paths.isList ? "file.add" : "file.choose")));
    const chips = region(span("chips"),
        () => paths.read().map((path) => [path, state.work.files.has(fileNameOf(path))] as const),
        (all) => all.map(chip));
    const messages = region(element("div", { class: "messages", "aria-live": "polite" }),
        () => refusals, (all) => all.map(noticeMessage));

    return { node: div("file-control", div("buttons", chips, control), messages), control };
}
