"""A network namespace that lasts as long as a child process does."""

import os
import socket
import subprocess
import sys
from typing import Self

COMMAND_TIMEOUT_S = 60
IS_ROOT = os.geteuid() == 0
SYSTEM_PATH = f"PATH={os.environ['PATH']}:/usr/sbin:/sbin"

# A socket stays in the namespace in which it was made, whoever holds it.
MAKE_SOCKET = """import socket, sys
made = socket.socket(*map(int, sys.argv[1:]))
socket.send_fds(socket.socket(fileno=0), [b"."], [made.fileno()])"""


class Namespace:
    """Without root it needs a user namespace too. Those that share a `neighbour`'s can be joined by devices."""

    def __init__(self, neighbour: "Namespace | None" = None) -> None:
        unshare = ["unshare", "-n" if IS_ROOT or neighbour else "-rn"]
        self._holder = subprocess.Popen([*(neighbour.prefix if neighbour else []), *unshare, "cat"],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        assert self._holder.stdin and self._holder.stdout
        self._holder.stdin.write(b".")
        if not self._holder.stdout.read(1):
            raise OSError("cannot make a network namespace; that needs root, or unprivileged user namespaces")
        self.pid = self._holder.pid
        user = [] if IS_ROOT else ["--user", "--preserve-credentials"]
        self.prefix: list[str] = ["nsenter", f"--target={self.pid}", "--net", *user, "env", SYSTEM_PATH]
        self.sysctl("ipv6/conf/default/accept_dad", 0)
        self.ip("link set lo up")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._holder.communicate()

    def run(self, *command: str, text: str = "") -> str:
        result = subprocess.run([*self.prefix, *command], input=text, capture_output=True, text=True,
                                timeout=COMMAND_TIMEOUT_S)
        if result.returncode != 0:
            raise OSError(f"{' '.join(command)} failed: {result.stdout}{result.stderr}")
        return result.stdout

    def ip(self, *lines: str) -> str:
        return self.run("ip", "-batch", "-", text="".join(f"{line}\n" for line in lines))

    def sysctl(self, name: str, value: int) -> None:
        self.run("tee", f"/proc/sys/net/{name}", text=str(value))

    def socket(self, family: int = socket.AF_INET, kind: int = socket.SOCK_STREAM) -> socket.socket:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            subprocess.run([*self.prefix, sys.executable, "-IS", "-c", MAKE_SOCKET, f"{family:d}", f"{kind:d}"],
                           stdin=theirs.fileno(), check=True, timeout=COMMAND_TIMEOUT_S)
            return socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])
