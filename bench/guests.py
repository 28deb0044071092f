"""The guest view: our kernel, and Linux with Mosquitto, each in the same QEMU on a TAP in a namespace of its own."""

import contextlib
import os
import platform
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.system.testbed.site import BRIDGE, Site, qemu_command

from . import linux_guest, peers
from .rig import BROKER, BUILD, NEARBY
from .rows import RUN_TIMEOUT_S, Row, Sample, Target

ARCH = platform.machine()
TLS_PORT, PLAIN_PORT = 8883, 1883
QEMU_MAC = "52:54:00:12:34:56"
NETWORK = f'[network]\nmode = "static"\naddress = "{BROKER}/24"\ngateway = "{NEARBY}"\n'

BOOT_ROW = Row("boot", "From QEMU's start to the first CONNACK", "", unit="ms")
DISK_ROW = Row("registered", "The same with a disk, and so a registry", "idle --clients 20000", unit="B")
IDLE_ROWS = (
    Row("idle", "Memory per idle connection", "idle --clients 20000", unit="B"),
    DISK_ROW,
    Row("subscribed", "With one subscription, and no disk", "idle --clients 2000 --subscription", unit="B"),
)
LINUX_IDLE_CONNECTIONS = 300  # it is slow to take them, and they are large enough to show
READINGS = 3  # of $SYS, 10 s apart: the first still has the reader's own handshake in it

# It fills the cache of TLS keys. The names that are measured must still be new to the registry.
WARM_UP = "idle --clients 300 --cert operator"
HOLD_S = 3600

MEMORY_TOPIC = "$SYS/broker/heap/current"

# Those of all threads, so that an interrupt ends them too.
running_qemus: list[subprocess.Popen[bytes]] = []
stopping = threading.Event()


def stop_all() -> None:
    stopping.set()
    for qemu in running_qemus:
        qemu.kill()


def has_kvm() -> bool:
    """/dev/kvm can be there on an x86 that cannot run guests."""
    can_run = ARCH != "x86_64" or re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text()) is not None
    return can_run and os.access("/dev/kvm", os.R_OK | os.W_OK)


@dataclass(frozen=True)
class Image:
    name: str
    kernel: Path
    initrd: Path
    is_linux: bool = False
    cpus: int = 1  # each with a queue of the network device
    memory_mib: int = 256

    def command(self) -> list[str]:
        words = qemu_command(ARCH, self.cpus, self.kernel, self.initrd, self.cpus, ",rss=on" if self.cpus > 1 else "")
        words[words.index("-m") + 1] = str(self.memory_mib)
        if has_kvm():
            words[words.index("-accel") + 1], words[words.index("-cpu") + 1] = "kvm", "host"
        console = "ttyS0" if ARCH == "x86_64" else "ttyAMA0"
        return [*words, *(["-append", f"console={console} quiet panic=-1 no_timer_check"] if self.is_linux else [])]


def our_image(folder: Path, name: str, kernel: Path) -> Image:
    config, blob = folder / "bench.toml", folder / "bench.blob"
    config.write_text(NETWORK + peers.KEELMQ.format(host=BROKER, tls_port=TLS_PORT, plain_port=PLAIN_PORT))
    subprocess.run([BUILD / "keelmq", "config", "pack", config, "-o", blob], check=True, stdout=subprocess.DEVNULL)
    return Image(name, kernel, blob)


def linux_image(folder: Path, mosquitto: Path) -> Image:
    config = peers.MOSQUITTO.format(dir="/etc", host=BROKER, tls_port=TLS_PORT, plain_port=PLAIN_PORT)
    initrd = folder / "bench.initrd"
    initrd.write_bytes(linux_guest.initrd(mosquitto, config, folder, BROKER))
    return Image(f"Linux + Mosquitto {peers.version_of(mosquitto)}", linux_guest.kernel(), initrd, is_linux=True)


