"""The wrappers that a failing consumer would have written."""

import time

import retry_pb2

from support.records import header, produce

HOUR_MS = 3_600_000

# An outage's three causes, and each one's share of ten dead letters.
CAUSES = (
    *6 * [("TimeoutError", "payments did not answer for order {n} within 5000 ms")],
    *3 * [("KeyError", "customer cus_{n:08x}1 is unknown")],
    ("ValueError", "amount -{n}.50 is negative"),
)


def now_ms():
    return int(time.time() * 1000)


def wrapper(topic, n, error=("TimeoutError", "no answer"), headers=(), **fields):
    """Record n of a topic. `fields` are the wrapper's, or `key` and `value`."""
    original = retry_pb2.Record(
        topic=topic,
        partition=0,
        offset=n,
        timestamp_ms=1_700_000_000_000,
        key=fields.pop("key", b"key-%d" % n),
        value=fields.pop("value", b'{"order":%d}' % n),
        headers=[retry_pb2.Header(name=name, value=value) for name, value in headers],
    )
    defaults = {
        "id": f"{topic}:{n}",
        "group": "billing",
        "attempt": 1,
        "request_id": f"req-{topic}-{n}",
        "failures": [retry_pb2.Failure(at_ms=now_ms(), type=error[0], message=error[1])],
    }
    return retry_pb2.RetryWrapper(original=original, **defaults | fields)


def letter(topic, n, **fields):
    return wrapper(topic, n, **{"dead_reason": retry_pb2.DEAD_REASON_EXHAUSTED} | fields)


def outage(topic, count, padding=200):
    """Dead letters of the three causes, mixed."""
    for n in range(count):
        kind, message = CAUSES[n % len(CAUSES)]
        amount = -n if kind == "ValueError" else n
        value = b'{"order":%d,"amount":%d.50,"note":"%s"}' % (n, amount, b"x" * padding)
        yield letter(topic, n, error=(kind, message.format(n=n)), value=value)


def send(daemon, topic, wrappers, **options):
    records = ({"key": w.original.key, "value": w.SerializeToString()} | options for w in wrappers)
    produce(daemon.settings["kafka"]["bootstrap.servers"], topic, records)


def bury(api, letters):
    """Puts dead letters on one partition, so in this order, and waits until they are listed."""
    send(api.daemon, api.daemon.dlq, letters, partition=0)
    api.wait_for_dead(1, id=letters[-1].id)
    return [each.id for each in letters]


def delay(api, wrappers):
    """Puts wrappers on a retry topic, and waits until the last is listed as waiting."""
    send(api.daemon, api.daemon.tiers[0], wrappers, partition=0)
    api.wait_for_pending(1, id=wrappers[-1].id)
    return [each.id for each in wrappers]


def ids_of(records):
    return [header(record, "retryd-id") for record in records]


def own_headers(record):
    return [(name, value) for name, value in record.headers() if not name.startswith("retryd-")]
