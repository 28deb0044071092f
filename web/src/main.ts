// Starts the page. model/ has the state and what changes it, and view/ shows it.

import { takeFiles } from "./model/intake.js";
import { isEmpty } from "./model/settings.js";
import { check, enqueue, state } from "./model/state.js";
import { loadLanguage, preferredLanguage } from "./strings.js";
import { askPassphrase } from "./view/dialog.js";
import { showPage } from "./view/frame.js";
import { startDownload } from "./view/release-status.js";
import { acceptDrops } from "./view/transfer.js";

/** The page stores nothing, so leaving it would lose a new CA, or settings that are in no ISO yet. */
function hasUnsavedWork(): boolean {
    const { settings, folder } = state.work;
    const isDownloaded = state.downloaded && state.downloaded.fingerprint === state.checked.value?.fingerprint;

    return folder?.saved === false || (!isEmpty(settings) && !isDownloaded);
}

void enqueue(check);

if (await loadLanguage(preferredLanguage()) || await loadLanguage("en")) {
    showPage();
    startDownload();
    acceptDrops(async (files) => {
        await takeFiles(files, askPassphrase);
        document.getElementById("notices")?.scrollIntoView({ block: "nearest" });
    });
    addEventListener("hashchange", () => void loadLanguage(preferredLanguage()).then(showPage));
    addEventListener("beforeunload", (event) => {
        if (hasUnsavedWork()) event.preventDefault();
    });
    document.documentElement.dataset["started"] = "";
}
