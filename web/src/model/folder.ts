// "Make them for me": the folder of `keelmq init`.

import type { FolderFile, Problem, Settings } from "../core.js";
import { freeName } from "./names.js";
import { fileNameOf, namedPaths, put, TLS_FILE_KEYS, valueAt } from "./settings.js";
import { sortIntoSettings } from "./sorting.js";
import { check, core, enqueue, type Folder, state } from "./state.js";

export const CONFIGURATION_FILE = "keelmq.toml";

const SERVER_FILES = ["server.pem", "server.key", "ca.pem"];
const MODE_PRIVATE = 0o600;

async function firstSettings(files: FolderFile[]): Promise<Settings> {
    const bytes = files.find(({ name }) => name === CONFIGURATION_FILE)?.bytes;
    const settings = bytes && (await core.importToml(bytes)).value;

    if (!settings) throw new Error(`The folder has no ${CONFIGURATION_FILE}.`);
    return settings;
}

/** Until the user types something else, devices are taken to connect to the fixed address. */
export function hosts(): string {
    return state.hosts ?? String(valueAt({ key: "network.address" }) ?? "").replace(/\/.*/, "");
}

/** Gives what is wrong with the hosts. What the user has set stays, but for the certificates. */
export async function makeFolder(): Promise<Problem[]> {
    return await enqueue(async () => {
        const { value: files, problems } = await core.makeFolder(hosts().split(/[\s,]+/).filter(Boolean));

        if (!files) return problems;
        const first = await firstSettings(files);
        const { work } = state;

        for (const key of TLS_FILE_KEYS) put(work.settings, key, undefined);
        work.settings.values = { ...first.values, ...work.settings.values };
        work.settings.comments = { ...first.comments, ...work.settings.comments };
        work.folder = { files, saved: false };
        state.notices = [];
        state.undo = undefined;

        const used = files.filter(({ name }) => SERVER_FILES.includes(name));

        await sortIntoSettings(new Map(used.map(({ name, bytes }) => [name, { bytes }])), true);
        await check();
        return [];
    }) ?? [];
}

/** The folder with the settings as they are now and the files that they name, so that the tool builds the same ISO. */
export async function archiveFolder(folder: Folder, name: string): Promise<Uint8Array> {
    const files = new Map(folder.files.map((file) => [file.name, file]));
    const text = await core.exportToml(state.work.settings);

    if (text !== await core.exportToml(await firstSettings(folder.files))) {
        const bytes = new TextEncoder().encode(text);

        files.set(CONFIGURATION_FILE, { name: CONFIGURATION_FILE, bytes, mode: MODE_PRIVATE });
    }
    for (const { path } of namedPaths()) {
        const fileName = path.replace(/^\.\//, "");
        const bytes = state.work.files.get(fileNameOf(path))?.bytes;

        if (bytes) files.set(fileName, { name: fileName, bytes, mode: files.get(fileName)?.mode ?? MODE_PRIVATE });
    }
    /* Devices need the CA that was made even when another "ca.pem" has come for the clients. */
    for (const made of folder.files.filter(({ name }) => SERVER_FILES.includes(name))) {
        const free = freeName(files, made.name, made);

        files.set(free, { ...made, name: free });
    }
    return core.archive(name, [...files.values()]);
}
