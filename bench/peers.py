"""The brokers of the native view, and the settings that they share.

Each has one thread, TCP_NODELAY, the same certificates and in-flight window, queues that hold every publisher's
window, no disk, and no line in its log for each connection.
"""

import contextlib
import re
import shlex
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from .rows import BROKER_CORE, GENERATOR_CORE, WINDOW, Target

LOOPBACK = "127.0.0.1"
START_TIMEOUT_S = 60

KEELMQ = f"""
[tls]
port = {{tls_port}}
cert = "server.pem"
key = "server.key"
client_ca = "ca.pem"

[plain]
enabled = true
port = {{plain_port}}
allow_from = ["{{host}}/24"]
auth = "anonymous"

[roles]
operators = ["operator"]
services = ["service"]

[[acl]]
who = "anonymous"
publish = ["#"]
subscribe = ["#"]

[limits]
receive_maximum = {WINDOW}

[log]
level = "warning"
"""

MOSQUITTO = f"""
user root
allow_anonymous true
connection_messages false
set_tcp_nodelay true
max_inflight_messages {WINDOW}
max_queued_messages 1000000

listener {{tls_port}} {{host}}
cafile {{dir}}/ca.pem
certfile {{dir}}/server.pem
keyfile {{dir}}/server.key
require_certificate true
use_identity_as_username true
ciphers_tls1.3 TLS_AES_128_GCM_SHA256

listener {{plain_port}} {{host}}
"""

FLASHMQ = """
thread_count 1
allow_anonymous true
log_level warning
rlimit_nofile 16384
max_qos_msg_pending_per_client 65535
max_qos_bytes_pending_per_client 268435456
client_max_write_buffer_size 268435456

listen {{
  protocol mqtt
  inet_protocol ip4
  inet4_bind_address {host}
  port {tls_port}
  fullchain {dir}/server.pem
  privkey {dir}/server.key
  client_verification_ca_file {dir}/ca.pem
  tcp_nodelay true
}}
listen {{
  protocol mqtt
  inet_protocol ip4
  inet4_bind_address {host}
  port {plain_port}
  tcp_nodelay true
}}
"""

# By how a program's name starts: what it is called, its configuration, and its arguments.
KNOWN = {
    "keelmq": ("KeelMQ", KEELMQ, "serve {config}"),
    "mosquitto": ("Mosquitto", MOSQUITTO, "-c {config}"),
    "flashmq": ("FlashMQ", FLASHMQ, "--config-file {config}"),
}

PEER_FORMS = """a path of keelmq, mosquitto or flashmq; or NAME=COMMAND, in which {dir}, {tls_port} and {plain_port}
are filled in; or NAME=HOST:TLS_PORT:PLAIN_PORT[:PID] for one that is running with the certificates of --dir"""


class Peer(Protocol):
    name: str

    def running(self, folder: Path) -> contextlib.AbstractContextManager[Target]: ...


def pinned(core: int) -> list[str]:
    return ["taskset", "--cpu-list", str(core)]


def free_ports() -> tuple[int, int]:
    with socket.create_server((LOOPBACK, 0)) as first, socket.create_server((LOOPBACK, 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@dataclass
class Program:
    """Is started afresh for each run."""

    name: str
    command: str
    config: str = ""

    @contextlib.contextmanager
    def running(self, folder: Path) -> Iterator[Target]:
        tls_port, plain_port = free_ports()
        config, log = folder / "bench.toml", folder / "bench.log"
        values = {"dir": folder, "host": LOOPBACK, "tls_port": tls_port, "plain_port": plain_port, "config": config}
        config.write_text(self.config.format_map(values))
        command = [*pinned(BROKER_CORE), *(word.format_map(values) for word in shlex.split(self.command))]
        with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as broker:
            try:
                deadline = time.monotonic() + START_TIMEOUT_S
                while not is_listening(plain_port):
                    if broker.poll() is not None or time.monotonic() > deadline:
                        raise OSError(f"{self.name} did not start:\n{log.read_text()}")
                    time.sleep(0.01)
                yield Target(folder, LOOPBACK, tls_port, plain_port, broker.pid, pinned(GENERATOR_CORE))
            finally:
                broker.kill()


@dataclass
class Address:
    name: str
    host: str
    tls_port: int
    plain_port: int
    pid: int | None

    @contextlib.contextmanager
    def running(self, folder: Path) -> Iterator[Target]:
        yield Target(folder, self.host, self.tls_port, self.plain_port, self.pid, pinned(GENERATOR_CORE))


def version_of(path: Path) -> str:
    flag = "-h" if path.name.startswith("mosquitto") else "--version"
    found = re.search(r"\d+\.\d+\.\d+", subprocess.run([path, flag], capture_output=True, text=True).stdout)
    return found[0] if found else ""


def parse_peer(text: str) -> Peer:
    if address := re.fullmatch(r"([^=]+)=(\S+?):(\d+):(\d+)(?::(\d+))?", text):
        name, host, tls_port, plain_port, pid = address.groups()
        return Address(name, host.strip("[]"), int(tls_port), int(plain_port), int(pid) if pid else None)
    if "=" in text:
        return Program(*text.split("=", 1))
    path = Path(text).absolute()
    for start, (name, config, arguments) in KNOWN.items():
        if path.name.startswith(start) and path.is_file():
            label = path.name if start == "keelmq" and path.name != start else f"{name} {version_of(path)}"
            return Program(label, f"{shlex.quote(str(path))} {arguments}", config)
    raise ValueError(f"`{text}` is no peer. Give {PEER_FORMS}.")
