"""Waiting records, pauses and pace."""

import random
import signal

import pytest

from operations.letters import HOUR_MS, bury, delay, ids_of, letter, now_ms, send, wrapper
from support.api import Cli
from support.records import read
from support.waiting import wait_for


def target_of(api, topic):
    return next((t for t in api.get("/status")["targets"] if t["topic"] == topic), {})


def pass_a_record(api, brokers, topic):
    """Once this later record is delivered, what was due before it has had its turn."""
    count = len(read(brokers, topic))
    send(api.daemon, api.daemon.tiers[0], [wrapper(topic, count, delay_ms=200)], partition=0)
    read(brokers, topic, count + 1)


def reload(api, settings, expected):
    seen = len(api.daemon.logged(expected))
    api.daemon.configure(settings)
    api.daemon.process.send_signal(signal.SIGHUP)
    return wait_for(lambda: api.daemon.logged(expected)[seen:], f"{expected} in the log")[0]


def test_a_waiting_record_is_found_by_id_key_or_request_id(api, name):
    sent_ms = now_ms()
    ids = delay(
        api,
        [
            wrapper(name, 0, delay_ms=HOUR_MS, remaining_ms=[5000, 9000]),
            wrapper(name, 1, delay_ms=HOUR_MS, key=name.encode(), group=name),
            wrapper(name, 2, delay_ms=HOUR_MS, error=("Odd", name), value=b"needle"),
        ],
    )
    for query, n in [
        ({"id": ids[0]}, 0),
        ({"request_id": f"req-{name}-0"}, 0),
        ({"key": name}, 1),
        ({"group": name}, 1),
        ({"error": name.upper()}, 2),
        ({"topic": name, "text": "needle"}, 2),
    ]:
        assert api.ids("/pending", **query) == [ids[n]], query

    record = api.get("/pending/record", id=ids[0])
    assert sent_ms <= record["due_ms"] - HOUR_MS <= now_ms()
    assert (record["original"]["value"], record["remaining_ms"]) == (
        {"text": '{"order":0}'},
        [5000, 9000],
    )
    assert record["source"]["topic"] == api.daemon.tiers[0]
    assert len(record["partitions"]) == 8
    api.get("/pending/record", id="no such id", expect=404)
    assert "reason" in api.get("/pending", reason="EXHAUSTED", expect=400)["error"]


