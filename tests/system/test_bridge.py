"""Bridges to Debian's Mosquitto, and to a remote that the test plays, in network namespaces."""

import subprocess
import time

import pytest

from harness import DEADLINE_S, SERVE, SMP_GUESTS, Client, Folder, links, packets, streams
from harness.disks import Disk
from harness.operator import Operator
from harness.packets import Reason, Type
from testbed.central import CENTRAL, CENTRAL6, PORT, Central

POLL_S = 0.1
CONNECTED = "bridge hq: connected to"

on_serve = pytest.mark.targets(SERVE)


def bridge(keys, address=f"{CENTRAL}:{PORT}"):
    return f'[[bridge]]\nname = "hq"\naddress = "{address}"\n{"" if "ca =" in keys else "tls = false"}\n{keys}\n'


@pytest.fixture
def central(target, folder):
    with Central(target, folder) as made:
        yield made


def await_figures(broker, **wanted):
    """Returns all of the bridge's."""
    operator = Operator(broker)
    deadline = time.monotonic() + DEADLINE_S
    while True:
        figures = {name.removeprefix("bridge_"): value["hq"] for name, value in operator.run("status").items()
                   if name.startswith("bridge_")}
        if wanted.items() <= figures.items():
            return figures
        assert time.monotonic() < deadline, str(figures)
        time.sleep(POLL_S)


def publish_range(client, numbers):
    for batch in streams.batches(len(numbers)):
        client.send(b"".join(packets.publish(5, "data/n", b"%d" % numbers[i], 1, id=i + 1) for i in batch))
        assert {client.expect(Type.PUBACK).reason for _ in batch} == {0}


def expect_range(client, numbers):
    """QoS 1 may repeat what has come already, but nothing comes early."""
    expected = numbers.start
    while expected < numbers.stop:
        number = int(client.message().payload)
        assert number <= expected
        expected += number == expected


def keep_ten_thousand(central, tmp_path):
    disk = Disk.create(tmp_path / "disk")
    central.start_mosquitto()
    observer = central.connect().subscribe("site/data/#", qos=1)
    broker = central.start_broker(bridge('out = ["data/#"]\nremote_prefix = "site/"\nkeep_alive_s = 5'), disk)
    publisher = broker.connect(listener="plain")
    publish_range(publisher, range(500))
    expect_range(observer, range(500))
    await_figures(broker, queued_messages=0)

    central.cut()
    publish_range(publisher, range(500, 10_500))
    assert await_figures(broker, queued_messages=10_000)["lag_seconds"] > 0
    broker.cut_power()

    broker = central.start_broker(disk=disk)
    await_figures(broker, connected=0, queued_messages=10_000)
    central.mend()
    expect_range(observer, range(500, 3000))
    broker.cut_power()  # while it drains, unless it has outrun the observer

    broker = central.start_broker(disk=disk)
    expect_range(observer, range(3000, 10_500))
    await_figures(broker, connected=1, queued_messages=0, lag_seconds=0, dropped_total=0)
    broker.stop()


def test_ten_thousand_messages_outlast_a_cut_link_and_a_power_cut(central, tmp_path):
    keep_ten_thousand(central, tmp_path)


@pytest.mark.matrix
@pytest.mark.targets(*SMP_GUESTS)
def test_the_same_on_four_cores(central, tmp_path):
    keep_ten_thousand(central, tmp_path)


@on_serve
@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_both_ways_with_prefixes_and_no_echo(central, protocol):
    central.start_mosquitto()
    there = central.connect().subscribe("sites/7/#", qos=1)
    there.publish("sites/7/old", b"kept", retain=True)
    assert there.message().payload == b"kept"
    broker = central.start_broker(bridge(f'protocol = "{protocol}"\nout = "#"\nin = "#"\n'
                                         'local_prefix = "hq/"\nremote_prefix = "sites/7/"'))
    await_figures(broker, received_total=1)
    here = broker.connect(listener="plain").subscribe("hq/#", qos=1)
    assert (kept := here.message()).retain and kept.topic == "hq/old"

    properties = {"content_type": "text", "response_topic": "r", "correlation_data": b"\0", "user": [("a", "b")]}
    large = bytes(range(256)) * 4096
    for sender, receiver, topics in ((here, there, ("hq/a", "sites/7/a")), (there, here, ("sites/7/$b", "hq/$b")),
                                     (here, there, ("hq", "sites/7"))):
        sender.publish(topics[0], large, qos=2, message_expiry=1000, **properties)
        assert sender.message().topic == topics[0]
        got = receiver.message()
        assert (got.topic, got.payload) == (topics[1], large)
        assert (got.properties.pop("message_expiry", 0) > 0) == (protocol == "5")
        assert got.properties == (properties if protocol == "5" else {})
    here.publish("elsewhere", b"stays")
    here.publish("hq/end", b"end", retain=True)
    assert here.messages_before(b"end") == there.messages_before(b"end") == []
    assert central.connect().subscribe("sites/7/end").message().retain

    watcher = broker.connect("operator").subscribe("$SYS/broker/bridges/connected/+")
    assert ((state := watcher.message()).topic, state.payload) == ("$SYS/broker/bridges/connected/hq", b"1")
    broker.stop()


