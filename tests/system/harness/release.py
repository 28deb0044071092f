"""Throwaway minisign keys, and clones of this repository."""

import os
import subprocess

from .folder import ROOT

BUILD_DEADLINE_S = 3600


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


class Key:
    """It has no password, since minisign takes a gigabyte and some seconds to apply one."""

    def __init__(self, path):
        self.secret, self.public = path.with_suffix(".key"), path.with_suffix(".pub")
        shell("minisign", "-G", "-W", "-s", self.secret, "-p", self.public)
        self.line = self.public.read_text().split()[-1]

    def sign(self, file, *flags):
        shell("minisign", "-S", "-s", self.secret, "-m", file, "-t", "signed for a test", *flags)
