"""The installed C library on the real broker: its manual's examples, and what is its alone."""

import os
import re
import subprocess

import pytest

from support.broker import ROOT
from support.records import committed, create_topic, produce, read, wrapper_of
from support.waiting import wait_for

MANUAL = (ROOT / "docs/clients/c.md").read_text()
LOOP, REMIND, BATCH, OWN_PRODUCER = re.findall(r"```c\n(.*?)```", MANUAL, re.DOTALL)
PREFIX = "/opt/retryd"

# Fails the topic's first record with the manual's hand_over, and exits 0 on its delivery report.
AROUND_OWN_PRODUCER = r"""
#include <stdlib.h>
static int status = 1;
static void report(rd_kafka_t *producer, const rd_kafka_message_t *message, void *opaque)
{
    (void)producer, (void)opaque;
    *(int *)message->_private = message->err != 0;
}
int main(void)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "bootstrap.servers", getenv("BROKERS"), NULL, 0);
    rd_kafka_t *reader = rd_kafka_new(RD_KAFKA_CONSUMER, rd_kafka_conf_dup(conf), NULL, 0);
    rd_kafka_conf_set_dr_msg_cb(conf, report);
    rd_kafka_t *producer = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(reader, getenv("TOPIC"), NULL);
    rd_kafka_consume_start(topic, 0, 0);

    retryd_config *config = retryd_config_new("billing");
    retryd_config_set_prefix(config, getenv("PREFIX"));
    if (hand_over(producer, config, rd_kafka_consume(topic, 0, 60000), "503", &status, NULL) == 0)
        rd_kafka_flush(producer, 60000);
    _Exit(status);
}
"""

# Schedules a reminder with the manual's remind, and cancels it.
AROUND_REMIND = r"""
#include <stdlib.h>
int main(void)
{
    retryd_config *config = retryd_config_new("shop");
    retryd_config_set_kafka(config, "bootstrap.servers", getenv("BROKERS"));
    retryd_config_set_prefix(config, getenv("PREFIX"));
    retryd_publisher *publisher = retryd_publisher_new(config, NULL);
    return remind(publisher, "mail", "order-7", 4102444800000, NULL) ||
           retryd_cancel(publisher, "order-7", 30000, NULL);
}
"""

# Steps without a timeout, fails every record, and says between steps when its readiness changes.
STEPPER = r"""
#include <retryd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static int fail(retryd_record *record, void *opaque)
{
    (void)opaque;
    return retryd_fail(record, "T", NULL);
}
int main(void)
{
    const char *topic = getenv("TOPIC");
    retryd_config *config = retryd_config_new(topic);
    retryd_config_set_kafka(config, "bootstrap.servers", getenv("BROKERS"));
    retryd_config_set_kafka(config, "heartbeat.interval.ms", "500");
    retryd_config_set_prefix(config, getenv("PREFIX"));
    retryd_consumer *consumer = retryd_consumer_new(config, &topic, 1, fail, NULL, NULL);
    for (bool ready = false; retryd_consumer_step(consumer, 0, NULL) >= 0; usleep(10000)) {
        if (ready != retryd_consumer_is_ready(consumer))
            fputs((ready = !ready) ? "is ready\n" : "is rebalancing\n", stderr);
    }
    return 1;
}
"""


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def lib(tmp_path_factory):
    """The folder with the libraries, after an installation staged outside the checkout."""
    stage = tmp_path_factory.mktemp("stage")
    output("make", "-C", ROOT / "clients/c", "install", f"PREFIX={PREFIX}", f"DESTDIR={stage}")
    return stage / PREFIX.lstrip("/") / "lib"


@pytest.fixture
def topic(brokers, name):
    return create_topic(brokers, name)


@pytest.fixture
def program(brokers, name, lib, tmp_path):
    """Builds C source against the installation and starts it. Its output goes to the file `out`."""
    processes = []

    def start(source, prefix, static=False):
        (tmp_path / "program.c").write_text(source)
        staged = [f"--define-variable={part}dir={lib.parent / part}" for part in ("lib", "include")]
        query = ["pkg-config", *staged, "--cflags", "--libs", "retryd"]
        environment = os.environ | {"PKG_CONFIG_PATH": str(lib / "pkgconfig")}
        flags = output(*query, env=environment).split()
        if static:
            flags = [flag.replace("-lretryd", "-l:libretryd.a") for flag in flags]
            # pkg-config --static would ask for the libraries that librdkafka is built from too.
            described = (lib / "pkgconfig/retryd.pc").read_text()
            flags += described.partition("Libs.private:")[2].splitlines()[0].split()
        else:
            flags += [f"-Wl,-rpath,{lib}"]
        warnings = ["-Wall", "-Wextra", "-Werror"]
        output("cc", *warnings, "program.c", "-o", "program", *flags, cwd=tmp_path)

        environment |= {"BROKERS": brokers, "TOPIC": name, "PREFIX": prefix}
        with (tmp_path / "out").open("w") as out:
            processes.append(
                subprocess.Popen("./program", cwd=tmp_path, env=environment, stdout=out, stderr=out)
            )
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()
        print((tmp_path / "out").read_text())


def wait_for_line(process, folder, line):
    def is_there():
        assert process.poll() is None
        return line in (folder / "out").read_text()

    wait_for(is_there, line)


