"""The scenario driver. test/support/driver.py describes its flags and its output."""

import argparse
import base64
import dataclasses
import json
import logging
import os
import signal
import socket
import sys
from datetime import datetime, timedelta, timezone

from confluent_kafka import KafkaException

import retryd


def emit(event, **fields):
    print(json.dumps({"event": event} | fields), flush=True)


def b64(data):
    return None if data is None else base64.b64encode(data).decode()


met = set()


def deserialize(value, _context):
    if value and value.startswith(b"unreachable") and value not in met:
        met.add(value)
        raise ConnectionRefusedError("boom")
    if value and value.startswith(b"undecodable"):
        raise ValueError("boom")
    return value


def failure(rule, value, attempt):
    if value.startswith(b"fatal"):
        return retryd.NeverRetry("boom")
    if value.startswith(b"after:"):
        return None if attempt else retryd.RetryAfter(int(value[6:]), "boom")
    kind, _, argument = rule.partition(":")
    fails = (
        kind == "always"
        or (kind == "below" and attempt < int(argument))
        or (kind == "file" and value.startswith(b"db") and os.path.exists(argument))
    )
    return RuntimeError("boom") if fails else None


def asking(address):
    host, port = address.rsplit(":", 1)
    oracle = socket.create_connection((host, port)).makefile("rwb")

    def handle(message, delivery):
        try:
            oracle.write(b"%d %d %s\n" % (delivery.attempt, delivery.replays, message.value()))
            oracle.flush()
            answer, _, name = oracle.readline().decode().removesuffix("\n").partition(" ")
        except OSError:
            answer = ""
        if not answer:
            sys.exit("the oracle has gone")
        if answer == "unavailable":
            raise retryd.Unavailable(name, "boom")
        if answer == "listed":
            raise RuntimeError("boom") from TimeoutError()
        if answer != "ok":
            raise retryd.NeverRetry("boom") if answer == "never" else RuntimeError("boom")

    return handle


def schedule(options):
    scheduler = retryd.Scheduler({"bootstrap.servers": options.brokers}, prefix=options.prefix)
    for line in sys.stdin:
        command, _, rest = line.removesuffix("\n").partition(" ")
        try:
            if command == "cancel":
                scheduler.cancel(rest)
            else:
                name, at_ms, value = rest.split(" ", 2)
                at = datetime.fromtimestamp(0, timezone.utc) + timedelta(milliseconds=int(at_ms))
                record = retryd.Record(value.encode(), b"k")
                scheduler.schedule(options.topic, record, at, id=None if name == "-" else name)
            emit("done")
        except (ValueError, KafkaException):
            logging.exception("refused")
            emit("refused")


def policy_of(options):
    named = {"tiered": retryd.TIERED, "exponential": retryd.EXPONENTIAL}
    policy = named.get(options.policy) or retryd.Policy([int(d) for d in options.policy.split(",")])
    return dataclasses.replace(policy, destination=options.destination or policy.destination)


def run(options):
    def handle(message, delivery):
        value = message.value() or b""
        error = failure(options.fail, value, delivery.attempt)
        fields = dataclasses.asdict(delivery)
        del fields["partition"]
        fields |= {"key": b64(message.key()), "value": b64(message.value())}
        if not options.quiet:
            emit("handled", ok=error is None, record_topic=message.topic(), **fields)
        if options.halt and value.startswith(b"halt"):
            os._exit(137)
        if error:
            raise error

    def on_event(event):
        if event.kind == "held":
            emit("held", reason=event.reason)
        elif event.kind == "blocked" or (event.kind != "handled" and not options.quiet):
            emit(event.kind)

    config = {
        "bootstrap.servers": options.brokers,
        "auto.offset.reset": "latest" if options.latest else "earliest",
        "session.timeout.ms": options.session_ms or 6000,
        "heartbeat.interval.ms": (options.session_ms or 3000) // 3,
        "max.poll.interval.ms": options.max_poll_ms,
    }
    if not options.ask:
        config["value.deserializer"] = deserialize
    settings = {"prefix": options.prefix, "unavailable": [TimeoutError]}
    if options.patience is not None:
        settings["patience"] = timedelta(milliseconds=options.patience)
    consumer = retryd.Consumer(
        config,
        [options.topic],
        asking(options.ask) if options.ask else handle,
        retryd.Retrier(options.group, policy_of(options), **settings),
        ordered=options.ordered,
        on_dead=options.on_dead,
        on_event=on_event,
        on_assign=lambda partitions: partitions and emit("ready"),
    )
    signal.signal(signal.SIGTERM, lambda *_: consumer.stop())
    consumer.run()


def main():
    parser = argparse.ArgumentParser()
    for flag in ("brokers", "topic", "group", "prefix", "policy", "destination", "ask"):
        parser.add_argument(f"--{flag}")
    for flag in ("latest", "halt", "ordered", "quiet", "schedule"):
        parser.add_argument(f"--{flag}", action="store_true")
    parser.add_argument("--fail", default="never")
    parser.add_argument("--on-dead", default="block")
    parser.add_argument("--patience", type=int)
    parser.add_argument("--session-ms", type=int)
    parser.add_argument("--max-poll-ms", type=int, default=300_000)
    options = parser.parse_args()
    logging.basicConfig(level=logging.WARNING if options.quiet else logging.INFO)
    try:
        (schedule if options.schedule else run)(options)
    except (retryd.SetupError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
