"""Listing, grouping, showing, editing and exporting dead letters through the API."""

import base64
import time

import pytest
import retry_pb2

from operations.letters import bury, delay, letter, now_ms, outage, own_headers, send, wrapper
from support.api import from_bytes, to_bytes
from support.records import header, produce, read
from support.waiting import wait_for

ODD_HEADERS = [(b"a", b"1"), (b"a", b"\xff\x00"), (b"null", None), (b"empty", b"")]


def test_a_request_id_is_found_with_or_without_its_quotes(api, name):
    spellings = [f'"{name}"', name, f"{name}x"]
    dead = bury(api, [letter(name, n, request_id=text) for n, text in enumerate(spellings)])
    later = {"delay_ms": 3_600_000}
    waiting = delay(api, [wrapper(name, n, request_id=t, **later) for n, t in enumerate(spellings)])
    for asked in spellings[:2]:
        for path, ids in (("/dead", dead), ("/pending", waiting)):
            assert {item["id"] for item in api.items(path, request_id=asked)} == set(ids[:2])


def test_each_filter_selects_its_dead_letters(api, name):
    group = f"{name}-group"
    ids = bury(
        api,
        [
            letter(name, 0),
            letter(name, 1, group=group),
            letter(name, 2, dead_reason=retry_pb2.DEAD_REASON_NOT_RETRYABLE),
            letter(name, 3, error=("SqlError", "Deadlock at 100% of row_1")),
            letter(name, 4, key="ключ & ?=".encode()),
            letter(name, 5, value=b"\xff needle \x00"),
            letter(name, 6, group="", key=b""),
            letter(f"{name}x", 7),
        ],
    )
    cases = [
        ({}, range(7)),
        ({"group": group}, [1]),
        ({"group": ""}, [6]),
        ({"reason": "not_retryable"}, [2]),
        ({"error": "DEADLOCK"}, [3]),
        ({"error": "sqlerror"}, [3]),
        ({"error": "%"}, [3]),
        ({"error": "' OR 1=1 --"}, []),
        ({"key": "ключ & ?="}, [4]),
        ({"key": "key-"}, []),
        ({"key": ""}, [6]),
        ({"text": "needle"}, [5]),
        ({"text": "billing"}, []),
        ({"request_id": f"req-{name}-2"}, [2]),
        ({"id": ids[0]}, [0]),
        ({"group": group, "text": "needle"}, []),
    ]
    for conditions, numbers in cases:
        found = api.ids("/dead", topic=name, order="oldest", **conditions)
        assert found == [ids[n] for n in numbers], conditions
        assert api.count_dead(topic=name, **conditions) == len(found), conditions
    assert api.ids("/dead", group=group) == [ids[1]]


def test_what_is_shown_can_be_searched_for(api, name):
    value, wrapped = b'{"total":{"cents":5,"unit":"EUR"}}', "Failed\nCaused by: Busy: try later"
    errors = [("Late", "no answer in 50 ms"), ("Late", "no answer in x ms"), ("Outer", wrapped)]
    ids = bury(
        api, [letter(name, n, error=e, value=value * (n == 0)) for n, e in enumerate(errors)]
    )
    waiting = delay(api, [wrapper(name, 0, value=value, delay_ms=3_600_000)])
    copied = '  "total": {\n    "cents": 5,\n    "unit"'
    assert api.ids("/dead", topic=name, text=copied) == ids[:1]
    assert api.ids("/pending", topic=name, text=copied) == waiting

    for cause in api.get("/dead/groups", topic=name)["items"]:
        pattern = cause["error_pattern"]
        for title in (pattern, f"{cause['error_type']}: {pattern.upper()}"):
            assert api.ids("/dead", topic=name, error=title) == api.ids("/dead", cause=cause["id"])

    # An edit is searched too, but it does not add to what was counted before it.
    order = {"action": "discard", "filter": {"topic": name, "text": '"unit": "EUR"'}}
    order["snapshot"] = api.post("/jobs", order | {"dry_run": True})["snapshot"]
    api.edit(ids[0], value="mended")
    api.edit(ids[1], value=value.decode())
    assert api.ids("/dead", topic=name, text="mended") == ids[:1]
    assert api.ids("/dead", topic=name, text=copied, order="oldest") == ids[:2]
    assert api.finish(api.post("/jobs", order, expect=202))["done"] == 1
    assert api.ids("/dead", topic=name, order="oldest") == ids[1:]


