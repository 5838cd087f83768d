"""A broker that grants retryd only the rights which the manual lists."""

import pytest
from confluent_kafka import TopicPartition

from security import manual
from support.api import Api
from support.records import Reader, committed, create_topic, header, produce, read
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
