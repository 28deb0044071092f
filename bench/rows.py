"""The rows of the native and guest views, and what one run of `keelmq bench` says about a row."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .rig import BUILD

WINDOW = 512
RUN_TIMEOUT_S = 180

# The broker has the last core that we may use, and the generator the first.
GENERATOR_CORE, BROKER_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))

FAULTS = ("lost", "reordered", "duplicated", "damaged")

# What costs a run its figure, and does not end the others.
FAILURES = (OSError, ValueError, subprocess.SubprocessError)


@dataclass(frozen=True)
class Row:
    """Less is better, in every row. The words are completed with the fields of a Length."""

    name: str
    title: str
    words: str
    key: str = "broker_cpu_us"
    unit: str = "µs"

    @property
    def is_plain(self) -> bool:
        return "--plain" in self.words


@dataclass(frozen=True)
class Length:
    seconds: int = 0
    connections: int = 0
    window: int = WINDOW


def messages(name: str, title: str, words: str, key: str = "broker_cpu_us") -> Row:
    return Row(name, title, f"{words} --window {{window}} --seconds {{seconds}}", key)


MESSAGE_ROWS = (
    messages("flow", "1 pair, QoS 0, 64 B", "flow"),
    messages("pairs", "16 pairs, QoS 0, 64 B", "pairs --clients 16"),
    messages("qos1", "16 pairs, QoS 1, 64 B", "pairs --clients 16 --qos 1"),
    messages("fan-out", "1 to 100, QoS 0, 64 B", "fan-out --clients 100"),
    messages("fan-in", "100 to 1, QoS 0, 64 B", "fan-in --clients 100"),
    messages("large", "16 pairs, QoS 0, 1 KiB", "pairs --clients 16 --payload 1024"),
    messages("plain", "16 pairs, QoS 0, 64 B, plain", "pairs --clients 16 --plain"),
    messages("records", "16 pairs, QoS 0, 64 B, one message a record", "pairs --clients 16 --unbatched"),
)
LATENCY_ROWS = (
    messages("paced", "1 pair at 10,000 a second", "latency --rate 10000"),
    messages("p99", "p99 latency at 10,000 a second", "latency --rate 10000", "p99_us"),
)
FULL_ROW = Row("full", "Full connection", "handshakes --count {connections}")
HANDSHAKE_ROWS = (FULL_ROW, Row("resumed", "Resumed connection", "handshakes --count {connections} --resume"))
IDLE_ROW = Row("idle", "Memory per idle connection", "idle --clients 1500 --seconds 0", "broker_bytes", "B")


@dataclass
class Sample:
    """`value` is None if the run failed. `notes` are what a reader must know beside it."""

    value: float | None
    per_second: float | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Target:
    """A running broker. `prefix` precedes a command that is to reach it."""

    folder: Path
    host: str
    tls_port: int
    plain_port: int
    pid: int | None
    prefix: Sequence[str] = ()

    def bench_command(self, words: str) -> list[str]:
        port = self.plain_port if "--plain" in words else self.tls_port
        return [*self.prefix, str(BUILD / "keelmq"), "bench", *words.split(), "--json", "--dir", str(self.folder),
                "--host", self.host, "--port", str(port), *(["--pid", str(self.pid)] if self.pid else [])]


def summary_of(failure: Exception) -> str:
    """For a cell of a table. The whole of it goes to standard error."""
    print(f"bench: {failure}", file=sys.stderr)
    if isinstance(failure, subprocess.SubprocessError):
        return "timed out" if isinstance(failure, subprocess.TimeoutExpired) else "a command failed"
    return str(failure).partition("\n")[0].rstrip(":")


def measure(target: Target, row: Row, length: Length) -> Sample:
    command = target.bench_command(row.words.format_map(vars(length)))
    result = subprocess.run(command, capture_output=True, text=True, timeout=RUN_TIMEOUT_S)
    if not result.stdout:
        reason = re.sub(r"^keelmq: (\S+:\d+ )?|\.$", "", result.stderr.partition("\n")[0])
        if "--resume" in row.words and "gave up with the alert" in reason:
            reason = f"cannot resume with mutual TLS: {reason.partition(': ')[2]}"
        return Sample(None, notes=[reason])

    figures = json.loads(result.stdout)
    sample = Sample(figures.get(row.key), notes=[f"{figures[key]:,} {key}" for key in FAULTS if figures.get(key)])
    if "--resume" in row.words and figures["resumed"] < figures["connections"]:
        sample.notes.append(f"{figures['resumed']} of {figures['connections']} resumed")
    if row.key == "broker_cpu_us" and "--rate" not in row.words:
        sample.per_second = figures["per_second"]
        if not target.pid and sample.per_second:
            sample.value = 1e6 / sample.per_second
            sample.notes.append("elapsed time, not CPU")
    return sample
