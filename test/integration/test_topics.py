"""The topics that retryd creates, and what it says of those that it finds."""

from confluent_kafka.admin import ConfigResource

from support.records import admin, create_topic, partitions_of, produce, read
from support.retries import HOUR_MS, wrapped
from support.waiting import wait_for

DAY_MS = 24 * HOUR_MS
KIB = 1024


def settings_of(client, topic):
    (answer,) = client.describe_configs([ConfigResource("topic", topic)]).values()
    return {key: entry.value for key, entry in answer.result().items()}


def test_it_creates_its_topics_with_settings_that_keep_its_promises(brokers, make_daemon, name):
    settings = {"max_delay": "30d", "max_record_size": "2MiB", "partitions": 3}
    daemon = make_daemon({"retry": settings}).start()
    client = admin(brokers)
    for topic in (*daemon.tiers, daemon.dlq):
        found = settings_of(client, topic)
        is_dlq = topic == daemon.dlq
        assert int(found["retention.ms"]) == (-1 if is_dlq else 37 * DAY_MS)
        assert int(found["max.message.bytes"]) == (2048 + (128 if is_dlq else 64)) * KIB + 12
        assert found["retention.bytes"] == "-1"
        assert found["cleanup.policy"] == "delete"
        assert found["message.timestamp.type"] == "LogAppendTime"
        assert found["min.insync.replicas"] == "1"
        assert len(partitions_of(client, topic)) == 3
    assert settings_of(client, f"{name}-state")["cleanup.policy"] == "compact"
    progress = settings_of(client, f"{name}-state-progress")
    assert progress["cleanup.policy"] == "compact,delete"
    assert int(progress["retention.ms"]) == 39 * DAY_MS
    assert int(progress["segment.bytes"]) == 16 * KIB * KIB
    assert len(partitions_of(client, f"{name}-state-progress")) == 1
    assert [entry for entry in daemon.logged() if entry["level"] != "info"] == []


def test_it_works_with_a_single_retry_topic_of_any_name(brokers, make_daemon, name):
    daemon = make_daemon({"retry": {"topics": f"{name}.later"}}).start()
    create_topic(brokers, name)
    produce(brokers, f"{name}.later", [wrapped(name, delay_ms=100)])
    read(brokers, name, 1)
    assert daemon.tiers[0] not in admin(brokers).list_topics(timeout=60).topics


def test_it_names_what_is_wrong_with_existing_topics_and_leaves_them_alone(brokers, make_daemon):
    daemon = make_daemon()
    faults = {
        daemon.tiers[0]: ({"retention.ms": "3600000"}, "retention.ms longer than"),
        daemon.tiers[1]: ({"cleanup.policy": "compact"}, "cleanup.policy=delete"),
        daemon.tiers[2]: ({"retention.ms": "-1"}, "max.message.bytes too small"),
        daemon.dlq: ({}, "retention.ms=-1"),
        f"{daemon.prefix}-state": ({}, "cleanup.policy=compact"),
    }
    for topic, (config, _) in faults.items():
        create_topic(brokers, topic, config=config)
    daemon.start()
    for topic, (_, mend) in faults.items():
        (entry,) = daemon.logged(f"topic {topic} ")
        assert mend in entry["message"]
    assert settings_of(admin(brokers), daemon.tiers[0])["retention.ms"] == "3600000"


def test_with_create_topics_off_it_waits_for_someone_else_to(brokers, make_daemon, name):
    daemon = make_daemon({"retry": {"create_topics": "false", "sweep_interval": "1s"}})
    daemon.start(ready=False)
    wait_for(lambda: daemon.logged(f"topic {daemon.dlq} does not exist"), "the warning")
    assert not [t for t in admin(brokers).list_topics(timeout=60).topics if t.startswith(name)]

    for topic in (name, daemon.tiers[0], daemon.dlq, f"{name}-state", f"{name}-state-progress"):
        create_topic(brokers, topic)
    produce(brokers, daemon.tiers[0], [wrapped(name)])
    read(brokers, name, 1)
