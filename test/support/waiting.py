"""Waiting for a condition, with a deadline."""

import time


def wait_for(condition, what, timeout_s=60):
    """Returns the first true result of condition(), or fails naming what was awaited."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout_s} s for {what}")
        time.sleep(0.05)
    return result
