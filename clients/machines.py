"""The readable source of machines.json, the vectors of README.md's rules.

Every expected value is spelled out here; no client library is used. Records, errors, policies and
what is published have the form that they have in vectors.json. The group is billing.

hashes      a key and its hash
capacities  how many keys fit so much room
tables      a commit's text and offset, and the table that they give, or null. `own` is -1 if it is
            not known. Where `is_written` holds, the table gives that text again
paces       events by time: "call" (one for a source record starts), "unavailable" (with no name,
            for a record without an outage), "unavailable_again" (for one with), "other", and
            "ask", which has how long the next call must wait at the present step
histories   one consumer, with partition 3 of orders and of its own topic. It starts from `commit`,
            if there is one, and takes its random epochs from `epochs`. Each step reads a record:
              log_start  where the source partition starts
              is_jump    a new table is started, and committed
              action     "call", "wait" (the table is full), or "none" (no call is made)
              error      how the call fails, or null. The verdict "unavailable" has a `dependency`
              receipt    and `publish`: what is sent, or null
              table      the text of a commit after the step, or null if there is no table
schedules   calls of schedule and cancel, and what they publish; null for one that is refused
"""

import json
import string
import zlib

from retry_pb2 import Order, Outage, Record, RetryWrapper
from vectors import (
    EXHAUSTED,
    FIRST_SEEN,
    LATEST,
    M1,
    M5,
    NOT_RETRYABLE,
    NOW,
    OWN,
    T1,
    T5,
    VALUE,
    b64,
    json_headers,
    state_header,
)

DAY = 86_400_000
DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
EPOCH, NEW_EPOCH, OLD_EPOCH = 0xA1B2C3D4E5F6, 0x0000000000FF, 77
RECEIPT = f"{T1}:2:any:token"
A, B, C = b"ann", b"bob", b"cy"
HISTORIES = []


def key_hash(key):
    fnv = 0xCBF29CE484222325
    for byte in key:
        fnv = (fnv ^ byte) * 0x100000001B3 % 2**64
    return (fnv ^ fnv >> 48) % 2**48


def digits(number, count):
    return "".join(DIGITS[number >> 6 * place & 63] for place in reversed(range(count)))


def table_text(epoch, next_offset, own, keys):
    entries = (
        digits(hashed, 8) + digits(next_offset - done, 6) + digits(next_offset - tail, 6)
        for hashed, done, tail in sorted(keys)
    )
    head = digits(epoch, 8) + digits(next_offset, 9) + digits(own + 1, 9)
    return f"retryd1:{head}{''.join(entries)}."


def wrapper(offset, key=A, **fields):
    """The record at this offset of the source, as it stands in a wrapper."""
    place = {"topic": "orders", "partition": 3, "offset": offset, "timestamp_ms": FIRST_SEEN}
    is_marker = "order" in fields and fields["order"].is_marker
    payload = {} if is_marker else {"key": key, "value": VALUE}
    named = {"id": f"orders:3:{offset}:{FIRST_SEEN}:billing", "group": "billing"}
    return RetryWrapper(original=Record(**place, **payload), target_topic=OWN, **named | fields)


def order(offset, key=A, epoch=EPOCH, **fields):
    return Order(key_hash=key_hash(key), epoch=epoch, partition=3, offset=offset, **fields)


def retry(offset, key=A, **fields):
    """After its first failure, under the policy of 5m and then 1m."""
    first = {"attempt": 1, "delay_ms": M5, "remaining_ms": [M1], "failures": [LATEST]}
    return wrapper(offset, key, **first | fields)


def head(offset, key=A, epoch=EPOCH, **fields):
    return retry(offset, key, order=order(offset, key, epoch), **fields)


def last_try(offset, key=A, epoch=EPOCH):
    fields = {"attempt": 2, "delay_ms": M1, "remaining_ms": [], "failures": [LATEST] * 2}
    return head(offset, key, epoch, **fields)


def follower(offset, after, key=A, epoch=EPOCH, is_marker=False, **fields):
    place = order(offset, key, epoch, after=after, is_marker=is_marker)
    return wrapper(offset, key, order=place, **fields)


def marker(offset, epoch=EPOCH):
    return wrapper(offset, order=order(offset, epoch=epoch, is_marker=True))


