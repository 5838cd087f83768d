"""A span for each attempt, where the application has OpenTelemetry."""

from __future__ import annotations

import time
from collections.abc import Callable

from retryd._errors import describe
from retryd._pb import retry_pb2 as pb
from retryd._records import Delivery, RawRecord

try:
    from opentelemetry import propagate, trace
except ImportError:
    _IS_INSTALLED = False
else:
    _IS_INSTALLED = True


def is_on() -> bool:
    """The API alone, which many packages bring along, would only cost time."""
    return _IS_INSTALLED and not isinstance(
        trace.get_tracer_provider(), trace.ProxyTracerProvider | trace.NoOpTracerProvider
    )


class Tracing:
    def __init__(self, group: str) -> None:
        self._group = group
        self._tracer = trace.get_tracer("retryd")

    def attempt(
        self,
        record: RawRecord,
        delivery: Delivery,
        state: pb.RetryWrapper | None,
        call: Callable[[], Exception | None],
    ) -> Exception | None:
        """Makes the call inside a span of the record's own trace, and returns its failure."""
        headers = {name.lower(): v.decode(errors="replace") for name, v in record.headers if v}
        failed_at_ms = state.failures[-1].at_ms if state and state.failures else None
        waited_ms = 0 if failed_at_ms is None else time.time_ns() // 1_000_000 - failed_at_ms
        with self._tracer.start_as_current_span(
            f"process {delivery.topic}",
            propagate.extract(headers),
            trace.SpanKind.CONSUMER,
            {
                "messaging.system": "kafka",
                "messaging.operation.type": "process",
                "messaging.destination.name": delivery.topic,
                "messaging.consumer.group.name": self._group,
                "retryd.id": delivery.id,
                "retryd.attempt": delivery.attempt,
                "retryd.replays": delivery.replays,
                "retryd.waited_ms": max(0, waited_ms),
            },
        ) as span:
            error = call()
            if error is not None:
                span.set_attribute("error.type", describe(error)[0])
                span.set_status(trace.StatusCode.ERROR)
            return error
