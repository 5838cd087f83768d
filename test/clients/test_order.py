"""Order within a key, against the real broker and the real daemon. test/order has the ledger.

What depends on a library's Kafka calls runs in every language, with several cases to a consumer.
"""

import re
import struct
import time

import pytest
from confluent_kafka import Consumer, ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import NewPartitions

from order.consumers import CONSUMERS
from order.group import HOUR_MS, Group
from support.commits import ask, text
from support.driver import long_on_a_jvm
from support.records import (
    create_topic,
    delete_topic,
    has_leaders,
    partitions_of,
    produce,
    read,
    wrapper_of,
)
from support.waiting import wait_for

TABLE_KEYS = 203
OFFSET_DELETE = 47

every_language = pytest.mark.parametrize("kind", long_on_a_jvm(CONSUMERS))


@pytest.fixture
def make_group(brokers, name, service, oracle, make_driver):
    return lambda partitions=1, daemon=service: Group(
        brokers, name, daemon, oracle, make_driver, partitions
    )


def set_offsets(group, *places):
    """Each place is a TopicPartition. The group must be empty."""
    request = ConsumerGroupTopicPartitions(group.name, list(places))
    answer = group.admin.alter_consumer_group_offsets([request])[group.name].result()
    assert not any(place.error for place in answer.topic_partitions)


def expire_offset(group, topic, partition):
    request = struct.pack(">hhih", OFFSET_DELETE, 0, 0, -1) + text(group.name)
    request += struct.pack(">i", 1) + text(topic) + struct.pack(">ii", 1, partition)
    answer = ask(group.brokers, request)
    assert answer[:2] == answer[-2:] == b"\0\0"


def dead_id(group, key):
    [found] = wait_for(lambda: group.api.ids("/dead", topic=group.topic, key=key), "a dead letter")
    return found


def test_a_dead_letter_blocks_its_key_alone_until_someone_decides(make_group):
    group = make_group()
    keys = ["replayed", "edited", "rekeyed", "discarded", "moved"]
    group.block(keys, answer="never")
    group.send(["free"])
    group.start().wait("followed", 2 * len(keys))
    ids = {key: dead_id(group, key) for key in keys}
    group.wait_saved("free")
    assert group.oracle.saved() == {"free-0"}

    group.answers.clear()
    group.sequences["edited"][0] = "mended"
    group.api.edit(ids["edited"], value="mended")
    group.api.edit(ids["rekeyed"], key="free")
    for key in ("replayed", "edited", "rekeyed"):
        group.api.run_job("replay", filter={"id": ids[key]})
    group.drop("discarded-0")
    group.api.run_job("discard", filter={"id": ids["discarded"]})
    elsewhere = create_topic(group.brokers, f"{group.topic}-elsewhere")
    group.drop("moved-0")
    group.api.run_job("replay", filter={"id": ids["moved"]}, target=elsewhere)

    group.send(keys)
    group.wait_saved()
    group.expect_order()
    assert [record.value() for record in read(group.brokers, elsewhere, 1)] == [b"moved-0"]
    assert [len(group.oracle.calls_for(value)) for value in group.dropped_at] == [1, 1]


