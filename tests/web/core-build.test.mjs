// The module gives what the tool gives: the same bytes, the same errors and the same answers.

import assert from "node:assert/strict";
import { pbkdf2Sync } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { compiled, core, Folder, imported, printed, TLS } from "./core.mjs";
import { BUILD } from "./site.mjs";

const TEMPLATE = join(BUILD, "template.iso");

const RULES = `
[roles]
operators = "operator"
[[acl]]
who = "role:device"
publish = ["site/{id}/#", "by/{client}"]
[[acl]]
who = "cert:pump-*"
deny = "site/+/secret"
`;

function same(actual, expected) {
    assert.ok(Buffer.from(actual).equals(expected), "the bytes differ");
}

test("the module imports nothing", () => {
    assert.deepEqual(WebAssembly.Module.imports(compiled), []);
});

test("the schema has the tool's keys, defaults and help", (t) => {
    const expected = [];
    const gather = (prefix, { properties }) => Object.entries(properties).forEach(([leaf, key]) => {
        const table = key.properties ? key : key.items;
        if (table?.properties) {
            gather(`${prefix}${leaf}.`, table);
        } else {
            expected.push([prefix + leaf, key.description, key.default, key.maximum, key.enum]);
        }
    });
    gather("", JSON.parse(new Folder(t).tool("config schema").stdout));

    const keys = core.schema().flatMap((section) => section.keys);
    assert.deepEqual(keys.map((key) => [key.name, key.help, key.default, key.max, key.choices]), expected);
    assert.ok(keys.every((key) => key.type && key.accepts));
});

test("the blob and the ISO are the tool's, signed or not", (t) => {
    const folder = new Folder(t);
    folder.tool("key create signer");
    folder.write("keelmq.toml", `${TLS}password_login = true\n${RULES}[admin]\ncontrol_key = "signer.pub"
        [network]\naddress = "192.0.2.7/24"\n[limits.device]\nqueue_bytes = 4294967295\n[boot]\ndefault = "install"
        [[bridge]]\nname = "up"\naddress = "192.0.2.9:8883"\nca = "ca.pem"\ncert = "service.pem"
        key = "service.key"\nclient_id = "site-7"\nout = ["ž/#"]\n`);
    folder.tool("user add zoe", { input: "one\n" });
    folder.tool("user add ann", { input: "two\n" });

    for (const [flags, signingKey] of [["", undefined], [" --sign-key signer.key", "signer.key"]]) {
        const project = { ...folder.project(), signingKey };
        const { stdout } = folder.tool(`config pack keelmq.toml -o blob${flags}`);
        const { value: packed, problems } = core.check(project);

        assert.deepEqual(problems, []);
        same(packed.blob, folder.read("blob"));
        assert.equal(stdout, `config: fingerprint ${packed.fingerprint}\n`
            + (signingKey ? `config: signed by ${packed.signer}\n` : ""));

        folder.tool(`image build keelmq.toml --template ${TEMPLATE} -o out.iso${flags}`);
        const { iso, ...rest } = core.buildIso(project, readFileSync(TEMPLATE)).value;
        same(iso, folder.read("out.iso"));
        assert.deepEqual(rest, packed);
    }
    const { problems } = core.buildIso(folder.project(), readFileSync(TEMPLATE).subarray(0, 100_000));
    assert.match(problems[0].cause, /^cannot put the configuration into the template: /);
});

test("errors are the tool's, each at its field", (t) => {
    const folder = new Folder(t);
    const hash = core.hashPassword("secret").value;
    const user = (name) => `[[user]]\nname = "${name}"\npassword_hash = "${hash}"\n`;
    const cases = [
        ["", ["tls.cert", "tls.key", "tls.client_ca"]],
        [`${TLS}port = 70000`, ["tls.port"]],
        [`${TLS}port = "eighty"`, ["tls.port"]],
        [TLS.replace("server.key", "service.key"), ["tls.key"]],
        [TLS.replace("ca.pem", "ca.key"), ["tls.client_ca"]],
        [`${TLS}[plain]\nenabled = true`, ["plain.allow_from"]],
        [`${TLS}[time]\nservers = ["10.0.0.1", "10.0.0", "10.0.0.3"]`, ["time.servers[1]"]],
        [`${TLS}${RULES}[[acl]]\nwho = "role:device"\nsubscribe = ["a", "b/#/c"]`, ["2 acl.subscribe[1]"]],
        [`${TLS}${RULES}[[acl]]\npublish = "a"`, ["2 acl.who"]],
        [TLS + user("zoe") + user("ann") + user("zoe"), ["2 user.name"]],
        [`${TLS}${user("zoe")}[[user]]\nname = "ann"`, ["1 user.password_hash"]],
        [`${TLS}[[bridge]]\nname = "up"\naddress = "192.0.2.9:8883"\nout = "a"`, ["0 bridge.ca"]],
    ];
    const spell = ({ field: { record, key, item } }) =>
        `${record ?? ""} ${key}${item === undefined ? "" : `[${item}]`}`.trim();

    for (const [toml, fields] of cases) {
        const project = folder.project(toml);
        const { value, problems } = core.check(project);

        folder.write("keelmq.toml", core.exportToml(project.settings));
        assert.equal(value, undefined);
        assert.equal(printed(problems), folder.tool("config check keelmq.toml").stderr);
        assert.deepEqual(problems.map(spell), fields);
    }
});

