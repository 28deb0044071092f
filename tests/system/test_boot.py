"""The kernel below the broker: boot paths, cores, placement, clocks, interrupts and the log.

These boot the test kernel, which is tests/kernel in place of the broker.
"""

import os
import platform
import re
import subprocess
import time

import pytest

from harness import BUILD, DEADLINE_S, Process

GIB = 1 << 30
MODULE = bytes(100_000) + b"end of a module."

Q35 = "x86_64 -M q35 -cpu max"
GIC3 = "aarch64 -M virt,gic-version=3 -cpu max,pauth-impdef=on"
GIC2 = "aarch64 -M virt,gic-version=2 -cpu cortex-a57"
SWITCHES = {Q35: " SMEP SMAP UMIP", GIC3: " PAN DIT"}
BOTH = pytest.mark.parametrize("machine", [Q35, GIC3], ids=["x86_64", "aarch64"])

OVMF = "-bios /usr/share/ovmf/OVMF.fd -boot menu=on,splash-time=0"
AAVMF = "-bios /usr/share/qemu-efi-aarch64/QEMU_EFI.fd -boot menu=on,splash-time=0"


def architecture(machine):
    return machine.split()[0]


def qemu(machine, *arguments, cpus=1, mem_mib=128, serial="stdio"):
    return Process([*f"qemu-system-{machine}".split(), "-accel", "tcg", "-nodefaults", "-display", "none", "-no-reboot",
                    "-serial", serial, "-smp", cpus, "-m", mem_mib, *arguments])


def boot(machine, case, *arguments, **options):
    kernel = BUILD / f"test-kernel-{architecture(machine)}"
    return qemu(machine, "-kernel", kernel, "-append", f"test={case}", *arguments, **options)


def wait_for_pass(guest):
    assert guest.wait_for("^(passed|KEELMQ HALTED)$", 4 * DEADLINE_S)[0] == "passed"


def check_machine(guest, loader, cores):
    """Checks what test=machine prints on every boot path."""
    started = time.time()
    wait_for_pass(guest)
    assert guest.wait_for(r"kernel: \w+ by (\w+), (\d+) core").groups() == (loader, str(cores))
    assert f"module {len(MODULE)} end of a module." in guest.lines
    assert started - 5 <= int(guest.wait_for(r"^date (\d+)")[1]) <= time.time() + 2


def drawn(guest):
    """What the kernel chose at random: where things are, the stack guard and the heap's mask."""
    guest.wait_for("^drawn mask", 4 * DEADLINE_S)
    return dict(re.findall(r"^drawn (\w+) (0x\w+)$", guest.output, re.MULTILINE))


def check_all_differ(first, second):
    assert first.keys() == second.keys() == {"image", "heap", "stack", "window", "guard", "mask"}
    assert not first.items() & second.items()


@pytest.fixture
def module(tmp_path):
    path = tmp_path / "module"
    path.write_bytes(MODULE)
    return path


DIRECT_BOOTS = {
    "q35-32MiB": (Q35, 1, 32, "PVH", "ecam yes"),
    "q35-64-cores": (Q35, 64, 128, "PVH", "ecam yes"),
    "pc-plain-cpu": ("x86_64 -M pc -cpu qemu64", 4, 128, "PVH", "ecam no"),
    "microvm": ("x86_64 -M microvm -device virtio-rng-device", 4, 128, "PVH", "virtio 1"),
    "microvm-no-acpi": ("x86_64 -M microvm,acpi=off -device virtio-rng-device", 1, 128, "PVH", "virtio 1"),
    "gic3-32MiB": (GIC3, 1, 32, "Image", "seed 32"),
    "gic3-64-cores": (GIC3, 64, 128, "Image", "ecam yes"),
    "gic2": (GIC2, 4, 128, "Image", "virtio 32"),
    "gic2-el2": (GIC2 + " -M virtualization=on", 4, 128, "Image", "ecam yes"),
    "gic3-el2": (GIC3 + " -M virtualization=on", 4, 128, "Image", "ecam yes"),
    "efi-acpi": (f"{GIC3} {AAVMF}", 4, 256, "EFI", "virtio 32"),
    "efi-dtb-el2": (f"{GIC2} {AAVMF} -M acpi=off,virtualization=on -device virtio-rng-pci", 2, 256, "EFI", "seed 64"),
}


