"""Topics that are grown, deleted and made again while retryd runs."""

from confluent_kafka.admin import NewPartitions
from retry_pb2 import DEAD_REASON_UNDELIVERABLE

from support.records import (
    admin,
    create_topic,
    delete_topic,
    has_leaders,
    partitions_of,
    produce,
    read,
)
from support.retries import dead_letters, values, wrapped
from support.waiting import wait_for

QUICK = {"retry": {"sweep_interval": "1s", "missing_target_grace": "1s"}}


def deliver_once(brokers, daemon, target, partitions=1):
    """Makes a target, and lets retryd get to know it."""
    create_topic(brokers, target, partitions)
    produce(brokers, daemon.tiers[0], [wrapped(target, partition=partitions - 1)])
    read(brokers, target, 1)


def test_a_record_returns_to_a_partition_that_has_just_been_added(brokers, daemon, name):
    deliver_once(brokers, daemon, name)
    client = admin(brokers)
    client.create_partitions([NewPartitions(name, 3)])[name].result()
    wait_for(lambda: len(partitions_of(client, name)) == 3, "the partitions to appear")
    produce(brokers, daemon.tiers[0], [wrapped(name, b"new", partition=2)])
    assert [r.partition() for r in read(brokers, name, 2) if r.value() == b"new"] == [2]


def test_a_record_for_a_deleted_target_becomes_a_dead_letter(brokers, make_daemon, name):
    daemon = make_daemon(QUICK).start()
    deliver_once(brokers, daemon, name)
    delete_topic(brokers, name)
    produce(brokers, daemon.tiers[0], [wrapped(name, b"late")])
    (dead,) = dead_letters(brokers, daemon, 1)
    assert (dead.dead_reason, dead.original.value) == (DEAD_REASON_UNDELIVERABLE, b"late")


def test_a_target_made_again_with_fewer_partitions_gets_its_records(brokers, daemon, name):
    deliver_once(brokers, daemon, name, partitions=3)
    delete_topic(brokers, name)
    create_topic(brokers, name)
    produce(brokers, daemon.tiers[0], [wrapped(name, b"%d" % p, partition=p) for p in range(3)])
    assert set(values(read(brokers, name, 3))) == {b"0", b"1", b"2"}
    assert read(brokers, daemon.dlq) == []


def test_a_deleted_dead_letter_topic_is_made_again(brokers, make_daemon, name):
    daemon = make_daemon(QUICK).start()
    produce(brokers, daemon.tiers[0], [wrapped("__refused", b"first", key=b"same")])
    wait_for(lambda: daemon.metric("retryd_dead_total") == 1, "the first to be listed")
    delete_topic(brokers, daemon.dlq)
    produce(brokers, daemon.tiers[0], [wrapped("__refused", b"second", key=b"same")])
    wait_for(lambda: daemon.metric("retryd_dead_total") == 2, "the second to be listed")

    # The store had the last copy of the first, and writes it to the new topic.
    kept = {dead.original.value for dead in dead_letters(brokers, daemon, 2)}
    assert kept == {b"first", b"second"}


def test_a_deleted_retry_topic_is_made_again_and_its_records_still_return(
    brokers, make_daemon, name
):
    daemon = make_daemon(QUICK).start()
    create_topic(brokers, name)
    produce(brokers, daemon.tiers[0], [wrapped(name, b"old", delay_ms=8000)])
    wait_for(lambda: daemon.metric("retryd_received_total") == 1, "the record to be stored")
    delete_topic(brokers, daemon.tiers[0])
    client = admin(brokers)
    wait_for(lambda: has_leaders(client, daemon.tiers[0]), "the topic to be made again")
    produce(brokers, daemon.tiers[0], [wrapped(name, b"new")])
    assert set(values(read(brokers, name, 2))) == {b"old", b"new"}
