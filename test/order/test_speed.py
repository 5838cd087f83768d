"""How quickly a key comes free. These depend on the machine, so `make test` leaves them out."""

import threading
import time

import pytest
from confluent_kafka import Producer

from order.check import saved_at
from order.consumers import CONSUMERS
from order.group import Group
from support.waiting import wait_for

EMPTY_TABLE_BYTES = 34


@pytest.fixture(params=CONSUMERS)
def group(request, brokers, name, daemon, oracle, make_driver):
    group = Group(brokers, name, daemon, oracle, make_driver)
    group.start(request.param, quiet=True).wait("ready")
    return group


def test_a_thousand_behind_one_key_drain_in_ten_seconds(group):
    group.block(["ann"], followers=1000)
    group.wait_pending(1001)
    began = time.monotonic()
    group.release()
    group.wait_saved()

    drain_s = max(saved_at(group.oracle.calls).values()) - began
    print(f"\n1,000 followers drained in {drain_s:.2f} s")
    group.expect_order()
    assert drain_s < 10


def test_a_key_that_gets_500_records_a_second_comes_free(group):
    """The records come evenly, since any gap longer than a follower's round trip frees a key."""
    settings = {"bootstrap.servers": group.brokers, "enable.idempotence": True, "linger.ms": 0}
    producer, is_over = Producer(settings), threading.Event()
    group.block(["ann"], followers=0)

    def feed():
        began = time.monotonic()
        while not is_over.wait(began + len(group.sequences["ann"]) / 500 - time.monotonic()):
            producer.produce(group.topic, group.add("ann"), "ann")
            producer.poll(0)

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        wait_for(lambda: group.commit().offset > 2500, "five seconds of followers")
        released_at = time.monotonic()
        group.release()
        wait_for(
            lambda: len(group.commit().metadata.rstrip(".\0")) == EMPTY_TABLE_BYTES, "a free key"
        )
        free_s = time.monotonic() - released_at
    finally:
        is_over.set()
        feeder.join()
    assert producer.flush(60) == 0
    group.wait_saved()

    released = group.daemon.metric("retryd_followers_released_total")
    out_of_turn = group.daemon.metric("retryd_followers_out_of_turn_total")
    print(f"\nfree after {free_s:.1f} s; {out_of_turn:.0f} of {released:.0f} came out of turn")
    group.expect_order()
    assert out_of_turn < released / 100
