"""The kernels on each kind of virtual hardware: transports, interrupts and sources of entropy."""

import re
import socket
import subprocess
from dataclasses import dataclass

import pytest

from harness import Broker, mosquitto
from harness.folder import BUILD

Q35 = "x86_64 -M q35 -cpu max"
I440FX = "x86_64 -M pc -cpu max"
MICROVM = "x86_64 -M microvm -cpu max"
GIC3 = "aarch64 -M virt,gic-version=3 -cpu max,pauth-impdef=on"
GIC2 = "aarch64 -M virt,gic-version=2 -cpu cortex-a57"
UEFI = "-bios /usr/share/qemu-efi-aarch64/QEMU_EFI.fd -boot menu=on,splash-time=0"

# Neither has a random instruction, or a seed from the firmware.
BARE_X86_64 = "x86_64 -M q35 -cpu qemu64"
BARE_AARCH64 = "aarch64 -M virt,dtb-randomness=off -cpu cortex-a57"

PCI = "-device virtio-net-pci,netdev=net,romfile="
MMIO = "-device virtio-net-device,netdev=net"
MMIO_2 = "-global virtio-mmio.force-legacy=false"
ROOT_PORTS = "-device pcie-root-port,id=empty,chassis=1 -device pcie-root-port,id=used,chassis=2"
BRIDGE = "-device pci-bridge,id=bridge,chassis_nr=1"
RNG = "-device virtio-rng-pci"

# UEFI puts 64-bit BARs near the top of what the CPU can address. This makes a BIOS put them above 2^47.
HIGH_BARS = "-m slots=1,maxmem=200T -device pci-testdev,membar=4G"

REQUIRE_HARDWARE = "entropy.require_hardware = true"
REFUSAL = "^refusing to serve: "
PCAP_HEADER_SIZE = 24


@dataclass(frozen=True)
class Hardware:
    machine: str
    network: str  # how the log must describe the device, as a regular expression
    entropy: str  # and which sources it must credit, beside jitter


HARDWARE = {
    "x86_64-modern": Hardware(
        f"{Q35} -smp 2 {PCI},disable-legacy=on,host_mtu=1460 {RNG},disable-legacy=on",
        r"modern PCI device 00:\S+, MSI-X, .* MTU 1460", "virtio-rng RDRAND"),
    "x86_64-root-port": Hardware(
        f"{Q35} {ROOT_PORTS} {PCI},bus=used", r"modern PCI device 02:00\.0, MSI-X", "RDRAND"),
    "x86_64-high-registers": Hardware(
        f"{Q35},phys-bits=48 {HIGH_BARS} {PCI}", r"transitional PCI device 00:\S+, MSI-X", "RDRAND"),
    "x86_64-i440fx-transitional": Hardware(
        f"{I440FX} {PCI} {RNG}", r"transitional PCI device 00:\S+, MSI-X", "virtio-rng RDRAND"),
    "x86_64-i440fx-wired": Hardware(
        f"{I440FX} {BRIDGE} {PCI},bus=bridge,addr=3,vectors=0",
        r"transitional PCI device 01:03\.0, wired interrupt", "RDRAND"),
    "x86_64-mmio-2": Hardware(
        f"{MICROVM} {MMIO_2} {MMIO} -device virtio-rng-device",
        r"version 2 MMIO device \S+, wired interrupt", "virtio-rng RDRAND"),
    "aarch64-gic3-root-port": Hardware(
        f"{GIC3} -smp 2 {ROOT_PORTS} {PCI},bus=used {RNG}",
        r"modern PCI device 02:00\.0, MSI-X", "virtio-rng RNDRRS RNDR firmware"),
    "aarch64-gic2": Hardware(f"{GIC2} {PCI}", r"transitional PCI device 00:\S+, MSI-X", "firmware"),
    "aarch64-gic3-wired": Hardware(
        f"{GIC3} -M its=off {BRIDGE} {PCI},bus=bridge,addr=3",
        r"transitional PCI device 01:03\.0, wired interrupt", "RNDRRS RNDR firmware"),
    "aarch64-mmio-1": Hardware(
        f"{GIC2} {MMIO} -device virtio-rng-device",
        r"version 1 MMIO device \S+, wired interrupt", "virtio-rng firmware"),
    "aarch64-uefi": Hardware(
        f"{GIC3} {UEFI} {PCI} {RNG}", r"transitional PCI device 00:\S+, MSI-X", "virtio-rng RNDRRS RNDR firmware"),
    "aarch64-uefi-polled": Hardware(
        f"{GIC3} {UEFI} {PCI},vectors=0", r"transitional PCI device 00:\S+, no interrupt", "RNDRRS RNDR"),
}


def boot(machine, folder, module, **options):
    """`machine` is an architecture, then QEMU's arguments."""
    arch, *arguments = machine.split()
    port = folder.ports["tls"]
    return Broker([f"qemu-system-{arch}", "-accel", "tcg", "-m", 128, "-nodefaults", "-no-reboot", "-display", "none",
                   "-serial", "stdio", "-netdev", f"user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:{port}",
                   "-kernel", BUILD / f"kernel-{arch}", *(["-initrd", module] if module else []), *arguments],
                  folder, **options)


