"""The `keelmq` command, as people use it, under sanitizers."""

import base64
import concurrent.futures
import hashlib
import json
import os
import pty
import re
import resource
import shutil
import signal
import socket
import stat
import subprocess
import termios
import tomllib

import pytest
from cryptography import x509

from harness import BUILD, DEADLINE_S, DEFAULT_TARGETS, GUESTS, ROOT, SERVE, Broker, Folder, Process, await_files

TOOL = BUILD / "asan/keelmq"
SANITIZER_STATUS = 99
ENVIRONMENT = {**os.environ, "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
               "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}", "PASSPHRASE": "sesame"}
STEMS = ("ca", "server", "operator", "service", "device-1")


def run(*arguments, status=0, input="", **options):
    """Standard output; or, for a status other than 0, standard error too."""
    result = subprocess.run([TOOL, *map(str, arguments)], input=input, capture_output=True, text=True,
                            timeout=DEADLINE_S, env=ENVIRONMENT, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + (result.stderr if status else "")


def shell(command, folder):
    return subprocess.run(command, shell=True, cwd=folder, env=ENVIRONMENT, check=True, timeout=DEADLINE_S,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True).stdout


def contents(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def certificate(path):
    return x509.load_pem_x509_certificate(path.read_bytes())


def fingerprint(config, *arguments):
    return re.fullmatch("config: fingerprint ([0-9a-f]{64})\n", run("config", "check", config, *arguments))[1]


def at_terminal(arguments, answers):
    """Types each answer at a prompt, or for None interrupts. Returns the status and all that the terminal showed."""
    keyboard, terminal = pty.openpty()
    modes = termios.tcgetattr(terminal)
    shown = b""
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen([TOOL, *arguments], env=ENVIRONMENT, **streams) as tool:
        try:
            for prompts, answer in enumerate(answers, 1):
                while shown.count(b": ") < prompts:
                    assert await_files(keyboard), shown
                    shown += os.read(keyboard, 4096)
                if answer is None:
                    tool.send_signal(signal.SIGINT)
                else:
                    os.write(keyboard, answer + b"\n")
            status = tool.wait(DEADLINE_S)
        finally:
            tool.kill()
    assert termios.tcgetattr(terminal) == modes
    os.write(terminal, b"<end>")
    while not shown.endswith(b"<end>"):
        shown += os.read(keyboard, 4096)
    os.close(keyboard)
    os.close(terminal)
    return status, shown.decode()


class TestCommandLine:
    def test_version(self):
        assert re.fullmatch(r"keelmq \d+\.\d+\.\d+\n", run("--version"))

    def test_the_manual_has_every_command_and_flag(self):
        introduction, *sections = (ROOT / "docs/tool.md").read_text().split("\n## ")
        commands = re.findall(r"^  ([a-z]+(?: [a-z-]+)?)[ A-Z]+  ", run("--help"), re.MULTILINE)
        assert len(commands) == len(sections)
        for command, section in zip(commands, sections):
            assert section.startswith(f"`keelmq {command}")
            for flag in re.findall(r"^  (?:-., )?(--[a-z-]+)", run(*command.split(), "--help"), re.MULTILINE):
                assert f"`{flag}" in introduction + section

    @pytest.mark.parametrize("words, message", [
        ("", "Usage: keelmq COMMAND"),
        ("config", "config check CONFIG"),
        ("config chek x", "Did you mean `config check`?"),
        ("init", "needs its DIR"),
        ("init a b", "`b` is one word too many"),
        ("init a --host broker.example:8883", "with no port"),
        ("init a --host 10.0.0.256", "DNS name or IP address"),
        ("vm x --cpu 2", "Did you mean `--cpus`?"),
        ("vm x --cpus", "--cpus needs its N"),
        ("vm x --cpus=65", "from 1 to 64"),
        ("vm x --cpus 1 --cpus 2", "given twice"),
        ("vm x --arch riscv", "x86_64 or aarch64"),
        ("serve x --bind localhost", "takes an IP address"),
        ("serve x --bind :: --tap tap0", "exclude each other"),
        ("config pack x", "needs --output FILE"),
        ("config check x --publish a", "--publish needs --as"),
        ("config check x --as a", "either --publish or --subscribe"),
        ("config check x --as a --publish a/#", "no + or #"),
        ("config check x --as role:device --publish a", "--as takes"),
        ("user add a --role operator", "device (default) or service"),
    ])
    def test_wrong_usage_exits_with_2(self, tmp_path, words, message):
        assert message in run(*words.split(), status=2, cwd=tmp_path)
        assert not contents(tmp_path)


class TestCertificates:
    def test_init_makes_private_keys_and_strictly_valid_certificates(self, tmp_path):
        assert "keelmq vm ./keelmq.toml" in run("init", "./", cwd=tmp_path, umask=0)
        assert set(contents(tmp_path)) == {"keelmq.toml", *(stem + end for stem in STEMS for end in (".pem", ".key"))}
        assert {mode(key) for key in tmp_path.glob("*.key")} == {0o600}
        assert len({key.read_bytes() for key in tmp_path.glob("*.key")}) == len(STEMS)

        verify = "openssl verify -x509_strict -CAfile ca.pem -attime $(($(date +%s) - 3600))"
        for name in ("-verify_hostname localhost", "-verify_ip 127.0.0.1", "-verify_ip ::1"):
            shell(f"{verify} -purpose sslserver {name} server.pem", tmp_path)
        shell(f"{verify} -purpose sslclient operator.pem service.pem device-1.pem", tmp_path)
        shell(f"! {verify} -purpose sslserver device-1.pem && ! {verify} -purpose sslclient server.pem", tmp_path)

    def test_init_takes_the_servers_names(self, tmp_path):
        hosts = ["a" * 60 + ".broker.example", "*.example", "192.0.2.1", "2001:db8::1"]
        run("init", tmp_path, *(f"--host={host}" for host in hosts))
        names = certificate(tmp_path / "server.pem").extensions.get_extension_for_class(x509.SubjectAlternativeName)
        assert [str(name.value) for name in names.value] == hosts

    @pytest.mark.parametrize("existing", ["ca.pem", "service.key", "keelmq.toml"])
    def test_init_overwrites_nothing_and_leaves_nothing(self, tmp_path, existing):
        (tmp_path / existing).write_text("mine")
        assert f"{existing} already exists" in run("init", tmp_path, status=1)
        assert contents(tmp_path) == {existing: b"mine"}

    def test_init_leaves_no_folder_when_it_cannot_write(self, tmp_path):
        def limit_file_size():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        assert "cannot write" in run("init", tmp_path / "new", status=1, preexec_fn=limit_file_size)
        assert not contents(tmp_path)

    def test_cert_issue(self, folder):
        run("cert", "issue", "pump:7@site", "--days", 36500, cwd=folder.path)
        issued = certificate(folder / "pump:7@site.pem")
        assert issued.subject.rfc4514_string() == "CN=pump:7@site"
        assert issued.not_valid_after == certificate(folder / "ca.pem").not_valid_after
        assert mode(folder / "pump:7@site.key") == 0o600
        shell("openssl verify -x509_strict -CAfile ca.pem -purpose sslclient ./pump:7@site.pem", folder.path)

    def test_cert_issue_refuses_and_changes_nothing(self, folder):
        before = contents(folder.path)
        for name in ("../up", "a/b", "/a", ".hidden", "-a", "a b", "a\nb", "a+", "#", "a" * 65):
            assert "cannot name a certificate" in run("cert", "issue", "--dir", folder.path, "--", name, status=2)
        assert "ca.pem already exists" in run("cert", "issue", "ca", "--dir", folder.path, status=1)
        assert "keelmq init" in run("cert", "issue", "a", "--dir", folder.path.parent, status=1)
        assert contents(folder.path) == before
        shutil.copy(folder / "server.key", folder / "ca.key")
        assert "not the key of a CA" in run("cert", "issue", "a", "--dir", folder.path, status=1)


class TestUsers:
    @staticmethod
    def passwords_fit(folder, expected):
        users = tomllib.loads(folder.config.read_text(encoding="utf-8-sig"))["user"]
        assert sorted(user["name"] for user in users) == sorted(expected)
        for user in users:
            _, _, iterations, salt, digest = user["password_hash"].split("$")
            assert base64.b64decode(digest) == hashlib.pbkdf2_hmac(
                "sha512", expected[user["name"]].encode(), base64.b64decode(salt), int(iterations))
        return fingerprint(folder.config)

    def test_only_a_hash_is_appended(self, folder):
        before = folder.config.read_text()
        folder.config.chmod(0o640)
        assert "users/bob/#" in run("user", "add", "bob", "--dir", folder.path, input=" pass wörd \r\nmore\n")
        assert folder.config.read_text().startswith(before) and "wörd" not in folder.config.read_text()
        assert mode(folder.config) == 0o640
        assert self.passwords_fit(folder, {"bob": " pass wörd "})

    def test_users_added_at_once_all_stay_and_inject_nothing(self, folder):
        names = ['a" role = "service', "back\\", "[[acl]]", "zoë", "'''", "plain"]
        with concurrent.futures.ThreadPoolExecutor(len(names)) as pool:
            list(pool.map(lambda name: run("user", "add", name, "--dir", folder.path, input=name), names))
        assert self.passwords_fit(folder, {name: name for name in names})

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
    def test_a_linked_file_from_windows_with_no_last_newline(self, folder, encoding):
        (folder / "real.toml").write_bytes(folder.config.read_text().strip().replace("\n", "\r\n").encode(encoding))
        folder.config.unlink()
        folder.config.symlink_to("real.toml")
        run("user", "add", "bob", "--role", "service", cwd=folder.path, input="secret")
        assert folder.config.is_symlink() and folder.config.read_bytes().endswith(b'\r\nrole = "service"\r\n')
        assert self.passwords_fit(folder, {"bob": "secret"})

    def test_refusals_change_nothing(self, folder):
        folder.add_user("bob", "secret")
        before = contents(folder.path)
        for name, password, status, message in [
                ("bob", "x", 1, "already exists"), ("ann", "\n", 1, "is empty"), ("ann", "x" * 1025, 1, "1024 bytes"),
                *((name, "x", 2, "cannot name a user") for name in ("a/b", "+", "#", "a\n[[acl]]", "a ", "a" * 256))]:
            assert message in run("user", "add", name, "--dir", folder.path, input=password, status=status)
        assert contents(folder.path) == before

    def test_a_terminal_shows_no_password_and_is_left_as_it_was(self, folder):
        command = ["user", "add", "bob", "--dir", folder.path]
        assert at_terminal(command, [None])[0] == -signal.SIGINT
        assert "differ" in at_terminal(command, [b"secret", b"secert"])[1]
        status, shown = at_terminal(command, [b"secret", b"secret"])
        assert status == 0 and "Password again" in shown and "secret" not in shown
        assert self.passwords_fit(folder, {"bob": "secret"})


@pytest.fixture(scope="module", params=["ec -pkeyopt ec_paramgen_curve:P-256", "rsa:2048"], ids=["ec", "rsa"])
def clean_files(request, tmp_path_factory):
    """A folder whose server.pem holds a leaf and an intermediate, and its fingerprint."""
    path = tmp_path_factory.mktemp("clean")
    run("init", path)
    new = "openssl req -x509 -nodes -days 100"
    shell(f"""set -e
        {new} -newkey ed25519 -subj /CN=middle -CA ca.pem -CAkey ca.key -keyout middle.key -out middle.pem
        {new} -newkey {request.param} -subj /CN=leaf -CA middle.pem -CAkey middle.key -keyout server.key -out leaf.pem
        cat leaf.pem middle.pem >server.pem""", path)
    return path, fingerprint(path)


PKCS12 = "openssl pkcs12 -export -name mine -inkey server.key -in leaf.pem -certfile middle.pem"
REISSUE = "openssl req -new -key server.key -subj /CN=a | openssl x509 -req -CA ca.pem -CAkey ca.key"
PASS_OUT = "-passout env:PASSPHRASE"

# The files that a command's output replaces, and the command.
SAME_FILES = {
    "traditional": ("server.key", "openssl pkey -in server.key -traditional"),
    "traditional-der": ("server.key", "openssl pkey -in server.key -outform DER"),
    "pkcs8-der": ("server.key", "openssl pkcs8 -topk8 -nocrypt -in server.key -outform DER"),
    "parameters-first": ("server.key", "openssl ecparam -name prime256v1; cat server.key"),
    "encrypted": ("server.key", f"openssl pkey -in server.key -aes256 {PASS_OUT}"),
    "encrypted-der": ("server.key", f"openssl pkcs8 -topk8 -in server.key -outform DER {PASS_OUT}"),
    "encrypted-traditional": ("server.key", f"openssl pkey -in server.key -traditional -des3 {PASS_OUT}"),
    "der": ("ca.pem", "openssl x509 -in ca.pem -outform DER"),
    "text-first": ("ca.pem", "openssl x509 -in ca.pem -text"),
    "trusted": ("ca.pem", "openssl x509 -in ca.pem -addtrust clientAuth"),
    "with-the-ca-key": ("ca.pem", "cat ca.key ca.pem"),
    "reversed-with-root": ("server.pem", "cat ca.pem middle.pem leaf.pem"),
    "run-together": ("server.pem", "tr -d '\\n' <server.pem"),
    "pkcs7": ("server.pem", "openssl crl2pkcs7 -nocrl -certfile server.pem"),
    "one-file": ("server.pem server.key", "cat middle.pem server.key leaf.pem"),
    "bag-attributes": ("server.pem server.key", f"{PKCS12} -passout pass: | openssl pkcs12 -nodes -passin pass:"),
    "pkcs12": ("server.pem server.key", f"{PKCS12} {PASS_OUT}"),
    "pkcs12-open": ("server.pem server.key", f"{PKCS12} -passout pass:"),
    "pkcs12-rc2": ("server.pem server.key", f"{PKCS12} -legacy {PASS_OUT}"),
}

REFUSED_FILES = {
    "an OpenSSH": ("server.key", "sed 's/PRIVATE KEY/OPENSSH &/' server.key"),
    "RSA of 1024 bits": ("server.key", "openssl genrsa 1024"),
    "EC on secp256k1": ("server.key", "openssl ecparam -name secp256k1 -genkey"),
    "does not match the certificate": ("server.key", "cat service.key"),
    "holds 2 private keys": ("server.key", "cat server.key service.key"),
    "It holds: PUBLIC KEY": ("server.key", "openssl pkey -in server.key -pubout"),
    "It holds: CERTIFICATE REQUEST": ("server.pem", "openssl req -new -key server.key -subj /CN=a"),
    "expired on": ("server.pem", f"{REISSUE} -days -1"),
    "weak key or signature": ("server.pem", f"{REISSUE} -days 99 -sha1"),
    "has no END line": ("server.pem", "head -n 3 server.pem"),
    "is not base64": ("server.pem", "sed '2s/./!/' server.pem"),
    "is damaged, or of an unknown type": ("server.pem", "sed 3d server.pem"),
    "neither PEM, DER nor PKCS#12": ("ca.pem", "echo '<html>Not Found</html>'"),
    "is empty": ("ca.pem", "true"),
}


def replace_files(path, names, command):
    shell(f"({command}) >new && for name in {names}; do cp new $name; done", path)


class TestFilesThatPeopleBring:
    @pytest.fixture
    def expected(self, clean_files, tmp_path):
        shutil.copytree(clean_files[0], tmp_path, dirs_exist_ok=True)
        return clean_files[1]

    @pytest.mark.parametrize("form", SAME_FILES)
    def test_keys_and_certificates(self, expected, tmp_path, form):
        replace_files(tmp_path, *SAME_FILES[form])
        assert fingerprint(tmp_path, "--passphrase-env", "PASSPHRASE") == expected

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
    def test_text(self, expected, tmp_path, encoding):
        for file in (tmp_path / name for name in ("keelmq.toml", "server.pem", "server.key", "ca.pem")):
            file.write_bytes(file.read_text().strip().replace("\n", " \t\r\n").encode(encoding))
        assert fingerprint(tmp_path) == expected

    @pytest.mark.parametrize("option", ["-no_public", "-conv_form compressed", "-param_enc explicit"])
    def test_ways_to_write_an_ec_key(self, folder, option):
        expected = fingerprint(folder.config)
        replace_files(folder.path, "server.key", f"openssl ec -in server.key {option}")
        assert fingerprint(folder.config) == expected

    @pytest.mark.parametrize("message", REFUSED_FILES)
    def test_the_cause_is_named(self, folder, message):
        replace_files(folder.path, *REFUSED_FILES[message])
        refusal = run("config", "check", "keelmq.toml", status=1, cwd=folder.path)
        assert re.fullmatch(rf"keelmq.toml:\d+: tls.\w+: .*{message}.*\.\n  [A-Z].*\.\n", refusal)

    @pytest.mark.parametrize("form", ["encrypted", "encrypted-traditional", "pkcs12"])
    def test_passphrases(self, folder, form):
        expected = fingerprint(folder.config)
        replace_files(folder.path, SAME_FILES[form][0], SAME_FILES[form][1].replace(
            "leaf.pem -certfile middle.pem", "server.pem"))
        check = ["config", "check", folder.config]
        assert "is encrypted" in run(*check, status=1)
        (folder / "phrase").write_text("wrong\n")
        assert "passphrase does not open" in run(*check, "--passphrase-file", folder / "phrase", status=1)
        (folder / "phrase").write_bytes(b"sesame\r\n")
        assert fingerprint(folder.config, "--passphrase-file", folder / "phrase") == expected
        status, shown = at_terminal(check, [b"sesame"])
        assert status == 0 and expected in shown and "sesame" not in shown


class TestConfig:
    def test_pack(self, folder):
        blob = folder / "blob"
        for _ in range(2):
            printed = run("config", "pack", folder.config, "-o", blob, umask=0)
        assert mode(blob) == 0o600
        assert printed.split()[-1] == hashlib.sha256(blob.read_bytes()[:-34]).hexdigest() == fingerprint(blob)
        assert "is no packed configuration" in run("config", "pack", blob, "-o", folder / "ca.key", status=1)
        blob.write_bytes(blob.read_bytes()[:-40])
        assert "cut short" in run("config", "check", blob, status=1)

    def test_show_hides_secrets_and_agrees_with_the_schema(self, folder):
        folder.add_user("bob", "secret")
        folder.configure('[[acl]]\nwho = "user:bob"\npublish = [\'a"\\\']')
        shown = tomllib.loads(run("config", "show", folder.config))
        assert shown["tls"]["key"] == shown["user"][0]["password_hash"] == "(hidden)"
        assert shown["acl"][0]["publish"] == ['a"\\']

        def compare(value, schema, name=""):
            if isinstance(value, dict):
                assert set(schema["required"]) <= set(value)
                return sum(compare(value[key], schema["properties"][key], key) for key in value)
            if isinstance(value, list):
                return sum(compare(item, schema["items"]) for item in value)
            if "default" not in schema or name.endswith("port"):
                return 0
            assert value == schema["default"]
            return 1

        assert compare(shown, json.loads(run("config", "schema"))) > 50

    def test_the_manual_is_current(self):
        manual = (ROOT / "docs/configuration.md").read_text()
        assert manual[manual.index("## Keys"):] == run("config", "schema", "--markdown")

    def test_a_message_cannot_carry_terminal_escapes(self, tmp_path):
        (tmp_path / "keelmq.toml").write_text('"\\u001b[2J" = 1\n' + "".join(f"key{n} = 1\n" for n in range(50)))
        refusal = run("config", "check", tmp_path, status=1)
        assert "\x1b" not in refusal and refusal.count("no such key") == 20 and "more faults" in refusal

    @pytest.mark.parametrize("question, status, answer", [
        ("device-1 --publish devices/device-1/a", 0, "(role device) may publish"),
        ("device-1 --subscribe devices/device-2/#", 1, "may not subscribe"),
        ("operator --subscribe $SYS/#", 0, "cert:operator (role operator) may"),
        ("service --subscribe $share/g/secret/a", 1, "rule 2"),
        ("pump-1 --publish pumps/left --client left", 0, "rule 1"),
        ("pump-1 --publish pumps/left --client right", 1, "may not"),
        ("user:bob --publish anything", 0, "(role service)"),
        ("user:bob --publish anything --plain", 1, "(role plain)"),
        ("user:ann --publish a", 1, "there is no user"),
        ("ip:10.0.0.1 --publish lan/a", 0, "rule 3"),
        ("anonymous --publish lan/a", 1, "anonymous (role plain) may not"),
    ])
    def test_check_names_the_rule_that_decides(self, folder, question, status, answer):
        folder.add_user("bob", "secret", "--role", "service")
        folder.configure("""tls.password_login = true
            acl = [{who = "pump-*", publish = "pumps/{client}"}, {who = "service", deny = "secret/#"},
                   {who = "ip:10.0.0.0/8", publish = "lan/#"}]""")
        assert answer in run("config", "check", folder.config, "--as", *question.split(), status=status)


class TestVmWithAStandInForQemu:
    @staticmethod
    def boot(folder, script, *arguments):
        """The stand-in is a shell script. It prints its id and words, and then runs `script`."""
        qemu = folder / "qemu-system-aarch64"
        qemu.write_text(f'#!/bin/sh\nPATH=$REAL_PATH\necho "id $$ words $*"\n{script}\nexec sleep {2 * DEADLINE_S}\n')
        qemu.chmod(0o755 if script else 0o644)
        return Process([TOOL, "vm", folder.config, "--arch", "aarch64", "--kernel", qemu, *arguments],
                       env={**ENVIRONMENT, "PATH": str(folder.path), "REAL_PATH": os.environ["PATH"]})

    @pytest.mark.parametrize("number, status", [(signal.SIGINT, 0), (signal.SIGTERM, 0), (signal.SIGKILL, -9)])
    def test_qemu_never_outlives_the_tool(self, folder, number, status):
        with self.boot(folder, "echo 'info: client \"refusing to serve panic\" came'; echo KEELMQ READY") as tool:
            qemu = os.pidfd_open(int(tool.wait_for(r"^id (\d+)")[1]))
            tool.wait_for("mosquitto_pub")
            tool.popen.send_signal(number)
            assert tool.wait() == status
            assert await_files(qemu)
            os.close(qemu)

    @pytest.mark.parametrize("script, message", [
        ("echo 'refusing to serve: no entropy'", "the kernel has stopped"),
        ("echo 'panic on core 0: oops'", "the kernel has stopped"),
        ("printf 'panic on core 0: oops\\r\\n  at image+0x10\\r\\nKEELMQ HALTED\\r\\n'", "at image+0x10"),
        ("echo 'no such machine' >&2; exit 1", "no such machine"),
        ("", "apt install qemu-system-arm"),
    ])
    def test_a_failure_exits_with_1(self, folder, script, message):
        with self.boot(folder, script) as tool:
            assert tool.wait() == 1 and message in tool.output

    def test_a_busy_port_or_a_missing_kernel_is_named(self, folder):
        assert "cannot find the kernel" in run("vm", folder.config, "--kernel", folder / "none", status=1)
        with socket.create_server(("127.0.0.1", folder.ports["tls"])), self.boot(folder, "true") as tool:
            assert tool.wait() == 1 and f"127.0.0.1:{folder.ports['tls']} (tls.port)" in tool.output

    def test_qemu_gets_the_blob_the_ports_and_the_last_words(self, folder):
        folder.configure('plain = {enabled = true, allow_from = "192.168.0.0/16"}')
        script = 'while [ "$1" != -initrd ]; do shift; done; echo "blob $2 $(sha256sum <"$2")"'
        with self.boot(folder, script, "--", "-name", "--help") as tool:
            words = tool.wait_for("words (.*)")[1]
            assert tool.wait_for(r"blob /proc/self/fd/\d+ (\w+)")[1] == hashlib.sha256(
                folder.pack().read_bytes()).hexdigest()
            tool.wait_for("warning: .* come from 10.0.2.2")
        assert "restrict=on" in words and words.endswith(" -name --help")
        assert re.findall(r"hostfwd=tcp:127.0.0.1:(\d+)-10.0.2.15:\1", words) == [
            str(folder.ports[listener]) for listener in ("tls", "plain")]

    def test_no_commands_are_offered_that_would_fail(self, folder):
        shutil.copy(Folder(folder / "other") / "device-1.pem", folder.path)
        with self.boot(folder, "echo KEELMQ READY; echo next") as tool:
            tool.wait_for("^next")
            assert "mosquitto" not in tool.output


class TestTryingTheBroker:
    @staticmethod
    def paste_the_commands(target, folder):
        with Broker.start(target, folder) as broker:
            assert broker.wait_for("config: fingerprint (.*)")[1] == fingerprint(folder.config)
            shell(broker.wait_for("mosquitto_pub .*")[0], "/")
            assert shell(broker.wait_for("mosquitto_sub .*")[0] + " -C 1", "/").endswith(" Hello, KeelMQ\n")

    @pytest.mark.targets(*DEFAULT_TARGETS)
    def test_the_printed_commands_work(self, target, tmp_path):
        self.paste_the_commands(target, Folder(tmp_path / "it's a $folder, too"))

    def test_they_work_with_a_certificate_for_another_host(self, tmp_path):
        self.paste_the_commands(SERVE, Folder(tmp_path / "broker", init_arguments=["--host", "broker.example"]))

    @pytest.mark.parametrize("network", [
        'mode = "static", address = "192.168.7.1/24"',
        'mode = "static", address = "203.0.113.9/32", gateway = "10.1.1.1"',
        'mode = "auto", address = "192.0.2.2/30", gateway = "192.0.2.1"',
    ])
    def test_they_work_with_a_static_address(self, folder, network):
        folder.configure(f"network = {{{network}}}")
        self.paste_the_commands(GUESTS[0], folder)
