"""A real PostgreSQL with a folder of its own, reached through a Unix socket there."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

from outage.ledger import connect
from support.waiting import wait_for

DEBIAN_PATH = ":".join(map(str, Path("/usr/lib/postgresql").glob("*/bin")))
# PostgreSQL refuses to run as root.
USER = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
SCHEMA = """
CREATE TABLE entries (number int PRIMARY KEY);
CREATE TABLE allowance (per_s float, calls float, at timestamptz);

-- With a row in allowance it takes per_s calls a second, and can save up one second's worth.
CREATE FUNCTION save(int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE calls_left float;
BEGIN
    UPDATE allowance SET at = clock_timestamp(),
        calls = least(per_s, calls + per_s * extract(epoch FROM clock_timestamp() - at)) - 1
        RETURNING calls INTO calls_left;
    IF calls_left < 0 THEN
        RAISE insufficient_resources;
    END IF;
    INSERT INTO entries VALUES ($1) ON CONFLICT DO NOTHING;
END $$;
"""


class Database:
    """`uptimes` has a pair for each start: when it first answered, and when it was stopped."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="retryd-postgres-"))
        self.process = None
        self.uptimes = []

    def create(self):
        if USER:
            shutil.chown(self.folder, USER["user"])
        initdb = self._spawn("initdb", "-Uledger", "--auth=trust", "--no-sync", "--no-locale")
        assert initdb.wait() == 0, self._log_text()
        self.start()
        self.run(SCHEMA)

    def start(self, calls_per_s=None):
        settings = ["listen_addresses=", "fsync=off", "log_min_error_statement=panic"]
        self.process = self._spawn("postgres", "-k", self.folder, *(f"--{s}" for s in settings))
        wait_for(self._answers, "PostgreSQL to start")
        self.uptimes.append([time.monotonic(), float("inf")])
        if calls_per_s:
            self.run(f"INSERT INTO allowance VALUES ({calls_per_s}, 0, clock_timestamp())")

    def stop(self):
        self.uptimes[-1][1] = time.monotonic()
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(60) == 0, self._log_text()

    def is_up(self):
        return self.process is not None and self.process.poll() is None

    def remove(self):
        if self.is_up():
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
        shutil.rmtree(self.folder)

    def run(self, sql):
        with connect(self.folder) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def _answers(self):
        assert self.is_up(), self._log_text()
        try:
            return self.run("SELECT 1")
        except psycopg.OperationalError:
            return False

    def _spawn(self, program, *arguments):
        command = [shutil.which(program, path=DEBIAN_PATH) or program, "-D", "data", *arguments]
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, **USER)

    def _log_text(self):
        return (self.folder / "log").read_text()[-4000:]
