"""Numbered messages, by the thousand. They go in batches, so that Python is not what a test waits for."""

import concurrent.futures
import threading
import traceback

from . import packets
from .packets import Type

BATCH = 200


def in_background(function, *arguments, **keywords):
    """A future of the call. The test leaves the call's client alone until it has the result."""
    future = concurrent.futures.Future()

    def run():
        try:
            future.set_result(function(*arguments, **keywords))
        except BaseException as error:
            traceback.print_exc()  # the test may time out before it asks for the result
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def batches(count):
    return [range(first, min(first + BATCH, count)) for first in range(0, count, BATCH)]


def payload_of(number, size=0):
    return str(number).encode().ljust(size)


def publish_numbered(client, topic, count, qos=0, size=0, **fields):
    """A {} in `topic` is the number too. Returns the reason codes of the PUBACKs, at QoS 1."""
    reasons = []
    for batch in batches(count):
        ids = range(1, len(batch) + 1)
        client.send(b"".join(packets.publish(client.version, topic.format(number), payload_of(number, size), qos,
                                             id=packet_id, **fields) for number, packet_id in zip(batch, ids)))
        for packet_id in ids if qos else ():
            answer = client.expect(Type.PUBACK)
            assert answer.id == packet_id
            reasons.append(answer.reason)
    return reasons


def receive_many(client, count):
    """Yields `count` messages of QoS 0 or 1, and acknowledges them."""
    while count > 0:
        burst = client.receive_burst()
        assert {packet.type for packet in burst} == {Type.PUBLISH} and len(burst) <= count
        if acknowledgements := [packets.acknowledgement(Type.PUBACK, packet.id) for packet in burst if packet.qos]:
            client.send(b"".join(acknowledgements))
        count -= len(burst)
        yield from burst


def expect_numbered(client, count, size=0):
    for number, packet in enumerate(receive_many(client, count)):
        assert packet.payload == payload_of(number, size)
