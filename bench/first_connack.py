"""Knocks at the guest's plain port until a CONNACK comes, and prints the monotonic clock. Runs in its namespace."""

import contextlib
import socket
import sys
import time

from .rig import BROKER, CONNACK, CONNECT

KNOCK_INTERVAL_S = 0.01
ANSWER_TIMEOUT_S = 10
BOOT_TIMEOUT_S = 90


def is_answered(port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_connection((BROKER, port), KNOCK_INTERVAL_S) as link:
        link.settimeout(ANSWER_TIMEOUT_S)
        link.sendall(CONNECT)
        return link.recv(len(CONNACK)) == CONNACK
    return False


def main() -> None:
    print("knocking", flush=True)
    deadline = time.monotonic() + BOOT_TIMEOUT_S
    while (knocked_at := time.monotonic()) < deadline:
        if is_answered(int(sys.argv[1])):
            print(time.monotonic())
            return
        time.sleep(max(knocked_at + KNOCK_INTERVAL_S - time.monotonic(), 0))


if __name__ == "__main__":
    main()
