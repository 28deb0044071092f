"""The store's figures: durable messages a second, backup steps, discard, and boot time.

Run it with `make bench-storage`. docs/storage-figures.md has the method.
"""

import argparse
import concurrent.futures
import contextlib
import json
import os
import shutil
import signal
import socket
import sqlite3
import ssl
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build"
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
TIMEOUT_S = 120

CONFIG = """
[tls]
port = {tls_port}
cert = "server.pem"
key = "server.key"
client_ca = "ca.pem"

[plain]
enabled = true
port = {port}
allow_from = ["127.0.0.0/8", "10.0.2.0/24"]
auth = "anonymous"
persistent_sessions = true

[limits.plain]
queue_messages = 0
queue_bytes = 0

[[acl]]
who = "*"
publish = ["#"]
subscribe = ["#"]

[storage]
backup_interval_s = 0

[telemetry]
filters = ["log"]
max_age_s = {max_age_s}
"""

SESSIONS = 100
PUBLISHERS = 4
BATCH = 500  # a publisher has two in flight
PAYLOAD_SIZE = 64
RECORD_SIZE = 32 * KIB
RECORDS_PER_BATCH = 16
BOOTS = 5
EXPIRY_S = 10
SHARES = 64


def packet(first_byte: int, body: bytes) -> bytes:
    size, length = len(body), b""
    while size >= 0x80:
        size, length = size >> 7, length + bytes([size & 0x7F | 0x80])
    return bytes([first_byte]) + length + bytes([size]) + body


def text(value: str) -> bytes:
    return len(value).to_bytes(2, "big") + value.encode()


