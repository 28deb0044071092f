"""When memory runs short, the windows yield: clients that are connected are slowed, and none is closed."""

import selectors

import pytest
from harness import OPEN_PLAIN, Broker, await_files, packets, streams
from harness.broker import DEFAULT_TARGETS, SMP_GUESTS
from harness.packets import Type

SETTINGS = OPEN_PLAIN

MEMORY_MIB = 32
CROWD = 200


@pytest.fixture(scope="module")
def shared_broker(target, shared_folder):
    with Broker.start(target, shared_folder, MEMORY_MIB) as running:
        yield running


def crowd_of(broker, count=CROWD):
    return [broker.open(listener="plain", receive_buffer=4096).connect() for _ in range(count)]


def send_abreast(clients, data, piece_bytes=32 << 10):
    """Every client sends `data`, and none gets ahead unless the others are held back."""
    unsent = {client.link: memoryview(data) for client in clients}
    while unsent:
        writable = await_files(*unsent, events=selectors.EVENT_WRITE)
        assert writable
        for link in writable:
            unsent[link] = unsent[link][link.send(unsent[link][:piece_bytes]):]
            if not unsent[link]:
                del unsent[link]


def test_large_message_for_a_crowd_of_slow_subscribers(broker):
    payload = bytes(range(256)) * 8192
    crowd = [client.subscribe("firmware") for client in crowd_of(broker)]
    reader = broker.connect(listener="plain").subscribe("firmware")
    broker.connect(listener="plain").publish("firmware", payload)
    broker.connect(listener="plain").ping()
    for client in crowd:
        assert client.link.recv(1) == b"\x30"
    for client in crowd:
        client.close()
    assert reader.message().payload == payload
    assert "out of memory" not in broker.output


@pytest.mark.targets(*DEFAULT_TARGETS, SMP_GUESTS[0])
@pytest.mark.parametrize("size, count", [(2000, 100), (200_000, 1)], ids=["small", "large"])
def test_crowd_of_publishers_outruns_its_subscriber(broker, size, count):
    subscriber = broker.connect(listener="plain").subscribe("readings")
    crowd = crowd_of(broker)
    sending = streams.in_background(send_abreast, crowd, packets.publish(5, "readings", bytes(size)) * count)
    assert all(len(packet.payload) == size for packet in streams.receive_many(subscriber, CROWD * count))
    sending.result()
    for client in crowd:
        client.ping()


def test_crowd_begins_large_packets_and_stops(broker):
    bystander = broker.connect(listener="plain").subscribe("news")
    packet = packets.publish(5, "nobody", bytes(61_000), qos=1)
    crowd = crowd_of(broker, 3 * CROWD)
    for client in crowd:
        client.send(packet[:60_000])
    bystander.publish("news", b"still served")
    assert bystander.message().payload == b"still served"

    for client in crowd:
        client.send(packet[60_000:])
    for client in crowd:
        client.expect(Type.PUBACK)
