"""Replacing and cancelling by a schedule id, in the plain form."""

import time

from retry_pb2 import DEAD_REASON_MALFORMED, DEAD_REASON_REFUSED

from support.records import create_topic, produce, read
from support.retries import HOUR_MS, dead_letters, plain, values
from support.waiting import wait_for


def schedule(topic, id, in_ms, value=None, **fields):
    at_ms = int(time.time() * 1000) + in_ms
    return plain(topic, value or id.encode(), schedule_id=id, deliver_at=at_ms, **fields)


def cancel(id, **record):
    return {"headers": [("retryd-cancel", id)], "partition": 0} | record


def test_a_cancel_or_a_replacement_covers_what_came_before_it(brokers, daemon, name):
    create_topic(brokers, name)
    records = [schedule(name, id, HOUR_MS) for id in ("cancelled", "replaced", "kept", "refused")]
    produce(brokers, daemon.tiers[0], records)
    wait_for(lambda: daemon.metric("retryd_pending") == 4, "the schedules")
    daemon.stop()
    daemon.start()

    records = [cancel(' "cancelled" '), schedule(name, "replaced", 0, b"new"), cancel("later")]
    records += [schedule(name, "later", 0), schedule(name, "refused", 9000 * HOUR_MS)]
    produce(brokers, daemon.tiers[0], records)
    assert sorted(values(read(brokers, name, 2))) == [b"later", b"new"]
    assert dead_letters(brokers, daemon, 1)[0].dead_reason == DEAD_REASON_REFUSED
    wait_for(lambda: daemon.metric("retryd_pending") == 1, "only one to wait")
    assert daemon.metric("retryd_schedules_ended_total") == 3


def test_a_cancel_far_behind_an_overdue_schedule_still_stops_it(brokers, make_daemon, name):
    """Also one that has no room in the store, and with a store that is made anew."""
    create_topic(brokers, name)
    daemon = make_daemon({"store": {"max_size": "8MiB"}}).start()
    daemon.stop()
    daemon.delete_store()
    padding = [schedule(name, f"pad{n}", HOUR_MS, b"x" * 4000) for n in range(2000)]
    records = [schedule(name, "stored", 0), *padding, schedule(name, "left", 1000)]
    records += [cancel("stored"), cancel("left"), cancel("pad1999"), schedule(name, "last", 0)]
    produce(brokers, daemon.tiers[0], records)
    daemon.start()
    assert values(read(brokers, name, 1)) == [b"last"]
    assert daemon.logged("wait in Kafka")
    assert daemon.metric("retryd_schedules_ended_total") == 3


def test_a_faulty_id_is_a_dead_letter_that_says_why(brokers, daemon, name):
    records = [cancel(""), cancel("x" * 513), cancel("id", value=b"payload")]
    records += [schedule(name, "", 0), plain(name, schedule_id="id")]
    produce(brokers, daemon.tiers[0], records)
    for letter in dead_letters(brokers, daemon, len(records)):
        assert letter.dead_reason == DEAD_REASON_MALFORMED
        assert "1 to 512 bytes" in letter.failures[-1].message
