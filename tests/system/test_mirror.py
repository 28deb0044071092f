"""keelmq-mirror, against a web server on loopback and releases that the real minisign signed."""

import ctypes
import http.client
import io
import os
import re
import shutil
import struct
import subprocess
import tarfile
import threading

import pytest

from harness.folder import BUILD, ROOT, free_port
from harness.process import Process
from harness.release import MIRROR, Key, WebServer, mirror, shell

DEADLINE_S = 120
IN_MOVED_FROM, IN_MOVED_TO, IN_CREATE, IN_DELETE = 0x40, 0x80, 0x100, 0x200


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    return Key(tmp_path_factory.mktemp("key") / "minisign")


class Bed:
    def __init__(self, place, key, server):
        self.place, self.key, self.server = place, key, server
        self.source, self.folder = server.folder, place / "mirror"

    def release(self, version, text="", member=None, key=None):
        for name in ("template.iso", "kernel-x86_64"):
            (self.source / name).write_text(f"{name} {version}{text}")
        with tarfile.open(self.source / "keelmq-web.tar.gz", "w:gz") as page:
            for name in ("index.html", "js/main.js"):
                entry = tarfile.TarInfo(f"keelmq-web/{name}")
                entry.size, entry.mode = len(version), 0o700
                page.addfile(entry, io.BytesIO(version.encode()))
            if member:
                page.addfile(member)
        sums = shell("sha256sum", "keelmq-web.tar.gz", "kernel-x86_64", "template.iso", cwd=self.source)
        self.sign(sums, f"keelmq-{version} commit 0", key)

    def sign(self, sums, comment, key=None):
        (self.source / "SHA256SUMS").write_text(sums)
        (key or self.key).sign(self.source / "SHA256SUMS", "-t", comment)

    def run(self, *flags, status=0):
        return mirror(self.server.url, self.key, self.folder, *flags, status=status)

    def files(self, folder):
        return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    def site(self):
        return self.files(self.folder / "current")

    def refusal(self, *flags):
        """What it says. Nothing on its disk may change."""
        before = self.site(), self.files(self.folder)
        said = self.run(*flags, status=1)
        assert (self.site(), self.files(self.folder)) == before
        assert "Traceback" not in said
        return said


@pytest.fixture
def bed(tmp_path, key):
    """1.9.0 is published, and the source has 1.10.0."""
    (tmp_path / "source").mkdir()
    with WebServer(tmp_path / "source") as server:
        bed = Bed(tmp_path, key, server)
        bed.release("1.9.0")
        bed.run()
        bed.release("1.10.0")
        yield bed


def test_a_new_release_is_published_whole_with_its_page(bed):
    assert "Published 1.10.0" in bed.run()
    release = {f"release/{name}": contents for name, contents in bed.files(bed.source).items()}
    assert bed.site() == {"index.html": b"1.10.0", "js/main.js": b"1.10.0"} | release
    assert {path.stat().st_mode & 0o777 for path in (bed.folder / "current").rglob("*")} == {0o644, 0o755}

    bed.server.requests.clear()
    assert "1.10.0 is already published" in bed.run()
    assert bed.server.requests == ["SHA256SUMS.minisig", "SHA256SUMS"]

    bed.release("2.0.0")
    bed.run()
    assert {path.name for path in (bed.folder / "versions").iterdir()} == {"1.10.0", "2.0.0"}


def test_the_site_changes_by_one_rename(bed):
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as watcher:
        for folder in (bed.folder, bed.folder / "versions"):
            libc.inotify_add_watch(watcher.fileno(), bytes(folder), IN_MOVED_FROM | IN_MOVED_TO | IN_CREATE | IN_DELETE)
        bed.run()
        seen, events = io.BytesIO(watcher.read()), []
    while header := seen.read(16):
        _, mask, _, size = struct.unpack("iIII", header)
        events.append((seen.read(size).rstrip(b"\0"), mask & 0xfff))
    assert [event for event in events if event[0] in (b"1.9.0", b"1.10.0", b"current")] == [
        (b"1.10.0", IN_MOVED_TO), (b"current", IN_MOVED_TO)]


@pytest.mark.parametrize("name, old, new, message", [
    ("template.iso", b"iso", b"ISO", "template.iso is not the file that the signed SHA256SUMS lists"),
    ("kernel-x86_64", b"1.10", b"1.9", "kernel-x86_64 is not the file"),
    ("SHA256SUMS", b"kernel", b"colonel", "SHA256SUMS is not signed by"),
    ("SHA256SUMS.minisig", b"-1.10.0 ", b"-9.10.0 ", "SHA256SUMS is not signed by"),
    ("SHA256SUMS.minisig", b"untrusted", b"<html>\xff", "SHA256SUMS is not signed by"),
    ("SHA256SUMS", b"\n", b"\n" * 70000, "SHA256SUMS is larger than 64 KiB"),
], ids=range(6))
def test_an_altered_file_is_not_published(bed, name, old, new, message):
    (bed.source / name).write_bytes((bed.source / name).read_bytes().replace(old, new))
    assert message in bed.refusal()


def test_nor_is_the_release_of_another_key_or_product(bed):
    sums = (bed.source / "SHA256SUMS").read_text()
    bed.sign(sums, "keelmq-1.10.0 commit 0", Key(bed.place / "other"))
    assert "is not signed by" in bed.refusal()
    bed.sign(sums, "another-3.0.0 commit 0")
    assert "no release of KeelMQ" in bed.refusal()
    bed.sign(re.sub(".*template.iso\n", "", sums), "keelmq-1.10.0 commit 0")
    assert "has no template.iso" in bed.refusal()


