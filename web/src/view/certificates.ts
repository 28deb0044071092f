// The second step: the drop zone, and "make them for me".

import type { Problem } from "../core.js";
import { archiveFolder, hosts, makeFolder } from "../model/folder.js";
import { imageName } from "../model/image.js";
import { removeFiles, takeFiles } from "../model/intake.js";
import { isStepToTake, problemsAt, TLS_FILE_KEYS } from "../model/settings.js";
import { enqueue, notify, state } from "../model/state.js";
import { say } from "../strings.js";
import { listControl, problemsFor, problemsOf } from "./controls.js";
import { askPassphrase } from "./dialog.js";
import { button, type Child, div, element, form, labelled, paragraph, span, textInput } from "./dom.js";
import { fileList } from "./file-list.js";
import { icon } from "./icons.js";
import { region, shownIf, watch } from "./live.js";
import { hint, notices, withCode } from "./messages.js";
import { chooseFiles, save } from "./transfer.js";

function folderName(): string {
    return imageName() ?? "keelmq";
}

function hasFiles(): boolean {
    return state.work.files.size > 0;
}

function saveFolder(): Promise<void> {
    return enqueue(async () => {
        const { folder } = state.work;

        if (!folder) return;
        save(`${folderName()}.zip`, await archiveFolder(folder, folderName()));
        folder.saved = true;
    });
}

export function folderButton(id: string, className: string): HTMLElement {
    return region(button({ id, class: className }, saveFolder), folderName,
        (name) => [icon("download"), say("folder.download", { name: `${name}.zip` })]);
}

function folderOffer(): HTMLElement {
    const offer = div("offer",
        region(element("strong"), () => state.work.folder?.saved,
            (saved) => [say(saved ? "folder.saved" : "folder.title")]),
        element("p", { id: "folder-text" }, ...withCode(say("folder.text"))),
        folderButton("save-folder", "button primary"));

    return shownIf(() => state.work.folder !== undefined, offer);
}

function makeForm(): HTMLElement {
    const input = textInput({ id: "hosts", placeholder: "mqtt.example.com" });
    let problems: Problem[] = [];
    let isBusy = false;

    async function make(): Promise<void> {
        if (isBusy) return;
        isBusy = true;
        problems = await makeFolder();
        isBusy = false;
        notify();
        (problems.length > 0 ? input : document.getElementById("save-folder"))?.focus();
    }

    input.addEventListener("input", () => {
        state.hosts = input.value;
    });
    watch(input, () => {
        if (input.value !== hosts()) input.value = hosts();
    });
    return shownIf(() => !hasFiles(), form("stack", make,
        paragraph("divider", say("certificates.or")),
        div("labelled", element("label", { for: input.id }, say("certificates.hosts")),
            div("joined", input, element("button", { id: "make", class: "button primary" }, say("certificates.make"))),
            hint("certificates.hostsHint")),
        problemsFor(input, () => problems)));
}

/** The folder names its own operator. With certificates from elsewhere, only the user knows the name. */
function operatorField(): HTMLElement {
    const place = { key: "roles.operators" };
    const control = listControl(place);
    const node = labelled(say("certificates.operators"), control);

    node.append(hint("certificates.operatorsHint"), problemsOf(control, place));
    return shownIf(() => hasFiles() && !state.work.folder, node);
}

/** The files' own problems, and those of the keys that name them, each once. */
function fileProblems(): Problem[] {
    const all = [
        ...state.work.described.flatMap(({ problems }) => problems),
        ...TLS_FILE_KEYS.flatMap((key) => problemsAt({ key })).filter((problem) => !isStepToTake(problem)),
    ];

    return [...new Map(all.map((problem) => [problem.cause, problem])).values()];
}

export function certificatesStep(): Child[] {
    const choose = (): void => chooseFiles(true, (files) => takeFiles(files, askPassphrase));
    const chooser = button({ id: "choose" }, choose, say("certificates.choose"));
    const refocus = (): void => chooser.focus();
    const remove = (names: string[]): Promise<void> => removeFiles(names).then(refocus);
    const zone = element("div", { id: "drop-zone", class: "drop-zone" },
        span("drop-icon", icon("upload")),
        div("drop-text", element("strong", {}, say("certificates.drop")), hint("certificates.forms")), chooser);

    return [
        watch(zone, () => zone.classList.toggle("compact", hasFiles())),
        notices(refocus),
        problemsFor(chooser, fileProblems),
        fileList((name) => remove([name])),
        folderOffer(),
        operatorField(),
        shownIf(hasFiles, div("buttons end",
            button({ class: "link" }, () => remove([...state.work.files.keys()]), say("certificates.clear")))),
        makeForm(),
    ];
}
