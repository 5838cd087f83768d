"""What compressed records unpack to stays within the memory that the chart allows."""

import random
import re
import signal
from pathlib import Path

import pytest
import yaml

from support.api import Api
from support.broker import ROOT
from support.records import Reader, create_topic, produce
from support.retries import plain, wrapped
from support.waiting import wait_for

MIB = 1 << 20
LARGEST = random.Random(1).randbytes(100_000) * 335  # Just under max_unpacked_size.
ALONE = {"compression.type": "zstd", "batch.num.messages": 1}


def allowed_mib():
    values = (ROOT / "conf/helm/retryd/values.yaml").read_text()
    return int(re.search(r"limits: \{ memory: (\d+)Mi", values)[1])


def check_memory(daemon):
    status = yaml.safe_load(Path(f"/proc/{daemon.process.pid}/status").read_text().expandtabs())
    peak, now = (int(status[key].split()[0]) // 1024 for key in ("VmHWM", "VmRSS"))
    print(f"peak {peak} MiB, now {now} MiB")
    assert peak <= allowed_mib()


def backlog(daemon, write):
    """Has all of it on the topic before retryd reads any."""
    daemon.process.send_signal(signal.SIGSTOP)
    write()
    daemon.process.send_signal(signal.SIGCONT)


def expect(brokers, topic, count, value):
    with Reader(brokers, topic) as reader:
        assert all(record.value() == value for record in reader.wait(count, 300))


@pytest.mark.parametrize("size", [20_000_000, len(LARGEST)])
@pytest.mark.parametrize("targets", [1, 10])
def test_twenty_large_records_are_delivered(brokers, name, start_capped, size, targets):
    daemon, value = start_capped(), LARGEST[:size]
    topics = [create_topic(brokers, f"{name}-orders{number}") for number in range(targets)]
    records = (
        plain(topics[number % targets], value, delays="0") | {"partition": number % 2}
        for number in range(20)
    )
    backlog(daemon, lambda: produce(brokers, daemon.tiers[0], records, ALONE))
    for topic in topics:
        expect(brokers, topic, 20 // targets, value)
    check_memory(daemon)


def test_twenty_large_records_die_and_are_replayed(brokers, name, start_capped):
    daemon = start_capped()
    records = (wrapped(f"{name}-missing", LARGEST) for _ in range(20))
    backlog(daemon, lambda: produce(brokers, daemon.tiers[0], records, ALONE))
    api = Api(daemon)
    wait_for(lambda: len(api.items("/dead")) == 20, "the dead letters", 300)
    api.run_job("replay", all=True, target=create_topic(brokers, name))
    expect(brokers, name, 20, LARGEST)
    check_memory(daemon)


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_a_batch_larger_than_all_memory_is_a_dead_letter(brokers, name, start_capped, codec):
    daemon = start_capped()
    create_topic(brokers, name)
    together = {
        "compression.type": codec,
        "batch.size": 900 * MIB,
        "message.max.bytes": 900 * MIB,
        "linger.ms": 20_000,
    }
    produce(brokers, daemon.tiers[0], [wrapped(name, bytes(MIB))] * 600, together)
    produce(brokers, daemon.tiers[0], [wrapped(name, b"behind")])

    expect(brokers, name, 1, b"behind")
    (letter,) = wait_for(lambda: Api(daemon).items("/dead"), "the dead letter")
    assert "offsets 0 to 599" in letter["error"]
    check_memory(daemon)
