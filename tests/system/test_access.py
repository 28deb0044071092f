"""Changing who gets in while the broker runs: apply, revocation, the allowlist and live accounts."""

import os
import shutil
import ssl
import subprocess
import tomllib

import pytest

from harness import GUESTS, SERVE, SMP_GUESTS, Broker, Client, Folder, keelmq, packets
from harness.admin import Admin
from harness.disks import MIB, Disk
from harness.folder import free_port
from harness.operator import Operator
from harness.packets import Reason

PLAIN = """
[plain]
enabled = true
allow_from = ["127.0.0.0/8", "10.0.2.0/24"]
"""

END = b"end"


class Machine:
    """An image and a disk. The image stays as it is when the folder changes."""

    def __init__(self, target, folder, tmp_path):
        self.target = target
        self.folder = folder
        self.image = tmp_path / "image.blob"
        self.disk = Disk.create(tmp_path / "disk")
        self.broker = None

    def build_image(self):
        shutil.copy(self.folder.pack(), self.image)

    def boot(self):
        if not self.image.exists():
            self.build_image()
        self.broker = Broker([*self.target.command(self.image), "--disk", self.disk], self.folder, target=self.target)
        return self.broker

    def cut_power(self):
        self.broker.kill()
        self.broker.close_clients()
        self.broker = None

    def damage_access_state(self, copy):
        self.disk.flip(self.disk.layout["partition_offset_bytes"] + (1 + 2 * copy) * MIB + 30)


@pytest.fixture
def machine(target, folder, tmp_path):
    machine = Machine(target, folder, tmp_path)
    yield machine
    if machine.broker:
        machine.broker.__exit__()


@pytest.fixture(scope="module")
def shared_folder(target, tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("shared") / "broker", PLAIN)
    folder.add_user("ann", "configured")
    return folder


@pytest.fixture
def shared(broker, shared_folder):
    """The shared broker's folder. Its configuration is put back afterwards."""
    text = shared_folder.config.read_text()
    yield shared_folder
    shared_folder.config.write_text(text)
    apply(shared_folder)


def in_folder(folder, *words, **options):
    if words[0] == "admin":
        return Admin(folder)(*words[1:], **options)
    return keelmq(*words, "--dir", folder.path, **options)


def apply(folder, settings=""):
    folder.configure(settings)
    return in_folder(folder, "admin", "apply").stdout


def fingerprint_of(config):
    return keelmq("config", "check", config).stdout.split("fingerprint ")[1].split()[0]


def handshake(broker, context, session=None):
    return Client(broker.adopt(context.wrap_socket(broker.tcp(), server_hostname="localhost", session=session)))


def connect_afresh(broker, identity, **fields):
    """With the files as they are now."""
    return handshake(broker, broker.folder.new_tls_context(identity)).connect(**fields)


def assert_tls_refuses(broker, context, alert, session=None):
    with pytest.raises(ssl.SSLError, match=alert):
        handshake(broker, context, session).link.recv(1)


def log_in(broker, name, password):
    client = broker.open(listener="plain")
    return client, client.try_connect(user_name=name, password=password)


def wills_seen(watcher):
    """The sentinel of an earlier call may come again after a power cut."""
    sentinel = END + os.urandom(8)
    watcher.publish("devices/end/will", sentinel)
    return [message.payload for message in watcher.messages_before(sentinel) if not message.payload.startswith(END)]


@pytest.mark.targets(SERVE, *SMP_GUESTS)
def test_the_server_certificate_and_the_ca_are_rotated_under_connected_clients(machine, folder):
    folder.issue("forgotten")
    broker = machine.boot()
    forgotten_context = folder.new_tls_context("forgotten")
    forgotten = handshake(broker, forgotten_context).connect()
    old_certificate = forgotten.link.getpeercert()

    in_folder(folder, "cert", "renew", "server")
    apply(folder)
    resumed = handshake(broker, forgotten_context, forgotten.link.session).connect()
    assert resumed.link.session_reused
    renewed = connect_afresh(broker, "device-1").link.getpeercert()
    assert renewed["serialNumber"] != old_certificate["serialNumber"]
    assert renewed["subjectAltName"] == old_certificate["subjectAltName"]

    in_folder(folder, "cert", "new-ca")
    apply(folder)
    assert "cert renew server" in in_folder(folder, "cert", "retire-ca", check=False).stderr
    for name in ("device-1", "operator", "server"):
        in_folder(folder, "cert", "renew", name)
    moved = connect_afresh(broker, "device-1", client_id="moved").subscribe("devices/device-1/#", qos=1)
    forgotten_context.load_verify_locations(folder / "ca.pem")
    apply(folder)
    forgotten.ping()

    in_folder(folder, "cert", "retire-ca")
    apply(folder)
    forgotten.expect_disconnect(Reason.NOT_AUTHORIZED)
    assert_tls_refuses(broker, forgotten_context, "UNKNOWN_CA", resumed.link.session)
    moved.publish("devices/device-1/a", b"still here")
    assert moved.message().payload == b"still here"

    applied = fingerprint_of(folder.config)
    broker.wait_for(f"^config: fingerprint {applied}")
    machine.cut_power()
    broker = machine.boot()
    assert Operator(broker).run("status")["fingerprint"] == applied != fingerprint_of(machine.image)
    assert_tls_refuses(broker, forgotten_context, "UNKNOWN_CA")


