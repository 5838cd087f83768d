"""The default policy's first option at its real length, with the log on show: make watch-tier."""

from support.records import create_topic, produce, read
from support.retries import time_ms


def test_a_record_that_fails_once_returns_after_a_minute(brokers, daemon, make_driver, name):
    create_topic(brokers, name)
    produce(brokers, name, [{"key": b"key", "value": b"order 1"}])
    driver = make_driver(
        "python", prefix=name, policy="tiered", destination="original", fail="below:1"
    )

    _, back = read(brokers, name, 2, timeout_s=180)
    (sent,) = read(brokers, daemon.tiers[0])
    waited_ms = time_ms(back) - time_ms(sent)
    print(f"\n{daemon.log_text()}It came back {waited_ms} ms after it reached {sent.topic()}.")
    driver.wait_saved(b"order 1")
    assert waited_ms >= 60_000
    assert (back.key(), back.value()) == (b"key", b"order 1")
