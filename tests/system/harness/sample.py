"""One of each kind of state that a broker keeps: `fill` puts it there, and `check` finds it after a restart.

FIXTURE is a disk that was filled so in format version 1. It is never made again once that format is released,
so what `check` expects is fixed too.
"""

import base64
import hashlib
from pathlib import Path

from . import packets
from .broker import OPEN_PLAIN
from .packets import Type

FIXTURE = Path(__file__).resolve().parents[1] / "fixtures/disk-v1.raw.xz"
SETTINGS = OPEN_PLAIN + """
[telemetry]
filters = ["log/#"]
max_age_s = 0
"""

FOREVER = 0xFFFFFFFF
NO_LOCAL = 0x04
END = b"end"
BINARY = bytes(range(256))
LARGE = b"".join(b"%07d," % number for number in range(25_000)) + hashlib.shake_128().digest(1000)  # four parts
PROPERTIES = {"content_type": "text/plain", "correlation_data": BINARY, "user": [("b", "1"), ("a", "2"), ("b", "3")]}

# Topic, payload and QoS.
RETAINED = [("kept/binary", BINARY, 1), ("kept/large", LARGE, 2), ("kept/qos0", b"0", 0), ("kept/Zürich", b"new", 1)]
QUEUED = [("queue/a", b"first", 1), ("queue/b", LARGE, 2), ("queue/a", b"", 1), ("queue/c", b"last", 2)]
LOGGED = [("log/text", "21.5 °C".encode(), 1), ("log/binary", BINARY, 0), ("log/large", LARGE, 2), ("log/end", b"", 1)]


def attend(broker, client_id, version=5, identity=None, **fields):
    """A client whose session never expires."""
    expiry = {"session_expiry": FOREVER} if version == 5 else {}
    listener = "tls" if identity else "plain"
    return broker.connect(identity, listener, version, client_id=client_id, clean=False, **expiry, **fields)


def resume(broker, client_id, *arguments, **fields):
    client = attend(broker, client_id, *arguments, **fields)
    assert client.connack.session_present, f"the session of {client_id} is gone"
    return client


def summary(messages):
    return [(message.topic, message.payload, message.qos) for message in messages]


def _fill_sessions(broker, publisher):
    queued = attend(broker, "queued").subscribe("queue/#", qos=2, options=NO_LOCAL, subscription_id=7)
    queued.subscribe("dropped", qos=1).unsubscribe("dropped")
    queued.disconnect()
    attend(broker, "old", version=4).subscribe("queue/a", qos=1).disconnect()
    attend(broker, "device", identity="device-1").disconnect()
    attend(broker, "discarded").disconnect()
    broker.connect(listener="plain", client_id="discarded").disconnect()
    for topic, payload, qos in QUEUED:
        publisher.publish(topic, payload, qos, **PROPERTIES)


def _fill_steps(broker, publisher):
    """QoS 2 exchanges that stop at each step."""
    attend(broker, "witness").subscribe("inbound", "will", qos=2).disconnect()
    sender = attend(broker, "sender")
    sender.send(packets.publish(5, "inbound", b"once", qos=2, id=9))
    sender.expect(Type.PUBREC)

    receiver = attend(broker, "receiver").subscribe("outbound", qos=2)
    publisher.publish("outbound", b"released", qos=2)
    publisher.publish("outbound", b"unanswered", qos=2)
    released, _ = receiver.message(acknowledge=False), receiver.message(acknowledge=False)
    receiver.send(packets.acknowledgement(Type.PUBREC, released.id))
    assert receiver.receive().type == Type.PUBREL


def fill(broker):
    """Some clients stay connected, so the broker is to be killed and not stopped."""
    publisher = broker.connect(listener="plain")
    publisher.publish("kept/Zürich", b"old", retain=True)
    publisher.publish("kept/cleared", b"old", retain=True)
    publisher.publish("kept/cleared", b"", retain=True)
    for topic, payload, qos in RETAINED:
        publisher.publish(topic, payload, qos, retain=True, **PROPERTIES)
    _fill_sessions(broker, publisher)
    _fill_steps(broker, publisher)
    attend(broker, "testator", will=packets.will("will", b"gone", qos=1))
    for topic, payload, qos in LOGGED:
        publisher.publish(topic, payload, qos)


def _check_retained(broker, publisher):
    reader = broker.connect(listener="plain").subscribe("kept/#", qos=2)
    found = [reader.message() for _ in RETAINED]
    assert sorted(summary(found)) == sorted(RETAINED)
    assert all(message.retain and message.properties == PROPERTIES for message in found)
    publisher.publish("kept/end", END)
    assert reader.messages_before(END) == []


def _check_sessions(broker, publisher):
    queued = resume(broker, "queued")
    queued.publish("queue/own", b"not for itself")
    publisher.publish("dropped", b"not subscribed")
    publisher.publish("queue/a", END)
    found = queued.messages_before(END)
    assert summary(found) == QUEUED
    assert all(message.properties == {**PROPERTIES, "subscription_id": [7]} for message in found)
    assert summary(resume(broker, "old", version=4).messages_before(END)) == QUEUED[::2]
    resume(broker, "device", identity="device-1")
    assert not attend(broker, "discarded").connack.session_present


def _check_steps(broker, publisher):
    sender = resume(broker, "sender")
    sender.send(packets.publish(5, "inbound", b"once", qos=2, id=9) + packets.acknowledgement(Type.PUBREL, 9))
    assert (sender.expect(Type.PUBREC).reason, sender.expect(Type.PUBCOMP).reason) == (0, 0)
    witness = resume(broker, "witness")
    assert summary([witness.message(), witness.message()]) == [("inbound", b"once", 2), ("will", b"gone", 1)]
    publisher.publish("inbound", END)
    assert witness.messages_before(END) == []

    receiver = resume(broker, "receiver")
    released, unanswered = receiver.receive(), receiver.receive()
    assert (released.type, unanswered.type) == (Type.PUBREL, Type.PUBLISH)
    assert (unanswered.payload, unanswered.dup, unanswered.id) == (b"unanswered", True, released.id + 1)


def check(broker):
    publisher = broker.connect(listener="plain")
    _check_retained(broker, publisher)
    _check_sessions(broker, publisher)
    _check_steps(broker, publisher)


def payload_of(record):
    return base64.b64decode(record["payload"]) if record["encoding"] == "base64" else record["payload"].encode()


def check_telemetry(disk):
    records = disk.telemetry()
    assert [(record["topic"], payload_of(record), record["qos"]) for record in records] == LOGGED
    assert {record["identity"] for record in records} == {"anonymous"}
