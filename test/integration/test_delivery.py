"""What a redelivered record looks like, where it goes, and when."""

import random
import time
import zlib

from confluent_kafka import Producer
from retry_pb2 import Failure, Record

from support.records import Reader, committed, create_topic, header, produce, read, state_of
from support.retries import HOUR_MS, theirs, time_ms, values, wrapped, wrapper
from support.waiting import wait_for


def now_ms():
    return time.time_ns() // 1_000_000


def test_key_value_and_headers_return_byte_for_byte(brokers, daemon, name):
    create_topic(brokers, name)
    odd = [("a", b"1"), ("b", None), ("a", b""), ("größe", b"\xff\x00"), ("", b"x"), ("a", b"1")]
    sent = [
        (None, None, []),
        (b"", b"", []),
        (b"key", None, [("Retryd-Id", b"not ours")]),
        (None, b"value", odd),
        (b"\x00\xff\xfe", bytes(range(256)), [(f"h{n}", b"%d" % n) for n in range(2000)]),
        (b"k" * 20_000, random.Random(1).randbytes(900_000), []),
    ]
    records = [wrapped(name, v, key=k, headers=h, id=str(n)) for n, (k, v, h) in enumerate(sent)]
    produce(brokers, daemon.tiers[0], records)

    back = sorted(read(brokers, name, len(sent)), key=lambda record: header(record, "retryd-id"))
    assert [(record.key(), record.value(), theirs(record)) for record in back] == sent


def test_a_redelivery_carries_fresh_headers_and_its_state(brokers, daemon, name):
    create_topic(brokers, name)
    stale = [("retryd-attempt", b"9"), ("trace", b"t"), ("retryd-state", b"old")]
    sent = wrapper(name, b"value", key=b"key", headers=stale, partition=0, id="first")
    sent.MergeFromString(b"\xa0\x06\x07")  # Field 100, from a later version.
    sent.original.offset, sent.original.timestamp_ms = 42, 1_700_000_000_000
    sent.group, sent.attempt, sent.replays = "billing", 2, 3
    sent.remaining_ms.extend([5, 6])
    sent.failures.append(Failure(at_ms=7, type="Timeout", message="boom"))
    before_ms = now_ms()
    records = [{"value": sent.SerializeToString(), "partition": 0}, wrapped(name, id="second")]
    produce(brokers, daemon.tiers[0], records)

    full, bare = read(brokers, name, 2)
    assert full.headers()[:-1] == [
        ("trace", b"t"),
        ("retryd-id", b"first"),
        ("retryd-attempt", b"2"),
        ("retryd-replays", b"3"),
        ("retryd-group", b"billing"),
        ("retryd-check", f"{name}:494360628:2324736937:{time_ms(full)}".encode()),
    ]
    assert list(dict(bare.headers())) == [
        f"retryd-{n}" for n in ("id", "attempt", "check", "state")
    ]
    sent.original.CopyFrom(
        Record(topic=name, partition=0, offset=42, timestamp_ms=1_700_000_000_000)
    )
    sent.payload_crc32 = zlib.crc32(b"keyvalue")
    assert state_of(full).SerializeToString() == sent.SerializeToString()
    assert before_ms <= time_ms(full) <= now_ms()


def test_failure_text_is_cut_to_keep_the_state_under_8_kib(brokers, daemon, name):
    create_topic(brokers, name)
    failures = [Failure(at_ms=n + 1, type="E", message="é" * 1000) for n in range(10)]
    produce(brokers, daemon.tiers[0], [wrapped(name, failures=failures, remaining_ms=[1, 2])])

    (record,) = read(brokers, name, 1)
    assert len(header(record, "retryd-state")) < 8192
    state = state_of(record)
    assert [failure.at_ms for failure in state.failures] == list(range(1, 11))
    assert all(set(failure.message) == {"é"} for failure in state.failures)
    assert state.remaining_ms == [1, 2]


def test_a_record_returns_to_its_original_partition(brokers, daemon, name):
    create_topic(brokers, name, partitions=5)
    records = [wrapped(name, b"%d" % p, key=b"same", partition=p) for p in range(5)]
    produce(brokers, daemon.tiers[0], records)
    assert sorted((r.partition(), int(r.value())) for r in read(brokers, name, 5)) == [
        (p, p) for p in range(5)
    ]


def test_otherwise_the_key_picks_the_partition_that_java_picks(brokers, daemon, name):
    # What Utils.murmur2 of the Java client returns for these keys.
    hashes = {b"21": -973932308, b"foobar": -790332482, b"abc": 479470107}
    create_topic(brokers, name, partitions=7)
    ways = [
        {"topic": name},
        {"topic": name, "partition": 99},
        {"topic": "elsewhere", "partition": 1, "target_topic": name},
    ]
    produce(brokers, daemon.tiers[0], [wrapped(key=key, **way) for key in hashes for way in ways])
    assert {(record.key(), record.partition()) for record in read(brokers, name, 9)} == {
        (key, (value & 0x7FFFFFFF) % 7) for key, value in hashes.items()
    }


