"""Records of the sources that were read and may not start yet: for the pace, or for their table.

Pausing a partition throws away what librdkafka has fetched, so a short wait happens here instead.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from confluent_kafka import Message

from retryd._records import Partition, RawRecord

MAX_RECORDS = 500
MAX_BYTES = 1024 * 1024


@dataclass
class _Queue:
    records: deque[tuple[Message, RawRecord]] = field(default_factory=deque)
    size_bytes: int = 0


class Backlog:
    def __init__(self) -> None:
        self.queues: dict[Partition, _Queue] = {}  # None is empty. The first has the next turn.
        self.full: set[Partition] = set()  # Have reached a limit, and not been empty since.

    def add(self, message: Message, record: RawRecord) -> None:
        key = record.topic, record.partition
        queue = self.queues.setdefault(key, _Queue())
        queue.records.append((message, record))
        queue.size_bytes += _size_bytes(record)
        if len(queue.records) >= MAX_RECORDS or queue.size_bytes >= MAX_BYTES:
            self.full.add(key)

    def take(self, may_start: Callable[[RawRecord], bool]) -> tuple[Message, RawRecord] | None:
        """The first record of some partition. They take turns."""
        key = next((key for key, q in self.queues.items() if may_start(q.records[0][1])), None)
        if key is None:
            return None
        queue = self.queues.pop(key)
        message, record = queue.records.popleft()
        queue.size_bytes -= _size_bytes(record)
        if queue.records:
            self.queues[key] = queue
        else:
            self.full.discard(key)
        return message, record

    def drop(self, key: Partition) -> None:
        self.queues.pop(key, None)
        self.full.discard(key)


def _size_bytes(record: RawRecord) -> int:
    parts = (record.key, record.value, *(value for _, value in record.headers))
    return sum(len(part) for part in parts if part)
