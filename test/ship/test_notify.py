"""What retryd tells systemd, heard on a socket of the test's own."""

import signal
import socket

import pytest

from support.broker import free_port


class Manager:
    def __init__(self, listener):
        self.listener = listener
        self.unheard = []

    def hear(self, start):
        """Waits for a line that starts like this, and returns the lines up to it."""
        heard = []
        while not (heard and heard[-1].startswith(start)):
            assert len(heard) < 1000, f"no {start}"
            self.unheard = self.unheard or self.listener.recv(4096).decode().splitlines()
            heard.append(self.unheard.pop(0))
        return heard


@pytest.fixture
def manager(monkeypatch, name):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"\0retryd-{name}")
        listener.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@retryd-{name}")
        monkeypatch.setenv("WATCHDOG_USEC", "3000000")
        yield Manager(listener)


def test_systemd_hears_of_start_life_reload_and_stop(make_daemon, manager):
    daemon = make_daemon().start(ready=False)
    manager.hear("READY=1")
    assert daemon.request("GET", "/healthz")[0] == 200
    manager.hear("STATUS=ready")
    assert daemon.is_ready()
    manager.hear("WATCHDOG=1")
    manager.hear("WATCHDOG=1")

    # A reload ends even when the file is refused, or systemd would wait for it.
    daemon.configure({"retry": {"max_delay": "soon"}})
    daemon.process.send_signal(signal.SIGHUP)
    manager.hear("RELOADING=1")
    manager.hear("READY=1")

    daemon.process.terminate()
    manager.hear("STOPPING=1")
    assert daemon.process.wait(timeout=60) == 0


def test_a_broker_that_is_away_holds_up_no_boot(make_daemon, manager):
    daemon = make_daemon({"kafka": {"bootstrap.servers": f"127.0.0.1:{free_port()}"}})
    daemon.start(ready=False)
    manager.hear("READY=1")
    assert "broker" in manager.hear("STATUS=not ready")[-1]
    manager.hear("WATCHDOG=1")
    daemon.kill()
