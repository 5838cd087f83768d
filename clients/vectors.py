"""The readable source of vectors.json. `make vectors` prints this into it.

Every expected value is spelled out here; no client library is used. This file only serializes.
A partition, offset or timestamp that is not known is -1 in "record" and in "delivery".
"""

import base64
import json
import zlib

from retry_pb2 import Failure, Header, Record, RetryWrapper

NOW = 1_700_000_900_000
FIRST_SEEN = 1_700_000_000_000
ID = "orders:3:42:1700000000000:billing"
OWN = "orders.billing.retry"
KEY, VALUE = b"order-7", b'{"cents":1250}'
M1, M5, M30, M60 = 60_000, 300_000, 1_800_000, 3_600_000
T1, T5, T30, T60 = (f"retry-act-{tier}" for tier in ("00h01m", "00h05m", "00h30m", "01h00m"))
TIERED = {"delays_ms": [M1, M5, M30, M60], "destination": "own"}
TO_ORIGINAL = TIERED | {"destination": "original"}  # The policy of a case that names none.
EXPONENTIAL = {
    "delays_ms": [500, 1000, 2000, 4000, 8000, 16000, 30000, 30000],
    "destination": "own",
}
EXHAUSTED, NOT_RETRYABLE = 1, 2
EARLIER = Failure(at_ms=FIRST_SEEN + 5, type="Refused", message="earlier")
LATEST = Failure(at_ms=NOW, type="Timeout", message="boom")
UNKNOWN = b"\xa0\x06\x07" + b"\xaa\x06\x03new"  # Field 100, a varint; field 101, bytes.
WEEK = 604_800_000

BACKOFFS = [
    ("the exponential policy", 500, 2, 30_000, EXPONENTIAL["delays_ms"]),
    ("a factor of one is constant", 250, 1, 1000, [250, 250, 250]),
    ("fractions are floored but carried on", 101, 1.5, 600, [101, 151, 227, 340, 511, 600]),
    ("an initial delay above the cap is capped", 5000, 2, 1000, [1000, 1000]),
    ("zero stays zero", 0, 2, 1000, [0, 0, 0]),
    ("no options", 500, 2, 1000, []),
    ("a huge factor does not overflow", 1000, 1e308, WEEK, [1000, WEEK, WEEK, WEEK]),
    ("a thousand options do not overflow", 1, 1000, WEEK, [1, 1000, 1_000_000] + [WEEK] * 997),
]

CASES = []


def b64(data):
    return None if data is None else base64.b64encode(data).decode()


def json_headers(headers):
    return [{"name": b64(name.encode()), "value": b64(value)} for name, value in headers]


def original(headers=(), **changes):
    """The usual record as first read, inside a wrapper. None leaves a field out."""
    fields = {"topic": "orders", "partition": 3, "offset": 42, "timestamp_ms": FIRST_SEEN}
    fields |= {"key": KEY, "value": VALUE} | changes
    return Record(headers=[Header(name=n.encode(), value=v) for n, v in headers], **fields)


def first(**changes):
    """The wrapper for the usual record's first failure under TO_ORIGINAL."""
    fields = {"original": original(), "id": ID, "group": "billing", "failures": [LATEST]}
    fields |= {"attempt": 1, "delay_ms": M1, "remaining_ms": [M5, M30, M60]}
    return RetryWrapper(**fields | changes)


def second(**changes):
    """The wrapper for its second failure."""
    fields = {"attempt": 2, "delay_ms": M5, "remaining_ms": [M30, M60]}
    return first(**fields | {"failures": [EARLIER, LATEST]} | changes)


def state(**changes):
    """The state that it carries on its first redelivery."""
    fields = {"original": original(key=None, value=None), "failures": [EARLIER]}
    return first(**fields | {"payload_crc32": zlib.crc32(KEY + VALUE)} | changes)


def state_header(wrapper):
    return ("retryd-state", base64.b64encode(wrapper.SerializeToString()))


def with_unknown(message):
    message.MergeFromString(UNKNOWN)
    return message


def again(wrapper, headers=(), **changes):
    """The usual record, redelivered with this state."""
    place = {"offset": 99, "timestamp_ms": NOW - 10}
    return place | {"headers": [*headers, state_header(wrapper)]} | changes