def test_since_is_included_and_until_is_not(api, name):
    bury(api, [letter(name, 0)])
    time.sleep(0.01)
    bury(api, [letter(name, 1)])
    late, early = api.items("/dead", topic=name)
    assert api.items("/dead", topic=name, since=late["died_at_ms"]) == [late]
    assert api.items("/dead", topic=name, until=late["died_at_ms"]) == [early]
    assert api.items("/dead", topic=name, since="1h") == [late, early]
    assert api.items("/dead", topic=name, until="2020-01-31T09:00:00+02:00") == []


def test_rare_dead_letters_are_found_among_many_others(api, name):
    rare = {"group": f"{name}-rare", "dead_reason": retry_pb2.DEAD_REASON_REFUSED}
    letters = [
        letter(f"{name}-rare", n, error=(f"Kind{n % 3}", "odd"), **rare)
        if n % 500 in (250, 251)
        else letter(name, n)
        for n in range(2000)
    ]
    bury(api, letters)
    ids = [each.id for each in letters if each.group == rare["group"]]
    topic = {"topic": f"{name}-rare"}
    for query in (topic, {"group": rare["group"]}, topic | {"reason": "refused"}):
        assert api.ids("/dead", order="oldest", **query) == ids
        assert api.ids("/dead", limit=3, **query) == ids[::-1]
        assert api.count_dead(error="odd", **query) == 8
    assert api.ids("/dead", group="", **topic) == []


def test_the_indexes_find_what_a_search_finds(own, name):
    api = own()
    bury(api, list(outage(name, 30_000, padding=0)))
    first, last = (api.get("/dead", order=o)["items"][0] for o in ("oldest", "newest"))
    time.sleep(0.01)
    bury(api, [letter(name, 30_000)])
    for span in (
        {"since": "1h"},
        {"since": first["died_at_ms"] + 1},
        {"since": last["died_at_ms"] + 1},
        {"until": last["died_at_ms"], "topic": name},
        {"until": first["died_at_ms"]},
    ):
        # Every error has an "r", and a filter by error reads each dead letter.
        assert api.get("/dead/groups", **span) == api.get("/dead/groups", error="r", **span)
    assert api.count_dead(since="1h") == 30_001

    # There are enough for keys and request ids to be indexed in two batches.
    again = bury(api, [letter(name, 30_001, key=b"key-9000", request_id=f"req-{name}-9000")])
    for query in ({"key": "key-9000"}, {"request_id": f"req-{name}-9000"}):
        assert api.ids("/dead", order="oldest", **query) == [f"{name}:9000", *again]
        assert api.ids("/dead", limit=1, **query) == [*again, f"{name}:9000"]

    # With no time to wait, a search answers after each slice, and the pages add up to the same.
    for order in ("newest", "oldest"):
        query = {"text": '00,"amount"', "order": order, "limit": 1000}
        pages = [api.get("/dead", wait="0ms", **query)]
        while cursor := pages[-1]["next_cursor"]:
            pages.append(api.get("/dead", wait="0ms", cursor=cursor, **query))
        found = [item["id"] for page in pages for item in page["items"]]
        assert found == api.ids("/dead", **query)
        assert len(found) == 299
        shares = [page["progress"] for page in pages[:-1]]
        assert shares == sorted(shares)
        assert 0 <= shares[0] < 0.5 < shares[-1] <= 1


@pytest.mark.parametrize(
    "query",
    [
        {"topic": ""},
        {"topic": ["a", "b"]},
        {"reason": "tired"},
        {"cause": "xyz"},
        {"since": "yesterday"},
        {"since": "30"},
        {"until": "20300131"},
        {"text": "x" * 4097},
        {"limit": 0},
        {"limit": 1001},
        {"cursor": "nonsense"},
        {"order": "sideways"},
        {"wait": "soon"},
    ],
    ids=lambda query: next(iter(query)),
)
def test_a_mistaken_query_is_refused_by_name(api, query):
    assert next(iter(query)) in api.get("/dead", expect=400, **query)["error"]


