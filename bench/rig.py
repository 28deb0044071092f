"""A broker on a TAP device, for the benchmarks that measure its own TCP."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.system.testbed.site import TAP, Site, qemu_command

BUILD = Path(__file__).resolve().parents[1] / "build"

NEARBY, BROKER = "192.0.2.1", "192.0.2.2"
CONFIG = f"""
[network]
mode = "static"
address = "{BROKER}/24"
gateway = "{NEARBY}"

[tls]
cert = "server.pem"
key = "server.key"
client_ca = "ca.pem"

[plain]
enabled = true
allow_from = ["192.0.2.0/24"]
auth = "anonymous"

[[acl]]
who = "*"
publish = ["#"]
subscribe = ["#"]
"""

# MQTT 3.1.1: a clean session with no client id.
CONNECT, CONNACK = b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00", b"\x20\x02\x00\x00"


@contextlib.contextmanager
def running_broker(site: Site, arch: str | None) -> Iterator[Path]:
    """Yields the folder with its certificates."""
    with tempfile.TemporaryDirectory() as temporary:
        config = Path(temporary) / "broker/keelmq.toml"
        blob = config.with_suffix(".blob")
        subprocess.run([BUILD / "keelmq", "init", config.parent], check=True, stdout=subprocess.DEVNULL)
        config.write_text(CONFIG)
        subprocess.run([BUILD / "keelmq", "config", "pack", config, "-o", blob], check=True, stdout=subprocess.DEVNULL)
        command = [str(BUILD / "keelmq"), "serve", str(config), "--tap", TAP, "--threads", "1"]
        if arch:
            command = qemu_command(arch, 1, BUILD / f"kernel-{arch}", blob)
        with subprocess.Popen([*site.prefix, *command], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as broker:
            try:
                if not any(line.startswith(b"KEELMQ READY") for line in broker.stdout or []):
                    raise OSError("the broker did not start")
                yield config.parent
            finally:
                broker.kill()
