"""Non-blocking retries and dead letters for confluent-kafka consumers, through retryd."""

from retryd._async import AsyncConsumer
from retryd._consumer import Consumer
from retryd._errors import NeverRetry, RetryAfter, SetupError, Unavailable
from retryd._observe import Event, LogFilter, log_context
from retryd._policy import EXPONENTIAL, TIERED, Policy
from retryd._publisher import Publisher
from retryd._records import Delivery, Outgoing
from retryd._retrier import Retrier
from retryd._scheduler import Record, Scheduler

__all__ = [
    "EXPONENTIAL",
    "TIERED",
    "AsyncConsumer",
    "Consumer",
    "Delivery",
    "Event",
    "LogFilter",
    "NeverRetry",
    "Outgoing",
    "Policy",
    "Publisher",
    "Record",
    "Retrier",
    "RetryAfter",
    "Scheduler",
    "SetupError",
    "Unavailable",
    "log_context",
]
