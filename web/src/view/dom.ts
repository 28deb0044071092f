// Builds elements. A string always becomes a text node, so nothing that a user brings is ever parsed as markup.

export type Child = Node | string | false | null | undefined;
export type Attributes = Record<string, string | number | boolean | undefined>;

let lastId = 0;

export function uniqueId(): string {
    lastId += 1;
    return `id-${lastId}`;
}

/** Replaces the children, and leaves out those that a condition turned off. */
export function fill(parent: Element, ...children: Child[]): void {
    parent.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

/** An attribute that is false or undefined is left out, and one that is true has no value. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
    tag: Tag, attributes: Attributes = {}, ...children: Child[]
): HTMLElementTagNameMap[Tag] {
    const node = document.createElement(tag);

    for (const [name, value] of Object.entries(attributes)) {
        if (value !== false && value !== undefined) {
            node.setAttribute(name, value === true ? "" : String(value));
        }
    }
    fill(node, ...children);
    return node;
}

export function div(className: string, ...children: Child[]): HTMLDivElement {
    return element("div", { class: className }, ...children);
}

export function span(className: string, ...children: Child[]): HTMLSpanElement {
    return element("span", { class: className }, ...children);
}

export function paragraph(className: string, ...children: Child[]): HTMLParagraphElement {
    return element("p", { class: className }, ...children);
}

export function button(attributes: Attributes, onClick: () => unknown, ...children: Child[]): HTMLButtonElement {
    const node = element("button", { type: "button", class: "button", ...attributes }, ...children);

    node.addEventListener("click", onClick);
    return node;
}

/** What is typed here is no prose, and no spelling service or form history may see it. */
export const VERBATIM: Attributes = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

export function textInput(attributes: Attributes): HTMLInputElement {
    return element("input", { type: "text", ...VERBATIM, ...attributes });
}

/** A form that never navigates. Its submit event gives Enter its usual meaning. */
export function form(className: string, onSubmit: () => unknown, ...children: Child[]): HTMLFormElement {
    const node = element("form", { class: className, novalidate: true }, ...children);

    node.addEventListener("submit", (event) => {
        event.preventDefault();
        onSubmit();
    });
    return node;
}

/** A control under its label. */
export function labelled(label: string, control: HTMLElement): HTMLElement {
    control.id ||= uniqueId();
    return div("labelled", element("label", { for: control.id }, label), control);
}

/** Radio buttons that look like tabs. `choices` has the label of each value. */
export function segmented<Choice extends string>(
    name: string, label: string, choices: Map<Choice, string>, chosen: Choice, onChoose: (choice: Choice) => void,
): HTMLElement {
    const segments = [...choices].map(([value, text]) => {
        const radio = element("input", { id: `${name}-${value}`, type: "radio", name, checked: value === chosen });

        radio.addEventListener("change", () => onChoose(value));
        return element("label", {}, radio, text);
    });

    return element("div", { class: "segmented", role: "radiogroup", "aria-label": label }, ...segments);
}
