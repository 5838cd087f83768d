"""Records that Confluent's serializers wrote are shown, searched and edited as JSON, and its
deserializers read the edits. TEST_APICURIO names the jar of a real registry to do it on."""

import json
import os
import re
import socket
import subprocess
import urllib.parse
import uuid

import pytest
from confluent_kafka.schema_registry import header_schema_id_serializer

from operations.letters import HOUR_MS, bury, delay, letter, wrapper
from operations.shop import Avro, JsonSchema, Protobuf, ProtobufText
from operations.terminal import Terminal
from support.api import Api, from_bytes, to_bytes
from support.fleet import running_service
from support.records import read
from support.registry import Apicurio, StandIn

APICURIO = os.environ.get("TEST_APICURIO")
every_format = pytest.mark.parametrize("kind", [Avro, Protobuf, ProtobufText, JsonSchema])


@pytest.fixture(scope="module")
def registry():
    registry = Apicurio(APICURIO) if APICURIO else StandIn()
    yield registry
    registry.stop()


@pytest.fixture(scope="module")
def shared(brokers, registry, tmp_path_factory):
    settings = {"schema_registry": {"url": registry.url + "/", "timeout": "1m"}}
    folder = tmp_path_factory.mktemp("retryd")
    with running_service(folder, brokers, uuid.uuid4().hex[:10], settings) as service:
        yield service


def decoded(api, id, version="original"):
    return api.get("/dead/record", id=id)[version]["decoded"]


def edited(api, id, value, **changes):
    return to_bytes(api.edit(id, value=value, **changes)["edit"]["value"])


@every_format
def test_it_is_shown_edited_and_replayed_as_its_consumer_reads_it(
    api, cli, brokers, registry, topic, kind
):
    form = kind(registry.url, topic)
    value = form.write(form.order("EUR"))
    [id] = bury(api, [letter(topic, 0, value=value)])
    found = decoded(api, id)["value"]
    assert found["json"] == form.shown
    assert (found["format"], found["schema_id"]) == (form.type, str(int.from_bytes(value[1:5])))
    # Every test's descriptor is the same, so that schema has several subjects.
    assert (found["subject"], found["version"]) == (f"{topic}-value", 1) or kind is Protobuf
    screen = cli("dead", "show", id).out
    assert '"currency": "EUR"' in screen
    assert f"{found['subject']} version 1" in screen

    source = cli("dead", "show", id, "--as", "source").out
    assert edited(api, id, source) == value
    saved = "\ufeff" + json.dumps(json.loads(source), indent=2).replace("\n", "\r\n") + "\r\n"
    cli("dead", "edit", id, "--value-file", "-", input=saved.replace("EUR", "SEK").encode())
    assert json.loads(decoded(api, id, "edit")["value"]["json"])["total"]["currency"] == "SEK"

    api.run_job("replay", filter={"id": id})
    [record] = read(brokers, topic, 1)
    assert record.value()[:5] == value[:5]
    assert form.read(record.value()) == form.order("SEK")


@every_format
def test_a_mistake_names_its_field_and_changes_nothing(api, registry, name, kind):
    form = kind(registry.url, name)
    value = form.write(form.order("EUR"))
    [id] = bury(api, [letter(name, 0, value=value)])
    for mistake, message in (
        (form.shown.replace('"EUR"', "7"), "value: total.currency: must be"),
        (form.shown.replace('"total"', '"totl"'), "value: totl: is not"),
        (form.shown[:-1], "value: it is not JSON: line 1"),
        (from_bytes(form.shown.encode("utf-16")), "value: it is not JSON"),
        (from_bytes(value[:-1]), "value: "),
        (from_bytes(value[5:] + b"\0"), "value: it is neither JSON"),
    ):
        assert api.edit(id, 400, value=mistake)["error"].startswith(message)
    assert api.get("/dead/record", id=id)["edit"] is None

    other = form.write(form.order("SEK"))
    assert edited(api, id, from_bytes(other)) == other
    raw = api.call("PATCH", "/dead/record", {"value": "plain"}, id=id, raw="true")
    assert raw["edit"]["value"] == {"text": "plain"}


