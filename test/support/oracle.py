"""A TCP server on loopback that tells a driver's handler what to do: see `--ask` in driver.py."""

import contextlib
import socket
import socketserver
import threading
import time
from dataclasses import dataclass


@dataclass(slots=True)
class Call:
    """One call of a handler. Times are time.monotonic()'s; the last two come with the answer."""

    attempt: int
    replays: int
    value: str
    at: float
    answer: str | None = None
    answered_at: float | None = None


class Oracle:
    """Answers each call with decide(call), such as "ok" or "unavailable db".

    decide runs on one thread for each driver, so it may sleep, and guards what it shares.
    `calls` has every call in the order of its arrival. Use it in a `with` block that outlasts the
    drivers. What decide raises breaks the connection, and is raised again at the block's end.
    """

    def __init__(self, decide):
        self.decide = decide
        self.calls = []
        self._errors = []
        self._connections = []
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), self._serve)
        self._server.daemon_threads = True
        self.address = "{}:{}".format(*self._server.server_address)
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        for connection in self._connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        if self._errors:
            raise self._errors[0]

    def calls_for(self, value):
        return [call for call in self.calls if call.value == value]

    def saved(self):
        """The values that were answered with "ok"."""
        return {call.value for call in self.calls if call.answer == "ok"}

    def _serve(self, connection, *_):
        self._connections.append(connection)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(ConnectionError), connection.makefile("rb") as lines:
            for line in lines:
                if not line.endswith(b"\n") or (answer := self._answer(line[:-1])) is None:
                    return
                connection.sendall(f"{answer}\n".encode())

    def _answer(self, line):
        try:
            attempt, replays, value = line.decode().split(" ", 2)
            call = Call(int(attempt), int(replays), value, time.monotonic())
            self.calls.append(call)
            answer = self.decide(call)
        except Exception as error:
            self._errors.append(error)
            return None
        call.answered_at, call.answer = time.monotonic(), answer
        return answer
