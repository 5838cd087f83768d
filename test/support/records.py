"""Creating topics, and writing and reading records, as an ordinary Kafka client does."""

import base64
import time
import uuid

import retry_pb2
from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
    OffsetSpec,
)

from support.commits import commits
from support.waiting import wait_for

TIMEOUT_S = 60


def admin(brokers):
    return AdminClient({"bootstrap.servers": brokers, "allow.auto.create.topics": False})


def partitions_of(client, topic):
    return list(client.list_topics(topic, timeout=TIMEOUT_S).topics[topic].partitions)


def has_leaders(client, topic):
    """Whether the topic exists and each of its partitions answers."""
    wanted = {TopicPartition(topic, p): OffsetSpec.latest() for p in partitions_of(client, topic)}
    answers = client.list_offsets(wanted, request_timeout=TIMEOUT_S).values() if wanted else []
    return bool(answers) and not any(answer.exception() for answer in answers)


def create_topic(brokers, topic, partitions=1, config=None):
    client = admin(brokers)
    client.create_topics([NewTopic(topic, partitions, 1, config=config or {})])[topic].result()
    wait_for(lambda: has_leaders(client, topic), f"{topic} to appear")
    return topic


def id_of(client, topic):
    """The id that the broker has for a topic, or None."""
    try:
        return str(client.describe_topics(TopicCollection([topic]))[topic].result().topic_id)
    except KafkaException as error:
        if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise
        return None


def delete_topic(brokers, topic):
    """The controller answers first, and the broker takes records until it has heard too."""
    client = admin(brokers)
    deleted = wait_for(lambda: id_of(client, topic), f"{topic} to appear")
    client.delete_topics([topic])[topic].result()
    wait_for(lambda: id_of(client, topic) != deleted, f"{topic} to go")


def settings_of(brokers, topic):
    client = admin(brokers)
    [described] = client.describe_configs([ConfigResource("topic", topic)]).values()
    return {key: entry.value for key, entry in described.result().items()}


def alter_topic(brokers, name, key, value):
    entry = ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
    topic = ConfigResource("topic", name, incremental_configs=[entry])
    client = admin(brokers)
    client.incremental_alter_configs([topic])[topic].result()


def produce(brokers, topic, records, settings=None):
    """Sends records, each a dict of Producer.produce's arguments, and waits for the broker."""
    errors = []
    producer = Producer(
        {
            "bootstrap.servers": brokers,
            "enable.idempotence": True,
            "partitioner": "murmur2_random",
            "message.max.bytes": 1 << 26,
            "batch.size": 1 << 19,
            "queue.buffering.max.messages": 1 << 21,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: errors.append(error),
        }
        | (settings or {})
    )
    partitions_of(producer, topic)  # Spares the first record a second's wait for metadata.
    for record in records:
        producer.produce(topic, **record)
    assert producer.flush(TIMEOUT_S * 3) == 0
    assert not errors, errors[0]


class Reader:
    """Follows every partition of a topic from its beginning, outside any group."""

    def __init__(self, brokers, topic):
        self.topic = topic
        self.records = []
        self.consumer = Consumer(
            {
                "bootstrap.servers": brokers,
                "group.id": uuid.uuid4().hex,
                "enable.auto.commit": False,
                "auto.offset.reset": "earliest",
                "fetch.wait.max.ms": 50,
                "fetch.queue.backoff.ms": 10,
            }
        )
        self.partitions = wait_for(lambda: partitions_of(self.consumer, topic), f"topic {topic}")
        self.consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in self.partitions])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.consumer.close()

    def poll(self):
        """Returns the records that are new, and keeps them in self.records."""
        batch = [record for record in self.consumer.consume(1000, 0.05) if not record.error()]
        self.records += batch
        return batch

    def wait(self, count, timeout_s=TIMEOUT_S):
        """Returns all records read, once there are at least count."""
        deadline = time.monotonic() + timeout_s
        while len(self.records) < count:
            assert time.monotonic() < deadline, f"{self.topic}: {len(self.records)} of {count}"
            self.poll()
        return self.records

    def everything(self):
        """Returns all that the topic holds now. It must have no transactions or compaction."""
        marks = [
            self.consumer.get_watermark_offsets(TopicPartition(self.topic, p), TIMEOUT_S)
            for p in self.partitions
        ]
        return self.wait(sum(high - low for low, high in marks))


def read(brokers, topic, count=0, timeout_s=TIMEOUT_S):
    """Waits for at least count records, then returns all that the topic holds."""
    with Reader(brokers, topic) as reader:
        reader.wait(count, timeout_s)
        return reader.everything()


def committed(brokers, group, topic, partition=0):
    """A group's commit, with its offset (-1 if there is none) and metadata."""
    return wait_for(lambda: commits(brokers, group, topic, [partition]), "commits")[partition]


def header(record, name):
    """The last value of a header, as text, or None."""
    value = dict(record.headers() or []).get(name)
    return None if value is None else value.decode()


def state_of(record):
    return retry_pb2.RetryWrapper.FromString(base64.b64decode(header(record, "retryd-state")))


def wrapper_of(record):
    return retry_pb2.RetryWrapper.FromString(record.value())
