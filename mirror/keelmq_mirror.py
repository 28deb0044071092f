#!/usr/bin/python3
"""Copies the latest release of KeelMQ from a URL, checks all of it, and only then publishes it, with its page.

FOLDER/current is the site: a link to FOLDER/versions/VERSION, which one rename replaces. It needs minisign.
"""

import argparse
import fcntl
import hashlib
import http.client
import os
import re
import shutil
import subprocess
import sys
import tarfile
import urllib.request
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

SUMS = "SHA256SUMS"
SIGNATURE = "SHA256SUMS.minisig"
PAGE = "keelmq-web.tar.gz"
TEMPLATE = "template.iso"

MIB = 1024 * 1024
LIST_SIZE_MAX = MIB // 16  # of SHA256SUMS, and of its signature
FILE_SIZE_MAX = 128 * MIB
VERSIONS_KEPT = 2

NAME = r"\w[\w.+~-]*"
VERSION = r"\d+\.\d+\.\d+"


class Refusal(Exception):
    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}\n  {remedy}")


@dataclass(frozen=True)
class Source:
    url: str
    timeout_s: float

    def chunks(self, name: str, size_max: int) -> Iterator[bytes]:
        url = f"{self.url.rstrip('/')}/{name}"
        size = 0
        try:
            request = urllib.request.Request(url, headers={"Cache-Control": "no-cache"})
            with urllib.request.urlopen(request, timeout=self.timeout_s) as response:
                while chunk := response.read(MIB):
                    size += len(chunk)
                    if size > size_max:
                        raise Refusal(f"{url} is larger than {size_max // 1024} KiB.", "No release has such a file.")
                    yield chunk
                if getattr(response, "length", 0):
                    raise ConnectionError("the connection closed early")
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise Refusal(f"Cannot fetch {url}: {error}.", "Check the URL and the network, and run it again.")


def save(path: Path, chunks: Iterable[bytes]) -> str:
    """Returns the digest of what it wrote."""
    digest = hashlib.sha256()
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "xb") as file:
        for chunk in chunks:
            digest.update(chunk)
            file.write(chunk)
    return digest.hexdigest()


