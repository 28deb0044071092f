"""Throwaway minisign keys, clones of this repository, and a web server for the mirror."""

import os
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from .broker import Broker
from .folder import ROOT, Folder

BUILD_DEADLINE_S = 3600
MIRROR = ROOT / "mirror/keelmq_mirror.py"


def shell(*command, status=0, **options):
    """Returns all that it printed. A make that it starts is not part of the one that runs the tests."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    options = {"input": "", "cwd": ROOT} | options | {"env": environment | options.get("env", {})}
    result = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                            timeout=BUILD_DEADLINE_S, **options)
    assert result.returncode == status, result.stdout
    return result.stdout


def clone(path):
    shell("git", "clone", "--quiet", ROOT.as_uri(), path)
    return path


def use_as_a_newcomer(tool, place, arches=("x86_64",)):
    place.mkdir()
    shell(tool, "init", "fleet", cwd=place)
    assert "fingerprint" in shell(tool, "image", "build", "fleet", "-o", "fleet.iso", cwd=place)
    folder = Folder(place / "with-free-ports")
    for arch in arches:
        with Broker([tool, "vm", folder.path, "--arch", arch], folder, cwd=place) as broker:
            broker.connect("service").ping()


class Key:
    """It has no password, since minisign takes a gigabyte and some seconds to apply one."""

    def __init__(self, path):
        self.secret, self.public = path.with_suffix(".key"), path.with_suffix(".pub")
        shell("minisign", "-G", "-W", "-s", self.secret, "-p", self.public)
        self.line = self.public.read_text().split()[-1]

    def sign(self, file, *flags):
        shell("minisign", "-S", "-s", self.secret, "-m", file, "-t", "signed for a test", *flags)


class WebServer(ThreadingHTTPServer):
    """Serves a folder at `url`, on loopback. `instead[NAME](request)` answers in place of a file."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), lambda *given: Request(*given, directory=folder.parent))
        self.folder, self.instead, self.requests = folder, {}, []
        self.url = f"http://127.0.0.1:{self.server_port}/{folder.name}"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Request(SimpleHTTPRequestHandler):
    def do_GET(self):
        name = os.path.basename(self.path)
        self.server.requests.append(name)
        self.server.instead.get(name, SimpleHTTPRequestHandler.do_GET)(self)


def mirror(url, key, folder, *flags, program=MIRROR, status=0):
    return shell(program, "--from", url, "--key", key.public, "--to", folder, *flags, status=status, umask=0o077,
                 env={"no_proxy": "*"})
