"""A decision covers only what came before it, whatever else is written under its key."""

import collections
import json
import signal
import zlib

import pytest
from confluent_kafka import TopicPartition

from operations.letters import HOUR_MS, bury, delay, ids_of, letter, now_ms, send, wrapper
from operations.test_state import TIDY, live_decisions, picture, start_afresh, wait_for_trim
from support.records import admin, create_topic, delete_topic, header, produce, read
from support.waiting import wait_for


def state_topic(api):
    return f"{api.daemon.prefix}-state"


def key_of(dead, kind="dead"):
    return f"{kind}/0/{zlib.crc32(dead.original.key + dead.original.value):08x}/{dead.id}"


def catch_up(api):
    api.call("DELETE", "/pauses/nothing")


def wait_for_same_picture(api):
    before = picture(api)
    start_afresh(api)
    wait_for(lambda: picture(api) == before, "the same picture on an empty disk")


def test_what_dies_again_after_its_decision_is_listed_and_can_be_resolved_again(own, topic):
    api = own()
    letters = [letter(topic, n) for n in range(20)]
    for action in ("discard", "replay", "discard"):
        bury(api, letters)
        assert api.count_dead() == api.get("/status")["totals"]["dead_letters"] == 20
        assert api.run_job(action, all=True)["done"] == 20
        assert api.count_dead() == 0
    send(api.daemon, api.daemon.dlq, letters[:5], partition=1)
    api.wait_for_dead(5)
    wait_for_same_picture(api)


def test_an_edit_holds_through_a_repeat_but_not_for_a_later_death(own, brokers, topic):
    api = own(TIDY)
    repeated, resolved = letters = [letter(topic, n) for n in range(2)]
    for id in bury(api, letters):
        api.edit(id, value="mended")
    api.run_job("discard", filter={"id": resolved.id})
    bury(api, letters)
    assert [item["edited"] for item in api.items("/dead", order="oldest")] == [True, False]

    wait_for_trim(brokers, api, 0, 2)
    wait_for_same_picture(api)
    api.run_job("replay", all=True)
    sent = {header(record, "retryd-id"): record.value() for record in read(brokers, topic, 2)}
    assert sent == {repeated.id: b"mended", resolved.id: resolved.original.value}
    wait_for(lambda: not live_decisions(brokers, api), "the tombstones")


def test_a_cancellation_does_not_cover_the_same_attempt_when_it_comes_again(api, brokers, topic):
    [id] = delay(api, [wrapper(topic, 0, delay_ms=HOUR_MS)])
    assert api.post("/pending/cancel", {"filter": {"id": id}})["changed"] == 1
    send(api.daemon, api.daemon.tiers[0], [wrapper(topic, 0, delay_ms=1)])
    assert ids_of(read(brokers, topic, 1)) == [id]


def test_a_decision_without_a_time_of_death_covers_what_came_before_it(api, brokers, name):
    dead = letter(name, 0)
    bury(api, [dead])
    value = json.dumps({"v": 1, "action": "discarded", "by": "ann", "at_ms": 1})
    produce(brokers, state_topic(api), [{"key": key_of(dead), "value": value}])
    api.wait_for_dead(0, topic=name)
    bury(api, [dead])


@pytest.mark.parametrize("late", ["tombstone", "bare tombstone", "copy"])
def test_late_upkeep_of_an_earlier_decision_neither_hides_nor_lifts(own, brokers, topic, late):
    api = own({"retry": {"sweep_interval": "200ms"}})
    dead = letter(topic, 0)
    bury(api, [dead])
    api.run_job("discard", all=True)

    def latest():
        return [r for r in read(brokers, state_topic(api)) if r.key().decode() == key_of(dead)][-1]

    first = latest()
    covers_ms = first.timestamp()[1]
    upkeep = {"key": first.key()} | {
        "tombstone": {"headers": {"retryd-covers": str(covers_ms)}},
        "bare tombstone": {},
        "copy": {"value": json.dumps(json.loads(first.value()) | {"covers_ms": covers_ms})},
    }[late]

    bury(api, [dead])
    produce(brokers, state_topic(api), [upkeep])
    catch_up(api)
    assert api.count_dead() == 1

    api.run_job("discard", all=True)
    produce(brokers, state_topic(api), [upkeep])
    wait_for(
        lambda: json.loads(latest().value() or "{}").get("covers_ms", 0) > covers_ms,
        "the second decision to be written again",
    )

    # As compaction would, leave only that.
    api.daemon.stop()
    kept = {"key": first.key(), "value": latest().value()}
    recreate(brokers, state_topic(api))
    produce(brokers, state_topic(api), [kept])
    api.daemon.delete_store()
    api.daemon.start()
    assert bury(api, [letter(topic, 1)]) == api.ids("/dead")


def test_a_listed_dead_letter_that_another_has_trimmed_is_written_again(own, brokers, topic):
    api = own({"retry": {"sweep_interval": "200ms"}})
    ids = bury(api, [letter(topic, n) for n in range(600)])
    api.run_job("discard", filter={"id": ids[0]})
    client = admin(brokers)
    for deleted in client.delete_records([TopicPartition(api.daemon.dlq, 0, 600)]).values():
        deleted.result()

    # Each store has the last copies.
    wait_for(lambda: ids[-1] in ids_of(read(brokers, api.daemon.dlq)), "the copies")
    copies = collections.Counter(ids_of(read(brokers, api.daemon.dlq)))
    assert list(copies) == ids[1:]
    assert max(copies.values()) <= api.daemon.instances
    wait_for_same_picture(api)


def recreate(brokers, topic):
    delete_topic(brokers, topic)
    config = {"cleanup.policy": "compact", "message.timestamp.type": "LogAppendTime"}
    create_topic(brokers, topic, config=config)


def test_a_copy_that_crosses_a_resume_does_not_pause_again(api, brokers, name):
    value = {"v": 1, "action": "paused", "by": "ann", "at_ms": 1, "covers_ms": now_ms()}
    produce(brokers, state_topic(api), [{"key": f"pause/{name}", "value": json.dumps(value)}])
    wait_for(lambda: f"pause/{name}" not in live_decisions(brokers, api), "its tombstone")
    assert name not in [pause["topic"] for pause in api.get("/pauses")["items"]]


def test_a_state_topic_that_is_made_again_gets_its_decisions_back(own, brokers, topic):
    api = own({"retry": {"sweep_interval": "200ms"}})
    ids = bury(api, [letter(topic, n) for n in range(20)])
    api.edit(ids[0], value="mended")
    api.run_job("discard", filter={"id": ids[1]})
    api.call("PUT", f"/pauses/{topic}")
    before = sorted(live_decisions(brokers, api))

    api.daemon.process.send_signal(signal.SIGSTOP)
    recreate(brokers, state_topic(api))
    api.daemon.process.send_signal(signal.SIGCONT)
    assert api.run_job("discard", filter={"id": ids[2]})["done"] == 1
    wait_for(lambda: set(live_decisions(brokers, api)) > set(before), "the copies")
    wait_for_same_picture(api)
