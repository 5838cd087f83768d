"""The installed Python wheel on the real broker: its manual's examples, and what is its alone."""

import json
import os
import re
import subprocess

import pytest

from support.broker import ROOT
from support.records import committed, create_topic, produce, read, wrapper_of
from support.waiting import wait_for

PYTHON = ROOT / "build/clients/python/venv/bin/python"
MANUAL = (ROOT / "docs/clients/python.md").read_text()
LOOP, ASYNC, BATCH, OWN_PRODUCER = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)

PREAMBLE = """
import os, sys, retryd
def run(handler, policy=retryd.TIERED, **config):
    config |= {"bootstrap.servers": os.environ["BROKERS"], "auto.offset.reset": "earliest"}
    topic = os.environ["TOPIC"]
    retrier = retryd.Retrier(topic, policy, prefix=topic)
    retryd.Consumer(config, [topic], handler, retrier).run()
"""


@pytest.fixture
def topic(brokers, name):
    return create_topic(brokers, name)


@pytest.fixture
def tier(brokers, name):
    return create_topic(brokers, f"{name}-act-00h01m")


@pytest.fixture
def program(brokers, name, tmp_path):
    """Starts Python source in a folder outside the checkout. Its output goes to the file `out`."""
    processes = []

    def start(source, prefix=""):
        (tmp_path / "program.py").write_text(source)
        environment = os.environ | {"BROKERS": brokers, "TOPIC": name, "PREFIX": prefix}
        with (tmp_path / "out").open("w") as out:
            command = [PYTHON, "-I", "program.py"]
            processes.append(
                subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=out, stderr=out)
            )
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()
        print((tmp_path / "out").read_text())


@pytest.mark.parametrize(
    ("source", "line"),
    [
        (LOOP, "saved order 7 on attempt 2"),
        (ASYNC, 'stored {"id": 7} on attempt 1'),
        (BATCH, 'saved {"id": 7} on attempt 1'),
        (OWN_PRODUCER, 'sent {"id": 7} on attempt 1'),
    ],
    ids=["loop", "async", "batch", "own producer"],
)
def test_the_manuals_example_retries(brokers, topic, service, program, tmp_path, source, line):
    produce(brokers, topic, [{"value": b'{"id": 7}'}])
    program(source, service.prefix)
    wait_for(lambda: line in (tmp_path / "out").read_text(), line)


@pytest.mark.parametrize(
    "config",
    [{}, {"partition.assignment.strategy": "cooperative-sticky"}, {"group.protocol": "consumer"}],
    ids=["eager", "cooperative", "consumer protocol"],
)
def test_an_exit_commits_up_to_the_interrupted_record(brokers, topic, tier, program, config):
    produce(brokers, topic, [{"value": value} for value in (b"ok", b"fail", b"exit", b"unread")])
    handler = """
def handle(message, _):
    if message.value() == b"exit":
        sys.exit(7)
    if message.value() == b"fail":
        message.set_value(b"changed")
        raise OSError
"""
    assert program(f"{PREAMBLE}{handler}run(handle, retryd.EXPONENTIAL, **{config})").wait(60) == 7
    assert committed(brokers, topic, topic).offset == 2
    assert [wrapper_of(record).original.value for record in read(brokers, tier)] == [b"fail"]


def test_a_deserializer_is_told_the_original_topic_on_a_retry(
    brokers, topic, service, program, tmp_path
):
    produce(brokers, topic, [{"value": b"payment"}])
    source = LOOP.replace("json.loads(value)", '{"id": context.topic}')
    program(source.replace('"billing"', f'"{topic}"'), service.prefix)
    line = f"saved order {topic} on attempt 2"
    wait_for(lambda: line in (tmp_path / "out").read_text(), line)


@pytest.mark.parametrize("body", ["pass", "yield"], ids=["coroutine", "async generator"])
def test_an_async_handler_is_refused_and_loses_nothing(brokers, topic, program, tmp_path, body):
    produce(brokers, topic, [{"value": b"payment"}])
    assert program(f"{PREAMBLE}async def handle(*_): {body}\nrun(handle)").wait(60) == 1
    assert "must finish before it returns" in (tmp_path / "out").read_text()
    assert committed(brokers, topic, topic).offset <= 0


