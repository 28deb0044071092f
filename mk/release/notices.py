"""notices.py [--with-page]: prints THIRD-PARTY.txt: the parts, the offer of source, and each part's notices."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from components import Component, components, of_the_package, refuse

COMMON_LICENCE = re.compile(r"/usr/share/common-licenses/[\w.+-]*\w")

OFFER = """\
GRUB is free software under the GNU General Public License, version 3 or later.
It is a separate program on the ISO and on installed disks, put together by
grub-mkimage from Debian's modules, which are not changed. The scripts that do
so are in mk/iso of KeelMQ's source.

The complete source of GRUB, and of the other parts under a GNU licence, is in
these Debian source packages. Debian's snapshot archive keeps every version.

{commands}

Whoever published this release offers to give anyone a copy of that source, for
at least three years and for no more than the cost of sending it. Ask where you
got the release. If you pass on an ISO, a disk or the page, pass on this file
with it.
"""


def section(title: str, text: str) -> str:
    return f"{'=' * 79}\n{title}\n{'=' * 79}\n\n{text.rstrip()}\n\n"


def read(path: Path) -> str:
    if not path.exists():
        refuse(f"{path} is missing, so a licence cannot be included.",
               "Install its package again, without a path-exclude in /etc/dpkg/dpkg.cfg.d.")
    return path.read_text(encoding="utf-8", errors="replace")


def sections(parts: list[Component]) -> Iterator[str]:
    yield section("Third-party software in KeelMQ",
                  "\n".join(f"{part.name} {part.version} ({part.licence})\n    {part.purpose}" for part in parts))

    commands = {f"    apt-get source {part.source}={part.source_version}" for part in parts if "GPL" in part.licence}
    yield section("Offer of source", OFFER.format(commands="\n".join(sorted(commands))))

    texts = {part.source: "\n".join(map(read, part.notices)) for part in parts}
    for source, text in texts.items():
        yield section(f"Copyright of {source}", text)

    # Debian's files only point to the licences that every Debian system has.
    for name in sorted(set(COMMON_LICENCE.findall("\n".join(texts.values())))):
        if Path(name).exists():
            yield section(name, read(Path(name)))


if __name__ == "__main__":
    chosen = components() if "--with-page" in sys.argv else of_the_package()
    sys.stdout.buffer.write("".join(sections(chosen)).encode())
