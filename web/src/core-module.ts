/* Carries requests into keelmq.wasm, and replies out. web/core/call.h has their form. */
import type { Problem, Result } from "./core-types.js";

/** The tool reads no larger file. Of a larger one, its first FILE_SIZE_MAX + 1 bytes are enough to get the error. */
export const FILE_SIZE_MAX = 16 * 1024 * 1024;

const SEED_SIZE = 64;
const LENGTH_SIZE = 4;
const REQUEST_MAX = 2 ** 30;

/* A module's memory never shrinks, so an instance that has grown past this is replaced. */
const MEMORY_KEPT_MAX = 96 * 1024 * 1024;

/** All that the module learns of the world. */
export interface Surroundings {
    random(size: number): Uint8Array;
    nowMs(): number;
}

export interface GivenFile {
    path: string;
    bytes: Uint8Array;
    passphrase?: string | undefined;
    mode?: number;
}

export interface Reply<T> extends Result<T> {
    attachment: Uint8Array<ArrayBuffer>;
}

type Part = Uint8Array | string | number;

interface Exports {
    memory: WebAssembly.Memory;
    call_begin(size: number): number;
    call_run(): number;
    call_end(): void;
}

const NO_BYTES = new Uint8Array();

const realSurroundings: Surroundings = {
    random: (size) => crypto.getRandomValues(new Uint8Array(size)),
    nowMs: () => Date.now(),
};

export function problemOf(cause: string, remedy: string): Problem {
    return { warning: false, cause, remedy, key: "", line: 0 };
}

function failure(cause: string, remedy: string): Reply<never> {
    return { problems: [problemOf(cause, remedy)], attachment: NO_BYTES };
}

function encode(part: Part): Uint8Array {
    if (typeof part === "number") {
        const view = new DataView(new ArrayBuffer(BigInt64Array.BYTES_PER_ELEMENT));
        view.setBigInt64(0, BigInt(part));
        return new Uint8Array(view.buffer);
    }
    return typeof part === "string" ? new TextEncoder().encode(part) : part;
}

function partsOfFile({ path, passphrase = "", mode = 0, bytes }: GivenFile): Part[] {
    const tooLarge = bytes.length > FILE_SIZE_MAX;
    return [path, passphrase, mode, Number(tooLarge), tooLarge ? NO_BYTES : bytes];
}

function send(exports: Exports, parts: Uint8Array[]): boolean {
    const size = parts.reduce((sum, part) => sum + LENGTH_SIZE + part.length, 0);
    let at = size <= REQUEST_MAX ? exports.call_begin(size) : 0;

    if (at === 0) {
        return false;
    }
    const view = new DataView(exports.memory.buffer);
    const memory = new Uint8Array(exports.memory.buffer);
    for (const part of parts) {
        view.setUint32(at, part.length);
        memory.set(part, at + LENGTH_SIZE);
        at += LENGTH_SIZE + part.length;
    }
    return true;
}

/* A reply is three of `struct bytes`. */
function receive<T>({ buffer }: WebAssembly.Memory, address: number): Reply<T> {
    const member = (index: number): Uint8Array<ArrayBuffer> => {
        const [data, size] = new Uint32Array(buffer, address + 2 * LENGTH_SIZE * index, 2);
        return new Uint8Array(buffer, data, size);
    };
    const parse = (index: number): unknown => JSON.parse(new TextDecoder().decode(member(index)));
    const reply: Reply<T> = { problems: parse(1) as Problem[], attachment: member(2).slice() };

    return member(0).length > 0 ? { ...reply, value: parse(0) as T } : reply;
}

/** The module keeps nothing between calls, so an instance can be thrown away at any time. */
export class CoreModule {
    private exports: Exports | undefined;

    constructor(private readonly compiled: WebAssembly.Module, private readonly surroundings = realSurroundings) {}

    get memorySize(): number {
        return this.exports?.memory.buffer.byteLength ?? 0;
    }

    call<T>(name: string, given: Part[], files: GivenFile[] = []): Reply<T> {
        const now = Math.floor(this.surroundings.nowMs() / 1000);
        const seed = this.surroundings.random(SEED_SIZE);
        const parts = [seed, now, name, files.length, ...files.flatMap(partsOfFile), ...given].map(encode);
        const exports = this.exports ?? (new WebAssembly.Instance(this.compiled).exports as unknown as Exports);

        this.exports = undefined;
        try {
            const address = send(exports, parts) ? exports.call_run() : 0;
            if (address === 0) {
                return failure("there is not enough memory.", "Use fewer or smaller files.");
            }
            const reply = receive<T>(exports.memory, address);
            exports.call_end();
            this.exports = exports.memory.buffer.byteLength <= MEMORY_KEPT_MAX ? exports : undefined;
            return reply;
        } catch (error) {
            if (!(error instanceof WebAssembly.RuntimeError || error instanceof RangeError)) {
                throw error;
            }
            return failure(`the page's code failed on this input (${error.message}).`, "Undo the latest change.");
        }
    }
}