def test_pages_give_each_dead_letter_once_while_others_come_and_go(api, name):
    ids = bury(api, [letter(name, n) for n in range(60)])
    assert len(api.get("/dead", topic=name)["items"]) == 50
    assert api.ids("/dead", topic=name, limit=7) == ids[::-1]
    assert api.ids("/dead", topic=name, limit=20, order="oldest") == ids

    first = api.get("/dead", topic=name, limit=10)
    bury(api, [letter(name, 60)])
    api.run_job("discard", filter={"id": first["items"][-1]["id"]})
    assert api.ids("/dead", topic=name, cursor=first["next_cursor"]) == ids[49::-1]


def test_errors_that_differ_only_in_ids_or_numbers_are_one_group(api, name):
    bury(api, list(outage(name, 100)))
    answer = api.get("/dead/groups", topic=name)
    assert (answer["total"], answer["group_count"]) == (100, 3)
    assert [(g["count"], g["error_type"], g["error_pattern"]) for g in answer["items"]] == [
        (60, "TimeoutError", "payments did not answer for order # within # ms"),
        (30, "KeyError", "customer # is unknown"),
        (10, "ValueError", "amount # is negative"),
    ]
    for group in answer["items"]:
        times = [item["died_at_ms"] for item in api.items("/dead", cause=group["id"])]
        assert len(times) == group["count"]
        assert (group["first_seen_ms"], group["last_seen_ms"]) == (min(times), max(times))

    cut = api.get("/dead/groups", topic=name, limit=1)
    assert cut == answer | {"items": answer["items"][:1]}


def test_one_is_shown_with_its_history_and_its_exact_bytes(api, name):
    failures = [{"at_ms": 1000 * n, "type": f"E{n}", "message": f"try {n}"} for n in (1, 2, 3)]
    dead = letter(name, 7, key=None, value=b"\x80\x00", headers=ODD_HEADERS, failures=failures)
    record = api.get("/dead/record", id=bury(api, [dead])[0])
    original = record["original"]
    assert record["failures"] == failures
    assert "try 3" in record["error"]
    assert (original["topic"], original["partition"], original["offset"]) == (name, 0, 7)
    assert (original["key"], to_bytes(original["value"])) == (None, b"\x80\x00")
    assert [(to_bytes(h["name"]), to_bytes(h["value"])) for h in original["headers"]] == ODD_HEADERS
    api.get("/dead/record", id="no such id", expect=404)
    api.get("/dead/record", expect=400)


def test_a_ref_tells_apart_dead_letters_that_share_an_id(api, name):
    send(api.daemon, api.daemon.dlq, [letter(name, 0), letter(name, 0, replays=1)])
    api.wait_for_dead(2, topic=name)
    assert "ref" in api.get("/dead/record", id=f"{name}:0", expect=409)["error"]
    refs = {item["replays"]: item["ref"] for item in api.items("/dead", topic=name)}
    assert api.get("/dead/record", ref=refs[1])["replays"] == 1
    api.run_job("discard", filter={"ref": refs[1]})
    assert api.get("/dead/record", id=f"{name}:0")["replays"] == 0


def test_what_is_not_a_wrapper_is_listed_whole(api, brokers, name):
    garbage = b"\xff\xff not a wrapper " + name.encode()
    produce(brokers, api.daemon.dlq, [{"key": name, "value": garbage}])
    [item] = wait_for(lambda: api.items("/dead", key=name), "it to be listed")
    assert item["reason"] == "MALFORMED"
    assert to_bytes(api.get("/dead/record", id=item["id"])["original"]["value"]) == garbage


