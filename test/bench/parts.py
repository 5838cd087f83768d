"""The parts that measure retryd alone. Each yields (key, value) for one repeat."""

import time

from bench.cycle import STREAM_DELAY_MS, cycle, fill, follow, stream, write_wrappers
from bench.rig import require_complete
from bench.services import Retryd
from support.waiting import wait_for

MILLION = 1_000_000
SMALL_BYTES = 256
STREAM_S = 15
JITTER_MS = 60_000
IDLE_S = 10  # One sweep.


def retryd_cycle(rig, count, size=1024, delays=1):
    """One cycle of a new daemon, after a warm-up if it is the first of its kind.

    Returns the cycle, the daemon's peak memory and its longest stall in milliseconds.
    """
    if (Retryd, size, delays) not in rig.paces:
        with rig.scope():
            cycle(rig, Retryd(rig), max(count // 10, 20_000), size, delays)
    with rig.scope():
        retryd = Retryd(rig)
        result = cycle(rig, retryd, count, size, delays)
        return result, retryd.peak_mib(), retryd.stall_ms()


def bare_rates(rig, count, stored_bytes):
    """The consumer and SQLite get values as large as a wrapper; the producer, as the original."""
    with rig.scope():
        rig.settle()
        produce_s = rig.tool("load", topic=rig.new_topic(), count=count)["seconds"]
    with rig.scope():
        topic = rig.new_topic()
        rig.tool("load", topic=topic, count=count, size=stored_bytes)
        rig.settle()
        consume_s = rig.tool("consume", topic=topic, count=count)["seconds"]
    with rig.scope():
        path = rig.folder(rig.new_name()) / "bare.db"
        sqlite = rig.tool("sqlite", path=path, count=count, size=stored_bytes)
    return {
        "bare_consumer_per_s": count / consume_s,
        "bare_insert_per_s": count / sqlite["insert_seconds"],
        "bare_producer_per_s": count / produce_s,
        "bare_drain_per_s": count / sqlite["drain_seconds"],
    }


def herd(rig):
    count = rig.scaled(MILLION)
    one, peak_mib, stall_ms = retryd_cycle(rig, count)
    yield "intake_per_s", one.intake_per_s
    yield "release_per_s", one.release_per_s
    yield "intake_cpu_us", one.intake_cpu_us
    yield "release_cpu_us", one.release_cpu_us
    yield "disk_bytes", one.disk_bytes
    yield "rss_1m_mib", peak_mib
    yield "longest_stall_ms", stall_ms

    if rig.wanted & {"intake_vs_limit", "release_vs_limit"}:
        bare = bare_rates(rig, count, one.value_bytes)
        yield from bare.items()
        intake_limit = min(bare["bare_consumer_per_s"], bare["bare_insert_per_s"])
        release_limit = min(bare["bare_producer_per_s"], bare["bare_drain_per_s"])
        yield "intake_vs_limit", one.intake_per_s / intake_limit
        yield "release_vs_limit", one.release_per_s / release_limit
        yield "intake_vs_kafka", one.intake_per_s / bare["bare_consumer_per_s"]
        yield "release_vs_kafka", one.release_per_s / bare["bare_producer_per_s"]

    if "mixed_vs_one" in rig.wanted:
        rig.paces.setdefault((Retryd, 1024, 8), rig.paces[Retryd, 1024, 1] * 1.5)
        mixed, _, _ = retryd_cycle(rig, count, delays=8)
        yield "mixed_intake_per_s", mixed.intake_per_s
        yield "mixed_release_per_s", mixed.release_per_s
        yield "mixed_vs_one", slower_ratio(mixed, one)

    if "jittered_vs_one" in rig.wanted:
        delays = rig.scaled(JITTER_MS)
        rig.paces.setdefault((Retryd, 1024, delays), rig.paces[Retryd, 1024, 1] * 2.5)
        jittered, _, _ = retryd_cycle(rig, count, delays=delays)
        yield "jittered_intake_per_s", jittered.intake_per_s
        yield "jittered_release_per_s", jittered.release_per_s
        yield "jittered_vs_one", slower_ratio(jittered, one)


def slower_ratio(harder, easier):
    return min(
        harder.intake_per_s / easier.intake_per_s, harder.release_per_s / easier.release_per_s
    )


def memory(rig):
    few, _, _ = retryd_cycle(rig, max(rig.scaled(MILLION), 20_000), SMALL_BYTES)
    yield "small_intake_per_s", few.intake_per_s
    yield "small_release_per_s", few.release_per_s
    many, peak_mib, stall_ms = retryd_cycle(rig, rig.scaled(10 * MILLION), SMALL_BYTES)
    yield "rss_mib", peak_mib
    yield "ten_million_intake_per_s", many.intake_per_s
    yield "ten_million_release_per_s", many.release_per_s
    yield "ten_million_vs_one", slower_ratio(many, few)
    yield "small_disk_bytes", many.disk_bytes
    yield "ten_million_stall_ms", stall_ms


def idle_cpu_percent(service):
    began, cpu_seconds = time.monotonic(), service.cpu_seconds()
    time.sleep(IDLE_S)
    return (service.cpu_seconds() - cpu_seconds) / (time.monotonic() - began) * 100


def resume_seconds(rig, retryd, number):
    """From the start of a new process until the broker has a record that fell due meanwhile."""
    target = rig.new_topic()
    received = retryd.received()
    write_wrappers(rig, retryd, target, first=number, count=1, delay_ms=STREAM_DELAY_MS)
    due = time.time() + STREAM_DELAY_MS / 1000
    follow(retryd.received, received + 1, "intake")
    retryd.hold()
    time.sleep(max(due - time.time(), 0))
    began = time.time()
    retryd.start()
    account = require_complete(rig.tool("check", topic=target, first=number, count=1, live=True))
    seconds = account["first_append_ms"] / 1000 - began
    # On a slow machine the old process may have released it.
    return seconds if seconds > 0 else resume_seconds(rig, retryd, number + 1)


def rebuild_seconds(retryd, count):
    retryd.hold()
    retryd.daemon.delete_store()
    began = time.monotonic()
    retryd.start()
    follow(retryd.waiting, count, "the rebuild")
    return time.monotonic() - began


def waiting(rig):
    count = rig.scaled(MILLION)
    retryd = Retryd(rig)
    target = fill(rig, retryd, count)
    if "idle_cpu_percent" in rig.wanted:
        yield "idle_cpu_percent", idle_cpu_percent(retryd)
    if "rebuild_s" in rig.wanted:
        yield "rebuild_s", rebuild_seconds(retryd, count)
        rig.settle()

    if "lateness_p99_ms" in rig.wanted:
        cpu_seconds = retryd.cpu_seconds()
        account = stream(rig, retryd, target, count, STREAM_S)
        released = retryd.released()
        yield "lateness_p99_ms", account["read_late_ms"]["p99"]
        yield "lateness_p50_ms", account["read_late_ms"]["p50"]
        yield "lateness_max_ms", account["read_late_ms"]["max"]
        yield "append_lateness_p99_ms", account["append_late_ms"]["p99"]
        on_time = retryd.metric("release_lateness_seconds_bucket", le="0.025")
        yield "acknowledged_in_25ms_percent", on_time / released * 100
        yield "steady_cpu_us", (retryd.cpu_seconds() - cpu_seconds) / released * 1e6
    if "resume_s" in rig.wanted:
        yield "resume_s", resume_seconds(rig, retryd, 0)

    if "busy_disk_lateness_p99_ms" in rig.wanted:
        retryd.hold()  # A new process, for its own longest stall.
        retryd.start()
        wait_for(retryd.daemon.is_ready, "retryd to be ready")
        follow(retryd.waiting, count, "the takeover")
        with rig.busy_disk():
            account = stream(rig, retryd, rig.new_topic(), count, STREAM_S)
        yield "busy_disk_lateness_p99_ms", account["read_late_ms"]["p99"]
        yield "busy_disk_stall_ms", retryd.stall_ms()
