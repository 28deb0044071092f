// What the page shows when the site does not deliver what it should.

import assert from "node:assert/strict";
import { test } from "node:test";

import { openPage } from "./site.mjs";
import { download, fingerprint, makeCertificates, see } from "./steps.mjs";

function flipped(bytes, offset) {
    const copy = Buffer.from(bytes);

    copy[offset] ^= 1;
    return copy;
}

/** Changes one letter within the signature's base64, so that the file is still well-formed. */
function forged(bytes) {
    const swap = (_, start, letter) => start + (letter === "A" ? "B" : "A");

    return Buffer.from(bytes.toString().replace(/(\n.{30})(.)/, swap));
}

function cutShort(bytes, response) {
    response.writeHead(200, { "Content-Length": bytes.length });
    response.write(bytes.subarray(0, 1000), () => response.destroy());
}

test("an altered or broken release blocks the ISO and says why, until a retry succeeds", async (t) => {
    const faults = [
        ["template.iso", (bytes) => flipped(bytes, bytes.length >> 1), "The template is not the one that was signed"],
        ["SHA256SUMS.minisig", forged, "signature is not valid"],
        ["template.iso", cutShort, "The download of template.iso broke off"],
        ["SHA256SUMS", (bytes) => flipped(bytes, 0), "signature is not valid"],
        ["SHA256SUMS.minisig", () => null, "did not deliver SHA256SUMS.minisig"],
    ];
    let [fault] = faults;
    const alter = (path, bytes, response) => path === `release/${fault?.[0]}` ? fault[1](bytes, response) : bytes;
    const page = await openPage(t, { alter });
    let downloads = 0;

    page.on("download", () => downloads++);
    await makeCertificates(page);
    const before = await fingerprint(page);

    for (const [index, [, , words]] of faults.entries()) {
        await see(page, "#release .error", words);
        assert.equal(await page.textContent("#status"), "Blocked");
        for (const button of ["#download", "#try"]) {
            await page.click(button);
            await page.waitForSelector("#retry:focus");
        }
        fault = faults[index + 1];
        await page.click("#retry");
    }
    await see(page, "#release", "signature and hash verified");
    await see(page, ".summary", "signed with a throwaway key");
    await download(page, "#download");
    assert.equal(downloads, 1);
    assert.equal(await page.locator("dialog").count(), 0);
    assert.equal(await fingerprint(page), before);
});

test("the template downloads while the user types, and an early press waits for it", async (t) => {
    let finish;

    function alter(path, bytes, response) {
        if (path === "release/template.iso") {
            let sent = bytes.length >> 1;
            /* A byte now and then, or on a slow machine the page would give the download up as stalled. */
            const trickle = setInterval(() => response.write(bytes.subarray(sent, ++sent)), 1000).unref();

            response.writeHead(200, { "Content-Length": bytes.length }).write(bytes.subarray(0, sent));
            finish = () => {
                clearInterval(trickle);
                response.end(bytes.subarray(sent));
            };
        }
        return bytes;
    }

    const page = await openPage(t, { alter });

    await page.waitForSelector("#release progress[value^='0.4'], #release progress[value^='0.5']");
    await makeCertificates(page);
    await page.click("#download");
    await page.waitForSelector("#download[aria-busy=true]");
    assert.equal((await download(page, finish)).name, "keelmq.iso");
});

test("a core that did not load is loaded again on request, and what was typed stays", async (t) => {
    let isMissing = true;
    const page = await openPage(t, { alter: (path, bytes) => isMissing && path === "keelmq.wasm" ? null : bytes });

    await page.fill("#hosts", "mqtt.example.com");
    await see(page, "[role=alert]", "A part of the page failed");
    isMissing = false;
    await page.click("[role=alert] button");
    await page.click("#make");
    await see(page, "#files", "mqtt.example.com");
    assert.equal(await page.textContent("[role=alert]"), "");
});
