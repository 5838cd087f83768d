"""Any of several instances answers for all."""

import itertools
import random
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import Producer

from operations.letters import HOUR_MS, ids_of, now_ms, send, wrapper
from support.api import Cli, to_bytes
from support.fleet import NAMES, PARTITIONS, wait_settled
from support.records import produce, read
from support.retries import plain
from support.scene import owned, places
from support.waiting import wait_for

pytestmark = pytest.mark.xdist_group("fleet")


def spread(fleet, wrappers):
    """Puts wrappers on every instance's partition, and does not wait for retryd."""
    daemon = fleet[0].daemon
    for partition in range(PARTITIONS):
        send(daemon, daemon.tiers[0], wrappers[partition::PARTITIONS], partition=partition)
    return [each.id for each in wrappers]


def route_of(api, topic):
    return next((t for t in api.get("/status")["targets"] if t["topic"] == topic), {})


def test_each_instance_counts_for_all(fleet, name):
    spread(fleet, [wrapper(name, n, delay_ms=HOUR_MS) for n in range(30)])
    wait_for(lambda: route_of(fleet[0], name).get("waiting") == 30, "all to be counted")
    for own_name, api in zip(NAMES, fleet, strict=True):
        assert api.daemon.metric("retryd_pending", topic=name) == 10
        assert (route_of(api, name)["waiting"], route_of(api, name)["received"]) == (30, 30)
        status = api.get("/status")
        assert (status["instance"], status["missing"]) == (own_name, [])
        assert len(status["partitions"]) == 4 * PARTITIONS
        assert tuple(each["name"] for each in status["by_instance"]) == NAMES
        members = {each["name"]: each for each in api.get("/instances")["items"]}
        assert [name for name in NAMES if members[name]["is_self"]] == [own_name]
    printed = Cli(fleet[0].daemon)("status").out
    assert [printed.count(f"{name}, at ") for name in NAMES] == [1, 1, 1]


def test_what_is_not_a_message_on_the_fleet_topic_is_passed_over(fleet, brokers):
    values = [None, b"", b"\xff", b"[]", b'{"v":2}', b'{"v":1,"type":"ask","body":7}']
    keys = [None, b"1/0/0/1", b"1/0/1/2", b"1/0/0/0", b"-1/x", b"1/0/0/2"]
    records = [{"key": key, "value": value} for key in keys for value in values]
    produce(brokers, f"{fleet[0].daemon.prefix}-state-fleet", records)
    assert [api.get("/status")["missing"] for api in fleet] == [[], [], []]


def test_an_answer_that_lacks_a_partition_says_which(fleet):
    frozen = fleet[2].daemon
    its_own = owned(frozen)
    frozen.process.send_signal(signal.SIGSTOP)
    try:
        with ThreadPoolExecutor() as pool:
            listing = pool.submit(Cli(fleet[0].daemon), "pending", "list", expect=1)
            order = {"all": True, "dry_run": True}
            counting = pool.submit(fleet[1].post, "/pending/cancel", order, expect=503)
            status = fleet[0].get("/status")
    finally:
        frozen.process.send_signal(signal.SIGCONT)
    assert places(status["missing"]) == its_own
    assert not places(status["partitions"]) & its_own
    assert status["problems"][0]["code"] == "partitions_missing"
    for said in (
        status["problems"][0]["message"],
        listing.result().err,
        counting.result()["error"],
    ):
        assert f"missing ({frozen.tiers[0]} [" in said


def test_each_instance_lists_all_and_takes_anothers_cursor(fleet, name):
    wrappers = [wrapper(name, n, delay_ms=HOUR_MS + n * 60_000) for n in range(30)]
    ids = spread(fleet, wrappers)
    assert [api.ids("/pending", topic=name) for api in fleet] == 3 * [ids]

    paged, query = [], {"topic": name, "limit": 4}
    for api in itertools.islice(itertools.cycle(fleet), 8):
        page = api.get("/pending", **query)
        paged += [item["id"] for item in page["items"]]
        query["cursor"] = page["next_cursor"]
    assert (paged, query["cursor"]) == (ids, None)
    assert len({str(api.get("/pending/upcoming")["later"]) for api in fleet}) == 1


def test_each_instance_knows_which_other_pause_holds_the_same_retries(fleet, name):
    own_topic = f"{name}.billing.retry"
    fleet[0].call("PUT", f"/pauses/{name}")
    spread(fleet, [wrapper(name, 0, delay_ms=HOUR_MS, target_topic=own_topic)])
    fleet[0].wait_for_pending(1, topic=name)
    for api in fleet:
        assert (
            f"still held, until `retryd resume {name}`" in Cli(api.daemon)("resume", own_topic).out
        )
    assert "remaining" not in fleet[1].call("DELETE", f"/pauses/{name}")


