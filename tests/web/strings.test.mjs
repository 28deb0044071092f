// Needs no build and no browser: `node --test tests/web/strings.test.mjs`.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";

const FOLDER = new URL("../../web/lang/", import.meta.url);

function load(file) {
    return JSON.parse(readFileSync(new URL(file, FOLDER), "utf8"));
}

/** What a translation must keep as it is: {placeholders} and `code`. */
function fixedParts(text) {
    return (text.match(/\{[^}]*\}|`[^`]*`|[{}`]/g) ?? []).sort();
}

const english = load("en.json");

for (const file of readdirSync(FOLDER).filter((name) => name !== "en.json")) {
    test(`${file} translates every string, and has no other`, () => {
        const strings = load(file);

        assert.deepEqual(Object.keys(english).filter((name) => !strings[name]?.trim()), [], "missing");
        assert.deepEqual(Object.keys(strings).filter((name) => !(name in english)), [], "extra");
        for (const [name, text] of Object.entries(english)) {
            assert.deepEqual(fixedParts(strings[name]), fixedParts(text), name);
            assert.ok(text.length < 40 || strings[name] !== text, `${name} is still in English`);
        }
    });
}
