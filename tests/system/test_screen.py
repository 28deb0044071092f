"""The screen, the keyboards, the small virtio devices, and what follows a fatal error."""

import contextlib
import re
import signal
import socket
import subprocess
import time

import pytest

from harness import BUILD, DEADLINE_S, GUESTS, OPEN_PLAIN, Broker, Client, Folder, Process, keelmq, packets, vsock
from harness.monitor import Monitor
from harness.screen import Screen

MIB = 1 << 20
MACHINES = {"x86_64": "-M q35 -cpu max", "aarch64": "-M virt,gic-version=3 -cpu max,pauth-impdef=on"}
ARCHES = pytest.mark.parametrize("arch", MACHINES)
GPU = "-device virtio-gpu-pci,xres=1024,yres=600"
KEYBOARD = "-device virtio-keyboard-pci"
OVMF = "-bios /usr/share/ovmf/OVMF.fd -boot menu=on,splash-time=0"
AAVMF = "-bios /usr/share/qemu-efi-aarch64/QEMU_EFI.fd -boot menu=on,splash-time=0"
CANVAS_COLOUR = (0xc8, 0x64, 0x32)

ALL_ON = """
[console]
virtio_console = true
virtio_input = true
virtio_vsock = true
[memory]
balloon = true
"""


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE_S
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def fingerprint(folder):
    return re.search(r"fingerprint (\w+)", keelmq("config", "check", folder.config).stdout)[1]


class Guest(Process):
    """QEMU with no network, which ends when the guest resets."""

    def __init__(self, arch, folder, hardware, kernel="kernel", words="", serial="stdio", machine=None):
        self.monitor = Monitor(folder)
        self.screen = Screen(self.monitor, folder)
        boot = ["-kernel", BUILD / f"{kernel}-{arch}", "-append", words] if kernel else []
        super().__init__([f"qemu-system-{arch}", *(machine or MACHINES[arch]).split(), "-accel", "tcg", "-m", 128,
                          "-nodefaults", "-no-reboot", "-display", "none", "-serial", serial, *self.monitor.arguments,
                          *boot, *hardware.split()], stdin=subprocess.PIPE)
        wait_until((folder / "qmp").exists)

    def close(self):
        with self.monitor, self.popen.stdin:
            super().close()


@contextlib.contextmanager
def serving(target, folder, hardware):
    with Monitor(folder.path) as monitor, \
            Broker.start(target, folder, 128, ["--", *monitor.arguments, *hardware]) as broker:
        broker.monitor = monitor
        broker.screen = Screen(monitor, folder.path)
        yield broker


@pytest.fixture(scope="module")
def equipped(target, tmp_path_factory):
    """A broker with one of each device."""
    place = Folder(tmp_path_factory.mktemp("equipped") / "broker", OPEN_PLAIN + ALL_ON)
    host = vsock.Vsock(place, 128)
    hardware = (f"{GPU} {KEYBOARD} -device virtio-balloon-pci,id=balloon,deflate-on-oom=on -device virtio-serial-pci "
                f"-chardev file,id=log,path={place / 'log'} -device virtconsole,chardev=log")
    with serving(target, place, [*hardware.split(), *host.arguments]) as broker:
        broker.vsock, broker.console_file = host, place / "log"
        yield broker


def cause_a_line(broker, number):
    """Returns a piece of it that no other line has. A packet that is too large is logged with its size."""
    size = 200_000_000 + number
    client = broker.connect(None, "plain")
    client.send(b"\x30" + packets.varint(size - 5))
    client.close()
    return broker.wait_for(f"packet of {size} bytes")[0]