def outage(failures, dependency="db", since_ms=NOW, patience_ms=DAY):
    return Outage(
        dependency=dependency, since_ms=since_ms, failures=failures, patience_ms=patience_ms
    )


def gated(in_a_row, delay_ms, dependency="db", since_ms=NOW, **fields):
    """The record at 10, after one call, which found its dependency unavailable."""
    waiting = {"remaining_ms": [M5, M1], "outage": outage(in_a_row, dependency, since_ms)}
    return retry(10, **waiting | {"delay_ms": delay_ms} | fields)


def fails(verdict="retry", **fields):
    return {"type": "Timeout", "message": b64(b"boom"), "verdict": verdict} | fields


def unavailable(dependency="db"):
    return fails("unavailable", dependency=dependency)


def published(sent, tier):
    key, headers = sent.original.key if sent.original.HasField("key") else None, []
    if sent.dead_reason:
        reason = b"EXHAUSTED" if sent.dead_reason == EXHAUSTED else b"NOT_RETRYABLE"
        tier = "retry-dlq"
        headers = [
            ("retryd-id", sent.id.encode()),
            ("retryd-topic", b"orders"),
            ("retryd-group", b"billing"),
            ("retryd-reason", reason),
            ("retryd-error", b"Timeout: boom"),
        ]
    elif sent.HasField("order"):
        key = b"%012x" % sent.order.key_hash
    value = b64(sent.SerializeToString())
    return {"topic": tier, "key": b64(key), "headers": json_headers(headers), "wrapper": value}


class History:
    """Its steps say what differs from a call that succeeds, with nothing sent.

    `blocked` is the table after a step, from each key to its done and tail. Left out, it stays.
    """

    def __init__(self, name, ordered=True, start=None, blocked=None, **settings):
        self.ordered, self.steps = ordered, []
        self.epoch, self.next, self.own, self.blocked = EPOCH, start, -1, blocked or {}
        entry = {"name": name, "ordered": ordered, "on_dead": "block", "room": 4096}
        entry |= {"patience_ms": DAY, "policy": {"delays_ms": [M5, M1], "destination": "own"}}
        entry["commit"] = None if start is None else {"offset": start, "text": self.table()}
        entry["epochs"] = [EPOCH, NEW_EPOCH] if start is None else [NEW_EPOCH]
        HISTORIES.append(entry | settings | {"steps": self.steps})

    def table(self):
        keys = [(key_hash(key), *offsets) for key, offsets in self.blocked.items()]
        has_table = self.ordered and self.next is not None
        return table_text(self.epoch, self.next, self.own, keys) if has_table else None

    def source(self, offset, key=A, headers=(), log_start=0, epoch=None, **step):
        record = {"topic": "orders", "offset": offset, "timestamp_ms": FIRST_SEEN}
        record |= {"key": b64(key), "value": b64(VALUE), "headers": json_headers(headers)}
        self.epoch = epoch or self.epoch
        self.next = self.next if step.get("action") == "wait" else offset + 1
        self.add(record, {"log_start": log_start, "is_jump": epoch is not None}, **step)

    def redelivery(self, sent, receipt=RECEIPT, done=None, down=None, answers=True, **step):
        original = sent.original
        key, value = (
            getattr(original, part) if original.HasField(part) else None
            for part in ("key", "value")
        )
        state = RetryWrapper.FromString(sent.SerializeToString())
        state.payload_crc32 = zlib.crc32(original.key + original.value)
        state.original.ClearField("key")
        state.original.ClearField("value")
        asked = [] if receipt is None else [("retryd-receipt", receipt.encode())]
        self.own = max(self.own, 100) + 1
        record = {"topic": OWN, "offset": self.own - 1, "timestamp_ms": NOW, "key": b64(key)}
        record |= {"value": b64(value), "headers": json_headers([state_header(state), *asked])}

        told = [] if down is None else [("retryd-unavailable", down.encode())]
        told += [] if done is None else [("retryd-done", b"%d" % done)]
        answer = {"topic": T1, "partition": 2, "headers": json_headers(asked + told)}
        self.add(record, {"receipt": answer if asked and answers else None}, **step)

    def add(self, record, facts, action="call", error=None, sends=None, tier=T1, blocked=None):
        self.blocked = self.blocked if blocked is None else blocked
        step = {"now_ms": NOW, "record": record | {"partition": 3}, "log_start": 0}
        step |= {"is_jump": False, "action": action, "error": error, "receipt": None} | facts
        self.steps.append(
            step | {"publish": sends and published(sends, tier), "table": self.table()}
        )