def tls_listener(folder):
    hq = Folder(folder / "hq", init_arguments=["--host", "central.test"])
    subprocess.run(["mosquitto_passwd", "-c", "-b", folder / "passwd", "site", "sesame"], check=True)
    return (f"listener 8883\ncertfile {hq / 'server.pem'}\nkeyfile {hq / 'server.key'}\n"
            f"cafile {folder / 'ca.pem'}\nrequire_certificate true\npassword_file {folder / 'passwd'}\n")


LOGIN = 'ca = "hq/ca.pem"\ncert = "service.pem"\nkey = "service.key"\nuser_name = "site"\npassword = "sesame"\n'
DNS = f'[network]\ndns_servers = ["{CENTRAL}"]\n'


def test_tls_to_a_name_when_the_first_host_is_dead(central, folder):
    central.start_mosquitto(tls_listener(folder))
    central.start_dnsmasq(f"--host-record=central.test,{CENTRAL6}", "--host-record=dead.test,192.0.2.1")
    there = central.connect().subscribe("up", qos=1)
    settings = bridge(LOGIN + 'out = "up"\nin = "down"', "@").replace('"@"', '["dead.test:1", "central.test:8883"]')
    broker = central.start_broker(DNS + settings)
    here = broker.connect(listener="plain").subscribe("down", qos=1)
    here.publish("up", bytes(100_000))
    assert there.message().payload == bytes(100_000)
    there.publish("down", bytes(100_000))
    assert here.message().payload == bytes(100_000)
    broker.wait_for("dead.test:1: 192.0.2.1:1 refuses the connection")
    broker.wait_for(rf"{CONNECTED} \[{CENTRAL6}\]:8883")
    broker.stop()


@pytest.mark.matrix
@pytest.mark.targets(*SMP_GUESTS)
def test_the_name_server_comes_from_dhcp(central, folder):
    central.start_mosquitto()
    central.start_dnsmasq(f"--host-record=central.test,{CENTRAL}", "--dhcp-range=192.0.2.2,192.0.2.2")
    broker = central.start_broker('[network]\nmode = "auto"\n' + bridge('out = "up"', f"central.test:{PORT}"))
    broker.wait_for(CONNECTED)
    broker.stop()


@on_serve
def test_serve_asks_the_name_servers_of_its_computer(central, folder):
    central.start_mosquitto()
    central.start_dnsmasq(f"--host-record=central.test,{CENTRAL}")
    servers = folder / "resolv.conf"
    servers.write_text(f"search test\nnameserver {CENTRAL}\n")
    wrapper = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/resolv.conf && exec "$@"', servers]
    broker = central.start_broker(bridge('out = "up"', f"central.test:{PORT}"), wrapper=wrapper)
    broker.wait_for(CONNECTED)
    broker.stop()


@on_serve
def test_what_is_wrong_with_a_remote_is_logged(central, folder):
    central.start_mosquitto(tls_listener(folder))
    central.start_dnsmasq(f"--host-record=central.test,{CENTRAL}")
    cases = {
        "name": (LOGIN + 'server_name = "other.test"', "central.test:8883", "TLS is refused: .*not for other.test"),
        "ca": (LOGIN.replace("hq/ca.pem", "ca.pem"), "central.test:8883", "TLS is refused: .*not trusted"),
        "nocert": ('ca = "hq/ca.pem"', "central.test:8883", "the peer refuses us: .*certificate"),
        "password": (LOGIN.replace("sesame", "barley"), "central.test:8883", "the remote refuses the bridge: "),
        "dns": ("", "absent.test:1883", "DNS has no address for that name"),
    }
    broker = central.start_broker(DNS + "".join(bridge(keys + '\nout = "#"', address).replace('"hq"', f'"{name}"')
                                                for name, (keys, address, _) in cases.items()))
    for name, (_, address, complaint) in cases.items():
        broker.wait_for(f"bridge {name}: {address}: {complaint}")
    assert "connected to" not in broker.output and "sesame" not in broker.output
    broker.stop()


@on_serve
@pytest.mark.parametrize("protocol, limit", [("5", "max_packet_size"), ("5", "message_size_limit"),
                                             ("3.1.1", "max_packet_size")])
