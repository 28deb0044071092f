// Files as people bring them, and as nobody should.

import assert from "node:assert/strict";
import { X509Certificate } from "node:crypto";
import { test } from "node:test";

import { CoreCalls } from "../../build/web/js/core-calls.js";
import { CoreModule, FILE_SIZE_MAX } from "../../build/web/js/core-module.js";
import { compiled, core, Folder, printed, TLS } from "./core.mjs";

const NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
const FIRST_FILES = { "tls.cert": "server.pem", "tls.key": "server.key", "tls.client_ca": "ca.pem" };

const rolesOf = ({ files }) => Object.fromEntries(files.map(({ path, roles }) => [path, roles.join()]));
const causesOf = ({ files }) => files.flatMap(({ problems }) => problems.map(({ file, cause }) => `${file}: ${cause}`));

function fingerprintOf(files) {
    const { value, problems } = core.check({ settings: { values: core.sortFiles(files).values, records: {} }, files });
    assert.deepEqual(problems, []);
    return value.fingerprint;
}

test("a whole folder is sorted by content, in any order", (t) => {
    const folder = new Folder(t);
    folder.tool("key create signer");
    folder.tool("cert crl");
    const names = ["ca.pem", "ca.key", "server.pem", "server.key", "operator.pem", "operator.key", "signer.key",
        "signer.pub", "keelmq.toml", "crl.pem"];
    const roles = ["client_ca", "other_key", "server_certificate", "server_key", "client_certificate", "other_key",
        "signing_key", "public_key", "configuration", "crl"];

    for (const order of [names, names.toReversed()]) {
        const numbered = order.map((name) => [`${names.indexOf(name)}`, { bytes: folder.read(name) }]);
        const sorted = core.sortFiles(new Map(numbered));
        assert.deepEqual(rolesOf(sorted), { ...roles });
        assert.deepEqual(sorted.values, { "tls.client_ca": "0", "tls.cert": "2", "tls.key": "3", "tls.crl": "9" });
        assert.deepEqual(causesOf(sorted), []);
    }
    assert.deepEqual(rolesOf(core.sortFiles(folder.files("ca.pem", "ca.key"))),
        { "ca.pem": "client_ca", "ca.key": "other_key" });
});

test("it tells what a certificate says", (t) => {
    const folder = new Folder(t);
    folder.openssl(`req -x509 ${NEW_KEY} -utf8 -subj /O=Čakovec/CN=<b> -keyout own.key -out own.pem -days 90`
        + " -addext subjectAltName=DNS:a.test,IP:192.0.2.7,IP:2001:db8::1,URI:urn:a");
    const { validFrom, validTo } = new X509Certificate(folder.read("own.pem"));
    const sorted = core.sortFiles(folder.files("own.pem", "own.key", "ca.pem"));

    assert.deepEqual(sorted.files[0].items, [{
        kind: "certificate", keyType: "EC on prime256v1", subject: "/O=Čakovec/CN=<b>", issuer: "/O=Čakovec/CN=<b>",
        authority: true, names: ["a.test", "192.0.2.7", "2001:db8::1", "urn:a"],
        notBefore: Date.parse(validFrom) / 1000, notAfter: Date.parse(validTo) / 1000,
    }]);
    assert.deepEqual(sorted.values, { ...FIRST_FILES, "tls.cert": "own.pem", "tls.key": "own.key" });
});

