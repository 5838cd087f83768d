"""The commands on a terminal, and when the other end is not what they expect."""

import contextlib
import http.server
import re
import signal
import socket
import threading
import unicodedata

import pytest

from operations.letters import HOUR_MS, bury, delay, letter, wrapper
from operations.terminal import Terminal


@contextlib.contextmanager
def impostor(answer):
    """A server that gives every request the same bytes. Yields its URL and the requests."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.wfile.write(answer)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


@pytest.mark.parametrize("answer", ["n\n", "\n", "yep\n", "\x04"])
def test_anything_but_yes_changes_nothing(api, cli, name, answer):
    bury(api, [letter(name, n) for n in range(3)])
    with Terminal(cli, "dead", "discard", "--topic", name) as terminal:
        terminal.wait_for("Discard 3 dead letters? [y/N]")
        terminal.type(answer)
        assert terminal.finish() == 1
    assert api.count_dead(topic=name) == 3


def test_a_pause_of_an_unknown_name_asks_first(api, cli, name):
    with Terminal(cli, "pause", name) as terminal:
        terminal.wait_for("check the name.\r\nPause it anyway? [y/N]")
        terminal.type("\n")
        assert terminal.finish() == 1
    assert name not in [pause["topic"] for pause in api.get("/pauses")["items"]]


def test_yes_covers_what_was_counted_and_shows_a_bar(api, cli, name):
    bury(api, [letter(name, n) for n in range(40)])
    with Terminal(cli, "dead", "discard", "--topic", name, "--rate", "20/s") as terminal:
        terminal.wait_for("Discard 40 dead letters at 20/s? [y/N]")
        late = bury(api, [letter(name, 40)])
        terminal.type(" Y \n")
        assert terminal.finish() == 0
    assert re.search(r"\rJob \d+ \[#+ +\] \d+%, \d+ of 40, \d+s left", terminal.text)
    assert "discarded 40 dead letters" in terminal.text
    assert api.ids("/dead", topic=name) == late


def test_ctrl_c_ends_the_watching_and_not_the_job(api, cli, name):
    bury(api, [letter(name, n) for n in range(20)])
    with Terminal(cli, "dead", "discard", "--topic", name, "--rate", "1/m", "-y") as terminal:
        terminal.wait_for(" of 20")
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.finish() == 1
    number = re.search(r"retryd jobs cancel (\d+)", terminal.text)[1]
    assert api.get(f"/jobs/{number}")["state"] == "running"
    api.post(f"/jobs/{number}/cancel")


def test_a_table_fits_the_terminal_and_a_pipe_gets_it_whole(api, cli, name):
    error = "数据库 " * 40 + "end"
    [id] = bury(api, [letter(name, 0, error=("E", error), key="鍵".encode() * 40)])
    with Terminal(cli, "dead", "list", id, columns=100) as terminal:
        assert terminal.finish() == 0
    row = terminal.text.splitlines()[1]
    assert 99 <= sum(2 if unicodedata.east_asian_width(c) == "W" else 1 for c in row) <= 100
    assert row.endswith("...")
    assert cli("dead", "list", id).out.endswith(error + "\n")
    with Terminal(cli, "dead", "show", id, "--as", "raw") as terminal:
        assert terminal.finish() == 2


def test_no_control_character_from_a_record_is_printed(api, cli, name):
    odd = "\x1b[2J\x07\r\x7f\u009b31m\u202e"
    data = odd.encode()
    fields = {
        "id": name + odd,
        "group": odd,
        "request_id": odd,
        "error": (odd, odd),
        "key": data + b"\x9b",
        "headers": [(data, data)],
        "value": '{"a":"\x7f\u009b\u202e"}'.encode(),
    }
    [id] = bury(api, [letter(name, 0, **fields)])
    delay(api, [wrapper(name, 0, delay_ms=HOUR_MS, **fields | {"value": data})])
    api.run_job("discard", filter={"error": odd, "topic": "none"})
    for command, status in [
        (("status",), 0),
        (("jobs", "list"), 0),
        (("dead", "list", id), 0),
        (("dead", "groups", "--topic", name), 0),
        (("dead", "show", id), 0),
        (("dead", "edit", id, "--key", odd), 0),
        (("dead", "export", id), 0),
        (("dead", "replay", odd), 1),
        (("pending", "list", id), 0),
        (("pending", "show", id), 0),
    ]:
        for form in ((), ("--json",)):
            done = cli(*command, *form, expect=status)
            printed = (done.stdout + done.stderr).decode().replace("\n", "")
            assert re.search(r"\\(x1b|u001b|u009b)", printed, re.IGNORECASE), command
            assert not [c for c in printed if unicodedata.category(c) in ("Cc", "Cf")], command


def test_loopback_is_reached_without_the_proxy_however_the_url_is_typed(api, cli):
    port = api.daemon.url.rpartition(":")[2]
    with impostor(b"HTTP/1.0 502 Bad Gateway\r\n\r\n") as (proxy, requests):
        proxies = {"http_proxy": proxy, "ALL_PROXY": proxy, "no_proxy": "", "NO_PROXY": ""}
        for url in (api.daemon.url, f"localhost:{port}", f" HTTP://LocalHost:{port}/ "):
            cli("jobs", "list", "--url", url, environment=proxies | {"RETRYD_URL": proxy})
    assert requests == []


def test_an_absent_or_foreign_server_is_explained(cli):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert f"cannot reach retryd at http://{address}" in (
            cli("status", "--url", address, expect=1).err
        )
        for url in (f"ftp://{address}", f"http://me:hunter2@{address}"):
            refusal = cli("status", "--url", url, expect=2).err
            assert "must look like http://" in refusal
            assert "hunter2" not in refusal
    with impostor(b"HTTP/1.0 200 OK\r\n\r\n<html>") as (url, _):
        assert "not as retryd does" in cli("status", "--url", url, expect=1).err


def test_an_export_that_is_cut_short_fails(cli):
    cut = b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nb\r\n{"id":"a"}\n\r\n'
    with impostor(cut) as (url, _):
        done = cli("dead", "export", "--url", url, expect=1)
    assert done.out == '{"id":"a"}\n'
    assert "the export is incomplete" in done.err