def dead(wrapper, reason, error="Timeout: boom"):
    """Arguments for case() that expect this wrapper as a dead letter."""
    wrapper.dead_reason = reason
    wrapper.ClearField("delay_ms")
    wrapper.ClearField("remaining_ms")
    headers = [
        ("retryd-id", ID.encode()),
        ("retryd-topic", b"orders"),
        ("retryd-group", b"billing"),
        ("retryd-reason", b"EXHAUSTED" if reason == EXHAUSTED else b"NOT_RETRYABLE"),
        ("retryd-error", error.encode()),
    ]
    return {"wrapper": wrapper, "to": "retry-dlq", "headers": headers}


def redelivery(wrapper):
    kept = wrapper.original
    bare = RetryWrapper.FromString(wrapper.SerializeToString())
    bare.payload_crc32 = zlib.crc32(kept.key + kept.value)
    for field in ("key", "value", "headers"):
        bare.original.ClearField(field)
    if len(state_header(bare)[1]) >= 8192:
        return {}
    headers = [(h.name.decode(), h.value if h.HasField("value") else None) for h in kept.headers]
    headers += [("retryd-id", wrapper.id.encode()), ("retryd-attempt", b"%d" % wrapper.attempt)]
    if wrapper.replays:
        headers.append(("retryd-replays", b"%d" % wrapper.replays))
    topic = wrapper.target_topic or kept.topic
    check = f"{topic}:{zlib.crc32(kept.value)}:{zlib.crc32(kept.key)}:{NOW}"
    headers += [("retryd-group", wrapper.group.encode()), ("retryd-check", check.encode())]
    headers.append(state_header(bare))
    return {"redelivery": {"topic": topic, "headers": json_headers(headers)}}


def case(name, wrapper, to=T1, *, headers=(), record=None, error=None, sees=None, **settings):
    """Adds a case. `record`, `error` and `sees` (the delivery) say what differs from the usual.

    No wrapper means that the record is skipped. `kafka_key` is the published key, where that is
    not the record's.
    """
    record = {
        **{"topic": "orders", "partition": 3, "offset": 42, "timestamp_ms": FIRST_SEEN},
        **{"key": KEY, "value": VALUE, "headers": []},
        **(record or {}),
    }
    error = {"type": "Timeout", "message": b"boom", "verdict": "retry"} | (error or {})
    kafka_key = settings.pop("kafka_key", record["key"])
    record |= {"key": b64(record["key"]), "value": b64(record["value"])}
    entry = {"name": name, "group": "billing", "now_ms": NOW, "policy": TO_ORIGINAL} | settings
    entry["record"] = record | {"headers": json_headers(record["headers"])}
    entry["error"] = error | {"message": b64(error["message"])}
    entry["skip"] = wrapper is None
    if wrapper is not None:
        entry["delivery"] = {
            **{"id": ID, "attempt": 0, "replays": 0, "request_id": "", "topic": "orders"},
            **{"partition": 3, "offset": 42, "timestamp_ms": FIRST_SEEN},
            **(sees or {}),
        }
        entry["publish"] = {
            "topic": to,
            "key": b64(kafka_key),
            "headers": json_headers(headers),
            "wrapper": b64(wrapper.SerializeToString()),
        }
        if not wrapper.dead_reason:
            entry |= redelivery(wrapper)
    CASES.append(entry)


def policy(*delays_ms):
    return {"delays_ms": list(delays_ms), "destination": "original"}


def after(delay_ms):
    return {"verdict": "after", "after_ms": delay_ms}


def starting():
    case("a new record starts the tiered policy", first(target_topic=OWN), policy=TIERED)
    case("the original topic is a choice", first())
    exponential = {"delay_ms": 500, "remaining_ms": EXPONENTIAL["delays_ms"][1:]}
    case(
        "the exponential policy targets the group's own topic",
        first(target_topic=OWN, **exponential),
        policy=EXPONENTIAL,
    )
    own_id = "orders.billing.retry:3:42:1700000000000:billing"
    case(
        "a new record on the own topic stays there",
        first(original=original(topic=OWN), id=own_id, target_topic=OWN, **exponential),
        policy=EXPONENTIAL,
        record={"topic": OWN},
        sees={"id": own_id, "topic": OWN},
    )
    case(
        "a record without a timestamp",
        first(original=original(timestamp_ms=None), id="orders:3:42:-1:billing"),
        record={"timestamp_ms": -1},
        sees={"id": "orders:3:42:-1:billing", "timestamp_ms": -1},
    )
    for name, place, wanted_id in [
        ("zeros are present", (0, 0, 0), "orders:0:0:0:billing"),
        ("an offset beyond 32 bits", (3, 1 << 40, 5), "orders:3:1099511627776:5:billing"),
    ]:
        place = dict(zip(("partition", "offset", "timestamp_ms"), place, strict=True))
        wrapper = first(original=original(**place), id=wanted_id)
        case(name, wrapper, record=place, sees={"id": wanted_id} | place)
    case(
        "a thousand options",
        first(delay_ms=7, remaining_ms=[7] * 999),
        policy=policy(*[7] * 1000),
    )


