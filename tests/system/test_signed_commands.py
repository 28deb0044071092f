"""The signed channel and the audit log. Signatures are made here by `openssl`, as docs/admin-protocol.md says."""

import hashlib
import json
import re
import subprocess

import pytest

from harness import DEADLINE_S, SERVE, Broker, keelmq
from harness.admin import Admin
from harness.disks import Disk
from harness.operator import REQUEST, Operator

CHANGE = "log level debug"


@pytest.fixture
def disk(tmp_path):
    return Disk.create(tmp_path / "disk")


@pytest.fixture
def locked_folder(folder):
    keelmq("key", "create", "control", "--dir", folder.path)
    keelmq("key", "create", "other", "--dir", folder.path)
    folder.configure('[admin]\ncontrol_key = "control.pub"\nsignature_window_s = 3600')
    return folder


def sign(folder, challenge, line, key="control.key", **changed):
    stamp = "{boot} {sequence} {uptime_s}".format(**challenge | changed)
    digests = [hashlib.sha256(part).hexdigest() for part in (line.encode(), b"")]
    (folder / "statement").write_text(" ".join(["keelmq-command-1", stamp, *digests]))
    signature = subprocess.run(["openssl", "pkeyutl", "-sign", "-rawin", "-inkey", key, "-in", "statement"],
                               cwd=folder.path, check=True, capture_output=True, timeout=DEADLINE_S).stdout
    return f"{stamp} {signature.hex()}".encode()


def outcomes(entries):
    return [(entry["command"], entry["outcome"]) for entry in entries if entry["command"] not in ("challenge", "audit")]


def test_a_replay_is_refused_also_after_a_power_cut_and_all_is_in_the_audit_log(target, locked_folder, disk):
    folder = locked_folder
    broker = Broker.start(target, folder, arguments=["--disk", disk])
    try:
        operator = Operator(broker)
        challenge = operator.run("challenge")
        signature = sign(folder, challenge, CHANGE)
        refused = [
            (b"", "unsigned"),
            (b"1 2 3", "bad_signature"),
            (sign(folder, challenge, CHANGE, key="other.key"), "bad_signature"),
            (sign(folder, challenge, "log level error"), "bad_signature"),
            (sign(folder, challenge, CHANGE, sequence=2**64 - 1), "bad_signature"),
            (sign(folder, challenge, CHANGE, uptime_s=100_000), "expired"),
        ]
        for wrong, error in refused:
            assert operator.ask(CHANGE, signature=wrong)["error"] == error
        assert operator.run("log level")["level"] == "info"
        assert operator.run(CHANGE, signature=signature)["level"] == "debug"
        assert operator.ask(CHANGE, signature=signature)["error"] == "replayed"
        Admin(folder)("log", "level", "warning")
    finally:
        broker.kill()
        broker.close_clients()

    expected = [*((CHANGE, error) for _, error in refused), ("log level", "ok"), (CHANGE, "ok"), (CHANGE, "replayed"),
                ("log level warning", "ok")]
    entries = json.loads(keelmq("disk", "audit", disk, "--json").stdout)["audit"]
    assert outcomes(entries) == expected
    assert [entry["number"] for entry in entries] == list(range(1, len(entries) + 1))
    assert entries[-1]["signed"] and entries[-1]["operator"] == "operator"
    assert entries[-1]["address"].startswith(target.client_address + ":")

    with Broker.start(target, folder, arguments=["--disk", disk]) as broker:
        assert Operator(broker).ask(CHANGE, signature=signature)["error"] == "replayed"
        assert outcomes(Admin(folder).rows("audit")) == [*expected, (CHANGE, "replayed")]
        assert outcomes(Admin(folder).rows("audit", "--changes")) == [(CHANGE, "ok"), ("log level warning", "ok")]


@pytest.mark.targets(SERVE)
def test_the_console_needs_the_signature_too_and_the_tool_the_right_key(target, locked_folder):
    folder = locked_folder
    admin = Admin(folder)
    with Broker.start(target, folder) as broker:
        console = broker.connect("operator").subscribe("$SYS/console/out")
        for line, answer in ((CHANGE, b"failed (unsigned)"), (admin("sign", *CHANGE.split()).stdout, b"level: debug")):
            console.publish("$SYS/console/in", line.encode(), qos=0)
            while not console.message().payload.startswith(answer):
                pass

        other = ["--control-key", folder / "other.key"]
        assert "is not the control key" in admin.fails("log", "level", "info", *other)
        (folder / "control.key").rename(folder / "moved.key")
        assert "--control-key FILE" in admin.fails("log", "level", "info")
        assert admin.json("log", "level")["level"] == "debug"
        admin("log", "level", "info", *other, "--control-key", folder / "moved.key")


@pytest.mark.targets(SERVE)
def test_polling_and_floods_take_little_of_the_log_and_migration_keeps_it(target, folder, disk, tmp_path):
    with Broker.start(target, folder, arguments=["--disk", disk]) as broker:
        operator = Operator(broker)
        for number in range(150):
            operator.run("status")
            operator.run(f"clients name-{number}")
        for _ in range(20):
            operator.run("help")
        for _ in range(2000):
            operator.client.publish(REQUEST, b"1 acount-add bob device secret", qos=0)
        errors = [operator.result()["error"] for _ in range(2000)]
        entries = Admin(folder).rows("audit")
        for _ in range(3):
            operator.run("refusals")

    commands = [entry["command"] for entry in entries]
    assert commands.count("status") == 150 and commands.count("help") == 1
    assert outcomes(entries).count(("acount-add", "unknown_command")) == errors.count("unknown_command")
    assert outcomes(entries).count(("acount-add", "rate_limited")) == 1
    assert ("help (19 more)", "ok") in outcomes(entries)
    counts = [re.fullmatch(r"any command \((\d+) more\)", command) for command in commands]
    assert 1 + sum(int(count[1]) for count in counts if count) >= errors.count("rate_limited") > 1
    assert "refusals (2 more)" in keelmq("disk", "audit", disk).stdout  # entered at the stop
    assert "secret" not in json.dumps(entries)
    keelmq("disk", "migrate", disk, "-o", tmp_path / "new", "--write")
    assert keelmq("disk", "audit", tmp_path / "new").stdout == keelmq("disk", "audit", disk).stdout
