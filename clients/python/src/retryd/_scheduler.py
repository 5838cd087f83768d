"""Scheduling a record for later, and cancelling it."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from retryd import _config, _topics, _wire
from retryd._outbox import CODEC_REFUSED, failure_of, is_fatal
from retryd._pb import retry_pb2 as pb

MAX_ID_BYTES = 512
_EPOCH = datetime.fromtimestamp(0, timezone.utc)


@dataclass(frozen=True, slots=True)
class Record:
    """What is to be delivered."""

    value: bytes | None = field(repr=False)
    key: bytes | None = field(default=None, repr=False)
    headers: Sequence[tuple[str, bytes | None]] = field(default=(), repr=False)


class Scheduler:
    """Each call returns once the broker has acknowledged it. Threads may share it.

    After a KafkaException the call may or may not take effect: with an id, repeating it is safe.
    """

    def __init__(
        self,
        config: Mapping[str, Any],
        *,
        prefix: str = "retry",
        tiers: Mapping[int, str] | None = None,
    ) -> None:
        self._tier = min(_topics.tiers(prefix, tiers).items())[1]
        self._config, self._plain = ({"linger.ms": 0} | c for c in _config.for_producers(config))
        self._producer = Producer(self._config)

    def schedule(self, topic: str, record: Record, at: datetime, id: str | None = None) -> None:
        """Has retryd deliver record to topic at that time, in place of one that waits with id."""
        _topics.check_name("the topic", topic)
        if at.utcoffset() is None:
            raise ValueError("at needs a time zone, as in datetime.now(timezone.utc)")
        key = _wire.wrapper_key(record.key) if id is None else _id_bytes(id)
        now_ms = time.time_ns() // 1_000_000
        at_ms = -((_EPOCH - at) // timedelta(milliseconds=1))  # Rounded up: never early.
        wrapper = pb.RetryWrapper(
            original=pb.Record(topic=topic, timestamp_ms=now_ms),
            delay_ms=max(0, at_ms - now_ms),
            schedule_id=id,
        )
        _wire.set_payload(wrapper, record.key, record.value, record.headers)
        self._publish(key=key, value=wrapper.SerializeToString(), timestamp=now_ms)

    def cancel(self, id: str) -> None:
        """Stops the record that waits with id, if one does."""
        key = _id_bytes(id)
        self._publish(key=key, headers=[("retryd-cancel", key)])

    def _publish(self, **fields: Any) -> None:
        is_plain, producer = self._config is self._plain, self._producer
        answers: list[KafkaError | None] = []

        def answer(error: KafkaError | None, message: Message) -> None:
            answers.append(failure_of(error, message))

        try:
            producer.produce(self._tier, on_delivery=answer, **fields)
            while not answers:
                producer.poll(0.01)  # Another thread's poll may take the answer.
            if answers[0] is not None:
                raise KafkaException(answers[0])
        except KafkaException as failure:
            error = failure.args[0]
            if error.code() in CODEC_REFUSED and not is_plain:
                self._producer, self._config = Producer(self._plain), self._plain
                self._publish(**fields)
                return
            if is_fatal(error) or error.code() == KafkaError._MSG_TIMED_OUT:
                self._producer = Producer(self._config)
            text = f"cannot publish to {self._tier}: {error.str()}"
            raise KafkaException(KafkaError(error.code(), text)) from None


def _id_bytes(id: str) -> bytes:
    data = id.encode()
    if not 0 < len(data) <= MAX_ID_BYTES or "\0" in id or id != id.strip(" \t\n\v\f\r\"'"):
        raise ValueError(
            f"an id is 1 to {MAX_ID_BYTES} bytes, with no NUL, and no space or quote at either end"
        )
    return data