def outages():
    again = {"attempt": 2, "failures": [LATEST] * 2}
    h = History("an unavailable dependency takes no option", False)
    h.source(10, error=unavailable(), sends=gated(1, 1000))
    h.source(10, error=unavailable(""), sends=gated(1, 1000, ""))
    h.source(10, error=unavailable("é" * 65), sends=gated(1, 1000, "é" * 64))

    h = History("the delay doubles to 30 s, and the receipt says that it is still down", False)
    for failures, delay_ms in [(1, 2000), (4, 16000), (5, 30000), (99, 30000)]:
        sends = gated(failures + 1, delay_ms, since_ms=NOW - 5, **again)
        before = gated(failures, 0, since_ms=NOW - 5)
        h.redelivery(before, error=unavailable(), down="db", sends=sends)
    sends = gated(2, 2000, "", **again)
    h.redelivery(gated(1, 0, ""), error=unavailable(""), down="", sends=sends)

    h = History("any other outcome says that the dependency answered", False)
    h.redelivery(gated(3, 4000))
    h.redelivery(gated(3, 0), error=unavailable("mail"), sends=gated(1, 1000, "mail", **again))
    h.redelivery(gated(3, 0), error=fails(), sends=retry(10, outage=outage(0), **again), tier=T5)
    sends = wrapper(10, outage=outage(0), attempt=1, failures=[LATEST] * 2)
    sends.dead_reason = NOT_RETRYABLE
    h.redelivery(gated(3, 0), error=fails("never"), sends=sends)

    h = History("past its patience it is an ordinary failure", False)
    sends = gated(4, 8000, since_ms=NOW - DAY + 1, **again)
    h.redelivery(gated(3, 0, since_ms=NOW - DAY + 1), error=unavailable(), down="db", sends=sends)
    spent = outage(0, since_ms=NOW - DAY)
    sends = retry(10, outage=spent, **again)
    before = gated(3, 0, since_ms=NOW - DAY)
    h.redelivery(before, error=unavailable(), down="db", sends=sends, tier=T5)
    sends = wrapper(10, outage=spent, attempt=1, failures=[LATEST] * 2, dead_reason=EXHAUSTED)
    h.redelivery(retry(10, outage=spent, remaining_ms=[]), None, error=unavailable(), sends=sends)

    h = History("no patience", False, patience_ms=0)
    h.source(10, error=unavailable(), sends=retry(10, outage=outage(0, patience_ms=0)), tier=T5)

    h = History("a record on its last option still waits, and a replay has new patience", False)
    sends = gated(1, 1000, remaining_ms=[], **again)
    h.redelivery(retry(10, remaining_ms=[]), None, error=unavailable(), sends=sends)
    before = wrapper(10, replays=1, outage=spent)
    h.redelivery(before, None, error=unavailable(), sends=gated(1, 1000, replays=1))

    h = History("a receipt is answered only on a tier, for a record of the group's own", False)
    too_long = f"{T1}:2:".ljust(513, "x")
    for receipt in ["orders:2:t", f"{T1}:x:t", f"{T1}:-1:t", f"{T1}:2147483648:t", T1, too_long]:
        h.redelivery(gated(1, 0), receipt, answers=False)
    h.redelivery(gated(1, 0, group="other"), action="none", answers=False)
    h.source(10, headers=[("retryd-receipt", RECEIPT.encode())])


