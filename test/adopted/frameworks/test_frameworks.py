"""[adopt:NAME] on what Spring Cloud Stream, Quarkus, Watermill and a share group really write.

Each program here reads TOPIC as GROUP, sends its first record to DLT and prints the others.
"""

import os
import subprocess

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from support.api import Api
from support.broker import ROOT, Broker
from support.records import admin, create_topic, produce, read
from support.waiting import wait_for

BUILT = ROOT / "build/frameworks"
JAVA = ("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m")
TIMEOUT_S = 180
HEADERS = [("x-request-id", b"r-1")]
ROOT_CAUSE = "java.lang.IllegalStateException"


def java(folder, main):
    path = f"{BUILT}/{folder}/classes:{BUILT}/{folder}/dependency/*"
    return [*JAVA, "-cp", path, f"io.retryd.adopted.{main}"]


@pytest.fixture
def fail_and_replay(brokers, name, tmp_path, make_daemon):
    """Returns the dead letter as retryd lists it, and the record that its replay delivers."""
    processes = []
    output = tmp_path / "output"

    def wait_on_app(condition, what):
        def holds():
            assert processes[0].poll() is None, "the application has exited"
            return condition()

        return wait_for(holds, what, TIMEOUT_S)

    def run(command, dlt_config=None):
        topic = create_topic(brokers, name, partitions=2)
        dlt = create_topic(brokers, f"dlq.{name}", partitions=2, config=dlt_config)
        record = {"key": b"k", "value": b"order 7", "partition": 1, "headers": HEADERS}
        produce(brokers, topic, [record])
        names = {"BROKERS": brokers, "TOPIC": topic, "GROUP": f"{name}-group", "DLT": dlt}
        with output.open("w") as out:
            processes.append(
                subprocess.Popen(command, env=os.environ | names, stdout=out, stderr=out)
            )
        api = Api(make_daemon({"adopt:app": {"topics": dlt}}).start())

        [listed] = wait_on_app(lambda: api.items("/dead"), "the dead letter")
        letter = api.get("/dead/record", ref=listed["ref"])
        assert (letter["reason"], letter["topic"], letter["target"]) == ("EXHAUSTED", topic, topic)

        api.run_job("replay", filter={"ref": letter["ref"]})
        wait_on_app(lambda: "saved order 7\n" in output.read_text(), "the replay to be saved")
        [again] = [r for r in read(brokers, topic) if (r.partition(), r.offset()) != (1, 0)]
        return letter, again

    yield run
    for process in processes:
        process.kill()
        process.wait()
        print(output.read_text()[-8000:])


def origin(letter):
    return letter["original"]["partition"], letter["original"]["offset"], letter["group"]


def error(letter):
    [failure] = letter["failures"]
    return failure["type"], failure["message"]


def own_headers(record):
    return [(name, value) for name, value in record.headers() if not name.startswith("retryd-")]


def test_spring_cloud_stream(fail_and_replay):
    letter, again = fail_and_replay(java("cloud-stream", "CloudStreamApp"))

    assert origin(letter) == (1, 0, "")
    kind, message = error(letter)
    assert (kind, message.splitlines()[0]) == (ROOT_CAUSE, "no stock")
    assert (again.key(), again.partition(), own_headers(again)) == (b"k", 1, HEADERS)


def test_quarkus(fail_and_replay):
    letter, again = fail_and_replay([*JAVA, "-jar", BUILT / "quarkus/quarkus-app/quarkus-run.jar"])

    assert origin(letter) == (1, 0, "")
    assert error(letter) == (ROOT_CAUSE, "no stock\nnot saved")
    assert (again.key(), again.partition(), own_headers(again)) == (b"k", 1, HEADERS)


def test_watermill(fail_and_replay):
    letter, again = fail_and_replay([BUILT / "watermill"])

    assert origin(letter) == (None, None, "")
    assert error(letter) == ("", "no stock")
    # Its default marshaler writes no key, and adds an id.
    assert again.key() is None
    assert own_headers(again) == [("_watermill_message_uuid", b""), *HEADERS]


class TestShareGroup:
    @pytest.fixture
    def brokers(self, tmp_path):
        """Share groups have dead letters from Kafka 4.4, which is newer than the usual broker."""
        state = {"num.partitions": 1, "replication.factor": 1, "min.isr": 1}
        settings = {f"share.coordinator.state.topic.{key}": n for key, n in state.items()}
        jars = BUILT / "share-group/dependency"
        broker = Broker(tmp_path / "kafka", settings=settings, jars=jars).start()
        yield broker.address
        broker.kill()
        print(broker.log()[-8000:])

    def test_a_rejected_record(self, brokers, name, fail_and_replay):
        settings = {
            "share.auto.offset.reset": "earliest",
            "errors.deadletterqueue.topic.name": f"dlq.{name}",
            "errors.deadletterqueue.copy.record.enable": "true",
        }
        entries = [
            ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
            for key, value in settings.items()
        ]
        group = ConfigResource("group", f"{name}-group", incremental_configs=entries)
        client = admin(brokers)
        client.incremental_alter_configs([group])[group].result()

        letter, again = fail_and_replay(
            java("share-group", "ShareGroupApp"), {"errors.deadletterqueue.group.enable": "true"}
        )

        assert origin(letter) == (1, 0, f"{name}-group")
        assert error(letter) == ("", "Offset rejected by client.")
        # The broker copies no headers.
        assert (again.key(), again.partition(), own_headers(again)) == (b"k", 1, [])