@pytest.mark.parametrize("machine, cpus, mem_mib, loader, finding", DIRECT_BOOTS.values(), ids=DIRECT_BOOTS)
def test_direct_boot(module, machine, cpus, mem_mib, loader, finding):
    with boot(machine, "machine", "-initrd", module, cpus=cpus, mem_mib=mem_mib) as guest:
        check_machine(guest, loader, cpus)
        assert finding in guest.lines
        guest.wait_until_asleep()


@pytest.mark.parametrize("name", ["q35-32MiB", "pc-plain-cpu", "gic3-32MiB", "gic2", "efi-dtb-el2"])
def test_two_boots_differ_in_their_addresses(name):
    machine, _, mem_mib, _, _ = DIRECT_BOOTS[name]
    with boot(machine, "machine", mem_mib=mem_mib) as first, boot(machine, "machine", mem_mib=mem_mib) as second:
        check_all_differ(drawn(first), drawn(second))


# Debian installs GRUB only for the host's own architecture.
GRUB_BOOTS = {
    "x86_64": {"bios": (Q35, "Multiboot2"), "uefi": (f"{Q35} {OVMF}", "Multiboot2")},
    "aarch64": {"uefi": (f"{GIC3} {AAVMF}", "EFI")},
}[platform.machine()]


@pytest.fixture(scope="module")
def grub_image(tmp_path_factory):
    tree = tmp_path_factory.mktemp("grub") / "tree"
    load_kernel, load_module = ("multiboot2", "module2") if platform.machine() == "x86_64" else ("linux", "initrd")
    (tree / "boot/grub").mkdir(parents=True)
    (tree / "kernel").write_bytes((BUILD / f"test-kernel-{platform.machine()}").read_bytes())
    (tree / "module").write_bytes(MODULE)
    (tree / "boot/grub/grub.cfg").write_text(f"{load_kernel} /kernel test=machine\n{load_module} /module\nboot\n")
    subprocess.run(["grub-mkrescue", f"--install-modules=normal iso9660 {load_kernel}", "--fonts=", "--locales=",
                    "--themes=", "-o", tree.with_suffix(".iso"), tree], check=True, capture_output=True)
    return tree.with_suffix(".iso")


@pytest.mark.parametrize("machine, loader", GRUB_BOOTS.values(), ids=GRUB_BOOTS)
def test_grub(grub_image, machine, loader):
    boots = []
    for _ in range(2):
        with qemu(machine, "-drive", f"if=none,id=image,format=raw,readonly=on,file={grub_image}",
                  "-device", "virtio-blk-pci,drive=image,bootindex=0", cpus=2, mem_mib=256) as guest:
            check_machine(guest, loader, 2)
            assert "warning" not in guest.output
            boots.append(drawn(guest))
    check_all_differ(*boots)


@BOTH
def test_shipped_kernel_refuses_without_a_configuration_and_has_no_tests(machine):
    kernel = BUILD / f"kernel-{architecture(machine)}"
    with qemu(machine, "-kernel", kernel, "-append", "test=read_null", cpus=2) as guest:
        guest.wait_for("refusing to serve")
        guest.wait_until_asleep()
    assert b"read_null" not in kernel.read_bytes()


@BOTH
def test_memory_above_4_gib(machine):
    with boot(machine, "machine", "-M", "memory-backend=ram", "-object",
              "memory-backend-ram,id=ram,size=5G,reserve=off", mem_mib=5 * 1024) as guest:
        wait_for_pass(guest)
        assert int(guest.wait_for(r"^highest (\d+)")[1]) > 5 * GIB
        assert int(guest.wait_for(r"(\d+) of \d+ MiB free")[1]) > 5000


@BOTH
def test_cpus_beyond_64_are_ignored(machine):
    with boot(machine, "flood", cpus=66) as guest:
        assert guest.wait_for(r"kernel: .*", 4 * DEADLINE_S)[0].count(" 64 cores") == 1


@pytest.mark.parametrize("machine", [Q35, "x86_64 -M microvm", GIC3], ids=["acpi-timer", "pit", "aarch64"])
def test_clock_keeps_the_hosts_pace(machine):
    """Lines reach us late by any amount, but that counts for less and less as time goes by."""
    with boot(machine, "ticks") as guest:
        samples = []
        while True:
            guest_s = int(guest.wait_for(r"^tick (\d+)")[1]) / 1e6
            guest.skip_output()
            host_s = time.monotonic()
            if any(host_s - host >= 1 and guest_s - own == pytest.approx(host_s - host, rel=0.01)
                   for host, own in samples):
                return
            samples.append((host_s, guest_s))
            assert host_s - samples[0][0] < DEADLINE_S, samples


