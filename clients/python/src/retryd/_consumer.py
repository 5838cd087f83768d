"""The ready consumer loop."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from retryd import _topics
from retryd._assignment import Assignment
from retryd._errors import SetupError
from retryd._handler import Handler
from retryd._observe import Event, Hook, log, log_about, report
from retryd._outbox import Outbox
from retryd._records import Delivery, RawRecord, Relocated
from retryd._retrier import Retrier

Listener = Callable[[list[TopicPartition]], object]
IDLE_POLL_S = 0.1
BUSY_POLL_S = 0.01  # While acknowledgements are awaited.


class Consumer:
    """Calls handler(message, delivery) for each record, and retries those for which it raises.

    config is confluent-kafka's, and may have a "key.deserializer" and a "value.deserializer".
    The handler and the three hooks run on the thread that calls run().
    """

    def __init__(
        self,
        config: Mapping[str, Any],
        topics: Iterable[str],
        handler: Callable[[Message[Any, Any], Delivery], object],
        retrier: Retrier,
        *,
        on_event: Hook | None = None,
        on_assign: Listener | None = None,
        on_revoke: Listener | None = None,
    ) -> None:
        group = retrier._group
        self._config = {"group.id": group, **config}
        if self._config["group.id"] != group:
            raise ValueError(f"group.id is {config['group.id']!r}, but the retrier's is {group!r}")
        deserializers = (self._config.pop(f"{f}.deserializer", None) for f in ("key", "value"))
        self._handler = Handler(handler, *deserializers)
        self._topics = _topics.source_list(topics)
        self._sources = {
            own: topic for topic in self._topics if (own := retrier._own_topic(topic)) != topic
        }
        self._retrier = retrier
        self._on_event = on_event
        self._on_assign = on_assign
        self._on_revoke = on_revoke
        self._stopping = False

    def stop(self) -> None:
        """Makes run() return after the current record. For any thread or a signal handler."""
        self._stopping = True

    def run(self) -> None:
        """Consumes until stop(). However it ends, it first commits what is safe.

        Raises SetupError at start-up, and KafkaException if the consumer cannot go on.
        """
        topics = self._retrier.prepare(self._config, self._topics)
        own_topics = set(filter(self._retrier._is_own_topic, topics))
        outbox = Outbox(self._config, self._on_event)
        assignment = Assignment(self._config, own_topics, outbox)
        try:
            self._subscribe(assignment, topics)
            while not self._stopping:
                message = assignment.kafka.poll(BUSY_POLL_S if outbox.count else IDLE_POLL_S)
                if message is not None and self._is_record(message):
                    record = RawRecord.of(message)
                    assignment.begin(record)
                    self._process(message, record, outbox)
                    assignment.finish(record)
                outbox.poll()
                assignment.update()
        finally:
            try:
                assignment.close()
            finally:
                outbox.close()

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

    def _process(self, message: Message, record: RawRecord, outbox: Outbox) -> None:
        delivery = self._retrier._read(record)
        if delivery is None:
            report(self._on_event, Event("skipped"))
            return
        if source := self._sources.get(record.topic):
            message = cast(Message, Relocated(message, source, delivery))
        error = self._handler.attempt(message, delivery)
        if error is None:
            report(self._on_event, Event("handled", delivery))
            return
        log_about(delivery, logging.DEBUG, "failed with %s", type(error).__qualname__)
        outbox.add(
            self._retrier._wrap(record, error), (record.topic, record.partition), record.offset
        )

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
