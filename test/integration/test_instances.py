"""Several instances with one configuration share the partitions, and hand them over."""

import shutil
import signal

import pytest
from confluent_kafka.admin import NewPartitions

from support.records import admin, create_topic, delete_topic, header, read
from support.scene import PARTITIONS, Scene, api, owned, places, wait_pending, wait_shared
from support.waiting import wait_for


@pytest.fixture
def scene(brokers, name, make_daemon):
    return Scene(brokers, name, make_daemon)


def test_an_instance_that_joins_takes_its_share_without_repeats(scene):
    scene.mix_done_and_waiting()
    scene.join()
    wait_pending(10, scene.first)
    wait_pending(10, scene.second)
    scene.release(scene.first, scene.second)
    scene.expect_each_once(scene.first, scene.second)


def test_a_clean_leave_in_the_middle_of_releasing_repeats_nothing(scene):
    scene.second.configure({f"target:{scene.target}": {"rate": "50/s"}})
    scene.join()
    scene.send(4000)
    wait_for(lambda: scene.second.metric("retryd_released_total") > 0, "releasing to begin")
    assert scene.second.metric("retryd_pending") > 0
    scene.second.stop()
    scene.expect_each_once(scene.first)


def test_a_crashed_instance_is_taken_over_without_its_disk(scene):
    scene.join()
    scene.mix_done_and_waiting()
    scene.second.kill()
    scene.second.delete_store()
    wait_pending(20, scene.first)
    scene.release(scene.first)
    scene.expect_each_once(scene.first)


def test_a_frozen_instance_wakes_without_releasing_what_it_has_lost(scene):
    scene.join()
    api(scene.first, f"pauses/{scene.target}", "PUT")
    wait_for(lambda: api(scene.second, "pauses")["items"], "the pause to spread")
    values = scene.send(40)
    wait_pending(20, scene.second)

    scene.second.process.send_signal(signal.SIGSTOP)
    api(scene.first, f"pauses/{scene.target}", "DELETE")
    scene.wait_delivered(values)
    scene.second.process.send_signal(signal.SIGCONT)
    wait_shared(scene.first, scene.second)
    scene.send(10)
    scene.expect_each_once(scene.first, scene.second)


def test_a_stale_store_neither_repeats_nor_hides_records(scene, tmp_path):
    scene.mix_done_and_waiting()
    scene.first.stop()
    shutil.copy(scene.first.store, tmp_path / "backup")
    scene.first.start()
    wait_pending(20, scene.first)
    scene.release(scene.first)
    scene.wait_delivered(scene.sent)
    scene.send(6, "1h")
    wait_pending(6, scene.first)
    scene.first.stop()

    scene.first.delete_store()
    shutil.copy(tmp_path / "backup", scene.first.store)
    scene.first.start()
    scene.wait_delivered(scene.send(2))
    wait_pending(6, scene.first)
    scene.release(scene.first)
    scene.expect_each_once(scene.first)


def test_an_instance_that_returns_drops_what_another_has_delivered(scene):
    scene.mix_done_and_waiting()
    scene.first.kill()
    scene.second.start()
    wait_pending(20, scene.second)
    scene.release(scene.second)
    scene.wait_delivered(scene.sent)
    scene.first.start()
    wait_shared(scene.first, scene.second)
    scene.expect_each_once(scene.first, scene.second)


def test_added_partitions_are_read_from_their_beginning(scene):
    scene.join()
    client = admin(scene.brokers)
    client.create_partitions([NewPartitions(scene.tier, 4)])[scene.tier].result()
    wait_for(lambda: len(client.list_topics(timeout=60).topics[scene.tier].partitions) == 4, "4")
    scene.send(40, partitions=(0, 1, 2, 3))
    wait_shared(scene.first, scene.second, partitions=PARTITIONS + 2)
    scene.expect_each_once(scene.first, scene.second)


