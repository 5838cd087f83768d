"""retryd with a schema registry that is slow, asks for a login, or is not configured."""

import base64
import json
import ssl
import subprocess

import pytest

from operations.letters import bury, letter, send, wrapper
from support.api import Cli
from support.records import read
from support.registry import StandIn
from support.waiting import wait_for


@pytest.fixture
def make_registry():
    made = []
    yield lambda tls=None: made.append(StandIn(tls)) or made[-1]
    for registry in made:
        registry.stop()


def number(registry, subject, schema='"int"', **more):
    """An Avro value of a new schema, which shows as 21."""
    id = registry.register(subject, {"schema": schema, "doc": subject} | more)["id"]
    return b"\0" + id.to_bytes(4) + b"\x2a"


def shown(api, id):
    value = api.get("/dead/record", id=id)["original"]["decoded"]["value"]
    return value.get("json") or value["problem"]


def test_a_silent_registry_holds_up_no_retry_and_no_job_guesses(own, make_registry, brokers, topic):
    registry = make_registry()
    value = number(registry, "a")
    registry.is_awake.clear()
    api = own({"schema_registry": {"url": registry.url, "timeout": "1s"}})
    ids = bury(api, [letter(topic, 0, value=value), letter(topic, 1, value=b"21")])
    send(api.daemon, api.daemon.tiers[0], [wrapper(topic, 2, value=value)])
    assert read(brokers, topic, 1)[0].value() == value
    assert registry.asked == []

    assert "does not answer" in shown(api, ids[0])
    assert "does not answer" in api.edit(ids[0], 503, value="22")["error"]
    page = api.get("/dead", text="21")
    assert ([item["id"] for item in page["items"]], page["unsearched"]["count"]) == ([ids[1]], 1)
    assert "Only the bytes of 1 dead letter" in Cli(api.daemon)("dead", "list", "--text", "21").err
    api.get("/dead/groups", text="21", expect=503)
    api.post("/jobs", {"action": "discard", "filter": {"text": "21"}, "dry_run": True}, expect=503)
    job = api.start_job("discard", filter={"text": "21"})
    wait_for(lambda: "does not answer" in (api.job(job)["problem"] or ""), "the job to say why")
    assert api.count_dead() == 2

    registry.is_awake.set()
    assert api.finish(job)["done"] == 2


def test_it_logs_in_over_tls_and_bounds_what_it_is_told(own, make_registry, name, tmp_path):
    key, certificate, token = (tmp_path / file for file in ("key.pem", "certificate.pem", "token"))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a -addext"
    files = ["-keyout", key, "-out", certificate]
    command = ["openssl", *request.split(), "subjectAltName=IP:127.0.0.1", *files]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    registry = make_registry(tls)
    circle = [{"name": "a", "subject": "circle", "version": 1}]
    values = [
        number(registry, "a"),
        number(registry, "circle", references=circle),
        number(registry, "huge", json.dumps({"type": "int", "doc": "x" * (5 << 20)})),
        number(registry, "orphan", references=[{"name": "a", "subject": "gone", "version": 1}]),
    ]

    settings = {"url": registry.url, "timeout": "1m", "username": "ann", "password": "p:w #1"}
    settings |= {"certificate_file": certificate, "key_file": key}
    api = own({"schema_registry": settings})
    ids = bury(api, [letter(name, n, value=value) for n, value in enumerate(values)])
    assert "certificate" in shown(api, ids[0])

    def restart(**more):
        api.daemon.stop()
        api.daemon.configure({"schema_registry": more})
        api.daemon.start()

    restart(ca_file=certificate)
    registry.authorization = "Basic " + base64.b64encode(b"ann:p:w #1").decode()
    assert [shown(api, id) for id in ids[:2]] == ["21", "21"]
    assert "more than 4 MiB" in shown(api, ids[2])
    assert "lacks one that it refers to" in shown(api, ids[3])
    assert {shown(api, ids[0]) for _ in range(api.daemon.instances)} == {"21"}
    asked = len(registry.asked)
    assert shown(api, ids[0]) == "21"
    assert len(registry.asked) == asked

    token.write_text("expired\n")
    registry.authorization = "Bearer fresh"
    restart(token_file=token)
    assert "HTTP 401 without it; check the login" in shown(api, ids[0])
    token.write_bytes(b"\xef\xbb\xbffresh\r\n")
    wait_for(lambda: shown(api, ids[0]) == "21", "the new token to be used")
    assert "p:w" not in api.daemon.log_text()


def test_without_a_registry_text_does_not_replace_what_names_a_schema(api, cli, name):
    [id] = bury(api, [letter(name, 0, value=b"\0\0\0\0\7\x2a")])
    assert "decoded" not in api.get("/dead/record", id=id)["original"]
    assert "[schema_registry] url is not set" in api.edit(id, 400, value='{"a":1}')["error"]
    assert "[schema_registry] url" in cli("dead", "export", "--decoded", expect=2).err
    cli("dead", "edit", id, "--value-file", "-", input=b"\0\0\0\0\7\x2c")
    cli("dead", "edit", id, "--value", '{"a":1}', "--raw")
