"""A broker that allows little metadata in a commit. Each limit takes a broker of its own."""

import pytest

from order.consumers import CONSUMERS
from order.group import Group
from support.broker import Broker

SMALL, TOO_SMALL = 300, 100


@pytest.fixture(scope="module")
def brokers(request, tmp_path_factory):
    settings = {"offset.metadata.max.bytes": request.param}
    broker = Broker(tmp_path_factory.mktemp("kafka"), settings=settings).start()
    yield broker.address
    broker.kill()


@pytest.fixture
def group(brokers, name, daemon, oracle, make_driver):
    return Group(brokers, name, daemon, oracle, make_driver)


@pytest.mark.parametrize("kind", CONSUMERS)
@pytest.mark.parametrize("brokers", [SMALL], indirect=True)
def test_less_room_makes_a_smaller_table(group, kind):
    group.block([f"key{n}" for n in range(15)], followers=0)
    group.start(kind).wait("blocked")
    group.wait_committed(11)  # The keys of 256 bytes.
    group.wait_pending(11)
    group.send(list(group.sequences))
    group.release()
    group.wait_saved()
    group.expect_order()


@pytest.mark.parametrize("kind", CONSUMERS)
@pytest.mark.parametrize("brokers", [TOO_SMALL], indirect=True)
def test_too_little_room_is_an_error_before_any_call(group, kind):
    group.send(["ann"])
    assert group.start(kind).exit_status() == 1
    assert "offset.metadata.max.bytes" in group.driver.log_text()
    assert group.oracle.calls == []