test("every form of a key and a certificate gives the same fingerprint", (t) => {
    const folder = new Folder(t);
    const expected = fingerprintOf(folder.files(...Object.values(FIRST_FILES)));
    const [certificate, key] = ["server.pem", "server.key"].map((name) => String(folder.read(name)));
    const made = (words) => folder.openssl(`${words} -out made`) || folder.read("made");
    const lock = "-passout pass:sésame";
    const forms = [
        [certificate + key], [`Bag Attributes\n${key}${certificate}`.replaceAll("\n", "\r\n")],
        [Buffer.from(`\ufeff${certificate}`, "utf16le"), key.replaceAll("\n", " ")],
        [made("x509 -in server.pem -outform DER"), made("pkey -in server.key -outform DER")],
        [made("crl2pkcs7 -nocrl -certfile server.pem"), made("ec -in server.key -conv_form compressed")],
        [certificate, made(`pkcs8 -topk8 -in server.key ${lock}`)],
        [certificate, made(`pkcs8 -topk8 -scrypt -in server.key ${lock}`)],
        [certificate, made(`ec -des3 -in server.key ${lock}`)],
        [made(`pkcs12 -export -in server.pem -inkey server.key -certfile ca.pem ${lock}`)],
        [made(`pkcs12 -export -legacy -in server.pem -inkey server.key ${lock}`)],
    ];
    for (const form of forms) {
        const given = form.map((contents, i) => [`${i}`, { bytes: Buffer.from(contents), passphrase: "sésame" }]);
        assert.equal(fingerprintOf(new Map([...given, ...folder.files("ca.pem")])), expected);
    }
});

test("an encrypted key asks for its passphrase", (t) => {
    const folder = new Folder(t);
    folder.openssl("pkcs8 -topk8 -in server.key -passout pass:right -out locked.key");
    const project = folder.project(TLS.replace("server.key", "locked.key"));

    for (const [passphrase, locked] of [[undefined, "needs_passphrase"], ["no", "wrong_passphrase"], ["right"]]) {
        const file = { bytes: folder.read("locked.key"), passphrase };
        assert.equal(core.sortFiles(new Map([["locked.key", file]])).files[0].locked, locked);
        project.files.set("locked.key", file);
        assert.deepEqual(core.check(project).problems.map((told) => [told.field.key, told.file, told.locked]),
            locked ? [["tls.key", "locked.key", locked]] : []);
    }
});

test("a chain is put together, and the CA of the server does not admit clients unasked", (t) => {
    const folder = new Folder(t);
    const issue = (name, by, more) => folder.openssl(`req -x509 -subj /CN=${name} -days 90`
        + ` -keyout ${name}.key -out ${name}.pem -CA ${by}.pem -CAkey ${by}.key ${more}`);
    const leaf = "-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:a.test";
    issue("middle", "ca", NEW_KEY);
    issue("leaf", "middle", `-newkey rsa:2048 -nodes ${leaf}`);
    folder.write("full.pem", Buffer.concat([folder.read("leaf.pem"), folder.read("middle.pem")]));
    folder.write("chain.pem", Buffer.concat([folder.read("middle.pem"), folder.read("ca.pem")]));
    const valuesOf = (...names) => core.sortFiles(folder.files(...names)).values;

    assert.deepEqual(valuesOf("middle.pem", "leaf.pem", "full.pem", "leaf.key"),
        { "tls.cert": ["middle.pem", "leaf.pem", "full.pem"], "tls.key": "leaf.key" });
    assert.equal(fingerprintOf(folder.files("leaf.pem", "leaf.key", "middle.pem", "ca.pem")),
        fingerprintOf(folder.files("full.pem", "leaf.key", "ca.pem")));
    assert.equal(valuesOf("leaf.pem", "chain.pem")["tls.client_ca"], "chain.pem");
    assert.deepEqual(valuesOf("leaf.pem", "leaf.key", "server.pem", "server.key", "ca.pem"),
        { ...FIRST_FILES, "tls.second_cert": "leaf.pem", "tls.second_key": "leaf.key" });

    const both = folder.files("leaf.pem", "leaf.key", "server.pem", "server.key", "ca.pem");
    folder.write("keelmq.toml", `${TLS}second_cert = "leaf.pem"\nsecond_key = "leaf.key"`);
    assert.equal(folder.tool("config check .").stdout, `config: fingerprint ${fingerprintOf(both)}\n`);
});

