// Points the keys of [tls] at the files, by what the core finds in them.

import type { Files, Value } from "../core.js";
import { fileNameOf, isSame, keysNaming, listOf, put, REQUIRED_FILE_KEYS, TLS_FILE_KEYS } from "./settings.js";
import { core, state } from "./state.js";

/** A bridge's CA or the signing key must not be taken for one of the server's. */
function isForTls(name: string): boolean {
    const keys = keysNaming(name);

    return name !== state.work.signingKey && (keys.length === 0 || keys.some((key) => TLS_FILE_KEYS.includes(key)));
}

/**
 * A key follows the files if sorting set it before, or if a file has come for it that the settings did not expect.
 * What was imported or chosen by hand stays otherwise, and a configuration that has just come is only completed.
 */
function follows(key: string, value: Value | undefined, unexpected: Files, isImport: boolean): boolean {
    const current = state.work.settings.values[key];

    if (isImport) return current === undefined && REQUIRED_FILE_KEYS.includes(key);
    return isSame(current, state.work.sorted[key]) || listOf(value).some((path) => unexpected.has(fileNameOf(path)));
}

/** Finds out what each file holds, and gives the values that the files would fill. */
export async function describeFiles(): Promise<Record<string, Value>> {
    const all = [...state.work.files];
    const { files, values } = await core.sortFiles(new Map(all.filter(([name]) => isForTls(name))));
    const others = await core.sortFiles(new Map(all.filter(([name]) => !isForTls(name))));

    /* These were judged as if they were the server's. Their own fields tell what is really wrong with them. */
    state.work.described = [...files, ...others.files.map((file) => ({ ...file, problems: [] }))];
    return values;
}

export async function sortIntoSettings(added: Files, isImport: boolean): Promise<void> {
    const { work } = state;
    const unexpected: Files = new Map([...added].filter(([name]) => keysNaming(name).length === 0));

    work.files = new Map([...work.files, ...added]);
    const values = await describeFiles();

    for (const key of TLS_FILE_KEYS) {
        if (follows(key, values[key], unexpected, isImport)) put(work.settings, key, values[key]);
    }
    work.sorted = values;
}
