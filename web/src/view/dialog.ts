// Modal dialogs. The browser keeps the focus within one, closes it on Escape, and then gives the focus back.

import { say } from "../strings.js";
import { button, type Child, div, element, form, labelled, paragraph, textInput } from "./dom.js";
import { crossButton } from "./icons.js";
import { message } from "./messages.js";

export function openDialog(id: string, title: string, ...children: Child[]): HTMLDialogElement {
    const dialog = element("dialog", { id, "aria-labelledby": `${id}-title` });
    const close = crossButton(say("action.close"), () => dialog.close());

    dialog.append(div("dialog-head", element("h2", { id: `${id}-title` }, title), close), div("stack", ...children));
    dialog.addEventListener("close", () => dialog.remove());
    document.body.append(dialog);
    dialog.showModal();
    return dialog;
}

export function askPassphrase(name: string, wasWrong: boolean): Promise<string | undefined> {
    return new Promise((resolve) => {
        const input = textInput({
            type: "password", autofocus: true, "aria-invalid": String(wasWrong), "aria-describedby": "passphrase-note",
        });
        const unlock = (): void => {
            resolve(input.value);
            dialog.close();
        };
        const dialog = openDialog("passphrase", say("passphrase.title", { name }), form("stack", unlock,
            labelled(say("passphrase.label"), input),
            element("div", { id: "passphrase-note" },
                wasWrong ? message("error", say("passphrase.wrong")) : paragraph("hint", say("passphrase.text"))),
            div("buttons end",
                button({}, () => dialog.close(), say("action.cancel")),
                element("button", { class: "button primary" }, say("passphrase.unlock")))));

        dialog.addEventListener("close", () => resolve(undefined));
    });
}
