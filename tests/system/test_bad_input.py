"""What is refused, and that the refusal touches no other connection."""

import datetime
import random
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from harness import Folder, links, packets
from harness.packets import Reason, Type

GARBAGE = random.Random(2).randbytes(3000)

BAD_PACKETS = {
    "length of five bytes": (b"\x30\xff\xff\xff\xff\x01", Reason.MALFORMED_PACKET),
    "reserved type": (b"\x00\x00", Reason.MALFORMED_PACKET),
    "QoS 3": (packets.frame(Type.PUBLISH, b"\0\1a\0\1\0", flags=6), Reason.MALFORMED_PACKET),
    "topic past the end": (packets.frame(Type.PUBLISH, b"\0\x09a"), Reason.MALFORMED_PACKET),
    "topic not UTF-8": (packets.publish(5, b"\xc0\x80"), Reason.MALFORMED_PACKET),
    "wildcard in a topic": (packets.publish(5, "a/#"), Reason.TOPIC_NAME_INVALID),
    "packet id 0": (packets.publish(5, "a", qos=1, id=0), Reason.PROTOCOL_ERROR),
    "no filter": (packets.subscribe(5, []), Reason.PROTOCOL_ERROR),
    "second CONNECT": (packets.connect(5, "again"), Reason.PROTOCOL_ERROR),
}


@pytest.fixture(autouse=True)
def bystander(broker):
    client = broker.connect().subscribe("bystander")
    yield
    broker.connect().publish("bystander", b"still served")
    assert client.message().payload == b"still served"


def expect_refusal(broker, context, logged):
    # With TLS 1.3 the client finishes first, so it learns of the refusal when it next reads or writes.
    with pytest.raises((EOFError, ssl.SSLError, ConnectionError)):
        broker.open(context=context).try_connect()
    broker.wait_for(f"tls: refused {broker.target.client_address}:.*{logged}")


def test_no_certificate(broker):
    expect_refusal(broker, broker.folder.tls_context(None), "no certificate")


def test_certificate_from_another_authority(broker, tmp_path):
    other = Folder(tmp_path / "other")
    context = broker.folder.new_tls_context(None)
    context.load_cert_chain(other / "operator.pem", other / "operator.key")
    expect_refusal(broker, context, "not in tls.client_ca")


def test_expired_certificate(broker):
    folder = broker.folder
    valid = x509.load_pem_x509_certificate((folder / "device-1.pem").read_bytes())
    authority_key = serialization.load_pem_private_key((folder / "ca.key").read_bytes(), None)
    expired = x509.CertificateBuilder(valid.issuer, valid.subject, valid.public_key(), x509.random_serial_number(),
                                      datetime.datetime(2020, 1, 1), datetime.datetime(2021, 1, 1),
                                      list(valid.extensions)).sign(authority_key, hashes.SHA256())
    (folder / "expired.pem").write_bytes(expired.public_bytes(serialization.Encoding.PEM))
    context = folder.new_tls_context(None)
    context.load_cert_chain(folder / "expired.pem", folder / "device-1.key")
    expect_refusal(broker, context, "expired")


def test_server_certificate_is_no_client_certificate(broker):
    expect_refusal(broker, broker.folder.tls_context("server"), "not valid for client use")


@pytest.mark.parametrize("data", (GARBAGE, packets.connect(4, "forgot-tls")), ids=("garbage", "mqtt"))
def test_something_else_instead_of_tls(broker, data):
    link = broker.tcp()
    link.sendall(data)
    links.receive_until_closed(link)
    broker.wait_for("tls: refused")


def test_forged_record(broker):
    client = broker.connect()
    with open(client.link.fileno(), "wb", closefd=False) as below_tls:
        below_tls.write(b"\x17\x03\x03\x00\x40" + GARBAGE[:0x40])
    assert client.until_closed() == []
    broker.wait_for("tls: closed .*record")


def test_garbage_instead_of_connect(broker):
    client = broker.open()
    client.send(b"\xee" + GARBAGE)
    assert client.until_closed() == []
    broker.wait_for("refused .*not an MQTT CONNECT")


def test_unknown_protocol_level(broker):
    client = broker.open(version=4)
    client.send(packets.connect(4).replace(b"MQTT\x04", b"MQTT\x02"))
    assert [(packet.type, packet.reason) for packet in client.until_closed()] == [(Type.CONNACK, 1)]


def test_unknown_authentication_method(broker):
    client = broker.open()
    assert client.try_connect(authentication_method="SCRAM-SHA-1") == Reason.BAD_AUTHENTICATION_METHOD
    assert client.until_closed() == []


@pytest.mark.parametrize("name", BAD_PACKETS)
def test_bad_packet(broker, name):
    data, reason = BAD_PACKETS[name]
    client = broker.connect()
    client.send(data)
    client.expect_disconnect(reason)
