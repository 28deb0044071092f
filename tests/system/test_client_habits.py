"""What clients in the field do, and brokers have got wrong."""

import concurrent.futures

import pytest
from harness import OPEN_PLAIN, packets, streams
from harness.packets import Type

SETTINGS = OPEN_PLAIN


def test_mqisdp_gets_mqtt_3_1(broker):
    link = broker.tcp("plain")
    link.sendall(b"\x10\x11\x00\x06MQIsdp\x03\x02\x00\x3c\x00\x03old")
    assert link.makefile("rb").read(4) == b"\x20\x02\x00\x00"


@pytest.mark.parametrize("version", (3, 4))
def test_bridge_gets_no_local_and_retain_as_published(broker, version):
    topic = f"bridged/{version}"
    bridge = broker.connect(version=version, bridge=True).subscribe(topic)
    bridge.publish(topic, b"its own")
    broker.connect().publish(topic, b"another's", retain=True)
    first = bridge.message()
    assert (first.payload, first.retain) == (b"another's", True)


def test_maximum_packet_size_is_one_that_mqtt_can_frame(broker):
    assert 2 << 20 < broker.connect().connack.properties["maximum_packet_size"] <= 268_435_455


def test_empty_client_id_is_assigned_one(broker):
    assigned = {broker.connect(client_id="").connack.properties["assigned_client_id"] for _ in range(2)}
    assert len(assigned - {""}) == 2


def test_request_keeps_its_properties(broker):
    properties = {"response_topic": "reply/1", "correlation_data": b"\0\xff", "content_type": "text/plain",
                  "payload_format": 1, "user": [("b", "1"), ("a", "2"), ("b", "3")]}
    responder = broker.connect().subscribe("request", subscription_id=300)
    broker.connect().publish("request", b"?", **properties)
    assert responder.message().properties == {**properties, "subscription_id": [300]}


def test_packets_that_come_a_byte_at_a_time(broker):
    client = broker.open()
    for byte in packets.connect(5) + packets.subscribe(5, ["drip"]) + packets.publish(5, "drip", b"x" * 130):
        client.send(bytes([byte]))
    assert [client.receive().type for _ in range(2)] == [Type.CONNACK, Type.SUBACK]
    assert client.message().payload == b"x" * 130


def test_wildcard_gets_12500_retained_messages_past_any_queue_limit(start):
    broker = start(OPEN_PLAIN + "[limits.plain]\nqueue_messages = 100\nqueue_bytes = 65536")
    reasons = streams.publish_numbered(broker.connect(listener="plain"), "homeassistant/sensor/{}/config", 12_500,
                                       qos=1, size=300, retain=True)
    assert max(reasons) < 0x80
    for qos in (0, 1):
        client = broker.connect(listener="plain", version=4).subscribe("homeassistant/+/+/config", qos=qos)
        assert sorted(int(message.payload) for message in streams.receive_many(client, 12_500)) == list(range(12_500))


@pytest.mark.parametrize("qos", (0, 1))
def test_flooding_its_own_subscription_while_reading(broker, qos):
    """Its acknowledgements are behind all of its own publishes, in one stream."""
    count = 4000
    client = broker.connect(listener="plain", version=4).subscribe(f"echo/{qos}", qos=qos)
    flood = b"".join(packets.publish(4, f"echo/{qos}", streams.payload_of(number, 1000), qos, id=number + 1)
                     for number in range(count))
    writer = concurrent.futures.ThreadPoolExecutor(1)
    writer.submit(client.send, flood)
    messages = (packet for packet in iter(client.receive, None) if packet.type != Type.PUBACK)
    for number, message in zip(range(count), messages):
        assert int(message.payload) == number
        if qos:
            writer.submit(client.send, packets.acknowledgement(Type.PUBACK, message.id))
    writer.shutdown()
