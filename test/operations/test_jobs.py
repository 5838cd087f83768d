"""Bulk replays and discards."""

import collections
import contextlib
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from operations.letters import bury, ids_of, letter, now_ms, outage, own_headers, send
from support.api import Api
from support.records import Reader, alter_topic, create_topic, header, produce, read
from support.waiting import wait_for


def wait_until_done(api, job, count):
    wait_for(lambda: api.job(job)["done"] >= count, f"the job to pass {count}")
    return api.job(job)


def test_a_replay_delivers_the_original_once_and_resolves_it(api, brokers, topic):
    ids = bury(api, [letter(topic, n, headers=[(b"h", b"\xff")]) for n in range(2)])
    job = api.run_job("replay", filter={"id": ids[0]})
    assert (job["state"], job["total"], job["done"], job["failed"]) == ("done", 1, 1, 0)
    [record] = read(brokers, topic, 1)
    assert (record.key(), record.value()) == (b"key-0", b'{"order":0}')
    assert own_headers(record) == [("h", b"\xff")]
    assert (header(record, "retryd-replays"), header(record, "retryd-attempt")) == ("1", "0")
    assert api.ids("/dead", topic=topic) == ids[1:]
    assert api.run_job("replay", filter={"id": ids[0]})["total"] == 0


def test_a_replay_of_a_discarded_record_says_why_nothing_was_done(api, cli, name):
    [id] = bury(api, [letter(name, 0)])
    order = {"action": "replay", "filter": {"id": id}}
    order["snapshot"] = api.post("/jobs", order | {"dry_run": True})["snapshot"]
    discard = {"action": "discard", "filter": {"id": id}}
    api.finish(api.post("/jobs", discard, expect=202, headers={"X-Retryd-User": "ann"}))

    job = api.finish(api.post("/jobs", order, expect=202))
    assert (job["done"], job["skipped"], job["problem"]) == (0, 1, "it was discarded by ann")
    assert "discarded by ann" in cli("jobs", "watch", str(job["id"]), expect=1).err
    assert "discarded by ann" in cli("dead", "replay", id, expect=1).err


def test_a_job_is_named_by_error_topic_group_and_key(api, cli, name):
    error = ("Late", "no answer in 50 ms\nat line 7")
    ids = bury(api, [letter(name, n, error=error) for n in range(3)])
    place = {"topic": name, "group": "billing"}
    job = api.run_job("discard", filter={"id": ids[0]})
    assert job["about"] == place | {"error": "Late: no answer in 50 ms", "key": {"text": "key-0"}}
    assert f"key key-0, topic {name}, group billing: Late: no answer" in cli("jobs", "list").out

    cause = api.get("/dead/record", id=ids[1])["cause"]
    said = cli("dead", "discard", "--cause", cause, "--dry-run").err
    assert f"Selected topic {name}, group billing: no answer in # ms" in said
    bury(api, [letter(name, 3, id=ids[1], group="mail"), letter(name, 4)])
    shared = {"action": "discard", "filter": {"id": ids[1]}, "dry_run": True}
    assert api.post("/jobs", shared)["about"] is None
    job = api.run_job("discard", filter={"cause": cause})
    assert job["about"] == place | {"error": "no answer in # ms"}


def test_a_replays_target_does_not_outlive_it(api, brokers, topic):
    table = create_topic(brokers, f"{topic}-table", config={"cleanup.policy": "compact"})
    [id] = bury(api, [letter(topic, 0, headers=[(b"h", b"1")])])
    api.run_job("replay", filter={"id": id}, target=table)
    api.wait_for_dead(1, id=id, reason="REFUSED")
    record = api.get("/dead/record", id=id)
    assert (record["target"], len(record["original"]["headers"])) == (topic, 1)
    assert table in record["error"]
    api.run_job("replay", filter={"id": id})
    assert ids_of(read(brokers, topic, 1)) == [id]


