"""No record is tried too soon, none is lost and every balance is right, whatever fails."""

import os
import time

import pytest

from order.check import lost, tried_too_soon, wrong_balances
from order.consumers import CONSUMERS
from order.ledger import Campaign
from support.records import read
from support.waiting import wait_for

SEED = int(os.environ.get("SEED") or 1)


@pytest.fixture
def start(brokers, name, oracle, make_daemon, make_driver):
    def start(kinds, partitions, **options):
        campaign = Campaign(brokers, name, partitions, make_daemon, make_driver, SEED)
        oracle.decide = campaign.ledger.decide
        return campaign.start(kinds, ask=oracle.address, **options)

    return start


def prove(campaign, oracle, count, rounds):
    began = time.monotonic()
    try:
        campaign.run(count, rounds)
    finally:
        print(f"\nseed {SEED}, {time.monotonic() - began:.0f} s: {dict(campaign.ledger.answers)}")
        assert tried_too_soon(campaign.sequences, oracle.calls) == []
    assert sum(map(len, campaign.sequences.values())) == count
    assert lost(campaign.sequences, oracle.calls) == []
    assert wrong_balances(campaign.sequences, campaign.ledger.balances) == []
    assert read(campaign.brokers, campaign.daemons[0].dlq) == []
    # Also the copies that a crash leaves behind must go.
    wait_for(
        lambda: not any(daemon.metric("retryd_pending") for daemon in campaign.daemons),
        "retryd to hold nothing",
        120,
    )


def test_short_with_all_languages_in_one_group(start, oracle):
    prove(start(list(CONSUMERS), len(CONSUMERS) + 1, ordered=True), oracle, 9000, rounds=1)


def test_short_without_order_the_checker_objects(start, oracle):
    campaign = start(["go"], 4)
    campaign.may_send = 5000
    campaign.feed(campaign.may_send, campaign.random)
    answers = campaign.ledger.answers
    wait_for(lambda: answers["gap"] >= 10, "the handler to refuse gaps", 120, answers.total)
    too_soon = tried_too_soon(campaign.sequences, oracle.calls)
    print(f"\n{len(too_soon)} of the first {len(oracle.calls)} calls came too soon")
    assert len(too_soon) >= 10


@pytest.mark.parametrize("kinds", [*CONSUMERS, "go+python"])
def test_full(start, oracle, kinds):
    """Four partitions have more accounts each than a table holds."""
    prove(start(kinds.split("+"), 4, ordered=True), oracle, 200_000, rounds=2)
