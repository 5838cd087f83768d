"""The commands that talk to a running retryd: what they do."""

import base64
import getpass
import json
import re
import subprocess

import pytest

from operations.letters import HOUR_MS, bury, delay, ids_of, letter, outage, own_headers, wrapper
from support.api import Cli
from support.records import read


def test_a_list_pages_through_everything_up_to_the_limit(api, cli, name):
    ids = bury(api, [letter(name, n) for n in range(1100)])
    command = ("dead", "list", "--topic", name)
    assert [item["id"] for item in cli.json("Dead", *command)] == ids[::-1]
    assert [i["id"] for i in cli.json("Dead", *command, "--oldest-first", "-n", "3")] == ids[:3]

    for flags, count in [((), 50), (("--limit", "1001"), 1001), (("--limit", "all"), 1100)]:
        done = cli(*command, *flags)
        heading, *rows = done.out.splitlines()
        assert heading.split() == ["ID", "DIED", "KEY", "REASON", "ERROR"]
        assert [row.split()[0] for row in rows] == ids[::-1][:count]
        assert ("--limit" in done.err) == (count < 1100)
    assert cli(*command, "--text", "nowhere").out == "No dead letter matches.\n"
    assert cli(*command, "--text", "nowhere", "--json").out == ""


def test_flags_filter_as_the_api_does_in_any_locale(api, cli, name):
    key = "ключ &?=+%20"
    ids = bury(api, [letter(name, 0), letter(name, 1, key=key.encode(), value=b"a needle")])
    everything = {
        "topic": name,
        "group": "billing",
        "key": key,
        "request-id": f"req-{name}-1",
        "error": "NO ANSWER",
        "text": "a needle",
        "cause": api.items("/dead", topic=name)[0]["cause"],
        "reason": "exhausted",
        "since": "1h",
        "until": "2100-01-01T00:00:00Z",
    }
    flags = [f"--{flag}={value}" for flag, value in everything.items()]
    found = cli.json("Dead", "dead", "list", *flags, environment={"LC_ALL": "C"})
    assert [item["id"] for item in found] == ids[1:]
    assert [item["id"] for item in cli.json("Dead", "dead", "list", *ids, ids[0])] == ids


def test_groups_are_a_table_whose_first_column_selects(api, cli, name):
    bury(api, list(outage(name, 100)))
    done = cli("dead", "groups", "--topic", name)
    _, *rows = done.out.splitlines()
    assert [row.split()[1] for row in rows] == ["60", "30", "10"]
    assert rows[1].endswith("KeyError: customer # is unknown")
    assert "100 dead letters in 3 groups" in done.err
    assert len(cli.json("Dead", "dead", "list", "--cause", rows[2].split()[0])) == 10
    groups = cli.json("Group", "dead", "groups", "--topic", name)
    assert groups == api.get("/dead/groups", topic=name)["items"]
    assert "largest 1 of 3" in cli("dead", "groups", "--topic", name, "-n", "1").err


def test_show_prints_the_payload_as_json_text_or_hex(api, cli, name):
    document = b'{"n":123456789012345678901,"n":0.10,"s":"a\\"{,","e":{ },"l":[1,[]]}'
    values = [document, "two\nlin\u00e9s".encode(), b"\x00\xffA", None]
    ids = bury(api, [letter(name, n, value=value) for n, value in enumerate(values)])

    def payload(n, *flags):
        return cli("dead", "show", ids[n], *flags).out.partition("\nValue")[2].splitlines()[1:]

    assert payload(0) == [
        "  {",
        '    "n": 123456789012345678901,',
        '    "n": 0.10,',
        '    "s": "a\\"{,",',
        '    "e": {},',
        '    "l": [',
        "      1,",
        "      []",
        "    ]",
        "  }",
    ]
    assert payload(0, "--as", "text") == ["  " + document.decode()]
    assert payload(1) == payload(1, "--as", "json") == ["  two", "  lin\u00e9s"]
    assert payload(1, "--as", "HEX")[0].split()[:4] == ["00000000", "74", "77", "6f"]
    assert payload(2)[0].split() == ["00000000", "00", "ff", "41", "..A"]
    assert cli("dead", "show", ids[2], "--as", "raw").stdout == values[2]
    assert "null" in cli("dead", "show", ids[3], "--as", "raw", expect=1).err

    printed = cli("dead", "show", ids[3]).out
    for fact in (ids[3], "EXHAUSTED", "TimeoutError", "no answer", "key-3", "offset 3", "(null)"):
        assert fact in printed
    assert cli.json("DeadRecord", "dead", "show", ids[0]) == [api.get("/dead/record", id=ids[0])]


