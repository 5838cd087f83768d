"""What each library does at start-up without a right on the group's own topic.

The languages share a test, because it needs a broker of its own. TEST_LANGUAGES narrows them.
"""

import os

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from support.broker import Broker
from support.driver import LANGUAGES
from support.records import admin, create_topic, produce, settings_of
from support.waiting import wait_for

FORTNIGHT_MS = "1209600000"


@pytest.fixture
def brokers(tmp_path):
    settings = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
    }
    broker = Broker(tmp_path / "kafka", settings=settings).start()
    yield broker.address
    broker.kill()


def deny(brokers, topic, operation):
    where = (ResourceType.TOPIC, topic, ResourcePatternType.LITERAL, "User:*", "*")
    rules = [(AclOperation.ALL, AclPermissionType.ALLOW), (operation, AclPermissionType.DENY)]
    client = admin(brokers)
    for created in client.create_acls([AclBinding(*where, *rule) for rule in rules]).values():
        created.result()
    wanted = AclBindingFilter(*where, *rules[1])
    wait_for(lambda: client.describe_acls(wanted).result(), "the broker to apply the rule")


@pytest.mark.parametrize("languages", [" ".join(sorted({*LANGUAGES} - {"node"})), "node"])
def test_an_own_topic_that_may_lose_retries_is_refused_and_no_other(
    brokers, make_driver, languages
):
    produce(brokers, create_topic(brokers, "orders"), [{"value": b"payment"}])

    for language in os.environ.get("TEST_LANGUAGES", languages).split():
        drivers = {}
        for case, retention_ms, denied, destination in [
            ("short", "3600000", AclOperation.ALTER_CONFIGS, "own"),
            ("unknown", FORTNIGHT_MS, AclOperation.DESCRIBE_CONFIGS, "own"),
            ("small", FORTNIGHT_MS, AclOperation.ALTER_CONFIGS, "own"),
            ("unread", FORTNIGHT_MS, AclOperation.READ, "own"),
            ("hidden", None, AclOperation.ALL, "original"),
        ]:
            group = f"{language}-{case}"
            if retention_ms:
                create_topic(brokers, f"orders.{group}.retry", 1, {"retention.ms": retention_ms})
            deny(brokers, f"orders.{group}.retry", denied)
            options = {"prefix": "retry", "policy": 100, "destination": destination}
            drivers[case] = make_driver(language, topic="orders", group=group, **options)

        for case, words in [
            ("short", ["kafka-configs.sh", f"retention.ms={FORTNIGHT_MS}"]),
            ("unknown", ["DescribeConfigs"]),
        ]:
            assert drivers[case].exit_status() == 1
            assert not drivers[case].events("handled")
            for word in [f"orders.{language}-{case}.retry", *words]:
                assert word in drivers[case].log_text()
        assert settings_of(brokers, f"orders.{language}-short.retry")["retention.ms"] == "3600000"

        if language in ("c", "node", "python"):
            assert drivers["unread"].exit_status() == 1
            assert f"grant Read on orders.{language}-unread.retry" in drivers["unread"].log_text()
        drivers["unread"].kill()

        for case in ("small", "hidden"):
            drivers[case].wait_saved(b"payment")
            drivers[case].stop()
        assert "max.message.bytes" in drivers["small"].log_text()
