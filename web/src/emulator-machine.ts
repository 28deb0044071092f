// A 32-bit PC, by v86: a CD drive, a screen, a keyboard and a serial port. It has no disk and no network.

import type { V86 } from "v86";

const MIB = 1024 * 1024;
const MEMORY_BYTES = 128 * MIB;
const VIDEO_MEMORY_BYTES = 4 * MIB;

function address(name: string): string {
    return new URL(`../emulator/${name}`, import.meta.url).href;
}

async function download(name: string): Promise<ArrayBuffer> {
    const response = await fetch(address(name));

    if (!response.ok) {
        throw new Error(`${name} could not be loaded: HTTP ${String(response.status)}`);
    }
    return response.arrayBuffer();
}

/** A browser remembers an import that failed, so the file is imported only once it has been seen to arrive. */
async function loadLibrary(): Promise<typeof import("v86")> {
    await download("libv86.js");
    return import(address("libv86.js")) as Promise<typeof import("v86")>;
}

/**
 * Answers v86's request for its next slice of time, as its own worker would. That one is made from a blob, which the
 * page's policy forbids. setTimeout alone would not do, since it waits 4 ms between slices of 1 ms.
 */
class Pacer {
    onmessage?: (event: { data: number }) => void;
    private readonly channel = new MessageChannel();
    private timer: number | undefined;

    constructor() {
        this.channel.port1.onmessage = (event: MessageEvent<number>) => this.onmessage?.(event);
    }

    postMessage({ t: delayMs, tick }: { t: number; tick: number }): void {
        clearTimeout(this.timer);
        if (delayMs < 1) {
            this.channel.port2.postMessage(tick);
        } else {
            this.timer = setTimeout(() => this.onmessage?.({ data: tick }), delayMs);
        }
    }

    terminate(): void {
        clearTimeout(this.timer);
        this.channel.port1.close();
    }
}

/** v86 makes its worker as soon as it has its WebAssembly, before any other task can run. */
function giveNextWorkerAPacer(): void {
    const real = Worker;

    globalThis.Worker = class extends Pacer {
        constructor() {
            super();
            globalThis.Worker = real;
        }
    } as unknown as typeof Worker;
}

/** The machine is ready to run, and draws into `picture`. */
export async function createMachine(iso: Uint8Array, picture: HTMLElement): Promise<V86> {
    const [library, code, bios, videoBios] = await Promise.all([
        loadLibrary(),
        download("v86.wasm").then((bytes) => WebAssembly.compile(bytes)),
        download("bios.bin"),
        download("vgabios-stdvga.bin"),
    ]);

    return new Promise((resolve, reject) => {
        const machine = new library.V86({
            async wasm_fn(imports) {
                const instance = WebAssembly.instantiate(code, imports);

                instance.catch(reject);
                const { exports } = await instance;
                giveNextWorkerAPacer();
                return exports;
            },
            bios: { buffer: bios },
            vga_bios: { buffer: videoBios },
            cdrom: { buffer: iso.slice().buffer },
            memory_size: MEMORY_BYTES,
            vga_memory_size: VIDEO_MEMORY_BYTES,
            screen: { container: picture, use_graphical_text: true },
            fastboot: true,
            disable_keyboard: true, // or it would take every key of the page
            disable_mouse: true,
            disable_speaker: true,
        });

        machine.add_listener("emulator-loaded", () => {
            resolve(machine);
        });
    });
}
