"""QEMU's machine protocol, QMP."""

import json
import socket

from .process import DEADLINE_S


class Monitor:
    """Give `arguments` to QEMU, and use the rest once it runs."""

    def __init__(self, folder):
        self._path = folder / "qmp"
        self._stream = None
        self._events = []
        self.arguments = ["-qmp", f"unix:{self._path},server=on,wait=off"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._stream:
            self._stream.close()

    def _connect(self):
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(DEADLINE_S)
            link.connect(str(self._path))
            self._stream = link.makefile("rwb", buffering=0)
        self.execute("qmp_capabilities")

    def _receive(self):
        line = self._stream.readline()
        assert line, "QEMU has closed its monitor"
        message = json.loads(line)
        if "event" in message:
            self._events.append(message)
        return message

    def execute(self, command, **arguments):
        if not self._stream:
            self._connect()
        self._stream.write(json.dumps({"execute": command, "arguments": arguments}).encode())
        while "return" not in (message := self._receive()):
            assert "error" not in message, message
        return message["return"]

    def wait_for(self, event):
        """The data of the first such event since the first command."""
        while not (found := [message for message in self._events if message["event"] == event]):
            self._receive()
        return found[0].get("data")
