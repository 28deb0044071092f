"""`make iso`, `keelmq image build` and `keelmq disk update`, with nothing booted."""

import gzip
import os
import shutil
import subprocess

import pytest

from harness import BUILD, ROOT, keelmq
from harness.iso import (ESP_OFFSET, TEMPLATE, build_iso, fingerprint_line, kit_offset, other_release, read_esp_file,
                         read_kit, slot_states)

MIB = 1024 * 1024
RECORD_A, RECORD_B, KIT_A, KIT_B = 3 * MIB // 16, MIB // 4, 3 * MIB, 19 * MIB


def refusal(*arguments):
    result = keelmq(*arguments, check=False)
    assert result.returncode == 1
    return result.stderr


def slot_config(disk, slot):
    return read_kit(read_esp_file(disk, f"slot-{slot}.tar"))["config"]


def add_users(folder, count):
    folder.add_user("first", "a password")
    text = folder.config.read_text()
    user = text[text.index("[[user]]"):]
    folder.config.write_text(text + "".join(user.replace('"first"', f'"user-{i}"') for i in range(count)))


@pytest.fixture
def disk(folder):
    return build_iso(folder, "disk.raw", "--raw", "--size", "128M")


def test_the_template_is_small_and_has_each_kernel_once():
    image = TEMPLATE.read_bytes()
    assert len(image) <= 16 * MIB
    for arch in ("x86_64", "aarch64"):
        packed = read_kit(image)[f"kernel-{arch}.gz"]
        assert gzip.decompress(packed) == (BUILD / f"kernel-{arch}").read_bytes()
        assert image.count(packed) == 1
    assert read_kit(image)["config"] == b""


def test_a_patched_template_is_what_a_full_build_gives(folder):
    folder.configure('boot.default = "diag-serve"')
    add_users(folder, 5000)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    subprocess.run(["make", "-s", "iso", f"CONFIG={folder.config}", f"OUTPUT={folder / 'full.iso'}"], cwd=ROOT,
                   env=environment, check=True)

    result = keelmq("image", "build", folder.config, "-o", folder / "patched.iso", env={"PATH": ""})
    assert fingerprint_line(folder) in result.stdout
    assert (folder / "patched.iso").read_bytes() == (folder / "full.iso").read_bytes()
    assert {(folder / name).stat().st_mode & 0o777 for name in ("patched.iso", "full.iso")} == {0o600}


def test_nothing_is_left_of_an_earlier_configuration(folder):
    small = build_iso(folder, "small.iso")
    text = folder.config.read_text()
    add_users(folder, 100)
    large = build_iso(folder, "large.iso")
    folder.config.write_text(text)
    assert build_iso(folder, "again.iso", "--template", large).read_bytes() == small.read_bytes()


def flip(image, offset):
    return image[:offset] + bytes([image[offset] ^ 1]) + image[offset + 1:]


@pytest.mark.parametrize("spoil, cause", [
    (lambda image: b"", "not an ISO of KeelMQ"),
    (lambda image: image.replace(b"KEELMQ  ", b"DEBIAN  "), "not an ISO of KeelMQ"),
    (lambda image: image[:-1], "cut short"),
    (lambda image: image[:MIB], "cut short"),
    (lambda image: image.replace(b"KEELMQ.TAR", b"KEELMQ.TXT"), "no file keelmq.tar"),
    (lambda image: flip(image, kit_offset(image) + MIB), "kernel-x86_64.gz does not match its digest"),
    (lambda image: flip(image, kit_offset(image) + 257), "malformed"),
])
def test_what_is_not_our_template_is_refused(folder, spoil, cause):
    (folder / "bad.iso").write_bytes(spoil(TEMPLATE.read_bytes()))
    before = set(folder.path.iterdir())
    assert cause in refusal("image", "build", folder.config, "-o", folder / "out.iso", "--template", folder / "bad.iso")
    assert set(folder.path.iterdir()) == before


def test_a_missing_template_is_explained(folder, tmp_path):
    tool = tmp_path / "a/b/keelmq"
    tool.parent.mkdir(parents=True)
    shutil.copy(BUILD / "keelmq", tool)
    result = subprocess.run([tool, "image", "build", folder.config, "-o", folder / "out.iso"], capture_output=True)
    assert result.returncode == 1 and b"`make iso`" in result.stderr


def test_only_an_iso_of_ours_is_replaced(folder):
    template = shutil.copy(TEMPLATE, folder / "template.iso")
    assert "not an ISO of KeelMQ" in refusal("image", "build", folder.config, "-o", folder / "ca.key")
    assert "the template itself" in refusal("image", "build", folder.config, "-o", template, "--template", template)
    assert build_iso(folder).read_bytes() == build_iso(folder).read_bytes()


def test_a_configuration_that_is_too_large_is_refused(folder):
    add_users(folder, 20000)
    assert "there is room for 2048" in refusal("image", "build", folder.config, "-o", folder / "out.iso")
    assert not (folder / "out.iso").exists()


