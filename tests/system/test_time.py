"""The date: a wrong real-time clock, the floor, and SNTP."""

import calendar
import contextlib
import re
import struct
import threading
import time

import pytest

from harness import BUILD, GUESTS, SERVE, Broker, Process, keelmq
from harness.monitor import Monitor
from harness.operator import Operator
from testbed.island import PEERS, Island

DAY_S = 86400
YEAR_S = 365 * DAY_S
NTP_EPOCH_S = 2208988800
NTP_PORT = 123
LONG_AGO_S = 10**9


def rtc(unix_time_s):
    return ["-rtc", time.strftime("base=%Y-%m-%dT%H:%M:%S", time.gmtime(unix_time_s))]


def parse_date(text):
    return calendar.timegm(time.strptime(text, "%Y-%m-%dT%H:%M:%SZ"))


def issue(folder, name, common_name, start_s, end_s):
    """`openssl ca` is the one command that takes both dates in every version."""
    (folder / "index").write_text("")
    (folder / "ca.cnf").write_text("[ca]\ndefault_ca=own\n[own]\ndatabase=index\nnew_certs_dir=.\nrand_serial=yes\n"
                                   "default_md=sha256\npolicy=any\nx509_extensions=uses\n[any]\ncommonName=supplied\n"
                                   "[uses]\nextendedKeyUsage=clientAuth\n")
    start, end = (time.strftime("%Y%m%d%H%M%SZ", time.gmtime(date_s)) for date_s in (start_s, end_s))
    for command in (f"req -newkey ed25519 -nodes -subj /CN={common_name} -keyout {name}.key -out request",
                    f"ca -batch -notext -config ca.cnf -cert ca.pem -keyfile ca.key -in request -out {name}.pem "
                    f"-startdate {start} -enddate {end}"):
        with Process(["openssl", *command.split()], cwd=folder.path) as openssl:
            assert openssl.wait() == 0


def check_refused(broker, identity, why):
    broker.skip_output()
    with pytest.raises((OSError, EOFError)):
        broker.connect(identity)
    broker.wait_for(why)


@pytest.mark.targets(*GUESTS)
def test_the_floor_outlasts_a_clock_that_is_wrong_either_way(target, folder, tmp_path):
    keelmq("disk", "create", folder / "disk", "--size", "128M")

    @contextlib.contextmanager
    def boot(clock_s):
        with Monitor(tmp_path) as monitor:
            arguments = ["--disk", folder / "disk", "--", *rtc(clock_s), *monitor.arguments]
            with Broker.start(target, folder, arguments=arguments) as broker:
                yield broker
                monitor.execute("system_powerdown")
                assert broker.wait() == 0

    with boot(LONG_AGO_S) as broker:
        built_s = parse_date(broker.wait_for(r"says 2001-\S+ which is before this program was built; .* (\S+Z)")[1])
        issue(folder, "expired", "device-1", LONG_AGO_S - DAY_S, built_s - 1)
        issue(folder, "expiring", "device-1", LONG_AGO_S - DAY_S, built_s + 10 * DAY_S)
        issue(folder, "renewed", "operator", built_s + YEAR_S, built_s + 2 * YEAR_S)
        check_refused(broker, "expired", "expired on")
        broker.connect("expiring")
        assert Operator(broker, "renewed").run("status")["clock_source"] == "floor"

    with boot(built_s + 20 * DAY_S) as broker:
        assert "time: the clock says" not in broker.output
        check_refused(broker, "renewed", "is not valid before")

    with boot(built_s + 60 * YEAR_S) as broker:
        check_refused(broker, "renewed", "expired on")

    with boot(LONG_AGO_S) as broker:
        broker.wait_for("which is before the time that is saved on the disk")
        check_refused(broker, "expiring", "expired on")
        status = Operator(broker, "renewed").run("status")
        assert status["clock_below_floor"] == 1
        assert built_s + 20 * DAY_S <= status["clock_floor_seconds"] <= status["time_seconds"] < built_s + 21 * DAY_S

    keelmq("disk", "reset-floor", folder / "disk")
    with boot(built_s + DAY_S) as broker:
        assert "time: the clock says" not in broker.output
        broker.connect("expiring")


