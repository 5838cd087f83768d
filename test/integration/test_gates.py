"""The service's side of an outage, with the test as the consumer."""

import time

import pytest
from retry_pb2 import DEAD_REASON_EXHAUSTED, DEAD_REASON_MALFORMED, DEAD_REASON_NOT_RETRYABLE

from support.records import header, produce, read, state_of
from support.retries import HOUR_MS, dead_letters, forwarded, gated, plain, receipt, values, wrapped
from support.scene import api
from support.waiting import wait_for


def answer_all(brokers, daemon, reader, count, answered=0):
    """Answers each delivery after the first `answered`, until `count` have come."""
    while answered < count:
        new = reader.wait(answered + 1)[answered:]
        answered += len(new)
        produce(brokers, daemon.tiers[0], map(receipt, new))


def test_a_gate_lets_one_probe_through_until_it_is_answered(brokers, daemon, name, reader):
    waiting = [b"%d" % number for number in range(100)]
    produce(brokers, daemon.tiers[0], [gated(name, value) for value in waiting])
    (probe,) = reader.wait(1)
    assert probe.value() == b"0"
    assert header(probe, "retryd-receipt").startswith(f"{daemon.tiers[0]}:0:")

    forged = ["", "x", "t:0:1.0.0.0", "t:0:zz.0.0.0", "t:0:0.5.1.1", "\xff" * 1000]
    forged = [{"headers": [("retryd-receipt", text)], "partition": 0} for text in forged]
    produce(brokers, daemon.tiers[0], [*forged, wrapped(name, b"other")])
    assert values(reader.wait(2)) == [b"0", b"other"]
    assert header(reader.records[1], "retryd-receipt") is None
    assert daemon.metric("retryd_receipts_unreadable_total") == 4
    assert daemon.metric("retryd_overdue_seconds") == 0
    wait_for(lambda: daemon.metric("retryd_pending") == 99, "the rest to wait")

    produce(brokers, daemon.tiers[0], [receipt(probe, unavailable="db")])
    answer_all(brokers, daemon, reader, 101, answered=2)
    assert sorted(values(reader.everything())) == sorted([*waiting, b"other"])
    wait_for(lambda: daemon.logged("99 records got through"), "the end in the log")
    (start,) = daemon.logged("an outage has begun")
    assert (start["group"], start["dependency"]) == ("billing", "db")
    assert read(brokers, daemon.dlq) == []


def test_a_gate_stands_again_after_a_restart_and_opens_nothing_early(brokers, daemon, name, reader):
    produce(brokers, daemon.tiers[0], [gated(name, b"later", delay_ms=3_600_000)])
    produce(brokers, daemon.tiers[0], [gated(name) for _ in range(20)])
    reader.wait(1)
    daemon.stop()
    daemon.start()
    probe = reader.wait(2)[1]
    produce(brokers, daemon.tiers[0], [wrapped(name, b"other")])
    assert values(reader.wait(3))[2:] == [b"other"]

    produce(brokers, daemon.tiers[0], [receipt(probe)] * 50)
    answer_all(brokers, daemon, reader, 21, answered=3)
    wait_for(lambda: daemon.metric("retryd_pending") == 1, "only the one that is not due to wait")
    assert b"later" not in values(reader.everything())


def test_the_patience_left_is_the_oldest_records_whichever_is_probed(brokers, daemon, name, reader):
    oldest = gated(name, since_ms=int(time.time() * 1000) - HOUR_MS // 2, delay_ms=HOUR_MS)
    produce(brokers, daemon.tiers[0], [oldest, gated(name)])
    reader.wait(1)
    assert 0 < daemon.metric("retryd_outage_patience_left_seconds") <= 1800


@pytest.mark.parametrize("hours", [(1, 2), (2, 1)])
def test_probing_now_takes_the_record_that_is_due_first(brokers, daemon, name, reader, hours):
    for partition, wait in enumerate(hours):
        record = gated(name, b"%d h" % wait, delay_ms=wait * HOUR_MS) | {"partition": partition}
        produce(brokers, daemon.tiers[0], [record])
        wait_for(lambda n=partition: daemon.metric("retryd_pending") == n + 1, "it to wait")
    api(daemon, "outages/probe", "POST", {})
    assert values(reader.wait(1)) == [b"1 h"]


def test_the_plain_form_spends_no_option_until_its_patience_ends(
    brokers, make_daemon, name, reader
):
    daemon = make_daemon({"retry": {"patience": "2s"}}).start()
    details = {"unavailable": ' "ledger db" ', "group": "billing", "delays": "10ms"}
    produce(brokers, daemon.tiers[0], [plain(name, **details)])
    state = state_of(reader.wait(1)[0])
    assert (state.outage.dependency, state.outage.failures) == ("ledger db", 1)
    assert (state.attempt, state.delay_ms, state.remaining_ms) == (1, 1000, [10])

    wait_for(lambda: time.time() * 1000 > state.outage.since_ms + 2000, "its patience to end")
    produce(brokers, daemon.tiers[0], [forwarded(reader.records[0], **details)])
    state = state_of(reader.wait(2)[1])
    assert (state.attempt, state.outage.failures, state.remaining_ms) == (2, 0, [])
    produce(brokers, daemon.tiers[0], [forwarded(reader.records[1], **details)])
    (letter,) = dead_letters(brokers, daemon, 1)
    assert letter.dead_reason == DEAD_REASON_EXHAUSTED


def test_never_retry_and_headers_that_cannot_be_meant(brokers, daemon, name, reader):
    produce(brokers, daemon.tiers[0], [gated(name, None)])
    (tombstone,) = reader.wait(1)
    cases = {
        b"never": ({"never_retry": "TRUE", "unavailable": "db"}, None),
        b"false": ({"never_retry": "false"}, "must be empty, true or 1"),
        b"long": ({"unavailable": "n" * 129}, "at most 128 bytes"),
        b"both": ({"unavailable": "", "deliver_at": "2030-01-01T00:00Z"}, "has not failed"),
    }
    records = [plain(name, value, **ours) for value, (ours, _) in cases.items()]
    produce(brokers, daemon.tiers[0], [*records, {"headers": tombstone.headers(), "partition": 0}])

    letters = {letter.original.value: letter for letter in dead_letters(brokers, daemon, 5)}
    assert letters[b""].dead_reason == DEAD_REASON_MALFORMED, "it is a record, not a receipt"
    for value, (_, problem) in cases.items():
        wanted = DEAD_REASON_MALFORMED if problem else DEAD_REASON_NOT_RETRYABLE
        assert letters[value].dead_reason == wanted
        assert (problem or "") in letters[value].failures[-1].message
