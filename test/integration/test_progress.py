"""What is done stays done, whatever order it left in and whoever has the partition next."""

import collections
import json
import random
import shutil

import pytest
from confluent_kafka import TopicPartition

from support.records import admin, create_topic, produce
from support.retries import wrapped
from support.scene import SETTINGS, Scene, api, wait_pending, wait_shared
from support.waiting import wait_for


@pytest.fixture
def scene(brokers, name, make_daemon):
    return Scene(brokers, name, make_daemon)


def hand_over(scene, waiting):
    """The first stops, and the second carries on with an empty disk."""
    scene.first.stop()
    scene.second.start()
    wait_pending(waiting, scene.second)


def expect_once(scene, daemon, values):
    """A last record on each partition shows that all before it has been read."""
    values = values + scene.send(2)
    scene.wait_delivered(values)
    daemon.stop()
    assert scene.delivered() == collections.Counter(values)


def test_stuck_dead_letters_repeat_nothing_and_count_once(brokers, name, make_daemon):
    create_topic(brokers, f"{name}-act-00h01m", 2, {"message.timestamp.type": "LogAppendTime"})
    scene = Scene(brokers, name, make_daemon, {"retry": {"max_record_size": "1KiB"}})
    large = b"\xff" + random.Random(1).randbytes(200_000)
    produce(brokers, scene.tier, [{"value": large, "partition": p} for p in (0, 1)])
    values = scene.send(100)
    scene.wait_delivered(values)
    both = (scene.first, scene.second)

    scene.join()
    wait_for(
        lambda: [each.metric("retryd_dead_letters_stuck") for each in both] == [1, 1],
        "each to count its own",
    )
    scene.first.stop()
    wait_for(lambda: scene.second.metric("retryd_dead_letters_stuck") == 2, "both to be counted")
    expect_once(scene, scene.second, values)


def test_a_restored_store_repeats_nothing(scene, tmp_path):
    api(scene.first, f"pauses/{scene.target}", "PUT")
    scene.send(2, "1h")
    values = scene.send(100)
    wait_pending(102, scene.first)
    scene.first.stop()
    shutil.copy(scene.first.store, tmp_path / "backup")
    scene.first.start()
    api(scene.first, f"pauses/{scene.target}", "DELETE")
    scene.wait_delivered(values)
    scene.first.stop()

    shutil.copy(tmp_path / "backup", scene.first.store)
    scene.first.start()
    wait_pending(2, scene.first)
    expect_once(scene, scene.first, values)


def test_what_was_released_early_is_not_repeated(scene):
    other = create_topic(scene.brokers, f"{scene.target}-other")
    scene.send(2, "30m", target=other)
    values = scene.send(5000, "1h")
    wait_pending(5002, scene.first)
    answer = api(scene.first, "pending/release", "POST", {"filter": {"topic": scene.target}})
    assert answer["changed"] == 5000
    scene.wait_delivered(values)
    hand_over(scene, 2)
    expect_once(scene, scene.second, values)


def test_a_release_that_was_accepted_outlives_its_instance_and_disk(scene):
    api(scene.first, f"pauses/{scene.target}", "PUT")
    values = scene.send(50, "1h")
    wait_pending(50, scene.first)
    scene.release(scene.first)
    scene.first.kill()
    scene.second.start()
    api(scene.second, f"pauses/{scene.target}", "DELETE")
    expect_once(scene, scene.second, values)


def test_ten_thousand_paused_targets_repeat_nothing_of_another(scene):
    paused = [f"{scene.target}-{number}" for number in range(10_000)]
    decision = json.dumps({"v": 1, "action": "paused", "by": "test", "at_ms": 1})
    pauses = [{"key": f"pause/{target}", "value": decision} for target in paused]
    scene.first.stop()
    produce(scene.brokers, f"{scene.first.prefix}-state", pauses)
    scene.first.start()
    wait_for(lambda: len(api(scene.first, "pauses")["items"]) == 10_000, "the pauses")
    produce(scene.brokers, scene.tier, [wrapped(target) for target in paused])
    values = scene.send(5000)
    scene.wait_delivered(values)
    hand_over(scene, 10_000)
    expect_once(scene, scene.second, values)


def test_a_cancellation_takes_only_what_was_counted(scene):
    scene.send(3, "1h", partitions=[0])
    wait_pending(3, scene.first)
    counted = api(scene.first, "pending/cancel", "POST", {"all": True, "dry_run": True})
    later = scene.send(4, "1h")
    wait_pending(7, scene.first)
    body = {"all": True, "snapshot": counted["snapshot"]}
    assert api(scene.first, "pending/cancel", "POST", body)["changed"] == counted["matched"] == 3
    scene.release(scene.first)
    expect_once(scene, scene.first, later)


def test_a_cancelled_record_stays_gone_without_the_store(scene):
    scene.send(1, "1h", partitions=[0])
    produce(scene.brokers, scene.tier, [wrapped(scene.target, id="gone", delay_ms=7_200_000)])
    wait_pending(2, scene.first)
    assert api(scene.first, "pending/cancel", "POST", {"filter": {"id": "gone"}})["changed"] == 1
    scene.first.kill()
    scene.second.start()
    scene.wait_delivered(scene.send(2))
    assert ["gone" in item["id"] for item in api(scene.second, "pending")["items"]] == [False]


@pytest.mark.parametrize("loss", ["offsets deleted", "another group"])
def test_without_the_groups_offsets_only_what_waits_is_delivered(scene, loss):
    values = scene.send(20)
    waiting = scene.send(10, "1h")
    values += scene.send(20)
    scene.wait_delivered(values)
    scene.first.stop()
    if loss == "offsets deleted":
        client = admin(scene.brokers)
        client.delete_consumer_groups([scene.group])[scene.group].result()
    else:
        scene.second.configure({"kafka": {"group.id": f"{scene.group}-new"}})

    scene.second.start()
    wait_pending(10, scene.second)
    scene.release(scene.second)
    expect_once(scene, scene.second, values + waiting)


def test_of_two_stores_with_last_copies_one_delivers(scene, make_daemon):
    """Both have the records when Kafka deletes them, and the next owner has none."""
    api(scene.first, f"pauses/{scene.target}", "PUT")
    scene.send(40)
    wait_pending(40, scene.first)
    hand_over(scene, 40)
    scene.second.stop()
    client = admin(scene.brokers)
    for done in client.delete_records([TopicPartition(scene.tier, p, 20) for p in (0, 1)]).values():
        done.result()

    third = make_daemon(SETTINGS).start()
    wait_for(lambda: len(third.logged("no longer has offsets")) == 2, "the loss to be noticed")
    for daemon in (scene.first, scene.second):
        daemon.start()
    wait_shared(scene.first, scene.second, third)
    for daemon in (scene.first, scene.second):
        wait_for(lambda d=daemon: len(d.logged("last copies")) == 2, "the claims")
    api(third, f"pauses/{scene.target}", "DELETE")
    scene.expect_each_once(scene.first, scene.second, third)
