"""The checker finds each way to break the promise, and accepts what the promise allows."""

import pytest

from order.check import lost, tried_too_soon, wrong_balances
from support.oracle import Call

SEQUENCES = {"a": ["a1", "a2", "a3"], "b": ["b1"]}


def calls(text):
    """One call after another. A value with "!" fails."""
    return [
        Call(0, 0, word.rstrip("!"), at, "fail" if "!" in word else "ok", at + 0.5)
        for at, word in enumerate(text.split())
    ]


@pytest.mark.parametrize(
    ("history", "too_soon", "missing"),
    [
        ("a1! b1 a1 a2 a3", [], []),
        ("a1 a2 a1! a1 a2 a3 b1", [], []),
        ("a1! a2! a1 a2 a3 b1", ["a2"], []),
        ("a2 a3 a1 b1", ["a2", "a3"], []),
        ("a1 a2! a3", ["a3"], ["a2", "b1"]),
    ],
)
def test_histories(history, too_soon, missing):
    assert tried_too_soon(SEQUENCES, calls(history)) == too_soon
    assert lost(SEQUENCES, calls(history)) == missing


def test_a_call_that_overlaps_the_one_before_is_too_soon():
    first, second = calls("a1 a2")
    first.answered_at = second.at + 0.1
    assert tried_too_soon(SEQUENCES, [first, second]) == ["a2"]


def test_a_dropped_record_counts_from_its_time():
    assert tried_too_soon(SEQUENCES, calls("a1! a2! a2 a3"), {"a1": 1.5}) == ["a2"]


def test_a_wrong_balance_is_found():
    sequences = {"a": ["a 0 5", "a 1 -2"], "b": ["b 0 1"]}
    assert wrong_balances(sequences, {"a": 3, "b": 2}) == ["b"]
