"""`keelmq admin`: what it prints, what it downloads, and what it says when it cannot get in."""

import base64
import contextlib
import fcntl
import json
import os
import pty
import re
import signal
import socket
import sqlite3
import ssl
import struct
import subprocess
import termios
import threading

import pytest

from harness import DEADLINE_S, ROOT, SERVE, Broker, Folder, Process, await_files, free_port, keelmq
from harness.admin import Admin
from harness.disks import Disk

SETTINGS = """
[telemetry]
filters = ["logged/#"]
"""

HOSTILE = "a\x1b[2J\u009b\u202e b"
SHOWN = r"a\x1b[2J\xc2\x9b\xe2\x80\xae b"

on_serve = pytest.mark.targets(SERVE)


@pytest.fixture(scope="module")
def shared_broker(target, shared_folder, tmp_path_factory):
    disk = Disk.create(tmp_path_factory.mktemp("disk") / "disk")
    with Broker.start(target, shared_folder, arguments=["--disk", disk]) as running:
        yield running


@pytest.fixture
def admin(broker):
    return Admin(broker.folder)


def is_safe(text):
    return not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202a-\u202e]", text)


def test_status_has_the_fingerprint_for_people_and_for_scripts(broker, admin):
    fingerprint = keelmq("config", "check", broker.folder.config).stdout.split()[2]
    assert admin.json("status")["fingerprint"] == fingerprint
    assert re.search(rf"^fingerprint +{fingerprint}$", admin("status").stdout, re.MULTILINE)


def test_a_client_is_listed_shown_and_kicked_and_its_text_stays_text(broker, admin):
    client = broker.connect("device-1", client_id=HOSTILE).subscribe(f"devices/device-1/{HOSTILE}")
    heading, row = admin("clients", "device-1").stdout.splitlines()
    assert row.index(SHOWN) == heading.index("CLIENT_ID")
    assert f"devices/device-1/{SHOWN}" in admin("client", "device-1").stdout
    assert is_safe(admin("client", "device-1", "--json").stdout)
    assert [row["client_id"] for row in admin.rows("clients", "device-1")] == [HOSTILE]

    admin("kick", "device-1", "--client-id", HOSTILE)
    client.expect_disconnect(0x98)
    assert "not_found" in admin.fails("kick", "device-1")
    assert json.loads(admin("kick", "device-1", "--json", check=False).stdout)["error"] == "not_found"


def test_a_list_is_followed_to_its_end(broker, admin):
    publisher = broker.connect()
    topics = {f"paged/{number} ü" for number in range(330)}
    for topic in topics:
        publisher.publish(topic, b"x", qos=0, retain=True)
    publisher.ping()
    assert {row["topic"] for row in admin.rows("retained", "paged/#")} == topics
    assert len(admin("retained", "paged/#").stdout.splitlines()) == 1 + len(topics)
    admin("retained", "delete", "paged/#")
    assert admin.rows("retained", "paged/#") == []


@on_serve
def test_a_session_is_shown_with_all_its_subscriptions_and_deleted(broker, admin):
    filters = {f"many/{number}/{'x' * 100}" for number in range(500)}
    client = broker.connect(client_id="keeper", session_expiry=600).subscribe(*filters)
    shown, = admin.rows("client", "service", "--client-id", "keeper")
    assert sorted(row["filter"] for row in shown["filters"]) == sorted(filters)
    client.disconnect()
    assert "keeper" in admin("sessions", "service").stdout
    admin("sessions", "delete", "service", "--client-id", "keeper")
    assert "keeper" not in admin("sessions").stdout


def test_history_replays_what_matches_with_payloads_of_any_kind(broker, admin):
    payloads = [HOSTILE.encode(), os.urandom(200_000), *(b"%d" % number * 300 for number in range(200))]
    publisher = broker.connect()
    for payload in payloads:
        publisher.publish("logged/a", payload)
    publisher.publish("logged/b", b"other")

    def payload_of(record):
        return base64.b64decode(record["payload"]) if record["encoding"] == "base64" else record["payload"].encode()

    records = admin.lines("history", "logged/a", "--since", "1d")
    assert [payload_of(record) for record in records] == payloads
    assert records[0]["identity"] == "cert:service"
    middle = records[100]["time"]
    before, after = (admin.lines("history", "+/a", flag, middle) for flag in ("--until", "--since"))
    assert before + after == records and before and after
    assert admin("history", "#", "--until", "2001-01-01").stdout == ""
    text = admin("history", "#").stdout
    assert is_safe(text) and text.endswith("  cert:service  logged/b  other\n")
    assert "not a topic filter" in admin.fails("history", "a/#/b", status=2)


