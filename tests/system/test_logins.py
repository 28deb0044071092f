"""Clients with no certificate: plain MQTT with each kind of `auth`, and passwords over TLS."""

import contextlib
import re
import time

import pytest
from harness import DEADLINE_S, OPEN_PLAIN, Broker, packets
from harness.operator import Operator
from harness.packets import Reason

PLAIN = """
[plain]
enabled = true
allow_from = ["127.0.0.0/8", "10.0.2.0/24"]
"""

SETTINGS = PLAIN + """
[tls]
password_login = true

[limits]
login_failures = 1000

[[acl]]
who = "user:sensor"
subscribe = ["#", "$SYS/#"]
"""

OPEN_CONFIG = """
[tls]
port = {tls}
cert = "server.pem"
key = "server.key"
client_ca = "ca.pem"

[plain]
enabled = true
port = {plain}
allow_from = ["127.0.0.0/8", "10.0.2.0/24"]
auth = "anonymous"
persistent_sessions = true

[[acl]]
who = "*"
publish = ["#"]
subscribe = ["#"]
deny = ["test/nosubscribe"]
"""

PASSWORD = "correct horse"
REFUSED = [Reason.NOT_AUTHORIZED]

each_listener = pytest.mark.parametrize("listener", ("plain", "tls"))


@pytest.fixture(scope="module")
def shared_folder(shared_folder):
    for name in ("sensor", "operator", "device-1"):
        shared_folder.add_user(name, PASSWORD)
    shared_folder.add_user("backend", PASSWORD, "--role", "service")
    return shared_folder


def log_in(broker, listener, user_name, **fields):
    return broker.connect(None, listener, user_name=user_name, password=PASSWORD, **fields)


def test_only_a_hash_is_stored(shared_folder):
    assert not any(PASSWORD.encode() in path.read_bytes() for path in shared_folder.path.iterdir())


@each_listener
def test_login_has_its_own_topics(broker, listener):
    service = broker.connect().subscribe("users/#")
    log_in(broker, listener, "sensor", version=4).publish("users/sensor/reading", b"21")
    assert service.message().payload == b"21"


@pytest.mark.parametrize("identity, listener", [(None, "plain"), (None, "tls"), ("service", "tls")])
def test_client_that_publishes_and_closes_without_waiting_is_heard(broker, identity, listener):
    service = broker.connect().subscribe("users/#")
    connect = packets.connect(4, "hasty", user_name="sensor", password=PASSWORD)
    for number in range(3):
        client = broker.open(identity, listener)
        client.send(connect + packets.publish(4, "users/sensor/reading", b"%d" % number))
        client.close()
    assert sorted(service.message().payload for _ in range(3)) == [b"0", b"1", b"2"]


@each_listener
@pytest.mark.parametrize("version, user_name, password, code", [
    (5, "sensor", "wrong", Reason.BAD_USER_NAME_OR_PASSWORD),
    (5, "nobody", PASSWORD, Reason.BAD_USER_NAME_OR_PASSWORD),
    (4, "sensor", None, 4),
    (4, None, None, 5),
])
def test_bad_login(broker, listener, version, user_name, password, code):
    client = broker.open(None, listener, version)
    assert client.try_connect(user_name=user_name, password=password) == code
    assert client.until_closed() == []
    broker.wait_for("edge: refused")


@each_listener
def test_login_gains_nothing_from_a_certificate_s_name(broker, listener):
    assert log_in(broker, listener, "operator").try_subscribe("#", "$SYS/#") == REFUSED * 2

    certified = broker.connect("device-1", client_id="same")
    namesake = log_in(broker, listener, "device-1", client_id="same")
    assert namesake.try_subscribe("devices/device-1/#") == REFUSED
    certified.ping()


def test_login_is_a_service_only_over_tls(broker):
    over_tls = log_in(broker, "tls", "backend", client_id="same").subscribe("devices/#")
    assert log_in(broker, "plain", "backend", client_id="same").try_subscribe("devices/#") == REFUSED
    over_tls.ping()


