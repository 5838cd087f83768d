"""A real single-node Apache Kafka in KRaft mode, on loopback. `make kafka` runs this file."""

import base64
import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
START_TIMEOUT_S = 300
PORTS = range(20_000, 30_000)
# In a run of a few minutes, the optimizing compiler takes nearly half of a broker's CPU time.
SHORT_LIVED = (
    *("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"),
    *("-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"),
)
FULL_SPEED = ("-XX:+UseParallelGC",)


def free_port():
    """One that nothing takes before its server starts. The tests of a machine take turns through
    PORTS, from which the kernel gives none to outgoing connections."""
    path = Path(tempfile.gettempdir()) / f"retryd-test-ports-{os.getuid()}"
    with path.open("ab", buffering=0) as turns:
        for _ in PORTS:
            turns.write(b".")  # Appending is atomic, so each turn has its own length.
            port = PORTS[turns.tell() % len(PORTS)]
            with socket.socket() as probe, contextlib.suppress(OSError):
                probe.bind(("0.0.0.0", port))
                return port
    raise RuntimeError("no port is free")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Broker:
    """Keeps its data in `folder`, so it can be stopped and started again.

    Classes in its subfolder `plugins` can be named in the settings.
    """

    def __init__(
        self, folder, port=None, settings=None, jars=ROOT / "build/kafka/libs", jvm=SHORT_LIVED
    ):
        self.folder = Path(folder)
        self.jars = jars
        self.jvm = jvm
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.process = None
        controller = f"127.0.0.1:{free_port()}"
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "log.dirs": self.folder / "data",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "log.cleaner.backoff.ms": 1000,
            "log.index.size.max.bytes": 1 << 20,
        } | (settings or {})
        self.folder.mkdir(parents=True, exist_ok=True)
        self.properties = self.folder / "server.properties"
        self.properties.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        cluster_id = base64.urlsafe_b64encode(b"r" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
        tool = self._java(
            "kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", self.properties
        )
        if tool.wait() != 0:
            raise RuntimeError(f"could not format the broker's storage:\n{self.log()}")

    def _java(self, *arguments):
        with (self.folder / "broker.log").open("a") as log:
            return subprocess.Popen(
                [
                    "java",
                    "-Xmx1g",
                    *self.jvm,
                    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
                    "-cp",
                    f"{self.jars}/*:{self.folder}/plugins",
                    *arguments,
                ],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def log(self):
        return (self.folder / "broker.log").read_text()

    def start(self):
        if is_listening(self.port):
            raise RuntimeError(f"something already listens on {self.address}")
        self.process = self._java("kafka.Kafka", self.properties)
        deadline = time.monotonic() + START_TIMEOUT_S
        while not is_listening(self.port):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the broker did not start:\n{self.log()}")
            time.sleep(0.1)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="retryd-kafka-") as folder:
        port = int(os.environ.get("KAFKA_PORT", "9092"))
        broker = Broker(folder, port, {"auto.create.topics.enable": "true"}, jvm=FULL_SPEED).start()
        print(
            f"Kafka listens on {broker.address}. Ctrl-C stops it and deletes its data.", flush=True
        )
        try:
            broker.process.wait()
            sys.exit(broker.log())
        except KeyboardInterrupt:
            broker.kill()


if __name__ == "__main__":
    main()
