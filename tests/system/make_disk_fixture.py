"""Writes the disk that every later release must open whole. `make disk-fixture` runs it.

The broker is killed, so the disk has a WAL to recover and a telemetry segment that is still open.
"""

import lzma
import shutil
import tempfile
import time
from pathlib import Path

from harness import SERVE, Broker, Folder, sample
from harness.disks import Disk


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Folder(Path(scratch) / "broker", sample.SETTINGS + "[storage]\nbackup_interval_s = 1\n")
        disk = Disk.create(Path(scratch) / "disk")
        broker = Broker.start(SERVE, folder, arguments=["--disk", disk])
        try:
            sample.fill(broker)
            while not disk.last_backup_time():
                broker.check_running()
                time.sleep(0.1)
        finally:
            broker.kill()
        disk.verify()
        sample.FIXTURE.parent.mkdir(exist_ok=True)
        with disk.path.open("rb") as file, lzma.open(sample.FIXTURE, "wb") as archive:
            shutil.copyfileobj(file, archive)
    print(f"{sample.FIXTURE}: {sample.FIXTURE.stat().st_size} bytes")


if __name__ == "__main__":
    main()
