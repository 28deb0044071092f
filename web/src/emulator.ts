// Boots an ISO in the tab. Import this with import(), so that nothing of the emulator loads before it is wanted.

import { keyOf, scanCodes } from "./emulator-keys.js";
import { createMachine } from "./emulator-machine.js";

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

const LINES_KEPT = 500;

// eslint-disable-next-line no-control-regex -- GRUB clears the terminal
const NOT_TEXT = /\x1b\[[0-?]*[@-~]|[\x00-\x1f]/g;
const DATE = /^\d{4}-\d\d-\d\dT[\d:]{8}Z /;
const FINGERPRINT = /^config: fingerprint (\w+)/;
const FAILURE = /^(refusing to serve|panic): /;

let styles: Promise<void> | undefined;

function loadStyles(): Promise<void> {
    styles ??= new Promise((resolve, reject) => {
        const link = document.createElement("link");

        link.rel = "stylesheet";
        link.href = new URL("../css/emulator.css", import.meta.url).href;
        link.onload = () => {
            resolve();
        };
        link.onerror = () => {
            link.remove();
            styles = undefined;
            reject(new Error("emulator.css could not be loaded"));
        };
        document.head.append(link);
    });
    return styles;
}

/** The machine's picture, and its serial port as text. A narrow page and a screen reader get only the text. */
class Screen {
    readonly frame = document.createElement("div");
    readonly picture = document.createElement("div");
    private readonly lines = document.createElement("div");

    constructor(label: string) {
        this.frame.className = "emulator";
        this.frame.tabIndex = 0;
        this.frame.setAttribute("role", "log");
        this.frame.setAttribute("aria-label", label);
        this.picture.className = "emulator-picture";
        this.picture.setAttribute("aria-hidden", "true");
        this.lines.className = "emulator-lines";
        this.lines.lang = "en";
        this.lines.translate = false;
        this.frame.append(this.picture, this.lines);
    }

    get showsPicture(): boolean {
        return this.picture.offsetWidth > 0;
    }

    add(line: string): void {
        const row = document.createElement("p");

        row.textContent = line.replace(DATE, "");
        row.classList.toggle("emulator-logged", DATE.test(line));
        this.lines.append(row);
        if (this.lines.childElementCount > LINES_KEPT) {
            this.lines.firstElementChild?.remove();
        }
        this.frame.scrollTop = this.frame.scrollHeight;
    }
}

/** Returns a function that takes the bytes of a serial port. */
function splitLines(onLine: (line: string) => void): (byte: number) => void {
    const decoder = new TextDecoder();
    let bytes: number[] = [];

    return (byte) => {
        if (byte !== "\n".charCodeAt(0)) {
            bytes.push(byte);
            return;
        }
        onLine(decoder.decode(Uint8Array.from(bytes)).replace(NOT_TEXT, ""));
        bytes = [];
    };
}

/** Returns a function that takes the lines of the log, and knows those that scripts may rely on. */
function followStart(options: Options): (line: string) => void {
    let fingerprint = "";

    return (line) => {
        fingerprint = FINGERPRINT.exec(line)?.[1] ?? fingerprint;
        if (line === "KEELMQ READY") {
            options.onReady(fingerprint);
        } else if (FAILURE.test(line)) {
            options.onRefusal(line);
        }
    };
}

/** Fills `container` with the machine's screen. Rejects if a file of the emulator cannot be had; it may be retried. */
export async function start(container: HTMLElement, iso: Uint8Array, options: Options): Promise<Emulator> {
    await loadStyles();
    const screen = new Screen(options.label);
    const machine = await createMachine(iso, screen.picture);
    const follow = followStart(options);
    const press = (key: string): void => {
        machine.keyboard_send_scancodes(scanCodes(key));
    };

    machine.add_listener("serial0-output-byte", splitLines((line) => {
        screen.add(line);
        follow(line);
    }));
    screen.frame.addEventListener("keydown", (event) => {
        const key = keyOf(event, screen.showsPicture);

        if (key !== undefined) {
            event.preventDefault();
            press(key);
        }
    });
    container.replaceChildren(screen.frame);
    await machine.run();

    return {
        press,
        async stop() {
            screen.frame.remove();
            await machine.destroy();
        },
    };
}
