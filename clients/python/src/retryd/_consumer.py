"""The ready consumer loop."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from retryd import _config, _topics, _tracing
from retryd._assignment import Assignment
from retryd._errors import SetupError
from retryd._handler import Handler
from retryd._machine import Machine, OnDead, monotonic_ms
from retryd._observe import Hook, log
from retryd._offsets import Offsets
from retryd._outbox import Outbox
from retryd._pairs import Pairs
from retryd._pb import retry_pb2 as pb
from retryd._records import Delivery, Outgoing, RawRecord, Relocated
from retryd._retrier import Retrier

Listener = Callable[[list[TopicPartition]], object]
IDLE_POLL_S = 0.1
BUSY_POLL_S = 0.01  # While acknowledgements are awaited.
ORDERED_COMMIT_MS = 1000


class Consumer:
    """Calls handler(message, delivery) for each record, and retries those for which it raises.

    config is confluent-kafka's, and may have a "key.deserializer" and a "value.deserializer".
    The handler and the three hooks run on the thread that calls run().

    With ordered, no record is tried before the earlier ones of its key are finished. A dead letter
    then blocks its key, unless on_dead is "skip".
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
        group = retrier._group
        self._config = {"group.id": group, **config, "enable.auto.commit": not ordered}
        if self._config["group.id"] != group:
            raise ValueError(f"group.id is {config['group.id']!r}, but the retrier's is {group!r}")
        deserializers = (self._config.pop(f"{f}.deserializer", None) for f in ("key", "value"))
        self._handler = Handler(handler, *deserializers)
        self._topics = _topics.source_list(topics)
        self._sources = {
            own: topic for topic in self._topics if (own := retrier._own_topic(topic)) != topic
        }
        if on_dead not in ("block", "skip"):
            raise ValueError(f'on_dead must be "block" or "skip", not {on_dead!r}')
        if ordered:
            if retrier._policy.destination != "own":
                raise ValueError('ordered needs the group\'s own topic: destination="own"')
            if wrong := next(filter(retrier._is_own_topic, self._topics), None):
                raise ValueError(f"ordered takes source topics, and {wrong} is an own topic")
            self._config = _config.for_order(self._config)
        self._ordered = ordered
        self._on_dead = on_dead
        self._retrier = retrier
        self._on_event = on_event
        self._on_assign = on_assign
        self._on_revoke = on_revoke
        self._tracing: _tracing.Tracing | None = None
        self._stopping = False

    def stop(self) -> None:
        """Makes run() return after the current record. For any thread or a signal handler."""
        self._stopping = True

    def run(self) -> None:
        """Consumes until stop(). However it ends, it first commits what is safe.

        Raises SetupError at start-up, and KafkaException if the consumer cannot go on.
        """
        if _tracing.is_on():
            self._tracing = _tracing.Tracing(self._retrier._group)
        topics = self._retrier.prepare(self._config, self._topics)
        if self._ordered:
            for own, source in self._sources.items():
                _topics.match_partitions(self._config, source, own)
        own_topics = set(filter(self._retrier._is_own_topic, topics))
        outbox = Outbox(self._config, self._on_event)

        def send(outgoing: Outgoing, record: RawRecord) -> None:
            outbox.add(outgoing, (record.topic, record.partition), record.offset)

        machine = Machine(self._retrier, self._on_dead, send, self._on_event)
        commits_of = functools.partial(self._commits, outbox, machine)
        assignment = Assignment(self._config, own_topics, outbox, commits_of)
        try:
            self._subscribe(assignment, topics)
            timeout_s = IDLE_POLL_S
            while not self._stopping:
                timeout_s = self._turn(assignment, machine, own_topics, timeout_s)
                outbox.poll()
                assignment.update()
                if outbox.count:
                    timeout_s = min(timeout_s, BUSY_POLL_S)
        finally:
            try:
                assignment.close()
            finally:
                outbox.close()

    def _commits(
        self, outbox: Outbox, machine: Machine, kafka: confluent_kafka.Consumer
    ) -> Offsets | Pairs:
        if not self._ordered:
            return Offsets(kafka, outbox)
        match = functools.partial(_topics.match_partitions, self._config)
        interval_s = int(self._config.get("auto.commit.interval.ms", ORDERED_COMMIT_MS)) / 1000
        return Pairs(kafka, outbox, machine, self._sources, match, interval_s, self._on_event)

    def _turn(
        self, assignment: Assignment, machine: Machine, own_topics: set[str], timeout_s: float
    ) -> float:
        """Polls, and handles at most two records. Returns how long the next poll may wait."""
        backlog, pace = assignment.backlog, machine.pace
        calls = 2  # More than a poll brings, so that the backlog empties.
        message = assignment.kafka.poll(timeout_s)
        if message is not None and self._is_record(message):
            record = RawRecord.of(message)
            is_own = record.topic in own_topics
            if pace.is_wary and not is_own:
                # Reads on until the sources are paused, so that a probe is not stuck behind them.
                backlog.add(message, record)
                return 0
            is_first = (record.topic, record.partition) not in backlog.queues
            if is_own or (is_first and assignment.commits.may_start(record)):
                self._process(assignment, machine, message, record)
                calls -= 1
            else:
                backlog.add(message, record)
        for _ in range(calls):
            if not backlog.queues or self._stopping:
                return IDLE_POLL_S
            if wait_ms := pace.wait_ms(monotonic_ms()):
                return min(wait_ms / 1000, IDLE_POLL_S)
            if not (taken := backlog.take(assignment.may_start)):
                return IDLE_POLL_S
            self._process(assignment, machine, *taken)
        return 0

    def _subscribe(self, assignment: Assignment, topics: list[str]) -> None:
        def assigned(_: confluent_kafka.Consumer, partitions: list[TopicPartition]) -> None:
            assignment.take(partitions)
            if self._on_assign:
                self._on_assign(partitions)

        def revoked(_: confluent_kafka.Consumer, partitions: list[TopicPartition]) -> None:
            assignment.settle(partitions)
            lost(_, partitions)

        def lost(_: confluent_kafka.Consumer, partitions: list[TopicPartition]) -> None:
            assignment.drop(partitions)
            if self._on_revoke:
                self._on_revoke(partitions)

        assignment.kafka.subscribe(topics, on_assign=assigned, on_revoke=revoked, on_lost=lost)

    def _process(
        self, assignment: Assignment, machine: Machine, message: Message, record: RawRecord
    ) -> None:
        def call(delivery: Delivery, state: pb.RetryWrapper | None) -> Exception | None:
            source = self._sources.get(record.topic)
            shown = cast(Message, Relocated(message, source, delivery)) if source else message
            if self._tracing is None:
                return self._handler.attempt(shown, delivery)
            attempt = functools.partial(self._handler.attempt, shown, delivery)
            return self._tracing.attempt(record, delivery, state, attempt)

        machine.process(record, assignment.commits.begin(record), call)
        assignment.commits.finish(record)

    def _is_record(self, message: Message) -> bool:
        """Deals with the errors that poll() returns in a message's place."""
        error = message.error()
        if error is None:
            return True
        if error.fatal() or error.code() in (KafkaError._FATAL, KafkaError._AUTO_OFFSET_RESET):
            raise KafkaException(error)
        if message.topic() in self._sources:
            is_destination = self._retrier._policy.destination == "own"
            if is_destination and error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise SetupError(f"retries would expire unread: grant Read on {message.topic()}")
            if not is_destination and error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return False
        if error.code() != KafkaError._PARTITION_EOF:
            log.warning("while consuming: %s", error.str())
        return False
