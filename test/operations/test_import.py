"""`retryd dead export | jq ... | retryd dead import`."""

import base64
import json
import subprocess

import pytest
import retry_pb2

from operations.letters import bury, letter, own_headers
from support.api import Api, Cli
from support.fleet import running_service
from support.records import read

NOTHING = {"edited": 0, "restored": 0, "unchanged": 0, "resolved": 0, "missing": 0, "failed": 0}
ODD = [
    {"key": None, "value": None},
    {"key": b"", "value": b""},
    {"key": b"k" * 300, "value": b"\xff\x00\xfe"},
    {"key": "é".encode() * 200, "value": "caf\u00e9 \u2028 \U0001f600 \x1b\r\n".encode()},
    {"headers": [(b"", None), (b"\xff", b""), (b"twice", b"1"), (b"twice", b"2")]},
]


def jq(text, *arguments):
    return subprocess.run(["jq", *arguments], input=text, capture_output=True, check=True).stdout


def export(cli, topic):
    return cli("dead", "export", "--topic", topic).stdout


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


def counts(cli, text, *flags, expect=0):
    """The counts that are not 0."""
    printed = json.loads(cli("dead", "import", "--json", *flags, input=text, expect=expect).stdout)
    assert printed.keys() == NOTHING.keys()
    return {name: count for name, count in printed.items() if count}


def test_changes_made_with_jq_are_applied_once_and_replayed(api, cli, brokers, topic, other_topic):
    bury(api, [letter(topic, n) for n in range(600)])
    changed = jq(
        export(cli, topic),
        "--arg",
        "to",
        other_topic,
        """if .original.offset % 2 == 1 then . else .target = $to
        | .original.value.text |= (fromjson | .order += 1000 | tojson)
        | .original.headers += [{name: "mended", value: "yes"}] end""",
    )
    said = cli("dead", "import", "--dry-run", input=changed).out
    assert said == "Would edit 300 dead letters; 300 unchanged. Nothing was changed.\n"
    assert not any(each["edited"] for each in api.items("/dead", topic=topic))

    assert cli("dead", "import", input=changed).out == "Edited 300 dead letters; 300 unchanged.\n"
    after = export(cli, topic)
    assert counts(cli, changed) == counts(cli, after) == {"unchanged": 600}
    assert export(cli, topic) == after
    assert api.count_dead(topic=topic, text='"order": 15') == 50 + 11

    api.run_job("replay", filter={"topic": topic})
    records = read(brokers, other_topic, 300)
    assert sorted(json.loads(each.value())["order"] for each in records) == [*range(1000, 1600, 2)]
    assert own_headers(records[0]) == [("mended", b"yes")]
    assert counts(cli, changed, "--restore", expect=1) == {"resolved": 600}
    assert api.count_dead(topic=topic) == 0


def test_an_export_that_was_saved_again_changes_nothing(api, cli, name, tmp_path):
    ids = bury(api, [letter(name, n, **fields) for n, fields in enumerate(ODD)])
    api.edit(ids[1], value="edited", headers=[{"name": "a", "value": None}])
    text = export(cli, name)
    api.edit(ids[2], key="edited since")
    before = export(cli, name)
    spellings = [
        b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        b"\n" + text.replace(b"\n", b" \n\n\t").rstrip(),
        jq(text, "--sort-keys", "--tab", ".").replace(b"\n", b"\r\n"),
        jq(text, "--ascii-output", "-j", "-c", "."),
    ]
    for spelling in spellings:
        assert counts(cli, spelling) == {"unchanged": len(ODD)}
    (tmp_path / "saved").write_bytes(text)
    assert counts(cli, b"", tmp_path / "saved") == {"unchanged": len(ODD)}
    assert export(cli, name) == before

    assert "not UTF-8" in cli("dead", "import", input=text.decode().encode("utf-16"), expect=1).err
    assert "jq '.[]'" in cli("dead", "import", input=jq(text, "-s", "."), expect=1).err


def test_each_bad_line_is_named_and_the_others_apply(api, cli, name):
    mistakes = [
        (".value = 1", "belong in original"),
        ('.original.vaule = "x"', "no member vaule"),
        ('.key.text = "x"', "original.key"),
        ('.topic = "x"', "topic cannot be changed"),
        (".original.value = 5", "value must be"),
        ('.original.value = {base64: "?"}', "base64"),
        ('.original.headers = [{name: "retryd-id", value: "x"}]', "retryd-*"),
        (f'.target = "{api.daemon.dlq}"', "own"),
        ('.wrapper = "AAAA"', "wrapper is not"),
        ('.ref = "0/00000000/x"', "not of one dead letter"),
        ("del(.wrapper, .ref)", "names no dead letter"),
    ]
    ids = bury(api, [letter(name, n) for n in range(2)])
    first, second = export(cli, name).splitlines()
    bad = [jq(first, "-c", change) for change, _ in mistakes]
    good = jq(second, '.original.value = "good"')
    text = b"".join([*bad, first[:-9] + b"\n", b"oops\n", good, b'{\n "a": 1\n "b": 2\n}\n'])
    done = cli("dead", "import", input=text, expect=1)

    causes = [cause for _, cause in mistakes] + ["not a JSON object"] * 3
    numbers = [*range(1, len(bad) + 3), text.count(b"\n") - 1]
    named = [line for line in done.err.splitlines() if line.startswith("line ")]
    for line, number, cause in zip(named, numbers, causes, strict=True):
        assert line.startswith(f"line {number}: ")
        assert cause in line
    assert done.out == f"Edited 1 dead letter; 0 unchanged, {len(causes)} failed.\n"
    assert [each["id"] for each in api.items("/dead", topic=name) if each["edited"]] == [ids[1]]


