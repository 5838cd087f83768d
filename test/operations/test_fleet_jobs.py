"""Jobs, edits and rates on several instances."""

import collections
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from operations.letters import HOUR_MS, bury, ids_of, letter, send, wrapper
from support.api import Api, Cli
from support.fleet import PARTITIONS, wait_settled
from support.records import create_topic, header, produce, read
from support.scene import owned
from support.waiting import wait_for

pytestmark = pytest.mark.xdist_group("fleet")


def test_a_snapshot_takes_what_another_instance_counted(fleet, name):
    bury(fleet[0], [letter(name, 0)])
    order = {"action": "discard", "filter": {"topic": name}}
    counted = fleet[0].post("/jobs", order | {"dry_run": True})
    late = bury(fleet[1], [letter(name, 1)])
    order["snapshot"] = counted["snapshot"]
    assert fleet[2].post("/jobs", order | {"dry_run": True}) == counted

    job = fleet[2].finish(fleet[1].post("/jobs", order, expect=202))
    assert counted["matched"] == job["total"] == job["done"] == 1
    assert [api.ids("/dead", topic=name) for api in fleet] == 3 * [late]


def test_a_cursor_among_dead_letters_means_the_same_everywhere(fleet, brokers, name):
    letters = [letter(name, n) for n in range(90)]
    records = [
        {"value": each.SerializeToString(), "partition": n % PARTITIONS}
        for n, each in enumerate(letters)
    ]
    produce(brokers, fleet[0].daemon.dlq, records)
    for order in ("newest", "oldest"):
        paged, query = [], {"topic": name, "limit": 7, "order": order}
        for api in itertools.islice(itertools.cycle(fleet), 13):
            page = api.get("/dead", **query)
            paged += [item["id"] for item in page["items"]]
            query["cursor"] = page["next_cursor"]
        assert paged == fleet[0].ids("/dead", topic=name, order=order)
        assert len(paged) == 90


@pytest.mark.parametrize("other_action", ["replay", "discard"])
def test_each_dead_letter_has_one_fate_and_one_job(fleet, brokers, topic, other_action):
    ids = bury(fleet[0], [letter(topic, n) for n in range(2000)])
    with ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(api.run_job, action, filter={"topic": topic})
            for api, action in ((fleet[1], "replay"), (fleet[2], other_action))
        ]
    jobs = [run.result() for run in runs]
    assert sum(job["done"] for job in jobs) == len(ids)
    assert all(job["done"] + job["skipped"] == job["total"] for job in jobs)

    replayed = sum(job["done"] for job in jobs if job["action"] == "replay")
    fleet[0].wait_for_pending(0, topic=topic)
    delivered = ids_of(read(brokers, topic, replayed))
    assert len(delivered) == len(set(delivered)) == replayed


def test_an_edit_and_a_replay_on_two_instances_send_one_version(fleet, brokers, topic):
    ids = bury(fleet[0], [letter(topic, n, key=b"old", value=b"old") for n in range(15)])

    def edit(n):
        editor = Api(fleet[n % 3].daemon)
        editor.edit(ids[n], expect=None, key="new", value="new")
        return editor.response.status

    statuses = {}
    with ThreadPoolExecutor(1) as pool:
        for n, id in enumerate(ids):
            editing = pool.submit(edit, n) if n % 2 else None
            job = fleet[(n + 1) % 3].start_job("replay", filter={"id": id})
            statuses[id] = editing.result() if editing else edit(n)
            fleet[0].finish(job)

    assert set(statuses.values()) <= {200, 404, 409}
    records = read(brokers, topic, len(ids))
    assert sorted(ids_of(records)) == sorted(ids)
    for record in records:
        version = b"new" if statuses[header(record, "retryd-id")] == 200 else b"old"
        assert (record.key(), record.value()) == (version, version)


def test_two_edits_of_what_both_saw_are_not_both_saved(fleet, name):
    ids = bury(fleet[0], [letter(name, n) for n in range(5)])

    def edit(api, id):
        api.call("PATCH", "/dead/record", {"value": api.daemon.url}, None, id=id, seen=0)
        return api.response.status

    with ThreadPoolExecutor() as pool:
        for id in ids:
            statuses = list(pool.map(edit, fleet, itertools.repeat(id)))
            assert sorted(statuses) == [200, 409, 409]
            saved = {api.get("/dead/record", id=id)["edit"]["value"]["text"] for api in fleet}
            assert saved == {fleet[statuses.index(200)].daemon.url}


def test_a_job_is_the_same_everywhere_and_outlasts_its_instances_disk(fleet, brokers, topic):
    ids = bury(fleet[0], [letter(topic, n) for n in range(200)])
    [runner] = [api for api in fleet if (api.daemon.tiers[0], 0) in owned(api.daemon)]
    others = [api for api in fleet if api is not runner]
    job = runner.start_job("replay", filter={"topic": topic}, rate="100/s")
    assert [api.job(job)["filter"] for api in others] == 2 * [{"topic": topic}]
    wait_for(lambda: others[0].job(job)["done"] >= 10, "the job to be under way")

    runner.daemon.stop()
    runner.daemon.delete_store()
    try:
        ended = others[1].finish(job)
    finally:
        runner.daemon.start()
    assert (ended["state"], ended["done"], ended["skipped"]) == ("done", 200, 0)
    wait_settled(fleet)
    assert [api.job(job) for api in fleet] == 3 * [ended]
    assert collections.Counter(ids_of(read(brokers, topic, 200))) == collections.Counter(ids)


def test_a_rate_is_for_all_instances_together(fleet, brokers, topic, other_topic):
    """Whether a command or the ini file sets it, and whether three hold the records or one."""
    cli, daemon = Cli(fleet[0].daemon), fleet[0].daemon
    by_file = create_topic(brokers, f"paced-{daemon.prefix}")
    for each in (topic, other_topic):
        assert "on all instances together" in cli("rate", each, "100/s").out
    assert [rate["rate_per_s"] for rate in fleet[1].get("/rates")["items"]] == [100, 100, 100]
    holders = {topic: range(PARTITIONS), by_file: range(PARTITIONS), other_topic: [1]}
    for each, partitions in holders.items():
        herd = [wrapper(each, n, delay_ms=HOUR_MS, group=topic) for n in range(240)]
        for n, partition in enumerate(partitions):
            send(daemon, daemon.tiers[0], herd[n :: len(partitions)], partition=partition)

    fleet[2].post("/pending/release", {"filter": {"group": topic}})
    for each in holders:
        times = sorted(record.timestamp()[1] for record in read(brokers, each, 240))
        # A busy machine only lowers a rate, so that side is left to `make bench-fleet`. It can also
        # delay the instances' first word to one another.
        assert times[-1] - times[-121] >= 1200 * 0.9, each
    for each in (topic, other_topic):
        assert f"{each} has no rate now" in cli("rate", each, "off").out
