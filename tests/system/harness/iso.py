"""The ISO, and machines that boot through firmware. Formats are read as docs/iso.md describes them."""

import hashlib
import io
import subprocess
import tarfile
import time
from dataclasses import dataclass

from .broker import Broker
from .folder import BUILD, keelmq
from .process import DEADLINE_S

TEMPLATE = BUILD / "template.iso"
ESP_OFFSET = 2 * 1024 * 1024
FIRMWARE_DEADLINE_S = 5 * DEADLINE_S


@dataclass(frozen=True)
class Mode:
    arch: str
    firmware: str

    def __str__(self):
        return f"{self.arch}-{self.firmware}"


BIOS = Mode("x86_64", "bios")
MODES = (BIOS, Mode("x86_64", "uefi"), Mode("aarch64", "uefi"))


def build_iso(folder, name="keelmq.iso", *arguments):
    keelmq("image", "build", folder.config, "-o", folder / name, *arguments)
    return folder / name


def fingerprint_line(folder):
    return next(line for line in keelmq("config", "check", folder.config).stdout.splitlines() if "fingerprint" in line)


def kit_offset(image):
    return image.index(b"kernel-x86_64.gz".ljust(100, b"\0"))


def read_kit(image):
    with tarfile.open(fileobj=io.BytesIO(image[kit_offset(image):]), mode="r:") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def other_release(path, replacements):
    """Writes the template with other members in its kit, and their digests. They must not be much larger."""
    image = bytearray(TEMPLATE.read_bytes())
    members = read_kit(image)
    for name, contents in replacements.items():
        members[name] = contents
        members[f"{name}.sha256"] = f"{hashlib.sha256(contents).hexdigest()}  {name}\n".encode()
    kit = io.BytesIO()
    with tarfile.open(fileobj=kit, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name, contents in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    start = kit_offset(image)
    image[start:start + kit.tell()] = kit.getvalue()
    path.write_bytes(image)
    return path


def read_esp_file(disk, name):
    return subprocess.run(["mtype", "-i", f"{disk}@@{ESP_OFFSET}", f"::{name}"], capture_output=True, check=True).stdout


def slot_states(disk):
    blocks = [read_esp_file(disk, f"slot-{slot}.env").decode() for slot in "ab"]
    return [block.partition("\nstate=")[2].partition("\n")[0] for block in blocks]


class Machine(Broker):
    """`keelmq vm` with a keyboard on its serial port."""

    def __init__(self, mode, folder, *arguments, qemu=()):
        super().__init__([BUILD / "keelmq", "vm", "--arch", mode.arch, "--firmware", mode.firmware, *arguments, "--",
                          *qemu], folder, ready=None, stdin=subprocess.PIPE)

    def __exit__(self, *_):
        self.close_clients()
        if self.popen.poll() is None:
            self.cut_power()
        self.close()
        self.popen.stdin.close()

    def wait_for(self, pattern, timeout_s=FIRMWARE_DEADLINE_S):
        return super().wait_for(pattern, timeout_s)

    def wait_until(self, condition):
        deadline = time.monotonic() + FIRMWARE_DEADLINE_S
        while not condition():
            self.check_running()
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def cut_power(self):
        """A fault that was reported earlier is no failure here, since some tests boot one."""
        self.lines, lines = [], self.lines
        self.kill()
        self.lines = lines + self.lines

    def type(self, text):
        self.popen.stdin.write(text.encode())
        self.popen.stdin.flush()

    def choose(self, hotkey):
        self.wait_for("to select which entry")
        self.type(hotkey)

    def start_installing(self):
        self.wait_for("^install: starting in 30 s")
        self.type("\r")

    def finish_installing(self):
        self.wait_for("^KEELMQ INSTALLED")
        self.type("\r")
        assert self.wait() == 0
