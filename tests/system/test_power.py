"""Turning off, resetting and the power button, on each kind of machine. test_stop.py has the broker's part."""

import pytest

from harness import DEADLINE_S
from harness.monitor import Monitor
from test_boot import AAVMF, GIC2, GIC3, Q35, boot

NO_ACPI = "x86_64 -M microvm,acpi=off"
MACHINES = {
    "q35": Q35,
    "pc": "x86_64 -M pc",
    "microvm": "x86_64 -M microvm",
    "device-tree": GIC3,
    "device-tree-el2": GIC2 + " -M virtualization=on",
    "arm-acpi": f"{GIC3} {AAVMF}",
}


@pytest.mark.parametrize("machine", MACHINES.values(), ids=MACHINES)
def test_the_button_is_heard_and_the_machine_turns_off(tmp_path, machine):
    with Monitor(tmp_path) as monitor, boot(machine, "button", *monitor.arguments, cpus=2, mem_mib=256) as guest:
        guest.wait_for("^listening$", 4 * DEADLINE_S)
        guest.wait_until_asleep()
        assert "pressed" not in guest.lines
        monitor.execute("system_powerdown")
        assert monitor.wait_for("SHUTDOWN")["reason"] == "guest-shutdown"
        assert guest.wait() == 0
        assert guest.lines[-2:] == ["pressed", "KEELMQ POWERING OFF"]


@pytest.mark.parametrize("machine", [Q35, "x86_64 -M pc", "x86_64 -M microvm", NO_ACPI, GIC3])
def test_reset(machine):
    with boot(machine, "reset", "-action", "reboot=reset") as guest:
        guest.wait_for("^KEELMQ RESETTING$")
        guest.skip_output()
        guest.wait_for(r"kernel: \w+ by")
        assert "KEELMQ HALTED" not in guest.lines


def test_a_machine_that_cannot_turn_off_says_so_and_halts():
    with boot(NO_ACPI, "button") as guest:
        guest.wait_for("this machine cannot power off")
        guest.wait_for("^KEELMQ HALTED$")
        guest.wait_until_asleep()
