"""`keelmq disk`, as people use it, under sanitizers."""

import base64
import csv
import io
import json
import os
import re
import resource
import signal
import subprocess

import pytest

from harness import DEADLINE_S, DEFAULT_TARGETS, SERVE, Broker, sample
from harness.disks import MIB, Disk
from test_tool import TOOL, mode, run

FIELDS = ["time", "topic", "identity", "qos", "retain", "encoding", "payload"]
HEADER = ",".join(FIELDS) + "\n"
ROW = "2027-03-01T08:00:00.000Z,a,anonymous,0,false,text,1\n"


def record(payload=b"1", topic="a", time="2027-03-01T08:00:00.000Z", identity="anonymous", qos=0, retain=False):
    is_text = isinstance(payload, str)
    return dict(zip(FIELDS, (time, topic, identity, qos, retain, "text" if is_text else "base64",
                             payload if is_text else base64.b64encode(payload).decode())))


FORMULAS = ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "'=1", "''=1", '"=1', "\t=1", "\r=1", "a\n=1", "a;=1", 'a;"=1',
            "a; -1+1", "\uff1d1", "'-5"]
AWKWARD = [
    *(record(text) for text in FORMULAS),
    *(record(text) for text in ("", "-12.5", "'quoted'", '{"a": [1, -2]}', "a,b\r\nc\\", "Zürich 🚢", "x" * 200_000)),
    *(record(data) for data in (b"\0", b"\xf8\0\0", b"\x1b[2J", b"\xed\xa0\x80", bytes(range(256)) * 720)),
    record("1", topic='=a/"b",c;@d', identity="cert:x;=1", qos=2, retain=True, time="1970-01-01T00:00:00.001Z"),
    record("1", topic="t" * 65535, identity="user:" + "n" * 255, qos=1, time="2028-02-29T23:59:59.999Z"),
    record("1", identity="ip:2001:db8::1"),
]


def sqlite3(path, script):
    return subprocess.run(["sqlite3", "-bail", path, script], check=True, capture_output=True, text=True,
                          timeout=DEADLINE_S).stdout


def add_telemetry(disk, records, **options):
    path = disk.path.with_name("added.jsonl")
    path.write_text("".join(json.dumps(each) + "\n" for each in records))
    try:
        return run("disk", "import", disk, "-i", path, **options)
    finally:
        path.unlink()


def rows_of(disk):
    """As SQL, without the count of commits."""
    path = disk.path.with_name("rows.db")
    run("disk", "export", disk, "-o", path)
    dump = sqlite3(path, ".dump")
    path.unlink()
    return [line for line in dump.splitlines() if line.startswith("INSERT") and "keelmq_store" not in line]


def check_with_broker(folder, disk):
    folder.configure(sample.SETTINGS)
    with Broker.start(SERVE, folder, arguments=["--disk", disk]) as broker:
        sample.check(broker)


@pytest.fixture
def empty(tmp_path):
    return Disk.create(tmp_path / "empty")


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    return Disk.unpack(sample.FIXTURE, tmp_path_factory.mktemp("fixture") / "disk")


@pytest.fixture
def used(unpacked, tmp_path):
    """Holds the sample."""
    disk = Disk(tmp_path / "used")
    subprocess.run(["cp", "--sparse=always", unpacked.path, disk.path], check=True)
    disk.info()
    return disk


@pytest.fixture
def exported(used, tmp_path):
    run("disk", "export", used, "-o", tmp_path / "state.db")
    return tmp_path / "state.db"


@pytest.mark.parametrize("words, message", [
    ("create d", "needs --size SIZE"),
    ("create d --size 1024", "M, G or T"),
    ("create d --size 1GB", "M, G or T"),
    ("create d --size 1.5G", "a whole number"),
    ("create d --size 99999999999T", "M, G or T"),
    ("create d --size 127M", "at least 128 MiB"),
    ("create d --size 1G --sector-size 1024", "512 or 4096"),
    ("create d --size 1G --telemetry-shares 0", "from 1 to 64"),
    ("export d", "needs --output FILE"),
    ("export d -o a.db --since 2027-01-01", "--since is for telemetry"),
    ("export d -o a.csv --since 2027-02-29", "takes a time such as"),
    ("export d -o a.csv --until 01/02/2027", "takes a time such as"),
    ("export d -o a.csv --since 2027-01-02 --until 2027-01-01", "later than"),
    ("export d -o a.csv --filter a/#/b", "not a valid topic filter"),
    ("import d", "needs --input FILE"),
    ("migrate d", "needs --output FILE"),
])
def test_wrong_usage(tmp_path, words, message):
    assert message in run("disk", *words.split(), status=2, cwd=tmp_path)
    assert not os.listdir(tmp_path)


