"""What retryd cannot read, may not deliver or cannot deliver, and the records around it."""

import random
import time

from retry_pb2 import DEAD_REASON_MALFORMED, DEAD_REASON_REFUSED, DEAD_REASON_UNDELIVERABLE

from support.api import Api
from support.records import admin, alter_topic, create_topic, produce, read
from support.retries import HOUR_MS, dead_letters, plain, values, wrapped
from support.waiting import wait_for


def noise(size):
    """Bytes that no compression shrinks."""
    return random.Random(size).randbytes(size)


def send_among_neighbours(brokers, daemon, target, records):
    """Sends a good record before and after each of these, and checks that only those arrive."""
    mixed = [wrapped(target, b"0")]
    for n, record in enumerate(records, 1):
        mixed += [record | {"partition": 0}, wrapped(target, b"%d" % n)]
    produce(brokers, daemon.tiers[0], mixed)
    letters = dead_letters(brokers, daemon, len(records))
    arrived = values(read(brokers, target, len(records) + 1))
    assert sorted(map(int, arrived)) == list(range(len(records) + 1))
    assert len(letters) == len(records)
    return letters


def test_garbage_and_a_truncated_wrapper_become_dead_letters_whole(brokers, daemon, name):
    create_topic(brokers, name)
    cases = {
        b"garbage": (b"\xff\xfe not protobuf", "not protobuf"),
        b"json": (b'{"order": 7}', "no retryd-target header"),
        b"truncated": (wrapped(name, b"x" * 100)["value"][:50], "cut short"),
        b"tombstone": (None, "no original record"),
        b"no topic": (wrapped("")["value"], "names no topic"),
    }
    headers = [("retryd-id", b"kept"), ("null", None)]
    records = [{"key": key, "value": case[0], "headers": headers} for key, case in cases.items()]

    for dead in send_among_neighbours(brokers, daemon, name, records):
        value, cause = cases.pop(dead.original.key)
        assert dead.dead_reason == DEAD_REASON_MALFORMED
        assert cause in dead.failures[-1].message
        assert dead.original.topic == daemon.tiers[0]
        assert (dead.original.value if dead.original.HasField("value") else None) == value
        assert [pair.name for pair in dead.original.headers] == [b"retryd-id", b"null"]


def test_a_missing_target_becomes_a_dead_letter_with_readable_headers(brokers, make_daemon, name):
    daemon = make_daemon({"retry": {"missing_target_grace": "1s"}}).start()
    create_topic(brokers, name)
    missing = f"{name}-missing"
    record = wrapped(missing, b"value", key=b"key", id="the-id", group="billing")
    (dead,) = send_among_neighbours(brokers, daemon, name, [record])

    assert (dead.dead_reason, dead.original.value) == (DEAD_REASON_UNDELIVERABLE, b"value")
    (letter,) = read(brokers, daemon.dlq)
    assert letter.key() == b"key"
    assert {key: value.decode() for key, value in letter.headers()} == {
        "retryd-id": "the-id",
        "retryd-topic": missing,
        "retryd-group": "billing",
        "retryd-reason": "UNDELIVERABLE",
        "retryd-error": f"retryd: the target topic {missing} does not exist",
    }
    assert missing not in admin(brokers).list_topics(timeout=60).topics


def test_a_missing_target_delays_no_other_and_may_still_appear(brokers, make_daemon, name):
    daemon = make_daemon({"retry": {"missing_target_grace": "1h"}}).start()
    create_topic(brokers, name)
    late = f"{name}-late"
    produce(brokers, daemon.tiers[0], [*(wrapped(late) for _ in range(3000)), wrapped(name)])
    read(brokers, name, 1)
    create_topic(brokers, late)
    assert len(read(brokers, late, 3000)) == 3000
    assert read(brokers, daemon.dlq) == []


def test_a_record_too_large_for_its_target_becomes_a_dead_letter_alone(brokers, daemon, name):
    create_topic(brokers, name, config={"max.message.bytes": "10000"})
    records = [wrapped(name, noise(size)) for size in (20_000, 30_000)]
    letters = send_among_neighbours(brokers, daemon, name, records)
    assert {dead.original.value for dead in letters} == {noise(20_000), noise(30_000)}
    for dead in letters:
        assert dead.dead_reason == DEAD_REASON_UNDELIVERABLE
        assert "too large" in dead.failures[-1].message


def test_the_largest_source_record_fits_the_retry_and_dead_letter_topics(brokers, daemon, name):
    create_topic(brokers, name)
    value = noise(1024 * 1024 - 100)
    source = create_topic(brokers, f"{name}-source")
    produce(brokers, source, [{"value": value}])
    garbage = b"\xff" + noise(1024 * 1024 + 63 * 1024)

    # With retryd's headers the first no longer fits a topic of the default size.
    records = [wrapped(source, value), {"value": garbage}]
    letters = send_among_neighbours(brokers, daemon, name, records)
    assert {(dead.dead_reason, dead.original.value) for dead in letters} == {
        (DEAD_REASON_UNDELIVERABLE, value),
        (DEAD_REASON_MALFORMED, garbage),
    }


