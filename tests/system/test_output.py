"""`keelmq serve` and a standard output that nobody reads."""

import fcntl
import os
import signal
import socket
import subprocess

from harness import DEADLINE_S, OPEN_PLAIN
from harness.broker import SERVE
from harness.client import Client


def test_serve_goes_on_and_stops_while_its_output_is_not_read(folder):
    folder.configure(OPEN_PLAIN)
    command = [str(word) for word in SERVE.command(folder.config)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert b"KEELMQ READY\n" in iter(process.stdout.readline, b"")
            fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, os.sysconf("SC_PAGESIZE"))
            with socket.create_connection(("127.0.0.1", folder.ports["plain"]), DEADLINE_S / 4) as link:
                client = Client(link).connect()
                for _ in range(100):  # each is refused, with a long line in the log
                    client.try_publish("$SYS/" + "x" * 200)
                client.ping()
            process.send_signal(signal.SIGINT)
            assert process.wait(DEADLINE_S) == 0
        finally:
            process.kill()