def test_a_revocation_closes_silences_and_outlasts_a_power_cut_and_a_restored_database(machine, folder, tmp_path):
    for name in ("stolen", "asleep"):
        folder.issue(name)
    keelmq("disk", "export", machine.disk, "-o", tmp_path / "before.sqlite")
    broker = machine.boot()
    watcher = broker.connect(clean=False, client_id="w", session_expiry=1000).subscribe("devices/+/will", qos=1)
    contexts = {name: folder.new_tls_context(name) for name in ("device-1", "stolen", "asleep")}

    def connect(name, **properties):
        will = packets.will(f"devices/{name}/will", name.encode(), qos=1, **properties)
        return handshake(broker, contexts[name]).connect(client_id=name, will=will, session_expiry=1000)

    by_name, by_certificate = connect("device-1"), connect("stolen")
    connect("asleep", will_delay=500).close()
    tickets = {"device-1": by_name.link.session, "stolen": by_certificate.link.session}
    unfinished = handshake(broker, contexts["stolen"])

    operator = Operator(broker)
    result = operator.run("revoke device-1")
    assert (result["durable"], result["closed"]) == (True, 1)
    by_name.expect_disconnect(Reason.NOT_AUTHORIZED)
    by_certificate.ping()
    in_folder(folder, "admin", "revoke", folder / "stolen.pem")
    by_certificate.expect_disconnect(Reason.NOT_AUTHORIZED)
    assert unfinished.try_connect() == Reason.NOT_AUTHORIZED
    operator.run("revoke asleep")

    def assert_refused():
        assert handshake(broker, contexts["device-1"], tickets["device-1"]).try_connect() == Reason.NOT_AUTHORIZED
        assert_tls_refuses(broker, contexts["stolen"], "CERTIFICATE_REVOKED", tickets["stolen"])

    assert_refused()
    assert wills_seen(watcher) == []
    machine.cut_power()
    machine.damage_access_state(0)
    broker = machine.boot()
    assert_refused()
    assert wills_seen(broker.connect(clean=False, client_id="w", session_expiry=1000)) == []

    machine.cut_power()
    machine.damage_access_state(1)
    keelmq("disk", "import", machine.disk, "-i", tmp_path / "before.sqlite", "--replace")
    broker = machine.boot()
    assert_refused()
    operator = Operator(broker)
    assert [(row["name"], row["what"]) for row in operator.rows("revocations")] == [
        ("cert:asleep", "name"), ("cert:stolen", "certificate"), ("cert:device-1", "name")]
    operator.run("unrevoke device-1")
    in_folder(folder, "cert", "renew", "stolen")
    for name in ("device-1", "stolen"):
        connect_afresh(broker, name)


