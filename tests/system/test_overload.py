"""Little memory and many clients.

Memory is measured from outside, as the number of retained messages that the broker has room for.
"""

import contextlib
import socket
import ssl
import subprocess
import threading

import pytest
from harness import DEADLINE_S, OPEN_PLAIN, Broker, links, packets, streams
from harness.packets import Reason, Type

SETTINGS = OPEN_PLAIN

GUEST_MEMORY_MIB = 32
PROCESS_MEMORY_MIB = 16
BALLAST_BYTES = 32 << 10
SUBSCRIBER_BUFFER_BYTES = 2 << 20  # 1 MiB that waits, what is on its way, and their rounding

# Caches, and what each core has yet to report. Any leak in these tests is several times as much.
SLACK_BYTES = 640 << 10


@pytest.fixture(scope="module")
def shared_broker(target, shared_folder):
    with Broker.start(target, shared_folder, GUEST_MEMORY_MIB if target.arch else PROCESS_MEMORY_MIB) as running:
        yield running


@contextlib.contextmanager
def memory_filled(client):
    """Yields the number of bytes that it took."""
    count = 0
    while (reason := client.try_publish(f"ballast/{count}", bytes(BALLAST_BYTES), retain=True)) < 0x80:
        count += 1
        assert count * BALLAST_BYTES < GUEST_MEMORY_MIB << 20
    assert reason == Reason.QUOTA_EXCEEDED
    try:
        yield count * BALLAST_BYTES
    finally:
        for number in range(count):
            client.publish(f"ballast/{number}", qos=0, retain=True)
        client.ping()


@contextlib.contextmanager
def memory_unchanged(broker, slack_bytes=SLACK_BYTES):
    def room():
        with memory_filled(gauge) as size:
            return size

    gauge = broker.connect(listener="plain")
    before = room()
    assert before > 4 * slack_bytes
    yield
    assert room() > before - slack_bytes


def is_admitted(broker):
    """The refusal that costs least is silence, which only a timeout can show."""
    client = broker.open(listener="plain")
    client.link.settimeout(1)
    try:
        return client.try_connect() == Reason.SUCCESS
    except (TimeoutError, EOFError, ConnectionError):
        client.close()
        return False


def test_without_memory_old_connections_stay_and_new_ones_wait(broker):
    subscriber = broker.connect().subscribe("old")
    publisher = broker.connect()
    with memory_filled(broker.connect(listener="plain")):
        assert not all(is_admitted(broker) for _ in range(2000))
        for qos in (0, 1):
            publisher.publish("old", b"still served", qos)
            assert subscriber.message().payload == b"still served"
    broker.connect().ping()


def test_100000_filters_come_and_go(broker):
    client = broker.connect(listener="plain")
    with memory_unchanged(broker):
        for batch in streams.batches(100_000):
            filters = [f"churn/{number}/+/state" for number in batch]
            assert client.subscribe(*filters).unsubscribe(*filters) == [0] * len(filters)


def test_expired_messages_are_swept_with_nobody_asking(broker):
    session = {"listener": "plain", "client_id": "away", "session_expiry": 3600}
    broker.connect(**session).subscribe("stale/queued", qos=1).disconnect()
    client = broker.connect(listener="plain").subscribe("stale/clock")
    with memory_unchanged(broker):
        for topic, retain in (("stale/queued", False), ("stale/retained/{}", True)):
            reasons = streams.publish_numbered(client, topic, 100, qos=1, size=20_000, retain=retain, message_expiry=1)
            assert max(reasons) < 0x80
        will = packets.will("stale/clock", b"3 s have passed", will_delay=3)
        broker.connect(listener="plain", will=will, session_expiry=3).close()
        client.message()


def test_subscriber_that_never_reads_holds_little(broker):
    publisher = broker.connect(listener="plain")
    with memory_unchanged(broker, SUBSCRIBER_BUFFER_BYTES + SLACK_BYTES):
        broker.open(listener="plain", receive_buffer=4096).connect().subscribe("unread")
        streams.publish_numbered(publisher, "unread", 1000, size=BALLAST_BYTES)
        publisher.ping()


def test_declared_length_reserves_nothing(broker):
    with memory_unchanged(broker):
        for _ in range(20):
            client = broker.connect(listener="plain")
            client.send(packets.frame(Type.PINGREQ) + b"\x30" + packets.varint(2 << 20) + b"\0\1a")
            client.expect(Type.PINGRESP)


def client_hello(broker):
    out = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        broker.folder.tls_context("device-1").wrap_bio(ssl.MemoryBIO(), out, server_hostname="localhost").do_handshake()
    return out.read()


def test_thousands_of_abandoned_handshakes(broker):
    hello = client_hello(broker)
    with memory_unchanged(broker):
        for number in range(2000):
            link = broker.tcp()
            if number % 10 == 0:
                link.sendall(hello)
                assert link.recv(1) == b"\x16"
                links.reset(link)
            else:
                link.sendall(hello[:number % len(hello)])
                link.shutdown(socket.SHUT_WR)
                links.receive_until_closed(link)
                link.close()
        broker.connect("device-1").ping()


def test_handshakes_that_go_silent_keep_nobody_out(broker):
    hello = client_hello(broker)
    for _ in range(100):
        link = broker.tcp()
        link.sendall(hello)
        assert link.recv(1) == b"\x16"
    broker.connect("device-1").ping()


def test_the_port_has_room_for_clients_that_connect_together(broker):
    listing = subprocess.check_output(["ss", "-Hltn4", f"sport = {broker.folder.ports['tls']}"], text=True)
    assert int(listing.split()[2]) >= 128


def test_established_client_is_served_through_a_reconnect_storm(start):
    broker = start()
    established = broker.connect().subscribe("heartbeat")
    context = broker.folder.tls_context("device-1")
    storm = threading.Event()

    def reconnect(link):
        storm.wait(DEADLINE_S)
        link = broker.adopt(context.wrap_socket(link, server_hostname="localhost"))
        link.sendall(packets.connect(4))
        return links.Input(link).take(4)

    devices = [streams.in_background(reconnect, broker.tcp()) for _ in range(512)]
    storm.set()

    finished_at_beats = set()
    while (finished := sum(device.done() for device in devices)) < len(devices):
        finished_at_beats.add(finished)
        established.publish("heartbeat", b"beat")
        assert established.message().payload == b"beat"
    assert {device.result() for device in devices} == {b"\x20\x02\x00\x00"}
    assert finished_at_beats - {0}, "no beat came back before the storm was over"
