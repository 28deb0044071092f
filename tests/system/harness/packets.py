"""MQTT packets as a client writes and reads them. A version is a protocol level: 3 is MQTT 3.1, and 4 is 3.1.1."""

import enum
import io
import uuid
from dataclasses import dataclass, field

VERSIONS = (3, 4, 5)

Type = enum.IntEnum("Type", "CONNECT CONNACK PUBLISH PUBACK PUBREC PUBREL PUBCOMP SUBSCRIBE SUBACK UNSUBSCRIBE "
                            "UNSUBACK PINGREQ PINGRESP DISCONNECT AUTH")


class Reason(enum.IntEnum):
    SUCCESS = 0x00
    NO_MATCHING_SUBSCRIBERS = 0x10
    UNSPECIFIED_ERROR = 0x80
    MALFORMED_PACKET = 0x81
    PROTOCOL_ERROR = 0x82
    UNSUPPORTED_VERSION = 0x84
    BAD_USER_NAME_OR_PASSWORD = 0x86
    NOT_AUTHORIZED = 0x87
    BANNED = 0x8A
    BAD_AUTHENTICATION_METHOD = 0x8C
    KEEP_ALIVE_TIMEOUT = 0x8D
    SESSION_TAKEN_OVER = 0x8E
    TOPIC_FILTER_INVALID = 0x8F
    TOPIC_NAME_INVALID = 0x90
    RECEIVE_MAXIMUM_EXCEEDED = 0x93
    TOPIC_ALIAS_INVALID = 0x94
    PACKET_TOO_LARGE = 0x95
    QUOTA_EXCEEDED = 0x97


# Identifier and form (MQTT 5, 2.2.2.2). A number is the size of an integer, in bytes.
PROPERTIES = {
    "payload_format": (0x01, 1), "message_expiry": (0x02, 4), "content_type": (0x03, "text"),
    "response_topic": (0x08, "text"), "correlation_data": (0x09, "binary"), "subscription_id": (0x0B, "varint"),
    "session_expiry": (0x11, 4), "assigned_client_id": (0x12, "text"), "server_keep_alive": (0x13, 2),
    "authentication_method": (0x15, "text"), "authentication_data": (0x16, "binary"),
    "request_problem_information": (0x17, 1), "will_delay": (0x18, 4), "request_response_information": (0x19, 1),
    "response_information": (0x1A, "text"), "server_reference": (0x1C, "text"), "reason_string": (0x1F, "text"),
    "receive_maximum": (0x21, 2), "topic_alias_maximum": (0x22, 2), "topic_alias": (0x23, 2),
    "maximum_qos": (0x24, 1), "retain_available": (0x25, 1), "user": (0x26, "pair"),
    "maximum_packet_size": (0x27, 4), "wildcards_available": (0x28, 1), "subscription_ids_available": (0x29, 1),
    "shared_subscriptions_available": (0x2A, 1),
}
PROPERTY_NAMES = {identifier: name for name, (identifier, _) in PROPERTIES.items()}
REPEATABLE = ("subscription_id", "user")  # read as lists


@dataclass
class Packet:
    """Any packet from the broker, or a will."""

    type: Type
    topic: str = ""
    payload: bytes = b""  # of a SUBACK or UNSUBACK: the reason codes
    qos: int = 0
    retain: bool = False
    dup: bool = False
    id: int = 0
    reason: int = 0
    session_present: bool = False
    properties: dict = field(default_factory=dict)


def will(topic, payload, qos=0, retain=False, **properties):
    return Packet(Type.PUBLISH, topic, payload, qos, retain, properties=properties)


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def prefixed(value):
    data = value.encode() if isinstance(value, str) else value
    return len(data).to_bytes(2) + data


def frame(kind, body=b"", flags=0):
    return bytes([kind << 4 | flags]) + varint(len(body)) + body


def _write_value(form, value):
    if form == "pair":
        return prefixed(value[0]) + prefixed(value[1])
    if form == "varint":
        return varint(value)
    return value.to_bytes(form) if isinstance(form, int) else prefixed(value)


