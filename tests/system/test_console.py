"""The request protocol, $SYS and the console."""

import pytest

from harness import OPEN_PLAIN, SERVE, Target
from harness.operator import Operator

SETTINGS = OPEN_PLAIN

pytestmark = pytest.mark.targets(SERVE, Target("x86_64", 2), Target("aarch64", 2))


def test_status_counts_on_all_cores(broker):
    operator = Operator(broker)
    before = operator.run("status")
    for _ in range(8):
        broker.connect(listener="plain").publish("a", b"x")
    after = operator.run("status")
    assert after["connections_opened_total"] - before["connections_opened_total"] == 8
    assert after["publish_received_total"] - before["publish_received_total"] == 8 + 1
    assert list(after["core_load_percent"]) == [str(core) for core in range(broker.target.cpus)]
    assert f"config: fingerprint {after['fingerprint']}" in broker.output


def test_console_replays_the_log_and_answers_in_text(broker):
    watcher = broker.connect("operator").subscribe("$SYS/console/out")
    assert any(b"config: fingerprint" in line.payload for line in watcher.messages_before(b"KEELMQ READY"))
    broker.connect("operator").publish("$SYS/console/in", b"log level\n")
    watcher.messages_before(b"level: info")
