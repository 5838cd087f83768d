"""A SIGKILL or a deleted database loses nothing, and repeats little."""

import random

import pytest

from support.records import Reader, admin, create_topic, header, produce, read
from support.retries import HOUR_MS, theirs, time_ms, values, wrapped, wrapper
from support.scene import wait_told
from support.waiting import wait_for

COUNT = 100_000
DELAYS_MS = (0, 500, 1000, 2000, 4000, 8000)
NOISE = random.Random(3).randbytes(1 << 20)


def payload(n):
    """The key, value and headers of record n. Most are small, and one in 5,000 is 100 to 500 kB."""
    size = 100_000 + 4 * n if n % 5000 == 0 else n * 7919 % (2048 if n % 4 == 0 else 200)
    key = b"key-%d" % (n % 1000) if n % 10 else None
    return key, NOISE[n : n + size] if n % 97 else None, [("n", b"%d" % n)][: n % 3]


def delay_ms(n):
    return DELAYS_MS[n * 31 % 101 % len(DELAYS_MS)]


def send(brokers, daemon, target, numbers):
    def record(n):
        key, value, headers = payload(n)
        fields = {"headers": headers, "partition": n % 3, "id": str(n), "delay_ms": delay_ms(n)}
        return {"key": key, "value": wrapper(target, value, key=key, **fields).SerializeToString()}

    for index, tier in enumerate(daemon.tiers):
        produce(brokers, tier, (record(n) | {"headers": {"n": str(n)}} for n in numbers[index::4]))


def kill_in_mid_flow(brokers, daemon, target, numbers):
    """The last records are sent once it has caught up: what it reads too late never waits."""
    send(brokers, daemon, target, numbers[:-4000])
    wait_for(lambda: daemon.metric("retryd_released_total") > 1000, "releases", 300)
    wait_for(lambda: daemon.metric("retryd_unread_records") == 0, "intake to catch up", 300)
    send(brokers, daemon, target, numbers[-4000:])
    wait_for(lambda: daemon.metric("retryd_pending") > 0, "records to wait")
    daemon.kill()
    assert len({header(record, "retryd-id") for record in read(brokers, target)}) < numbers.stop


def test_100000_records_return_intact_and_none_early_past_a_sigkill_and_a_deleted_database(
    brokers, daemon, name
):
    create_topic(brokers, name, partitions=3, config={"message.timestamp.type": "LogAppendTime"})
    kill_in_mid_flow(brokers, daemon, name, range(35_000))
    daemon.start()
    kill_in_mid_flow(brokers, daemon, name, range(35_000, 70_000))
    daemon.delete_store()
    send(brokers, daemon, name, range(70_000, COUNT))
    daemon.start()

    seen = set()
    with Reader(brokers, name) as reader:
        while len(seen) < COUNT:
            known = len(reader.records)
            seen.update(header(r, "retryd-id") for r in reader.wait(known + 1, 180)[known:])
        wait_for(lambda: daemon.metric("retryd_pending") == 0, "the store to empty")
        back = reader.everything()

    sent_ms = {int(header(r, "n")): time_ms(r) for t in daemon.tiers for r in read(brokers, t)}
    assert len(sent_ms) == COUNT
    for record in back:
        n = int(header(record, "retryd-id"))
        assert (record.key(), record.value(), theirs(record)) == payload(n)
        assert record.partition() == n % 3
        assert time_ms(record) >= sent_ms[n] + delay_ms(n)
    assert read(brokers, daemon.dlq) == []
    print(f"{len(back) - COUNT} repeats")

    daemon.stop()
    client = admin(brokers)
    for deletion in client.delete_topics([name, *daemon.tiers]).values():
        deletion.result()


@pytest.mark.parametrize("loses_store", [False, True])
def test_what_was_released_and_told_of_is_not_repeated(brokers, daemon, name, loses_store):
    create_topic(brokers, name)
    tier = daemon.tiers[0]
    records = [wrapped(name, b"%d" % n, delay_ms=n % 3 * 200) for n in range(1000)]
    produce(brokers, tier, [wrapped(name, delay_ms=HOUR_MS), *records])
    read(brokers, name, 1000)
    wait_told(brokers, daemon, 1000)
    daemon.kill()
    if loses_store:
        daemon.delete_store()
    daemon.start()
    produce(brokers, tier, [wrapped(name, b"last", delay_ms=500)])
    assert values(read(brokers, name, 1001))[1000:] == [b"last"]
    wait_for(lambda: daemon.metric("retryd_pending") == 1, "the first record to wait again")
