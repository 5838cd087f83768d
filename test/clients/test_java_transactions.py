"""A Spring listener that writes each record to another topic in a Kafka transaction."""

import json
import random

import pytest
from confluent_kafka import Producer

from support.records import Reader, committed, create_topic, produce, wrapper_of

END = b"end"


def committed_records(brokers, topic):
    """All that a read_committed reader is given. A marker tells it where that ends."""
    with Reader(brokers, topic) as reader:
        ends = [{"key": END, "partition": partition} for partition in reader.partitions]
        produce(brokers, topic, ends)
        while sum(record.key() == END for record in reader.records) < len(ends):
            reader.wait(len(reader.records) + 1)
        return [record for record in reader.records if record.key() != END]


def wrapped_values(brokers, topic):
    return sorted(wrapper_of(each).original.value for each in committed_records(brokers, topic))


@pytest.fixture
def start(brokers, name, make_driver):
    def make(prefix, **options):
        options = {"group": name, "policy": "0,0,0,0,0,0", "output": f"{name}-out"} | options
        return make_driver("spring", prefix=prefix, **options)

    return make


@pytest.mark.parametrize("mode", [{}, {"batch": True}], ids=["records", "batches"])
def test_kills_and_fences_neither_lose_nor_repeat_anything(brokers, name, daemon, start, mode):
    seeded = random.Random(1)
    kinds = [b"good", b"good", b"after:0", b"after:0", b"fatal", b"undecodable"]
    values = []
    create_topic(brokers, name, partitions=2)
    create_topic(brokers, f"{name}-out")

    def of_kind(*starts):
        return sorted(value for value in values if value.startswith(starts))

    def start_with_more(kind):
        """Returns a driver in the middle of new records, which have enough events of this kind."""
        more = [b"%s-%d" % (k, n) for n, k in enumerate(seeded.sample(kinds * 4, 24), len(values))]
        values.extend(more)
        produce(brokers, name, [{"value": v, "partition": n % 2} for n, v in enumerate(more)])
        driver = start(daemon.prefix, **mode)
        driver.wait(kind, seeded.randint(3, 6))
        return driver

    for kind in ("handled", "retried", "dead"):
        start_with_more(kind).kill()

    driver = start_with_more("handled")
    ours = {"bootstrap.servers": brokers, "transactional.id": f"{name}-retryd-0"}
    Producer(ours).init_transactions(60)  # Fences the library's producer.

    for topic, count in [(name, len(values)), (f"{name}.{name}.retry", len(of_kind(b"after")))]:

        def is_done(topic=topic, count=count):
            return sum(max(committed(brokers, name, topic, p).offset, 0) for p in (0, 1)) == count

        driver.until(is_done, f"all of {topic} to be committed")
    driver.stop()

    outputs = committed_records(brokers, f"{name}-out")
    assert sorted(record.value() for record in outputs) == of_kind(b"good", b"after")
    assert wrapped_values(brokers, f"{daemon.prefix}-act-00h01m") == of_kind(b"after")
    assert wrapped_values(brokers, daemon.dlq) == of_kind(b"fatal", b"undecodable")


def test_a_wrapper_is_held_until_its_topic_exists_and_compressed_to_fit(brokers, name, start):
    seeded = random.Random(1)
    rows = [{"account": seeded.randbytes(12).hex(), "cents": n} for n in range(45_000)]
    large = b"fatal" + json.dumps(rows).encode()
    create_topic(brokers, name, partitions=2)
    create_topic(brokers, f"{name}-out", config={"max.message.bytes": 4_000_000})
    records = [{"value": value, "partition": 0} for value in (b"before", large, b"behind")]
    produce(brokers, name, records, {"compression.type": "zstd"})
    driver = start(name)

    assert f"{name}-dlq" in driver.wait("held")[0]["reason"]
    produce(brokers, name, [{"value": b"beside", "partition": 1}])
    driver.until(lambda: committed(brokers, name, name, 1).offset == 1, "the other commit")
    assert committed(brokers, name, name, 0).offset == 1

    create_topic(brokers, f"{name}-dlq")
    driver.until(lambda: committed(brokers, name, name, 0).offset == 3, "the held commit")
    assert wrapped_values(brokers, f"{name}-dlq") == [large]
    outputs = [record.value() for record in committed_records(brokers, f"{name}-out")]
    assert outputs == [b"before", b"beside", b"behind"]


def test_a_refused_output_fails_its_record_and_a_fenced_listener_fails_none(brokers, name, start):
    tier = create_topic(brokers, f"{name}-act-00h01m")
    create_topic(brokers, f"{name}-out", config={"max.message.bytes": 1000})
    values = [b"before", b"fence", bytes(2000), b"behind"]
    produce(brokers, create_topic(brokers, name), [{"value": value} for value in values])
    driver = start(name)

    driver.until(lambda: committed(brokers, name, name).offset == 4, "the last commit")
    assert len(driver.handled(b"fence")) == 2
    assert wrapped_values(brokers, tier) == [bytes(2000)]
    outputs = [record.value() for record in committed_records(brokers, f"{name}-out")]
    assert outputs == [b"before", b"fence", b"behind"]


@pytest.mark.parametrize("mode", [{}, {"batch": True}], ids=["records", "batches"])
@pytest.mark.long
def test_ordered_transactions_write_each_output_once_and_in_order(
    brokers, name, service, oracle, start, mode
):
    seeded = random.Random(1)
    keys = seeded.choices("abcdef", k=60)
    values = [f"{key}-{keys[:n].count(key)}" for n, key in enumerate(keys)]
    answers = dict.fromkeys(seeded.sample(values, 8), "fail") | {values[0]: "unavailable db"}
    oracle.decide = lambda call: "ok" if call.attempt else answers.get(call.value, "ok")
    create_topic(brokers, f"{name}-out")
    produce(
        brokers,
        create_topic(brokers, name),
        [{"key": value[0], "value": value} for value in values],
    )
    options = {"ask": oracle.address, "ordered": True, "policy": 100} | mode

    killed = start(service.prefix, **options)
    killed.wait("followed")
    killed.until(lambda: len(oracle.saved()) > 20, "some to be saved")
    killed.kill()
    driver = start(service.prefix, **options)

    def is_free():
        commit = committed(brokers, name, name)
        return commit.offset == len(values) and len(commit.metadata.rstrip(".")) == 34

    driver.until(is_free, "a commit with no blocked key")
    driver.stop()
    outputs = [record.value().decode() for record in committed_records(brokers, f"{name}-out")]
    assert sorted(outputs, key=lambda v: v[0]) == sorted(values, key=lambda v: v[0])
