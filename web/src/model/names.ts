// Keeps apart files that have the same name, such as the "ca.pem" of two folders.

import type { Files, UserFile } from "../core.js";

export function isSameFile(one: UserFile, other: UserFile | undefined): boolean {
    return one.bytes.length === other?.bytes.length && one.bytes.every((byte, index) => byte === other.bytes[index]);
}

/** `name` if it is free or has this very file, and otherwise the first such of "ca-2.pem", "ca-3.pem" and so on. */
export function freeName(files: Files, name: string, file: UserFile): string {
    let free = name;

    for (let number = 2; files.has(free) && !isSameFile(file, files.get(free)); number++) {
        free = name.replace(/(\.[^.]*)?$/, `-${number}$1`);
    }
    return free;
}
