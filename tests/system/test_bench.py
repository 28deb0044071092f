"""`keelmq bench` against Mosquitto, our own broker, and a mock that mistreats messages. Only counts are asserted."""

import json
import resource
import socket
import socketserver
import subprocess
import threading

import pytest
from harness import BUILD, DEADLINE_S, OPEN_PLAIN, SERVE, Broker, Folder, Process, free_port

MOSQUITTO = """
user root
allow_anonymous true
set_tcp_nodelay true
max_inflight_messages 100
listener {folder.ports[tls]} 127.0.0.1
cafile {folder.path}/ca.pem
certfile {folder.path}/server.pem
keyfile {folder.path}/server.key
require_certificate true
use_identity_as_username true
listener {folder.ports[plain]} 127.0.0.1
"""

NO_FAULTS = {"lost": 0, "reordered": 0, "duplicated": 0, "damaged": 0}


def run(words, *more, timeout_s=DEADLINE_S, **options):
    command = [BUILD / "asan/keelmq", "bench", *words.split(), *map(str, more), "--timeout", str(timeout_s)]
    return subprocess.run(command, capture_output=True, text=True, timeout=3 * DEADLINE_S, **options)


def load(broker, words, *more, **options):
    port = broker.folder.ports["plain" if "--plain" in words else "tls"]
    return run(words, "--dir", broker.folder.path, "--port", port, *more, **options)


def figures(broker, words, **options):
    result = load(broker, words, "--json", "--pid", broker.popen.pid, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def mosquitto(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("mosquitto"))
    (folder / "mosquitto.conf").write_text(MOSQUITTO.format(folder=folder))
    with Process(["/usr/sbin/mosquitto", "-c", folder / "mosquitto.conf"]) as process:
        process.wait_for("running$")
        process.folder = folder
        yield process


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("ours"), OPEN_PLAIN + "[tls]\npassword_login = true")
    folder.add_user("ann", "a password", "--role", "service")
    with Broker.start(SERVE, folder) as broker:
        yield broker


@pytest.fixture(params=["mosquitto", "ours"])
def any_broker(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("words, published, delivered", [
    ("flow --count 2000", 2000, 2000),
    ("flow --count 5 --payload 300000 --qos 1", 5, 5),
    ("pairs --clients 3 --count 300 --qos 1 --unbatched", 900, 900),
    ("pairs --clients 2 --count 300 --qos 2 --window 16 --mqtt 3.1.1", 600, 600),
    ("fan-out --clients 5 --count 200 --plain --payload 16", 200, 1000),
    ("fan-in --clients 5 --count 200 --qos 1 --window 7", 1000, 1000),
    ("latency --clients 2 --rate 2000 --count 50", 100, 100),
])
def test_messages_are_counted(any_broker, words, published, delivered):
    found = figures(any_broker, words)
    assert found.items() >= {"published": published, "delivered": delivered, **NO_FAULTS}.items()
    assert found.get("acknowledged") == (published if "--qos" in words else None)
    assert ("p999_us" in found) == words.startswith("latency")
    assert "broker_cpu_us" in found


@pytest.mark.parametrize("words, resumed", [("", 0), ("--resume", 10), ("--cert device-1", 0), ("--plain", 0)])
def test_handshakes(any_broker, words, resumed):
    found = figures(any_broker, f"handshakes --clients 3 --count 10 {words}")
    assert (found["connections"], found["resumed"]) == (10, resumed)


def test_idle_connections_are_distinct_and_outnumber_the_files_of_a_process(mosquitto):
    found = figures(mosquitto, "idle --clients 50 --seconds 0 --subscription",
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))
    assert found["connections"] == 50 and "broker_bytes" in found
    for number in range(50):
        mosquitto.wait_for(rf" as [0-9a-f]{{6}}{number:010} \(p5, c1, k7200, u'bench-{number:010}'")


def test_an_idle_device_subscribes_within_its_own_topics(ours):
    assert figures(ours, "idle --clients 5 --seconds 0 --subscription")["connections"] == 5


def test_a_login_and_the_table_for_people(ours):
    result = load(ours, "flow --count 10 --user ann", input="a password\n")
    assert result.returncode == 0
    assert [line.split() for line in result.stdout.splitlines()[:3]] == [
        ["published", "10"], ["delivered", "10"], ["lost", "0"]]


