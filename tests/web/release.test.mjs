// release.js and the real core, in an otherwise empty page.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

import { BUILD, SITE, keelmq, openPage, scratch } from "./site.mjs";

const THROWAWAY_KEY = join(BUILD, "throwaway/minisign.key");
const [SIGNATURE, SUMS, TEMPLATE] = ["SHA256SUMS.minisig", "SHA256SUMS", "template.iso"];

const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** The files of a small release. */
function release(t, comment, { name = TEMPLATE, key = THROWAWAY_KEY } = {}) {
    const sums = join(scratch(t), SUMS);
    const template = Buffer.from(`the template of ${comment}`);

    writeFileSync(sums, `${sha256(template)}  ${name}\n`);
    execFileSync("minisign", ["-S", "-s", key, "-m", sums, "-t", comment]);
    return { [SIGNATURE]: readFileSync(`${sums}.minisig`), [SUMS]: readFileSync(sums), [TEMPLATE]: template };
}

/** `host.files` stand in for those of release/. One that is a function is given the response. */
async function open(t) {
    const host = { files: {} };
    const page = await openPage(t, {
        alter(path, bytes, response) {
            if (path === "index.html") {
                return Buffer.from("<html data-started><link rel=icon href=publisher.js>");
            }
            const file = path.startsWith("release/") ? host.files[path.slice("release/".length)] : undefined;
            return typeof file === "function" ? file(response) : file ?? bytes;
        },
    });

    function fetchTemplate(files) {
        host.files = files;
        return page.evaluate(async () => {
            const { fetchTemplate } = await import("./js/release.js");
            window.core ??= (await import("./js/core.js")).startCore();
            window.progress = [];

            const { template, failure } = await fetchTemplate(window.core, (...step) => window.progress.push(step));
            const digest = template && [...new Uint8Array(await crypto.subtle.digest("SHA-256", template.bytes))];
            return failure ?? { ...template, bytes: digest, progress: window.progress };
        });
    }

    async function assertRefused(files, reason, file, detail = /^/) {
        const outcome = await fetchTemplate(files);
        assert.deepEqual([outcome.reason, outcome.file], [reason, file]);
        assert.match(outcome.detail, detail);
    }

    return { page, host, fetchTemplate, assertRefused };
}

test("the site's template arrives with progress, under a key that is marked as a throwaway", async (t) => {
    const { page, fetchTemplate } = await open(t);
    const built = readFileSync(join(BUILD, TEMPLATE));
    const { bytes, version, newer, progress } = await fetchTemplate({});

    assert.equal(Buffer.from(bytes).toString("hex"), sha256(built));
    assert.deepEqual([version, newer], [keelmq(["--version"]).split(/\s/)[1], false]);
    assert.deepEqual([progress.at(0), progress.at(-1)], [[0, built.length], [built.length, built.length]]);
    assert.equal(await page.evaluate(async () => (await import("./js/release.js")).publisher.throwaway), true);
    assert.deepEqual(readdirSync(SITE, { recursive: true }).filter((name) => name.endsWith(".key")), []);
});

test("only what the page's key signed as a template passes, and no older one", async (t) => {
    const { fetchTemplate, assertRefused } = await open(t);
    const good = release(t, "keelmq-10.0.0 commit 0");
    const altered = (name, from, to) => ({ ...good, [name]: Buffer.from(String(good[name]).replace(from, to)) });
    const key = join(scratch(t), "other.key");
    execFileSync("minisign", ["-G", "-W", "-s", key, "-p", `${key}.pub`]);

    await assertRefused(altered(TEMPLATE, "the", "The"), "hash", TEMPLATE);
    await assertRefused(altered(SUMS, "\n", "\n\n"), "signature", SUMS, /not the file that was signed/);
    await assertRefused(altered(SIGNATURE, "keelmq-10", "keelmq-11"), "signature", SUMS, /comment/);
    await assertRefused(altered(SIGNATURE, /.*/s, "<html>"), "signature", SIGNATURE);
    await assertRefused(release(t, "keelmq-10.0.0 commit 0", { key }), "signature", SUMS, /signed with key/);
    await assertRefused(release(t, "keelmq-10.0.0 commit 0", { name: "LICENSE" }), "hash", TEMPLATE, /LICENSE/);
    await assertRefused(release(t, "another-10.0.0 commit 0"), "signature", SIGNATURE, /no release of KeelMQ/);
    await assertRefused(release(t, "keelmq-0.0.99 commit 0"), "outdated", TEMPLATE, /^0\.0\.99$/);

    const { version, newer } = await fetchTemplate(good);
    assert.deepEqual([version, newer], ["10.0.0", true]);
});

test("a download that fails says how, and a retry gets past what a cache would keep", async (t) => {
    const { page, fetchTemplate, assertRefused } = await open(t);
    const good = release(t, "keelmq-10.0.0 commit 0");
    const answer = (name, respond) => ({ ...good, [name]: (response) => void respond(response) });
    const start = (response, length) => response.writeHead(200, { "Content-Length": length });

    await assertRefused(answer(SUMS, (to) => to.writeHead(503).end()), "missing", SUMS, /^HTTP 503$/);
    await assertRefused(answer(TEMPLATE, (to) => start(to, 9).write("the", () => to.destroy())), "network", TEMPLATE);
    await assertRefused(answer(TEMPLATE, (to) => start(to, 2 ** 30).write("the")), "too_large", TEMPLATE);
    await assertRefused(answer(SUMS, (to) => to.writeHead(200).write(Buffer.alloc(2 ** 17))), "too_large", SUMS);
    await assertRefused(answer(TEMPLATE, (to) => to.writeHead(200, { "Cache-Control": "max-age=9999" }).end("damaged")),
        "hash", TEMPLATE);

    const { progress } = await fetchTemplate(answer(TEMPLATE, (to) => {
        const packed = gzipSync(good[TEMPLATE]);
        to.writeHead(200, { "Content-Encoding": "gzip", "Content-Length": packed.length }).end(packed);
    }));
    assert.deepEqual(progress.at(-1), [good[TEMPLATE].length, undefined]);

    await page.clock.install();
    let slow;
    const stalled = assertRefused(answer(TEMPLATE, (to) => (slow = start(to, 9)).write("t")), "stalled", TEMPLATE);
    for (let received = 1; received <= 3; received++) { // slow is not stalled
        await page.waitForFunction((size) => window.progress.at(-1)?.[0] === size, received);
        await page.clock.fastForward(received < 3 ? 16_000 : 30_000);
        slow.write("t");
    }
    await stalled;
});

test("a release that is replaced in the middle is downloaded again", async (t) => {
    const { host, fetchTemplate } = await open(t);
    const [first, second] = ["10.0.0", "10.0.1"].map((version) => release(t, `keelmq-${version} commit 0`));

    for (const name of [SUMS, TEMPLATE]) {
        const { version } = await fetchTemplate({ ...first, [name]: () => (host.files = second)[name] });
        assert.equal(version, "10.0.1");
    }
});
