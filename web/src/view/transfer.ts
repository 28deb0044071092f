// Files in from the user's computer, and out to it.

import { FILES_MAX } from "../model/intake.js";
import { element } from "./dom.js";

/** The browser reads a download from its URL some time after the click. */
const URL_LIFETIME_MS = 60_000;

export function save(name: string, contents: Uint8Array | string): void {
    const href = URL.createObjectURL(new Blob([contents as BlobPart], { type: "application/octet-stream" }));

    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), URL_LIFETIME_MS);
}

export function chooseFiles(multiple: boolean, onChosen: (files: File[]) => unknown): void {
    const input = element("input", { type: "file", multiple });

    input.addEventListener("change", () => onChosen([...input.files ?? []]));
    input.click();
}

/** Its own files, without hidden ones or those of folders in it. Reading stops once there are too many. */
async function filesIn(folder: FileSystemDirectoryEntry): Promise<File[]> {
    const reader = folder.createReader();
    const files: File[] = [];

    while (files.length <= FILES_MAX) {
        const entries = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));

        if (entries.length === 0) break;
        for (const entry of entries.filter(({ isFile, name }) => isFile && !name.startsWith("."))) {
            files.push(await new Promise((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject)));
        }
    }
    return files.sort((one, other) => one.name.localeCompare(other.name, "en"));
}

/** A folder that gives no files stands for itself, and is then refused as a file that cannot be read. */
async function filesOf(item: DataTransferItem): Promise<File[]> {
    const entry = item.webkitGetAsEntry();
    const file = item.getAsFile();
    const inside = entry?.isDirectory ? await filesIn(entry as FileSystemDirectoryEntry).catch(() => []) : [];

    return inside.length > 0 || !file ? inside : [file];
}

/** The whole page takes a drop: a browser would open a file that missed the zone, and lose all that was typed. */
export function acceptDrops(onDropped: (files: File[]) => unknown): void {
    function follow(event: DragEvent, isOver: boolean): boolean {
        const hasFiles = event.dataTransfer?.types.includes("Files") ?? false;

        if (hasFiles) event.preventDefault();
        document.body.classList.toggle("dragging", hasFiles && isOver);
        return hasFiles;
    }

    document.addEventListener("dragover", (event) => follow(event, true));
    document.addEventListener("dragleave", (event) => follow(event, event.relatedTarget !== null));
    document.addEventListener("drop", (event) => {
        if (!follow(event, false)) return;
        void Promise.all([...event.dataTransfer?.items ?? []].map(filesOf)).then((files) => onDropped(files.flat()));
    });
}
