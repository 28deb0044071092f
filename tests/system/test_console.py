"""What an operator sees and does over MQTT: requests, $SYS, the console, and refusals."""

import contextlib
import datetime
import os
import re
import ssl
import subprocess

import pytest

from harness import DEADLINE_S, OPEN_PLAIN, SERVE, Broker, Folder, Target, links, mosquitto, packets
from harness.broker import BOOT_DEADLINE_S
from harness.disks import Disk
from harness.operator import REQUEST, RESULT, Operator
from harness.packets import Reason
from test_tls import DAY, Authority, context_for

ADMINISTRATIVE_ACTION = 0x98
SERVER_SHUTTING_DOWN = 0x8B
HOSTILE = 'a"\\\x1b[2J\n\u202e'

pytestmark = pytest.mark.targets(SERVE, Target("x86_64", 2), Target("aarch64", 2))


@pytest.fixture(scope="module")
def shared_folder(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("console") / "broker", OPEN_PLAIN + '[tls]\npassword_login = true\n')
    Authority.root_of(folder).issue("expired", lifetime=-DAY)
    stranger = Authority.root_of(Folder(folder.path.parent / "other"))
    Authority(folder, stranger.certificate, stranger.key).issue("stranger")
    Authority(folder, stranger.certificate, stranger.key).issue("hostile", HOSTILE)
    folder.add_user("meter", "a password")
    return folder


@pytest.fixture
def operator(broker):
    return Operator(broker)


def test_status_counts_on_all_cores(broker, operator):
    before = operator.run("status")
    for _ in range(8):
        broker.connect(listener="plain").publish("a", b"x")
    after = operator.run("status")
    assert after["connections_opened_total"] - before["connections_opened_total"] == 8
    assert after["publish_received_total"] - before["publish_received_total"] == 8 + 1
    assert list(after["core_load_percent"]) == [str(core) for core in range(broker.target.cpus)]
    assert f"config: fingerprint {after['fingerprint']}" in broker.output
    assert (after["durable"], after["disk_state"]) == (0, "none: NOT DURABLE")


def test_console_replays_the_log_and_answers_in_text(broker):
    watcher = mosquitto.Subscriber(broker, "-t", "$SYS/console/out", identity="operator")
    watcher.wait_for("^message: config: fingerprint")
    watcher.wait_for("^message: KEELMQ READY")
    mosquitto.publish(broker, "-t", "$SYS/console/in", "-m", "help", identity="operator")
    watcher.wait_for(r'^  command="kick NAME \[--client-id ID\]" help=')
    mosquitto.publish(broker, "-t", "$SYS/console/in", "-m", "\x1b[2J", identity="operator")
    watcher.wait_for(r'^message: failed \(unknown_command\): there is no command "\\x1b\[2J"')
    watcher.wait_for(r"^message: \S+ warning: admin: cert:operator: a command failed")


def test_mosquitto_rr_gets_its_result(broker):
    folder = broker.folder
    answer = subprocess.run(["mosquitto_rr", "-h", broker.host, "-p", str(folder.ports["tls"]), "--cafile",
                             folder / "ca.pem", "--cert", folder / "operator.pem", "--key", folder / "operator.key",
                             "-t", REQUEST, "-e", RESULT, "-m", "1 log level"],
                            capture_output=True, timeout=DEADLINE_S)
    assert answer.stdout == b'{"id":"1","ok":true,"result":{"level":"info"}}\n'


def test_log_level_reaches_every_core_and_the_log_can_be_followed(broker, operator):
    def new_lines():
        nonlocal cursor
        lines, page = [], {"more": True}
        while page["more"]:
            page = operator.run(f"log --after {cursor}")
            lines, cursor = lines + [line["text"] for line in page["lines"]], page["next"]
        return lines

    def refuse_some():
        for _ in range(8):
            link = broker.tcp("plain")
            link.sendall(b"GET")
            links.receive_until_closed(link)

    cursor = 0
    operator.run("log level error")
    new_lines()
    refuse_some()
    assert new_lines() == []
    operator.run("log level info")
    refuse_some()
    assert len([line for line in new_lines() if "is not an MQTT CONNECT" in line]) == 8


