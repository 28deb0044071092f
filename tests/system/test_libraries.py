"""Paho Python, MQTT.js and a Mosquitto bridge, each as its own documentation sets it up."""

import getpass
import queue
import random
import socket
from pathlib import Path

import paho.mqtt.client as paho
import pytest
from harness import DEADLINE_S, OPEN_PLAIN, Client, Process, free_port

SETTINGS = OPEN_PLAIN + """
[websocket]
enabled = true
secure_enabled = true
"""

BRIDGE_CONFIG = """
user {user}
listener {local_port} 127.0.0.1
allow_anonymous true
log_type all
log_dest stderr

connection keelmq
address localhost:{port}
bridge_protocol_version {version}
bridge_cafile {folder}/ca.pem
bridge_certfile {folder}/service.pem
bridge_keyfile {folder}/service.key
clientid {version}
topic {version}/# both 2
"""


@pytest.mark.parametrize("listener, version", [("tls", paho.MQTTv31), ("tls", paho.MQTTv311), ("tls", paho.MQTTv5),
                                               ("plain", paho.MQTTv5), ("wss", paho.MQTTv311)])
def test_paho(broker, listener, version):
    events = queue.Queue()
    client = paho.Client(protocol=version, transport="websockets" if listener == "wss" else "tcp")
    if listener != "plain":
        client.tls_set_context(broker.folder.new_tls_context("service"))
    client.on_connect = lambda *_: client.subscribe("paho/#", qos=2)
    client.on_subscribe = lambda *_: events.put("subscribed")
    client.on_message = lambda _client, _data, message: events.put((message.qos, message.payload))
    client.connect("localhost", broker.folder.ports[listener])
    client.loop_start()
    try:
        assert events.get(timeout=DEADLINE_S) == "subscribed"
        for qos in (0, 1, 2):
            payload = random.Random(qos).randbytes(20_000)
            client.publish("paho/echo", payload, qos)
            assert events.get(timeout=DEADLINE_S) == (qos, payload)
    finally:
        client.disconnect()
        client.loop_stop(force=True)


@pytest.mark.parametrize("listener, version", [("ws", 4), ("wss", 5)])
def test_mqtt_js(broker, listener, version):
    payload = random.Random(version).randbytes(100_000)
    peer = broker.connect().subscribe("js/reply")
    url = f"{listener}://localhost:{broker.folder.ports[listener]}/mqtt"
    with Process(["node", Path(__file__).with_name("mqttjs_client.js"), url, version, broker.folder.path]) as node:
        node.wait_for("^subscribed")
        peer.publish("js/request", payload)
        assert peer.message().payload == payload[::-1]
        assert node.wait() == 0


@pytest.mark.parametrize("version", ("mqttv31", "mqttv311", "mqttv50"))
def test_mosquitto_bridge_carries_both_ways_and_makes_no_loop(broker, tmp_path, version):
    local_port = free_port()
    config = tmp_path / "mosquitto.conf"
    config.write_text(BRIDGE_CONFIG.format(user=getpass.getuser(), local_port=local_port, version=version,
                                           port=broker.folder.ports["tls"], folder=broker.folder.path))
    here = broker.connect().subscribe(f"{version}/#", qos=1)
    with Process(["/usr/sbin/mosquitto", "-c", config]) as mosquitto:
        mosquitto.wait_for("Received SUBACK")
        there = broker.adopt(Client(socket.create_connection(("127.0.0.1", local_port), DEADLINE_S))).connect()
        there.subscribe(f"{version}/#", qos=1)

        for sender, payload in ((there, b"up"), (here, b"down"), (there, b"up again"), (here, b"down again")):
            sender.publish(f"{version}/{payload.decode()}", payload, retain=True)
            assert (here.message().payload, there.message().payload) == (payload, payload)

        for client, topic in ((here, f"{version}/up"), (there, f"{version}/down")):
            assert client.subscribe(topic).message().retain
