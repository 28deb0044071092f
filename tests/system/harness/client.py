"""An MQTT client with no thread and no will of its own: it reads and answers only while a test calls it."""

import collections
import itertools

from . import links, packets
from .packets import Type

BURST_PACKETS = 500


class Client:
    def __init__(self, link, version=5):
        self.link = link
        self.version = version
        self.connack = None
        self._input = links.Input(link)
        self._ids = itertools.cycle(range(1, 1 << 16))
        self._messages = collections.deque()  # those that came while another packet was awaited

    def close(self):
        """Without DISCONNECT, so that the will is due."""
        self.link.close()

    def send(self, data):
        self.link.sendall(data)

    def receive(self):
        """The very next packet. EOFError if the connection ends first."""
        first_byte, = self._input.take(1)
        return packets.parse(self.version, first_byte, self._input.take(packets.read_varint(self._input.take)))

    def receive_burst(self):
        """The next packet, and those that came with it."""
        burst = [self.receive()]
        while not self._input.is_empty() and len(burst) < BURST_PACKETS:
            burst.append(self.receive())
        return burst

    def expect(self, kind):
        """The next packet, which is of this type. Messages on the way are kept for `message`."""
        while True:
            packet = self.receive()
            if packet.type == kind:
                return packet
            if packet.type == Type.PUBREL:
                self.send(packets.acknowledgement(Type.PUBCOMP, packet.id))
            else:
                assert packet.type == Type.PUBLISH, f"expected {kind.name}, got {packet}"
                self._messages.append(packet)

    def until_closed(self):
        """Every packet that comes before the broker closes the connection."""
        received = []
        try:
            while True:
                received.append(self.receive())
        except EOFError:
            return received

    def expect_disconnect(self, reason):
        """The broker closes the connection, and tells an MQTT 5 client why."""
        said = [(packet.type, packet.reason) for packet in self.until_closed()]
        assert said == ([(Type.DISCONNECT, reason)] if self.version == 5 else [])

    def try_connect(self, **fields):
        """The CONNACK's code."""
        self.send(packets.connect(self.version, **fields))
        self.connack = self.receive()
        assert self.connack.type == Type.CONNACK
        return self.connack.reason

    def connect(self, **fields):
        assert self.try_connect(**fields) == 0
        return self

    def disconnect(self):
        """Returns once the broker has seen it."""
        self.send(packets.frame(Type.DISCONNECT))
        self.until_closed()
        self.close()

    def ping(self):
        self.send(packets.frame(Type.PINGREQ))
        self.expect(Type.PINGRESP)

    def _request(self, answer_type, write, *arguments, **fields):
        packet_id = next(self._ids)
        self.send(write(self.version, *arguments, id=packet_id, **fields))
        answer = self.expect(answer_type)
        assert answer.id == packet_id
        return answer

    def try_subscribe(self, *filters, qos=0, options=0, **properties):
        """The SUBACK's codes."""
        return list(self._request(Type.SUBACK, packets.subscribe, filters, qos | options, **properties).payload)

    def subscribe(self, *filters, qos=0, **fields):
        assert self.try_subscribe(*filters, qos=qos, **fields) == [qos] * len(filters)
        return self

    def unsubscribe(self, *filters):
        return list(self._request(Type.UNSUBACK, packets.unsubscribe, filters).payload)

    def try_publish(self, topic, payload=b"", qos=1, **fields):
        """Goes through the whole exchange, and returns the broker's reason code."""
        if qos == 0:
            self.send(packets.publish(self.version, topic, payload, **fields))
            return 0
        answer = self._request(Type.PUBACK if qos == 1 else Type.PUBREC, packets.publish, topic, payload, qos, **fields)
        if qos == 2 and answer.reason < 0x80:
            self.send(packets.acknowledgement(Type.PUBREL, answer.id))
            assert self.expect(Type.PUBCOMP).id == answer.id
        return answer.reason

    def publish(self, topic, payload=b"", qos=1, **fields):
        """QoS 1 unless told otherwise, so the broker has routed the message when this returns."""
        assert self.try_publish(topic, payload, qos, **fields) < 0x80

    def message(self, acknowledge=True):
        packet = self._messages.popleft() if self._messages else self.expect(Type.PUBLISH)
        if acknowledge and packet.qos:
            self.send(packets.acknowledgement(Type.PUBACK if packet.qos == 1 else Type.PUBREC, packet.id))
        return packet

    def messages_before(self, sentinel):
        """The messages that come before the one whose payload is `sentinel`."""
        return list(itertools.takewhile(lambda packet: packet.payload != sentinel, iter(self.message, None)))
