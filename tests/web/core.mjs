// The page's core under Node, and the means to give it and the tool the same input.

import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { CoreCalls } from "../../build/web/js/core-calls.js";
import { CoreModule } from "../../build/web/js/core-module.js";
import { BUILD, keelmq, scratch, SITE } from "./site.mjs";

export const compiled = new WebAssembly.Module(readFileSync(join(SITE, "keelmq.wasm")));
export const core = new CoreCalls(new CoreModule(compiled));

export const TLS = '[tls]\ncert = "server.pem"\nkey = "server.key"\nclient_ca = "ca.pem"\n';

/** A folder of `keelmq init`. */
export class Folder {
    constructor(t) {
        this.path = join(scratch(t), "broker");
        keelmq(["init", this.path]);
    }

    read(name) {
        return readFileSync(join(this.path, name));
    }

    write(name, contents) {
        writeFileSync(join(this.path, name), contents);
    }

    /** The named files, or all. */
    files(...names) {
        const chosen = names.length > 0 ? names : readdirSync(this.path);
        return new Map(chosen.map((name) => [name, { bytes: this.read(name) }]));
    }

    project(toml = this.read("keelmq.toml")) {
        return { settings: imported(toml), files: this.files() };
    }

    tool(words, options = {}) {
        return spawnSync(join(BUILD, "keelmq"), words.split(" "), { cwd: this.path, encoding: "utf8", ...options });
    }

    run(program, words) {
        return execFileSync(program, words.split(" "), { cwd: this.path, encoding: "utf8", stdio: "pipe" });
    }

    openssl(words) {
        return this.run("openssl", words);
    }
}

export function imported(toml) {
    const { value, problems } = core.importToml(Buffer.from(toml));
    if (!value) {
        throw new Error(printed(problems));
    }
    return value;
}

/** As the tool prints them for keelmq.toml. */
export function printed(problems) {
    return problems.map(({ line, warning, key, cause, remedy }) => {
        const place = `keelmq.toml${line ? `:${line}` : ""}: ${warning ? "warning: " : ""}${key && `${key}: `}`;
        return `${place}${cause}\n  ${remedy}\n`;
    }).join("");
}
