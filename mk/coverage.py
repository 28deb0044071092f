"""Sums an lcov file by the folders of src/, and fails if too few lines have run.

usage: coverage.py LCOV LEAST_PERCENT MISSED SOURCE...

MISSED is written with the lines that never ran. Each SOURCE that defines a function must be in LCOV.
"""
import os
import re
import sys
from collections import defaultdict
from pathlib import Path

Lines = dict[int, bool]

FUNCTION_BODY = re.compile(r"^\{$", re.MULTILINE)


def read_lcov(path: Path) -> dict[Path, Lines]:
    """Whether each line has run, for the files of src/."""
    files: dict[Path, Lines] = {}
    lines: Lines = {}
    for record in path.read_text().splitlines():
        kind, _, value = record.partition(":")
        if kind == "SF":
            lines = files.setdefault(Path(os.path.relpath(value)), {})
        elif kind == "DA":
            number, count = value.split(",")[:2]
            lines[int(number)] = int(count) > 0
    return {name: lines for name, lines in files.items() if name.parts[0] == "src"}


def row(name: str, marks: list[bool]) -> str:
    return f"{name:<10}{len(marks):>8}{marks.count(False):>8}{100 * sum(marks) / len(marks):>8.1f}%"


def main(lcov: str, least_percent: str, missed: str, *sources: str) -> int:
    files = read_lcov(Path(lcov))
    absent = [name for name in sources if Path(name) not in files and FUNCTION_BODY.search(Path(name).read_text())]
    if absent:
        print(f"{lcov} lacks {', '.join(absent)}, so the total would be wrong", file=sys.stderr)
        return 1

    folders: dict[str, list[bool]] = defaultdict(list)
    with open(missed, "w") as out:
        for name, lines in sorted(files.items()):
            folders[name.parts[1]] += lines.values()
            out.writelines(f"{name}:{number}\n" for number, has_run in lines.items() if not has_run)
    everything = [mark for marks in folders.values() for mark in marks]

    print(f"{'folder':<10}{'lines':>8}{'missed':>8}{'covered':>9}")
    for folder, marks in folders.items():
        print(row(folder, marks))
    print(row("total", everything))
    if 100 * sum(everything) < int(least_percent) * len(everything):
        print(f"That is under {least_percent}%. {missed} lists the lines that never ran.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