def test_internal_own_and_unlisted_targets_are_refused_at_once(brokers, make_daemon, name):
    daemon = make_daemon({"retry": {"allow_targets": f"__*, {name}*"}}).start()
    create_topic(brokers, name)
    causes = {
        "__consumer_offsets": "internal topic",
        daemon.tiers[1]: "retryd's own",
        daemon.dlq: "retryd's own",
        f"{name}-state": "retryd's own",
        "unlisted": "allow_targets",
        f"{name} and more": "not a topic name",
    }
    records = [wrapped(target, delay_ms=HOUR_MS) for target in causes]
    for dead in send_among_neighbours(brokers, daemon, name, records):
        assert dead.dead_reason == DEAD_REASON_REFUSED
        assert causes.pop(dead.original.topic) in dead.failures[-1].message


def test_a_delay_past_max_delay_is_refused_at_once(brokers, daemon, name):
    create_topic(brokers, name)
    records = [
        wrapped(name, delay_ms=7 * 24 * HOUR_MS + 1),
        wrapped(name, delay_ms=2**64 - 1),
        plain(name, delays="8d"),
        plain(name, deliver_at="9999-01-01T00:00:00Z"),
    ]
    for dead in send_among_neighbours(brokers, daemon, name, records):
        assert dead.dead_reason == DEAD_REASON_REFUSED
        assert "longer than [retry] max_delay, 7d" in dead.failures[-1].message


def test_a_compacted_target_is_refused_unless_its_section_allows_it(brokers, make_daemon, name):
    allowed = create_topic(brokers, f"{name}-allowed", config={"cleanup.policy": "compact"})
    refused = create_topic(brokers, f"{name}-refused", config={"cleanup.policy": "compact,delete"})
    daemon = make_daemon({f"target:{name}-a*": {"allow_compacted": "true"}}).start()
    records = [wrapped(refused, key=b"k"), wrapped(allowed), wrapped(allowed, key=b"k")]
    produce(brokers, daemon.tiers[0], records)

    assert [record.key() for record in read(brokers, allowed, 1)] == [b"k"]
    letters = {dead.original.topic: dead for dead in dead_letters(brokers, daemon, 2)}
    assert letters[refused].dead_reason == DEAD_REASON_REFUSED
    assert f"allow_compacted in [target:{refused}]" in letters[refused].failures[-1].message
    assert read(brokers, refused) == []
    # The broker itself refuses a record without a key there.
    assert letters[allowed].dead_reason == DEAD_REASON_UNDELIVERABLE


def test_a_target_that_becomes_compacted_while_a_record_waits_is_refused(
    brokers, make_daemon, name
):
    api = Api(make_daemon({"retry": {"sweep_interval": "500ms"}}).start())
    create_topic(brokers, name)
    api.call("PUT", f"/pauses/{name}")
    produce(brokers, api.daemon.tiers[0], [wrapped(name, key=b"k")])
    api.wait_for_pending(1)
    time.sleep(2)  # For the first answer about the target.
    alter_topic(brokers, name, "cleanup.policy", "compact")
    time.sleep(35)  # An answer counts for 30 seconds.
    api.call("DELETE", f"/pauses/{name}")
    assert dead_letters(brokers, api.daemon, 1)[0].dead_reason == DEAD_REASON_REFUSED


def test_records_that_fit_nowhere_do_not_use_up_the_rate(brokers, make_daemon, name):
    retry = {"sweep_interval": "500ms", "max_record_size": "1KiB"}
    daemon = make_daemon({"retry": retry, f"target:{name}": {"rate": "2/s"}})
    create_topic(brokers, daemon.tiers[0])
    create_topic(brokers, name, config={"max.message.bytes": "5000"})
    daemon.start()
    produce(brokers, daemon.tiers[0], [*(wrapped(name, noise(200_000)) for _ in range(8))])
    produce(brokers, daemon.tiers[0], [wrapped(name, b"fits")])
    assert values(read(brokers, name, 1)) == [b"fits"]


def test_a_dead_letter_that_cannot_be_written_waits_and_a_metric_says_so(
    brokers, make_daemon, name
):
    daemon = make_daemon({"retry": {"sweep_interval": "500ms", "max_record_size": "1KiB"}})
    create_topic(brokers, daemon.tiers[0])
    create_topic(brokers, name)
    daemon.start()
    large = b"\xff" + noise(200_000)
    records = [{"value": value, "partition": 0} for value in (large, b"\xff")]
    produce(brokers, daemon.tiers[0], [*records, wrapped(name)])

    read(brokers, name, 1)
    assert [dead.original.value for dead in dead_letters(brokers, daemon, 1)] == [b"\xff"]
    wait_for(lambda: daemon.metric("retryd_dead_letters_stuck") == 1, "the metric to say so")

    alter_topic(brokers, daemon.dlq, "max.message.bytes", "1000000")
    kept = [dead.original.value for dead in dead_letters(brokers, daemon, 2)]
    assert sorted(kept) == [b"\xff", large]
    wait_for(lambda: daemon.metric("retryd_dead_letters_stuck") == 0, "the metric to clear")
