"""The kernels with disks: both drivers, growth, the choice among several, and `keelmq vm --disk`."""

import contextlib
import errno
import json
import os
import random
import socket
import subprocess

import pytest

from harness import DEADLINE_S, OPEN_PLAIN, Broker, Target, keelmq
from harness.disks import Disk

MIB = 1 << 20
SIZE = 128 * MIB
REFUSAL = "^refusing to serve: "
X86_64 = Target("x86_64", 1)
AARCH64 = Target("aarch64", 1)


@pytest.fixture(autouse=True)
def open_to_all(folder):
    folder.configure(OPEN_PLAIN)


def create(path, sector_size=512):
    keelmq("disk", "create", path, "--size", f"{SIZE // MIB}M", "--sector-size", sector_size)
    return path


def describe(path):
    return json.loads(keelmq("disk", "info", path, "--json").stdout)


def attach(path, device, options=""):
    return ["-drive", f"if=none,id={path.name},format=raw,file={path}{options}",
            "-device", f"{device},drive={path.name}"]


def retain(broker, payload):
    broker.connect(None, "plain").publish("kept", payload, retain=True)


def retained(broker):
    return broker.connect(None, "plain").subscribe("kept").message().payload


def resize(monitor_path, size):
    with socket.socket(socket.AF_UNIX) as monitor, monitor.makefile("rw") as stream:
        monitor.settimeout(DEADLINE_S)
        monitor.connect(str(monitor_path))
        for command, arguments in ("qmp_capabilities", {}), ("block_resize", {"device": "disk", "size": size}):
            print(json.dumps({"execute": command, "arguments": arguments}), file=stream, flush=True)
            answer = next(line for line in map(json.loads, stream) if "return" in line or "error" in line)
            assert "error" not in answer


@pytest.mark.parametrize("sector_size", [512, 4096])
@pytest.mark.parametrize("device", ["virtio-blk", "virtio-scsi"])
@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_a_retained_message_outlives_growth_and_a_reboot(arch, device, sector_size, folder, tmp_path_factory):
    disk = create(folder / "disk", sector_size)
    capacity = describe(disk)["database_capacity_bytes"]
    monitor = tmp_path_factory.mktemp("q") / "monitor"
    arguments = ["--disk", disk, "--disk-device", device, "--", "-qmp", f"unix:{monitor},server=on,wait=off"]
    payload = random.randbytes(300_000)

    with Broker.start(Target(arch, 1), folder, mem_mib=32, arguments=arguments) as broker:
        broker.wait_for(f"disk: {device} .*, MSI-X, 128 MiB, sectors of {sector_size} .*, discard, write-zeroes$")
        resize(monitor, 2 * SIZE)
        retain(broker, payload)
        broker.wait_for("store: .* has grown")
        assert "NOT DURABLE" not in broker.output

    with Broker.start(Target(arch, 2 if sector_size == 512 else 3), folder, arguments=arguments) as broker:
        assert retained(broker) == payload
    assert describe(disk)["database_capacity_bytes"] > 2 * capacity
    keelmq("disk", "verify", disk)


HARDWARE = {
    "x86_64-blk-wired": (X86_64, [], "virtio-blk-pci,vectors=0", "wired interrupt"),
    "aarch64-blk-mmio-1": (Target("aarch64", 2), [], "virtio-blk-device", "version 1 MMIO .* wired interrupt"),
    "aarch64-scsi-mmio-2": (AARCH64, ["-global", "virtio-mmio.force-legacy=false", "-device", "virtio-scsi-device"],
                            "scsi-hd,scsi-id=200,lun=700", "unit 200:700 on version 2 MMIO .* wired interrupt"),
}


@pytest.mark.parametrize("machine, controller, device, description", HARDWARE.values(), ids=HARDWARE)
def test_other_transports_and_interrupts(machine, controller, device, description, folder):
    disk = create(folder / "disk")
    with Broker.start(machine, folder, arguments=["--", *controller, *attach(disk, device)]) as broker:
        broker.wait_for(f"disk: .*{description}")
        retain(broker, b"through another door")
        broker.wait_until_asleep()
    keelmq("disk", "verify", disk)


def content_of(path):
    """Every byte, without reading the holes: its size, and each MiB that is not all zeros."""
    pieces = {}
    offset = 0
    with path.open("rb", buffering=0) as file:
        try:
            while True:
                offset = file.seek(offset, os.SEEK_DATA) // MIB * MIB
                if (piece := os.pread(file.fileno(), MIB, offset)) != bytes(MIB):
                    pieces[offset] = piece
                offset += MIB
        except OSError as error:
            assert error.errno == errno.ENXIO
    return path.stat().st_size, pieces


@contextlib.contextmanager
def unchanged(*paths):
    before = {path: content_of(path) for path in paths}
    yield
    assert [path.name for path in paths if content_of(path) != before[path]] == []


