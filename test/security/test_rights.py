"""A broker that grants retryd only the rights which the manual lists."""

import re
import subprocess
import time

import pytest
from confluent_kafka import TopicPartition

from security import manual
from support.api import Api
from support.records import (
    Reader,
    committed,
    create_topic,
    delete_topic,
    header,
    produce,
    read,
)
from support.scene import owned, places, wait_shared
from support.waiting import wait_for

CONNECT_HEADERS = {"__connect.errors.connector.name": "sink"}


@pytest.fixture
def restricted(make_daemon, brokers, name, login):
    """A daemon, not yet started, that logs in as a user with no rights so far."""
    return make_daemon(
        {
            "kafka": login("SASL/PLAIN"),
            "retry": {"sweep_interval": "200ms", "trim_after": "0", "partitions": 1},
            "adopt:old": {"topics": create_topic(brokers, f"{name}_in"), "delays": "100ms"},
        }
    )


def retry(brokers, daemon, target, value):
    headers = {"retryd-target": target, "retryd-delays": "100ms"}
    produce(brokers, daemon.tiers[0], [{"value": value, "headers": headers}])


def use_every_feature(brokers, name, daemon):
    target = create_topic(brokers, f"{name}_out")
    api = Api(daemon)
    api.call("PUT", f"/pauses/{target}")
    retry(brokers, daemon, target, b"retried")
    adopted = CONNECT_HEADERS | {"__connect.errors.topic": target}
    produce(brokers, f"{name}_in", [{"value": b"adopted", "headers": adopted}])
    api.call("DELETE", f"/pauses/{target}")

    retry(brokers, daemon, create_topic(brokers, f"{name}_forbidden"), b"replayed")
    (letter,) = wait_for(lambda: api.items("/dead"), "the dead letter")
    assert letter["reason"] == "UNDELIVERABLE"
    assert "authorization" in letter["error"].lower()
    api.run_job("replay", all=True, target=target)

    values = {record.value() for record in read(brokers, target, 3)}
    assert values == {b"retried", b"adopted", b"replayed"}
    wait_for(lambda: committed(brokers, f"{name}d", f"{name}_in").offset == 1, "the commit")
    assert [item["is_self"] for item in api.get("/instances")["items"]] == [True]
    assert not read(brokers, f"{name}_forbidden")


def test_the_required_rights_are_enough(restricted, make_daemon, brokers, name):
    make_daemon({"retry": {"partitions": 1}}).start().stop()  # A super user makes the topics.
    manual.grant(brokers, name, manual.rights("Required"))
    use_every_feature(brokers, name, restricted.start())

    wait_for(lambda: restricted.logged("cannot trim"), "an attempt to trim")
    for missed in ("create topics", "describe topics", "describe targets", "trim"):
        assert len(restricted.logged(f"cannot {missed}")) == 1, missed


def test_the_optional_rights_enable_the_rest(restricted, brokers, name):
    manual.grant(brokers, name, manual.rights("Required") + manual.rights("Optional"))
    use_every_feature(brokers, name, restricted.start())

    with Reader(brokers, restricted.dlq) as reader:
        marks = reader.consumer.get_watermark_offsets
        wait_for(lambda: marks(TopicPartition(restricted.dlq, 0), 60) == (1, 1), "the trim")
    compacted = create_topic(brokers, f"{name}_out_table", config={"cleanup.policy": "compact"})
    retry(brokers, restricted, compacted, b"stale")
    assert header(read(brokers, restricted.dlq, 1)[0], "retryd-reason") == "REFUSED"
    for missed in ("create topics", "describe topics", "trim"):
        assert not restricted.logged(f"cannot {missed}")


@pytest.mark.parametrize(("resource", "named"), [("retryd", "group"), ("retry-state", "{}-state")])
def test_a_missing_right_is_named_and_granting_it_is_enough(
    restricted, brokers, name, resource, named
):
    listed = manual.rights("Required") + manual.rights("Optional")
    withheld = [right for right in listed if right[1:] == (resource, "Read")]
    manual.grant(brokers, name, [right for right in listed if right not in withheld])
    restricted.start(ready=False)

    (line, *_) = wait_for(lambda: restricted.logged("uthorization failed"), "the refusal")
    assert line["level"] in ("warn", "error")
    assert named.format(name) in line["message"].lower()
    assert not restricted.is_ready()
    manual.grant(brokers, name, withheld)
    wait_for(restricted.is_ready, "retryd to be ready")


def adopt(brokers, name, value):
    headers = CONNECT_HEADERS | {"__connect.errors.topic": f"{name}_out"}
    produce(brokers, f"{name}_in", [{"value": value, "headers": headers}])


