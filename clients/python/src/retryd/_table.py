"""The blocked keys of one source partition, and their text in its commit."""

from __future__ import annotations

import re
import string
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

EPOCH_BITS = 48
CHASE_INTERVAL_MS = 1000
CHASE_LIMIT_MS = 500
_DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"
_PREFIX = "retryd1:"
_TEXT = re.compile(_PREFIX + r"([A-Za-z0-9+/]{26})((?:[A-Za-z0-9+/]{20})*)[.\0]*")
_MAX_DISTANCE = 64**6 - 1


class Blocked(NamedTuple):
    done: int  # The key is finished up to this offset.
    tail: int  # Its last record that was handed to retryd.


@dataclass(slots=True)
class Table:
    epoch: int | None = None  # None until there is a table.
    next: int = -1  # The offset after the last record read from the source.
    own: int = -1  # The same for the own partition, or -1 if it is not known.
    keys: dict[int, Blocked] = field(default_factory=dict)  # By hash.
    _lowest_done: int = field(default=-1, compare=False)  # No key's is lower.

    @classmethod
    def parse(cls, text: str, offset: int) -> Table:
        """The table of a commit at this offset."""
        match = _TEXT.fullmatch(text)
        if not match or _number(match[1][8:17]) != offset:
            return cls()
        table = cls(_number(match[1][:8]), offset, _number(match[1][17:]) - 1)
        for hashed, done, tail in re.findall("(.{8})(.{6})(.{6})", match[2]):
            table.keys[_number(hashed)] = Blocked(offset - _number(done), offset - _number(tail))
        return table

    def text(self) -> str | None:
        if self.epoch is None:
            return None
        keys = "".join(
            _digits(hashed, 8) + _digits(self.next - done, 6) + _digits(self.next - tail, 6)
            for hashed, (done, tail) in sorted(self.keys.items())
        )
        head = _digits(self.epoch, 8) + _digits(self.next, 9) + _digits(self.own + 1, 9)
        return f"{_PREFIX}{head}{keys}."

    def is_jump(self, offset: int, log_start: Callable[[], int]) -> bool:
        """Whether the source's record at offset does not follow on from this table."""
        if self.epoch is None or offset < self.next:
            return True
        if offset > self.next and log_start() > self.next:
            return True
        if offset - self._lowest_done >= _MAX_DISTANCE:
            self._lowest_done = min((key.done for key in self.keys.values()), default=offset - 1)
        return offset - self._lowest_done >= _MAX_DISTANCE

    def restart(self, epoch: int, offset: int) -> None:
        self.epoch, self.next, self.keys, self._lowest_done = epoch, offset, {}, offset - 1

    def done(self, hashed: int) -> int:
        return self.keys[hashed].done if hashed in self.keys else self.next - 1

    def finish(self, hashed: int, offset: int) -> None:
        tail = self.keys[hashed].tail
        if offset >= tail:
            del self.keys[hashed]
        else:
            self.keys[hashed] = Blocked(offset, tail)


class Chase:
    """Lets a busy key come free, whose next record is always read before its last follower is back.

    Now and then it notes a follower. If that one is finished soon, the source waits a moment.
    """

    def __init__(self) -> None:
        self._since_ms = -CHASE_INTERVAL_MS
        self._hash = self._offset = -1

    def should_wait(self, table: Table, key: bytes | None, offset: int, now_ms: int) -> bool:
        """For the source's next record."""
        if key is None or (hashed := key_hash(key)) not in table.keys:
            return False
        age_ms = now_ms - self._since_ms
        if age_ms >= CHASE_INTERVAL_MS:
            self._since_ms, self._hash, self._offset = now_ms, hashed, offset
            return False
        is_near = hashed == self._hash and table.done(hashed) >= self._offset
        return is_near and age_ms < CHASE_LIMIT_MS


def capacity(room_bytes: int) -> int:
    return (room_bytes - 36) // 20


def key_hash(key: bytes) -> int:
    """FNV-1a of 64 bits, folded to 48."""
    fnv = 0xCBF29CE484222325
    for byte in key:
        fnv = (fnv ^ byte) * 0x100000001B3 & 0xFFFFFFFFFFFFFFFF
    return (fnv ^ fnv >> 48) & 0xFFFFFFFFFFFF


def _digits(number: int, count: int) -> str:
    return "".join([_DIGITS[number >> shift & 63] for shift in range(6 * count - 6, -1, -6)])


def _number(digits: str) -> int:
    number = 0
    for digit in digits:
        number = number << 6 | _DIGITS.index(digit)
    return number
