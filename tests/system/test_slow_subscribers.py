"""A subscriber that reads slowly pauses its publishers. One that does not read pauses nobody."""

import time

from harness import OPEN_PLAIN, packets, streams
from harness.packets import Reason, Type

SETTINGS = OPEN_PLAIN + """
[limits.plain]
queue_messages = 1000
"""

SIZE = 4000

# Without it, Linux would hold megabytes for a client that does not read.
RECEIVE_BUFFER = 64 << 10


def subscriber_of(broker, topic, qos=0):
    return broker.open(listener="plain", receive_buffer=RECEIVE_BUFFER).connect().subscribe(topic, qos=qos)


def test_slower_subscriber_loses_nothing_at_qos_0(broker):
    subscriber = subscriber_of(broker, "slow")
    sent = streams.in_background(streams.publish_numbered, broker.connect(listener="plain"), "slow", 2500, size=SIZE)
    for number in range(2500):
        assert int(subscriber.message().payload) == number
        time.sleep(0.0006)
    sent.result()


def test_subscriber_that_never_reads_stops_nobody(broker):
    subscriber_of(broker, "stuck")
    reader = subscriber_of(broker, "stuck")
    sent = streams.in_background(streams.publish_numbered, broker.connect(listener="plain"), "stuck", 2500, size=SIZE)
    streams.expect_numbered(reader, 2500, SIZE)
    sent.result()


def test_flooding_its_own_subscription_without_reading(broker):
    client = subscriber_of(broker, "own")
    watcher = subscriber_of(broker, "own/done")
    streams.publish_numbered(client, "own", 2500, size=SIZE)
    client.publish("own/done", b"done", qos=0)
    assert watcher.message().payload == b"done"
    client.ping()


def test_clean_session_past_its_quota_is_disconnected(broker):
    subscriber = broker.connect(listener="plain", receive_maximum=1).subscribe("quota/clean", qos=1)
    assert max(streams.publish_numbered(broker.connect(listener="plain"), "quota/clean", 1200, qos=1)) < 0x80
    first, last = subscriber.until_closed()
    assert (first.payload, last.type, last.reason) == (b"0", Type.DISCONNECT, Reason.QUOTA_EXCEEDED)


def test_persistent_session_past_its_quota_keeps_what_it_has(broker):
    session = {"listener": "plain", "version": 4, "client_id": "dead-device", "clean": False}
    broker.connect(**session).subscribe("quota/kept", qos=1).disconnect()
    publisher = broker.connect(listener="plain")
    assert max(streams.publish_numbered(publisher, "quota/kept", 1200, qos=1)) < 0x80
    broker.wait_for("dead-device.*queue")

    subscriber = broker.connect(**session)
    streams.expect_numbered(subscriber, 1000)
    subscriber.send(packets.frame(Type.PINGREQ))
    assert subscriber.receive().type == Type.PINGRESP
    publisher.publish("quota/kept", b"end")
    assert subscriber.messages_before(b"end") == []