def test_a_backup_has_all_that_was_acknowledged_and_can_be_imported(broker, admin, tmp_path):
    publisher = broker.connect()
    for number in range(10):
        publisher.publish(f"saved/{number}", os.urandom(50_000), retain=True)
    file = tmp_path / "copy.db"
    assert admin.json("backup", "-o", file)["size_bytes"] == file.stat().st_size > 500_000
    assert "already exists" in admin.fails("backup", "-o", file)
    keelmq("disk", "import", Disk.create(tmp_path / "disk"), "-i", file)
    with contextlib.closing(sqlite3.connect(file)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("SELECT count(*) FROM retained WHERE topic LIKE 'saved/%'").fetchone() == (10,)
    admin("retained", "delete", "saved/#")


def test_the_log_is_followed_until_ctrl_c(broker, admin):
    with Process(admin.command("log", "--follow")) as following:
        following.wait_for("^[-0-9T:]+Z ")
        admin("log", "level", "debug")
        assert admin.json("log", "level") == {"level": "debug"}
        broker.connect(client_id=HOSTILE)
        following.wait_for(re.escape(SHOWN))
        assert following.interrupt() == 0
    admin("log", "level", "info")
    assert any(SHOWN in line["text"] for line in admin.lines("log"))


def test_top_prints_rows_without_a_terminal(admin):
    heading, row = admin("top", "--count", 1).stdout.splitlines()
    assert heading.split()[0] == "CLIENTS" and int(row.split()[0]) >= 1


@on_serve
def test_top_fits_its_terminal_and_ends_on_ctrl_c(admin):
    terminal, its_end = pty.openpty()

    def resize(rows, columns):
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def next_frame():
        text = b""
        while not text.endswith(b"\x1b[J"):
            assert await_files(terminal)
            text += os.read(terminal, 1)
        return re.sub(r"\x1b\[[HJK]", "", text.decode()).splitlines()

    resize(30, 100)
    with subprocess.Popen(admin.command("top"), stdout=its_end, env={**os.environ, "TERM": "xterm"}) as top:
        try:
            assert any(line.startswith("core 2") for line in next_frame())
            resize(5, 20)
            top.send_signal(signal.SIGWINCH)
            frame = next(frame for frame in (next_frame() for _ in range(DEADLINE_S)) if len(frame) < 5)
            assert max(map(len, frame)) == 19
            top.send_signal(signal.SIGINT)
            assert top.wait(DEADLINE_S) == 0
        finally:
            top.kill()
            os.close(terminal)
            os.close(its_end)


@on_serve
def test_each_way_of_not_getting_in_says_what_to_do(broker, admin, folder):
    address = f"127.0.0.1:{broker.folder.ports['tls']}"
    assert re.search("nothing is listening.*\n.*--host", admin.fails("status", "--host", f"127.0.0.1:{free_port()}"))
    assert re.search("not for other.test, but for .*localhost.*\n.*--server-name",
                     admin.fails("status", "--server-name", "other.test"))
    assert re.search("not an operator's.*\n.*roles.operators", admin.fails("status", "--cert", "service"))
    assert "cannot find" in admin.fails("status", "--cert", "nobody")
    assert "NAME:PORT" in admin.fails("status", "--host", "localhost:0", status=2)

    stranger = Admin(folder, "--host", address)
    assert "ca.pem does not hold this broker's CA" in stranger.fails("status")
    (folder / "ca.pem").write_bytes((folder / "ca.pem").read_bytes() + (broker.folder / "ca.pem").read_bytes())
    assert re.search("refused the certificate.*\n.*tls.client_ca", stranger.fails("status"))
    assert re.search("/CN=operator +certificate operator .* not in tls.client_ca$", admin("refusals").stdout, re.M)
    assert re.search("^suites +TLS_AES_128_GCM_SHA256 ", admin("refusals", "client_ca").stdout, re.M)


def test_a_silent_peer_times_out_and_no_file_is_left(folder, tmp_path):
    with socket.create_server(("127.0.0.1", folder.ports["tls"])):
        result = keelmq("admin", "--dir", folder.path, "backup", "-o", tmp_path / "copy", "--timeout", 1, check=False)
    assert result.returncode == 1 and "did not answer within 1 s" in result.stderr
    assert list(tmp_path.iterdir()) == [folder.path]


def test_the_tls_client_works_with_openssl_and_its_tickets(folder):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    context.load_verify_locations(folder / "ca.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    context.num_tickets = 4

    def refuse_as_busy():
        with context.wrap_socket(listener.accept()[0], server_side=True) as link:
            assert link.recv(100).startswith(b"\x10")
            link.sendall(b"\x20\x03\x00\x89\x00")
            link.recv(100)

    with socket.create_server(("127.0.0.1", folder.ports["tls"])) as listener:
        listener.settimeout(DEADLINE_S)
        server = threading.Thread(target=refuse_as_busy)
        server.start()
        assert "refused the connection: server busy" in Admin(folder).fails("status")
        server.join()


@on_serve
def test_without_a_disk_there_is_nothing_stored_to_read(target, tmp_path):
    folder = Folder(tmp_path / "broker")
    with Broker.start(target, folder):
        for words in (["audit"], ["history", "#"], ["backup", "-o", tmp_path / "copy.db"]):
            assert "has no disk" in Admin(folder).fails(*words)
        Admin(folder)("log", "level", "debug")
    assert list(tmp_path.iterdir()) == [folder.path]


def test_the_manual_has_every_command_and_flag():
    introduction, *_, section = (ROOT / "docs/tool.md").read_text().split("\n## `keelmq ")
    commands = re.findall(r"^  (admin(?: [a-z]+)+) ", keelmq("admin", "--help").stdout, re.MULTILINE)
    assert len(commands) > 30
    for command in commands:
        assert f"`{command.removeprefix('admin ')}" in section
        for flag in re.findall(r"^  (?:-., )?(--[a-z-]+)", keelmq(*command.split(), "--help").stdout, re.MULTILINE):
            assert f"`{flag}" in introduction + section
