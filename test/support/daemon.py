"""A retryd process with a folder, a port and a set of topics of its own."""

import json
import os
import re
import signal
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from support.broker import ROOT, free_port
from support.waiting import wait_for

BINARY = Path(os.environ.get("TEST_BINARY", ROOT / "build/sanitized/retryd"))
TIERS = ("00h01m", "00h05m", "00h30m", "01h00m")
SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)$", re.MULTILINE)


class Daemon:
    """`settings` maps ini sections to their keys, on top of those that every test needs."""

    instances = 1

    def __init__(self, folder, brokers, prefix, settings=None, binary=BINARY):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.binary = binary
        self.prefix = prefix
        self.tiers = [f"{prefix}-act-{tier}" for tier in TIERS]
        self.dlq = f"{prefix}-dlq"
        self.url = f"http://127.0.0.1:{free_port()}"
        self.ini = self.folder / "retryd.ini"
        self.store = self.folder / "retryd.db"
        self.process = None
        self.settings = {
            # A short session lets a restart take over from a killed process soon.
            "kafka": {
                "bootstrap.servers": brokers,
                "session.timeout.ms": 4000,
                "heartbeat.interval.ms": 500,
            },
            "retry": {"prefix": prefix, "partitions": 2},
            "store": {"path": self.store},
            "http": {"listen": self.url.removeprefix("http://")},
        }
        self.configure(settings or {})

    def configure(self, settings):
        for section, keys in settings.items():
            self.settings.setdefault(section, {}).update(keys)
        self.ini.write_text(
            "".join(
                f"[{section}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())
                for section, keys in self.settings.items()
            )
        )

    def start(self, ready=True):
        with (self.folder / "retryd.log").open("a") as log:
            self.process = subprocess.Popen(
                [self.binary, "run", "-c", self.ini],
                stdin=subprocess.DEVNULL,
                stderr=log,
                env=os.environ | {"G_SLICE": "always-malloc"},
            )
        if ready:
            wait_for(self.is_ready, "retryd to be ready")
        return self

    def is_ready(self):
        assert self.process.poll() is None, f"retryd exited:\n{self.log_text()}"
        try:
            return self.request("GET", "/readyz")[0] == 200
        except OSError:
            return False

    def is_running(self):
        return self.process is not None and self.process.returncode is None

    def stop(self):
        """Stops it with SIGTERM. A sanitizer's finding shows as a non-zero exit status."""
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        assert self.process.wait(timeout=60) == 0, self.log_text()[-8000:]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def delete_store(self):
        for path in self.folder.glob("retryd.db*"):
            path.unlink()

    def request(self, method, path, body=None, headers=None):
        """Returns the status and the body as bytes."""
        request = urllib.request.Request(self.url + path, body, headers or {}, method=method)
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read()

    def metric(self, name, **labels):
        """The sum of the samples of a metric that have these labels."""
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        return sum(
            float(value)
            for found, found_labels, value in SAMPLE.findall(
                self.request("GET", "/metrics")[1].decode()
            )
            if found == name and all(label in found_labels for label in wanted)
        )

    def log_text(self):
        return (self.folder / "retryd.log").read_text()

    def logged(self, text=""):
        """The log's entries whose message contains text."""
        entries = map(json.loads, self.log_text().split("\n")[:-1])
        return [entry for entry in entries if text in entry["message"]]