def test_a_replay_waits_for_a_paused_target_and_keeps_its_rate(
    api, cli, brokers, topic, other_topic
):
    api.call("PUT", f"/pauses/{topic}")
    ids = bury(api, [letter(topic, n, group=topic) for n in range(20)])
    bury(api, [letter(other_topic, 0, group=topic)])
    first = api.start_job("replay", filter={"group": topic}, rate="20/s")
    read(brokers, other_topic, 1)
    wait_for(lambda: api.job(first)["problem"] == f"it waits until {topic} is resumed", "a reason")
    said = cli("jobs", "cancel", str(first["id"])).out
    assert "Of 21, it had replayed 1, with 0 more on the way" in said

    second = api.start_job("replay", filter={"group": topic}, rate="20/s")
    wait_for(lambda: api.job(second)["problem"], "the second to wait")
    assert api.ids("/pending", topic=topic) == []
    resumed_ms = now_ms()
    api.call("DELETE", f"/pauses/{topic}")
    ended = api.finish(second)
    assert (ended["done"], ended["problem"]) == (20, None)
    records = read(brokers, topic, 20)
    assert sorted(ids_of(records)) == sorted(ids)
    assert records[-1].timestamp()[1] - resumed_ms >= 19 * 50 - 100


def test_one_group_goes_to_another_topic_and_the_others_stay(api, brokers, topic, other_topic):
    bury(api, list(outage(topic, 100)))
    group = api.get("/dead/groups", topic=topic)["items"][1]
    members = api.ids("/dead", cause=group["id"], order="oldest")
    api.run_job("replay", filter={"cause": group["id"]}, target=other_topic)
    assert sorted(ids_of(read(brokers, other_topic, 30))) == sorted(members)
    assert read(brokers, topic) == []
    assert [g["count"] for g in api.get("/dead/groups", topic=topic)["items"]] == [60, 10]


def test_a_discard_resolves_without_delivering(api, brokers, topic):
    bury(api, list(outage(topic, 20)))
    assert api.run_job("discard", filter={"topic": topic, "error": "payments"})["done"] == 12
    rest = api.ids("/dead", topic=topic)
    api.run_job("replay", filter={"topic": topic})
    assert sorted(ids_of(read(brokers, topic, 8))) == sorted(rest)


def test_a_dry_run_changes_nothing_and_its_snapshot_leaves_out_later_deaths(api, name):
    bury(api, [letter(name, n) for n in range(5)])
    jobs = api.get("/jobs")
    counted = api.post("/jobs", {"action": "discard", "filter": {"topic": name}, "dry_run": True})
    assert counted["matched"] == api.count_dead(topic=name) == 5
    assert api.get("/jobs") == jobs

    late = bury(api, [letter(name, 5)])
    job = api.run_job("discard", filter={"topic": name}, snapshot=counted["snapshot"])
    assert job["total"] == 5
    assert api.ids("/dead", topic=name) == late


def test_how_long_ago_counts_from_the_dry_run(api, name):
    early = bury(api, [letter(name, n) for n in range(10)])
    time.sleep(1)
    late = bury(api, [letter(name, n) for n in range(10, 40)])
    died_ms = api.get("/dead/record", id=early[-1])["died_at_ms"]
    filters = {
        side: {"topic": name, side: f"{now_ms() - died_ms - 1}ms"} for side in ("until", "since")
    }
    counts = {
        side: api.post("/jobs", {"action": "discard", "filter": filter, "dry_run": True})
        for side, filter in filters.items()
    }
    time.sleep(1.5)  # By now, all died longer ago than that.
    for side, filter in filters.items():
        job = api.run_job("discard", filter=filter, snapshot=counts[side]["snapshot"])
        assert job["total"] == job["done"] == counts[side]["matched"]
        if side == "until":
            assert api.count_dead(topic=name) == len(early + late) - job["done"]
    assert counts["until"]["matched"] >= len(early)


