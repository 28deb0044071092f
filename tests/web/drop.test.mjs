// The drop zone, with the files that people have and those that they should not have dropped.

import assert from "node:assert/strict";
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { openPage, scratch } from "./site.mjs";
import { choose, download, drop, fingerprint, initFolder, input, makeCertificates, openSections, openssl, saveFolder,
    see, toolFingerprint, toolIso } from "./steps.mjs";

const BARE = '[tls]\ncert = "server.pem"\nkey = "server.key"\nclient_ca = "ca.pem"\n';
const MARKUP = "<img src=x onerror=alert(1)>";

/** The fingerprint of the folder's certificates, with no settings but these. */
function bareFingerprint(file, settings = "") {
    writeFileSync(file("bare.toml"), BARE + settings);
    return toolFingerprint(file("bare.toml"));
}

function dropServerFiles(page, file) {
    return drop(page, file("server.pem"), file("server.key"), file("ca.pem"));
}

/** A script cannot make a folder to drop, so the browser itself is told of the drag. */
async function dropFolder(page, path) {
    const session = await page.context().newCDPSession(page);
    const data = { items: [], files: [path], dragOperationsMask: 1 };

    for (const type of ["dragEnter", "dragOver", "drop"]) {
        await session.send("Input.dispatchDragEvent", { type, x: 20, y: 20, data });
    }
}

test("files are sorted by their content, whatever their names, forms and order", async (t) => {
    const page = await openPage(t);
    const file = initFolder(t, "--host", "mqtt.example.com");

    openssl("pkey", "-in", file("server.key"), "-outform", "der", "-out", file("authority.crt"));
    openssl("x509", "-in", file("server.pem"), "-outform", "der", "-out", file("private.key"));
    copyFileSync(file("ca.pem"), file("certificate"));

    await drop(page, file("authority.crt"));
    await see(page, "#files .used", /Server key authority\.crt/);
    assert.deepEqual(await page.locator("#files .needed strong").allTextContents(),
        ["Server certificate", "CA for clients"]);
    await choose(page, "#choose", file("certificate"), file("private.key"));
    assert.equal(await fingerprint(page), bareFingerprint(file));
    await see(page, "#files .used", /Server certificate private\.keymqtt\.example\.com · until/);
    await see(page, "#files .used", /CA for clients certificateKeelMQ CA/);
});

test("a dropped folder gives the ISO that the tool builds from it, and an empty one a message", async (t) => {
    const page = await openPage(t);
    const file = initFolder(t);

    await dropFolder(page, scratch(t));
    await see(page, "#notices .error", "could not be read");
    await dropFolder(page, file());
    assert.equal(await fingerprint(page), toolFingerprint(file()));
    assert.equal(await page.locator("#files li").count(), readdirSync(file()).length - 1);
    await see(page, "#files .unused", "ca.key");
    assert.ok((await download(page, "#download")).bytes.equals(toolIso(t, file())));
});

test("a file is not lost to another of its name, in one drop or in the folder that the page made", async (t) => {
    const page = await openPage(t);
    const file = initFolder(t);
    const named = (name) => ({ name: "cert.pem", text: readFileSync(file(name), "utf8") });

    await drop(page, named("server.pem"), named("ca.pem"), file("server.key"));
    assert.equal(await fingerprint(page), bareFingerprint(file));

    await page.click("text=Start over");
    await makeCertificates(page);
    const made = readFileSync(join(await saveFolder(t, page), "ca.pem"));

    await drop(page, file("ca.pem"));
    await see(page, "#notices", "Replaced: ca.pem");
    const folder = await saveFolder(t, page);

    assert.deepEqual(readFileSync(join(folder, "ca-2.pem")), made);
    assert.equal(await fingerprint(page), toolFingerprint(folder));
});

test("an encrypted file asks for its passphrase until it is right, or is left out", async (t) => {
    const page = await openPage(t);
    const file = initFolder(t);

    openssl("pkcs12", "-export", "-in", file("server.pem"), "-inkey", file("server.key"), "-passout", "pass:sésame ",
        "-out", file("server.pfx"));
    await drop(page, file("server.pfx"), file("ca.pem"));
    await page.press("#passphrase input:focus", "Escape");
    await see(page, "#notices", "server.pfx was left out");
    await see(page, "#files .used", "ca.pem");

    await drop(page, file("server.pfx"));
    await page.fill("#passphrase input", "sesame");
    await page.keyboard.press("Enter");
    await see(page, "#passphrase", "does not open it");
    await page.fill("#passphrase input:focus", "sésame ");
    await page.keyboard.press("Enter");
    assert.equal(await fingerprint(page), bareFingerprint(file));
    await see(page, "#files .used", "Server certificate, Server key server.pfx");
});

