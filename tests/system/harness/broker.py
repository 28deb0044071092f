"""A running broker: `keelmq serve` under sanitizers, or a kernel in QEMU."""

import os
import re
import socket
from dataclasses import dataclass
from pathlib import Path

from . import links
from .client import Client
from .folder import BUILD
from .process import DEADLINE_S, Process, await_files

BOOT_DEADLINE_S = 2 * DEADLINE_S
FAULT_REPORT = re.compile(r"Sanitizer|runtime error:|assertion failed|\bpanic\b", re.IGNORECASE)

# Settings that let anyone do anything without TLS, which spares an emulated CPU in tests that are not about TLS.
OPEN_PLAIN = """
[plain]
enabled = true
allow_from = ["127.0.0.0/8", "10.0.2.0/24"]
auth = "anonymous"
persistent_sessions = true

[[acl]]
who = "anonymous"
publish = ["#"]
subscribe = ["#"]
"""


@dataclass(frozen=True)
class Target:
    arch: str | None  # None is the Linux process
    cpus: int

    def __str__(self):
        return f"{self.arch}-{self.cpus}cpu" if self.arch else "serve"

    @property
    def client_address(self):
        """Where the broker sees the tests' connections come from."""
        return "10.0.2.2" if self.arch else "127.0.0.1"

    def command(self, config):
        if self.arch:
            return [BUILD / "keelmq", "vm", config, "--arch", self.arch, "--cpus", self.cpus]
        return [BUILD / "asan/keelmq", "serve", config, "--threads", self.cpus]


SERVE = Target(None, 3)
GUESTS = (Target("x86_64", 1), Target("aarch64", 1))
SMP_GUESTS = (Target("x86_64", 4), Target("aarch64", 4))
DEFAULT_TARGETS = (SERVE, *GUESTS)
ALL_TARGETS = (*DEFAULT_TARGETS, *SMP_GUESTS)


class Broker(Process):
    """Any command that serves `folder` at `host`, such as QEMU with arguments of the test's own.

    Leaving a `with` block stops it, and checks that it ended well.
    """

    def __init__(self, command, folder, host="127.0.0.1", target=None, ready="^KEELMQ READY", **options):
        super().__init__(command, **options)
        self.folder = folder
        self.host = host
        self.target = target
        self._clients = []
        try:
            if ready:
                self.wait_for(ready, BOOT_DEADLINE_S)
        except BaseException:
            self.close()
            raise

    @classmethod
    def start(cls, target, folder, mem_mib=None, arguments=(), prefix=(), **options):
        """`arguments` follow the command: ["--tap", "tap0"], or ["--", ...] for QEMU. `prefix` precedes it."""
        memory = ["--mem", mem_mib] if mem_mib else []
        return cls([*prefix, *target.command(folder.config), *memory, *arguments], folder, target=target, **options)

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            self.close()

    def stop(self):
        """Clients are still connected when it stops, so that what they hold is checked for leaks too."""
        try:
            status = self.interrupt()
        finally:
            self.close_clients()
        assert not FAULT_REPORT.search(self.output), f"{self} reported a fault"
        assert status == 0, f"{self} ended with status {status}"

    def kill(self):
        """As a crash would. Returns once its children, such as QEMU, have let go of their ports and files too."""
        lists = Path(f"/proc/{self.popen.pid}/task").glob("*/children")
        children = [os.pidfd_open(int(pid)) for file in lists for pid in file.read_text().split()]
        self.close()
        for child in children:
            assert await_files(child), f"{self} has left a child behind"
            os.close(child)
        assert not FAULT_REPORT.search(self.output), f"{self} reported a fault"

    def adopt(self, client):
        """Returns `client`, and closes it when the test ends."""
        self._clients.append(client)
        return client

    def close_clients(self):
        while self._clients:
            self._clients.pop().close()

    def tcp(self, listener="tls", receive_buffer=None):
        """A socket on which nothing has been sent."""
        link = self.adopt(socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET))
        link.settimeout(DEADLINE_S)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if receive_buffer:
            link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        link.connect((self.host, self.folder.ports[listener]))
        return link

    def open(self, identity="service", listener="tls", version=5, *, context=None, preamble=b"",
             subprotocol="mqtt", receive_buffer=None):
        """A client that has yet to send CONNECT. `identity` names its certificate, and `preamble` precedes all else."""
        link = self.tcp(listener, receive_buffer)
        link.sendall(preamble)
        if listener in ("tls", "wss"):
            context = context or self.folder.tls_context(identity)
            link = self.adopt(context.wrap_socket(link, server_hostname="localhost"))
        if listener in ("ws", "wss"):
            link = links.WebSocket(link, subprotocol)
        return Client(link, version)

    def connect(self, identity="service", listener="tls", version=5, **fields):
        """A client that has been accepted. `fields` are those of packets.connect."""
        return self.open(identity, listener, version).connect(**fields)
