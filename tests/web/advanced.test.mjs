// The advanced view, held against the tool.

import assert from "node:assert/strict";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";

import { keelmq, openPage } from "./site.mjs";
import { choose, download, drop, fingerprint, initFolder, input, openSections, see, toolIso } from "./steps.mjs";

/** All that `keelmq config check` prints, whether or not it fails. */
function toolSays(...args) {
    try {
        return keelmq(["config", "check", ...args]);
    } catch (error) {
        return error.stdout + error.stderr;
    }
}

function shownKeys(page) {
    return page.locator(".field[data-key]:visible").evaluateAll((fields) => fields.map((field) => field.dataset.key));
}

async function openFolder(t, settings = "") {
    const page = await openPage(t);
    const file = initFolder(t);

    appendFileSync(file("keelmq.toml"), settings);
    await page.check("#view-advanced");
    await choose(page, "#import", ...["keelmq.toml", "server.pem", "server.key", "ca.pem"].map((name) => file(name)));
    await see(page, "#notices", "The settings are now those of keelmq.toml");
    return { page, file };
}

async function exportTo(page, path) {
    writeFileSync(path, (await download(page, "#export")).bytes);
}

test("every key of the tool has a field with its help, and the search finds it", async (t) => {
    const page = await openPage(t);
    const manual = keelmq(["config", "schema", "--markdown"]).split("### ").slice(1);
    const tables = manual.map((text) => [/[\w.]+/.exec(text)[0], text]);
    const keys = tables.flatMap(([table, text]) =>
        [...text.matchAll(/^\| `(\w+)`/gm)].map((row) => `${table}.${row[1]}`));

    await openSections(page, "user", "acl", "bridge");
    for (const section of ["user", "acl", "bridge"]) {
        await page.click(`#add-${section}`);
    }
    await page.fill("#search", ".");
    assert.deepEqual((await shownKeys(page)).sort(), keys.sort());

    await page.fill("#search", "LARGEST mqtt packet");
    assert.deepEqual(await shownKeys(page), ["limits.max_packet_bytes"]);
    await see(page, ".field:visible", /that a client may send.*from 64 to 268435455 · Default: 16777216/);
    await page.fill("#search", "zebra");
    await see(page, ".empty", "No setting matches");
});

test("both views edit one state, and its export and its signed ISO are the tool's", async (t) => {
    const { page, file } = await openFolder(t, "\n[log]\nlevel = 'debug' # while we try it\n");

    await openSections(page, "plain", "network", "user");
    await input(page, "plain.enabled").check();
    await input(page, "plain.allow_from").fill("10.0.0.0/8\n\n 192.168.0.0/16 \n");
    await input(page, "plain.port").fill("1884");
    await input(page, "network.mode").selectOption("static");
    await page.check("#view-simple");
    await input(page, "network.address").fill("192.0.2.10/24");
    await page.check("#view-advanced");
    assert.equal(await input(page, "network.address").inputValue(), "192.0.2.10/24");

    keelmq(["key", "create", "signing", "--dir", file()]);
    await choose(page, "#signing-key", file("server.key"));
    await see(page, "#signing-key-problems .error", "Ed25519");
    await choose(page, "#signing-key", file("signing.key"));
    await see(page, "#signer", /^\w{64}$/);

    await page.click("#add-user");
    await page.keyboard.type("lamp");
    await input(page, "user.password_hash.0-new").fill("correct horse");
    const iso = await download(page, "#download");

    await exportTo(page, file("keelmq.toml"));
    const text = readFileSync(file("keelmq.toml"), "utf8");

    assert.match(text, /port = 1884\nallow_from = \[\s+"10.0.0.0\/8",\s+"192.168.0.0\/16",\s+\]/);
    assert.match(text, /level = "debug" +# while we try it/);
    assert.match(text, /name = "lamp"\npassword_hash = "\$7\$/);
    assert.ok(!text.includes("horse") && !iso.bytes.includes("correct horse"));
    assert.equal(await input(page, "user.password_hash.0-new").inputValue(), "");
    assert.ok(iso.bytes.equals(toolIso(t, file(), "--sign-key", file("signing.key"))));
});

test("an error shows at its field in the tool's words, and the summary leads there", async (t) => {
    const rules = Array.from({ length: 25 }, (_, index) => `[[acl]]\nwho = "*"\npublish = "a/${index}"\n`);
    const { page, file } = await openFolder(t, rules.join("").replace("a/22", "a/#/b"));

    await page.check("#view-simple");
    await page.click("#obstacles >> text=a/#/b");
    await page.waitForSelector("[id='acl.publish.22'][aria-invalid=true]:focus");
    await openSections(page, "tls");
    await input(page, "tls.port").fill("70000");
    await page.waitForSelector("[id='tls.port'][aria-invalid=true]");
    await exportTo(page, file("keelmq.toml"));

    const words = toolSays(file()).replace(/\s+/g, " ");

    for (const [id, key] of [["tls.port", "tls.port"], ["acl.publish.22", "acl.publish"]]) {
        const shown = await input(page, `${id}-problems`).textContent();

        assert.ok(shown.length > 0 && words.includes(`${key}: ${shown}`), `${shown}\n${words}`);
    }

    await input(page, "tls.port").fill("");
    await page.click("[aria-label='Remove Rule 23']");
    await fingerprint(page);
    assert.equal(await input(page, "acl.publish.22").inputValue(), "a/23");
    await page.click("#section-acl >> text=Previous");
    assert.equal(await input(page, "acl.publish.10").inputValue(), "a/10");
});

test("the tester gives the tool's verdict, and follows the rules as they change", async (t) => {
    const { page, file } = await openFolder(t);
    const verdict = () => page.textContent("#tester-answer .detail");

    await openSections(page, "acl");
    await page.fill("#tester-client", "pump-7");
    await page.fill("#tester-topic", "alarms/pump-7");
    await see(page, "#tester-answer", /^Denied/);
    assert.ok(toolSays(file(), "--as", "pump-7", "--publish", "alarms/pump-7").includes(await verdict()));

    await page.click("#add-acl");
    await page.keyboard.type("role:device");
    await input(page, "acl.publish.0").fill("alarms/{id}");
    await see(page, "#tester-answer", /^Allowed/);
    await exportTo(page, file("keelmq.toml"));
    assert.ok(toolSays(file(), "--as", "pump-7", "--publish", "alarms/pump-7").includes(await verdict()));

    await page.selectOption("#tester-action", "subscribe");
    await see(page, "#tester-answer", /^Denied/);
});

test("a field takes its own file, even one named like another, and refuses a wrong one", async (t) => {
    const { page, file } = await openFolder(t, '[[bridge]]\nname = "up"\naddress = "192.0.2.1:8883"\nout = "a/#"\n');
    const chooser = "[id='bridge.ca.0']";

    await openSections(page, "bridge");
    await choose(page, chooser, file("keelmq.toml"));
    await see(page, "[data-key='bridge.ca'] .error", "keelmq.toml was not taken");
    await choose(page, chooser, initFolder(t)("ca.pem"));
    await see(page, "[data-key='bridge.ca'] .chip", "ca-2.pem");
    const before = await fingerprint(page);

    await drop(page, file("device-1.pem"));
    await page.check("#view-simple");
    await see(page, "#files .unused", "device-1.pem");
    await see(page, "#files .used", "bridge.ca ca-2.pem");
    assert.equal(await fingerprint(page), before);
});
