"""KeelMQ beside its peers: natively, as a guest, and in memory. docs/performance.md has the method.

A view that is run in full, with all of its rows, peers and rounds, replaces its figures on that page.
"""

import argparse
import contextlib
import os
import re
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import guests, peers, results, rows, sizes
from .results import Results
from .rig import BROKER, BUILD
from .rows import Row, Sample

PAGE = BUILD.parent / "docs/performance.md"
CHART = PAGE.with_suffix(".svg")
MOSQUITTO = Path("/usr/sbin/mosquitto")
IN_MEMORY = BUILD / "in_memory"

VIEWS = ("native", "guest", "memory")
ROUNDS = 3
NATIVE_ROWS = (*rows.MESSAGE_ROWS, *rows.LATENCY_ROWS, *rows.HANDSHAKE_ROWS, rows.IDLE_ROW)
TIMED_GUEST_ROWS = (*rows.MESSAGE_ROWS, *rows.HANDSHAKE_ROWS)
GUEST_ROWS = (guests.BOOT_ROW, *TIMED_GUEST_ROWS, *guests.IDLE_ROWS)
SECONDS = 1
NATIVE_CONNECTIONS_PER_S, GUEST_CONNECTIONS_PER_S = 300, 60
GUEST_WINDOW = 64  # an emulated Mosquitto takes many seconds to drain a hundred full ones
IDLE_GUESTS_AT_ONCE = 2
LOWEST_PRIORITY = 19  # on Linux it holds for one thread, and what that starts

# Returns a view's text, once what it left running has ended.
Finish = Callable[[], str]


def chosen(all_rows: Iterable[Row], arguments: argparse.Namespace) -> list[Row]:
    return [row for row in all_rows if not arguments.rows or row.name in arguments.rows]


def attempt(measure: Callable[[int, Row], Sample], column: int, row: Row) -> Sample:
    try:
        return measure(column, row)
    except rows.FAILURES as failure:
        return Sample(None, notes=[rows.summary_of(failure)])


def take_turns(table: Results, row: Row, rounds: int, measure: Callable[[int, Row], Sample]) -> None:
    """Each round starts with another broker, so that none always follows the same one."""
    for turn in range(rounds):
        for step in range(len(table.names)):
            column = (turn + step) % len(table.names)
            table.add(row, column, attempt(measure, column, row))
    print(table.line(row), flush=True)


def run_native(folder: Path, arguments: argparse.Namespace) -> Finish:
    paths = [BUILD / "keelmq", *([] if arguments.no_mosquitto else [MOSQUITTO])]
    brokers = [*(peers.parse_peer(str(path)) for path in paths), *arguments.peer]
    table = Results("Broker CPU for each delivery, unless it says otherwise", [broker.name for broker in brokers])
    seconds = arguments.seconds or SECONDS

    def measure(column: int, row: Row) -> Sample:
        with brokers[column].running(folder) as target:
            return rows.measure(target, row, rows.Length(seconds, seconds * NATIVE_CONNECTIONS_PER_S))

    print(table.header(), flush=True)
    for row in chosen(NATIVE_ROWS, arguments):
        take_turns(table, row, arguments.rounds, measure)
    if is_in_full(arguments):
        CHART.write_text(results.chart(table, [*rows.MESSAGE_ROWS, *rows.HANDSHAKE_ROWS]))
    return lambda: f"![The table below as bars]({CHART.name})\n\n{table.table()}"


def time_guests(table: Results, images: list[guests.Image], folder: Path, arguments: argparse.Namespace) -> None:
    """A guest serves all the rows, unless one fails."""
    seconds = arguments.seconds or SECONDS
    length = rows.Length(seconds, seconds * GUEST_CONNECTIONS_PER_S, GUEST_WINDOW)
    running: dict[int, guests.Guest] = {}

    def measure(column: int, row: Row) -> Sample:
        guest = running.pop(column, None) or stack.enter_context(guests.booted(images[column], folder))
        sample = rows.measure(guest.target, row, length)
        if sample.value is not None:
            running[column] = guest
        return sample

    with contextlib.ExitStack() as stack:
        for row in chosen(TIMED_GUEST_ROWS, arguments):
            take_turns(table, row, arguments.rounds, measure)


def run_guest(folder: Path, arguments: argparse.Namespace) -> Finish:
    """Idle connections take minutes to make and are not timed, so that goes on beside the rows that count CPU."""
    images = [guests.our_image(folder, "KeelMQ", BUILD / f"kernel-{guests.ARCH}"),
              *(guests.our_image(folder, kernel.name, kernel) for kernel in arguments.kernel),
              *([] if arguments.no_mosquitto else [guests.linux_image(folder, MOSQUITTO)])]
    table = Results("QEMU's CPU for each delivery, unless it says otherwise", [image.name for image in images])
    checks = [name for name in sizes.CHECKS if not arguments.rows or name in arguments.rows]
    other_sizes = sizes.table(images[0], folder, checks, arguments.rounds) if checks else ""
    aside = ThreadPoolExecutor(IDLE_GUESTS_AT_ONCE, initializer=os.nice, initargs=(LOWEST_PRIORITY,))

    def measure_afresh(column: int, row: Row) -> Sample:
        with guests.booted(images[column], folder, has_disk=row == guests.DISK_ROW) as guest:
            return Sample(guest.boot_ms) if row == guests.BOOT_ROW else guest.measure_idle(row)

    print(table.header(), flush=True)
    for row in chosen([guests.BOOT_ROW], arguments):
        take_turns(table, row, arguments.rounds, measure_afresh)
    idle_rows = chosen(guests.IDLE_ROWS, arguments)
    jobs = {(column, row): aside.submit(attempt, measure_afresh, column, row)
            for row in idle_rows for column in range(len(images))}
    time_guests(table, images, folder, arguments)

    def finish() -> str:
        for row in idle_rows:
            take_turns(table, row, 1, lambda column, _: jobs[column, row].result())
        manner = "with KVM" if guests.has_kvm() else "emulated, so only the ratios count"
        return f"On {guests.ARCH}, {manner}.\n\n{table.table()}\n\n{other_sizes}".strip()

    return finish