INTERRUPTS = {
    "apic-msi": (Q35, "msi"),
    "apic-wire": (Q35, "wire"),
    "pc-wire": ("x86_64 -M pc", "wire"),
    "gic3-its": (GIC3, "msi"),
    "gic3-wire": (GIC3, "wire"),
    "gic2-v2m": (GIC2, "msi"),
    "gic2-wire": (GIC2, "wire"),
    "acpi-its": (f"{GIC3} {AAVMF}", "msi"),
}


@pytest.mark.parametrize("machine, case", INTERRUPTS.values(), ids=INTERRUPTS)
def test_device_interrupts_wake_their_core(machine, case):
    with boot(machine, case, "-device", "edu", cpus=4, mem_mib=256) as guest:
        wait_for_pass(guest)
        guest.wait_until_asleep()


@BOTH
def test_interrupts_leave_vector_registers_and_the_red_zone_alone(machine):
    with boot(machine, "registers", cpus=2) as guest:
        wait_for_pass(guest)


@BOTH
def test_the_memory_functions_agree_with_plain_loops(machine):
    with boot(machine, "memory") as guest:
        wait_for_pass(guest)


@BOTH
def test_a_lock_that_a_core_left_held_does_not_hang_it(machine):
    with boot(machine, "locks", cpus=2) as guest:
        wait_for_pass(guest)


@BOTH
def test_flooded_log_keeps_order_and_counts_what_it_loses(machine):
    with boot(machine, "flood") as guest:
        wait_for_pass(guest)
        lost = int(guest.wait_for(r"log: (\d+) lines were lost")[1])
        numbers = [int(number) for number in re.findall(r"flood: (\d+) 0{400}$", guest.output, re.MULTILINE)]
        assert numbers == sorted(set(numbers))
        assert len(numbers) + lost == 1000


@pytest.mark.parametrize("port", ["absent", "blocked"])
def test_log_never_waits_for_the_serial_port(tmp_path, port):
    pipe = tmp_path / "serial"
    os.mkfifo(pipe)  # nobody reads it, and the flood is more than it holds
    serial = "none" if port == "absent" else f"pipe:{pipe}"
    with boot(Q35, "flood exit", "-device", "isa-debug-exit,iobase=0xf4", serial=serial) as guest:
        assert guest.wait() == 3


PRIVILEGED = "(general protection fault|privileged instruction|invalid instruction) at 0x4"
TRICKS = {
    "read_kernel_data": "page fault at 0x4.*: read of ",
    "read_kernel_code": "page fault at 0x4.*: read of ",
    "read_kernel_heap": "page fault at 0x4.*: read of ",
    "read_kernel_stack": "page fault at 0x4.*: read of ",
    "write_own_registers": "page fault at 0x4.*: write to ",
    "write_own_code": "page fault at 0x4.*: write to 0x4",
    "write_own_constant": "page fault at 0x4.*: write to 0x4",
    "write_past_window": "page fault at 0x4.*: write to 0x4",
    "jump_to_window": "page fault at 0x4.*: jump to 0x4",
    "jump_to_kernel": "page fault at .*: jump to ",
    "overflow_stack": "page fault at 0x4.*: write to 0x4",
    "run_nonsense": "invalid instruction at 0x4",
    "mask_interrupts": PRIVILEGED,
    "halt": PRIVILEGED,
    "read_page_tables": PRIVILEGED,
    "find_vectors": PRIVILEGED,
    "read_clock": PRIVILEGED,
    "reach_out": PRIVILEGED,
    "fake_interrupt": PRIVILEGED,
}
SANDBOXES = {"xsave": (Q35, 1), "fxsave": ("x86_64 -M pc -cpu qemu64", 2), "gic3": (GIC3, 1), "gic2": (GIC2, 2)}


@pytest.mark.parametrize("machine, cpus", SANDBOXES.values(), ids=SANDBOXES)
def test_user_mode_is_confined_preempted_and_wiped(machine, cpus):
    with boot(machine, "sandbox", cpus=cpus, mem_mib=32) as guest:
        wait_for_pass(guest)
    faults = dict(re.findall(r"^trick (\w+): (.*)$", guest.output, re.MULTILINE))
    assert faults.keys() == TRICKS.keys()
    without_umip = {"find_vectors": "it succeeded"} if "qemu64" in machine else {}
    for trick, pattern in (TRICKS | without_umip).items():
        assert re.match(pattern, faults[trick]), trick
    assert f"after the worker on core {cpus - 1}:{SWITCHES.get(machine, '')}" in guest.lines
