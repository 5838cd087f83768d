"""TEST_OLD_BINARY names the last release's binary; `make test-upgrade` builds it."""

import os
import random
import subprocess

import pytest
from confluent_kafka import OFFSET_END, TopicPartition

from support.daemon import BINARY
from support.records import admin, create_topic, produce, read
from support.retries import dead_letters, plain, time_ms, values, wrapped
from support.waiting import wait_for
from upgrade.scene import PAUSED, WAITING, Scene, call, listed

OLD_BINARY = os.environ["TEST_OLD_BINARY"]


@pytest.fixture
def scene(brokers, name):
    return Scene(brokers, name)


@pytest.fixture
def make(make_daemon):
    return lambda: make_daemon({"retry": {"sweep_interval": "1s"}})


def start(daemon, binary, ready=True):
    daemon.binary = binary
    return daemon.start(ready)


def wait_for_sharing(*daemons):
    def is_shared():
        members = call(daemons[0], "GET", "/instances")["items"]
        return sum(bool(member["partitions"]) for member in members) == len(daemons)

    wait_for(lambda: all(d.is_ready() for d in daemons) and is_shared(), "a share for each")


def trim(brokers, topic):
    client = admin(brokers)
    ends = [TopicPartition(topic, partition, OFFSET_END) for partition in (0, 1)]
    for answer in client.delete_records(ends).values():
        answer.result()


@pytest.mark.parametrize("left", ["everything", "no store", "no retry records"])
def test_what_the_last_release_wrote_opens_whole(scene, make, brokers, left):
    daemon = start(make(), OLD_BINARY)
    scene.set_up(daemon)
    daemon.stop()
    if left == "no store":
        daemon.delete_store()
    if left == "no retry records":
        trim(brokers, daemon.tiers[0])

    start(daemon, BINARY)
    scene.check_intact(daemon)
    owed = scene.play_out(daemon)
    assert scene.deliveries() == owed
    assert not list(daemon.folder.glob("*corrupt*"))


def test_the_store_of_a_killed_release_opens_and_keeps_its_due_times(scene, make, brokers):
    daemon = start(make(), OLD_BINARY)
    scene.set_up(daemon)
    scene.write(daemon.tiers[1], scene.open, ["soon"], delay_ms=9000)
    wait_for(lambda: call(daemon, "GET", "/pending?id=soon")["items"], "the record to be stored")
    daemon.kill()

    start(daemon, BINARY)
    scene.wait_for_delivery(["soon"])
    scene.check_intact(daemon)
    owed = scene.play_out(daemon)
    assert set(scene.deliveries()) == {*owed, "soon"}
    (asked,) = read(brokers, daemon.tiers[1])
    came = [record for record in read(brokers, scene.open) if record.value() == b"soon"]
    assert min(map(time_ms, came)) >= time_ms(asked) + 9000


@pytest.mark.parametrize("has_store", [True, False], ids=["its store", "no store"])
def test_after_an_overflow_nothing_is_repeated_or_passed_over(brokers, name, make, has_store):
    held, free = (create_topic(brokers, f"{name}-{which}") for which in ("held", "free"))
    daemon = make()
    daemon.configure({"store": {"max_size": "4MiB"}})
    start(daemon, OLD_BINARY)
    call(daemon, "PUT", f"/pauses/{held}")
    odd = plain(free, b"odd", delays="1h", headers=[("retryd-colour", "blue")])
    overflow = [wrapped(held, random.Random(n).randbytes(20_000)) for n in range(250)]
    sent = [b"%d" % n for n in range(50)]
    produce(brokers, daemon.tiers[0], [odd, *overflow])
    wait_for(lambda: daemon.metric("retryd_overdue_seconds") > 1.5, "the target to count as held")
    produce(brokers, daemon.tiers[0], [wrapped(free, each) for each in sent])
    read(brokers, free, 50)
    assert daemon.logged("has used its share")
    daemon.stop()
    if not has_store:
        daemon.delete_store()

    # This release cannot read the odd record, so only the store's copy of it can go on waiting.
    start(daemon, BINARY)
    produce(brokers, daemon.tiers[0], [wrapped(free, b"last")])
    assert values(read(brokers, free, 51)) == [*sent, b"last"]
    if has_store:
        wait_for(lambda: daemon.metric("retryd_pending", topic=free) == 1, "the odd one to wait")
    else:
        assert [dead.original.value for dead in dead_letters(brokers, daemon, 1)] == [b"odd"]


def test_a_rolling_upgrade_loses_nothing_and_lifts_no_decision(scene, make):
    daemons = [start(make(), OLD_BINARY, ready=False) for _ in range(2)]
    wait_for_sharing(*daemons)
    scene.set_up(*daemons)

    meanwhile = []
    for step, daemon in enumerate(daemons):
        daemon.stop()
        start(daemon, BINARY, ready=False)
        wait_for_sharing(*daemons)
        for tier in daemon.tiers:
            ids = [f"{tier} {step} {n}" for n in range(6)]
            scene.write(tier, scene.open, ids, delay_ms=200)
            meanwhile += ids
        scene.wait_for_delivery(meanwhile)
        scene.discard_one_more(f"discarded in step {step}", daemon, daemons)
        scene.check_intact(*daemons)

    owed = scene.play_out(*daemons)
    assert set(scene.deliveries()) == {*owed, *meanwhile}


def test_a_rollback_loses_no_record(scene, make):
    daemon = start(make(), BINARY)
    scene.set_up(daemon)
    daemon.stop()

    refusal = subprocess.run(
        [OLD_BINARY, "run", "-c", daemon.ini], capture_output=True, text=True, timeout=60
    )
    assert refusal.returncode == 1
    assert "run a newer retryd" in refusal.stderr
    daemon.delete_store()

    # The last release lists a cancelled record after a rebuild, although it never sends it.
    start(daemon, OLD_BINARY)
    wait_for(lambda: {*WAITING, *PAUSED} <= set(listed([daemon], "/pending")), "what waits")
    scene.check_decisions(daemon)
    owed = scene.play_out(daemon)
    deliveries = scene.deliveries()
    assert set(deliveries) == set(owed)
    assert not deliveries - owed - owed, "a record is repeated more than once"
