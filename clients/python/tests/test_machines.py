"""The vectors of outages, key order and schedules that every client library shares."""

import json
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from confluent_kafka import Message
from test_vectors import error_of, headers_of, message_of, raw

import retryd
from retryd import _scheduler
from retryd._machine import Machine
from retryd._pace import Pace
from retryd._records import RawRecord
from retryd._table import Blocked, Chase, Table, capacity, key_hash

VECTORS = json.loads((Path(__file__).parents[2] / "machines.json").read_text())


def each(key):
    return pytest.mark.parametrize("case", VECTORS[key], ids=lambda case: case.get("name"))


def retrier_of(case):
    patience = timedelta(milliseconds=case["patience_ms"])
    return retryd.Retrier("billing", retryd.Policy(**case["policy"]), patience=patience)


def expected(step):
    if receipt := step["receipt"]:
        yield receipt["topic"], receipt["partition"], None, None, headers_of(receipt)
    if sent := step["publish"]:
        yield sent["topic"], -1, raw(sent["key"]), raw(sent["wrapper"]), headers_of(sent)


def shown(sent):
    return [(out.topic, out.partition, out.key, out.value, out.headers) for out in sent if out]


@each("hashes")
def test_hash(case):
    assert key_hash(raw(case["key"])) == case["hash"]


@each("capacities")
def test_capacity(case):
    assert capacity(case["room"]) == case["keys"]


@each("tables")
def test_table(case):
    table, wanted = Table.parse(case["text"], case["offset"]), case["table"]
    if wanted is None:
        assert table.epoch is None
        return
    keys = {hashed: Blocked(done, tail) for hashed, done, tail in wanted["keys"]}
    assert table == Table(wanted["epoch"], wanted["next"], wanted["own"], keys)
    assert not case["is_written"] or table.text() == case["text"]


def test_a_distance_that_does_not_fit_is_a_jump():
    table = Table(1, 11, -1, {7: Blocked(9, 10)})
    assert not table.is_jump(2**36 + 7, lambda: 0)
    assert table.is_jump(2**36 + 8, lambda: 0)
    assert not Table(1, 11).is_jump(2**40, lambda: 0)


def test_the_source_waits_a_moment_for_a_busy_key_that_is_nearly_free():
    chase, hashed = Chase(), key_hash(b"ann")
    table = Table(1, 20, -1, {hashed: Blocked(9, 19), key_hash(b"bob"): Blocked(9, 19)})
    assert not chase.should_wait(table, b"ann", 20, 5000)
    assert not chase.should_wait(table, b"ann", 21, 5010)
    table.keys[hashed] = Blocked(20, 21)
    assert [chase.should_wait(table, key, 22, 5499) for key in (b"ann", b"bob")] == [True, False]
    assert not chase.should_wait(table, b"ann", 22, 5500)


@each("paces")
def test_pace(case):
    pace = Pace()
    for event in case["events"]:
        kind, at_ms = event["event"], event["at_ms"]
        if kind == "call":
            pace.start(at_ms)
        elif kind == "other":
            pace.rise(at_ms)
        elif kind == "ask":
            assert pace.wait_ms(at_ms) == event["wait_ms"], event
            assert pace.is_wary or not event["wait_ms"]
        else:
            pace.fall(at_ms, is_first=kind == "unavailable")


@each("histories")
def test_history(case, monkeypatch):
    sent, epochs, commit = [], iter(case["epochs"]), case["commit"]
    machine = Machine(retrier_of(case), case["on_dead"], lambda out, _: sent.append(out), None)
    table = Table.parse(commit["text"], commit["offset"]) if commit else Table()
    table = table if case["ordered"] else None

    def take(step):
        record, calls = RawRecord.of(message_of(step["record"])), []
        if table and record.topic == "orders":
            assert table.is_jump(record.offset, lambda: step["log_start"]) == step["is_jump"]
            if step["is_jump"]:
                table.restart(next(epochs), record.offset)
            if machine.lacks_room(record, table, capacity(case["room"])):
                return "wait"
        error = step["error"] and error_of(step["error"])
        machine.process(record, table, lambda *_: calls.append("call") or error)
        return "".join(calls) or "none"

    for step in case["steps"]:
        monkeypatch.setattr(time, "time_ns", lambda step=step: step["now_ms"] * 1_000_000)
        sent.clear()
        assert take(step) == step["action"]
        assert shown(sent) == list(expected(step))
        assert (table and table.text()) == step["table"]


@pytest.mark.parametrize("case", [case for case in VECTORS["histories"] if not case["ordered"]])
def test_the_pieces_for_an_own_loop_send_the_same(case, monkeypatch):
    retrier = retrier_of(case)
    for step in case["steps"]:
        monkeypatch.setattr(time, "time_ns", lambda step=step: step["now_ms"] * 1_000_000)
        message, error = message_of(step["record"]), step["error"] and error_of(step["error"])
        assert (retrier.read(message) is not None) == (step["action"] == "call")
        sent = [retrier.receipt(message, error), error and retrier.wrap(message, error)]
        assert shown(sent) == list(expected(step))


@each("schedules")
def test_schedule(case, monkeypatch):
    sent = []

    class Producer(dict):
        def produce(self, topic, on_delivery, key, value=None, headers=(), timestamp=None):
            sent.append((topic, -1, key, value, list(headers)))
            assert value is None or timestamp == case["now_ms"]
            on_delivery(None, Message(offset=0))

    def call():
        scheduler = retryd.Scheduler({})
        if case["call"] == "cancel":
            return scheduler.cancel(case["id"])
        given = case["record"]
        record = retryd.Record(raw(given["value"]), raw(given["key"]), headers_of(given))
        at = datetime.fromtimestamp(0, timezone.utc) + timedelta(milliseconds=case["at_ms"])
        return scheduler.schedule(given["topic"], record, at, id=case["id"])

    monkeypatch.setattr(_scheduler, "Producer", Producer)
    monkeypatch.setattr(time, "time_ns", lambda: case["now_ms"] * 1_000_000)
    if case["publish"]:
        call()
    else:
        with pytest.raises(ValueError, match="an id is"):
            call()
    assert sent == list(expected(case | {"receipt": None}))
