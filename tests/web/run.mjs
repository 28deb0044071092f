// node tests/web/run.mjs [NAME...]: runs tests/web/NAME.test.mjs, or all of them, in one process and one browser.

import { readdirSync } from "node:fs";
import { after, describe } from "node:test";

import { closeBrowser } from "./site.mjs";

const SUFFIX = ".test.mjs";

const all = readdirSync(new URL(".", import.meta.url)).filter((file) => file.endsWith(SUFFIX));
const files = process.argv.length > 2 ? process.argv.slice(2).map((name) => name + SUFFIX) : all;

describe("the page", async () => {
    after(closeBrowser);
    for (const file of files) {
        await import(`./${file}`);
    }
});
