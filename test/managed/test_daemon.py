"""The daemon under each limit of the managed services."""

import configparser
import re
import subprocess
import time

import pytest
from confluent_kafka.admin import AclOperation

from clients.test_rights import deny
from managed.gateway import FORBIDDEN
from operations.letters import bury, letter
from ship.doctor import Doctor
from support.api import Api, Cli
from support.broker import ROOT
from support.daemon import BINARY
from support.records import committed, create_topic, header, produce, read, settings_of, wrapper_of
from support.retries import gated
from support.waiting import wait_for

MIB, DAY_MS = 1 << 20, 24 * 3_600_000
TIER, DLQ, STATE, PROGRESS, FLEET = "act-00h01m", "dlq", "state", "state-progress", "state-fleet"

PAGE = (ROOT / "docs/managed.md").read_text()
RECIPES = dict(re.findall(r"## (.+)\n\n```ini\n([^`]+)", PAGE))


def recipe(service):
    sections = configparser.ConfigParser(interpolation=None)
    sections.read_string(RECIPES[service])
    return sections


def retry(brokers, daemon, target, *values):
    headers = {"retryd-target": target, "retryd-delays": "100ms"}
    produce(brokers, daemon.tiers[0], [{"value": v, "headers": headers} for v in values])


def setting(brokers, daemon, key, *ends):
    return [settings_of(brokers, f"{daemon.prefix}-{end}")[key] for end in ends]


def problems(daemon):
    try:
        return " ".join(p["message"] for p in Api(daemon).get("/status")["problems"])
    except OSError:
        return ""


def expect_service(brokers, daemon, name):
    api = Api(daemon)
    retry(brokers, daemon, create_topic(brokers, name), b"retried")
    bury(api, [letter(name, 1, value=b"replayed")])
    api.run_job("replay", all=True)
    assert {record.value() for record in read(brokers, name, 2)} == {b"retried", b"replayed"}
    assert problems(daemon) == ""


@pytest.mark.parametrize("service", RECIPES)
def test_each_recipe_passes_the_check(tmp_path, service):
    """That contacts no broker, and with these variables looks nowhere for a login."""
    aws = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"}
    aws["AWS_EC2_METADATA_DISABLED"] = "true"
    (tmp_path / "retryd.ini").write_text(RECIPES[service])
    subprocess.run([BINARY, "check", "-c", tmp_path / "retryd.ini"], check=True, env=aws)


@pytest.mark.parametrize("plan", ["confluent", "msk"])
def test_a_cap_of_8_mib_does_for_records_of_5(make_served, brokers, name, plan):
    daemon = make_served(plan, max_record_size="5MiB").start()
    assert setting(brokers, daemon, "max.message.bytes", STATE) == [str(8 * MIB)]
    cleanups = setting(brokers, daemon, "cleanup.policy", STATE, PROGRESS, FLEET)
    assert cleanups == ["compact", "compact,delete", "delete"]
    assert setting(brokers, daemon, "retention.ms", DLQ, FLEET) == ["-1", "600000"]
    assert not daemon.logged("To mend it")
    expect_service(brokers, daemon, name)

    api = Api(daemon)
    (id,) = bury(api, [letter(name, 2)])
    api.edit(id, value="x" * (5 * MIB - 1000))


def test_a_size_above_the_cap_gets_the_cap_and_the_brokers_words(make_served, brokers):
    daemon = make_served("confluent", max_record_size="8MiB").start()
    assert setting(brokers, daemon, "max.message.bytes", TIER, DLQ, STATE) == 3 * [str(8 * MIB)]
    (entry,) = daemon.logged(f"topic {daemon.dlq} has a max.message.bytes too small")
    assert f"max.message.bytes up to {8 * MIB}" in entry["message"]


def test_a_week_of_retention_and_no_compression_are_enough(make_served, gateway, brokers, name):
    gateway.codecs = ["none"]
    daemon = make_served("hubs", **recipe("Azure Event Hubs")["retry"]).start()
    kept_ms = setting(brokers, daemon, "retention.ms", TIER, DLQ, PROGRESS)
    assert kept_ms == 3 * [str(7 * DAY_MS)]
    assert "copies records forward" in daemon.logged(f"topic {daemon.dlq} needs")[0]["message"]
    expect_service(brokers, daemon, name)


def test_a_refused_codec_is_done_without_and_ends_the_tries(make_served, gateway, brokers, name):
    gateway.codecs = ["none"]
    daemon = make_served(kafka={"compression.type": "lz4"}).start()
    create_topic(brokers, name, config={"max.message.bytes": 5000})
    retry(brokers, daemon, name, b"x" * 2000, b"x" * 20_000)

    assert [len(record.value()) for record in read(brokers, name, 1)] == [2000]
    assert header(read(brokers, daemon.dlq, 1)[0], "retryd-reason") == "UNDELIVERABLE"
    assert (
        "too large" in wait_for(lambda: Api(daemon).items("/dead"), "the dead letter")[0]["error"]
    )
    assert gateway.refusals > 0


def test_a_throttled_record_waits_and_is_no_dead_letter(make_served, gateway, brokers, name):
    daemon = make_served().start()
    gateway.throttled.add(create_topic(brokers, name))
    retry(brokers, daemon, name, b"payment")
    wait_for(lambda: "Policy violation" in problems(daemon), "the status to say why")

    gateway.throttled.clear()
    assert read(brokers, name, 1)[0].value() == b"payment"
    assert read(brokers, daemon.dlq) == []


