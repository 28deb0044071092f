"""A release: what it says of itself, what `make release` refuses, and --release-key beside the real minisign."""

import hashlib
import json
import os
import re
import shutil
import socket
import tarfile
from pathlib import Path

import pytest

from harness.folder import BUILD, ROOT, keelmq
from harness.release import Key, WebServer, clone, mirror, shell, use_as_a_newcomer

FILES = {"template.iso", "kernel-x86_64", "kernel-aarch64", "keelmq", "LICENSE", "THIRD-PARTY.txt", "sbom.cdx.json",
         "provenance.json", "keelmq-web.tar.gz"}
FOLDER_DIGEST = "find . -xtype f -printf '%P\\0' | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum"


def sha256(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    return Key(tmp_path_factory.mktemp("key") / "minisign")


@pytest.fixture(scope="module")
def release(tmp_path_factory, key):
    """Made of what is in build/. `make test-release` runs the whole of `make release`."""
    folder = tmp_path_factory.mktemp("release")
    shell("make", "-s", "release-unsigned", f"RELEASE_FOLDER={folder}", f"RELEASE_KEY={key.line}")
    return folder


@pytest.fixture(scope="module")
def page(release):
    with tarfile.open(release / "keelmq-web.tar.gz") as archive:
        return {file.name.removeprefix("keelmq-web/"): archive.extractfile(file).read()
                for file in archive if file.isreg()}


class TestContents:
    def test_the_sums_cover_every_other_file(self, release):
        checked = set(re.findall(r"^(.+): OK$", shell("sha256sum", "-c", "SHA256SUMS", cwd=release), re.MULTILINE))
        assert checked == {file.name for file in release.iterdir()} - {"SHA256SUMS"}
        assert checked > FILES

    def test_the_sbom_has_the_versions_that_are_in_the_programs(self, release):
        parts = {part["name"]: part for part in json.loads((release / "sbom.cdx.json").read_text())["components"]}
        for name in ("openssl", "musl", "sqlite3"):
            assert (BUILD / f"deps/aarch64/{name}/version").read_text() == f"{name}-{parts[name]['version']}\n"
        for name in ("grub-pc-bin", "grub-efi-amd64-bin", "grub-efi-arm64-bin"):
            assert parts[name]["version"].encode() in (release / "template.iso").read_bytes()
        for name in ("fonts-spleen", "libc6-dev", "seabios", "wasi-libc"):
            assert parts[name]["version"] == shell("dpkg-query", "-W", "-f=${Version}", name)
        gcc = next(part for name, part in parts.items() if name.startswith("libgcc"))
        assert f"GCC: (Debian {gcc['version']})".encode() in (BUILD / "keelmq").read_bytes()
        pinned = json.loads((ROOT / "package.json").read_text())["devDependencies"]
        assert parts["v86"]["purl"] == f"pkg:npm/v86@{pinned['v86']}"
        assert parts["template.iso"]["hashes"][0]["content"] == sha256(release / "template.iso")

    def test_the_licences_are_whole_and_the_source_is_offered(self, release):
        text = (release / "THIRD-PARTY.txt").read_text()
        for words in ("Apache License\n", "Rich Felker", "Frederic Cambus", "Copyright of sqlite3",
                      "Version 3, 29 June 2007", "GCC RUNTIME LIBRARY EXCEPTION", "apt-get source grub2=2.",
                      "apt-get source seabios=1.", "The v86 contributors", "John R. Hauser", "SIL OPEN FONT LICENSE",
                      "Copyright of wasi-libc", "LLVM Exceptions", "GNU LESSER GENERAL PUBLIC LICENSE"):
            assert words in text

    def test_the_page_has_the_publishers_key_and_the_licences(self, release, page, key):
        assert f'key = "{key.line}";\nexport const throwaway = false;' in page["publisher.js"].decode()
        assert page["THIRD-PARTY.txt"] == (release / "THIRD-PARTY.txt").read_bytes()
        assert page["index.html"] == (BUILD / "web/index.html").read_bytes()
        assert not any(name.startswith("release/") for name in page)

    def test_a_mirror_makes_a_site_of_it(self, release, page, key, tmp_path):
        source = Path(shutil.copytree(release, tmp_path / "source"))
        key.sign(source / "SHA256SUMS", "-t", "keelmq-1.2.3 commit 0")
        with WebServer(source) as server:
            mirror(server.url, key, tmp_path / "mirror")
        site = tmp_path / "mirror/current"
        assert {name: (site / name).read_bytes() for name in page} == page
        shell("diff", "--recursive", source, site / "release")

    def test_the_provenance_names_the_commit_the_inputs_and_the_files(self, release):
        statement = json.loads((release / "provenance.json").read_text())
        definition = statement["predicate"]["buildDefinition"]
        inputs = {item["name"]: item["digest"] for item in definition["resolvedDependencies"]}
        assert inputs["keelmq"]["gitCommit"] == shell("git", "rev-parse", "HEAD").strip()
        by_the_manual = shell("sh", "-c", FOLDER_DIGEST, cwd=shell("mk/release/source.sh", "musl").strip())
        assert inputs["musl"]["sha256"] == by_the_manual.split()[0]
        assert {item["name"]: item["digest"]["sha256"] for item in statement["subject"]} == {
            file.name: sha256(file) for file in release.iterdir() if file.name not in ("provenance.json", "SHA256SUMS")}

    def test_nothing_tells_of_this_machine(self, release, page):
        """Nor of when and where its libraries were compiled, which OpenSSL records for those who ask."""
        for name, contents in (page | {file.name: file.read_bytes() for file in release.iterdir()}).items():
            for path in (ROOT, Path.home() / ".cache", release):
                assert f"{path}/".encode() not in contents, name
            assert b"built on: " not in contents and b"/build/deps/" not in contents, name
        for name in ("provenance.json", "sbom.cdx.json"):
            assert f'"{socket.gethostname()}"' not in (release / name).read_text()


class TestMaking:
    @pytest.fixture
    def tree(self, tmp_path):
        """A repository whose whole release is what the command in $KEELMQ_OUT prints."""
        (tmp_path / "file").write_text("1")
        (tmp_path / ".gitignore").write_text("build\nignored\n")
        (tmp_path / "Makefile").write_text("release-check:\n\t$(KEELMQ_CHECK)\nrelease-unsigned:\n"
                                           "\tmkdir -p build/out && $(KEELMQ_OUT) >build/out/SHA256SUMS\n")
        shell("sh", "-c", "git init -q && git add . && "
              "git -c user.name=test -c user.email=test@example.invalid commit -qm Start", cwd=tmp_path)
        return tmp_path

    def script(self, tree, action, key_file="", status=0, typed="", **environment):
        return shell(ROOT / "mk/release/release.sh", action, "build/out", key_file, cwd=tree, status=status,
                     input=typed, env=environment)

    def refusal(self, tree, key_file, **environment):
        refusal = self.script(tree, "sign", key_file, status=1, **environment)
        assert not (tree / "build").exists()
        return refusal

    def test_only_the_commit_is_built_and_the_signature_names_it(self, tree, key):
        (tree / "ignored").touch()
        self.script(tree, "sign", key.secret, KEELMQ_OUT="ls")
        assert set((tree / "build/out/SHA256SUMS").read_text().split()) == {"Makefile", "build", "file"}
        commit = shell("git", "rev-parse", "HEAD", cwd=tree)
        assert f"out commit {commit}" in shell("minisign", "-V", "-p", key.public, "-m", tree / "build/out/SHA256SUMS")

    def test_the_build_is_given_the_public_half_of_the_key(self, tree, key):
        self.script(tree, "sign", key.secret, KEELMQ_OUT="printenv RELEASE_KEY", RELEASE_KEY="another")
        assert (tree / "build/out/SHA256SUMS").read_text() == f"{key.line}\n"

    def test_the_build_is_given_no_settings_that_the_provenance_would_not_name(self, tree, key):
        settings = dict.fromkeys(("CFLAGS_FILE", "CPATH", "SEABIOS", "SOURCE_DATE_EPOCH", "XZ_OPT"), "1")
        self.script(tree, "sign", key.secret, KEELMQ_OUT="env", npm_config_fund="false", **settings)
        given = {line.split("=")[0] for line in (tree / "build/out/SHA256SUMS").read_text().splitlines()}
        assert given & {*settings, "npm_config_fund", "CCACHE_DISABLE"} == {"npm_config_fund", "CCACHE_DISABLE"}

    def test_a_key_with_no_password_signs_on_a_busy_machine(self, tree, key):
        """There minisign, which reads nothing for such a key, may end before anything is written to it."""
        slow_printf = {"BASH_FUNC_printf%%": '() { sleep 0.1; builtin printf "$@"; }'}
        self.script(tree, "sign", key.secret, KEELMQ_OUT="ls", **slow_printf)
        shell("minisign", "-V", "-p", key.public, "-m", tree / "build/out/SHA256SUMS")

    @pytest.mark.matrix
    def test_a_password_is_asked_for_once_and_before_the_build(self, tree, tmp_path_factory):
        secret, public = (tmp_path_factory.mktemp("locked") / name for name in ("key", "pub"))
        shell("minisign", "-G", "-s", secret, "-p", public, input=" a \\b\n" * 2)
        assert "has a password" in self.refusal(tree, secret)
        assert "that is not the password" in self.refusal(tree, secret, typed="wrong\n")
        self.script(tree, "sign", secret, typed=" a \\b\n", KEELMQ_OUT="env", password="exported")
        shell("minisign", "-V", "-p", public, "-m", tree / "build/out/SHA256SUMS")
        assert " a \\b" not in (tree / "build/out/SHA256SUMS").read_text()

    def test_a_published_release_is_built_again_with_its_own_parameters(self, tree, tmp_path_factory):
        published = tmp_path_factory.mktemp("published")
        (published / "SHA256SUMS").write_text("their key\ntheir name\n")

        def compare(commit, status):
            parameters = {"commit": commit, "RELEASE_KEY": "their key", "DEB_MAINTAINER": "their name"}
            (published / "provenance.json").write_text(
                json.dumps({"predicate": {"buildDefinition": {"externalParameters": parameters}}}))
            return self.script(tree, "compare", published, status, SAME_LIBRARIES="1", TMPDIR=str(published.parent),
                               KEELMQ_OUT=f"cp {published}/*.json build/out && printenv RELEASE_KEY DEB_MAINTAINER")

        commit = shell("git", "rev-parse", "HEAD", cwd=tree).strip()
        assert "does not give the release's commit" in self.script(tree, "compare", published, status=1)
        assert "git checkout 0123" in compare("0123", status=1)
        assert "bit-identical" in compare(commit, status=0)
        (published / "SHA256SUMS").write_text("altered\n")
        assert "builds differ" in compare(commit, status=1)

    def test_a_failed_check_of_versions_stops_it(self, tree, key):
        assert "release-check" in self.refusal(tree, key.secret, KEELMQ_CHECK="false", KEELMQ_OUT="ls")

    @pytest.mark.parametrize("contents, status", [("cat file", 0), ("pwd", 1), ("umask", 1), ("date +%z", 1)])
    def test_the_comparison_sees_what_leaks_into_a_build(self, tree, tmp_path_factory, contents, status):
        said = self.script(tree, "compare", status=status, KEELMQ_OUT=contents, SAME_LIBRARIES="1",
                           TMPDIR=str(tmp_path_factory.mktemp("work")))
        assert ("builds differ" if status else "bit-identical") in said

    @pytest.mark.parametrize("name", ["file", "untracked"])
    def test_a_dirty_tree_is_refused(self, tree, key, name):
        (tree / name).write_text("2")
        assert re.search(f"differs from its last commit:\n.. {name}\n", self.refusal(tree, key.secret))

    def test_anything_but_a_secret_key_is_refused(self, tree, key):
        assert "give MINISIGN_KEY=FILE" in self.refusal(tree, "")
        assert "cannot read absent.key" in self.refusal(tree, "absent.key")
        assert "not a secret key" in self.refusal(tree, key.public)


class TestVersions:
    def check_against(self, tmp_path, answers, status):
        """Stands in for apt, whose lists have version 0 of everything that `answers` does not name."""
        programs = {
            "apt-get": '. /etc/os-release; case "$*" in'
                       ' *"(RELEASE) "*) printf "%s file:/none\\n" $VERSION_CODENAME{,-security} ;;'
                       ' indextargets*) echo "file:/none $VERSION_CODENAME" ;; esac',
            "apt-cache": f'case ${{*: -1}} in {answers} *) v=0 ;; esac; case "$*" in *madison*) echo "x | $v | y" ;;'
                         ' *) printf "Version: %s\\n" $v 3.5 1.2 3.46 ;; esac',
        }
        for name, script in programs.items():
            (tmp_path / name).write_text(f"#!/bin/bash\n{script}\n")
            (tmp_path / name).chmod(0o755)
        (tmp_path / "cache/grub").mkdir(parents=True)
        environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "KEELMQ_CACHE": str(tmp_path / "cache"),
                       "CC": "clang-19", "FONT_FOLDER": "/usr/share/consolefonts"}
        for name in ("openssl", "musl", "sqlite3"):
            environment[f"KEELMQ_SOURCE_{name.upper()}"] = shell("mk/release/source.sh", name).strip()
        for platform in ("i386-pc", "x86_64-efi", "arm64-efi"):
            (tmp_path / "cache/grub" / platform).symlink_to(shell("mk/iso/grub.sh", platform).strip())
        return shell("/usr/bin/python3", "-B", "mk/release/currency.py", env=environment, status=status)

    def test_a_dependency_that_debian_has_fixed_is_refused(self, tmp_path):
        refusal = self.check_against(tmp_path, "openssl) v=3.5.100-1 ;; grub-common) v=9.0-1 ;;", status=1)
        assert re.findall(r"^(\S+) \S+ is older than Debian's (\S+)\.$", refusal, re.MULTILINE) == [
            ("openssl", "3.5.100-1"), ("grub-pc-bin", "9.0-1"), ("grub-efi-amd64-bin", "9.0-1"),
            ("grub-efi-arm64-bin", "9.0-1")]
        assert "make refresh-sources" in refusal

    def test_so_is_one_that_only_the_page_has(self, tmp_path):
        assert "apt-get install seabios" in self.check_against(tmp_path, "seabios) v=9.0-1 ;;", status=1)

    def test_but_not_dependencies_that_are_current(self, tmp_path):
        assert "Every dependency is Debian's newest" in self.check_against(tmp_path, "", status=0)