def check_exchange(broker):
    """The payload is longer than a ring of frames, so that every buffer is used again."""
    payload = "".join(f"{number:08}" for number in range(50_000))
    subscriber = mosquitto.Subscriber(broker, "-t", "devices/device-1/up", "-q", 1, "-C", 1)
    mosquitto.publish(broker, "-t", "devices/device-1/up", "-q", 1, "-s", identity="device-1", input=payload.encode())
    assert subscriber.messages() == [payload]


def credited_bits(broker):
    credits = broker.wait_for("entropy: bits credited: (.*)")[1]
    return {source: int(bits) for source, bits in re.findall(r"(\S+) (\d+)", credits)}


@pytest.mark.parametrize("name", HARDWARE)
def test_messages_cross_the_device_and_the_log_names_the_hardware(name, folder):
    hardware = HARDWARE[name]
    folder.configure(REQUIRE_HARDWARE)
    with boot(hardware.machine, folder, folder.pack()) as broker:
        broker.wait_for(f"virtio-net: {hardware.network}")
        credits = credited_bits(broker)
        assert list(credits) == [*hardware.entropy.split(), "jitter"]
        assert all(credits[source] >= 256 for source in hardware.entropy.split())
        check_exchange(broker)


@pytest.mark.parametrize("machine", [BARE_X86_64, BARE_AARCH64], ids=["x86_64", "aarch64"])
def test_jitter_alone_is_enough(machine, folder):
    with boot(f"{machine} {PCI}", folder, folder.pack()) as broker:
        credits = credited_bits(broker)
        assert list(credits) == ["jitter"] and credits["jitter"] >= 256
        broker.wait_for("relying on CPU jitter")
        check_exchange(broker)


def test_a_silent_rng_does_not_hold_up_the_boot(folder):
    silent = "-chardev null,id=nothing -object rng-egd,id=silent,chardev=nothing"
    with boot(f"{Q35} {PCI} {silent} {RNG},rng=silent", folder, folder.pack()) as broker:
        broker.wait_for("virtio-rng did not answer")
        assert credited_bits(broker)["virtio-rng"] == 0


def check_refusal(machine, folder, module, reason):
    """The guest must send no frame, even when a client knocks."""
    frames = folder / "frames.pcap"
    machine += f" -object filter-dump,id=dump,netdev=net,queue=rx,file={frames}"
    with boot(machine, folder, module, ready=REFUSAL + reason) as broker:
        client = broker.tcp()
        client.settimeout(0.3)
        with pytest.raises(socket.timeout):
            client.recv(1)
    assert "KEELMQ READY" not in broker.output
    assert frames.stat().st_size == PCAP_HEADER_SIZE


def test_require_hardware_refuses_jitter_alone(folder):
    folder.configure(REQUIRE_HARDWARE)
    check_refusal(f"{BARE_X86_64} {PCI}", folder, folder.pack(), "entropy.require_hardware is set")


def test_a_stuck_rng_is_no_hardware_source(folder):
    folder.configure(REQUIRE_HARDWARE)
    zeros = "-object rng-random,id=zeros,filename=/dev/zero"
    check_refusal(f"{BARE_AARCH64} {PCI} {zeros} {RNG},rng=zeros", folder, folder.pack(), "entropy.require_hardware")


def test_a_machine_with_no_jitter_at_all_is_refused(folder):
    check_refusal(f"{BARE_AARCH64} -icount shift=0 {PCI}", folder, folder.pack(), "there is too little entropy")


@pytest.mark.parametrize("machine", [Q35, GIC3], ids=["x86_64", "aarch64"])
def test_no_configuration_is_refused(machine, folder):
    check_refusal(f"{machine} {PCI}", folder, None, "there is no configuration")


def test_too_little_memory_for_the_cores_is_named_as_such(folder):
    check_refusal(f"{Q35} -smp 24 -m 24 {PCI}", folder, folder.pack(), "there is too little memory. Give")


def test_a_damaged_configuration_is_refused(folder):
    blob = folder.pack()
    blob.write_bytes(blob.read_bytes()[:-100])
    check_refusal(f"{Q35} {PCI}", folder, blob, "bad configuration: .")


def test_a_machine_with_no_usable_network_device_is_refused(folder):
    with boot(f"{I440FX} {PCI},disable-modern=on", folder, folder.pack(), ready=REFUSAL + "there is no net") as broker:
        broker.wait_for("set disable-modern=off")


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_nothing_that_needs_linux_was_linked_from_musl(arch):
    code = subprocess.run(["llvm-objdump-19", "--disassemble", "--no-show-raw-insn", BUILD / arch / "kernel.elf"],
                          capture_output=True, text=True, check=True).stdout
    assert "<qsort>:" in code
    code = re.sub(r"<user_reset>:\n(.+\n)+", "", code)  # it clears the worker's thread pointer
    assert not re.findall(r"\t(?:syscall|svc)\b.*|%fs:.*|TPIDR_EL0", code)
