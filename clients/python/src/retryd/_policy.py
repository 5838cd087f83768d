"""Retry policies: how long to wait before each retry, and where it is delivered."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

MAX_OPTIONS = 1000
MAX_DELAY_MS = 2**63 - 1

Destination = Literal["original", "own"]


def check_delay(what: str, delay_ms: int) -> None:
    if not isinstance(delay_ms, int) or not 0 <= delay_ms <= MAX_DELAY_MS:
        raise ValueError(f"{what} must be whole milliseconds from 0 to 2**63 - 1, not {delay_ms!r}")


def _check_count(count: int) -> None:
    if not 0 <= count <= MAX_OPTIONS:
        raise ValueError(f"a policy has 0 to {MAX_OPTIONS} delays, not {count}")


@dataclass(frozen=True)
class Policy:
    """One retry for each delay, on the group's "own" TOPIC.GROUP.retry or the "original" topic."""

    delays_ms: Sequence[int]
    destination: Destination = "own"

    def __post_init__(self) -> None:
        _check_count(len(self.delays_ms))
        object.__setattr__(self, "delays_ms", tuple(self.delays_ms))
        for delay_ms in self.delays_ms:
            check_delay("a delay", delay_ms)
        if self.destination not in ("original", "own"):
            raise ValueError(f'destination must be "original" or "own", not {self.destination!r}')

    @classmethod
    def backoff(
        cls,
        initial_ms: int,
        factor: float,
        cap_ms: int,
        count: int,
        destination: Destination = "own",
    ) -> Policy:
        """count delays, each factor times the one before, none above cap_ms."""
        check_delay("initial_ms", initial_ms)
        check_delay("cap_ms", cap_ms)
        _check_count(count)
        if not 1 <= factor < math.inf:
            raise ValueError(f"factor must be finite and at least 1, not {factor!r}")
        delays_ms = []
        delay = float(initial_ms)
        for _ in range(count):
            delays_ms.append(min(int(delay), cap_ms))
            delay = min(delay * factor, float(cap_ms))
        return cls(delays_ms, destination)


TIERED = Policy((60_000, 300_000, 1_800_000, 3_600_000))
EXPONENTIAL = Policy.backoff(500, 2, 30_000, 8)
