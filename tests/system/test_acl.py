"""Who may publish and subscribe to what: the roles' own topics, and [[acl]] rules."""

import pytest
from harness import keelmq, mosquitto, packets
from harness.packets import Reason

SETTINGS = """
[[acl]]
who = "role:device"
subscribe = ["news/#"]
publish = ["inbox/{id}/{client}/#"]
deny = ["news/secret/#"]

[[acl]]
who = "cert:camera-*"
publish = ["video/{id}"]

[[acl]]
who = "*"
deny = ["sealed/#"]
"""

REFUSED = [Reason.NOT_AUTHORIZED]


@pytest.fixture(scope="module")
def shared_folder(shared_folder):
    shared_folder.issue("device-2")
    shared_folder.issue("camera-7")
    return shared_folder


def may_publish(client, topic):
    reason = client.try_publish(topic, b"?")
    assert reason in (Reason.SUCCESS, Reason.NO_MATCHING_SUBSCRIBERS, Reason.NOT_AUTHORIZED)
    return reason != Reason.NOT_AUTHORIZED


@pytest.mark.parametrize("version", packets.VERSIONS)
def test_device_cannot_read_another_device(broker, version):
    victim = broker.connect("device-2")
    victim.publish("devices/device-2/kept", b"private", retain=True)
    device = broker.connect("device-1", version=version).subscribe("devices/device-1/+")
    filters = ("devices/device-2/#", "devices/+/kept", "devices/#", "#", "$share/group/devices/device-2/#")
    assert device.try_subscribe(*filters) == (REFUSED if version == 5 else [0x80]) * len(filters)

    victim.publish("devices/device-2/live", b"private")
    device.publish("devices/device-1/own", b"end")
    assert device.messages_before(b"end") == []


@pytest.mark.parametrize("version", mosquitto.VERSIONS)
def test_device_cannot_write_to_another_device(broker, version):
    topic = f"devices/device-2/valve/{version}"
    victim = broker.connect("device-2").subscribe(topic)
    mosquitto.publish(broker, "-t", topic, "-m", "open", "-q", 1, "-r", identity="device-1", version=version,
                      check=False)
    victim.subscribe(topic)  # again, for what may have been retained
    victim.publish(topic, b"end")
    assert victim.messages_before(b"end") == []


def test_will_for_another_device_is_refused(broker):
    will = packets.will("devices/device-2/status", b"offline")
    assert broker.open("device-1").try_connect(will=will) == Reason.NOT_AUTHORIZED


def test_will_under_sys_is_left_out(broker):
    """A Mosquitto bridge brings one."""
    topic = "$SYS/broker/connection/bridge/state"
    operator = broker.connect("operator").subscribe(topic)
    broker.connect(client_id="bridge", will=packets.will(topic, b"0", qos=1, retain=True))
    broker.connect(client_id="bridge")
    operator.publish(topic, b"end")
    assert operator.messages_before(b"end") == []


def test_service_has_all_but_the_dollar_topics(broker):
    service = broker.connect("service").subscribe("#")
    assert service.try_subscribe("$SYS/#", "$other/#") == REFUSED * 2
    assert may_publish(service, "devices/device-2/command")
    assert not may_publish(service, "$other/topic")


def test_operator_has_everything(broker):
    operator = broker.connect("operator").subscribe("$SYS/#", "$other/#", "devices/#")
    operator.publish("$other/topic", b"end")
    operator.messages_before(b"end")


def test_deny_filters_a_wider_subscription(broker):
    service = broker.connect()
    service.publish("news/secret/kept", b"no", retain=True)
    service.publish("news/public/kept", b"retained", retain=True)
    device = broker.connect("device-1").subscribe("news/#")
    assert device.try_subscribe("news/secret/plans") == [Reason.UNSPECIFIED_ERROR]
    assert device.message().payload == b"retained"
    service.publish("news/secret/live", b"no")
    service.publish("news/public/live", b"end")
    assert device.messages_before(b"end") == []


def test_deny_wins_over_a_role(broker):
    assert not may_publish(broker.connect("operator"), "sealed/box")


def test_rule_for_a_pattern_of_names(broker):
    camera = broker.connect("camera-7")
    assert may_publish(camera, "video/camera-7")
    assert not may_publish(camera, "video/camera-8")
    assert camera.try_subscribe("video/camera-7") == REFUSED
    assert not may_publish(broker.connect("device-1"), "video/device-1")


def test_client_id_is_one_level_and_no_wildcard(broker):
    assert may_publish(broker.connect("device-1", client_id="app"), "inbox/device-1/app/x")
    for client_id in ("other", "+", "#", "app/x"):
        assert not may_publish(broker.connect("device-1", client_id=client_id), "inbox/device-1/app/x")


def test_config_check_agrees_with_the_broker(broker):
    for identity in ("device-1", "camera-7", "service"):
        client = broker.connect(identity)
        for topic in ("devices/device-1/x", "video/camera-7", "sealed/box"):
            answer = keelmq("config", "check", broker.folder.config, "--as", identity, "--publish", topic, check=False)
            assert ("allowed by" in answer.stdout) == may_publish(client, topic), answer.stdout
