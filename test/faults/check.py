"""Judges a campaign from its topics alone. It shares no code with retryd and asks it nothing.

A *debt* is one attempt at one record: (key, attempt). Each record on a retry topic asks for one,
and a redelivery or retryd's dead letter pays it.
"""

import collections
from dataclasses import dataclass, field

import retry_pb2

DEBTS_BY_RULE = 2  # The length of the policies in traffic.py.
VIOLATIONS = ("lost", "early", "altered", "invented", "needlessly dead")


@dataclass(slots=True)
class Debt:
    target: str
    due_ms: int
    source: tuple  # (topic, partition)
    written_ms: int
    asked: int = 0  # More than once when a client has repeated itself.
    paid: int = 0
    paid_ms: int | None = None


@dataclass
class Verdict:
    records: int = 0
    retries: int = 0
    redelivered: int = 0
    dead: int = 0
    repeats: int = 0
    takeovers_ms: list = field(default_factory=list)
    violations: dict = field(default_factory=lambda: {name: [] for name in VIOLATIONS})
    repeated: list = field(default_factory=list)  # (when, when first, key, source), for a look.


def content_of(value, headers):
    return hash((value, *(pair for pair in headers if not pair[0].startswith("retryd-"))))


def optional(message, name):
    return getattr(message, name) if message.HasField(name) else None


class Checker:
    """Give it the retry topics, then the targets, then the dead letters. Records without a key
    are those that sealed a topic."""

    def __init__(self, deletable_topic):
        self.deletable_topic = deletable_topic
        self.verdict = Verdict()
        self.debts = {}
        self.originals = {}  # Key: its content, and the partitions that it was written to.
        self.expected = {}  # Key: how many attempts its client must ask for.
        self.must_die = set()

    def blame(self, violation, key, attempt, detail=""):
        self.verdict.violations[violation].append(f"{key.decode()}, attempt {attempt} {detail}")

    def read_retries(self, records):
        for record in records:
            if record.key is None:
                continue
            plain = dict(record.headers)
            if "retryd-target" in plain:
                target, attempt = plain["retryd-target"].decode(), 1
                delay_ms = int(plain["retryd-delays"].removesuffix(b"ms"))
                self.originals[record.key] = (content_of(record.value, record.headers), ())
            else:
                wrapper = retry_pb2.RetryWrapper.FromString(record.value)
                target = wrapper.target_topic or wrapper.original.topic
                attempt, delay_ms = wrapper.attempt, wrapper.delay_ms
            fresh = Debt(target, record.at_ms + delay_ms, record[:2], record.at_ms)
            debt = self.debts.setdefault((record.key, attempt), fresh)
            debt.due_ms = min(debt.due_ms, fresh.due_ms)
            debt.asked += 1
            self.verdict.retries += 1

    def pay(self, key, attempt, at_ms):
        debt = self.debts.get((key, attempt))
        if not debt:
            self.blame("invented", key, attempt)
            return None
        debt.paid += 1
        first_ms = debt.paid_ms or at_ms
        debt.paid_ms = min(first_ms, at_ms)
        if debt.paid > debt.asked:
            self.verdict.repeats += 1
            self.verdict.repeated.append((at_ms, first_ms, key.decode(), debt.source))
        if at_ms < debt.due_ms:
            self.blame("early", key, attempt, f"by {debt.due_ms - at_ms} ms at {at_ms}")
        return debt

    def read_targets(self, records):
        redeliveries = []
        for record in records:
            if record.key is None:
                continue
            content = content_of(record.value, record.headers)
            attempt = dict(record.headers).get("retryd-attempt")
            if attempt is not None:
                redeliveries.append((record.key, int(attempt), content, *record[:3]))
                continue
            _, places = self.originals.get(record.key, (None, ()))
            self.originals[record.key] = (content, (*places, record[:2]))
            goes_by_rule = record.value.startswith(b"rule")
            self.expected[record.key] = DEBTS_BY_RULE if goes_by_rule else 1
            if goes_by_rule and record.key.startswith(b"go"):
                self.must_die.add(record.key)

        for key, attempt, content, topic, partition, at_ms in redeliveries:
            self.verdict.redelivered += 1
            if not (debt := self.pay(key, attempt, at_ms)):
                continue
            original, places = self.originals.get(key, (None, ()))
            is_astray = places and places[0][0] == topic and (topic, partition) not in places
            if content != original or topic != debt.target or is_astray:
                self.blame("altered", key, attempt, f"at {at_ms}")

    def read_dead_letters(self, records):
        for record in records:
            if record.key is None:
                continue
            self.verdict.dead += 1
            wrapper = retry_pb2.RetryWrapper.FromString(record.value)
            key, attempt = wrapper.original.key, wrapper.attempt
            headers = [(h.name.decode(), optional(h, "value")) for h in wrapper.original.headers]
            if content_of(wrapper.original.value, headers) != self.originals.get(key, [None])[0]:
                self.blame("altered", record.key, attempt, "as a dead letter")
            if wrapper.dead_reason == retry_pb2.DEAD_REASON_EXHAUSTED:
                self.must_die.discard(key)
            elif (debt := self.pay(key, attempt, record.at_ms)) and (
                debt.target != self.deletable_topic
            ):
                self.blame("needlessly dead", key, attempt, wrapper.failures[-1].message)

    def time_takeovers(self, takeovers):
        """Each is the moment that an instance was lost, and the partitions that it had. It ends
        when each of them has had a record delivered that was written after that moment."""
        by_source = collections.defaultdict(list)
        for debt in self.debts.values():
            if debt.paid:
                by_source[debt.source].append((debt.written_ms, debt.paid_ms))
        for at_ms, sources in takeovers:
            firsts = [
                min((paid for written, paid in by_source[tuple(s)] if written > at_ms), default=0)
                for s in sources
            ]
            if firsts and all(firsts):
                self.verdict.takeovers_ms.append(max(firsts) - at_ms)

    def finish(self, acknowledged):
        """`acknowledged` is how many records the brokers told the traffic that they had."""
        self.verdict.records = len(self.originals)
        for (key, attempt), debt in self.debts.items():
            if debt.paid < debt.asked:
                self.blame("lost", key, attempt, f"on {debt.source} at {debt.written_ms}")
        for key, count in self.expected.items():
            if not any((key, n) in self.debts and not self.debts[key, n].paid for n in (1, 2)):
                if (key, count) not in self.debts:
                    self.blame("lost", key, count, "never reached a retry topic")
                elif key in self.must_die:
                    self.blame("lost", key, count, "never became a dead letter")
        found = sum(not key.startswith(b"transaction") for key in self.originals)
        if found < acknowledged:
            self.verdict.violations["lost"].append(f"{acknowledged - found} records, by Kafka")
        return self.verdict
