"""The installed Java jars on the real broker: the manual's examples, and what is Java's alone."""

import os
import re
import subprocess

import pytest

from support.broker import ROOT
from support.records import admin, committed, create_topic, produce, read, wrapper_of
from support.retries import wrapped
from support.waiting import wait_for

MANUAL = (ROOT / "docs/clients/java.md").read_text()
MOVING = (ROOT / "docs/moving-from-spring.md").read_text()
[DEPENDENCY] = re.findall(r"```xml\n(.*?)```", MANUAL, re.DOTALL)
EXAMPLES = {
    re.search(r"public class (\w+)", source)[1]: source
    for source in re.findall(r"```java\n(.*?)```", MANUAL + MOVING, re.DOTALL)
}
POM = """<project><modelVersion>4.0.0</modelVersion>{parent}
<groupId>example</groupId><artifactId>example</artifactId><version>1</version>
<dependencies>{dependencies}</dependencies></project>"""
[PROPERTIES] = re.findall(r"```properties\n(.*?)```", MANUAL, re.DOTALL)
BOOT = "<groupId>org.springframework.boot</groupId><artifactId>spring-boot-starter{}</artifactId>"
SPRING_KAFKA = "<groupId>org.springframework.kafka</groupId><artifactId>spring-kafka</artifactId>"
MICROMETER = "<groupId>io.micrometer</groupId><artifactId>micrometer-core</artifactId>"
OLDEST_KAFKA = """<dependency><groupId>org.apache.kafka</groupId>
<artifactId>kafka-clients</artifactId><version>3.7.2</version></dependency>"""
CLASSPATH = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
EXAMPLES["Meters"] = """
package shop;

import org.springframework.context.annotation.*;

@Configuration
public class Meters {
  @Bean
  io.micrometer.core.instrument.MeterRegistry registry() {
    var registry = new io.micrometer.core.instrument.simple.SimpleMeterRegistry();
    Runtime.getRuntime().addShutdownHook(new Thread(
        () -> System.out.println(registry.getMetersAsString())));
    return registry;
  }
}"""
EXAMPLES["Filtered"] = """
import java.util.Map;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.springframework.context.annotation.*;
import org.springframework.kafka.annotation.*;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;

@EnableKafka
public class Filtered {
  @Bean
  static ConcurrentKafkaListenerContainerFactory<String, String> kafkaListenerContainerFactory() {
    var factory = new ConcurrentKafkaListenerContainerFactory<String, String>();
    factory.setRecordFilterStrategy(new OtherGroupsRetries<>());
    factory.setConsumerFactory(new DefaultKafkaConsumerFactory<>(
        Map.of("bootstrap.servers", System.getenv("BROKERS"), "auto.offset.reset", "earliest"),
        new OtherGroupsRetries.Checking<>(OtherGroupsRetries.KEY, new StringDeserializer()),
        new OtherGroupsRetries.Checking<>(OtherGroupsRetries.VALUE, new StringDeserializer())));
    return factory;
  }

  @KafkaListener(topicPattern = "${TOPIC}.*", groupId = "${TOPIC}")
  void listen(org.apache.kafka.clients.consumer.ConsumerRecord<String, String> record) {
    System.out.println("saw " + record.topic() + "@" + record.offset() + ";");
  }

  public static void main(String[] args) {
    new AnnotationConfigApplicationContext(Filtered.class);
  }
}"""


class Application:
    """Examples from the manual, built in a folder outside the checkout."""

    def __init__(self, folder, environment):
        self.folder = folder
        self.name = environment["TOPIC"]
        self.environment = os.environ | environment | {"MAVEN_OPTS": " ".join(QUICK_START)}
        self.processes = {}
        self.classpath = None

    def build(self, classes, dependencies, parent=""):
        (self.folder / "pom.xml").write_text(POM.format(parent=parent, dependencies=dependencies))
        self._run("mvn", "--batch-mode", "--quiet", CLASSPATH, "-Dmdep.outputFile=classpath")
        self.compile(classes, (self.folder / "classpath").read_text())

    def compile(self, classes, jars):
        for each in classes:
            # A group's name is made unique, since tests share the broker.
            source = EXAMPLES[each].replace('groupId = "shop"', 'groupId = "${topic}"')
            source = re.sub(r'(builder\(|"group.id", )("\w+")', rf'\1\2 + "{self.name}"', source)
            (self.folder / f"{each}.java").write_text(source)
        self.classpath = f"classes:{jars}"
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


