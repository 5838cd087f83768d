"""Topic settings that retryd may not mend: for lack of a right, or by the cluster's policy."""

import shlex
import subprocess

import pytest

from security import manual
from ship.doctor import Doctor
from support.api import Api
from support.broker import ROOT
from support.records import alter_topic, create_topic, settings_of
from support.waiting import wait_for

DAY_MS = 24 * 3600 * 1000


def refusals(daemon):
    assert daemon.start(ready=False).process.wait(timeout=120) == 1
    assert daemon.logged("not starting")
    return [entry["message"] for entry in daemon.logged("topic ") if entry["level"] == "error"]


def run_printed(message, brokers):
    """Runs the message's kafka-configs.sh command, as a super user."""
    words = shlex.split(message.split("To mend it: ")[1])
    assert words[:2] + words[3:4] == ["kafka-configs.sh", "--bootstrap-server", "--command-config"]
    tool = ["java", "-cp", ROOT / "build/kafka/libs/*", "kafka.admin.ConfigCommand"]
    subprocess.run([*tool, words[1], brokers, *words[5:]], check=True, capture_output=True)


@pytest.fixture
def powerless(make_daemon, brokers, name, login):
    """A daemon, not yet started, with every right but AlterConfigs."""
    listed = manual.rights("Required") + manual.rights("Optional")
    manual.grant(brokers, name, [right for right in listed if right[2] != "AlterConfigs"])
    return make_daemon({"kafka": login("SASL/PLAIN"), "retry": {"partitions": 1}})


def test_without_the_right_it_refuses_to_start_and_its_commands_mend_the_topics(
    powerless, brokers, name
):
    create_topic(brokers, powerless.dlq)
    create_topic(brokers, f"{name}-state", config={"cleanup.policy": "compact,delete"})
    create_topic(brokers, f"{name}-state-progress")

    dead, state = sorted(m for m in refusals(powerless) if "To mend it" in m)
    assert "unresolved dead letters expire" in dead
    assert "decisions expire" in state
    assert "no AlterConfigs right" in state
    (progress,) = powerless.logged(f"topic {name}-state-progress ")
    assert progress["level"] == "warn"
    for message in (dead, state, progress["message"]):
        run_printed(message, brokers)

    complaints = len(powerless.logged("To mend it"))
    assert len(powerless.start().logged("To mend it")) == complaints


def test_a_setting_that_is_spoilt_while_it_runs_is_shown_until_it_is_mended(powerless, brokers):
    api = Api(powerless.start())
    alter_topic(brokers, powerless.tiers[1], "retention.bytes", "1000")
    wait_for(lambda: powerless.metric("retryd_topics_unsafe") == 1, "the alert")
    (problem,) = (p for p in api.get("/status")["problems"] if p["code"] == "topic_unsafe")
    assert problem["message"].endswith(f"{powerless.tiers[1]} --add-config 'retention.bytes=-1'")
    assert powerless.is_ready()

    alter_topic(brokers, powerless.tiers[1], "retention.bytes", "-1")
    wait_for(lambda: powerless.metric("retryd_topics_unsafe") == 0, "the alert to end")


def test_where_nothing_can_be_kept_for_ever_it_runs_with_all_else_set(make_daemon, brokers, name):
    prefix = f"{name}-managed"
    daemon = make_daemon({"retry": {"prefix": prefix, "partitions": 1}}).start()

    (entry,) = daemon.logged(f"topic {prefix}-dlq needs")
    assert entry["level"] == "warn"
    assert "30 days at most" in entry["message"]
    assert "copies records forward" in entry["message"]
    assert daemon.metric("retryd_topics_unsafe") == 0
    for end, cleanup in {"dlq": "delete", "state": "compact"}.items():
        found = settings_of(brokers, f"{prefix}-{end}")
        assert found["cleanup.policy"] == cleanup
        assert found["message.timestamp.type"] == "LogAppendTime"
        assert int(found["max.message.bytes"]) > 1_100_000
    assert int(settings_of(brokers, f"{prefix}-state-progress")["retention.ms"]) == 16 * DAY_MS
    Doctor(daemon).one("warn", "topics", "copies records forward")


def test_a_delay_that_the_service_cannot_outlast_is_refused(make_daemon, brokers, name):
    prefix = f"{name}-managed"
    compacted = create_topic(brokers, f"{prefix}-dlq", config={"cleanup.policy": "compact"})
    retry = {"prefix": prefix, "topics": f"{prefix}-act", "max_delay": "60d"}
    late, dead = sorted(m for m in refusals(make_daemon({"retry": retry})) if "To mend it" in m)
    assert "longer than [retry] max_delay" in late
    assert "30 days at most" in late

    # With a finite retention, a change of policy would delete old dead letters at once.
    assert "cleanup.policy=delete" in dead
    assert settings_of(brokers, compacted)["cleanup.policy"] == "compact"
