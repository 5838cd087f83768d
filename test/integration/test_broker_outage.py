"""A broker that goes away is waited for."""

import pytest

from support.api import Api
from support.broker import Broker
from support.records import create_topic, produce, read
from support.retries import HOUR_MS, values, wrapped
from support.waiting import wait_for


@pytest.fixture
def broker(tmp_path):
    broker = Broker(tmp_path / "kafka").start()
    yield broker
    broker.kill()


@pytest.fixture
def brokers(broker):
    return broker.address


def test_what_waits_is_still_counted_while_the_broker_is_away(broker, make_daemon, name):
    create_topic(broker.address, name)
    daemon = make_daemon({"retry": {"drain_timeout": "1s", "partitions": 1}}).start()
    wait_for(lambda: not Api(daemon).get("/status")["problems"], "all to be well")
    for total, records in (
        (300, [wrapped(name, delay_ms=HOUR_MS) for _ in range(300)]),
        (330, [wrapped(name, delay_ms=8000) for _ in range(30)]),
    ):
        produce(broker.address, daemon.tiers[0], records)
        wait_for(lambda n=total: daemon.metric("retryd_pending") == n, "them to be stored")

    broker.kill()
    wait_for(lambda: daemon.logged("lost its partitions"), "the session to end")
    wait_for(lambda: daemon.metric("retryd_broker_reachable") == 0, "the outage to show")
    wait_for(lambda: Api(daemon).get("/status")["totals"]["overdue"] == 30, "the overdue")
    assert daemon.metric("retryd_overdue_seconds") > 0
    status = Api(daemon).get("/status")
    assert daemon.metric("retryd_pending") == status["totals"]["waiting"] == 330
    assert {problem["code"] for problem in status["problems"]} == {"broker_away", "overdue"}
    assert [target["problem"] for target in status["targets"]] == [None]


def test_records_stay_in_the_store_until_the_broker_is_back(broker, make_daemon, name):
    create_topic(broker.address, name)
    settings = {"sweep_interval": "1s", "drain_timeout": "2s", "partitions": 1}
    daemon = make_daemon({"retry": settings, f"target:{name}": {"rate": "10/s"}}).start()
    sent = [b"%d" % n for n in range(300)]
    produce(broker.address, daemon.tiers[0], [wrapped(name, value) for value in sent])
    wait_for(lambda: daemon.metric("retryd_received_total") == 300, "all to be stored")
    read(broker.address, name, 1)

    broker.kill()
    wait_for(lambda: daemon.metric("retryd_broker_reachable") == 0, "the outage to show")
    assert daemon.metric("retryd_released_total") < 300
    assert daemon.request("GET", "/healthz")[0] == 200

    broker.start()
    wait_for(lambda: daemon.metric("retryd_released_total") >= 300, "the rest to be released", 240)
    produce(broker.address, daemon.tiers[0], [wrapped(name, b"after")])
    wait_for(lambda: b"after" in values(read(broker.address, name)), "intake to work again", 120)
    assert set(values(read(broker.address, name))) == {*sent, b"after"}
    assert read(broker.address, daemon.dlq) == []

    # A stop does not wait for a broker that is away, though releases are under way.
    produce(broker.address, daemon.tiers[0], [wrapped(name) for _ in range(300)])
    wait_for(lambda: daemon.metric("retryd_pending") > 0, "more to be stored")
    broker.kill()
    daemon.stop()
