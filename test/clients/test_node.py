"""The Node package as it is installed, and the parts of a Kafka client that it has of its own."""

import os
import re
import shutil
import signal
import subprocess
import threading

import pytest
from confluent_kafka import Producer

from support.broker import ROOT
from support.records import (
    admin,
    committed,
    create_topic,
    delete_topic,
    produce,
    read,
    wrapper_of,
)
from support.waiting import wait_for

pytestmark = pytest.mark.long

PATH = f"{ROOT}/build/clients/node/runtime/bin:{os.environ['PATH']}"
MANUAL = (ROOT / "docs/clients/node.md").read_text()
LOOP, OWN_LOOP = re.findall(r"```js\n(.*?)```", MANUAL, re.DOTALL)


def run(folder, *command):
    environment = os.environ | {"PATH": PATH, "npm_config_audit": "false"}
    done = subprocess.run(command, cwd=folder, env=environment, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def copy_sources(folder):
    built = shutil.ignore_patterns("dist", "node_modules")
    return shutil.copytree(ROOT / "clients/node", folder / "clients/node", ignore=built)


def tarball(folder):
    package = copy_sources(folder)
    (package / "node_modules").symlink_to(ROOT / "clients/node/node_modules")
    return package / run(package, "npm", "pack", "--silent")


def git_url(folder):
    copy_sources(folder)
    for name in ("package.json", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    run(folder, "git", "init")
    run(folder, "git", "add", ".")
    run(folder, "git", "-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "-mtest")
    return f"git+file://{folder}"


@pytest.mark.parametrize("source", [tarball, git_url])
def test_it_installs_with_its_types_and_the_manuals_examples_retry(
    brokers, name, service, tmp_path_factory, source
):
    app = tmp_path_factory.mktemp("app")
    (app / "package.json").write_text('{"type": "module"}')
    run(app, "npm", "install", source(tmp_path_factory.mktemp("source")))
    assert not (app / "node_modules/@opentelemetry").exists()
    assert run(app, "node", "-p", 'require("retryd").TIERED.delaysMs[0]') == "60000"
    (app / "loop.ts").write_text(LOOP)
    (app / "own.js").write_text(OWN_LOOP)
    tools = ROOT / "clients/node/node_modules"
    types = ["--types", "node", "--typeRoots", tools / "@types", "--skipLibCheck"]
    run(app, tools / ".bin/tsc", "--strict", "--noEmit", "--module", "nodenext", *types, "loop.ts")

    produce(brokers, create_topic(brokers, name), [{"value": b'{"id": 7}'}])
    environment = {"PATH": PATH, "BROKERS": brokers, "TOPIC": name, "PREFIX": service.prefix}
    for file, line in [
        ("loop.ts", "saved order 7 on attempt 2"),
        ("own.js", "booked on attempt 1"),
    ]:
        source = (app / file).read_text()
        (app / file).write_text(re.sub('"(billing|ledger)"', rf'"{name}-\1"', source))
        with (app / "out").open("w") as out:
            process = subprocess.Popen(["node", file], cwd=app, env=environment, stdout=out)
        try:
            wait_for(lambda line=line: line in (app / "out").read_text(), line, 120)
        finally:
            process.kill()
            process.wait()


def test_the_manuals_own_loop_hands_partitions_over(brokers, name, tmp_path):
    records = [{"value": b"", "partition": n % 2} for n in range(400)]
    produce(brokers, create_topic(brokers, name, partitions=2), records)
    # The first is slow, so that it has records of both partitions left at the rebalance.
    work = "await new Promise((done) => setTimeout(done, Number(process.argv[1])))"
    note = "console.log(`${message.partition}:${message.offset}`)"
    source = OWN_LOOP.replace('"ledger"', f'"{name}"').replace("if (delivery) console", "// ")
    source = source.replace('throw new Error("busy")', f"{work}, {note}")
    options = {
        "cwd": ROOT / "clients/node",
        "env": {"PATH": PATH, "BROKERS": brokers, "TOPIC": name},
    }
    processes, out = [], tmp_path / "out"

    def is_done():
        assert all(process.poll() is None for process in processes)
        return all(committed(brokers, name, name, n).offset == 200 for n in (0, 1))

    try:
        for delay_ms in ("40", "0"):
            with out.open("a") as file:
                command = ["node", "--input-type=module", "-e", source, delay_ms]
                processes.append(subprocess.Popen(command, stdout=file, **options))
            wait_for(out.read_text, "a record", 120)
        wait_for(is_done, "the commits", 120)
    finally:
        for process in processes:
            process.kill()
            process.wait()
    handled = out.read_text().split()
    assert len(set(handled)) == len(records)
    assert len(handled) < len(records) + 10


def test_it_reads_every_codec_and_no_aborted_record(brokers, name, make_driver):
    topic = create_topic(brokers, name, config={"message.timestamp.type": "LogAppendTime"})
    tier = create_topic(brokers, f"{name}-act-00h01m", partitions=7)
    wanted = []
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        wanted += [b"%s-%d " % (codec.encode(), n) * 5000 for n in range(5)]
        records = [
            {"key": value[:n], "value": value, "timestamp": 1} for n, value in enumerate(wanted)
        ]
        produce(brokers, topic, records[-5:], {"compression.type": codec})
    producer = Producer({"bootstrap.servers": brokers, "transactional.id": name})
    producer.init_transactions()
    for value in (b"aborted", b"committed", b"aborted again"):
        producer.begin_transaction()
        producer.produce(topic, value, b"k")
        producer.flush()
        (producer.abort_transaction if b"aborted" in value else producer.commit_transaction)()
    wanted.append(b"committed")

    driver = make_driver("node", prefix=name, policy=100, fail="always")
    end = len(wanted) + 5
    driver.until(lambda: committed(brokers, f"{name}-group", topic).offset == end, "the commit")
    events = driver.events("handled")
    assert [event["value"] for event in events] == wanted
    assert min(event["timestamp_ms"] for event in events) > 1

    # Each key goes where another client's murmur2 puts it.
    wrappers = read(brokers, tier)
    assert sorted(wrapper_of(record).original.value for record in wrappers) == sorted(wanted)
    twin = create_topic(brokers, f"{name}-twin", partitions=7)
    produce(brokers, twin, [{"key": record.key(), "value": b""} for record in wrappers])
    assert {(r.key(), r.partition()) for r in wrappers} == {
        (r.key(), r.partition()) for r in read(brokers, twin)
    }


def test_a_call_that_hangs_gives_its_partition_up(brokers, name, oracle, make_driver):
    produce(brokers, create_topic(brokers, name), [{"value": b"first"}, {"value": b"second"}])
    may_return = threading.Event()
    oracle.decide = lambda call: "ok" if call is not oracle.calls[0] or may_return.wait(120) else ""
    options = {"prefix": name, "policy": 100, "ask": oracle.address}
    stuck = make_driver("node", max_poll_ms=1000, **options)
    stuck.until(lambda: "maxCallMs" in stuck.log_text(), "it to leave")

    other = make_driver("node", **options)
    other.until(lambda: oracle.saved() == {"first", "second"}, "the other member to go on")
    other.stop()
    may_return.set()
    stuck.wait("ready", 2)
    stuck.stop()
    assert [call.value for call in oracle.calls] == ["first", "first", "second"]


def test_a_short_limit_on_calls_costs_no_place_in_a_rebalance(brokers, name, make_driver):
    create_topic(brokers, name, partitions=2)
    options = {"prefix": name, "policy": 100, "max_poll_ms": 100, "session_ms": 60_000}
    for _ in range(2):
        make_driver("node", **options).wait("ready")
    client = admin(brokers)
    [group] = client.describe_consumer_groups([f"{name}-group"]).values()
    assert len(group.result().members) == 2


def test_a_source_that_is_made_anew_and_larger_is_read_whole(brokers, name, service, make_driver):
    produce(brokers, create_topic(brokers, name), [{"key": b"k", "value": b"old"}])
    options = {"policy": 100, "fail": "below:1", "ordered": True, "session_ms": 60_000}
    driver = make_driver("node", prefix=service.prefix, **options)
    driver.wait_saved(b"old")

    driver.process.send_signal(signal.SIGSTOP)  # So that its next commit lands on the new topic.
    delete_topic(brokers, name)
    records = [{"key": b"k", "value": b"new-%d" % n, "partition": n % 2} for n in range(6)]
    produce(brokers, create_topic(brokers, name, partitions=2), records)
    driver.process.send_signal(signal.SIGCONT)
    driver.wait_saved(*(record["value"] for record in records))
