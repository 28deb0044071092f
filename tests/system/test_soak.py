"""Clients of every kind come and go, well and badly, and the guest's heap ends where it began."""

import os
import socket
import struct
import time

import pytest
from harness import DEADLINE_S, OPEN_PLAIN, Broker, Target, packets
from harness.disks import Disk
from harness.operator import Operator
from harness.packets import Reason

pytestmark = [pytest.mark.matrix, pytest.mark.targets(Target("x86_64", 2), Target("aarch64", 2))]

SOAK_S = 60 * float(os.environ.get("SOAK_MINUTES", 30))
ROUND_S = 1
WARM_UP_ROUNDS = 40  # until the tables of refusals and failed logins are as full as they will get

# The heap is counted in pages, and a block that lasts may come to lie in another slab.
SLACK_BYTES = 16 << 10

SETTINGS = OPEN_PLAIN + """
[websocket]
enabled = true
secure_enabled = true
"""


def reset(link):
    link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    link.close()


def exchange(broker, name):
    """Each transport and version, at each QoS, with a will."""
    listener = broker.connect(listener="plain").subscribe(f"{name}/#", f"$share/{name}/idle/{name}", qos=2)
    for transport, version, qos in (("tls", 5, 1), ("tls", 4, 2), ("wss", 5, 0), ("ws", 4, 1), ("plain", 3, 2)):
        client = broker.connect("service", transport, version, will=packets.will(f"{name}/will", b"gone"))
        client.publish(f"{name}/{transport}", bytes(3000), qos)
        assert listener.message().topic == f"{name}/{transport}"
        client.close()
        assert listener.message().topic == f"{name}/will"
    listener.disconnect()


def store(broker, name):
    """A retained message and a persistent session are made, used, taken over and removed."""
    def resume(**fields):
        return broker.connect(listener="plain", client_id=name, **{"clean": False, "session_expiry": 600, **fields})

    resume().subscribe(f"{name}/#", qos=1).disconnect()
    publisher = broker.connect(listener="plain")
    publisher.publish(f"{name}/state", b"kept", retain=True)
    first = resume()
    assert first.message(acknowledge=False).payload == b"kept"
    assert resume().message().payload == b"kept"
    first.expect_disconnect(Reason.SESSION_TAKEN_OVER)
    resume(clean=True, session_expiry=0).disconnect()
    publisher.publish(f"{name}/state", b"", retain=True)
    publisher.disconnect()


def misbehave(broker, name):
    """Connections end in the middle of a handshake, an upgrade and a packet, or are refused."""
    for listener, data in (("tls", b"\x16\x03\x01\x02\x00\x01"), ("tls", b"no TLS at all"), ("ws", b"GET /mqtt HT"),
                           ("plain", b"\x10\x40\x00\x04MQ"), ("plain", b"\xff\xff\xff\xff\xff")):
        link = broker.tcp(listener)
        link.sendall(data)
        reset(link)
    client = broker.connect("device-1")
    assert client.try_publish(f"{name}/forbidden") == Reason.NOT_AUTHORIZED
    client.send(packets.publish(5, name, bytes(50_000))[:-1])
    reset(client.link)


def churn(broker, name):
    for scene in (exchange, store, misbehave):
        scene(broker, name)
    broker.close_clients()


def figures_at_rest(broker):
    """The least memory in use while the caches empty, with no client but the operator."""
    operator = Operator(broker)
    deadline = time.monotonic() + DEADLINE_S
    while operator.run("status")["clients_connected"] > 1:
        assert time.monotonic() < deadline
        time.sleep(1)
    readings = []
    for _ in range(5):
        time.sleep(3)
        readings.append(operator.run("status"))
    operator.client.disconnect()
    return min(readings, key=lambda figures: figures["memory_used_bytes"])


def test_the_heap_ends_where_it_began(target, folder, tmp_path):
    folder.configure(SETTINGS)
    with Broker.start(target, folder, arguments=["--disk", Disk.create(tmp_path / "disk", "256M")]) as broker:
        for number in range(WARM_UP_ROUNDS):
            churn(broker, f"warm-{number}")
        before = figures_at_rest(broker)

        start = time.monotonic()
        rounds = 0
        while time.monotonic() < start + SOAK_S:
            churn(broker, f"soak-{rounds}")
            rounds += 1
            time.sleep(max(0, start + rounds * ROUND_S - time.monotonic()))
        after = figures_at_rest(broker)

    for figure in ("connections_opened_total", "handshakes_total", "memory_used_bytes"):
        print(f"{target}: {figure} went from {before[figure]} to {after[figure]}")
    assert after["memory_used_bytes"] <= before["memory_used_bytes"] + SLACK_BYTES
