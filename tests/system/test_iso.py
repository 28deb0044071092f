"""The ISO under real firmware. What is marked `matrix` runs only in `make test-iso`."""

import gzip
import os

import pytest

from harness import BUILD, keelmq, mosquitto
from harness.iso import (BIOS, ESP_OFFSET, MODES, TEMPLATE, Machine, build_iso, fingerprint_line, kit_offset,
                         other_release, read_kit, slot_states)
from harness.monitor import Monitor

MIB = 1024 * 1024

matrix = pytest.mark.matrix
every_mode = pytest.mark.parametrize("mode", MODES, ids=str)
bios_then_matrix = pytest.mark.parametrize("mode", [BIOS, *(pytest.param(m, marks=matrix) for m in MODES[1:])], ids=str)


def make_disk(path, contents=b""):
    with path.open("wb") as file:
        file.write(contents)
        file.truncate(128 * MIB)
    return path


def attach(path, options="", device="virtio-blk-pci"):
    return ["-drive", f"if=none,id={path.stem},format=raw,file={path}",
            "-device", f"{device},drive={path.stem}{options}"]


def installed_disk(folder, *arguments):
    return build_iso(folder, "disk.raw", "--raw", "--size", "128M", *arguments)


def expect_service(machine, fingerprint):
    machine.wait_for("^KEELMQ READY")
    assert [line for line in machine.lines if line.startswith("config: fingerprint")][-1] == fingerprint


def retain(machine):
    mosquitto.publish(machine, "-t", "kept", "-m", "through the update", "-r", "-q", "1")


def expect_retained(machine):
    assert mosquitto.Subscriber(machine, "-t", "kept", "-C", "1").messages() == ["through the update"]


def release_with_words(folder, words, replacements=()):
    script = f'set words="{words} $words"\n'.encode() + read_kit(TEMPLATE.read_bytes())["start.cfg"]
    return other_release(folder / "other.iso", {"start.cfg": script, **dict(replacements)})


@every_mode
def test_live_serves_mutual_tls_and_writes_no_disk(folder, mode):
    disk = folder / "disk.raw"
    keelmq("disk", "create", disk, "--size", "128M")
    before = disk.read_bytes()
    with Machine(mode, folder, "--iso", build_iso(folder), "--disk", disk) as machine:
        machine.choose("\r")
        expect_service(machine, fingerprint_line(folder))
        retain(machine)
        expect_retained(machine)
        machine.wait_for("NOT DURABLE")
    assert disk.read_bytes() == before


@bios_then_matrix
def test_a_message_outlives_a_power_cut_and_an_update(folder, mode):
    disk = make_disk(folder / "disk.raw")
    other = make_disk(folder / "other.raw", os.urandom(MIB))
    before = other.read_bytes()
    beside = ["-set", "device.disk-device.serial=the-one", *attach(other, ",serial=another")]
    folder.configure('install.target = "the-one"')

    with Machine(mode, folder, "--iso", build_iso(folder), "--disk", disk, qemu=beside) as machine:
        machine.choose("i")
        machine.start_installing()
        machine.finish_installing()
    with Machine(mode, folder, "--disk", disk, qemu=beside) as machine:
        expect_service(machine, fingerprint_line(folder))
        retain(machine)
        machine.cut_power()

    folder.configure('boot.default = "install"')
    second = build_iso(folder, "second.iso")
    with Machine(mode, folder, "--iso", second, "--disk", disk, qemu=beside) as machine:
        machine.choose("\r")
        machine.start_installing()
        machine.finish_installing()

    # The ISO stays attached, and does not install itself again.
    with Machine(mode, folder, "--iso", second, "--disk", disk, qemu=beside) as machine:
        machine.choose("\r")
        expect_service(machine, fingerprint_line(folder))
        expect_retained(machine)
        machine.wait_for("^boot: slot b is confirmed")
    assert slot_states(disk) == ["good", "good"]
    assert other.read_bytes() == before


@bios_then_matrix
def test_a_kernel_that_faults_before_ready_falls_back(folder, mode):
    disk = installed_disk(folder)
    kernel = gzip.compress((BUILD / f"test-kernel-{mode.arch}").read_bytes(), 6)
    faulting = release_with_words(folder, "hold=1 test=anything", {f"kernel-{mode.arch}.gz": kernel})
    keelmq("disk", "update", disk, "--iso", faulting)
    with Machine(mode, folder, "--disk", disk) as machine:
        machine.wait_for("panic on core 0")
        machine.wait_for("boot: fell back to slot a")
        expect_service(machine, fingerprint_line(folder))
        retain(machine)
    assert slot_states(disk) == ["good", "tried"]