test("every type of key gets the tool's verdict, and a server's Ed25519 key is no signing key", (t) => {
    const folder = new Folder(t);
    folder.tool("key create signer");

    for (const type of ["rsa:1024", "ed448", "ec -pkeyopt ec_paramgen_curve:P-384", "ed25519"]) {
        folder.openssl(`req -x509 -newkey ${type} -nodes -subj /CN=a -days 90 -keyout server.key -out server.pem`);
        const project = folder.project(TLS);
        const { value, problems } = core.check(project);

        folder.write("keelmq.toml", core.exportToml(project.settings));
        const { stdout, stderr } = folder.tool("config check keelmq.toml");
        assert.equal(value ? `config: fingerprint ${value.fingerprint}\n` : "", stdout);
        assert.equal(printed(problems), stderr);
    }
    assert.deepEqual(Object.values(rolesOf(core.sortFiles(folder.files(...Object.values(FIRST_FILES), "signer.key")))),
        ["server_certificate", "server_key", "client_ca", "signing_key"]);
});

test("a mismatch, an expiry and a spare are told at their files", (t) => {
    const folder = new Folder(t);
    const inTwelveYears = { random: (size) => new Uint8Array(size), nowMs: () => Date.now() + 12 * 366 * 86_400_000 };
    const later = new CoreCalls(new CoreModule(compiled, inTwelveYears));

    assert.deepEqual(causesOf(core.sortFiles(folder.files("server.pem", "service.key"))),
        ["service.key: the key does not match the certificate /CN=localhost in tls.cert."]);
    assert.match(causesOf(later.sortFiles(folder.files("server.pem", "server.key"))).join(),
        /^server.pem: the certificate \/CN=localhost expired on /);
    folder.write("spare.pem", new Folder(t).read("server.pem"));
    assert.deepEqual(causesOf(core.sortFiles(folder.files("server.pem", "server.key", "spare.pem"))),
        ["spare.pem: spare.pem is not used: another file is the server's certificate."]);
});

test("a wrong or huge file gets its own message, and costs the others nothing", (t) => {
    const folder = new Folder(t);
    const certificate = String(folder.read("ca.pem"));
    const cases = [
        ["", /is empty/], ["Dear Sir", /neither PEM, DER nor PKCS#12/], ["ssh-ed25519 AAAA", /OpenSSH/],
        [certificate.slice(0, 200), /has no END line/], [certificate.replace("MII", "MIJ"), /is damaged/],
        [Buffer.alloc(FILE_SIZE_MAX + 1), /larger than 16 MiB/], [Buffer.alloc(100_000, "3080", "hex"), /neither PEM/],
        ["a = " + "[".repeat(100_000), /neither PEM/],
    ];
    const files = folder.files(...Object.values(FIRST_FILES));
    cases.forEach(([contents], i) => files.set(`bad-${i}`, { bytes: Buffer.from(contents) }));
    const sorted = core.sortFiles(files);

    assert.deepEqual(sorted.values, FIRST_FILES);
    assert.equal(causesOf(sorted).length, cases.length);
    cases.forEach(([, cause], i) => assert.match(causesOf(sorted)[i], cause));
});

test("a file that exhausts the memory gets an error, and the memory is given back", () => {
    const module = new CoreModule(compiled);
    const calls = new CoreCalls(module);

    assert.match(calls.importToml(Buffer.from(`a = [${"1,".repeat(8_000_000)}]`)).problems[0].cause, /enough memory/);
    assert.equal(module.memorySize, 0);
    assert.deepEqual(calls.importToml(Buffer.from("tls.port = 1")).value.values, { "tls.port": 1 });
});

test("calls leave no memory behind", (t) => {
    const folder = new Folder(t);
    const module = new CoreModule(compiled);
    const calls = new CoreCalls(module);
    const [sound, unsound] = [TLS, TLS.replace("server.key", "keelmq.toml")].map((toml) => folder.project(toml));
    const sizeAfter = (rounds) => {
        for (let i = 0; i < rounds; i++) {
            assert.ok(calls.check(sound).value && !calls.check(unsound).value);
            calls.sortFiles(folder.files("server.pem", "server.key", "ca.pem"));
        }
        const words = new Uint32Array(module.exports.memory.buffer);
        return { size: module.memorySize, written: words.reduce((sum, word) => sum + (word && 4), 0) };
    };
    const settled = sizeAfter(10);
    const later = sizeAfter(40);

    // The memory grows in large steps, so a small leak shows only in how much of it has been written.
    assert.equal(later.size, settled.size);
    assert.ok(later.written - settled.written < 16 * 1024, `${later.written - settled.written} bytes more`);
});