def tiers():
    for delay_ms, topic in [(0, T1), (M5 - 1, T1), (M5, T5), (M30, T30), (M60, T60), (WEEK, T60)]:
        wrapper = first(delay_ms=delay_ms, remaining_ms=[])
        case(f"the tier for {delay_ms} ms", wrapper, topic, policy=policy(delay_ms))
    case("a prefix renames the tiers", first(), "team-act-00h01m", prefix="team")
    custom = [
        {"delay_ms": 10_000, "topic": "medium"},
        {"delay_ms": 100_000, "topic": "slow"},
        {"delay_ms": 1000, "topic": "fast"},
    ]
    case("explicit tiers in any order", first(), "medium", tiers=custom)
    wrapper = first(delay_ms=5, remaining_ms=[])
    case("below every explicit tier", wrapper, "fast", tiers=custom, policy=policy(5))


def payloads():
    for name, payload in [
        ("a tombstone", {"value": None}),
        ("no key and an empty value", {"key": None, "value": b""}),
        ("an empty key", {"key": b""}),
        (
            "a binary key and Schema Registry framing",
            {"key": b"\x00\xff\xfe\x80", "value": b"\x00\x00\x00\x00\x2a\x02\xc3\x28\x00"},
        ),
        ("a key of 16 KiB still keys the wrapper", {"key": b"k" * 16384}),
    ]:
        case(name, first(original=original(**payload)), record=payload)
    long = {"key": b"k" * 16385}
    case("a longer key does not", first(original=original(**long)), record=long, kafka_key=None)
    odd = [("a", b"1"), ("b", None), ("a", b""), ("größe", b"\xff\x00"), ("", b"x"), ("a", b"1")]
    case(
        "headers keep order, repeats and nulls",
        first(original=original(odd)),
        record={"headers": odd},
    )
    kept = [("Retryd-Id", b"x"), ("retryd", b"y"), ("x-retryd-id", b"z")]
    case(
        "only headers that start with retryd- are left out",
        first(original=original(kept)),
        record={"headers": [("retryd-id", b"old"), *kept, ("retryd-anything", None)]},
    )


def request_ids():
    trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
    traceparent = ("traceparent", trace.encode())
    usual = "x-request-id"
    for name, headers, wanted, settings in [
        (
            "is the last that is not empty, in any case",
            [(usual, b"a"), ("X-Request-ID", b"b"), (usual, b""), (usual, None), traceparent],
            "b",
            {},
        ),
        (
            "falls back on traceparent",
            [("traceparent", b"old"), traceparent, ("traceparent", b""), (usual, b"")],
            trace,
            {},
        ),
        (
            "comes from the configured header",
            [("correlation-id", b"c"), (usual, b"a")],
            "c",
            {"request_id_header": "Correlation-Id"},
        ),
        ("is cleaned, then cut", [(usual, b"\xff" + b"r" * 300)], "\ufffd" + "r" * 253, {}),
    ]:
        case(
            f"the request id {name}",
            first(original=original(headers), request_id=wanted),
            record={"headers": headers},
            sees={"request_id": wanted},
            **settings,
        )


def errors():
    for name, message, wanted in [
        ("an error with no message", None, ""),
        ("invalid UTF-8 is replaced", b"a\xffb\x80c \xf0\x9f\x92\xb3", "a\ufffdb\ufffdc 💳"),
        ("a message of 2,048 bytes is whole", b"m" * 2046 + "é".encode(), "m" * 2046 + "é"),
        ("a message is cut between characters", b"m" * 2045 + "💳x".encode(), "m" * 2045),
        ("a replacement counts as three bytes", b"m" * 2046 + b"\xff", "m" * 2046),
    ]:
        failure = Failure(at_ms=NOW, type="Timeout", message=wanted)
        case(name, first(failures=[failure]), error={"message": message})
    failure = Failure(at_ms=NOW, type="T" * 255, message="boom")
    case(
        "a type is cut between characters",
        first(failures=[failure]),
        error={"type": "T" * 255 + "é"},
    )
    case(
        "retry after takes an option and its own tier",
        first(delay_ms=M30 + 1),
        T30,
        error=after(M30 + 1),
    )
    case("retry after nothing", first(delay_ms=0), error=after(0))


