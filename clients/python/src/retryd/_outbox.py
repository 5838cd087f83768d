"""Wrappers on their way to the broker: pipelined, and sent again until they are acknowledged."""

from __future__ import annotations

import contextlib
import logging
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from retryd import _config
from retryd._observe import Event, Hook, log, log_about, report
from retryd._records import Outgoing, Partition

MAX_WRAPPERS = 10_000
MAX_BYTES = 32 * 1024 * 1024
FIRST_BACKOFF_S = 0.1
MAX_BACKOFF_S = 5.0
RECEIPTS_TIMEOUT_S = 1
_LEVELS = {"dead": logging.ERROR, "retried": logging.INFO, "unavailable": logging.INFO}
# Event Hubs blames the message format.
CODEC_REFUSED = (KafkaError.UNSUPPORTED_COMPRESSION_TYPE, KafkaError.UNSUPPORTED_FOR_MESSAGE_FORMAT)
_INVALID_DIFFERENT_RECORD = -138  # Not every confluent-kafka has a name for it.
# The broker refuses whole batches, so a wrapper that gets one of these may be innocent.
_BATCH_REFUSED = (
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_RECORD,
    _INVALID_DIFFERENT_RECORD,
)


@dataclass(eq=False)
class _Entry:
    outgoing: Outgoing
    lane: _Lane
    offset: int
    number: int  # How many wrappers came before it.
    alone: bool = False  # Travels in a batch of its own, under the strongest compression.
    sent_by: Producer | None = None  # While an answer is awaited.


@dataclass
class _Lane:
    """The unacknowledged wrappers of one source partition."""

    source: Partition | None
    entries: OrderedDict[_Entry, None] = field(default_factory=OrderedDict)  # Oldest first.
    troubled: set[_Entry] = field(default_factory=set)  # Have failed; these hold the partition.
    unsent: list[_Entry] = field(default_factory=list)  # To be sent at resend_at.
    resend_at: float = 0
    backoff_s: float = FIRST_BACKOFF_S


