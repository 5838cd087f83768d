"""The two services that store wrappers and release them: retryd, and its peer on MariaDB.

Each reads `topic`. It has CreateTime, so that the load generator decides the exact due times.
`hold` keeps a service from reading until `start`, and returns what `received` and `cpu_seconds`
will count on from.
"""

import getpass
import json
import signal
import subprocess
import urllib.request

from bench.rig import PATIENCE_S, Failure
from support.broker import free_port, is_listening
from support.daemon import Daemon
from support.usage import cpu_seconds, peak_mib
from support.waiting import wait_for

MARIADB = "/usr/sbin/mariadbd"


class Retryd:
    """The shipped defaults, but for its names, its port and its path."""

    polls = False

    def __init__(self, rig, timestamps="CreateTime"):
        self.rig = rig
        self.prefix = rig.new_name()
        self.daemon = Daemon(rig.folder(self.prefix), rig.brokers, self.prefix)
        self.daemon.settings["kafka"] = {"bootstrap.servers": rig.brokers}
        self.daemon.settings["retry"] = {"prefix": self.prefix}
        self.daemon.configure({})
        self.topic = rig.create_topic(self.daemon.tiers[0], timestamps)

    def hold(self):
        """The next process gets the same store."""
        if self.daemon.is_running():
            self.daemon.stop()
        return 0, 0

    def start(self):
        with (self.daemon.folder / "retryd.log").open("a") as log:
            self.daemon.process = self.rig.spawn(
                self.rig.binary, "run", "-c", self.daemon.ini, stdout=log, stderr=log
            )

    def metric(self, name, **labels):
        if self.daemon.process.poll() is not None:
            raise Failure(f"retryd exited:\n{self.daemon.log_text()[-4000:]}")
        return self.daemon.metric(f"retryd_{name}", **labels)

    def received(self):
        return self.metric("received_total")

    def released(self):
        return self.metric("release_lateness_seconds_count")

    def stall_ms(self):
        return self.metric("loop_longest_stall_seconds") * 1000

    def waiting(self):
        return self.metric("pending")

    def cpu_seconds(self):
        return cpu_seconds(self.daemon.process)

    def peak_mib(self):
        return peak_mib(self.daemon.process)

    def disk_bytes(self):
        return sum(path.stat().st_size for path in self.daemon.folder.glob("retryd.db*"))


class Quartz:
    """QuartzService.java, and a MariaDB of its own that listens on loopback."""

    polls = True

    def __init__(self, rig, polling=True):
        self.rig = rig
        name = rig.new_name()
        self.topic = rig.create_topic(name, "CreateTime")
        self.data = rig.folder(name)
        self.port, self.database_port = free_port(), free_port()
        options = [
            "--no-defaults",
            f"--datadir={self.data}",
            f"--user={getpass.getuser()}",
            f"--socket={self.data}/socket",
            "--bind-address=127.0.0.1",
            f"--port={self.database_port}",
            "--skip-grant-tables",
            "--innodb-buffer-pool-size=512M",
            "--innodb-log-file-size=1G",
            "--innodb-io-capacity=2000",
            "--max-allowed-packet=64M",
        ]
        log = self.data / "mariadb.log"
        with log.open("w") as output:
            self.database = rig.spawn(MARIADB, *options, stdout=output, stderr=subprocess.STDOUT)
        wait_for(
            lambda: is_listening(self.database_port) or self.database.poll() is not None,
            "MariaDB to start",
            PATIENCE_S,
        )
        if self.database.poll() is not None:
            raise Failure(f"MariaDB exited:\n{log.read_text()}")
        self.service = rig.spawn_java(
            "QuartzService", rig.brokers, self.topic, self.database_port, self.port
        )
        wait_for(
            lambda: is_listening(self.port) or self.service.poll() is not None,
            "the Quartz service to start",
            PATIENCE_S,
        )
        if polling:
            self.start_polling()

    def start_polling(self):
        self._counts("POST")

    def hold(self):
        """The JVM stays, and so stays warm."""
        counts = self.received(), self.cpu_seconds()
        self.service.send_signal(signal.SIGSTOP)
        return counts

    def start(self):
        self.service.send_signal(signal.SIGCONT)

    def _counts(self, method="GET"):
        if self.service.poll() is not None:
            raise Failure("the Quartz service exited")
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}", method=method)
        with urllib.request.urlopen(request, timeout=60) as response:
            return json.load(response)

    def received(self):
        return self._counts()["received"]

    def waiting(self):
        counts = self._counts()
        return counts["received"] - counts["released"]

    def cpu_seconds(self):
        return cpu_seconds(self.service) + cpu_seconds(self.database)

    def peak_mib(self):
        return peak_mib(self.service) + peak_mib(self.database)

    def disk_bytes(self):
        return sum(path.stat().st_size for path in self.data.glob("*/*.ibd"))
