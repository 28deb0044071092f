"""Real power cuts: a guest's disk is nbdkit behind a write-back cache, and the two are killed under load.

POWER_CUTS in the environment is how many there are for each architecture with each driver.
"""

import contextlib
import os
import random
import time

import pytest

from harness import DEADLINE_S, GUESTS, OPEN_PLAIN, Broker, Process, packets, sample, streams
from harness.cached_disk import CachedDisk
from harness.disks import Disk
from harness.packets import Type

CUTS = int(os.environ.get("POWER_CUTS", 2))
DRIVERS = {"blk": ["-device", "virtio-blk-pci,drive=disk"],
           "scsi": ["-device", "virtio-scsi-pci", "-device", "scsi-hd,drive=disk"]}

# On a disk this small and with backups this frequent, cuts also land in checkpoints and backups.
DISK_SIZE = "192M"
SETTINGS = OPEN_PLAIN + """
[storage]
backup_interval_s = 1

[telemetry]
filters = ["queued"]
"""
WINDOW = 48
PAYLOAD_SIZES = (0, 0, 0, 200, 200, 3000, 9000)
STATE_TOPICS = 8
END = b"end"


@contextlib.contextmanager
def powered(target, folder, driver, disk):
    """A broker whose power is cut when the block is left."""
    with CachedDisk(disk.path) as cache:
        drive = ["-drive", f"if=none,id=disk,format=raw,discard=unmap,file={cache.address}"]
        broker = Broker.start(target, folder, arguments=["--", *drive, *DRIVERS[driver]], cwd=disk.path.parent)
        try:
            yield broker
        finally:
            cache.popen.kill()
            broker.kill()


def until_cut(step):
    def run():
        with contextlib.suppress(EOFError, ConnectionError):
            while True:
                step()

    return streams.in_background(run)


def number_of(payload):
    """Only if the whole payload is intact."""
    number = int(payload)
    assert payload == payload_of(number)
    return number


def payload_of(number):
    return streams.payload_of(number, PAYLOAD_SIZES[number % len(PAYLOAD_SIZES)])


