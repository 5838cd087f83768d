"""Using the service with headers alone, as any Kafka client can."""

import base64
import time
from datetime import UTC, datetime, timedelta, timezone

import pytest
from retry_pb2 import DEAD_REASON_EXHAUSTED, DEAD_REASON_MALFORMED, DEAD_REASON_REFUSED

from support.records import Reader, create_topic, header, produce, read, state_of
from support.retries import dead_letters, forwarded, plain, theirs, time_ms, values

OURS = ["retryd-id", "retryd-attempt", "retryd-group", "retryd-check", "retryd-state"]


@pytest.fixture
def deliver(brokers, daemon, name):
    """Publishes a record to a retry topic, and returns the next one on the topic `name`."""
    create_topic(brokers, name, partitions=3)
    with Reader(brokers, name) as reader:

        def publish(record):
            produce(brokers, daemon.tiers[0], [record])
            return reader.wait(len(reader.records) + 1)[-1]

        yield publish


def test_a_record_that_always_fails_is_delivered_five_times_under_four_options(
    brokers, daemon, name
):
    create_topic(brokers, name, partitions=3)
    own = [("a", b"\xff"), ("b", None), ("a", b"")]
    details = {"delays": "100ms, 200ms, 300ms, 400ms", "group": "billing", "partition": 2}
    produce(brokers, name, [{"key": b"key", "value": b"\x00\xfe", "headers": own, "partition": 2}])
    (record,) = read(brokers, name, 1)
    for attempt in range(1, 5):
        produce(brokers, daemon.tiers[0], [forwarded(record, error=f"no {attempt}", **details)])
        record = read(brokers, name, attempt + 1)[-1]
        assert (record.key(), record.value(), record.partition()) == (b"key", b"\x00\xfe", 2)
        assert record.headers()[:3] == own
        assert [key for key, _ in record.headers()[3:]] == OURS
        assert header(record, "retryd-attempt") == str(attempt)
        assert time_ms(record) >= time_ms(read(brokers, daemon.tiers[0])[-1]) + 100 * attempt
    produce(brokers, daemon.tiers[0], [forwarded(record, error="no 5", **details)])

    (dead,) = dead_letters(brokers, daemon, 1)
    assert dead.dead_reason == DEAD_REASON_EXHAUSTED
    assert [failure.message for failure in dead.failures] == [f"no {n}" for n in range(1, 6)]
    assert (dead.original.key, dead.original.value) == (b"key", b"\x00\xfe")
    assert [pair.name for pair in dead.original.headers] == [b"a", b"b", b"a"]
    deliveries = read(brokers, name)
    assert len(deliveries) == 5
    assert {header(record, "retryd-id") for record in deliveries[1:]} == {dead.id}


def test_without_retryd_delays_the_configured_policy_applies(brokers, make_daemon, name):
    daemon = make_daemon({"retry": {"delays": "300ms, 1h"}}).start()
    create_topic(brokers, name)
    produce(brokers, daemon.tiers[0], [plain(name, None)])
    (record,) = read(brokers, name, 1)
    assert (record.key(), record.value(), header(record, "retryd-group")) == (None, None, None)
    assert (state_of(record).delay_ms, state_of(record).remaining_ms) == (300, [3_600_000])


def test_a_state_for_this_target_and_group_outranks_retryd_delays(name, deliver):
    first = deliver(plain(name, delays="1ms, 2ms, 3ms", group="billing"))
    second = deliver(forwarded(first, delays="1h"))
    third = deliver(forwarded(second, delays="2h, 3h"))
    assert [(state_of(r).attempt, state_of(r).delay_ms) for r in (first, second, third)] == [
        (1, 1),
        (2, 2),
        (3, 3),
    ]


def test_a_state_for_another_target_starts_the_policy(brokers, daemon, name, deliver):
    other = create_topic(brokers, f"{name}-other")
    produce(brokers, daemon.tiers[0], [plain(other, delays="1ms, 1h", group="audit")])
    (first,) = read(brokers, other, 1)
    state = state_of(deliver(forwarded(first, name, delays="5ms, 6ms", group="billing")))
    assert (state.attempt, state.delay_ms, state.remaining_ms) == (1, 5, [6])
    assert state.id != state_of(first).id


def test_a_scheduled_record_has_attempt_0_and_its_failure_starts_the_policy(name, deliver):
    at_ms = int(time.time() * 1000) + 1500
    first = deliver(plain(name, deliver_at=at_ms))
    assert time_ms(first) >= at_ms
    assert (header(first, "retryd-attempt"), list(state_of(first).failures)) == ("0", [])

    state = state_of(deliver(forwarded(first, delays="5ms, 6ms", group="billing")))
    assert (state.attempt, state.delay_ms, state.remaining_ms) == (1, 5, [6])


def test_retryd_deliver_at_takes_rfc_3339_with_any_zone(name, deliver):
    at = datetime.now(timezone(timedelta(hours=5, minutes=30))) + timedelta(seconds=1.5)
    assert time_ms(deliver(plain(name, deliver_at=at.isoformat()))) >= at.timestamp() * 1000
    past = datetime(2001, 1, 1, tzinfo=UTC)
    assert deliver(plain(name, b"past", deliver_at=f"{past:%FT%TZ}")).value() == b"past"


def test_a_state_for_another_group_is_refused(brokers, daemon, name, deliver):
    first = deliver(plain(name, delays="1ms, 1ms", group="billing"))
    produce(brokers, daemon.tiers[0], [forwarded(first, group="audit")])
    (dead,) = dead_letters(brokers, daemon, 1)
    assert (dead.dead_reason, dead.original.value) == (DEAD_REASON_REFUSED, b"value")
    assert '"audit"' in dead.failures[-1].message
    assert '"billing"' in dead.failures[-1].message
    assert len(read(brokers, name)) == 1


def test_where_a_header_repeats_the_last_counts(name, deliver):
    earlier = [("retryd-target", "nowhere"), ("retryd-delays", "1h"), ("retryd-partition", "0")]
    record = deliver(plain(f" {name}\r\n", headers=earlier, delays=" 1 MS ,2s", partition=1))
    assert (record.partition(), theirs(record), state_of(record).remaining_ms) == (1, [], [2000])


def test_a_header_that_cannot_be_read_makes_a_dead_letter_that_names_it(brokers, daemon, name):
    create_topic(brokers, name)
    mistakes = {
        "retryd-state is not base64": {"state": "!!"},
        "retryd-state cannot be read": {"state": base64.b64encode(b"\x0a\x7f").decode()},
        'retryd-delays: "15" needs a unit': {"delays": "15"},
        "retryd-deliver-at": {"deliver_at": "tomorrow"},
        "retryd-partition": {"partition": "first"},
    }
    records = [plain(name, cause.encode(), **ours) for cause, ours in mistakes.items()]
    records += [plain("", b"retryd-target is empty"), plain(name, b"fine", delays="0")]
    produce(brokers, daemon.tiers[0], records)

    assert values(read(brokers, name, 1)) == [b"fine"]
    letters = dead_letters(brokers, daemon, 6)
    assert len(letters) == 6
    for dead in letters:
        assert dead.dead_reason == DEAD_REASON_MALFORMED
        assert dead.original.value.decode() in dead.failures[-1].message
        kept = [(pair.name.decode(), pair.value.decode()) for pair in dead.original.headers]
        assert kept == records[dead.original.offset]["headers"]