def test_edits_by_flags_and_files_are_what_a_replay_sends(
    api, cli, brokers, name, other_topic, tmp_path
):
    headers = [(b"a", b"1"), (b"keep", b"\xff"), (b"a", b"2"), (b"drop", b""), (b"null", None)]
    [id] = bury(api, [letter(name, 0, headers=headers)])
    (tmp_path / "key").write_bytes(b"\x00key\r\n")
    cli("dead", "edit", id, "--null-key", "--null-value")
    assert api.get("/dead/record", id=id)["edit"]["value"] is None
    cli("dead", "edit", id, "--undo")
    assert api.get("/dead/record", id=id)["edit"] is None

    cli("dead", "edit", id, "--key-file", tmp_path / "key", "--header", "a=x=y", "--header", "b=")
    cli("dead", "edit", id, "--value-file", "-", "--to", other_topic, input=b"\xfe\x00new")
    [record] = cli.json("DeadRecord", "dead", "edit", id, "--remove-header", "drop")
    assert record["edit"]["by"] == getpass.getuser()
    assert "no header" in cli("dead", "edit", id, "--remove-header", "drop", expect=1).err
    assert "(edited)" in cli("dead", "list", id).out
    assert "A replay sends" in cli("dead", "show", id).out
    assert cli("dead", "show", id, "--as", "raw").stdout == b"\xfe\x00new"

    cli("dead", "replay", id)
    [sent] = read(brokers, other_topic, 1)
    assert (sent.key(), sent.value()) == (b"\x00key\r\n", b"\xfe\x00new")
    assert own_headers(sent) == [("a", b"x=y"), ("keep", b"\xff"), ("null", None), ("b", b"")]


def test_named_records_need_no_yes_and_one_wrong_id_stops_all(api, cli, brokers, topic):
    ids = bury(api, [letter(topic, n) for n in range(4)])
    assert "nothing was changed" in cli("dead", "replay", ids[0], "mistyped", expect=1).err
    assert api.count_dead(topic=topic) == 4
    jobs = cli.json("Job", "dead", "replay", *ids[:2])
    assert [(job["done"], job["by"]) for job in jobs] == [(1, getpass.getuser())] * 2
    cli("dead", "discard", "--ref", api.get("/dead/record", id=ids[2])["ref"])
    assert sorted(ids_of(read(brokers, topic, 2))) == ids[:2]
    assert api.ids("/dead", topic=topic) == ids[3:]


def test_a_bulk_change_without_a_terminal_needs_yes(own, brokers, name, other_topic):
    api = own()
    cli = Cli(api.daemon)
    bury(api, list(outage(name, 20)))
    command = ("dead", "replay", "--error", "payments", "--to", other_topic, "--rate", "900/s")
    refusal = cli(*command, expect=2, input=b"y\n").err
    assert "12 dead letters" in refusal
    assert "--yes" in refusal
    assert "Would replay 12 dead letters" in cli(*command, "--dry-run", "--yes").out
    assert cli.json("DryRun", *command, "--dry-run")[0]["matched"] == 12
    assert cli("jobs", "list").out == "There are no jobs.\n"

    assert "replayed 12 dead letters" in cli(*command, "--yes").out
    assert len(read(brokers, other_topic, 12)) == 12
    assert "nothing to replay" in cli(*command).out
    assert "discarded 8 dead letters" in cli("dead", "discard", "--all", "-y").out
    assert api.count_dead() == 0


def test_a_detached_job_is_listed_cancelled_and_watched(api, cli, name):
    bury(api, [letter(name, n) for n in range(10)])
    command = ("dead", "discard", "--topic", name, "--rate", "1/m", "--yes", "--detach")
    number = re.search(r"jobs watch (\d+)", cli(*command).out)[1]
    assert str(cli.json("Job", "jobs", "list")[0]["id"]) == number
    row = cli("jobs", "list").out.splitlines()[1]
    assert row.split()[:2] == [number, "discard"]
    assert f"topic={name}" in row
    assert "Cancelled" in cli("jobs", "cancel", number).out
    assert "cancelled" in cli("jobs", "watch", number, expect=1).err
    cli("jobs", "watch", "999999", expect=1)


