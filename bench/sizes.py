"""Our kernel alone, in guests of other sizes: with more vCPUs, and with the least memory."""

import dataclasses
import statistics
from collections.abc import Callable
from pathlib import Path

from . import guests, results, rows
from .guests import Image
from .rows import Row

SPREAD_CPUS, SPREAD_CONNECTIONS = 4, 400
RATE_CONNECTIONS = 150
SMALL_MEMORY_MIB = 32
LARGE_ROW = Row("small", "", "flow --payload 2000000 --qos 1 --count 1 --window 1", "delivered")


def connect_many(guest: guests.Guest, count: int) -> float:
    """Returns the rate."""
    sample = rows.measure(guest.target, rows.FULL_ROW, rows.Length(connections=count))
    if not sample.per_second:
        raise OSError("; ".join(sample.notes))
    return sample.per_second


def spread(image: Image, folder: Path, _: int) -> str:
    with guests.booted(dataclasses.replace(image, cpus=SPREAD_CPUS), folder) as guest:
        connect_many(guest, SPREAD_CONNECTIONS)
        counts = guest.read_figures("$SYS/broker/cores/handshakes/+", SPREAD_CPUS)
    return ", ".join(map(str, counts))


def speed_up(image: Image, folder: Path, rounds: int) -> str:
    with guests.booted(image, folder) as one, guests.booted(dataclasses.replace(image, cpus=2), folder) as two:
        rates = [[connect_many(guest, RATE_CONNECTIONS) for guest in (one, two)] for _ in range(rounds)]
    slow, fast = (statistics.median(pair[column] for pair in rates) for column in (0, 1))
    return f"{results.rate(slow)} and {results.rate(fast)}: {results.figure(fast / slow)}×"


def large_message(image: Image, folder: Path, _: int) -> str:
    with guests.booted(dataclasses.replace(image, memory_mib=SMALL_MEMORY_MIB), folder, has_disk=True) as guest:
        sample = rows.measure(guest.target, LARGE_ROW, rows.Length())
    return "delivered whole" if sample.value == 1 and not sample.notes else f"**failed**: {'; '.join(sample.notes)}"


CHECKS: dict[str, tuple[str, Callable[[Image, Path, int], str]]] = {
    "spread": (f"Handshakes on each of {SPREAD_CPUS} vCPUs, with a queue for each and RSS", spread),
    "cores": ("Full connections with 1 vCPU and with 2, which share the host with the generator", speed_up),
    "small": (f"A 2 MB message at QoS 1, with {SMALL_MEMORY_MIB} MiB of RAM, one vCPU and a disk", large_message),
}


def table(image: Image, folder: Path, names: list[str], rounds: int) -> str:
    lines = [results.table_line("KeelMQ in other sizes", "Result"), results.table_line("---", "---")]
    print(*lines, sep="\n")
    for name in names:
        title, check = CHECKS[name]
        try:
            outcome = check(image, folder, rounds)
        except rows.FAILURES as failure:
            outcome = f"**failed**: {rows.summary_of(failure)}"
        lines.append(results.table_line(title, outcome))
        print(lines[-1], flush=True)
    print()
    return "\n".join(lines)