def test_a_topic_that_is_missing_only_during_a_rebalance_is_assigned(brokers, name, make_daemon):
    adopted = create_topic(brokers, f"{name}-dlt")
    seldom = {"topic.metadata.refresh.interval.ms": 10000}
    scene = Scene(brokers, name, make_daemon, {"adopt:old": {"topics": adopted}, "kafka": seldom})
    scene.second.start()
    wait_shared(scene.first, scene.second, partitions=PARTITIONS + 1)
    other, owner = sorted((scene.first, scene.second), key=lambda each: (adopted, 0) in owned(each))

    # The other shares out what exists just then. At its next refresh, all is as at its last.
    delete_topic(brokers, adopted)
    owner.stop()
    wait_shared(other)
    create_topic(brokers, adopted)
    wait_shared(other, partitions=PARTITIONS + 1)


def test_dead_letters_and_what_is_done_about_them_agree_everywhere(scene):
    def wait_dead(ids):
        for daemon in (scene.first, scene.second):
            wait_for(
                lambda d=daemon: d.is_ready() and {i["id"] for i in api(d, "dead")["items"]} == ids,
                f"{len(ids)} dead letters",
            )

    scene.join()
    scene.send(4, target=scene.first.dlq)
    ids = sorted(header(letter, "retryd-id") for letter in read(scene.brokers, scene.first.dlq, 4))
    wait_dead(set(ids))

    api(scene.first, "jobs", "POST", {"action": "discard", "filter": {"id": ids[0]}})
    replay = {"action": "replay", "filter": {"id": ids[1]}, "target": scene.target}
    api(scene.second, "jobs", "POST", replay)
    wait_dead(set(ids[2:]))
    [replayed] = read(scene.brokers, scene.target, 1)
    assert header(replayed, "retryd-id") == ids[1]

    scene.second.stop()
    scene.second.delete_store()
    scene.second.start()
    wait_dead(set(ids[2:]))


def test_a_pause_holds_on_every_instance_and_outlives_the_one_that_made_it(scene):
    api(scene.first, f"pauses/{scene.target}", "PUT")
    scene.send(20)
    scene.join()
    assert api(scene.second, "pauses") == api(scene.first, "pauses")
    scene.first.kill()
    wait_pending(20, scene.second)
    assert not scene.delivered()
    api(scene.second, f"pauses/{scene.target}", "DELETE")
    scene.expect_each_once(scene.second)


def test_every_instance_lists_all_instances_and_their_partitions(scene):
    def listed(daemon):
        items = api(daemon, "instances")["items"]
        return {item["is_self"]: places(item["partitions"]) for item in items}, len(items)

    scene.join()
    for one, other in ((scene.first, scene.second), (scene.second, scene.first)):
        wait_for(lambda a=one, b=other: listed(a) == ({True: owned(a), False: owned(b)}, 2), "both")
    scene.second.stop()
    wait_shared(scene.first)
    wait_for(lambda: listed(scene.first) == ({True: owned(scene.first)}, 1), "one instance")


@pytest.mark.parametrize(
    ("has_hole", "more"),
    [(False, 30), (True, 30), (False, 2)],
    ids=["a record", "a transaction's marker", "its last record"],
)
def test_a_retry_topic_recreated_and_regrown_unseen_is_read_from_its_beginning(
    scene, has_hole, more
):
    """The last record read was at offset 4. The id is what the new log has there."""
    scene.first.stop()
    scene.first.configure({"kafka": {"session.timeout.ms": 60000}})
    scene.first.start()
    scene.send(4, "1h")
    scene.wait_delivered(scene.send(6))
    wait_for(lambda: all(each["anchor"][0] == 4 for each in scene.checkpoints()), "the anchors")

    scene.first.process.send_signal(signal.SIGSTOP)
    delete_topic(scene.brokers, scene.tier)
    create_topic(scene.brokers, scene.tier, 2, {"message.timestamp.type": "LogAppendTime"})
    values = scene.send(8, in_transaction=has_hole) + scene.send(more)
    scene.first.process.send_signal(signal.SIGCONT)

    scene.wait_delivered(values)
    scene.release(scene.first)
    scene.wait_delivered(scene.sent)