def test_a_snapshot_outlasts_a_lost_store(own, name):
    api = own()
    bury(api, [letter(name, 0)])
    order = {"action": "discard", "all": True}
    order["snapshot"] = api.post("/jobs", order | {"dry_run": True})["snapshot"]
    api.daemon.stop()
    api.daemon.delete_store()
    api.daemon.start()
    late = bury(api, [letter(name, 1)])
    assert "count again" in api.post("/jobs", order | {"snapshot": 7}, expect=400)["error"]
    assert api.finish(api.post("/jobs", order, expect=202))["done"] == 1
    assert api.ids("/dead") == late


def test_a_job_counts_only_what_it_did_itself(api, cli, brokers, topic):
    bury(api, [letter(topic, n) for n in range(200)])
    job = api.start_job("replay", filter={"topic": topic}, rate="5/s")
    wait_until_done(api, job, 2)
    discarded = api.run_job("discard", filter={"topic": topic})["done"]
    ended = api.finish(job)
    assert (ended["total"], ended["done"], ended["skipped"]) == (200, 200 - discarded, discarded)
    assert len(read(brokers, topic, ended["done"])) == ended["done"] < 200
    watched = cli("jobs", "watch", str(job["id"]), expect=1)
    assert f"other {discarded} had been resolved by someone else" in watched.err


def test_a_replay_to_a_topic_that_does_not_exist_is_refused_first(api, cli, name):
    [id] = bury(api, [letter(name, 0)])
    order = {"action": "replay", "filter": {"id": id}, "target": f"{name}-typo"}
    assert f"{name}-typo does not exist" in api.post("/jobs", order, expect=400)["error"]
    assert "does not exist" in cli("dead", "replay", id, "--to", f"{name}-typo", expect=2).err
    assert api.get("/dead/record", id=id)["target"] == name


def test_a_dead_letter_with_no_known_target_needs_one(api, cli, brokers, topic):
    produce(brokers, api.daemon.tiers[0], [{"key": topic, "value": b"\xff bare"}])
    [item] = wait_for(lambda: api.items("/dead", key=topic), "it to die")
    assert "--to" in cli("dead", "replay", item["id"], expect=1).err
    assert api.items("/dead", key=topic) == [item]
    cli("dead", "replay", item["id"], "--to", topic)
    assert [record.value() for record in read(brokers, topic, 1)] == [b"\xff bare"]


def test_a_scheduled_record_that_was_refused_waits_for_its_time_when_replayed(own, brokers, topic):
    api = own()
    due_ms = now_ms() + 30 * 24 * 3600 * 1000
    headers = {"retryd-target": topic, "retryd-deliver-at": str(due_ms)}
    produce(brokers, api.daemon.tiers[0], [{"value": b"rent", "headers": headers}])
    api.wait_for_dead(1, reason="REFUSED")
    api.run_job("replay", all=True)
    wait_for(lambda: [item["replays"] for item in api.items("/dead")] == [1], "a second refusal")

    api.daemon.stop()
    api.daemon.configure({"retry": {"max_delay": "31d"}})
    api.daemon.start()
    api.run_job("replay", all=True)
    api.wait_for_pending(1)
    assert due_ms <= api.items("/pending")[0]["due_ms"] < due_ms + 60_000
    assert read(brokers, topic) == []


def test_a_replay_is_not_sent_again_when_its_decision_cannot_be_written(own, brokers, topic):
    api = own()
    ids = []

    def meets_a_refusal():
        """Races retryd, which mends the setting."""
        ids.extend(bury(api, [letter(topic, len(ids) + n) for n in range(100)]))
        job = api.start_job("replay", all=True, rate="100/s")
        alter_topic(brokers, f"{api.daemon.prefix}-state", "max.message.bytes", "10")
        job = api.finish(job)
        assert job["done"] == 100
        return job["problem"]

    wait_for(meets_a_refusal, "a decision to be refused")
    assert sorted(ids_of(read(brokers, topic, len(ids)))) == sorted(ids)
    assert len(read(brokers, api.daemon.tiers[0])) == len(ids)