def run_memory(_: Path, arguments: argparse.Namespace) -> Finish:
    lines = []
    with subprocess.Popen([*peers.pinned(rows.BROKER_CORE), IN_MEMORY, *(arguments.rows or [])], stdout=subprocess.PIPE,
                          text=True) as program:
        for line in program.stdout or []:
            print(line, end="", flush=True)
            lines.append(line)
    if program.returncode != 0:
        raise OSError(f"{IN_MEMORY.name} ended with status {program.returncode}")
    return lambda: "".join(lines).strip()


def is_in_full(arguments: argparse.Namespace) -> bool:
    return not (arguments.rows or arguments.seconds or arguments.no_mosquitto or arguments.rounds < ROUNDS)


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return (f"Measured on {model[1] if model else guests.ARCH}, {len(os.sched_getaffinity(0))} cores, "
            f"with a load average of {os.getloadavg()[0]:.1f} at the start.")


def parse_arguments() -> argparse.Namespace:
    native_names = [row.name for row in NATIVE_ROWS]
    guest_names = [*(row.name for row in GUEST_ROWS), *sizes.CHECKS]
    names = list(dict.fromkeys([*native_names, *guest_names]))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--view", choices=VIEWS, help="only this one")
    parser.add_argument("--rows", nargs="+", metavar="ROW",
                        help=f"with --view, only these: {', '.join(names)}; `{IN_MEMORY.name} --help` lists its own")
    parser.add_argument("--peer", action="append", default=[], help=f"another native broker: {peers.PEER_FORMS}")
    parser.add_argument("--kernel", action="append", default=[], type=Path, help="another KeelMQ kernel, as a peer")
    parser.add_argument("--no-mosquitto", action="store_true", help="leave Mosquitto out")
    parser.add_argument("--dir", type=Path, help="a folder made by `keelmq init`, for its certificates")
    parser.add_argument("--seconds", type=int, help="of each run")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="of which the median is taken")
    arguments = parser.parse_args()

    known = native_names if arguments.view == "native" else guest_names
    if arguments.rows and not arguments.view:
        parser.error("--rows needs a --view")
    if arguments.view != "memory" and not set(arguments.rows or []) <= set(known):
        parser.error(f"the rows of that view are {', '.join(known)}")
    if arguments.rounds < 1:
        parser.error("--rounds takes a number above 0")
    try:
        arguments.peer = [peers.parse_peer(text) for text in arguments.peer]
    except ValueError as error:
        parser.error(str(error))
    return arguments


def prepare_folder(folder: Path, source: Path | None) -> None:
    if source:
        for file in [*source.glob("*.pem"), *source.glob("*.key")]:
            (folder / file.name).symlink_to(file.absolute())
    else:
        subprocess.run([BUILD / "keelmq", "init", folder, "--host", peers.LOOPBACK, "--host", BROKER], check=True,
                       stdout=subprocess.DEVNULL)


def run_views(folder: Path, arguments: argparse.Namespace) -> list[str]:
    """Returns those that failed. Each of the others is written as soon as it is whole."""
    machine = describe_machine()
    failed = []

    def start(view: str, run: Callable[[Path, argparse.Namespace], Finish]) -> Finish | None:
        if arguments.view not in (None, view):
            return None
        print(f"\n{view}:\n", flush=True)
        try:
            return run(folder, arguments)
        except rows.FAILURES as failure:
            failed.append(f"the {view} view failed: {rows.summary_of(failure)}")
            return None

    def write(view: str, finish: Finish | None) -> None:
        if finish and (text := finish()) and is_in_full(arguments):
            results.replace_section(PAGE, view, f"{machine}\n\n{text}")

    write("native", start("native", run_native))
    finish_guest = start("guest", run_guest)
    write("memory", start("memory", run_memory))
    write("guest", finish_guest)
    return failed


def main() -> None:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the brokers are stopped
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as temporary:
        prepare_folder(Path(temporary), arguments.dir)
        try:
            failed = run_views(Path(temporary), arguments)
        finally:
            guests.stop_all()
    if failed:
        raise OSError("; ".join(failed))


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.SubprocessError) as failure:
        sys.exit(f"bench: {failure}")
    except KeyboardInterrupt:
        sys.exit("bench: interrupted")
