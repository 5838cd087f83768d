"""Most tests share a daemon, and keep apart by topic. One that needs its own takes `own`."""

import uuid

import pytest

from support.api import Api, Cli
from support.fleet import running_service, three_instances, wait_settled
from support.records import create_topic
from support.waiting import wait_for


@pytest.fixture(scope="session")
def shared(brokers, tmp_path_factory):
    place = tmp_path_factory.mktemp("retryd"), brokers, f"o{uuid.uuid4().hex[:10]}"
    with running_service(*place) as service:
        api = Api(service)
        wait_for(lambda: not api.get("/status")["problems"], "the dead-letter topic to be read")
        yield service


@pytest.fixture(scope="session")
def running_fleet(brokers, tmp_path_factory):
    """Their sessions outlast a test's freeze."""
    prefix = f"f{uuid.uuid4().hex[:10]}"
    settings = {
        "kafka": {"session.timeout.ms": 30_000},
        f"target:paced-{prefix}": {"rate": "100/s"},
    }
    with three_instances(tmp_path_factory.mktemp("fleet"), brokers, prefix, settings) as apis:
        yield apis


@pytest.fixture
def fleet(running_fleet):
    """The APIs of three instances that tests share."""
    wait_settled(running_fleet)
    return running_fleet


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
