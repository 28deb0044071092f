"""prove.py PROOF FOLDER: runs one proof on the real source, then once for each planted fault, where it must fail."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

HERE = Path("tests/proofs")

PROVER_STEPS = 1_000_000
PROVED_BY_WP = (
    "bytes_first,bytes_after,reader_of,reader_fail,read_bytes,read_rest,write_room,mqtt_body,"
    "sequence_before,sequence_after,sequence_within"
)

# A file under src/, some text in it, what replaces that, and a pattern for the failure that must follow.
Fault = tuple[str, str, str, str]

WP_FAULTS: list[Fault] = [
    ("base/reader.h", "count > in->left", "count > in->left + 1", "read_bytes"),
    ("base/writer.h", "count > out->capacity - out->size", "out->size + count > out->capacity", "write_room"),
    ("net/tcp_segment.h", "(int32_t)(a - b) < 0", "a < b", "sequence_before"),
]
EVA_FAULTS: list[Fault] = [
    ("base/reader.h", "count > in->left", "count > in->left + 1", "memcpy"),
    ("mqtt/packet.c", "VARINT_MAX_SIZE 4", "VARINT_MAX_SIZE 5", "holds"),
]
SPIN_FAULTS = ("NO_LAST_LOOK", "LOOK_THEN_ARM", "RING_THEN_PUT")


def run(*command: str | Path, folder: Path = Path(".")) -> str:
    """A tool that could not run has found no fault."""
    result = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        sys.exit(f"{result.stdout}\n{command[0]} failed.")
    return result.stdout


def expect(is_so: object, claim: str, log: str) -> None:
    if not is_so:
        sys.exit(f"{log}\nFAILED: {claim}")
    print(claim)


def planted(work: Path, fault: Fault) -> Path:
    file, old, new, _ = fault
    copy = work / "src"
    shutil.copytree("src", copy, dirs_exist_ok=True)
    text = (copy / file).read_text()
    if text.count(old) != 1:
        sys.exit(f"src/{file} does not have `{old}` exactly once. Choose another fault in {__file__}.")
    (copy / file).write_text(text.replace(old, new))
    return copy


def frama_c(source: Path, *arguments: str | Path) -> str:
    return run("frama-c", "-c11", "-machdep", "gcc_x86_64", "-keep-unused-specified-functions",
               f"-cpp-extra-args=-I{source} -I. -include {HERE}/prelude.h", *arguments)


def wp(source: Path, functions: str) -> str:
    """The prover's effort is bounded in steps and not in time, so a busy machine gives the same answer."""
    return frama_c(source, HERE / "arithmetic.c", "-wp", "-wp-rte", "-wp-fct", functions, "-wp-prover", "z3",
                   "-wp-steps", str(PROVER_STEPS), "-wp-timeout", "300", "-wp-par", "2")


def prove_arithmetic(work: Path) -> None:
    os.environ["WHY3CONFIG"] = str(work / "why3.conf")
    run("why3", "config", "detect")
    log = wp(Path("src"), PROVED_BY_WP)
    goals = re.search(r"Proved goals: +(\d+) / \1\n", log)
    expect(goals, f"WP proves all {goals[1] if goals else 'of the'} goals", log)
    for fault in WP_FAULTS:
        log = wp(planted(work, fault), fault[3])
        expect(re.search(rf"Goal typed_{fault[3]}_\w+ : (?!Valid)", log), f"WP fails with `{fault[2]}`", log)


def eva(source: Path) -> str:
    return frama_c(source, HERE / "parsing.c", source / "mqtt/packet.c", "-eva", "-eva-slevel", "500",
                   "-eva-split-return", "full", "-eva-alloc-builtin", "fresh", "-eva-no-alloc-returns-null",
                   "-eva-msg-key=-initial-state,-final-states")


def prove_parsing(work: Path) -> None:
    log = eva(Path("src"))
    expect(" 0 alarms generated" in log and "[eva:alarm]" not in log, "Eva raises no alarm", log)
    for fault in EVA_FAULTS:
        log = eva(planted(work, fault))
        expect(re.search(rf"\[eva:alarm\].*\s*function {fault[3]}", log), f"Eva raises one with `{fault[2]}`", log)


def spin(work: Path, *definitions: str) -> str:
    shutil.copy(HERE / "doorbell.pml", work)
    run("spin", *definitions, "-a", "doorbell.pml", folder=work)
    run("gcc", "-w", "-DSAFETY", "-o", "pan", "pan.c", folder=work)
    return run("./pan", "-m100000", "-w20", folder=work)


def prove_doorbell(work: Path) -> None:
    log = spin(work)
    states = re.findall(r"(\d+) states, stored", log)
    is_complete = not re.search("not completed|depth too small", log)
    expect("errors: 0" in log and is_complete, f"Spin finds no fault in {''.join(states)} states", log)
    for fault in SPIN_FAULTS:
        log = spin(work, f"-D{fault}")
        expect("invalid end state (at depth" in log, f"Spin finds the lost wake-up with {fault}", log)


PROOFS: dict[str, Callable[[Path], None]] = {
    "arithmetic": prove_arithmetic, "parsing": prove_parsing, "doorbell": prove_doorbell,
}

if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    PROOFS[sys.argv[1]](Path(sys.argv[2]))
