"""Reading the state of a redelivered record and filling in a wrapper. No I/O and no settings."""

import base64
import zlib
from collections.abc import Iterable

from google.protobuf.message import DecodeError

from retryd._errors import clean
from retryd._pb import retry_pb2 as pb
from retryd._records import Delivery, Headers, RawRecord

RECEIPT = "retryd-receipt"
MAX_FAILURES = 10
MAX_KEY_BYTES = 16 * 1024
MAX_REQUEST_ID_BYTES = 256
_REASONS = {
    pb.DEAD_REASON_EXHAUSTED: "EXHAUSTED",
    pb.DEAD_REASON_NOT_RETRYABLE: "NOT_RETRYABLE",
}


def honoured_state(record: RawRecord) -> pb.RetryWrapper | None:
    """The record's state, unless it is unreadable or was copied from another record."""
    text = dict(record.headers).get("retryd-state")
    if not text:
        return None
    try:
        state = pb.RetryWrapper.FromString(base64.b64decode(text, validate=True))
    except (ValueError, DecodeError):
        return None
    if (state.target_topic or state.original.topic) != record.topic:
        return None
    checksum = zlib.crc32(record.value or b"", zlib.crc32(record.key or b""))
    return state if state.HasField("payload_crc32") and state.payload_crc32 == checksum else None


def request_id(headers: Headers, header_name: str) -> str:
    for wanted in (header_name.encode().lower(), b"traceparent"):
        for name, value in reversed(headers):
            if value and name.encode().lower() == wanted:  # bytes.lower() folds only ASCII.
                return clean(value.decode(errors="replace"), MAX_REQUEST_ID_BYTES)
    return ""


def delivery_of(wrapper: pb.RetryWrapper) -> Delivery:
    original = wrapper.original
    return Delivery(
        wrapper.id,
        wrapper.attempt,
        wrapper.replays,
        wrapper.request_id,
        original.topic,
        original.partition if original.HasField("partition") else -1,
        original.offset if original.HasField("offset") else -1,
        original.timestamp_ms if original.HasField("timestamp_ms") else -1,
    )


def fresh_wrapper(delivery: Delivery, group: str) -> pb.RetryWrapper:
    original = pb.Record(
        topic=delivery.topic,
        partition=delivery.partition,
        offset=delivery.offset,
        timestamp_ms=None if delivery.timestamp_ms < 0 else delivery.timestamp_ms,
    )
    return pb.RetryWrapper(
        original=original, id=delivery.id, group=group, request_id=delivery.request_id
    )


def wrapper_key(key: bytes | None) -> bytes | None:
    """The key travels twice, and a retry topic has only 64 KiB to spare."""
    return key if len(key or b"") <= MAX_KEY_BYTES else None


def moved(order: pb.Order, after: int | None) -> pb.Order:
    """A copy that follows another offset, or none."""
    copy = pb.Order()
    copy.CopyFrom(order)
    if after is None:
        copy.ClearField("after")
    else:
        copy.after = after
    return copy


def set_payload(
    wrapper: pb.RetryWrapper,
    key: bytes | None,
    value: bytes | None,
    headers: Iterable[tuple[str, bytes | None]],
) -> None:
    """Turns a state into a wrapper."""
    wrapper.ClearField("payload_crc32")
    wrapper.ClearField("dead_reason")
    original = wrapper.original
    original.ClearField("key")
    original.ClearField("value")
    original.ClearField("headers")
    if key is not None:
        original.key = key
    if value is not None:
        original.value = value
    for name, header in headers:
        if not name.startswith("retryd-"):
            original.headers.add(name=name.encode(), value=header)


def add_outage(wrapper: pb.RetryWrapper, now_ms: int, dependency: str, patience_ms: int) -> None:
    """Counts a failure in the outage's row, or ends the row if patience has run out."""
    if not wrapper.HasField("outage"):
        wrapper.outage.since_ms = now_ms
    outage = wrapper.outage
    earlier = outage.failures if outage.dependency == dependency else 0
    outage.failures = min(earlier + 1, 2**32 - 1) if now_ms < outage.since_ms + patience_ms else 0
    outage.dependency, outage.patience_ms = dependency, patience_ms


def add_failure(wrapper: pb.RetryWrapper, at_ms: int, kind: str, message: str) -> None:
    wrapper.failures.add(at_ms=at_ms, type=kind, message=message)
    del wrapper.failures[1 : -(MAX_FAILURES - 1)]


def mark_dead(wrapper: pb.RetryWrapper, reason: pb.DeadReason) -> Headers:
    """Makes it a dead letter, and returns the headers that repeat it for other Kafka tools."""
    wrapper.dead_reason = reason
    wrapper.ClearField("delay_ms")
    wrapper.ClearField("remaining_ms")
    last = wrapper.failures[-1]
    return [
        ("retryd-id", wrapper.id.encode()),
        ("retryd-topic", wrapper.original.topic.encode()),
        ("retryd-group", wrapper.group.encode()),
        ("retryd-reason", _REASONS[reason].encode()),
        ("retryd-error", ": ".join(filter(None, (last.type, last.message))).encode()),
    ]
