"""What a newcomer does after `make run`: paste the two commands that it prints, then press Ctrl-C."""

import socket

import pytest
from harness import GUESTS, Broker, Folder, Process


@pytest.mark.targets(*GUESTS)
def test_printed_commands_work_as_they_are(target, tmp_path):
    folder = Folder(tmp_path / "Ann's demo")
    with Broker.start(target, folder) as broker:
        subscribe, publish = (broker.wait_for(f"^ *(mosquitto_{verb} .*)")[1] for verb in ("sub", "pub"))
        with Process(["sh", "-c", "stdbuf -oL " + subscribe], cwd="/") as subscriber:
            with Process(["sh", "-c", publish], cwd="/") as publisher:
                assert publisher.wait() == 0
            subscriber.wait_for("^devices/device-1/hello Hello")
            assert broker.interrupt() == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((broker.host, folder.ports["tls"]))
