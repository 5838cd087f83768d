"""A record as it was read, what a handler learns about it, and what is published for it."""

from __future__ import annotations

import gc
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, cast

from confluent_kafka import TIMESTAMP_NOT_AVAILABLE, Message

Headers = list[tuple[str, bytes | None]]
Partition = tuple[str, int]


@dataclass(frozen=True, slots=True)
class Delivery:
    """One delivery of a record. The last four fields are the original's, or -1 if unknown."""

    id: str
    attempt: int
    replays: int
    request_id: str
    topic: str
    partition: int
    offset: int
    timestamp_ms: int


@dataclass(frozen=True, slots=True)
class Outgoing:
    """A record to publish. Commit past a failed record only once its wrapper is acknowledged.

    A receipt has no value, and is the only kind with a partition. Nothing waits for it.
    """

    topic: str
    key: bytes | None = field(repr=False)
    value: bytes | None = field(repr=False)
    headers: Headers = field(repr=False)
    dead: bool
    delivery: Delivery
    kind: Literal["retried", "unavailable", "followed", "dead", "receipt"] = "retried"
    partition: int = -1


class RawRecord(NamedTuple):
    """A copy of a message, out of reach of the deserializers and the handler."""

    topic: str
    partition: int
    offset: int
    timestamp_ms: int
    key: bytes | None
    value: bytes | None
    headers: Headers

    @classmethod
    def of(cls, message: Message) -> RawRecord:
        topic, partition, offset = message.topic(), message.partition(), message.offset()
        if message.error() or topic is None or partition is None or offset is None:
            raise ValueError(f"this message is not a consumed record: {message.error()}")
        key, value = message.key(), message.value()
        if not isinstance(key, bytes | None) or not isinstance(value, bytes | None):
            raise TypeError("retryd needs the message as it was read, before any deserializer")
        kind, timestamp_ms = message.timestamp()
        if kind == TIMESTAMP_NOT_AVAILABLE or timestamp_ms < 0:
            timestamp_ms = -1
        return cls(topic, partition, offset, timestamp_ms, key, value, _headers(message))


class Relocated:
    """A message from the own topic, which says that it stands on the source topic.

    confluent-kafka lets nobody but tests make a Message, or change where one stands.
    """

    def __init__(self, message: Message, source: str, delivery: Delivery) -> None:
        self._message, self._source, self._delivery = message, source, delivery

    def topic(self) -> str:
        return self._source

    def partition(self) -> int:
        return self._delivery.partition if self._delivery.topic == self._source else -1

    def offset(self) -> int:
        return self._delivery.offset if self._delivery.topic == self._source else -1

    def __getattr__(self, name: str) -> Any:
        return getattr(self._message, name)

    def __len__(self) -> int:
        return len(self._message)

    def __reduce__(self) -> tuple[Any, ...]:
        return Relocated, (self._message, self._source, self._delivery)

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # For isinstance.
        return Message


def _headers(message: Message) -> Headers:
    try:
        return list(cast(Headers | None, message.headers()) or ())
    except SystemError:
        # On a name that is not UTF-8, confluent-kafka raises once. From then on it returns a pair
        # with a hole for that name, which crashes the interpreter when read. The collector skips
        # holes, so it can reach the value.
        headers: Headers = []
        for pair in cast(Headers, message.headers()):
            parts = gc.get_referents(pair)
            headers.append(pair if len(parts) == 2 else ("\ufffd", parts[0]))
        message.set_headers(list(headers))
        return headers
