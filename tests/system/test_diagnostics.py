"""The boot words `diag` and `diag-serve`, and `keelmq diag png`."""

import json
import random
import struct
import subprocess
import uuid
import zlib

import pytest

from harness import BUILD, DEADLINE_S, Broker, Folder, Process, Target, keelmq
from harness.monitor import Monitor
from harness.screen import Screen

MIB = 1 << 20
MACHINES = {"x86_64": "-M q35 -cpu max", "aarch64": "-M virt,gic-version=3 -cpu max,pauth-impdef=on"}
DONE = "^KEELMQ DIAGNOSTICS DONE$"
PATIENCE_S = 4 * DEADLINE_S


def diagnose(arch, *arguments, machine=None, mem_mib=128):
    return Process([f"qemu-system-{arch}", *(machine or MACHINES[arch]).split(), "-accel", "tcg", "-nodefaults",
                    "-display", "none", "-no-reboot", "-serial", "stdio", "-m", mem_mib,
                    "-kernel", BUILD / f"kernel-{arch}", "-append", "diag", *arguments], stdin=subprocess.PIPE)


def reports(guest):
    return [json.loads(line) for line in guest.lines if line.startswith('{"keelmq_diagnostics"')]


def latest_report(guest):
    guest.wait_for(DONE, PATIENCE_S)
    return reports(guest)[-1]


def send(guest, text):
    guest.popen.stdin.write(text)
    guest.popen.stdin.flush()


def read_png(path):
    """Its width, height and RGB bytes."""
    data, chunks = path.read_bytes(), {}
    assert data[:8] == b"\x89PNG\r\n\x1a\n"
    data = data[8:]
    while data:
        end = 8 + int.from_bytes(data[:4])
        assert zlib.crc32(data[4:end]) == int.from_bytes(data[end:end + 4])
        chunks[data[4:8]], data = data[8:end], data[end + 4:]
    width, height, *form = struct.unpack(">IIBBBBB", chunks[b"IHDR"])
    assert form == [8, 3, 0, 0, 0] and list(chunks) == [b"IHDR", b"PLTE", b"IDAT", b"IEND"]
    indices = bytearray(zlib.decompress(chunks[b"IDAT"]))
    assert indices[::width + 1] == bytes(height)
    del indices[::width + 1]
    rgb = bytearray(3 * width * height)
    for channel in range(3):
        rgb[channel::3] = indices.translate(chunks[b"PLTE"][channel::3].ljust(256))
    return width, height, bytes(rgb)


def check_screen_is_the_png(guest, screen, folder):
    (folder / "serial.log").write_text(guest.output)
    keelmq("diag", "png", folder / "serial.log", "-o", folder / "dashboard.png")
    drawn = read_png(folder / "dashboard.png")
    screen.wait_until(lambda picture: (picture.width, picture.height, picture.rgb) == drawn)
    assert (folder / "dashboard.png").stat().st_size < len(drawn[2]) / 20


def partitioned(size_mib, spans_mib):
    """Noise, under a GPT (UEFI 2.10, 5.3)."""
    disk = bytearray(random.randbytes(size_mib * MIB))
    last = len(disk) // 512 - 1
    entries = b"".join(struct.pack("<16s16sQQ80x", uuid.uuid4().bytes, uuid.uuid4().bytes, start * 2048, end * 2048 - 1)
                       for start, end in spans_mib).ljust(128 * 128, b"\0")
    disk[446:512] = struct.pack("<4xB3xII48xH", 0xee, 1, last, 0xaa55)
    for own, other, table in (1, last, 2), (last, 1, last - 32):
        header = bytearray(struct.pack("<8sII8xQQQQ16sQIII", b"EFI PART", 0x10000, 92, own, other, 34, last - 33,
                                       b"one disk's GUID.", table, 128, 128, zlib.crc32(entries)))
        header[16:20] = struct.pack("<I", zlib.crc32(header))
        disk[own * 512:(own + 1) * 512] = header.ljust(512, b"\0")
        disk[table * 512:(table + 32) * 512] = entries
    return bytes(disk)


def attach(folder, name, contents, device):
    (folder / name).write_bytes(contents)
    return ["-drive", f"if=none,id={name},format=raw,cache=unsafe,file={folder / name}",
            "-device", f"{device},drive={name},serial={name}"]


def bytes_written(monitor):
    return {entry["device"]: entry["stats"]["wr_bytes"] for entry in monitor.execute("query-blockstats")}


def check_transfers(transfers):
    assert transfers["problem"] is None and transfers["bytes_per_s"] > 0 and transfers["samples"] > 0
    assert 0 < transfers["p50_us"] <= transfers["p90_us"] <= transfers["p99_us"] <= transfers["max_us"]


def check_measurements(report):
    assert report["cpu"]["clock_mhz"] is None and "not measurable" in report["cpu"]["clock_problem"]
    assert all(report["memory"][f"{kind}_bytes_per_s"] > 0 for kind in ("read", "write", "copy"))
    crypto = report["crypto"]
    assert crypto["problem"] is None
    assert [handshake["group"] for handshake in crypto["handshakes"]] == ["X25519", "P-256", "X25519MLKEM768"]
    assert all(handshake["server_ns"] > 0 and handshake["client_ns"] > 0 for handshake in crypto["handshakes"])
    assert len(crypto["primitives"]) == 13 and all(primitive["median_ns"] > 0 for primitive in crypto["primitives"])
    assert [test["passed"] for test in report["entropy"]["tests"]] == [True] * 6