def test_a_record_that_a_policy_keeps_declining_holds_up_none_and_dies(make_served, brokers, name):
    daemon = make_served()
    daemon.configure({"retry": {"patience": "3s", "sweep_interval": "1s"}})
    daemon.start()
    create_topic(brokers, name)
    for value in (FORBIDDEN, b"payment"):
        retry(brokers, daemon, name, value)
    assert wrapper_of(read(brokers, daemon.dlq, 1)[0]).original.value == FORBIDDEN
    assert [record.value() for record in read(brokers, name)] == [b"payment"]


def test_a_record_that_is_long_overdue_outlasts_a_throttle(make_served, gateway, brokers, name):
    daemon = make_served(patience="5s").start()
    gateway.throttled.add(create_topic(brokers, name))
    Cli(daemon)("pause", name)
    retry(brokers, daemon, name, b"payment")
    wait_for(lambda: daemon.metric("retryd_overdue_seconds") > 5, "it to be overdue")
    Cli(daemon)("resume", name)
    wait_for(lambda: daemon.metric("retryd_send_failures_total") > 0, "the throttle")

    gateway.throttled.clear()
    assert read(brokers, name, 1)[0].value() == b"payment"
    assert read(brokers, daemon.dlq) == []


def test_declined_records_do_not_use_up_a_rate(make_served, brokers, name):
    daemon = make_served().start()
    Cli(daemon)("rate", create_topic(brokers, name), "5/s")
    retry(brokers, daemon, name, *10 * [FORBIDDEN], b"payment")
    assert read(brokers, name, 1)[0].value() == b"payment"


def test_a_declined_record_does_not_use_up_the_probes(make_served, brokers, name):
    daemon = make_served().start()
    records = [gated(name, value=value) for value in (FORBIDDEN, FORBIDDEN, b"payment")]
    create_topic(brokers, name)
    produce(brokers, daemon.tiers[0], records)
    assert read(brokers, name, 1)[0].value() == b"payment"


def test_deliveries_wait_a_while_for_progress_to_be_written(make_served, gateway, brokers, name):
    daemon = make_served().start()
    retry(brokers, daemon, create_topic(brokers, name), b"first")
    read(brokers, name, 1)
    gateway.throttled.add(f"{daemon.prefix}-{PROGRESS}")
    retry(brokers, daemon, name, b"untold")
    wait_for(lambda: gateway.refusals > 2, "the progress to be refused")
    retry(brokers, daemon, name, b"held")
    _, untold, held = (record.timestamp()[1] for record in read(brokers, name, 3))
    assert held - untold > 5000


def test_a_decision_that_is_not_read_back_fails_and_blocks_no_other(make_served, gateway, name):
    daemon = make_served().start()
    Cli(daemon)("pause", f"{name}-before")
    gateway.fetches_go.clear()
    assert "not read back in time" in Cli(daemon)("pause", name, expect=1).err
    gateway.fetches_go.set()
    Cli(daemon)("pause", f"{name}-after")


def test_commits_are_small_and_few(make_served, gateway, brokers, name):
    daemon = make_served().start()
    group, sent = f"{daemon.prefix}d", []
    create_topic(brokers, name)
    gateway.expect_few_commits(group, lambda: sent.append(retry(brokers, daemon, name, b"x")))
    wait_for(lambda: committed(brokers, group, daemon.tiers[0]).offset == len(sent), "the commit")
    assert daemon.metric("retryd_commit_failures_total") == 0


def test_an_unusual_refusal_to_create_is_given_in_the_brokers_words(make_served):
    daemon = make_served("busy").start(ready=False)
    wait_for(lambda: "too many topics were created today" in problems(daemon), "the status")
    assert "does not answer" not in problems(daemon)
    (entry,) = daemon.logged("too many topics were created today")
    assert f"cannot create topic {daemon.prefix}-" in entry["message"]


def test_a_target_that_the_broker_fails_to_describe_is_named(make_served, gateway, brokers, name):
    daemon = make_served().start()
    gateway.fails_to_describe = True
    retry(brokers, daemon, create_topic(brokers, name), b"payment")
    (entry,) = wait_for(lambda: daemon.logged("cannot describe topic"), "the log to say so")
    assert "Unknown broker error" in entry["message"]
    time.sleep(5)  # For a round of questions about its own topics.
    assert daemon.metric("retryd_broker_reachable") == 1

    gateway.fails_to_describe = False
    assert read(brokers, name, 1)[0].value() == b"payment"


def test_a_setting_that_is_not_reported_does_not_count_as_good(make_served, gateway):
    gateway.unreported = [b"retention.ms"]
    daemon = make_served().start()
    assert daemon.logged("does not report retention.ms")[0]["level"] == "warn"
    doctor = Doctor(daemon)
    assert len(doctor.all("warn", "topics", "does not report retention.ms")) == 8
    assert not doctor.all("ok", "topics", "have the settings")


def test_without_the_right_to_trim_a_retention_can_bound_the_dead_letters(
    make_served, brokers, name
):
    daemon = make_served(dead_letter_retention="30d", trim_after="0")
    deny(brokers, daemon.dlq, AclOperation.DELETE)
    expect_service(brokers, daemon.start(), name)
    (entry,) = wait_for(lambda: daemon.logged("cannot trim"), "an attempt to trim")
    assert "dead_letter_retention" in entry["message"]
    assert setting(brokers, daemon, "retention.ms", DLQ) == [str(30 * DAY_MS)]
    assert not Doctor(daemon).all("warn", text=daemon.dlq)


def test_an_erasure_restores_a_default_that_is_not_kafkas(make_served, brokers, name):
    daemon = make_served("redpanda").start()
    api = Api(daemon)
    (id,) = bury(api, [letter(name, 1)])
    api.edit(id, value="secret")
    api.edit(id, value="redacted")
    Cli(daemon)("dead", "erase", id, "--originals")
    assert setting(brokers, daemon, "max.compaction.lag.ms", STATE) == [str(2**63 - 1)]
