"""The service's side of key order, with the test as the consumer."""

import pytest

from support.api import Api
from support.records import Reader, create_topic, header, produce, state_of
from support.retries import HOUR_MS, ordered, receipt, values, wrapped
from support.waiting import wait_for


@pytest.fixture
def reader(brokers, name):
    with Reader(brokers, create_topic(brokers, name)) as reader:
        yield reader


def finish_all(brokers, daemon, reader, count, answered=0):
    """Finishes each delivery after the first `answered`, until `count` have come."""
    while answered < count:
        new = reader.wait(answered + 1)[answered:]
        answered += len(new)
        produce(brokers, daemon.tiers[0], [receipt(r, done=state_of(r).order.offset) for r in new])


def chain(name, first, count, **fields):
    return [ordered(name, offset, offset - 1, **fields) for offset in range(first, first + count)]


def test_followers_wait_for_their_key_and_come_in_order(brokers, daemon, name, reader):
    followers = chain(name, 1, 300)
    others = chain(name, 1000, 5, key=b"bob")
    produce(brokers, daemon.tiers[0], [*followers[150:], *others, *followers[:150]])
    produce(brokers, daemon.tiers[0], [ordered(name, 0)])
    (head,) = reader.wait(1)
    produce(brokers, daemon.tiers[0], [receipt(head, done=-1), wrapped(name, b"other")])
    assert values(reader.wait(2)) == [b"0", b"other"]
    assert daemon.metric("retryd_overdue_seconds") == 0

    produce(brokers, daemon.tiers[0], [receipt(head, done=0)])
    finish_all(brokers, daemon, reader, 302, answered=2)
    assert values(reader.everything()[2:]) == [b"%d" % offset for offset in range(1, 301)]
    wait_for(lambda: daemon.metric("retryd_pending") == 5, "only the other key to wait")


@pytest.mark.parametrize("keeps_store", [True, False])
def test_a_new_owner_checks_each_key_soon(brokers, daemon, name, reader, keeps_store):
    produce(brokers, daemon.tiers[0], chain(name, 1, 20))
    wait_for(lambda: daemon.metric("retryd_pending") == 20, "the followers to be stored")
    daemon.stop()
    if not keeps_store:
        daemon.delete_store()
    daemon.start()
    finish_all(brokers, daemon, reader, 20)
    assert values(reader.everything()) == [b"%d" % offset for offset in range(1, 21)]


def test_a_cancelled_record_leaves_a_marker(brokers, daemon, name, reader):
    head = ordered(name, 0, delay_ms=HOUR_MS, id="head", headers=[("card", b"4111")])
    produce(brokers, daemon.tiers[0], [head, *chain(name, 1, 1)])
    wait_for(lambda: daemon.metric("retryd_pending") == 2, "both to be stored")
    Api(daemon).call("POST", "/pending/cancel", {"filter": {"id": "head"}})

    (marker,) = reader.wait(1)
    assert (marker.key(), marker.value(), header(marker, "card")) == (None, None, None)
    assert state_of(marker).order.is_marker
    finish_all(brokers, daemon, reader, 2)
    assert values(reader.everything()) == [None, b"1"]


def test_a_key_that_fills_the_store_holds_up_no_other(brokers, make_daemon, name, reader):
    daemon = make_daemon({"store": {"max_size": "8MiB"}}).start()
    produce(brokers, daemon.tiers[0], chain(name, 1, 9000, headers=[("pad", b"x" * 900)]))
    wait_for(lambda: daemon.logged("wait in Kafka"), "the store to fill")
    others = chain(name, 10001, 5, key=b"bob")
    produce(brokers, daemon.tiers[0], [*others, ordered(name, 10000, key=b"bob")])
    finish_all(brokers, daemon, reader, 6)
    assert values(reader.records) == [b"%d" % offset for offset in range(10000, 10006)]

    produce(brokers, daemon.tiers[0], [ordered(name, 0)])
    finish_all(brokers, daemon, reader, 9007, answered=6)
    assert sorted(map(int, values(reader.everything()[6:]))) == list(range(9001))
