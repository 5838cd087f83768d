"""The checker finds each kind of broken promise, and the schedule keeps its rules."""

import pytest
import retry_pb2

from faults.archive import Record
from faults.check import Checker
from faults.kinds import KINDS
from faults.schedule import has_tag, make_schedule

KEY, VALUE, HEADERS = b"c 1", b"after:500 x", [("h", None), ("h", b"again")]
ORIGINAL = Record("orders", 0, 900, KEY, VALUE, HEADERS)
REDELIVERY = ORIGINAL._replace(at_ms=1500, headers=[*HEADERS, ("retryd-attempt", b"1")])


def wrapped(topic, at_ms, value=VALUE, **fields):
    headers = [{"name": name.encode(), "value": content} for name, content in HEADERS]
    original = {"topic": "orders", "key": KEY, "value": value, "headers": headers}
    wrapper = retry_pb2.RetryWrapper(original=original, attempt=1, delay_ms=500, **fields)
    return Record(topic, 0, at_ms, KEY, wrapper.SerializeToString(), [])


RETRY = wrapped("retry", 1000)
UNDELIVERABLE = {"dead_reason": retry_pb2.DEAD_REASON_UNDELIVERABLE, "failures": [{}]}


def judge(deliveries, retries=(RETRY,), dead=(), deletable="", acknowledged=1):
    checker = Checker(deletable)
    checker.read_retries(retries)
    checker.read_targets([ORIGINAL, *deliveries])
    checker.read_dead_letters(dead)
    checker.time_takeovers([(950, [("retry", 0)])])
    return checker.finish(acknowledged)


def broken(verdict):
    return [name for name, cases in verdict.violations.items() if cases]


def test_a_record_that_comes_back_on_time_passes():
    verdict = judge([REDELIVERY])
    assert (broken(verdict), verdict.repeats, verdict.takeovers_ms) == ([], 0, [550])


@pytest.mark.parametrize(
    ("change", "violations"),
    [
        ({"at_ms": 1499}, ["early"]),
        ({"value": VALUE + b"!"}, ["altered"]),
        ({"headers": [("h", b""), *REDELIVERY.headers[1:]]}, ["altered"]),
        ({"headers": REDELIVERY.headers[::-1]}, ["altered"]),
        ({"partition": 1}, ["altered"]),
        ({"topic": "other"}, ["altered"]),
        ({"key": b"aborted"}, ["lost", "invented"]),
    ],
)
def test_a_wrong_redelivery_is_found(change, violations):
    assert broken(judge([REDELIVERY._replace(**change)])) == violations


def test_a_loss_is_found_wherever_it_happens():
    assert broken(judge([])) == ["lost"]
    assert broken(judge([], retries=[])) == ["lost"]
    assert broken(judge([REDELIVERY], retries=[RETRY] * 2)) == ["lost"]
    assert broken(judge([REDELIVERY], acknowledged=2)) == ["lost"]


def test_a_repeat_counts_unless_the_client_asked_twice():
    assert judge([REDELIVERY] * 3).repeats == 2
    assert judge([REDELIVERY] * 3, retries=[RETRY] * 2).repeats == 1


def test_a_dead_letter_pays_only_when_whole_and_for_a_deleted_target():
    letter, damaged = (wrapped("dlq", 1500, value, **UNDELIVERABLE) for value in (VALUE, b"?"))
    assert broken(judge([], dead=[letter], deletable="orders")) == []
    assert broken(judge([], dead=[damaged], deletable="orders")) == ["altered"]
    assert broken(judge([], dead=[letter])) == ["needlessly dead"]


def plan(seed, count):
    rounds = make_schedule(seed, count, list(KINDS))
    return [[(f.name, f.slot, f.after_s, f.random.random()) for f in faults] for faults in rounds]


def test_a_seed_gives_one_schedule_with_every_kind():
    assert plan(7, 200) == plan(7, 200) != plan(8, 200)
    assert sorted(name for faults in plan(7, len(KINDS)) for name, *_ in faults) == sorted(KINDS)


@pytest.mark.parametrize("seed", range(20))
def test_no_round_gives_up_both_copies(seed):
    rounds = [[name for name, *_ in faults] for faults in plan(seed, 200)]
    assert sum(map(len, rounds)) == 200
    for names in rounds:
        assert not all(any(has_tag(name, tag) for name in names) for tag in ("store", "log"))
