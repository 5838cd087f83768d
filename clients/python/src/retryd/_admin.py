"""Looking up, creating and changing topics. Every call blocks, and raises SetupError."""

import time
from collections.abc import Mapping
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
)

from retryd import _config
from retryd._errors import SetupError

TIMEOUT_S = 30
GRACE_S = 5  # Brokers learn of a topic a moment after its creation.
_MISSING = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.LEADER_NOT_AVAILABLE)


class Forbidden(SetupError):
    """This client lacks the right."""


class NotAllowed(SetupError):
    """The cluster's policy refuses a setting."""


class Admin:
    def __init__(self, config: Mapping[str, Any]) -> None:
        self._client = AdminClient(_config.for_admin(config))
        self._client.poll(0)  # Before confluent-kafka 2.13, only a poll calls oauth_cb.

    def partition_count(self, topic: str, wait_s: float = 0) -> int:
        """0 if the topic does not appear within wait_s."""
        deadline = time.monotonic() + wait_s
        while True:
            try:
                metadata = self._client.list_topics(topic, timeout=TIMEOUT_S).topics[topic]
            except KafkaException as error:
                raise _failure(f"look up the topic {topic}", error.args[0]) from error
            if metadata.error is not None and metadata.error.code() not in _MISSING:
                raise _failure(f"look up the topic {topic}", metadata.error)
            if metadata.partitions or time.monotonic() >= deadline:
                return len(metadata.partitions)
            time.sleep(0.1)

    def settings(self, topic: str) -> dict[str, str]:
        resource = ConfigResource(ConfigResource.Type.TOPIC, topic)
        deadline = time.monotonic() + GRACE_S
        while True:
            try:
                answers = self._client.describe_configs([resource], request_timeout=TIMEOUT_S)
                entries = answers[resource].result().values()
                return {entry.name: entry.value for entry in entries if entry.value is not None}
            except KafkaException as error:
                if error.args[0].code() not in _MISSING or time.monotonic() >= deadline:
                    what = f"check the settings of {topic}, which takes the right DescribeConfigs"
                    raise _failure(what, error.args[0]) from error
            time.sleep(0.1)

    def create(self, topic: str, partitions: int, settings: dict[str, str]) -> None:
        request = NewTopic(topic, partitions, config=settings)
        try:
            self._client.create_topics([request], request_timeout=TIMEOUT_S)[topic].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:  # Another member was first.
                raise _failure(f"create the topic {topic}", error.args[0]) from error
        if not self.partition_count(topic, TIMEOUT_S):
            raise SetupError(f"the topic {topic} was created but has not appeared")

    def add_partitions(self, topic: str, count: int) -> None:
        request = NewPartitions(topic, count)
        try:
            self._client.create_partitions([request], request_timeout=TIMEOUT_S)[topic].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.INVALID_PARTITIONS:  # Another member was first.
                what = f"give {topic} {count} partitions, which takes the right Alter"
                raise _failure(what, error.args[0]) from error

    def change(self, topic: str, settings: Mapping[str, str]) -> None:
        entries = [
            ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
            for name, value in settings.items()
        ]
        resource = ConfigResource(ConfigResource.Type.TOPIC, topic, incremental_configs=entries)
        try:
            answers = self._client.incremental_alter_configs([resource], request_timeout=TIMEOUT_S)
            answers[resource].result()
        except KafkaException as error:
            pairs = ",".join(f"{name}={value}" for name, value in settings.items())
            raise SetupError(
                f"cannot mend the topic {topic}: {error.args[0].str()} Grant AlterConfigs, or run: "
                f"kafka-configs.sh --bootstrap-server BROKER --alter --topic {topic} "
                f"--add-config {pairs}"
            ) from error


def _failure(what: str, error: KafkaError) -> SetupError:
    kinds = {
        KafkaError.TOPIC_AUTHORIZATION_FAILED: Forbidden,
        KafkaError.POLICY_VIOLATION: NotAllowed,
        KafkaError.INVALID_CONFIG: NotAllowed,
    }
    return kinds.get(error.code(), SetupError)(f"cannot {what}: {error.str()}")