@every_language
def test_what_waits_outlasts_any_change_of_offsets_and_partitions(make_group, kind):
    """Each case has a partition, with a failed record and two followers of the key of its name."""
    cases = ["untouched", "retained", "back", "forward", "trimmed", "expired", "rewound"]
    at = {case: partition for partition, case in enumerate(cases)}
    group = make_group(len(cases))
    create_topic(group.brokers, group.own)  # Too few partitions.
    group.block(at)
    group.start(kind).wait("followed", 2 * len(cases))
    group.wait_pending(3 * len(cases))
    group.driver.stop()
    assert [group.commit(partition).offset for partition in at.values()] == [3] * len(cases)

    group.send({"skipped": at["forward"], "deleted": at["trimmed"]})
    del group.sequences["skipped"], group.sequences["deleted"]
    group.trim(group.topic, {at["retained"]: 3, at["trimmed"]: 4})
    stale_table = group.commit(at["forward"]).metadata.rstrip("\0")
    set_offsets(
        group,
        TopicPartition(group.topic, at["back"], 2),
        TopicPartition(group.topic, at["forward"], 4, stale_table),
        TopicPartition(group.topic, at["rewound"], 0),
    )
    expire_offset(group, group.topic, at["expired"])
    group.admin.create_partitions([NewPartitions(group.topic, len(cases) + 1)])[
        group.topic
    ].result()
    wait_for(lambda: len(partitions_of(group.admin, group.topic)) > len(cases), "the partition")
    wait_for(lambda: has_leaders(group.admin, group.topic), "its leader")
    at["added"] = len(cases)

    # The tables that still hold keep their keys blocked, and every new epoch keeps order too.
    group.answers.clear()
    group.send({case: at[case] for case in ("untouched", "retained")})
    later = {f"after {case}": partition for case, partition in at.items()}
    group.block(later)
    group.start(kind).wait("followed", 2 + 2 * len(later))
    group.wait_pending(3 * len(cases) + 2 + 3 * len(later))
    group.release()
    group.wait_saved()
    group.wait_pending(0)
    group.expect_order("untouched", "retained", "expired", "rewound", *later)
    assert re.search("epoch|jump", group.driver.log_text())


@every_language
def test_order_is_turned_on_and_off_and_the_source_is_recreated_with_records_waiting(
    make_group, kind
):
    group = make_group()
    group.block(["ann"], answer="never")
    group.block(["bob"], answer="never")
    group.start(kind).wait("followed", 4)
    ann, bob = dead_id(group, "ann"), dead_id(group, "bob")
    group.driver.stop()

    group.block(["plain"], followers=0)
    group.start(kind, ordered=False).wait("retried")
    del group.answers["ann-0"]
    group.api.run_job("replay", filter={"id": ann})
    group.wait_saved("ann")
    group.wait_pending(3)
    group.driver.stop()

    delete_topic(group.brokers, group.topic)
    create_topic(group.brokers, group.topic)
    group.block(["cy"], followers=8)  # Past the offsets of the records that wait.
    group.start(kind).wait("followed", 8)
    group.wait_pending(12)
    group.release()
    group.api.run_job("replay", filter={"id": bob})
    group.wait_saved()
    group.expect_order("cy")


@every_language
def test_a_full_table_or_a_split_pair_stops_only_its_partition(make_group, kind):
    group = make_group(partitions=2)
    group.block([f"key{n}" for n in range(TABLE_KEYS + 5)], followers=0)
    group.send(list(group.sequences))
    group.start(kind, session_ms=6000).wait("blocked")
    group.send(["elsewhere"], partition=1)
    group.wait_saved("elsewhere")
    group.wait_committed(TABLE_KEYS)
    assert len(group.oracle.calls) == TABLE_KEYS + 1
    group.wait_pending(TABLE_KEYS)
    group.release()
    group.wait_saved()

    # A member that reads only the own topic makes any assignor split a pair.
    settings = {"partition.assignment.strategy": "range", "enable.auto.commit": False}
    stranger = Consumer({"bootstrap.servers": group.brokers, "group.id": group.name} | settings)
    try:
        stranger.subscribe([group.own])
        [taken] = wait_for(lambda: (stranger.poll(0), stranger.assignment())[1], "an assignment")
        group.send({"split": taken.partition, "whole": 1 - taken.partition})
        group.wait_saved("whole")
        group.send({"whole": 1 - taken.partition})
        group.wait_saved("whole")
        assert not group.oracle.calls_for("split-0")
    finally:
        stranger.close()
    group.wait_saved()
    group.expect_order()


@every_language
def test_the_original_topic_as_destination_is_refused(make_group, kind):
    group = make_group()
    assert group.start(kind, destination="original").exit_status() == 1
    assert "own topic" in group.driver.log_text()


def test_a_cancelled_record_is_finished_in_its_turn(make_group):
    group = make_group()
    group.block(["head", "follower"])
    group.start().wait("followed", 4)
    group.wait_pending(6)
    for value in ("head-0", "follower-1"):
        group.drop(value)
        group.api.post("/pending/cancel", {"filter": {"topic": group.topic, "text": value}})
    group.wait_saved("head")
    group.release()
    group.wait_saved()
    group.expect_order()
    assert not group.oracle.saved() & {"head-0", "follower-1"}


