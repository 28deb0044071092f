"""assemble.py VERSION FOLDER FILE...: gathers a release's files, and adds the SBOM, the provenance and SHA256SUMS.

Nothing here may depend on the time, the machine or the folder, since two builds must give the same bytes.
"""

import hashlib
import json
import os
import shutil
import sys
import uuid
from datetime import datetime, timezone
from fnmatch import fnmatch
from pathlib import Path

from components import Component, Origin, components, debian_purl, output, versions

Json = dict[str, object]

# The packages whose programs shape the bytes of a release.
TOOLCHAIN = (
    "clang-19", "libclang-common-19-dev", "lld-19", "llvm-19", "make", "perl", "tcl", "python3", "grub-common",
    "xorriso", "mtools", "tar", "gzip", "dpkg", "dpkg-dev", "liblzma5",
)

# What a publisher chooses. mk/release/release.sh reads them back, to reproduce a release.
PARAMETERS = ("DEB_MAINTAINER", "RELEASE_KEY")


def digest(path: Path) -> str:
    """Of a folder, it is the digest of what sha256sum prints for its files, in the order of their names."""
    return hashlib.sha256(sums(path).encode() if path.is_dir() else path.read_bytes()).hexdigest()


def sums(folder: Path) -> str:
    names = sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
    return "".join(f"{digest(folder / name)}  {name}\n" for name in names)


def describe_part(part: Component) -> Json:
    debian: Json = {
        "supplier": {"name": "Debian"},
        "properties": [{"name": "keelmq:debian-source", "value": f"{part.source}={part.source_version}"}],
    }
    return {
        "type": "library", "bom-ref": part.purl, "name": part.name, "version": part.version,
        "description": part.purpose, "licenses": [{"expression": part.licence}], "purl": part.purl,
        **({} if part.origin is Origin.NPM else debian),
    }


def sbom(version: str, files: list[Path], parts: list[Component]) -> Json:
    date = datetime.fromtimestamp(int(os.environ["SOURCE_DATE_EPOCH"]), timezone.utc)
    contents = {
        file.name: [part.purl for part in parts if any(fnmatch(file.name, name) for name in part.within)]
        for file in files
    }
    return {
        "bomFormat": "CycloneDX", "specVersion": "1.6", "version": 1,
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_OID, "".join(map(digest, files))).urn,
        "metadata": {
            "timestamp": date.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "component": {"type": "operating-system", "bom-ref": "KeelMQ", "name": "keelmq", "version": version,
                          "licenses": [{"expression": "MIT"}]},
        },
        "components": [
            *map(describe_part, parts),
            *({"type": "file", "bom-ref": file.name, "name": file.name,
               "hashes": [{"alg": "SHA-256", "content": digest(file)}]} for file in files),
        ],
        "dependencies": [
            {"ref": "KeelMQ", "dependsOn": list(contents)},
            *({"ref": name, "dependsOn": references} for name, references in contents.items()),
        ],
    }


def toolchain() -> list[Json]:
    typescript = json.loads(Path("node_modules/typescript/package.json").read_text())["version"]
    places = {name: debian_purl(name, versions(name)[0]) for name in TOOLCHAIN}
    places["typescript"] = f"pkg:npm/typescript@{typescript}"
    return [{"name": name, "uri": uri} for name, uri in places.items()]


def provenance(version: str, files: list[Path], parts: list[Component]) -> Json:
    commit, tree = output("git", "rev-parse", "HEAD", "HEAD^{tree}").split()
    inputs: list[Json] = [{"name": "keelmq", "digest": {"gitCommit": commit, "gitTree": tree}}]
    inputs += [
        {"name": part.name if path.is_dir() else path.name, "uri": part.purl, "digest": {"sha256": digest(path)}}
        for part in parts for path in part.inputs
    ]
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": file.name, "digest": {"sha256": digest(file)}} for file in files],
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {
            "buildDefinition": {
                "buildType": "urn:keelmq:make-release:1",
                "externalParameters": {"commit": commit, "version": version,
                                       **{name: os.environ.get(name, "") for name in PARAMETERS}},
                "internalParameters": {"architecture": output("dpkg", "--print-architecture"),
                                       "SOURCE_DATE_EPOCH": int(os.environ["SOURCE_DATE_EPOCH"])},
                "resolvedDependencies": inputs,
            },
            "runDetails": {"builder": {
                "id": "urn:keelmq:holder-of-the-signing-key",
                "builderDependencies": toolchain(),
            }},
        },
    }


def main() -> None:
    version, folder = sys.argv[1], Path(sys.argv[2])
    parts = components()

    for name in ("SHA256SUMS", "SHA256SUMS.minisig"):
        (folder / name).unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    files = sorted(Path(shutil.copyfile(source, folder / Path(source).name)) for source in sys.argv[3:])
    for name, describe in (("sbom.cdx.json", sbom), ("provenance.json", provenance)):
        (folder / name).write_text(json.dumps(describe(version, files, parts), indent=2) + "\n")
        files.append(folder / name)
    (folder / "SHA256SUMS").write_text("".join(f"{digest(file)}  {file.name}\n" for file in sorted(files)))

    for file in (*files, folder / "SHA256SUMS"):
        file.chmod(0o755 if file.name == "keelmq" else 0o644)


if __name__ == "__main__":
    main()
