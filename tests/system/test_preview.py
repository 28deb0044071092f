"""The preview, which the ISO boots on a 32-bit CPU. What is marked `matrix` runs only in `make test-iso`."""

import re

import pytest

from harness import BUILD, keelmq
from harness.iso import FIRMWARE_DEADLINE_S, TEMPLATE, build_iso, fingerprint_line, other_release
from harness.monitor import Monitor
from harness.process import Process
from harness.screen import Screen

PCAP_HEADER_SIZE = 24

# All that would wait for a network or a disk, or send something.
OUTGOING = """
boot.default = "install"
time.servers = ["10.9.0.1"]
syslog.address = "10.9.0.2"
statsd.address = "10.9.0.3"
network.dns_servers = ["10.9.0.4"]
metrics = {enabled = true, allow_from = ["10.9.0.0/24"]}
backbone = {servers = ["10.9.0.5:4222"], filters = ["shared/#"], tls = false, node = "here"}

[[bridge]]
name = "hq"
address = "hq.example:8883"
ca = "ca.pem"
user_name = "site"
password = "open sesame"
out = ["devices/#"]
"""


class OldPc(Process):
    """It has no SSE and no RDRAND."""

    def __init__(self, iso, *arguments):
        super().__init__(["qemu-system-i386", "-cpu", "pentium2", "-m", "64", "-nodefaults", "-display", "none",
                          "-vga", "std", "-serial", "stdio", "-no-reboot", "-cdrom", iso, "-boot", "d", *arguments])

    def wait_for(self, pattern):
        return super().wait_for(pattern, FIRMWARE_DEADLINE_S)


def expect_refusal(iso, reason):
    with OldPc(iso) as pc:
        assert re.search(reason, pc.wait_for("refusing to serve: .*|KEELMQ READY")[0])


def test_it_starts_the_node_says_what_it_is_and_touches_no_device(folder):
    folder.configure(OUTGOING)
    keelmq("key", "create", "signer", "--dir", folder.path)
    iso = build_iso(folder, "signed.iso", "--sign-key", folder / "signer.key")
    disk = folder / "disk.raw"
    keelmq("disk", "create", disk, "--size", "128M")
    before = disk.read_bytes()
    devices = ["-netdev", "user,id=net,restrict=on", "-device", "virtio-net-pci,netdev=net,romfile=",
               "-object", f"filter-dump,id=dump,netdev=net,file={folder / 'frames'}",
               "-drive", f"if=virtio,format=raw,file={disk}"]

    with Monitor(folder) as monitor, OldPc(iso, *devices, *monitor.arguments) as pc:
        assert pc.wait_for("^KEELMQ READY|^refusing.*|^panic.*")[0] == "KEELMQ READY"
        assert fingerprint_line(folder) in pc.lines
        pc.wait_for("^preview: boot.default is not followed")
        screen = Screen(monitor, folder)
        screen.wait_for("this is a preview, with no network", "this CPU is 32-bit", "c +Configuration")

        screen.press("c")
        pc.wait_for(r'^  time.servers = \["10.9.0.1"\]')
        pc.wait_for(r'^  bridge.password = "\(hidden\)"')
        screen.press("s")
        pc.wait_for("^  signature +valid")
        screen.press("t")
        pc.wait_for("^  all passed")
        screen.press("home")
        screen.wait_for("this CPU is 32-bit")
        pc.wait_until_asleep()

    assert "open sesame" not in pc.output and "panic" not in pc.output
    assert (folder / "frames").stat().st_size == PCAP_HEADER_SIZE
    assert disk.read_bytes() == before


@pytest.mark.matrix
def test_it_refuses_the_template():
    expect_refusal(TEMPLATE, "this ISO is the template")


def test_it_refuses_a_forged_signature(folder):
    keelmq("key", "create", "signer", "--dir", folder.path)
    keelmq("config", "pack", folder.config, "-o", folder / "blob", "--sign-key", folder / "signer.key")
    blob = bytearray((folder / "blob").read_bytes())
    blob[-40] ^= 1
    expect_refusal(other_release(folder / "forged.iso", {"config": bytes(blob)}), "bad configuration: .*signature")


@pytest.mark.matrix
def test_it_refuses_jitter_where_the_configuration_does(folder):
    folder.configure("entropy.require_hardware = true")
    expect_refusal(build_iso(folder), "entropy.require_hardware is set")


@pytest.mark.matrix
def test_the_loader_refuses_a_damaged_preview(folder):
    image = bytearray(TEMPLATE.read_bytes())
    image[image.index((BUILD / "iso/cd/preview.gz").read_bytes()) + 200] ^= 1
    (folder / "damaged.iso").write_bytes(image)
    expect_refusal(folder / "damaged.iso", "this ISO is damaged")
