"""The backbone against servers that refuse it, limit it or are not there. Local clients are served throughout."""

import contextlib
import signal

import pytest

from harness import SERVE, streams
from harness.packets import Reason
from testbed.cluster import Cluster

pytestmark = pytest.mark.matrix


@pytest.fixture
def pair(target, tmp_path):
    """pair(**settings) gives a cluster of one server, the target and a process. None of it is started."""
    with contextlib.ExitStack() as stack:
        yield lambda **settings: stack.enter_context(Cluster(tmp_path, (target, SERVE), servers=1, **settings))


def check_local_clients_are_served(node, topic="local", count=1000, size=0):
    listener = node.connect().subscribe(topic, qos=1)
    heard = streams.in_background(streams.expect_numbered, listener, count, size)
    assert set(streams.publish_numbered(node.connect(), topic, count, qos=1, size=size)) == {0}
    heard.result()
    listener.disconnect()


def test_a_wrong_certificate_name_or_password_is_refused_and_logged(pair):
    cluster = pair()
    node, other = cluster.nodes
    cluster.start_servers()
    listener = other.start().connect().subscribe("local", qos=1)
    other.await_figures(connected=1)
    right = node.folder.config.read_text()
    for wrong, logged in (('ca = "ca.pem"', "TLS is refused: .*is not trusted"),
                          ('server_name = "other.test"', "TLS is refused: .*not for other.test"),
                          ('password = "wrong"', "the server refuses us: 'Authorization Violation'")):
        node.start(f"[backbone]\n{wrong}")
        node.broker.wait_for(f"backbone: 192.0.2.10:4222: {logged}")
        check_local_clients_are_served(node, count=10)
        figures = node.figures()
        assert figures["connected"] == 0 and figures["failures_total"] > 0
        node.broker.stop()
        node.folder.config.write_text(right)
    assert other.figures()["received_total"] == 0

    node.start()
    assert [int(message.payload) for message in streams.receive_many(listener, 30)] == list(range(10)) * 3
    cluster.stop()


@pytest.mark.targets(SERVE)
@pytest.mark.parametrize("backbone, server, logged", [
    ({}, {"tls": None}, "the server offers no TLS"),
    ({"tls": False, "ca": None, "server_name": None}, {}, "the server requires TLS"),
    ({}, {"jetstream": None}, "JetStream is not there to answer"),
    ({"replicas": 3}, {}, 'cannot be created: JetStream says: replicas > 1'),
    ({"max_size_mib": 4_000_000_000}, {}, 'cannot be created: JetStream says: insufficient storage'),
])
def test_a_server_that_will_not_do_is_named(pair, backbone, server, logged):
    cluster = pair(backbone=backbone, server=server)
    cluster.start_servers()
    node = cluster.nodes[0].start()
    node.broker.wait_for(logged)
    check_local_clients_are_served(node)
    node.await_figures(connected=0, queued_messages=1000)
    node.broker.stop()


def test_a_token_and_a_client_certificate(pair):
    cluster = pair(backbone={"user_name": None, "password": None, "token": "sesame", "cert": "../nats/service.pem",
                             "key": "../nats/service.key"})
    files = {f"{kind}_file": str(cluster.authority / name)
             for kind, name in (("ca", "ca.pem"), ("cert", "server.pem"), ("key", "server.key"))}
    cluster.server_settings = {"authorization": {"token": "sesame", "timeout": 60},
                               "tls": files | {"verify": True, "timeout": 60}}
    node, other = cluster.start()
    listener = other.connect().subscribe("a")
    node.connect().publish("a", b"crossed")
    assert listener.message().payload == b"crossed"
    cluster.stop()


@pytest.mark.parametrize("limit", ["max_payload", "max_msg_size"])
def test_too_large_a_message_is_reported_and_the_rest_go_on(pair, limit):
    cluster = pair(server={"max_payload": 65536} if limit == "max_payload" else {})
    node, other = cluster.start()
    if limit == "max_msg_size":
        config = cluster.servers[0].request("STREAM.INFO.keelmq-log")["config"]
        assert "error" not in cluster.servers[0].request("STREAM.UPDATE.keelmq-log", config | {limit: 65536})
    here, there = (each.connect().subscribe("data", qos=1) for each in cluster.nodes)
    publisher = node.connect()
    sizes = [10, 60_000, 70_000, 60_000, 20]
    for size in sizes:
        publisher.publish("data", bytes(size))
    assert [len(here.message().payload) for _ in sizes] == sizes
    assert [len(there.message().payload) for _ in sizes[1:]] == [10, 60_000, 60_000, 20]
    node.broker.wait_for("too large")
    node.await_figures(dropped_total=1, queued_messages=0, failures_total=0)
    cluster.stop()


@pytest.mark.parametrize("policy", ["drop", "refuse"])
def test_a_full_queue_follows_its_policy(pair, policy):
    cluster = pair(backbone={"queue_messages": 100, "queue_full": policy, "keep_alive_s": 5})
    node, other = cluster.start()
    there = other.connect().subscribe("data", qos=1)
    node.cable.cut()
    here = node.connect().subscribe("data", qos=1)
    publisher = node.connect()
    reasons = streams.publish_numbered(publisher, "data", 150, qos=1)
    assert reasons == [0] * 100 + [Reason.QUOTA_EXCEEDED if policy == "refuse" else 0] * 50
    streams.expect_numbered(here, 100 if policy == "refuse" else 150)
    assert node.await_figures(connected=0, queued_messages=100)["lag_seconds"] > 0
    status = node.status()
    assert (status["requests_refused_total"]["publish_queue_full"], status["messages_dropped_total"]["queue_full"]) == \
        ((50, 0) if policy == "refuse" else (0, 50))

    node.cable.mend()
    node.await_figures(connected=1, queued_messages=0)
    publisher.publish("data", b"end")
    assert [int(message.payload) for message in there.messages_before(b"end")] == list(range(100))
    cluster.stop()


def test_a_cluster_that_is_missing_or_frozen_stalls_no_local_client(pair):
    """Each load is far above what the sockets and the link's windows hold."""
    cluster = pair()
    node, other = cluster.nodes
    node.cable.cut()
    check_local_clients_are_served(node.start(), "before", 2000, 4000)
    node.await_figures(connected=0, queued_messages=2000)

    cluster.start_servers()
    there = other.start().connect().subscribe("before", "frozen", qos=1)
    other.await_figures(connected=1)
    node.cable.mend()
    streams.expect_numbered(there, 2000, 4000)

    cluster.servers[0].process.popen.send_signal(signal.SIGSTOP)
    check_local_clients_are_served(node, "frozen", 2000, 4000)
    node.broker.wait_for("the server no longer answers")
    cluster.servers[0].process.popen.send_signal(signal.SIGCONT)
    streams.expect_numbered(there, 2000, 4000)
    cluster.stop()


@pytest.mark.targets(SERVE)
def test_streams_that_are_deleted_come_back(pair):
    cluster = pair()
    node, other = cluster.start()
    there = other.connect().subscribe("data", qos=1)
    publisher = node.connect()
    for number in range(5):
        publisher.publish("data", b"%d" % number)
        assert there.message().payload == b"%d" % number
    for stream in ("keelmq-log", "keelmq-state"):
        assert cluster.servers[0].request(f"STREAM.DELETE.{stream}")["success"]
    streams.publish_numbered(publisher, "data", 100, qos=1)
    streams.expect_numbered(there, 100)
    other.broker.wait_for("stream keelmq-log was replaced")
    cluster.await_nodes()
    cluster.stop()
