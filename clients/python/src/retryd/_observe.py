"""Logging and the metrics hook."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

from retryd._records import Delivery

log = logging.getLogger("retryd")
_current: ContextVar[Delivery | None] = ContextVar("retryd_delivery", default=None)
SELDOM_S = 60


@dataclass(frozen=True, slots=True)
class Event:
    """What the metrics hook is told.

    "skipped" and "blocked" have no delivery. Only "held" and "blocked" have a reason.
    """

    kind: Literal[
        "handled", "skipped", "retried", "unavailable", "followed", "dead", "held", "blocked"
    ]
    delivery: Delivery | None = None
    reason: str = ""


Hook = Callable[[Event], object]


class LogFilter(logging.Filter):
    """Gives every log record `request_id` and `retryd_id`: empty, or those of the current delivery.

    Add it to a logging handler. Control characters in the ids are escaped.
    """

    def filter(self, record: logging.LogRecord) -> bool:
        delivery = _current.get()
        record.retryd_id = repr(delivery.id)[1:-1] if delivery else ""
        if delivery and delivery.request_id:
            record.request_id = repr(delivery.request_id)[1:-1]
        elif not hasattr(record, "request_id"):
            record.request_id = ""
        return True


@contextmanager
def log_context(delivery: Delivery) -> Iterator[None]:
    """Makes this the delivery that LogFilter sees. Consumer does so around its handler."""
    token = _current.set(delivery)
    try:
        yield
    finally:
        _current.reset(token)


def log_about(delivery: Delivery, level: int, text: str, *args: object) -> None:
    if log.isEnabledFor(level):
        with log_context(delivery):
            log.log(
                level, f"{text} (id %r, request id %r)", *args, delivery.id, delivery.request_id
            )


class SeldomLog:
    """Logs each text at most once a minute, whatever its arguments."""

    def __init__(self) -> None:
        self._quiet_until: dict[str, float] = {}

    def warning(self, text: str, *args: object) -> None:
        if (now := time.monotonic()) >= self._quiet_until.get(text, now):
            self._quiet_until[text] = now + SELDOM_S
            log.warning(text, *args)


def report(hook: Hook | None, event: Event) -> None:
    if hook is not None:
        try:
            hook(event)
        except Exception:  # Broken metrics must not stop the records.
            log.exception("the on_event hook failed")
