"""What every library does when its handler says that a dependency is unavailable.

test/outage has the long cases, with a real database.
"""

import threading

import pytest
import retry_pb2

from support.driver import LANGUAGES, long_on_a_jvm
from support.records import Reader, create_topic, header, produce, read, wrapper_of
from support.waiting import wait_for

HOUR_MS = 3_600_000


@pytest.fixture(params=long_on_a_jvm(LANGUAGES))
def start(request, brokers, name, service, oracle, make_driver):
    """Writes the values to a new topic, and starts a driver whose calls decide() answers."""

    def start(values, decide, **options):
        produce(brokers, create_topic(brokers, name), [{"value": value} for value in values])
        oracle.decide = decide
        return make_driver(request.param, prefix=service.prefix, ask=oracle.address, **options)

    return start


def wrappers(brokers, tier, topic, count):
    """The tier is shared, and other tests leave transactions and the plain form on it."""
    with Reader(brokers, tier) as reader:

        def found():
            reader.poll()
            ours = [r for r in reader.records if topic.encode() in (r.value() or b"")]
            return len(ours) >= count and [wrapper_of(record) for record in ours]

        return wait_for(found, f"{count} wrappers")


def test_an_outage_spends_no_option_and_ends_unaided(brokers, name, service, oracle, start):
    is_up = threading.Event()

    def decide(call):
        if call.value == "other" or is_up.is_set():
            return "ok"
        return "listed" if call.value == "cause" else "unavailable ledger db"

    values = [*(f"db-{n}" for n in range(30)), "cause", "other"]
    # A record that took its only option would wait for an hour.
    driver = start(values, decide, policy=HOUR_MS)
    driver.wait("unavailable", 32)
    driver.until(lambda: oracle.saved() == {"other"}, "the other record to pass")
    is_up.set()
    driver.until(lambda: oracle.saved() == set(values), "all to be saved")

    assert not driver.events("retried") + driver.events("dead")
    sent = wrappers(brokers, service.tiers[0], name, len(driver.events("unavailable")))
    assert {tuple(wrapper.remaining_ms) for wrapper in sent} == {(HOUR_MS,)}
    assert {(w.original.value[:2], w.outage.dependency) for w in sent} == {
        (b"db", "ledger db"),
        (b"ca", ""),
    }
    assert {wrapper.outage.patience_ms for wrapper in sent} == {24 * HOUR_MS}


def test_with_no_name_the_backlog_stays_on_the_source(oracle, start):
    is_up = threading.Event()
    values = [str(n) for n in range(700)]
    driver = start(values, lambda _: "ok" if is_up.is_set() else "unavailable", policy=HOUR_MS)
    driver.until(lambda: any(call.attempt for call in oracle.calls), "a probe")
    calls = list(oracle.calls)
    is_up.set()

    assert sum(not call.attempt for call in calls) <= 21 + (calls[-1].at - calls[0].at) / 5
    driver.until(lambda: oracle.saved() == set(values), "all to be saved")
    assert [call.value for call in oracle.calls if not call.attempt] == values


def test_past_its_patience_a_record_takes_its_options(brokers, name, service, oracle, start):
    def decide(call):
        return "unavailable db" if call.value == "stuck" else "ok"

    driver = start(["stuck", "other"], decide, policy=100, patience=500)
    driver.wait("dead")

    assert oracle.saved() == {"other"}
    assert [call.attempt for call in oracle.calls_for("stuck")] == [0, 1, 2]
    assert [len(driver.events(kind)) for kind in ("unavailable", "retried")] == [1, 1]
    [letter] = [r for r in read(brokers, service.dlq) if header(r, "retryd-topic") == name]
    assert wrapper_of(letter).dead_reason == retry_pb2.DEAD_REASON_EXHAUSTED
