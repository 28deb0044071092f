"""What hardening costs, in instructions of the broker's turns. A busy machine gives the same counts."""

import argparse
import os
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# callgrind counts each byte of a string instruction as one, so glibc is kept to its loops.
NO_STRING_INSTRUCTIONS = ":".join(f"glibc.cpu.x86_rep_{name}_threshold={1 << 30}" for name in ("movsb", "stosb"))


def count(program: str) -> dict[str, int]:
    """The instructions of each piece of work that `in_memory counted` names."""
    with tempfile.TemporaryDirectory() as folder:
        # Debian 12's valgrind cannot read clang's DWARF 5.
        subprocess.run(["llvm-objcopy-19", "--strip-debug", program, f"{folder}/program"], check=True)
        printed = subprocess.run(
            ["valgrind", "--quiet", "--tool=callgrind", f"--callgrind-out-file={folder}/dump",
             "--toggle-collect=stand_take_turns", "--zero-before=stand_start_over", "--dump-before=stand_close",
             f"{folder}/program", "counted"],
            env=os.environ | {"GLIBC_TUNABLES": NO_STRING_INSTRUCTIONS}, check=True, stdout=subprocess.PIPE, text=True)
        return {title: int(re.findall(r"^totals: (\d+)", Path(folder, f"dump.{number}").read_text(), re.MULTILINE)[0])
                for number, title in enumerate(printed.stdout.strip().splitlines(), 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hardened", help="build/in_memory")
    parser.add_argument("bare", help="the same program without hardening")
    arguments = parser.parse_args()
    with ThreadPoolExecutor() as pool:
        hardened, bare = pool.map(count, [arguments.hardened, arguments.bare])

    print("| Path | Bare | Hardened | More |\n| --- | ---: | ---: | ---: |")
    for title, least in bare.items():
        print(f"| {title} | {least / 1e6:.2f} M | {hardened[title] / 1e6:.2f} M | {hardened[title] / least - 1:.1%} |")


if __name__ == "__main__":
    main()