def test_a_lock_out_rolls_back_by_the_timer_and_by_a_power_cut(machine, folder, tmp_path):
    folder.configure("admin.rollback_s = 2")
    broker = machine.boot()
    original = fingerprint_of(machine.image)
    shutil.copy(Folder(tmp_path / "other") / "ca.pem", folder / "other-ca.pem")
    folder.configure('tls.client_ca = "other-ca.pem"')
    operator = broker.connect("operator")
    operator.publish("$SYS/admin/request", b"1 apply\n\n" + folder.pack().read_bytes(), qos=0)
    broker.wait_for(f"^config: fingerprint {fingerprint_of(folder.config)}")
    broker.wait_for(f"Rolled back to configuration {original}")
    assert Operator(broker).run("status")["fingerprint"] == original

    machine.cut_power()
    folder.configure('tls.client_ca = "ca.pem"\nadmin.rollback_s = 3600')
    machine.build_image()
    broker = machine.boot()
    folder.configure('roles.operators = ["service"]')
    result = in_folder(folder, "admin", "apply", check=False)
    assert result.returncode == 1 and "NOT confirmed" in result.stderr
    successor = Operator(broker, "service")
    assert successor.ask("revoke operator")["error"] == "on_trial"
    assert successor.run("revoke device-1")["durable"]
    machine.cut_power()
    broker = machine.boot()
    assert Operator(broker).run("status")["fingerprint"] == fingerprint_of(machine.image)
    assert broker.open("device-1").try_connect() == Reason.NOT_AUTHORIZED


@pytest.mark.targets(*GUESTS)
def test_an_address_that_locks_the_operator_out_at_boot_rolls_back_and_nothing_else_does(machine, folder):
    broker = machine.boot()
    in_folder(folder, "cert", "crl", "--add", folder / "service.pem")
    folder.configure("""tls.crl = "crl.pem"
                        admin.rollback_s = 1
                        network = {mode = "static", address = "10.0.2.99/24"}""")
    admin = Admin(folder, "--host", f"127.0.0.1:{folder.ports['tls']}")  # or it would dial the folder's address
    assert "Within 10 s of that reboot" in admin("apply").stdout
    admin("reboot")
    for line in ("the new address or port is on trial", "the keys that need a boot are rolled back", "^KEELMQ READY"):
        broker.skip_past(line)
    assert Operator(broker).run("status")["fingerprint"] == fingerprint_of(folder.config)
    assert_tls_refuses(broker, folder.new_tls_context("service"), "CERTIFICATE_REVOKED")


@pytest.mark.targets(SERVE)
def test_a_new_port_is_kept_only_once_an_operator_has_come_by_it(machine, folder):
    old, new = folder.ports["tls"], free_port()

    def boot(port):
        if machine.broker:
            machine.cut_power()
        folder.ports["tls"] = port
        return machine.boot()

    def apply_port(port, by):
        folder.ports["tls"] = port
        folder.configure("")
        in_folder(folder, "admin", "apply", "--host", f"127.0.0.1:{by}")

    boot(old)
    apply_port(new, by=old)
    boot(new).connect("device-1")
    Operator(boot(old)).run("revoke device-1")
    Operator(boot(old)).run("status")

    apply_port(new, by=old)
    Operator(boot(new)).run("status")
    machine.broker.wait_for("so it is kept")
    assert boot(new).open("device-1").try_connect() == Reason.NOT_AUTHORIZED

    apply_port(old, by=new)  # which is the image's configuration again
    boot(old).connect()
    boot(new).connect()


def test_the_allowlist_and_live_accounts(machine, folder):
    folder.configure(PLAIN)
    for name in ("ann", "bob"):
        folder.add_user(name, f"{name}'s password")
    broker = machine.boot()
    operator = Operator(broker)
    device, service = broker.connect("device-1"), broker.connect("service")
    (ann, _), (bob, _) = log_in(broker, "ann", "ann's password"), log_in(broker, "bob", "bob's password")

    assert operator.run("allow service user:ann user:bob user:cy service")["changed"] == 4
    apply(folder, 'registry.mode = "allowlist"')
    device.expect_disconnect(Reason.NOT_AUTHORIZED)
    assert broker.open("device-1").try_connect() == Reason.NOT_AUTHORIZED
    broker.wait_for("cert:device-1: it is not on the allowlist")
    rows = {row["name"]: row for row in operator.rows("registry")}
    assert rows["cert:device-1"]["first_seen"] and not rows["cert:device-1"]["allowed"] and rows["user:ann"]["allowed"]

    for name in ("cy", "bob"):
        in_folder(folder, "admin", "accounts", "add", name, input="a new password\n")
    bob.expect_disconnect(Reason.NOT_AUTHORIZED)
    ann.ping()
    assert operator.run("account-remove ann")["closed"] == 1
    ann.expect_disconnect(Reason.NOT_AUTHORIZED)
    cy, reason = log_in(broker, "cy", "a new password")
    assert reason == Reason.SUCCESS
    operator.run("disallow user:cy")
    cy.expect_disconnect(Reason.NOT_AUTHORIZED)
    service.ping()

    machine.cut_power()
    broker = machine.boot()
    assert log_in(broker, "ann", "ann's password")[1] == Reason.BAD_USER_NAME_OR_PASSWORD
    assert log_in(broker, "bob", "a new password")[1] == Reason.SUCCESS
    assert log_in(broker, "cy", "a new password")[1] == Reason.NOT_AUTHORIZED


