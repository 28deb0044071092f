"""`keelmq admin`, as an operator runs it."""

import json

from .folder import BUILD, keelmq
from .process import DEADLINE_S


class Admin:
    """Calling it runs one command to its end, in `folder` and against the port that its configuration names."""

    def __init__(self, folder, *flags):
        self.flags = ["--dir", folder.path, "--timeout", DEADLINE_S, *flags]

    def command(self, *words):
        """For a process of the test's own, under sanitizers."""
        return [str(word) for word in (BUILD / "asan/keelmq", "admin", *words, *self.flags)]

    def __call__(self, *words, **options):
        return keelmq("admin", *words, *self.flags, **options)

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def lines(self, *words):
        return [json.loads(line) for line in self(*words, "--json").stdout.splitlines()]

    def rows(self, *words):
        return self.json(*words)[words[0]]

    def fails(self, *words, status=1, **options):
        """What it says on standard error."""
        result = self(*words, check=False, **options)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stderr
