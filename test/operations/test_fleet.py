"""Any of several instances answers for all."""

import signal
import uuid

import pytest

from operations.letters import HOUR_MS, send, wrapper
from support.api import Cli
from support.fleet import NAMES, PARTITIONS, three_instances, wait_settled
from support.records import produce
from support.scene import owned, places
from support.waiting import wait_for

pytestmark = pytest.mark.xdist_group("fleet")


@pytest.fixture(scope="module")
def running(brokers, tmp_path_factory):
    with three_instances(
        tmp_path_factory.mktemp("fleet"), brokers, f"f{uuid.uuid4().hex[:10]}"
    ) as apis:
        yield apis


@pytest.fixture
def fleet(running):
    wait_settled(running)
    return running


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
        status = fleet[0].get("/status")
    finally:
        frozen.process.send_signal(signal.SIGCONT)
    assert places(status["missing"]) == its_own
    assert not places(status["partitions"]) & its_own
    assert status["problems"][0]["code"] == "partitions_missing"
    assert frozen.tiers[0] in status["problems"][0]["message"]
