// The template's download, and the verdict on its signature.

import { download, downloadTemplate } from "../model/image.js";
import { publisher } from "../release.js";
import { formatSize, say } from "../strings.js";
import { button, type Child, div, element, paragraph, span } from "./dom.js";
import { icon } from "./icons.js";
import { region } from "./live.js";
import { english, message } from "./messages.js";

/** It comes many times a second, so it is drawn by itself and not through the state. */
function showProgress(): void {
    const { received, total } = download;
    const bar = document.querySelector<HTMLProgressElement>("#release progress");

    if (bar && total) bar.value = received / total;
    document.querySelector("#release .amount")?.replaceChildren(received > 0 ? formatSize(received) : "");
}

export function startDownload(): void {
    downloadTemplate(showProgress);
}

function verdict(): Child[] {
    const { outcome } = download;

    if (!outcome) {
        const label = say("release.loading");

        return [div("buttons apart", label, element("span", { class: "amount", "aria-hidden": "true" })),
            element("progress", { "aria-label": label })];
    }
    if ("template" in outcome) {
        const { version, newer } = outcome.template;

        return [div("note verified", icon("shield"), span("", say("release.verified", { version }))),
            newer && div("note", icon("info"), span("", say("release.newer")))];
    }
    const { reason, file, detail } = outcome.failure;
    const retry = (): void => {
        startDownload();
        document.getElementById("download")?.focus();
    };

    return [message("error", say(`release.${reason}`, { file }),
        detail && paragraph("detail", english(`${file}: ${detail}`)),
        button({ id: "retry", class: "button small" }, retry, say("action.retry")))];
}

export function releaseStatus(): HTMLElement {
    const read = (): unknown => download.outcome && ("failure" in download.outcome ? download.outcome.failure : true);

    return div("release",
        region(element("div", { id: "release", class: "release", role: "status" }), read, verdict),
        publisher.throwaway && div("note caution", icon("warning"), span("", say("release.throwaway"))));
}