def make_strangers(folder):
    """A disk with something else on it, a blank one and a CD: their files, and QEMU's arguments."""
    foreign, blank, cd = files = [folder / name for name in ("foreign", "blank", "cd")]
    for path, start in zip(files, (random.randbytes(MIB), b"", random.randbytes(MIB))):
        path.write_bytes(start)
        os.truncate(path, SIZE)
    return files, ["-device", "virtio-scsi-pci,id=shared", *attach(foreign, "virtio-blk-pci"),
                   *attach(blank, "scsi-hd,bus=shared.0,scsi-id=0,lun=1"),
                   *attach(cd, "scsi-cd,bus=shared.0,scsi-id=0,lun=0", ",readonly=on")]


@pytest.mark.parametrize("machine", [X86_64, AARCH64], ids=str)
def test_other_disks_stay_as_they_are(machine, folder):
    files, strangers = make_strangers(folder)
    ours = attach(create(folder / "disk"), "scsi-hd,bus=shared.0,scsi-id=5")
    with unchanged(*files), Broker.start(machine, folder, arguments=["--", *strangers, *ours]) as broker:
        retain(broker, b"on ours alone")
        assert broker.output.count("disk: leaving") == 2 and "NOT DURABLE" not in broker.output


def test_with_no_disk_of_ours_nothing_is_formatted(folder):
    files, strangers = make_strangers(folder)
    with unchanged(*files), Broker.start(X86_64, folder, arguments=["--", *strangers]) as broker:
        broker.wait_for("NOT DURABLE")
        retain(broker, b"in memory")
        assert retained(broker) == b"in memory"


def check_refusal(folder, arguments, reason):
    with unchanged(folder / "disk"), contextlib.closing(
            Broker.start(X86_64, folder, arguments=["--", *arguments], ready=REFUSAL + reason)) as guest:
        assert guest.wait() == 1
    assert "KEELMQ READY" not in guest.output


def test_a_newer_disk_is_refused_by_name(folder):
    Disk.create(folder / "disk").set_version(9)
    check_refusal(folder, attach(folder / "disk", "virtio-blk-pci"), "virtio-blk .*version 9")


def test_a_disk_whose_controller_cannot_be_driven_is_refused(folder):
    disk = attach(create(folder / "disk"), "virtio-blk-pci,logical_block_size=32768,physical_block_size=32768")
    check_refusal(folder, disk, "a disk on .* cannot be read")


def test_two_disks_of_ours_are_refused(folder):
    first, second = create(folder / "disk"), create(folder / "second")
    check_refusal(folder, [*attach(first, "virtio-blk-pci"), "-device", "virtio-scsi-pci", *attach(second, "scsi-hd")],
                  "two disks have a KeelMQ partition: virtio-blk .*, and virtio-scsi ")


@pytest.mark.parametrize("device", [["virtio-blk-pci"], ["virtio-scsi-pci", "scsi-hd"]], ids=["blk", "scsi"])
def test_a_read_only_disk_of_ours_is_refused(folder, device):
    controller = [word for name in device[:-1] for word in ("-device", name)]
    disk = attach(create(folder / "disk"), device[-1], ",readonly=on")
    check_refusal(folder, [*controller, *disk], ".* is read-only")


def test_a_damaged_disk_of_ours_is_refused(folder):
    disk = create(folder / "disk")
    start = describe(disk)["partition_offset_bytes"]
    with disk.open("r+b") as file:
        file.seek(start)
        file.write(random.randbytes(MIB))
    check_refusal(folder, attach(disk, "virtio-blk-pci"), "virtio-blk .* superblock are damaged")


def test_our_disk_with_other_sectors_is_refused(folder):
    check_refusal(folder, attach(create(folder / "disk", 4096), "virtio-blk-pci"), ".* sectors of 4096")


def test_a_disk_that_cannot_be_read_is_refused(folder):
    rules = folder / "rules"
    rules.write_text('[inject-error]\nevent = "read_aio"\nerrno = "5"\n')
    drive = f"if=none,id=disk,format=raw,rerror=report,file=blkdebug:{rules}:{create(folder / 'disk')}"
    check_refusal(folder, ["-drive", drive, "-device", "virtio-blk-pci,drive=disk"], "a disk on .* cannot be read")


def test_vm_makes_a_missing_disk_and_takes_it_back_as_qcow2(folder):
    disk = folder / "odd:name,with=commas"
    with Broker.start(X86_64, folder, arguments=["--disk", disk]) as broker:
        retain(broker, b"in either format")

    image = folder / "image"
    subprocess.run(["qemu-img", "convert", "-f", "raw", "-O", "qcow2", disk, image], check=True)
    with Broker.start(X86_64, folder, arguments=["--disk", image]) as broker:
        assert retained(broker) == b"in either format"


def test_vm_says_what_to_do_about_a_blank_qcow2_file(folder):
    image = folder / "image"
    subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", image, "1G"], check=True)
    result = keelmq("vm", folder.config, "--disk", image, check=False)
    assert result.returncode == 1 and "blank qcow2" in result.stderr and "qemu-img convert" in result.stderr


def test_vm_refuses_a_file_that_is_no_disk_of_ours(folder):
    result = keelmq("vm", folder.config, "--disk", folder / "ca.pem", check=False)
    assert result.returncode == 1 and "left as it is" in result.stderr