@pytest.mark.targets(*GUESTS)
class TestDevices:
    def test_the_screen_shows_state_address_fingerprint_and_log(self, equipped):
        equipped.screen.wait_for(r"\AKeelMQ NOT DURABLE$", r"^Address 10\.0\.2\.15", "^KEELMQ READY$",
                                 f"^Fingerprint {fingerprint(equipped.folder)}$", r"^\d\d:\d\d:\d\d kernel: ")
        equipped.screen.wait_for(cause_a_line(equipped, 100))
        equipped.wait_until_asleep()

    def test_keys_scroll_the_log(self, equipped):
        last = [cause_a_line(equipped, number) for number in range(30)][-1]
        assert "kernel: " not in equipped.screen.wait_for(last).text
        equipped.screen.press("home")
        equipped.screen.wait_for(r"^\S+ kernel: ", "These are earlier lines")
        equipped.screen.press("end")
        equipped.screen.wait_for(last, "Page Up")

    def test_the_console_carries_the_whole_log(self, equipped):
        line = cause_a_line(equipped, 101).encode()
        wait_until(lambda: line in equipped.console_file.read_bytes())
        lines = equipped.console_file.read_bytes().decode().split("\r\n")[:-1]
        assert "kernel: " in lines[0] and "KEELMQ READY" in lines
        wait_until(lambda: set(lines) <= set(equipped.lines))

    def test_vsock_gives_the_status(self, equipped):
        host, ports = equipped.vsock, (1024, 5001)
        host.send(ports, vsock.REQUEST, 4096)
        assert host.receive(ports).operation == vsock.RESPONSE
        status = dict(line.split(": ") for line in host.receive(ports).payload.decode().splitlines())
        assert host.receive(ports).operation == vsock.SHUTDOWN
        host.send(ports, vsock.RESET, 0)
        assert status["state"] == "NOT DURABLE" and status["fingerprint"] == fingerprint(equipped.folder)
        assert status["address"].startswith("10.0.2.15")

        host.send((1024, 22), vsock.REQUEST, 4096)
        assert host.receive((1024, 22)).operation == vsock.RESET

    def test_vsock_follows_the_log_within_its_credit(self, equipped):
        host, ports, room, log = equipped.vsock, (1025, 5000), 700, b""
        host.send(ports, vsock.REQUEST, room)
        assert host.receive(ports).operation == vsock.RESPONSE
        assert len(log := host.receive(ports).payload) == room
        host.send(ports, vsock.CREDIT_REQUEST, room)
        assert host.receive(ports) == (vsock.CREDIT_UPDATE, b"")

        line = cause_a_line(equipped, 102).encode()
        while line not in log:
            host.send(ports, vsock.CREDIT_UPDATE, room, consumed=len(log))
            log += host.receive(ports).payload
        assert b"\nKEELMQ READY\n" in log
        wait_until(lambda: set(log.decode().split("\n")[:-1]) <= set(equipped.lines))

    def test_the_fingerprint_is_the_one_in_force(self, equipped):
        before = fingerprint(equipped.folder)
        equipped.folder.configure('[[acl]]\nwho = "anonymous"\npublish = ["another"]')
        keelmq("admin", "apply", "--dir", equipped.folder.path)
        assert fingerprint(equipped.folder) != before
        equipped.screen.wait_for(f"^Fingerprint {fingerprint(equipped.folder)}$")

    def test_the_balloon_lends_what_is_spare_and_yields_to_the_broker(self, equipped):
        qmp, device = equipped.monitor.execute, "/machine/peripheral/balloon"

        def size():
            return qmp("query-balloon")["actual"]

        def free():
            return qmp("qom-get", path=device, property="guest-stats")["stats"]["stat-free-memory"]

        qmp("qom-set", path=device, property="guest-stats-polling-interval", value=1)
        at_first = wait_until(lambda: 64 * MIB < free() < 128 * MIB and free())
        qmp("balloon", value=96 * MIB)
        wait_until(lambda: size() == 96 * MIB and free() < at_first - 30 * MIB)

        qmp("balloon", value=MIB)
        wait_until(lambda: free() < 52 * MIB)
        least = size()
        assert least > 48 * MIB
        client = equipped.connect(None, "plain")
        for number in range(80):  # more than is free beyond the reserve
            client.publish(f"heavy/{number}", bytes(200_000), qos=1, retain=True)
        wait_until(lambda: size() > least)

        qmp("balloon", value=128 * MIB)
        wait_until(lambda: size() == 128 * MIB)


