"""The topics that retryd creates, and how it mends those that it finds."""

import json
import shlex
import subprocess

from confluent_kafka.admin import ConfigResource

from support.records import admin, alter_topic, create_topic, partitions_of, produce, read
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
    fleet = settings_of(client, f"{name}-state-fleet")
    assert (fleet["retention.ms"], fleet["segment.ms"]) == ("600000", "600000")
    assert [entry for entry in daemon.logged() if entry["level"] != "info"] == []


def test_it_works_with_a_single_retry_topic_of_any_name(brokers, make_daemon, name):
    daemon = make_daemon({"retry": {"topics": f"{name}.later"}}).start()
    create_topic(brokers, name)
    produce(brokers, f"{name}.later", [wrapped(name, delay_ms=100)])
    read(brokers, name, 1)
    assert daemon.tiers[0] not in admin(brokers).list_topics(timeout=60).topics


def test_it_mends_its_topics_and_takes_nothing_away(brokers, make_daemon, name):
    daemon = make_daemon()
    generous = {"retention.ms": str(90 * DAY_MS), "max.message.bytes": "9000000"}
    kept = {"retention.ms": str(14 * DAY_MS), "cleanup.policy": "delete", "retention.bytes": "-1"}
    topics = {
        daemon.tiers[0]: ({"retention.ms": "3600000", "segment.ms": "77777"}, kept),
        daemon.tiers[1]: ({"cleanup.policy": "compact"}, kept),
        daemon.tiers[2]: (generous | {"retention.bytes": "1000"}, {"retention.bytes": "-1"}),
        daemon.dlq: ({}, {"retention.ms": "-1", "max.message.bytes": str(1152 * KIB + 12)}),
        f"{name}-state": ({"cleanup.policy": "compact,delete"}, {"cleanup.policy": "compact"}),
    }
    for topic, (given, _) in topics.items():
        create_topic(brokers, topic, config=given)
    daemon.start()
    client = admin(brokers)
    for topic, (given, mended) in topics.items():
        wanted = given | mended | {"message.timestamp.type": "LogAppendTime"}
        assert wanted.items() <= settings_of(client, topic).items()
    assert [entry for entry in daemon.logged() if entry["level"] != "info"] == []


def test_it_mends_a_topic_while_it_runs_and_when_max_delay_is_raised(brokers, make_daemon):
    daemon = make_daemon({"retry": {"sweep_interval": "1h"}}).start()
    client = admin(brokers)
    alter_topic(brokers, daemon.dlq, "retention.ms", "3600000")
    wait_for(lambda: daemon.logged(f"mended retention.ms of topic {daemon.dlq}"), "the mend")
    assert settings_of(client, daemon.dlq)["retention.ms"] == "-1"

    for max_delay in ("30d", "1d"):
        daemon.stop()
        daemon.configure({"retry": {"max_delay": max_delay}})
        daemon.start()
        assert int(settings_of(client, daemon.tiers[3])["retention.ms"]) == 37 * DAY_MS


def test_the_topics_command_prints_all_that_it_needs(brokers, make_daemon, name):
    daemon = make_daemon({"retry": {"create_topics": "false", "topics": f"{name}-act"}})
    command = [daemon.binary, "topics", "-c", daemon.ini]
    topics = list(map(json.loads, subprocess.check_output([*command, "--json"]).splitlines()))
    lines = subprocess.check_output(command, text=True).splitlines()[1:]
    for topic, line in zip(topics, lines, strict=True):
        assert shlex.split(line) == [
            *("kafka-topics.sh", "--bootstrap-server", brokers, "--create", "--if-not-exists"),
            *("--topic", topic["name"], "--partitions", str(topic["partitions"])),
            *(word for pair in topic["config"].items() for word in ("--config", "=".join(pair))),
        ]
        create_topic(brokers, topic["name"], topic["partitions"], topic["config"])
    daemon.start()
    assert daemon.logged("mended") == [e for e in daemon.logged() if e["level"] != "info"] == []


def test_with_create_topics_off_it_waits_for_someone_else_to(brokers, make_daemon, name):
    daemon = make_daemon({"retry": {"create_topics": "false", "sweep_interval": "1s"}})
    daemon.start(ready=False)
    wait_for(lambda: daemon.logged(f"topic {daemon.dlq} does not exist"), "the warning")
    assert not [t for t in admin(brokers).list_topics(timeout=60).topics if t.startswith(name)]

    for topic in (name, daemon.tiers[0], daemon.dlq, f"{name}-state", f"{name}-state-progress"):
        create_topic(brokers, topic)
    produce(brokers, daemon.tiers[0], [wrapped(name)])
    read(brokers, name, 1)
