"""Outages and blocked keys, as an operator sees them. The test is the consumer."""

import pytest
from retry_pb2 import DEAD_REASON_EXHAUSTED, RetryWrapper

from support.api import Cli
from support.records import Reader, produce, read, state_of
from support.retries import HOUR_MS, gated, ordered, receipt, values
from support.waiting import wait_for

NAME = 'db <b>"\x1b[31m'
FAILURE = {"at_ms": 1, "type": "Refused", "message": "no route"}


@pytest.mark.one_process("a second joins it")
def test_an_outage_is_shown_and_probed_on_every_instance(own, brokers, topic):
    first, second = own(), own()
    wait_for(lambda: second.daemon.metric("retryd_partitions_owned") == 4, "the two to share")
    waiting = [
        gated(topic, dependency=NAME, delay_ms=HOUR_MS, failures=[FAILURE]) | {"partition": n % 2}
        for n in range(10)
    ]
    tier = first.daemon.tiers[0]
    produce(brokers, tier, [*waiting, gated(topic, dependency="", group="x", delay_ms=HOUR_MS)])

    def outages(**query):
        return second.get("/outages", **query)["items"]

    wait_for(lambda: [outage["waiting"] for outage in outages()] == [10, 1], "both outages")
    (outage,) = outages(group="billing")
    assert (outage["dependency"], outage["state"]) == (NAME, "down")
    assert (outage["error"], outage["eta_ms"]) == ("Refused: no route", None)
    assert outage["patience_ends_ms"] == outage["since_ms"] + HOUR_MS
    assert first.get("/outages", limit=1)["has_more"]
    assert first.get("/status")["totals"]["overdue"] == 0

    cli = Cli(first.daemon)
    printed = cli("outages").out
    assert r'db <b>"\x1b[31m' in printed
    assert "(everything)" in printed
    assert "nothing was probed" in cli("outages", "probe", "other", expect=1).err
    (answer,) = cli.json("Probes", "outages", "probe", NAME, "--group", "billing")
    probes = read(brokers, topic, answer["probes"])
    produce(brokers, tier, map(receipt, probes))
    wait_for(lambda: outages(dependency=NAME)[0]["recovered"] == len(probes), "the receipts")

    def both(metric):
        return sum(each.daemon.metric(metric, group="billing") for each in (first, second))

    assert both("retryd_outage_recovered") == len(probes)
    assert both("retryd_outage_next_probe_seconds") > 3000
    assert f"recovering: {len(probes)} through" in cli("outages", "--group", "billing").out


def test_a_recovery_shows_its_pace_and_the_time_left(api, brokers, topic):
    tier = api.daemon.tiers[0]
    produce(brokers, tier, [gated(topic, group=topic, delay_ms=ms) for ms in 30 * [0, HOUR_MS]])
    with Reader(brokers, topic) as reader:
        answered = 0
        while answered < 30:
            produce(brokers, tier, map(receipt, reader.wait(answered + 1)[answered:]))
            answered = len(reader.records)

    def paced():
        return [each for each in api.get("/outages", group=topic)["items"] if each["eta_ms"]]

    (outage,) = wait_for(paced, "a pace")
    left_ms = 1000 * outage["waiting"] / outage["recovered_per_s"]
    assert (outage["state"], outage["eta_ms"]) == ("recovering", pytest.approx(left_ms, abs=1))


@pytest.fixture
def block(api, brokers, topic):
    """Puts three followers behind offset 4, and returns the key as it is listed."""

    def publish(api=api):
        followers = [ordered(topic, n, n - 1, key=topic.encode()) for n in (7, 5, 6)]
        produce(brokers, api.daemon.tiers[0], followers)
        wait_for(lambda: [key["waiting"] for key in keys_of(api, topic)] == [3], "the followers")
        return keys_of(api, topic)[0]

    return publish


def keys_of(api, topic):
    return api.get("/blocked", topic=topic)["items"]


def test_a_key_shows_the_retry_that_blocks_it_and_its_followers(api, cli, brokers, topic, block):
    head = ordered(topic, 4, key=topic.encode(), delay_ms=HOUR_MS, failures=[FAILURE])
    produce(brokers, api.daemon.tiers[0], [head])
    key = block()
    assert (key["key"], key["group"]) == ({"text": topic}, "billing")
    assert (key["blocker"]["kind"], key["blocker"]["offset"]) == ("retry", 4)
    assert [record["offset"] for record in api.items(f"/blocked/{key['id']}", 2)] == [5, 6, 7]
    assert api.get("/blocked", key="another")["items"] == []

    assert "a retry, due in 59m" in cli("blocked", "--key", topic).out
    shown = cli("blocked", "show", key["id"].upper()).out
    assert shown.index(f"{topic}:0:4:") < shown.index(f"{topic}:0:5:") < shown.index(":0:7:")
    assert "release or cancel that" in cli("blocked", "release", key["id"], expect=1).err
    api.get("/blocked/1", expect=404)
    api.get("/blocked/xyz", expect=400)


def bury_head(api, brokers, topic):
    head = ordered(topic, 4, key=topic.encode(), dead_reason=DEAD_REASON_EXHAUSTED)
    produce(brokers, api.daemon.dlq, [head])
    api.wait_for_dead(1, topic=topic)
    return RetryWrapper.FromString(head["value"]).id


def test_a_dead_letter_says_how_many_wait_behind_it(api, cli, brokers, topic, block):
    letter = bury_head(api, brokers, topic)
    key = block()
    assert (key["blocker"]["kind"], key["blocker"]["id"]) == ("dead", letter)
    assert "Behind it, in key order: 3 records" in cli("dead", "show", letter).err
    asked = cli("dead", "discard", "--topic", topic, "--error", "x", "--dry-run").err
    assert "up to 3 records" in asked
    assert "replay or discard that" in cli("blocked", "release", key["id"], expect=1).err


def test_a_key_is_released_only_when_its_record_is_gone(own, brokers, topic, block):
    api = own()
    key = block(api)
    assert "on its way" in api.post(f"/blocked/{key['id']}/release", expect=409)["error"]

    api.daemon.stop()
    api.daemon.start()
    with Reader(brokers, topic) as reader:
        (check,) = reader.wait(1)
        produce(brokers, api.daemon.tiers[0], [ordered(topic, 5, 4, key=topic.encode())])
        api.post(f"/blocked/{key['id']}/release", expect=409)  # A copy is not an answer.
        produce(brokers, api.daemon.tiers[0], [receipt(check, done=3)])
        wait_for(lambda: keys_of(api, topic)[0]["blocker"]["kind"] == "gone", "the check")
        assert api.daemon.metric("retryd_followers_out_of_turn_total") == 1
        assert api.daemon.metric("retryd_blocked_keys") == 1

        Cli(api.daemon)("blocked", "release", key["id"])
        order = state_of(reader.wait(2)[1]).order
        assert (order.is_marker, order.offset, order.HasField("after")) == (True, 4, False)
        produce(brokers, api.daemon.tiers[0], [receipt(reader.records[1], done=4)])
        assert values(reader.wait(3))[2] == b"5"
