"""The parts that measure the peers and the client libraries. Each yields (key, value)."""

import json
import math
import select
import subprocess

from bench.cycle import cycle, fill, follow, stream, stream_flags, write_stream, write_wrappers
from bench.parts import MILLION, SMALL_BYTES, STREAM_S, retryd_cycle
from bench.rig import BUILT, PARTITIONS, PATIENCE_S, Failure, answer_of, require_complete, say
from bench.services import Quartz, Retryd
from support.broker import ROOT
from support.daemon import TIERS
from support.usage import peak_mib
from support.waiting import wait_for

QUARTZ_RECORDS = 300_000
QUARTZ_STREAM_S = 20  # Two polls.
FIRST_ROUND_RECORDS = 1000
WARM_UP_S = 10
ROUND_S = 10
COST_RECORDS = 600_000
PREFETCH_RECORDS = 100_000


def quartz(rig):
    count = max(rig.scaled(QUARTZ_RECORDS), 20_000)
    with rig.scope():
        service = Quartz(rig)
        cycle(rig, service, max(count // 4, 20_000))
        peer = cycle(rig, service, count)
    ours, _, _ = retryd_cycle(rig, count)
    yield "throughput_vs_quartz", ours.per_s / peer.per_s
    yield "service_per_s", ours.per_s
    yield "quartz_per_s", peer.per_s
    yield "quartz_intake_per_s", peer.intake_per_s
    yield "quartz_release_per_s", peer.release_per_s
    yield "quartz_cpu_us", peer.intake_cpu_us + peer.release_cpu_us


def quartz_waiting(rig):
    count = rig.scaled(MILLION)
    service = Quartz(rig)
    target = fill(rig, service, count)
    yield "quartz_disk_bytes", service.disk_bytes() / count
    account = stream(rig, service, target, count, QUARTZ_STREAM_S)
    yield "quartz_lateness_p99_ms", account["read_late_ms"]["p99"]
    yield "quartz_rss_1m_mib", service.peak_mib()


def quartz_memory(rig):
    """Nothing is timed, so the records wait for the first poll and not for a due time."""
    flags = {"count": rig.scaled(10 * MILLION), "size": SMALL_BYTES}
    service, target = Quartz(rig, polling=False), rig.new_topic()
    write_wrappers(rig, service, target, **flags)
    follow(service.waiting, flags["count"], "intake")
    service.start_polling()
    follow(lambda: -service.waiting(), 0, "release")
    require_complete(rig.tool("check", topic=target, **flags))
    yield "quartz_rss_mib", service.peak_mib()


class Application:
    """A JVM whose handler fails each record once. Rounds.java describes the conversation."""

    def __init__(self, rig, main, argument):
        self.rig = rig
        self.topic = rig.new_topic()
        self.retry_topic = rig.create_topic(f"{self.topic}-retry")
        self.written = 0
        self.process = rig.spawn_java(
            main, rig.brokers, self.topic, PARTITIONS, argument, stdin=subprocess.PIPE
        )

    def begin(self, count, skip=0):
        print(self.written, count, skip, file=self.process.stdin, flush=True)
        self.written += count

    def account(self):
        is_readable = select.select([self.process.stdout], [], [], PATIENCE_S)[0]
        line = self.process.stdout.readline() if is_readable else ""
        if not line:
            raise Failure("the application has exited, or records are missing")
        return json.loads(line)

    def round(self, count):
        self.rig.tool("load", topic=self.topic, first=self.written, count=count)
        self.begin(count)
        return self.account()

    def per_s(self, name):
        """Warms up in growing rounds. The last is timed, and is about as long for everyone."""
        share = min(max(self.rig.scale, 0.2), 1)
        count, warm_s = round(FIRST_ROUND_RECORDS * share), 0
        self.round(count)  # The group forms, which may repeat records.
        while warm_s < WARM_UP_S * share:
            seconds = self.round(count)["seconds"]
            warm_s += seconds
            rate = count / max(seconds - 1, 0.1)  # One second is the retry's delay.
            count = math.ceil(min(rate * WARM_UP_S * share / 2, count * 8))
        count = math.ceil(rate * ROUND_S * share)
        account = require_complete(self.round(count))
        if account["failed"] != count:
            raise Failure(f"{account['failed']} records failed, of {count}")
        say(f"  {name}: {count:,} records in {account['seconds']:.1f} s, complete")
        return count / account["seconds"]

    def lateness_p99_ms(self):
        flags = stream_flags(self.rig, STREAM_S)
        first = self.written
        self.begin(**flags)
        write_stream(self.rig, flags["count"], topic=self.retry_topic, form="spring", first=first)
        return require_complete(self.account())["late_p99_ms"]


def spring(rig):
    with rig.scope():
        retryd = Retryd(rig, "LogAppendTime")
        retryd.start()
        wait_for(retryd.daemon.is_ready, "retryd to be ready")
        application = Application(rig, "RetrydApplication", retryd.prefix)
        ours = application.per_s("retryd and its Java client")
        yield "end_to_end_per_s", ours
        yield "end_to_end_rss_mib", retryd.peak_mib() + peak_mib(application.process)
    with rig.scope():
        advised = Application(rig, "SpringApplication", "RECORD").per_s("Spring, RECORD")
        yield "spring_per_s", advised
        yield "throughput_vs_spring", ours / advised

    application = Application(rig, "SpringApplication", "BATCH")
    fastest = application.per_s("Spring, BATCH")
    yield "spring_batch_per_s", fastest
    yield "throughput_vs_spring_batch", ours / fastest
    yield "spring_lateness_p99_ms", application.lateness_p99_ms()
    yield "spring_rss_mib", peak_mib(application.process)


def clients(rig):
    """Each program times the second half of its records, and prints the CPU time of each."""
    count = rig.scaled(COST_RECORDS)
    topic, prefix = rig.new_topic(), rig.new_name()
    for name in [*(f"act-{tier}" for tier in TIERS), "dlq"]:
        rig.create_topic(f"{prefix}-{name}")
    # More than is read, so that as much is prefetched at the end of the timing as at its start.
    rig.tool("load", topic=topic, count=count + rig.scaled(PREFETCH_RECORDS))
    rig.settle()
    python = ROOT / "build/clients/python/venv/bin/python"
    programs = {
        "c": lambda *words: rig.spawn(BUILT / "cost-c", *words),
        "go": lambda *words: rig.spawn(BUILT / "cost-go", *words),
        "java": lambda *words: rig.spawn_java("Cost", *words),
        "python": lambda *words: rig.spawn(python, ROOT / "test/bench/cost/cost.py", *words),
    }
    for language, spawn in programs.items():
        cpu_us = {}
        for mode in ("bare", "library"):
            group = f"{prefix}-{language}-{mode}"
            process = spawn(mode, rig.brokers, topic, group, prefix, count)
            cpu_us[mode] = answer_of(process, PATIENCE_S)["cpu_us"]
        yield f"{language}_bare_us", cpu_us["bare"]
        yield f"{language}_cost_us", cpu_us["library"] - cpu_us["bare"]
