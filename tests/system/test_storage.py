"""A broker and its disk: restarts, and a disk that is full, damaged or not its own."""

import os
import re
import time

import pytest

from harness import DEADLINE_S, OPEN_PLAIN, SERVE, Broker, keelmq, sample, streams
from harness.disks import MIB, Disk

MESSAGE_SIZE = 32 * 1024


@pytest.fixture
def disk(tmp_path):
    return Disk.create(tmp_path / "disk")


def boot(target, folder, disk, **options):
    return Broker.start(target, folder, arguments=["--disk", disk], **options)


def retained(broker):
    reader = broker.connect(listener="plain").subscribe("kept/#", qos=1)
    reader.publish("kept/end", sample.END)
    return {message.topic: message.payload for message in reader.messages_before(sample.END)}


def retry(attempt):
    """For what no packet and no line of the log announces."""
    deadline = time.monotonic() + DEADLINE_S
    while not attempt():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_state_survives_a_crash(target, folder, tmp_path):
    folder.configure(sample.SETTINGS)
    disk = Disk(tmp_path / "disk")
    disk.path.touch()
    os.truncate(disk.path, 128 * MIB)
    broker = boot(target, folder, disk)
    try:
        sample.fill(broker)
    finally:
        broker.kill()
        broker.close_clients()
    with boot(target, folder, disk) as broker:
        sample.check(broker)
    disk.verify()
    sample.check_telemetry(disk)


def test_a_disk_of_the_first_format_opens_whole(target, folder, tmp_path):
    folder.configure(sample.SETTINGS)
    disk = Disk.unpack(sample.FIXTURE, tmp_path / "disk")
    with boot(target, folder, disk) as broker:
        sample.check(broker)
        assert not re.search("(error|warning): store", broker.output)
    disk.verify()
    sample.check_telemetry(disk)


def test_a_share_groups_queue_outlives_its_member_and_a_crash(folder, disk):
    """The heir reads nothing at first, so the crash comes while most of the queue has yet to be handed on."""
    count = 200
    folder.configure(sample.SETTINGS)
    broker = boot(SERVE, folder, disk)
    try:
        sample.attend(broker, "first").subscribe("$share/g/queued", qos=1).disconnect()
        publisher = broker.connect(listener="plain")
        for index in range(count):
            publisher.publish("queued", streams.payload_of(index, MESSAGE_SIZE))
        sample.attend(broker, "heir").subscribe("$share/g/queued", qos=1)
        broker.connect(listener="plain", client_id="first")
    finally:
        broker.kill()
        broker.close_clients()
    with boot(SERVE, folder, disk) as broker:
        heir = sample.attend(broker, "heir")
        for index in range(count):
            assert heir.message().payload == streams.payload_of(index, MESSAGE_SIZE)
        assert "skipped" not in broker.output
    disk.verify()


def fill_up(broker, disk):
    """Returns the publisher, and how many messages the disk took for the session "sleeper"."""
    sample.attend(broker, "sleeper").subscribe("queued", qos=1).disconnect()
    publisher = broker.connect(listener="plain")
    count = 0
    while publisher.try_publish("queued", streams.payload_of(count, MESSAGE_SIZE)) < 0x80:
        count += 1
        assert count * MESSAGE_SIZE < disk.layout["database_capacity_bytes"]
    assert count * MESSAGE_SIZE > disk.layout["database_capacity_bytes"] / 2
    broker.wait_for("warning: store: .* is FULL")
    return publisher, count


def test_a_full_disk_refuses_and_resumes(target, folder, disk):
    folder.configure(OPEN_PLAIN)
    with boot(target, folder, disk) as broker:
        publisher, count = fill_up(broker, disk)
        listener = broker.connect(listener="plain").subscribe("live", qos=1)
        publisher.publish("live", b"needs no disk")
        assert listener.message().payload == b"needs no disk"

        sleeper = sample.resume(broker, "sleeper")
        streams.expect_numbered(sleeper, count, MESSAGE_SIZE)
        sleeper.disconnect()
        retry(lambda: publisher.try_publish("queued", b"again") < 0x80)
        assert sample.resume(broker, "sleeper").message().payload == b"again"


@pytest.mark.targets(SERVE)
def test_a_full_disk_resumes_when_it_is_enlarged(target, folder, disk):
    folder.configure(OPEN_PLAIN)
    with boot(target, folder, disk) as broker:
        publisher, count = fill_up(broker, disk)
        os.truncate(disk.path, 256 * MIB)
        retry(lambda: publisher.try_publish("queued", streams.payload_of(count, MESSAGE_SIZE)) < 0x80)
    with boot(target, folder, disk) as broker:
        streams.expect_numbered(sample.resume(broker, "sleeper"), count + 1, MESSAGE_SIZE)


def test_a_damaged_database_is_restored_loudly(target, folder, disk):
    folder.configure(OPEN_PLAIN + "[storage]\nbackup_interval_s = 1\n")
    with boot(target, folder, disk) as broker:
        publisher = broker.connect(listener="plain")
        publisher.publish("kept/early", sample.LARGE, retain=True)
        published = time.time()

        def has_later_backup():
            publisher.publish("tick", str(time.time()).encode(), retain=True)
            return disk.last_backup_time() > published

        retry(has_later_backup)

    # This boot also moves the message from the WAL into the database's own region.
    folder.configure("[storage]\nbackup_interval_s = 0\n")
    with boot(target, folder, disk) as broker:
        broker.connect(listener="plain").publish("kept/late", b"after the backup", retain=True)
    disk.flip(disk.find("database", b"0012345,"))
    assert keelmq("disk", "verify", disk, check=False).returncode == 1

    with boot(target, folder, disk) as broker:
        broker.wait_for(r"error: store: .*RESTORING .* backup of 2\d+-.* \d+ s old.*LOST")
        assert retained(broker) == {"kept/early": sample.LARGE}
    disk.verify()


def make_foreign(disk):
    disk.path.write_bytes(bytes(1080) + b"\x53\xef")
    os.truncate(disk.path, 128 * MIB)
    return "ext4 file system"


def make_newer(disk):
    disk.set_version(2)
    return "version 2.* newer release"


@pytest.mark.parametrize("make", [make_foreign, make_newer], ids=["foreign", "newer"])
def test_a_disk_that_it_cannot_use_is_left_untouched(target, folder, disk, make):
    finding = make(disk)
    before = disk.digest()
    broker = boot(target, folder, disk, ready=None)
    try:
        broker.wait_for(finding)
        assert broker.wait() == 1
    finally:
        broker.close()
    assert "KEELMQ READY" not in broker.output
    assert disk.digest() == before