def test_pages_are_in_due_order_across_partitions(api, name):
    wrappers = [wrapper(name, n, delay_ms=HOUR_MS + n // 3 * 600_000) for n in range(60)]
    send(api.daemon, api.daemon.tiers[1], wrappers[::-2])
    send(api.daemon, api.daemon.tiers[2], wrappers[::2])
    api.wait_for_pending(60, topic=name)
    items = api.items("/pending", topic=name, limit=7)
    assert sorted(item["id"] for item in items) == sorted(each.id for each in wrappers)
    assert [item["due_ms"] for item in items] == sorted(item["due_ms"] for item in items)


def test_status_and_upcoming_count_what_waits(own, topic):
    api = own()
    api.call("PUT", f"/pauses/{topic}")
    bury(api, [letter(topic, 9)])
    delays = [0, 30 * 60_000, 30 * 60_000, 2 * HOUR_MS]
    delay(api, [wrapper(topic, n, delay_ms=ms) for n, ms in enumerate(delays)])
    wait_for(lambda: target_of(api, topic)["overdue"] == 1, "the first to be overdue")

    status = api.get("/status")
    counts = {name: status["totals"][name] for name in ("waiting", "overdue", "dead_letters")}
    assert counts == {"waiting": 4, "overdue": 1, "dead_letters": 1}
    assert sum(partition["waiting"] for partition in status["partitions"]) == 4
    assert "paused" in [problem["code"] for problem in status["problems"]]
    upcoming = api.get("/pending/upcoming")
    assert (upcoming["overdue"], sum(upcoming["counts"][27:31]), upcoming["later"]) == (1, 2, 1)


def test_release_sends_now_and_cancel_sends_never(api, brokers, topic, other_topic):
    ids = delay(api, [wrapper(topic, n, delay_ms=HOUR_MS) for n in range(4)])
    for path in ("/pending/release", "/pending/cancel"):
        counted = api.post(path, {"filter": {"topic": topic}, "dry_run": True})
        assert (counted["matched"], counted["changed"]) == (4, 0)
        api.post(path, {}, expect=400)
        api.post(path, {"filter": {"tpoic": topic}}, expect=400)

    assert api.post("/pending/release", {"filter": {"id": ids[0]}})["changed"] == 1
    assert ids_of(read(brokers, topic, 1)) == ids[:1]
    assert api.post("/pending/cancel", {"filter": {"topic": topic, "key": "key-1"}})["changed"] == 1
    api.wait_for_pending(2, topic=topic)
    assert api.post("/pending/release", {"filter": {"topic": topic}})["changed"] == 2
    pass_a_record(api, brokers, other_topic)
    assert sorted(ids_of(read(brokers, topic, 3))) == [ids[0], *ids[2:]]
    assert api.count_dead(topic=topic) == 0


def test_many_are_released_and_cancelled_at_once(own, brokers, topic, other_topic):
    api = own()
    targets = (topic, other_topic)
    delay(api, [wrapper(targets[n % 2], n, delay_ms=HOUR_MS) for n in range(6000)])
    assert api.post("/pending/cancel", {"filter": {"topic": other_topic}})["changed"] == 3000
    assert api.post("/pending/release", {"all": True})["changed"] == 3000
    assert len(set(ids_of(read(brokers, topic, 3000)))) == 3000
    api.wait_for_pending(0)
    assert read(brokers, other_topic) == []


def test_a_cancellation_does_not_hide_the_next_attempt(api, brokers, topic):
    [id] = delay(api, [wrapper(topic, 0, delay_ms=HOUR_MS)])
    api.post("/pending/cancel", {"filter": {"id": id}})
    send(api.daemon, api.daemon.tiers[0], [wrapper(topic, 0, attempt=2)])
    assert ids_of(read(brokers, topic, 1)) == [id]


def test_a_pause_holds_one_target_through_a_lost_disk(own, brokers, topic, other_topic):
    api = own()
    assert api.call("PUT", f"/pauses/{topic}") == {"topic": topic, "paused": True}
    ids = delay(api, [wrapper(topic, n, delay_ms=n) for n in range(5)])
    ids += bury(api, [letter(topic, 5)])
    api.start_job("replay", all=True)
    api.post("/pending/release", {"all": True})
    pass_a_record(api, brokers, other_topic)

    api.daemon.stop()
    api.daemon.delete_store()
    api.daemon.start()
    pass_a_record(api, brokers, other_topic)
    assert read(brokers, topic) == []
    assert target_of(api, topic)["paused"]

    assert api.call("DELETE", f"/pauses/{topic}") == {"topic": topic, "paused": False}
    assert sorted(ids_of(read(brokers, topic, 6))) == ids
    assert api.get("/pauses") == {"items": []}
    api.call("PUT", "/pauses/not%20a%20topic", expect=400)


def test_a_resume_names_just_the_pauses_that_still_hold_its_retries(api, name):
    own_topic = f"{name}.billing.retry"
    pauses = [(name, "audit"), (name, "billing"), (own_topic, None), (f"{name}-other", None)]

    def change(method, topic, group):
        answer = api.call(method, f"/pauses/{topic}", **({"group": group} if group else {}))
        return [(pause["topic"], pause.get("group")) for pause in answer.get("remaining", [])]

    for pause in pauses:
        change("PUT", *pause)
    record = wrapper(name, 0, delay_ms=HOUR_MS, target_topic=own_topic)
    send(api.daemon, api.daemon.tiers[0], [record])
    api.wait_for_pending(1, topic=name)

    assert set(change("DELETE", name, None)) == set(pauses[:3])
    assert change("DELETE", name, "audit") == []
    assert change("DELETE", own_topic, None) == [(name, "billing")]
    assert change("DELETE", name, "billing") == []
    assert change("DELETE", *pauses[3]) == []


@pytest.mark.one_process("the order in which it sends")
def test_a_rate_paces_a_herd_in_due_order_and_holds_no_other(own, brokers, topic, other_topic):
    api = own({f"target:{topic}": {"rate": "40/s"}})
    api.call("PUT", f"/pauses/{topic}")
    herd = [wrapper(topic, n, delay_ms=n * 37 % 500) for n in range(200)]
    send(api.daemon, api.daemon.tiers[0], herd[:100])
    send(api.daemon, api.daemon.tiers[1], herd[100:])
    wait_for(lambda: target_of(api, topic).get("overdue") == 200, "the herd to fall due")
    due = {item["id"]: item["due_ms"] for item in api.items("/pending")}
    bystander = delay(api, [wrapper(other_topic, 0, delay_ms=HOUR_MS)])

    api.call("DELETE", f"/pauses/{topic}")
    api.post("/pending/release", {"filter": {"id": bystander[0]}})
    records = read(brokers, topic, 200)
    assert [due[id] for id in ids_of(records)] == sorted(due.values())
    times = [record.timestamp()[1] for record in records]
    # No 21 in a row go in much less than their half second, even after a stall.
    assert min(late - early for early, late in zip(times, times[20:], strict=False)) >= 400
    assert read(brokers, other_topic, 1)[0].timestamp()[1] < times[-1]


def test_sighup_reloads_rates_and_keeps_the_old_on_a_mistake(own, brokers, topic):
    section = f"target:{topic}"
    api = own({section: {"rate": "1/h"}})
    delay(api, [wrapper(topic, n, delay_ms=1) for n in range(20)])
    read(brokers, topic, 1)

    complaint = reload(api, {section: {"rate": "fast"}}, "keeping the old configuration")
    assert '"fast" is not a rate' in complaint["message"]
    assert round(target_of(api, topic)["rate_per_s"] * 3600) == 1
    assert len(read(brokers, topic)) == 1

    reload(api, {section: {"rate": "1000/s"}}, "reloaded")
    assert len(read(brokers, topic, 20)) == 20
    assert target_of(api, topic)["rate_per_s"] == 1000


def test_a_rate_that_is_set_replaces_the_files_through_a_lost_disk(own, brokers, topic):
    api = own({f"target:{topic}": {"rate": "1/h"}})
    cli = Cli(api.daemon)
    delay(api, [wrapper(topic, n, delay_ms=1) for n in range(20)])
    assert cli("rate").out.split()[-6:] == [topic, "1/h", "-", "the", "ini", "file"]
    assert "not a rate" in cli("rate", topic, "500", expect=2).err
    cli("rate", api.daemon.dlq, "500/s", expect=2)
    cli("rate", topic, "500/s")
    assert len(read(brokers, topic, 20)) == 20

    api.daemon.stop()
    api.daemon.delete_store()
    api.daemon.start()
    assert [(rate["topic"], rate["rate_per_s"]) for rate in cli.json("Rate", "rate")] == [
        (topic, 500)
    ]
    assert "1/h, as the ini file says" in cli("rate", topic, "OFF").out


def test_a_release_says_that_a_pause_holds_the_record(api, cli, topic):
    api.call("PUT", f"/pauses/{topic}")
    try:
        [id] = delay(api, [wrapper(topic, 0)])
        outcome = api.post("/pending/release", {"filter": {"id": id}})
        assert (outcome["changed"], outcome["items"]) == (0, [{"id": id, "outcome": "paused"}])
        assert "until the pause" in cli("pending", "release", id, expect=1).err
    finally:
        api.call("DELETE", f"/pauses/{topic}")


def test_a_filter_can_name_exactly_one_row_of_the_status(api, name):
    routes = [{"group": ""}, {}, {"target_topic": f"{name}.own"}, {"group": "audit"}]
    delay(api, [wrapper(name, n, delay_ms=HOUR_MS, **route) for n, route in enumerate(routes)])
    rows = [row for row in api.get("/status")["targets"] if row["source"] == name]
    for row in rows:
        filter = {"source": row["source"], "target": row["topic"], "group": row["group"]}
        assert api.post("/pending/cancel", {"filter": filter})["changed"] == row["waiting"] == 1
    assert len(rows) == len(routes)


def test_records_that_overflowed_are_listed_cancelled_and_released(own, brokers, topic):
    api = own({"store": {"max_size": "4MiB"}})
    value = random.Random(1).randbytes(20_000)
    wrappers = [wrapper(topic, n, delay_ms=HOUR_MS, value=value) for n in range(400)]
    ids = delay(api, wrappers)
    assert api.daemon.logged("wait in Kafka")
    assert api.ids("/pending", limit=150) == ids
    assert api.get("/pending/record", id=ids[-1])["size_bytes"] == len(value)

    assert api.post("/pending/release", {"filter": {"id": ids[-2]}})["changed"] == 1
    assert ids_of(read(brokers, topic, 1)) == [ids[-2]]
    assert api.post("/pending/cancel", {"filter": {"key": "key-399"}})["changed"] == 1
    wait_for(lambda: target_of(api, topic)["waiting"] == 398, "the overflow to be counted again")
    assert api.post("/pending/cancel", {"all": True})["changed"] == 398
    wait_for(lambda: target_of(api, topic)["waiting"] == 0, "nothing to wait")
    assert len(read(brokers, topic)) == 1
