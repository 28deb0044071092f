"""Provokes each fault in the test kernel, and sees a defence stop it. docs/security.md has the claims."""

import re
import subprocess

import pytest

from harness import BUILD, DEADLINE_S
from test_boot import BOTH, GIC2, GIC3, Q35, SWITCHES, architecture, boot, qemu, wait_for_pass

MTE = GIC3 + " -M mte=on"
PLAIN_PC = "x86_64 -M pc -cpu qemu64"


def provoke(machine, fault, kind="test"):
    """Returns the lines of the report."""
    kernel = BUILD / f"{kind}-kernel-{architecture(machine)}"
    with qemu(machine, "-kernel", kernel, "-append", f"test={fault}", cpus=2, mem_mib=32) as guest:
        guest.wait_for("^KEELMQ HALTED$")
        guest.wait_until_asleep()
    return guest.lines[guest.lines.index("provoking") + 1:guest.lines.index("KEELMQ HALTED")]


def backtrace(machine, report, kind="test"):
    offsets = re.findall(r"at image\+(0x\w+)", "\n".join(report))
    return subprocess.run(["llvm-addr2line-19", "-f", "-i", "-e", BUILD / architecture(machine) / f"{kind}-kernel.elf",
                           *offsets], check=True, capture_output=True, text=True).stdout.split()


FAULTS = {
    "write_code": "memory is read-only: write to 0x",
    "write_constant": "memory is read-only: write to 0x",
    "write_top_table": "memory is read-only: write to 0x",
    "write_late_table": "memory is read-only: write to 0x",
    "jump_to_data": "memory is not executable: jump to 0x",
    "jump_to_heap": "memory is not executable: jump to 0x",
    "jump_to_user_code": "memory is not executable: jump to 0x400000001000$",
    "read_user_data": "memory is protected: read of 0x400000000000$",
    "read_null": "null pointer: read of 0x0$",
    "overflow_stack": "stack overflow: write to 0x",
    "overflow_fiber": "stack overflow: write to 0x",
    "smash_stack": "stack smashed",
    "call_mistyped": "indirect call to a function of another type",
    "index_too_far": "array index out of bounds",
    "add_too_much": "signed overflow",
    "free_twice": "double free",
    "free_run_twice": "double free",
    "free_stale": "free of what is not a block in use",
    "free_middle": "free of what is not a block in use",
    "write_freed": "write after free",
    "write_freed_run": "write after free",
    "forge_free_list": "write after free",
    "run_nonsense": "invalid instruction",
    "fail_assertion": r"faults\.c:\d+: assertion failed: hide",
}
ARM_FAULTS = {
    "forge_return": "return address with a wrong signature",
    "branch_past_pad": "indirect branch to no landing pad",
}
TAG_FAULTS = dict.fromkeys(["read_freed", "overrun_block"], "pointer with a wrong memory tag")
CASES = {f"{architecture(machine)}-{fault}": (machine, fault, reason)
         for machine, faults in [(Q35, FAULTS), (GIC3, FAULTS | ARM_FAULTS), (MTE, TAG_FAULTS)]
         for fault, reason in faults.items()}


@pytest.mark.parametrize("machine, fault, reason", CASES.values(), ids=CASES)
def test_fault_is_reported_and_stops_every_core(machine, fault, reason):
    report = provoke(machine, fault)
    assert re.match(f"panic on core 1: .*{reason}", report[0])

    # A bad jump leaves no frame, so the backtrace starts at the caller of the function that jumped.
    if fault != "forge_return":
        assert ("provoke_or_spin" if fault.startswith("jump") else fault) in backtrace(machine, report)


@pytest.mark.parametrize("machine", [Q35, GIC3, PLAIN_PC, GIC2], ids=["x86_64", "aarch64", "old-x86_64", "old-aarch64"])
def test_switches_are_on_and_locals_are_clear_and_mapping_ends(machine):
    with boot(machine, "defences", cpus=2) as guest:
        wait_for_pass(guest)
    assert {f"switches on core {core}:{SWITCHES.get(machine, '')}" for core in range(2)} <= set(guest.lines)


