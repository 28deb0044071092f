"""Signed configurations, and those that are marked for development."""

import contextlib
import hashlib
import subprocess

import pytest
from cryptography.hazmat.primitives import serialization

from harness import BUILD, GUESTS, SERVE, Broker, keelmq
from harness.admin import Admin

SIGNATURE_SIZE = 64
TRAILER_SIZE = 2 + 32 + SIGNATURE_SIZE


@pytest.fixture
def signed(folder):
    keelmq("key", "create", "signing", "--dir", folder.path)
    keelmq("config", "pack", folder.config, "-o", folder / "signed", "--sign-key", folder / "signing.key")
    return folder / "signed"


def verify(blob, key):
    return keelmq("config", "verify", blob, "--key", key, check=False)


def check_refusal(target, folder, config, reason):
    with contextlib.closing(Broker(target.command(config), folder, ready="^refusing to serve: .*" + reason)) as guest:
        assert guest.wait() == 1


def test_the_signature_is_as_the_manual_says(folder, signed):
    blob = signed.read_bytes()
    content, fingerprint = blob[:-TRAILER_SIZE - 32], blob[-TRAILER_SIZE - 32:-TRAILER_SIZE]
    key = serialization.load_pem_public_key((folder / "signing.pub").read_bytes())
    raw_key = key.public_bytes(serialization.Encoding.Raw, serialization.PublicFormat.Raw)

    assert hashlib.sha256(content).digest() == fingerprint
    key.verify(blob[-SIGNATURE_SIZE:], b"KeelMQ configuration\n" + fingerprint)
    assert verify(signed, folder / "signing.pub").stdout == (
        keelmq("config", "check", folder.config).stdout + f"config: signed by {raw_key.hex()}\n")


def test_verify_names_what_is_wrong(folder, signed):
    keelmq("key", "create", "other", "--dir", folder.path)
    for blob, key, words in ((signed, "other.pub", "must be signed by"), (folder.pack(), "signing.pub", "not signed"),
                             (signed, "server.key", "not Ed25519"), (signed, "missing", "cannot read")):
        result = verify(blob, folder / key)
        assert (result.returncode, result.stdout) == (1, "") and words in result.stderr
    assert keelmq("key", "create", "other", "--dir", folder.path, check=False).returncode == 1


def test_keys_from_openssl_work_in_each_form(folder):
    subprocess.run("openssl genpkey -algorithm ed25519 -out k.pem && openssl pkey -in k.pem -pubout -out p.pem && "
                   "openssl pkey -in k.pem -pubout -outform der -out p.der", shell=True, cwd=folder.path, check=True)
    (folder / "p.txt").write_bytes((folder / "p.pem").read_text().replace("\n", "\r\n").encode("utf-16"))
    keelmq("config", "pack", folder.pack(), "-o", folder / "signed", "--sign-key", folder / "k.pem")
    for key in "k.pem", "p.pem", "p.der", "p.txt":
        assert verify(folder / "signed", folder / key).returncode == 0


@pytest.mark.targets(*GUESTS)
def test_a_kernel_serves_a_signed_blob_and_refuses_a_wrongly_signed_one(target, folder, signed):
    signer = verify(signed, folder / "signing.pub").stdout.split()[-1]
    keelmq("key", "create", "other", "--dir", folder.path)
    with Broker([*target.command(signed), "--", "-append", f"signer={signer}"], folder) as broker:
        broker.connect()
        admin, right_key = Admin(folder), ["--sign-key", folder / "signing.key"]
        folder.configure("limits.login_failures = 20")
        assert "is not signed" in admin.fails("apply")
        assert signer in admin.fails("apply", "--sign-key", folder / "other.key")
        admin("apply", *right_key)
        folder.configure("boot.development = true")
        assert "marked for development" in admin.fails("apply", *right_key)

    blob = signed.read_bytes()
    (folder / "forged").write_bytes(blob[:-1] + bytes([blob[-1] ^ 1]))
    command = [*target.command(signed), "--", "-initrd", folder / "forged"]
    with contextlib.closing(Broker(command, folder, ready="^refusing to serve: .*signature is wrong")) as guest:
        assert guest.wait() == 1


@pytest.mark.targets(*GUESTS)
def test_only_a_development_kernel_takes_a_development_configuration(target, folder):
    folder.configure("boot.development = true")
    check_refusal(target, folder, folder.config, "marked for development")
    with Broker.start(target, folder, arguments=["--kernel", BUILD / f"development-kernel-{target.arch}"]) as broker:
        broker.connect()


def test_serve_takes_a_development_configuration(folder):
    folder.configure("boot.development = true")
    with Broker.start(SERVE, folder) as broker:
        broker.connect()