class Liar(threading.Thread):
    """An NTP server whose clock is `error_s` ahead."""

    def __init__(self, island, address, error_s):
        super().__init__(daemon=True)
        self.error_s = error_s
        self._socket = island.listen_udp(address, NTP_PORT)
        self._socket.settimeout(None)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._socket.sendto(b"", self._socket.getsockname())
        self.join()
        self._socket.close()

    def run(self):
        while (received := self._socket.recvfrom(100))[0]:
            now = int((time.time() + self.error_s + NTP_EPOCH_S) * 2**32) % 2**64
            self._socket.sendto(struct.pack(">BB14xQ8sQQ", 0x24, 1, now, received[0][40:], now, now), received[1])


def chrony(island, folder, address):
    """-x keeps it from touching this machine's clock."""
    server = Process([*island.prefix, BUILD / "chronyd", "-x", "-d", "-u", "root", "local stratum 3", "allow",
                      f"bindaddress {address}", "cmdport 0", "bindcmdaddress /", f"pidfile {folder / address}", "-4"])
    server.wait_for("Disabled control of system clock")
    return server


def settings(servers, more=""):
    return f"[time]\nservers = {servers}\npoll_interval_s = 1\n{more}"


def check_date_is_the_hosts(operator):
    before_s = time.time()
    status = operator.run("status")
    assert before_s - 2 <= status["time_seconds"] <= time.time() + 1
    assert (status["clock_source"], status["clock_below_floor"]) == ("servers", 0)
    return status


@pytest.mark.targets(*GUESTS)
@pytest.mark.parametrize("error_s", [600, -20 * YEAR_S, 50 * YEAR_S], ids=["fast", "dead", "wild"])
def test_sntp_follows_chrony_and_outvotes_a_liar(target, folder, error_s):
    folder.configure(settings(PEERS))
    with (Island() as island, chrony(island, folder, PEERS[0]), chrony(island, folder, PEERS[1]),
          Liar(island, PEERS[2], DAY_S),
          island.start(target, folder, arguments=["--", *rtc(time.time() + error_s)]) as broker):
        broker.wait_for(f"time: server {re.escape(PEERS[2])} is outvoted")
        broker.wait_for("time: synchronized")
        status = check_date_is_the_hosts(Operator(broker))
        assert status["clock_steps_total"] == 1
        assert status["clock_floor_seconds"] <= time.time() + 1


@pytest.mark.targets(SERVE)
def test_a_step_needs_a_majority_and_is_limited(target, folder):
    folder.configure(settings(PEERS[:2], "max_step_s = 60"))
    with (Island() as island, Liar(island, PEERS[0], 0) as first, Liar(island, PEERS[1], 0) as second,
          island.start(target, folder) as broker):
        broker.wait_for("time: synchronized")
        broker.skip_output()
        first.error_s = YEAR_S
        broker.wait_for("no majority")
        operator = Operator(broker)
        check_date_is_the_hosts(operator)

        second.error_s = YEAR_S
        before, after = broker.wait_for(r"time.max_step_s allows a step from (\S+) to (\S+)").groups()
        assert parse_date(after) - parse_date(before) == 60
        assert operator.run("status")["clock_floor_seconds"] <= time.time() + 1


@pytest.mark.parametrize("servers, complaint", [
    (["192.0.2.1"], "is a public address"),
    (["2001:db8::1"], "is a public address"),
    (["10.0.0.1", "10.0.0.1"], "listed twice"),
    (["224.0.1.1"], "not the address of one host"),
    ([f"10.0.0.{host}" for host in range(1, 10)], "more than 8"),
])
def test_servers_are_checked(folder, servers, complaint):
    folder.configure(settings(servers))
    result = keelmq("config", "check", folder.config, check=False)
    assert result.returncode == 1 and re.search(rf"keelmq.toml:\d+: time.servers: .*{complaint}", result.stderr)
    folder.configure("[time]\nallow_public_servers = true")
    assert (keelmq("config", "check", folder.config, check=False).returncode == 0) == ("public" in complaint)
