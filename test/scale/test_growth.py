"""Ten times the work costs no more than ten times the CPU, and far less than that in memory.

Each test runs a usual load and the tenfold one. All records wait in the store at once, and are then
released. Only the two runs' ratio is judged.
"""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
from confluent_kafka.admin import NewTopic

from support.records import admin, produce
from support.usage import cpu_seconds, peak_mib

CPU_RATIO_MAX = 13  # Ten, with room for the noise between two runs.
TIMEOUT_S = 600
SCRAPE_S = 5  # Seldom, since answering is part of the cost.
CHUNK_BYTES = 32 << 20


@dataclass
class Load:
    records: int
    record_bytes: int = 1024
    targets: int = 1
    partitions: int = 6  # Of each of the four retry topics.

    def value(self, number):
        return (b"%08d" % number) * (self.record_bytes // 8)


def wait_until_waiting(daemon, count):
    for _ in range(TIMEOUT_S // SCRAPE_S):
        if daemon.metric("retryd_pending") == count:
            return
        time.sleep(SCRAPE_S)
    raise AssertionError(f"{daemon.metric('retryd_pending')} records wait, not {count}")


def change_pauses(daemon, method, targets):
    # Side by side, or the run would mostly measure how long retryd stands idle.
    with ThreadPoolExecutor(50) as pool:
        answers = pool.map(lambda topic: daemon.request(method, f"/api/v1/pauses/{topic}"), targets)
        assert {status for status, _ in answers} == {200}


def send(brokers, daemon, load, targets):
    chunk = max(min(CHUNK_BYTES // load.record_bytes, load.records // 4), 1)
    for turn, first in enumerate(range(0, load.records, chunk)):
        records = (
            {
                "value": load.value(number),
                "partition": number // len(targets) % load.partitions,
                "headers": {"retryd-target": targets[number % len(targets)], "retryd-delays": "1s"},
            }
            for number in range(first, min(first + chunk, load.records))
        )
        produce(brokers, daemon.tiers[turn % 4], records)


def check_delivered(brokers, load, targets):
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": uuid.uuid4().hex})
    consumer.assign([TopicPartition(target, 0, OFFSET_BEGINNING) for target in targets])
    missing = set(range(load.records))
    deadline = time.monotonic() + TIMEOUT_S
    while missing and time.monotonic() < deadline:
        for record in consumer.consume(1000, 0.1):
            number = int(record.value()[:8])
            assert record.value() == load.value(number)
            missing.remove(number)
    consumer.close()
    assert not missing


def run(brokers, start_capped, load):
    largest = max(load.record_bytes + 1024, 1 << 20)
    daemon = start_capped(
        {"retry": {"partitions": load.partitions, "max_record_size": f"{largest}B"}}
    )
    targets = [f"{daemon.prefix}-target-{number}" for number in range(load.targets)]
    client = admin(brokers)
    wanted = [NewTopic(t, 1, 1, config={"max.message.bytes": 2 * largest}) for t in targets]
    for creation in client.create_topics(wanted, request_timeout=120).values():
        creation.result()

    cpu_before_s = cpu_seconds(daemon.process)
    change_pauses(daemon, "PUT", targets)
    send(brokers, daemon, load, targets)
    wait_until_waiting(daemon, load.records)
    change_pauses(daemon, "DELETE", targets)
    wait_until_waiting(daemon, 0)
    cpu_s, rss_mib = cpu_seconds(daemon.process) - cpu_before_s, peak_mib(daemon.process)
    daemon.stop()

    check_delivered(brokers, load, targets)
    print(f"\n{load}: {cpu_s:.3f} s of CPU, {rss_mib:.0f} MiB at the peak", end="")
    return cpu_s, rss_mib


@pytest.mark.parametrize(
    ("usual", "grows", "memory_ratio_max"),
    [
        pytest.param(Load(50_000), ["records"], 1.5, id="backlog"),
        pytest.param(Load(5_000, record_bytes=10_240), ["record_bytes"], 2, id="record size"),
        pytest.param(Load(40, record_bytes=1 << 20), ["record_bytes"], 10, id="largest record"),
        pytest.param(Load(20_000, targets=50), ["records", "targets"], 3, id="topics"),
        pytest.param(Load(20_000), ["records", "partitions"], 3, id="partitions"),
    ],
)
def test_cost_grows_no_faster_than_the_work(brokers, start_capped, usual, grows, memory_ratio_max):
    tenfold = replace(usual, **{field: 10 * getattr(usual, field) for field in grows})
    small, large = (run(brokers, start_capped, load) for load in (usual, tenfold))
    cpu_ratio, memory_ratio = large[0] / small[0], large[1] / small[1]
    print(f"\nratios: CPU {cpu_ratio:.1f}, peak memory {memory_ratio:.1f}")
    assert cpu_ratio <= CPU_RATIO_MAX
    assert memory_ratio <= memory_ratio_max
