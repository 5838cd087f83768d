"""Decisions live in Kafka: every instance shows the same picture, whatever its disk holds."""

import contextlib
import itertools
import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import Producer, TopicPartition

from operations.letters import HOUR_MS, bury, delay, ids_of, letter, now_ms, outage, send, wrapper
from support.api import Api, Cli
from support.records import Reader, create_topic, delete_topic, produce, read
from support.waiting import wait_for


def picture(api):
    return api.get("/dead/export"), api.get("/dead/groups"), api.get("/pauses")


@pytest.mark.one_process("a second joins it")
def test_an_empty_disk_and_a_second_instance_show_the_same_picture(own, brokers, topic):
    api = own()
    ids = bury(api, list(outage(topic, 40)))
    api.run_job("replay", filter={"topic": topic, "error": "customer"})
    api.run_job("discard", filter={"id": ids[0]})
    api.edit(ids[1], value="mended")
    api.edit(ids[2], value="mistaken")
    api.call("DELETE", "/dead/edit", id=ids[2])
    api.call("PUT", "/pauses/held")
    api.call("PUT", "/pauses/freed")
    api.call("DELETE", "/pauses/freed")
    waiting = delay(api, [wrapper(topic, n, delay_ms=HOUR_MS) for n in (100, 101)])
    api.post("/pending/cancel", {"filter": {"id": waiting[0]}})
    read(brokers, topic, 12)
    before = picture(api)
    assert len(before[0]) == 27

    start_afresh(api)
    wait_for(lambda: picture(api) == before, "the same picture")
    api.wait_for_pending(1, id=waiting[1])
    assert api.ids("/pending") == waiting[1:]

    second = own()
    wait_for(lambda: picture(second) == before, "the same picture on a second instance")
    second.run_job("discard", filter={"id": ids[1]})
    api.wait_for_dead(26)
    assert len(read(brokers, topic)) == 12


def test_decisions_are_on_the_state_topic_with_who_and_when(own, brokers, topic):
    api = own()
    ids = bury(api, [letter(topic, n) for n in range(3)])
    [waiting] = delay(api, [wrapper(topic, 9, delay_ms=HOUR_MS)])
    began_ms = now_ms()
    for who, method, path, body, query in [
        ("editor", "PATCH", "/dead/record", {"value": "x"}, {"id": ids[0]}),
        ("replayer", "POST", "/jobs", {"action": "replay", "filter": {"id": ids[1]}}, {}),
        ("discarder", "POST", "/jobs", {"action": "discard", "filter": {"id": ids[2]}}, {}),
        ("canceller", "POST", "/pending/cancel", {"filter": {"id": waiting}}, {}),
        ("pauser", "PUT", f"/pauses/{topic}", None, {}),
    ]:
        api.call(method, path, body, None, {"X-Retryd-User": who}, **query)
    wait_for(lambda: len(live_decisions(brokers, api)) == 5, "the jobs' decisions")
    records = read_decisions(brokers, api)
    decisions = [json.loads(record.value()) for record in records if record.value()]
    everyone = ["canceller", "discarder", "editor", "pauser", "replayer"]
    assert sorted(decision["by"] for decision in decisions) == everyone
    assert all(began_ms <= decision["at_ms"] <= now_ms() for decision in decisions)


TIDY = {"retry": {"trim_after": "0", "sweep_interval": "200ms"}}


def wait_for_trim(brokers, api, partition, first_offset):
    with Reader(brokers, api.daemon.dlq) as dlq:
        where = TopicPartition(api.daemon.dlq, partition)
        wait_for(lambda: dlq.consumer.get_watermark_offsets(where, 60)[0] == first_offset, "a trim")


def read_decisions(brokers, api):
    """Without what jobs keep on the same topic."""
    records = read(brokers, f"{api.daemon.prefix}-state")
    return [r for r in records if not r.key().startswith((b"job/", b"claim/", b"snapshot/"))]


def live_decisions(brokers, api):
    latest = {r.key(): r.value() for r in read_decisions(brokers, api)}
    return [key.decode() for key, value in latest.items() if value is not None]


def start_afresh(api):
    api.daemon.stop()
    api.daemon.delete_store()
    api.daemon.start()


