"""Fixtures for the client libraries' tests."""

import uuid

import pytest

from support.daemon import Daemon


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