test("a wrong, huge or mismatched file gets a message, and nothing is lost", async (t) => {
    const page = await openPage(t);
    const file = initFolder(t);
    const other = initFolder(t);
    const expected = bareFingerprint(file, '[network]\nmode = "static"\naddress = "192.0.2.10/24"\n');
    const refusals = [
        [[{ name: "server.pem", text: "not a certificate" }], "server.pem was not taken"],
        [[{ name: "server.key", size: 0 }], "server.key was not taken"],
        [[{ name: "ca.pem", text: "-----BEGIN CERTIFICATE-----\nMIIB" }], "ca.pem was not taken"],
        [[{ name: "disk.raw", size: 200 * 2 ** 20 }], "disk.raw is larger than 16 MiB"],
        [[{ name: "fleet.zip", text: "PK\x03\x04" }], "Unpack it"],
        [[{ name: "empty.toml", text: "# nothing\n" }], "empty.toml has no settings"],
        [[{ name: "broken.toml", text: "[tls]\nport = = 1\n" }], "broken.toml:2"],
        [[{ name: "Cargo.toml", text: '[package]\nname = "x"\n' }], "Cargo.toml:1"],
        [Array.from({ length: 201 }, (_, index) => ({ name: `${index}.pem`, size: 1 })), "more than 200 files"],
    ];

    await page.check("#mode-static");
    await input(page, "network.address").fill("192.0.2.10/24");
    await page.fill("#image-name", "typed");
    await dropServerFiles(page, file);
    for (const [files, words] of refusals) {
        await drop(page, ...files);
        await see(page, "#notices .error", words);
        assert.equal(await fingerprint(page), expected, words);
    }

    await drop(page, other("server.key"));
    await see(page, "#choose-problems .error", "the key does not match the certificate");
    assert.deepEqual(await page.locator("#files .unfit code").allTextContents(), ["server.key"]);
    await see(page, "#status", "Not ready");
    await page.click("#notices >> text=Undo");
    assert.equal(await fingerprint(page), expected);

    await drop(page, other("keelmq.toml"));
    await page.waitForSelector("#mode-dhcp:checked");
    await page.click("#notices >> text=Undo");
    await see(page, "#fingerprint", expected);

    await page.click("[aria-label='Remove ca.pem']");
    await see(page, "#files .needed", "CA for clients");
    await page.click("#notices >> text=Undo");
    assert.equal(await fingerprint(page), expected);
    assert.equal(await input(page, "network.address").inputValue(), "192.0.2.10/24");
    assert.equal(await page.inputValue("#image-name"), "typed");
});

test("the files that an imported configuration names may come one by one", async (t) => {
    const page = await openPage(t);
    const file = initFolder(t);
    const other = initFolder(t);
    const bridge = (ca) => `[[bridge]]\nname = "up"\naddress = "192.0.2.1:8883"\nca = "${ca}"\nout = "a/#"\n`;

    copyFileSync(other("ca.pem"), file("second-ca.pem"));
    copyFileSync(initFolder(t)("ca.pem"), file("remote.pem"));
    writeFileSync(file("keelmq.toml"),
        BARE.replace('"ca.pem"', '["./ca.pem", "second-ca.pem"]') + bridge("remote.pem"));
    for (const name of ["keelmq.toml", "ca.pem", "remote.pem", "server.key", "server.pem"]) {
        await drop(page, file(name));
    }
    await see(page, "#files .used", "server.pem");
    await see(page, "#choose-problems .error", "second-ca.pem");
    await drop(page, file("second-ca.pem"));
    assert.equal(await fingerprint(page), toolFingerprint(file()));

    writeFileSync(file("twice.toml"), BARE + bridge(other("ca.pem")));
    await drop(page, file("twice.toml"));
    await see(page, "#notices .warning", "Several paths in the configuration end in ca.pem");
    await page.click("#obstacles >> text=bridge.ca");
    await choose(page, "[id='bridge.ca.0']:focus", other("ca.pem"));
    assert.equal(await fingerprint(page), toolFingerprint(file("twice.toml")));
});

test("text from a certificate, a configuration or a file's name stays text", async (t) => {
    const page = await openPage(t);
    const file = initFolder(t);

    openssl("req", "-x509", "-new", "-key", file("server.key"), "-subj", `/CN=${MARKUP}`, "-days", "90",
        "-addext", "basicConstraints=CA:FALSE", "-out", file("server.pem"));
    await dropServerFiles(page, file);
    await see(page, "#files", MARKUP);
    await see(page, ".facts", MARKUP);
    await download(page, "#download");
    await see(page, "#next", "mosquitto_pub -h HOST ");
    await see(page, "#next", "Put in your own files");

    await drop(page, { name: MARKUP, text: "?" }, { name: "a.toml", text: `"${MARKUP}" = 1` });
    await see(page, "#notices .error", `${MARKUP} was not taken`);
    await drop(page, { name: "b.toml", text: `[tls]\ncert = "${MARKUP}"\nidentity = "${MARKUP}"\n` });
    await openSections(page, "tls");
    await see(page, ".chip", MARKUP);
    await see(page, "[id='tls.identity-problems']", MARKUP);
    assert.equal(await page.locator("main img").count(), 0);
});