def test_only_the_resolved_head_is_trimmed_and_its_decisions_go_with_it(own, brokers, topic):
    api = own(TIDY)
    ids = bury(api, [letter(topic, n) for n in range(10)])
    for n in (0, 1, 2, 3, 7):
        api.run_job("discard", filter={"id": ids[n]})
    before = picture(api)

    wait_for_trim(brokers, api, 0, 4)
    wait_for(lambda: len(live_decisions(brokers, api)) == 1, "the tombstones")
    assert live_decisions(brokers, api)[0].endswith(ids[7])

    start_afresh(api)
    wait_for(lambda: picture(api) == before, "the same picture")


def test_the_copy_that_is_kept_does_not_depend_on_which_was_read_first(own, brokers, topic):
    api = own(TIDY)
    twice = letter(topic, 0)
    send(api.daemon, api.daemon.dlq, [twice], partition=1)
    api.wait_for_dead(1)
    send(api.daemon, api.daemon.dlq, [twice], partition=0)
    wait_for_trim(brokers, api, 1, 1)
    assert [record.partition() for record in read(brokers, api.daemon.dlq)] == [0]


def test_a_decision_outlasts_every_copy_of_its_dead_letter(own, brokers, topic):
    api = own(TIDY)
    twice, once, kept, last = (letter(topic, n) for n in range(4))
    bury(api, [twice, once, kept, twice, last])
    for each in (twice, once):
        api.run_job("discard", filter={"id": each.id})
    wait_for(lambda: len(live_decisions(brokers, api)) < 2, "the tombstone")

    start_afresh(api)
    api.wait_for_dead(1, id=last.id)
    assert sorted(api.ids("/dead")) == [kept.id, last.id]
    api.run_job("discard", all=True)
    wait_for(lambda: not live_decisions(brokers, api), "the other tombstones")


def test_a_dead_letter_copied_by_hand_is_listed_when_it_dies_again(api):
    refused = letter("__refused", 0)
    bury(api, [refused])
    assert api.run_job("discard", filter={"id": refused.id})["done"] == 1
    send(api.daemon, api.daemon.tiers[0], [refused])
    api.wait_for_dead(1, id=refused.id)


def test_a_dead_letter_topic_that_is_made_again_and_outgrows_the_old_is_read_whole(
    own, brokers, topic
):
    api = own(TIDY)
    bury(api, [letter(topic, n) for n in range(3)])
    # An instance that has read none of the old topic has nothing to notice.
    assert {api.count_dead() for _ in range(api.daemon.instances)} == {3}
    api.daemon.process.send_signal(signal.SIGSTOP)
    delete_topic(brokers, api.daemon.dlq)
    create_topic(brokers, api.daemon.dlq, 2)
    send(api.daemon, api.daemon.dlq, [letter(topic, n) for n in range(3, 13)], partition=0)
    api.daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: len(api.daemon.logged("is not the log")) >= api.daemon.instances, "a notice")
    assert {api.count_dead() for _ in range(api.daemon.instances)} == {13}

    # The store had the last copies of three, and writes them to the new topic.
    read(brokers, api.daemon.dlq, 13)
    before = {line["id"]: line for line in api.get("/dead/export")}
    start_afresh(api)
    api.wait_for_dead(13)
    assert {line["id"]: line for line in api.get("/dead/export")} == before


@pytest.mark.one_process("what its overfull store holds")
def test_more_decisions_than_the_store_takes_do_not_stop_release(own, brokers, topic):
    api = own({"store": {"max_size": "4MiB"}})
    api.call("PUT", f"/pauses/{topic}")
    waiting = delay(api, [wrapper(topic, 0)])
    api.daemon.stop()
    value = json.dumps({"v": 1, "action": "discarded", "by": "x" * 1000, "at_ms": 1})
    decisions = [{"key": f"dead/0/00000000/{n}", "value": value} for n in range(6000)]
    produce(brokers, f"{api.daemon.prefix}-state", [*decisions, {"key": f"pause/{topic}"}])
    api.daemon.start(ready=False)
    assert ids_of(read(brokers, topic, 1)) == waiting


def problems(api):
    return [problem["code"] for problem in api.get("/status")["problems"]]