class Client:
    """MQTT 3.1.1, in which a refusal closes the connection. So every PUBACK is a promise."""

    def __init__(self, port: int, session: str = "", tls: ssl.SSLContext | None = None) -> None:
        self.link = socket.create_connection(("127.0.0.1", port), TIMEOUT_S)
        self.link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.link = tls.wrap_socket(self.link, server_hostname="localhost")
        self.link.sendall(packet(0x10, text("MQTT") + bytes([4, 0 if session else 2, 0, 0]) + text(session)))
        self.expect(packet(0x20, bytes(2)))

    def expect(self, answer: bytes) -> None:
        received = b""
        while len(received) < len(answer) and (more := self.link.recv(len(answer) - len(received))):
            received += more
        if received != answer:
            raise RuntimeError(f"the broker answered {received[:16]!r}, and not {answer[:16]!r}")

    def subscribe(self, topic: str) -> None:
        self.link.sendall(packet(0x82, b"\0\1" + text(topic) + b"\1"))
        self.expect(packet(0x90, b"\0\1\1"))

    def publish(self, topics: list[str], size: int, batches: int) -> None:
        """A batch has a QoS 1 message for each of `topics`. Returns when all are acknowledged."""
        ids = [[(half * len(topics) + i + 1).to_bytes(2, "big") for i in range(len(topics))] for half in range(2)]
        sent = [b"".join(packet(0x32, text(topic) + packet_id + bytes(size)) for topic, packet_id in zip(topics, half))
                for half in ids]
        answers = [b"".join(packet(0x40, packet_id) for packet_id in half) for half in ids]
        for batch in range(batches + 1):
            if batch < batches:
                self.link.sendall(sent[batch % 2])
            if batch > 0:
                self.expect(answers[(batch - 1) % 2])

    def log(self, size: int) -> None:
        self.publish(["log"] * RECORDS_PER_BATCH, RECORD_SIZE, size // (RECORDS_PER_BATCH * RECORD_SIZE))


def keelmq(*arguments: object) -> str:
    return subprocess.check_output([BUILD / "keelmq", *map(str, arguments)], text=True)


def free_ports() -> list[int]:
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        return [one.getsockname()[1], other.getsockname()[1]]


@dataclass
class Bench:
    folder: Path
    options: argparse.Namespace

    @contextlib.contextmanager
    def disk(self, size_mib: int, shares: int, needs: int) -> Iterator[Path]:
        """It is sparse, and will take about `needs` bytes."""
        path = self.folder / "disk"
        if shutil.disk_usage(self.folder).free < 2 * needs:
            raise SystemExit(f"{self.folder} needs {2 * needs // MIB} MiB free. Choose another with --dir.")
        keelmq("disk", "create", path, "--size", f"{size_mib}M", "--telemetry-shares", shares)
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    @contextlib.contextmanager
    def broker(self, command: str, *arguments: object, max_age_s: int = 0) -> Iterator[int]:
        """Yields its port, and kills it at the end: what was acknowledged needs no orderly stop."""
        port, tls_port = free_ports()
        config = self.folder / "keelmq.toml"
        config.write_text(CONFIG.format(port=port, tls_port=tls_port, max_age_s=max_age_s))
        words = [str(word) for word in (BUILD / "keelmq", command, config, *arguments)]
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                if not any(line.startswith("KEELMQ READY") for line in process.stdout):
                    raise RuntimeError(f"keelmq {command} did not start")
                threading.Thread(target=process.stdout.read, daemon=True).start()
                yield port
            finally:
                process.send_signal(signal.SIGKILL if command == "serve" else signal.SIGTERM)

    def flushes_per_s(self) -> float:
        with tempfile.TemporaryFile(dir=self.folder) as file:
            count, start = 0, time.monotonic()
            while time.monotonic() - start < 2:
                os.pwrite(file.fileno(), os.urandom(4 * KIB), 0)
                os.fdatasync(file.fileno())
                count += 1
            return count / (time.monotonic() - start)

    def queue_messages(self, disk: Path) -> tuple[int, float]:
        """How many were acknowledged, and in how many seconds."""
        topics = [f"queue/{i % SESSIONS}" for i in range(BATCH)]
        batches = max(self.options.messages // (PUBLISHERS * BATCH), 1)
        with self.broker("serve", "--disk", disk) as port, concurrent.futures.ThreadPoolExecutor(PUBLISHERS) as pool:
            for topic in topics[:SESSIONS]:
                sleeper = Client(port, topic)
                sleeper.subscribe(topic)
                sleeper.link.close()
            publishers = [Client(port) for _ in range(PUBLISHERS)]
            start = time.monotonic()
            for sent in [pool.submit(client.publish, topics, PAYLOAD_SIZE, batches) for client in publishers]:
                sent.result()
            return batches * PUBLISHERS * BATCH, time.monotonic() - start

    def queued_rows(self, disk: Path) -> int:
        export = self.folder / "state.db"
        keelmq("disk", "export", disk, "-o", export)
        with contextlib.closing(sqlite3.connect(export)) as database:
            count: int = database.execute("SELECT count(*) FROM queue").fetchone()[0]
        export.unlink()
        return count

    def queue_disk(self) -> contextlib.AbstractContextManager[Path]:
        database_size = self.options.messages * 400
        return self.disk(256 + 5 * database_size // MIB, 1, 2 * database_size)

    def rate(self) -> None:
        flushes = self.flushes_per_s()
        with self.queue_disk() as disk:
            count, seconds = self.queue_messages(disk)
            if (rows := self.queued_rows(disk)) != count:
                raise RuntimeError(f"{count} messages were acknowledged, and the disk holds {rows}")
        print(f"durable QoS 1 to {SESSIONS} offline sessions: {count / seconds:,.0f} messages/s "
              f"({count:,} of {PAYLOAD_SIZE} bytes, all found on the disk); the disk does {flushes:,.0f} flushes/s")

    def backup(self) -> None:
        with self.queue_disk() as disk:
            self.queue_messages(disk)
            steps_us = subprocess.check_output([BUILD / "host/bench/backup_steps", disk]).split()
            size = json.loads(keelmq("disk", "info", disk, "--json"))["database_used_bytes"]
        steps_ms = sorted(int(us) / 1000 for us in steps_us)
        print(f"backup of {size / MIB:.0f} MiB in {len(steps_ms)} steps: longest {steps_ms[-1]:.2f} ms, "
              f"99th percentile {steps_ms[len(steps_ms) * 99 // 100]:.2f} ms, "
              f"median {statistics.median(steps_ms):.2f} ms")

    def discard(self) -> None:
        logged = 64 * MIB
        image = self.folder / "disk.qcow2"
        with self.disk(512, 2, logged) as disk:
            subprocess.run(["qemu-img", "convert", "-O", "qcow2", disk, image], check=True)

        def allocated() -> int:
            return image.stat().st_blocks * 512

        empty = allocated()
        drive = ["-drive", f"if=none,id=disk,format=qcow2,discard=unmap,file={image}",
                 "-device", "virtio-blk-pci,drive=disk"]
        with self.broker("vm", "--", *drive, max_age_s=EXPIRY_S) as port:
            Client(port).log(logged)
            sizes = [allocated()]
            while len(sizes) < TIMEOUT_S and (len(sizes) < EXPIRY_S + 4 or sizes[-1] != sizes[-3]):
                time.sleep(1)
                sizes.append(allocated())
        image.unlink()
        print(f"qcow2 file: {empty / MIB:.1f} MiB empty, {sizes[0] / MIB:.1f} MiB after {logged // MIB} MiB "
              f"of telemetry, {sizes[-1] / MIB:.1f} MiB {len(sizes) - 1} s later (max_age_s = {EXPIRY_S})")

    def boot_ms(self, command: str, disk: Path) -> float:
        start = time.monotonic()
        with self.broker(command, "--disk", disk) as port:
            Client(port).publish(["log"], PAYLOAD_SIZE, 1)
            return (time.monotonic() - start) * 1000

    def boot(self) -> None:
        for region in (GIB, 100 * GIB):
            logged = int(region * self.options.fill_percent / 100)
            with self.disk(region // MIB * (SHARES + 4) // SHARES + 64, SHARES, logged) as disk:
                with self.broker("serve", "--disk", disk) as port:
                    Client(port).log(logged)
                layout = json.loads(keelmq("disk", "info", disk, "--json"))
                serve, guest = (statistics.median(self.boot_ms(command, disk) for _ in range(BOOTS))
                                for command in ("serve", "vm"))
            print(f"boot with a telemetry region of {layout['telemetry_capacity_bytes'] / GIB:.0f} GiB that holds "
                  f"{layout['telemetry_used_bytes'] // MIB} MiB: guest {guest:.0f} ms, process {serve:.0f} ms")


FIGURES = {"rate": Bench.rate, "backup": Bench.backup, "discard": Bench.discard, "boot": Bench.boot}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=FIGURES, action="append", help="measure this figure; repeat it")
    parser.add_argument("--dir", type=Path, default=BUILD, help="a folder on the disk to measure (default: build)")
    parser.add_argument("--messages", type=int, default=500_000, help="queued for rate and backup (default: 500000)")
    parser.add_argument("--fill-percent", type=float, default=2, help="of each telemetry region, for boot (default: 2)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.dir) as folder:
        keelmq("init", folder)
        for name in options.only or FIGURES:
            FIGURES[name](Bench(Path(folder), options))


if __name__ == "__main__":
    main()
