"""Several brokers on Debian's nats-server, in network namespaces. One mixed run is in `make test`."""

import ssl

import pytest

from harness import GUESTS, SERVE, SMP_GUESTS, packets, streams
from harness.operator import Operator
from harness.packets import Reason
from testbed.cluster import Cluster, wait_until
from testbed.traffic import Traffic

LOG = "keelmq-log"

PROPERTIES = {"payload_format": 1, "content_type": "text/plain", "response_topic": "reply/é",
              "correlation_data": b"\0\r\n\xff", "user": [("a", "b"), ("Nats-Msg-Id", "1\r\n"), ("a", "")]}

# None of these could be a NATS subject as it is.
ODD_TOPICS = ["/", "//a//", " ", "a b", "a.b..", "*", ">", "a/*/>", "é/日本/🙂", "/".join("a" * 128),
              "x" * 65535]


def each_way(nodes):
    return zip(nodes, nodes[1:] + nodes[:1])


def check_messages_cross_whole(nodes):
    listeners = [node.connect().subscribe("#", qos=2) for node in nodes]
    for node in nodes:
        publisher = node.connect()
        for qos in (0, 1, 2):
            publisher.publish("whole", node.name.encode(), qos=qos, message_expiry=1000, **PROPERTIES)
            for listener in listeners:
                message = listener.message()
                assert 0 < message.properties.pop("message_expiry") <= 1000
                assert (message.payload, message.qos, message.properties) == (node.name.encode(), qos, PROPERTIES)
        sent = [(topic, b"") for topic in ODD_TOPICS] + [("large", bytes(range(256)) * 1024)]
        for topic, payload in sent:
            publisher.publish(topic, payload)
            assert {(got.topic, got.payload) for got in (each.message() for each in listeners)} == {(topic, payload)}
    for listener in listeners:
        listener.close()


def check_takeover(nodes):
    for first, second in each_way(nodes):
        watcher = first.connect().subscribe("will/#", qos=1)
        old = first.connect(client_id="pump", will=packets.will("will/pump", b"gone", qos=1))
        namesake = first.broker.connect("service", client_id="pump")
        new = second.connect(client_id="pump")
        old.expect_disconnect(Reason.SESSION_TAKEN_OVER)
        new.publish("will/end", b"end")
        assert watcher.messages_before(b"end") == []
        for client in (new, namesake, watcher):
            client.ping()
            client.disconnect()


def check_shared_subscription(nodes, count=150):
    members = [node.connect().subscribe("$share/workers/jobs/#", "done", qos=1) for node in nodes]
    for node in nodes:
        node.await_figures(group_members=len(nodes))
    for node in nodes:
        publisher = node.connect()
        streams.publish_numbered(publisher, f"jobs/{node.name}", count, qos=1)
        publisher.publish("done", b"end")
        shares = [[int(message.payload) for message in member.messages_before(b"end")] for member in members]
        assert sorted(sum(shares, [])) == list(range(count))
        assert all(share and share == sorted(share) for share in shares)
    for member in members:
        member.disconnect()


def retained_on(node, *filters):
    client = node.connect().subscribe(*filters or ["kept/#"], "sentinel", qos=1)
    client.publish("sentinel", sentinel := node.name.encode())
    kept = {message.topic: message.payload for message in client.messages_before(sentinel) if message.retain}
    client.disconnect()
    return kept


def admits(node, identity):
    try:
        return node.broker.open(identity).try_connect() == 0
    except (ssl.SSLError, EOFError):
        return False


