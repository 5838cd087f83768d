"""Deriving the configuration of each Kafka client from the application's one."""

from collections.abc import Mapping
from typing import Any

_CONSUMER_ONLY = (
    "auto.commit.",
    "auto.offset.reset",
    "check.crcs",
    "consume.",
    "coordinator.query.",
    "enable.auto.",
    "enable.partition.eof",
    "fetch.",
    "group.",
    "heartbeat.",
    "isolation.level",
    "key.deserializer",
    "max.partition.fetch.bytes",
    "max.poll.",
    "offset.store.",
    "on_commit",
    "partition.assignment.strategy",
    "queued.",
    "session.timeout.ms",
    "value.deserializer",
)

_PRODUCER_DEFAULTS = {
    "compression.type": "lz4",
    # The next two decide how soon an absent broker or topic is reported.
    "message.timeout.ms": 30_000,
    "topic.metadata.propagation.max.ms": 2000,
}

_PRODUCER_REQUIRED = {
    "acks": "all",
    "enable.idempotence": True,
    "partitioner": "murmur2_random",
    "delivery.report.only.error": False,
    # librdkafka checks this before compressing. The broker alone should decide.
    "message.max.bytes": 1_000_000_000,
    # The outbox has its own limit, which lets one wrapper of any size through.
    "queue.buffering.max.kbytes": 2**31 - 1,
}

_PLAIN: dict[str, Any] = {"compression.type": "none"}
_STRONGEST: list[dict[str, Any]] = [
    {"compression.type": "zstd", "compression.level": 12},
    {"compression.type": "gzip", "compression.level": 9},
]


def for_order(config: Mapping[str, Any]) -> dict[str, Any]:
    """Only range, with all partitions moving at once, keeps a source and its own topic paired."""
    required = {"group.protocol": "classic", "partition.assignment.strategy": "range"}
    for key, value in required.items():
        if value not in str(config.get(key, value)).lower().replace(",", " ").split():
            raise ValueError(
                f"ordered needs {key}={value}, not {config[key]}, so that one consumer "
                "holds both a partition and its retries"
            )
    return {**config, **required}


def for_admin(config: Mapping[str, Any]) -> dict[str, Any]:
    shared = {key: value for key, value in config.items() if not key.startswith(_CONSUMER_ONLY)}
    return shared | {"allow.auto.create.topics": False}


def for_producers(config: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each is for when the broker has refused the codec of the one before."""
    shared = for_admin(config)
    shared.pop("request.required.acks", None)  # Another name for acks.
    # The last of two names for one property wins, so the application's come after the defaults.
    usual = _PRODUCER_DEFAULTS | shared | _PRODUCER_REQUIRED
    return [
        usual,
        {key: usual[key] for key in usual if not key.startswith("compression.")} | _PLAIN,
    ]


def for_large_wrappers(config: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The same, to send each wrapper by itself, and as small as it can be made."""
    alone = for_producers(config)[-1] | {"batch.num.messages": 1}
    return [alone | codec for codec in (*_STRONGEST, _PLAIN)]
