"""QEMU's stub for GDB, which shows a guest's registers and physical memory without the guest's help."""

import re
import socket
from xml.etree import ElementTree

from .process import DEADLINE_S

READ_SIZE = 2048


class Debugger:
    """Give `arguments` to QEMU. The guest stands still for the length of a `with` block."""

    def __init__(self, folder):
        self._path = folder / "gdb"
        self.arguments = ["-gdb", f"unix:{self._path},server=on,wait=off"]

    def __enter__(self):
        self._link = socket.socket(socket.AF_UNIX)
        self._link.settimeout(DEADLINE_S)
        self._link.connect(str(self._path))
        self._unread = b""
        assert self._ask("Qqemu.PhyMemMode:1") == "OK"
        self._numbers = self._number_registers()
        return self

    def __exit__(self, *_):
        with self._link:
            self._ask("D")

    def _receive(self):
        while not (packet := re.search(rb"\$([^#]*)#..", self._unread)):
            more = self._link.recv(1 << 16)
            assert more, "QEMU has closed its stub"
            self._unread += more
        self._unread = self._unread[packet.end():]
        self._link.sendall(b"+")
        return packet[1].decode()

    def _ask(self, request):
        self._link.sendall(f"${request}#{sum(request.encode()) % 256:02x}".encode())
        while (reply := self._receive()).startswith("T"):
            pass  # it only says that the guest has stopped
        return reply

    def _read_document(self, name):
        text = ""
        while (part := self._ask(f"qXfer:features:read:{name}:{len(text):x},{READ_SIZE:x}"))[0] == "m":
            text += unescape(part[1:])
        return text + unescape(part[1:])

    def _number_registers(self):
        numbers, number = {}, -1
        for name in re.findall(r'href="(.*?)"', self._read_document("target.xml")):
            for register in ElementTree.fromstring(self._read_document(name)).iter("reg"):
                number = int(register.get("regnum", number + 1))
                numbers[register.get("name").lower().removesuffix("_el1")] = number
        return numbers

    def register(self, core, name):
        """`name` is in lower case, and without _el1."""
        assert self._ask(f"Hg{core + 1:x}") == "OK"
        return int.from_bytes(bytes.fromhex(self._ask(f"p{self._numbers[name]:x}")), "little")

    def read(self, address, size):
        return b"".join(bytes.fromhex(self._ask(f"m{start:x},{min(READ_SIZE, address + size - start):x}"))
                        for start in range(address, address + size, READ_SIZE))


def unescape(text):
    return re.sub("}(.)", lambda escaped: chr(ord(escaped[1]) ^ 0x20), text)
