"""Publishing wrappers for an application that has its own consumer loop."""

from collections.abc import Mapping
from typing import Any

from retryd._observe import Hook
from retryd._outbox import MAX_BYTES, MAX_WRAPPERS, Outbox
from retryd._records import Outgoing


class Publisher:
    """Sends wrappers and receipts, and repeats a wrapper that fails. For one thread.

    config may be the consumer's. on_event is told of "retried", "unavailable", "dead" and "held".
    """

    def __init__(self, config: Mapping[str, Any], *, on_event: Hook | None = None) -> None:
        self._outbox = Outbox(config, on_event)

    def send(self, outgoing: Outgoing) -> None:
        """Does not wait. With too much unacknowledged it raises BufferError and takes nothing."""
        self._outbox.poll()
        if self._outbox.is_full() and outgoing.kind != "receipt":
            raise BufferError(
                f"{MAX_WRAPPERS} wrappers or {MAX_BYTES >> 20} MiB are unacknowledged: flush first"
            )
        self._outbox.add(outgoing)

    def flush(self, timeout_s: float = 60) -> None:
        """Returns once all that was sent is acknowledged, so that it is safe to commit.

        Otherwise raises TimeoutError with the reason. The wrappers are kept for the next call.
        """
        outbox = self._outbox
        if not outbox.wait(lambda: not outbox.count, timeout_s):
            reason = outbox.reason or "the broker has not answered"
            raise TimeoutError(f"{outbox.count} wrappers are unacknowledged: {reason}")

    def close(self) -> None:
        """Drops the connections. What flush() has not confirmed may not have been published."""
        self._outbox.close()
