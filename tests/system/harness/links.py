"""What may lie between TCP and MQTT. A link is anything with a socket's `sendall`, `recv` and `close`."""

import base64
import hashlib
import ipaddress
import os
import socket
import ssl
import struct

WEBSOCKET_GUID = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"  # RFC 6455 1.3
PROXY_SIGNATURE = b"\r\n\r\n\0\r\nQUIT\n"


def receive_some(link):
    """The next bytes, or none once the peer has ended the connection, in whatever way."""
    try:
        return link.recv(1 << 16)
    except (ConnectionError, ssl.SSLError):
        return b""


def receive_until_closed(link):
    return b"".join(iter(lambda: receive_some(link), b""))


def reset(link):
    """Ends a socket's connection with a RST."""
    link.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    link.close()


def proxy_header(address, port=40000):
    """The PROXY v2 header of a TCP connection from `address`."""
    source = ipaddress.ip_address(address)
    body = source.packed + bytes(len(source.packed)) + struct.pack(">HH", port, 1883)
    return PROXY_SIGNATURE + struct.pack(">BBH", 0x21, 0x11 if source.version == 4 else 0x21, len(body)) + body


class Input:
    """Bytes from a link, taken in pieces of a known size."""

    def __init__(self, link):
        self._link = link
        self._held = bytearray()

    def is_empty(self):
        return not self._held

    def take(self, size):
        while len(self._held) < size:
            more = receive_some(self._link)
            if not more:
                raise EOFError("the broker closed the connection")
            self._held += more
        taken = bytes(self._held[:size])
        del self._held[:size]
        return taken


class WebSocket:
    CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10

    def __init__(self, link, subprotocol="mqtt"):
        self._link = link
        self._input = Input(link)
        key = base64.b64encode(os.urandom(16))
        link.sendall(b"GET /mqtt HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                     b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\nSec-WebSocket-Protocol: %s\r\n\r\n"
                     % (key, subprotocol.encode()))
        response = b""
        while not response.endswith(b"\r\n\r\n"):
            response += self._input.take(1)
        status, *lines = response.decode().strip().split("\r\n")
        assert status.startswith("HTTP/1.1 101 ")
        self.headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
        assert base64.b64decode(self.headers["sec-websocket-accept"]) == hashlib.sha1(key + WEBSOCKET_GUID).digest()

    def send_frame(self, opcode, payload, final=True):
        size = len(payload)
        if size < 126:
            length = struct.pack(">B", 0x80 | size)
        elif size < 1 << 16:
            length = struct.pack(">BH", 0x80 | 126, size)
        else:
            length = struct.pack(">BQ", 0x80 | 127, size)
        mask = os.urandom(4)
        masked = int.from_bytes(payload) ^ int.from_bytes((mask * (size // 4 + 1))[:size])
        self._link.sendall(bytes([final << 7 | opcode]) + length + mask + masked.to_bytes(size))

    def receive_frame(self):
        """The opcode and the payload."""
        first, size = self._input.take(2)
        assert size < 0x80, "a server's frame is never masked"
        if size >= 126:
            size = int.from_bytes(self._input.take(2 if size == 126 else 8))
        return first & 0x0F, self._input.take(size)

    def sendall(self, data):
        self.send_frame(self.BINARY, data)

    def recv(self, _):
        opcode, payload = self.receive_frame()
        assert opcode in (self.CONTINUATION, self.BINARY, self.CLOSE)
        return b"" if opcode == self.CLOSE else payload

    def close(self):
        self._link.close()
