"""The checks at start-up, and the creation of a group's own topics."""

import re
import time
from collections.abc import Iterable, Mapping
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

from retryd import _config
from retryd._errors import SetupError
from retryd._observe import log

TIMEOUT_S = 30
SOURCE_GRACE_S = 5
HEADROOM_BYTES = 64 * 1024
_NAME = re.compile(r"(?!\.\.?\Z)[a-zA-Z0-9._-]{1,249}")
_MISSING = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.LEADER_NOT_AVAILABLE)


def check_name(what: str, topic: str) -> None:
    if not _NAME.fullmatch(topic):
        raise ValueError(
            f"{what} {topic!r} is not a name that Kafka accepts: "
            "1 to 249 ASCII letters, digits, dots, underscores and hyphens"
        )


def source_list(topics: Iterable[str]) -> list[str]:
    sources = [] if isinstance(topics, str) else list(topics)
    if not sources:
        raise ValueError("topics must be a list of at least one name")
    for topic in sources:
        check_name("the topic", topic)
    return sources


def prepare(config: Mapping[str, Any], targets: Mapping[str, str]) -> None:
    """targets maps each source topic to the one that its retries are delivered to."""
    for target in targets.values():
        check_name("the group's own topic", target)
    admin = AdminClient(_config.for_admin(config))
    for source, target in targets.items():
        try:
            _prepare_one(admin, source, target)
        except KafkaException as error:
            raise SetupError(
                f"cannot set up retries for {source}: {error.args[0].str()}"
            ) from error


def _prepare_one(admin: AdminClient, source: str, target: str) -> None:
    partitions = _await_topic(admin, source, SOURCE_GRACE_S)
    if not partitions:
        raise SetupError(f"the topic {source} does not exist")
    if target == source:
        if "compact" in _settings(admin, source).get("cleanup.policy", ""):
            raise SetupError(
                f"{source} is compacted, so a late retry would overwrite a newer value: "
                'redeliver to the group\'s own topic, with Policy(..., destination="own")'
            )
    elif not _partition_count(admin, target):
        _create(admin, target, partitions, _settings(admin, source))
    elif "compact" in _settings(admin, target).get("cleanup.policy", ""):
        raise SetupError(f"the group's own topic {target} is compacted: set cleanup.policy=delete")


def _partition_count(admin: AdminClient, topic: str) -> int:
    """0 if the topic does not exist."""
    metadata = admin.list_topics(topic, timeout=TIMEOUT_S).topics[topic]
    if metadata.error is not None and metadata.error.code() not in _MISSING:
        raise SetupError(f"cannot look up the topic {topic}: {metadata.error.str()}")
    return len(metadata.partitions)


def _await_topic(admin: AdminClient, topic: str, grace_s: float) -> int:
    """As _partition_count. Brokers learn of a topic a moment after its creation."""
    deadline = time.monotonic() + grace_s
    while not (count := _partition_count(admin, topic)) and time.monotonic() < deadline:
        time.sleep(0.1)
    return count


def _settings(admin: AdminClient, topic: str) -> dict[str, str]:
    """Empty if this client may not see them."""
    resource = ConfigResource(ConfigResource.Type.TOPIC, topic)
    try:
        entries = admin.describe_configs([resource], request_timeout=TIMEOUT_S)[resource].result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise
        log.warning("cannot check the settings of %s without the DescribeConfigs right", topic)
        return {}
    return {name: entry.value for name, entry in entries.items()}


def _create(admin: AdminClient, topic: str, partitions: int, source: Mapping[str, str]) -> None:
    settings = {"cleanup.policy": "delete"}
    if "max.message.bytes" in source:
        size_bytes = min(int(source["max.message.bytes"]) + HEADROOM_BYTES, 2**31 - 1)
        settings["max.message.bytes"] = str(size_bytes)
    request = NewTopic(topic, partitions, config=settings)
    try:
        admin.create_topics([request], request_timeout=TIMEOUT_S)[topic].result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:  # Another member was first.
            reason = error.args[0].str()
            raise SetupError(f"cannot create the group's own topic {topic}: {reason}") from error

    # A subscription that does not see the topic now looks again only minutes later.
    if not _await_topic(admin, topic, TIMEOUT_S):
        raise SetupError(f"the group's own topic {topic} was created but has not appeared")