def turns():
    h = History("a failure blocks its key alone, and its followers come in turn")
    h.source(9, epoch=EPOCH)
    h.source(10, error=fails(), sends=head(10), blocked={A: (9, 10)})
    h.source(11, B)
    h.source(12, action="none", sends=follower(12, 10), blocked={A: (9, 12)})
    h.source(15, action="none", sends=follower(15, 12), blocked={A: (9, 15)})
    h.redelivery(follower(12, 10), action="none", sends=follower(12, 10), done=9)
    h.redelivery(head(10), error=fails(), sends=last_try(10), done=9)
    h.redelivery(last_try(10), done=10, blocked={A: (10, 15)})
    h.redelivery(head(10), action="none", done=10)
    h.redelivery(follower(15, 12), action="none", sends=follower(15, 12), done=10)
    h.redelivery(follower(12, 10), error=fails(), sends=head(12), done=10)
    h.redelivery(head(12), done=12, blocked={A: (12, 15)})
    h.source(16, B)
    h.redelivery(follower(15, 12), done=16, blocked={})
    h.redelivery(follower(15, 12), action="none", done=16)
    h.source(17)

    h = History("a null key has no order, and an empty one has", start=10)
    h.source(10, None, error=fails(), sends=retry(10, None), tier=T5)
    h.source(11, None)
    h.source(12, b"", error=fails(), sends=head(12, b""), blocked={b"": (11, 12)})
    h.redelivery(retry(10, None), None)

    h = History("another group's retry on the source only moves the table on", start=10)
    h.source(10, error=fails(), sends=head(10), blocked={A: (9, 10)})
    theirs = RetryWrapper(original=Record(topic="orders"), group="other", attempt=1)
    theirs.payload_crc32 = zlib.crc32(A + VALUE)
    h.source(11, headers=[state_header(theirs)], action="none")

    h = History("a retry without an order is handled as ever", start=11, blocked={A: (9, 10)})
    sends = retry(5, attempt=2, delay_ms=M1, remaining_ms=[], failures=[LATEST] * 2)
    h.redelivery(retry(5), None, error=fails(), sends=sends)

    h = History("an edit may change the key", start=13, blocked={A: (9, 12)})
    h.redelivery(wrapper(10, B, order=order(10), replays=1), done=10, blocked={A: (10, 12)})

    h = History("an outage keeps the order", start=10)
    sends = gated(1, 1000, order=order(10))
    h.source(10, error=unavailable(), sends=sends, blocked={A: (9, 10)})
    again = gated(2, 2000, order=order(10), attempt=2, failures=[LATEST] * 2)
    h.redelivery(sends, error=unavailable(), down="db", done=9, sends=again)
    h.redelivery(again, done=10, blocked={})

    h = History("a full table waits, but not for a blocked key", start=10, room=76)
    h.source(10, error=fails(), sends=head(10), blocked={A: (9, 10)})
    h.source(11, B, error=fails(), sends=head(11, B), blocked={A: (9, 10), B: (10, 11)})
    h.source(12, action="none", sends=follower(12, 10), blocked={A: (9, 12), B: (10, 11)})
    h.source(13, None)
    h.source(14, C, action="wait")
    h.redelivery(head(11, B), done=13, blocked={A: (9, 12)})
    h.source(14, C)

    h = History("a retryd that is too old is not spun on", start=13, blocked={A: (9, 12)})
    h.redelivery(follower(12, 10), None, action="none", sends=follower(12, 10, delay_ms=1000))


def deaths():
    died = {"failures": [LATEST], "dead_reason": NOT_RETRYABLE}
    h = History("a dead letter blocks its key until it is replayed", start=10)
    sends = wrapper(10, order=order(10), **died)
    h.source(10, error=fails("never"), sends=sends, blocked={A: (9, 10)})
    h.source(11, action="none", sends=follower(11, 10), blocked={A: (9, 11)})
    h.redelivery(wrapper(10, order=order(10), replays=1), done=10, blocked={A: (10, 11)})
    sends = wrapper(11, order=order(11), **died)
    h.redelivery(follower(11, 10), error=fails("never"), sends=sends, done=10)

    h = History("a marker is finished in its turn, with no call", start=13, blocked={A: (9, 12)})
    early = follower(12, 10, is_marker=True)
    h.redelivery(early, action="none", sends=early, done=9)
    h.redelivery(marker(10), action="none", done=10, blocked={A: (10, 12)})
    h.redelivery(early, action="none", done=12, blocked={})

    h = History("under skip a dead letter is finished", start=10, on_dead="skip")
    h.source(10, error=fails("never"), sends=wrapper(10, **died))
    h.source(11, error=fails(), sends=head(11), blocked={A: (10, 11)})
    h.source(12, action="none", sends=follower(12, 11), blocked={A: (10, 12)})
    sends = wrapper(11, attempt=2, failures=[LATEST] * 3, dead_reason=EXHAUSTED)
    h.redelivery(last_try(11), error=fails(), sends=sends, done=11, blocked={A: (11, 12)})


