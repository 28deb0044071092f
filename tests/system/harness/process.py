"""A child process whose output is collected line by line."""

import contextlib
import os
import re
import selectors
import signal
import subprocess
import threading
import time
from pathlib import Path

# Only a test that fails waits this long.
DEADLINE_S = 60


def await_files(*files, events=selectors.EVENT_READ):
    """Those that are ready, after waiting for the first. Unlike select(), it takes descriptors above 1023."""
    with selectors.PollSelector() as selector:
        for file in files:
            selector.register(file, events)
        return [key.fileobj for key, _ in selector.select(DEADLINE_S)]


class Process:
    """Runs in a process group of its own, which is killed on leaving a `with` block."""

    started = []  # those whose output a failing test shows

    def __init__(self, command, stdin=subprocess.DEVNULL, **options):
        self.command = [str(word) for word in command]
        self.lines = []
        self._first_line = 0
        self._output_ended = False
        self._changed = threading.Condition()
        self.popen = subprocess.Popen(self.command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                      start_new_session=True, **options)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        Process.started.append(self)

    @staticmethod
    def forget_ended():
        Process.started[:] = [process for process in Process.started if process.popen.poll() is None]

    def __str__(self):
        return " ".join([Path(self.command[0]).name, *self.command[1:2]])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _read(self):
        with self.popen.stdout as output:
            for line in output:
                with self._changed:
                    self.lines.append(line.decode(errors="backslashreplace").rstrip("\r\n"))
                    self._changed.notify_all()
        with self._changed:
            self._output_ended = True
            self._changed.notify_all()

    @property
    def output(self):
        return "\n".join(self.lines)

    def tail(self, count):
        return "\n".join(line[:300] for line in self.lines[-count:])

    def skip_output(self):
        """From now on, `wait_for` looks only at lines that have not come yet."""
        self._first_line = len(self.lines)

    def wait_for(self, pattern, timeout_s=DEADLINE_S):
        """The match of a regular expression in the first line that has one."""
        search = re.compile(pattern).search
        position = self._first_line
        match = None

        def is_decided():
            nonlocal position, match
            while not match and position < len(self.lines):
                match = search(self.lines[position])
                position += 1
            return match or self._output_ended

        with self._changed:
            in_time = self._changed.wait_for(is_decided, timeout_s)
        assert in_time, f"{self} printed no {pattern!r} in {timeout_s} s"
        assert match, f"{self} ended with status {self.wait()}, and never printed {pattern!r}"
        return match

    def skip_past(self, pattern):
        """Waits for such a line. Later searches start behind it."""
        self._first_line = self.lines.index(self.wait_for(pattern).string, self._first_line) + 1

    def check_running(self):
        assert self.popen.poll() is None, f"{self} has ended with status {self.popen.returncode}"

    def _family(self):
        """Its id, and those of its children: QEMU is one of `keelmq vm`."""
        pid = self.popen.pid
        return [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def wait_until_asleep(self):
        """A core that spins is always runnable, however loaded the host is."""
        def is_runnable(thread):
            try:
                return (thread / "stat").read_text().rpartition(")")[2].split()[0] == "R"
            except (FileNotFoundError, ProcessLookupError):
                return False

        deadline = time.monotonic() + DEADLINE_S
        quiet_looks = 0
        while quiet_looks < 20:
            self.check_running()
            assert time.monotonic() < deadline, "the guest never stops running"
            threads = [thread for pid in self._family() for thread in Path(f"/proc/{pid}/task").iterdir()]
            quiet_looks = 0 if any(map(is_runnable, threads)) else quiet_looks + 1
            time.sleep(0.005)

    def wait(self, timeout_s=DEADLINE_S):
        """The exit status, once all of the output has been read."""
        status = self.popen.wait(timeout_s)
        self._reader.join(timeout_s)
        assert self._output_ended, f"{self} has ended, and left a child behind"
        return status

    def interrupt(self):
        """Ctrl-C, which a terminal sends to the whole group. Returns the exit status."""
        self._signal_group(signal.SIGINT)
        return self.wait()

    def close(self):
        self._signal_group(signal.SIGKILL)
        self.wait()

    def _signal_group(self, number):
        # Once the process and its output have both ended, its id may be another's.
        if self.popen.poll() is None or not self._output_ended:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.popen.pid, number)