class Publisher:
    """Sends retained, queued and QoS 2 messages by turns, and notes what is acknowledged."""

    def __init__(self):
        self.sent = 0
        self.answered = 0
        self.retained = {}  # the last number of each topic
        self.queued = []
        self.exactly_once = []
        self._awaited = {}  # by packet id: the number, the topic, and what to send again after a cut

    def reconnect(self, broker):
        """QoS 1 is not sent again, so a loss is never mended by chance."""
        self.client = sample.resume(broker, "publisher")
        self._awaited = {key: awaited for key, awaited in self._awaited.items() if awaited[1] == "once"}
        self.client.send(b"".join(again for _, _, again in self._awaited.values()))

    def _next_publish(self):
        self.sent += 1
        packet_id = self.sent % 0xFFFF + 1
        topic = (f"state/{self.sent % STATE_TOPICS}", "queued", "once")[self.sent % 3]
        packet = packets.publish(5, topic, payload_of(self.sent), qos=2 if topic == "once" else 1, id=packet_id,
                                 retain=topic.startswith("state"))
        self._awaited[packet_id] = self.sent, topic, bytes([packet[0] | 0x08]) + packet[1:]
        return packet

    def _take_answer(self):
        answer = self.client.receive()
        if answer.type == Type.DISCONNECT:
            raise EOFError
        number, topic, _ = self._awaited.pop(answer.id)
        self.answered += 1
        if answer.reason >= 0x80 or answer.type == Type.PUBCOMP:
            return
        if answer.type == Type.PUBREC:
            release = packets.acknowledgement(Type.PUBREL, answer.id)
            self.exactly_once.append(number)
            self._awaited[answer.id] = number, topic, release
            self.client.send(release)
        elif topic == "queued":
            self.queued.append(number)
        else:
            self.retained[topic] = number

    def step(self):
        if len(self._awaited) <= WINDOW // 2:
            self.client.send(b"".join(self._next_publish() for _ in range(WINDOW // 2)))
        self._take_answer()

    def finish(self):
        while self._awaited:
            self._take_answer()
        self.client.publish("once", END, qos=2)


class Receiver:
    """The receiving end of QoS 2 (MQTT 5, 4.3.3), connected throughout."""

    def __init__(self):
        self.delivered = []
        self._unreleased = set()

    def reconnect(self, broker):
        self.client = sample.resume(broker, "receiver")

    def step(self):
        packet = self.client.receive()
        if packet.type == Type.DISCONNECT:
            raise EOFError
        if packet.type == Type.PUBREL:
            self._unreleased.discard(packet.id)
        elif packet.id not in self._unreleased:
            self._unreleased.add(packet.id)
            self.delivered.append(packet.payload)
        self.client.send(packets.acknowledgement(Type.PUBCOMP if packet.type == Type.PUBREL else Type.PUBREC,
                                                 packet.id))


def open_sessions(broker):
    sample.attend(broker, "publisher").disconnect()
    sample.attend(broker, "receiver").subscribe("once", qos=2).disconnect()
    sample.attend(broker, "sleeper").subscribe("queued", qos=1).disconnect()


def check_retained(broker, publisher):
    reader = broker.connect(listener="plain").subscribe("state/#", qos=1)
    reader.publish("state/end", END)
    found = {message.topic: number_of(message.payload) for message in reader.messages_before(END)}
    assert {topic: last for topic, last in publisher.retained.items() if found.get(topic, 0) < last} == {}
    reader.disconnect()


def check_queue(broker, publisher):
    """What was acknowledged since the last check. Older messages may come again, as QoS 1 allows."""
    sleeper = sample.resume(broker, "sleeper")
    end = b"end %d" % publisher.sent
    sleeper.publish("queued", end)
    found = [number_of(message.payload) for message in sleeper.messages_before(end) if END not in message.payload]
    assert found == sorted(set(found))
    assert set(publisher.queued) - set(found) == set()
    publisher.queued.clear()
    sleeper.disconnect()


def check_telemetry(disk, publisher):
    logged = {int(record["payload"]) for record in disk.telemetry() if not record["payload"].startswith("end")}
    assert set(publisher.queued) - logged == set()


def load(broker, publisher, receiver):
    """Returns the futures of both clients, at a random moment when each has got somewhere."""
    answers = publisher.answered + random.randrange(3 * WINDOW, 20 * WINDOW)
    deliveries = len(receiver.delivered) + 1
    publisher.reconnect(broker)
    receiver.reconnect(broker)
    running = [until_cut(publisher.step), until_cut(receiver.step)]
    while publisher.answered < answers or len(receiver.delivered) < deliveries:
        assert not any(client.done() for client in running), [client.result() for client in running if client.done()]
        time.sleep(0.01)
    time.sleep(random.uniform(0, 0.05))
    return running


@pytest.mark.targets(*GUESTS)
@pytest.mark.parametrize("driver", DRIVERS)
def test_nothing_acknowledged_is_lost(target, driver, folder, tmp_path):
    folder.configure(SETTINGS)
    disk = Disk.create(tmp_path / "disk", DISK_SIZE)
    publisher, receiver = Publisher(), Receiver()

    for cut in range(CUTS):
        with powered(target, folder, driver, disk) as broker:
            if cut == 0:
                open_sessions(broker)
            check_retained(broker, publisher)
            check_queue(broker, publisher)
            running = load(broker, publisher, receiver)
        for client in running:
            client.result(DEADLINE_S)
        broker.close_clients()
        assert publisher.queued and publisher.retained
        disk.verify()
        check_telemetry(disk, publisher)

    with powered(target, folder, driver, disk) as broker:
        check_retained(broker, publisher)
        check_queue(broker, publisher)
        publisher.reconnect(broker)
        receiver.reconnect(broker)
        publisher.finish()
        while END not in receiver.delivered[-1:]:
            receiver.step()
    broker.close_clients()
    assert [number_of(payload) for payload in receiver.delivered[:-1]] == publisher.exactly_once


def test_a_cut_loses_what_was_not_flushed(tmp_path):
    disk = Disk(tmp_path / "disk")
    disk.path.write_bytes(bytes(1 << 20))
    commands = ["-c", "write -P 1 0 4k", "-c", "flush", "-c", "write -P 2 4k 4k", "-c", f"sleep {DEADLINE_S}000"]
    with CachedDisk(disk.path) as cache:
        with Process(["stdbuf", "-oL", "qemu-io", "-f", "raw", "-t", "writeback", *commands, cache.address],
                     cwd=tmp_path) as writer:
            writer.wait_for("wrote 4096/4096 bytes at offset 4096")
            cache.close()
    assert disk.read(0, 8192) == bytes([1]) * 4096 + bytes(4096)