@pytest.mark.parametrize("words, complaint", [
    ("flow --cert device-1", "refused a subscription to bench/"),
    ("flow --cert nobody", "cannot find"),
    ("flow --user ann", "refused a client"),
])
def test_refusals_are_explained(ours, words, complaint):
    result = load(ours, words, input="another password\n")
    assert (result.returncode, result.stdout) == (1, "") and complaint in result.stderr


def test_a_broker_of_another_authority_is_not_trusted(ours, mosquitto):
    result = run("flow --dir", ours.folder.path, "--port", mosquitto.folder.ports["tls"])
    assert result.returncode == 1 and "is not trusted" in result.stderr


def test_a_closed_port_and_a_silent_one():
    assert "cannot be reached" in run("flow --plain --port", free_port()).stderr
    with socket.create_server(("127.0.0.1", 0)) as silent:
        result = run("idle --plain --clients 1 --port", silent.getsockname()[1], timeout_s=1)
    assert result.returncode == 1 and "has not answered" in result.stderr


@pytest.mark.parametrize("words", [
    "flow --payload 15", "flow --qos 3", "flow --seconds 0", "handshakes --plain --resume", "handshakes --count 100001",
    "pairs --clients 1000 --payload 1000000", "flow --pid 4194304", "idle --rate 5", "storm",
    "idle --subscriber-port 5",
])
def test_wrong_usage(words):
    assert run(words, "--port", free_port()).returncode == 2


class Mock(socketserver.ThreadingTCPServer):
    """Plain MQTT 3.1.1 for one flow at QoS 0. Once it has `count` publishes, it sends what `mistreat` makes of them."""

    daemon_threads = True

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            mock, held = self.server, []
            while head := self.rfile.read(2):
                packet = head + self.rfile.read(head[1])
                if head[0] == 0x10:
                    self.wfile.write(b"\x20\x02\x00\x00")
                elif head[0] == 0x82:
                    mock.subscriber = self.wfile
                    self.wfile.write(b"\x90\x03" + packet[2:4] + b"\x00")
                elif len(held := [*held, packet]) == mock.count:
                    mock.subscriber.write(b"".join(mock.mistreat(held)))

    @classmethod
    def flow(cls, count, mistreat, **options):
        with cls(("127.0.0.1", 0), cls.Handler) as mock:
            mock.count, mock.mistreat = count, mistreat
            threading.Thread(target=mock.serve_forever, args=[0.01]).start()
            try:
                return run("flow --plain --mqtt 3.1.1 --json --count", count, "--port", mock.server_address[1],
                           **options)
            finally:
                mock.shutdown()


def shortened(packet):
    return packet[:1] + bytes([packet[1] - 1]) + packet[2:-1]


@pytest.mark.parametrize("mistreat, delivered, faults", [
    (lambda sent: sent, 10, {}),
    (lambda sent: sent[:2] + sent[5:], 7, {"lost": 3}),
    (lambda sent: [sent[n] for n in (0, 3, 1, 2, 4, 5, 6, 8, 7, 9)], 10, {"reordered": 3}),
    (lambda sent: sent[:4] + sent[2:], 10, {"duplicated": 2}),
    (lambda sent: [sent[n] for n in (2, 0, 0, 3, 4, 5, 6, 7, 8, 9)], 9, {"lost": 1, "reordered": 1, "duplicated": 1}),
    (lambda sent: [shortened(sent[0]), *sent[1:]], 9, {"lost": 1, "damaged": 1}),
])
def test_what_a_broker_does_to_messages_is_told_apart(mistreat, delivered, faults):
    result = Mock.flow(10, mistreat)
    assert json.loads(result.stdout).items() >= {"published": 10, "delivered": delivered, **NO_FAULTS, **faults}.items()
    assert result.returncode == (1 if faults else 0)


def test_a_run_ends_when_its_last_messages_never_come():
    result = Mock.flow(10, lambda sent: [], timeout_s=5)
    assert result.returncode == 1 and json.loads(result.stdout).items() >= {"delivered": 0, "lost": 10}.items()


@pytest.mark.parametrize("garbage", [b"\x30" + b"\xff" * 5, b"\x30\x01\x00", b"\x30\xff\xff\xff\x7f", b"\x20\x02\0\0"])
def test_a_malformed_packet_ends_the_run(garbage):
    result = Mock.flow(1, lambda sent: [garbage])
    assert result.returncode == 1 and "malformed or out of place" in result.stderr
