"""What the vectors cannot say: settings, Python's exceptions and logging."""

import importlib.resources
import json
import logging
import math
from datetime import datetime, timedelta

import pytest
from confluent_kafka import KafkaError, Message

import retryd
from retryd import Policy, Retrier
from retryd._pb import retry_pb2 as pb


def record(**fields):
    return Message(**{"topic": "orders", "partition": 0, "offset": 7, "value": b"secret"} | fields)


def wrapper_for(error, **settings):
    return pb.RetryWrapper.FromString(Retrier("g", **settings).wrap(record(), error).value)


def caused(error, cause):
    error.__cause__ = cause
    return error


def ordered(config=(), topic="t", policy=retryd.TIERED, **settings):
    retrier = Retrier("g", policy)
    return retryd.Consumer(dict(config), [topic], print, retrier, ordered=True, **settings)


def during(error, context):
    error.__context__ = context
    return error


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Policy([-1]), "a delay"),
        (lambda: Policy([1.5]), "a delay"),
        (lambda: Policy([2**63]), "a delay"),
        (lambda: Policy([1] * 1001), "0 to 1000"),
        (lambda: Policy([1], "elsewhere"), "destination"),
        (lambda: Policy.backoff(-1, 2, 10, 1), "initial_ms"),
        (lambda: Policy.backoff(1, 0.5, 10, 1), "factor"),
        (lambda: Policy.backoff(1, math.nan, 10, 1), "factor"),
        (lambda: Policy.backoff(1, 2, -1, 1), "cap_ms"),
        (lambda: Policy.backoff(1, 2, 10, 10**12), "0 to 1000"),
        (lambda: Retrier(""), "group"),
        (lambda: Retrier("g", prefix="a b"), "tier topic 'a b-act"),
        (lambda: Retrier("g", tiers={}), "at least one"),
        (lambda: Retrier("g", tiers={-1: "t"}), "tier's delay"),
        (lambda: Retrier("g", dead_letter_topic=".."), "dead-letter topic"),
        (lambda: Retrier("g", request_id_header=""), "request_id_header"),
        (lambda: Retrier("g", never_retry=[ValueError()]), "exception classes"),
        (lambda: Retrier("g", unavailable=["ConnectionError"]), "exception classes"),
        (lambda: Retrier("g", patience=60), "timedelta"),
        (lambda: Retrier("g", patience=timedelta(-1)), "negative"),
        (lambda: ordered(on_dead="drop"), "on_dead"),
        (lambda: ordered(policy=Policy([1], "original")), "own topic"),
        (lambda: ordered(topic="t.g.retry"), "source topics"),
        (lambda: ordered({"partition.assignment.strategy": "roundrobin"}), "strategy=range"),
        (lambda: ordered({"group.protocol": "consumer"}), "protocol=classic"),
        (lambda: retryd.Scheduler({}).schedule("t", retryd.Record(b""), datetime.now()), "zone"),
        (lambda: Retrier("a b", retryd.EXPONENTIAL).prepare({}, ["t"]), "own topic 't.a b.retry'"),
        (lambda: Retrier("g", retryd.EXPONENTIAL).prepare({}, ["t" * 242]), "own topic"),
        (lambda: Retrier("g").prepare({}, "orders"), "list"),
        (lambda: Retrier("g").prepare({}, ["^orders.*"]), "not a name"),
        (lambda: retryd.Consumer({"group.id": "h"}, ["t"], print, Retrier("g")), "group.id"),
        (lambda: Retrier("g").read(record(error=KafkaError(3))), "not a consumed record"),
    ],
)
def test_a_mistake_is_named(make, words):
    with pytest.raises(ValueError, match=words):
        make()


def test_a_deserialized_message_is_not_wrapped():
    message = record()
    message.set_value({"cents": 1})
    with pytest.raises(TypeError, match="before any deserializer"):
        Retrier("g").wrap(message, OSError())


