"""The host's side of virtio-vsock, as a back end for QEMU's vhost-user-vsock, which needs nothing of the host's kernel.

It follows QEMU's "Vhost-user Protocol" and section 5.10 of virtio 1.2.
"""

import collections
import mmap
import os
import socket
import struct
import threading
import time

from .process import DEADLINE_S

GET_FEATURES, SET_MEM_TABLE, SET_VRING_NUM, SET_VRING_ADDR, GET_VRING_BASE, SET_VRING_CALL = 1, 5, 8, 9, 11, 13
GET_PROTOCOL_FEATURES, GET_CONFIG = 15, 24
VERSION_1, PROTOCOL_FEATURES, PROTOCOL_CONFIG, REPLY_FLAGS = 1 << 32, 1 << 30, 1 << 9, 5

HOST_CID, GUEST_CID, STREAM = 2, 42, 1
REQUEST, RESPONSE, RESET, SHUTDOWN, DATA, CREDIT_UPDATE, CREDIT_REQUEST = range(1, 8)
HEADER = struct.Struct("<QQIIIHHIII")
Packet = collections.namedtuple("Packet", "operation payload")


class Ring:
    size = descriptors = used = available = call = None
    taken = 0


class Vsock:
    """Give `arguments` to a QEMU with `mem_mib` of memory."""

    def __init__(self, folder, mem_mib):
        self._listener = socket.create_server(str(folder / "vsock"), family=socket.AF_UNIX)
        self._regions = []
        self._rings = [Ring(), Ring()]
        self._received = collections.defaultdict(collections.deque)
        self.arguments = ["-object", f"memory-backend-memfd,id=ram,size={mem_mib}M,share=on",
                          "-M", "memory-backend=ram", "-chardev", f"socket,id=vsock,path={folder / 'vsock'}",
                          "-device", "vhost-user-vsock-pci,chardev=vsock"]
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with self._listener, self._listener.accept()[0] as link:
            while (message := socket.recv_fds(link, 12, 8))[0]:
                request, _, size = struct.unpack("<III", message[0])
                reply = self._answer(request, link.recv(size, socket.MSG_WAITALL) if size else b"", message[1])
                if reply:
                    link.sendall(struct.pack("<III", request, REPLY_FLAGS, len(reply)) + reply)

    def _answer(self, request, body, files):
        if request == SET_MEM_TABLE:
            regions = [struct.unpack_from("<4Q", body, 8 + 32 * index) for index in range(len(files))]
            self._regions = [(physical, virtual, memoryview(mmap.mmap(file, offset + size))[offset:])
                             for file, (physical, size, virtual, offset) in zip(files, regions)]
        elif request == SET_VRING_NUM:
            self._rings[body[0]].size = struct.unpack("<II", body)[1]
        elif request == SET_VRING_ADDR:
            ring = self._rings[body[0]]
            ring.descriptors, ring.used, ring.available = (self._at(address, virtual=True)
                                                           for address in struct.unpack_from("<3Q", body, 8))
        elif request == SET_VRING_CALL and files:
            self._rings[body[0]].call = files.pop()
        for file in files:
            os.close(file)
        return {GET_FEATURES: struct.pack("<Q", VERSION_1 | PROTOCOL_FEATURES),
                GET_PROTOCOL_FEATURES: struct.pack("<Q", PROTOCOL_CONFIG),
                GET_CONFIG: body[:12] + struct.pack("<Q", GUEST_CID), GET_VRING_BASE: body}.get(request)

    def _at(self, address, virtual=False):
        return next(region[2][address - region[virtual]:] for region in self._regions
                    if 0 <= address - region[virtual] < len(region[2]))

    def _use(self, ring, data=b""):
        """Writes `data` to the guest's next buffer, and returns what was in it. None if there is no buffer."""
        if ring.available is None or struct.unpack_from("<H", ring.available, 2)[0] == ring.taken:
            return None
        head, = struct.unpack_from("<H", ring.available, 4 + 2 * (ring.taken % ring.size))
        address, size = struct.unpack_from("<QI", ring.descriptors, 16 * head)
        buffer = self._at(address)[:size]
        content = bytes(buffer)
        buffer[:len(data)] = data
        struct.pack_into("<II", ring.used, 4 + 8 * (ring.taken % ring.size), head, len(data))
        ring.taken = (ring.taken + 1) & 0xffff
        ring.used[:4].cast("H")[1] = ring.taken
        os.eventfd_write(ring.call, 1)
        return content

    def _wait_to_use(self, ring, data=b""):
        deadline = time.monotonic() + DEADLINE_S
        while (content := self._use(ring, data)) is None:
            assert time.monotonic() < deadline, "the guest's vsock is silent"
            time.sleep(0.005)
        return content

    def send(self, ports, operation, room, consumed=0, payload=b"", flags=0):
        """`ports` are ours and the guest's."""
        self._wait_to_use(self._rings[0], HEADER.pack(HOST_CID, GUEST_CID, *ports, len(payload), STREAM, operation,
                                                      flags, room, consumed) + payload)

    def receive(self, ports):
        while not self._received[ports]:
            packet = self._wait_to_use(self._rings[1])
            source, target, theirs, ours, size, kind, operation, *_ = HEADER.unpack_from(packet)
            assert (source, target, kind, size) == (GUEST_CID, HOST_CID, STREAM, len(packet) - HEADER.size)
            self._received[ours, theirs].append(Packet(operation, packet[HEADER.size:]))
        return self._received[ports].popleft()
