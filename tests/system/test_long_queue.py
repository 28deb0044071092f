"""An offline queue that only the disk can hold. It is slow, so as a file of its own it runs beside the others."""

import pytest

from harness import GUESTS, OPEN_PLAIN, Broker, sample, streams
from harness.disks import MIB, Disk

MEMORY_MIB = 32
MESSAGE_SIZE = 32 * 1024


@pytest.mark.targets(*GUESTS)
def test_a_queue_of_four_times_the_memory_drains_in_order(target, folder, tmp_path):
    count = 4 * MEMORY_MIB * MIB // MESSAGE_SIZE
    folder.configure(OPEN_PLAIN + "[limits.plain]\nqueue_bytes = 0\n")
    disk = Disk.create(tmp_path / "disk", "2G")
    with Broker.start(target, folder, MEMORY_MIB, ["--disk", disk]) as broker:
        sample.attend(broker, "sleeper").subscribe("queued", qos=1).disconnect()
        reasons = streams.publish_numbered(broker.connect(listener="plain"), "queued", count, qos=1, size=MESSAGE_SIZE)
        assert set(reasons) == {0}
        streams.expect_numbered(sample.resume(broker, "sleeper"), count, MESSAGE_SIZE)
    disk.path.unlink()