def test_it_goes_back_only_when_the_link_is_removed(bed):
    bed.release("1.9.0", text=", built again")
    assert "The source's 1.9.0 is not the published 1.9.0" in bed.refusal()
    bed.release("1.8.20")
    assert "1.8.20, which is older than the published 1.9.0" in bed.refusal()
    (bed.folder / "current").unlink()
    assert "Published 1.8.20" in bed.run()


def test_a_download_that_fails_publishes_nothing_until_one_works(bed):
    over = threading.Event()

    def cut_short(request):
        request.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 19\r\n\r\ntemplate")

    for answer, flags, message in [
        (lambda request: request.send_error(404), [], "template.iso: HTTP Error 404"),
        (cut_short, [], "template.iso: the connection closed early"),
        (lambda request: over.wait(DEADLINE_S), ["--timeout", "2"], "timed out"),
    ]:
        bed.server.instead["template.iso"] = answer
        assert message in bed.refusal(*flags)
    over.set()
    bed.server.instead.clear()
    assert "Published 1.10.0" in bed.run()


def test_a_source_that_changes_meanwhile_is_taken_the_next_time(bed):
    def replace(request):
        bed.server.instead.clear()
        bed.release("1.11.0")
        request.do_GET()

    bed.server.instead["template.iso"] = replace
    assert "template.iso is not the file" in bed.refusal()
    assert "Published 1.11.0" in bed.run()


def test_the_old_site_outlasts_a_run_that_is_killed(bed):
    before, asked, killed = bed.site(), threading.Event(), threading.Event()
    bed.server.instead["template.iso"] = lambda request: (asked.set(), killed.wait(DEADLINE_S))
    with subprocess.Popen([MIRROR, "--from", bed.server.url, "--key", bed.key.public, "--to", bed.folder],
                          env={"PATH": "/usr/bin"}) as process:
        try:
            assert asked.wait(DEADLINE_S)
            assert "Another run is at work" in bed.refusal()
        finally:
            process.kill()
    killed.set()
    assert (bed.folder / "incoming/release/kernel-x86_64").exists()
    assert bed.site() == before

    bed.server.instead.clear()
    assert "Published 1.10.0" in bed.run()
    assert not (bed.folder / "incoming").exists()


def test_even_a_signed_release_writes_only_plain_files_of_its_own(bed):
    link = tarfile.TarInfo("keelmq-web/link")
    link.type, link.linkname = tarfile.SYMTYPE, "index.html"
    for member in (link, tarfile.TarInfo("keelmq-web/../../../beside"), tarfile.TarInfo("keelmq-web/release/more")):
        bed.release("1.10.0", member=member)
        assert "which is no file of a page" in bed.refusal()
    bed.sign(f"{'0' * 64}  ../../../beside\n", "keelmq-1.10.0 commit 0")
    assert "not a digest and a plain name" in bed.refusal()
    assert not (bed.place / "beside").exists()


def test_there_is_no_default_source_and_bad_settings_are_named(bed):
    assert "required: --from" in shell(MIRROR, "--key", bed.key.public, "--to", bed.folder, status=2)
    for url in ("", str(bed.source), bed.source.as_uri()):
        assert "is not the URL of a folder" in bed.refusal("--from", url)
    assert "Cannot read the key" in bed.refusal("--key", bed.place / "absent.pub")


def test_systemd_takes_the_units_and_finds_the_service_confined(tmp_path):
    units = [shutil.copy(unit, tmp_path) for unit in ROOT.glob("mirror/keelmq-mirror.*")]
    service = tmp_path / "keelmq-mirror.service"
    service.write_text(service.read_text().replace("ExecStart=keelmq-mirror", f"ExecStart={MIRROR}"))
    assert len(units) == 2 and "keelmq-mirror" not in shell("systemd-analyze", "verify", *units)
    shell("systemd-analyze", "security", "--offline=yes", "--threshold=15", service)


@pytest.mark.matrix
def test_nginx_serves_the_site_as_the_manual_says_and_follows_an_update(bed):
    port, sample = free_port(), (ROOT / "mirror/nginx.conf").read_text()
    stores = " ".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "fastcgi", "proxy", "scgi", "uwsgi"))
    (bed.place / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; error_log stderr info; events {}\n"
        f"http {{ access_log off; {stores} server {{ listen 127.0.0.1:{port};\n"
        f"{sample.replace('/var/lib/keelmq-mirror', str(bed.folder))} }} }}")

    def get(path):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=DEADLINE_S)
        connection.request("GET", f"/keelmq{path}", headers={"Connection": "close"})
        response = connection.getresponse()
        return response.read(), response.headers

    with Process([BUILD / "nginx/usr/sbin/nginx", "-e", "stderr", "-p", bed.place, "-c", "nginx.conf"]) as nginx:
        nginx.wait_for("getrlimit")  # the last that it says as it starts
        assert get("")[1]["Location"] == "/keelmq/"
        assert get("/")[0] == b"1.9.0"
        bed.release("1.10.0", member=tarfile.TarInfo("keelmq-web/keelmq.wasm"))
        bed.run()
        assert (get("/")[0], get("/release/template.iso")[0]) == (b"1.10.0", b"template.iso 1.10.0")
        assert get("/keelmq.wasm")[1].get_content_type() == "application/wasm"
        headers = get("/js/main.js")[1]

    assert headers.get_content_type() == "text/javascript"
    promised = re.findall(r"`([A-Z][\w-]+): ([^`]+)`", (ROOT / "docs/hosting.md").read_text())
    assert len(promised) == 5 and [(name, headers[name]) for name, _ in promised] == promised
