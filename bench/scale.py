"""Throughput of one, two and three nodes on three NATS servers, all on this machine. docs/scale.md has the method."""

import argparse
import contextlib
import json
import os
import signal
import ssl
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from examples.cluster import KEELMQ, Cluster, Program

from .results import figure, rate, table_line
from .storage import Client, packet, text

PAIRS = 16
# Of each publisher, by QoS. At 0 the backbone holds 1 MiB: the windows, and a batch that waits for its answer.
WINDOWS = (128, 512)
MOST_MESSAGES = 50_000  # of each publisher, so that a round fits the backbone's queue
RETAINED_EACH_SECOND = 10_000  # of a round
PAYLOAD_SIZE = 64
LIMIT_S = 300
POLL_S = 0.02


def cpu_s(programs: list[Program]) -> float:
    """With their children, such as a broker's storage worker."""
    pids = [str(program.process.pid) for program in programs]
    pids += [child for pid in pids for file in Path(f"/proc/{pid}/task").glob("*/children")
             for child in file.read_text().split()]
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def figure_of(cluster: Cluster, number: int, name: str) -> int:
    status = subprocess.run([KEELMQ, "admin", "status", "--json", "--dir", cluster.folder, "--host",
                             f"127.0.0.1:{cluster.mqtt_port(number)}"], check=True, capture_output=True).stdout
    return int(json.loads(status).get(name, 0))


def deliver(cluster: Cluster, nodes: int, senders: int, qos: int, seconds: int) -> tuple[int, float]:
    """The first `senders` nodes have publishers, which are heard on the next node. Returns how many messages came, and
    in how long."""
    with contextlib.ExitStack() as stack:
        generators = []
        for number in range(1, senders + 1):
            words = (f"bench pairs --json --clients {PAIRS} --qos {qos} --seconds {seconds} --count {MOST_MESSAGES} "
                     f"--window {WINDOWS[qos]} --port {cluster.mqtt_port(number)} "
                     f"--subscriber-port {cluster.mqtt_port(number % nodes + 1)}")
            generators.append(stack.enter_context(subprocess.Popen([KEELMQ, *words.split(), "--dir", cluster.folder],
                                                                   stdout=subprocess.PIPE)))
            stack.callback(generators[-1].kill)
        outputs = [generator.communicate()[0] for generator in generators]
        if any(generator.returncode != 0 for generator in generators):
            raise OSError(f"a round with {nodes} nodes at QoS {qos} failed: {b''.join(outputs).decode()}")
    reports = [json.loads(output) for output in outputs]

    # A lone node's subscribers do not wait for the cluster, so its time goes on until the cluster has everything.
    ended = drained = time.monotonic()
    while nodes == 1 and figure_of(cluster, 1, "backbone_queued_messages"):
        time.sleep(POLL_S)
        drained = time.monotonic()
    return sum(each["delivered"] for each in reports), max(each["seconds"] for each in reports) + drained - ended


def retain(cluster: Cluster, nodes: int, count: int) -> tuple[int, float]:
    """Gives the first node `count` new retained topics. Returns that, and how long it took until all nodes had them."""
    tls = ssl.create_default_context(cafile=cluster.folder / "ca.pem")
    tls.load_cert_chain(cluster.folder / "service.pem", cluster.folder / "service.key")
    first = figure_of(cluster, 1, "retained_messages")
    packets = b"".join(packet(0x31, text(f"devices/{first + i}/status") + bytes(PAYLOAD_SIZE)) for i in range(count))
    with Client(cluster.mqtt_port(1), tls=tls).link as link:
        started = time.monotonic()
        link.sendall(packets)
        for number in range(1, nodes + 1):
            while figure_of(cluster, number, "retained_messages") < first + count:
                time.sleep(POLL_S)
        return count, time.monotonic() - started


