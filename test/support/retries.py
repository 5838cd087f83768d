"""Records for the retry topics, in both input forms, and the dead letters that they may become."""

import time
import uuid
import zlib

from retry_pb2 import Header, Order, Outage, Record, RetryWrapper

from support.records import header, read, wrapper_of

HOUR_MS = 3_600_000


def wrapper(topic, value=b"value", *, key=None, headers=(), partition=None, **fields):
    """A first retry, due at once unless delay_ms is given."""
    headers = [Header(name=name.encode(), value=data) for name, data in headers]
    original = Record(topic=topic, key=key, value=value, headers=headers, partition=partition)
    return RetryWrapper(original=original, **{"id": uuid.uuid4().hex, "attempt": 1} | fields)


def wrapped(*arguments, **fields):
    """wrapper(), as a record for produce(). All go to one partition, so they are read in order."""
    return {"value": wrapper(*arguments, **fields).SerializeToString(), "partition": 0}


def plain(target, value=b"value", *, key=None, headers=(), **ours):
    """A record in the plain form. deliver_at="..." stands for the header retryd-deliver-at."""
    ours = [(f"retryd-{name.replace('_', '-')}", str(text)) for name, text in ours.items()]
    headers = [*headers, ("retryd-target", target), *ours]
    return {"key": key, "value": value, "headers": headers, "partition": 0}


def forwarded(record, target=None, **ours):
    """What a consumer without a library publishes when a redelivered record fails again."""
    return plain(
        target or record.topic(), record.value(), key=record.key(), headers=record.headers(), **ours
    )


def gated(topic, value=b"value", dependency="db", group="billing", since_ms=None, **fields):
    """What a library publishes for a record whose dependency is unavailable, but due at once."""
    since_ms = since_ms or int(time.time() * 1000)
    outage = Outage(dependency=dependency, since_ms=since_ms, failures=1, patience_ms=HOUR_MS)
    return wrapped(topic, value, group=group, outage=outage, **fields)


def ordered(topic, offset, after=None, key=b"ann", **fields):
    """A library's wrapper for the record of a key at this offset, which is its value too."""
    order = Order(key_hash=zlib.crc32(key), epoch=7, offset=offset, after=after)
    fields = {"id": f"{topic}:0:{offset}:0:billing", "attempt": int(after is None)} | fields
    return wrapped(topic, b"%d" % offset, key=key, group="billing", order=order, **fields)


def receipt(record, **ours):
    """The answer to a delivery, for the retry topic that its retryd-receipt names."""
    asked = header(record, "retryd-receipt")
    headers = [(f"retryd-{name}", str(text)) for name, text in ours.items()]
    return {"headers": [("retryd-receipt", asked), *headers], "partition": int(asked.split(":")[1])}


def theirs(record):
    """A record's headers without retryd's."""
    return [pair for pair in record.headers() or [] if not pair[0].startswith("retryd-")]


def values(records):
    return [record.value() for record in records]


def time_ms(record):
    return record.timestamp()[1]


def dead_letters(brokers, daemon, count):
    """Waits for count dead letters, and returns all that there are, as wrappers."""
    return [wrapper_of(record) for record in read(brokers, daemon.dlq, count)]
