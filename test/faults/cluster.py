"""Three real Kafka brokers, each also a controller, and what an operator can do to them."""

import contextlib
import socket
import struct
import time

from confluent_kafka import (
    ElectionType,
    KafkaError,
    KafkaException,
    Producer,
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

from support.broker import ROOT, SHORT_LIVED, free_port
from support.commits import ask, commits
from support.waiting import wait_for

PATIENCE_S = 300
SEALED_BYTES = 100  # A batch with one empty record fits, and none of the traffic's does.
# Not by max.message.bytes, which retryd would mend. A follower that lags refuses the earlier
# records too, so the leader must be able to go on alone.
SEALED = {"internal.segment.bytes": str(SEALED_BYTES), "min.insync.replicas": "1"}
# A restarted broker can give a topic those settings of a deleted namesake that it lacks itself.
UNSEALED = {"internal.segment.bytes": str(1 << 30), "min.insync.replicas": "2"}
JAVA = (
    f"java -Xmx384m {' '.join(SHORT_LIVED)}"
    " -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -Dorg.slf4j.simpleLogger.showDateTime=true"
    " -Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS"
)
SETTINGS = """
process.roles=broker,controller
controller.listener.names=CONTROLLER
auto.create.topics.enable=false
auto.leader.rebalance.enable=false
default.replication.factor=3
min.insync.replicas=2
log.message.timestamp.type=LogAppendTime
log.index.size.max.bytes=1048576
log.cleaner.dedupe.buffer.size=8388608
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=1
transaction.state.log.num.partitions=1
transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=5000
replica.lag.time.max.ms=10000
replica.socket.timeout.ms=5000
num.network.threads=1
num.io.threads=2
"""


def eventually(action, what):
    """Like wait_for, and an error from Kafka counts as not yet."""
    last_error = None

    def attempt():
        nonlocal last_error
        try:
            return action() or time.sleep(0.2)
        except KafkaException as error:
            time.sleep(0.2)
            last_error = error
            return None

    try:
        return wait_for(attempt, what, PATIENCE_S)
    except AssertionError as error:
        raise error from last_error


def results(futures, harmless=None):
    """Waits for an admin call. One error code may count as success."""
    try:
        return {key: future.result() for key, future in futures.items()}
    except KafkaException as error:
        if error.args[0].code() != harmless:
            raise
        return dict.fromkeys(futures)


class Node:
    def __init__(self, number, folder, host):
        self.number = number
        self.folder = folder
        self.host = host
        self.port = free_port()
        self.address = f"{host.address}:{self.port}"
        self.controller = f"{host.address}:{free_port()}"
        self.properties = folder / "server.properties"
        self.process = None

    def java(self, *arguments):
        command = [*JAVA.split(), "-cp", ROOT / "build/kafka/libs/*"]
        with (self.folder / "broker.log").open("a") as log:
            self.process = self.host.start([*command, *arguments], log)

    def format(self, voters):
        self.folder.mkdir()
        self.properties.write_text(
            f"{SETTINGS}node.id={self.number}\ncontroller.quorum.voters={voters}\n"
            f"listeners=PLAINTEXT://{self.address},CONTROLLER://{self.controller}\n"
            f"log.dirs={self.folder / 'data'}\n"
        )
        self.java("kafka.tools.StorageTool", "format", "-t", "f" * 21 + "A", "-c", self.properties)

    def start(self):
        self.java("kafka.Kafka", self.properties)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Cluster:
    def __init__(self, folder, make_host):
        self.nodes = [Node(n, folder / f"broker{n}", make_host()) for n in (1, 2, 3)]
        self.brokers = ",".join(node.address for node in self.nodes)
        self.client = {
            "bootstrap.servers": self.brokers,
            "allow.auto.create.topics": False,
            "reconnect.backoff.max.ms": 1000,
            "socket.timeout.ms": 10000,
            "log_level": 0,
        }
        self.admin = AdminClient(self.client)

    def start(self):
        voters = ",".join(f"{node.number}@{node.controller}" for node in self.nodes)
        for node in self.nodes:
            node.format(voters)
        for node in self.nodes:
            assert node.process.wait() == 0, f"cannot format {node.folder}"
            node.start()
        self.wait_healthy()

    def kill(self):
        for node in self.nodes:
            node.kill()

    def wait_healthy(self):
        def is_healthy():
            for node in self.nodes:
                assert node.process.poll() is None, f"a broker exited; see {node.folder}"
                # The others take some seconds to notice that one was killed.
                with socket.socket() as probe:
                    if probe.connect_ex((node.host.address, node.port)) != 0:
                        return False
            found = self.admin.list_topics(timeout=2)
            return len(found.brokers) == 3 and all(
                len(partition.isrs) == 3
                for topic in found.topics.values()
                for partition in topic.partitions.values()
            )

        eventually(is_healthy, "three brokers with every replica in sync")

    def partitions(self, topic):
        def look():
            return self.admin.list_topics(topic, timeout=5).topics[topic].partitions

        return sorted(eventually(look, f"topic {topic}"))

    def create(self, topic, partitions):
        config = {"retention.ms": "-1", "max.message.bytes": str(2 << 20)} | UNSEALED
        new = [NewTopic(topic, partitions, 3, config=config)]
        eventually(
            lambda: results(self.admin.create_topics(new), KafkaError.TOPIC_ALREADY_EXISTS),
            f"{topic} to be created",
        )

    def delete(self, topic):
        # Not repeated after an error: a second try could hit the topic's successor.
        self.admin.delete_topics([topic], request_timeout=PATIENCE_S)[topic].result()

    def trim(self, topic, offsets):
        """Moves the start of the log, as retention does."""
        before = [TopicPartition(topic, *item) for item in offsets.items()]
        eventually(lambda: results(self.admin.delete_records(before)), f"{topic} to be trimmed")

    def configure(self, topic, settings):
        """Waits for the topic, if it is yet to be created."""
        entries = [
            ConfigEntry(*setting, incremental_operation=AlterConfigOpType.SET)
            for setting in settings.items()
        ]
        change = [ConfigResource("topic", topic, incremental_configs=entries)]
        eventually(lambda: results(self.admin.incremental_alter_configs(change)), "new settings")

    def seal(self, topic):
        """Makes a topic refuse the traffic. On return, all that it ever accepted can be read."""
        self.configure(topic, SEALED)
        producer = Producer(self.client | {"message.timeout.ms": 10000, "linger.ms": 0})
        partitions = self.partitions(topic)

        def is_answered(value, expected):
            codes = []
            for partition in partitions:
                producer.produce(
                    topic,
                    value,
                    partition=partition,
                    on_delivery=lambda error, _: codes.append(error and error.code()),
                )
            producer.flush()
            return set(codes) == {expected}

        eventually(
            lambda: is_answered(bytes(SEALED_BYTES), KafkaError.RECORD_LIST_TOO_LARGE), "seal"
        )
        eventually(lambda: is_answered(None, None), "a last, empty record")

    def ends(self, topic):
        latest = {TopicPartition(topic, p): OffsetSpec.latest() for p in self.partitions(topic)}
        found = eventually(lambda: results(self.admin.list_offsets(latest)), f"the end of {topic}")
        return {place.partition: answer.offset for place, answer in found.items()}

    def commits(self, group, topic):
        partitions = self.partitions(topic)

        def ask_all():
            for node in self.nodes:
                with contextlib.suppress(OSError):
                    if found := commits(node.address, group, topic, partitions):
                        return found
            return None

        return eventually(ask_all, f"{group}'s commits")

    def move_leaders(self, random):
        """Gives every partition, the group coordinator's too, a leader at random."""
        topics = eventually(lambda: self.admin.list_topics(timeout=5).topics, "the topics")

        # AlterPartitionReassignments, which librdkafka lacks. Its counts are one more than the
        # length, and a zero ends each structure.
        body = struct.pack(">hhihBiB", 45, 0, 1, -1, 0, 30000, len(topics) + 1)
        for name, topic in sorted(topics.items()):
            body += bytes([len(name) + 1]) + name.encode() + bytes([len(topic.partitions) + 1])
            for partition in topic.partitions:
                body += struct.pack(">iB3iB", partition, 4, *random.sample((1, 2, 3), 3), 0)
            body += b"\0"
        body += b"\0"
        ask(self.nodes[0].address, body)

        def leaders(found):
            return {(t, p.id): p.leader for t in found for p in found[t].partitions.values()}

        def have_moved():
            self.admin.elect_leaders(ElectionType.PREFERRED).result()
            return (
                leaders(topics).items() - leaders(self.admin.list_topics(timeout=5).topics).items()
            )

        eventually(have_moved, "leaders to move")