def _write_properties(version, properties):
    if version < 5:
        return b""
    data = b"".join(bytes([PROPERTIES[name][0]]) + _write_value(PROPERTIES[name][1], value)
                    for name, values in properties.items()
                    for value in (values if isinstance(values, list) else [values]))
    return varint(len(data)) + data


def connect(version, client_id=None, clean=True, keep_alive_s=0, will=None, user_name=None, password=None,
            bridge=False, **properties):
    """Without a client id, it has one that no other client has."""
    flags = clean << 1
    payload = prefixed(uuid.uuid4().hex[:20] if client_id is None else client_id)
    if will:
        flags |= 0x04 | will.qos << 3 | will.retain << 5
        payload += _write_properties(version, will.properties) + prefixed(will.topic) + prefixed(will.payload)
    for flag, value in ((0x80, user_name), (0x40, password)):
        if value is not None:
            flags |= flag
            payload += prefixed(value)
    header = prefixed("MQIsdp" if version == 3 else "MQTT") + bytes([bridge << 7 | version, flags])
    return frame(Type.CONNECT, header + keep_alive_s.to_bytes(2) + _write_properties(version, properties) + payload)


def publish(version, topic, payload=b"", qos=0, retain=False, id=1, **properties):
    body = prefixed(topic) + (id.to_bytes(2) if qos else b"") + _write_properties(version, properties) + payload
    return frame(Type.PUBLISH, body, qos << 1 | retain)


def acknowledgement(kind, id):
    return frame(kind, id.to_bytes(2), 2 if kind == Type.PUBREL else 0)


def subscribe(version, filters, options=0, id=1, **properties):
    entries = b"".join(prefixed(each) + bytes([options]) for each in filters)
    return frame(Type.SUBSCRIBE, id.to_bytes(2) + _write_properties(version, properties) + entries, 2)


def unsubscribe(version, filters, id=1):
    entries = b"".join(map(prefixed, filters))
    return frame(Type.UNSUBSCRIBE, id.to_bytes(2) + _write_properties(version, {}) + entries, 2)


def read_varint(read):
    byte, = read(1)
    return byte if byte < 0x80 else byte & 0x7F | read_varint(read) << 7


def _read_value(body, form):
    if form == "pair":
        return _read_value(body, "text"), _read_value(body, "text")
    if form == "text":
        return _read_value(body, "binary").decode()
    if form == "varint":
        return read_varint(body.read)
    size = _read_value(body, 2) if form == "binary" else form
    data = body.read(size)
    assert len(data) == size, "the packet ends within a field"
    return data if form == "binary" else int.from_bytes(data)


def _read_properties(body):
    properties = {}
    end = read_varint(body.read) + body.tell()
    while body.tell() < end:
        name = PROPERTY_NAMES[read_varint(body.read)]
        value = _read_value(body, PROPERTIES[name][1])
        if name in REPEATABLE:
            properties.setdefault(name, []).append(value)
        else:
            assert name not in properties
            properties[name] = value
    assert body.tell() == end
    return properties


def parse(version, first_byte, data):
    packet = Packet(Type(first_byte >> 4))
    body = io.BytesIO(data)
    has_payload = packet.type in (Type.PUBLISH, Type.SUBACK, Type.UNSUBACK)

    if packet.type == Type.PUBLISH:
        packet.dup, packet.qos, packet.retain = bool(first_byte & 8), first_byte >> 1 & 3, bool(first_byte & 1)
        packet.topic = _read_value(body, "text")
    else:
        assert first_byte & 0x0F == (2 if packet.type == Type.PUBREL else 0)
    if packet.type == Type.CONNACK:
        packet.session_present = bool(_read_value(body, 1))
    if packet.qos or Type.PUBACK <= packet.type <= Type.UNSUBACK:
        packet.id = _read_value(body, 2)
    if packet.type == Type.CONNACK or (version == 5 and not has_payload and body.tell() < len(data)):
        packet.reason = _read_value(body, 1)
    if version == 5 and (has_payload or body.tell() < len(data)):
        packet.properties = _read_properties(body)
    packet.payload = body.read()
    assert has_payload or not packet.payload
    return packet
