// What the page understood of each file, and which ones it still needs.

import type { Item, SortedFile } from "../core.js";
import { namesOf } from "../model/facts.js";
import { keysNaming, REQUIRED_FILE_KEYS, valueAt } from "../model/settings.js";
import { state } from "../model/state.js";
import { formatDate, say, type StringName } from "../strings.js";
import { div, element, span } from "./dom.js";
import { crossButton, icon, type IconName } from "./icons.js";
import { region } from "./live.js";

interface Row {
    kind: "used" | "unfit" | "needed" | "unused";
    icon: IconName;
    title: string;
    name?: string;
    detail: string;
    order: number;
}

/** In the order of the list. */
const USES = new Map<string, [StringName, IconName]>([
    ["tls.cert", ["file.serverCertificate", "certificate"]],
    ["tls.key", ["file.serverKey", "key"]],
    ["tls.second_cert", ["file.serverCertificate", "certificate"]],
    ["tls.second_key", ["file.serverKey", "key"]],
    ["tls.client_ca", ["file.clientCa", "shield"]],
    ["tls.crl", ["file.crl", "shield"]],
]);

const ITEMS_SHOWN = 3;

function describeItem(item: Item): string {
    const who = item.kind === "crl" ? item.issuer : namesOf(item).join(", ");
    const until = item.notAfter ? say("file.until", { date: formatDate(item.notAfter) }) : "";

    return [who, until || item.keyType].filter(Boolean).join(" · ");
}

function orderOf(key: string | undefined): number {
    return key === undefined ? USES.size + 1 : [...USES.keys(), key].indexOf(key);
}

function titleOf(key: string, { roles }: SortedFile): string {
    const name = USES.get(key)?.[0];

    if (name === "file.serverCertificate" && roles.includes("intermediate") && !roles.includes("server_certificate")) {
        return say("file.intermediate");
    }
    return name ? say(name) : key;
}

function fileRow(file: SortedFile): Row {
    const keys = keysNaming(file.path);
    const titles = new Set(keys.map((key) => titleOf(key, file)));
    const details = file.items.slice(0, ITEMS_SHOWN).map(describeItem);
    const isUnfit = file.problems.some(({ warning }) => !warning);
    const usualIcon = USES.get(keys[0] ?? "")?.[1] ?? (file.items[0]?.kind === "key" ? "key" : "certificate");

    if (file.path === state.work.signingKey) titles.add(say("file.signingKey"));
    if (file.items.length > ITEMS_SHOWN) details.push(say("summary.more", { count: file.items.length - ITEMS_SHOWN }));
    return {
        kind: isUnfit ? "unfit" : titles.size > 0 ? "used" : "unused",
        icon: isUnfit ? "alert" : usualIcon,
        title: [...titles].join(", ") || say("file.unused"),
        name: file.path,
        detail: details.join("\n"),
        order: orderOf(keys[0]),
    };
}

function rows(): Row[] {
    const { described } = state.work;
    const needed = [...USES]
        .filter(([key]) => described.length > 0 && REQUIRED_FILE_KEYS.includes(key) && valueAt({ key }) === undefined)
        .map(([key, [title, icon]]): Row =>
            ({ kind: "needed", icon, title: say(title), detail: say("file.needed"), order: orderOf(key) }));

    return [...described.map(fileRow), ...needed].sort((one, other) => one.order - other.order);
}

export function fileList(onRemove: (name: string) => unknown): HTMLElement {
    return region(element("ul", { id: "files", class: "files" }), rows, (all) => all.map(({ name, ...row }) =>
        element("li", { class: row.kind }, span("file-icon", icon(row.icon)),
            div("file-text", element("strong", {}, row.title), " ", name && element("code", {}, name),
                div("hint", row.detail)),
            name && crossButton(say("action.remove", { name }), () => onRemove(name)))));
}