def test_a_large_record_is_shown_whole_by_each_instance(fleet, name):
    value = random.Random(1).randbytes(700_000)
    [id] = spread(fleet, [wrapper(name, 0, delay_ms=HOUR_MS, value=value)])
    for api in fleet:
        assert to_bytes(api.get("/pending/record", id=id)["original"]["value"]) == value
        assert api.items("/pending", id=id)[0]["size_bytes"] == len(value)


def test_a_cancel_reaches_the_instance_that_has_the_record(fleet, brokers, topic):
    ids = spread(fleet, [wrapper(topic, n, delay_ms=HOUR_MS) for n in range(6)])
    cli = Cli(fleet[0].daemon)
    for n in range(3):
        done = cli("pending", "cancel", "--topic", topic, "--key", f"key-{n}", "--yes")
        assert done.out == "Cancelled 1 waiting record.\n"
    assert fleet[1].post("/pending/release", {"filter": {"topic": topic}})["changed"] == 3
    assert sorted(ids_of(read(brokers, topic, 3))) == ids[3:]
    assert fleet[2].ids("/pending", topic=topic) == []


@pytest.mark.parametrize("is_alone", [False, True])
def test_a_cancel_straight_after_the_acknowledgement_finds_it(request, brokers, name, is_alone):
    apis = [request.getfixturevalue("api")] if is_alone else request.getfixturevalue("fleet")
    producer = Producer({"bootstrap.servers": brokers, "linger.ms": 0})
    for n in range(20):
        sent = wrapper(name, n, delay_ms=HOUR_MS)
        producer.produce(apis[0].daemon.tiers[1], sent.SerializeToString(), sent.original.key)
        assert producer.flush(60) == 0
        outcome = apis[n % len(apis)].post("/pending/cancel", {"filter": {"id": sent.id}})
        assert outcome["items"] == [{"id": sent.id, "outcome": "cancelled"}]


def test_a_cancel_says_which_had_already_left(fleet, brokers, topic):
    ids = spread(fleet, [wrapper(topic, n, delay_ms=HOUR_MS) for n in range(3)])
    order = {"filter": {"topic": topic}}
    order["snapshot"] = fleet[0].post("/pending/cancel", order | {"dry_run": True})["snapshot"]
    later = spread(fleet, [wrapper(topic, n, delay_ms=HOUR_MS) for n in range(3, 6)])
    fleet[1].post("/pending/release", {"filter": {"id": ids[0]}})
    fleet[1].wait_for_pending(5, topic=topic)

    outcome = fleet[2].post("/pending/cancel", order)
    assert (outcome["changed"], outcome["left"]) == (2, 1)
    assert sorted(item["id"] for item in outcome["items"]) == ids[1:]
    assert outcome["note"].startswith("1 had already left")
    assert sorted(fleet[0].ids("/pending", topic=topic)) == later


@pytest.mark.one_process("it is restarted before its session ends")
def test_a_former_member_is_not_listed_while_the_group_waits_for_it(own):
    api = own({"kafka": {"session.timeout.ms": 60_000}})
    [former] = api.get("/instances")["items"]
    api.daemon.kill()
    api.daemon.start(ready=False)
    wait_for(lambda: len(api.daemon.logged("listens on")) == 2, "it to listen again")
    wait_for(lambda: api.get("/instances")["is_rebalancing"], "it to join")
    [member] = api.get("/instances")["items"]
    assert (member["is_self"], member["id"] == former["id"]) == (True, False)
    api.daemon.kill()


def test_a_takeover_counts_no_failure_and_a_cancel_still_finds_its_schedule(fleet, brokers, name):
    def publish(make):
        records = [make(f"{name}-{n}") | {"partition": n} for n in range(PARTITIONS)]
        produce(brokers, fleet[0].daemon.tiers[0], records)

    spread(fleet, [wrapper(name, n, delay_ms=HOUR_MS) for n in range(30)])
    publish(lambda id: plain(f"{name}-later", schedule_id=id, deliver_at=now_ms() + HOUR_MS))
    assert len(fleet[0].ids("/pending", topic=name)) == 30
    assert len(fleet[0].ids("/pending", topic=f"{name}-later")) == PARTITIONS
    fleet[2].daemon.stop()
    try:
        publish(lambda id: {"headers": {"retryd-cancel": id}})
        wait_settled(fleet[:2])
        assert len(fleet[0].ids("/pending", topic=name)) == 30
        assert route_of(fleet[0], name)["received"] == 20
        assert fleet[0].ids("/pending", topic=f"{name}-later") == []
    finally:
        fleet[2].daemon.start()
