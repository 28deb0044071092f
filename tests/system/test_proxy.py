"""PROXY protocol v2. The tests are the load balancer, and `auth = "ip"` shows whom the broker takes a client for."""

import pytest
from harness import OPEN_PLAIN, links, packets

SETTINGS = """
[proxy]
from = ["127.0.0.1/32", "10.0.2.2/32"]

[plain]
enabled = true
auth = "ip"
allow_from = ["192.0.2.0/24", "2001:db8::/64"]

[websocket]
enabled = true
secure_enabled = true
"""


@pytest.mark.parametrize("listener, address", [("plain", "192.0.2.7"), ("plain", "2001:db8::7"), ("ws", "192.0.2.8")])
def test_client_has_the_address_in_the_header(broker, listener, address):
    client = broker.open(listener=listener, preamble=links.proxy_header(address)).connect()
    client.subscribe(f"addresses/{address}/#")


@pytest.mark.parametrize("listener", ("tls", "wss"))
def test_header_comes_before_tls(broker, listener):
    client = broker.open(listener=listener, preamble=links.proxy_header("198.51.100.9", 4242))
    client.send(b"\xee\x00")
    broker.wait_for(r"refused 198\.51\.100\.9:4242: .*not an MQTT CONNECT")


@pytest.mark.parametrize("preamble, logged", [
    (links.proxy_header("198.51.100.9"), "not in plain.allow_from"),
    (b"", "no valid PROXY v2 header"),
    (b"PROXY TCP4 192.0.2.7 192.0.2.1 40000 1883\r\n", "no valid PROXY v2 header"),
], ids=("outsider", "no header", "version 1"))
def test_refused(broker, preamble, logged):
    link = broker.tcp("plain")
    link.sendall(preamble + packets.connect(4))
    assert links.receive_until_closed(link) == b""
    broker.wait_for(logged)


def test_header_from_an_unlisted_address_is_not_believed(start):
    link = start(OPEN_PLAIN + '[proxy]\nfrom = ["192.0.2.1/32"]').tcp("plain")
    link.sendall(links.proxy_header("127.0.0.9") + packets.connect(4))
    assert links.receive_until_closed(link) == b""