@pytest.mark.parametrize("machine", [Q35, MTE], ids=["x86_64", "aarch64"])
def test_known_answers_hold_on_every_core_under_an_interrupt_storm(machine):
    with boot(machine, "storm", cpus=2) as guest:
        wait_for_pass(guest)
    assert set(re.findall(r"core (\d) gave the known answers", guest.output)) == {"0", "1"}


@BOTH
def test_known_answers_fail_if_interrupts_spoil_vector_registers(machine):
    with boot(machine, "spoiling_storm") as guest:
        assert guest.wait_for("^(passed|KEELMQ HALTED)$", 4 * DEADLINE_S)[0] == "KEELMQ HALTED"
    assert "there is no test" not in guest.output


@BOTH
@pytest.mark.parametrize("fault, reason", [("write_code", "memory is read-only"),
                                           ("jump_to_heap", "memory is not executable")])
def test_a_releases_report_has_no_registers_or_addresses(machine, fault, reason):
    report = provoke(machine, fault, "terse")
    assert report[0] == f"panic on core 1: {reason}"
    for line in report[1:]:
        assert re.fullmatch(r"  at image\+0x[0-9a-f]{1,6}|  outside the code", line)
    assert "core_main" in backtrace(machine, report, "terse")


@BOTH
def test_a_releases_report_of_the_worker_has_only_a_place_in_its_program(machine):
    kernel = BUILD / f"terse-kernel-{architecture(machine)}"
    with qemu(machine, "-kernel", kernel, "-append", "test=sandbox", mem_mib=32) as guest:
        wait_for_pass(guest)
    faults = dict(re.findall(r"^trick (\w+): (.*)$", guest.output, re.MULTILINE))
    assert faults["jump_to_kernel"] == "page fault"
    assert re.fullmatch("page fault at 0x400000[0-9a-f]{6}", faults["read_kernel_heap"])


def traces_of_tests(elf):
    """The test sources that went into a program, the development edition, and functions that the linker diverted."""
    sources = subprocess.run(["llvm-dwarfdump-19", "--show-sources", elf], check=True, capture_output=True, text=True)
    symbols = subprocess.run(["llvm-nm-19", "-j", elf], check=True, capture_output=True, text=True)
    assert "src/base/writer.c" in sources.stdout
    return (re.findall(r"^(?:\./)*((?:tests|bench)/.*|kernel/edition/development\.c)$", sources.stdout, re.MULTILINE)
            + re.findall(r"^__wrap_.*", symbols.stdout, re.MULTILINE))


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
@pytest.mark.parametrize("program, control", [("kernel", "tests/faulty/dawdle.c"),
                                              ("kernel-program", "tests/worker/faults.c")], ids=["kernel", "worker"])
def test_a_release_has_no_test_hooks(arch, program, control):
    assert traces_of_tests(BUILD / arch / f"{program}.elf") == []
    assert control in traces_of_tests(BUILD / arch / f"faulty-{program}.elf")


# Where each file's tables get their hashes from. docs/security.md says why those without a key need none.
# The two test_keyed_tables.c watch the others at work.
TABLES = {
    "broker/aliases.c": "address_hash(",
    "broker/devices.c": "key_hash(&broker->journal->device",
    "broker/ledger.c": "session_hash(broker",
    "broker/restore_rows.c": "->id;",
    "broker/retained.c": "key_hash(&store->key",
    "broker/session.c": "&broker->key",
    "broker/subscriptions.c": "key_hash(&index->key",
    "net/neighbour.c": "steering_key",
    "net/tcp.c": "steering_key",
    "tls/revocation.c": "hash_bytes_strong(",
}


def test_every_hash_table_is_accounted_for():
    root = BUILD.parent / "src"
    sources = {str(path.relative_to(root)): path.read_text() for path in root.rglob("*.c")}
    assert {name for name, text in sources.items() if re.search(r"\btable_init\(", text)} == {*TABLES, "base/table.c"}
    for name, hashing in TABLES.items():
        assert hashing in sources[name], name
