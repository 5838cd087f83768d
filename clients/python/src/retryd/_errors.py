"""The library's exceptions, and how any exception is described in a wrapper."""

import json
import re
import struct
from collections.abc import Iterator, Mapping

from confluent_kafka.serialization import SerializationError
from google.protobuf.message import DecodeError

from retryd._policy import MAX_DELAY_MS

MAX_TYPE_BYTES = 256
MAX_MESSAGE_BYTES = 2048
MAX_DEPENDENCY_BYTES = 128
_SURROGATE = re.compile("[\ud800-\udfff]")
_UNREADABLE = (ValueError, EOFError, struct.error, DecodeError, SerializationError)


class SetupError(Exception):
    """The cluster's topics do not allow retries as configured."""


class NeverRetry(Exception):
    """Raised by a handler: another attempt cannot help, so the record is a dead letter."""


class RetryAfter(Exception):
    """Raised by a handler: take the next option, but wait delay_ms. Below zero means at once."""

    def __init__(self, delay_ms: float, message: str = "") -> None:
        super().__init__(delay_ms, message)
        self.delay_ms = int(min(max(delay_ms, 0), MAX_DELAY_MS))

    def __str__(self) -> str:
        return str(self.args[1])


class Unavailable(Exception):
    """Raised by a handler: what it needs is down, so the record waits and takes no option.

    With no dependency named, nothing can succeed, and the consumer slows down too.
    """

    def __init__(self, dependency: str = "", message: str = "") -> None:
        super().__init__(dependency, message)
        self.dependency = str(dependency)

    def __str__(self) -> str:
        usual = f"{self.dependency or 'a dependency'} is unavailable"
        return str(self.args[1] or self.__cause__ or usual)


# Their public names are the ones that a wrapper records.
NeverRetry.__module__ = RetryAfter.__module__ = Unavailable.__module__ = "retryd"


def _chain(error: BaseException) -> Iterator[BaseException]:
    """The error and those that led to it, as a traceback shows them. The outermost comes first."""
    links, seen = [error], set()
    for link in links:
        if id(link) in seen:
            continue
        seen.add(id(link))
        yield link
        if any(kind.__name__ == "BaseExceptionGroup" for kind in type(link).__mro__):
            links += link.exceptions  # type: ignore[attr-defined]  # Python 3.10 lacks the class.
        if (cause := link.__cause__ if link.__suppress_context__ else link.__context__) is not None:
            links.append(cause)


def dependency_of(error: BaseException, listed: Mapping[type[BaseException], str]) -> str | None:
    """What the error says is unavailable, which may have no name, or None."""
    if isinstance(error, NeverRetry | RetryAfter):
        return None
    for link in _chain(error):
        if isinstance(link, Unavailable):
            return clean(link.dependency, MAX_DEPENDENCY_BYTES)
        for kind, name in listed.items():
            if isinstance(link, kind):
                return clean(name, MAX_DEPENDENCY_BYTES)
    return None


def is_unreadable(error: BaseException, raw: bytes | None) -> bool:
    """Whether a deserializer's error, and each that led to it, blames nothing but the bytes."""
    return all(_blames(link, raw or b"") for link in _chain(error))


def _blames(error: BaseException, raw: bytes) -> bool:
    if isinstance(error, OSError):  # A certificate that cannot be verified is a ValueError too.
        return False
    if isinstance(error, json.JSONDecodeError):  # It may be about a proxy's page, not the record.
        return error.doc.encode(errors="replace") in raw if error.doc else not raw
    return isinstance(error, _UNREADABLE)


def clean(text: str, max_bytes: int) -> str:
    """Valid Unicode, cut between characters."""
    return _SURROGATE.sub("\ufffd", text[:max_bytes]).encode()[:max_bytes].decode(errors="ignore")


def describe(error: BaseException) -> tuple[str, str]:
    """The type and message to record. A verdict stands for the error it was raised from."""
    message = _message(error)
    if type(error) in (NeverRetry, RetryAfter, Unavailable) and error.__cause__ is not None:
        error = error.__cause__
        message = message or _message(error)
    kind = type(error)
    name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
    return clean(name, MAX_TYPE_BYTES), clean(message, MAX_MESSAGE_BYTES)


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:  # A broken __str__ must not keep the record from its retry.
        return ""
