"""The `keelmq` command, and the folder that `keelmq init` makes."""

import contextlib
import fcntl
import json
import os
import random
import socket
import ssl
import subprocess
import tempfile
import tomllib
from pathlib import Path

from .process import DEADLINE_S

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / "build"

# The table and key that give each listener's port.
LISTENERS = {"tls": ("tls", "port"), "plain": ("plain", "port"),
             "ws": ("websocket", "port"), "wss": ("websocket", "secure_port")}

# Below the range from which Linux picks the ports of outgoing connections.
TEST_PORTS = range(12000, 32000)

# A port is claimed by locking its byte of one file. A descriptor for each would soon pass what Paho's select() takes.
_claims = os.open(Path(tempfile.gettempdir()) / f"keelmq-test-ports-{os.getuid()}", os.O_RDWR | os.O_CREAT, 0o600)
_untried_ports = random.sample(TEST_PORTS, len(TEST_PORTS))


def free_port():
    """A port that nothing listens on, and that no other test process gets for as long as this one lives."""
    while _untried_ports:
        port = _untried_ports.pop()
        with contextlib.suppress(OSError), socket.socket() as probe:
            fcntl.lockf(_claims, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            probe.bind(("127.0.0.1", port))
            return port
    raise OSError("no free port")


def keelmq(*arguments, check=True, input="", **options):
    """Runs the tool to its end, and returns the CompletedProcess."""
    result = subprocess.run([BUILD / "keelmq", *map(str, arguments)], input=input, capture_output=True, text=True,
                            timeout=DEADLINE_S, **options)
    assert result.returncode == 0 or not check, result.stdout + result.stderr
    return result


def _merge(old, new):
    for key, value in new.items():
        if isinstance(value, dict):
            _merge(old.setdefault(key, {}), value)
        elif _holds_tables(value):
            old.setdefault(key, []).extend(value)
        else:
            old[key] = value


def _holds_tables(value):
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _toml_lines(table, prefix=""):
    for key, value in table.items():
        if not isinstance(value, dict) and not _holds_tables(value):
            yield f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
    for key, value in table.items():
        if isinstance(value, dict):
            yield f"[{prefix}{key}]\n"
            yield from _toml_lines(value, f"{prefix}{key}.")
        elif _holds_tables(value):
            for item in value:
                yield f"[[{prefix}{key}]]\n"
                yield from _toml_lines(item)


class Folder:
    """`ports` has a free port for each of LISTENERS, whether or not the settings turn it on."""

    def __init__(self, path, settings="", init_arguments=()):
        self.path = path
        self.config = path / "keelmq.toml"
        self.ports = {listener: free_port() for listener in LISTENERS}
        self._tls_contexts = {}
        keelmq("init", path, *init_arguments)
        self.configure(settings)

    def __truediv__(self, name):
        return self.path / name

    def configure(self, settings):
        """Lays TOML over keelmq.toml: keys replace those that are there, and [[tables]] are added."""
        config = tomllib.loads(self.config.read_text())
        _merge(config, tomllib.loads(settings))
        for listener, (table, key) in LISTENERS.items():
            config.setdefault(table, {})[key] = self.ports[listener]
        self.config.write_text("".join(_toml_lines(config)))

    def issue(self, name, *arguments):
        """Makes NAME.pem and NAME.key."""
        keelmq("cert", "issue", name, "--dir", self.path, *arguments)

    def add_user(self, name, password, *arguments):
        keelmq("user", "add", name, "--dir", self.path, *arguments, input=password + "\n")

    def pack(self):
        """The path of the configuration as a boot module."""
        blob = self / "keelmq.blob"
        keelmq("config", "pack", self.config, "-o", blob)
        return blob

    def new_tls_context(self, identity):
        """Trusts the folder's authority, and presents IDENTITY.pem, or no certificate for None."""
        context = ssl.create_default_context(cafile=self / "ca.pem")
        if identity:
            context.load_cert_chain(self / f"{identity}.pem", self / f"{identity}.key")
        return context

    def tls_context(self, identity):
        """As `new_tls_context`, but shared, so not to be changed."""
        if identity not in self._tls_contexts:
            self._tls_contexts[identity] = self.new_tls_context(identity)
        return self._tls_contexts[identity]
