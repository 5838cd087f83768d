"""However much waits behind gates and keys, memory stays small and other routes are on time."""

import pytest

from support.api import Api
from support.records import create_topic, produce
from support.retries import HOUR_MS, gated, ordered, wrapped
from support.usage import peak_mib
from support.waiting import wait_for

RSS_MAX_MIB = 32  # The benchmark's bound, for the peak.
GATES_MAX = 20_000


def behind_one_gate(topic):
    return (gated(topic, b"x" * 100) for _ in range(1_000_000))


def behind_10_000_gates(topic):
    return (gated(topic, dependency=f"tenant-{n % 10_000}") for n in range(100_000))


def behind_1_000_keys(topic):
    return (ordered(topic, n + 1000, n, key=b"%d" % (n % 1000)) for n in range(1_000_000))


def hold(brokers, daemon, topic, records, count):
    produce(brokers, daemon.tiers[0], records)

    def count_held():
        return daemon.metric("retryd_pending") + daemon.metric("retryd_released_total", topic=topic)

    wait_for(lambda: count_held() == count, "all to be stored, or sent as probes", 600)


def test_names_past_the_limit_share_one_gate(brokers, name, start_capped):
    daemon, topic, count = start_capped(), create_topic(brokers, f"{name}-held"), GATES_MAX + 500
    records = (gated(topic, dependency=f"tenant-{n}", delay_ms=HOUR_MS) for n in range(count))
    hold(brokers, daemon, topic, records, count)
    assert daemon.metric("retryd_outages") == GATES_MAX + 1


@pytest.mark.parametrize(
    ("held", "count", "gates"),
    [
        (behind_one_gate, 1_000_000, 1),
        (behind_10_000_gates, 100_000, 10_000),
        (behind_1_000_keys, 1_000_000, 0),
    ],
)
def test_what_is_held_costs_no_memory_and_delays_nothing(
    brokers, name, start_capped, held, count, gates
):
    daemon = start_capped()
    topic, free = (create_topic(brokers, f"{name}-{which}") for which in ("held", "free"))
    hold(brokers, daemon, topic, held(topic), count)
    assert daemon.metric("retryd_pending") >= count / 2
    assert daemon.metric("retryd_outages") == gates

    produce(brokers, daemon.tiers[0], [wrapped(free, delay_ms=150 * n) for n in range(100)])
    Api(daemon).get("/outages")
    Api(daemon).get("/blocked")
    wait_for(lambda: daemon.metric("retryd_released_total", topic=free) == 100, "the other route")
    late_ms = 10 * daemon.metric("retryd_release_lateness_seconds_sum", topic=free)

    rss_mib = peak_mib(daemon.process)
    print(
        f"\n{held.__name__}: {rss_mib:.1f} MiB; another route is {late_ms:.0f} ms late on average"
    )
    assert daemon.metric("retryd_release_lateness_seconds_bucket", topic=free, le=1) == 100
    assert rss_mib <= RSS_MAX_MIB
