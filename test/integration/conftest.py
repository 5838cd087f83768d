"""Fixtures for tests in which the test is the consumer."""

import pytest

from support.records import Reader, create_topic


@pytest.fixture
def reader(brokers, name):
    """Follows a new topic called `name`."""
    with Reader(brokers, create_topic(brokers, name)) as reader:
        yield reader