@pytest.mark.targets(GUESTS[0])
def test_devices_are_left_alone_unless_they_are_turned_on(target, folder):
    folder.configure('console.virtio_gpu = "off"\nconsole.virtio_vsock = true')
    hardware = f"{GPU} {KEYBOARD} -device virtio-balloon-pci -device virtio-serial-pci"
    with serving(target, folder, hardware.split()) as broker:
        broker.wait_for("console.virtio_vsock is set, but the machine has no such device")
        assert not re.search("screen:|virtio-(input|balloon|console)", broker.output)


FRUGAL_HOSTS = {
    "x86_64": "-M pc,acpi=off -cpu qemu64",
    "aarch64": "-M virt,gic-version=2,dtb-randomness=off -cpu cortex-a57",
}


@ARCHES
def test_a_frugal_host_with_every_lack_at_once(folder, arch):
    """32 MiB, no serial port, random source, MCFG or ACPI, transitional devices, and a vCPU that is stopped."""
    folder.configure(OPEN_PLAIN + '[log]\nlevel = "error"')
    port, disk = folder.ports["plain"], folder / "disk"
    keelmq("disk", "create", disk, "--size", "128M")
    hardware = (f"-m 32 -initrd {folder.pack()} {GPU} -device virtio-scsi-pci -device scsi-hd,drive=disk "
                f"-drive if=none,id=disk,format=raw,file={disk} "
                "-device virtio-net-pci,netdev=net,romfile=,host_mtu=1460 "
                f"-netdev user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:{port}")
    with Guest(arch, folder.path, hardware, machine=FRUGAL_HOSTS[arch], serial="none") as guest, \
            contextlib.ExitStack() as links:
        guest.screen.wait_for(r"\AKeelMQ READY$", r"^Address 10\.0\.2\.15", f"^Fingerprint {fingerprint(folder)}$")
        subscriber, publisher = (Client(links.enter_context(socket.create_connection(("127.0.0.1", port), DEADLINE_S)))
                                 .connect() for _ in range(2))
        subscriber.subscribe("stops", qos=1)
        publisher.send(packets.publish(5, "stops", bytes(100_000), retain=True))
        guest.popen.send_signal(signal.SIGSTOP)
        time.sleep(1.5)
        guest.popen.send_signal(signal.SIGCONT)
        publisher.publish("stops", b"after", retain=True)
        assert [subscriber.message().payload for _ in range(2)] == [bytes(100_000), b"after"]


def check_console(guest, size):
    """Goes through test=console."""
    guest.wait_for(r"^gave up on \[\]")
    guest.popen.stdin.write(b"sea\x7f\x1b[Arial and too long a line\r\n")
    guest.popen.stdin.flush()
    guest.wait_for(r"^line \[serial and too \]")

    for character in "Wipx\be_1 a-b":
        guest.screen.type(character)
        time.sleep(0.02)  # a PS/2 keyboard holds only 16 bytes
    picture = guest.screen.wait_for("^Type: Wipe_1 a-b_$", "^Type: serial and too$")
    assert (picture.width, picture.height) == size
    guest.screen.type("\n")
    guest.wait_for(r"^line \[Wipe_1 a-b\]")

    guest.wait_for("^presented")
    guest.screen.wait_until(lambda picture: picture.rgb == bytes(CANVAS_COLOUR) * (size[0] * size[1]))
    guest.screen.press("esc")
    guest.screen.wait_for(r"\AKeelMQ STARTING$", "^presented\npassed$")


CONSOLES = {
    "x86_64-virtio": ("x86_64", f"-M i8042=off {GPU} -device virtio-tablet-pci {KEYBOARD}", (1024, 600)),
    "x86_64-ps2": ("x86_64", "-device virtio-gpu-pci,xres=640,yres=480", (640, 480)),
    "aarch64-mmio": ("aarch64", "-global virtio-mmio.force-legacy=false -device virtio-gpu-device "
                     "-device virtio-keyboard-device", (1280, 800)),
    "aarch64-uefi-framebuffer": ("aarch64", f"{AAVMF} -m 256 -device ramfb {KEYBOARD}", (800, 600)),
}


