"""What a consumer with key order commits: for each source partition and the own partition of the
same number, a copy of their table, once the wrappers from before that copy are acknowledged."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

from retryd._errors import SetupError
from retryd._machine import Machine, monotonic_ms
from retryd._observe import Event, Hook, SeldomLog, log, report
from retryd._outbox import Outbox
from retryd._records import Partition, RawRecord
from retryd._table import EPOCH_BITS, Chase, Table, capacity

WATERMARK_TIMEOUT_S = 5
MIN_INTERVAL_S = 0.25
MAX_ROOM_BYTES = 4096
MIN_ROOM_BYTES = 128


class _Copy(NamedTuple):
    text: str | None
    next: int
    own: int
    wrappers: int  # How many the outbox had taken.


@dataclass(eq=False, slots=True)
class _Pair:
    source: Partition
    own: Partition
    table: Table
    is_open: bool = False  # This consumer has committed the table's epoch, so the source may go on.
    is_changed: bool = False  # Since the last copy.
    copy: _Copy | None = None
    blocked_at: int = -1
    chase: Chase = field(default_factory=Chase)


class Pairs:
    """sources maps each own topic to its source. match(source) evens out their partitions."""

    def __init__(
        self,
        kafka: Consumer,
        outbox: Outbox,
        machine: Machine,
        sources: Mapping[str, str],
        match: Callable[[str, str], object],
        interval_s: float,
        on_event: Hook | None,
    ) -> None:
        self._kafka = kafka
        self._outbox = outbox
        self._machine = machine
        self._sources = sources
        self._match = match
        self._interval_s = max(interval_s, MIN_INTERVAL_S)
        self._on_event = on_event
        self._pairs: dict[Partition, _Pair] = {}  # By each of the two.
        self._room_bytes = MAX_ROOM_BYTES
        self._capacity = 0  # Until the broker has accepted that room.
        self._copy_at = self._committed_at = 0.0
        self._waiting: list[_Pair] = []  # Those with a copy.
        self._seldom = SeldomLog()

    def take(self, partitions: list[TopicPartition]) -> set[Partition]:
        """Loads the tables from a whole assignment's commits, and moves the own partitions' starts.

        Returns the partitions that must not be read.
        """
        commits = {(each.topic, each.partition): each for each in partitions}
        for key, own in commits.items():
            source = commits.get((self._sources.get(own.topic, ""), own.partition))
            if source is None:
                continue
            table = Table.parse(_metadata(source), source.offset)
            start = own.offset if table.epoch is None else min(own.offset, table.own)
            if table.epoch is not None and self._starts_above(source, table.next):
                text = "%s [%d] starts after its commit, so its order starts anew"
                log.warning(text, source.topic, source.partition)
                table = Table()
            table.own, own.offset = (start, start) if start >= 0 else (-1, OFFSET_BEGINNING)
            pair = _Pair((source.topic, source.partition), key, table)
            self._pairs[pair.source] = self._pairs[pair.own] = pair
        split = commits.keys() - self._pairs.keys()
        if split:
            names = ", ".join(f"{topic} [{partition}]" for topic, partition in sorted(split))
            log.warning("not reading %s until the other half of each pair is assigned too", names)
            for own_topic, source_topic in self._sources.items():
                self._match(source_topic, own_topic)
        return split

    def may_start(self, record: RawRecord) -> bool:
        """For a source's next record. Starts a new table if it is a jump."""
        pair = self._pairs[record.topic, record.partition]
        table = pair.table
        if table.is_jump(record.offset, lambda: self._log_start(pair.source)):
            if table.epoch is not None:
                text = "%s [%d] has jumped from offset %d to %d: its %d blocked keys are let go"
                log.warning(text, *pair.source, table.next, record.offset, len(table.keys))
            table.restart(secrets.randbits(EPOCH_BITS), record.offset)
            pair.is_open, pair.copy = False, None
        if not pair.is_open:
            if pair.copy is None:
                pair.is_changed, self._copy_at = True, 0
            return False
        if not table.keys:
            return True
        if not self._machine.lacks_room(record, table, self._capacity):
            return not pair.chase.should_wait(table, record.key, record.offset, monotonic_ms())
        if pair.blocked_at != record.offset:
            pair.blocked_at = record.offset
            reason = f"{record.topic} [{record.partition}] has {len(table.keys)} blocked keys"
            self._seldom.warning("%s, and waits until one comes free", reason)
            report(self._on_event, Event("blocked", reason=reason))
        return False

    def begin(self, record: RawRecord) -> Table:
        return self._pairs[record.topic, record.partition].table

    def finish(self, record: RawRecord) -> None:
        self._pairs[record.topic, record.partition].is_changed = True

    def update(self) -> None:
        now = time.monotonic()
        if now >= self._copy_at:
            self._copy_at = now + self._interval_s
            self._copy_changed()
        if self._waiting and now >= self._committed_at + MIN_INTERVAL_S:
            self._commit_acknowledged()

    def settle(self) -> None:
        for pair in self._pairs.values():
            if self._is_acknowledged(pair, self._outbox.added):
                pair.is_changed, pair.copy = True, None
        self._copy_changed()
        self._commit_acknowledged()

    def drop(self, key: Partition) -> None:
        if pair := self._pairs.pop(key, None):
            pair.copy = None

    def _starts_above(self, source: TopicPartition, offset: int) -> bool:
        """No record may come to show that. One that is offline must not stop the others."""
        try:
            marks = self._kafka.get_watermark_offsets(source, WATERMARK_TIMEOUT_S)
        except KafkaException:
            return False
        return marks is not None and marks[0] > offset

    def _log_start(self, key: Partition) -> int:
        """As the latest fetch gave it."""
        return self._kafka.get_watermark_offsets(TopicPartition(*key), cached=True)[0]

    def _copy_changed(self) -> None:
        pairs = dict.fromkeys(self._pairs.values())
        for pair in pairs:
            if pair.is_changed and pair.copy is None:
                table, pair.is_changed = pair.table, False
                pair.copy = _Copy(table.text(), table.next, table.own, self._outbox.added)
        self._waiting = [pair for pair in pairs if pair.copy]

    def _is_acknowledged(self, pair: _Pair, wrappers: int) -> bool:
        return all(self._outbox.has_acknowledged(key, wrappers) for key in (pair.source, pair.own))

    def _commit_acknowledged(self) -> None:
        copies = {
            pair: pair.copy
            for pair in self._waiting
            if pair.copy and self._is_acknowledged(pair, pair.copy.wrappers)
        }
        if error := self._commit(copies):
            self._seldom.warning("cannot commit, and will try again: %s", error.str())
            return
        for pair, copy in copies.items():
            pair.is_open, pair.copy = copy.text is not None, None
        self._waiting = [pair for pair in self._waiting if pair.copy]

    def _commit(self, copies: Mapping[_Pair, _Copy]) -> KafkaError | None:
        while True:
            # confluent-kafka adds a NUL, which fills the room.
            width = 0 if self._capacity else self._room_bytes - 1
            tables = [
                TopicPartition(*pair.source, copy.next, copy.text.ljust(width, "."))
                for pair, copy in copies.items()
                if copy.text
            ]
            owns = [TopicPartition(*p.own, copy.own) for p, copy in copies.items() if copy.own >= 0]
            error = self._request(tables + owns) if tables or owns else None
            if error is None and tables:
                self._capacity = capacity(self._room_bytes)
            if error is None or error.code() != KafkaError.OFFSET_METADATA_TOO_LARGE:
                return error
            self._room_bytes, self._capacity = self._room_bytes // 2, 0
            if self._room_bytes < MIN_ROOM_BYTES:
                raise SetupError(
                    "the broker has no room for the table of blocked keys in a commit: "
                    f"raise its offset.metadata.max.bytes to {MAX_ROOM_BYTES}"
                )

    def _request(self, offsets: list[TopicPartition]) -> KafkaError | None:
        try:
            answers = self._kafka.commit(offsets=offsets, asynchronous=False)
            return next((answer.error for answer in answers if answer.error), None)
        except KafkaException as failure:
            error: KafkaError = failure.args[0]
            return error
        finally:
            self._committed_at = time.monotonic()


def _metadata(commit: TopicPartition) -> str:
    """confluent-kafka reads on past the end of what another client wrote, up to some NUL."""
    try:
        text = commit.metadata or ""
    except UnicodeDecodeError as error:
        text = error.object.decode("latin-1")
    return text.partition(".")[0]
