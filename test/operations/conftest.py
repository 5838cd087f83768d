"""Most tests share a daemon, and keep apart by topic. One that needs its own takes `own`."""

import uuid

import pytest

from support.api import Api, Cli
from support.daemon import Daemon
from support.records import create_topic
from support.waiting import wait_for


@pytest.fixture(scope="session")
def shared(brokers, tmp_path_factory):
    daemon = Daemon(tmp_path_factory.mktemp("retryd"), brokers, f"o{uuid.uuid4().hex[:10]}")
    try:
        api = Api(daemon.start())
        wait_for(lambda: not api.get("/status")["problems"], "the dead-letter topic to be read")
        yield daemon
        daemon.stop()
    finally:
        if daemon.is_running():
            daemon.kill()


@pytest.fixture
def api(shared):
    return Api(shared)


@pytest.fixture
def cli(shared):
    return Cli(shared)


@pytest.fixture
def own(make_daemon):
    """Starts a daemon for this test alone, and returns its API. A second joins the first."""
    return lambda settings=None: Api(make_daemon(settings).start())


@pytest.fixture
def topic(brokers, name):
    return create_topic(brokers, name)


@pytest.fixture
def other_topic(brokers, name):
    return create_topic(brokers, f"{name}-other")
