"""What every client library promises, against the real broker and the real daemon.

Each test runs once for each driver (see support/driver.py). Select one with -k '[go]'.
The slowest come first, so that their waiting overlaps with the rest.
"""

import json
import random
import signal
import time

import pytest
import retry_pb2

from support.driver import LANGUAGES
from support.records import (
    admin,
    committed,
    create_topic,
    header,
    partitions_of,
    produce,
    read,
    settings_of,
    state_of,
    wrapper_of,
)

OUTAGE_S = 20
HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS


@pytest.fixture(params=LANGUAGES)
def language(request):
    return request.param


@pytest.fixture
def topic(brokers, name):
    return create_topic(brokers, name)


@pytest.fixture
def group(name):
    return f"{name}-group"


@pytest.fixture
def own(name, group):
    return f"{name}.{group}.retry"


@pytest.fixture
def start(make_driver, language, service):
    """Starts this language's driver on the shared daemon's topics."""
    return lambda **options: make_driver(language, prefix=service.prefix, **options)


@pytest.fixture
def outage(tmp_path):
    """While this file exists, the database is down."""
    path = tmp_path / "outage"
    path.touch()
    return path


def send(brokers, topic, *values, **fields):
    produce(brokers, topic, [{"value": value} | fields for value in values])


def numbered(start, count):
    return [b"%s-%d" % (start, n) for n in range(count)]


def attempts(events):
    return [(event["attempt"], event["ok"]) for event in events]


def dead_letters(brokers, daemon, topic):
    return [r for r in read(brokers, daemon.dlq) if header(r, "retryd-topic") == topic]


def test_a_database_outage_loses_nothing_and_blocks_nothing(
    brokers, name, group, service, start, outage
):
    topic = create_topic(brokers, name, partitions=2)
    driver = start(policy="exponential", fail=f"file:{outage}")
    driver.wait("ready")

    writes, others = [], []
    end = time.monotonic() + OUTAGE_S
    while time.monotonic() < end:
        writes.append(b"db-%d" % len(writes))
        others.append(b"other-%d" % len(others))
        # One key, so the record that must flow is right behind one that fails.
        send(brokers, topic, writes[-1], others[-1], key=b"%d" % len(writes))
        driver.wait_saved(others[-1])
        time.sleep(0.5)
    assert driver.saved() == set(others)
    outage.unlink()

    driver.wait_saved(*writes)
    retries = [event for event in driver.events("handled") if event["attempt"]]
    assert {(event["topic"], event["record_topic"]) for event in retries} == {(topic, topic)}
    assert len(read(brokers, f"{topic}.{group}.retry")) >= len(retries)
    assert len(driver.handled(writes[0])) > 2
    assert sorted(r.value() for r in read(brokers, topic)) == sorted(writes + others)
    assert not dead_letters(brokers, service, topic)


def test_a_held_record_is_not_committed_by_a_rebalance_or_a_shutdown(
    brokers, name, group, make_driver, language, outage
):
    topic = create_topic(brokers, name, partitions=2)
    for partition in (0, 1):
        send(brokers, topic, b"before", b"db-%d" % partition, b"behind", partition=partition)
    options = {"prefix": f"{name}-absent", "policy": 100, "fail": f"file:{outage}"}
    options["destination"] = "original"  # So that each member gets one of two partitions.

    def offsets():
        return [committed(brokers, group, topic, partition).offset for partition in (0, 1)]

    first = make_driver(language, **options)
    first.wait("held")
    first.until(lambda: first.handled(b"db-0") and first.handled(b"db-1"), "both failures")

    second = make_driver(language, **options)
    second.wait("held")
    assert second.handled(b"db-0") or second.handled(b"db-1")
    assert max(offsets()) <= 1

    for driver in (first, second):
        driver.process.terminate()
    assert [first.exit_status(), second.exit_status()] == [0, 0]
    assert max(offsets()) <= 1
    assert not first.events("retried") + second.events("retried")


