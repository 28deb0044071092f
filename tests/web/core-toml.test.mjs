// Import and export lose nothing.

import assert from "node:assert/strict";
import { test } from "node:test";

import { core, Folder, imported, printed, TLS } from "./core.mjs";

test("the file of keelmq init comes back as it was, comments and all", (t) => {
    const text = String(new Folder(t).read("keelmq.toml"));
    const lines = (toml) => toml.split("\n").filter((line) => line);

    assert.deepEqual(lines(core.exportToml(imported(text))), lines(text));
});

test("every key survives an export and an import", () => {
    const awkward = 'a "b" \\ # \t\n\x7f ž 🚢 </script>';
    const sample = (key) => key.max ?? key.default ?? (key.list ? [awkward, ""] : awkward);
    const table = ({ keys }) => ({ values: Object.fromEntries(keys.map((key) => [key.name, sample(key)])) });
    const settings = { values: {}, records: {} };

    for (const section of core.schema()) {
        if (section.repeated) {
            settings.records[section.name] = [table(section), { values: {} }];
        } else {
            Object.assign(settings.values, table(section).values);
        }
    }
    assert.deepEqual(imported(core.exportToml(settings)), settings);
});

test("however a file is spelled or saved, it gives the same settings", () => {
    const plain = '[tls]\nport = 8000\n[limits.device]\nretained = 1000\n[[acl]]\nwho = "cert:a"\ndeny = ["x", "y"]\n';
    const utf16 = Buffer.from(`\ufeff${plain}`, "utf16le");
    const forms = [
        plain.replaceAll("\n", "\r\n"), `\ufeff${plain}`, utf16, Buffer.from(utf16).swap16(), plain.trim(),
        `tls.port = 0x1f40\nlimits = {device.retained = 1_000}\nacl = [{"who" = 'cert:a', deny = ["""x""", 'y',]}]`,
    ];
    for (const form of forms) {
        assert.deepEqual(imported(form), imported(plain));
    }
});

test("comments stay with their key or record, and outlast the key", () => {
    const settings = imported(`# first\n[[acl]]\nwho = "cert:a"\n# second\n[[acl]] # beside\n# of who
        who = "cert:b#c" # why\ndeny = [\n"x", # inside\n"y"]\n# last`);

    settings.records.acl.shift();
    delete settings.records.acl[0].values["acl.who"];
    assert.equal(core.exportToml(settings),
        '# second\n[[acl]]  # beside\n# of who\n# why\n# inside\ndeny = [\n    "x",\n    "y",\n]\n\n# last\n');
});

test("what the settings cannot hold is refused, in the tool's words", (t) => {
    const folder = new Folder(t);
    const endings = [
        "prot = 1", "[tsl]", "port = ", "port = 1.5", "port = 9007199254740993", "port = 2026-01-01", "crl = [1]",
        "crl = {}", "[user]", "[[plain]]", "[limits.robot]", '["limits.device"]', "[[acl]]\nwho = 'cert:a'\n[acl.x]",
        "[__proto__]",
    ];
    for (const ending of endings) {
        folder.write("keelmq.toml", TLS + ending);
        const { value, problems } = core.importToml(folder.read("keelmq.toml"));
        assert.equal(value, undefined, ending);
        assert.equal(printed(problems), folder.tool("config check keelmq.toml").stderr);
    }
});