def restarts():
    h = History("a record that the source has yet to bring again waits for that", start=10)
    parked = retry(10, order=order(10, after=10), delay_ms=0)
    h.redelivery(head(10), action="none", sends=parked, done=9)
    h.redelivery(follower(12, 10), action="none", sends=follower(12, 12), done=9)
    sends = gated(0, 0, order=order(10, after=10))
    h.redelivery(gated(2, 2000, order=order(10)), action="none", sends=sends, done=9)
    h.source(10)
    h.redelivery(parked, action="none", done=10)
    h.source(12, error=fails(), sends=head(12), blocked={A: (11, 12)})
    h.redelivery(follower(12, 12), action="none", sends=follower(12, 12), done=11)

    for name, settings in [
        ("of another epoch", {"start": 20, "blocked": {A: (14, 15)}}),
        ("with no table", {}),
        ("with order turned off", {"ordered": False}),
    ]:
        h = History(f"a record {name} is handled, never passed over", **settings)
        h.redelivery(follower(12, 10, epoch=OLD_EPOCH), done=12)
        sends = head(30, epoch=OLD_EPOCH)
        h.redelivery(follower(30, 12, epoch=OLD_EPOCH), error=fails(), sends=sends, done=29)
        h.redelivery(marker(10, OLD_EPOCH), action="none", done=10)

    for name, offset, log_start in [("a seek back", 19, 0), ("retention", 25, 21)]:
        h = History(f"{name} starts a new epoch", start=20, blocked={A: (14, 15)})
        h.source(offset, log_start=log_start, epoch=NEW_EPOCH, blocked={})
        h.redelivery(head(15), done=15)

    h = History("a gap inside the log is no jump", start=20, blocked={A: (14, 15)})
    h.source(25, log_start=20, action="none", sends=follower(25, 15), blocked={A: (14, 25)})
    h.redelivery(head(22, B), action="none", done=25)


def tables():
    keys = [[5, 2**40 - 3, 2**40 - 2], [2**48 - 1, 2**40 - 2**36 + 1, 2**40 - 1]]
    full = {"epoch": EPOCH, "next": 2**40, "own": 0, "keys": keys}
    empty = {"epoch": 1, "next": 63, "own": -1, "keys": []}
    text = table_text(EPOCH, 2**40, 0, keys)
    one = "retryd1:AAAAAAABAAAAAAAA/AAAAAAAAA"
    for name, written, offset, table in [
        ("an empty table", one + ".", 63, empty),
        ("the widest numbers", text, 2**40, full),
        ("a NUL at the end", text + "\0", 2**40, full),
        ("a lost last byte", text[:-1], 2**40, full),
        ("padding", one.ljust(4095, "."), 63, empty),
        ("another offset", text, 2**40 + 1, None),
        ("no text", "", 0, None),
        ("someone else's text", "consumer-1-0f3c", 63, None),
        ("a later version", one.replace("1", "2") + ".", 63, None),
        ("a key cut short", text[:-2], 2**40, None),
        ("a character that is no digit", one[:-1] + "é.", 63, None),
    ]:
        is_written = name in ("an empty table", "the widest numbers")
        entry = {"name": name, "text": written, "offset": offset, "table": table}
        yield entry | {"is_written": is_written}


