"""TLS as real clients meet it: Python's ssl, `openssl s_client`, and tls_pipe.c for ML-KEM."""

import contextlib
import datetime
import re
import ssl
import subprocess
import time

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from harness import BUILD, DEADLINE_S, SERVE, SMP_GUESTS, Broker, Client, Folder, Process, links, packets
from harness.packets import Type

DAY = datetime.timedelta(days=1)
RECORD_HEADER_SIZE = 5
PEM = serialization.Encoding.PEM

KEY_MAKERS = {
    "p256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "p384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "ed25519": ed25519.Ed25519PrivateKey.generate,
    "rsa": lambda: rsa.generate_private_key(65537, 2048),
}
TLS13_SUITES = ("TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256")
TLS12_SUITES = [f"ECDHE-{key}-{cipher}" for key in ("ECDSA", "RSA")
                for cipher in ("AES128-GCM-SHA256", "AES256-GCM-SHA384", "CHACHA20-POLY1305")]
ESP32_SUITE = "ECDHE-RSA-AES128-GCM-SHA256"

both_versions = pytest.mark.parametrize("tls12", (False, True), ids=("tls13", "tls12"))


def from_now(span):
    return datetime.datetime.now(datetime.timezone.utc) + span


class Authority:
    """Makes what `keelmq cert issue` would not. `chain` is what the holders of its certificates send after them."""

    def __init__(self, folder, certificate, key, chain=b""):
        self.folder, self.certificate, self.key, self.chain = folder, certificate, key, chain

    @classmethod
    def root_of(cls, folder):
        return cls(folder, x509.load_pem_x509_certificate((folder / "ca.pem").read_bytes()),
                   serialization.load_pem_private_key((folder / "ca.key").read_bytes(), None))

    def _sign(self, names, key, extensions, lifetime=365 * DAY):
        subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name) for name in names])
        builder = x509.CertificateBuilder(self.certificate.subject, subject, key.public_key(),
                                          x509.random_serial_number(), from_now(-2 * DAY).replace(tzinfo=None),
                                          from_now(lifetime).replace(tzinfo=None))
        for extension in extensions:
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(self.key, hashes.SHA256())

    def intermediate(self, name):
        key = KEY_MAKERS["p256"]()
        certificate = self._sign([name], key, [x509.BasicConstraints(ca=True, path_length=None)])
        return Authority(self.folder, certificate, key, certificate.public_bytes(PEM) + self.chain)

    def issue(self, name, *more_names, key_type="p256", server=False, **options):
        """Writes NAME.pem and NAME.key."""
        key = KEY_MAKERS[key_type]()
        usage = ExtendedKeyUsageOID.SERVER_AUTH if server else ExtendedKeyUsageOID.CLIENT_AUTH
        extensions = [x509.ExtendedKeyUsage([usage]), x509.SubjectAlternativeName([x509.DNSName("localhost")])]
        certificate = self._sign([name, *more_names], key, extensions, **options)
        (self.folder / f"{name}.pem").write_bytes(certificate.public_bytes(PEM) + self.chain)
        (self.folder / f"{name}.key").write_bytes(
            key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        return certificate

    def write_crl(self, revoked, lifetime):
        """Writes ca.crl."""
        entries = [x509.RevokedCertificateBuilder(each.serial_number, each.not_valid_before).build()
                   for each in revoked]
        builder = x509.CertificateRevocationListBuilder(
            self.certificate.subject, from_now(-2 * DAY).replace(tzinfo=None), from_now(lifetime).replace(tzinfo=None),
            revoked_certificates=entries)
        (self.folder / "ca.crl").write_bytes(builder.sign(self.key, hashes.SHA256()).public_bytes(PEM))


@pytest.fixture(scope="module")
def shared_folder(tmp_path_factory):
    """Everything is turned on, the server is two intermediates below the root, and the CRL is out of date."""
    folder = Folder(tmp_path_factory.mktemp("tls") / "broker")
    root = Authority.root_of(folder)
    plant = root.intermediate("Region").intermediate("Plant")
    closed = root.intermediate("Closed")
    plant.issue("ecdsa-server", server=True)
    plant.issue("rsa-server", server=True, key_type="rsa")
    for key_type in KEY_MAKERS:
        plant.issue(key_type, key_type=key_type)
    closed.issue("orphan")
    root.issue("expired", lifetime=-DAY)
    root.issue("two-names", "operator")
    root.write_crl([root.issue("stolen"), closed.certificate], -DAY)
    stranger = Authority.root_of(Folder(folder.path.parent / "other"))
    Authority(folder, stranger.certificate, stranger.key).issue("stranger")
    folder.add_user("meter", "a password")
    folder.configure("""
        [tls]
        cert = "ecdsa-server.pem"
        key = "ecdsa-server.key"
        second_cert = "rsa-server.pem"
        second_key = "rsa-server.key"
        crl = "ca.crl"
        allow_tls12 = true
        password_login = true
    """)
    return folder


def context_for(broker, identity="device-1", tls12=False, suites=None):
    context = broker.folder.new_tls_context(identity)
    if tls12:
        context.maximum_version = ssl.TLSVersion.TLSv1_2
    if suites:
        context.set_ciphers(suites)
    return context


def assert_served(client, name="device-1", size=40000):
    """The default ACL lets only NAME use this topic."""
    payload = bytes(range(256)) * (size // 256)
    client.subscribe(f"devices/{name}/echo").publish(f"devices/{name}/echo", payload)
    assert client.message().payload == payload


def assert_refused(broker, context, reason, session=None):
    """In TLS 1.3, the client learns of it only after its own side of the handshake."""
    broker.skip_output()
    with pytest.raises(ssl.SSLError, match="ALERT"):
        wrap(broker, context, session).recv(1)
    broker.wait_for(r"tls: refused \S+ .*" + reason)


def wrap(broker, context, session=None):
    return broker.adopt(context.wrap_socket(broker.tcp(), server_hostname="localhost", session=session))


class ProgramLink:
    """A link through a program that carries its input to the broker, and the answers to its output."""

    def __init__(self, command, report):
        self.report = report
        with report.open("wb") as errors:
            self._program = subprocess.Popen(["timeout", str(DEADLINE_S), *map(str, command)], stdin=subprocess.PIPE,
                                             stdout=subprocess.PIPE, stderr=errors)

    def sendall(self, data):
        self._program.stdin.write(data)
        self._program.stdin.flush()

    def recv(self, size):
        return self._program.stdout.read1(size)

    def close(self):
        self._program.terminate()
        with contextlib.suppress(BrokenPipeError):
            self._program.communicate()


def s_client_command(broker, *arguments, identity="device-1"):
    folder = broker.folder
    return ["openssl", "s_client", "-connect", f"{broker.host}:{folder.ports['tls']}", "-CAfile", folder / "ca.pem",
            "-verify_return_error", "-cert", folder / f"{identity}.pem", "-key", folder / f"{identity}.key", *arguments]


@pytest.fixture
def s_client(broker, tmp_path):
    """s_client(*arguments) is connected to the broker. Its link's `report` says what was negotiated."""
    def connect(*arguments):
        command = s_client_command(broker, "-brief", "-nocommands", *arguments)
        return Client(broker.adopt(ProgramLink(command, tmp_path / "report"))).connect()

    return connect


@pytest.mark.parametrize("suite", TLS13_SUITES)
def test_tls13_suite(s_client, suite):
    client = s_client("-ciphersuites", suite)
    assert_served(client)
    assert f"Ciphersuite: {suite}" in client.link.report.read_text()


@pytest.mark.parametrize("suite", TLS12_SUITES)
def test_tls12_suite(broker, suite):
    client = broker.open(context=context_for(broker, tls12=True, suites=suite)).connect()
    assert client.link.cipher()[0] == suite
    assert_served(client)


@pytest.mark.parametrize("offer, chosen", [("X25519", "X25519"), ("P-256:X25519", "prime256v1"),
                                           ("P-384", "secp384r1"), ("P-521:X25519", "X25519")])
def test_group(s_client, offer, chosen):
    client = s_client("-groups", offer)
    assert re.search(f"Temp Key: .*{chosen}", client.link.report.read_text())


def test_post_quantum_group(broker, tmp_path):
    command = [BUILD / "asan/tests/system/tls_pipe", broker.folder.ports["tls"], "X25519MLKEM768",
               *(broker.folder / name for name in ("ca.pem", "device-1.pem", "device-1.key"))]
    client = Client(broker.adopt(ProgramLink(command, tmp_path / "report"))).connect()
    assert_served(client)
    assert client.link.report.read_text() == "group: X25519MLKEM768\n"


@both_versions
@pytest.mark.parametrize("key_type", KEY_MAKERS)
def test_client_key_under_two_intermediates(broker, key_type, tls12):
    assert_served(broker.open(context=context_for(broker, key_type, tls12)).connect(), key_type, size=256)


@pytest.mark.parametrize("signatures, name", [("rsa_pss_rsae_sha256:ecdsa_secp256r1_sha256", "ecdsa-server"),
                                              ("rsa_pss_rsae_sha256", "rsa-server")])
def test_server_sends_the_whole_chain_that_fits(s_client, signatures, name):
    report = s_client("-sigalgs", signatures, "-client_sigalgs", "ecdsa_secp256r1_sha256").link.report.read_text()
    assert re.search(f"Peer certificate: CN ?= ?{name}", report)
    assert "Verification: OK" in report


@both_versions
@pytest.mark.parametrize("identity, reason", [
    ("expired", r"certificate expired expired on \d{4}-"),
    ("stolen", "certificate stolen is revoked"),
    ("orphan", "CA Closed above certificate orphan is revoked"),
    ("stranger", "certificate stranger is signed by a CA .* not in tls.client_ca"),
    ("two-names", "certificate two-names has more than one CN"),
    ("server", "is not valid for client use"),
], ids=lambda value: value.split()[-1])
def test_bad_certificate(broker, identity, reason, tls12):
    assert_refused(broker, context_for(broker, identity, tls12), reason)


@pytest.mark.parametrize("suite", ("ECDHE-RSA-AES128-SHA256", "AES128-GCM-SHA256"))
def test_cbc_and_static_rsa_are_refused_with_the_offer(broker, suite):
    assert_refused(broker, context_for(broker, tls12=True, suites=suite), f"no cipher suite .* offers {suite}$")


def test_plain_mqtt_is_named(broker):
    link = broker.tcp()
    link.sendall(packets.connect(5))
    assert links.receive_until_closed(link) == b""
    broker.wait_for("this is plain MQTT, not TLS")


@both_versions
def test_password_login_without_a_certificate(broker, tls12):
    context = context_for(broker, None, tls12)
    assert broker.open(context=context).try_connect() >= 0x80
    broker.open(context=context).connect(user_name="meter", password="a password").ping()


def test_stale_crl_admits_with_a_warning(broker):
    assert re.search("tls: the CRL of .* expired on .* still applies", broker.output)
    broker.connect("device-1").ping()


@both_versions
def test_small_records_stay_small(s_client, tmp_path, tls12):
    session, trace = tmp_path / "session", tmp_path / "trace"
    for resumption in ("-sess_out", "-sess_in"):
        client = s_client("-maxfraglen", 1024, "-tls1_2" if tls12 else "-tls1_3", resumption, session,
                          "-msg", "-msgfile", trace)
        assert_served(client)
        client.disconnect()
        text = trace.read_text()
        sizes = [int(high + low, 16) for high, low in re.findall(r"<<< .*RecordHeader.*\n +.. 03 03 (..) (..)", text)]
        assert 1024 < max(sizes) <= 1024 + 24  # the tag, and the nonce or the type
        assert (", Certificate\n" in text) == (resumption == "-sess_out")


class MemoryLink:
    """TLS over `socket`, in which the test decides how the first flight is cut and when the last one leaves."""

    def __init__(self, socket, context):
        self.socket = socket
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname="localhost")

    def hello(self):
        with pytest.raises(ssl.SSLWantReadError):
            self._tls.do_handshake()
        return self._outgoing.read()

    def _retry(self, operation, *arguments):
        while True:
            try:
                return operation(*arguments)
            except ssl.SSLWantReadError:
                self.socket.sendall(self._outgoing.read())
                received = self.socket.recv(1 << 16)
                assert received, "the broker closed the connection"
                self._incoming.write(received)

    def seal(self, data):
        """Completes the handshake first, and returns Finished too if that has not left."""
        self._retry(self._tls.write, data)
        return self._outgoing.read()

    def sendall(self, data):
        self.socket.sendall(self.seal(data))

    def recv(self, size):
        return self._retry(self._tls.read, size)


def pieces(data, size):
    return [data[start:start + size] for start in range(0, len(data), size)]


@both_versions
@pytest.mark.parametrize("record_size, segment_size", [(4096, 4096), (4096, 3), (2, 4096), (50, 31)])
def test_split_hello_and_connect_right_behind_finished(broker, record_size, segment_size, tls12):
    link = MemoryLink(broker.tcp(), context_for(broker, tls12=tls12))
    hello = link.hello()
    records = b"".join(hello[:3] + packets.prefixed(piece) for piece in pieces(hello[RECORD_HEADER_SIZE:], record_size))
    for segment in pieces(records, segment_size):
        link.socket.sendall(segment)
    Client(link).connect().ping()


def test_damaged_record_closes_only_its_connection(broker):
    bystander = broker.connect("device-1")
    link = MemoryLink(broker.tcp(), context_for(broker))
    Client(link).connect()
    record = link.seal(packets.frame(Type.PINGREQ))
    link.socket.sendall(record[:-1] + bytes([record[-1] ^ 1]))
    with pytest.raises(ssl.SSLError, match="BAD_RECORD_MAC"):
        link.recv(1)
    bystander.ping()


class Terminal(Process):
    """An s_client that traces each message, and takes input that starts with K or R as a command."""

    def __init__(self, broker, *arguments):
        command = ["stdbuf", "-o0", *s_client_command(broker, "-msg", *arguments)]
        super().__init__(command, stdin=subprocess.PIPE, bufsize=0)
        broker.adopt(self)
        self.wait_for("Verify return code: 0")

    def type(self, data, trace):
        self.popen.stdin.write(data)
        self.wait_for(trace)


def test_key_update(broker):
    """Each round can be read only if both sides got the keys of the round before right."""
    observer = broker.connect().subscribe("devices/device-1/rekeyed")
    terminal = Terminal(broker)
    terminal.type(packets.connect(4), "^ +17$")  # the type of a record of data
    for number in range(3):
        terminal.skip_output()
        terminal.type(b"K\n", ">>> .*KeyUpdate")
        terminal.type(packets.publish(4, "devices/device-1/rekeyed", bytes([number]), qos=1), "<<< .*KeyUpdate")
        assert observer.message().payload == bytes([number])


def test_renegotiation_is_refused(broker):
    Terminal(broker, "-tls1_2").type(b"R\n", "<<< .*fatal no_renegotiation")


def test_abandoned_handshakes(broker):
    """That nothing leaks is checked by the sanitizers when `serve` stops."""
    bystander = broker.connect("device-1")
    hello = MemoryLink(None, context_for(broker)).hello()
    for number in range(500):  # two at a time, which is all that QEMU's forwarded port queues
        cut_short, answered = broker.tcp(), broker.tcp()
        cut_short.sendall(hello[:number % len(hello)])
        answered.sendall(hello)
        assert answered.recv(1)
        for link in (cut_short, answered):
            if number % 2:
                links.reset(link)
            else:
                link.close()
    bystander.ping()
    assert_served(broker.connect("device-1"))


@pytest.mark.targets(SERVE, *SMP_GUESTS)
def test_resumption_on_any_core_until_the_certificate_expires(start, folder):
    broker = start("tls.allow_tls12 = true")
    for tls12 in (False, True):
        context = context_for(broker, tls12=tls12)
        session = Client(wrap(broker, context)).connect().link.session
        for _ in range(12):  # each has another port, and so they are spread over the cores
            client = Client(wrap(broker, context, session)).connect()
            assert client.link.session_reused
            assert_served(client, size=256)

    # On a loaded machine a certificate may expire before its first use; the next one then lives longer.
    for lifetime_s in (2, 8, 32):
        Authority.root_of(folder).issue("brief", lifetime=datetime.timedelta(seconds=lifetime_s))
        context = context_for(broker, "brief")
        with contextlib.suppress(EOFError, OSError):
            session = Client(wrap(broker, context)).connect().link.session
            break
    else:
        pytest.fail("no short-lived certificate was admitted")

    broker.skip_output()
    deadline = time.monotonic() + DEADLINE_S
    with pytest.raises((EOFError, OSError)):
        while time.monotonic() < deadline:
            assert Client(wrap(broker, context, session)).connect().link.session_reused
            time.sleep(0.25)
    broker.wait_for("certificate brief expired on")


def test_defaults_name_each_mismatch_and_a_new_crl_ends_tickets(target, folder):
    root = Authority.root_of(folder)
    root.issue("ed25519-server", server=True, key_type="ed25519")
    lost = root.issue("lost")
    root.write_crl([], 3 * DAY)
    folder.configure('tls = {cert = "ed25519-server.pem", key = "ed25519-server.key", crl = "ca.crl"}')
    with Broker.start(target, folder) as broker:
        broker.wait_for("tls: the CRL of .* expires on ")
        context = context_for(broker, "lost")
        session = Client(wrap(broker, context)).connect().link.session
        assert_refused(broker, context_for(broker, None), "client sent no certificate")
        assert_refused(broker, context_for(broker, tls12=True, suites=ESP32_SUITE), "only TLS 1.2; set tls.allow_tls12")

    root.write_crl([lost], 30 * DAY)
    folder.configure("tls.allow_tls12 = true")
    with Broker.start(target, folder) as broker:
        assert_refused(broker, context, "certificate lost is revoked", session)
        assert_refused(broker, context_for(broker, tls12=True, suites=ESP32_SUITE),
                       f"no RSA certificate is configured .* offers {ESP32_SUITE}$")
