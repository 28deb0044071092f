// The template's download, and the ISO that is made from it.

import type { Image } from "../core.js";
import { fetchTemplate, type Outcome } from "../release.js";
import { core, enqueue, notify, project, state } from "./state.js";

interface Download {
    received: number;
    total?: number;
    /** Undefined while it lasts. */
    outcome?: Outcome;
}

/** The name goes into file names and into commands to paste, so it has nothing that a shell would read. */
const IMAGE_NAME = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}._-]{0,63}$/u;

export const download: Download = { received: 0 };

let latest: Promise<Outcome> | undefined;

export function downloadTemplate(onProgress: () => void): void {
    Object.assign(download, { received: 0, total: undefined, outcome: undefined });
    latest = fetchTemplate(core, (received, total) => {
        Object.assign(download, { received, total });
        onProgress();
    });
    void latest.then((outcome) => {
        download.outcome = outcome;
        notify();
    });
    notify();
}

export function isBlocked(): boolean {
    return download.outcome !== undefined && "failure" in download.outcome;
}

/** Without ".iso". Undefined if what was typed will not do. */
export function imageName(): string | undefined {
    const name = state.imageName.trim().replace(/\.iso$/i, "");

    return IMAGE_NAME.test(name) ? name : undefined;
}

/** Waits for the template. If it gives no image, the state says why. */
export async function buildImage(): Promise<Image | undefined> {
    const outcome = await latest;

    if (!outcome || "failure" in outcome) return undefined;
    return enqueue(async () => {
        const { value: image, problems } = await core.buildIso(project(), outcome.template.bytes);

        state.checked = { value: image && { blob: image.blob, fingerprint: image.fingerprint, signer: image.signer },
            problems };
        return image;
    });
}
