"""Every library's schedule and cancel, against the real broker and the real daemon."""

import time

import pytest

from support.records import create_topic, header, read
from support.waiting import wait_for

LANGUAGES = [
    "c",
    "go",
    "java",
    "node",
    "python",
]
DAY_MS = 86_400_000


@pytest.mark.parametrize("language", LANGUAGES)
def test_schedule_replace_and_cancel(brokers, name, service, make_driver, language):
    create_topic(brokers, name)
    driver = make_driver(language, prefix=service.prefix, policy=100, schedule=True)

    def call(*lines):
        driver.process.stdin.write("".join(f"{line}\n" for line in lines).encode())

    def from_now(delay_ms):
        return time.time_ns() // 1_000_000 + delay_ms

    def delivered(count):
        return {record.value(): record for record in read(brokers, name, count)}

    call(f"schedule - {from_now(-1000)} past", f"schedule {'x' * 513} {from_now(0)} long id")
    assert delivered(1).keys() == {b"past"}

    soon_ms, later_ms = from_now(1000), from_now(DAY_MS)
    call(f"schedule {name}-a {later_ms} replaced", f"schedule {name}-a {soon_ms} réminder 2")
    call(f"schedule {name}-b {later_ms} cancelled", f"cancel {name}-b", f"cancel {name}-unknown")
    call(f"schedule {name}-c {later_ms} waiting", f"schedule - {from_now(30 * DAY_MS)} too far")
    driver.process.stdin.close()
    records = delivered(2)
    assert from_now(0) >= soon_ms
    assert driver.exit_status() == 0
    assert (len(driver.events("done")), len(driver.events("refused"))) == (8, 1)

    assert records.keys() == {b"past", "réminder 2".encode()}
    assert {record.key() for record in records.values()} == {b"k"}
    wait_for(
        lambda: any(header(r, "retryd-topic") == name for r in read(brokers, service.dlq)),
        "the record past max_delay to be a dead letter",
    )
    wait_for(lambda: service.metric("retryd_pending", topic=name) == 1, "one record to wait")
