"""examples/cluster.py and the benchmark that is built on it, in a namespace where their ports are free."""

import re
import sys
from pathlib import Path

import pytest

from harness import ROOT, Process
from testbed.cluster import RECOVERY_S
from testbed.namespace import Namespace

pytestmark = pytest.mark.matrix


@pytest.fixture
def host():
    with Namespace() as made:
        yield made


def start(host, folder, *arguments):
    return Process([*host.prefix, sys.executable, ROOT / "examples/cluster.py", folder, *arguments])


def printed(example, program):
    return example.wait_for(rf"^  (\S*{program} .*)", RECOVERY_S)[1]


@pytest.mark.parametrize("arguments", [[], ["--vm"]], ids=["serve", "vm"])
def test_the_printed_commands_work_and_ctrl_c_stops_all(host, tmp_path, arguments):
    for is_second_start in (False, True):
        with start(host, tmp_path / "a cluster", *arguments) as example:
            if not is_second_start:
                host.run("sh", "-c", printed(example, "mosquitto_pub"))
            heard = host.run("sh", "-c", printed(example, "mosquitto_sub") + " -C 1")
            assert heard == "devices/device-1/hello hello\n"
            assert re.search(r"backbone.connected\W+1", host.run("sh", "-c", printed(example, "keelmq")))
            pids = re.findall(r" is (\d+)", example.wait_for("To see a failure").string)
            assert example.interrupt() == 0
        assert len(pids) == 6 and not any(Path(f"/proc/{pid}").exists() for pid in pids)
        assert "Permissions Violation" not in (tmp_path / "a cluster/node-1.log").read_text()


def test_a_port_in_use_is_named(host, tmp_path):
    with host.socket() as holder:
        holder.bind(("127.0.0.1", 18892))
        holder.listen()
        with start(host, tmp_path / "cluster") as example:
            assert example.wait() == 1
    assert "nats-2 did not start" in example.output and "address already in use" in example.output


def test_the_benchmark_prints_its_tables(host):
    with Process([*host.prefix, sys.executable, "-m", "bench.scale", "--rounds", "1", "--seconds", "1"],
                 cwd=ROOT) as bench:
        assert bench.wait(RECOVERY_S) == 0
    rates, shares, retained = ([line.split(" | ") for line in table.splitlines()[2:]]
                               for table in bench.output.split("\n\n"))
    assert [row[0] for row in retained] == ["| From one node to two others", "| 10,000 to a new node"]
    assert [row[0] for row in shares] == ["| 0", "| 1"]
    assert [row[:2] for row in rates] == \
        [[f"| {nodes}", qos] for nodes in ("1, without a backbone", 1, 2, 3) for qos in ("1" if nodes == 1 else "01")]
