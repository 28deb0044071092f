"""Boots an ISO from the page on both architectures, and passes a message through it over mutual TLS.

Prints a port for the ISO to serve on. Then reads three lines: the ISO, the page's folder, and its fingerprint.
"""

import sys
from pathlib import Path

from harness import Folder, free_port, mosquitto
from harness.iso import BIOS, MODES, Machine


class PageFolder(Folder):
    def __init__(self, path, port):
        self.path = path
        self.ports = {"tls": port}


def check(mode, iso, folder, fingerprint):
    with Machine(mode, folder, "--iso", iso) as machine:
        machine.choose("\r")
        machine.wait_for(f"^config: fingerprint {fingerprint}")
        machine.wait_for("^KEELMQ READY")
        subscriber = mosquitto.Subscriber(machine, "-t", "devices/#", "-C", "1")
        assert mosquitto.publish(machine, "-t", "devices/device-1/x", "-m", "stranger", identity="stranger",
                                 check=False).returncode != 0
        mosquitto.publish(machine, "-t", "devices/device-1/x", "-m", "hello", "-q", "1", identity="device-1")
        assert subscriber.messages() == ["hello"]
    print(mode.arch, flush=True)


def main():
    port = free_port()
    print(port, flush=True)
    iso, path, fingerprint = sys.stdin.read().splitlines()
    for mode in (BIOS, MODES[-1]):
        check(mode, iso, PageFolder(Path(path), port), fingerprint)


main()
