"""The installed Java jars on the real broker: the manual's examples, and what is Java's alone."""

import os
import re
import subprocess

import pytest

from support.broker import ROOT
from support.records import committed, create_topic, produce, read, wrapper_of
from support.waiting import wait_for

MANUAL = (ROOT / "docs/clients/java.md").read_text()
[DEPENDENCY] = re.findall(r"```xml\n(.*?)```", MANUAL, re.DOTALL)
EXAMPLES = {
    re.search(r"public class (\w+)", source)[1]: source
    for source in re.findall(r"```java\n(.*?)```", MANUAL, re.DOTALL)
}
POM = """<project><modelVersion>4.0.0</modelVersion>{parent}
<groupId>example</groupId><artifactId>example</artifactId><version>1</version>
<dependencies>{dependencies}</dependencies></project>"""
BOOT = "<groupId>org.springframework.boot</groupId><artifactId>spring-boot-starter-{}</artifactId>"
CLASSPATH = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


class Application:
    """Examples from the manual, built in a folder outside the checkout."""

    def __init__(self, folder, environment):
        self.folder = folder
        self.environment = os.environ | environment | {"MAVEN_OPTS": " ".join(QUICK_START)}
        self.processes = {}
        self.classpath = None

    def build(self, classes, dependencies, parent=""):
        (self.folder / "pom.xml").write_text(POM.format(parent=parent, dependencies=dependencies))
        for each in classes:
            (self.folder / f"{each}.java").write_text(EXAMPLES[each])
        self._run("mvn", "--batch-mode", "--quiet", CLASSPATH, "-Dmdep.outputFile=classpath")
        self.classpath = "classes:" + (self.folder / "classpath").read_text()
        self._run("javac", "-cp", self.classpath, "-d", "classes", *(f"{c}.java" for c in classes))

    def _run(self, *command):
        subprocess.run(command, cwd=self.folder, env=self.environment, check=True)

    def start(self, main, *arguments):
        command = ["java", *QUICK_START, "-cp", self.classpath, main, *arguments]
        with (self.folder / f"{main}.out").open("w") as out:
            self.processes[main] = subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdout=out, stderr=out
            )

    def output(self, main):
        return (self.folder / f"{main}.out").read_text()

    def wait(self, main, text):
        process = self.processes[main]
        wait_for(lambda: text in self.output(main) or process.poll() is not None, text, 120)
        assert text in self.output(main)


@pytest.fixture
def application(brokers, name, service, tmp_path):
    """Its topic holds one order."""
    order = {"value": b"order-7", "headers": [("x-request-id", b"req-7")]}
    produce(brokers, create_topic(brokers, name), [order])
    built = Application(tmp_path, {"BROKERS": brokers, "TOPIC": name, "PREFIX": service.prefix})
    yield built
    for main, process in built.processes.items():
        process.kill()
        process.wait()
        print(built.output(main)[-4000:])


def test_the_manuals_examples_retry(application):
    lines = {
        "Billing": "saved order-7 on attempt 2",
        "Batches": "packed order-7",
        "Pieces": "mailed order-7",
    }
    application.build(lines, DEPENDENCY)
    for main in lines:
        application.start(main)
    for main, line in lines.items():
        application.wait(main, line)


def test_one_bean_retries_a_boot_listener_with_the_request_id_in_its_log(brokers, application):
    application.build(
        ["Shop"],
        DEPENDENCY.replace("retryd-client", "retryd-spring")
        + f"<dependency>{BOOT.format('kafka')}</dependency>",
        f"<parent>{BOOT.format('parent')}<version>4.2.0</version><relativePath/></parent>",
    )
    application.start(
        "shop.Shop",
        f"--spring.kafka.bootstrap-servers={brokers}",
        "--spring.kafka.consumer.auto-offset-reset=earliest",
        "--logging.pattern.console=[%X{request_id}] %m%n",
    )
    application.wait("shop.Shop", "[req-7] saved order-7 on call 3")


@pytest.mark.parametrize("acks", [{}, {"manual": True}], ids=["container acks", "manual acks"])
def test_a_batch_listener_sees_each_record_once_and_only_failures_are_wrapped(
    brokers, name, make_driver, acks
):
    tier, dlq = (create_topic(brokers, f"{name}-{end}") for end in ("act-00h01m", "dlq"))
    values = [b"after:1", b"a", b"after:2", b"b", b"undecodable", b"fatal", b"c", b"after:3", None]
    produce(brokers, create_topic(brokers, name), [{"value": value} for value in values])

    driver = make_driver("spring", group=name, prefix=name, policy=100, batch=True, **acks)
    driver.until(lambda: committed(brokers, name, name).offset == len(values), "the last commit")

    def wrapped(topic):
        return [wrapper_of(record) for record in read(brokers, topic)]

    values.remove(b"undecodable")
    assert [event["value"] for event in driver.events("handled")] == values
    assert [wrapper.delay_ms for wrapper in wrapped(tier)] == [1, 2, 3]
    assert [(each.original.value, each.failures[0].type) for each in wrapped(dlq)] == [
        (b"undecodable", "org.apache.kafka.common.errors.SerializationException"),
        (b"fatal", "io.retryd.NeverRetryException"),
    ]
    assert not any(each.original.headers for each in wrapped(dlq))


@pytest.mark.parametrize("language", ["java", "spring"])
def test_the_consumer_protocol_retries_and_commits(brokers, name, service, make_driver, language):
    create_topic(brokers, name)
    options = {"policy": 100, "destination": "own", "fail": "below:1", "latest": True}
    driver = make_driver(
        language, group=name, prefix=service.prefix, protocol="consumer", **options
    )
    driver.until(lambda: committed(brokers, name, name).offset == 0, "the start's commit")
    produce(brokers, name, [{"value": b"payment"}])
    driver.wait_saved(b"payment")
    driver.stop()

    assert [committed(brokers, name, t).offset for t in (name, f"{name}.{name}.retry")] == [1, 1]
