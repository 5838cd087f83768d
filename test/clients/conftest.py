"""Fixtures for the client libraries' tests."""

import uuid

import pytest

from support.daemon import Daemon

# Node takes a second to load its Kafka client. The short ledger of test/order has it too.
SHORT_IN_NODE = (
    "test_unusual_records_come_back_unharmed",
    "test_an_outage_spends_no_option_and_ends_unaided",
)


def pytest_itemcollected(item):
    name, _, parameters = item.name.removesuffix("]").partition("[")
    if "node" in parameters.split("-") and name not in SHORT_IN_NODE:
        item.add_marker("long")


@pytest.fixture(scope="session")
def service(brokers, tmp_path_factory):
    """A daemon that one worker's tests share. Its topics also hold other tests' records."""
    daemon = Daemon(tmp_path_factory.mktemp("retryd"), brokers, f"s{uuid.uuid4().hex[:10]}")
    try:
        yield daemon.start()
        daemon.stop()
    finally:
        if daemon.is_running():
            daemon.kill()
