"""A dead letter that has its source's timestamp is still new when it arrives."""

import time

from support.records import create_topic, produce, read
from support.retries import dead_letters, time_ms, values
from support.waiting import wait_for


def test_what_arrives_after_the_adoption_waits_its_whole_delay(brokers, make_daemon, name):
    adopted = create_topic(brokers, f"{name}-dlt")
    create_topic(brokers, name)
    headers = {"__connect.errors.topic": name, "__connect.errors.connector.name": "sink"}
    hour_ago_ms = int(time.time() * 1000) - 3_600_000

    def fail(value):
        produce(brokers, adopted, [{"value": value, "headers": headers, "timestamp": hour_ago_ms}])

    fail(b"before")
    daemon = make_daemon({"adopt:sink": {"topics": adopted, "delays": "1s"}}).start()
    wait_for(lambda: daemon.metric("retryd_dead_letters") == 1, "the old one to be listed")
    daemon.stop()
    daemon.delete_store()

    failed_ms = time.time() * 1000
    fail(b"after")
    daemon.start()
    back = read(brokers, name, 1)
    assert values(back) == [b"after"]
    assert time_ms(back[0]) >= failed_ms + 1000
    assert [dead.original.value for dead in dead_letters(brokers, daemon, 1)] == [b"before"]
