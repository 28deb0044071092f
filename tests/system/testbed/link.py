"""A link between two TAP devices: 50 Mbit/s each way, a 15 ms round trip, and frames lost at random.

    link.py TAP TAP

It makes the devices. Each line of its input is a chance of loss and a seed, which hold from then on in both
directions. It answers with how many frames the previous ones lost.
"""

import collections
import fcntl
import os
import random
import select
import struct
import sys
import time

BYTES_PER_S = 50_000_000 / 8
DELAY_S = 0.0075
QUEUE_S = 0.030  # a frame that would wait longer for its turn is dropped, as a router's queue would

TUNSETIFF = 0x400454CA
IFF_TAP_NO_PI = 0x1002
MAX_FRAME = 2048


def open_tap(name: str) -> int:
    descriptor = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(descriptor, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TAP_NO_PI))
    return descriptor


class Direction:
    def __init__(self, source: int, sink: int) -> None:
        self.source = source
        self.sink = sink
        self.under_way: collections.deque[tuple[float, bytes]] = collections.deque()
        self.busy_until = 0.0
        self.configure(0, "")

    def configure(self, loss: float, seed: str) -> None:
        self.loss = loss
        self.dice = random.Random(seed)
        self.lost = 0

    def take(self, now: float) -> None:
        frame = os.read(self.source, MAX_FRAME)
        if self.dice.random() < self.loss:
            self.lost += 1
        elif self.busy_until - now < QUEUE_S:
            self.busy_until = max(self.busy_until, now) + len(frame) / BYTES_PER_S
            self.under_way.append((self.busy_until + DELAY_S, frame))

    def deliver(self, now: float) -> None:
        while self.under_way and self.under_way[0][0] <= now:
            try:
                os.write(self.sink, self.under_way.popleft()[1])
            except OSError:  # the device is down
                pass


def main() -> None:
    near, far = map(open_tap, sys.argv[1:])
    directions = [Direction(near, far), Direction(far, near)]
    print("ready", flush=True)
    while True:
        arrivals = [direction.under_way[0][0] for direction in directions if direction.under_way]
        wait_s = max(min(arrivals) - time.monotonic(), 0) if arrivals else None
        readable = select.select([sys.stdin.fileno(), near, far], [], [], wait_s)[0]
        now = time.monotonic()
        for direction in directions:
            if direction.source in readable:
                direction.take(now)
            direction.deliver(now)
        if sys.stdin.fileno() in readable:
            words = sys.stdin.readline().split()
            if not words:
                return
            print(sum(direction.lost for direction in directions), flush=True)
            for index, direction in enumerate(directions):
                direction.configure(float(words[0]), f"{words[1]}/{index}")


if __name__ == "__main__":
    main()