def test_a_missing_retry_topic_holds_one_partition_until_it_exists(
    brokers, name, group, make_driver, language, outage
):
    topic = create_topic(brokers, name, partitions=2)
    tier = f"{name}-late-act-00h01m"
    send(brokers, topic, b"before", b"db", partition=0)
    driver = make_driver(language, prefix=f"{name}-late", policy=100, fail=f"file:{outage}")

    assert driver.wait("held")[0]["reason"]
    driver.until(lambda: tier in driver.log_text(), "the log to name the missing topic")
    send(brokers, topic, b"behind", partition=0)
    send(brokers, topic, b"beside", partition=1)
    driver.wait_saved(b"beside")
    driver.until(lambda: committed(brokers, group, topic, 1).offset == 1, "the other commit")
    assert committed(brokers, group, topic, 0).offset <= 1
    assert not driver.handled(b"behind")
    assert not driver.events("retried")

    create_topic(brokers, tier)
    driver.wait("retried")
    driver.wait_saved(b"behind")
    driver.stop()
    assert committed(brokers, group, topic, 0).offset == 3
    assert {wrapper_of(record).original.value for record in read(brokers, tier)} == {b"db"}


def test_an_own_topic_that_appears_later_is_read_from_its_beginning(brokers, topic, own, start):
    driver = start(policy=100, destination="original", latest=True)
    driver.wait("ready")
    assert not partitions_of(admin(brokers), own)

    send(brokers, create_topic(brokers, own), b"waiting")

    driver.wait_saved(b"waiting")


def test_a_consumer_killed_between_failure_and_commit_loses_nothing(brokers, topic, start):
    values = [*numbered(b"before", 50), b"halt", *numbered(b"behind", 5)]
    send(brokers, topic, *values)

    killed = start(policy=200, fail="below:1", halt=True)
    assert killed.exit_status() in (137, -signal.SIGKILL)
    handled = killed.events("handled")  # On a slow machine the first retries are back by then.
    assert [event["value"] for event in handled if event["attempt"] == 0] == values[:51]
    retried = {event["value"] for event in handled if event["attempt"] > 0}
    assert killed.saved() - {b"halt"} <= retried

    start(policy=200, fail="below:1").wait_saved(*values)


def test_a_burst_in_which_every_record_fails_is_retried_whole(brokers, name, group, own, start):
    topic = create_topic(brokers, name, partitions=2)
    values = numbered(b"burst", 4000)
    produce(brokers, topic, [{"key": value, "value": value} for value in values])

    driver = start(policy=100, fail="below:1")
    driver.wait_saved(*values)
    driver.stop()

    assert len(driver.events("retried")) == len(values)
    assert len(driver.events("handled")) == 2 * len(values)
    for read_from in (topic, own):
        assert sum(committed(brokers, group, read_from, p).offset for p in (0, 1)) == len(values)


def test_a_policy_begun_in_one_language_continues_in_another(
    brokers, topic, own, make_daemon, make_driver, language
):
    other = LANGUAGES[(LANGUAGES.index(language) + 1) % len(LANGUAGES)]
    daemon = make_daemon().start()
    daemon.stop()  # Its topics exist, and nothing comes back to the first driver.
    send(brokers, topic, b"payment", headers=[("x-request-id", b"req-1")])
    first = make_driver(language, prefix=daemon.prefix, policy="100,200,300", fail="always")
    first.wait("retried")
    first.stop()

    second = make_driver(other, prefix=daemon.prefix, policy=HOUR_MS, fail="always")
    daemon.start()
    second.wait("dead")

    events = first.events("handled") + second.events("handled")
    assert [event["attempt"] for event in events] == [0, 1, 2, 3]
    assert len({(event["id"], event["request_id"]) for event in events}) == 1
    assert [state_of(record).delay_ms for record in read(brokers, own)] == [100, 200, 300]
    [letter] = dead_letters(brokers, daemon, topic)
    assert [failure.message for failure in wrapper_of(letter).failures] == ["boom"] * 4