def measure(load: Callable[[], tuple[int, float]], groups: list[list[Program]], rounds: int) -> list[str]:
    """Messages a second, and each group's CPU for one of them: the medians of the rounds."""
    rows = []
    for _ in range(rounds):
        before = [cpu_s(group) for group in groups]
        count, elapsed_s = load()
        rows.append([count / elapsed_s, *((cpu_s(group) - old) / count * 1e6 for group, old in zip(groups, before))])
    per_second, *times_us = [float(statistics.median(column)) for column in zip(*rows)]
    return [rate(per_second), *(f"{figure(us)} µs" if group else "none" for group, us in zip(groups, times_us))]


def print_head(*titles: str) -> None:
    print(table_line(*titles), table_line(*["---"] * len(titles)), sep="\n", flush=True)


def print_rows(cluster: Cluster, servers: list[Program], nodes: list[Program], options: argparse.Namespace) -> None:
    # Nothing paces a lone node's publishers by the cluster, so at QoS 0 it would leave out most of their messages.
    for qos in (1,) if servers and len(nodes) == 1 else (0, 1):
        load = partial(deliver, cluster, len(nodes), len(nodes), qos, options.seconds)
        print(table_line(str(len(nodes)) if servers else "1, without a backbone", str(qos),
                         *measure(load, [nodes, servers], options.rounds)), flush=True)


def print_shares(cluster: Cluster, nodes: list[Program], options: argparse.Namespace) -> None:
    """What a message costs each of three nodes, when only the first has publishers."""
    print()
    print_head("QoS", "Messages", "The publisher's node", "The subscriber's node", "Any other node")
    for qos in (0, 1):
        load = partial(deliver, cluster, len(nodes), 1, qos, options.seconds)
        print(table_line(str(qos), *measure(load, [[node] for node in nodes], options.rounds)), flush=True)


def print_retained(cluster: Cluster, servers: list[Program], nodes: list[Program], options: argparse.Namespace) -> None:
    print()
    print_head("Retained messages", "Rate", "Brokers' CPU for each", "NATS's CPU for each")
    load = partial(retain, cluster, len(nodes), RETAINED_EACH_SECOND * options.seconds)
    print(table_line("From one node to two others", *measure(load, [nodes, servers], options.rounds)), flush=True)

    count, servers_before_s, started = figure_of(cluster, 1, "retained_messages"), cpu_s(servers), time.monotonic()
    late = cluster.start_node(len(nodes) + 1)
    late.await_line("backbone: joined")
    elapsed_s = time.monotonic() - started
    times_us = [used_s / count * 1e6 for used_s in (cpu_s([late]), cpu_s(servers) - servers_before_s)]
    if figure_of(cluster, len(nodes) + 1, "retained_messages") != count:
        raise OSError("the new node lacks retained messages")
    print(table_line(f"{count:,} to a new node", rate(count / elapsed_s), *(f"{figure(us)} µs" for us in times_us)))


def run(folder: Path, options: argparse.Namespace) -> None:
    print_head("Nodes", "QoS", "Messages, in all", "Brokers' CPU for each", "NATS's CPU for each")
    with Cluster(folder / "alone", options.port) as cluster:
        cluster.start_node(1, has_backbone=False).await_line("KEELMQ READY")
        print_rows(cluster, [], cluster.programs, options)
    with Cluster(folder / "cluster", options.port) as cluster:
        cluster.start_servers()
        servers, nodes = list(cluster.programs), []
        for number in (1, 2, 3):
            nodes.append(cluster.start_node(number))
            nodes[-1].await_line("backbone: joined")
            print_rows(cluster, servers, nodes, options)
        print_shares(cluster, nodes, options)
        print_retained(cluster, servers, nodes, options)


def give_up(*_: object) -> None:
    raise OSError(f"it has run for {LIMIT_S} s. Use fewer --rounds, or a machine that is idle.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 6), help="default: %(default)s")
    parser.add_argument("--seconds", type=int, default=2, choices=range(1, 11), help="of a round; default: %(default)s")
    parser.add_argument("--port", type=int, default=19880, help="the 23 above it are used; default: %(default)s")
    options = parser.parse_args()
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(LIMIT_S)
    try:
        with tempfile.TemporaryDirectory(dir=KEELMQ.parent) as folder:  # /tmp may be in RAM
            run(Path(folder), options)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench.scale: {error}")


if __name__ == "__main__":
    main()