def test_an_older_template_refuses_a_newer_key_by_name(folder, disk):
    keys = read_kit(TEMPLATE.read_bytes())["keys"]
    older = other_release(folder / "older.iso", {"keys": keys.replace(b"install.target\n", b"")})
    build_iso(folder, "fine.iso", "--template", older)
    folder.configure('install.target = "x"')
    for command in (["image", "build", folder.config, "-o", folder / "out.iso", "--template", older],
                    ["disk", "update", disk, "--config", folder.config, "--iso", older]):
        assert "does not know the key install.target; use a newer release" in refusal(*command)


@pytest.mark.parametrize("sector_size", [512, 4096])
def test_the_file_system_passes_other_tools(folder, sector_size):
    disk = build_iso(folder, "disk.raw", "--raw", "--size", "128M", "--sector-size", sector_size)
    keelmq("disk", "update", disk)
    (folder / "esp").write_bytes(disk.read_bytes()[ESP_OFFSET:ESP_OFFSET + 40 * MIB])
    report = subprocess.run(["/usr/sbin/fsck.fat", "-n", folder / "esp"], capture_output=True, text=True)
    assert (report.returncode, len(report.stdout.splitlines())) == (0, 2), report.stdout

    kit = read_kit(TEMPLATE.read_bytes())
    for name in ("BOOTX64.EFI", "BOOTAA64.EFI"):
        assert read_esp_file(disk, f"EFI/BOOT/{name}").startswith(kit[name])
    assert slot_config(disk, "a") == slot_config(disk, "b") == folder.pack().read_bytes()
    assert slot_states(disk) == ["good", "new"]
    keelmq("disk", "verify", disk)


def test_installing_on_a_disk_that_was_only_created_leaves_its_data_partition(folder):
    disk = folder / "disk.raw"
    keelmq("disk", "create", disk, "--size", "128M")
    before = disk.read_bytes()
    assert "neither the ISO nor the disk has a configuration" in refusal("disk", "update", disk)
    assert disk.read_bytes() == before
    keelmq("disk", "update", disk, "--iso", build_iso(folder))
    assert slot_states(disk) == ["good", "none"]
    assert disk.read_bytes()[42 * MIB:] == before[42 * MIB:]


def test_a_disk_takes_only_its_signers_configurations(folder, pinned):
    keelmq("key", "create", "wrong", "--dir", folder.path)
    disk = pinned
    update = ["disk", "update", disk, "--config", folder.config]
    before = disk.read_bytes()
    assert "is not signed, and must be signed by the key" in refusal(*update)
    assert "must be signed by the key" in refusal(*update, "--sign-key", folder / "wrong.key")
    assert disk.read_bytes() == before

    keelmq("disk", "update", disk)
    keelmq(*update, "--sign-key", folder / "right.key")
    keelmq(*update, "--sign-key", folder / "wrong.key", "--new-signer")
    assert "must be signed by the key" in refusal(*update, "--sign-key", folder / "right.key")


@pytest.fixture
def pinned(folder):
    keelmq("key", "create", "right", "--dir", folder.path)
    return build_iso(folder, "disk.raw", "--raw", "--size", "128M", "--sign-key", folder / "right.key")


def overwrite(disk, *offsets):
    with disk.open("r+b") as file:
        for offset in offsets:
            file.seek(ESP_OFFSET + offset)
            file.write(b"?" * 512)


@pytest.mark.parametrize("places", [(RECORD_A, RECORD_B), (KIT_A, RECORD_B), (KIT_A, KIT_B)])
def test_damage_does_not_lift_the_pin(folder, pinned, places):
    keelmq("disk", "update", pinned)
    overwrite(pinned, *places)
    assert "must be signed by the key" in refusal("disk", "update", pinned, "--config", folder.config)


@pytest.mark.parametrize("sector_size", [512, 4096])
def test_a_migrated_disk_has_the_slots_and_the_pin(folder, pinned, sector_size):
    keelmq("disk", "update", pinned)
    copy = folder / "copy.raw"
    assert "installed" in keelmq("disk", "migrate", pinned, "-o", copy, "--sector-size", sector_size, "--write").stdout
    for name in ("slot-a.env", "slot-b.env", "slot-a.tar", "slot-b.tar", "EFI/BOOT/BOOTX64.EFI"):
        assert read_esp_file(copy, name) == read_esp_file(pinned, name)
    assert "must be signed by the key" in refusal("disk", "update", copy, "--config", folder.config)


def test_damaged_boot_files_do_not_stop_a_migration(folder, pinned):
    overwrite(pinned, KIT_A)
    copy = folder / "copy.raw"
    assert "the copy does not boot" in keelmq("disk", "migrate", pinned, "-o", copy, "--write").stderr
    assert "must be signed by the key" in refusal("disk", "update", copy, "--config", folder.config)
    keelmq("disk", "update", copy, "--config", folder.config, "--sign-key", folder / "right.key")
    assert read_esp_file(copy, "EFI/BOOT/BOOTX64.EFI") == read_esp_file(pinned, "EFI/BOOT/BOOTX64.EFI")


def test_vm_explains_a_disk_with_nothing_installed(folder):
    keelmq("disk", "create", folder / "disk.raw", "--size", "128M")
    assert "cannot find an installed KeelMQ" in refusal("vm", "--disk", folder / "disk.raw")
