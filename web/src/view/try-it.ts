// The dialog of "Try it". Nothing of the emulator is loaded before it opens.

import type { Image } from "../core.js";
import type { Emulator, Key } from "../emulator.js";
import { say, type StringName } from "../strings.js";
import { openDialog } from "./dialog.js";
import { button, div, element, fill, paragraph } from "./dom.js";
import { english, message } from "./messages.js";

const KEYS: [Key, StringName][] = [["c", "try.configuration"], ["s", "try.status"], ["t", "try.selfTests"]];

export function tryImage({ iso, fingerprint }: Image): void {
    const screen = element("div", { id: "emulator-screen" });
    const verdict = element("div", { id: "emulator-verdict", role: "status" });
    const keys = KEYS.map(([key, name]) => button({ class: "button small", "data-key": key },
        () => emulator?.press(key), element("kbd", {}, key), say(name)));
    const dialog = openDialog("emulator", say("try.title"),
        paragraph("hint", say("try.text")), screen, div("emulator-foot", verdict, div("buttons", ...keys)));
    let emulator: Emulator | undefined;

    function onReady(printed: string): void {
        const isSame = printed === fingerprint;

        fill(verdict, isSame ? message("success", say("try.same")) : message("error", say("try.different")));
    }

    function onRefusal(reason: string): void {
        fill(verdict, message("error", say("try.refused"), paragraph("detail", english(reason))));
    }

    async function boot(): Promise<void> {
        fill(verdict, message("info", say("try.starting")));
        try {
            const { start } = await import("../emulator.js");

            emulator = await start(screen, iso, { label: say("try.screen"), onReady, onRefusal });
        } catch {
            const retry = button({ class: "link" }, boot, say("action.retry"));

            fill(verdict, message("error", say("try.failed"), " ", retry));
            return;
        }
        if (dialog.open) screen.querySelector<HTMLElement>("[tabindex]")?.focus();
        else await emulator.stop();
    }

    dialog.addEventListener("close", () => void emulator?.stop());
    void boot();
}
