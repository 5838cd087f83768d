"""Three instances on one set of topics."""

import contextlib

from support.api import Api
from support.daemon import Daemon
from support.scene import wait_shared

NAMES = ("ash", "birch", "cedar")
PARTITIONS = 3  # Of each topic, so that every instance has one.


@contextlib.contextmanager
def three_instances(folder, brokers, prefix, settings=None):
    """Yields their APIs. Those that still run at the end must stop cleanly."""
    daemons = [Daemon(folder / name, brokers, prefix, settings) for name in NAMES]
    try:
        for name, daemon in zip(NAMES, daemons, strict=True):
            daemon.configure({"retry": {"instance_name": name, "partitions": PARTITIONS}})
            daemon.start(ready=name == NAMES[0])
        apis = [Api(daemon) for daemon in daemons]
        wait_settled(apis)
        yield apis
        for daemon in filter(Daemon.is_running, daemons):
            daemon.stop()
    finally:
        for daemon in filter(Daemon.is_running, daemons):
            daemon.kill()


def wait_settled(apis):
    daemons = [api.daemon for api in apis]
    wait_shared(*daemons, partitions=PARTITIONS * len(daemons[0].tiers))
