"""Three instances on one set of topics, and a load balancer in front of them."""

import contextlib
import itertools
import os
import selectors
import signal
import socket
import socketserver
import threading
from pathlib import Path
from types import SimpleNamespace

from confluent_kafka import ConsumerGroupState

from support.api import Api
from support.broker import free_port
from support.daemon import Daemon
from support.records import admin
from support.scene import wait_shared
from support.waiting import wait_for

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


class Relay(socketserver.BaseRequestHandler):
    """Passes one request on, and its answer back. So the next needs a connection of its own."""

    def handle(self):
        host, _, port = next(self.server.urls).removeprefix("http://").partition(":")
        with (
            contextlib.suppress(ConnectionError),
            socket.create_connection((host, int(port))) as upstream,
            selectors.DefaultSelector() as ready,
        ):
            head = self.request.recv(65536).replace(b"Connection: keep-alive\r\n", b"", 1)
            upstream.sendall(head.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
            ready.register(self.request, selectors.EVENT_READ, upstream)
            ready.register(upstream, selectors.EVENT_READ, self.request)
            while head:
                key, _ = ready.select()[0]
                if data := key.fileobj.recv(65536):
                    key.data.sendall(data)
                elif key.fileobj is upstream:
                    return
                else:
                    ready.unregister(self.request)
                    upstream.shutdown(socket.SHUT_WR)


class Proxy(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128


class Balanced:
    """Stands in for a Daemon. Its requests go to three instances in turn, and all else to all."""

    instances = len(NAMES)

    def __init__(self, folder, brokers, prefix, settings=None):
        self.daemons = [Daemon(Path(folder, name), brokers, prefix, settings) for name in NAMES]
        for name, daemon in zip(NAMES, self.daemons, strict=True):
            daemon.configure({"retry": {"instance_name": name}})
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = SimpleNamespace(send_signal=self.send_signal)
        self.proxy = None

    def __getattr__(self, name):
        return getattr(self.daemons[0], name)

    request = Daemon.request

    def configure(self, settings):
        for daemon in self.daemons:
            daemon.configure(settings)

    def start(self, ready=True):
        for daemon in self.daemons:
            daemon.start(ready=False)
        self.proxy = Proxy(("127.0.0.1", self.port), Relay)
        self.proxy.urls = itertools.cycle([daemon.url for daemon in self.daemons])
        threading.Thread(target=self.proxy.serve_forever, args=[0.02], daemon=True).start()
        if ready:
            client = admin(self.settings["kafka"]["bootstrap.servers"])
            wait_for(lambda: self.has_formed(client) and self.is_ready(), "three to be ready")
        return self

    def has_formed(self, client):
        """Asks the broker, since the API may want a token."""
        [asked] = client.describe_consumer_groups([f"{self.prefix}d"]).values()
        group = None if asked.exception() else asked.result()
        return group and (group.state, len(group.members)) == (
            ConsumerGroupState.STABLE,
            self.instances,
        )

    def is_ready(self):
        return all(daemon.is_ready() for daemon in self.daemons)

    def is_running(self):
        return any(daemon.is_running() for daemon in self.daemons)

    def send_signal(self, number):
        for daemon in self.daemons:
            daemon.process.send_signal(number)

    def close_proxy(self):
        if self.proxy:
            self.proxy.shutdown()
            self.proxy.server_close()
        self.proxy = None

    def stop(self):
        self.close_proxy()
        self.send_signal(signal.SIGCONT)
        self.send_signal(signal.SIGTERM)
        for daemon in self.daemons:
            assert daemon.process.wait(timeout=60) == 0, daemon.log_text()[-8000:]

    def kill(self):
        self.close_proxy()
        for daemon in self.daemons:
            daemon.kill()

    def delete_store(self):
        for daemon in self.daemons:
            daemon.delete_store()

    def metric(self, name, **labels):
        return sum(daemon.metric(name, **labels) for daemon in self.daemons)

    def logged(self, text=""):
        entries = [entry for daemon in self.daemons for entry in daemon.logged(text)]
        return sorted(entries, key=lambda entry: entry["time"])

    def log_text(self):
        return "".join(daemon.log_text() for daemon in self.daemons)


# What a test takes for "retryd".
Service = Balanced if os.environ.get("TEST_PROXY") else Daemon


@contextlib.contextmanager
def running_service(folder, brokers, prefix, settings=None):
    """It must stop cleanly."""
    service = Service(folder, brokers, prefix, settings)
    try:
        yield service.start()
        service.stop()
    finally:
        if service.is_running():
            service.kill()
