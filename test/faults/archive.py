"""A copy of the topics in files, so that what a fault deletes can still be checked."""

import collections
import pickle
import time
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from faults.cluster import PATIENCE_S


class Record(NamedTuple):
    topic: str
    partition: int
    at_ms: int  # By the broker's clock.
    key: bytes | None
    value: bytes | None
    headers: list


class Archive:
    def __init__(self, folder, cluster):
        self.folder = folder
        self.cluster = cluster
        self.positions = collections.defaultdict(dict)
        folder.mkdir()

    def save(self, topic):
        """Adds the committed records that are new, at least up to the topic's present end."""
        settings = {"group.id": "archive", "enable.auto.commit": False, "fetch.wait.max.ms": 20}
        settings |= {"enable.partition.eof": True, "auto.offset.reset": "error"}
        consumer = Consumer(self.cluster.client | settings | {"fetch.queue.backoff.ms": 10})
        positions, unread = self.positions[topic], self.cluster.ends(topic)
        consumer.assign(
            [TopicPartition(topic, p, positions.get(p, OFFSET_BEGINNING)) for p in unread]
        )
        deadline = time.monotonic() + PATIENCE_S
        with (self.folder / topic).open("ab") as file:
            while unread:
                assert time.monotonic() < deadline, f"cannot read {topic} to its end"
                batch = []
                for item in consumer.consume(10000, 0.05):
                    partition = item.partition()
                    if not item.error():
                        content = (item.key(), item.value(), item.headers() or [])
                        batch.append((topic, partition, item.timestamp()[1], *content))
                        positions[partition] = item.offset() + 1
                    elif item.error().code() == KafkaError._PARTITION_EOF:
                        positions[partition] = item.offset()
                        if item.offset() >= unread.get(partition, 0):
                            unread.pop(partition, None)
                if batch:
                    deadline = time.monotonic() + PATIENCE_S
                    pickle.dump(batch, file)
        consumer.close()

    def save_for_good(self, topic):
        """Seals a topic that is about to be deleted, and saves the last of it."""
        self.save(topic)
        self.cluster.seal(topic)
        self.save(topic)
        del self.positions[topic]


def load(folder, topics):
    for topic in topics:
        with (folder / topic).open("rb") as file:
            while file.peek(1):
                yield from map(Record._make, pickle.load(file))
