"""Outages where Java and Spring differ, in polls, batches and transactions."""

import threading
import time

import pytest

from support.records import committed, create_topic, produce

pytestmark = pytest.mark.long

HOUR_MS = 3_600_000
BATCHES = {"batch": True}


@pytest.fixture
def start(brokers, name, service, oracle, make_driver):
    create_topic(brokers, name)

    def start(language, transactions=False, **options):
        options |= {"output": f"{name}-out"} if transactions else {}
        options |= {"group": name, "prefix": service.prefix, "ask": oracle.address}
        return make_driver(language, **options)

    create_topic(brokers, f"{name}-out")
    return start


@pytest.mark.parametrize(
    ("language", "mode"),
    [("java", {}), ("spring", {}), ("spring", BATCHES), ("spring", {"transactions": True})],
    ids=["java", "spring", "spring batches", "spring transactions"],
)
def test_calls_that_hang_cost_no_place_in_the_group(brokers, name, oracle, start, language, mode):
    """A whole poll would take four minutes, and the calls that do hang take ten seconds."""

    def decide(call):
        if call.value == "first" or len(oracle.calls) > 21:
            return "ok"
        time.sleep(0.5)
        return "unavailable db"

    oracle.decide = decide
    values = [str(n) for n in range(60 if "transactions" in mode else 500)]
    # A cold JVM's first record can be slow by itself.
    produce(brokers, name, [{"value": "first"}])
    driver = start(language, policy=HOUR_MS, max_poll_ms=8000, **mode)
    driver.until(lambda: committed(brokers, name, name).offset == 1, "the first commit")
    logged, called = len(driver.log_text()), len(oracle.calls)
    produce(brokers, name, [{"value": value} for value in values])
    driver.until(lambda: oracle.saved() >= set(values), "all to be saved")
    driver.until(lambda: committed(brokers, name, name).offset > len(values), "the last commit")

    assert "poll timeout has expired" not in driver.log_text()[logged:]
    assert [call.value for call in oracle.calls[called:] if not call.attempt] == values


@pytest.mark.parametrize("mode", [{}, {"manual": True}], ids=["container acks", "manual acks"])
def test_the_rest_of_a_batch_stays_on_the_source(brokers, name, oracle, start, mode):
    is_up = threading.Event()
    oracle.decide = lambda _: "ok" if is_up.is_set() else "unavailable"
    values = [str(n) for n in range(300)]
    produce(brokers, name, [{"value": value} for value in values])
    driver = start("spring", policy=HOUR_MS, **BATCHES, **mode)

    def first_calls():
        return [call for call in oracle.calls if not call.attempt]

    driver.until(lambda: committed(brokers, name, name).offset >= 20, "a commit")
    offset, calls = committed(brokers, name, name).offset, first_calls()
    assert offset <= len(calls) <= 21 + (calls[-1].at - calls[0].at) / 5
    is_up.set()
    driver.until(lambda: oracle.saved() == set(values), "all to be saved")
    assert [call.value for call in first_calls()] == values
