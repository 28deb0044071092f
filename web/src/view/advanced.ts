// The advanced view: every key of the schema, a search among them, and TOML in and out.

import type { Field, Key, Section } from "../core.js";
import { CONFIGURATION_FILE } from "../model/folder.js";
import { takeFiles } from "../model/intake.js";
import { isStepToTake, leafOf, recordsOf, valueAt } from "../model/settings.js";
import { core, edited, enqueue, notify, state } from "../model/state.js";
import { say, type StringName } from "../strings.js";
import { problemsFor } from "./controls.js";
import { askPassphrase } from "./dialog.js";
import { button, div, element, paragraph, span, textInput } from "./dom.js";
import { field } from "./field.js";
import { fileControl } from "./file-control.js";
import { icon } from "./icons.js";
import { region, shownIf, watch } from "./live.js";
import { hint, notices } from "./messages.js";
import { records, turnToRecord } from "./records.js";
import { tester } from "./tester.js";
import { chooseFiles, save } from "./transfer.js";

/** By the first word of a section's name. The last group also has every section that is not listed. */
const GROUPS: [StringName, string[]][] = [
    ["group.listeners", ["tls", "plain", "websocket", "proxy"]],
    ["group.access", ["roles", "access", "user", "acl", "registry", "admin"]],
    ["group.network", ["network", "time"]],
    ["group.storage", ["storage", "telemetry"]],
    ["group.limits", ["limits"]],
    ["group.brokers", ["bridge", "backbone"]],
    ["group.monitoring", ["log", "metrics", "syslog", "statsd"]],
    ["group.machine", []],
];

const opened = new Set<string>();
let search = "";

function isFound(text: string): boolean {
    return search.toLowerCase().split(/\s+/).every((word) => text.toLowerCase().includes(word));
}

function isKeyFound(key: Key): boolean {
    return isFound(`${key.name} ${key.help} ${key.choices?.join(" ") ?? ""}`);
}

function isSectionFound(section: Section): boolean {
    return section.keys.some(isKeyFound);
}

function isSigningFound(): boolean {
    return isFound(`signing ${say("signing.label")} ${say("signing.text")}`);
}

/** Takes effect when the view is next made. */
export function uncover(target: Field | undefined): void {
    search = "";
    if (target) opened.add(target.section);
    if (target?.record !== undefined) turnToRecord(target.section, target.record);
}

function badge({ name, keys, repeated }: Section): HTMLElement {
    return region(span("badges"), () => ({
        count: (repeated ? recordsOf(name) : keys.filter((key) => valueAt({ key: key.name }) !== undefined)).length,
        isWrong: state.checked.problems.some((problem) =>
            problem.field?.section === name && !problem.warning && !isStepToTake(problem)),
    }), ({ count, isWrong }) => [
        isWrong ? span("tag error", say("advanced.problem"))
            : count > 0 && span("tag accent", repeated ? String(count) : say("advanced.changed", { count })),
    ]);
}

function sectionBody(section: Section): HTMLElement {
    if (section.repeated) return div("section-body", records(section), section.name === "acl" && tester());
    return div("section-body", ...section.keys.map((key) => shownIf(() => isKeyFound(key), field(key))));
}

/** A search opens what it finds. Clearing it leaves open what the user had opened. */
function sectionPanel(section: Section): HTMLElement {
    const { name, keys, repeated } = section;
    const leaves = keys.map((key) => leafOf(key.name)).join(", ");
    const summary = element("summary", {}, icon("chevron"),
        element("code", {}, repeated ? `[[${name}]]` : `[${name}]`),
        element("span", { class: "section-keys", "aria-hidden": "true" }, leaves), badge(section));
    const details = element("details", { id: `section-${name}` }, summary, sectionBody(section));
    let searched: string | undefined;

    summary.addEventListener("click", () => details.open ? opened.delete(name) : opened.add(name));
    return watch(details, () => {
        if (searched === search) return;
        searched = search;
        details.hidden = !isSectionFound(section);
        details.open = search !== "" || opened.has(name);
    });
}

function group(title: StringName, isShown: () => boolean, ...children: HTMLElement[]): HTMLElement {
    return shownIf(isShown,
        element("section", { class: "group" }, element("h2", {}, say(title)), div("card", ...children)));
}

function signing(): HTMLElement {
    const { node, control } = fileControl("signing-key", {
        isList: false,
        read: () => state.work.signingKey === undefined ? [] : [state.work.signingKey],
        write: ([path]) => {
            state.work.signingKey = path;
            edited();
        },
    });

    return group("group.signing", isSigningFound, div("section-body", div("field",
        div("field-about", element("label", { id: "signing-key-label", for: control.id }, say("signing.label")),
            hint("signing.text")),
        div("field-input", node),
        problemsFor(control, () => state.checked.problems.filter(({ field, file }) =>
            !field && file !== undefined && file === state.work.signingKey)))));
}

function groups(): HTMLElement[] {
    const groupOf = ({ name }: Section): StringName =>
        GROUPS.find(([, words]) => words.includes(name.split(".")[0] ?? ""))?.[0] ?? "group.machine";

    return GROUPS.map(([title]) => {
        const sections = state.schema.filter((section) => groupOf(section) === title);

        return group(title, () => sections.some(isSectionFound), ...sections.map(sectionPanel));
    });
}

function toolbar(): HTMLElement {
    const label = say("advanced.search");
    const input = textInput({ id: "search", type: "search", value: search, placeholder: label, "aria-label": label });
    const importToml = (): void => chooseFiles(true, (files) => takeFiles(files, askPassphrase));
    const exportToml = async (): Promise<void> => save(CONFIGURATION_FILE, await core.exportToml(state.work.settings));

    input.addEventListener("input", () => {
        search = input.value.trim();
        notify();
    });
    return div("toolbar", div("search", icon("search"), input),
        button({ id: "import" }, importToml, icon("upload"), say("advanced.import")),
        button({ id: "export" }, () => enqueue(exportToml), icon("download"), say("advanced.export")));
}

export function advancedView(): HTMLElement {
    const isEmpty = (): boolean => state.schema.length > 0 && !state.schema.some(isSectionFound) && !isSigningFound();

    return div("view advanced", toolbar(), notices(() => document.getElementById("import")?.focus()),
        region(div("view"), () => state.schema.length > 0,
            (isLoaded) => isLoaded ? [...groups(), signing()] : [paragraph("empty", say("page.loading"))]),
        region(element("p", { class: "empty", role: "status" }), isEmpty, (is) => [is && say("advanced.nothing")]));
}
