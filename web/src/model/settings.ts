// Reads and writes settings by the name of their key.

import type { Key, Problem, Table, Value } from "../core.js";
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

function schemaKeys(): Key[] {
    return state.schema.flatMap((section) => section.keys);
}

export function valueAt(place: Place): Value | undefined {
    return tableOf(place)?.values[place.key];
}

export function valueOrDefault(key: string): Value | undefined {
    return valueAt({ key }) ?? schemaKeys().find(({ name }) => name === key)?.default;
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

/** The name of the file that serves for a path in the settings. A browser is told no file's directory. */
export function fileNameOf(path: string): string {
    return state.work.files.has(path) ? path : path.replace(/^.*[/\\]/s, "");
}

/** Each path in the settings, with the key that has it. */
export function namedPaths(): { key: string; path: string }[] {
    const { settings } = state.work;
    const fileKeys = schemaKeys().filter((key) => key.file);

    return [settings, ...Object.values(settings.records).flat()].flatMap((table) =>
        fileKeys.flatMap(({ name }) => listOf(table.values[name]).map((path) => ({ key: name, path }))));
}

export function keysNaming(fileName: string): string[] {
    return namedPaths().filter(({ path }) => fileNameOf(path) === fileName).map(({ key }) => key);
}

/** The file names in which different paths end. One file would serve for them all. */
export function ambiguousNames(): string[] {
    const names = [...new Set(namedPaths().map(({ path }) => path.replace(/^\.\//, "")))].map(fileNameOf).sort();

    return [...new Set(names.filter((name, index) => name === names[index + 1]))];
}

export function problemsAt({ key, record }: Place): Problem[] {
    return state.checked.problems.filter(({ field }) => field?.key === key && field.record === record);
}

/** A certificate that has not been brought yet is a step to take, and no mistake. */
export function isStepToTake({ field }: Problem): boolean {
    return field !== undefined && REQUIRED_FILE_KEYS.includes(field.key) && valueAt(field) === undefined;
}
