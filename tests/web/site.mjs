// Serves build/web from a sub-path on loopback, and opens it in the one browser that all tests share.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const BUILD = join(ROOT, "build");
export const SITE = join(BUILD, "web");
export const DEADLINE_MS = Number(process.env.KEELMQ_WEB_DEADLINE_MS ?? 120_000);

const SUB_PATH = "/tools/keelmq/";
const TYPES = {
    ".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".mjs": "text/javascript",
    ".json": "application/json", ".svg": "image/svg+xml", ".wasm": "application/wasm", ".woff2": "font/woff2",
};

let browser;

/** The headless shell, since the whole browser builds a window of its own for every test. */
function launch() {
    const name = process.env.CHROMIUM ?? "chromium-headless-shell";
    const executablePath = execFileSync("which", [name], { encoding: "utf8" }).trim();

    return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", "--font-render-hinting=none"] });
}

export async function closeBrowser() {
    await (await browser)?.close();
}

/** Runs build/keelmq to its end, and returns what it printed. */
export function keelmq(args, options = {}) {
    return execFileSync(join(BUILD, "keelmq"), args, { encoding: "utf8", stdio: "pipe", ...options });
}

/** A directory that lasts as long as the test `t`. */
export function scratch(t) {
    const path = mkdtempSync(join(tmpdir(), "keelmq-web-"));
    t.after(() => rmSync(path, { recursive: true }));
    return path;
}

async function answer(request, response, alter) {
    const { pathname } = new URL(request.url, "http://site");
    const path = pathname.slice(SUB_PATH.length) || "index.html";
    const stored = pathname.startsWith(SUB_PATH) ? await readFile(join(SITE, path)).catch(() => null) : null;
    const body = await alter(path, stored, response);

    if (response.headersSent) {
        return;
    }
    const type = TYPES[extname(path)] ?? "application/octet-stream";
    response.writeHead(body ? 200 : 404, { "Content-Type": type, "Content-Length": body?.length ?? 0 }).end(body);
}

/**
 * Opens the page for the test `t`, and returns Playwright's page with `requests`, the paths that it asked for.
 *
 * `alter(path, bytes, response)` returns the bytes to serve, or null for a 404, unless it answers by itself. Other
 * options are those of a browser context. The test fails on an uncaught error, a breach of the content security
 * policy, or any request but a plain GET of the site's own files.
 */
export async function openPage(t, { alter = (_, bytes) => bytes, ...options } = {}) {
    browser ??= launch();
    const context = await (await browser).newContext({ locale: "en", reducedMotion: "reduce", ...options });
    context.setDefaultTimeout(DEADLINE_MS);
    const page = Object.assign(await context.newPage(), { requests: [] });
    const faults = [];

    const server = createServer((request, response) => answer(request, response, alter)).listen(0, "127.0.0.1");
    await once(server, "listening");
    const base = `http://127.0.0.1:${server.address().port}${SUB_PATH}`;

    context.on("request", (request) => {
        const url = request.url();
        if (request.method() === "GET" && url.startsWith(base) && !url.includes("?")) {
            page.requests.push(url.slice(base.length));
        } else if (!url.startsWith("blob:")) {
            faults.push(`${request.method()} ${url}`);
        }
    });
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && faults.push(message.text()));

    t.after(async () => {
        await context.close();
        server.close().closeAllConnections();
        assert.deepEqual(faults, []);
    });
    await page.goto(base);
    await page.waitForSelector("html[data-started]", { state: "attached" });
    return page;
}
