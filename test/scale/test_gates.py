"""However much waits behind gates and keys, memory stays small and other routes are on time."""

import re
from pathlib import Path

import pytest

from support.api import Api
from support.records import create_topic, produce
from support.retries import gated, ordered, wrapped
from support.waiting import wait_for

RSS_MAX_MIB = 32  # The benchmark's bound.


def behind_one_gate(topic):
    return (gated(topic, b"x" * 100) for _ in range(1_000_000))


def behind_10_000_gates(topic):
    return (gated(topic, dependency=f"tenant-{n % 10_000}") for n in range(100_000))


def behind_1_000_keys(topic):
    return (ordered(topic, n + 1000, n, key=b"%d" % (n % 1000)) for n in range(1_000_000))


@pytest.mark.parametrize("held", [behind_one_gate, behind_10_000_gates, behind_1_000_keys])
def test_what_is_held_costs_no_memory_and_delays_nothing(brokers, name, start_capped, held):
    daemon = start_capped()
    topic, free = (create_topic(brokers, f"{name}-{which}") for which in ("held", "free"))
    produce(brokers, daemon.tiers[0], held(topic))
    wait_for(lambda: daemon.metric("retryd_unread_records") == 0, "all to be read", 600)
    assert daemon.metric("retryd_pending") > 70_000
    assert daemon.metric("retryd_outages") in (0, 1, 10_000)

    produce(brokers, daemon.tiers[0], [wrapped(free, delay_ms=150 * n) for n in range(100)])
    Api(daemon).get("/outages")
    Api(daemon).get("/blocked")
    wait_for(lambda: daemon.metric("retryd_released_total", topic=free) == 100, "the other route")
    late_ms = 10 * daemon.metric("retryd_release_lateness_seconds_sum", topic=free)

    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    rss_mib = int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024
    print(
        f"\n{held.__name__}: {rss_mib:.1f} MiB; another route is {late_ms:.0f} ms late on average"
    )
    assert daemon.metric("retryd_release_lateness_seconds_bucket", topic=free, le=1) == 100
    assert rss_mib <= RSS_MAX_MIB
