"""Records that fit their topics only when compressed, and those that unpack past the limit."""

import random
import struct
import subprocess

import pytest

from support.api import Api
from support.broker import ROOT
from support.records import create_topic, produce, read
from support.retries import dead_letters, plain, values, wrapped
from support.waiting import wait_for

MIB = 1 << 20
ZSTD = {"compression.type": "zstd"}
# It repeats at a distance that zstd sees, and gzip and LZ4 do not.
HUGE = random.Random(1).randbytes(100_000) * 200


def test_what_fitted_the_source_returns(brokers, daemon, name):
    create_topic(brokers, name)
    sent = [b"order " * 1_000_000, HUGE[:3_000_000], HUGE]
    produce(brokers, daemon.tiers[0], [wrapped(name, value) for value in sent], ZSTD)
    assert sorted(values(read(brokers, name, 3))) == sorted(sent)


def test_such_a_record_can_die_and_be_replayed(brokers, daemon, name):
    small = create_topic(brokers, f"{name}-small", config={"max.message.bytes": "50000"})
    produce(brokers, daemon.tiers[0], [plain(small, HUGE, delays="0")], ZSTD)
    api = Api(daemon)
    (letter,) = wait_for(lambda: api.items("/dead"), "the dead letter")
    assert letter["reason"] == "UNDELIVERABLE"
    assert "too large" in letter["error"]

    api.run_job("replay", all=True, target=create_topic(brokers, name))
    assert values(read(brokers, name, 1)) == [HUGE]


@pytest.mark.parametrize("codec", ["gzip", "lz4", "zstd"])
def test_a_batch_past_the_limit_is_a_dead_letter_and_holds_up_no_other(
    brokers, make_daemon, name, codec
):
    daemon = make_daemon({"retry": {"max_unpacked_size": "2MiB"}})
    daemon.start().stop()
    create_topic(brokers, name)
    singly = {"compression.type": codec, "batch.num.messages": 1}
    together = {"compression.type": codec, "batch.size": 16 * MIB, "linger.ms": 1000}
    # One fetch brings all of these, which is far more than may be unpacked at once.
    fitting = [bytes([number]) * (2 * MIB - 1000) for number in range(20)]
    produce(brokers, daemon.tiers[0], [wrapped(name, value) for value in fitting[:10]], singly)
    produce(brokers, daemon.tiers[0], [wrapped(name, bytes(MIB))] * 3, together)
    produce(brokers, daemon.tiers[0], [wrapped(name, value) for value in fitting[10:]], singly)
    daemon.start()

    assert sorted(values(read(brokers, name, 20))) == fitting
    (listed,) = wait_for(lambda: Api(daemon).items("/dead"), "the dead letter")
    assert f"offsets 10 to 12 of {daemon.tiers[0]} [0]" in listed["error"]
    assert "max_unpacked_size" in listed["error"]
    (letter,) = dead_letters(brokers, daemon, 1)
    batch = letter.original.value
    assert struct.unpack(">qi", batch[:12]) == (10, len(batch) - 12)
    assert not daemon.logged("Decompression")

    daemon.stop()
    produce(brokers, daemon.tiers[0], [wrapped(name, b"later")])
    daemon.start()
    assert values(read(brokers, name, 21)[20:]) == [b"later"]
    assert len(dead_letters(brokers, daemon, 1)) == 1


def test_changing_the_limit_repeats_nothing(brokers, make_daemon, name):
    create_topic(brokers, name)
    daemon = make_daemon()
    together = ZSTD | {"batch.size": 16 * MIB, "linger.ms": 1000}

    def start_with(limit):
        daemon.configure({"retry": {"max_unpacked_size": limit}})
        daemon.start()

    def send_batch(partition):
        batch = [wrapped(name, bytes(MIB)) | {"partition": partition} for _ in range(3)]
        produce(brokers, daemon.tiers[0], batch, together)

    # The first record of each partition tells its log from others, and changes its looks.
    start_with("32MiB")
    send_batch(0)
    read(brokers, name, 3)
    daemon.stop()
    start_with("2MiB")
    send_batch(1)
    dead_letters(brokers, daemon, 1)
    daemon.stop()
    start_with("32MiB")
    produce(brokers, daemon.tiers[0], [wrapped(name) | {"partition": p} for p in (0, 1)])
    assert values(read(brokers, name, 5)) == [bytes(MIB)] * 3 + [b"value"] * 2
    assert len(dead_letters(brokers, daemon, 1)) == 1
    assert not daemon.logged("is not the log")


def test_the_dead_letter_of_a_batch_is_a_log_that_kafka_reads(brokers, make_daemon, name, tmp_path):
    daemon = make_daemon({"store": {"max_size": "8MiB"}}).start()
    produce(brokers, daemon.tiers[0], [plain(name, b"x" * 3 * MIB, key=b"order-7")], ZSTD)
    (letter,) = dead_letters(brokers, daemon, 1)
    segment = tmp_path / "00000000000000000000.log"
    segment.write_bytes(letter.original.value)

    tool = ["java", "-cp", ROOT / "build/kafka/libs/*", "kafka.tools.DumpLogSegments"]
    dump = subprocess.check_output([*tool, "--print-data-log", "--files", segment])
    assert b"isvalid: true" in dump
    assert b"key: order-7 payload: " + b"x" * 3 * MIB in dump
