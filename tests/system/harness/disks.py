"""Disk files, read and damaged as docs/disk-format.md describes them. Nothing here shares code with the store."""

import errno
import hashlib
import json
import lzma
import os
import struct

from .folder import keelmq

MIB = 1 << 20
SUPERBLOCK_SIZE = 4096
SUPERBLOCK_STRIDE = MIB // 2
VERSION_OFFSET = 8
BACKUP_TIME_OFFSETS = (88, 112)
FIXED_CHUNKS = 7
REGIONS = ("database", "wal", "backup A", "backup B")  # the start of a stripe; the rest of it is telemetry
WORD = (1 << 64) - 1


def _siphash13(data):
    """With a key of zeros, of data that fills whole words."""
    state = list(struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes"))

    def mix():
        for a, b, bits, swaps in ((0, 1, 13, True), (2, 3, 16, False), (0, 3, 21, False), (2, 1, 17, True)):
            state[a] = state[a] + state[b] & WORD
            state[b] = (state[b] << bits & WORD | state[b] >> 64 - bits) ^ state[a]
            if swaps:
                state[a] = state[a] << 32 & WORD | state[a] >> 32

    for word, in struct.iter_unpack("<Q", data + bytes(7) + bytes([len(data) & 0xFF])):
        state[3] ^= word
        mix()
        state[0] ^= word
    state[2] ^= 0xFF
    for _ in range(3):
        mix()
    return state[0] ^ state[1] ^ state[2] ^ state[3]


class Disk:
    """One of KeelMQ's, or any other file. Its methods that run the tool need it to be out of use."""

    def __init__(self, path):
        self.path = path
        self.layout = None

    def __str__(self):
        return str(self.path)

    @classmethod
    def create(cls, path, size="128M", *arguments):
        keelmq("disk", "create", path, "--size", size, *arguments)
        disk = cls(path)
        disk.info()
        return disk

    @classmethod
    def unpack(cls, archive, path):
        with lzma.open(archive) as packed, path.open("xb") as file:
            while piece := packed.read(MIB):
                if piece == bytes(MIB):
                    file.seek(MIB, os.SEEK_CUR)
                else:
                    file.write(piece)
            file.truncate()
        return cls(path)

    def info(self):
        self.layout = json.loads(keelmq("disk", "info", self, "--json").stdout)
        return self.layout

    def verify(self):
        keelmq("disk", "verify", self)

    def telemetry(self, *arguments):
        lines = keelmq("disk", "export", self, "--format", "jsonl", *arguments).stdout.split("\n")
        return [json.loads(line) for line in lines[:-1]]

    def read(self, offset, size):
        with self.path.open("rb") as file:
            return os.pread(file.fileno(), size, offset)

    def write(self, offset, data):
        with self.path.open("r+b") as file:
            os.pwrite(file.fileno(), data, offset)

    def flip(self, offset):
        self.write(offset, bytes([self.read(offset, 1)[0] ^ 1]))

    def chunks(self):
        """The offset and contents of each MiB that is not all zeros."""
        offset = 0
        with self.path.open("rb") as file:
            while True:
                try:
                    offset = os.lseek(file.fileno(), offset, os.SEEK_DATA) // MIB * MIB
                except OSError as error:
                    assert error.errno == errno.ENXIO
                    return
                if (chunk := os.pread(file.fileno(), MIB, offset)) != bytes(MIB):
                    yield offset, chunk
                offset += MIB

    def digest(self):
        return self.path.stat().st_size, [(offset, hashlib.sha256(chunk).digest()) for offset, chunk in self.chunks()]

    def find(self, region, needle):
        """The position on the disk of the first `needle` in a region."""
        first_stripe = self.layout["partition_offset_bytes"] + FIXED_CHUNKS * MIB
        stripe = REGIONS + ("telemetry",) * self.layout["telemetry_shares"]
        for offset, chunk in self.chunks():
            if offset >= first_stripe and stripe[(offset - first_stripe) // MIB % len(stripe)] == region:
                if needle in chunk:
                    return offset + chunk.index(needle)
        raise AssertionError(f"the {region} region has no {needle}")

    def superblock_offsets(self):
        return [self.layout["partition_offset_bytes"] + copy * SUPERBLOCK_STRIDE for copy in range(2)]

    def last_backup_time(self):
        """In seconds since 1970. It works while the disk is in use."""
        return max(int.from_bytes(self.read(start + offset, 8), "little")
                   for start in self.superblock_offsets() for offset in BACKUP_TIME_OFFSETS)

    def set_version(self, version):
        for offset in self.superblock_offsets():
            self.write(offset + VERSION_OFFSET, struct.pack("<I", version))
            checksum = _siphash13(self.read(offset, SUPERBLOCK_SIZE - 8))
            self.write(offset + SUPERBLOCK_SIZE - 8, struct.pack("<Q", checksum))