def test_edits_add_up_keep_the_original_and_are_what_a_replay_sends(
    api, brokers, topic, other_topic
):
    [id] = bury(api, [letter(topic, 0, headers=[(b"old", b"1")])])
    original = api.get("/dead/record", id=id)["original"]
    before_ms = now_ms()
    api.edit(id, value=from_bytes(b"\x00mended\xff"), key=None)
    headers = [{"name": from_bytes(n), "value": from_bytes(v)} for n, v in ODD_HEADERS]
    changes = {"headers": headers, "target": other_topic}
    record = api.call("PATCH", "/dead/record", changes, headers={"X-Retryd-User": "ops"}, id=id)
    assert record == api.get("/dead/record", id=id)
    assert record["original"] == original
    assert record["edit"]["by"] == "ops"
    assert before_ms <= record["edit"]["at_ms"] <= now_ms()
    assert [item["edited"] for item in api.items("/dead", topic=topic)] == [True]

    api.run_job("replay", filter={"id": id})
    [sent] = read(brokers, other_topic, 1)
    assert (sent.key(), sent.value()) == (None, b"\x00mended\xff")
    assert own_headers(sent) == [(name.decode(), value) for name, value in ODD_HEADERS]
    assert header(sent, "retryd-id") == id
    assert read(brokers, topic) == []


def test_an_undone_edit_is_not_sent(api, brokers, topic):
    [id] = bury(api, [letter(topic, 0)])
    api.edit(id, value="mended")
    record = api.call("DELETE", "/dead/edit", id=id)
    assert (record["edit"], record["edited"]) == (None, False)
    api.run_job("replay", filter={"id": id})
    assert [record.value() for record in read(brokers, topic, 1)] == [b'{"order":0}']


def test_an_edit_of_a_version_that_has_changed_is_a_conflict(api, name):
    [id] = bury(api, [letter(name, 0)])

    def edit(who, seen, expect):
        user = {"X-Retryd-User": who}
        return api.call("PATCH", "/dead/record", {"value": who}, expect, user, id=id, seen=seen)

    first = edit("ann", 0, 200)["edit"]
    assert "ann has changed" in edit("bob", 0, 409)["error"]
    assert api.get("/dead/record", id=id)["edit"] == first
    assert edit("bob", first["at_ms"], 200)["edit"]["value"] == {"text": "bob"}
    api.call("DELETE", "/dead/edit", expect=409, id=id, seen=first["at_ms"])
    assert "seen" in edit("bob", "soon", 400)["error"]


def test_a_mistaken_edit_is_refused_and_changes_nothing(api, name):
    [id] = bury(api, [letter(name, 0)])
    for changes in [
        {},
        {"vaule": "x"},
        {"value": 5},
        {"value": {"base64": "not base64!"}},
        {"headers": [{"value": "nameless"}]},
        {"headers": "a=b"},
        {"target": "no spaces"},
        {"target": "__consumer_offsets"},
        {"target": api.daemon.dlq},
    ]:
        api.edit(id, expect=400, **changes)
    api.edit(id, expect=None, value="x" * 1_500_000)
    assert api.response.status in (400, 413)
    api.edit("no such id", expect=404, value="x")
    assert api.get("/dead/record", id=id)["edit"] is None


def test_the_largest_record_can_be_edited(api, brokers, topic):
    [id] = bury(api, [letter(topic, 0, value=b"\xfe" * 1_000_000)])
    api.edit(id, value=from_bytes(b"\xff" * 1_000_000))
    api.run_job("replay", filter={"id": id})
    assert [record.value() for record in read(brokers, topic, 1)] == [b"\xff" * 1_000_000]


def test_an_export_loses_no_byte(api, name):
    letters = [
        letter(name, 0, key=None, value=None),
        letter(name, 1, key=b"", value=b"", headers=[*ODD_HEADERS, (b"\xfe", b"name")]),
        letter(name, 2, value=bytes(range(256)) * 2000),
        letter(name, 3, value="line\nbreaks\u2028 \x00 😀".encode()),
        *(letter(name, n) for n in range(4, 200)),
    ]
    letters[0].MergeFromString(b"\xa0\x06\x07")  # Field 100, from a later version.
    bury(api, letters)
    api.edit(letters[4].id, value="mended")

    lines = api.get("/dead/export", topic=name)
    exported = [base64.b64decode(line.pop("wrapper")) for line in lines]
    assert exported == [each.SerializeToString() for each in letters]
    assert [to_bytes(line["original"]["value"]) for line in lines] == [
        each.original.value if each.original.HasField("value") else None for each in letters
    ]
    assert lines[4] == api.get("/dead/record", id=letters[4].id)
    assert api.get("/dead/export", topic=name, text="nowhere") == []
