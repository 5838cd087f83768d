"""One group's decisions: whether to skip a record, and what to publish when one has failed."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from typing import Any

from confluent_kafka import Message

from retryd import _topics, _wire
from retryd._errors import NeverRetry, RetryAfter, describe
from retryd._pb import retry_pb2 as pb
from retryd._policy import TIERED, Policy, check_delay
from retryd._records import Delivery, Outgoing, RawRecord

MAX_KEY_BYTES = 16 * 1024
MAX_ATTEMPT = 2**32 - 1
TIER_NAMES = {60_000: "00h01m", 300_000: "00h05m", 1_800_000: "00h30m", 3_600_000: "01h00m"}


class Retrier:
    """A consumer group's retry settings. Holds no connection, and threads may share it.

    tiers maps a delay in milliseconds to its topic. It and dead_letter_topic replace the names
    made from prefix. An error of a type in never_retry is a dead letter at once.
    """

    def __init__(
        self,
        group: str,
        policy: Policy = TIERED,
        *,
        prefix: str = "retry",
        tiers: Mapping[int, str] | None = None,
        dead_letter_topic: str | None = None,
        request_id_header: str = "x-request-id",
        never_retry: Iterable[type[BaseException]] = (),
    ) -> None:
        for what, text in [
            ("group", group),
            ("prefix", prefix),
            ("request_id_header", request_id_header),
        ]:
            if not text:
                raise ValueError(f"{what} must not be empty")
        if tiers is None:
            tiers = {delay_ms: f"{prefix}-act-{name}" for delay_ms, name in TIER_NAMES.items()}
        if not tiers:
            raise ValueError("tiers must name at least one topic")
        for delay_ms, topic in tiers.items():
            check_delay("a tier's delay", delay_ms)
            _topics.check_name("the tier topic", topic)
        if dead_letter_topic is None:
            dead_letter_topic = f"{prefix}-dlq"
        _topics.check_name("the dead-letter topic", dead_letter_topic)

        self._never_retry: tuple[type[BaseException], ...] = (NeverRetry, *never_retry)
        for kind in self._never_retry:
            if not (isinstance(kind, type) and issubclass(kind, BaseException)):
                raise ValueError(f"never_retry takes exception classes, not {kind!r}")
        self._group = group
        self._policy = policy
        self._tiers = sorted(tiers.items(), reverse=True)
        self._dead_letter_topic = dead_letter_topic
        self._request_id_header = request_id_header

    def prepare(self, config: Mapping[str, Any], topics: Iterable[str]) -> list[str]:
        """Checks the topics, creates the group's own ones, and returns all to subscribe to.

        That can include an own topic that does not exist yet, which poll() then reports.
        Blocks on the cluster that config names. Raises SetupError.
        """
        own_topics = {topic: self._own_topic(topic) for topic in _topics.source_list(topics)}
        return _topics.prepare(config, own_topics, self._policy.destination)

    def read(self, message: Message) -> Delivery | None:
        """Describes a consumed message. None means skip it: it is another group's retry."""
        return self._read(RawRecord.of(message))

    def wrap(self, message: Message, error: BaseException) -> Outgoing:
        """What to publish for a message, unchanged since it was read, that failed with error."""
        return self._wrap(RawRecord.of(message), error)

    def _read(self, record: RawRecord) -> Delivery | None:
        state = _wire.honoured_state(record)
        if state is None:
            return self._first_delivery(record)
        return _wire.delivery_of(state) if state.group in ("", self._group) else None

    def _first_delivery(self, record: RawRecord) -> Delivery:
        topic, partition, offset, timestamp_ms = record[:4]
        record_id = f"{topic}:{partition}:{offset}:{timestamp_ms}:{self._group}"
        request_id = _wire.request_id(record.headers, self._request_id_header)
        return Delivery(record_id, 0, 0, request_id, topic, partition, offset, timestamp_ms)

    def _wrap(self, record: RawRecord, error: BaseException) -> Outgoing:
        wrapper = _wire.honoured_state(record)
        if wrapper is None or not wrapper.group:
            wrapper = _wire.fresh_wrapper(self._first_delivery(record), self._group)
        elif wrapper.group != self._group:
            raise ValueError(f"{wrapper.id!r} is another group's retry: skip what read() declines")
        delivery = _wire.delivery_of(wrapper)
        _wire.set_payload(wrapper, record)
        _wire.add_failure(wrapper, time.time_ns() // 1_000_000, *describe(error))
        if wrapper.attempt == 0:
            self._start_policy(wrapper, record.topic)

        asked_ms = error.delay_ms if isinstance(error, RetryAfter) else None
        topic, headers = self._dead_letter_topic, []
        if asked_ms is None and isinstance(error, self._never_retry):
            headers = _wire.mark_dead(wrapper, pb.DEAD_REASON_NOT_RETRYABLE)
        elif not wrapper.remaining_ms:
            headers = _wire.mark_dead(wrapper, pb.DEAD_REASON_EXHAUSTED)
        else:
            option_ms = wrapper.remaining_ms.pop(0)
            wrapper.delay_ms = option_ms if asked_ms is None else asked_ms
            wrapper.attempt = min(wrapper.attempt + 1, MAX_ATTEMPT)
            topic = self._tier(wrapper.delay_ms)

        # The key travels twice, and a retry topic has only 64 KiB to spare.
        key = record.key if len(record.key or b"") <= MAX_KEY_BYTES else None
        dead = bool(wrapper.dead_reason)
        return Outgoing(topic, key, wrapper.SerializeToString(), headers, dead, delivery)

    def _start_policy(self, wrapper: pb.RetryWrapper, read_from: str) -> None:
        wrapper.remaining_ms[:] = self._policy.delays_ms
        if self._policy.destination == "own":
            wrapper.target_topic = self._own_topic(read_from)
        else:
            wrapper.target_topic = "" if read_from == wrapper.original.topic else read_from

    def _tier(self, delay_ms: int) -> str:
        fitting = (topic for tier_ms, topic in self._tiers if tier_ms <= delay_ms)
        return next(fitting, self._tiers[-1][1])

    def _own_topic(self, topic: str) -> str:
        return topic if self._is_own_topic(topic) else f"{topic}.{self._group}.retry"

    def _is_own_topic(self, topic: str) -> bool:
        return topic.endswith(f".{self._group}.retry")