def test_under_skip_a_dead_letter_lets_its_followers_through(make_group):
    group = make_group()
    group.block(["ann"])
    group.start(on_dead="skip").wait("followed", 2)
    group.wait_pending(3)
    group.drop("ann-0")
    group.api.post("/pending/release", {"filter": {"topic": group.topic, "error": "boom"}})
    group.wait_saved()
    group.expect_order()
    assert dead_id(group, "ann")


def test_a_key_whose_blocker_is_gone_is_released_by_hand(make_group):
    group = make_group()
    group.block(["ann"])
    group.start().wait("followed", 2)
    group.wait_pending(3)
    group.driver.stop()
    group.release()
    group.trim(group.own, {0: len(read(group.brokers, group.own, 1))})
    group.start()

    def gone():
        keys = group.api.get("/blocked", topic=group.topic)["items"]
        return [key["id"] for key in keys if key["blocker"]["kind"] == "gone"]

    [key_id] = group.driver.until(gone, "retryd's check to find the blocker gone")
    group.drop("ann-0")
    group.cli("blocked", "release", key_id)
    group.wait_saved()
    group.expect_order()


def test_a_thousand_followers_come_in_turn(make_group, daemon):
    group = make_group(daemon=daemon)
    group.block(["ann"], followers=1000)
    group.start(quiet=True)
    group.wait_pending(1001)
    group.release()
    group.wait_saved()
    group.expect_order()
    assert len(group.oracle.calls) == 1002
    assert daemon.metric("retryd_followers_released_total") >= 1000
    assert daemon.metric("retryd_followers_out_of_turn_total") < 10


def test_order_holds_through_a_gate_a_pause_and_a_rate(make_group, make_daemon, name):
    daemon = make_daemon({f"target:{name}": {"rate": "100/s"}}).start()
    group = make_group(daemon=daemon)
    keys = [f"key{n}" for n in range(10)]
    group.block(keys, followers=9, answer="unavailable db")
    group.start().wait("unavailable", len(keys) + 1)

    group.cli("pause", group.topic)
    group.answers.clear()
    group.send([*keys, "free"])
    group.wait_saved("free")
    group.wait_committed(111)
    # A probe may have been under way, but its followers were not.
    assert not any(value.startswith("key") and value[-2:] != "-0" for value in group.oracle.saved())

    group.answers["key3-4"] = "unavailable db"
    group.cli("resume", group.topic)
    wait_for(lambda: group.oracle.calls_for("key3-4"), "the outage to return for one record")
    group.wait_saved(*keys[4:])
    group.answers.clear()
    group.wait_saved()
    group.expect_order()
    assert not group.driver.events("retried") + group.driver.events("dead")


def test_a_key_stays_blocked_for_longer_than_retention(make_group, make_daemon, brokers):
    """The test makes the followers five days old, and later deletes them as retention would."""
    daemon = make_daemon({"retry": {"partitions": 1, "sweep_interval": "200ms"}})
    tier = create_topic(brokers, daemon.tiers[0], config={"message.timestamp.type": "CreateTime"})
    daemon.start().stop()
    group = make_group(daemon=daemon)
    group.block(["ann"], answer="never")
    group.start().wait("followed", 2)
    group.wait_committed(3)
    then_ms = int(time.time() * 1000) - 5 * 24 * HOUR_MS
    aged = [{"key": r.key(), "value": r.value(), "timestamp": then_ms} for r in read(brokers, tier)]
    produce(brokers, tier, aged)
    group.trim(tier, {0: 2})
    daemon.start()
    end = 4

    def copied():
        records = [r for r in read(brokers, tier) if r.offset() >= end and r.value()]
        return {wrapper_of(record).original.value for record in records}

    wait_for(lambda: copied() == {b"ann-1", b"ann-2"}, "the followers' copies")
    group.trim(tier, {0: end})
    group.trim(group.topic, {0: 3})
    daemon.stop()
    daemon.delete_store()
    daemon.start()

    group.send(["ann"])
    group.driver.wait("followed", 3)
    group.answers.clear()
    group.api.run_job("replay", filter={"id": dead_id(group, "ann")})
    group.wait_saved()
    group.expect_order()