def test_delay_ms_alone_decides_the_wait_on_every_tier(brokers, daemon, name):
    create_topic(brokers, name)
    for tier, delay_ms in zip(daemon.tiers, (1500, 1000, 500, 0), strict=True):
        produce(brokers, tier, [wrapped(name, tier.encode(), delay_ms=delay_ms)])
    released_ms = {record.value().decode(): time_ms(record) for record in read(brokers, name, 4)}
    for tier, delay_ms in zip(daemon.tiers, (1500, 1000, 500, 0), strict=True):
        assert released_ms[tier] >= time_ms(read(brokers, tier)[0]) + delay_ms


def test_a_short_retry_overtakes_an_hour_long_one_without_the_sweep(brokers, make_daemon, name):
    daemon = make_daemon({"retry": {"sweep_interval": "1h"}}).start()
    create_topic(brokers, name)
    delays_ms = [HOUR_MS, 20_000, 500]
    produce(brokers, daemon.tiers[0], [wrapped(name, b"%d" % d, delay_ms=d) for d in delays_ms])

    first = read(brokers, name, 1)[0]
    assert first.value() == b"500"
    assert time_ms(first) >= time_ms(read(brokers, daemon.tiers[0])[2]) + 500
    wait_for(lambda: daemon.metric("retryd_pending") in (1, 2), "the others to go on waiting")


def test_records_with_one_delay_keep_their_order(brokers, make_daemon, name):
    daemon = make_daemon().start()
    create_topic(brokers, name)
    delays_ms = random.Random(2).choices([0, 500, 1700, 3000], k=2000)
    records = [wrapped(name, b"%d" % n, delay_ms=d) for n, d in enumerate(delays_ms)]
    produce(brokers, daemon.tiers[0], [wrapped(name, delay_ms=HOUR_MS), *records])

    back = read(brokers, name, len(records))
    sent = read(brokers, daemon.tiers[0])[1:]
    assert sorted(map(int, values(back))) == list(range(len(records)))
    for record in back:
        n = int(record.value())
        assert time_ms(record) >= time_ms(sent[n]) + delays_ms[n]
    for delay_ms in set(delays_ms):
        order = [n for n in map(int, values(back)) if delays_ms[n] == delay_ms]
        assert order == sorted(order)


def test_an_overdue_record_goes_at_once_and_a_future_one_waits_from_its_arrival(
    brokers, make_daemon, name
):
    daemon = make_daemon()
    create_topic(brokers, daemon.tiers[0], config={"message.timestamp.type": "CreateTime"})
    create_topic(brokers, name)
    daemon.start()
    before_ms = now_ms()
    records = [
        wrapped(name, b"future", delay_ms=1000) | {"timestamp": before_ms + HOUR_MS // 2},
        wrapped(name, b"half way", delay_ms=HOUR_MS) | {"timestamp": before_ms - HOUR_MS // 2},
        wrapped(name, b"overdue", delay_ms=HOUR_MS) | {"timestamp": before_ms - 2 * HOUR_MS},
    ]
    produce(brokers, daemon.tiers[0], records)

    released_ms = {record.value(): time_ms(record) for record in read(brokers, name, 2)}
    assert set(released_ms) == {b"overdue", b"future"}
    assert released_ms[b"future"] >= before_ms + 1000


def test_the_commit_never_passes_a_waiting_record(brokers, daemon, name):
    create_topic(brokers, name)
    tier = daemon.tiers[0]
    produce(brokers, tier, [wrapped(name, delay_ms=d) for d in (0, 0, HOUR_MS, 0, 0)])
    read(brokers, name, 4)
    wait_for(lambda: committed(brokers, f"{name}d", tier).offset == 2, "the commit to move on")
    daemon.stop()
    assert committed(brokers, f"{name}d", tier).offset == 2


def test_an_aborted_transaction_is_not_delivered(brokers, daemon, name):
    create_topic(brokers, name)
    producer = Producer({"bootstrap.servers": brokers, "transactional.id": name})
    producer.init_transactions(60)
    for value, end in (
        (b"aborted", producer.abort_transaction),
        (b"committed", producer.commit_transaction),
    ):
        producer.begin_transaction()
        producer.produce(daemon.tiers[0], **wrapped(name, value))
        assert producer.flush(60) == 0
        end(60)
    with Reader(brokers, name) as reader:
        assert values(reader.wait(1)) == [b"committed"]


def test_compressed_batches_are_read(brokers, daemon, name):
    create_topic(brokers, name)
    sent = {codec: codec.encode() * 1000 for codec in ("gzip", "snappy", "lz4", "zstd")}
    for codec, value in sent.items():
        produce(brokers, daemon.tiers[0], [wrapped(name, value)], {"compression.type": codec})
    assert sorted(values(read(brokers, name, 4))) == sorted(sent.values())


def test_a_record_of_a_raised_max_record_size_returns(brokers, make_daemon, name):
    daemon = make_daemon({"retry": {"max_record_size": "12MiB"}}).start()
    create_topic(brokers, name, config={"max.message.bytes": str(13 << 20)})
    value = random.Random(4).randbytes(12 << 20)
    produce(brokers, daemon.tiers[0], [wrapped(name, value)])
    assert values(read(brokers, name, 1)) == [value]
