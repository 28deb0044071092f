// The core as the page has it: in a worker, under the content security policy.

import assert from "node:assert/strict";
import { test } from "node:test";

import { openPage } from "./site.mjs";

test("a call fails while the module cannot be loaded, and the next one starts afresh", async (t) => {
    let isLost = false;
    const page = await openPage(t, { alter: (path, bytes) => (isLost && path === "keelmq.wasm" ? null : bytes) });
    const core = await page.evaluateHandle(async () => (await import("./js/core.js")).startCore());
    const exported = () => core.evaluate((calls) => {
        const settings = { values: { "tls.port": 1 }, records: {} };
        const answer = calls.exportToml(settings);
        settings.values["tls.port"] = 2;
        return answer.catch((error) => error.message);
    });

    isLost = true;
    assert.equal(await exported(), "keelmq.wasm did not load (HTTP 404).");
    isLost = false;
    assert.equal(await exported(), "[tls]\nport = 1\n");
});
