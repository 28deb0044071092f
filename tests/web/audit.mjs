// Checks the page as it stands: with axe-core, and for what does not fit.

import assert from "node:assert/strict";

import axe from "axe-core";

export const PHONE = { width: 320, height: 640 };
const DESK = { width: 1280, height: 900 };

/** These are meant to hold more than they show. */
const CLIPPED = "svg *, input, textarea, .section-keys, .emulator-lines *";

/** The elements that stick out of the window, or whose text sticks out of them. */
export function overflowing(page) {
    return page.locator(`body *:visible:not(${CLIPPED})`).evaluateAll((all) => all
        .filter((node) => node.getBoundingClientRect().right > innerWidth
            || (node.matches("button, label, p, h1, h2") && node.scrollWidth > node.clientWidth + 1))
        .map((node) => node.outerHTML.slice(0, 100)));
}

/** Light at a desk, and dark on a phone. */
export async function audit(page, name) {
    if (!await page.evaluate(() => "axe" in globalThis)) await page.evaluate(axe.source);
    for (const [colorScheme, size] of [["dark", PHONE], ["light", DESK]]) {
        await page.emulateMedia({ colorScheme });
        await page.setViewportSize(size);
        const { violations } = await page.evaluate(() => globalThis.axe.run({ resultTypes: ["violations"] }));
        const found = violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);

        assert.deepEqual([...found, ...await overflowing(page)].map((fault) => `${name}: ${fault}`), []);
    }
}
