// Takes in the files that the user brings. A file that is refused changes nothing.

import { FILE_SIZE_MAX, type Files, type Settings, type SortedFile, type UserFile } from "../core.js";
import { formatSize, type StringName } from "../strings.js";
import { freeName, isSameFile } from "./names.js";
import { ambiguousNames, isEmpty, isHere, lastPartOf } from "./settings.js";
import { describeFiles, sortIntoSettings } from "./sorting.js";
import { check, core, enqueue, type Notice, snapshot, state } from "./state.js";

/** Gives undefined if the user declines. */
export type AskPassphrase = (fileName: string, wasWrong: boolean) => Promise<string | undefined>;

/** What a field that names files has. */
export interface Paths {
    isList: boolean;
    read(): string[];
    write(paths: string[]): void;
}

interface Batch {
    files: Files;
    configuration?: { name: string; settings: Settings };
}

export const FILES_MAX = 200;

const ZIP_MAGIC = [0x50, 0x4b, 0x03, 0x04];

function tell(tone: Notice["tone"], text: StringName, name: string, more: Partial<Notice> = {}): void {
    state.notices = [...state.notices, { tone, text, fillings: { name }, ...more }];
}

async function read(file: File): Promise<Uint8Array | undefined> {
    const { name } = file;

    if (file.size > FILE_SIZE_MAX) {
        tell("error", "file.tooLarge", name, { fillings: { name, size: formatSize(FILE_SIZE_MAX) } });
        return undefined;
    }
    const bytes = await file.arrayBuffer().then((buffer) => new Uint8Array(buffer), () => undefined);

    if (!bytes) tell("error", "file.unreadable", name);
    else if (ZIP_MAGIC.every((byte, index) => bytes[index] === byte)) tell("error", "file.archive", name);
    else return bytes;
    return undefined;
}

async function describe(name: string, file: UserFile): Promise<SortedFile | undefined> {
    return (await core.sortFiles(new Map([[name, file]]))).files[0];
}

/** Asks until the passphrase is right, and leaves it in `file`. */
async function unlock(name: string, file: UserFile, ask: AskPassphrase): Promise<SortedFile | undefined> {
    let described = await describe(name, file);

    while (described?.locked) {
        file.passphrase = await ask(name, file.passphrase !== undefined);
        if (file.passphrase === undefined) {
            tell("warning", "file.skipped", name);
            return undefined;
        }
        described = await describe(name, file);
    }
    return described;
}

async function addConfiguration(batch: Batch, name: string, bytes: Uint8Array): Promise<void> {
    const { value: settings, problems } = await core.importToml(bytes);

    if (!settings) {
        tell("error", "file.refused", name, { problems: problems.map((problem) => ({ ...problem, file: name })) });
    } else if (isEmpty(settings)) {
        tell("error", "file.empty", name);
    } else if (batch.configuration) {
        tell("warning", "file.oneConfiguration", name);
    } else {
        batch.configuration = { name, settings };
    }
}

async function add(batch: Batch, brought: File, ask: AskPassphrase): Promise<void> {
    const { name } = brought;
    const bytes = await read(brought);
    const file = bytes && { bytes };
    const described = file && await unlock(name, file, ask);

    if (!described) return;
    if (described.items.length > 0) {
        batch.files.set(freeName(batch.files, name, file), file);
    } else if (described.roles.includes("configuration") || /\.toml$/i.test(name)) {
        await addConfiguration(batch, name, file.bytes);
    } else {
        tell("error", "file.refused", name, { problems: described.problems });
    }
}

async function gather(brought: File[], ask: AskPassphrase): Promise<Batch> {
    const batch: Batch = { files: new Map() };

    state.notices = [];
    if (brought.length > FILES_MAX) tell("error", "file.tooMany", "", { fillings: { count: FILES_MAX } });
    else for (const file of brought) await add(batch, file, ask);
    return batch;
}

/** Certificates, keys and a configuration, in any mix. Whatever they replace can be had back with Undo. */
export function takeFiles(brought: File[], ask: AskPassphrase): Promise<void> {
    return enqueue(async () => {
        const { files, configuration } = await gather(brought, ask);
        const before = snapshot();

        if (files.size === 0 && !configuration) return;
        if (configuration) {
            state.work.settings = configuration.settings;
            for (const name of ambiguousNames()) tell("warning", "file.sameName", name);
            tell("info", "file.imported", configuration.name);
        }
        await sortIntoSettings(files, configuration !== undefined);

        const replaced = [...before.files].filter(([name, file]) => !isSameFile(file, state.work.files.get(name)));
        const names = replaced.map(([name]) => name).join(", ");

        if (names) tell("info", "file.replaced", "", { fillings: { names } });
        state.undo = names || configuration ? before : undefined;
        await check();
    });
}

/** The file serves for a path of its name that the field is waiting for, or else is added to the field. */
function attach(paths: Paths, name: string, file: UserFile): void {
    const named = paths.read();
    const awaited = named.find((one) => lastPartOf(one) === name && !isHere(one));
    const path = awaited ?? freeName(state.work.files, name, file);

    state.work.files.set(path, file);
    paths.write(paths.isList ? [...new Set([...named, path])] : [path]);
}

/** Gives the notices of a refusal, for the field to show. */
export async function takeFileFor(paths: Paths, brought: File, ask: AskPassphrase): Promise<Notice[]> {
    return await enqueue(async () => {
        state.notices = [];
        const bytes = await read(brought);
        const file = bytes && { bytes };
        const described = file && await unlock(brought.name, file, ask);

        if (described?.items.length === 0) {
            tell("error", "file.refused", brought.name, { problems: described.problems });
        } else if (described) {
            attach(paths, brought.name, file);
            await describeFiles();
        }
        return state.notices.splice(0);
    }) ?? [];
}

export function removeFiles(names: string[]): Promise<void> {
    return enqueue(async () => {
        state.undo = snapshot();
        state.notices = [];
        tell("info", "file.removed", "", { fillings: { names: names.join(", ") } });
        for (const name of names) state.work.files.delete(name);
        if (names.includes(state.work.signingKey ?? "")) state.work.signingKey = undefined;
        if (state.work.files.size === 0) state.work.folder = undefined;
        await sortIntoSettings(new Map(), false);
        await check();
    });
}
