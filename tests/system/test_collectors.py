"""syslog and statsd, as a collector receives them."""

import collections
import itertools
import re

import pytest

from harness import DEFAULT_TARGETS, OPEN_PLAIN, SMP_GUESTS, packets
from testbed.island import PEERS, Island

RECORD = re.compile(r'<(\d+)>1 \d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ - keelmq - - \[meta sequenceId="(\d+)"\] (.*)')
SAMPLE = re.compile(r"keelmq\.([a-z0-9_.]+):(-?\d+(?:\.\d+)?)\|([cg])")
HOSTILE = '\n<0>1 forged"]\x1b[2J'
LAST_FIGURE = "commands_failed_total"


def read_records(collector, last):
    """(priority, number, text) of each, up to the one that has `last` in it."""
    while True:
        priority, number, text = RECORD.fullmatch(collector.recv(2000).decode()).groups()
        assert text.isascii() or text.startswith("\ufeff")
        assert text.removeprefix("\ufeff").isprintable()
        yield int(priority), int(number), text
        if last in text:
            return


def read_figures(collector):
    figures = {}
    while LAST_FIGURE not in figures:
        for line in collector.recv(2000).decode().split("\n"):
            name, value, kind = SAMPLE.fullmatch(line).groups()
            assert (kind == "c") == name.split(".")[0].endswith("_total")
            figures[name] = float(value)
    return figures


@pytest.mark.targets(*DEFAULT_TARGETS[:2], SMP_GUESTS[1])
def test_the_log_and_the_figures_arrive(target, folder):
    folder.configure(OPEN_PLAIN + f'[syslog]\naddress = "{PEERS[0]}"\n[statsd]\naddress = "{PEERS[1]}"')
    with (Island() as island, island.listen_udp(PEERS[0], 514) as syslog, island.listen_udp(PEERS[1], 8125) as statsd,
          island.start(target, folder) as broker):
        records = list(read_records(syslog, "KEELMQ READY"))
        assert [number for _, number, _ in records] == list(range(1, len(records) + 1))
        assert records[-1][0] == 29
        assert [priority for priority, _, text in records if "NOT DURABLE" in text] == [28]

        for client_id in HOSTILE, "é" * 300:
            client = broker.open(None, "plain")
            client.send(packets.connect(5, client_id) + bytes(2))
            client.until_closed()
        records = list(read_records(syslog, "éé"))
        assert any("forged" in text and priority == 28 for priority, _, text in records)

        client = broker.connect(None, "plain")
        for _ in range(7):
            client.publish("counted")
        totals = collections.Counter()
        for turn in itertools.count():
            figures = read_figures(statsd)
            totals.update(figures)
            if turn > 0 and totals["publish_received_total"] >= 7:
                break
        assert (totals["publish_received_total"], figures["clients_connected"]) == (7, 1)
        assert totals["bytes_received_total"] > 600 and figures["clock_below_floor"] == 0
