"""Fails if Debian has a newer version of anything that goes into a release, or if it cannot be asked."""

import subprocess
import sys
import tempfile
from pathlib import Path

from components import Component, Origin, components, output, refuse


def is_older(version: str, other: str) -> bool:
    return subprocess.run(["dpkg", "--compare-versions", version, "lt", other]).returncode == 0


def read_index(state: Path) -> list[str]:
    """Fetches the lists of this system's Debian release and its security updates. Returns apt's options for them."""
    release = output("sh", "-c", ". /etc/os-release && echo $VERSION_CODENAME")
    targets = output("apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)")
    mirrors = dict(line.split()[:2] for line in reversed(targets.splitlines()))
    suites = (release, f"{release}-security")
    for suite in suites:
        if suite not in mirrors:
            refuse(f"apt has no source for {suite}, so the current versions are unknown.", "Add one to its sources.")

    key = "[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
    (state / "sources.list").write_text("".join(f"deb {key} {mirrors[suite]} {suite} main\n" for suite in suites))
    (state / "status").touch()
    for folder in ("lists/partial", "empty"):
        (state / folder).mkdir(parents=True)
    settings = {
        "Dir::Etc::SourceList": state / "sources.list", "Dir::Etc::SourceParts": state / "empty",
        "Dir::State::Lists": state / "lists", "Dir::State::status": state / "status", "Dir::Cache": state,
        "Acquire::Languages": "none", "APT::Sandbox::User": output("id", "-un"),
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]
    output("apt-get", *options, "-qq", "--error-on=any", "update")
    return options


def offered(part: Component, options: list[str]) -> list[str]:
    if part.origin is Origin.DEBIAN_SOURCE:
        return output("mk/release/source.sh", part.name, "offered").split()

    # GRUB's packages for other architectures are not in the lists, but all have one source.
    rows = output("apt-cache", *options, "madison", "grub-common" if part.source == "grub2" else part.name)
    return [row.split("|")[1].strip() for row in rows.splitlines()]


def remedy(part: Component) -> str:
    if part.origin is Origin.DEBIAN_SOURCE:
        return "Run `make refresh-sources`."
    if part.source == "grub2" and not part.inputs[0].is_relative_to("/usr"):
        return f"Remove {part.inputs[0]}, and the build fetches it again."
    return f"Run `apt-get update && apt-get install {part.name}`."


def objection(part: Component, versions: list[str]) -> str:
    newest = part.version
    for version in versions:
        newest = version if is_older(newest, version) else newest
    if not versions:
        return f"Debian lists no {part.name}, so {part.version} may lack fixes.\n  Check apt's sources.\n"
    if newest != part.version:
        return f"{part.name} {part.version} is older than Debian's {newest}.\n  {remedy(part)}\n"
    return ""


def main() -> None:
    with tempfile.TemporaryDirectory() as state:
        options = read_index(Path(state))
        objections = "".join(objection(part, offered(part, options)) for part in components()
                             if part.origin is not Origin.NPM)
    if objections:
        sys.exit(objections.rstrip())
    print("Every dependency is Debian's newest.")


if __name__ == "__main__":
    main()
