"""Past each stated limit a record is refused when it arrives, and is kept whole."""

import pytest

from support.records import create_topic, header, produce, read, wrapper_of
from support.waiting import wait_for

MIB = 1 << 20


def plain(value, target, delays="1h", group="billing"):
    headers = {"retryd-target": target, "retryd-delays": delays, "retryd-group": group}
    return {"value": value, "partition": 0, "headers": headers}


def dead_letters(brokers, daemon, count):
    return {wrapper_of(r).original.value: r for r in read(brokers, daemon.dlq, count, 300)}


def test_the_broker_refuses_a_record_past_max_record_size(brokers, name, start_capped):
    daemon = start_capped()
    target = create_topic(brokers, f"{name}-orders", config={"max.message.bytes": 2 * MIB})
    with pytest.raises(AssertionError, match="too large"):
        produce(brokers, daemon.tiers[0], [plain(bytes(10 * MIB), target)])

    produce(brokers, daemon.tiers[0], [plain(bytes(MIB), target, "0")])
    assert [record.value() for record in read(brokers, target, 1)] == [bytes(MIB)]


def test_delays_past_their_limits_are_refused(brokers, name, start_capped):
    daemon = start_capped()
    policies = {
        b"longest": "7d",
        b"most": ",".join(["1h"] * 1000),
        b"too long": "70d",
        b"too many": ",".join(["1h"] * 10_000),
    }
    produce(brokers, daemon.tiers[0], [plain(v, name, delays) for v, delays in policies.items()])

    letters = dead_letters(brokers, daemon, 2)
    assert letters.keys() == {b"too long", b"too many"}
    assert "max_delay" in header(letters[b"too long"], "retryd-error")
    assert "1000" in header(letters[b"too many"], "retryd-error")
    wait_for(lambda: daemon.metric("retryd_pending") == 2, "the others to wait")


@pytest.mark.parametrize(("limit", "varies"), [(50_000, "target"), (50_000, "group")])
def test_records_for_too_many_targets_are_refused(brokers, name, start_capped, limit, varies):
    daemon = start_capped()
    values = [b"%d" % number for number in range(2 * limit)]
    records = (plain(v, **{"target": name} | {varies: f"{name}-{int(v)}"}) for v in values)
    produce(brokers, daemon.tiers[0], records)

    letters = dead_letters(brokers, daemon, limit)
    assert letters.keys() == set(values[limit:])
    assert f"{limit:,}" in header(letters[values[-1]], "retryd-error")
    wait_for(lambda: daemon.metric("retryd_pending") == limit, "the others to wait")


def test_a_backlog_of_ten_times_the_store_waits_in_kafka(brokers, name, start_capped):
    daemon = start_capped({"store": {"max_size": "8MiB"}})
    held, free = (create_topic(brokers, f"{name}-{which}") for which in ("held", "free"))
    assert daemon.request("PUT", f"/api/v1/pauses/{held}")[0] == 200
    values = [b"%08d" % number * 256 for number in range(40_000)]
    produce(brokers, daemon.tiers[0], (plain(value, held, "0") for value in values))
    produce(brokers, daemon.tiers[0], [plain(b"behind", free, "0")])

    assert read(brokers, free, 1, 300)[0].value() == b"behind"
    assert daemon.store.stat().st_size <= 8 * MIB
    daemon.request("DELETE", f"/api/v1/pauses/{held}")
    assert sorted(record.value() for record in read(brokers, held, len(values), 300)) == values