class TestChecking:
    @pytest.fixture
    def download(self, release, key, tmp_path):
        for name in ("template.iso", "SHA256SUMS"):
            shutil.copy(release / name, tmp_path)
        key.sign(tmp_path / "SHA256SUMS")
        return tmp_path

    def build(self, folder, download, public, name="template.iso"):
        result = keelmq("image", "build", folder.path, "-o", download / "out.iso", "--template", download / name,
                        "--release-key", public, check=False)
        assert (download / "out.iso").exists() == (result.returncode == 0)
        return result

    @pytest.mark.parametrize("flags", [[], ["-l"]], ids=["prehashed", "legacy"])
    def test_what_minisign_signed_is_used(self, shared_folder, download, key, flags):
        key.sign(download / "SHA256SUMS", *flags)
        (download / "template.iso").rename(download / "template (1).iso")
        result = self.build(shared_folder, download, key.public, "template (1).iso")
        assert result.returncode == 0, result.stderr
        key_id = key.public.read_text().split()[5].zfill(16)
        assert f"is template.iso of a release that key {key_id} signed: signed for a test" in result.stderr

    def test_the_key_may_be_given_as_a_word(self, shared_folder, download, key):
        assert self.build(shared_folder, download, key.line).returncode == 0

    @pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
    def test_key_and_signature_may_be_saved_by_windows(self, shared_folder, download, key, encoding):
        for file in (Path(shutil.copy(key.public, download)), download / "SHA256SUMS.minisig"):
            file.write_text(file.read_text() + "\n", encoding=encoding, newline="\r\n")
        assert self.build(shared_folder, download, download / key.public.name).returncode == 0

    @pytest.mark.parametrize("name, old, new, message", [
        ("template.iso", b"KEELMQ", b"KEELMX", "template.iso: its digest is not in the signed SHA256SUMS"),
        ("SHA256SUMS", b"LICENSE", b"LICENCE", "SHA256SUMS: it is not the file that was signed"),
        ("SHA256SUMS", b"\n", b"\r\n", "line ends or encoding seem to have been changed"),
        ("SHA256SUMS.minisig", b"a test", b"a jest", "trusted comment of its signature has been changed"),
        ("SHA256SUMS.minisig", b"untrusted", b"<html>", "minisig: it is not a minisign signature"),
    ])
    def test_a_changed_file_is_refused(self, shared_folder, download, key, name, old, new, message):
        (download / name).write_bytes((download / name).read_bytes().replace(old, new))
        assert message in self.build(shared_folder, download, key.public).stderr
        if name != "template.iso":
            shell("sh", "-c", f"! minisign -V -p {key.public} -m SHA256SUMS", cwd=download)

    def test_the_wrong_key_or_no_signature_is_refused(self, shared_folder, download, key):
        assert "and the key given is" in self.build(shared_folder, download, Key(download / "other").public).stderr
        assert "secret key, not the public one" in self.build(shared_folder, download, key.secret).stderr
        (download / "SHA256SUMS.minisig").unlink()
        assert "beside the ISO" in self.build(shared_folder, download, key.public).stderr

    def test_disk_update_checks_before_it_writes(self, download, key):
        keelmq("disk", "create", download / "disk", "--size", "128M")
        changed = (download / "disk").stat().st_mtime_ns
        with open(download / "template.iso", "ab") as iso:
            iso.write(b"\0")
        result = keelmq("disk", "update", download / "disk", "--iso", download / "template.iso",
                        "--release-key", key.public, check=False)
        assert result.returncode == 1 and "its digest is not in" in result.stderr
        assert (download / "disk").stat().st_mtime_ns == changed


@pytest.mark.matrix
def test_make_release_gives_a_folder_that_works_by_itself(tmp_path, key, folder):
    checkout = clone(tmp_path / "checkout")
    built = shell("make", "-s", "release", f"MINISIGN_KEY={key.secret}", cwd=checkout).split()[-1]
    commit = shell("git", "rev-parse", "HEAD", cwd=checkout).strip()
    release = Path(shutil.move(checkout / built, tmp_path))
    shutil.rmtree(checkout)

    assert f"commit {commit}" in shell("minisign", "-V", "-p", key.public, "-m", "SHA256SUMS", cwd=release)
    shell("sha256sum", "--check", "--strict", "SHA256SUMS", cwd=release)
    assert f"commit {commit}" in shell(release / "keelmq", "image", "build", folder.path, "-o", tmp_path / "out.iso",
                                       "--release-key", key.public)
    use_as_a_newcomer(release / "keelmq", tmp_path / "home", ("x86_64", "aarch64"))
    with WebServer(release) as server:
        mirror(server.url, key, tmp_path / "mirror")
    assert key.line in (tmp_path / "mirror/current/publisher.js").read_text()