@pytest.mark.targets(SERVE)
def test_log_level_reaches_the_store(start, tmp_path):
    disk = Disk.create(tmp_path / "disk")
    broker = start('[log]\nlevel = "error"', arguments=["--disk", disk])
    Operator(broker).run("log level info")
    os.truncate(disk.path, 4 * disk.path.stat().st_size)
    broker.wait_for("store: .* has grown")


def test_sys_is_retained_for_operators_and_hidden_from_wildcards(broker):
    everything = broker.connect("operator").subscribe("#", "+/broker/#")
    operator = broker.connect("operator").subscribe("$SYS/#")
    values = {}
    while "broker/commands/failed" not in values:
        message = operator.message()
        assert message.retain
        values[message.topic.removeprefix("$SYS/")] = message.payload.decode()
    assert re.fullmatch(r"\d+ seconds", values["broker/uptime"])
    assert re.fullmatch(r"KeelMQ version \d\S+", values["broker/version"])
    assert re.fullmatch(r"\d+\.\d\d", values["broker/load/publish/received/1min"])
    assert int(values["broker/certificates/days_left/server"]) > 30
    operator.publish("end", b"end")
    assert everything.messages_before(b"end") == []


@pytest.mark.targets(SERVE)
def test_neither_a_grant_nor_an_alias_is_a_way_round(start):
    broker = start('[access]\naccept_any_filter = true\n'
                   '[[acl]]\nwho = "cert:service"\npublish = ["#", "$SYS/#"]\nsubscribe = ["#", "$SYS/#"]')
    service = broker.connect().subscribe("$SYS/#", "$SYS/console/out", "end")
    for topic in (REQUEST, ""):
        assert service.try_publish(topic, b"1 log level debug", topic_alias=1) == Reason.NOT_AUTHORIZED

    operator = Operator(broker)
    for topic, retain, error in ((REQUEST, True, "not_live"), ("", True, "not_live"), ("", False, None)):
        operator.client.publish(topic, b"1 log level", qos=0, topic_alias=1, retain=retain)
        assert operator.result().get("error") == error
    assert operator.run("log level")["level"] == "info"
    operator.client.publish("end", b"end")
    assert service.messages_before(b"end") == []


def test_client_shows_its_subscriptions_queue_and_round_trip(broker, operator):
    device = broker.connect("device-1", client_id=HOSTILE, keep_alive_s=600, receive_maximum=1)
    device.subscribe("devices/device-1/+/in", "$share/g/devices/device-1/#", qos=1)
    service = broker.connect()
    for _ in range(3):
        service.publish("devices/device-1/x", b"abc")
    row, = operator.rows("client device-1")
    assert (row["name"], row["client_id"], row["role"]) == ("cert:device-1", HOSTILE, "device")
    assert sorted(each["filter"] for each in row["filters"]) == ["$share/g/devices/device-1/#", "devices/device-1/+/in"]
    assert (row["queued"], row["in_flight"], row["keep_alive_s"], row["transport"]) == (2, 1, 600, "tls")
    assert row["address"].startswith(broker.target.client_address + ":")
    assert row["round_trip_us"] > 0
    assert [each["address"] for each in operator.rows("clients dev*")] == [row["address"]]

    assert operator.run("kick cert:device-1")["closed"] == 1
    assert device.until_closed()[-1].reason == ADMINISTRATIVE_ACTION
    broker.wait_for(re.escape('client "a"\\\\x1b[2J\\x0a\\xe2\\x80\\xae": closed'))
    broker.wait_for("admin: cert:operator ran kick cert:device-1$")


