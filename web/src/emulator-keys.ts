// Which keys go to the emulated machine, and as what. Tab, Escape and every shortcut stay the browser's.

const RELEASED = 0x80;
const EXTENDED = 0xe0;

// Scan code set 1, on the US layout that the kernel assumes: each row with the code of its first key.
const ROWS: readonly (readonly [number, string])[] = [
    [0x02, "1234567890"], [0x10, "qwertyuiop"], [0x1e, "asdfghjkl"], [0x2c, "zxcvbnm"],
];

const TYPING = new Map<string, number>([
    ["Enter", 0x1c],
    ...ROWS.flatMap(([first, row]) => Array.from(row, (key, index) => [key, first + index] as const)),
]);

const SCROLLING = new Map<string, number>([
    ["Home", 0x47], ["ArrowUp", 0x48], ["PageUp", 0x49], ["End", 0x4f], ["ArrowDown", 0x50], ["PageDown", 0x51],
]);

/** The key that the machine should get, if any. Without `scrolls`, the browser keeps those that scroll. */
export function keyOf(event: KeyboardEvent, scrolls: boolean): string | undefined {
    if (event.ctrlKey || event.altKey || event.metaKey) {
        return undefined;
    }
    if (SCROLLING.has(event.key)) {
        return scrolls ? event.key : undefined;
    }
    // On a layout with no Latin letters, the key's place counts.
    const letterAtPlace = event.code.replace(/^Key/, "").toLowerCase();

    return [event.key, event.key.toLowerCase(), letterAtPlace].find((key) => TYPING.has(key));
}

/** What a keyboard sends when the key is pressed and released. */
export function scanCodes(key: string): number[] {
    const typing = TYPING.get(key);
    const scrolling = SCROLLING.get(key);

    if (typing !== undefined) {
        return [typing, typing | RELEASED];
    }
    return scrolling === undefined ? [] : [EXTENDED, scrolling, EXTENDED, scrolling | RELEASED];
}