@pytest.mark.parametrize("kafka", ["", OLDEST_KAFKA], ids=["current", "oldest"])
def test_the_manuals_examples_retry(application, kafka):
    lines = {
        "Billing": "saved order-7 on attempt 2",
        "Batches": "packed order-7",
        "Pieces": "mailed order-7",
    }
    application.build(lines, DEPENDENCY + kafka)
    for main in lines:
        application.start(main)
    for main, line in lines.items():
        application.wait(main, line)


@pytest.mark.parametrize(
    ("version", "needs"),
    [("3.5.7", [BOOT.format(""), SPRING_KAFKA]), ("4.2.0", [BOOT.format("-kafka"), MICROMETER])],
    ids=["Boot 3 without Micrometer", "Boot 4"],
)
def test_the_manuals_starter_retries_a_listener_with_and_without_transactions(
    brokers, name, service, application, version, needs
):
    application.build(
        ["Shop", "Meters"] if MICROMETER in needs else ["Shop"],
        DEPENDENCY.replace("retryd-client", "retryd-spring-boot-starter")
        + "".join(f"<dependency>{each}</dependency>" for each in needs),
        f"<parent>{BOOT.format('-parent')}<version>{version}</version><relativePath/></parent>",
    )
    (application.folder / "application.properties").write_text(PROPERTIES)
    arguments = [
        f"--retryd.prefix={service.prefix}",
        f"--spring.kafka.bootstrap-servers={brokers}",
        "--spring.kafka.consumer.auto-offset-reset=earliest",
        "--logging.pattern.console=[%X{request_id}] %m%n",
    ]
    application.start("shop.Shop", *arguments)
    application.wait("shop.Shop", "[req-7] saved order-7 on call 3")
    wait_for(lambda: committed(brokers, name, f"{name}.{name}.retry").offset == 2, "the commit")
    application.processes["shop.Shop"].terminate()
    if MICROMETER in needs:
        for kind, count in {"handled": 1, "retried": 2, "dead": 0}.items():
            tags = f"group='{name}', kind='{kind}', topic='{name}'"
            application.wait("shop.Shop", f"retryd.client.events(COUNTER)[{tags}]; count={count}")
    application.processes["shop.Shop"].wait(120)

    produce(brokers, name, [{"value": b"order-8"}])
    transactional = f"--spring.kafka.producer.transaction-id-prefix={name}-"
    application.start("shop.Shop", transactional, *arguments)
    application.wait("shop.Shop", "saved order-8 on call 3")
    assert f"transactional.id = {name}-retryd-0" in application.output("shop.Shop")


def test_the_manuals_filter_skips_only_other_groups_real_retries(
    brokers, name, service, application
):
    theirs, ours = (wrapped(name, b"paid", key=b"k", group=group) for group in ("audit", name))
    for count, retry in enumerate((theirs, ours), 2):
        produce(brokers, f"{service.prefix}-act-00h01m", [retry])
        real = read(brokers, name, count)[1]
    copy = {"key": b"k", "value": b"paid", "headers": real.headers()}
    copy["timestamp"] = real.timestamp()[1]
    changes = [{part: other} for part in ("key", "value") for other in (b"other", None)]
    changes.append({"timestamp": copy["timestamp"] + 1})
    produce(brokers, name, [copy | change for change in changes])
    produce(brokers, create_topic(brokers, f"{name}-next"), [copy])

    jars = ROOT / "build/clients/java/drivers/dependency/*"
    application.compile(["OtherGroupsRetries", "Filtered"], jars)
    application.start("Filtered")
    application.wait("Filtered", f"saw {name}@7;")
    application.wait("Filtered", f"saw {name}-next@0;")
    seen = re.findall(rf"saw {name}@(\d);", application.output("Filtered"))
    assert seen == list("0234567")


