"""The third-party code in a release. The SBOM, the licences, the provenance and the check of versions all read this."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

GRUB_PLATFORMS = {"i386-pc": "grub-pc-bin", "x86_64-efi": "grub-efi-amd64-bin", "arm64-efi": "grub-efi-arm64-bin"}

# Patterns for the names of a release's files. The package holds all of the others.
TOOL = ("keelmq", "*.deb")
ISO = ("template.iso", "*.deb")
PROGRAMS = ("kernel-*", *TOOL, *ISO)


@dataclass(frozen=True)
class Component:
    name: str  # of the Debian package
    version: str
    source: str  # the source package, and its version
    source_version: str
    licence: str  # an SPDX expression, for the part that is used
    purpose: str
    within: tuple[str, ...]
    copyright: Path
    inputs: tuple[Path, ...]  # the files and folders that the build reads
    is_compiled_here: bool = False


def refuse(cause: str, remedy: str) -> NoReturn:
    sys.exit(f"{cause}\n  {remedy}")


def output(*command: str | Path) -> str:
    """A command that fails has said why."""
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"LC_ALL": "C"})
    if result.returncode != 0:
        sys.exit(f"`{' '.join(map(str, command))}` failed.")
    return result.stdout.strip()


def owner(file: Path) -> str:
    return output("dpkg-query", "--search", file.resolve()).split(":")[0]


def versions(package: str) -> tuple[str, str, str]:
    """An installed package's version, its source package, and the version of that."""
    fields = output("dpkg-query", "--show", "--showformat=${Version} ${source:Package} ${source:Version} ", package)
    version, source, source_version = fields.split()[:3]
    return version, source, source_version


def copyright_of(package: str) -> Path:
    return Path("/usr/share/doc", package, "copyright")


def compiled(name: str, licence: str, purpose: str, within: tuple[str, ...]) -> Component:
    folder = Path(output("mk/release/source.sh", name))
    changelog = folder / "debian/changelog"
    found = re.match(r"\S+ \((\S+)\)", changelog.read_text(errors="replace")) if changelog.exists() else None
    if not found:
        refuse(f"{folder} is not Debian's source of {name}, so its version and licences are unknown.",
               f"Unset KEELMQ_SOURCE_{name.upper()}, or point it at what `apt-get source {name}` unpacks.")
    return Component(name, found[1], name, found[1], licence, purpose, within, folder / "debian/copyright", (folder,),
                     is_compiled_here=True)


def installed(package: str, licence: str, purpose: str, within: tuple[str, ...], inputs: list[Path]) -> Component:
    return Component(package, *versions(package), licence, purpose, within, copyright_of(package), tuple(inputs))


def grub(platform: str) -> Component:
    folder = Path(output("mk/iso/grub.sh", platform))
    found = re.search(r'grub_package_version="(.+)"', (folder / "modinfo.sh").read_text())
    if not found:
        refuse(f"{folder}/modinfo.sh does not give GRUB's version.", "Unset KEELMQ_GRUB, to use Debian's.")
    return Component(GRUB_PLATFORMS[platform], found[1], "grub2", found[1], "GPL-3.0-or-later",
                     f"GRUB, the boot loader, for {platform}", ISO, copyright_of("grub-common"), (folder,))


def run_time(licence: str, purpose: str, *names: str) -> Component:
    files = [Path(output(os.environ["CC"], f"-print-file-name={name}")) for name in names]
    return installed(owner(files[0]), licence, purpose, TOOL, files)


def components() -> list[Component]:
    fonts = sorted(Path(os.environ["FONT_FOLDER"]).glob("spleen-*.psfu.gz"))
    return [
        compiled("openssl", "Apache-2.0", "OpenSSL: TLS, X.509 and all cryptography", PROGRAMS),
        compiled("musl", "MIT", "musl: the C library's functions, for the kernels and the store's worker", PROGRAMS),
        compiled("sqlite3", "blessing", "SQLite: the database, in the store's worker", PROGRAMS),
        installed("fonts-spleen", "BSD-2-Clause", "Spleen: the font of the screen and the dashboard", PROGRAMS, fonts),
        *map(grub, GRUB_PLATFORMS),
        installed("mtools", "GPL-3.0-or-later", "the boot sector that mformat writes into the ISO's EFI partition", ISO,
                  [Path("/usr/bin/mtools")]),
        run_time("GPL-3.0-or-later WITH GCC-exception-3.1", "the compiler's run-time: start-up files and arithmetic",
                 "crtbeginS.o", "crtendS.o", "libgcc.a"),
        run_time("LGPL-2.1-or-later", "glibc's start-up files; the rest of glibc is the running system's",
                 "Scrt1.o", "crti.o", "crtn.o", "libc_nonshared.a"),
    ]