def continuing():
    retry = {"attempt": 1}
    case("a redelivery takes its next option", second(), T5, record=again(state()), sees=retry)
    case(
        "a policy under way outranks ours",
        second(),
        T5,
        policy=EXPONENTIAL,
        record=again(state()),
        sees=retry,
    )
    case(
        "a redelivery on the own topic keeps its origin and target",
        second(target_topic=OWN),
        T5,
        record=again(state(target_topic=OWN), topic=OWN, partition=1),
        sees=retry,
    )
    theirs = [("x-request-id", b"header"), ("a", None)]
    ours = [("retryd-id", ID.encode()), ("retryd-attempt", b"9"), ("retryd-group", b"other")]
    case(
        "the state outranks the other headers",
        second(original=original(theirs), request_id="state", replays=2),
        T5,
        record=again(state(request_id="state", replays=2), theirs + ours),
        sees=retry | {"request_id": "state", "replays": 2},
    )
    case(
        "the last state counts",
        second(),
        T5,
        record=again(state(), [state_header(state(group="other"))]),
        sees=retry,
    )
    nothing = {"key": None, "value": None}
    case(
        "no key and no value have the checksum zero",
        second(original=original(**nothing)),
        T5,
        record=again(state(payload_crc32=0), **nothing),
        sees=retry,
    )
    unplaced = {"partition": None, "offset": None, "timestamp_ms": None}
    case(
        "a state that knows only its topic",
        second(original=original(**unplaced), id="opaque"),
        T5,
        record=again(state(original=Record(topic="orders"), id="opaque")),
        sees=retry | {"id": "opaque", "partition": -1, "offset": -1, "timestamp_ms": -1},
    )
    stale = original([("stale", b"1")], key=b"stale", value=b"stale")
    case(
        "a payload or dead reason in the state is dropped",
        second(),
        T5,
        record=again(state(original=stale, dead_reason=EXHAUSTED)),
        sees=retry,
    )
    case(
        "unknown fields are carried along",
        with_unknown(second()),
        T5,
        record=again(with_unknown(state())),
        sees=retry,
    )
    before, wanted = state(), second()
    for wrapper in (before, wanted):
        with_unknown(wrapper.original)
        with_unknown(wrapper.failures[0])
    case("nested unknown fields are carried along", wanted, T5, record=again(before), sees=retry)
    case(
        "retry after on a redelivery",
        second(delay_ms=1500),
        record=again(state()),
        error=after(1500),
        sees=retry,
    )
    for name, count, size, kept in [
        ("the tenth failure is added", 9, 1, [0, 1, 2, 3, 4, 5, 6, 7, 8]),
        ("the eleventh failure drops the second", 10, 1, [0, 2, 3, 4, 5, 6, 7, 8, 9]),
        ("a longer history is trimmed", 12, 800, [0, 4, 5, 6, 7, 8, 9, 10, 11]),
    ]:
        past = [Failure(at_ms=n + 1, type=f"E{n}", message="m" * size) for n in range(count)]
        wanted = second(failures=[past[n] for n in kept] + [LATEST])
        case(name, wanted, T5, record=again(state(failures=past)), sees=retry)


def replays():
    before = {"attempt": 0, "replays": 1, "delay_ms": 0, "remaining_ms": [9]}
    restarted = {"replays": 1, "failures": [EARLIER, LATEST]}
    for name, read_from, ours, target in [
        ("starts the policy again", "orders", TO_ORIGINAL, ""),
        ("takes our destination", "orders", TIERED, OWN),
        ("on the own topic stays there", OWN, TIERED, OWN),
        ("on the own topic stays there under any policy", OWN, TO_ORIGINAL, OWN),
        ("on another topic returns to that topic", "fixed", TO_ORIGINAL, "fixed"),
        ("on another topic takes that topic's own", "fixed", TIERED, "fixed.billing.retry"),
    ]:
        case(
            f"a replay {name}",
            first(target_topic=target, **restarted),
            policy=ours,
            record=again(state(target_topic=read_from, **before), topic=read_from),
            sees={"replays": 1},
        )


