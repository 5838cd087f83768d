"""Calling the application's deserializers and handler for one record."""

from __future__ import annotations

import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from confluent_kafka import Message
from confluent_kafka.serialization import MessageField, SerializationContext

from retryd._errors import NeverRetry, is_unreadable
from retryd._observe import log_context
from retryd._records import Delivery

Deserializer = Callable[[Any, SerializationContext], object]


class _Unfinished(Exception):
    """Counting the record as handled would lose it, and retrying it could never help."""


@dataclass(frozen=True)
class Handler:
    function: Callable[[Message[Any, Any], Delivery], object]
    key_deserializer: Deserializer | None
    value_deserializer: Deserializer | None

    def attempt(self, message: Message, delivery: Delivery) -> Exception | None:
        """Returns the record's failure. Raises TypeError if its work has only been promised."""
        try:
            with log_context(delivery):
                self._deserialize(message, delivery)
                result = self.function(message, delivery)
            if result is not None and (
                inspect.isawaitable(result)
                or isinstance(result, Generator | AsyncGenerator | Future)
            ):
                raise _Unfinished(f"the handler returned a {type(result).__name__}")
        except _Unfinished as error:
            raise TypeError(
                f"{error}, but must finish before it returns: "
                "it cannot yield, and may be async only under AsyncConsumer"
            ) from None
        except Exception as error:
            return error
        return None

    def _deserialize(self, message: Message, delivery: Delivery) -> None:
        """Schemas are registered under the original topic, not under the group's own."""
        for deserializer, field, read, replace in (
            (self.key_deserializer, MessageField.KEY, message.key, message.set_key),
            (self.value_deserializer, MessageField.VALUE, message.value, message.set_value),
        ):
            if deserializer is None:
                continue
            context = SerializationContext(delivery.topic, field, message.headers())
            try:
                result = deserializer(read(), context)
            except Exception as error:
                if is_unreadable(error, read()):
                    raise NeverRetry from error
                raise
            if inspect.isawaitable(result):
                raise _Unfinished(f"a deserializer returned a {type(result).__name__}")
            replace(result)
