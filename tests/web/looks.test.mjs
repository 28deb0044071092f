// Accessibility, narrow screens and languages. The emulator is audited in its own test, once it has booted.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { audit, overflowing, PHONE } from "./audit.mjs";
import { openPage, SITE } from "./site.mjs";
import { download, drop, initFolder, input, makeCertificates, openSections, openssl, see } from "./steps.mjs";

function strings(code) {
    return JSON.parse(readFileSync(join(SITE, `lang/${code}.json`), "utf8"));
}

test("axe-core finds no violation in any view, and each fits a phone", async (t) => {
    const page = await openPage(t);
    const file = initFolder(t);

    await page.check("#mode-static");
    await input(page, "network.address").fill("nowhere");
    await page.waitForSelector("[aria-invalid=true]");
    await audit(page, "the start, with an error");

    await page.check("#mode-dhcp");
    await makeCertificates(page);
    await download(page, "#download");
    await page.check("#platform-Proxmox");
    await drop(page, file("device-1.pem"), { name: "notes.txt", text: "?" });
    await see(page, "#files .unused", "device-1.pem");
    await audit(page, "after the download");

    openssl("pkey", "-in", file("server.key"), "-aes128", "-passout", "pass:x", "-out", file("locked.key"));
    await drop(page, file("locked.key"));
    await page.waitForSelector("#passphrase");
    await audit(page, "the passphrase");
    await page.keyboard.press("Escape");

    await openSections(page, "tls", "user", "acl");
    await page.click("#add-user");
    await page.fill("#tester-client", "device-1");
    await page.fill("#tester-topic", "a");
    await see(page, "#tester-answer", /./);
    await audit(page, "the advanced view");
});

test("each language is offered, marked, fits a phone, and keeps what was typed", async (t) => {
    const page = await openPage(t, { locale: "de-AT", viewport: PHONE });
    const offered = await page.locator("#language option").evaluateAll((all) => all.map(({ value }) => value));

    assert.deepEqual(page.requests.filter((path) => path.startsWith("lang/")), ["lang/de.json"]);
    assert.equal(offered.length, 15);
    assert.deepEqual(offered.map((code) => `${code}.json`).sort(), readdirSync(join(SITE, "lang")));

    await page.fill("#hosts", "mqtt.example.com");
    for (const code of offered) {
        const text = strings(code);

        await page.selectOption("#language", code);
        await see(page, `html[lang=${code}] h1`, text["page.heading"]);
        assert.equal(await page.textContent("#language-note"), code === "en" ? "" : text["page.translated"]);
        assert.equal(await page.inputValue("#hosts"), "mqtt.example.com");
        assert.deepEqual(await overflowing(page), [], code);
    }
    await page.evaluate(() => location.assign("#hr"));
    await see(page, "h1", strings("hr")["page.heading"]);
    assert.equal(await page.inputValue("#hosts"), "mqtt.example.com");
    await page.reload();
    await page.waitForSelector("html[lang=hr]");
});

test("a language that does not load leaves the page in one that did", async (t) => {
    const page = await openPage(t, { locale: "ja", alter: (path, bytes) => path === "lang/ja.json" ? null : bytes });

    await page.selectOption("html[lang=en] #language", "ja");
    await see(page, "#language-note", "That language did not load");
    assert.equal(await page.inputValue("#language"), "en");
});
