import assert from "node:assert/strict";
import { test } from "node:test";

import { openPage } from "./site.mjs";

test("the page's policy allows only its own files", async (t) => {
    const page = await openPage(t);
    const policy = await page.getAttribute("meta[http-equiv=Content-Security-Policy]", "content");
    assert.match(policy, /^default-src 'none';/);
    assert.doesNotMatch(policy, /'unsafe-|https?:|\*/);
});
