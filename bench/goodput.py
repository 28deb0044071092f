"""Goodput of one flow over a lossy link: to and from the broker, and between two Linux sockets.

Run it with `make bench-goodput`. docs/network.md has the method and the figures.
"""

import argparse
import contextlib
import socket
import statistics
import struct
import threading
import time
from collections.abc import Callable

from tests.system.testbed.namespace import Namespace
from tests.system.testbed.site import DistantHost, Site

from .rig import BROKER, CONNACK, CONNECT, NEARBY, running_broker

LOSS_PERCENTS = (0, 0.1, 0.5, 2)
WARM_UP_S = 1
TIMEOUT_S = 60
TCP_CONGESTION = 13  # from <netinet/tcp.h>

DISTANT = "192.0.2.100"
PORT = 1883

# MQTT 3.1.1: the topic "g", and a QoS 0 message of 4,096 bytes in all.
SUBSCRIBE, SUBACK = b"\x82\x06\x00\x01\x00\x01g\x00", b"\x90\x03\x00\x01\x00"
PUBLISH = b"\x30\xfd\x1f\x00\x01g" + bytes(4090)

Flow = tuple[socket.socket, socket.socket]  # the sending end, and the receiving end


def cubic_socket(host: Namespace) -> socket.socket:
    link = host.socket()
    link.setsockopt(socket.IPPROTO_TCP, TCP_CONGESTION, b"cubic")
    link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # nothing trails into the next run
    link.settimeout(TIMEOUT_S)
    return link


def exchange(link: socket.socket, request: bytes, answer: bytes) -> socket.socket:
    link.sendall(request)
    if link.recv(len(answer)) != answer:
        raise OSError("the broker refused")
    return link


def broker_flow(sender: Namespace, receiver: Namespace) -> Flow:
    publisher, subscriber = cubic_socket(sender), cubic_socket(receiver)
    for link in publisher, subscriber:
        link.connect((BROKER, PORT))
        exchange(link, CONNECT, CONNACK)
    return publisher, exchange(subscriber, SUBSCRIBE, SUBACK)


def linux_flow(sender: Namespace, receiver: Namespace) -> Flow:
    with cubic_socket(receiver) as listener:
        listener.listen()
        link = cubic_socket(sender)
        link.connect((DISTANT if isinstance(receiver, DistantHost) else NEARBY, listener.getsockname()[1]))
        return link, listener.accept()[0]


def flood(link: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while True:
            link.sendall(PUBLISH * 16)


def receive_for(link: socket.socket, seconds: float) -> float:
    """Mbit/s."""
    start = time.monotonic()
    size = 0
    while time.monotonic() - start < seconds:
        data = link.recv(1 << 20)
        if not data:
            raise OSError("the flow has ended")
        size += len(data)
    return size * 8 / (time.monotonic() - start) / 1e6


def measure(flow: Flow, distant: DistantHost, loss_percent: float, seed: int, seconds: float) -> float:
    sending, receiving = flow
    sender = threading.Thread(target=flood, args=[sending], daemon=True)
    with sending, receiving:
        distant.set_loss(loss_percent / 100, seed)
        sender.start()
        receive_for(receiving, WARM_UP_S)
        goodput = receive_for(receiving, seconds)
        distant.set_loss(0)
        sending.shutdown(socket.SHUT_RDWR)
        sender.join()
    time.sleep(WARM_UP_S)  # for the link and the broker to empty
    return goodput


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=["x86_64", "aarch64"], help="a guest in QEMU, instead of `keelmq serve`")
    parser.add_argument("--seconds", type=float, default=5, help="of each run")
    parser.add_argument("--seeds", type=int, default=3, help="runs to average")
    arguments = parser.parse_args()

    with Site(f"{NEARBY}/24") as site, DistantHost(site, f"{DISTANT}/24") as distant, \
            running_broker(site, arguments.arch):
        def mean(make_flow: Callable[[Namespace, Namespace], Flow], inward: bool, loss_percent: float) -> float:
            ends = (distant, site) if inward else (site, distant)
            return statistics.mean(measure(make_flow(*ends), distant, loss_percent, seed, arguments.seconds)
                                   for seed in range(arguments.seeds))

        for host in site, distant:
            host.sysctl("ipv4/tcp_no_metrics_save", 1)
        print("| Loss | Direction | KeelMQ, Mbit/s | Linux, Mbit/s | Ratio |\n| --- | --- | --- | --- | --- |")
        for loss_percent in LOSS_PERCENTS:
            for inward in True, False:
                ours, linux = mean(broker_flow, inward, loss_percent), mean(linux_flow, inward, loss_percent)
                print(f"| {loss_percent}% | {'to' if inward else 'from'} the broker | {ours:.1f} | {linux:.1f} "
                      f"| {ours / linux:.0%} |", flush=True)


if __name__ == "__main__":
    main()
