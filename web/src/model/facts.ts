// What the settings amount to, for the summary and for the commands to paste.

import type { Item } from "../core.js";
import { keysNaming, valueOrDefault } from "./settings.js";
import { state } from "./state.js";

const LISTENERS = [
    { label: "TLS", port: "tls.port" },
    { label: "TCP", port: "plain.port", enabled: "plain.enabled" },
    { label: "WS", port: "websocket.port", enabled: "websocket.enabled" },
    { label: "WSS", port: "websocket.secure_port", enabled: "websocket.secure_enabled" },
    { label: "HTTP", port: "metrics.port", enabled: "metrics.enabled" },
];

/** The names for which a certificate is valid, or else its common name. */
export function namesOf({ names = [], subject = "" }: Item): string[] {
    return names.length > 0 ? names : [subject.replace(/^.*\/CN=/s, "")].filter(Boolean);
}

export function serverNames(): string[] {
    const certificates = state.work.described.filter(({ path }) => keysNaming(path).includes("tls.cert"))
        .flatMap(({ items }) => items).filter(({ kind }) => kind === "certificate");
    const leaf = certificates.find(({ authority }) => !authority) ?? certificates[0];

    return leaf ? namesOf(leaf) : [];
}

/** "8883 TLS", for each that is open. */
export function ports(): string[] {
    return LISTENERS.filter(({ enabled }) => state.schema.length > 0 && (!enabled || valueOrDefault(enabled) === true))
        .map(({ label, port }) => `${String(valueOrDefault(port))} ${label}`);
}
