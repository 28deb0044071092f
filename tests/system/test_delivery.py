"""The main job, over mutual TLS, on every target and core count: messages arrive whole, in order, where they should."""

import random

import pytest
from harness import ALL_TARGETS, mosquitto, streams

pytestmark = pytest.mark.targets(*ALL_TARGETS)

each_version = pytest.mark.parametrize("version", mosquitto.VERSIONS)


@each_version
def test_qos_0_1_and_2(broker, version):
    topic = f"devices/device-1/qos/{version}"
    subscriber = mosquitto.Subscriber(broker, "-t", topic, "-q", 2, "-C", 3, version=version, form="%t %q %p")
    for qos in (0, 1, 2):
        mosquitto.publish(broker, "-t", topic, "-q", qos, "-m", f"at-{qos}", identity="device-1", version=version)
    assert sorted(subscriber.messages()) == [f"{topic} {qos} at-{qos}" for qos in (0, 1, 2)]


@each_version
def test_retained_message_is_replaced_and_cleared(broker, version):
    def retain(name, *payload):
        mosquitto.publish(broker, "-t", f"kept/{version}/{name}", "-r", "-q", 1, *payload, version=version)

    retain("lamp", "-m", "off")
    retain("lamp", "-m", "on")
    retain("door", "-m", "open")
    retain("door", "-n")
    subscriber = mosquitto.Subscriber(broker, "-t", f"kept/{version}/+", "-C", 2, version=version, form="%r %p")
    subscriber.wait_for("1 on")
    retain("lamp", "-m", "live")
    assert subscriber.messages() == ["1 on", "0 live"]


@each_version
def test_will_follows_a_crash_but_not_a_goodbye(broker, version):
    topic = f"devices/device-1/will/{version}"
    watcher = mosquitto.Subscriber(broker, "-t", topic, "-q", 1, "-C", 1, version=version, form="%q %p")
    will = ["--will-topic", topic, "--will-qos", 1, "--will-payload"]
    device = {"identity": "device-1", "version": version}
    mosquitto.publish(broker, "-t", "devices/device-1/hello", "-n", "-q", 1, *will, "left", **device)
    mosquitto.Subscriber(broker, "-t", "devices/device-1/commands", *will, "crashed", **device).close()
    assert watcher.messages() == ["1 crashed"]


def test_100000_messages_at_qos_1(broker):
    subscriber = broker.connect(version=4).subscribe("devices/+/count", qos=1)
    sent = streams.in_background(streams.publish_numbered, broker.connect("device-1"), "devices/device-1/count",
                                 100_000, qos=1)
    streams.expect_numbered(subscriber, 100_000)
    assert sent.result() == [0] * 100_000


def test_2_mb_message(broker):
    payload = random.Random(1).randbytes(2 << 20)
    subscriber = mosquitto.Subscriber(broker, "-t", "zigbee2mqtt/bridge/devices", "-q", 1, "-C", 1, form="%x")
    mosquitto.publish(broker, "-t", "zigbee2mqtt/bridge/devices", "-q", 1, "-s", input=payload)
    is_whole = subscriber.messages() == [payload.hex()]
    assert is_whole