def test_no_rule_shows_sys_to_a_plain_client(broker):
    assert log_in(broker, "plain", "sensor").try_subscribe("#", "$SYS/#") == [0] + REFUSED


def test_plain_sessions_are_clean_by_default(broker):
    session = {"client_id": "kept", "clean": False, "session_expiry": 3600}
    log_in(broker, "plain", "sensor", **session).disconnect()
    connack = log_in(broker, "plain", "sensor", **session).connack
    assert (connack.session_present, connack.properties["session_expiry"]) == (False, 0)


def test_address_is_locked_out_for_a_while(start, folder):
    folder.add_user("sensor", PASSWORD)
    broker = start(PLAIN + "[limits]\nlogin_failures = 1\nlogin_lockout_s = 3")

    def attempt(password):
        return broker.open(listener="plain").try_connect(user_name="sensor", password=password)

    established = log_in(broker, "plain", "sensor")
    began = time.monotonic()
    assert attempt("guess") == Reason.BAD_USER_NAME_OR_PASSWORD
    established.ping()
    broker.connect("device-1")
    while (code := attempt(PASSWORD)) == Reason.BANNED:
        assert time.monotonic() < began + DEADLINE_S
        time.sleep(0.25)
    assert code == Reason.SUCCESS
    assert time.monotonic() - began > 2.9


def test_anonymous_has_only_what_rules_give_it(start):
    broker = start(PLAIN + 'auth = "anonymous"\n[[acl]]\nwho = "anonymous"\nsubscribe = ["public/#"]')
    client = broker.connect(listener="plain", user_name="operator")
    assert client.try_subscribe("public/#", "#", "users/operator/#") == [0] + REFUSED * 2
    assert client.try_publish("public/notice", b"mine") == Reason.NOT_AUTHORIZED
    broker.connect().publish("public/notice", b"the service's")
    assert client.message().payload == b"the service's"


def test_address_as_identity(start, target):
    broker = start(PLAIN + f'auth = "ip"\n[[acl]]\nwho = "ip:{target.client_address}/32"\nsubscribe = ["near"]\n'
                           '[[acl]]\nwho = "ip:192.0.2.0/24"\nsubscribe = ["far"]')
    client = broker.connect(listener="plain").subscribe(f"addresses/{target.client_address}/#", "near")
    assert client.try_subscribe("far", "addresses/192.0.2.1/#") == REFUSED * 2


def test_outsider_is_not_served(start):
    """QEMU and Linux complete TCP's handshake by themselves, so that the SYN is ignored does not show here."""
    broker = start(re.sub("allow_from = .*", 'allow_from = ["192.0.2.0/24"]', OPEN_PLAIN))
    insider = broker.connect().subscribe("#")
    with contextlib.suppress(ConnectionError):
        outsider = broker.tcp("plain")
        outsider.sendall(packets.connect(4) + packets.publish(4, "outside", b"let in"))
    broker.connect().publish("inside", b"end")
    assert insider.messages_before(b"end") == []

    operator, deadline = Operator(broker), time.monotonic() + DEADLINE_S
    while not (rows := operator.rows("refusals plain.allow_from")):
        assert time.monotonic() < deadline
    assert rows[0]["cause"] == "syn_ignored" and rows[0]["address"].startswith(broker.target.client_address + ":")


def test_open_configuration(target, folder):
    folder.config.write_text(OPEN_CONFIG.format(**folder.ports))
    with Broker.start(target, folder) as broker:
        session = {"listener": "plain", "version": 4, "client_id": "anyone", "clean": False}
        client = broker.connect(**session)
        assert client.try_subscribe("#", "test/nosubscribe", qos=1) == [1, 0x80]
        client.disconnect()
        broker.connect("device-1").publish("any/topic", b"kept")
        assert broker.connect(**session).message().payload == b"kept"
