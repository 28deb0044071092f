// Reads and writes settings by the name of their key.

import type { Problem, Settings, Table, Value } from "../core.js";
import { edited, state } from "./state.js";

/** A key, and for one of a repeated section, which record's. */
export interface Place {
    key: string;
    record?: number;
}

export const REQUIRED_FILE_KEYS = ["tls.cert", "tls.key", "tls.client_ca"];
export const TLS_FILE_KEYS = [...REQUIRED_FILE_KEYS, "tls.second_cert", "tls.second_key", "tls.crl"];

export function sectionOf(key: string): string {
    return key.slice(0, Math.max(key.lastIndexOf("."), 0));
}

export function leafOf(key: string): string {
    return key.slice(key.lastIndexOf(".") + 1);
}

export function recordsOf(section: string): Table[] {
    return state.work.settings.records[section] ??= [];
}

function tableOf({ key, record }: Place): Table | undefined {
    return record === undefined ? state.work.settings : recordsOf(sectionOf(key))[record];
}

export function valueAt(place: Place): Value | undefined {
    return tableOf(place)?.values[place.key];
}

export function valueOrDefault(key: string): Value | undefined {
    return valueAt({ key }) ?? state.schema.flatMap(({ keys }) => keys).find(({ name }) => name === key)?.default;
}

export function listOf(value: Value | undefined): string[] {
    return value === undefined ? [] : [value].flat().map(String);
}

export function isSame(one: Value | undefined, other: Value | undefined): boolean {
    return JSON.stringify(listOf(one)) === JSON.stringify(listOf(other));
}

/** Undefined puts the key back to its default. */
export function put(table: Table, key: string, value: Value | undefined): void {
    if (value === undefined) Reflect.deleteProperty(table.values, key);
    else table.values[key] = value;
}

export function edit(place: Place, value: Value | undefined): void {
    const table = tableOf(place);

    if (table) put(table, place.key, value);
    edited();
}

/** Each path in the settings, with the key that has it. */
export function namedPaths(): { key: string; path: string }[] {
    return state.schema.flatMap(({ name: section, repeated, keys }) => keys.filter(({ file }) => file)
        .flatMap(({ name: key }) => (repeated ? recordsOf(section) : [state.work.settings])
            .flatMap(({ values }) => listOf(values[key]).map((path) => ({ key, path })))));
}

/** All that a browser is told of a file's path. */
export function lastPartOf(path: string): string {
    return path.replace(/^.*[/\\]/s, "");
}

/** The names in which different paths end. A dropped file cannot tell which of them it is for. */
export function ambiguousNames(): string[] {
    const names = [...new Set(namedPaths().map(({ path }) => path.replace(/^\.\//, "")))].map(lastPartOf).sort();

    return [...new Set(names.filter((name, index) => name === names[index + 1]))];
}

/** The name under which the core looks for a path's file. */
export function fileNameOf(path: string): string {
    return state.work.files.has(path) || ambiguousNames().includes(lastPartOf(path)) ? path : lastPartOf(path);
}

export function isHere(path: string): boolean {
    return state.work.files.has(fileNameOf(path));
}

export function keysNaming(fileName: string): string[] {
    return namedPaths().filter(({ path }) => lastPartOf(path) === lastPartOf(fileName) && fileNameOf(path) === fileName)
        .map(({ key }) => key);
}

export function isEmpty({ values, records }: Settings): boolean {
    return Object.keys(values).length === 0 && Object.values(records).every(({ length }) => length === 0);
}

export function problemsAt({ key, record }: Place): Problem[] {
    return state.checked.problems.filter(({ field }) => field?.key === key && field.record === record);
}

/** A certificate that has not been brought yet is a step to take, and no mistake. */
export function isStepToTake({ field }: Problem): boolean {
    return field !== undefined && REQUIRED_FILE_KEYS.includes(field.key) && valueAt(field) === undefined;
}
