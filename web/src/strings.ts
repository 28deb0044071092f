// The page's own text. Each language is one file in lang/, and only the chosen one is loaded.

import type english from "../lang/en.json";

export type StringName = keyof typeof english;
export type Fillings = Record<string, string | number>;

/** Each under its own name, so that a reader finds theirs from any other. */
export const LANGUAGES = new Map([
    ["en", "English"], ["cs", "Čeština"], ["de", "Deutsch"], ["es", "Español"], ["fr", "Français"],
    ["hr", "Hrvatski"], ["it", "Italiano"], ["hu", "Magyar"], ["nl", "Nederlands"], ["pl", "Polski"],
    ["pt", "Português"], ["sl", "Slovenščina"], ["uk", "Українська"], ["ja", "日本語"], ["zh", "中文"],
]);

let strings: Partial<Record<StringName, string>> = {};

export function language(): string {
    return document.documentElement.lang;
}

/** The one in the address, as in "#de", or else the first of the browser's that the page has. */
export function preferredLanguage(): string {
    const wishes = [location.hash.slice(1), ...navigator.languages].map((tag) => tag.toLowerCase().split("-")[0] ?? "");

    return wishes.find((code) => LANGUAGES.has(code)) ?? "en";
}

/** If the file cannot be had, the language stays as it was. */
export async function loadLanguage(code: string): Promise<boolean> {
    try {
        const response = await fetch(new URL(`../lang/${code}.json`, import.meta.url));

        if (!response.ok) return false;
        strings = await response.json() as typeof strings;
    } catch {
        return false;
    }
    document.documentElement.lang = code;
    return true;
}

/** Fills in each {placeholder}. */
export function say(name: StringName, fillings: Fillings = {}): string {
    return (strings[name] ?? name).replace(/\{(\w+)\}/g, (whole, key: string) => String(fillings[key] ?? whole));
}

export function formatDate(unixTimeS: number): string {
    return new Date(unixTimeS * 1000).toLocaleDateString(language(), { dateStyle: "medium", timeZone: "UTC" });
}

export function formatSize(bytes: number): string {
    return `${(bytes / 2 ** 20).toLocaleString(language(), { maximumFractionDigits: 1 })} MiB`;
}
