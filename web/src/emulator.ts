// Boots an ISO in the tab. Import this with import(), so that nothing of the emulator loads before it is wanted.

/** The keys to which the preview answers, as KeyboardEvent.key names them. */
export type Key = "c" | "s" | "t" | "PageUp" | "PageDown";

export interface Options {
    /** The accessible name of the screen, in the page's language. */
    label: string;
    /** The broker has printed KEELMQ READY, with this fingerprint. */
    onReady(fingerprint: string): void;
    /** It will not get there. `reason` is the machine's own line, in English. */
    onRefusal(reason: string): void;
}

export interface Emulator {
    /** For buttons, where there is no keyboard. */
    press(key: Key): void;
    /** Ends the machine, and empties the container. */
    stop(): Promise<void>;
}

/** Fills `container` with the machine's screen. Rejects if a file of the emulator cannot be had; it may be retried. */
export function start(container: HTMLElement, iso: Uint8Array, options: Options): Promise<Emulator> {
    return Promise.reject(new Error(`${options.label}: no emulator for ${iso.length} bytes in ${container.id}`));
}
