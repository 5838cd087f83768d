"""What counts as handled, as failed and as unreadable."""

import asyncio
import functools
import json
import pickle
import ssl
from concurrent.futures import Future

import pytest
from confluent_kafka import Message
from confluent_kafka.serialization import (
    IntegerDeserializer,
    SerializationError,
    StringDeserializer,
)

import retryd
from retryd._handler import Handler
from retryd._pb import retry_pb2 as pb
from retryd._records import Relocated

DELIVERY = retryd.Delivery("id", 1, 0, "", "orders", 3, 42, 0)


def message():
    return Message(topic="orders.g.retry", partition=0, offset=7, value=b"\x0a{\xff")


def attempt(function=lambda *_: None, deserializer=None):
    return Handler(function, None, deserializer).attempt(message(), DELIVERY)


def raising(error, cause=None):
    def function(*_):
        raise error from cause

    return function


async def coroutine(*_):
    pass


async def async_generator(*_):
    yield


def generator(*_):
    yield


class Awaitable:
    def __await__(self):
        yield


class AsyncCallable:
    async def __call__(self, *_):
        pass


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize(
    "function",
    [
        coroutine,
        async_generator,
        generator,
        AsyncCallable(),
        functools.partial(async_generator),
        lambda *_: coroutine(),
        lambda *_: (n for n in ()),
        lambda *_: Awaitable(),
        lambda *_: Future(),
        lambda *_: asyncio.sleep(0),
    ],
)
def test_work_that_is_only_promised_is_an_error(function):
    with pytest.raises(TypeError, match="must finish before it returns"):
        attempt(function)


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_an_async_deserializer_is_an_error():
    with pytest.raises(TypeError, match="a deserializer returned a coroutine"):
        attempt(deserializer=coroutine)


@pytest.mark.parametrize("result", [None, False, 1, [], iter(())])
def test_any_other_result_is_success(result):
    assert attempt(lambda *_: result) is None


@pytest.mark.parametrize(
    "deserializer",
    [
        lambda value, _: json.loads(value),
        lambda value, _: json.loads(value[:1]),
        lambda value, _: pb.Record.FromString(value),
        StringDeserializer(),
        IntegerDeserializer(),
        raising(SerializationError("Unknown magic byte")),
        raising(retryd.NeverRetry()),
    ],
)
def test_bytes_that_cannot_be_read_are_never_retried(deserializer):
    assert isinstance(attempt(deserializer=deserializer), retryd.NeverRetry)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (ConnectionRefusedError(), None),
        (TimeoutError(), None),
        (json.JSONDecodeError("Expecting value", "<html>Sign in</html>", 0), None),
        (json.JSONDecodeError("Expecting value", "", 0), None),
        (ssl.SSLCertVerificationError(), None),
        (RuntimeError("the registry answered 503"), None),
        (KeyError("schema 7"), None),
        (SerializationError("cannot fetch the schema"), ConnectionResetError()),
        (ValueError("no schema"), RuntimeError("401")),
        (retryd.RetryAfter(5), ValueError()),
    ],
)
def test_any_other_failure_of_a_deserializer_is_like_the_handlers(error, cause):
    assert attempt(deserializer=raising(error, cause)) is error


def test_a_retry_from_the_own_topic_is_a_message_on_its_source():
    moved = Relocated(message(), "orders", DELIVERY)
    for seen in (moved, pickle.loads(pickle.dumps(moved))):
        assert isinstance(seen, Message)
        assert (seen.topic(), seen.partition(), seen.offset()) == ("orders", 3, 42)
        assert (seen.value(), len(seen)) == (message().value(), 3)

    replayed = Relocated(message(), "fixed", DELIVERY)
    assert (replayed.topic(), replayed.partition(), replayed.offset()) == ("fixed", -1, -1)