def test_live_does_not_stand_in_for_a_disk_that_the_firmware_hides(folder):
    disk = installed_disk(folder)
    before = disk.read_bytes()
    hidden = ["-boot", "strict=on", *attach(disk)]
    with Machine(BIOS, folder, "--iso", build_iso(folder), qemu=hidden) as machine:
        machine.choose("\r")
        machine.wait_for("^refusing to serve: KeelMQ is installed on virtio-blk.*boot order")
    assert disk.read_bytes() == before


@matrix
def test_a_disk_that_boots_and_is_not_virtio_is_refused(folder):
    sata = attach(installed_disk(folder), ",bus=ide.1,bootindex=0", "ide-hd")
    with Machine(BIOS, folder, "--iso", build_iso(folder), qemu=sata) as machine:
        machine.wait_for("^refusing to serve: the disk that booted cannot be found")


@matrix
@every_mode
def test_a_migrated_disk_boots(folder, mode):
    keelmq("disk", "migrate", installed_disk(folder), "-o", folder / "copy.raw", "--size", "200M", "--write")
    with Machine(mode, folder, "--disk", folder / "copy.raw") as machine:
        expect_service(machine, fingerprint_line(folder))


@matrix
@every_mode
def test_a_cut_during_an_update_leaves_the_broker_serving(folder, mode):
    disk = installed_disk(folder)
    first = fingerprint_line(folder)
    with Machine(mode, folder, "--disk", disk) as machine:
        expect_service(machine, first)
        retain(machine)

    # Writes are so slow that the cut comes while the slot is half written.
    folder.configure('log.level = "debug"')
    slow = ["-set", f"drive.disk.throttling.bps-write={MIB // 2}"]
    second = build_iso(folder)
    with disk.open("rb", 0) as file, Machine(mode, folder, "--iso", second, "--disk", disk, qemu=slow) as machine:
        machine.choose("i")
        machine.start_installing()
        machine.wait_until(lambda: os.pread(file.fileno(), 6, ESP_OFFSET + 19 * MIB) == b"kernel")
        machine.cut_power()
    assert slot_states(disk) == ["good", "none"]

    with Machine(mode, folder, "--disk", disk) as machine:
        expect_service(machine, first)
        expect_retained(machine)


@matrix
@every_mode
def test_the_iso_as_a_disk_installs_on_virtio_scsi_with_nobody_there(folder, mode):
    folder.configure('boot.default = "install"')
    disk = make_disk(folder / "disk.raw")
    iso = build_iso(folder)
    before = iso.read_bytes()
    arguments = [folder.config, "--disk", disk, "--disk-device", "virtio-scsi"]
    with Machine(mode, folder, *arguments, qemu=attach(iso, ",bootindex=0")) as machine:
        machine.wait_for("cannot be used: it is a KeelMQ ISO")
        machine.wait_for("^install: starting in  5 s")
        machine.wait_for("^KEELMQ INSTALLED")
        assert machine.wait() == 0
    with Machine(mode, folder, *arguments, qemu=attach(iso, ",bootindex=0")) as machine:
        machine.wait_for("boot: slot a")
        expect_service(machine, fingerprint_line(folder))
    assert iso.read_bytes() == before


@matrix
def test_other_data_is_erased_only_after_a_typed_choice(folder):
    first, second = (make_disk(folder / name, os.urandom(MIB)) for name in ("first.raw", "second.raw"))
    before = first.read_bytes()
    disks = [*attach(first), "-device", "virtio-scsi-pci", *attach(second, ",serial=on scsi", "scsi-hd")]
    with Machine(BIOS, folder, "--iso", build_iso(folder), qemu=disks) as machine:
        machine.choose("i")
        machine.wait_for("disk 2: 128 MiB, holds other data")
        machine.wait_for("virtio-scsi .* serial number on scsi$")
        machine.wait_for("Nothing has been written")
        for answer, complaint in (("yes", "not `erase N`"), ("erase 3", "no disk has"), ("update 1", "no KeelMQ")):
            machine.type(answer + "\r")
            machine.wait_for(complaint)
        machine.type("erase 2\r")
        machine.finish_installing()
    assert first.read_bytes() == before
    assert slot_states(second) == ["good", "none"]


