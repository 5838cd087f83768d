"""Holds a record of a handler's calls to the promise of order. It knows nothing of the libraries.

`sequences` has each key's values, which are unique, in the order in which they were written.
"""

import math


def saved_at(calls):
    """When the handler first accepted each value."""
    times = {}
    for call in calls:
        if call.answer == "ok":
            times[call.value] = min(call.answered_at, times.get(call.value, math.inf))
    return times


def tried_too_soon(sequences, calls, dropped_at=None):
    """The values of the calls that began before every earlier value of their key was finished.

    `dropped_at` has the values that someone finished in another way, with the time.
    """
    calls = list(calls)  # A driver may still add to them.
    finished_at = saved_at(calls) | (dropped_at or {})
    turn_at = {}
    for values in sequences.values():
        latest = -math.inf
        for value in values:
            turn_at[value] = latest
            latest = max(latest, finished_at.get(value, math.inf))
    return [call.value for call in calls if call.at < turn_at.get(call.value, -math.inf)]


def lost(sequences, calls):
    saved = saved_at(calls)
    return [value for values in sequences.values() for value in values if value not in saved]


def wrong_balances(sequences, balances):
    """The accounts whose balance is not the sum of their values' last words."""
    return [
        account
        for account, values in sequences.items()
        if balances[account] != sum(int(value.split()[-1]) for value in values)
    ]
