/* The tool's own code, for the page. It runs in a worker, so no call holds up the page. */
import type { Calls } from "./core-types.js";

export { FILE_SIZE_MAX } from "./core-module.js";
export type * from "./core-types.js";

/** A call rejects only if the module cannot be loaded, or takes far too long. The next call starts afresh. */
export type Core = { [Name in keyof Calls]: (...given: Parameters<Calls[Name]>) => Promise<ReturnType<Calls[Name]>> };

export interface Request {
    name: keyof Calls;
    given: unknown[];
}

export type Reply = { result: unknown } | { failure: string };

/* A key file says itself how much work its passphrase takes, so only a limit on time bounds that. */
const CALL_TIMEOUT_MS = 60_000;

function exchange(worker: Worker, request: Request): Promise<unknown> {
    let timer: ReturnType<typeof setTimeout>;

    return new Promise((resolve, reject) => {
        timer = setTimeout(() => { reject(new Error("The work took too long, and was stopped.")); }, CALL_TIMEOUT_MS);
        worker.onerror = () => { reject(new Error("A part of the page did not load.")); };
        worker.onmessage = ({ data }: MessageEvent<Reply>) => {
            if ("failure" in data) reject(new Error(data.failure));
            else resolve(data.result);
        };
        worker.postMessage(request);
    }).finally(() => { clearTimeout(timer); });
}

/** Calls are answered in order. The first one loads the worker and the module. */
export function startCore(): Core {
    let worker: Worker | undefined;
    let latest: Promise<unknown> = Promise.resolve();

    function call<Name extends keyof Calls>(name: Name): Core[Name] {
        return ((...given: unknown[]) => {
            const copy = structuredClone(given); // the caller may go on editing while this waits its turn
            const answer = latest.then(() => {
                worker ??= new Worker(new URL("core-worker.js", import.meta.url), { type: "module" });
                return exchange(worker, { name, given: copy });
            });

            latest = answer.catch(() => {
                worker?.terminate();
                worker = undefined;
            });
            return answer;
        }) as Core[Name];
    }

    return {
        schema: call("schema"),
        importToml: call("importToml"),
        exportToml: call("exportToml"),
        check: call("check"),
        buildIso: call("buildIso"),
        ask: call("ask"),
        sortFiles: call("sortFiles"),
        makeFolder: call("makeFolder"),
        archive: call("archive"),
        hashPassword: call("hashPassword"),
        checkRelease: call("checkRelease"),
    };
}