def other_states():
    case("another group's record is skipped", None, record=again(state(group="audit")))
    case("groups differ by case", None, record=again(state(group="Billing")))
    new_id = "orders:3:99:1700000899990:billing"
    place = {"offset": 99, "timestamp_ms": NOW - 10}
    fresh = first(original=original(**place), id=new_id)
    case(
        "a state for every group is handled, and a failure starts afresh",
        fresh,
        record=again(with_unknown(state(group="", id="all", replays=3, request_id="state"))),
        sees={"id": "all", "attempt": 1, "replays": 3, "request_id": "state"},
    )
    good = state().SerializeToString()
    for name, headers in [
        ("for another payload", [state_header(state(payload_crc32=1))]),
        ("for another topic", [state_header(state(original=Record(topic="payments")))]),
        ("for another target", [state_header(state(target_topic=OWN))]),
        ("copied from another group", [state_header(state(group="audit", payload_crc32=1))]),
        ("that is not base64", [("retryd-state", b"!" + base64.b64encode(good))]),
        ("that is cut short", [("retryd-state", base64.b64encode(good + b"\x4a\x05ab"))]),
        ("with invalid UTF-8", [("retryd-state", base64.b64encode(good + b"\x4a\x01\xff"))]),
        ("that is empty", [("retryd-state", b"")]),
        ("followed by a null one", [state_header(state()), ("retryd-state", None)]),
    ]:
        record = place | {"headers": [("retryd-group", b"audit"), *headers]}
        case(f"a state {name} is ignored", fresh, record=record, sees=place | {"id": new_id})
    nothing = {"key": None, "value": None}
    case(
        "a state without a checksum is ignored",
        first(original=original(**place, **nothing), id=new_id),
        record=again(state(payload_crc32=None), **nothing),
        sees=place | {"id": new_id},
    )


def dead_letters():
    never = {"verdict": "never"}
    spent = again(state(attempt=4, delay_ms=M60, remaining_ms=[]))
    last = {"record": spent, "sees": {"attempt": 4}}
    case("no option left", **dead(second(attempt=4), EXHAUSTED), **last)
    case(
        "retry after needs an option", **dead(second(attempt=4), EXHAUSTED), error=after(5), **last
    )
    case("never outranks exhaustion", **dead(second(attempt=4), NOT_RETRYABLE), error=never, **last)
    case("a policy with no options", **dead(first(attempt=0), EXHAUSTED), policy=policy())
    case(
        "never retry a new record",
        **dead(first(attempt=0, target_topic=OWN), NOT_RETRYABLE) | {"to": "team-dlq"},
        policy=EXPONENTIAL,
        error=never,
        prefix="team",
    )
    case(
        "never retry a redelivery",
        **dead(second(attempt=1, target_topic=OWN), NOT_RETRYABLE),
        record=again(state(target_topic=OWN), topic=OWN),
        error=never,
        sees={"attempt": 1},
    )
    for name, error, failure, text in [
        ("no message", {"message": None}, Failure(at_ms=NOW, type="Timeout"), "Timeout"),
        ("no type", {"type": ""}, Failure(at_ms=NOW, message="boom"), "boom"),
    ]:
        wanted = dead(first(attempt=0, failures=[failure]), NOT_RETRYABLE, text)
        case(f"a dead letter whose error has {name}", **wanted, error=never | error)


def main():
    for add in (starting, tiers, payloads, request_ids, errors):
        add()
    for add in (continuing, replays, other_states, dead_letters):
        add()
    backoffs = [
        {"name": name, "initial_ms": initial, "factor": factor, "cap_ms": cap}
        | {"count": len(delays), "delays_ms": delays}
        for name, initial, factor, cap, delays in BACKOFFS
    ]
    # One entry a line keeps a change to one case a change to one line.
    print('{"version": 1,')
    print('"backoffs": [', ",\n".join(map(json.dumps, backoffs)), "],", sep="\n")
    print(f'"policies": {json.dumps({"tiered": TIERED, "exponential": EXPONENTIAL})},')
    print('"cases": [', ",\n".join(map(json.dumps, CASES)), "]}", sep="\n")


if __name__ == "__main__":
    main()
