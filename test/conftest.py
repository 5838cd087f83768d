"""Fixtures for every suite: one real broker a run, and daemons with topics of their own.

TEST_BROKERS names a broker that is already running; TEST_BINARY, another build of retryd. With
TEST_PROXY, each daemon is three behind a round-robin proxy, unless its test is marked one_process.
"""

import os
import tempfile
import uuid

import pytest

from support.broker import Broker
from support.daemon import Daemon
from support.driver import Driver
from support.fleet import Service
from support.oracle import Oracle


def pytest_sessionstart(session):
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # No test may take the machine's own role.
    # Runs before pytest-xdist starts its workers, which inherit the variable.
    if "TEST_BROKERS" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="retryd-kafka-")
        session.config.add_cleanup(folder.cleanup)
        broker = Broker(folder.name).start()
        session.config.add_cleanup(broker.kill)
        os.environ["TEST_BROKERS"] = broker.address


@pytest.fixture(scope="session")
def brokers():
    return os.environ["TEST_BROKERS"]


@pytest.fixture
def name():
    """A name that no other test uses, for topics and groups."""
    return f"t{uuid.uuid4().hex[:10]}"


@pytest.fixture
def make_daemon(request, brokers, name, tmp_path):
    """Makes daemons, not yet started, that share one set of topics. Each must stop cleanly."""
    daemons = []
    kind = Daemon if request.node.get_closest_marker("one_process") else Service

    def make(settings=None):
        daemons.append(kind(tmp_path / f"retryd{len(daemons)}", brokers, name, settings))
        return daemons[-1]

    yield make
    running = [daemon for daemon in daemons if daemon.is_running()]
    try:
        for daemon in running:
            daemon.stop()
    finally:
        for daemon in running:
            daemon.kill()
            print(daemon.log_text()[-8000:])


@pytest.fixture
def daemon(make_daemon):
    return make_daemon().start()


@pytest.fixture
def oracle():
    """The test sets its `decide`. Name it before make_driver, so that it outlasts the drivers."""
    with Oracle(None) as oracle:
        yield oracle


@pytest.fixture
def make_driver(brokers, name, tmp_path):
    """Starts drivers, by default on the topic `name`. Each still running must stop cleanly."""
    drivers = []

    def make(language, **options):
        options = {"brokers": brokers, "topic": name, "group": f"{name}-group"} | options
        drivers.append(Driver(tmp_path / f"driver{len(drivers)}", language, **options))
        return drivers[-1]

    yield make
    running = [driver for driver in drivers if driver.process.returncode is None]
    try:
        for driver in running:
            driver.stop()
    finally:
        for driver in drivers:
            driver.kill()
            print(f"---- {driver.language}, {driver.folder}\n{driver.log_text()[-4000:]}")