@pytest.mark.parametrize(
    ("error", "kind", "message"),
    [
        (TimeoutError("slow"), "TimeoutError", "slow"),
        (
            json.JSONDecodeError("x", "", 0),
            "json.decoder.JSONDecodeError",
            "x: line 1 column 1 (char 0)",
        ),
        (Unprintable(), "test_retrier.Unprintable", ""),
        (OSError("a\ud83db"), "OSError", "a\ufffdb"),
        (retryd.NeverRetry("no"), "retryd.NeverRetry", "no"),
        (retryd.RetryAfter(5), "retryd.RetryAfter", ""),
        (caused(retryd.NeverRetry(), ValueError("bad")), "ValueError", "bad"),
        (caused(retryd.RetryAfter(5, "429"), OSError("busy")), "OSError", "429"),
        (retryd.Unavailable("db"), "retryd.Unavailable", "db is unavailable"),
        (caused(retryd.Unavailable("db"), OSError("refused")), "OSError", "refused"),
    ],
)
def test_an_error_is_recorded_by_type_and_message(error, kind, message):
    [failure] = wrapper_for(error).failures
    assert (failure.type, failure.message) == (kind, message)


def test_errors_are_classified_by_type():
    never = {"never_retry": [LookupError]}
    assert wrapper_for(KeyError(), **never).dead_reason == pb.DEAD_REASON_NOT_RETRYABLE
    assert wrapper_for(OSError(), **never).attempt == 1
    assert wrapper_for(retryd.RetryAfter(5), never_retry=[Exception]).delay_ms == 5


@pytest.mark.parametrize(
    ("error", "dependency"),
    [
        (ConnectionResetError(), "db"),
        (TimeoutError(), ""),
        (caused(KeyError(), caused(RuntimeError(), ConnectionError())), "db"),
        (during(RuntimeError(), retryd.Unavailable("mail")), "mail"),
        (caused(retryd.Unavailable("mail"), ConnectionError()), "mail"),
        (ExceptionGroup("tasks", [ValueError(), ConnectionError()]), "db"),  # noqa: F821
        (caused(during(RuntimeError(), ConnectionError()), None), None),
        (caused(retryd.NeverRetry(), ConnectionError()), None),
        (caused(retryd.RetryAfter(5), retryd.Unavailable()), None),
        (OSError(), None),
    ],
)
def test_the_outermost_listed_cause_names_the_dependency(error, dependency):
    listed = {ConnectionError: "db", TimeoutError: ""}
    wrapper = wrapper_for(error, unavailable=listed, never_retry=[KeyError])
    assert (wrapper.outage.dependency if wrapper.HasField("outage") else None) == dependency
    assert dependency is None or len(wrapper.remaining_ms) == 4


def test_causes_that_go_round_in_a_circle_end():
    error = OSError()
    assert wrapper_for(caused(error, caused(KeyError(), error))).attempt == 1


@pytest.mark.parametrize(("asked", "used"), [(-5, 0), (1500.9, 1500), (math.inf, 2**63 - 1)])
def test_retry_after_stays_in_range(asked, used):
    assert wrapper_for(retryd.RetryAfter(asked)).delay_ms == used


def test_the_dead_letter_topic_can_be_named():
    outgoing = Retrier("g", Policy([]), dead_letter_topic="morgue").wrap(record(), OSError())
    assert outgoing.topic == "morgue"
    assert "secret" not in repr(outgoing)


def test_log_lines_carry_the_request_id_as_one_line(caplog):
    caplog.handler.addFilter(retryd.LogFilter())
    with retryd.log_context(Retrier("g").read(record(headers=[("x-request-id", b"r1\nforged")]))):
        logging.warning("inside")
    logging.warning("outside")
    assert [(entry.retryd_id, entry.request_id) for entry in caplog.records] == [
        ("orders:0:7:-1:g", "r1\\nforged"),
        ("", ""),
    ]


def test_the_wheel_is_marked_as_typed():
    assert (importlib.resources.files("retryd") / "py.typed").is_file()