def test_a_job_never_chases_its_own_failures(api, brokers, topic):
    """Each replayed record dies again, under the same filter, while the job is still running."""
    bury(api, [letter(topic, n) for n in range(30)])
    job = api.start_job("replay", filter={"topic": topic}, rate="10/s")
    with Reader(brokers, topic) as reader:
        while len(reader.records) < 30:
            known = len(reader.records)
            numbers = [int(id.split(":")[1]) for id in ids_of(reader.wait(known + 1)[known:])]
            send(api.daemon, api.daemon.dlq, [letter(topic, n, replays=1) for n in numbers])
        assert api.finish(job)["total"] == 30
        api.wait_for_dead(30, topic=topic)
        assert {item["replays"] for item in api.items("/dead", topic=topic)} == {1}
        assert len(reader.everything()) == 30


def test_a_job_keeps_to_its_rate_and_estimates_its_end(api, brokers, topic):
    bury(api, [letter(topic, n) for n in range(150)])
    job = api.start_job("replay", filter={"topic": topic}, rate="50/s")
    assert job["rate_per_s"] == 50
    running = wait_until_done(api, job, 1)
    if running["state"] == "running":
        assert running["eta_ms"] >= (150 - running["done"]) * 20 - 1
    else:
        assert running["eta_ms"] is None
    for n, record in enumerate(read(brokers, topic, 150)):
        assert record.timestamp()[1] - job["created_at_ms"] >= n * 20 - 100


def test_a_cancelled_job_leaves_each_dead_letter_either_delivered_or_listed(api, brokers, topic):
    ids = bury(api, [letter(topic, n) for n in range(300)])
    job = api.start_job("replay", filter={"topic": topic}, rate="5/s")
    assert wait_until_done(api, job, 2)["eta_ms"] > 0
    assert api.post(f"/jobs/{job['id']}/cancel")["state"] == "cancelled"
    time.sleep(1)  # Five more would go in this time if it still ran.

    def is_settled():
        return sorted(ids_of(read(brokers, topic)) + api.ids("/dead", topic=topic)) == sorted(ids)

    wait_for(is_settled, "those on their way to arrive")
    done = api.job(job)["done"]
    time.sleep(0.5)
    assert api.count_dead(topic=topic) == 300 - done > 0
    assert api.post(f"/jobs/{job['id']}/cancel")["done"] == done


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_job_resumes_after_a_restart_on_the_set_it_began_with(own, brokers, topic, end):
    api = own()
    ids = bury(api, [letter(topic, n) for n in range(300)])
    job = api.start_job("replay", all=True, rate="60/s")
    wait_until_done(api, job, 10)
    getattr(api.daemon, end)()
    send(api.daemon, api.daemon.dlq, [letter(topic, 300)])
    began_ms = unready_ms = now_ms()
    api.daemon.start(ready=False)

    def is_ready():
        nonlocal unready_ms
        asked_ms = now_ms()
        if api.daemon.is_ready():
            return True
        unready_ms = asked_ms
        return False

    wait_for(is_ready, "retryd to be ready")

    ended = api.finish(job)
    assert (ended["state"], ended["total"], ended["done"]) == ("done", 300, 300)
    wait_for(lambda: set(ids_of(read(brokers, topic))) == set(ids), "every replay")
    assert api.ids("/dead") == [f"{topic}:300"]
    records = read(brokers, topic)
    if end == "stop":
        assert len(records) == 300

    # Nothing is sent while the instance waits to rejoin, where it would pile up.
    with Reader(brokers, api.daemon.tiers[0]) as tier:
        sent_ms = [record.timestamp()[1] for record in tier.everything()]
    assert not [at for at in sent_ms if began_ms < at < unready_ms]


