"""The partitions that a consumer owns: where each starts, which are paused, and giving them up."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition

from retryd._backlog import Backlog
from retryd._observe import log
from retryd._offsets import Offsets
from retryd._outbox import Outbox
from retryd._pairs import Pairs
from retryd._records import Partition, RawRecord

SETTLE_TIMEOUT_S = 10
QUERY_TIMEOUT_S = 60
_LATEST = ("largest", "latest", "end")


class Assignment:
    """commits_of(kafka) makes the part that knows what may be committed."""

    def __init__(
        self,
        config: Mapping[str, Any],
        own_topics: set[str],
        outbox: Outbox,
        commits_of: Callable[[Consumer], Offsets | Pairs],
    ) -> None:
        config = {**config, "enable.auto.offset.store": False}
        # How soon an own topic is found that appears later.
        config.setdefault("topic.metadata.refresh.interval.ms", 10_000)
        self._latest = str(config.get("auto.offset.reset", "latest")).lower() in _LATEST
        if self._latest and own_topics:
            # One setting serves all topics, and must never skip a retry. take() does the rest.
            config["auto.offset.reset"] = "earliest"
        self._incremental = config.get("group.protocol") == "consumer" or (
            "cooperative" in config.get("partition.assignment.strategy", "")
        )
        self.kafka = Consumer(config)
        self.commits = commits_of(self.kafka)
        self.backlog = Backlog()
        self._own_topics = own_topics
        self._outbox = outbox
        self._owned: set[Partition] = set()
        self._paused: set[Partition] = set()
        self._unreadable: set[Partition] = set()

    def take(self, partitions: list[TopicPartition]) -> None:
        if partitions and (self._latest or self._own_topics):
            partitions = self.kafka.committed(partitions, QUERY_TIMEOUT_S)
            self._choose_starts(partitions)
        self._unreadable |= self.commits.take(partitions)
        if self._incremental:
            self.kafka.incremental_assign(partitions)
        else:
            self.kafka.assign(partitions)
        self._owned |= _keys(partitions)
        self._pause_only(self._paused | self._unreadable)

    def _choose_starts(self, partitions: list[TopicPartition]) -> None:
        ends = []
        for partition in partitions:
            if partition.error:
                raise KafkaException(partition.error)
            if partition.offset >= 0:
                continue
            if partition.topic in self._own_topics:
                partition.offset = OFFSET_BEGINNING
            elif self._latest:
                partition.offset = self.kafka.get_watermark_offsets(partition, QUERY_TIMEOUT_S)[1]
                ends.append(partition)
        if ends:
            # Or a crash would move the start to a later end, past records that had failed.
            self.kafka.commit(offsets=ends, asynchronous=True)

    def may_start(self, record: RawRecord) -> bool:
        """For a record of the backlog."""
        if self._outbox.is_full() or (record.topic, record.partition) in self._outbox.held():
            return False
        return self.commits.may_start(record)

    def update(self) -> None:
        """Follows the outbox and the backlog: commits what is safe, and pauses or resumes."""
        self.commits.update()
        if self._outbox.is_full():
            self._pause_only(self._owned)
        else:
            self._pause_only(self._outbox.held() | self.backlog.full | self._unreadable)

    def settle(self, partitions: list[TopicPartition]) -> None:
        """Before partitions are given up, waits a bounded time for their wrappers."""
        self._settle(_keys(partitions))

    def drop(self, partitions: list[TopicPartition]) -> None:
        self._drop(_keys(partitions))

    def close(self) -> None:
        try:
            self._settle(self._owned)
        finally:
            self._drop(set(self._owned))  # So that the revocation in close() does not wait again.
            self.kafka.close()

    def _settle(self, keys: set[Partition]) -> None:
        def waiting() -> list[Partition]:
            return [key for key in keys if self._outbox.first_offset(key) is not None]

        self._outbox.wait(lambda: not waiting(), SETTLE_TIMEOUT_S)
        self.commits.settle()
        for key in waiting():
            text = "leaving %s [%d] at offset %d, whose wrapper is unacknowledged"
            log.warning(text, *key, self._outbox.first_offset(key))

    def _drop(self, keys: set[Partition]) -> None:
        self._owned -= keys
        self._unreadable -= keys
        for key in keys:
            self.commits.drop(key)
            self.backlog.drop(key)
            self._outbox.forget(key)
        self._pause_only(self._paused - keys)  # A pause would outlive the assignment.

    def _pause_only(self, wanted: set[Partition]) -> None:
        if wanted == self._paused:
            return
        if pause := wanted - self._paused:
            self.kafka.pause([TopicPartition(*key) for key in pause])
        if resume := self._paused - wanted:
            self.kafka.resume([TopicPartition(*key) for key in resume])
        self._paused = set(wanted)


def _keys(partitions: Iterable[TopicPartition]) -> set[Partition]:
    return {(partition.topic, partition.partition) for partition in partitions}