class Outbox:
    """For one thread. Everything happens, and the hook runs, inside add() and poll()."""

    def __init__(self, config: Mapping[str, Any], on_event: Hook | None) -> None:
        self._configs = {
            False: _config.for_producers(config),
            True: _config.for_large_wrappers(config),
        }
        self._on_event = on_event
        self._producers = {False: Producer(self._configs[False][0])}  # By _Entry.alone.
        self._answers: deque[tuple[_Entry, Producer, KafkaError | None]] = deque()
        self._refusal: tuple[Producer, KafkaError] | None = None  # Of a receipt's codec.
        self._lanes: dict[Partition | None, _Lane] = {}
        self._bytes = 0
        self.count = 0
        self.added = 0
        self.reason = ""  # Why a publish last failed, until all is acknowledged.

    def is_full(self) -> bool:
        return self.count >= MAX_WRAPPERS or self._bytes >= MAX_BYTES

    def held(self) -> set[Partition]:
        return {source for source, lane in self._lanes.items() if source and lane.troubled}

    def first_offset(self, source: Partition) -> int | None:
        """The offset of the partition's oldest failed record whose wrapper is unacknowledged."""
        lane = self._lanes.get(source)
        return next(iter(lane.entries)).offset if lane else None

    def has_acknowledged(self, source: Partition, added: int) -> bool:
        """Whether the partition has no wrapper left from when self.added had this value."""
        lane = self._lanes.get(source)
        return lane is None or next(iter(lane.entries)).number >= added

    def add(self, outgoing: Outgoing, source: Partition | None = None, offset: int = -1) -> None:
        if outgoing.kind == "receipt":
            self._send_receipt(outgoing)
            return
        lane = self._lanes.get(source) or _Lane(source)
        entry = _Entry(outgoing, lane, offset, self.added)
        self.added += 1
        lane.entries[entry] = None
        self._lanes[source] = lane
        self.count += 1
        self._bytes += len(outgoing.value or b"")
        self._send(entry)

    def forget(self, source: Partition | None) -> None:
        """Stops sending a partition's wrappers. Its next owner will fail those records again."""
        if lane := self._lanes.get(source):
            for entry in list(lane.entries):
                self._remove(entry)

    def poll(self, timeout_s: float = 0) -> None:
        for alone, producer in list(self._producers.items()):
            try:
                producer.poll(timeout_s / len(self._producers) if timeout_s else 0)
            except KafkaException as error:
                if not is_fatal(error.args[0]):
                    raise
                self._discard(alone, error.args[0])
        if self._refusal:
            refusal, self._refusal = self._refusal, None
            self._change_codec(False, *refusal)
        while self._answers:
            self._take_answer(*self._answers.popleft())
        for lane in list(self._lanes.values()):
            if lane.unsent and lane.resend_at <= time.monotonic():
                entries, lane.unsent = lane.unsent, []
                for entry in entries:
                    self._send(entry)

    def wait(self, done: Callable[[], bool], timeout_s: float) -> bool:
        deadline = time.monotonic() + timeout_s
        self.poll()
        while not done() and (left_s := deadline - time.monotonic()) > 0:
            self.poll(min(left_s, 0.05))
        return done()

    def close(self) -> None:
        """Drops whatever is unacknowledged. If that is only receipts, they get a moment."""
        if not self.count and False in self._producers:
            with contextlib.suppress(KafkaException):
                self._producers[False].flush(RECEIPTS_TIMEOUT_S)
        for source in list(self._lanes):
            self.forget(source)
        for producer in self._producers.values():
            _abandon(producer)
        self._producers.clear()
        self._answers.clear()

    def _producer(self, alone: bool) -> Producer:
        if alone not in self._producers:
            self._producers[alone] = Producer(self._configs[alone][0])
        return self._producers[alone]

    def _send_receipt(self, out: Outgoing) -> None:
        """Once only: retryd has a timer for one that is lost."""

        def answer(error: KafkaError | None, _: Message) -> None:
            if error is not None and error.code() in CODEC_REFUSED:
                self._refusal = producer, error

        try:
            producer = self._producer(False)
            producer.produce(
                out.topic, partition=out.partition, headers=list(out.headers), on_delivery=answer
            )
        except (BufferError, KafkaException) as error:
            log_about(out.delivery, logging.DEBUG, "cannot send a receipt: %s", error)

    def _send(self, entry: _Entry) -> None:
        producer = entry.sent_by = self._producer(entry.alone)

        # Only queues the answer, so that nothing changes or raises inside librdkafka's callback.
        def answer(error: KafkaError | None, message: Message | None = None) -> None:
            self._answers.append((entry, producer, failure_of(error, message)))

        out = entry.outgoing
        try:
            producer.produce(
                out.topic, out.value, out.key, headers=list(out.headers), on_delivery=answer
            )
        except BufferError:
            answer(KafkaError(KafkaError._QUEUE_FULL))
        except KafkaException as error:
            answer(error.args[0])
            if is_fatal(error.args[0]):
                self._discard(entry.alone, error.args[0])

    def _discard(self, alone: bool, error: KafkaError) -> None:
        """Gives up a producer that may never work again. A new one repeats what it still had."""
        if error.code() in CODEC_REFUSED:
            log.warning("replacing the producer, whose compression is refused: %s", error.str())
        else:
            cause = "a fatal error" if is_fatal(error) else "a timeout"
            log.error("replacing the producer after %s: %s", cause, error.str())
        producer = self._producers.pop(alone)
        for lane in self._lanes.values():
            self._answers += [(e, producer, error) for e in lane.entries if e.sent_by is producer]
        _abandon(producer)

    def _change_codec(self, alone: bool, refused: Producer, error: KafkaError) -> bool:
        """Returns whether there is another producer to try."""
        if self._producers.get(alone) is refused:
            if len(self._configs[alone]) == 1:
                return False
            del self._configs[alone][0]
            self._discard(alone, error)
        return True

    def _take_answer(self, entry: _Entry, producer: Producer, error: KafkaError | None) -> None:
        if entry.sent_by is not producer:
            return
        entry.sent_by = None
        if error is None:
            self._acknowledge(entry)
        elif error.code() in CODEC_REFUSED and self._change_codec(entry.alone, producer, error):
            self._send(entry)
        elif error.code() in _BATCH_REFUSED and not entry.alone:
            entry.alone = True
            self._send(entry)
        else:
            self._hold(entry, f"cannot publish to {entry.outgoing.topic}: {error.str()}")
            # A producer can time out for ever on a topic that was deleted and created again.
            is_current = self._producers.get(entry.alone) is producer
            if error.code() == KafkaError._MSG_TIMED_OUT and is_current:
                self._discard(entry.alone, error)
            # Going alone is slow, so one that merely timed out there joins a batch again.
            entry.alone &= error.code() in _BATCH_REFUSED

    def _acknowledge(self, entry: _Entry) -> None:
        outgoing, lane = entry.outgoing, entry.lane
        if lane.troubled == {entry}:
            lane.backoff_s = FIRST_BACKOFF_S
            log.info("%s is no longer held", _name(lane))
        self._remove(entry)
        if level := _LEVELS.get(outgoing.kind):
            text = "attempt %d failed; sent to %s"
            log_about(outgoing.delivery, level, text, outgoing.delivery.attempt, outgoing.topic)
        if outgoing.kind != "receipt":
            report(self._on_event, Event(outgoing.kind, outgoing.delivery))

    def _hold(self, entry: _Entry, reason: str) -> None:
        lane, delivery = entry.lane, entry.outgoing.delivery
        self.reason = reason
        lane.troubled.add(entry)
        lane.unsent.append(entry)
        if len(lane.unsent) == 1:  # One report a round, however many wrappers fail in it.
            lane.resend_at = time.monotonic() + lane.backoff_s
            lane.backoff_s = min(lane.backoff_s * 2, MAX_BACKOFF_S)
            log_about(delivery, logging.WARNING, "holding %s: %s", _name(lane), reason)
            report(self._on_event, Event("held", delivery, reason))

    def _remove(self, entry: _Entry) -> None:
        lane = entry.lane
        entry.sent_by = None
        del lane.entries[entry]
        lane.troubled.discard(entry)
        if not lane.entries:
            del self._lanes[lane.source]
        self.count -= 1
        self._bytes -= len(entry.outgoing.value or b"")
        if not self.count:
            self.reason = ""


def _name(lane: _Lane) -> str:
    return "the commit" if lane.source is None else "{} [{}]".format(*lane.source)


def failure_of(error: KafkaError | None, message: Message | None) -> KafkaError | None:
    """Of a delivery report. librdkafka calls a failed batch delivered if the next one succeeds,
    which is wrong on a log that has not seen this producer yet."""
    if error is None and (message is None or message.offset() is None):
        return KafkaError(KafkaError._NO_OFFSET, "the broker has given it no offset")
    return error


def is_fatal(error: KafkaError) -> bool:
    return error.fatal() or error.code() == KafkaError._FATAL


def _abandon(producer: Producer) -> None:
    """Serves the producer's last callbacks, which would otherwise keep it alive for ever."""
    try:
        producer.purge()
        producer.poll(0)
    except KafkaException as error:
        log.debug("while discarding a producer: %s", error)
