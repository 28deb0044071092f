"""Handlers that hold their core, which tests/faulty/dawdle.c provides, and a host that stops the guest."""

import concurrent.futures
import contextlib
import os
import signal
import threading
import time
from pathlib import Path

import pytest

from harness import BUILD, GUESTS, OPEN_PLAIN, SERVE, Broker, Target, packets
from harness.operator import Operator
from harness.packets import Type

STALL_S = 1.5
IMPLEMENTATION_ERROR = 0x83
SERVER_SHUTTING_DOWN = 0x8B
KEEP_ALIVE_TIMEOUT = 0x8D
PING = packets.frame(Type.PINGREQ)
TWO_CORES = (Target("x86_64", 2), Target("aarch64", 2))

pytestmark = pytest.mark.targets(*GUESTS)


@pytest.fixture
def faulty(target, folder):
    def boot(action="log", limit_ms=20):
        folder.configure(OPEN_PLAIN + f'[watchdog]\naction = "{action}"\nlimit_ms = {limit_ms}')
        return Broker.start(target, folder, arguments=["--kernel", BUILD / f"faulty-kernel-{target.arch}"])

    return boot


def connect(broker, **fields):
    return broker.connect(None, "plain", **fields)


@contextlib.contextmanager
def stalled(broker, seconds=STALL_S):
    pid = broker.popen.pid
    if broker.target.arch:
        pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())  # QEMU
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
        time.sleep(seconds)
    finally:
        os.kill(pid, signal.SIGCONT)


def test_by_default_an_overrun_is_only_counted(faulty):
    with faulty() as broker:
        operator = Operator(broker)
        before = operator.run("status")["watchdog_overruns_total"]
        client = connect(broker)
        client.publish("t", b"dawdle-in-broker")
        client.publish("t", b"dawdle-in-edge")
        broker.wait_for(r"watchdog: core 0 spent about \d+ ms on .*, and the limit is 20 ms")
        assert operator.run("status")["watchdog_overruns_total"] >= before + 2
        broker.wait_until_asleep()


def test_drop_ends_the_guilty_connection_only(faulty):
    with faulty("drop", 80) as broker:
        bystander, first, second = (connect(broker) for _ in range(3))
        first.publish("t", b"dawdle-in-broker", qos=0)
        first.expect_disconnect(IMPLEMENTATION_ERROR)
        second.publish("t", b"dawdle-in-edge", qos=0)
        assert second.until_closed() == []
        broker.wait_for("its input took longer than watchdog.limit_ms")
        bystander.ping()


def test_reset_stops_in_order_first(faulty):
    with faulty("reset", 80) as broker:
        bystander = connect(broker)
        broker.skip_output()
        connect(broker).publish("t", b"dawdle-in-broker", qos=0)
        bystander.expect_disconnect(SERVER_SHUTTING_DOWN)
        broker.wait_for("^KEELMQ RESETTING$")
        broker.wait_for("^KEELMQ READY$")
        connect(broker).ping()


def test_a_handler_that_never_returns_is_caught(faulty):
    with contextlib.closing(faulty(limit_ms=1)) as broker:
        connect(broker).publish("t", b"dawdle-for-ever", qos=0)
        broker.wait_for(r"panic on core 0: watchdog: a handler has run for 3 s, and has not returned")
        broker.wait_for(r"at image\+")
        broker.close_clients()


def test_a_handler_is_not_charged_for_a_stall(faulty):
    with faulty("drop", 2000) as broker:
        client = connect(broker)
        client.publish("t", b"await-stall", qos=0)
        broker.wait_for("awaiting a stall")
        with stalled(broker, 3):
            pass
        client.ping()
        status = Operator(broker).run("status")
        assert status["watchdog_overruns_total"] == 0 and status["stalls_total"] >= 1


def ping_all(clients):
    for client in clients:
        client.send(PING)


def await_pongs(clients):
    for client in clients:
        client.expect(Type.PINGRESP)


@pytest.mark.targets(*TWO_CORES)
def test_the_other_cores_blame_nobody_while_the_networks_is_away(faulty):
    with faulty() as broker:
        trigger = connect(broker)
        clients = []
        for _ in range(12):
            clients.append(connect(broker, keep_alive_s=1))
            ping_all(clients)
            await_pongs(clients)
        trigger.publish("t", b"freeze-core-0", qos=0)
        while "thawed" not in broker.lines:
            ping_all(clients)
            await_pongs(clients)
        ping_all(clients)
        await_pongs(clients)


def flood(publisher, subscriber, enough):
    """Returns how many messages went through, all in order."""
    def publish():
        count = 0
        while not enough.is_set():
            publisher.send(b"".join(packets.publish(5, "flood", b"%1000d" % n) for n in range(count, count + 50)))
            count += 50
        publisher.publish("flood", b"end", qos=0)
        return count

    with concurrent.futures.ThreadPoolExecutor() as pool:
        sending = pool.submit(publish)
        count = 0
        while (payload := subscriber.message().payload) != b"end":
            assert int(payload) == count
            count += 1
        assert count == sending.result()
    return count


@pytest.mark.targets(SERVE, *GUESTS, TWO_CORES[0])
def test_stalls_under_load_cost_no_connection(start):
    broker = start(OPEN_PLAIN + "[limits]\nconnect_timeout_s = 1")
    operator = Operator(broker)
    enough = threading.Event()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        flooding = pool.submit(flood, connect(broker), connect(broker).subscribe("flood"), enough)
        try:
            clients = []
            for _ in range(3):
                arriving = broker.open(None, "plain")
                ping_all(clients)
                await_pongs(clients)
                with stalled(broker):
                    arriving.send(packets.connect(5, keep_alive_s=1))
                    ping_all(clients)
                assert arriving.receive().reason == 0
                await_pongs(clients)
                clients.append(arriving)
        finally:
            enough.set()
        assert flooding.result() > 0

    for client in clients:
        client.expect_disconnect(KEEP_ALIVE_TIMEOUT)
    status = operator.run("status")
    assert status["stalls_total"] >= 1 and status["longest_stall_seconds"] >= 1
