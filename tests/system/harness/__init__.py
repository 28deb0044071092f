"""What the system tests are written with. conftest.py has the fixtures.

    process     a child process, and waiting for a line of its output
    folder      the `keelmq` command, a folder made by `keelmq init`, and free ports
    broker      the targets, and a broker that runs on one
    links       TCP, TLS, WebSocket and PROXY, from the client's side
    packets     MQTT packets, written from the specifications and sharing nothing with the broker's codec
    client      an MQTT client that sends exactly what it is told to
    streams     numbered messages, by the thousand
    disks       disk files, read and damaged as docs/disk-format.md describes them
    sample      one of each kind of state that a broker keeps
    iso         the ISO, and machines that boot through firmware
    mosquitto   mosquitto_pub and mosquitto_sub
    debugger    a guest's registers and memory, from outside

The machine may be loaded. So wait for an event, never for a time, and show that a message does not come by
sending another one behind it.
"""

from .broker import ALL_TARGETS, DEFAULT_TARGETS, GUESTS, OPEN_PLAIN, SERVE, SMP_GUESTS, Broker, Target
from .client import Client
from .folder import BUILD, ROOT, Folder, free_port, keelmq
from .process import DEADLINE_S, Process, await_files

__all__ = ["ALL_TARGETS", "BUILD", "DEADLINE_S", "DEFAULT_TARGETS", "GUESTS", "OPEN_PLAIN", "ROOT", "SERVE",
           "SMP_GUESTS", "Broker", "Client", "Folder", "Process", "Target", "await_files", "free_port", "keelmq"]
