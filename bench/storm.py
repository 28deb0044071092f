"""Completed connections a second while more and more clients handshake at once.

Run it with `make bench-storm`. docs/listeners.md has the method and the figures.
"""

import argparse
import resource
import selectors
import socket
import ssl
import statistics
import struct
import subprocess
import sys
import time
from collections.abc import Generator
from pathlib import Path

from tests.system.testbed.site import Site

from .rig import BROKER, CONNACK, CONNECT, NEARBY, running_broker

CROWDS = (1, 8, 64, 256, 512, 2048)
TLS_PORT = 8883
PINGREQ, PINGRESP = b"\xc0\x00", b"\xd0\x00"
PING_INTERVAL_S = 0.05

# A client is a generator. It yields the socket and the event that it waits for.
Wait = tuple[socket.socket, int]
Client = Generator[Wait, None, None]


def receive(link: ssl.SSLSocket, expected: bytes) -> Client:
    while True:
        try:
            if link.recv(len(expected)) != expected:
                raise OSError("the broker closed a connection")
            return
        except ssl.SSLWantReadError:
            yield link, selectors.EVENT_READ


def connect(link: ssl.SSLSocket) -> Client:
    """A full mutual handshake, up to the CONNACK."""
    while True:
        try:
            link.do_handshake()
            break
        except ssl.SSLWantReadError:
            yield link, selectors.EVENT_READ
    link.send(CONNECT)
    yield from receive(link, CONNACK)


class Storm:
    def __init__(self, folder: Path) -> None:
        self.context = ssl.create_default_context(cafile=folder / "ca.pem")
        self.context.load_cert_chain(folder / "device-1.pem", folder / "device-1.key")
        self.completed = 0
        self.round_trips_s: list[float] = []

    def dial(self) -> Generator[Wait, None, ssl.SSLSocket]:
        with socket.socket() as link:
            link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link.setblocking(False)
            link.connect_ex((BROKER, TLS_PORT))
            yield link, selectors.EVENT_WRITE
            return self.context.wrap_socket(link, server_hostname="localhost", do_handshake_on_connect=False)

    def reconnecting_client(self) -> Client:
        while True:
            with (yield from self.dial()) as link:
                yield from connect(link)
            self.completed += 1

    def established_client(self) -> Client:
        with (yield from self.dial()) as link:
            yield from connect(link)
            while True:
                start = time.monotonic()
                link.send(PINGREQ)
                yield from receive(link, PINGRESP)
                self.round_trips_s.append(time.monotonic() - start)
                while time.monotonic() - start < PING_INTERVAL_S:
                    yield link, 0


class Loop:
    """Runs clients. One that waits for no event is resumed after each round."""

    def __init__(self) -> None:
        self.selector = selectors.DefaultSelector()
        self.clients: list[Client] = []
        self.resting: list[Client] = []

    def add(self, client: Client) -> None:
        self.clients.append(client)
        self.resume(client)

    def resume(self, client: Client) -> None:
        link, event = next(client)
        if event:
            self.selector.register(link, event, client)
        else:
            self.resting.append(client)

    def run(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            ready, self.resting = self.resting, []
            for key, _ in self.selector.select(PING_INTERVAL_S):
                self.selector.unregister(key.fileobj)
                ready.append(key.data)
            for client in ready:
                self.resume(client)

    def close(self) -> None:
        self.selector.close()
        for client in self.clients:
            client.close()


def measure(storm: Storm, crowd: int, seconds: float) -> tuple[float, float]:
    """Connections a second, and the established client's median round trip in ms."""
    loop = Loop()
    loop.add(storm.established_client())
    loop.run(1)
    for _ in range(crowd):
        loop.add(storm.reconnecting_client())
    loop.run(seconds / 2)

    storm.completed = 0
    storm.round_trips_s = []
    start = time.monotonic()
    loop.run(seconds)
    elapsed_s = time.monotonic() - start  # the last round of a large crowd runs over
    loop.close()
    return storm.completed / elapsed_s, statistics.median(storm.round_trips_s) * 1000


def report(storm: Storm, seconds: float, round_count: int) -> None:
    rounds = [[measure(storm, crowd, seconds) for crowd in CROWDS] for _ in range(round_count)]
    rates = [statistics.median(rate for rate, _ in runs) for runs in zip(*rounds)]
    pings = [statistics.median(ping for _, ping in runs) for runs in zip(*rounds)]
    print("| Clients | Connections a second | Of the best | Ping of a connected client |\n| --- | --- | --- | --- |")
    for crowd, rate, ping in zip(CROWDS, rates, pings):
        print(f"| {crowd} | {rate:.0f} | {rate / max(rates):.0%} | {ping:.0f} ms |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=["x86_64", "aarch64"], default="x86_64")
    parser.add_argument("--seconds", type=float, default=3, help="of each run")
    parser.add_argument("--rounds", type=int, default=7, help="of which the median is taken")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()

    if arguments.inside:
        resource.setrlimit(resource.RLIMIT_NOFILE, (2 * max(CROWDS), 2 * max(CROWDS)))
        report(Storm(arguments.inside), arguments.seconds, arguments.rounds)
        return
    with Site(f"{NEARBY}/24") as site, running_broker(site, arguments.arch) as folder:
        # The clients run in the site's namespace, where they can make sockets of their own.
        subprocess.run([*site.prefix, sys.executable, "-m", "bench.storm", *sys.argv[1:], "--inside", folder],
                       check=True)


if __name__ == "__main__":
    main()
