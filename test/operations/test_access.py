"""Who may see and change what, and the limits on requests."""

import contextlib
import http.client
import json
import re
import signal
import socket

import pytest

from operations.letters import HOUR_MS, bury, delay, letter, send, wrapper
from support.api import SPEC, Api, Cli
from support.records import read
from support.waiting import wait_for

READ, ADMIN = "read-token-0123456789", "admin-token-0123456789"
OPERATIONS = [
    (method.upper(), re.sub(r"\{\w+\}", "999999", path).removeprefix("/api/v1"))
    for path, operations in SPEC["paths"].items()
    for method in operations
    if path.startswith("/api/") and path != "/api/v1/demo"
]


@pytest.fixture
def tokens(tmp_path):
    path = tmp_path / "tokens"
    path.write_text(f"\ufeff# who\r\n\r\n  READ  {READ}\r\nadmin\t{ADMIN} on call \r\n")
    return path


@pytest.fixture
def guarded(own, tokens):
    return own({"http": {"token_file": tokens}}).daemon


def address_of(daemon):
    host, port = daemon.url.removeprefix("http://").split(":")
    return host, int(port)


def test_it_listens_on_loopback_unless_it_has_tokens(make_daemon, tokens):
    daemon = make_daemon()
    cli = Cli(daemon)
    del daemon.settings["http"]["listen"]
    daemon.configure({})
    assert "127.0.0.1:8480" in cli("check", "-c", daemon.ini).out

    port = address_of(daemon)[1]
    for address in (f"0.0.0.0:{port}", f"[::]:{port}"):
        daemon.configure({"http": {"listen": address}})
        for command in ("check", "run"):
            assert "token_file" in cli(command, "-c", daemon.ini, expect=2).err
    daemon.configure({"http": {"token_file": tokens}})
    assert ADMIN not in cli("check", "-c", daemon.ini).out

    for text, complaint in [
        ("# none\n", "no token"),
        ("admin short\n", ":1"),
        (ADMIN, ":1"),
        (f"admin\u00a0{ADMIN}", "no-break space"),
        ("admin ${RETRYD_ADMIN_TOKEN}", "a variable"),
    ]:
        tokens.write_text(text)
        refusal = cli("check", "-c", daemon.ini, expect=2).err
        assert complaint in refusal
        assert ADMIN not in refusal


def test_every_route_needs_a_token_and_every_change_an_admin(guarded):
    for method, path in OPERATIONS:
        for token in (None, ADMIN[:-1], ADMIN + "0"):
            Api(guarded, token).call(method, path, expect=401)
        reader = Api(guarded, READ)
        reader.call(method, path, expect=None)
        assert reader.response.status in ((200, 400, 404) if method == "GET" else (403,)), path
    for path in ("/healthz", "/readyz", "/metrics"):
        Api(guarded).get(path, root="")
    assert guarded.request("GET", "/")[0] == 401
    Api(guarded).get("/status", token=ADMIN, expect=401)

    admin = Api(guarded, ADMIN)
    assert Api(guarded, READ).get("/session")["role"] == "read"
    assert admin.get("/session")["role"] == "admin"
    admin.call("PUT", "/pauses/orders", headers={"X-Retryd-User": "someone else"})
    assert [pause["by"] for pause in admin.get("/pauses")["items"]] == ["on call"]
    assert ADMIN[:-1] not in guarded.log_text()


def test_sighup_reads_the_tokens_again_and_keeps_the_old_on_a_mistake(guarded, tokens):
    fresh = "fresh-token-0123456789"
    tokens.write_text(f"admin {fresh}\nadmin short\n")
    guarded.process.send_signal(signal.SIGHUP)
    wait_for(lambda: guarded.logged("keeping the old tokens"), "the complaint")
    Api(guarded, ADMIN).get("/session")
    Api(guarded, fresh).get("/session", expect=401)

    tokens.write_text(f"admin {fresh}\n")
    guarded.process.send_signal(signal.SIGHUP)
    bearer = {"Authorization": f"Bearer {fresh}"}
    wait_for(lambda: guarded.request("GET", "/api/v1/session", None, bearer)[0] == 200, "it")
    Api(guarded, ADMIN).get("/session", expect=401)