def test_a_record_succeeds_on_the_third_attempt(brokers, topic, group, own, start):
    stamp = int(time.time() * 1000) - HOUR_MS
    send(brokers, topic, b"after:0")
    send(brokers, topic, b"payment", key=b"k", timestamp=stamp, headers=[("X-Request-Id", b"r1")])

    driver = start(policy=f"200,300,{HOUR_MS}", fail="below:2")
    driver.wait_saved(b"after:0", b"payment")
    driver.stop()

    same = {"event": "handled", "id": f"{topic}:0:1:{stamp}:{group}", "request_id": "r1"}
    same |= {"topic": topic, "record_topic": topic, "offset": 1, "timestamp_ms": stamp}
    same |= {"replays": 0, "key": b"k", "value": b"payment"}
    assert driver.handled(b"payment") == [same | {"attempt": n, "ok": n == 2} for n in range(3)]
    assert len(driver.events("retried")) == 3
    assert [committed(brokers, group, read_from).offset for read_from in (topic, own)] == [2, 3]


def test_an_exhausted_record_becomes_a_dead_letter(brokers, topic, group, own, service, start):
    send(brokers, topic, b"card-4111", key=b"k", headers=[("x-request-id", b"req-exhausted")])

    driver = start(policy="100,200", fail="always")
    driver.wait("dead")
    driver.stop()

    events = driver.events("handled")
    assert attempts(events) == [(0, False), (1, False), (2, False)]
    [letter] = dead_letters(brokers, service, topic)
    wrapper = wrapper_of(letter)
    assert (letter.key(), wrapper.original.value) == (b"k", b"card-4111")
    assert (wrapper.dead_reason, wrapper.attempt) == (retry_pb2.DEAD_REASON_EXHAUSTED, 2)
    assert [failure.message for failure in wrapper.failures] == ["boom"] * 3
    assert header(letter, "retryd-id") == events[0]["id"]
    assert header(letter, "retryd-group") == group
    assert header(letter, "retryd-reason") == "EXHAUSTED"
    assert header(letter, "retryd-error") == f"{wrapper.failures[-1].type}: boom"
    assert [committed(brokers, group, read_from).offset for read_from in (topic, own)] == [1, 2]

    log = driver.log_text()
    assert events[0]["id"] in log
    assert "req-exhausted" in log
    assert "card-4111" not in log
    assert "boom" not in log


def test_one_groups_retries_are_skipped_by_another(brokers, topic, name, start):
    send(brokers, topic, b"payment")

    failing = start(
        group=f"{name}-failing", policy="100,100", destination="original", fail="below:2"
    )
    healthy = start(group=f"{name}-healthy", policy="100,100")
    failing.wait_saved(b"payment")
    healthy.wait("skipped", 2)
    healthy.stop()

    assert attempts(failing.events("handled")) == [(0, False), (1, False), (2, True)]
    assert attempts(healthy.events("handled")) == [(0, True)]
    assert committed(brokers, f"{name}-healthy", topic).offset == 3


def test_two_groups_that_always_fail_do_not_multiply_retries(brokers, topic, name, service, start):
    send(brokers, topic, b"payment")
    groups = [f"{name}-a", f"{name}-b"]

    options = {"policy": "100,100", "destination": "original", "fail": "always"}
    drivers = [start(group=group, **options) for group in groups]
    for driver in drivers:
        driver.wait("dead")
        driver.wait("skipped", 2)

    for driver in drivers:
        assert attempts(driver.events("handled")) == [(0, False), (1, False), (2, False)]
    assert len(read(brokers, topic)) == 5
    letters = dead_letters(brokers, service, topic)
    assert sorted(header(letter, "retryd-group") for letter in letters) == groups


def test_headers_copied_onto_a_new_record_are_ignored(brokers, topic, name, start):
    downstream = create_topic(brokers, f"{name}-downstream")
    send(brokers, topic, b"payment")
    driver = start(policy=100, destination="original", fail="below:1")
    stranger = start(topic=downstream, group=f"{name}-stranger", policy=100, fail="below:1")
    driver.wait_saved(b"payment")
    copied = read(brokers, topic)[1].headers()

    send(brokers, topic, b"refund", headers=copied)
    send(brokers, downstream, b"payment", headers=copied)

    for reader, value, start_of_id in [
        (driver, b"refund", f"{topic}:0:2:"),
        (stranger, b"payment", f"{downstream}:0:0:"),
    ]:
        reader.wait_saved(value)
        assert attempts(reader.handled(value)) == [(0, False), (1, True)]
        assert all(event["id"].startswith(start_of_id) for event in reader.handled(value))
    assert [key for key, _ in read(brokers, topic)[3].headers()] == [key for key, _ in copied]


