"""The scenario driver. test/support/driver.py describes its flags and its output."""

import argparse
import base64
import dataclasses
import json
import logging
import os
import signal
import sys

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
        emit("handled", ok=error is None, record_topic=message.topic(), **fields)
        if options.halt and value.startswith(b"halt"):
            os._exit(137)
        if error:
            raise error

    def on_event(event):
        if event.kind == "held":
            emit("held", reason=event.reason)
        elif event.kind != "handled":
            emit(event.kind)

    config = {
        "bootstrap.servers": options.brokers,
        "auto.offset.reset": "latest" if options.latest else "earliest",
        "session.timeout.ms": 6000,
        "heartbeat.interval.ms": 1000,
        "value.deserializer": deserialize,
    }
    consumer = retryd.Consumer(
        config,
        [options.topic],
        handle,
        retryd.Retrier(options.group, policy_of(options), prefix=options.prefix),
        on_event=on_event,
        on_assign=lambda partitions: partitions and emit("ready"),
    )
    signal.signal(signal.SIGTERM, lambda *_: consumer.stop())
    consumer.run()


def main():
    parser = argparse.ArgumentParser()
    for flag in ("brokers", "topic", "group", "prefix", "policy"):
        parser.add_argument(f"--{flag}", required=True)
    parser.add_argument("--destination")
    parser.add_argument("--fail", default="never")
    parser.add_argument("--latest", action="store_true")
    parser.add_argument("--halt", action="store_true")
    logging.basicConfig(level=logging.INFO)
    try:
        run(parser.parse_args())
    except (retryd.SetupError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