def test_the_commands_take_a_token_from_the_environment_or_a_file(guarded, tokens, tmp_path):
    cli = Cli(guarded)
    assert "RETRYD_TOKEN" in cli("status", expect=1).err
    wrong = cli("status", expect=1, environment={"RETRYD_TOKEN": "wrong-token-0123456789"}).err
    assert "does not know this token" in wrong
    assert "admin token" in cli("pause", "t", expect=1, environment={"RETRYD_TOKEN": READ}).err

    own_file = tmp_path / "token"
    own_file.write_text(f"\ufeff {ADMIN}\r\n\r\n")
    cli("pause", "t", "--token-file", own_file, environment={"RETRYD_TOKEN": READ})
    assert "on call" in cli("status", environment={"RETRYD_TOKEN": READ}).out

    mistaken = cli("status", "--token-file", tokens, expect=2).err
    assert "one token" in mistaken
    assert ADMIN not in mistaken
    cli("status", expect=2, environment={"RETRYD_TOKEN": f"{ADMIN}\r\nX-Other: 1"})
    assert "cannot read" in cli("status", "--token-file", tmp_path / "none", expect=2).err


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example"},
        {
            "Host": "rebound.example",
            "Origin": "http://rebound.example",
            "Sec-Fetch-Site": "same-origin",
        },
    ],
    ids=str,
)
def test_a_page_from_another_origin_can_neither_read_nor_change(api, headers):
    for method, path in OPERATIONS:
        api.call(method, path, expect=403, headers=headers)
        assert "Access-Control-Allow-Origin" not in api.response.headers
    api.get("/metrics", root="", expect=403, headers=headers)
    api.call("OPTIONS", "/jobs", expect=403, headers=headers)
    assert "999999" not in [pause["topic"] for pause in api.get("/pauses")["items"]]


def test_its_own_page_and_loopback_names_are_served(api):
    port = address_of(api.daemon)[1]
    api.get("/session", headers={"Origin": api.daemon.url, "Sec-Fetch-Site": "same-origin"})
    for host in (f"localhost:{port}", f"[::1]:{port}"):
        api.get("/session", headers={"Host": host, "Origin": f"http://{host}"})
    assert api.response.headers["X-Content-Type-Options"] == "nosniff"
    assert api.response.headers["Cache-Control"] == "no-store"


def test_with_tokens_any_name_is_served_but_no_other_origin(guarded):
    named = {"Host": "retryd.example"}
    Api(guarded, READ).get("/status", headers=named)
    Api(guarded).get("/metrics", root="", headers=named)
    Api(guarded).get("/metrics", root="", headers=named | {"Accept-Language": "en"}, expect=403)
    Api(guarded, ADMIN).get("/status", headers={"Origin": "http://other.example"}, expect=403)


def test_a_body_must_be_a_json_object_of_limited_size(api):
    for body in (b"{", b"[]", b'{"all":true,"all":true}', b"\xff", b"[" * 100_000):
        api.post("/jobs", body, expect=400)
    api.post("/jobs", b"{}", headers={"Content-Type": "text/plain"}, expect=415)
    # These two are refused on their headers alone.
    api.post("/jobs", b"", headers={"Content-Length": str(1 << 30)}, expect=413)
    api.post("/jobs", None, headers={"Transfer-Encoding": "chunked"}, expect=411)

    with contextlib.closing(http.client.HTTPConnection(*address_of(api.daemon))) as connection:
        connection.request("GET", "/healthz", headers={"X-Padding": "x" * 70_000})
        with contextlib.suppress(ConnectionError):
            assert connection.getresponse().status == 431
    api.get("/session")