ASYNC_PROGRAM = """
import asyncio, logging, os, signal, sys, retryd
signal.signal(signal.SIGINT, signal.default_int_handler)
logging.basicConfig(format="%(retryd_id)s %(message)s")
logging.root.handlers[0].addFilter(retryd.LogFilter())

async def decode(value, _):
    await asyncio.sleep(0)
    return value.decode()

async def handle(message, _):
    assert asyncio.get_running_loop() is running.get_loop()
    logging.warning("handling %s", message.value())
    if message.value() == "fail":
        raise OSError
    if message.value() == "inner":
        asyncio.current_task().cancel()
        await asyncio.sleep(600)
    if message.value() == "last":
        {ending}
        await asyncio.sleep(600)

async def on_event(event):
    print("event", event.kind, flush=True)

async def generate():
    yield

async def main():
    global running
    running, topic = asyncio.current_task(), os.environ["TOPIC"]
    config = {{"bootstrap.servers": os.environ["BROKERS"], "auto.offset.reset": "earliest"}}
    config["value.deserializer"] = decode
    retrier = retryd.Retrier(topic, prefix=topic)
    await retryd.AsyncConsumer(config, [topic], handle, retrier, on_event=on_event).run()

asyncio.run(main())
"""


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ("running.cancel()", "CancelledError"),
        ("signal.raise_signal(signal.SIGINT)", "KeyboardInterrupt"),
        ("sys.exit('enough')", "enough"),
        ("return generate()", "must finish before it returns"),
    ],
    ids=["cancelled", "interrupted", "exit", "async generator"],
)
def test_an_async_consumer_commits_up_to_the_unfinished_record(
    brokers, topic, tier, program, tmp_path, ending, words
):
    values = [b"ok", b"fail", b"inner", b"last", b"unread"]
    produce(brokers, topic, [{"value": value} for value in values])

    assert program(ASYNC_PROGRAM.format(ending=ending)).wait(60) != 0

    assert committed(brokers, topic, topic).offset == 3
    assert [wrapper_of(record).original.value for record in read(brokers, tier)] == values[1:3]
    out = (tmp_path / "out").read_text()
    assert words in out
    assert re.findall(rf"^{topic}:0:(\d):.* handling", out, re.MULTILINE) == ["0", "1", "2", "3"]
    assert sorted(re.findall(r"^event (\w+)", out, re.MULTILINE)) == ["handled"] + ["retried"] * 2


TRACED_PROGRAM = """
import asyncio, os, retryd
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export

trace.set_tracer_provider(provider := TracerProvider())
exporter = export.ConsoleSpanExporter(formatter=lambda span: span.to_json(None) + "\\n")
provider.add_span_processor(export.SimpleSpanProcessor(exporter))

async def handle(_, delivery):
    trace.get_current_span().set_attribute("is_current", True)
    if not delivery.attempt:
        raise OSError("secret")
    consumer.stop()

config = {"bootstrap.servers": os.environ["BROKERS"], "auto.offset.reset": "earliest"}
retrier = retryd.Retrier("traced", retryd.EXPONENTIAL, prefix=os.environ["PREFIX"])
consumer = retryd.AsyncConsumer(config, [os.environ["TOPIC"]], handle, retrier)
asyncio.run(consumer.run())
"""


def test_each_attempt_is_a_span_in_the_records_trace(brokers, topic, service, program, tmp_path):
    trace_id, parent_id = "4b" * 16, "7c" * 8
    headers = {"traceparent": f"00-{trace_id}-{parent_id}-01"}
    produce(brokers, topic, [{"value": b"payment", "headers": headers}])
    assert program(TRACED_PROGRAM, service.prefix).wait(60) == 0

    out = (tmp_path / "out").read_text()
    spans = [json.loads(line) for line in out.splitlines() if line.startswith("{")]
    assert {(span["name"], span["context"]["trace_id"], span["parent_id"]) for span in spans} == {
        (f"process {topic}", f"0x{trace_id}", f"0x{parent_id}")
    }
    first, second = (span["attributes"] for span in spans)
    assert (first["retryd.attempt"], first["retryd.waited_ms"]) == (0, 0)
    assert (first["error.type"], first["is_current"]) == ("OSError", True)
    assert (second["retryd.attempt"], "error.type" in second) == (1, False)
    assert second["retryd.waited_ms"] >= 500
    assert "secret" not in out


def test_a_header_name_that_is_not_utf8_stops_nothing(brokers, topic, tier, make_driver):
    headers = [b"-Ha=1", b"-H\xff=2", b"-H\xfe", b"-Hx-request-id=r1"]
    subprocess.run(["kcat", "-P", "-b", brokers, "-t", topic, *headers], input=b"x\n", check=True)

    make_driver("python", prefix=topic, policy=100, fail="always").wait("retried")

    wrapper = wrapper_of(read(brokers, tier)[0])
    assert [(header.name.decode(), header.value) for header in wrapper.original.headers] == [
        ("a", b"1"),
        ("\ufffd", b"2"),
        ("\ufffd", b""),
        ("x-request-id", b"r1"),
    ]


def test_reading_pauses_at_the_limit_and_resumes_where_it_was(brokers, topic, make_driver):
    values = [b"%d" % n for n in range(12_000)]
    produce(brokers, topic, [{"value": value} for value in values])
    driver = make_driver("python", prefix=topic, policy=100, fail="always")
    driver.wait("held", 2)
    assert len(driver.events("handled")) <= 10_000

    create_topic(brokers, f"{topic}-act-00h01m")
    driver.wait("retried", len(values))
    assert [event["value"] for event in driver.events("handled")] == values


def test_a_crash_under_latest_does_not_move_the_start(brokers, topic, make_driver):
    produce(brokers, topic, [{"value": b"history"}])
    options = {"group": topic, "prefix": topic, "policy": 100, "latest": True}
    crashing = make_driver("python", halt=True, **options)
    crashing.until(lambda: committed(brokers, topic, topic).offset == 1, "the start's commit")
    produce(brokers, topic, [{"value": b"halt"}])
    assert crashing.exit_status() == 137

    assert make_driver("python", **options).wait("handled")[0]["value"] == b"halt"


def test_a_missing_source_is_refused(name, make_driver):
    driver = make_driver("python", prefix=name, policy="exponential")
    assert driver.exit_status() == 1
    assert f"the topic {name} does not exist" in driver.log_text()
