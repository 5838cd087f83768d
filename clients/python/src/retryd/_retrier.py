"""One group's decisions: whether to skip a record, and what to publish when one has failed."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, Literal

from confluent_kafka import Message

from retryd import _topics, _wire
from retryd._errors import NeverRetry, RetryAfter, dependency_of, describe
from retryd._pb import retry_pb2 as pb
from retryd._policy import TIERED, Policy
from retryd._records import Delivery, Headers, Outgoing, RawRecord

MAX_ATTEMPT = 2**32 - 1
MAX_RECEIPT_BYTES = 512
FIRST_OUTAGE_DELAY_MS = 1000
MAX_OUTAGE_DELAY_MS = 30_000
_RECEIPT = re.compile(rb"([\w.-]+):([0-9]+):")

Classes = Iterable[type[BaseException]]
_Waiting = Literal["retried", "unavailable", "followed"]


class Retrier:
    """A consumer group's retry settings. Holds no connection, and threads may share it.

    tiers maps a delay in milliseconds to its topic. It and dead_letter_topic replace the names
    made from prefix. An error of a type in never_retry is a dead letter at once. One of a type in
    unavailable, or caused by one, counts as Unavailable; a mapping gives each type's dependency.
    After waiting for patience, a record that is still unavailable takes its options.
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
        never_retry: Classes = (),
        unavailable: Classes | Mapping[type[BaseException], str] = (),
        patience: timedelta = timedelta(hours=24),
    ) -> None:
        for what, text in [("group", group), ("request_id_header", request_id_header)]:
            if not text:
                raise ValueError(f"{what} must not be empty")
        self._tiers = sorted(_topics.tiers(prefix, tiers).items(), reverse=True)
        if dead_letter_topic is None:
            dead_letter_topic = f"{prefix}-dlq"
        _topics.check_name("the dead-letter topic", dead_letter_topic)
        if not isinstance(patience, timedelta) or patience < timedelta(0):
            raise ValueError(f"patience must be a timedelta, and not negative: {patience!r}")

        names = unavailable if isinstance(unavailable, Mapping) else {}
        self._unavailable = {
            kind: str(names.get(kind) or "") for kind in _classes("unavailable", unavailable)
        }
        self._never_retry = tuple(_classes("never_retry", [NeverRetry, *never_retry]))
        self._patience_ms = patience // timedelta(milliseconds=1)
        self._group = group
        self._own_suffix = f".{group}.retry"
        self._policy = policy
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
        """Describes a consumed message. None means skip it: it is not for this group's handler."""
        record = RawRecord.of(message)
        state = _wire.honoured_state(record)
        return None if state and state.order.is_marker else self._delivery(record, state)

    def wrap(self, message: Message, error: BaseException) -> Outgoing:
        """What to publish for a message, unchanged since it was read, that failed with error."""
        record = RawRecord.of(message)
        state = _wire.honoured_state(record)
        has_order = state and state.HasField("order") and self._is_own_topic(record.topic)
        order = _wire.moved(state.order, None) if state and has_order else None
        return self._wrap(record, state, error, order)

    def receipt(self, message: Message, error: BaseException | None = None) -> Outgoing | None:
        """What tells retryd how a message ended, if it asks. Publish it before any wrapper."""
        record = RawRecord.of(message)
        state = _wire.honoured_state(record)
        if state is None or self._delivery(record, state) is None:
            return None
        done = state.order.offset - (error is not None) if state.HasField("order") else None
        return self._receipt(record, state, error, done)

    def _delivery(self, record: RawRecord, state: pb.RetryWrapper | None) -> Delivery | None:
        if state is None:
            return self._first_delivery(record)
        return _wire.delivery_of(state) if state.group in ("", self._group) else None

    def _first_delivery(self, record: RawRecord) -> Delivery:
        topic, partition, offset, timestamp_ms = record[:4]
        record_id = f"{topic}:{partition}:{offset}:{timestamp_ms}:{self._group}"
        request_id = _wire.request_id(record.headers, self._request_id_header)
        return Delivery(record_id, 0, 0, request_id, topic, partition, offset, timestamp_ms)

    def _dependency(self, error: BaseException) -> str | None:
        return dependency_of(error, self._unavailable)

    def _receipt(
        self,
        record: RawRecord,
        state: pb.RetryWrapper,
        error: BaseException | None,
        done: int | None,
    ) -> Outgoing | None:
        asked = dict(record.headers).get(_wire.RECEIPT) or b""
        match = _RECEIPT.match(asked)
        if not match or len(asked) > MAX_RECEIPT_BYTES:
            return None
        topic, partition = match[1].decode(), int(match[2])
        if partition >= 2**31 or all(topic != tier for _, tier in self._tiers):
            return None
        headers: Headers = [(_wire.RECEIPT, asked)]
        waited_for = state.outage.dependency if state.HasField("outage") else None
        if waited_for is not None and error is not None and self._dependency(error) == waited_for:
            headers.append(("retryd-unavailable", waited_for.encode()))
        if done is not None:
            headers.append(("retryd-done", b"%d" % done))
        delivery = _wire.delivery_of(state)
        return Outgoing(topic, None, None, headers, False, delivery, "receipt", partition)

    def _wrap(
        self,
        record: RawRecord,
        state: pb.RetryWrapper | None,
        error: BaseException,
        order: pb.Order | None,
        skips_dead: bool = False,
    ) -> Outgoing:
        wrapper = self._wrapper(record, state, order)
        delivery = _wire.delivery_of(wrapper)
        now_ms = time.time_ns() // 1_000_000
        _wire.add_failure(wrapper, now_ms, *describe(error))
        if wrapper.attempt == 0:
            self._start_policy(wrapper, record.topic)

        dependency = self._dependency(error)
        if dependency is not None:
            _wire.add_outage(wrapper, now_ms, dependency, self._patience_ms)
        elif wrapper.HasField("outage"):
            wrapper.outage.failures = 0

        reason = self._take_delay(wrapper, error, dependency is not None)
        if reason is None:
            wrapper.attempt = min(wrapper.attempt + 1, MAX_ATTEMPT)
            kind: _Waiting = "unavailable" if wrapper.outage.failures else "retried"
            return self._to_tier(record, wrapper, delivery, kind)
        if skips_dead:
            wrapper.ClearField("order")
        headers = _wire.mark_dead(wrapper, reason)
        key, value = _wire.wrapper_key(record.key), wrapper.SerializeToString()
        return Outgoing(self._dead_letter_topic, key, value, headers, True, delivery, "dead")

    def _take_delay(
        self, wrapper: pb.RetryWrapper, error: BaseException, is_unavailable: bool
    ) -> pb.DeadReason | None:
        """Sets the wrapper's delay, or returns why there is none."""
        asked_ms = error.delay_ms if isinstance(error, RetryAfter) else None
        if failures := wrapper.outage.failures:
            doubled_ms = FIRST_OUTAGE_DELAY_MS << min(failures - 1, 5)
            wrapper.delay_ms = min(doubled_ms, MAX_OUTAGE_DELAY_MS)
        elif asked_ms is None and not is_unavailable and isinstance(error, self._never_retry):
            return pb.DEAD_REASON_NOT_RETRYABLE
        elif not wrapper.remaining_ms:
            return pb.DEAD_REASON_EXHAUSTED
        else:
            option_ms = wrapper.remaining_ms.pop(0)
            wrapper.delay_ms = option_ms if asked_ms is None else asked_ms
        return None

    def _follow(
        self, record: RawRecord, state: pb.RetryWrapper | None, order: pb.Order, delay_ms: int
    ) -> Outgoing:
        wrapper = self._wrapper(record, state, order)
        wrapper.delay_ms = delay_ms
        if wrapper.HasField("outage"):
            wrapper.outage.failures = 0
        return self._to_tier(record, wrapper, _wire.delivery_of(wrapper), "followed")

    def _wrapper(
        self, record: RawRecord, state: pb.RetryWrapper | None, order: pb.Order | None
    ) -> pb.RetryWrapper:
        if state is None or not state.group:
            wrapper = _wire.fresh_wrapper(self._first_delivery(record), self._group)
        elif state.group == self._group:
            wrapper = pb.RetryWrapper()
            wrapper.CopyFrom(state)
        else:
            raise ValueError(f"{state.id!r} is another group's retry: skip what read() declines")
        _wire.set_payload(wrapper, record.key, record.value, record.headers)
        if order is None:
            wrapper.ClearField("order")
        else:
            wrapper.order.CopyFrom(order)
        return wrapper

    def _to_tier(
        self, record: RawRecord, wrapper: pb.RetryWrapper, delivery: Delivery, kind: _Waiting
    ) -> Outgoing:
        topic, key = self._tier(wrapper.delay_ms), _wire.wrapper_key(record.key)
        if wrapper.HasField("order"):
            wrapper.target_topic = self._own_topic(record.topic)
            topic, key = self._tiers[-1][1], b"%012x" % wrapper.order.key_hash
        return Outgoing(topic, key, wrapper.SerializeToString(), [], False, delivery, kind)

    def _start_policy(self, wrapper: pb.RetryWrapper, read_from: str) -> None:
        wrapper.ClearField("outage")
        wrapper.remaining_ms[:] = self._policy.delays_ms
        if self._policy.destination == "own":
            wrapper.target_topic = self._own_topic(read_from)
        else:
            wrapper.target_topic = "" if read_from == wrapper.original.topic else read_from

    def _tier(self, delay_ms: int) -> str:
        fitting = (topic for tier_ms, topic in self._tiers if tier_ms <= delay_ms)
        return next(fitting, self._tiers[-1][1])

    def _own_topic(self, topic: str) -> str:
        return topic if self._is_own_topic(topic) else topic + self._own_suffix

    def _is_own_topic(self, topic: str) -> bool:
        return topic.endswith(self._own_suffix)


def _classes(what: str, given: Classes) -> list[type[BaseException]]:
    classes = list(given)
    for kind in classes:
        if not (isinstance(kind, type) and issubclass(kind, BaseException)):
            raise ValueError(f"{what} takes exception classes, not {kind!r}")
    return classes