def test_the_libraries_export_the_header_and_nothing_else(lib):
    declarations = re.sub(r"/\*.*?\*/", "", (lib / "../include/retryd.h").read_text(), flags=re.S)
    declared = set(re.findall(r"^(?!typedef).*?\b(retryd_\w+)\(", declarations, re.MULTILINE))
    assert "retryd_consumer_new" in declared
    for options in (["-D", lib / "libretryd.so"], ["-g", lib / "libretryd.a"]):
        symbols = output("nm", "--defined-only", *options)
        assert set(re.findall(r"^\w+ \w (\S+)$", symbols, re.MULTILINE)) == declared

    needed = set(
        output("nm", "-D", "--undefined-only", lib / "libretryd.so").replace("@", " ").split()
    )
    assert not needed & {"abort", "exit", "_exit", "__assert_fail"}
    assert f"prefix={PREFIX}\n" in (lib / "pkgconfig/retryd.pc").read_text()


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
def test_the_manuals_loop_retries_and_stops_cleanly(
    brokers, topic, service, program, tmp_path, static
):
    produce(brokers, topic, [{"value": b"order", "headers": [("x-request-id", b"r7")]}])
    process = program(LOOP.replace('"billing"', f'"{topic}"'), service.prefix, static)
    wait_for_line(process, tmp_path, "saved 5 bytes on attempt 2, request r7")

    process.terminate()
    assert process.wait(60) == 0
    assert committed(brokers, topic, topic).offset == 1
    assert committed(brokers, topic, f"{topic}.{topic}.retry").offset == 2


@pytest.mark.parametrize("names_its_topic", [False, True], ids=["as printed", "names its topic"])
def test_the_manuals_batch_loop_retries_every_record_on_a_topic_that_it_reads(
    brokers, topic, service, program, tmp_path, names_its_topic
):
    produce(brokers, topic, [{"value": b"order"}] * 40)
    source, wanted = (
        BATCH.replace('"billing"', f'"{topic}"'),
        {topic: 40, f"{topic}.{topic}.retry": 40},
    )
    if names_its_topic:
        source = source.replace(
            'retryd_publisher_add_topics(publisher, getenv("TOPIC"), topics, &error));',
            'retryd_publisher_prepare(publisher, getenv("TOPIC"), &error));'
            'rd_kafka_topic_partition_list_add(topics, getenv("TOPIC"), RD_KAFKA_PARTITION_UA);',
        )
        wanted = {topic: 80}
    process = program(source, service.prefix)
    for offset in range(40):
        wait_for_line(process, tmp_path, f"saved {topic}:0:{offset}:")
    wait_for(lambda: {t: committed(brokers, topic, t).offset for t in wanted} == wanted, "commits")


def test_the_manuals_own_producer_publishes_the_wrapper(brokers, topic, program):
    tier = create_topic(brokers, f"{topic}-act-00h01m")
    produce(brokers, topic, [{"key": b"k", "value": b"order"}])
    assert program(OWN_PRODUCER + AROUND_OWN_PRODUCER, topic).wait(120) == 0

    [record] = read(brokers, tier)
    wrapper = wrapper_of(record)
    assert (record.key(), wrapper.original.value, wrapper.attempt) == (b"k", b"order", 1)
    assert [(f.type, f.message) for f in wrapper.failures] == [("http.Timeout", "503")]


def test_the_manuals_reminder_is_due_at_its_time_and_its_cancel_follows(brokers, name, program):
    tier = create_topic(brokers, f"{name}-act-00h01m")
    assert program(REMIND + AROUND_REMIND, name).wait(120) == 0

    scheduled, cancel = read(brokers, tier, 2)
    wrapper = wrapper_of(scheduled)
    assert (wrapper.schedule_id, wrapper.original.value) == ("order-7", b"order-7")
    assert scheduled.timestamp()[1] + wrapper.delay_ms == 4102444800000
    assert (cancel.key(), cancel.headers()) == (b"order-7", [("retryd-cancel", b"order-7")])


def test_steps_return_while_a_rebalance_waits_for_a_held_record(
    brokers, topic, program, make_driver, tmp_path
):
    produce(brokers, topic, [{"value": b"order"}])
    process = program(STEPPER, f"{topic}-absent")
    wait_for_line(process, tmp_path, "holding a partition")
    wait_for_line(process, tmp_path, "is ready")

    newcomer = make_driver("c", group=topic)
    wait_for_line(process, tmp_path, "will be read again from offset 0")
    newcomer.wait("ready")
    log = (tmp_path / "out").read_text()
    assert "holding a partition" in log[log.index("is rebalancing") : log.index("read again")]


def test_where_latest_started_is_kept_across_a_crash(brokers, topic, make_driver):
    produce(brokers, topic, [{"value": b"history"}])
    crashed = make_driver("c", latest=True, halt=True)
    crashed.wait("ready")
    produce(brokers, topic, [{"value": b"halt"}])
    assert crashed.exit_status() == 137

    successor = make_driver("c", latest=True)
    successor.wait_saved(b"halt")
    assert successor.saved() == {b"halt"}


def test_start_up_names_a_missing_source(name, make_driver):
    driver = make_driver("c")
    assert driver.exit_status() == 1
    assert f"{name}: Broker: Unknown topic" in driver.log_text()
