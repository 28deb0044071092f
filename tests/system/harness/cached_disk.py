"""A disk that loses what was not flushed when it is killed, as one does in a power cut."""

import os
import time

from .process import Process


class CachedDisk(Process):
    """Holds what is written in a cache of its own until it is told to flush."""

    def __init__(self, path):
        self.socket = path.with_suffix(".socket")
        pid_file = path.with_suffix(".pid")
        for stale in (self.socket, pid_file):
            stale.unlink(missing_ok=True)
        super().__init__(["nbdkit", "--foreground", "--exit-with-parent", "--unix", self.socket.name,
                          "--pidfile", pid_file, "--filter=cache", "file", path, "cache-min-block-size=4096",
                          "cache=writeback"],
                         cwd=path.parent, env={**os.environ, "TMPDIR": str(path.parent)})
        while not pid_file.exists():
            self.check_running()
            time.sleep(0.01)

    @property
    def address(self):
        """From the disk's folder, since the path of a socket has at most 107 bytes."""
        return f"nbd:unix:{self.socket.name}"
