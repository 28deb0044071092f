// What to do with the ISO. It shows after the download, and is a short form of docs/deploy.md.

import { serverNames } from "../model/facts.js";
import { valueOrDefault } from "../model/settings.js";
import { state } from "../model/state.js";
import { say, type StringName } from "../strings.js";
import { button, type Child, div, element, fill, paragraph, segmented } from "./dom.js";
import { region } from "./live.js";
import { hint } from "./messages.js";
import { hexGroups } from "./summary.js";

const COPIED_MS = 2000;

function command(...lines: string[]): HTMLElement {
    const code = element("pre", { tabindex: 0 }, lines.join("\n"));

    /* Without HTTPS there is no clipboard to write to, so the text is selected instead. */
    async function copy(): Promise<void> {
        try {
            await navigator.clipboard.writeText(lines.join("\n"));
            fill(copier, say("action.copied"));
            setTimeout(() => fill(copier, say("action.copy")), COPIED_MS);
        } catch {
            getSelection()?.selectAllChildren(code);
        }
    }

    const copier = button({ class: "button small", "aria-live": "polite" }, copy, say("action.copy"));

    return div("command", code, copier);
}

function platforms(iso: string, port: number): Map<string, HTMLElement> {
    return new Map([
        ["VPS", paragraph("", say("next.vps", { port }))],
        ["Proxmox", command(
            "qm create 900 --name keelmq --memory 256 --cpu host \\",
            "  --net0 virtio,bridge=vmbr0 --rng0 source=/dev/urandom \\",
            "  --scsihw virtio-scsi-single --scsi0 local-lvm:4,discard=on \\",
            `  --ide2 local:iso/${iso},media=cdrom \\`,
            "  --boot 'order=ide2;scsi0' --serial0 socket",
            "qm start 900 && qm terminal 900")],
        ["libvirt", command(
            "virt-install --name keelmq --memory 256 --osinfo generic \\",
            "  --import --graphics none --rng /dev/urandom \\",
            "  --network default,model=virtio \\",
            "  --disk size=4,bus=virtio,boot.order=2 \\",
            `  --disk ${iso},device=cdrom,boot.order=1`)],
        ["QEMU", command(
            "[ -e try.raw ] || qemu-img create -f raw try.raw 1G",
            `qemu-system-x86_64 -m 256 -nographic -cdrom ${iso} -boot d \\`,
            "  -drive file=try.raw,format=raw,if=virtio -device virtio-rng \\",
            `  -nic user,model=virtio,hostfwd=tcp:127.0.0.1:${port}-:${port}`)],
    ]);
}

function platformChooser(iso: string, port: number): Child[] {
    const all = platforms(iso, port);
    const shown = div("platform", all.get("VPS"));
    const choices = new Map([...all.keys()].map((name) => [name, name]));

    return [segmented("platform", say("next.platform"), choices, "VPS", (name) => fill(shown, all.get(name))), shown];
}

/** A certificate can hold any text, and this goes into a command. */
function host(): string {
    return serverNames().find((name) => /^[\w:][\w.:-]*$/.test(name)) ?? "HOST";
}

/** Whether the user has a folder of `keelmq init`, whose files the command names. */
function hasFirstDevice(): boolean {
    return state.work.folder !== undefined || state.work.files.has("device-1.pem");
}

function step(title: StringName, text: StringName, ...children: Child[]): HTMLElement {
    const head = element("div", {}, element("h3", {}, say(title)), hint(text));

    return element("li", {}, div("stack", head, ...children));
}

export function nextSteps(): HTMLElement {
    return region(div("next"), () => state.downloaded, (downloaded) => {
        const port = Number(valueOrDefault("tls.port"));

        return [downloaded && element("section", { id: "next", class: "card", "aria-labelledby": "next-title" },
            element("h2", { id: "next-title", tabindex: -1 }, say("next.title", { name: downloaded.name })),
            element("ol", {},
                step("next.boot", "next.bootText", ...platformChooser(downloaded.name, port)),
                step("next.compare", "next.compareText", paragraph("digest", ...hexGroups(downloaded.fingerprint))),
                step("next.connect", hasFirstDevice() ? "next.connectText" : "next.connectOwn", command(
                    `mosquitto_pub -h ${host()} -p ${port} --cafile ca.pem \\`,
                    "  --cert device-1.pem --key device-1.key \\",
                    "  -t devices/device-1/hello -m hello -q 1 -d"))))];
    });
}
