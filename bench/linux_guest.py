"""Linux and Mosquitto as a guest: Debian's cloud kernel, BusyBox, and this computer's Mosquitto with its libraries.

The kernel's and BusyBox's packages are unpacked into the cache, and not installed.
"""

import lzma
import os
import re
import stat
import struct
import subprocess
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("KEELMQ_CACHE") or Path.home() / ".cache/keelmq") / "linux-guest"

# Kernels differ in which are built in, and in which of the first two needs the other.
MODULES = ("virtio", "virtio_ring", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci", "failover",
           "net_failover", "virtio_net", "rng-core", "virtio-rng")

# Each line on the console is answered with the free memory.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
for module in /modules/*; do insmod $module 2>/dev/null || later="$later $module"; done
for module in $later; do insmod $module; done
ip address add {address}/24 dev eth0
ip link set eth0 up
ulimit -n 100000
/bin/mosquitto -c /etc/mosquitto.conf &
while read -r line; do grep MemFree /proc/meminfo; done
"""

LZ4_MAGIC = b"\x02\x21\x4c\x18"


def output_of(*command: str | Path, cwd: str | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def unpacked_packages() -> Path:
    if not CACHE.exists():
        CACHE.parent.mkdir(parents=True, exist_ok=True)
        arch = output_of("dpkg", "--print-architecture").strip()
        needs = re.findall(r"Depends: (linux-image\S+)", output_of("apt-cache", "depends", f"linux-image-cloud-{arch}"))
        with tempfile.TemporaryDirectory(dir=CACHE.parent) as work:
            output_of("apt-get", "-qq", "download", needs[0], "busybox-static", cwd=work)
            for package in Path(work).glob("*.deb"):
                output_of("dpkg-deb", "--extract", package, "root", cwd=work)
            Path(work, "root").rename(CACHE)
    return CACHE


def kernel() -> Path:
    """Without its compression, where QEMU can boot that, since ours has none to undo either."""
    packed = next(unpacked_packages().glob("boot/vmlinuz-*"))
    plain = packed.with_name("vmlinux")
    if not plain.exists():
        image = packed.read_bytes()
        offset, size = struct.unpack_from("<II", image, 0x248)  # the x86 boot protocol's payload
        payload = image[(image[0x1f1] + 1) * 512 + offset:][:size - 4]
        if not payload.startswith(LZ4_MAGIC):
            return packed
        plain.write_bytes(subprocess.run(["lz4", "-dc"], input=payload, check=True, stdout=subprocess.PIPE).stdout)
    return plain


def cpio_entry(name: str, mode: int, contents: bytes = b"") -> bytes:
    fields = (0, mode, 0, 0, 1, 0, len(contents), 0, 0, 0, 0, len(name) + 1, 0)
    head = ("070701" + "".join(f"{field:08x}" for field in fields) + name + "\0").encode()
    return head + bytes(-len(head) % 4) + contents + bytes(-len(contents) % 4)


def initrd(mosquitto: Path, config: str, certificates: Path, address: str) -> bytes:
    """The certificates are in /etc."""
    packages = unpacked_packages()
    files = {
        "init": INIT.format(address=address).encode(),
        "bin/busybox": next(packages.glob("**/bin/busybox")).read_bytes(),
        "bin/mosquitto": mosquitto.read_bytes(),
        "etc/passwd": b"root:x:0:0::/:/bin/sh\n",
        "etc/mosquitto.conf": config.encode(),
        **{f"etc/{name}": (certificates / name).read_bytes() for name in ("ca.pem", "server.pem", "server.key")},
        **{path[1:]: Path(path).read_bytes() for path in re.findall(r"(/\S+) \(", output_of("ldd", mosquitto))},
    }
    for index, name in enumerate(MODULES):
        for module in packages.rglob(f"{name}.ko*"):
            contents = module.read_bytes()
            files[f"modules/{index:02}.ko"] = lzma.decompress(contents) if module.suffix == ".xz" else contents
    folders = sorted({"proc", "dev", *(str(folder) for name in files for folder in Path(name).parents)})
    return b"".join([*(cpio_entry(folder, stat.S_IFDIR | 0o755) for folder in folders),
                     *(cpio_entry(name, stat.S_IFREG | 0o755, contents) for name, contents in files.items()),
                     cpio_entry("TRAILER!!!", 0)])
