"""The vectors that every client library shares."""

import base64
import dataclasses
import json
import time
from pathlib import Path

import pytest
from confluent_kafka import TIMESTAMP_CREATE_TIME, Message

import retryd

VECTORS = json.loads((Path(__file__).parents[2] / "vectors.json").read_text())


def each(key):
    return pytest.mark.parametrize("case", VECTORS[key], ids=lambda case: case["name"])


def raw(text):
    return None if text is None else base64.b64decode(text)


def headers_of(entry):
    return [(raw(header["name"]).decode(), raw(header["value"])) for header in entry["headers"]]


def error_of(error):
    bases = {"retry": Exception, "never": retryd.NeverRetry, "after": retryd.RetryAfter}
    bases["unavailable"] = retryd.Unavailable
    kind = type(error["type"], (bases[error["verdict"]],), {"__module__": "builtins"})
    first = {"after": "after_ms", "unavailable": "dependency"}.get(error["verdict"])
    arguments = [error[first]] if first else []
    if error["message"] is not None:
        arguments.append(raw(error["message"]).decode(errors="surrogateescape"))
    return kind(*arguments)


def message_of(record):
    return Message(
        **{key: record[key] for key in ("topic", "partition", "offset")},
        key=raw(record["key"]),
        value=raw(record["value"]),
        headers=headers_of(record),
        timestamp=(TIMESTAMP_CREATE_TIME, record["timestamp_ms"]),
    )


@each("backoffs")
def test_backoff(case):
    policy = retryd.Policy.backoff(
        case["initial_ms"], case["factor"], case["cap_ms"], case["count"]
    )
    assert list(policy.delays_ms) == case["delays_ms"]


def test_named_policies():
    wanted = {name: retryd.Policy(**policy) for name, policy in VECTORS["policies"].items()}
    assert wanted == {"tiered": retryd.TIERED, "exponential": retryd.EXPONENTIAL}


@each("cases")
def test_case(case, monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: case["now_ms"] * 1_000_000)
    settings = {key: case[key] for key in ("prefix", "request_id_header") if key in case}
    if "tiers" in case:
        settings["tiers"] = {tier["delay_ms"]: tier["topic"] for tier in case["tiers"]}
    retrier = retryd.Retrier(case["group"], retryd.Policy(**case["policy"]), **settings)
    message = message_of(case["record"])

    delivery = retrier.read(message)
    if case["skip"]:
        assert delivery is None
        with pytest.raises(ValueError, match="another group"):
            retrier.wrap(message, error_of(case["error"]))
        return
    assert dataclasses.asdict(delivery) == case["delivery"]

    outgoing, wanted = retrier.wrap(message, error_of(case["error"])), case["publish"]
    assert (outgoing.topic, outgoing.key) == (wanted["topic"], raw(wanted["key"]))
    assert outgoing.headers == headers_of(wanted)
    assert outgoing.value == raw(wanted["wrapper"])
    assert outgoing.dead == wanted["topic"].endswith("-dlq")