def test_never_retry_and_undecodable_records_are_dead_at_once(brokers, topic, service, start):
    raw = b"undecodable\xff\x00\xfe"
    send(brokers, topic, b"fatal", raw, b"behind", key=b"\x80")

    driver = start(policy="100,100")
    driver.wait("dead", 2)
    driver.wait_saved(b"behind")

    assert [event["value"] for event in driver.events("handled")] == [b"fatal", b"behind"]
    assert not driver.events("retried")
    wrappers = [wrapper_of(letter) for letter in dead_letters(brokers, service, topic)]
    assert sorted(
        (w.original.value, w.original.key, w.attempt, w.dead_reason) for w in wrappers
    ) == [(value, b"\x80", 0, retry_pb2.DEAD_REASON_NOT_RETRYABLE) for value in (b"fatal", raw)]


def test_retry_after_replaces_the_options_delay(brokers, topic, own, start):
    send(brokers, topic, b"after:1500")

    driver = start(policy=f"{HOUR_MS},{HOUR_MS}")
    driver.wait_saved(b"after:1500")

    assert attempts(driver.events("handled")) == [(0, False), (1, True)]
    [redelivery] = read(brokers, own)
    state = state_of(redelivery)
    assert (state.delay_ms, state.remaining_ms) == (1500, [HOUR_MS])
    assert redelivery.timestamp()[1] >= state.failures[0].at_ms + 1500


def test_unusual_records_come_back_unharmed(brokers, topic, own, start):
    repeated = [("h", b"1"), ("null", None), ("h", b""), ("größe", b"\xff\x00"), ("h", b"1")]
    records = [
        {"key": b"tombstone", "value": None, "headers": []},
        {"key": None, "value": b"", "headers": []},
        {"key": b"", "value": b"empty key", "headers": []},
        {"key": b"\x00\xff\xfe\x80", "value": b"\x00\x00\x00\x00\x2a\x02\xc3\x28", "headers": []},
        {"key": b"headers", "value": b"repeated", "headers": repeated},
    ]
    produce(brokers, topic, records)

    driver = start(policy="100,100", fail="below:2")
    driver.wait_saved(*(record["value"] for record in records))

    on_topic = read(brokers, topic) + read(brokers, own)
    for sent in records:
        assert [event["key"] for event in driver.handled(sent["value"])] == [sent["key"]] * 3
        copies = [record for record in on_topic if record.value() == sent["value"]]
        assert [record.key() for record in copies] == [sent["key"]] * 3
        for record in copies[1:]:
            assert record.headers()[:-5] == sent["headers"]


def test_a_wrapper_that_fits_alone_and_compressed_is_published(
    brokers, topic, name, make_driver, language
):
    tier = create_topic(brokers, f"{name}-act-00h01m", config={"max.message.bytes": "100000"})
    seeded = random.Random(1)
    values = [bytes(2_000_000), *(seeded.randbytes(30_000) for _ in range(60))]
    produce(brokers, topic, [{"value": value} for value in values], {"compression.type": "lz4"})

    make_driver(language, prefix=name, policy=100, fail="always").wait("retried", len(values))

    assert {wrapper_of(record).original.value for record in read(brokers, tier)} == set(values)


def test_what_fitted_its_source_only_under_zstd_is_retried(brokers, topic, start):
    seeded = random.Random(1)
    rows = [{"account": seeded.randbytes(12).hex(), "cents": n} for n in range(45_000)]
    value = json.dumps(rows).encode()
    assert len(value) > 2_500_000
    produce(brokers, topic, [{"value": value}], {"compression.type": "zstd"})

    driver = start(policy=100, fail="below:1")
    driver.wait_saved(value)
    assert attempts(driver.events("handled")) == [(0, False), (1, True)]
    assert not driver.events("held")