def test_fields_that_the_schema_does_not_know_are_kept_or_the_edit_is_refused(api, registry, name):
    form = Protobuf(registry.url, name)
    orders = [form.order("EUR"), form.order("SEK")]
    for order in orders:
        order.lines[0].MergeFromString(b"\x98\x06\x2a")
    [id] = bury(api, [letter(name, 0, value=form.write(orders[0]))])
    shown = decoded(api, id)["value"]["json"]
    assert form.read(edited(api, id, shown.replace("EUR", "SEK"))) == orders[1] != form.order("SEK")
    assert "would lose fields" in api.edit(id, 400, value=form.shown)["error"]
    assert form.read(edited(api, id, shown.replace("mAYq", ""))) == form.order("EUR")


@pytest.mark.skipif(bool(APICURIO), reason="it has no GUIDs")
@pytest.mark.parametrize("kind", [Avro, Protobuf, JsonSchema])
def test_a_header_can_name_the_schema(api, registry, name, kind):
    form = kind(registry.url, name, **{"schema.id.serializer": header_schema_id_serializer})
    headers = []
    value = form.write(form.order("EUR"), headers)
    [(header, guid)] = headers
    [id] = bury(api, [letter(name, 0, value=value, headers=[(header.encode(), guid)])])
    found = decoded(api, id)["value"]
    assert (found["json"], found["schema_id"]) == (form.shown, str(uuid.UUID(bytes=guid[1:17])))
    assert found["version"] == 1
    mended = edited(api, id, found["json"].replace("EUR", "SEK"))
    assert form.read(mended, headers) == form.order("SEK")


def test_lists_counts_exports_and_jobs_find_the_same_in_what_is_shown(api, cli, registry, name):
    forms = [kind(registry.url, f"{name}-{kind.__name__}") for kind in (Avro, ProtobufText)]
    letters = [
        letter(name, n, key=forms[0].key(n), value=form.write(form.order(currency)))
        for n, (form, currency) in enumerate((f, c) for c in ("EUR", "SEK") for f in forms)
    ]
    ids = bury(api, [*letters, letter(name, 4, value=b'{"currency": "SEK"}')])
    query = {"topic": name, "text": '"currency": "SEK"'}
    assert [line["id"] for line in api.get("/dead/export", **query)] == ids[2:]
    assert api.ids("/dead", order="oldest", **query) == ids[2:]
    assert api.count_dead(**query) == 3
    assert api.ids("/dead", topic=name, text="2030-02-28") == [ids[2], ids[0]]
    assert api.ids("/dead", topic=name, text='{"customer":1}') == [ids[1]]
    assert '{"customer":1}' in cli("dead", "list", ids[1]).out
    assert to_bytes(api.edit(ids[0], key='{"customer": 9}')["edit"]["key"]) == forms[0].key(9)

    assert api.run_job("discard", filter=query)["done"] == 3
    assert api.ids("/dead", topic=name) == [ids[1], ids[0]]


def test_a_token_without_payloads_sees_none_of_what_is_decoded(own, registry, name, tmp_path):
    (tmp_path / "tokens").write_text("read all-0123456789abc\nread none-0123456789abc payloads=no")
    settings = {
        "schema_registry": {"url": registry.url},
        "http": {"token_file": tmp_path / "tokens"},
    }
    daemon = own(settings).daemon
    seeing, blind = Api(daemon, "all-0123456789abc"), Api(daemon, "none-0123456789abc")
    form = Avro(registry.url, name)
    payload = {"key": form.key(1), "value": form.write(form.order("EUR"))}
    [id] = bury(seeing, [letter(name, 0, **payload)])
    delay(seeing, [wrapper(name, 0, delay_ms=HOUR_MS, **payload)])
    for path in ("/dead", "/dead/record", "/pending/record"):
        assert "customer" in json.dumps(seeing.get(path, id=id))
        assert not re.search("customer|EUR|base64", json.dumps(blind.get(path, id=id)))


