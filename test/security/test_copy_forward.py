"""A service that cannot keep records for ever loses no dead letter and no decision."""

from confluent_kafka import TopicPartition

from operations.letters import bury, letter
from operations.test_state import picture, start_afresh
from support.api import Api
from support.records import admin, create_topic, header, read
from support.waiting import wait_for

# Kafka looks for expired segments every five minutes, so the test deletes the records itself.
SHORT = {"retention.ms": 6000, "message.timestamp.type": "LogAppendTime"}


def test_what_is_unresolved_or_decided_is_copied_before_it_expires(make_daemon, brokers, name):
    prefix = f"{name}-managed-expiring"
    dlq = create_topic(brokers, f"{prefix}-dlq", config=SHORT)
    state = create_topic(
        brokers, f"{prefix}-state", config=SHORT | {"cleanup.policy": "compact,delete"}
    )
    retry = {"prefix": prefix, "partitions": 1, "sweep_interval": "200ms"}
    daemon = make_daemon({"retry": retry})
    daemon.dlq = dlq
    api = Api(daemon.start())

    kept, edited, resolved, again = letters = [letter(name, n) for n in range(4)]
    bury(api, letters)
    api.edit(edited.id, value="mended")
    for each in (resolved, again):
        api.run_job("discard", filter={"id": each.id})
    bury(api, [again])
    api.call("PUT", f"/pauses/{name}")
    before = picture(api)
    assert [line["id"] for line in before[0]] == [kept.id, edited.id, again.id]
    ends = {topic: read(brokers, topic)[-1].offset() + 1 for topic in (dlq, state)}

    def later(topic):
        return [r for r in read(brokers, topic) if r.offset() >= ends[topic] and r.value()]

    wait_for(lambda: len({r.key() for r in later(dlq)}) >= 3, "the dead letters' copies")
    wait_for(lambda: len({r.key() for r in later(state)}) >= 4, "the decisions' copies")
    assert picture(api) == before
    died = {line["id"]: str(line["died_at_ms"]) for line in before[0]}
    assert {header(r, "retryd-id"): header(r, "retryd-died-at") for r in later(dlq)} == died

    client = admin(brokers)
    for topic, end in ends.items():
        for deleted in client.delete_records([TopicPartition(topic, 0, end)]).values():
            deleted.result()
    start_afresh(api)
    wait_for(lambda: picture(api) == before, "the same picture from the copies alone")
