"""A corrupt store is set aside, never deleted, and rebuilt from Kafka."""

import base64
import json
import urllib.parse

import pytest

from support.api import Api
from support.records import create_topic, produce, read
from support.waiting import wait_for

PAGE_BYTES = 16384
RUIN = b"\xa5" * PAGE_BYTES
# Together more than SQLite's cache and log hold, so that the file itself is read.
VALUES = [b"%04d" % number * 5000 for number in range(800)]


@pytest.fixture
def target(brokers, name, daemon):
    """A paused topic for which VALUES wait. One record was delivered before, and one is dead."""
    topic = create_topic(brokers, f"{name}-orders")
    headers = {"retryd-target": topic, "retryd-delays": "0"}
    produce(brokers, daemon.tiers[0], [{"value": b"before", "headers": headers}, {"value": b"?"}])
    read(brokers, topic, 1)
    assert daemon.request("PUT", f"/api/v1/pauses/{topic}")[0] == 200
    produce(brokers, daemon.tiers[0], [{"value": value, "headers": headers} for value in VALUES])
    wait_for(lambda: holds_everything(daemon), "the records to be stored")
    return topic


def holds_everything(daemon):
    try:
        waiting, dead = daemon.metric("retryd_pending"), daemon.metric("retryd_dead_letters")
    except OSError:
        return False
    return (waiting, dead) == (len(VALUES), 1)


def ruin(daemon, first_page):
    with daemon.store.open("r+b") as store:
        store.seek(first_page * PAGE_BYTES)
        store.write(RUIN * (daemon.store.stat().st_size // PAGE_BYTES - first_page))


def check_set_aside(daemon, damage=RUIN):
    (aside,) = daemon.folder.glob("retryd.db.corrupt-*[0-9]")
    assert damage in aside.read_bytes()
    (line,) = daemon.logged(aside.name)
    assert line["level"] == "error"


@pytest.mark.parametrize("first_page", [0, 2], ids=["header", "tables"])
def test_a_store_that_is_corrupt_at_start_is_rebuilt(brokers, daemon, target, first_page):
    daemon.stop()
    ruin(daemon, first_page)
    daemon.start()

    wait_for(lambda: holds_everything(daemon), "the store to be rebuilt")
    check_set_aside(daemon)
    pauses = json.loads(daemon.request("GET", "/api/v1/pauses")[1])
    assert [pause["topic"] for pause in pauses["items"]] == [target]
    daemon.request("DELETE", f"/api/v1/pauses/{target}")
    values = [record.value() for record in read(brokers, target, len(VALUES) + 1)]
    assert sorted(values) == [*VALUES, b"before"]


def test_a_store_that_turns_corrupt_in_use_is_rebuilt_without_a_restart(brokers, daemon, target):
    ruin(daemon, 30)
    # Through Kafka, since the request itself could meet the damage.
    produce(brokers, f"{daemon.prefix}-state", [{"key": f"pause/{target}", "value": None}])

    wait_for(lambda: daemon.logged("rebuilding from Kafka"), "the damage to be noticed")
    wait_for(daemon.is_ready, "retryd to be ready again")
    check_set_aside(daemon)
    with_repeats = wait_for(
        lambda: set(VALUES) <= set(found := [r.value() for r in read(brokers, target)]) and found,
        "every record",
    )
    assert set(with_repeats) == {*VALUES, b"before"}
    wait_for(lambda: daemon.metric("retryd_dead_letters") == 1, "the dead letter to be listed")


def change_a_byte(daemon, stored):
    """Restarts with the last byte of `stored` changed, which SQLite cannot notice."""
    daemon.stop()
    before, changed = daemon.store.read_bytes(), stored[:-1] + b"9"
    assert stored in before
    daemon.store.write_bytes(before.replace(stored, changed))
    daemon.start(ready=False)
    return changed


def is_answered(daemon, path):
    try:
        return daemon.request("GET", path)[0] == 200
    except OSError:
        return False


def test_a_waiting_record_with_a_changed_byte_is_read_again_from_kafka(brokers, name, daemon):
    target = create_topic(brokers, f"{name}-orders")
    Api(daemon).call("PUT", f"/pauses/{target}")
    headers = {"retryd-target": target, "retryd-delays": "0"}
    produce(brokers, daemon.tiers[0], [{"value": b"pay 100", "headers": headers}])
    Api(daemon).wait_for_pending(1)

    changed = change_a_byte(daemon, b"pay 100")
    produce(brokers, f"{daemon.prefix}-state", [{"key": f"pause/{target}", "value": None}])
    assert [record.value() for record in read(brokers, target, 1)] == [b"pay 100"]
    check_set_aside(daemon, changed)


@pytest.mark.parametrize("is_edited", [False, True], ids=["original", "edit"])
def test_a_dead_letter_with_a_changed_byte_is_read_again_from_kafka(brokers, daemon, is_edited):
    api = Api(daemon)
    headers = {"retryd-target": "__consumer_offsets"}
    produce(brokers, daemon.tiers[0], [{"value": b"pay 100", "headers": headers}])
    (letter,) = wait_for(lambda: api.ids("/dead"), "the dead letter")
    value = stored = b"pay 100"
    if is_edited:
        value, stored = b"7" * 30, base64.b64encode(b"7" * 6)
        api.edit(letter, value=value.decode())
    before = api.get("/dead/record", id=letter)
    assert value.decode() in json.dumps(before)

    changed = change_a_byte(daemon, stored)
    path = "/api/v1/dead/record?" + urllib.parse.urlencode({"id": letter})
    wait_for(lambda: is_answered(daemon, path), "the dead letter to be shown")
    check_set_aside(daemon, changed)
    wait_for(daemon.is_ready, "retryd to be ready again")
    assert api.get("/dead/record", id=letter) == before
