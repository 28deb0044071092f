"""The third-party code in a release. The SBOM, the licences, the provenance and the check of versions all read this."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import NoReturn
from urllib.parse import quote

GRUB_PLATFORMS = {"i386-pc": "grub-pc-bin", "x86_64-efi": "grub-efi-amd64-bin", "arm64-efi": "grub-efi-arm64-bin"}

# Patterns for the names of a release's files. The package holds the tool, the kernels and the ISO.
TOOL = ("keelmq", "*.deb")
ISO = ("template.iso", "*.deb")
PROGRAMS = ("kernel-*", *TOOL, *ISO)
PAGE = ("keelmq-web.tar.gz",)


class Origin(Enum):
    DEBIAN_SOURCE = auto()  # compiled here
    DEBIAN_BINARY = auto()
    NPM = auto()  # pinned by package-lock.json


@dataclass(frozen=True)
class Component:
    name: str  # of the package
    version: str
    source: str  # the source package, and its version
    source_version: str
    licence: str  # an SPDX expression, for the part that is used
    purpose: str
    within: tuple[str, ...]
    notices: tuple[Path, ...]
    inputs: tuple[Path, ...]  # the files and folders that the build reads
    origin: Origin = Origin.DEBIAN_BINARY

    @property
    def purl(self) -> str:
        if self.origin is Origin.NPM:
            return f"pkg:npm/{quote(self.name)}@{self.version}"
        return debian_purl(self.name, self.version) + ("?arch=source" if self.origin is Origin.DEBIAN_SOURCE else "")


def debian_purl(name: str, version: str) -> str:
    return f"pkg:deb/debian/{name}@{quote(version, safe=':')}"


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


def copyright_of(package: str) -> tuple[Path]:
    return (Path("/usr/share/doc", package, "copyright"),)


def compiled(name: str, licence: str, purpose: str, within: tuple[str, ...]) -> Component:
    folder = Path(output("mk/release/source.sh", name))
    changelog = folder / "debian/changelog"
    found = re.match(r"\S+ \((\S+)\)", changelog.read_text(errors="replace")) if changelog.exists() else None
    if not found:
        refuse(f"{folder} is not Debian's source of {name}, so its version and licences are unknown.",
               f"Unset KEELMQ_SOURCE_{name.upper()}, or point it at what `apt-get source {name}` unpacks.")
    return Component(name, found[1], name, found[1], licence, purpose, within, (folder / "debian/copyright",),
                     (folder,), Origin.DEBIAN_SOURCE)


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


def npm(name: str, licence: str, purpose: str, *notices: Path) -> Component:
    """The version is the one by which npm finds it. The package's own may have more."""
    folder = Path("node_modules", name)
    version = json.loads(Path("package-lock.json").read_text())["packages"][str(folder)]["version"]
    return Component(name, version, name, version, licence, purpose, PAGE, (folder / "LICENSE", *notices), (folder,),
                     Origin.NPM)


def of_the_page() -> list[Component]:
    builtins = Path(output(os.environ["CC"], "--target=wasm32-wasi", "-print-libgcc-file-name"))
    return [
        installed("wasi-libc", "MIT AND BSD-2-Clause AND CC0-1.0 AND Apache-2.0",
                  "wasi-libc: the C library's functions, for the page", PAGE, [Path("/usr/lib/wasm32-wasi")]),
        installed(owner(builtins), "Apache-2.0 WITH LLVM-exception", "compiler-rt: clang's run-time, for the page",
                  PAGE, [builtins]),
        installed("seabios", "LGPL-3.0-only", "SeaBIOS: the firmware of the page's emulator", PAGE,
                  [Path("/usr/share/seabios", name) for name in ("bios.bin", "vgabios-stdvga.bin")]),
        npm("v86", "BSD-2-Clause AND BSD-3-Clause AND MIT AND Apache-2.0",
            "v86: the page's emulator, with parts of SoftFloat, Zstandard, QEMU and Rust's library",
            Path("mk/release/v86-parts.txt")),
        npm("@fontsource-variable/inter", "OFL-1.1", "Inter: the font of the page"),
        npm("@fontsource-variable/jetbrains-mono", "OFL-1.1", "JetBrains Mono: the page's font for code"),
    ]


def of_the_package() -> list[Component]:
    """Installing needs only these, and so no Node.js."""
    fonts = sorted(Path(os.environ["FONT_FOLDER"]).glob("spleen-*.psfu.gz"))
    return [
        compiled("openssl", "Apache-2.0", "OpenSSL: TLS, X.509 and all cryptography", (*PROGRAMS, *PAGE)),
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


def components() -> list[Component]:
    return [*of_the_package(), *of_the_page()]