def paces():
    def pace(name, *events):
        fields = ("at_ms", "event", "wait_ms")
        return {"name": name, "events": [dict(zip(fields, e, strict=False)) for e in events]}

    def row(count, at_ms=0, event="unavailable"):
        return [(at_ms, "call"), (at_ms, event)] * count

    yield pace("there is no limit at first", (0, "ask", 0), *row(19), (0, "ask", 0))
    yield pace(
        "after twenty in a row a call starts every 5 s",
        *[*row(20), (0, "ask", 5000), (4000, "ask", 1000), (6000, "ask", 0)],
        *[(6000, "call"), (7000, "unavailable"), (7000, "ask", 4000)],
    )
    yield pace(
        "one failure in five brings no limit", *[*row(1), *[(0, "other")] * 4] * 25, (0, "ask", 0)
    )
    yield pace(
        "a dependency that takes every other call brings one",
        *[*[*row(1), (0, "other")] * 26, (0, "ask", 0), *row(1), (0, "ask", 5000)],
    )
    yield pace(
        "under a limit, any other outcome ends the strain",
        *[*row(20), (0, "other"), *row(1, 3000), (3000, "other"), *row(1, 3000), (3000, "ask", 0)],
    )
    yield pace(
        "one record that keeps failing slows no other, and eases no strain",
        *[*row(19), *[(0, "unavailable_again")] * 30, (0, "ask", 0), *row(1), (0, "ask", 5000)],
    )
    yield pace(
        "from the first success it doubles every 200 ms",
        *[*row(20), (100, "other"), (299, "ask", 4701), (300, "ask", 2200), (400, "other")],
        *[(500, "ask", 750), (700, "ask", 0), (1100, "call"), (1100, "ask", 156)],
    )
    yield pace(
        "each such failure halves it, and it rises again only from a success",
        *[*row(20), (0, "other"), *row(1, 1000), (1000, "ask", 312), (1100, "unavailable_again")],
        *[(1100, "ask", 525), (9000, "call"), (9000, "ask", 625), (9000, "other")],
        (9200, "ask", 112),
    )
    yield pace(
        "at step 19 failures still count",
        *[*row(20), (0, "other"), *row(10, 3999), (3999, "ask", 9)],
    )
    yield pace(
        "at step 20 the limit is gone", *row(20), (0, "other"), *row(19, 4000), (4000, "ask", 0)
    )


def schedules():
    def call(name, at_ms, schedule_id, delay_ms, kafka_key):
        headers = [("a", b"1"), ("retryd-id", b"copied")]
        record = {"topic": "mail", "key": b64(A), "value": b64(VALUE)}
        entry = {"name": name, "call": "schedule", "now_ms": NOW, "at_ms": at_ms, "id": schedule_id}
        original = Record(topic="mail", timestamp_ms=NOW, key=A, value=VALUE)
        original.headers.add(name=b"a", value=b"1")
        sent = RetryWrapper(original=original, delay_ms=delay_ms, schedule_id=schedule_id)
        publish = {"topic": T1, "key": b64(kafka_key), "headers": []}
        publish |= {"wrapper": b64(sent.SerializeToString())}
        return entry | {"record": record | {"headers": json_headers(headers)}, "publish": publish}

    def cancel(name, schedule_id, is_valid):
        text = schedule_id.encode()
        publish = {"topic": T1, "key": b64(text), "wrapper": None}
        publish["headers"] = json_headers([("retryd-cancel", text)])
        entry = {"name": name, "call": "cancel", "now_ms": NOW, "id": schedule_id}
        return entry | {"publish": publish if is_valid else None}

    yield call(
        "any delay goes to the shortest tier", NOW + DAY, "réminder", DAY, "réminder".encode()
    )
    yield call("a time in the past is now", NOW - 1, "r", 0, b"r")
    yield call("without an id the record's key stays", NOW + 5, None, 5, A)
    yield cancel("a cancel has the id as its key", "réminder 7", True)
    yield cancel("the longest id", "r" * 512, True)
    for bad in ["", "r" * 513, " r", "r ", '"r"', "'r", "a\0b"]:
        yield cancel(f"the id {bad[:9]!r} is refused", bad, False)


def main():
    for add in (outages, turns, deaths, restarts):
        add()
    keys = [b"", b"a", b"foobar", b"\x00\xff\x80", b"account-999", b"k" * 1000]
    lists = {
        "hashes": [{"key": b64(key), "hash": key_hash(key)} for key in keys],
        "capacities": [{"room": r, "keys": k} for r, k in [(4096, 203), (1024, 49), (128, 4)]],
        "tables": tables(),
        "paces": paces(),
        "histories": HISTORIES,
        "schedules": schedules(),
    }
    # One entry a line keeps a change to one case a change to one line.
    parts = (f'"{name}": [\n' + ",\n".join(map(json.dumps, all_)) for name, all_ in lists.items())
    print('{"version": 1,\n' + "\n],\n".join(parts) + "\n]}")


if __name__ == "__main__":
    main()
