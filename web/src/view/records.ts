// The records of a repeated section, such as [[user]] and [[acl]]. Long lists are shown a page at a time.

import type { Section } from "../core.js";
import { recordsOf } from "../model/settings.js";
import { edited, notify } from "../model/state.js";
import { say, type StringName } from "../strings.js";
import { button, div, element, paragraph, span } from "./dom.js";
import { field } from "./field.js";
import { crossButton, icon } from "./icons.js";
import { region, shownIf } from "./live.js";
import { english, withCode } from "./messages.js";

const PAGE_SIZE = 10;

const WORDS: Record<string, [one: StringName, add: StringName]> = {
    user: ["record.user", "record.addUser"],
    acl: ["record.acl", "record.addRule"],
};

/** By section. */
const pages = new Map<string, number>();

export function turnToRecord(section: string, record: number): void {
    pages.set(section, Math.floor(record / PAGE_SIZE));
}

function visible(section: string): { first: number; end: number; count: number } {
    const count = recordsOf(section).length;
    const page = Math.max(Math.min(pages.get(section) ?? 0, Math.ceil(count / PAGE_SIZE) - 1), 0);

    return { first: page * PAGE_SIZE, end: Math.min((page + 1) * PAGE_SIZE, count), count };
}

function pager(section: string): HTMLElement {
    function turn(pagesOn: number): void {
        turnToRecord(section, Math.max(visible(section).first + pagesOn * PAGE_SIZE, 0));
        notify();
    }

    return shownIf(() => recordsOf(section).length > PAGE_SIZE, div("buttons",
        button({ class: "button small" }, () => turn(-1), say("record.previous")),
        region(element("span", { class: "hint", role: "status" }), () => visible(section),
            ({ first, end, count }) => [say("record.range", { first: first + 1, last: end, count })]),
        button({ class: "button small" }, () => turn(1), say("record.next"))));
}

export function records(section: Section): HTMLElement {
    const [one, add] = WORDS[section.name] ?? ["record.other", "record.addOther"];

    function card(index: number): HTMLElement {
        const name = say(one, { number: index + 1 });
        const remove = (): void => {
            recordsOf(section.name).splice(index, 1);
            edited();
            adder.focus();
        };

        return element("div", { class: "record", role: "group", "aria-label": name },
            div("record-head", span("record-name", name), crossButton(say("action.remove", { name }), remove)),
            ...section.keys.map((key) => field(key, index)));
    }

    function append(): void {
        turnToRecord(section.name, recordsOf(section.name).push({ values: {} }) - 1);
        edited();
        list.lastElementChild?.querySelector<HTMLElement>("input, textarea")?.focus();
    }

    const adder = button({ id: `add-${section.name}`, class: "button small" }, append, icon("plus"), say(add));
    const list = region(div("stack"), () => visible(section.name),
        ({ first, end }) => Array.from({ length: end - first }, (_, offset) => card(first + offset)));

    return div("stack records", paragraph("hint", english(...withCode(section.help ?? ""))), list,
        div("buttons apart", adder, pager(section.name)));
}
