// The simple view, from the first question to a broker that serves.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { copyFileSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";

import { openPage, ROOT } from "./site.mjs";
import { download, fingerprint, initFolder, input, makeCertificates, openSections, saveFolder, see, toolFingerprint,
    toolIso } from "./steps.mjs";

function listing(folder) {
    return readdirSync(folder).map((name) => [name, statSync(join(folder, name)).mode & 0o777]);
}

/** Starts boot.py. `nextLine` gives what it prints. */
function startBooter(t) {
    const child = spawn("/usr/bin/python3", [join(ROOT, "tests/web/boot.py")],
        { env: { ...process.env, PYTHONPATH: join(ROOT, "tests/system") }, stdio: ["pipe", "pipe", "inherit"] });
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();

    t.after(() => child.kill("SIGINT"));
    return { stdin: child.stdin, nextLine: async () => (await lines.next()).value };
}

async function tabTo(page, id) {
    for (let presses = 0; await page.evaluate(() => document.activeElement.id) !== id; presses++) {
        assert.ok(presses < 30, `Tab does not reach #${id}`);
        await page.keyboard.press("Tab");
    }
}

test("the keyboard alone makes the folder of `keelmq init`, and the tool's ISO", async (t) => {
    const page = await openPage(t);
    const { keyboard } = page;

    await tabTo(page, "mode-dhcp");
    await keyboard.press("ArrowRight");
    await tabTo(page, "network.address");
    await keyboard.type("192.0.2.10/24");
    await tabTo(page, "network.gateway");
    await keyboard.type("192.0.2.1");
    await tabTo(page, "hosts");
    await keyboard.press("Enter");
    await page.waitForSelector("#save-folder:focus");
    await see(page, "#files", "192.0.2.10");
    await tabTo(page, "image-name");
    await keyboard.type("fleet");
    await tabTo(page, "download");
    const iso = await download(page, () => keyboard.press("Enter"));

    await page.waitForSelector("#next-title:focus");
    await see(page, "#next", "mosquitto_pub -h 192.0.2.10 -p 8883");
    await keyboard.press("Shift+Tab");
    const folder = await saveFolder(t, page, () => keyboard.press("Enter"));

    assert.equal(iso.name, "fleet.iso");
    assert.deepEqual(listing(folder), listing(initFolder(t)()));
    assert.match(readFileSync(join(folder, "keelmq.toml"), "utf8"), /mode = "static"\naddress = "192.0.2.10\/24"/);
    assert.equal(await fingerprint(page), toolFingerprint(folder));
    assert.ok(iso.bytes.equals(toolIso(t, folder)));
});

test("the page's ISO serves mutual TLS in QEMU, on both architectures", async (t) => {
    const booter = startBooter(t);
    const page = await openPage(t);
    const stranger = initFolder(t);

    await makeCertificates(page);
    const folder = await saveFolder(t, page);

    assert.deepEqual(readFileSync(join(folder, "keelmq.toml")), readFileSync(stranger("keelmq.toml")));
    copyFileSync(stranger("device-1.pem"), join(folder, "stranger.pem"));
    copyFileSync(stranger("device-1.key"), join(folder, "stranger.key"));
    await openSections(page, "tls");
    await input(page, "tls.port").fill(await booter.nextLine());
    const iso = await download(page, "#download");

    booter.stdin.end([iso.path, folder, await fingerprint(page)].join("\n"));
    assert.deepEqual([await booter.nextLine(), await booter.nextLine()], ["x86_64", "aarch64"]);
});

test("a download that cannot be made leads to what is missing", async (t) => {
    const page = await openPage(t);

    await page.click("#download");
    await page.waitForSelector("#choose:focus");

    await page.fill("#hosts", "mqtt.example.com:8883");
    await page.click("#make");
    await see(page, "#hosts-problems", "mqtt.example.com:8883");
    await makeCertificates(page, "mqtt.example.com, 192.0.2.7");
    await see(page, "#files", "mqtt.example.com, 192.0.2.7");

    await page.check("#mode-static");
    await page.click("#download");
    await page.waitForSelector("[id='network.address']:focus");
    await page.keyboard.type("192.0.2.300/24");
    await page.waitForSelector("[id='network.address'][aria-invalid=true]");
    assert.equal(await page.textContent("#fingerprint"), "");

    await page.check("#mode-dhcp");
    await fingerprint(page);
    await page.fill("#image-name", "a; reboot");
    await page.click("#download");
    await page.waitForSelector("#image-name[aria-invalid=true]:focus");

    await page.check("#mode-static");
    assert.equal(await input(page, "network.address").inputValue(), "192.0.2.300/24");
});
