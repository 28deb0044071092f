/* Downloads the template from release/ beside the page, and checks it against the key that is built into the page.
 *
 * A template that is newer than the page is taken, since every kernel reads the configurations of earlier ones. An
 * older one is not: its signature is good for ever, so a host could bring back a fault that has been fixed.
 */
import * as publisher from "../publisher.js";
import type { Core, Release } from "./core.js";

export { publisher };

export type Reason =
    | "network" // no answer, or the connection broke
    | "missing" // the host answered with an error; `detail` has its status
    | "stalled" // nothing arrived for STALL_MS
    | "too_large" // larger than any release's
    | "signature" // the page's key did not sign SHA256SUMS
    | "hash" // the template is not the one that SHA256SUMS lists
    | "outdated" // well signed, but older than the page; `detail` has its version
    | "unchecked"; // the page's own code failed, so nothing is known

export interface Failure {
    reason: Reason;
    /** In release/. */
    file: string;
    /** In English, and maybe empty. It can quote the host, so show it only as text. */
    detail: string;
}

export interface Template {
    bytes: Uint8Array;
    version: string;
    /** The page was loaded before this release came out, so it may not offer all of its keys. */
    newer: boolean;
    keyId: string;
}

export type Outcome = { template: Template } | { failure: Failure };

/** In bytes of the template. It starts again from 0 if the release is replaced. Some hosts give no total. */
export type Progress = (received: number, total: number | undefined) => void;

export const STALL_MS = 30_000;

const MIB = 1024 * 1024;
const ATTEMPTS_MAX = 3;

const PARTS = {
    signature: { file: "SHA256SUMS.minisig", sizeMax: MIB / 64 },
    sums: { file: "SHA256SUMS", sizeMax: MIB / 16 },
    file: { file: "template.iso", sizeMax: 64 * MIB },
};

type Part = keyof typeof PARTS;

/** The trusted comment that mk/release/release.sh gives. */
const COMMENT = /^keelmq-(\d+\.\d+\.\d+)(?: |$)/;

class Refusal extends Error {
    readonly failure: Failure;

    constructor(reason: Reason, part: Part, detail = "") {
        super(reason);
        this.failure = { reason, file: PARTS[part].file, detail };
    }
}

async function readBody(response: Response, part: Part, onProgress: Progress): Promise<Uint8Array> {
    /* The length of a compressed answer is not that of the file. */
    const length = response.headers.has("Content-Encoding") ? 0 : Number(response.headers.get("Content-Length"));
    const reader = response.body?.getReader();
    const chunks: Uint8Array[] = [];
    let size = 0;

    for (;;) {
        if (Math.max(length, size) > PARTS[part].sizeMax) throw new Refusal("too_large", part);
        onProgress(size, length || undefined);

        const chunk = (await reader?.read())?.value;
        if (!chunk) break;
        chunks.push(chunk);
        size += chunk.length;
    }

    const bytes = new Uint8Array(size);
    let offset = 0;
    for (const chunk of chunks) {
        bytes.set(chunk, offset);
        offset += chunk.length;
    }
    return bytes;
}

/** Past every cache: one could keep a damaged file, or files of two releases, through any number of retries. */
async function download(part: Part, onProgress?: Progress): Promise<Uint8Array> {
    const url = new URL(`../release/${PARTS[part].file}`, import.meta.url);
    const controller = new AbortController();
    const watch = (): number => setTimeout(() => controller.abort(), STALL_MS);
    let timer = watch();

    try {
        const response = await fetch(url, { mode: "same-origin", cache: "no-store", signal: controller.signal });
        if (response.status !== 200) throw new Refusal("missing", part, `HTTP ${response.status}`);

        return await readBody(response, part, (received, total) => {
            clearTimeout(timer);
            timer = watch();
            onProgress?.(received, total);
        });
    } catch (error) {
        throw error instanceof Refusal ? error : new Refusal(controller.signal.aborted ? "stalled" : "network", part);
    } finally {
        clearTimeout(timer);
        controller.abort();
    }
}

async function check(core: Core, release: Release): Promise<Template> {
    const { value: vouched, problems: [problem] } = await core.checkRelease(release);

    if (!vouched) {
        if (problem?.file === "file") throw new Refusal("hash", "file", problem.cause);
        if (problem?.file === "sums" || problem?.file === "signature")
            throw new Refusal("signature", problem.file, problem.cause);
        throw new Refusal("unchecked", "file", problem?.cause);
    }
    if (vouched.name !== PARTS.file.file) throw new Refusal("hash", "file", `it is the release's ${vouched.name}`);

    const version = COMMENT.exec(vouched.comment)?.[1];
    if (!version) throw new Refusal("signature", "signature", "its trusted comment names no release of KeelMQ");

    const order = version.localeCompare(publisher.version, "en", { numeric: true });
    if (order < 0) throw new Refusal("outdated", "file", version);
    return { bytes: release.file, version, newer: order > 0, keyId: vouched.keyId };
}

/** The three files are three requests, and a mirror may publish between them. A new signature shows that it has. */
async function downloadAndCheck(core: Core, onProgress: Progress): Promise<Template> {
    const key = new TextEncoder().encode(publisher.key);
    let signature = await download("signature");

    for (let attempt = 1; ; attempt++) {
        const sums = await download("sums");
        const file = await download("file", onProgress);

        try {
            return await check(core, { key, signature, sums, file });
        } catch (error) {
            const latest = await download("signature").catch(() => signature);

            if (attempt === ATTEMPTS_MAX || latest.join() === signature.join()) throw error;
            signature = latest;
        }
    }
}

/** Never rejects, and gives no bytes unless they passed every check. To retry, call it again. */
export async function fetchTemplate(core: Core, onProgress: Progress): Promise<Outcome> {
    try {
        return { template: await downloadAndCheck(core, onProgress) };
    } catch (error) {
        const { failure } = error instanceof Refusal ? error : new Refusal("unchecked", "file", String(error));

        return { failure };
    }
}
