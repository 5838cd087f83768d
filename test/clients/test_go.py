"""The Go module on the real broker: its manual's examples, and what is its alone."""

import os
import random
import re
import shutil
import subprocess

import pytest

from support.broker import ROOT
from support.records import admin, committed, create_topic, delete_topic, produce, read, wrapper_of
from support.waiting import wait_for

MANUAL = (ROOT / "docs/clients/go.md").read_text()
(INSTALL,) = re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)
LOOP, BATCH, OWN_PRODUCER = re.findall(r"```go\n(.*?)```", MANUAL, re.DOTALL)


def build(source, folder):
    """Installs the module as the manual says, from a copy that has nothing else of the checkout."""
    shutil.copytree(ROOT / "clients/go", folder / "retryd/clients/go")
    app = folder / "app"
    app.mkdir()
    (app / "main.go").write_text(source)
    # With -race, as go.mk has already compiled the dependencies.
    script = f'go() {{ "$GO" "$@"; }}\ngo mod init app\n{INSTALL}go build -race'
    variables = {"GO": ROOT / "clients/go/go.sh", "RETRYD": folder / "retryd"}
    subprocess.run(["sh", "-ec", script], cwd=app, env=os.environ | variables, check=True)
    return app / "app"


@pytest.mark.parametrize(
    ("source", "group", "line"),
    [
        (LOOP, "billing", r"msg=saved order=7 attempt=2 retryd_id=\S+:billing request_id=req-1"),
        (BATCH, "ledger", "saved a batch of 1"),
        (OWN_PRODUCER, "mail", "sent on attempt 1"),
    ],
    ids=["loop", "batch", "own producer"],
)
def test_the_manuals_example_retries(brokers, name, service, tmp_path, source, group, line):
    # The group's name is made unique, since the broker may be shared.
    source = source.replace(f'Group: "{group}"', f'Group: "{name}.{group}"')
    line = line.replace(":billing", f":{name}.billing")
    program = build(source, tmp_path)
    create_topic(brokers, name)
    produce(brokers, name, [{"value": b'{"id": 7}', "headers": [("x-request-id", b"req-1")]}])

    log = tmp_path / "log"
    with log.open("w") as out:
        variables = {"BROKERS": brokers, "TOPIC": name, "PREFIX": service.prefix}
        process = subprocess.Popen([program], env=variables, stderr=out)
    try:
        wait_for(lambda: re.search(line, log.read_text()), "the retry to succeed")
        wait_for(lambda: committed(brokers, f"{name}.{group}", name).offset == 1, "the commit")
    finally:
        process.kill()
        process.wait()
        print(log.read_text())


def test_wrappers_are_partitioned_as_java_would(brokers, name, make_driver):
    tier = create_topic(brokers, f"{name}-act-00h01m", partitions=7)
    create_topic(brokers, name, partitions=7)
    produce(brokers, name, [{"key": b"k" * size, "value": b"v"} for size in range(40)])
    make_driver("go", prefix=name, policy="tiered", fail="always")

    for record in read(brokers, tier, 40):
        assert record.partition() == wrapper_of(record).original.partition


def test_what_repeats_far_apart_is_compressed_to_fit(brokers, name, make_driver):
    """franz-go's own zstd looks back only 64 KiB."""
    tier = create_topic(brokers, f"{name}-act-00h01m")
    value = random.Random(1).randbytes(100_000) * 20
    produce(brokers, create_topic(brokers, name), [{"value": value}], {"compression.type": "zstd"})
    make_driver("go", prefix=name, policy="tiered", fail="always").wait("retried")

    assert wrapper_of(read(brokers, tier, 1)[0]).original.value == value


def test_topics_that_are_deleted_and_created_again_are_taken_up(brokers, name, make_driver):
    """A franz-go client keeps to the topic's first id."""
    tier, own = create_topic(brokers, f"{name}-act-00h01m"), f"{name}.{name}-group.retry"
    produce(brokers, create_topic(brokers, name), [{"value": b"before"}])
    driver = make_driver("go", prefix=name, policy="exponential", fail="always")
    driver.wait("retried")

    delete_topic(brokers, tier)
    delete_topic(brokers, own)
    driver.until(lambda: "cannot read" in driver.log_text(), "the deletion to be noticed")
    create_topic(brokers, tier)
    client = admin(brokers)
    driver.until(lambda: own in client.list_topics(timeout=60).topics, "a new own topic")
    produce(brokers, own, [{"value": b"after"}])

    assert wrapper_of(read(brokers, tier, 1)[0]).original.value == b"after"


def test_an_oversized_wrapper_holds_only_its_own_partition(brokers, name, make_driver):
    """franz-go fails all that waits behind a refused batch, and has one limit for both sizes."""
    tier = create_topic(brokers, f"{name}-act-00h01m", config={"max.message.bytes": "2000000"})
    create_topic(brokers, name, partitions=2, config={"max.message.bytes": "4000000"})
    noise = random.Random(1).randbytes
    fitting = [noise(size) for size in (10, 1_500_000, 400_000, 10)]
    records = [{"partition": 0, "value": noise(3_000_000)}]
    produce(brokers, name, records + [{"partition": 1, "value": value} for value in fitting])
    driver = make_driver("go", prefix=name, policy="tiered", fail="always")

    wrapped = [wrapper_of(record).original.value for record in read(brokers, tier, len(fitting))]
    assert sorted(wrapped) == sorted(fitting)
    wait_for(lambda: "MESSAGE_TOO_LARGE" in driver.log_text(), "the reason")
    wait_for(lambda: committed(brokers, f"{name}-group", name, 1).offset == 4, "the commit")
    assert committed(brokers, f"{name}-group", name, 0).offset == 0
    driver.kill()  # A clean stop would wait ten seconds for the wrapper.