def test_dead_letters_cannot_take_the_whole_store(own, brokers, topic, other_topic):
    api = own({"store": {"max_size": "8MiB"}})
    send(api.daemon, api.daemon.dlq, outage(topic, 1200, padding=10_000))
    wait_for(
        lambda: len(api.daemon.logged("their half of the store")) >= api.daemon.instances,
        "the index to fill",
    )
    assert "dead_letters_unindexed" in problems(api)
    groups, page = api.get("/dead/groups"), api.get("/dead")
    assert (0 < groups["total"] < 1200, groups["is_full"], page["is_full"]) == (True, True, True)
    for command in ("list", "groups", "export", "discard --all --dry-run"):
        assert "Not listed" in Cli(api.daemon)("dead", *command.split()).err

    send(api.daemon, api.daemon.tiers[0], [wrapper(other_topic, n, delay_ms=50) for n in range(50)])
    assert len(read(brokers, other_topic, 50)) == 50

    # Those left in Kafka are listed as the others are resolved.
    discarded = 0

    def listed():
        is_told = "dead_letters_unindexed" in problems(api)
        count = api.count_dead()
        assert is_told or discarded + count == 1200
        return count

    while discarded < 1200:
        wait_for(listed, "more dead letters")
        discarded += api.run_job("discard", all=True)["done"]
    assert discarded == 1200
    assert "dead_letters_unindexed" not in problems(api)


def test_no_dead_letter_is_served_before_all_are_read_even_while_more_keep_coming(
    own, brokers, topic
):
    """A fetch from a busy partition never comes back empty, which is how a client sees the end."""
    api = own()
    send(api.daemon, api.daemon.dlq, outage(topic, 5000), partition=1)
    api.daemon.stop()
    api.daemon.delete_store()
    producer, enough = Producer({"bootstrap.servers": brokers}), threading.Event()

    def keep_writing():
        for n in itertools.count():
            producer.produce(f"{api.daemon.prefix}-state", key="pause/none")
            producer.produce(api.daemon.dlq, letter("more", n).SerializeToString(), partition=0)
            if producer.flush(60) or enough.wait(0.02):
                return

    def answer_to(method, path, body=None, **query):
        asker = Api(api.daemon)

        def ask():
            with contextlib.suppress(ConnectionError):
                answer = asker.call(method, path, body, None, **query)
                return asker.response.status != 503 and [answer]

        return wait_for(ask, "the dead letters to be read")[0]

    last = {"id": f"{topic}:4999"}
    order = {"action": "discard", "filter": {"topic": topic}, "dry_run": True}
    with ThreadPoolExecutor(6) as pool:
        writing = pool.submit(keep_writing)
        try:
            api.daemon.start(ready=False)
            groups, page, record, lines, counted = (
                each.result()
                for each in [
                    pool.submit(answer_to, "GET", "/dead/groups", topic=topic),
                    pool.submit(answer_to, "GET", "/dead", **last),
                    pool.submit(answer_to, "GET", "/dead/record", **last),
                    pool.submit(answer_to, "GET", "/dead/export", **last),
                    pool.submit(answer_to, "POST", "/jobs", order),
                ]
            )
            wait_for(api.daemon.is_ready, "retryd to be ready")
        finally:
            enough.set()
    writing.result()
    assert groups["total"] == counted["matched"] == 5000
    assert [each["id"] for each in (*page["items"], record, *lines)] == 3 * [last["id"]]
    assert "dead_letters_unindexed" not in problems(api)


def test_a_paused_backlog_cannot_take_the_whole_store(own, brokers, topic, other_topic):
    api = own({"store": {"max_size": "8MiB"}})
    api.call("PUT", f"/pauses/{topic}")
    backlog = [wrapper(topic, n, delay_ms=1, value=b"x" * 10_000) for n in range(1200)]
    send(api.daemon, api.daemon.tiers[0], backlog)
    send(api.daemon, api.daemon.tiers[0], [wrapper(other_topic, n, delay_ms=50) for n in range(50)])
    assert len(read(brokers, other_topic, 50)) == 50
    assert api.daemon.logged("wait in Kafka")
    counted = Cli(api.daemon)("pending", "cancel", "--topic", topic, "--dry-run")
    assert "cancel 1,200 waiting records" in counted.out

    api.call("DELETE", f"/pauses/{topic}")
    assert sorted(ids_of(read(brokers, topic, 1200))) == sorted(each.id for each in backlog)
