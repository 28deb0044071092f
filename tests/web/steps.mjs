// What a user does on the page, for the tests to be written with.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";

import { keelmq, scratch, SITE } from "./site.mjs";

/** A folder from `keelmq init`, and a function that gives the path of a file in it. */
export function initFolder(t, ...args) {
    const folder = join(scratch(t), "fleet");

    keelmq(["init", folder, ...args]);
    return (name = "") => join(folder, name);
}

export function openssl(...args) {
    execFileSync("openssl", args, { stdio: "pipe" });
}

export function toolFingerprint(config, ...args) {
    return /fingerprint (\w{64})/.exec(keelmq(["config", "check", config, ...args]))[1];
}

/** The ISO that the tool builds from the site's template. */
export function toolIso(t, config, ...args) {
    const path = join(scratch(t), "tool.iso");

    keelmq(["image", "build", config, "--template", join(SITE, "release/template.iso"), "-o", path, ...args]);
    return readFileSync(path);
}

/** Drops files on the zone. Each is a path, or { name, text }, or { name, size } for that many zeros. */
export async function drop(page, ...files) {
    const given = files.map((file) => typeof file === "string"
        ? { name: basename(file), bytes: [...readFileSync(file)] } : file);
    const dataTransfer = await page.evaluateHandle((all) => {
        const transfer = new DataTransfer();

        for (const { name, text, bytes, size } of all) {
            transfer.items.add(new File([text ?? new Uint8Array(bytes ?? size)], name));
        }
        return transfer;
    }, given);

    await page.dispatchEvent("#drop-zone, .toolbar", "drop", { dataTransfer });
}

/** Presses a button that asks for files. */
export async function choose(page, selector, ...paths) {
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), page.click(selector)]);

    await chooser.setFiles(paths);
}

/** Presses a button that gives a file, or does `action`. Returns the file's name, path and bytes. */
export async function download(page, action) {
    const act = typeof action === "string" ? () => page.click(action) : action;
    const [file] = await Promise.all([page.waitForEvent("download"), act()]);
    const path = await file.path();

    return { name: file.suggestedFilename(), path, bytes: readFileSync(path) };
}

/** Waits until the element shows the text, which may be a regular expression. */
export function see(page, selector, hasText) {
    return page.locator(selector, { hasText }).first().waitFor();
}

/** Waits for a fingerprint, and returns it. */
export async function fingerprint(page) {
    await see(page, "#fingerprint", /^\w{64}$/);
    return page.textContent("#fingerprint");
}

export async function makeCertificates(page, hosts = "") {
    await page.fill("#hosts", hosts);
    await page.click("#make");
    await fingerprint(page);
}

/** Downloads the folder that the page made, and returns its path once it is unpacked. */
export async function saveFolder(t, page, action = "#save-folder") {
    const { name, path } = await download(page, action);
    const parent = scratch(t);

    execFileSync("unzip", ["-q", path, "-d", parent]);
    return join(parent, basename(name, ".zip"));
}

/** The input of a key, such as "tls.port" or, in the first rule, "acl.who.0". */
export function input(page, id) {
    return page.locator(`[id="${id}"]`);
}

export async function openSections(page, ...names) {
    await page.check("#view-advanced");
    for (const name of names) {
        await page.click(`[id="section-${name}"] > summary`);
    }
}
