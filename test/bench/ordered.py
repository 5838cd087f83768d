"""The part that measures order within a key. Ordered.java runs its contestants."""

import statistics

from bench.rig import PARTITIONS, PATIENCE_S, answer_of
from bench.services import Retryd
from support.waiting import wait_for

RECORDS = 600_000
FAILING_RECORDS = 300_000
BLOCKING_RECORDS = 6000


def ordered(rig):
    retryd = Retryd(rig, "LogAppendTime")
    retryd.start()
    wait_for(retryd.daemon.is_ready, "retryd to be ready")
    counts = [rig.scaled(count) for count in (RECORDS, FAILING_RECORDS, BLOCKING_RECORDS)]
    process = rig.spawn_java(
        "Ordered", rig.brokers, rig.new_topic(), PARTITIONS, retryd.prefix, *counts
    )
    rates = answer_of(process, 2 * PATIENCE_S)
    pairs = zip(rates["ordered"], rates["plain"], strict=True)
    yield "ordered_vs_plain", statistics.median(ours / plain for ours, plain in pairs)
    yield "ordered_vs_blocking", rates["failing"] / rates["blocking"]
    yield "plain_per_s", statistics.median(rates["plain"])
    yield "ordered_per_s", statistics.median(rates["ordered"])
    yield "ordered_failing_per_s", rates["failing"]
    yield "spring_blocking_per_s", rates["blocking"]
