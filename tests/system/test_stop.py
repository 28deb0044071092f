"""The orderly stop: by the power button, or for the Linux process by a signal."""

import signal

import pytest

from harness import ALL_TARGETS, OPEN_PLAIN, Broker, keelmq, packets
from harness.monitor import Monitor

SERVER_SHUTTING_DOWN = 0x8B
SESSION = {"client_id": "sleeper", "clean": False, "session_expiry": 3600}


@pytest.mark.targets(*ALL_TARGETS)
def test_clients_are_told_and_all_is_flushed(target, folder, tmp_path):
    """With async durability, nothing else would have waited for the disk."""
    folder.configure(OPEN_PLAIN + '[storage]\ndurability = "async"')
    keelmq("disk", "create", folder / "disk", "--size", "128M")
    disk = ["--disk", folder / "disk"]
    payloads = [b"%d" % number for number in range(50)]

    with Monitor(tmp_path) as monitor, Broker.start(
            target, folder, arguments=[*disk, "--", *monitor.arguments] if target.arch else disk) as broker:
        broker.connect(None, "plain", **SESSION).subscribe("kept/#", qos=1).disconnect()
        arriving = broker.open(None, "plain")
        clients = [broker.connect(), broker.connect(None, "plain", version=4),
                   broker.connect(None, "plain", will=packets.will("kept/will", b"gone", qos=1))]
        for payload in payloads:
            clients[2].publish("kept/news", payload)
        if target.arch:
            monitor.execute("system_powerdown")
        else:
            broker.popen.send_signal(signal.SIGTERM)

        assert broker.wait() == 0
        for client in clients:
            client.expect_disconnect(SERVER_SHUTTING_DOWN)
        assert arriving.until_closed() == []
        assert "node: stopping to power off" in broker.output and "error" not in broker.output
        assert not target.arch or "KEELMQ POWERING OFF" in broker.lines

    with Broker.start(target, folder, arguments=disk) as broker:
        sleeper = broker.connect(None, "plain", **SESSION)
        assert [message.payload for message in sleeper.messages_before(b"gone")] == payloads