def is_closed(connection):
    """Sends one more byte of a request that never ends."""
    try:
        connection.send(b"x")
        return connection.recv(1, socket.MSG_DONTWAIT) == b""
    except BlockingIOError:
        return False
    except ConnectionError:
        return True


@pytest.mark.one_process("its limit on connections")
def test_slow_requests_have_a_deadline_and_health_answers_meanwhile(own):
    daemon = own().daemon
    with contextlib.ExitStack() as stack:
        slow = []
        for _ in range(200):
            slow.append(stack.enter_context(socket.create_connection(address_of(daemon))))
            slow[-1].sendall(b"GET /healthz HTTP/1.1\r\nX-Slow: ")
        assert daemon.request("GET", "/healthz")[0] == 200
        assert daemon.request("GET", "/api/v1/session")[0] == 200
        assert is_closed(slow[0])
        assert not is_closed(slow[-1])
        wait_for(lambda: sum(map(is_closed, slow)) == len(slow), "the deadline")


@pytest.mark.one_process("its limit on requests")
def test_slow_bodies_leave_room_for_health_and_retries_go_on(own, brokers, topic):
    daemon = own().daemon
    head = b"POST /api/v1/jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n"
    with contextlib.ExitStack() as stack:
        for _ in range(130):
            held = stack.enter_context(socket.create_connection(address_of(daemon), 60))
            held.sendall(head + b"Content-Type: application/json\r\n\r\n{")
        wait_for(lambda: daemon.request("GET", "/api/v1/session")[0] == 503, "the limit")
        assert daemon.request("GET", "/healthz")[0] == 200
        send(daemon, daemon.tiers[0], [wrapper(topic, 0, delay_ms=10)])
        assert len(read(brokers, topic, 1)) == 1
        daemon.process.send_signal(signal.SIGSTOP)  # So that it sees them all close at once.
    daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: daemon.request("GET", "/api/v1/session")[0] == 200, "room for a request")


def test_a_reader_that_stalls_or_leaves_holds_up_nobody(api, name):
    bury(api, [letter(name, n, value=b"x" * 100_000) for n in range(100)])
    with contextlib.closing(http.client.HTTPConnection(*address_of(api.daemon))) as stalled:
        stalled.request("GET", f"/api/v1/dead/export?topic={name}")
        assert stalled.getresponse().read(10)
        assert api.run_job("discard", filter={"topic": name})["done"] == 100
    assert api.count_dead(topic=name) == 0


def test_actions_are_logged_with_who_and_without_payloads(api, topic):
    dead, _ = bury(api, [letter(topic, n, value=b"secret-payload") for n in (0, 3)])
    slow = {"action": "replay", "filter": {"topic": topic, "text": "secret-pay"}, "rate": "1/h"}
    waiting = delay(api, [wrapper(topic, n, delay_ms=HOUR_MS) for n in (1, 2)])
    actions = [
        ("PUT", f"/pauses/{topic}", None, {}),
        ("DELETE", f"/pauses/{topic}", None, {}),
        ("PATCH", "/dead/record", {"value": "secret-edit"}, {"id": dead}),
        ("DELETE", "/dead/edit", None, {"id": dead}),
        ("POST", "/pending/release", {"filter": {"id": waiting[0]}}, {}),
        ("POST", "/pending/cancel", {"filter": {"id": waiting[1]}}, {}),
        ("POST", "/jobs", slow, {}),
    ]
    for n, (method, path, body, query) in enumerate(actions):
        who = f"{topic}-user-{n}"
        answer = api.call(method, path, body, None, {"X-Retryd-User": who}, **query)
        assert any(who in json.dumps(entry) for entry in api.daemon.logged()), (method, path)
    api.post(f"/jobs/{answer['id']}/cancel", headers={"X-Retryd-User": f"{topic}-canceller"})
    assert f"{topic}-canceller" in api.daemon.log_text()
    assert "secret-" not in api.daemon.log_text()
