"""The ready loop for asyncio: Consumer on a thread, calling back into the event loop."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from confluent_kafka import Message

from retryd._consumer import Consumer, Listener
from retryd._machine import OnDead
from retryd._observe import Hook
from retryd._records import Delivery
from retryd._retrier import Retrier

_Function = Callable[..., object]


class _Interrupted(BaseException):
    """Ends the loop with its record uncommitted, as KeyboardInterrupt would."""


class AsyncConsumer:
    """Consumer for asyncio, with the same arguments.

    The handler, the deserializers and the hooks run on the event loop that awaits run(), one at a
    time, and each may be async. Whatever waits for Kafka stays off that loop.
    """

    def __init__(
        self,
        config: Mapping[str, Any],
        topics: Iterable[str],
        handler: Callable[[Message[Any, Any], Delivery], object],
        retrier: Retrier,
        *,
        ordered: bool = False,
        on_dead: OnDead = "block",
        on_event: Hook | None = None,
        on_assign: Listener | None = None,
        on_revoke: Listener | None = None,
    ) -> None:
        deserializers = {
            name: self._on_loop(config[name], is_work=True)
            for name in ("key.deserializer", "value.deserializer")
            if config.get(name) is not None
        }
        hooks = {"on_event": on_event, "on_assign": on_assign, "on_revoke": on_revoke}
        self._consumer = Consumer(
            {**config, **deserializers},
            topics,
            self._on_loop(handler, is_work=True),
            retrier,
            ordered=ordered,
            on_dead=on_dead,
            **{name: self._on_loop(hook, is_work=False) for name, hook in hooks.items() if hook},
        )
        self._work: asyncio.Task[Any] | None = None  # The handler or a deserializer, running.
        self._cancellation: asyncio.CancelledError | None = None

    def stop(self) -> None:
        """Makes run() return after the current record. For any thread or a signal handler."""
        self._consumer.stop()

    async def run(self) -> None:
        """As Consumer.run. Cancelling it cancels the handler, whose record stays uncommitted."""
        self._loop = asyncio.get_running_loop()
        # Not the default executor, where each consumer would take a worker for good.
        with ThreadPoolExecutor(1, "retryd") as thread:
            context = contextvars.copy_context()
            running = self._loop.run_in_executor(thread, context.run, self._consumer.run)
            while not running.done():
                try:
                    await asyncio.wait([running])
                except asyncio.CancelledError as cancellation:
                    self._cancellation = cancellation
                    self.stop()
                    if self._work:
                        self._work.cancel()
        if not isinstance(running.exception(), _Interrupted):
            running.result()
        if self._cancellation:
            raise self._cancellation

    def _on_loop(self, function: _Function, *, is_work: bool) -> _Function:
        """Returns a function for the consumer's thread, which waits for this one's outcome."""

        def call(*arguments: object) -> object:
            calling = self._call(function, arguments, is_work)
            result, error = asyncio.run_coroutine_threadsafe(calling, self._loop).result()
            if error is not None:
                raise error
            return result

        return call

    async def _call(
        self, function: _Function, arguments: tuple[object, ...], is_work: bool
    ) -> tuple[object, BaseException | None]:
        """Returns what was raised, since a SystemExit in a task would stop the event loop."""
        if is_work and self._cancellation:
            return None, _Interrupted()
        self._work = asyncio.current_task() if is_work else None
        try:
            result = function(*arguments)
            return (await result if inspect.isawaitable(result) else result), None
        except asyncio.CancelledError as error:
            # If nobody cancelled run(), something that the handler awaited was: a failure.
            failure = _Interrupted() if self._cancellation else RuntimeError("it was cancelled")
            failure.__cause__ = error
            return None, failure
        except BaseException as error:
            return None, error
        finally:
            self._work = None
