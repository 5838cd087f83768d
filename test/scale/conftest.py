"""Daemons under a memory cap that the kernel enforces."""

import resource

import pytest

from support.daemon import Daemon
from support.records import admin

# RLIMIT_DATA counts what is reserved, librdkafka's thread stacks too, and not only what is used.
MEMORY_CAP_BYTES = 512 << 20


@pytest.fixture
def start_capped(brokers, name, tmp_path):
    """Starts daemons, each with topics of its own. All that begin with `name` are deleted after."""
    daemons = []

    def start(settings=None):
        prefix = f"{name}-{len(daemons)}"
        daemon = Daemon(tmp_path / prefix, brokers, prefix, settings)
        daemons.append(daemon.start())
        resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP_BYTES,) * 2)
        return daemon

    yield start
    for daemon in daemons:
        daemon.kill()
        daemon.delete_store()
    client = admin(brokers)
    topics = [topic for topic in client.list_topics(timeout=60).topics if topic.startswith(name)]
    for deletion in client.delete_topics(topics, request_timeout=120).values():
        deletion.result()
