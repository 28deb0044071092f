// The page as a whole: its header, the chosen view, the summary beside it, and its footer.

import type { Problem } from "../core.js";
import { TLS_FILE_KEYS } from "../model/settings.js";
import { state } from "../model/state.js";
import { language, LANGUAGES, loadLanguage, say } from "../strings.js";
import { advancedView, uncover } from "./advanced.js";
import { controlId } from "./controls.js";
import { div, element, fill, paragraph, segmented, span } from "./dom.js";
import { icon } from "./icons.js";
import { message } from "./messages.js";
import { nextSteps } from "./next-steps.js";
import { simpleView } from "./simple.js";
import { summary } from "./summary.js";

const VIEWS = { simple: simpleView, advanced: advancedView };

type View = keyof typeof VIEWS;

let view: View = "simple";

function showView(chosen: View): void {
    const radio = document.querySelector<HTMLInputElement>(`#view-${chosen}`);

    view = chosen;
    if (radio) radio.checked = true;
    document.getElementById("view")?.replaceChildren(VIEWS[view]());
}

function focusOn(id: string): boolean {
    const control = document.getElementById(id);

    control?.scrollIntoView({ block: "center" });
    control?.focus({ preventScroll: true });
    return control !== null && control === document.activeElement;
}

/** The simple view is left only for a field that it does not have. */
function reveal(problem?: Problem): void {
    const field = problem?.field;

    if (!problem) {
        if (view !== "simple") showView("simple");
        focusOn("image-name");
    } else if (field) {
        if (view === "simple" && focusOn(TLS_FILE_KEYS.includes(field.key) ? "choose" : controlId(field))) return;
        uncover(field);
        showView("advanced");
        focusOn(controlId(field));
    } else if (problem.file !== undefined && problem.file === state.work.signingKey) {
        uncover(undefined);
        showView("advanced");
        focusOn("signing-key");
    }
}

function languagePicker(): HTMLElement {
    const select = element("select", { id: "language", "aria-label": say("page.language") },
        ...[...LANGUAGES].map(([value, name]) =>
            element("option", { value, lang: value, selected: value === language() }, name)));

    async function choose(): Promise<void> {
        if (await loadLanguage(select.value)) {
            history.replaceState(null, "", `#${language()}`);
            showPage();
            document.getElementById("language")?.focus();
        } else {
            select.value = language();
            document.getElementById("language-note")?.replaceChildren(message("error", say("page.languageFailed")));
        }
    }

    select.addEventListener("change", () => void choose());
    return div("language", icon("globe"), select);
}

function header(): HTMLElement {
    return element("header", { class: "top" },
        div("brand", element("img", { src: "icon.svg", alt: "", width: 32, height: 32 }),
            span("", "Keel", span("brand-mq", "MQ"))),
        languagePicker());
}

function introduction(): HTMLElement {
    return div("introduction",
        element("h1", {}, say("page.heading")),
        paragraph("lead", say("page.lead")),
        paragraph("note", icon("lock"), span("", say("page.private"))),
        element("div", { id: "language-note", role: "status" },
            language() !== "en" && paragraph("note", icon("globe"), span("", say("page.translated")))));
}

export function showPage(): void {
    const views = new Map<View, string>([["simple", say("page.simple")], ["advanced", say("page.advanced")]]);

    document.title = say("page.title");
    fill(document.body, header(),
        element("main", {}, introduction(), segmented("view", say("page.views"), views, view, showView),
            div("columns", element("div", { id: "view" }, VIEWS[view]()), summary(reveal), nextSteps())),
        element("footer", {}, span("", say("page.licence")),
            element("a", { href: "THIRD-PARTY.txt", target: "_blank" }, say("page.thirdParty"))));
}