test("a file is found by its name, and one that is missing or unfit is named", (t) => {
    const folder = new Folder(t);
    const project = folder.project(TLS.replace("server.pem", "../certs/server.pem"));

    assert.equal(core.check(project).value.fingerprint, core.check(folder.project(TLS)).value.fingerprint);
    const [unfit] = core.check({ ...project, signingKey: "ca.key" }).problems;
    assert.deepEqual([unfit.file, unfit.cause], ["ca.key", "the key in ca.key is EC on prime256v1, not Ed25519."]);

    const twice = folder.project(TLS.replace('"ca.pem"', '["ca.pem", "remote/ca.pem"]'));
    assert.match(core.check(twice).problems[0].cause, /^cannot read remote\/ca.pem/);

    project.files.delete("ca.pem");
    const [missing] = core.check(project).problems;
    assert.deepEqual([missing.field.key, missing.remedy], ["tls.client_ca", "Add that file to the page."]);
});

test("the tester answers as the tool does, with no certificates", (t) => {
    const folder = new Folder(t);
    const settings = imported(`${RULES}[tls]\nport = 0\ncert = "gone.pem"`);
    const cases = [
        [{ as: "pump-1", action: "publish", topic: "site/pump-1/flow" }, 0],
        [{ as: "pump-1", action: "publish", topic: "site/pump-1/secret" }, 1],
        [{ as: "cert:fan", action: "publish", topic: "by/c1", clientId: "c1" }, 0],
        [{ as: "operator", action: "subscribe", topic: "$share/g/$SYS/#" }, undefined],
        [{ as: "ip:192.0.2.1", action: "subscribe", topic: "#" }, undefined],
    ];
    folder.write("keelmq.toml", TLS + RULES);

    for (const [question, rule] of cases) {
        const client = question.clientId ? ` --client ${question.clientId}` : "";
        const told = folder.tool(`config check . --as ${question.as} --${question.action} ${question.topic}${client}`);
        const { value } = core.ask(settings, question);
        assert.deepEqual([value.text, value.allowed], [told.stdout.split("\n")[1], told.status === 0]);
        assert.equal(value.rule, rule);
    }
    const refusal = (question, given = settings) =>
        core.ask(given, { as: "fan", action: "publish", topic: "a", ...question }).problems[0];
    assert.match(refusal({ topic: "a/#" }).cause, /not a topic to publish to/);
    assert.match(refusal({ as: "role:device" }).cause, /no one client/);
    assert.match(refusal({ as: "user:bob" }).cause, /no user "bob"/);
    assert.equal(refusal({}, imported('[[acl]]\nwho = "cert:a"\ndeny = "#/a"')).field.key, "acl.deny");
});

test("the folder is that of keelmq init, and its archive keeps the modes", (t) => {
    const tools = new Folder(t);
    const { value: files } = core.makeFolder(["broker.test", "192.0.2.7"]);
    const mode = (path) => statSync(join(tools.path, path)).mode & 0o777;

    assert.deepEqual(files.map(({ name }) => name).sort(), [...tools.files().keys()]);
    tools.write("made.zip", core.archive("../made", files));
    tools.run("unzip", "-q made.zip");
    for (const { name, bytes } of files) {
        same(bytes, tools.read(`made/${name}`));
        assert.equal(mode(`made/${name}`) & 0o700, mode(name) & 0o700);
        assert.equal(mode(`made/${name}`) & 0o077, /\.pem$/.test(name) ? 0o044 : 0);
    }
    same(tools.read("made/keelmq.toml"), tools.read("keelmq.toml"));
    assert.equal(tools.tool("config check made").status, 0);
    assert.equal(tools.tool("cert issue device-2 --dir made").status, 0);
    tools.openssl("verify -x509_strict -CAfile made/ca.pem -purpose sslclient made/device-1.pem made/device-2.pem");
    tools.openssl("verify -CAfile made/ca.pem -verify_hostname broker.test -verify_ip 192.0.2.7 made/server.pem");

    const keys = [files, core.makeFolder([]).value].flat().filter(({ name }) => name.endsWith(".key"));
    assert.equal(new Set(keys.map(({ bytes }) => bytes.join())).size, keys.length);
    assert.match(core.makeFolder(["broker.test:8883"]).problems[0].cause, /cannot name the server/);
});

test("a password's hash is salted PBKDF2", () => {
    const { value } = core.hashPassword("pässword");
    const [, form, iterations, salt, hash] = value.split("$");

    assert.deepEqual([form, iterations], ["7", "20000"]);
    assert.equal(hash, pbkdf2Sync("pässword", Buffer.from(salt, "base64"), 20000, 64, "sha512").toString("base64"));
    assert.notEqual(core.hashPassword("pässword").value, value);
    assert.equal(core.hashPassword("").problems[0].cause, "the password is empty.");
});

test("a release passes only as minisign signed it", (t) => {
    const folder = new Folder(t);
    folder.write("SHA256SUMS", folder.run("sha256sum", "ca.pem"));
    folder.run("minisign", "-G -W -p release.pub -s release.key");
    folder.run("minisign", "-S -s release.key -m SHA256SUMS -t first");
    const [key, signature, sums, file] =
        ["release.pub", "SHA256SUMS.minisig", "SHA256SUMS", "ca.pem"].map((name) => folder.read(name));
    const blamed = (change) => core.checkRelease({ key, signature, sums, file, ...change }).problems.map((p) => p.file);

    const { name, comment, keyId } = core.checkRelease({ key, signature, sums, file }).value;
    assert.deepEqual([name, comment], ["ca.pem", "first"]);
    assert.ok(key.includes(keyId.replace(/^0+/, "")));
    assert.deepEqual(blamed({ file: file.subarray(1) }), ["file"]);
    assert.deepEqual(blamed({ key: file }), ["key"]);
    assert.equal(blamed({ sums: Buffer.concat([sums, sums]) }).length, 1);
    assert.equal(blamed({ signature: Buffer.from(String(signature).replace("first", "other")) }).length, 1);
});
