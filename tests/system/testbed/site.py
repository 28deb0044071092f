"""Where the broker stands: a TAP device on a bridge. The bridge's own addresses are the router's."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from .namespace import Namespace

BRIDGE = "bridge0"
TAP = "broker0"

BOARDS = {"x86_64": ["-M", "q35", "-cpu", "max"],
          "aarch64": ["-M", "virt,gic-version=3", "-cpu", "max,pauth-impdef=on"]}


def qemu_command(arch: str, cpus: int, kernel: Path, blob: Path, queues: int = 1, options: str = "") -> list[str]:
    """`options` follow those of the network device. With several `queues`, the site must have as many."""
    multiqueue = f",mq=on,vectors={2 * queues + 2}" if queues > 1 else ""
    return [f"qemu-system-{arch}", *BOARDS[arch], "-nodefaults", "-no-reboot", "-accel", "tcg", "-smp", str(cpus),
            "-m", "256", "-display", "none", "-serial", "stdio", "-device", "virtio-rng-pci",
            "-netdev", f"tap,id=net0,ifname={TAP},script=no,downscript=no,queues={queues}",
            "-device", f"virtio-net-pci,netdev=net0,romfile={multiqueue}{options}",
            "-kernel", str(kernel), "-initrd", str(blob)]


class Site(Namespace):
    def __init__(self, *addresses: str, queues: int = 1, neighbour: Namespace | None = None) -> None:
        super().__init__(neighbour)
        # With a MAC of its own, the bridge does not take on a port's as those come and go.
        self.ip(f"link add {BRIDGE} address 02:00:00:00:00:01 type bridge", f"link set {BRIDGE} up",
                f"tuntap add {TAP} mode tap" + (" multi_queue" if queues > 1 else ""),
                f"link set {TAP} master {BRIDGE} up",
                *(f"address add {address} dev {BRIDGE}" for address in addresses))

    @contextlib.contextmanager
    def routed_host(self, ipv4: str, ipv6: str) -> Iterator[Namespace]:
        """A host that only the router can reach, on the devices `inner` (the router's) and `outer`."""
        with Namespace(self) as host:
            self.sysctl("ipv4/ip_forward", 1)
            self.sysctl("ipv6/conf/all/forwarding", 1)
            self.ip(f"link add inner type veth peer name outer netns {host.pid}", "link set inner up",
                    "address add 169.254.0.1/32 dev inner", "address add fe80::1/64 dev inner",
                    f"route add {ipv4} dev inner", f"route add {ipv6} dev inner")
            host.ip("link set outer up", f"address add {ipv4} dev outer", f"address add {ipv6} dev outer",
                    "route add default via 169.254.0.1 dev outer onlink", "route add ::/0 via fe80::1 dev outer")
            yield host


class DistantHost(Namespace):
    """A host on the site's own network, at the other end of link.py."""

    def __init__(self, site: Site, address: str) -> None:
        super().__init__(site)
        self._link = subprocess.Popen([*site.prefix, sys.executable, "-I", Path(__file__).with_name("link.py"),
                                       "near", "far"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        assert self._link.stdout and self._link.stdout.readline() == b"ready\n"
        site.ip(f"link set near master {BRIDGE} up", f"link set far netns {self.pid}")
        self.ip("link set far up", f"address add {address} dev far")

    def __exit__(self, *_: object) -> None:
        self._link.communicate()
        super().__exit__()

    def set_loss(self, chance: float, seed: int = 0) -> int:
        """Returns how many frames were lost since the last call."""
        assert self._link.stdin and self._link.stdout
        self._link.stdin.write(f"{chance} {seed}\n".encode())
        return int(self._link.stdout.readline())