def test_an_export_is_whole_or_the_command_fails(api, cli, name):
    letters = [letter(name, n, value="\x7f\u009b\U000e0001é".encode() * 5000) for n in range(20)]
    ids = bury(api, letters)
    done = cli("dead", "export", "--topic", name)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert lines == api.get("/dead/export", topic=name)
    assert [base64.b64decode(line["wrapper"]) for line in lines] == [
        each.SerializeToString() for each in letters
    ]
    assert done.err == "Exported 20 dead letters.\n"
    assert [line["id"] for line in cli.json("ExportedRecord", "dead", "export", ids[3])] == [ids[3]]
    cli("dead", "export", "mistyped", expect=1)

    with open("/dev/full", "wb") as full:
        process = cli.start("dead", "export", ids[0], stdout=full, stderr=subprocess.PIPE)
        assert b"incomplete" in process.communicate(timeout=120)[1]
    assert process.returncode == 1


def test_waiting_records_are_listed_shown_released_and_cancelled(api, cli, brokers, topic):
    ids = delay(api, [wrapper(topic, n, delay_ms=HOUR_MS * (n + 1)) for n in range(4)])
    assert [i["id"] for i in cli.json("Pending", "pending", "list", "--topic", topic)] == ids
    listed = cli("pending", "list", "--request-id", f"req-{topic}-1")
    assert listed.out.splitlines()[1].split()[:2] == [ids[1], "in"]
    assert '"order": 2' in cli("pending", "show", ids[2]).out

    assert "may have left already" in cli("pending", "release", "mistyped", expect=1).err
    assert "4 waiting records" in cli("pending", "cancel", "--topic", topic, expect=2).err
    [outcome] = cli.json("PendingOutcome", "pending", "cancel", *ids[:2])
    assert (outcome["matched"], outcome["changed"]) == (2, 2)
    assert "Released 2 waiting records" in cli("pending", "release", "--topic", topic, "-y").out
    assert sorted(ids_of(read(brokers, topic, 2))) == ids[2:]


def test_status_shows_a_pause_until_it_is_lifted(api, cli, brokers, topic):
    assert "check the name" in cli("pause", topic).err
    delay(api, [wrapper(topic, 0)])
    assert cli("pause", topic).err == ""
    assert "was paused by" in cli("dead", "replay", "--topic", topic).err
    printed = cli("status").out
    assert re.search(rf"^{topic} +billing +1 .* pause$", printed, re.MULTILINE)
    assert re.search(rf"^{topic} .* ago +{getpass.getuser()}$", printed, re.MULTILINE)
    held = re.findall(rf"^  {api.daemon.tiers[3]} \[(.*)\]$", printed, re.MULTILINE)
    assert ",".join(sorted(held)) == "0,1"
    status = json.loads(cli("status", "--json", "--yes").out)
    assert topic in [pause["topic"] for pause in status["pauses"]]
    assert len(status["instances"]) == len(status["by_instance"])
    assert sum(instance["is_self"] for instance in status["instances"]) == 1

    assert cli.json("PauseState", "resume", topic) == [{"topic": topic, "paused": False}]
    assert len(read(brokers, topic, 1)) == 1


@pytest.mark.parametrize(
    ("command", "hint"),
    [
        ("dead", "replay"),
        ("dead frobnicate", "not an action"),
        ("dead list --tpoic t", "--help"),
        ("dead list --limit 0", "--limit"),
        ("dead list --since yesterday", "2h"),
        ("dead list --reason tired", "EXHAUSTED"),
        ("dead groups orders", "did not expect"),
        ("dead show", "one id"),
        ("dead show a --as yaml", "hex"),
        ("dead edit a", "--value-file"),
        ("dead edit a --value x --null-value", "only one"),
        ("dead edit a --value-file /nonexistent", "cannot read"),
        ("dead edit a --value-file /dev/zero", "64MiB"),
        ("dead edit a --undo --key k", "--undo"),
        ("dead discard --yes", "--all"),
        ("dead discard --yes --topic=", "empty"),
        ("dead discard --yes --all --topic t", "neither"),
        ("dead discard --yes --topic a --topic b", "twice"),
        ("dead replay --all --rate 500", "500/s"),
        ("dead replay --all --to __consumer_offsets", "__consumer_offsets"),
        ("pending cancel --yes", "--all"),
        ("jobs cancel first", "number"),
        ("pause", "topic"),
        ("pause ../jobs", "topic"),
    ],
)
def test_wrong_usage_exits_with_2_and_a_hint(cli, command, hint):
    done = cli(*command.split(), expect=2)
    assert hint in done.err
    assert done.out == ""