class TestCreateAndGrow:
    @pytest.mark.parametrize("size, size_bytes, sector_size", [("128M", 128 * MIB, 512), ("1TiB", 1 << 40, 4096)])
    def test_a_new_disk_is_private_sparse_and_sound(self, tmp_path, size, size_bytes, sector_size):
        disk = Disk(tmp_path / "disk")
        run("disk", "create", disk, "--size", size, "--sector-size", sector_size, "--telemetry-shares", 3)
        layout = json.loads(run("disk", "info", disk, "--json"))
        assert (mode(disk.path), os.listdir(tmp_path)) == (0o600, ["disk"])
        assert disk.path.stat().st_blocks * 512 < 4 * MIB
        assert disk.read(sector_size, 8) == b"EFI PART"
        assert (layout["disk_bytes"], layout["sector_bytes"], layout["format_version"]) == (size_bytes, sector_size, 1)
        assert layout["telemetry_capacity_bytes"] == 3 * layout["database_capacity_bytes"] > 0
        assert (layout["database_used_bytes"], layout["telemetry_used_bytes"], layout["backups"]) == (0, 0, [])
        assert "no damage" in run("disk", "verify", disk)

    def test_info_of_a_used_disk(self, used):
        shown = run("disk", "info", used)
        assert re.search(r"^database +[\d.]+ [KM]iB of 13 MiB\ntelemetry +1 MiB of 26 MiB$", shown, re.MULTILINE)
        assert used.layout["id"] in shown and used.layout["backups"][0]["time"] in shown

    def test_growing_keeps_everything(self, used, folder):
        before = used.layout
        assert "never made smaller" in run("disk", "grow", Disk.create(folder / "d", "1G"), "--size", "200M", status=1)
        run("disk", "grow", used, "--size", "256M")
        between = used.info()
        os.truncate(used.path, 512 * MIB)
        run("disk", "grow", used)
        for name in ("disk_bytes", "database_capacity_bytes", "telemetry_capacity_bytes"):
            assert before[name] < between[name] < used.info()[name]
        used.verify()
        check_with_broker(folder, used)
        sample.check_telemetry(used)


def commands_on(disk, exported):
    output = exported.with_name("output")
    return [("info", disk), ("verify", disk), ("grow", disk, "--size", "1G"), ("export", disk, "-o", output),
            ("import", disk, "-i", exported, "--replace"), ("migrate", disk, "-o", output, "--write")]


class TestRefusals:
    @pytest.mark.parametrize("kind, message", [
        ("qcow2", "qemu-img convert -f qcow2 -O raw"),
        ("blank", "it is blank"),
        ("foreign", "unknown kind"),
        ("newer", "version 2"),
        ("truncated", "cut short"),
    ])
    def test_another_kind_of_disk_is_named_and_left_alone(self, empty, exported, kind, message):
        if kind == "qcow2":
            subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", empty.path, "1G"], check=True)
        elif kind == "newer":
            empty.set_version(2)
        else:
            if kind != "truncated":
                empty.path.write_bytes(b"notes" if kind == "foreign" else b"")
            os.truncate(empty.path, 100 * MIB)
        before = empty.digest()
        for words in commands_on(empty, exported):
            assert message in run("disk", *words, status=1), words
        assert empty.digest() == before and not exported.with_name("output").exists()

    @pytest.mark.targets(*DEFAULT_TARGETS[:2])
    def test_a_disk_in_use(self, start, empty, exported):
        start(arguments=["--disk", empty])
        for words in commands_on(empty, exported):
            assert "another program is using this disk" in run("disk", *words, status=1), words

    def test_what_is_no_disk(self, tmp_path):
        os.mkfifo(tmp_path / "pipe")
        assert "No such file" in run("disk", "info", tmp_path / "missing", status=1)
        for path in (tmp_path, tmp_path / "pipe"):
            assert "neither a file nor a block device" in run("disk", "info", path, status=1)

    @staticmethod
    def writers(used, output):
        return [("create", output, "--size", "128M"), ("export", used, "-o", output),
                ("export", used, "--format", "csv", "-o", output), ("migrate", used, "-o", output, "--write")]

    def test_nothing_is_overwritten(self, used, tmp_path):
        (tmp_path / "link").symlink_to(tmp_path / "nowhere")
        before = used.digest()
        for words in self.writers(used, used) + self.writers(used, tmp_path / "link"):
            assert "already exists" in run("disk", *words, status=1), words
        assert used.digest() == before and not (tmp_path / "nowhere").exists()

    @pytest.mark.parametrize("action, status", [(signal.SIG_IGN, 1), (signal.SIG_DFL, -signal.SIGXFSZ)],
                             ids=["error", "killed"])
    def test_nothing_is_left_half_written(self, used, tmp_path, action, status):
        """The limit on a file's size leaves room for the worker's memory, and not for the output."""
        def limit():
            signal.signal(signal.SIGXFSZ, action)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (100 * MIB, 100 * MIB))

        for words in self.writers(used, tmp_path / "output")[::3]:
            shown = run("disk", *words, status=status, preexec_fn=limit, restore_signals=False)
            assert "File too large" in shown or status < 0
            assert os.listdir(tmp_path) == ["used"]


