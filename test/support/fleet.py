"""Three instances on one set of topics, and a load balancer in front of them."""

import contextlib
import itertools
import selectors
import socket
import socketserver
import threading

from support.api import Api
from support.daemon import Daemon
from support.scene import wait_shared
from support.waiting import wait_for

NAMES = ("ash", "birch", "cedar")
PARTITIONS = 3  # Of each topic, so that every instance has one.


@contextlib.contextmanager
def three_instances(folder, brokers, prefix, settings=None, partitions=PARTITIONS):
    """Yields their APIs. Those that still run at the end must stop cleanly."""
    daemons = [Daemon(folder / name, brokers, prefix, settings) for name in NAMES]
    try:
        for name, daemon in zip(NAMES, daemons, strict=True):
            daemon.configure({"retry": {"instance_name": name, "partitions": partitions}})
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
    each = daemons[0].settings["retry"]["partitions"]
    wait_shared(*daemons, partitions=each * len(daemons[0].tiers))

    def is_indexed(api):
        return all(
            each["code"] != "dead_letters_unindexed" for each in api.get("/status")["problems"]
        )

    wait_for(lambda: all(map(is_indexed, apis)), "the dead-letter topic to be read")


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
                if not (data := key.fileobj.recv(65536)):
                    return
                key.data.sendall(data)


class Balanced:
    """Stands in for a Daemon. Its requests go to each instance in turn."""

    def __init__(self, daemons, url):
        self.daemons = daemons
        self.url = url

    def __getattr__(self, name):
        return getattr(self.daemons[0], name)

    request = Daemon.request

    def metric(self, name, **labels):
        return sum(daemon.metric(name, **labels) for daemon in self.daemons)

    def logged(self, text=""):
        return [entry for daemon in self.daemons for entry in daemon.logged(text)]

    def log_text(self):
        return "".join(daemon.log_text() for daemon in self.daemons)


@contextlib.contextmanager
def behind_a_proxy(folder, brokers, prefix):
    with (
        three_instances(folder, brokers, prefix, partitions=2) as apis,
        socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy,
    ):
        proxy.daemon_threads = True
        proxy.socket.listen(128)
        proxy.urls = itertools.cycle([api.daemon.url for api in apis])
        threading.Thread(target=proxy.serve_forever).start()
        try:
            url = f"http://127.0.0.1:{proxy.server_address[1]}"
            yield Balanced([api.daemon for api in apis], url)
        finally:
            proxy.shutdown()
