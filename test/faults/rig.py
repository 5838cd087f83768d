"""Three instances and their traffic on a cluster, taken through a schedule and then judged."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from faults.archive import Archive, load
from faults.check import Checker
from faults.cluster import PATIENCE_S, eventually
from faults.instance import PARTITIONS, Instance
from faults.kinds import KINDS
from faults.schedule import INSTANCES, has_tag
from faults.traffic import DELAYS_MS, STREAMS, Traffic
from support.waiting import wait_for

ROUND_GUESS_S = 15


def now_ms():
    return time.time_ns() // 1_000_000


class Rig:
    def __init__(self, folder, cluster, make_host, binary, seed):
        self.folder = folder
        self.prefix = folder.name
        self.group = f"{self.prefix}d"
        self.cluster = cluster
        self.make_host = make_host
        self.instances = [
            Instance(folder / f"retryd{n}", cluster.brokers, self.prefix, binary, make_host())
            for n in range(INSTANCES)
        ]
        self.instances[0].configure({"kafka": {"enable.idempotence": "true"}})
        self.tiers = self.instances[0].tiers
        self.traffic = Traffic(folder, cluster, self.prefix, self.tiers, seed)
        self.archive = Archive(folder / "topics", cluster)
        self.owners = {}
        self.takeovers = []
        self.last_copies_due_ms = 0

    def note_loss(self, fault):
        if fault.is_timed:
            self.takeovers.append((now_ms(), self.owners[fault.instance.name]))

    def note_last_copies(self):
        self.last_copies_due_ms = now_ms() + max(DELAYS_MS)

    def wait_recovered(self):
        def is_whole():
            self.traffic.check_clients()
            if not all(instance.is_ready() for instance in self.instances):
                return False
            views = [instance.members() for instance in self.instances]
            self.owners = dict(views[0])
            return (
                all(view == views[0] for view in views)
                and len(views[0]) == len(self.owners) == INSTANCES
                and sum(map(len, self.owners.values())) == PARTITIONS * len(self.tiers)
            )

        self.cluster.wait_healthy()
        try:
            eventually(is_whole, "every instance to be ready and list the same partitions for each")
        except AssertionError as error:
            for instance in self.instances:
                error.add_note(instance.describe())
            raise

    def start(self):
        for instance in self.instances:
            instance.start()
        self.wait_recovered()
        self.traffic.start_clients(self.make_host)

    def strike(self, fault):
        time.sleep(fault.after_s)
        started_ms = now_ms()
        KINDS[fault.name].strike(self, fault)
        with (self.folder / "faults.log").open("a") as log:
            print(json.dumps([started_ms, now_ms(), str(fault)]), file=log)

    def play_round(self, faults):
        for fault in faults:
            if fault.slot is not None:
                fault.instance = self.instances[fault.slot]
            if has_tag(fault.name, "store"):
                wait_for(
                    lambda fault=fault: not fault.instance.holds_rows(self.last_copies_due_ms),
                    "the last copies to be delivered",
                    PATIENCE_S,
                )
        with ThreadPoolExecutor(len(faults)) as pool:
            list(pool.map(self.strike, faults))
        self.wait_recovered()
        if any(fault.name == "recreate_retry_topic" for fault in faults):
            self.traffic.needs_new_producer = True

    def play(self, rounds, records):
        """The traffic is spread over the rounds, and goes on until both are through."""
        traffic, started_s = self.traffic, time.monotonic()
        traffic.thread.start()
        for done, faults in enumerate(rounds):
            round_s = (time.monotonic() - started_s + 2 * ROUND_GUESS_S) / (done + 2)
            left = max(records - traffic.sent, records / len(rounds) / 2)
            traffic.rate_per_s = left / ((len(rounds) - done) * round_s)
            if done == 0:
                wait_for(lambda: all(each.holds_rows() for each in self.instances), "traffic")
            self.play_round(faults)
            elapsed_s = time.monotonic() - started_s
            names = "; ".join(map(str, faults))
            print(f"{elapsed_s:5.0f} s {done + 1}/{len(rounds)} {traffic.sent} sent: {names}")
        traffic.rate_per_s *= 2
        traffic.until_sent = records
        traffic.thread.join(PATIENCE_S)
        assert not traffic.thread.is_alive(), "the traffic cannot finish"

    def wait_drained(self):
        readers = [(self.group, topic) for topic in self.tiers] + [
            (self.traffic.topics[name], topic)
            for name in self.traffic.drivers
            for topic in self.traffic.read_by(name)
        ]

        def is_drained():
            self.traffic.check_clients()
            ends = [self.cluster.ends(topic) for _, topic in readers]
            return (
                all(
                    max(commit.offset, 0) >= end[partition]
                    for reader, end in zip(readers, ends, strict=True)
                    for partition, commit in self.cluster.commits(*reader).items()
                )
                and all(each.is_ready() and not each.holds_rows() for each in self.instances)
                and ends == [self.cluster.ends(topic) for _, topic in readers]
            )

        eventually(lambda: time.sleep(0.5) or is_drained(), "every record to be dealt with")

    def judge(self):
        targets = [topic for name in STREAMS for topic in self.traffic.read_by(name)]
        dead = [self.instances[0].dlq]
        for topic in self.tiers + targets + dead:
            self.archive.save(topic)
        checker = Checker(self.traffic.topics["doomed"])
        checker.read_retries(load(self.archive.folder, self.tiers))
        checker.read_targets(load(self.archive.folder, targets))
        checker.read_dead_letters(load(self.archive.folder, dead))
        checker.time_takeovers(self.takeovers)
        return checker.finish(self.traffic.sent)

    def kill(self):
        self.traffic.kill()
        for instance in self.instances:
            if instance.process:
                instance.kill()
