"""Steady QoS 1 traffic from every node of a cluster to a persistent session on each, and the check of what came."""

import collections
import contextlib
import itertools
import threading

from harness import packets, streams
from harness.packets import Type

from .cluster import RECOVERY_S, wait_until

BURST = 20
BURST_EVERY_S = 0.05  # which two emulated guests keep up with on a loaded machine
END = b"end"


class Publisher:
    """Numbers its messages from 0, until it is stopped or its broker is gone."""

    def __init__(self, node, topic):
        self.node, self.topic = node, topic
        self.acknowledged = 0
        self.has_ended = False
        self._client = node.connect()
        self._stop = threading.Event()
        self._done = streams.in_background(self._run)

    def _run(self):
        with contextlib.suppress(EOFError, OSError):
            while not self._stop.wait(BURST_EVERY_S):
                self._client.send(b"".join(packets.publish(5, self.topic, b"%d" % (self.acknowledged + i), 1, id=i + 1)
                                           for i in range(BURST)))
                for _ in range(BURST):
                    assert self._client.expect(Type.PUBACK).reason == 0
                    self.acknowledged += 1
            self._client.publish(self.topic, END)
            self.has_ended = True

    def stop(self):
        self._stop.set()
        self._done.result(RECOVERY_S)


class Subscriber:
    def __init__(self, node):
        self.node = node
        self.numbers = collections.defaultdict(list)  # by topic
        self.ended = set()
        self.connections = 0
        self.connect()

    def connect(self):
        client = self.node.connect(client_id=f"at-{self.node.name}", clean=False, session_expiry=3600)
        assert client.connack.session_present == (self.connections > 0)
        if self.connections == 0:
            client.subscribe("data/#", qos=1)
        self.connections += 1
        client.link.settimeout(RECOVERY_S)
        self._done = streams.in_background(self._run, client)

    def _run(self, client):
        with contextlib.suppress(EOFError, OSError):
            while burst := client.receive_burst():
                for message in burst:
                    if message.payload == END:
                        self.ended.add(message.topic)
                    else:
                        self.numbers[message.topic].append(int(message.payload))
                client.send(b"".join(packets.acknowledgement(Type.PUBACK, message.id) for message in burst))

    def await_loss(self):
        self._done.result(RECOVERY_S)


class Traffic:
    def __init__(self, nodes):
        self.subscribers = {node: Subscriber(node) for node in nodes}
        self.publishers = {node: Publisher(node, f"data/{node.name}") for node in nodes}
        self.cut_off = []

    def await_flow(self, nodes):
        """Until each of these has had from each what was published after this call."""
        marks = {self.publishers[node].topic: self.publishers[node].acknowledged + 2 * BURST for node in nodes}

        def lacking():
            return [(node.name, topic) for node, topic in itertools.product(nodes, marks)
                    if self.subscribers[node].numbers[topic][-1:] < [marks[topic]]]

        wait_until(lambda: not lacking(), lambda: f"nothing flows: {lacking()}")

    def cut_power(self, node):
        node.cut_power()
        self.subscribers[node].await_loss()
        self.cut_off.append(self.publishers.pop(node))
        self.cut_off[-1].stop()

    def boot(self, node):
        node.start()
        self.subscribers[node].connect()
        self.publishers[node] = Publisher(node, f"data/{node.name}/{len(self.cut_off)}")

    def finish(self):
        """All that was acknowledged has come everywhere, in order. Only a power cut of its own node lets a subscriber
        get a message twice, as when its PUBACK was not yet on the disk."""
        for publisher in self.publishers.values():
            publisher.stop()
            assert publisher.has_ended, f"{publisher.node.name} has dropped its publisher"
        topics = {publisher.topic for publisher in self.publishers.values()}
        for subscriber in self.subscribers.values():
            wait_until(lambda: subscriber.ended == topics,
                       lambda: f"{subscriber.node.name} lacks the end of {topics - subscriber.ended}")
            for publisher in (*self.cut_off, *self.publishers.values()):
                numbers = subscriber.numbers[publisher.topic]
                if subscriber.connections > 1:
                    numbers = list(dict.fromkeys(numbers))
                wrong = next((place for place, number in enumerate(numbers) if number != place), None)
                where = f"{publisher.topic} at {subscriber.node.name}"
                assert wrong is None, f"{where} has {numbers[wrong:wrong + 5]} in place of {wrong}"
                assert len(numbers) >= publisher.acknowledged > 0, f"{where} ends after {len(numbers)}"
