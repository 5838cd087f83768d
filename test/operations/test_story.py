"""After an outage: group the dead letters, replay one cause through a crash, and mend one record,
while ordinary retries go on.

STORY_LETTERS sets the size. With STORY_LATENESS_MS, which is for an idle machine, no ordinary
retry may be later than that while retryd runs, and no second may have half as many replays again
as the rate. `make test-story` sets both.
"""

import bisect
import itertools
import json
import os
import subprocess
import threading
import time

from confluent_kafka import Producer

from operations.letters import CAUSES, now_ms, outage, send, wrapper
from support.api import Cli
from support.records import Reader, header, read
from support.waiting import wait_for

LETTERS = int(os.environ.get("STORY_LETTERS", "10000"))
LATENESS_MAX_MS = float(os.environ.get("STORY_LATENESS_MS", "inf"))
TIMEOUTS = {n for n in range(LETTERS) if CAUSES[n % len(CAUSES)][0] == "TimeoutError"}
RATE = min(len(TIMEOUTS) // 10, 4000)
BUSIEST_MAX = RATE * 1.5 if "STORY_LATENESS_MS" in os.environ else float("inf")
DELAY_MS = 500


class OrdinaryRetries(threading.Thread):
    """Another team's consumer, failing twenty records a second."""

    def __init__(self, daemon, brokers, topic):
        super().__init__(daemon=True)
        self.tier, self.topic = daemon.tiers[0], topic
        self.producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
        self.due_ms = {}
        self.enough = threading.Event()

    def run(self):
        for n in itertools.count():
            retry = wrapper(self.topic, n, delay_ms=DELAY_MS)

            def note(error, message, id=retry.id):
                self.due_ms[id] = message.timestamp()[1] + DELAY_MS

            self.producer.produce(self.tier, retry.SerializeToString(), on_delivery=note)
            self.producer.flush(60)
            if self.enough.wait(0.05):
                return

    def released_ms(self, brokers):
        """Stops, waits for all of them, and returns when each was first released."""
        self.enough.set()
        self.join()
        first = {}

        def have_all_come():
            for record in reversed(read(brokers, self.topic)):
                first[header(record, "retryd-id")] = record.timestamp()[1]
            return first.keys() == self.due_ms.keys()

        wait_for(have_all_come, "every ordinary retry")
        return first


def replay_through_a_crash(api, cli, cause):
    """Returns the job, and when retryd was killed and when it was ready again."""
    command = ("dead", "replay", "--cause", cause, "--rate", f"{RATE}/s", "--yes", "--json")
    with cli.start(*command, stdout=subprocess.PIPE) as replay:
        try:
            wait_for(lambda: api.count_dead(cause=cause) < len(TIMEOUTS) * 2 / 3, "a third", 300)
            api.daemon.kill()
            killed_ms = now_ms()
            assert replay.poll() is None
            api.daemon.start()
            back_ms = now_ms()
            job = json.loads(replay.communicate(timeout=600)[0])
        finally:
            replay.kill()
    assert replay.returncode == 0
    return job, killed_ms, back_ms


def collect_replays(brokers, topic):
    """Returns the release times of all replays, once each timeout has come."""
    numbers, times = set(), []
    deadline = time.monotonic() + 300
    with Reader(brokers, topic) as reader:
        while len(numbers) < len(TIMEOUTS):
            assert time.monotonic() < deadline, f"{len(TIMEOUTS - numbers)} are lost"
            for record in reader.poll():
                numbers.add(json.loads(record.value())["order"])
                times.append(record.timestamp()[1])
            reader.records.clear()
    assert numbers == TIMEOUTS
    return sorted(times)


def mend_one(cli, brokers, topic):
    """The consumer's handler rejects the record's value, and takes the edited one."""

    def handle(value):
        return json.loads(value)["amount"] > 0

    [dead] = cli.json("Dead", "dead", "list", "--error", "is negative", "--limit", "1")
    order = json.loads(cli("dead", "show", dead["id"], "--as", "raw").stdout)
    assert not handle(json.dumps(order))
    cli("dead", "edit", dead["id"], "--value", json.dumps(order | {"amount": -order["amount"]}))
    cli("dead", "replay", dead["id"])

    with Reader(brokers, topic) as reader:

        def find():
            return [r for r in reader.poll() if header(r, "retryd-id") == dead["id"]]

        [record] = wait_for(find, "the mended record", 300)
    assert handle(record.value())
    assert cli.json("Dead", "dead", "list", dead["id"]) == []


def test_an_outage_is_grouped_replayed_through_a_crash_and_mended(own, brokers, topic, other_topic):
    api = own()
    cli = Cli(api.daemon)
    ordinary = OrdinaryRetries(api.daemon, brokers, other_topic)
    ordinary.start()
    try:
        send(api.daemon, api.daemon.dlq, outage(topic, LETTERS))
        api.wait_for_dead(LETTERS, timeout_s=600)
        groups = cli.json("Group", "dead", "groups")
        assert [group["count"] * 10 for group in groups] == [6 * LETTERS, 3 * LETTERS, LETTERS]

        job, killed_ms, back_ms = replay_through_a_crash(api, cli, groups[0]["id"])
        assert (job["state"], job["done"], job["failed"]) == ("done", len(TIMEOUTS), 0)
        times = collect_replays(brokers, topic)
        assert cli.json("Group", "dead", "groups") == groups[1:]
        mend_one(cli, brokers, topic)
    finally:
        ordinary.enough.set()
    released = ordinary.released_ms(brokers)

    busiest = max(bisect.bisect_left(times, at + 1000) - n for n, at in enumerate(times))
    assert times[-1] - job["created_at_ms"] >= len(TIMEOUTS) / RATE * 950

    # One that fell due while no retryd ran is late only from the restart.
    lateness = sorted(
        released[id] - (max(due, back_ms) if due <= back_ms < released[id] else due)
        for id, due in ordinary.due_ms.items()
        if not killed_ms < released[id] <= back_ms
    )
    print(
        f"\n{LETTERS} dead letters; {len(TIMEOUTS)} replayed at {RATE}/s in "
        f"{(times[-1] - times[0]) / 1000:.1f} s, of which retryd was away for "
        f"{(back_ms - killed_ms) / 1000:.1f} s; {len(times) - len(TIMEOUTS)} repeated; "
        f"{busiest} in the busiest second\n{len(released)} ordinary retries, late by "
        f"{lateness[len(lateness) // 2]} ms (median), {lateness[len(lateness) * 99 // 100]} ms "
        f"(p99), {lateness[-1]} ms (worst)"
    )
    assert all(released[id] >= due for id, due in ordinary.due_ms.items())
    assert any(back_ms < at < times[-1] for at in released.values()), "they waited for the replay"
    assert lateness[-1] <= LATENESS_MAX_MS
    assert busiest <= BUSIEST_MAX
