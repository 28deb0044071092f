// "May this client do that?", answered by the broker's own ACL code as the question or the rules change.

import type { Answer, Question, Result } from "../core.js";
import { core, enqueue, state } from "../model/state.js";
import { say } from "../strings.js";
import { type Child, div, element, labelled, paragraph, textInput } from "./dom.js";
import { region, watch } from "./live.js";
import { english, hint, message, problemMessage } from "./messages.js";

/** It outlasts the view, as the settings do. */
const question: Question = { as: "", action: "publish", topic: "" };

function showAnswer(result: Result<Answer> | undefined): Child[] {
    if (!result?.value) return result?.problems.map(problemMessage) ?? [];
    const { allowed, text } = result.value;

    return [message(allowed ? "success" : "error",
        element("strong", {}, say(allowed ? "tester.allowed" : "tester.denied")), paragraph("detail", english(text)))];
}

export function tester(): HTMLElement {
    const client = textInput({ id: "tester-client", value: question.as, placeholder: "device-1" });
    const topic = textInput({ id: "tester-topic", value: question.topic, placeholder: "devices/device-1/state" });
    const clientId = textInput({ id: "tester-client-id", value: question.clientId });
    const plain = element("input", { type: "checkbox", role: "switch", checked: question.plain });
    const action = element("select", { id: "tester-action" }, ...(["publish", "subscribe"] as const).map((value) =>
        element("option", { value, selected: value === question.action }, say(`tester.${value}`))));
    let result: Result<Answer> | undefined;
    let answeredFor = {};

    function ask(): void {
        Object.assign(question, {
            as: client.value.trim(), action: action.value, topic: topic.value, clientId: clientId.value || undefined,
            plain: plain.checked,
        });
        void enqueue(async () => {
            result = question.as && question.topic ? await core.ask(state.work.settings, question) : undefined;
        });
    }

    const node = element("div", { class: "tester stack", role: "group", "aria-labelledby": "tester-title" },
        element("h3", { id: "tester-title" }, say("tester.title")),
        div("tester-question", labelled(say("tester.client"), client), labelled(say("tester.action"), action),
            labelled(say("tester.topic"), topic)),
        hint("tester.clientHint"),
        region(element("div", { id: "tester-answer", class: "messages", role: "status" }), () => result, showAnswer),
        div("pair", labelled(say("tester.clientId"), clientId),
            element("label", { class: "switch-label" }, plain, say("tester.plain"))));

    node.addEventListener("input", ask);
    return watch(node, () => {
        if (answeredFor !== state.checked && question.as) ask();
        answeredFor = state.checked;
    });
}
