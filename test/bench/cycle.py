"""The two kinds of work for a service: a herd that it stores and releases, and a steady stream."""

import time
from dataclasses import dataclass
from urllib.error import URLError

from bench.rig import PATIENCE_S, Failure, answer_of, require_complete, say

DAY_MS = 86_400_000
STREAM_PER_S = 10_000
STREAM_DELAY_MS = 2000
STREAM_WARM_UP_S = 3
STREAM_BEHIND_S = 2  # How far the load generator may fall behind.

# A herd's due time is fixed before it is written, from the pace of the last herd of its kind.
FIRST_PACE_S = 1 / 20_000
PACE_MARGIN = 1.5
START_ALLOWANCE_S = 3
ATTEMPTS = 3
# With more delays than this, a herd would leave at the pace of its due times.
DENSE_DELAYS = 8


@dataclass
class Cycle:
    count: int
    value_bytes: int  # Of a wrapper.
    intake_per_s: float
    release_per_s: float
    intake_cpu_us: float
    release_cpu_us: float
    disk_bytes: float  # For each record.

    @property
    def per_s(self):
        return 1 / (1 / self.intake_per_s + 1 / self.release_per_s)


def follow(read, goal, what):
    """Waits until read() reaches the goal. Returns its rate from the time that it first moved.

    Asking costs the service time, so it asks often only at the start and near the end.
    """
    first, last, moved_at = None, None, time.monotonic()
    while True:
        try:
            value = read()
        except URLError:  # It does not listen yet.
            value = None
        now, pause = time.monotonic(), 0.01
        if value is not None and value >= goal:
            return (value - first[0]) / (now - first[1]) if first else None
        if value is not None and last is not None and value > last:
            first, moved_at = first or (value, now), now
        if first and value is not None and value > first[0]:
            left_s = (goal - value) * (now - first[1]) / (value - first[0])
            pause = min(max(left_s / 3, 0.01), 1)
        if now - moved_at > PATIENCE_S:
            raise Failure(f"{what} stands at {value} of {goal}")
        last = value
        time.sleep(pause)


def write_wrappers(rig, service, target, **flags):
    return rig.tool("load", topic=service.topic, form="wrapper", target=target, **flags)


def try_cycle(rig, service, count, size, delays):
    """Returns None if the herd fell due before all of it was stored."""
    kind = (type(service), size, delays)
    target = rig.new_topic()
    before, cpu_at_start = service.hold()

    began = time.time()
    due = began + rig.paces.get(kind, FIRST_PACE_S) * count * PACE_MARGIN + START_ALLOWANCE_S
    written = write_wrappers(
        rig, service, target, count=count, size=size, delays=delays, due_ms=int(due * 1000)
    )
    rig.settle()
    loaded = time.time()
    service.start()
    intake_per_s = follow(service.received, before + count, "intake")
    if intake_per_s is None:
        raise Failure(f"{count} records are too few to time; raise SCALE")
    cpu_when_stored = service.cpu_seconds()
    waiting, disk_bytes, stored = service.waiting(), service.disk_bytes(), time.time()
    rig.paces[kind] = (loaded - began) / count + 1 / intake_per_s
    if stored >= due:
        rig.paces[kind] = max(rig.paces[kind], (stored - began) / count)
        follow(lambda: -service.waiting(), 0, "release")
        return None
    if waiting != count:
        raise Failure(f"{waiting} records wait, of {count}")

    is_spread = delays > DENSE_DELAYS
    if is_spread:
        _, cpu_when_due = service.hold()
        time.sleep(max(due + delays / 1000 - time.time(), 0))
        service.start()
        follow(service.released, count, "release")
    else:
        time.sleep(max(due - time.time(), 0))
        cpu_when_due = service.cpu_seconds()
    follow(lambda: count - service.waiting(), count, "release")
    released, cpu_at_end = time.time(), service.cpu_seconds()
    account = require_complete(rig.tool("check", topic=target, count=count, size=size))
    release_began = account["first_append_ms"] / 1000 if service.polls or is_spread else due
    result = Cycle(
        count=count,
        value_bytes=written["value_bytes"],
        intake_per_s=intake_per_s,
        release_per_s=count / (released - release_began),
        intake_cpu_us=(cpu_when_stored - cpu_at_start) / count * 1e6,
        release_cpu_us=(cpu_at_end - cpu_when_due) / count * 1e6,
        disk_bytes=disk_bytes / count,
    )
    say(
        f"  {type(service).__name__}, {count:,} of {size} B, {delays} delay(s): "
        f"written in {loaded - began:.0f} s, in {result.intake_per_s:,.0f}/s, "
        f"waited {due - stored:.0f} s, out {result.release_per_s:,.0f}/s, complete"
    )
    return result


def cycle(rig, service, count, size=1024, delays=1):
    """Has the service store `count` records that all fall due together, and release them."""
    for _ in range(ATTEMPTS):
        if result := try_cycle(rig, service, count, size, delays):
            return result
        say("  some records fell due before all were stored; again, with a longer delay")
    raise Failure("the machine's speed varies too much to choose a due time")


def fill(rig, service, count):
    """Starts the service with `count` records that wait for a day. Returns their target."""
    target = rig.new_topic()
    write_wrappers(rig, service, target, count=count, delay_ms=DAY_MS)
    service.start()
    follow(service.waiting, count, "intake")
    rig.settle()
    return target


def stream_rate(rig):
    """Only the smallest scales slow the stream, so that they can pass on a busy machine."""
    return round(STREAM_PER_S * min(rig.scale * 10, 1))


def stream_flags(rig, seconds):
    """The count of a stream's records, and how many of them are warm-up."""
    skip = stream_rate(rig) * STREAM_WARM_UP_S
    return {"count": skip + rig.scaled(STREAM_PER_S * seconds), "skip": skip}


def write_stream(rig, count, **flags):
    written = rig.tool(
        "load", count=count, rate=stream_rate(rig), delay_ms=STREAM_DELAY_MS, **flags
    )
    if written["seconds"] > count / stream_rate(rig) + STREAM_BEHIND_S:
        raise Failure(f"the load generator managed only {count / written['seconds']:.0f} a second")


def stream(rig, service, target, waiting, seconds):
    """Sends a steady stream past those that wait. Returns the checker's account of it."""
    flags = stream_flags(rig, seconds)
    checker = rig.spawn_tool("check", topic=target, first=waiting, live=True, **flags)
    write_stream(
        rig, flags["count"], topic=service.topic, form="wrapper", target=target, first=waiting
    )
    account = require_complete(answer_of(checker))
    follow(lambda: -service.waiting(), -waiting, "release")
    if service.waiting() != waiting:
        raise Failure(f"{service.waiting()} records still wait, of {waiting}")
    return account
