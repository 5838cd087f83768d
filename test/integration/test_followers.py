"""The service's side of key order, with the test as the consumer."""

import time

import pytest
from retry_pb2 import DEAD_REASON_EXHAUSTED

from support.api import Api
from support.records import (
    committed,
    create_topic,
    header,
    produce,
    read,
    state_of,
    wrapper_of,
)
from support.retries import HOUR_MS, ordered, receipt, values, wrapped
from support.waiting import wait_for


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


@pytest.mark.parametrize(
    "action", ["discard", "replay elsewhere", "edit its target", "drop its original", "replay"]
)
def test_a_dead_letter_that_does_not_come_back_leaves_a_marker(
    brokers, daemon, name, reader, action
):
    api, other = Api(daemon), create_topic(brokers, f"{name}-other")
    produce(brokers, daemon.dlq, [ordered(name, 0, id="head", dead_reason=DEAD_REASON_EXHAUSTED)])
    api.wait_for_dead(1)
    if action in ("edit its target", "drop its original"):
        api.edit("head", target=other)
    if action == "drop its original":
        assert api.post("/dead/drop-originals", {"all": True})["matched"] == 1
        api.wait_for_dead(1)
    target = {"target": other} if action == "replay elsewhere" else {}
    job = api.run_job("discard" if action == "discard" else "replay", all=True, **target)
    assert job["done"] == 1

    (record,) = read(brokers, name, 1)
    assert (state_of(record).order.offset, state_of(record).order.is_marker) == (
        0,
        action != "replay",
    )
    assert record.value() == (b"0" if action == "replay" else None)
    if action not in ("discard", "replay"):
        (replayed,) = read(brokers, other, 1)
        assert replayed.value() == b"0"
        assert not state_of(replayed).HasField("order")


def test_held_records_are_copied_forward_before_retention_takes_them(
    brokers, make_daemon, name, reader
):
    daemon = make_daemon({"retry": {"sweep_interval": "1s"}})
    tier = create_topic(brokers, daemon.tiers[0], config={"message.timestamp.type": "CreateTime"})
    paused = create_topic(brokers, f"{name}-paused")
    Api(daemon.start()).call("PUT", f"/pauses/{paused}")
    old = {"timestamp": int(time.time() * 1000) - 4 * 24 * HOUR_MS}
    held = [ordered(name, 1, 0, id="follower"), wrapped(paused, id="paused")]
    produce(brokers, tier, [*(record | old for record in held), wrapped(paused, id="young")])

    copies = read(brokers, tier, 5)[3:]
    assert sorted(wrapper_of(copy).id for copy in copies) == ["follower", "paused"]
    wait_for(lambda: committed(brokers, f"{name}d", tier).offset == 2, "the old ones to be done")
    wait_for(lambda: daemon.metric("retryd_pending") == 3, "each to wait once")


def test_a_key_that_fills_the_store_holds_up_no_other(brokers, make_daemon, name, reader):
    daemon = make_daemon({"store": {"max_size": "8MiB"}}).start()
    produce(brokers, daemon.tiers[0], chain(name, 1, 9000, headers=[("pad", b"x" * 900)]))
    wait_for(lambda: daemon.logged("wait in Kafka"), "the store to fill")
    others = chain(name, 10001, 1500, key=b"bob")
    produce(brokers, daemon.tiers[0], [*others, ordered(name, 10000, key=b"bob")])
    finish_all(brokers, daemon, reader, 1501)
    assert sorted(map(int, values(reader.records))) == list(range(10000, 11501))

    produce(brokers, daemon.tiers[0], [ordered(name, 0)])
    finish_all(brokers, daemon, reader, 10502, answered=1501)
    assert sorted(map(int, values(reader.everything()[1501:]))) == list(range(9001))