def test_a_message_that_is_too_large_does_not_block_the_rest(central, protocol, limit):
    central.start_mosquitto(f"{limit} 1000\n")
    there = central.connect().subscribe("#", qos=1)
    broker = central.start_broker("[limits]\nmax_packet_bytes = 5000\n" + bridge(f'protocol = "{protocol}"\nout = "#"'))
    here = broker.connect(listener="plain")
    for payload in (b"0", bytes(2000), b"1", b"2"):
        here.publish("t", payload)
    expect_range(there, range(3))
    broker.wait_for("bridge hq: dropped a message")
    await_figures(broker, dropped_total=1, queued_messages=0)
    broker.stop()


@on_serve
def test_nor_does_one_that_comes_in(central, folder):
    central.start_mosquitto()
    there = central.connect()
    there.publish("t", b"ready", retain=True)
    broker = central.start_broker("[limits]\nmax_packet_bytes = 5000\ntopic_levels = 8\n" + bridge('in = "#"'))
    here = broker.connect(listener="plain").subscribe("#", qos=1)
    assert here.message().payload == b"ready"
    there.publish("t", bytes(300_000))
    there.publish("t/" * 8, b"deep")
    streams.publish_numbered(there, "t", 2000, qos=1)
    streams.expect_numbered(here, 2000)
    await_figures(broker, dropped_total=2, received_total=2001, failures_total=0)

    folder.configure("[limits]\nmax_packet_bytes = 400000")
    Operator(broker).run("apply", attachment=folder.pack().read_bytes())
    there.publish("t", bytes(300_000))
    assert here.message().payload == bytes(300_000)
    broker.stop()


@on_serve
@pytest.mark.parametrize("policy, reason", [("drop", 0), ("refuse", Reason.QUOTA_EXCEEDED)])
def test_a_full_queue_follows_its_policy(central, policy, reason):
    broker = central.start_broker(bridge(f'out = "#"\nqueue_messages = 5\nqueue_full = "{policy}"'))
    assert streams.publish_numbered(broker.connect(listener="plain"), "t", 8, qos=1) == [0] * 5 + [reason] * 3
    status = Operator(broker).run("status")
    assert status["messages_dropped_total"]["queue_full"] + status["requests_refused_total"]["publish_queue_full"] == 3
    await_figures(broker, queued_messages=5, connected=0, queue_dropped_total=3 * (policy == "drop"))
    broker.stop()


def begin_again_at_once(central, tmp_path):
    broker = central.start_broker(bridge('out = "data/#"'), Disk.create(tmp_path / "disk"))
    publisher = broker.connect(listener="plain")
    publish_range(publisher, range(100, 103))
    assert Operator(broker).run("sessions delete bridge:hq")["deleted"] == 1
    publish_range(publisher, range(2))
    await_figures(broker, queued_messages=2, connected=0)
    broker.stop()


@on_serve
def test_a_deleted_queue_begins_again_at_once(central, tmp_path):
    begin_again_at_once(central, tmp_path)


@pytest.mark.matrix
@pytest.mark.targets(*SMP_GUESTS)
def test_it_does_so_in_a_guest(central, tmp_path):
    begin_again_at_once(central, tmp_path)


@on_serve
@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_subscription_of_an_earlier_configuration_is_ended(central, folder, protocol):
    mosquitto = central.start_mosquitto("log_type all\n")
    there = central.connect()
    broker = central.start_broker(bridge(f'protocol = "{protocol}"\nin = ["old/+/set", "kept"]'))
    mosquitto.wait_for("hq 1 kept")
    broker.stop()
    there.publish("old/a/set", b"stray")
    there.publish("kept", b"queued")

    folder.config.write_text(folder.config.read_text().replace('"old/+/set", ', ""))
    broker = central.start_broker()
    mosquitto.wait_for(r"hq \+/\+/\+$")  # the last filter that it is to end
    there.publish("old/b/set", b"unwanted")
    there.publish("kept", b"new")
    await_figures(broker, received_total=2, dropped_total=1, failures_total=0)
    broker.stop()


@on_serve
def test_what_this_broker_refuses_stays_with_the_remote(central):
    central.start_mosquitto()
    there = central.connect()
    there.publish("ready", b"1", retain=True)
    broker = central.start_broker('[limits.plain]\nqueue_messages = 2\nqueue_full = "refuse"\n' + bridge('in = "#"'))
    await_figures(broker, received_total=1)
    sleeper = {"listener": "plain", "client_id": "sleeper", "clean": False, "session_expiry": 1000}
    broker.connect(**sleeper).subscribe("t", qos=1).disconnect()
    streams.publish_numbered(there, "t", 5, qos=1)
    broker.wait_for("bridge:hq.*queue is full")
    expect_range(broker.connect(**sleeper), range(5))

    broker.skip_output()
    Operator(broker).run("kick bridge:hq")
    broker.wait_for("this broker has closed the bridge's session: administrative action")
    broker.wait_for(CONNECTED)
    broker.stop()