def test_a_live_account_yields_when_the_configuration_changes_that_user(broker, shared):
    for name in ("ann", "bob"):
        assert "NOT DURABLE" in in_folder(shared, "admin", "accounts", "add", name, input="live\n").stdout
    ann, _ = log_in(broker, "ann", "live")
    apply(shared, "limits.login_failures = 20")
    ann.ping()
    old_hash = tomllib.loads(shared.config.read_text())["user"][0]["password_hash"]
    shared.config.write_text(shared.config.read_text().replace(f'"{old_hash}"', f'"{old_hash}"\nrole = "service"'))
    apply(shared)
    ann.expect_disconnect(Reason.NOT_AUTHORIZED)
    assert Operator(broker).rows("accounts") == [{"name": "ann", "role": "service", "from": "configuration"},
                                                 {"name": "bob", "role": "device", "from": "live"}]


def test_a_new_acl_crl_role_or_network_touches_only_those_it_is_about(broker, shared):
    for name in ("promoted", "lost"):
        shared.issue(name)
    apply(shared, 'plain.auth = "ip"')
    service = broker.connect()
    device = broker.connect("device-1").subscribe("devices/device-1/#", qos=1)
    absent = {"client_id": "absent", "clean": False, "session_expiry": 1000}
    broker.connect("device-1", **absent).subscribe("devices/device-1/+", qos=1).disconnect()
    losers = [broker.connect("promoted"), broker.connect("lost"), broker.connect(listener="plain")]
    service.publish("devices/device-1/secret", b"queued")
    assert device.message().payload == b"queued"

    in_folder(shared, "cert", "crl", "--add", shared / "lost.pem")
    apply(shared, """tls.crl = "crl.pem"
                     roles.services = ["service", "promoted"]
                     plain.allow_from = ["192.0.2.0/24"]
                     acl = [{who = "role:device", deny = ["devices/+/secret"]}]""")
    for client in losers:
        client.expect_disconnect(Reason.NOT_AUTHORIZED)
    service.publish("devices/device-1/secret", b"denied")
    service.publish("devices/device-1/open", END)
    assert device.messages_before(END) == broker.connect("device-1", **absent).messages_before(END) == []
    broker.connect("promoted").publish("anywhere")


def test_guards_change_nothing(broker, shared):
    operator = Operator(broker)
    original = shared.pack().read_bytes()
    certificates = {name: ssl.PEM_cert_to_DER_cert((shared / f"{name}.pem").read_text()) for name in ("operator", "ca")}

    def refusal(line, attachment=b""):
        result = operator.ask(line, attachment=attachment)
        return result["error"], result["message"]

    def changed(settings):
        text = shared.config.read_text()
        shared.configure(settings)
        blob = shared.pack().read_bytes()
        shared.config.write_text(text)
        return blob

    for line, attachment, error, words in [
        ("revoke operator", b"", "refused", "cannot revoke itself"),
        ("revoke-cert", certificates["operator"], "refused", "cannot revoke itself"),
        ("revoke-cert", certificates["ca"], "invalid", "tls.client_ca"),
        ("revoke-cert", b"junk", "invalid", "cannot be read"),
        ("revoke ann", b"", "usage", "user: or cert:"),
        ("allow device-1 ip:10.0.0.0/8", b"", "usage", "one IP address"),
        ("account-add eve operator", b"", "usage", "Only a certificate"),
        ("account-add eve device", b"plain text", "invalid", "hash"),
        ("account-remove eve", b"", "not_found", "no account"),
        ("apply", b"", "invalid", "no configuration"),
        ("apply", original[:-40], "invalid", "cut short"),
        ("apply", changed("roles.operators = []"), "refused", "lock every operator out"),
        ("apply", changed('acl = [{who = "*", deny = ["$SYS/#"]}]'), "refused", "lock every operator out"),
        ("apply", changed("limits.max_packet_bytes = 1000"), "refused", "max_packet_bytes"),
        ("apply", changed(f"roles.services = {[f'{n:0250}' for n in range(8500)]}"), "full", "there is room for"),
        ("rollback", b"", "not_found", "no configuration is on trial"),
    ]:
        found, message = refusal(line, attachment)
        assert found == error and words in message, message
    assert operator.run("registry device-1")["allowed"] == 0

    result = operator.run("apply", attachment=changed("storage.scrub_kib_per_s = 1\nnetwork.mtu = 1400"))
    assert (result["needs_reboot"], result["needs_image"]) == (["storage.scrub_kib_per_s"], ["network.mtu"])
    assert refusal(f"confirm {result['fingerprint']}")[0] == "refused"
    assert refusal("account-remove ann")[0] == refusal("apply", original)[0] == "on_trial"
    device = broker.connect("device-1")
    operator.run("revoke device-1")
    device.expect_disconnect(Reason.NOT_AUTHORIZED)
    operator.run("rollback")
    assert "no longer revoked" in operator.run("unrevoke device-1")["message"]
    assert Operator(broker).ask(f"confirm {result['fingerprint']}")["error"] == "not_found"
    assert operator.run("status")["fingerprint"] == fingerprint_of(shared.config)