def test_many_are_mended_with_jq(api, cli, registry, name):
    form = Avro(registry.url, name)
    value = form.write(form.order("EUR"))
    ids = bury(api, [letter(name, n, key=form.key(n), value=value) for n in range(3)])
    export = cli("dead", "export", "--topic", name, "--decoded").stdout
    cli("dead", "import", input=export)
    assert not any(item["edited"] for item in api.items("/dead", topic=name))

    change = '.original.value.text |= (fromjson | .total.currency = "SEK" | tojson)'
    changed = subprocess.run(["jq", change], input=export, capture_output=True, check=True).stdout
    cli("dead", "import", input=changed)
    edits = [api.get("/dead/record", id=id)["edit"] for id in ids]
    assert [form.read(to_bytes(edit["value"])) for edit in edits] == 3 * [form.order("SEK")]
    cli("dead", "import", input=changed)
    cli("dead", "import", input=cli("dead", "export", "--topic", name, "--decoded").stdout)
    assert edits == [api.get("/dead/record", id=id)["edit"] for id in ids]


def test_a_waiting_record_is_shown_too(api, registry, name):
    form = Avro(registry.url, name)
    [id] = delay(api, [wrapper(name, 0, value=form.write(form.order("EUR")), delay_ms=HOUR_MS)])
    assert api.get("/pending/record", id=id)["original"]["decoded"]["value"]["json"] == form.shown


def test_what_no_schema_reads_shows_as_bytes_with_the_reason(api, cli, registry, name):
    form = Avro(registry.url, name)
    cut, foreign = form.write(form.order("EUR"))[:20], b"\0\0\x0f\0\0abc"
    ids = bury(api, [letter(name, 0, value=cut), letter(name, 1, value=foreign)])
    assert "total.amount: is cut short" in decoded(api, ids[0])["value"]["problem"]
    assert form.read(edited(api, ids[0], form.shown)) == form.order("EUR")

    screen = cli("dead", "show", ids[1]).out
    assert "the registry does not have it" in screen
    assert "61 62 63" in screen
    assert "does not have it" in cli("dead", "edit", ids[1], "--value", "{}", expect=2).err
    cli("dead", "edit", ids[1], "--value", "{}", "--raw")


@pytest.mark.skipif(bool(APICURIO), reason="it cannot be held still")
def test_a_long_search_shows_its_matches_and_progress_and_can_be_stopped(api, cli, registry, name):
    form = Avro(registry.url, name)
    values = (form.write(form.order("EUR")), b"due in 2030")
    ids = bury(api, [letter(name, n, value=value) for n, value in enumerate(values)])
    registry.is_awake.clear()
    try:
        with Terminal(cli, "dead", "list", "--topic", name, "--text", "2030") as terminal:
            terminal.wait_for("found 1. Ctrl-C stops.")
        assert ids[1] in terminal.text
        page = api.get("/dead", topic=name, text="2030", order="oldest", wait="0ms")
        assert page["items"] == []

        address = urllib.parse.urlsplit(api.daemon.url)
        with socket.create_connection((address.hostname, address.port), 60) as client:
            path = f"/api/v1/dead/groups?topic={name}&text=2030"
            client.sendall(f"GET {path} HTTP/1.0\r\nHost: {address.netloc}\r\n\r\n".encode())
            client.shutdown(socket.SHUT_WR)
            assert b"the search stopped" in client.makefile("rb").read()
    finally:
        registry.is_awake.set()
    assert (
        api.ids("/dead", topic=name, text="2030", order="oldest", cursor=page["next_cursor"]) == ids
    )
