"""Each limit admits what is at it, and refuses what is above it with the right reason."""

import time

import pytest
from harness import OPEN_PLAIN, links, packets, streams
from harness.packets import Reason, Type

SETTINGS = """
[limits]
max_packet_bytes = 4096
topic_levels = 8
filters_per_packet = 10
user_properties = 5
receive_maximum = 3
topic_aliases = 2
max_keep_alive_s = 600
max_session_expiry_s = 60

[limits.device]
subscriptions = 3
retained = 2
queue_messages = 2
queue_full = "refuse"

[limits.operator]
messages_per_s = 20
"""


def test_connack_states_the_limits(broker):
    stated = broker.connect(keep_alive_s=6000, session_expiry=6000).connack.properties
    assert stated.items() >= {"maximum_packet_size": 4096, "receive_maximum": 3, "topic_alias_maximum": 2,
                              "server_keep_alive": 600, "session_expiry": 60}.items()


@pytest.mark.parametrize("version", (4, 5))
def test_packet_size_is_refused_before_the_packet_has_come(broker, version):
    overhead = len(packets.publish(version, "big", bytes(1000))) - 1000
    client = broker.connect(version=version)
    client.publish("big", bytes(4096 - overhead), qos=0)
    client.ping()
    client.send(packets.publish(version, "big", bytes(4097 - overhead))[:3])
    client.expect_disconnect(Reason.PACKET_TOO_LARGE)
    broker.wait_for("4097 bytes")


def test_size_of_connect(broker):
    assert broker.open().try_connect(will=packets.will("big", bytes(4096))) == Reason.PACKET_TOO_LARGE


def test_message_above_the_client_s_own_limit_is_left_out(broker):
    subscriber = broker.connect(maximum_packet_size=200).subscribe("small", qos=1)
    publisher = broker.connect()
    publisher.publish("small", bytes(200))
    publisher.publish("small", b"end")
    assert subscriber.messages_before(b"end") == []


def test_topic_levels(broker):
    client = broker.connect()
    deepest = "/".join("a" * 8)
    assert client.try_subscribe(deepest + "/a", deepest) == [Reason.TOPIC_FILTER_INVALID, 0]
    client.publish(deepest)
    assert client.message().topic == deepest
    client.send(packets.publish(5, deepest + "/a"))
    client.expect_disconnect(Reason.TOPIC_NAME_INVALID)


def test_filters_per_packet(broker):
    client = broker.connect().subscribe(*"abcdefghij")
    client.send(packets.subscribe(5, "abcdefghijk"))
    client.expect_disconnect(Reason.QUOTA_EXCEEDED)


def test_user_properties(broker):
    client = broker.connect()
    client.publish("labelled", user=[("key", "value")] * 5)
    client.send(packets.publish(5, "labelled", user=[("key", "value")] * 6))
    client.expect_disconnect(Reason.QUOTA_EXCEEDED)


def test_receive_maximum(broker):
    client = broker.connect()
    for packet_id in (1, 2, 3):
        client.send(packets.publish(5, "unreleased", qos=2, id=packet_id))
        client.expect(Type.PUBREC)
    client.send(packets.publish(5, "unreleased", qos=2, id=4))
    client.expect_disconnect(Reason.RECEIVE_MAXIMUM_EXCEEDED)


def test_topic_aliases(broker):
    client = broker.connect().subscribe("aliased")
    client.publish("aliased", topic_alias=2)
    client.publish("", topic_alias=2)
    assert [client.message().topic for _ in range(2)] == ["aliased"] * 2
    client.send(packets.publish(5, "aliased", topic_alias=3))
    client.expect_disconnect(Reason.TOPIC_ALIAS_INVALID)


def test_subscriptions_of_a_role(broker):
    filters = [f"devices/device-1/{name}" for name in "abcd"]
    client = broker.connect("device-1")
    assert client.try_subscribe(*filters) == [0, 0, 0, Reason.QUOTA_EXCEEDED]
    client.unsubscribe(filters[0])
    client.subscribe(filters[3])


def test_retained_messages_of_a_role(broker):
    client = broker.connect("device-1")
    for name in "aba":
        client.publish(f"devices/device-1/kept/{name}", b"x", retain=True)
    assert client.try_publish("devices/device-1/kept/c", b"x", retain=True) == Reason.QUOTA_EXCEEDED
    client.publish("devices/device-1/kept/a", b"", retain=True)
    client.publish("devices/device-1/kept/c", b"x", retain=True)


def test_full_queue_of_a_role_that_refuses(broker):
    broker.connect("device-1", session_expiry=60).subscribe("devices/device-1/orders", qos=1).disconnect()
    publisher = broker.connect()
    assert [publisher.try_publish("devices/device-1/orders") for _ in range(3)] == [0, 0, Reason.QUOTA_EXCEEDED]


def test_client_over_its_rate_is_slowed_and_loses_nothing(broker):
    subscriber = broker.connect().subscribe("hasty")
    publisher = broker.connect("operator")
    began = time.monotonic()
    streams.publish_numbered(publisher, "hasty", 40)
    streams.expect_numbered(subscriber, 40)
    assert time.monotonic() - began > 0.9  # the first second's worth may come at once
    publisher.ping()


def test_time_for_the_handshake_and_for_connect(start):
    broker = start(OPEN_PLAIN + "[limits]\nhandshake_timeout_s = 1\nconnect_timeout_s = 1")
    began = time.monotonic()
    beginnings = (("tls", b""), ("tls", b"\x16\x03\x01\x02"), ("plain", b""), ("plain", packets.connect(4)[:-1]))
    waiting = [broker.tcp(listener) for listener, _ in beginnings]
    for link, (_, data) in zip(waiting, beginnings):
        link.sendall(data)
    for link in waiting:
        assert links.receive_until_closed(link) == b""
        assert time.monotonic() - began > 0.9
    broker.wait_for("limits.handshake_timeout_s")
    broker.wait_for("limits.connect_timeout_s")


def test_connection_over_the_limit_waits_for_a_place(start):
    broker = start(OPEN_PLAIN + "[limits]\nconnections = 2")
    staying, leaving = (broker.connect(listener="plain") for _ in range(2))
    third = broker.open(listener="plain")
    third.send(packets.connect(5) + packets.publish(5, "order", b"third"))
    staying.subscribe("order").publish("order", b"while full")
    leaving.disconnect()
    assert [staying.message().payload for _ in range(2)] == [b"while full", b"third"]
