"""Looks from outside at the release kernel while it serves: each core's switches, and every page table.

test_hardening.py sees the defences fire, but in a kernel that locks its tables for itself.
"""

import struct
from dataclasses import dataclass

import pytest

from harness import BUILD, Target
from harness.debugger import Debugger
from test_boot import BOTH, architecture, qemu

CORES = 2
PAGE = 4096
ADDRESS = 0x0000_ffff_ffff_f000
RAM_REGION = range(1 << 44, 3 << 44)

ROOT = {"x86_64": "cr3", "aarch64": "ttbr0"}
SWITCHES = {
    "x86_64": {"WP": ("cr0", 16), "NXE": ("efer", 11), "UMIP": ("cr4", 11), "SMEP": ("cr4", 20), "SMAP": ("cr4", 21)},
    "aarch64": {"WXN": ("sctlr", 19), "PAC": ("sctlr", 31), "BTI": ("sctlr", 36), "MTE": ("sctlr", 40),
                "PAN": ("cpsr", 22), "DIT": ("cpsr", 24)},
}

# Entered at EL2, which must not keep signatures or tags from the kernel.
MACHINE = {"x86_64": [], "aarch64": ["-M", "mte=on,virtualization=on"]}


@dataclass
class Mapping:
    virtual: int
    pages: range  # physical
    flags: set


def flags_of(arch, entry):
    def bit(number):
        return entry >> number & 1

    if arch == "x86_64":
        flags = {"write": bit(1), "user": bit(2), "execute": not bit(63)}
    else:
        flags = {"write": not bit(7), "user": bit(6), "execute": not bit(53) or not bit(54), "pads": bit(50),
                 "tags": entry >> 2 & 7 == 2}
    return {name for name, is_set in flags.items() if is_set}


def walk(debugger, arch, root):
    """Returns the pages that are tables, and all that they map."""
    tables, mappings = set(), []

    def visit(table, level, start):
        tables.add(table // PAGE)
        for index, (entry,) in enumerate(struct.iter_unpack("<Q", debugger.read(table, PAGE))):
            if not entry & 1:
                continue
            virtual, first = start + index * 512 ** level * PAGE, (entry & ADDRESS) // PAGE
            if level == 0 or (entry & 0x80 if arch == "x86_64" else not entry & 2):
                mappings.append(Mapping(virtual, range(first, first + 512 ** level), flags_of(arch, entry)))
            else:
                visit(first * PAGE, level - 1, virtual)

    visit(root & ADDRESS, 3, 0)
    return tables, mappings


def pages_with(flag, mappings):
    """By whichever of their addresses."""
    return {page for mapping in mappings if flag in mapping.flags for page in mapping.pages}


@pytest.mark.targets(Target("x86_64", CORES), Target("aarch64", CORES))
def test_a_serving_release_has_its_switches_on_and_its_tables_locked(target, start, tmp_path):
    arch = target.arch
    debugger = Debugger(tmp_path)
    broker = start(arguments=["--", *MACHINE[arch], *debugger.arguments])

    # With a QEMU that keeps tags apart, this runs on a tagged heap.
    listener = broker.connect()
    listener.subscribe("hardened")
    broker.connect().publish("hardened", bytes(100_000), qos=1)
    assert listener.message().payload == bytes(100_000)

    with debugger:
        for core in range(CORES):
            assert [name for name, (register, bit) in SWITCHES[arch].items()
                    if not debugger.register(core, register) >> bit & 1] == []
        (root,) = {debugger.register(core, ROOT[arch]) for core in range(CORES)}
        tables, mappings = walk(debugger, arch, root)

    writable, code = pages_with("write", mappings), pages_with("execute", mappings)
    assert code and not code & writable
    assert not tables & writable
    assert not pages_with("user", mappings)
    if arch == "aarch64":
        assert code == pages_with("pads", mappings)
        assert all("tags" in mapping.flags for mapping in mappings
                   if mapping.virtual in RAM_REGION and "write" in mapping.flags)


@BOTH
def test_the_walk_finds_tables_that_are_not_locked(machine, tmp_path):
    """A kernel that refuses to serve opens no port, and locks nothing."""
    arch = architecture(machine)
    debugger = Debugger(tmp_path)
    with qemu(machine, "-kernel", BUILD / f"kernel-{arch}", *debugger.arguments, mem_mib=32) as guest:
        guest.wait_for("refusing to serve")
        with debugger:
            tables, mappings = walk(debugger, arch, debugger.register(0, ROOT[arch]))
    assert tables <= pages_with("write", mappings)
