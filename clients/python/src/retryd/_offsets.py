"""What a consumer without key order commits.

librdkafka commits, periodically and when it gives a partition up, only the offsets stored here.
"""

from confluent_kafka import Consumer, TopicPartition

from retryd._outbox import Outbox
from retryd._records import Partition, RawRecord


class Offsets:
    def __init__(self, kafka: Consumer, outbox: Outbox) -> None:
        self._kafka = kafka
        self._outbox = outbox
        self._unstored: dict[Partition, int] = {}  # The next offset to handle, until it is stored.
        self._stored: dict[Partition, int] = {}

    def take(self, partitions: list[TopicPartition]) -> set[Partition]:
        """Returns the partitions that must not be read."""
        return set()

    def may_start(self, record: RawRecord) -> bool:
        return True

    def begin(self, record: RawRecord) -> None:
        self._unstored[record.topic, record.partition] = record.offset

    def finish(self, record: RawRecord) -> None:
        """The record was handled or skipped, or its wrapper is in the outbox."""
        self._unstored[record.topic, record.partition] = record.offset + 1

    def update(self) -> None:
        """Stores the offsets that are safe."""
        offsets = []
        for key, next_offset in list(self._unstored.items()):
            unacknowledged = self._outbox.first_offset(key)
            if unacknowledged is None:
                del self._unstored[key]
            safe = next_offset if unacknowledged is None else min(unacknowledged, next_offset)
            if self._stored.get(key) != safe:
                self._stored[key] = safe
                offsets.append(TopicPartition(*key, safe))
        if offsets:
            self._kafka.store_offsets(offsets=offsets)

    def settle(self) -> None:
        self.update()

    def drop(self, key: Partition) -> None:
        self._unstored.pop(key, None)
        self._stored.pop(key, None)
