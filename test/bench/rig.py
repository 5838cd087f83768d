"""What every part works with: the broker, topics that go away again, and the C tool."""

import json
import os
import shutil
import subprocess
import threading
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, NewTopic

from support.broker import ROOT
from support.waiting import wait_for

BUILT = ROOT / "build/bench"
PARTITIONS = 6  # retryd's default.
BUSY_DISK_BYTES = 64 << 20
PATIENCE_S = 300  # How long anything may go without progress.


class Failure(Exception):
    """A run whose figures must not be used."""


def say(text):
    print(f"{time.strftime('%H:%M:%S')} {text}", flush=True)


def end(process):
    process.kill()
    process.wait()


def answer_of(process, timeout_s=None):
    """The JSON object that a process prints before it ends."""
    output, _ = process.communicate(timeout=timeout_s)
    if process.returncode != 0:
        raise Failure(f"{' '.join(process.args)} ended with status {process.returncode}")
    return json.loads(output)


def require_complete(account):
    faults = {name: account.get(name) for name in ("missing", "repeated", "wrong", "early")}
    if any(faults.values()):
        raise Failure(f"the output is not the input: {faults}")
    return account


class Rig:
    def __init__(self, brokers, folder, binary, scale, wanted):
        self.brokers = brokers
        self.binary = binary
        self.scale = scale
        self.wanted = wanted  # The keys of the figures that are asked for.
        self.paces = {}  # See cycle.py.
        self._folder = Path(folder)
        self._admin = AdminClient({"bootstrap.servers": brokers, "log_level": 0})
        self._cleanups = None

    def scaled(self, count):
        return max(round(count * self.scale), 1000)

    @contextmanager
    def scope(self):
        """Processes, folders and topics that are made inside it go away at its end."""
        outer = self._cleanups
        try:
            with ExitStack() as self._cleanups:
                yield
        finally:
            self._cleanups = outer

    def new_name(self):
        """A name for topics to start with, and for a folder."""
        name = f"b{uuid.uuid4().hex[:7]}"
        self.folder(name).mkdir()
        self._cleanups.callback(self._remove, name)
        return name

    def folder(self, name):
        return self._folder / name

    def _remove(self, name):
        shutil.rmtree(self.folder(name))
        topics = [t for t in self._admin.list_topics(timeout=60).topics if t.startswith(name)]
        for deletion in self._admin.delete_topics(topics).values() if topics else ():
            with suppress(KafkaException):
                deletion.result()

    def create_topic(self, name, timestamps="LogAppendTime"):
        config = {
            "message.timestamp.type": timestamps,
            "retention.ms": "-1",
            "max.message.bytes": str(2 << 20),
            "file.delete.delay.ms": "0",
        }
        self._admin.create_topics([NewTopic(name, PARTITIONS, config=config)])[name].result()
        wait_for(lambda: self._admin.list_topics(name, 60).topics[name].partitions, name)
        return name

    def new_topic(self):
        return self.create_topic(self.new_name())

    def spawn(self, *command, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE} | options
        process = subprocess.Popen([str(word) for word in command], text=True, **options)
        self._cleanups.callback(end, process)
        return process

    def spawn_java(self, main, *arguments, **options):
        """Every JVM gets the throughput collector, and a heap that suits a small service."""
        return self.spawn(
            *("java", "-Xmx512m", "-XX:+UseParallelGC"),
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
            *("-cp", f"{BUILT}/java/classes:{BUILT}/java/dependency/*"),
            f"io.retryd.bench.{main}",
            *arguments,
            **options,
        )

    def spawn_tool(self, command, **flags):
        flags = {"brokers": self.brokers, "partitions": PARTITIONS} | flags
        words = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in flags.items()
        ]
        return self.spawn(BUILT / "tool", command, *words)

    def tool(self, command, **flags):
        return answer_of(self.spawn_tool(command, **flags))

    @contextmanager
    def busy_disk(self):
        """Meanwhile a file beside the stores is written and synced without a pause."""
        is_over, block = threading.Event(), os.urandom(BUSY_DISK_BYTES)
        path = self.folder(self.new_name()) / "busy"

        def write():
            with path.open("wb") as file:
                while not is_over.is_set():
                    os.pwrite(file.fileno(), block, 0)
                    os.fsync(file.fileno())

        writer = threading.Thread(target=write)
        writer.start()
        try:
            yield
        finally:
            is_over.set()
            writer.join()

    def settle(self):
        """Keeps the writes of one step from slowing the next."""
        os.sync()
