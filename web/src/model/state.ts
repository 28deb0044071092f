// The one state that both views edit. It lives in memory only, and ends with the tab.

import { type FolderFile, type Packed, type Problem, type Project, type Result, type Section, type SortedFile,
    startCore, type Value } from "../core.js";
import type { Fillings, StringName } from "../strings.js";

/** What became of a file that the user brought. */
export interface Notice {
    tone: "error" | "warning" | "info";
    text: StringName;
    fillings: Fillings;
    problems?: Problem[];
}

/** What "make them for me" made. */
export interface Folder {
    files: FolderFile[];
    saved: boolean;
}

/** All that a drop can change, and so all that Undo puts back. */
export interface Work extends Project {
    /** What each of `files` holds. */
    described: SortedFile[];
    /** The values that sorting the files gave. One that the settings still have follows the files. */
    sorted: Record<string, Value>;
    folder?: Folder;
}

interface State {
    work: Work;
    undo?: Work;
    notices: Notice[];
    imageName: string;
    /** As typed, for "make them for me". */
    hosts?: string;
    /** Empty until the core has loaded. */
    schema: Section[];
    checked: Result<Packed>;
    /** The core itself failed, and this is why. */
    fault?: string;
    /** The ISO that was downloaded last. */
    downloaded?: { name: string; fingerprint: string };
}

/** Long enough that a value is not refused between two keystrokes. */
const CHECK_DELAY_MS = 350;

export const core = startCore();

export const state: State = {
    work: { settings: { values: {}, records: {} }, files: new Map(), described: [], sorted: {} },
    notices: [],
    imageName: "keelmq",
    schema: [],
    checked: { problems: [] },
};

const listeners: (() => void)[] = [];
let lastTask: Promise<unknown> = Promise.resolve();
let checkTimer: number | undefined;
let edits = 0;

export function onChange(listener: () => void): void {
    listeners.push(listener);
}

export function notify(): void {
    for (const listener of listeners) listener();
}

async function loadSchema(): Promise<void> {
    if (state.schema.length === 0) state.schema = await core.schema();
}

/** Runs tasks one after another, so that a download includes the drop or the password that came before it. */
export function enqueue<T>(task: () => Promise<T>): Promise<T | undefined> {
    const outcome = lastTask.then(loadSchema).then(task).catch((error: unknown) => {
        state.fault = error instanceof Error ? error.message : String(error);
        return undefined;
    }).finally(notify);

    lastTask = outcome;
    return outcome;
}

export function project(): Project {
    const { settings, files, signingKey } = state.work;

    return { settings, files, signingKey };
}

/** The tool blames the mode "static" for a missing address, but it is the address that the user has yet to type. */
function whereMended(problem: Problem): Problem {
    const isAddressMissing = problem.key === "network.mode" && state.work.settings.values[problem.key] === "static";

    return isAddressMissing ? { ...problem, field: { section: "network", key: "network.address" } } : problem;
}

/** For use within a task. An answer that an edit has overtaken is dropped, since the edit brings its own. */
export async function check(): Promise<void> {
    const editsBefore = edits;
    const checked = await core.check(project());

    if (edits === editsBefore) state.checked = { ...checked, problems: checked.problems.map(whereMended) };
}

/** Follows each change that the user types. From here on Undo would lose that change, so it is withdrawn. */
export function edited(): void {
    edits += 1;
    state.undo = undefined;
    clearTimeout(checkTimer);
    checkTimer = setTimeout(() => void enqueue(check), CHECK_DELAY_MS);
    notify();
}

export function snapshot(): Work {
    return { ...state.work, settings: structuredClone(state.work.settings), files: new Map(state.work.files) };
}

export function undo(): Promise<void> {
    return enqueue(() => {
        state.work = state.undo ?? state.work;
        state.undo = undefined;
        state.notices = [];
        return check();
    });
}