@matrix
def test_the_countdown_can_be_stopped(folder):
    disk = make_disk(folder / "disk.raw")
    with Machine(BIOS, folder, "--iso", build_iso(folder), "--disk", disk) as machine:
        machine.choose("i")
        machine.wait_for("^install: starting in 30 s")
        machine.type("s")
        machine.wait_for("the countdown was stopped")
    assert disk.read_bytes() == bytes(128 * MIB)


@matrix
def test_the_template_refuses_to_serve_but_updates_a_disk(folder):
    with Machine(BIOS, folder, "--iso", TEMPLATE) as machine:
        machine.wait_for("^refusing to serve: .*no configuration.*keelmq image build")
        assert machine.wait() == 1
    with Machine(BIOS, folder, "--iso", TEMPLATE, "--disk", make_disk(folder / "blank.raw")) as machine:
        machine.choose("i")
        machine.wait_for("^refusing to install: this ISO has no configuration")

    disk = installed_disk(folder)
    with Machine(BIOS, folder, "--iso", TEMPLATE, "--disk", disk) as machine:
        machine.choose("i")
        machine.start_installing()
        machine.finish_installing()
    with Machine(BIOS, folder, "--disk", disk) as machine:
        expect_service(machine, fingerprint_line(folder))
        machine.wait_for("^boot: slot b is confirmed")


@matrix
def test_the_template_runs_diagnostics(folder):
    with Machine(BIOS, folder, "--iso", TEMPLATE) as machine:
        machine.choose("d")
        machine.wait_for('"cpu"')


@matrix
def test_the_pinned_key_binds_the_installer_and_the_boot(folder):
    keelmq("key", "create", "signer", "--dir", folder.path)
    disk = installed_disk(folder, "--sign-key", folder / "signer.key")
    before = disk.read_bytes()
    with Machine(BIOS, folder, "--iso", build_iso(folder), "--disk", disk) as machine:
        machine.choose("i")
        machine.wait_for("^refusing to install: .*is not signed, and must be signed by")
    assert disk.read_bytes() == before
    with Machine(BIOS, folder, "--disk", disk) as machine:
        expect_service(machine, fingerprint_line(folder))

    unsigned = (folder / "keelmq.iso").read_bytes()
    with disk.open("r+b") as file:
        file.seek(kit_offset(before))
        file.write(unsigned[kit_offset(unsigned):])
    with Machine(BIOS, folder, "--disk", disk) as machine:
        machine.wait_for("^refusing to serve: .*is not signed, and must be signed by")


@matrix
@pytest.mark.parametrize("member", ["kernel-x86_64.gz", "config"])
def test_a_damaged_iso_is_refused_and_a_damaged_slot_is_passed_over(folder, member):
    def damage(path, kit_start):
        image = bytearray(path.read_bytes())
        image[image.index(read_kit(image[kit_start:])[member], kit_start) + 200] ^= 1
        path.write_bytes(image)

    iso = build_iso(folder)
    damage(iso, 0)
    with Machine(BIOS, folder, folder.config, "--disk", make_disk(folder / "blank.raw"),
                 qemu=attach(iso, ",bootindex=0")) as machine:
        machine.wait_for("refusing to serve: this ISO is damaged")

    disk = installed_disk(folder)
    keelmq("disk", "update", disk)
    damage(disk, ESP_OFFSET + 19 * MIB)
    with Machine(BIOS, folder, "--disk", disk) as machine:
        machine.wait_for("boot: slot b is damaged")
        expect_service(machine, fingerprint_line(folder))


@matrix
def test_an_update_that_never_gets_an_address_falls_back(folder):
    folder.configure('network.mode = "dhcp"')
    disk = installed_disk(folder)
    keelmq("disk", "update", disk, "--iso", release_with_words(folder, "trial=10 hold=1"))
    with Monitor(folder) as monitor, Machine(BIOS, folder, "--disk", disk, qemu=monitor.arguments) as machine:
        machine.wait_for("boot: trying the update")
        monitor.execute("set_link", name="net0", up=False)
        machine.wait_for("is not ready after 10 s")
        monitor.execute("set_link", name="net0", up=True)
        machine.wait_for("boot: fell back to slot a")
        expect_service(machine, fingerprint_line(folder))