@pytest.mark.parametrize("mode", [{"filter": "x"}, {"manual": True}], ids=["list", "poll result"])
def test_a_batch_listener_sees_the_original_topic_and_commits_the_own(
    brokers, name, service, make_driver, mode
):
    values = [b"x", b"a", b"b", b"c"]
    produce(brokers, create_topic(brokers, name), [{"value": value} for value in values])
    options = {"policy": "100,100", "fail": "below:2", "batch": True} | mode
    driver = make_driver("spring", group=name, prefix=service.prefix, **options)

    wanted = values[1:] if "filter" in mode else values
    own = f"{name}.{name}.retry"
    driver.until(lambda: committed(brokers, name, own).offset == 2 * len(wanted), "the commit")
    assert committed(brokers, name, name).offset == len(values)
    seen = [(e["value"], e["attempt"], e["record_topic"]) for e in driver.events("handled")]
    assert sorted(seen) == sorted((value, n, name) for value in wanted for n in range(3))


def test_a_pattern_has_own_topics_for_its_sources_and_none_for_other_groups(
    brokers, name, service, make_driver
):
    source, theirs = (create_topic(brokers, f"{name}-a{end}") for end in ("", ".audit.retry"))
    produce(brokers, source, [{"value": b"payment"}])
    skipped = wrapped(source, group="audit", target_topic=theirs)
    produce(brokers, f"{service.prefix}-act-00h01m", [skipped])
    late = create_topic(brokers, f"{name}-b.retry")  # Only its record shows it to be a source.
    produce(brokers, late, [{"value": b"refund"}])
    options = {"group": name, "policy": 100, "fail": "below:1"}
    driver = make_driver(
        "java", prefix=service.prefix, pattern=f"^{name}-(a.*|b.retry)$", **options
    )

    driver.wait_saved(b"payment", b"refund")
    driver.wait("skipped")
    topics = admin(brokers).list_topics(timeout=60).topics
    own = {topic for topic in topics if topic.endswith(f".{name}.retry")}
    assert own == {f"{source}.{name}.retry", f"{late}.{name}.retry"}


def test_assigned_partitions_bring_the_own_topic_if_they_are_all(
    brokers, name, service, make_driver
):
    values = [b"%d" % n for n in range(8)]
    create_topic(brokers, name, partitions=2)
    produce(brokers, name, [{"key": value, "value": value} for value in values])
    options = {"prefix": service.prefix, "policy": 100, "fail": "below:1"}

    refused = make_driver("java", assign="0", **options)
    assert refused.exit_status() == 1
    assert "only some partitions" in refused.log_text()
    make_driver("java", assign="0,1", **options).wait_saved(*values)


def test_a_listener_waits_for_its_topic_and_then_creates_the_own(
    brokers, name, service, make_driver
):
    driver = make_driver("spring", prefix=service.prefix, policy=100, fail="below:1")
    driver.until(lambda: "does not exist yet" in driver.log_text(), "the warning")
    produce(brokers, create_topic(brokers, name), [{"value": b"payment"}])
    driver.wait_saved(b"payment")


@pytest.mark.parametrize("acks", [{}, {"manual": True}], ids=["container acks", "manual acks"])
def test_a_batch_listener_sees_each_record_once_and_only_failures_are_wrapped(
    brokers, name, make_driver, acks
):
    tier, dlq = (create_topic(brokers, f"{name}-{end}") for end in ("act-00h01m", "dlq"))
    values = [b"after:1", b"a", b"after:2", b"b", b"undecodable", b"fatal", b"c", b"after:3", None]
    produce(brokers, create_topic(brokers, name), [{"value": value} for value in values])

    driver = make_driver("spring", group=name, prefix=name, policy=100, batch=True, **acks)
    driver.until(lambda: committed(brokers, name, name).offset == len(values), "the last commit")

    def wrappers(topic):
        return [wrapper_of(record) for record in read(brokers, topic)]

    values.remove(b"undecodable")
    assert [event["value"] for event in driver.events("handled")] == values
    assert [wrapper.delay_ms for wrapper in wrappers(tier)] == [1, 2, 3]
    assert [(each.original.value, each.failures[0].type) for each in wrappers(dlq)] == [
        (b"undecodable", "org.apache.kafka.common.errors.SerializationException"),
        (b"fatal", "io.retryd.NeverRetryException"),
    ]
    assert not any(each.original.headers for each in wrappers(dlq))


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