def test_an_earlier_edit_is_never_lost_unawares(api, cli, name):
    [id] = bury(api, [letter(name, 1, value=b"secret")])
    stale = export(cli, name)
    api.edit(id, value="redacted")
    text = export(cli, name)

    def attempt(text, change, expect=0):
        done = cli("dead", "import", input=jq(text, change), expect=expect)
        edit = api.get("/dead/record", id=id)["edit"]
        return done.err, edit and (edit["key"]["text"], edit["value"]["text"])

    said, edit = attempt(stale, '.original.key = "k"', expect=1)
    assert ("since the export" in said, edit) == (True, ("key-1", "redacted"))
    said, edit = attempt(text, '.original.value.text += "!"', expect=1)
    assert ("edit.value" in said, edit) == (True, ("key-1", "redacted"))
    assert attempt(text, '.original.key = "k"')[1] == ("k", "redacted")
    assert attempt(export(cli, name), '.edit.value.text += "!"')[1] == ("k", "redacted!")
    assert attempt(text, '{ref, original: {key: "a"}}, {ref, edit: {key: "b"}}')[1][0] == "b"
    assert attempt(text, '.edit = null | .original.key = "c"')[1] == ("c", "secret")
    assert attempt(text, ".edit = null")[1] is None


@pytest.fixture
def elsewhere(brokers, name, tmp_path):
    with running_service(tmp_path, brokers, f"{name}-elsewhere") as service:
        yield Api(service)


def test_dead_letters_are_restored_into_another_deployment(api, cli, elsewhere, name):
    large = letter(name, 9, value=base64.b16encode(bytes(range(250)) * 2000))
    ids = bury(api, [*(letter(name, n, **fields) for n, fields in enumerate(ODD)), large])
    api.edit(ids[0], value="edited")
    api.edit(ids[-1], key="edited")
    text, there = export(cli, name), Cli(elsewhere.daemon)

    assert "--restore adds them" in there("dead", "import", input=text, expect=1).err
    assert counts(there, text, "--restore", "--dry-run") == {"restored": len(ids)}
    assert elsewhere.count_dead() == 0
    assert counts(there, text, "--restore") == {"restored": len(ids)}
    assert counts(there, text, "--restore") == {"unchanged": len(ids)}

    def essence(text):
        lines = jq(text, "-c", "del(.edit.by, .edit.at_ms)")
        return sorted(lines_of(lines), key=lambda line: line["id"])

    assert essence(export(there, name)) == essence(text)
    assert len(read(api.daemon.settings["kafka"]["bootstrap.servers"], elsewhere.daemon.dlq)) == 6

    order = retry_pb2.Order(key_hash=7, epoch=8, partition=0, offset=3)
    ordered = letter(f"{name}-ordered", 3, order=order)
    bury(api, [ordered])
    text = export(cli, ordered.original.topic)
    assert counts(cli, text, "--restore") == {"unchanged": 1}
    assert counts(there, text, "--restore") == {"restored": 1}
    assert counts(there, text, "--restore") == {"unchanged": 1}
    [line] = elsewhere.get("/dead/export", id=ordered.id)
    ordered.ClearField("order")
    assert retry_pb2.RetryWrapper.FromString(base64.b64decode(line["wrapper"])) == ordered


def test_the_route_has_its_limits(api):
    assert "1000" in api.post("/dead/import", {"records": [{}] * 1001}, expect=400)["error"]
    assert (
        "dryrun" in api.post("/dead/import", {"records": [], "dryrun": True}, expect=400)["error"]
    )
    answer = api.post("/dead/import", {"records": [5, {"ref": "0/00000000/none"}]})
    assert [item["outcome"] for item in answer["items"]] == ["failed", "missing"]


def test_an_old_export_does_not_bring_back_an_edit_that_was_undone(api, cli, topic):
    bury(api, [letter(topic, 0)])
    (id,) = api.ids("/dead", topic=topic)
    api.edit(id, value="a wrong amount")
    exported = export(cli, topic)
    cli("dead", "edit", id, "--undo")
    assert counts(cli, exported, expect=1) == {"failed": 1}
    assert api.get("/dead/record", id=id)["edit"] is None
