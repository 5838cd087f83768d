"""One JVM with the real frameworks, and one daemon that adopts their dead-letter topics."""

import dataclasses
import subprocess
import uuid
from pathlib import Path

import pytest

from support.api import Api
from support.broker import ROOT
from support.daemon import Daemon
from support.records import create_topic, produce, read
from support.waiting import wait_for

KINDS = ("recoverer", "retryable", "connect", "streams")
BUILT = ROOT / "build/adopted"
TIMEOUT_S = 180


@dataclasses.dataclass
class App:
    """One of the consumers in Frameworks.java."""

    kind: str
    topic: str
    brokers: str
    output: Path
    process: subprocess.Popen

    @property
    def dlt(self):
        return f"{self.topic}-dlt"

    @property
    def group(self):
        return f"connect-{self.topic}" if self.kind == "connect" else self.topic

    def send(self, label, failures, **fields):
        """Sends a record that reaches the dead-letter topic so often, and returns its value."""
        # @RetryableTopic tries twice before it gives up.
        value = f"{failures * (2 if self.kind == 'retryable' else 1)} {label}".encode()
        record = {"key": b"\0\0\0\x07", "value": value, "partition": 1} | fields
        record["headers"] = [("x-request-id", f"{self.kind}-{label}"), *record.get("headers", [])]
        produce(self.brokers, self.topic, [record])
        return value

    def deliveries(self, value):
        return [record for record in read(self.brokers, self.topic) if record.value() == value]

    def wait_saved(self, value):
        def is_saved():
            assert self.process.poll() is None
            return f"{self.kind} saved {value.decode()}\n" in self.output.read_text()

        wait_for(is_saved, f"{self.kind} to save {value}", TIMEOUT_S)

    def listed(self, daemon, label):
        """The dead letters of the record with this label, in detail."""
        api = Api(daemon)
        found = api.items("/dead", request_id=f"{self.kind}-{label}")
        return [api.get("/dead/record", ref=item["ref"]) for item in found]

    def wait_listed(self, daemon, label):
        [letter] = wait_for(lambda: self.listed(daemon, label), f"{label}'s dead letter", TIMEOUT_S)
        return letter


@pytest.fixture(scope="session")
def apps(brokers, tmp_path_factory):
    """Each has failed once already, on the record labelled "old"."""
    folder = tmp_path_factory.mktemp("frameworks")
    prefix = f"a{uuid.uuid4().hex[:10]}"
    for topic in [f"{kind}{end}" for kind in KINDS for end in ("", "-dlt")] + ["retryable-retry"]:
        create_topic(brokers, f"{prefix}-{topic}", partitions=2)
    command = [
        *("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m"),
        *("-Dorg.slf4j.simpleLogger.defaultLogLevel=error", f"-Dbrokers={brokers}"),
        *(f"-Dprefix={prefix}", "-cp", f"{BUILT}/classes:{BUILT}/dependency/*"),
        "io.retryd.adopted.Frameworks",
    ]
    with (folder / "out").open("w") as out, (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=out, stderr=log)
    try:
        made = {k: App(k, f"{prefix}-{k}", brokers, folder / "out", process) for k in KINDS}
        for app in made.values():
            app.send("old", failures=1, headers=[("h", b"1"), ("null", None), ("h", b"\xff")])
        for app in made.values():
            read(brokers, app.dlt, 1, TIMEOUT_S)
        yield made
    finally:
        process.kill()
        process.wait()
        print((folder / "log").read_text()[-8000:])


@pytest.fixture(params=KINDS)
def app(request, apps):
    return apps[request.param]


@pytest.fixture(scope="session")
def service(brokers, apps, tmp_path_factory):
    """Retries twice. Only Kafka Streams, whose headers name no group, is given one."""
    settings = {f"adopt:{k}": {"topics": apps[k].dlt, "delays": "300ms, 600ms"} for k in KINDS}
    settings["adopt:streams"]["group"] = apps["streams"].group
    prefix = f"s{uuid.uuid4().hex[:10]}"
    daemon = Daemon(tmp_path_factory.mktemp("retryd"), brokers, prefix, settings)
    try:
        daemon.start()
        for app in apps.values():
            app.wait_listed(daemon, "old")
        yield daemon
        daemon.stop()
    finally:
        if daemon.is_running():
            daemon.kill()


@pytest.fixture(scope="session")
def api(service):
    return Api(service)
