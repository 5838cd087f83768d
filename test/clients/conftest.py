"""Fixtures for the client libraries' tests."""

import uuid

import pytest

from support.daemon import Daemon
from support.driver import Driver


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