def check_late_joiner(cluster, target):
    first, second = cluster.nodes
    first.folder.issue("stolen")
    seen = second.connect().subscribe("kept/#", qos=1)
    for node, topic, payload in ((first, "kept/a", b"old"), (first, "kept/b", b"b"), (first, "kept/c", b"c"),
                                 (second, "kept/a", b"new"), (second, "kept/b", b"")):
        node.connect().publish(topic, payload, retain=True)
        assert seen.message().payload == payload
    seen.disconnect()
    device = second.broker.connect("device-1")
    Operator(first.broker).run("revoke device-1")
    device.expect_disconnect(Reason.NOT_AUTHORIZED)
    Operator(second.broker).run("revoke-cert", attachment=ssl.PEM_cert_to_DER_cert(
        (first.folder / "stolen.pem").read_text()))
    second.await_figures(queued_messages=0)

    late = cluster.add_node(target).start()
    late.await_figures(connected=1)
    assert retained_on(late) == {"kept/a": b"new", "kept/c": b"c"}
    assert [admits(late, name) for name in ("device-1", "stolen", "service")] == [False, False, True]
    Operator(late.broker).run("unrevoke device-1")
    wait_until(lambda: admits(first, "device-1") and not admits(first, "stolen"), lambda: "revocations differ")
    assert retained_on(first) == retained_on(second) == retained_on(late)
    cluster.await_nodes()


def check_figures(node):
    """At rest, the three views agree."""
    figures = node.await_figures(connected=1, nodes=3, queued_messages=0, unread_records=0, lag_seconds=0)
    assert figures["sent_total"] > 0 and figures["received_total"] > 0
    metrics = node.metrics()
    assert metrics.keys() == {f"keelmq_backbone_{name}" for name in figures}
    watcher = node.broker.connect("operator")
    for name, topic in (("connected", "connected"), ("nodes", "nodes"), ("queued_messages", "queued/messages"),
                        ("lag_seconds", "lag"), ("sent_total", "sent"), ("received_total", "received")):
        message = watcher.subscribe(f"$SYS/broker/backbone/{topic}").message()
        while not message.retain:
            message = watcher.message()
        assert float(message.payload) == float(metrics[f"keelmq_backbone_{name}"]) == figures[name]
    watcher.close()


def device_on(node, name):
    """It keeps its status as a retained message."""
    client = node.connect(client_id=name, will=packets.will(f"status/{name}", b"offline", qos=1, retain=True))
    client.publish(f"status/{name}", b"online", qos=1, retain=True)
    return client


def await_statuses(node, **wanted):
    wanted = {f"status/{name}": status for name, status in wanted.items()}
    wait_until(lambda: retained_on(node, *wanted) == wanted, lambda: f"{node.name} has {retained_on(node, *wanted)}")


def check_one_of_each_killed(cluster, victim):
    survivor = next(node for node in cluster.nodes if node is not victim)
    for name in ("moved", "lost"):
        device_on(victim, name)
    traffic = Traffic(cluster.nodes)
    traffic.await_flow(cluster.nodes)
    leader = cluster.leader_of(LOG)
    leader.kill()
    traffic.cut_power(victim)
    traffic.await_flow([node for node in cluster.nodes if node is not victim])
    device_on(survivor, "moved")
    leader.start()
    traffic.boot(victim)
    traffic.await_flow(cluster.nodes)
    traffic.finish()
    for node in cluster.nodes:
        node.await_figures(connected=1, nodes=3, queued_messages=0, dropped_total=0, missed_total=0)
        await_statuses(node, moved=b"online", lost=b"offline")


def check_orderly_stop(node, other):
    """What its clients leave reaches the others without it."""
    listener = other.connect().subscribe("last", qos=1)
    heard = streams.in_background(streams.expect_numbered, listener, 2000)
    device_on(node, "stopped")
    assert set(streams.publish_numbered(node.connect(), "last", 2000, qos=1)) == {0}
    Operator(node.broker).run("poweroff")
    node.broker.wait()
    node.broker.stop()
    heard.result()
    await_statuses(other, stopped=b"offline")