def expect_retry_and_commit(brokers, name, daemon, value):
    retry(brokers, daemon, f"{name}_out", value)
    wait_for(lambda: value in [record.value() for record in read(brokers, f"{name}_out")], value)
    end = len(read(brokers, daemon.tiers[0]))
    wait_for(lambda: committed(brokers, f"{name}d", daemon.tiers[0]).offset == end, "the commit")


def warnings_about(daemon, topic):
    return [entry for entry in daemon.logged(topic) if entry["level"] in ("warn", "error")]


@pytest.mark.parametrize("operation", ["Read", "Any"])
def test_a_topic_that_may_no_longer_be_read_stops_no_other(restricted, brokers, name, operation):
    manual.grant(brokers, name, manual.rights("Required") + manual.rights("Optional"))
    create_topic(brokers, f"{name}_out")
    restricted.start()
    adopt(brokers, name, b"before")
    wait_for(lambda: committed(brokers, f"{name}d", f"{name}_in").offset == 1, "its commit")

    manual.revoke(brokers, f"{name}_in", operation)
    adopt(brokers, name, b"meanwhile")
    wait_for(lambda: warnings_about(restricted, f"{name}_in"), "the log to name it")
    expect_retry_and_commit(brokers, name, restricted, b"while running")
    restricted.stop()
    restricted.start(ready=False)
    expect_retry_and_commit(brokers, name, restricted, b"after a restart")

    manual.grant(brokers, name, manual.rights("Required"))
    delivered = [record.value() for record in read(brokers, f"{name}_out", 4)]
    assert sorted(delivered) == [b"after a restart", b"before", b"meanwhile", b"while running"]
    assert not warnings_about(restricted, "-act-")


def test_a_topic_that_is_no_longer_adopted_nor_readable_stops_no_other(restricted, brokers, name):
    manual.grant(brokers, name, manual.rights("Required") + manual.rights("Optional"))
    create_topic(brokers, f"{name}_out")
    restricted.configure({"adopt:old": {"delays": "1h"}})
    restricted.start()
    adopt(brokers, name, b"waits")
    wait_for(lambda: restricted.metric("retryd_pending") == 1, "the store to have some of it")
    restricted.stop()

    del restricted.settings["adopt:old"]
    restricted.configure({})
    manual.revoke(brokers, f"{name}_in", "Any")
    expect_retry_and_commit(brokers, name, restricted.start(), b"goes on")
    wait_for(lambda: warnings_about(restricted, f"{name}_in"), "the log to name it")


def test_a_missing_adopted_topic_stops_no_other(restricted, brokers, name):
    manual.grant(brokers, name, manual.rights("Required") + manual.rights("Optional"))
    create_topic(brokers, f"{name}_out")
    delete_topic(brokers, f"{name}_in")
    expect_retry_and_commit(brokers, name, restricted.start(), b"goes on")
    wait_for(lambda: warnings_about(restricted, f"{name}_in"), "the log to name it")


def test_a_login_outlasts_its_first_token(restricted, brokers, name):
    manual.grant(brokers, name, manual.rights("Required") + manual.rights("Optional"))
    create_topic(brokers, f"{name}_out")
    kafka = restricted.settings["kafka"]
    del kafka["sasl.username"], kafka["sasl.password"]
    token = {
        next(key for key in kafka if key.startswith("sasl.mechanism")): "OAUTHBEARER",
        "enable.sasl.oauthbearer.unsecure.jwt": "true",
        "sasl.oauthbearer.config": "principal=retryd lifeSeconds=8",
    }
    restricted.configure({"kafka": token})
    version = subprocess.check_output([restricted.binary, "--version"], text=True)
    if re.search(r"librdkafka 2\.[01]\.", version):  # It would crash at the first renewal.
        assert restricted.start(ready=False).process.wait(60) == 2
        return
    restricted.start()
    time.sleep(8)
    retry(brokers, restricted, f"{name}_out", b"later")
    assert read(brokers, f"{name}_out", 1)[0].value() == b"later"


def test_instances_ask_one_another_with_the_required_rights(make_daemon, brokers, name, login):
    settings = {"retry": {"topics": f"{name}-act-all"}}
    make_daemon(settings).start().stop()  # A super user makes the topics.
    manual.grant(brokers, name, manual.rights("Required"))
    first, second = (make_daemon(settings | {"kafka": login("SASL/PLAIN")}) for _ in range(2))
    wait_shared(first.start(), second.start(), partitions=2)
    assert Api(first).get("/status")["missing"] == []

    manual.revoke(brokers, f"{name}-state-fleet", "Write")
    status = Api(first).get("/status")
    assert places(status["missing"]) == owned(second)
    assert "fleet topic cannot be used" in status["problems"][0]["message"]
