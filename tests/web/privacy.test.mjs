// Nothing leaves the browser, and nothing stays in it. site.mjs checks the request log of every test.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { openPage, SITE } from "./site.mjs";
import { download, input, makeCertificates, openSections, see } from "./steps.mjs";

test("a whole visit asks only for the site's files, and stores nothing", async (t) => {
    const page = await openPage(t);
    const address = page.url();
    const policy = await page.getAttribute("meta[http-equiv=Content-Security-Policy]", "content");

    assert.match(policy, /^default-src 'none';.*form-action 'none'/);
    assert.doesNotMatch(policy, /'unsafe-|:|\*/);

    await makeCertificates(page);
    await openSections(page, "user");
    await page.click("#add-user");
    await page.keyboard.type("lamp");
    await input(page, "user.password_hash.0-new").fill("correct horse");
    await page.keyboard.press("Enter");
    await download(page, "#download");

    assert.equal(page.url(), address);
    assert.deepEqual(await page.context().storageState({ indexedDB: true }), { cookies: [], origins: [] });
    assert.deepEqual(await page.evaluate(async () => [sessionStorage.length, await caches.keys()]), [0, []]);
    assert.ok(page.requests.includes("keelmq.wasm"), "the log must hold the worker's requests too");
    assert.deepEqual(page.requests.filter((path) => !existsSync(join(SITE, path))), []);
    assert.deepEqual(page.requests.filter((path) => /^lang|emulator/.test(path)), ["lang/en.json"]);
});

test("leaving asks first, until a new CA is saved and the settings are in an ISO", async (t) => {
    const page = await openPage(t);
    const wouldAsk = () => page.evaluate(() => !dispatchEvent(new Event("beforeunload", { cancelable: true })));

    assert.equal(await wouldAsk(), false);
    await makeCertificates(page);
    await download(page, "#download");
    assert.equal(await wouldAsk(), true);
    await download(page, "#remember-folder");
    await see(page, ".offer", "Keep that folder safe");
    assert.equal(await wouldAsk(), false);
    assert.equal(await page.textContent("#changed"), "");

    await page.check("#mode-static");
    await input(page, "network.address").fill("192.0.2.10/24");
    await see(page, "#changed", "changed since you downloaded keelmq.iso");
    assert.equal(await wouldAsk(), true);
});
