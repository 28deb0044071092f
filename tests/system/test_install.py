"""`make install` and the Debian package, with the manual page and completion that they bring."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from harness.folder import BUILD, keelmq
from harness.release import clone, shell, use_as_a_newcomer

# Types a line and a tab into an interactive zsh, and prints what it offers.
ZSH_TAB = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=($1 \$fpath); autoload -U compinit; compinit -u -D; zstyle ':completion:*' verbose no"
zpty -w shell 'show() { local -a m; builtin compadd -O m "$@"; print -l "" "<"${^m}">" }'
zpty -w shell 'compadd() { [[ ${@[1,(i)(-|--)]} == *-(O|A|D)\ * ]] || show "$@"; builtin compadd "$@" }'
zpty -w shell 'finish() { print "<<""END>>" }; comppostfuncs=(finish)'
zpty -w -n shell "$2"$'\t'
zpty -r shell seen '*<<END>>*'
zpty -d shell
print -r -- $seen
"""

BASH_TAB = r"""
source "$1"
compopt() { echo PATHS; }
COMP_WORDS=("${@:2}") COMP_CWORD=$(($# - 2))
_keelmq
printf '%s\n' "${COMPREPLY[@]}"
"""


def package():
    return next(BUILD.glob(f"dist/keelmq_{keelmq('--version').stdout.split()[1]}_*.deb"))


def files_under(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def usr(tmp_path_factory):
    root = tmp_path_factory.mktemp("package")
    shell("dpkg-deb", "--extract", package(), root)
    return root / "usr"


def test_the_unpacked_package_works(usr, tmp_path):
    use_as_a_newcomer(usr / "bin/keelmq", tmp_path / "home")
    assert re.match(r"libc6 \(>= 2\.\d+\)", shell("dpkg-deb", "--field", package(), "Depends"))
    assert "usage: keelmq-mirror" in shell(usr / "bin/keelmq-mirror", "--help")


@pytest.mark.parametrize("variables, expected", [
    ({}, "Git's Name <git@example.invalid>"),
    ({"DEBFULLNAME": "A Name", "DEBEMAIL": "a@example.invalid"}, "A Name <a@example.invalid>"),
    ({"DEBEMAIL": "A Name <a@example.invalid>"}, "A Name <a@example.invalid>"),
    ({"DEB_MAINTAINER": "O'Name <o@example.invalid>"}, "O'Name <o@example.invalid>"),
])
def test_the_maintainer_is_whoever_builds(variables, expected):
    git = {"GIT_CONFIG_COUNT": "2", "GIT_CONFIG_KEY_0": "user.name", "GIT_CONFIG_VALUE_0": "Git's Name",
           "GIT_CONFIG_KEY_1": "user.email", "GIT_CONFIG_VALUE_1": "git@example.invalid"}
    unset = dict.fromkeys(("DEBFULLNAME", "DEBEMAIL", "DEB_MAINTAINER"), "")
    said = shell("make", "-s", "--eval", "who: ; @printenv DEB_MAINTAINER", "who", env=git | unset | variables)
    assert said == f"{expected}\n"


def test_install_gives_the_same_files_and_uninstall_takes_only_those(usr, tmp_path):
    stage = tmp_path / "a stage"
    shell("make", "-s", "install", f"DESTDIR={stage}", "PREFIX=/usr")
    assert files_under(stage / "usr") == files_under(usr)

    (stage / "usr/lib/keelmq/mine.iso").touch()
    shell("make", "-s", "uninstall", f"DESTDIR={stage}", "PREFIX=/usr")
    assert files_under(stage) == {"usr/lib/keelmq/mine.iso"}
    assert not (stage / "usr/share/doc/keelmq").exists()


def test_the_manual_page_has_every_command_and_flag(usr):
    result = subprocess.run(["man", "--warnings", "-l", usr / "share/man/man1/keelmq.1.gz"], capture_output=True,
                            text=True, env=os.environ | {"MANWIDTH": "200", "LC_ALL": "C.UTF-8"}, check=True)
    assert result.stderr == ""
    sections = re.split(r"^   keelmq ", result.stdout, flags=re.MULTILINE)[1:]
    listed = re.sub(r"(?<=\S)  .*", "", keelmq("--help").stdout + keelmq("admin", "--help").stdout)
    commands = [name for name in re.findall(r"^  ([a-z][a-z -]*[a-z])", listed, re.MULTILINE) if name != "admin"]
    assert len(sections) == len(commands) > 50
    for command in commands:
        section = next(section for section in sections if re.match(rf"{command}( [^a-z]|\n)", section))
        for flag in re.findall(r"^  (?:-., )?(--[a-z-]+)", keelmq(*command.split(), "--help").stdout, re.MULTILINE):
            assert flag in section


@pytest.mark.parametrize("name", ["bash", "zsh"])
@pytest.mark.parametrize("line, expected", [
    ("im", "image"),
    ("cert re", "renew retire-ca"),
    ("admin --dir here sessions d", "delete"),
    ("vm fleet --ar", "--arch"),
    ("vm fleet --arch ''", "aarch64 x86_64"),
    ("image build fleet --rel", "--release-key"),
    ("image build fleet -o on", "only.toml"),
    ("config check on", "only.toml"),
])
def test_completion(usr, tmp_path, name, line, expected):
    (tmp_path / "only.toml").touch()
    if name == "bash":
        offered = shell("bash", "-c", BASH_TAB, "-", usr / "share/bash-completion/completions/keelmq", "keelmq",
                        *shlex.split(line), cwd=tmp_path).replace("PATHS", "only.toml").split()
    else:
        seen = shell("zsh", "-c", ZSH_TAB, "-", usr / "share/zsh/vendor-completions", "keelmq " + line.rstrip("'"),
                     cwd=tmp_path)
        offered = re.findall(r"^<([^<>]+)>$", seen, re.MULTILINE)
    assert set(offered) == set(expected.split())


@pytest.mark.matrix
def test_installed_from_a_clone_that_is_then_removed(tmp_path):
    checkout = clone(tmp_path / "checkout")
    shell("make", "-s", "install", f"PREFIX={tmp_path / 'prefix'}", cwd=checkout)
    shutil.rmtree(checkout)
    use_as_a_newcomer(tmp_path / "prefix/bin/keelmq", tmp_path / "home", ("x86_64", "aarch64"))


@pytest.mark.matrix
def test_installed_by_dpkg(tmp_path):
    as_root = [] if os.getuid() == 0 else ["sudo"]
    assert not os.path.exists("/usr/bin/keelmq"), "this test would remove the keelmq that is installed"
    try:
        shell(*as_root, "dpkg", "--install", package())
        use_as_a_newcomer("/usr/bin/keelmq", tmp_path / "home", ("x86_64", "aarch64"))
    finally:
        shell(*as_root, "dpkg", "--purge", "keelmq")
    assert not os.path.exists("/usr/lib/keelmq")
