// How the page tells of a problem, a warning or a success.

import type { Problem } from "../core.js";
import { valueAt } from "../model/settings.js";
import { type Notice, state, undo } from "../model/state.js";
import { say, type StringName } from "../strings.js";
import { button, type Child, div, element, paragraph, span } from "./dom.js";
import { icon, type IconName } from "./icons.js";
import { region } from "./live.js";

export type Tone = Notice["tone"] | "success";

const ICONS: Record<Tone, IconName> = { error: "alert", warning: "warning", info: "info", success: "check" };

/** Shows what stands between backticks as code. */
export function withCode(text: string): Child[] {
    return text.split("`").map((part, index) => index % 2 === 1 ? element("code", {}, part) : part);
}

export function hint(name: StringName): HTMLElement {
    return paragraph("hint", ...withCode(say(name)));
}

/** The tool speaks English in any language of the page. */
export function english(...children: Child[]): HTMLElement {
    return element("span", { lang: "en" }, ...children);
}

export function message(tone: Tone, ...children: Child[]): HTMLElement {
    return div(`message ${tone}`, icon(ICONS[tone]), div("message-text", ...children));
}

/** A field that is still empty is pointed out, but not in red: the user may be on the way to it. */
export function toneOf({ warning, field }: Problem): Tone {
    if (warning) return "warning";
    return field && valueAt(field) === undefined ? "info" : "error";
}

/** The tool's cause follows a colon. Here it starts a line, so it shows a capital unless it starts with a name. */
export function causeOf({ cause }: Problem): HTMLElement {
    return span(/^[a-z]+ /.test(cause) ? "cause capital" : "cause", cause);
}

export function problemMessage(problem: Problem): HTMLElement {
    const remedy = span("remedy", ...withCode(problem.remedy));

    return message(toneOf(problem), english(causeOf(problem), " ", remedy));
}

/** As the tool prints it: "keelmq.toml:14: plain.port: …". */
function problemLine({ file, line, key, cause, remedy }: Problem): HTMLElement {
    const place = [file !== undefined && line > 0 && `${file}:${line}`, key].filter(Boolean);

    return paragraph("detail", english([...place, cause].join(": "), " ", ...withCode(remedy)));
}

export function noticeMessage({ tone, text, fillings, problems = [] }: Notice): HTMLElement {
    return message(tone, say(text, fillings), ...problems.map(problemLine));
}

/** What became of the latest files. `onUndone` gives the focus a new place. */
export function notices(onUndone: () => void): HTMLElement {
    const node = element("div", { id: "notices", class: "messages", role: "status" });

    return region(node, () => ({ all: state.notices, canUndo: state.undo !== undefined }), ({ all, canUndo }) => {
        const messages = all.map(noticeMessage);

        if (canUndo) {
            messages.at(-1)?.append(button({ class: "link" }, () => undo().then(onUndone), say("action.undo")));
        }
        return messages;
    });
}