def test_by_default_other_readers_see_a_record_once(brokers, topic, own, start):
    send(brokers, topic, b"after:0")

    driver = start(policy="tiered")
    driver.wait_saved(b"after:0")

    assert attempts(driver.events("handled")) == [(0, False), (1, True)]
    assert [event["record_topic"] for event in driver.events("handled")] == [topic, topic]
    assert [len(read(brokers, topic)), len(read(brokers, own))] == [1, 1]


def test_a_deserializer_that_cannot_reach_its_registry_is_retried(brokers, topic, start):
    send(brokers, topic, b"unreachable")

    driver = start(policy=100)
    driver.wait_saved(b"unreachable")

    assert attempts(driver.events("handled")) == [(1, True)]
    assert not driver.events("dead")


def test_own_topics_outlast_their_sources_and_have_room_for_the_headers(brokers, name, start):
    short = {"retention.ms": HOUR_MS, "retention.bytes": 10**6, "cleanup.policy": "compact,delete"}
    cases = [  # The source's retention, the own topic if it exists, and its retention afterwards.
        (DAY_MS, None, 14 * DAY_MS),
        (-1, None, -1),
        (30 * DAY_MS, short | {"max.message.bytes": 200_000, "segment.ms": DAY_MS}, 30 * DAY_MS),
        (DAY_MS, {"retention.ms": 90 * DAY_MS, "max.message.bytes": 900_000}, 90 * DAY_MS),
    ]
    full = random.Random(1).randbytes(200_000 - 72)  # With its batch, exactly the limit.
    drivers = []
    for n, (source_ms, existing, _) in enumerate(cases):
        config = {"retention.ms": source_ms, "max.message.bytes": 200_000}
        send(brokers, create_topic(brokers, f"{name}-{n}", config=config), full)
        if existing:
            create_topic(brokers, f"{name}-{n}.{name}-{n}.retry", config=existing)
        drivers.append(start(topic=f"{name}-{n}", group=f"{name}-{n}", policy=100, fail="below:1"))

    for n, (_, existing, wanted_ms) in enumerate(cases):
        drivers[n].wait_saved(full)
        wanted = {"max.message.bytes": 0} | (existing or {})
        wanted["max.message.bytes"] = max(wanted["max.message.bytes"], 200_000 + 65_536)
        wanted |= {"retention.ms": wanted_ms, "retention.bytes": -1, "cleanup.policy": "delete"}
        found = settings_of(brokers, f"{name}-{n}.{name}-{n}.retry")
        assert {key: found[key] for key in wanted} == {k: str(v) for k, v in wanted.items()}


def test_a_compacted_source_needs_the_groups_own_topic(brokers, name, own, start):
    config = {"cleanup.policy": "compact"}
    topic = create_topic(brokers, name, partitions=3, config=config)
    send(brokers, topic, b"payment", key=b"k")

    refused = start(policy=100, destination="original", fail="below:1")
    assert refused.exit_status() == 1
    assert not refused.events("handled")
    for words in (topic, "compact", "own"):
        assert words in refused.log_text().lower()

    start(policy=100, fail="below:1").wait_saved(b"payment")
    assert settings_of(brokers, own)["cleanup.policy"] == "delete"
    assert len(partitions_of(admin(brokers), own)) == 3
    assert len(read(brokers, topic)) == 1


def test_a_source_topic_that_appears_during_start_up_is_awaited(brokers, name, start):
    driver = start(policy="exponential")
    time.sleep(1)
    send(brokers, create_topic(brokers, name), b"payment")

    driver.wait_saved(b"payment")


@pytest.mark.parametrize("destination", ["own", "original"])
def test_the_own_topic_is_read_from_the_earliest_under_latest(
    brokers, topic, own, start, destination
):
    send(brokers, topic, b"history")
    send(brokers, create_topic(brokers, own), b"waiting")

    driver = start(policy="exponential", destination=destination, latest=True)
    driver.wait("ready")
    send(brokers, topic, b"news")

    driver.wait_saved(b"waiting", b"news")
    assert driver.saved() == {b"waiting", b"news"}
