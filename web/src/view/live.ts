// Keeps elements in step with the state.

import { onChange } from "../model/state.js";
import { type Child, fill } from "./dom.js";

const watchers = new Set<{ node: Element; update: () => void }>();

onChange(() => {
    for (const watcher of watchers) {
        if (watcher.node.isConnected) watcher.update();
        else watchers.delete(watcher);
    }
});

/** Calls `update` now, and after each change for as long as `node` is in the page. */
export function watch<Node extends Element>(node: Node, update: () => void): Node {
    watchers.add({ node, update });
    update();
    return node;
}

/**
 * Fills `node` anew whenever `read` gives other data, and only then: that would take the focus from what is in it,
 * and make a screen reader repeat it.
 */
export function region<Node extends Element, Data>(node: Node, read: () => Data, show: (data: Data) => Child[]): Node {
    let shown: string | undefined;

    return watch(node, () => {
        const data = read();
        const text = JSON.stringify([data]);

        if (text !== shown) fill(node, ...show(data));
        shown = text;
    });
}

export function shownIf<Node extends HTMLElement>(condition: () => boolean, node: Node): Node {
    return watch(node, () => {
        node.hidden = !condition();
    });
}
