"""MQTT over WebSocket, without TLS and with it."""

import random

import pytest
from harness import OPEN_PLAIN, links, packets
from harness.links import WebSocket
from harness.packets import Reason, Type

SETTINGS = OPEN_PLAIN + """
[websocket]
enabled = true
secure_enabled = true
"""

each_listener = pytest.mark.parametrize("listener", ("ws", "wss"))


@each_listener
def test_frames_of_each_length_form(broker, listener):
    client = broker.connect(listener=listener).subscribe("sizes")
    for size in (0, 110, 120, 1000, 70_000):
        payload = random.Random(size).randbytes(size)
        client.publish("sizes", payload)
        assert client.message().payload == payload


@pytest.mark.parametrize("offer, chosen", [("mqtt", "mqtt"), ("mqttv3.1", "mqttv3.1"), ("chat, mqtt", "mqtt")])
def test_subprotocol(broker, offer, chosen):
    client = broker.open(listener="ws", version=3, subprotocol=offer).connect()
    assert client.link.headers["sec-websocket-protocol"] == chosen


@each_listener
def test_frames_need_not_align_with_packets(broker, listener):
    client = broker.open(listener=listener)
    data = packets.connect(5) + packets.subscribe(5, ["split"]) + packets.publish(5, "split", b"whole")
    client.link.send_frame(WebSocket.BINARY, data[:1])
    client.link.send_frame(WebSocket.BINARY, data[1:9], final=False)
    client.link.send_frame(WebSocket.CONTINUATION, b"", final=False)
    client.link.send_frame(WebSocket.CONTINUATION, data[9:-3])
    client.link.send_frame(WebSocket.BINARY, data[-3:])
    assert [client.receive().type for _ in range(2)] == [Type.CONNACK, Type.SUBACK]
    assert client.message().payload == b"whole"


def test_ping_and_close_are_answered(broker):
    link = broker.connect(listener="ws").link
    link.send_frame(WebSocket.PING, b"there?")
    assert link.receive_frame() == (WebSocket.PONG, b"there?")
    link.send_frame(WebSocket.CLOSE, (1000).to_bytes(2))
    assert link.receive_frame()[0] == WebSocket.CLOSE


def test_text_frame_ends_the_connection(broker):
    client = broker.connect(listener="ws")
    client.link.send_frame(WebSocket.TEXT, b"hello")
    assert client.until_closed() == []


def test_web_page_request_gets_an_http_error(broker):
    link = broker.tcp("ws")
    link.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert links.receive_until_closed(link).startswith(b"HTTP/1.1 4")


def test_certificate_decides_the_topics(broker):
    assert broker.connect("device-1", "wss").try_subscribe("devices/device-1/#", "#") == [0, Reason.NOT_AUTHORIZED]
