"""The handler's work, for a Python consumer and for a driver that asks an oracle alike.

A value is `NUMBER KIND`. A `db` record is saved in the database, a `plain` one needs nothing, and a
`stuck` one always finds the database unavailable.
"""

import time
from pathlib import Path
from typing import NamedTuple

import psycopg


class Call(NamedTuple):
    """Times are time.monotonic()'s, which all processes share."""

    at: float
    ended_at: float
    number: int
    attempt: int
    ok: bool


def connect(folder):
    return psycopg.connect(host=str(folder), user="ledger", dbname="postgres", autocommit=True)


class Ledger:
    """For one thread. It adds each call to the file `journal`. A failure takes hang_s."""

    def __init__(self, database, journal, hang_s):
        self._database = database
        self._journal = Path(journal).open("ab", buffering=0)  # noqa: SIM115
        self._hang_s = hang_s
        self._connection = None

    def handle(self, value, attempt):
        number, kind = value.split()
        at, ok = time.monotonic(), False
        try:
            if kind == "stuck":
                raise psycopg.OperationalError("its shard is gone")
            if kind == "db":
                self._save(int(number))
            ok = True
        finally:
            if not ok:
                time.sleep(self._hang_s)
            self._journal.write(f"{at} {time.monotonic()} {number} {attempt} {ok:d}\n".encode())

    def _save(self, number):
        if self._connection is None or self._connection.closed:
            self._connection = connect(self._database)
        self._connection.execute("SELECT save(%s)", [number])


class Journal:
    """Follows the file that ledgers write."""

    def __init__(self, path):
        self.path = path
        self.calls = []
        self.saved_at = {}  # By number, for the first success.
        self._read_bytes = 0
        path.touch()

    def read(self):
        with self.path.open("rb") as file:
            file.seek(self._read_bytes)
            lines = file.read().split(b"\n")[:-1]
        for line in lines:
            self._read_bytes += len(line) + 1
            at, ended_at, number, attempt, ok = line.split()
            call = Call(float(at), float(ended_at), int(number), int(attempt), ok == b"1")
            self.calls.append(call)
            if call.ok:
                self.saved_at.setdefault(call.number, call.ended_at)