@pytest.mark.parametrize("arch", MACHINES)
def test_a_full_machine(arch, tmp_path):
    disks = {"gap": partitioned(16, [(1, 5), (8, 15)]), "blank": bytes(8 * MIB), "data": random.randbytes(4 * MIB)}
    devices = [*attach(tmp_path, "gap", disks["gap"], "virtio-blk-pci"), "-device", "virtio-scsi-pci",
               *attach(tmp_path, "blank", disks["blank"], "scsi-hd"),
               *attach(tmp_path, "data", disks["data"], "scsi-hd"),
               "-netdev", "user,id=net,restrict=on",
               "-device", "virtio-net-pci,netdev=net,mac=52:54:00:ab:cd:ef,host_mtu=1460,romfile=,addr=9",
               "-device", "virtio-rng-pci", "-device", "virtio-gpu-pci", "-device", "virtio-keyboard-pci"]
    with Monitor(tmp_path) as monitor, diagnose(arch, "-smp", 2, *devices, *monitor.arguments) as guest:
        report = latest_report(guest)
        screen = Screen(monitor, tmp_path)
        check_screen_is_the_png(guest, screen, tmp_path)
        check_measurements(report)
        assert (report["architecture"], report["cpu"]["cores"]) == (arch, 2)
        assert "aes" in report["cpu"]["features"].split() and "QEMU" in report["cpu"]["model"]
        assert 127 * MIB <= report["memory"]["total_bytes"] <= 128 * MIB
        nic, = report["network"]
        assert (nic["mac"], nic["link"], nic["mtu"]) == ("52:54:00:ab:cd:ef", "up", 1460)
        assert {"address": "00:09.0", "id": "1af4:1000", "kind": "virtio-net"} in report["pci"]
        assert report["entropy"]["sources"][0] == {"name": "virtio-rng", "credited_bits": 512, "problem": None}
        assert {disk["serial"]: disk["size_bytes"] for disk in report["disks"]} == {
            name: len(contents) for name, contents in disks.items()}
        for disk in report["disks"]:
            check_transfers(disk["reads"])

        guest.wait_for("type WIPE")
        for near_miss in b"wipe\r", b"WIPE!\r":
            guest.skip_output()
            send(guest, near_miss)
            guest.wait_for("type WIPE")
        assert not any(bytes_written(monitor).values())

        guest.skip_output()
        for character in "WIPX\bE\n":
            screen.type(character)
        gap, blank, data = latest_report(guest)["disks"]
        check_screen_is_the_png(guest, screen, tmp_path)
        assert (gap["write_offset"], gap["write_bytes"]) == (5 * MIB, 3 * MIB)
        check_transfers(gap["writes"])
        check_transfers(blank["writes"])
        assert data["writes"]["problem"] == "not tested: it has no sound GPT"
        assert {name for name, count in bytes_written(monitor).items() if count} == {"gap", "blank"}
    assert all((tmp_path / name).read_bytes() == contents for name, contents in disks.items())


@pytest.mark.parametrize("arch, machine", [("x86_64", "-M microvm"), ("aarch64", "-M virt -cpu cortex-a57")])
def test_a_bare_machine(arch, machine, tmp_path):
    with diagnose(arch, machine=machine, mem_mib=24) as guest:
        report = latest_report(guest)
    assert report["disks"] == report["network"] == [] and report["screen_width"] is None
    assert "WIPE" not in guest.output
    check_measurements(report)
    keelmq("diag", "png", "-", "-o", tmp_path / "small.png", "--resolution", "640x480",
           input=json.dumps(report, indent=2))
    assert read_png(tmp_path / "small.png")[:2] == (640, 480)


@pytest.mark.parametrize("arch", MACHINES)
def test_diag_serve(arch, tmp_path):
    folder = Folder(tmp_path / "fleet")
    arguments = ["--disk", tmp_path / "disk.raw", "--", "-append", "diag-serve"]
    with Broker.start(Target(arch, 2), folder, 32, arguments, ready=None) as broker:
        report = latest_report(broker)
        broker.wait_for("^KEELMQ READY", PATIENCE_S)
        assert "NOT DURABLE" not in broker.output
        assert int(broker.wait_for(r"diag: done, with (\d+) MiB free")[1]) >= report["memory"]["free_bytes"] // MIB - 1

        message = broker.connect("operator").subscribe("$SYS/diag/report").message()
        assert message.retain and json.loads(message.payload) == report
        service = broker.connect("service")
        assert service.try_subscribe("$SYS/diag/report") == [0x87]
        service.publish("kept", b"on the disk", retain=True)


@pytest.mark.parametrize("text, complaint", [
    ("KEELMQ READY\n", "report.json: there is no diagnostics report in it."),
    ('boot\n{"keelmq_diagnostics":1,"cpu":{"mod', "report.json:2:36: this is not JSON: the text ends too early."),
])
def test_png_refuses_what_is_no_report(tmp_path, text, complaint):
    (tmp_path / "report.json").write_text(text, encoding="utf-16")
    result = keelmq("diag", "png", tmp_path / "report.json", "-o", tmp_path / "out.png", check=False)
    assert result.returncode == 1 and complaint in result.stderr
    assert not (tmp_path / "out.png").exists()