@dataclass(frozen=True)
class Guest:
    image: Image
    qemu: subprocess.Popen[bytes]
    console: Path
    target: Target
    boot_ms: float

    def used_bytes(self) -> int:
        """All that the guest has allocated, but for a constant."""
        if self.image.is_linux:
            return -self.linux_free_bytes()
        return self.read_figures(MEMORY_TOPIC, READINGS)[-1]

    def read_figures(self, topics: str, count: int) -> list[int]:
        folder = self.target.folder
        lines = subprocess.run([*self.target.prefix, "mosquitto_sub", "-h", BROKER, "-p", str(TLS_PORT),
                                "--cafile", folder / "ca.pem", "--cert", folder / "operator.pem",
                                "--key", folder / "operator.key", "-t", topics, "-C", str(count),
                                "-W", str(RUN_TIMEOUT_S)],
                               check=True, stdout=subprocess.PIPE).stdout
        return [int(line) for line in lines.split()]

    def linux_free_bytes(self) -> int:
        assert self.qemu.stdin
        start = self.console.stat().st_size
        self.qemu.stdin.write(b"\n")
        deadline = time.monotonic() + RUN_TIMEOUT_S
        while not (found := re.search(rb"MemFree: +(\d+) kB", self.console.read_bytes()[start:])):
            if self.qemu.poll() is not None or time.monotonic() > deadline:
                raise OSError(f"{self.image.name} does not answer on its console")
            time.sleep(0.05)
        return int(found[1]) * 1024

    @contextlib.contextmanager
    def holding(self, words: str) -> Iterator[None]:
        with subprocess.Popen(self.target.bench_command(f"{words} --seconds {HOLD_S} --timeout 60"),
                              stdout=subprocess.PIPE) as holder:
            try:
                if not holder.stdout or not holder.stdout.readline():
                    raise OSError(f"{self.image.name} did not take the connections of `{words}`")
                yield
                if holder.poll() is not None:
                    raise OSError(f"{self.image.name} did not keep the connections of `{words}`")
            finally:
                holder.kill()

    def measure_idle(self, row: Row) -> Sample:
        words = row.words.split()
        count = LINUX_IDLE_CONNECTIONS if self.image.is_linux else int(words[2])
        with self.holding(WARM_UP):
            before = self.used_bytes()
            with self.holding(" ".join([*words[:2], str(count), *words[3:]])):
                return Sample((self.used_bytes() - before) / count, notes=[f"{count:,} connections"])


@contextlib.contextmanager
def empty_disk(folder: Path) -> Iterator[list[str]]:
    """QEMU's options for it."""
    with tempfile.TemporaryDirectory(dir=folder) as own_folder:
        path = Path(own_folder, "bench.disk")
        subprocess.run([BUILD / "keelmq", "disk", "create", path, "--size", "256M"], check=True,
                       stdout=subprocess.DEVNULL)
        yield ["-drive", f"file={path},format=raw,if=none,id=disk", "-device", "virtio-blk-pci,drive=disk"]


@contextlib.contextmanager
def booted(image: Image, folder: Path, has_disk: bool = False) -> Iterator[Guest]:
    with contextlib.ExitStack() as stack:
        command = [*image.command(), *(stack.enter_context(empty_disk(folder)) if has_disk else [])]
        site = stack.enter_context(Site(f"{NEARBY}/24", queues=image.cpus))
        site.ip(f"neighbour add {BROKER} lladdr {QEMU_MAC} dev {BRIDGE}")  # ARP would ask again only after a second
        knocker = stack.enter_context(subprocess.Popen(
            [*site.prefix, sys.executable, "-m", "bench.first_connack", str(PLAIN_PORT)], stdout=subprocess.PIPE))
        stack.callback(knocker.kill)
        assert knocker.stdout
        knocker.stdout.readline()

        console = folder / f"bench-console-{site.pid}.log"
        stack.callback(console.unlink)
        started_at = time.monotonic()
        qemu = stack.enter_context(subprocess.Popen([*site.prefix, *command], stdin=subprocess.PIPE, bufsize=0,
                                                    stdout=stack.enter_context(console.open("w"))))
        stack.callback(qemu.kill)
        running_qemus.append(qemu)
        if stopping.is_set():
            raise OSError("interrupted")
        answered_at = knocker.stdout.readline()
        if not answered_at:
            raise OSError(f"{image.name} did not start:\n{console.read_text(errors='replace')}")
        yield Guest(image, qemu, console, Target(folder, BROKER, TLS_PORT, PLAIN_PORT, qemu.pid, site.prefix),
                    (float(answered_at) - started_at) * 1000)
