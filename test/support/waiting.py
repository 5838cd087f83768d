"""Waiting for a condition, with a deadline."""

import time


def wait_for(condition, what, timeout_s=60, progress=lambda: 0):
    """Returns the first true result of condition(), or fails naming what was awaited.

    A count from progress() renews the deadline each time it reaches a new high, so that
    bulk work fails when it stalls, whatever the speed of the machine.
    """
    deadline = time.monotonic() + timeout_s
    highest = 0
    while not (result := condition()):
        if (reached := progress()) > highest:
            highest = reached
            deadline = time.monotonic() + timeout_s
        if time.monotonic() > deadline:
            stall = f", stalled at {highest}" if highest else ""
            raise AssertionError(f"waited {timeout_s} s for {what}{stall}")
        time.sleep(0.05)
    return result