def test_three_brokers_of_three_kinds_on_three_servers(tmp_path):
    with Cluster(tmp_path, (GUESTS[0], SERVE)) as cluster:
        cluster.start()
        check_late_joiner(cluster, GUESTS[1])
        check_takeover(cluster.nodes)
        check_shared_subscription(cluster.nodes)
        check_figures(cluster.nodes[0])
        check_one_of_each_killed(cluster, cluster.nodes[0])
        check_orderly_stop(cluster.nodes.pop(), cluster.nodes[0])
        cluster.stop()


@pytest.fixture
def trio(target, tmp_path):
    """Its first node is the target, its second a process, and its third the other kind of guest."""
    other = {GUESTS[0]: GUESTS[1], GUESTS[1]: GUESTS[0]}.get(target, SERVE)
    with Cluster(tmp_path, (target, SERVE, other)) as cluster:
        cluster.start()
        yield cluster
        cluster.stop()


@pytest.mark.matrix
def test_messages_cross_whole_and_clients_move(trio):
    check_messages_cross_whole(trio.nodes)
    check_takeover(trio.nodes)
    check_shared_subscription(trio.nodes)
    check_figures(trio.nodes[0])


@pytest.mark.matrix
@pytest.mark.targets(SERVE, *GUESTS, *SMP_GUESTS)
def test_killing_a_broker_and_a_server_under_load_loses_nothing(trio):
    check_one_of_each_killed(trio, trio.nodes[0])
    check_orderly_stop(trio.nodes.pop(0), trio.nodes[0])


@pytest.mark.matrix
@pytest.mark.targets(SERVE, GUESTS[1])
def test_a_server_that_is_cut_off_and_leaders_that_step_down(trio):
    traffic = Traffic(trio.nodes)
    traffic.await_flow(trio.nodes)
    leader = trio.leader_of(LOG)
    leader.cable.cut()
    traffic.await_flow(trio.nodes)
    leader.cable.mend()
    for _ in range(3):
        wait_until(lambda: (trio.servers[0].request(f"STREAM.LEADER.STEPDOWN.{LOG}") or {}).get("success"),
                   lambda: "the leader stays")
        traffic.await_flow(trio.nodes)
    traffic.finish()


@pytest.mark.matrix
@pytest.mark.targets(SERVE, GUESTS[0])
def test_all_servers_are_killed_and_a_node_loses_power_meanwhile(trio):
    traffic = Traffic(trio.nodes)
    traffic.await_flow(trio.nodes)
    for server in trio.servers:
        server.kill()
    for node in trio.nodes:
        node.await_figures(connected=0)
        traffic.await_flow([node])
    traffic.cut_power(trio.nodes[0])
    traffic.boot(trio.nodes[0])
    traffic.await_flow(trio.nodes[:1])
    trio.start_servers()
    traffic.await_flow(trio.nodes)
    traffic.finish()


@pytest.mark.matrix
@pytest.mark.targets(SERVE, GUESTS[1])
def test_a_late_joiner_reads_a_state_of_many_batches_with_one_consumer(target, tmp_path):
    """The small values fill pulls by their count, and the large ones by their size."""
    with Cluster(tmp_path, (SERVE,), servers=1) as cluster:
        first, = cluster.start()
        publisher = first.connect()
        for topic, count, size in (("kept/small/{}", 3000, 0), ("kept/large/{}", 30, 100_000)):
            assert set(streams.publish_numbered(publisher, topic, count, qos=1, size=size, retain=True)) == {0}
        first.await_figures(queued_messages=0)
        late = cluster.add_node(target).start()
        late.await_figures(connected=1, unread_records=0)
        assert len(kept := retained_on(late)) == 3030 and kept == retained_on(first)
        cluster.stop()
    assert "its consumer is gone" not in first.broker.output + late.broker.output


@pytest.mark.matrix
def test_a_late_joiner(target, tmp_path):
    with Cluster(tmp_path, (target, SERVE), servers=1) as cluster:
        cluster.start()
        check_late_joiner(cluster, target)
        cluster.stop()
