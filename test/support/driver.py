"""A scenario driver: one language's small consumer, built on its client library's public API.

    driver --brokers B --topic T --group G --prefix P --policy tiered|exponential|MS,MS,...
           [--destination original|own] [--fail RULE] [--latest] [--halt]
           [--ordered] [--on-dead block|skip] [--patience MS] [--ask HOST:PORT] [--quiet]
           [--session-ms MS] [--max-poll-ms MS] [--schedule]

Without --destination, the policy has the library's default one. RULE says when the handler fails,
with the message "boom": `never` (the default), `always`, `below:N` (while attempt < N) or
`file:PATH` (values that start with "db", while PATH exists). Whatever the rule, a value that starts
with

    fatal        is never to be retried;
    after:MS     asks for a retry after MS on attempt 0, and succeeds later;
    undecodable  cannot be read by the deserializer, so the handler does not see it;
    unreachable  fails in the deserializer the first time that the process meets it, as when a
                 Schema Registry refuses the connection;
    halt         with --halt, is printed, and then the process dies with no clean-up.

It prints one JSON object a line. Its "event" is `ready` (partitions are assigned), `handled`,
`skipped`, `retried`, `unavailable`, `followed`, `blocked`, `dead` or `held` (with a reason).
`handled` has ok, id, attempt, replays, request_id, the original topic, offset and timestamp_ms, and
from the Kafka client's record that the handler was given: record_topic, and key and value in
base64. It logs to stderr, exits 0 on SIGTERM and 1 on an error at start-up.

    --ask          The handler asks this TCP server (oracle.py) what to do, in place of --fail and
                   the rules for values. It keeps one connection. For each call it writes the line
                   `ATTEMPT REPLAYS VALUE`, where the value is text without a newline, and reads
                   one: `ok`, `fail`, `never`, `unavailable`, `unavailable NAME`, or `listed` (an
                   error whose cause is of a class that the driver lists as unavailable, with no
                   name). No `handled` is printed. If the connection breaks, it exits with 1.
    --ordered      With the assignor `range` and the classic protocol, so that languages can mix.
    --quiet        Prints only `ready`, `held` and `blocked`.
    --session-ms   session.timeout.ms, with the heartbeat at a third of it.
    --max-poll-ms  max.poll.interval.ms, or what the client has for it.
    --schedule     No consumer. For each line of stdin, `schedule ID AT_MS VALUE` (to --topic, with
                   the key "k"; the id `-` is none) or `cancel ID`, it calls the library and prints
                   the event `done` or `refused`. It exits 0 at the end of stdin.
    --commit-ms    Java only: auto.commit.interval.ms.
    --batch        Spring only: a batch listener.
"""

import base64
import json
import subprocess
from pathlib import Path

import pytest

from support.broker import ROOT
from support.waiting import wait_for

LANGUAGES = ("c", "go", "java", "node", "python", "spring")
TIMEOUT_S = 120


def long_on_a_jvm(kinds):
    """As pytest's parameters. The short ledger of test/order covers these kinds in `make test`."""
    long = [pytest.mark.long]
    return [pytest.param(k, marks=long if k.startswith(("java", "spring")) else []) for k in kinds]


class Driver:
    """Starts at once. `options` are its flags; True stands for a flag without a value.

    An underscore in a name stands for a hyphen. `program` is a command to run in its place.
    """

    def __init__(self, folder, language, program=None, **options):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True)
        self.language = language
        self._events = []
        self._read_bytes = 0
        command = list(program or [ROOT / "build/clients" / language / "driver"])
        for option, value in options.items():
            flag = option.replace("_", "-")
            command += [f"--{flag}"] if value is True else [f"--{flag}", str(value)]
        with (self.folder / "events").open("w") as out, (self.folder / "log").open("w") as log:
            stdin = subprocess.PIPE if "schedule" in options else subprocess.DEVNULL
            self.process = subprocess.Popen(command, stdin=stdin, stdout=out, stderr=log, bufsize=0)

    def events(self, kind):
        """The events of one kind so far, with key and value as bytes."""
        with (self.folder / "events").open("rb") as file:
            file.seek(self._read_bytes)
            lines = file.read().split(b"\n")[:-1]
        for line in lines:
            self._read_bytes += len(line) + 1
            event = json.loads(line)
            for field in ("key", "value"):
                if event.get(field) is not None:
                    event[field] = base64.b64decode(event[field])
            self._events.append(event)
        return [event for event in self._events if event["event"] == kind]

    def handled(self, value):
        return [event for event in self.events("handled") if event["value"] == value]

    def saved(self):
        """The values that the handler has accepted."""
        return {event["value"] for event in self.events("handled") if event["ok"]}

    def until(self, condition, what):
        """Like wait_for, but gives up as soon as the driver has exited."""

        def check():
            status = self.process.poll()
            result = condition()
            assert result or status is None, f"{self.language} exited with {status} before {what}"
            return result

        return wait_for(check, f"{self.language}: {what}", TIMEOUT_S)

    def wait(self, kind, count=1):
        """Returns the events of one kind, once there are at least count."""
        self.until(lambda: len(self.events(kind)) >= count, f"{count} {kind} events")
        return self.events(kind)

    def wait_saved(self, *values):
        self.until(lambda: self.saved() >= set(values), f"{len(values)} values to be saved")

    def exit_status(self):
        return self.process.wait(TIMEOUT_S)

    def stop(self):
        self.process.terminate()
        assert self.exit_status() == 0, self.log_text()[-8000:]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log_text(self):
        return (self.folder / "log").read_text(errors="replace")
