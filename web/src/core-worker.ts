/* The worker that core.ts starts. It answers one request at a time. */
import { CoreCalls } from "./core-calls.js";
import { CoreModule } from "./core-module.js";
import type { Reply, Request } from "./core.js";

/* Not compileStreaming, which fails on a host that does not know the module's media type. */
async function load(): Promise<CoreCalls> {
    const response = await fetch(new URL("../keelmq.wasm", import.meta.url));

    if (!response.ok) {
        throw new Error(`keelmq.wasm did not load (HTTP ${response.status}).`);
    }
    return new CoreCalls(new CoreModule(await WebAssembly.compile(await response.arrayBuffer())));
}

let loading: Promise<CoreCalls> | undefined;

async function answer({ name, given }: Request): Promise<Reply> {
    try {
        const calls = await (loading ??= load());
        return { result: (calls[name] as (...given: unknown[]) => unknown)(...given) };
    } catch (error) {
        return { failure: error instanceof Error ? error.message : String(error) };
    }
}

addEventListener("message", ({ data }: MessageEvent<Request>) => {
    void answer(data).then((reply) => postMessage(reply));
});
