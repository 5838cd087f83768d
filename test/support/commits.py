"""A group's commits with their metadata, asked of a broker directly.

confluent-kafka reads past the end of a commit's metadata, and returns junk or raises.
"""

import io
import socket
import struct
from typing import NamedTuple

OFFSET_FETCH = 9


class Commit(NamedTuple):
    offset: int
    metadata: str


def ask(address, request):
    """Sends one request, from its API key on, and returns the answer after its correlation id."""
    host, port = address.rsplit(":", 1)
    with socket.create_connection((host, port), 30) as broker, broker.makefile("rb") as answer:
        broker.sendall(struct.pack(">i", len(request)) + request)
        if len(head := answer.read(8)) < 8:
            raise ConnectionError(f"{address} hung up")
        return answer.read(int.from_bytes(head[:4], "big") - 4)


def text(string):
    return struct.pack(">h", len(string)) + string.encode()


def commits(address, group, topic, partitions):
    """A Commit by partition, or nothing if this broker is not the group's coordinator now."""
    request = struct.pack(">hhih", OFFSET_FETCH, 1, 0, -1) + text(group) + struct.pack(">i", 1)
    request += text(topic) + struct.pack(f">i{len(partitions)}i", len(partitions), *partitions)
    answer = io.BytesIO(ask(address, request)[4 + len(text(topic)) + 4 :])
    found = {}
    while head := answer.read(14):
        partition, offset, size = struct.unpack(">iqh", head)
        found[partition] = Commit(offset, answer.read(max(size, 0)).decode())
        if answer.read(2) != b"\0\0":
            return {}
    return found
