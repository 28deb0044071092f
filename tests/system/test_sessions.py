"""Persistent sessions, takeover, keep-alive, expiry and shared subscriptions."""

import time

import pytest
from harness import DEADLINE_S, packets
from harness.packets import Reason, Type

each_version = pytest.mark.parametrize("version", packets.VERSIONS)


def resume(broker, client_id, version=5, identity="service", session_expiry=3600, **fields):
    return broker.connect(identity, version=version, client_id=client_id, clean=False, session_expiry=session_expiry,
                          **fields)


def payloads(messages):
    return [message.payload for message in messages]


@each_version
def test_session_queues_while_its_client_is_away(broker, version):
    topic = f"away/{version}"
    first = resume(broker, topic, version).subscribe(topic, qos=2)
    assert not first.connack.session_present
    first.disconnect()
    publisher = broker.connect()
    for payload, qos in ((b"one", 1), (b"two", 2), (b"three", 1)):
        publisher.publish(topic, payload, qos)

    second = resume(broker, topic, version)
    assert second.connack.session_present == (version > 3)  # MQTT 3.1 has no such flag
    publisher.publish(topic, b"end")
    assert [(m.payload, m.qos) for m in second.messages_before(b"end")] == [(b"one", 1), (b"two", 2), (b"three", 1)]


@each_version
def test_unacknowledged_message_is_sent_again(broker, version):
    topic = f"again/{version}"
    first = resume(broker, topic, version).subscribe(topic, qos=1)
    broker.connect().publish(topic, b"once")
    original = first.message(acknowledge=False)
    first.close()

    repeat = resume(broker, topic, version).message()
    assert (repeat.payload, repeat.id, repeat.dup, original.dup) == (b"once", original.id, True, False)


def test_qos_2_publish_that_is_repeated_after_a_reconnect_arrives_once(broker):
    subscriber = broker.connect().subscribe("exactly-once")
    publish = packets.publish(5, "exactly-once", b"paid", qos=2, id=7)
    for dup_flag in (0, 8):
        publisher = resume(broker, "payer")
        publisher.send(bytes([publish[0] | dup_flag]) + publish[1:])
        assert publisher.expect(Type.PUBREC).id == 7
    publisher.send(packets.acknowledgement(Type.PUBREL, 7))
    assert publisher.expect(Type.PUBCOMP).reason == Reason.SUCCESS
    publisher.publish("exactly-once", b"end")
    assert payloads(subscriber.messages_before(b"end")) == [b"paid"]


def test_clean_start_discards_the_session(broker):
    resume(broker, "forgetful").subscribe("forget/old", qos=1).disconnect()
    publisher = broker.connect()
    publisher.publish("forget/old", b"queued")

    client = broker.connect(client_id="forgetful").subscribe("forget/new")
    assert not client.connack.session_present
    publisher.publish("forget/old", b"live")
    publisher.publish("forget/new", b"end")
    assert client.messages_before(b"end") == []


@each_version
def test_takeover_publishes_the_will_before_the_newcomer_speaks(broker, version):
    topic = f"status/{version}"
    old = broker.connect(version=version, client_id=topic, will=packets.will(topic, b"offline", qos=1, retain=True))
    watcher = broker.connect().subscribe(topic)

    new = broker.open(version=version)
    new.send(packets.connect(version, topic) + packets.publish(version, topic, b"online", retain=True))
    old.expect_disconnect(Reason.SESSION_TAKEN_OVER)
    assert payloads(watcher.messages_before(b"online")) == [b"offline"]
    assert broker.connect().subscribe(topic).message().payload == b"online"


def test_another_identity_cannot_take_over(broker):
    owner = resume(broker, "same-id")
    other = resume(broker, "same-id", identity="device-1")
    assert not other.connack.session_present
    owner.ping()


def test_keep_alive_ends_only_a_client_that_breaks_it(broker):
    unwatched = broker.connect(version=4, keep_alive_s=0)
    talker = broker.connect(keep_alive_s=2).subscribe("silent")
    silent = broker.open()
    began = time.monotonic()
    silent.connect(keep_alive_s=2, will=packets.will("silent", b"gone"))

    talker.send(packets.frame(Type.PINGREQ))
    while (packet := talker.receive()).type == Type.PINGRESP:
        assert time.monotonic() < began + DEADLINE_S
        time.sleep(0.1)
        talker.send(packets.frame(Type.PINGREQ))
    assert packet.payload == b"gone"
    assert time.monotonic() - began > 2.9
    silent.expect_disconnect(Reason.KEEP_ALIVE_TIMEOUT)
    unwatched.ping()


def test_sessions_and_messages_expire(broker):
    resume(broker, "brief", session_expiry=1).disconnect()
    resume(broker, "patient").subscribe("expiry/queued", qos=1).disconnect()
    publisher = broker.connect()
    publisher.publish("expiry/queued", b"stale", message_expiry=1)
    publisher.publish("expiry/queued", b"fresh", message_expiry=1000)
    publisher.publish("expiry/retained", b"stale", retain=True, message_expiry=1)
    publisher.subscribe("expiry/clock")
    resume(broker, "clock", will=packets.will("expiry/clock", b"2 s have passed", will_delay=2)).close()
    publisher.message()

    assert not resume(broker, "brief").connack.session_present
    patient = resume(broker, "patient").subscribe("expiry/retained", qos=1)
    publisher.publish("expiry/retained", b"end")
    fresh, = patient.messages_before(b"end")
    assert fresh.payload == b"fresh"
    assert 900 < fresh.properties["message_expiry"] < 1000


@pytest.mark.parametrize("version", (4, 5))
def test_shared_subscription_queues_only_when_no_member_is_online(broker, version):
    topic = f"jobs/{version}"
    jobs = [b"job-%d" % number for number in range(6)]
    publisher = broker.connect()
    resume(broker, f"away-{version}", version).subscribe(f"$share/workers/{topic}", qos=1).disconnect()
    online = broker.connect(version=version).subscribe(f"$share/workers/{topic}", qos=1)

    for job in jobs:
        publisher.publish(topic, job)
    assert payloads(online.message() for _ in jobs) == jobs
    online.disconnect()

    publisher.publish(topic, b"for whoever returns")
    assert resume(broker, f"away-{version}", version).message().payload == b"for whoever returns"
