"""A Python consumer that saves records in PostgreSQL, as a user would write it."""

import argparse
import signal
from datetime import timedelta

import psycopg
import retryd

from outage.ledger import Ledger


def main():
    parser = argparse.ArgumentParser()
    for flag in ("brokers", "topic", "group", "prefix", "policy", "database", "journal"):
        parser.add_argument(f"--{flag}", required=True)
    parser.add_argument("--assignor", required=True, help="one that the other consumer has too")
    for flag in ("patience", "session-ms", "max-poll-ms", "hang-s"):
        parser.add_argument(f"--{flag}", type=int, required=True)
    parser.add_argument("--answer", required=True, help="to a failure, in an oracle's words")
    options = parser.parse_args()
    ledger = Ledger(options.database, options.journal, options.hang_s)
    verdict, _, dependency = options.answer.partition(" ")

    def handle(message, delivery):
        try:
            ledger.handle(message.value().decode(), delivery.attempt)
        except psycopg.OperationalError as error:
            if verdict == "unavailable":
                raise retryd.Unavailable(dependency) from error
            raise

    config = {
        "bootstrap.servers": options.brokers,
        "auto.offset.reset": "earliest",
        "partition.assignment.strategy": options.assignor,
        "session.timeout.ms": options.session_ms,
        "max.poll.interval.ms": options.max_poll_ms,
    }
    retrier = retryd.Retrier(
        options.group,
        retryd.Policy([int(delay_ms) for delay_ms in options.policy.split(",")]),
        prefix=options.prefix,
        patience=timedelta(milliseconds=options.patience),
    )
    consumer = retryd.Consumer(config, [options.topic], handle, retrier)
    signal.signal(signal.SIGTERM, lambda *_: consumer.stop())
    consumer.run()


if __name__ == "__main__":
    main()