class TestVerify:
    @pytest.mark.parametrize("place", ["database", "backup", "telemetry", "superblock"])
    def test_a_flipped_bit_is_found_by_position(self, empty, exported, place):
        run("disk", "import", empty, "-i", exported)
        add_telemetry(empty, [record("before"), record("0012345,"), record("after")])
        region = "backup B" if place == "backup" else place
        position = empty.superblock_offsets()[1] if place == "superblock" else empty.find(region, b"0012345,")
        empty.flip(position)
        before = empty.digest()
        shown = run("disk", "verify", empty, status=1)
        assert place in shown and "damaged in 1 place." in shown
        assert any(0 <= position - int(number) < 4096 for number in re.findall(r"byte (\d+)", shown))
        assert empty.digest() == before


class TestDatabase:
    def test_an_export_is_an_ordinary_file(self, unpacked, used, exported):
        assert mode(exported) == 0o600 and used.digest() == unpacked.digest()
        assert sqlite3(exported, "PRAGMA integrity_check") == "ok\n"
        topics = sqlite3(exported, "SELECT topic FROM retained").split()
        assert sorted(topics) == sorted(topic for topic, _, _ in sample.RETAINED)

    def test_an_unused_disk_exports_empty_tables(self, empty):
        assert rows_of(empty) == []

    def test_an_import_is_served(self, empty, exported, folder):
        run("disk", "import", empty, "-i", exported)
        check_with_broker(folder, empty)

    @pytest.mark.parametrize("afterwards", ["", "PRAGMA page_size = 1024; VACUUM", "PRAGMA journal_mode = WAL",
                                            "CREATE TABLE notes (a); CREATE INDEX mine ON queue (qos); ANALYZE"])
    def test_edits_are_imported(self, used, exported, afterwards):
        before = rows_of(used)
        sqlite3(exported, "UPDATE retained SET qos = 0 WHERE topic = 'kept/binary';" + afterwards)
        assert "--replace" in run("disk", "import", used, "-i", exported, status=1)
        assert rows_of(used) == before
        run("disk", "import", used, "-i", exported, "--replace")
        (old, new), = [pair for pair in zip(before, rows_of(used), strict=True) if pair[0] != pair[1]]
        assert re.sub(r"^(.*'kept/binary',\d+),1,", r"\1,0,", old) == new
        sample.check_telemetry(used)

    @pytest.mark.parametrize("edit, message", [
        ("PRAGMA application_id = 0", "not a database of KeelMQ's"),
        ("PRAGMA user_version = 2", "version 2"),
        ("DROP TABLE wills", "wills"),
        ("INSERT INTO parts SELECT 1, -value, zeroblob(60000) FROM generate_series(1, 240)", "do not fit"),
        (None, "malformed"),
    ])
    def test_a_bad_file_changes_no_row(self, used, exported, edit, message):
        before = rows_of(used)
        if edit:
            sqlite3(exported, edit)
        else:
            os.truncate(exported, exported.stat().st_size // 2)
        shown = run("disk", "import", used, "-i", exported, "--replace", status=1)
        assert message in shown and "state.db" in shown
        assert rows_of(used) == before
        used.verify()

    def test_changes_that_sqlite_has_not_finished_are_not_missed(self, empty, exported):
        sqlite3(exported, "PRAGMA journal_mode = WAL")
        subprocess.run(["sqlite3", exported, ".dbconfig no_ckpt_on_close on", "DELETE FROM wills"], check=True,
                       capture_output=True)
        assert "state.db-wal" in run("disk", "import", empty, "-i", exported, status=1)

    def test_a_damaged_one_is_not_exported_and_can_be_replaced(self, empty, exported, tmp_path):
        run("disk", "import", empty, "-i", exported)
        before = rows_of(empty)
        empty.flip(empty.find("database", b"0012345,"))
        for command in ("export", "migrate"):
            assert "keelmq disk verify" in run("disk", command, empty, "-o", tmp_path / "output", status=1)
        assert not (tmp_path / "output").exists()
        run("disk", "import", empty, "-i", exported, "--replace")
        assert rows_of(empty) == before


class TestTelemetry:
    @pytest.mark.parametrize("name", ["log.jsonl", "log.CSV"])
    def test_every_payload_survives_a_round_trip(self, empty, tmp_path, name):
        add_telemetry(empty, AWKWARD)
        assert f"{len(AWKWARD)} telemetry records" in run("disk", "export", empty, "-o", tmp_path / name)
        assert mode(tmp_path / name) == 0o600
        copy = Disk.create(tmp_path / "copy")
        run("disk", "import", copy, "-i", tmp_path / name)
        assert copy.telemetry() == AWKWARD

    def test_no_cell_is_a_formula_however_it_is_split(self, empty, tmp_path):
        add_telemetry(empty, [each for each in AWKWARD if len(each["payload"]) + len(each["topic"]) < 100])
        run("disk", "export", empty, "-o", tmp_path / "log.csv")
        text = (tmp_path / "log.csv").read_bytes().decode()
        header, *rows = csv.reader(io.StringIO(text, newline=""))
        assert header == FIELDS and {len(row) for row in rows} == {len(FIELDS)}
        assert {"'=1+1", "-12.5", "'quoted'", '{"a": [1, -2]}'} <= {row[-1] for row in rows}
        cells = [cell for row in rows for cell in row] + re.split("[;\t\r\n]", text)
        assert [cell for cell in cells if re.match('[\\s"]*[-=+@\uff1d]', cell)] == ["-12.5"]

    @pytest.mark.parametrize("arguments, payloads", [
        ("--since 2027-03-02", "234"),
        ("--until 2027-03-02", "1"),
        ("--since 2027-03-02T01:00:00.001+01:00 --until 2027-03-02T19:00-0500", "3"),
        ("--filter a/+", "13"),
        ("--filter #", "123"),
        ("--filter b/# --filter $x/#", "24"),
        ("--filter a/# --since 2027-03-02", "3"),
    ])
    def test_selection(self, empty, arguments, payloads):
        add_telemetry(empty, [record("1", "a/1", "2027-03-01T23:59:59.999Z"), record("2", "b", "2027-03-02T00:00:00Z"),
                              record("3", "a/2", "2027-03-02T00:00:00.001Z"), record("4", "$x/a", "2027-03-03")])
        assert "".join(each["payload"] for each in empty.telemetry(*arguments.split())) == payloads

    @pytest.mark.parametrize("text, encoding", [
        ("\ufeffPayload;Time;Topic;Identity;QoS;Retain;Encoding;;\r\n;;;\r\n"
         'ü;2027-03-01 09:00+01;"a";anonymous;0;FALSE;text;;\r\n\r\n', "utf-8"),
        ((HEADER + ROW.replace(",1\n", ",ü")).replace(",", "\t"), "utf-16"),
        (json.dumps(record("ü"), indent=2, sort_keys=True), "utf-8"),
    ], ids=["spreadsheet", "unicode text", "jq"])
    def test_files_as_other_programs_save_them(self, empty, tmp_path, text, encoding):
        (tmp_path / "input").write_bytes(text.encode(encoding))
        run("disk", "import", empty, "-i", tmp_path / "input")
        assert empty.telemetry() == [record("ü")]

    @pytest.mark.parametrize("contents, message", [
        ("name,age\nAda,36\n", "input:1: KeelMQ's telemetry has no field `name`"),
        ("time,topic\n", "input:1: there is no column `identity`"),
        (HEADER + ROW + ROW.replace("2027-03-01", "3/1/2027"), "input:3: time cannot be `3/1/2027"),
        (HEADER + ROW + ROW.replace(",a,", ",a/#,"), "input:3: topic cannot be `a/#`"),
        (HEADER + ROW.replace("anonymous", "bob"), "identity cannot be `bob`"),
        (HEADER + ROW.replace(",0,", ",3,"), "qos cannot be `3`"),
        (HEADER + ROW.replace("false", "no"), "retain cannot be `no`"),
        (HEADER + ROW.replace("text", "hex"), "encoding cannot be `hex`"),
        (HEADER + ROW.replace("text", "base64"), "payload cannot be `1`"),
        (HEADER + ROW.replace(",1\n", ",Z\xfcrich\n"), "not UTF-8"),
        (HEADER + ROW.replace(",1\n", ",1,5\n"), "more cells than the header"),
        (HEADER + ROW.replace(",1\n", "\n"), "has no `payload`"),
        (HEADER + ROW.replace(",1\n", ',"1\n'), "closing quote"),
        (json.dumps(record()) + "\n" + json.dumps(record())[:-3], "input:2: this is not valid JSON"),
        (json.dumps(record("\ud800")), "not valid JSON"),
        (json.dumps({**record(), "payload": 21.5}), "payload is not a string"),
        ('{"qos": 1, "qos": 2}', "`qos` is there twice"),
        (json.dumps([record()]), "input is a JSON array"),
        ("\x1f\x8b\x08\0\0", "input is some other binary file"),
    ], ids=lambda value: value[-24:])
    def test_one_bad_record_stops_the_whole_import(self, empty, tmp_path, contents, message):
        (tmp_path / "input").write_bytes(contents.encode("latin-1"))
        before = empty.digest()
        assert message in run("disk", "import", empty, "-i", tmp_path / "input", status=1)
        assert empty.digest() == before

    def test_an_import_pushes_no_record_out(self, tmp_path):
        disk = Disk.create(tmp_path / "disk", "128M", "--telemetry-shares", 1)
        records = [record(str(number).ljust(MIB)) for number in range(8)]
        add_telemetry(disk, records)
        assert "keelmq disk grow" in add_telemetry(disk, records, status=1)
        assert disk.telemetry() == records

    def test_nor_out_of_a_full_ring_that_cannot_use_its_new_space_yet(self, folder, tmp_path):
        disk = Disk.create(tmp_path / "disk", "128M", "--telemetry-shares", 1)
        folder.configure(sample.SETTINGS)
        with Broker.start(SERVE, folder, arguments=["--disk", disk]) as broker:
            publisher = broker.connect(listener="plain")
            for _ in range(disk.layout["telemetry_capacity_bytes"] // MIB + 2):
                publisher.publish("log/large", bytes(MIB))
        run("disk", "grow", disk, "--size", "1G")
        assert "has 0 bytes free" in add_telemetry(disk, [record()], status=1)

    def test_what_is_readable_of_a_damaged_log_is_exported(self, empty, tmp_path):
        for payload in ("before", sample.LARGE[:200_000].decode(), "after"):
            add_telemetry(empty, [record(payload)])
        empty.flip(empty.find("telemetry", b"0012345,"))
        shown = run("disk", "export", empty, "-o", tmp_path / "log.jsonl", status=1)
        assert "1 incomplete record" in shown and "damaged in 1 place" in shown
        assert list(map(json.loads, (tmp_path / "log.jsonl").read_text().splitlines())) == [record("before"),
                                                                                            record("after")]
        assert "is damaged" in run("disk", "migrate", empty, "-o", tmp_path / "new", status=1)

    def test_a_full_standard_output_is_an_error(self, used):
        with open("/dev/full", "w") as full:
            result = subprocess.run([TOOL, "disk", "export", used.path, "--format", "csv"], stdout=full,
                                    stderr=subprocess.PIPE, text=True, timeout=DEADLINE_S)
        assert result.returncode == 1 and "could not be written" in result.stderr


class TestMigrate:
    def test_it_is_a_dry_run_by_default(self, used, tmp_path):
        shown = run("disk", "migrate", used, "-o", tmp_path / "new")
        assert "dry run" in shown and f"{len(sample.LOGGED)} records" in shown
        assert os.listdir(tmp_path) == ["used"]

    def test_into_a_smaller_disk_with_other_sectors(self, used, tmp_path, folder):
        run("disk", "grow", used, "--size", "1G")
        before = used.digest()
        new = Disk(tmp_path / "new")
        run("disk", "migrate", used, "-o", new, "--size", "128M", "--sector-size", 4096, "--write")
        assert used.digest() == before and mode(new.path) == 0o600
        assert (new.info()["disk_bytes"], new.layout["sector_bytes"]) == (128 * MIB, 4096)
        assert rows_of(new) == rows_of(used) and new.telemetry() == used.telemetry()
        check_with_broker(folder, new)

    def test_what_does_not_fit_is_refused(self, empty, exported, tmp_path):
        sqlite3(exported, "INSERT INTO parts SELECT 1, -value, zeroblob(60000) FROM generate_series(1, 40)")
        run("disk", "import", empty, "-i", exported)
        add_telemetry(empty, [record("x" * MIB)] * 16)
        for shares, message in ((64, "cannot copy the database"), (1, "of the 16 records")):
            shown = run("disk", "migrate", empty, "-o", tmp_path / "new", "--telemetry-shares", shares, "--write",
                        status=1)
            assert message in shown and "larger --size" in shown
        assert not (tmp_path / "new").exists()