def test_a_new_image_wins_and_lost_state_admits_only_operators(machine, folder, tmp_path):
    broker = machine.boot()
    Operator(broker).run("revoke device-1")
    assert "plain.enabled" in apply(folder, PLAIN + 'auth = "anonymous"')
    machine.cut_power()
    keelmq("disk", "migrate", machine.disk, "-o", tmp_path / "copy", "--write")
    machine.disk.path = tmp_path / "copy"
    assert machine.disk.info()["access_used_bytes"] > len(folder.pack().read_bytes())
    broker = machine.boot()
    assert "serves MQTT without TLS" in broker.output
    if machine.target == SERVE:  # `keelmq vm` forwards only the image's ports
        broker.connect(listener="plain")

    machine.cut_power()
    folder.configure("limits.login_failures = 20")
    machine.build_image()
    broker = machine.boot()
    assert Operator(broker).run("status")["fingerprint"] == fingerprint_of(machine.image)
    assert broker.open("device-1").try_connect() == Reason.NOT_AUTHORIZED

    machine.cut_power()
    for copy in range(2):
        machine.damage_access_state(copy)
    assert "access state is damaged" in keelmq("disk", "verify", machine.disk, check=False).stderr
    for _ in range(2):
        broker = machine.boot()
        broker.wait_for("ONLY OPERATORS ARE ADMITTED")
        assert broker.open("service").try_connect() == Reason.NOT_AUTHORIZED
        Operator(broker).run("revoke device-1")
        machine.cut_power()
    broker = machine.boot()
    Operator(broker).run("reopen")
    broker.connect("service")
    assert broker.open("device-1").try_connect() == Reason.NOT_AUTHORIZED


def test_the_cert_commands_refuse_mistakes_and_make_a_crl_that_openssl_obeys(folder, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()}

    before = contents()
    for words, complaint in [
        (["renew", "ca"], "holds only a CA"),
        (["renew", "nobody"], "cannot find"),
        (["renew", "device-1", "--host", "example.com"], "names no hosts"),
        (["retire-ca"], "only one CA"),
        (["crl", "--add", folder / "ca.pem"], "no certificate from a CA"),
        (["crl", "--add", Folder(tmp_path / "other") / "device-1.pem"], "no certificate from a CA"),
    ]:
        result = in_folder(folder, "cert", *words, check=False)
        assert result.returncode == 1 and complaint in result.stderr
    assert contents() == before

    in_folder(folder, "cert", "crl", "--add", folder / "service.pem")
    in_folder(folder, "cert", "new-ca")
    in_folder(folder, "cert", "renew", "device-1")
    in_folder(folder, "cert", "crl", "--add", folder / "retired/device-1-1.pem")
    assert (folder / "retired/ca-1.key").read_bytes() == before[folder / "ca.key"]
    for name, is_revoked in {"service": True, "retired/device-1-1": True, "device-1": False, "operator": False}.items():
        command = ["openssl", "verify", "-crl_check", "-CAfile", "ca.pem", "-CRLfile", "crl.pem", f"{name}.pem"]
        result = subprocess.run(command, cwd=folder.path, capture_output=True, text=True)
        assert ("certificate revoked" in result.stderr, result.returncode != 0) == (is_revoked, is_revoked)