def flush(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


def order(version: str) -> list[int]:
    return [int(number) for number in version.split(".")]


def signed_version(release: Path, key: Path) -> str:
    result = subprocess.run(["minisign", "-V", "-Q", "-p", key, "-m", release / SUMS], capture_output=True,
                            text=True, errors="replace")
    if result.returncode != 0:
        raise Refusal(f"{SUMS} is not signed by {key}: {' '.join(result.stderr.split())}",
                      "A source that is being updated passes the next time. Otherwise, ask the publisher.")
    found = re.match(rf"keelmq-({VERSION})\s", result.stdout, re.ASCII)
    if not found:
        raise Refusal(f"The signature is for {result.stdout.strip()!r}, which is no release of KeelMQ.",
                      "Check the URL.")
    return found[1]


def listed_files(release: Path) -> dict[str, str]:
    """Digests, by name."""
    files = {}
    for line in (release / SUMS).read_text(errors="replace").splitlines():
        found = re.fullmatch(rf"([0-9a-f]{{64}}) [ *]({NAME})", line, re.ASCII)
        if not found:
            raise Refusal(f"{SUMS} has a line that is not a digest and a plain name: {line!r}.", "Tell the publisher.")
        files[found[2]] = found[1]
    for name in (TEMPLATE, PAGE):
        if name not in files:
            raise Refusal(f"The release has no {name}.", "Give the URL of a folder that `make release` made.")
    return files


def unpack_page(archive: Path, site: Path) -> None:
    """Takes only plain files, and none of their modes or dates: a web server makes its ETag from the date."""
    with tarfile.open(archive, "r:gz") as page:
        for member in page:
            if member.isdir():
                continue
            found = re.fullmatch(rf"keelmq-web/(?!release/)({NAME}(/{NAME})*)", member.name, re.ASCII)
            contents = page.extractfile(member) if member.isreg() else None
            if not found or not contents:
                raise Refusal(f"{PAGE} holds {member.name!r}, which is no file of a page.", "Tell the publisher.")
            save(site / found[1], contents)


def is_new(version: str, release: Path, current: Path) -> bool:
    """A signature is good for ever, so only this keeps a source from bringing back a release with a known fault."""
    if not current.is_symlink():
        return True
    published = current.readlink().name
    if not re.fullmatch(VERSION, published):
        raise Refusal(f"{current} is not a link that the mirror made.", "Remove it, or give another folder.")
    if order(version) < order(published):
        raise Refusal(f"The source has {version}, which is older than the published {published}.",
                      f"To go back on purpose, remove the link {current}.")
    if order(version) > order(published) or not current.exists():
        return True
    if (release / SUMS).read_bytes() != (current / "release" / SUMS).read_bytes():
        raise Refusal(f"The source's {version} is not the published {version}, and nothing says which is later.",
                      f"Ask for a new version, or remove the link {current} to take this one.")
    return False


def publish(site: Path, version: str, folder: Path) -> None:
    """All is on the disk before the link moves, so a power cut leaves the old site or the new one."""
    versions, link = folder / "versions", folder / "current.new"

    versions.mkdir(exist_ok=True)
    if (versions / version).exists():
        shutil.rmtree(versions / version)
    site = site.rename(versions / version)
    flush(*site.rglob("*"), site, versions)

    link.unlink(missing_ok=True)
    link.symlink_to(site.relative_to(folder))
    link.replace(folder / "current")
    flush(folder)

    others = [path for path in versions.iterdir() if re.fullmatch(VERSION, path.name) and path != site]
    for path in sorted(others, key=lambda path: order(path.name), reverse=True)[VERSIONS_KEPT - 1:]:
        shutil.rmtree(path)


def update(source: Source, key: Path, folder: Path, site: Path) -> str:
    release = site / "release"

    for name in (SIGNATURE, SUMS):
        save(release / name, source.chunks(name, LIST_SIZE_MAX))
    version = signed_version(release, key)
    if not is_new(version, release, folder / "current"):
        return f"{version} is already published."

    for name, digest in listed_files(release).items():
        if save(release / name, source.chunks(name, FILE_SIZE_MAX)) != digest:
            raise Refusal(f"{name} is not the file that the signed {SUMS} lists.",
                          "A source that is being updated passes the next time. Otherwise, ask the publisher.")
    unpack_page(release / PAGE, site)
    publish(site, version, folder)
    return f"Published {version} at {folder / 'current'}."


def mirror(source: Source, key: Path, folder: Path) -> str:
    incoming = folder / "incoming"

    if not re.fullmatch(r"https?://[^@?#\s]+", source.url):
        raise Refusal("--from is not the URL of a folder.",
                      "Give http:// or https://, the host and the path, with no login and no query.")
    if not shutil.which("minisign"):
        raise Refusal("minisign is not installed.", "Run `apt install minisign`.")
    if not os.access(key, os.R_OK):
        raise Refusal(f"Cannot read the key {key}.", "Give the publisher's minisign.pub, and not from the source.")

    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refusal(f"Another run is at work in {folder}.", "Wait for it, or end it: that is safe at any time.")
        shutil.rmtree(incoming, ignore_errors=True)  # left by a run that was killed
        try:
            return update(source, key, folder, incoming)
        finally:
            shutil.rmtree(incoming, ignore_errors=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="keelmq-mirror", description=__doc__)
    parser.add_argument("--from", dest="url", required=True, help=f"the folder that holds the release's {SUMS}")
    parser.add_argument("--key", type=Path, required=True, metavar="FILE", help="the publisher's minisign.pub")
    parser.add_argument("--to", type=Path, required=True, metavar="FOLDER", help="a folder for the mirror alone")
    parser.add_argument("--timeout", type=float, default=60, metavar="SECONDS",
                        help="how long the source may be silent (default: %(default)s)")
    given = parser.parse_args()

    os.umask(0o022)  # the web server is another user
    try:
        print(mirror(Source(given.url, given.timeout), given.key, given.to))
    except (Refusal, OSError, EOFError, tarfile.TarError) as error:
        sys.exit(f"keelmq-mirror: {error}")


if __name__ == "__main__":
    main()