def fail_handshake(broker, context):
    with pytest.raises(ssl.SSLError):
        context.wrap_socket(broker.tcp(), server_hostname="localhost").recv(1)


def test_refusals_give_the_right_reason(broker, operator):
    def latest(cause):
        row = operator.run("refusals")["refusals"][0]
        assert row["cause"] == cause
        assert row["address"].startswith(broker.target.client_address + ":")
        age = datetime.datetime.now(datetime.timezone.utc) - datetime.datetime.fromisoformat(row["time"])
        assert abs(age.total_seconds()) < 10 * DEADLINE_S
        return row

    context = context_for(broker, "expired")
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    fail_handshake(broker, context)
    row = latest("bad_certificate")
    assert (row["subject"], row["versions"]) == ("/CN=expired", "TLS 1.3, 1.2")
    assert "TLS_AES_256_GCM_SHA384" in row["suites"] and "certificate expired expired on" in row["reason"]

    for count in (1, 2):
        fail_handshake(broker, context_for(broker, "stranger"))
        row = latest("bad_certificate")
        assert (row["subject"], row["count"]) == ("/CN=stranger", count) and "not in tls.client_ca" in row["reason"]

    fail_handshake(broker, context_for(broker, "hostile"))
    assert latest("bad_certificate")["subject"].isprintable()

    fail_handshake(broker, context_for(broker, tls12=True, suites="AES128-SHA"))
    row = latest("bad_handshake")
    assert (row["versions"], row["suites"], row["subject"]) == ("up to TLS 1.2", "AES128-SHA", None)
    assert "set tls.allow_tls12" in row["reason"]

    link = broker.tcp()
    link.sendall(packets.connect(5))
    links.receive_until_closed(link)
    assert "this is plain MQTT, not TLS" in latest("bad_handshake")["reason"]

    assert broker.open(None).try_connect(user_name="meter", password="wrong") == Reason.BAD_USER_NAME_OR_PASSWORD
    row = latest("bad_login")
    assert row["name"] == "user:meter" and "wrong password" in row["reason"]

    assert broker.open("device-1").try_connect(will=packets.will("not/mine", b"")) == Reason.NOT_AUTHORIZED
    row = latest("connect_refused")
    assert row["name"] == "cert:device-1" and "it may not publish its will" in row["reason"]

    assert [row["name"] for row in operator.rows("refusals meter")] == ["user:meter"]


def test_deletions_outlast_a_crash_and_a_stop_answers_first(target, folder, tmp_path):
    @contextlib.contextmanager
    def boot():
        with contextlib.closing(Broker.start(target, folder, arguments=["--disk", disk])) as broker:
            yield broker, Operator(broker)

    disk = Disk.create(tmp_path / "disk")
    with boot() as (broker, operator):
        service = broker.connect()
        for name in ("old", "kept"):
            service.publish(f"{name}/state", b"1", retain=True)
            broker.connect("device-1", client_id=name, session_expiry=600).disconnect()
        assert operator.run("retained delete old/#")["deleted"] == 1
        assert operator.run("sessions delete device-1 --client-id old")["deleted"] == 1
        broker.kill()

    with boot() as (broker, operator):
        assert [row["topic"] for row in operator.rows("retained")] == ["kept/state"]
        assert [(row["client_id"], row["stored"]) for row in operator.rows("sessions device-1")] == [("kept", True)]
        if target.arch:
            broker.skip_output()
            assert "restart" in operator.run("reboot")["message"]
            operator.client.expect_disconnect(SERVER_SHUTTING_DOWN)
            operator.client.close()
            broker.wait_for("^KEELMQ READY", BOOT_DEADLINE_S)
            operator = Operator(broker)
            assert ("reboot", "ok") in [(row["command"], row["outcome"]) for row in operator.rows("audit")]
        assert "message" in operator.run("poweroff")
        operator.client.expect_disconnect(SERVER_SHUTTING_DOWN)
        operator.client.close()
        assert broker.wait() == 0
