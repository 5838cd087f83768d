"""A retryd on a host and a disk of its own, with a wall clock that the campaign can step."""

import contextlib
import json
import os
import sqlite3
import subprocess
from pathlib import Path

from support.broker import ROOT
from support.daemon import Daemon

SESSION_MS = 6000
PARTITIONS = 3
TOKEN = "the-fault-campaign-token"


def libfaketime():
    return next(Path("/usr/lib").glob("**/faketime/libfaketimeMT.so.1"))


class Instance(Daemon):
    def __init__(self, folder, brokers, prefix, binary, host):
        super().__init__(folder, brokers, prefix, binary=binary)
        self.name = self.folder.name
        self.host = host
        self.tiers = self.tiers[:2]
        self.url = self.url.replace("127.0.0.1", host.address)
        self.disk = self.folder / "disk"
        self.store = self.disk / "retryd.db"
        self.fatal_switch = self.folder / "fail-the-producer"
        self.clock = self.folder / "clock"
        self.preload = f"{ROOT / 'build/faults/preload.so'}:{libfaketime()}"
        host.make_disk(self.disk)
        self.step_clock(0)
        (self.folder / "tokens").write_text(f"admin {TOKEN}\n")
        self.configure(
            {
                # Lingering spares the brokers' CPU, and leaves more in flight when a fault strikes.
                "kafka": {
                    "client.id": self.name,
                    "session.timeout.ms": SESSION_MS,
                    "linger.ms": 20,
                },
                "retry": {
                    "topics": ", ".join(self.tiers),
                    "partitions": PARTITIONS,
                    "sweep_interval": "2s",
                },
                "store": {"path": self.store},
                "http": {
                    "listen": self.url.removeprefix("http://"),
                    "token_file": self.folder / "tokens",
                },
            }
        )

    def start(self):
        variables = [
            f"LD_PRELOAD={self.preload}",
            f"FAULTS_FATAL_SWITCH={self.fatal_switch}",
            f"FAKETIME_TIMESTAMP_FILE={self.clock}",
            "FAKETIME_CACHE_DURATION=1",
            "FAKETIME_DONT_FAKE_MONOTONIC=1",
            "NO_FAKE_STAT=1",
        ]
        command = ["env", *variables, self.binary, "run", "-c", self.ini]
        with (self.folder / "retryd.log").open("a") as log:
            self.process = self.host.start(command, log)

    def kill(self):
        super().kill()
        for path in Path("/dev/shm").glob(f"*faketime_*_{self.process.pid}"):
            path.unlink()

    def request(self, method, path):
        return super().request(method, path, headers={"Authorization": f"Bearer {TOKEN}"})

    def members(self):
        """The name and the (topic, partition) pairs of each instance, as this one lists them."""
        items = json.loads(self.request("GET", "/api/v1/instances")[1])["items"]
        return sorted(
            (item["client_id"], sorted((p["topic"], p["partition"]) for p in item["partitions"]))
            for item in items
        )

    def describe(self):
        try:
            return f"{self.name} says {self.request('GET', '/readyz')} and lists {self.members()}"
        except OSError as error:
            return f"{self.name} does not answer: {error}"

    def log_text(self):
        return subprocess.check_output(["tail", "-n50", self.folder / "retryd.log"], text=True)

    def step_clock(self, offset_s):
        draft = self.clock.with_suffix(".new")
        draft.write_text(f"{offset_s:+d}\n")
        os.replace(draft, self.clock)

    def delete_store(self):
        for path in self.disk.iterdir():
            path.unlink()

    def holds_rows(self, due_by_ms=2**62):
        """Looks in the store itself, which also has rows of partitions that others own."""
        try:
            with contextlib.closing(sqlite3.connect(f"file:{self.store}?mode=ro", uri=True)) as db:
                query = "SELECT EXISTS (SELECT * FROM waiting WHERE due_ms <= ?)"
                return db.execute(query, [due_by_ms]).fetchone()[0]
        except sqlite3.DatabaseError:
            return True