def test_a_job_goes_on_when_its_dead_letters_are_indexed_anew(own, name):
    api = own()
    bury(api, [letter(name, n) for n in range(5)])
    job = api.start_job("discard", all=True, rate="1/h")
    wait_until_done(api, job, 1)
    api.daemon.stop()
    with contextlib.closing(sqlite3.connect(api.daemon.store)) as store, store:
        store.execute("REPLACE INTO counter VALUES ('state_read_at_ms', 1)")
    api.daemon.start()
    going_on = wait_until_done(api, job, 2)
    assert (going_on["state"], going_on["total"], going_on["done"]) == ("running", 5, 2)
    assert api.count_dead() == 3


def test_an_edit_racing_a_replay_sends_one_version(api, brokers, topic):
    """An edit that is accepted is what is sent; one that is refused leaves the original."""
    ids = bury(api, [letter(topic, n, key=b"old", value=b"old") for n in range(60)])

    def edit(id):
        editor = Api(api.daemon)
        editor.edit(id, expect=None, key="new", value="new")
        return editor.response.status

    statuses = {}
    with ThreadPoolExecutor(1) as pool:
        for n, id in enumerate(ids):
            editing = pool.submit(edit, id)
            time.sleep(n % 3 * 0.001)
            job = api.start_job("replay", filter={"id": id})
            statuses[id] = editing.result()
            api.finish(job)

    assert set(statuses.values()) <= {200, 404, 409}
    records = read(brokers, topic, len(ids))
    assert sorted(ids_of(records)) == sorted(ids)
    for record in records:
        version = b"new" if statuses[header(record, "retryd-id")] == 200 else b"old"
        assert (record.key(), record.value()) == (version, version)


def test_overlapping_jobs_send_each_dead_letter_once(api, brokers, topic):
    ids = bury(api, [letter(topic, n) for n in range(2000)])
    for job in [api.start_job("replay", filter={"topic": topic}) for _ in range(3)]:
        assert api.finish(job)["state"] == "done"
    wait_for(lambda: set(ids_of(read(brokers, topic))) == set(ids), "every replay")
    assert set(collections.Counter(ids_of(read(brokers, topic))).values()) == {1}


def test_a_replay_to_a_missing_topic_comes_back_as_a_dead_letter(own, name):
    api = own({"retry": {"missing_target_grace": "0"}})
    [id] = bury(api, [letter(f"{name}-missing", 0)])
    api.run_job("replay", all=True)
    api.wait_for_dead(1, reason="UNDELIVERABLE")
    record = api.get("/dead/record", id=id)
    assert (record["replays"], record["original"]["value"]) == (1, {"text": '{"order":0}'})


def test_a_ninth_running_job_is_refused(api, name):
    bury(api, [letter(name, n) for n in range(40)])
    order = {"action": "discard", "filter": {"topic": name}, "rate": "1/h"}
    jobs = [api.post("/jobs", order, expect=202) for _ in range(8)]
    try:
        assert "cancel" in api.post("/jobs", order, expect=429)["error"]
        assert [job["id"] for job in api.get("/jobs")["items"][:8]] == [j["id"] for j in jobs][::-1]
    finally:
        for job in jobs:
            api.post(f"/jobs/{job['id']}/cancel")


def test_a_mistaken_order_starts_nothing(api, name):
    jobs = api.get("/jobs")
    sound = {"action": "replay", "filter": {"topic": name}}
    for order in [
        {"action": "discard"},
        {"action": "discard", "filter": {}},
        {"action": "discard", "all": False},
        {"action": "discard", "filter": {"tpoic": name}},
        {"action": "discard", "filter": {"topic": ""}},
        sound | {"all": True},
        sound | {"action": "delete"},
        sound | {"dryrun": True},
        sound | {"dry_run": "yes"},
        sound | {"rate": "500"},
        sound | {"rate": "0/s"},
        sound | {"target": api.daemon.tiers[0]},
        sound | {"action": "discard", "target": name},
    ]:
        api.post("/jobs", order, expect=400)
    assert [job["id"] for job in api.get("/jobs")["items"]] == [job["id"] for job in jobs["items"]]
    api.get("/jobs/999999", expect=404)
    api.post("/jobs/999999/cancel", expect=404)
