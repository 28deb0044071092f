import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { test } from "node:test";

import { audit, PHONE } from "./audit.mjs";
import { openPage } from "./site.mjs";
import { drop, fingerprint, initFolder, makeCertificates, see } from "./steps.mjs";

const SCREEN = "#emulator-screen [role=log]";
const VERDICT = "#emulator-verdict";
const KERNEL_BLUE = [0x58, 0xb0, 0xf6];

function printed(page, text) {
    return page.locator(`${SCREEN} p`, { hasText: text }).first().waitFor({ state: "attached" });
}

function hasFocus(page, selector) {
    return page.locator(selector).evaluate((element) => element === element.ownerDocument.activeElement);
}

/** Waits until the picture has the kernel's header, which neither the firmware nor GRUB draws. */
async function seeHeader(page) {
    await page.waitForFunction(([canvas, colour]) => {
        const { data } = canvas.getContext("2d").getImageData(0, 0, 120, 60);

        return data.some((_, at) => at % 4 === 0 && colour.every((value, channel) => data[at + channel] === value));
    }, [await page.waitForSelector(`${SCREEN} canvas`), KERNEL_BLUE], { polling: 100 });
}

test("Try it boots the ISO up to the page's fingerprint, and takes keys", async (t) => {
    let isCut = true;
    const page = await openPage(t, { alter: (path, bytes) => (isCut && path === "emulator/libv86.js" ? null : bytes) });

    await makeCertificates(page);
    const shown = await fingerprint(page);
    await page.waitForSelector(".status.ready");
    assert.deepEqual(page.requests.filter((path) => /emulator|v86|bios/.test(path)), []);

    await page.click("#try");
    await page.waitForSelector(`${VERDICT} button`);
    isCut = false;
    await page.click(`${VERDICT} button`);

    await printed(page, /^KEELMQ READY$/);
    await printed(page, `config: fingerprint ${shown}`);
    await page.waitForSelector(`${VERDICT} .success`);
    await seeHeader(page);

    assert.ok(await hasFocus(page, SCREEN));
    await page.keyboard.press("c");
    await printed(page, 'tls.key = "(hidden)"');
    await page.keyboard.press("Tab");
    assert.ok(await hasFocus(page, "#emulator [data-key=c]"));
    await audit(page, "the emulator");

    await page.setViewportSize(PHONE);
    await page.click("#emulator [data-key=s]");
    await see(page, `${SCREEN} p`, new RegExp(`^ +fingerprint +${shown}$`));
    assert.ok(await page.locator(`${SCREEN} canvas`).isHidden());
    assert.ok(await page.locator(SCREEN).evaluate((screen) => screen.scrollWidth <= screen.clientWidth));

    await page.focus(SCREEN);
    await page.keyboard.press("Escape");
    await page.waitForSelector(SCREEN, { state: "detached" });
});

test("Try it says why a broker refuses to start", async (t) => {
    const path = initFolder(t);
    const page = await openPage(t);

    appendFileSync(path("keelmq.toml"), "\n[boot]\ndevelopment = true\n");
    await drop(page, ...["keelmq.toml", "server.pem", "server.key", "ca.pem"].map((name) => path(name)));
    await fingerprint(page);
    await page.click("#try");
    await see(page, `${VERDICT} .error`, "the configuration is marked for development");
});