@pytest.mark.parametrize("arch, hardware, size", CONSOLES.values(), ids=CONSOLES)
def test_lines_are_typed_and_the_screen_is_lent(tmp_path, arch, hardware, size):
    with Guest(arch, tmp_path, hardware, "test-kernel", "test=console screen") as guest:
        check_console(guest, size)


@ARCHES
def test_an_update_whose_boot_never_ends_is_reset(tmp_path, arch):
    with Guest(arch, tmp_path, "", "test-kernel", "test=flood slot=b trial=1 hold=0") as guest:
        guest.wait_for("^panic on core 0: watchdog: the kernel is not ready after 1 s")
        assert guest.wait() == 0


def test_an_update_that_panics_before_it_has_a_clock_is_reset(tmp_path):
    with Guest("x86_64", tmp_path, "", words="slot=b trial", machine="-M pc,acpi=off,pit=off") as guest:
        guest.wait_for("^panic on core 0: the clock cannot be set")
        assert guest.wait() == 0


@ARCHES
def test_a_refusal_from_the_iso_stays_on_a_machine_with_only_virtio_gpu(tmp_path, arch):
    with Guest(arch, tmp_path, GPU, words="cd hold=0", serial="none") as guest:
        guest.screen.wait_for(r"\AKeelMQ REFUSING$", "^refusing to serve: .* no configuration", "stays halted")
        guest.wait_until_asleep()
        guest.monitor.execute("system_powerdown")
        assert guest.monitor.wait_for("SHUTDOWN")["reason"] == "guest-shutdown"


@ARCHES
def test_a_panic_takes_the_screen_and_is_held_for_a_minute(tmp_path, arch):
    with Guest(arch, tmp_path, f"-smp 2 {GPU}", "test-kernel", "test=read_null screen") as guest:
        guest.wait_for("^The machine resets 60 s after")
        guest.screen.wait_for(r"\AKeelMQ HALTED$", "^panic on core 1: null pointer", r"at image\+0x", "resets 60 s")


@ARCHES
@pytest.mark.parametrize("kernel, words", [("kernel", "hold=1"), ("test-kernel", "test=overflow_stack hold=1")],
                         ids=["refusal", "panic"])
def test_the_machine_resets_after_the_hold(tmp_path, arch, kernel, words):
    with Guest(arch, tmp_path, "-smp 2 -S", kernel, words) as guest:
        guest.monitor.execute("cont")
        assert guest.monitor.wait_for("SHUTDOWN")["reason"] == "guest-reset"
        guest.wait()
        assert guest.lines[-2:] == ["The machine resets 1 s after this error.", "KEELMQ RESETTING"]


@contextlib.contextmanager
def booted_from(iso, folder, hardware):
    with Guest("x86_64", folder, f"{hardware} -m 256 -cdrom {iso}", kernel=None) as guest:
        guest.wait_for("Press enter to boot", 4 * DEADLINE_S)
        guest.screen.press("ret")
        guest.wait_for("screen: 1024 by 768, on the firmware's framebuffer", 4 * DEADLINE_S)
        yield guest


def test_the_bare_template_says_what_it_lacks_and_stays(tmp_path):
    with booted_from(BUILD / "template.iso", tmp_path, f"{OVMF} -device VGA,romfile=") as guest:
        guest.screen.wait_for(r"\AKeelMQ REFUSING$", "^refusing to serve: .* no configuration", "stays halted")
        guest.wait_until_asleep()


@pytest.mark.parametrize("mode, size", [("auto", (1024, 768)), ("on", (800, 608))])
def test_virtio_gpu_replaces_the_framebuffer_of_a_bios_only_when_it_is_on(folder, mode, size):
    folder.configure(f'console.virtio_gpu = "{mode}"')
    keelmq("image", "build", folder.config, "-o", folder / "keelmq.iso")
    with booted_from(folder / "keelmq.iso", folder.path, "-device virtio-vga,xres=800,yres=608") as guest:
        picture = guest.screen.wait_for("^refusing to serve: there is no network device", "stays halted")
        assert (picture.width, picture.height) == size