@on_serve
def test_the_session_follows_the_configuration_and_no_other_rule(central, folder, tmp_path):
    disk = Disk.create(tmp_path / "disk")
    broker = central.start_broker('[registry]\nmode = "allowlist"\n[limits]\nmax_session_expiry_s = 1\n'
                                  '[[acl]]\nwho = "role:service"\ndeny = "#"\n' + bridge('out = ["a/#", "b/#"]'), disk)
    operator = Operator(broker)
    for topic in ("a/1", "b/1"):
        operator.client.publish(topic, topic.encode())
    broker.stop()

    folder.config.write_text(folder.config.read_text().replace('"a/#", "b/#"', '"b/#", "c/#"'))
    central.start_mosquitto()
    there = central.connect().subscribe("#", qos=1)
    broker = central.start_broker(disk=disk)
    operator = Operator(broker)
    for topic in ("a/2", "c/2"):
        operator.client.publish(topic, topic.encode())
    assert [message.topic for message in there.messages_before(b"c/2")] == ["b/1"]
    client, = operator.run("client bridge:hq")["client"]
    assert sorted(entry["filter"] for entry in client["filters"]) == ["b/#", "c/#"]
    broker.stop()


def accept(central, listener):
    """The test's end of the bridge's next connection, and the protocol level in its CONNECT."""
    link = central.enter_context(listener.accept()[0])
    link.settimeout(DEADLINE_S)
    stream = links.Input(link)
    assert stream.take(1) == b"\x10"
    level = stream.take(packets.read_varint(stream.take))[6]
    return Client(link, level & 0x7F), level


def connack(properties=b""):
    return packets.frame(Type.CONNACK, b"\0\0" + packets.varint(len(properties)) + properties)


@on_serve
def test_the_remotes_terms_are_kept_and_a_stuck_one_holds_nobody_up(central):
    listener = central.listen()
    broker = central.start_broker(bridge('out = "#"'))
    here = broker.connect(listener="plain")
    remote, _ = accept(central, listener)
    remote.send(connack(b"\x21\0\2" b"\x25\0"))  # a receive maximum of 2, and no retained messages
    broker.wait_for(CONNECTED)
    assert set(streams.publish_numbered(here, "t", 1000, qos=1, size=4000, retain=True)) == {0}
    assert Operator(broker).run("status")["publisher_pauses_total"] == 0
    first, second = remote.receive(), remote.receive()
    assert not first.retain
    remote.send(packets.acknowledgement(Type.PUBACK, second.id) + packets.acknowledgement(Type.PUBACK, 999))
    assert remote.until_closed() == []
    broker.wait_for("acknowledges a message that was not sent")

    remote, _ = accept(central, listener)
    remote.send(connack(b"\x24\0"))  # QoS 0 at most
    assert [(each.qos, each.payload) for each in streams.receive_many(remote, 1000)] == \
        [(0, streams.payload_of(number, 4000)) for number in range(1000)]
    await_figures(broker, queued_messages=0, dropped_total=0)
    remote.send(packets.frame(Type.DISCONNECT, b""))

    remote, _ = accept(central, listener)
    here.publish("t", b"kept")
    remote.send(connack())
    remote.send(packets.frame(Type.PUBACK, remote.receive().id.to_bytes(2) + bytes([Reason.QUOTA_EXCEEDED])))
    broker.wait_for("it stays in the queue: quota exceeded")
    await_figures(broker, queued_messages=1, dropped_total=0)
    broker.stop()
    assert Type.PUBLISH not in [packet.type for packet in remote.until_closed()]


@on_serve
def test_a_bridge_says_goodbye(central):
    listener = central.listen()
    broker = central.start_broker(bridge('out = "#"'))
    remote, _ = accept(central, listener)
    remote.send(connack())
    broker.wait_for(CONNECTED)
    broker.stop()
    assert [packet.type for packet in remote.until_closed()] == [Type.DISCONNECT]


@on_serve
def test_a_remote_that_refuses_the_bridge_flag_and_then_falls_silent(central):
    listener = central.listen()
    broker = central.start_broker(bridge('protocol = "3.1.1"\nout = "#"\nkeep_alive_s = 1'))
    remote, level = accept(central, listener)
    assert level == 0x84
    remote.send(packets.frame(Type.CONNACK, b"\0\1"))
    remote, level = accept(central, listener)
    assert level == 4
    remote.send(packets.frame(Type.CONNACK, b"\0\0"))
    assert {packet.type for packet in remote.until_closed()} == {Type.PINGREQ}
    broker.wait_for("the remote has been silent")
    broker.stop()
