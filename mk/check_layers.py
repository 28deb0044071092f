"""Checks that includes point one way, and that the portable core stays freestanding."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A layer may include itself and the layers of a lower rank.
RANKS = {
    "base": 0,
    "crypto": 1, "draw": 1,
    "net": 2, "tls": 2, "mqtt": 2, "config": 2,
    "edge": 3, "broker": 3, "store": 3, "kit": 3,
    "admin": 4, "install": 4, "bridge": 4, "diag": 4,
    "nats": 5,
    "backbone": 6,
    "node": 7,
}
CORE = set(RANKS)

ALLOWED = {layer: {layer} | {other for other in CORE if RANKS[other] < rank} for layer, rank in RANKS.items()}
ALLOWED["image"] = {"image", "kit", "broker", "mqtt", "config", "crypto", "base"}
ALLOWED["kernel"] = CORE | {"kernel"}
ALLOWED["preview"] = CORE | {"preview", "kernel", "image"}
ALLOWED["linux"] = CORE | {"linux"}
ALLOWED["tool"] = CORE | {"tool", "linux", "image"}
ALLOWED["web"] = ALLOWED["image"] | {"web"}
ALLOWED["worker"] = {"worker", "store", "base"}

FREESTANDING = CORE | {"image"}
FREESTANDING_HEADERS = {
    "inttypes.h", "limits.h", "stdalign.h", "stdarg.h", "stdatomic.h", "stdbool.h", "stddef.h", "stdint.h", "string.h",
}
MAY_INCLUDE_OPENSSL = {"crypto", "tls"}
WORKER_CONTRACT = ("store/calls.h", "store/sandbox.h")

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')
CONDITIONAL = re.compile(r"\s*#\s*(if|ifdef|ifndef)\b")


def check_include(layer: str, bracket: str, header: str) -> Iterator[str]:
    first = header.split("/")[0]
    if bracket == '"':
        if first not in ALLOWED[layer]:
            yield f"{layer} may not include {header}; it may include {', '.join(sorted(ALLOWED[layer]))}"
        elif layer == "worker" and first == "store" and header not in WORKER_CONTRACT:
            yield f"of the store, the worker may include only {' and '.join(WORKER_CONTRACT)}"
    elif first == "openssl":
        if layer not in MAY_INCLUDE_OPENSSL:
            yield "only src/crypto and src/tls include OpenSSL"
    elif header == "sqlite3.h":
        if layer != "worker":
            yield "only the worker includes SQLite"
    elif layer in FREESTANDING and header not in FREESTANDING_HEADERS:
        yield f"{layer} is freestanding, and may not include <{header}>"


def check_file(path: Path) -> Iterator[str]:
    layer = path.parts[1] if path.parts[0] == "src" else path.parts[0]
    if layer in ("tests", "bench"):
        return
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if include := INCLUDE.match(line):
            for problem in check_include(layer, include[1], include[2]):
                yield f"{path}:{number}: {problem}"
        elif layer in FREESTANDING and CONDITIONAL.match(line):
            yield f"{path}:{number}: portable code has no conditional compilation"


def main() -> int:
    problems = [problem for name in sys.argv[1:] for problem in check_file(Path(name))]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
