"""What becomes of each record that the loop reads. It makes no Kafka call.

clients/README.md has the rules. A table changes only after the wrapper has been handed over, so
that an interrupt cannot leave one that is ahead of its wrappers.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from typing import Literal

from retryd import _wire
from retryd._observe import Event, Hook, SeldomLog, log, log_about, report
from retryd._pace import Pace
from retryd._pb import retry_pb2 as pb
from retryd._records import Delivery, Outgoing, RawRecord
from retryd._retrier import Retrier
from retryd._table import Blocked, Table, key_hash

OnDead = Literal["block", "skip"]
Call = Callable[[Delivery, pb.RetryWrapper | None], Exception | None]
OLD_SERVICE_DELAY_MS = 1000


def monotonic_ms() -> int:
    return time.monotonic_ns() // 1_000_000


class Machine:
    """send(outgoing, record) takes what is to be published for a record."""

    def __init__(
        self,
        retrier: Retrier,
        on_dead: OnDead,
        send: Callable[[Outgoing, RawRecord], object],
        on_event: Hook | None,
    ) -> None:
        self.pace = Pace()
        self._retrier = retrier
        self._skips_dead = on_dead == "skip"
        self._send = send
        self._on_event = on_event
        self._seldom = SeldomLog()
        self._has_met_old_service = False

    def lacks_room(self, record: RawRecord, table: Table, capacity: int) -> bool:
        """Whether a record of the source must wait until a key comes free."""
        return (
            len(table.keys) >= capacity
            and record.key is not None
            and key_hash(record.key) not in table.keys
            and self._retrier._delivery(record, _wire.honoured_state(record)) is not None
        )

    def process(self, record: RawRecord, table: Table | None, call: Call) -> None:
        """table is None when order is off. call runs the handler, and returns its failure."""
        state = _wire.honoured_state(record)
        delivery = self._retrier._delivery(record, state)
        is_source = not self._retrier._is_own_topic(record.topic)
        if delivery is None:
            report(self._on_event, Event("skipped"))
        elif not is_source and state is not None and state.HasField("order"):
            self._redelivery(record, state, delivery, table, call)
        elif is_source and table is not None and record.key is not None:
            self._keyed(record, record.key, state, delivery, table, call)
        else:
            error = self._attempt(state, delivery, call, is_source)
            self._answer(record, state, error)
            if error is not None:
                self._send(self._retrier._wrap(record, state, error, None), record)
        if table is not None and is_source:
            table.next = record.offset + 1
        elif table is not None:
            table.own = record.offset + 1

    def _keyed(
        self,
        record: RawRecord,
        key: bytes,
        state: pb.RetryWrapper | None,
        delivery: Delivery,
        table: Table,
        call: Call,
    ) -> None:
        if table.keys and (blocked := table.keys.get(key_hash(key))):
            order = _place(record, key, table, after=blocked.tail)
            self._answer(record, state, None)
            self._send(self._retrier._follow(record, state, order, 0), record)
            table.keys[order.key_hash] = Blocked(blocked.done, record.offset)
            return
        error = self._attempt(state, delivery, call, True)
        self._answer(record, state, error)
        if error is not None:
            order = _place(record, key, table)
            outgoing = self._retrier._wrap(record, state, error, order, self._skips_dead)
            self._send(outgoing, record)
            if not (outgoing.dead and self._skips_dead):
                table.keys[order.key_hash] = Blocked(record.offset - 1, record.offset)

    def _redelivery(
        self,
        record: RawRecord,
        state: pb.RetryWrapper,
        delivery: Delivery,
        table: Table | None,
        call: Call,
    ) -> None:
        order = state.order
        delay_ms = self._follower_delay_ms(record)
        if table is None or table.epoch != order.epoch:
            text = (
                "%s [%d] has records from an earlier order of keys: they are handled as they come"
            )
            self._seldom.warning(text, record.topic, record.partition)
            self._take_turn(record, state, delivery, order.offset - 1, call)
            return
        done = table.done(order.key_hash)
        if order.offset >= table.next:
            after = order.offset  # The source will bring it again.
        elif order.offset <= done:
            self._answer(record, state, None, done)
            report(self._on_event, Event("skipped"))
            return
        elif order.HasField("after") and order.after > done:
            after = order.after
        else:
            is_last = order.offset >= table.keys[order.key_hash].tail
            then_done = table.next - 1 if is_last else order.offset
            if self._take_turn(record, state, delivery, done, call, then_done):
                table.finish(order.key_hash, order.offset)
            return
        self._answer(record, state, None, done)
        follower = self._retrier._follow(record, state, _wire.moved(order, after), delay_ms)
        self._send(follower, record)

    def _take_turn(
        self,
        record: RawRecord,
        state: pb.RetryWrapper,
        delivery: Delivery,
        done: int,
        call: Call,
        then_done: int | None = None,
    ) -> bool:
        """Returns whether the record is finished, which moves its key from done to then_done."""
        error, outgoing = None, None
        if state.order.is_marker:
            report(self._on_event, Event("skipped"))
        elif (error := self._attempt(state, delivery, call, False)) is not None:
            order = _wire.moved(state.order, None)
            outgoing = self._retrier._wrap(record, state, error, order, self._skips_dead)
        is_finished = outgoing is None or (outgoing.dead and self._skips_dead)
        if is_finished:
            done = state.order.offset if then_done is None else then_done
        self._answer(record, state, error, done)
        if outgoing is not None:
            self._send(outgoing, record)
        return is_finished

    def _attempt(
        self, state: pb.RetryWrapper | None, delivery: Delivery, call: Call, is_source: bool
    ) -> Exception | None:
        if is_source:
            self.pace.start(monotonic_ms())
        error = call(delivery, state)
        if error is not None and self._retrier._dependency(error) == "":
            had_outage = state is not None and state.attempt > 0 and state.HasField("outage")
            self.pace.fall(monotonic_ms(), is_first=not had_outage)
        else:
            self.pace.rise(monotonic_ms())
        if error is None:
            report(self._on_event, Event("handled", delivery))
        else:
            log_about(delivery, logging.DEBUG, "failed with %s", type(error).__qualname__)
        return error

    def _answer(
        self,
        record: RawRecord,
        state: pb.RetryWrapper | None,
        error: Exception | None,
        done: int | None = None,
    ) -> None:
        if state is not None and (receipt := self._retrier._receipt(record, state, error, done)):
            self._send(receipt, record)

    def _follower_delay_ms(self, record: RawRecord) -> int:
        """A retryd that does not know followers would send them straight back."""
        if any(name == _wire.RECEIPT for name, _ in record.headers):
            return 0
        if not self._has_met_old_service:
            self._has_met_old_service = True
            log.error("retryd is too old for key order, which will be slow: upgrade it")
        return OLD_SERVICE_DELAY_MS


def _place(record: RawRecord, key: bytes, table: Table, after: int | None = None) -> pb.Order:
    return pb.Order(
        key_hash=key_hash(key),
        epoch=table.epoch,
        partition=record.partition,
        offset=record.offset,
        after=after,
    )
