"""`retryd dead erase`, held to a search of every file and topic for a marker."""

import base64
import json
import uuid

import pytest
import retry_pb2
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from operations.letters import HOUR_MS, bury, letter, send, wrapper
from support.api import Cli
from support.fleet import PARTITIONS, three_instances, wait_settled
from support.records import TIMEOUT_S, admin, read, settings_of
from support.waiting import wait_for

pytestmark = pytest.mark.xdist_group("erase")


@pytest.fixture(scope="module")
def fleet(brokers, tmp_path_factory):
    prefix = f"e{uuid.uuid4().hex[:10]}"
    settings = {"retry": {"sweep_interval": "2s"}}
    with three_instances(tmp_path_factory.mktemp("erase"), brokers, prefix, settings) as apis:
        yield apis


def spellings(marker):
    """As it is, and as it is in base64 wherever it starts."""
    return [marker] + [base64.b64encode(b"x" * n + marker)[4:-4] for n in range(3)]


def topic_contents(brokers, prefix):
    client = admin(brokers)
    topics = client.list_topics(timeout=TIMEOUT_S).topics.values()
    wanted = [(t.topic, p) for t in topics if t.topic.startswith(prefix) for p in t.partitions]
    settings = {"group.id": prefix + "-search", "enable.partition.eof": True}
    consumer = Consumer({"bootstrap.servers": brokers, "fetch.wait.max.ms": 50} | settings)
    consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for topic, p in wanted])
    contents, unread = {}, set(wanted)
    while unread:
        record = consumer.poll(TIMEOUT_S)
        if record.error() and record.error().code() == KafkaError._PARTITION_EOF:
            unread.discard((record.topic(), record.partition()))
        elif not record.error():
            parts = [record.key(), record.value(), *(value for _, value in record.headers() or [])]
            contents.setdefault(record.topic().removeprefix(prefix), []).extend(filter(None, parts))
    consumer.close()
    return {topic: b"".join(parts) for topic, parts in contents.items()}


def places_of(marker, brokers, fleet):
    contents = topic_contents(brokers, fleet[0].daemon.prefix)
    for folder in (api.daemon.folder for api in fleet):
        contents[folder.name] = b"".join(path.read_bytes() for path in folder.iterdir())
    return {place for place, data in contents.items() if any(s in data for s in spellings(marker))}


def essence(api, topic):
    lines = api.get("/dead/export", topic=topic)
    return {line["id"]: (line["wrapper"], line["died_at_ms"], line["edit"]) for line in lines}


def test_a_marker_leaves_every_store_and_topic_and_nothing_else_does(fleet, brokers, topic):
    api, cli, away = fleet[0], Cli(fleet[1].daemon), fleet[2].daemon
    marker = f"card-{uuid.uuid4().hex}".encode()
    for partition in range(PARTITIONS):
        attempts = [wrapper(topic, n, value=marker * 200, delay_ms=300) for n in range(3)]
        send(api.daemon, api.daemon.tiers[0], attempts, partition=partition)
    read(brokers, topic, 3 * PARTITIONS)

    secret = {
        "whole": {"key": marker, "value": marker * 2000, "error": ("Bad", marker.decode())},
        "discarded": {"value": marker},
        "replayed": {"key": marker, "value": marker},
        "redacted": {"value": marker, "error": ("Bad", f"cannot charge {marker.decode()}")},
        "header": {"headers": [(b"card", marker)]},
    }
    kept = [letter(topic, n) for n in range(600)]
    secrets = [letter(topic, 0, id=id, **fields) for id, fields in secret.items()]
    bury(api, kept[:300] + secrets + kept[300:])
    api.edit(kept[0].id, value="mended")
    api.edit("discarded", value=marker.decode() + " again")
    api.edit("redacted", value=marker.decode() + " still")
    api.edit("redacted", value="redacted")
    api.edit("header", headers=[])
    wait_for(lambda: fleet[2].get("/dead/record", id="header", expect=None).get("edited"), "all")
    cli("dead", "discard", "discarded", "--text", marker)
    cli("dead", "replay", "replayed")
    read(brokers, topic, 3 * PARTITIONS + 1)
    before = essence(api, topic)
    assert places_of(marker, brokers, fleet) >= {"ash", "birch", "cedar", "-dlq", "-state"} | {
        "-act-00h01m"
    }
    away.kill()

    assert "--originals" in cli("dead", "erase", "redacted", expect=1).err
    assert "Would erase 1 dead letter" in cli("dead", "erase", "whole", "--dry-run").out
    assert essence(api, topic) == before
    kept_as_edited = {"filter": {"id": "header"}}
    assert api.post("/dead/drop-originals", kept_as_edited) == {"matched": 1}
    assert "Kept 1 dead letter as edited" in cli("dead", "erase", "redacted", "--originals").out
    said = cli("dead", "erase", "--key", marker, "--yes").out
    assert "is gone from the stores and from retryd's topics" in said
    assert "an instance that is away" in said
    assert places_of(marker, brokers, fleet) == {"cedar"}
    assert settings_of(brokers, f"{api.daemon.prefix}-state")["max.compaction.lag.ms"] == str(
        2**63 - 1
    )

    away.start()
    wait_settled(fleet)
    wait_for(lambda: away.logged("no longer holds"), "the one that was away to follow")
    assert places_of(marker, brokers, fleet) == set()

    # What an instance with an empty disk finds is what Kafka still has.
    api.daemon.stop()
    api.daemon.delete_store()
    api.daemon.start()
    for each in fleet:
        each.wait_for_dead(602, topic=topic)
        after = essence(each, topic)
        assert all(after[one.id] == before[one.id] for one in kept)
        for id, value in (("redacted", b"redacted"), ("header", b'{"order":0}')):
            successor = retry_pb2.RetryWrapper.FromString(base64.b64decode(after[id][0]))
            assert (successor.original.value, after[id][1]) == (value, before[id][1])
    wait_settled(fleet)


def test_what_holds_an_erasure_up_is_named_and_it_goes_on_by_itself(fleet, brokers, topic):
    api, cli = fleet[0], Cli(fleet[0].daemon)
    marker = f"card-{uuid.uuid4().hex}".encode()
    send(api.daemon, api.daemon.tiers[0], [wrapper(topic, 1, delay_ms=HOUR_MS)], partition=0)
    send(api.daemon, api.daemon.tiers[0], [wrapper(topic, 2, value=marker)], partition=0)
    read(brokers, topic, 1)
    set_aside = api.daemon.folder / "retryd.db.corrupt-1"
    set_aside.write_bytes(b"")

    said = cli("dead", "erase", "long-gone", expect=1).out
    assert "No dead letter matches" in said
    assert f"{api.daemon.tiers[0]}/0, on " in said
    left = json.loads(cli("dead", "erase", "--status", "--json", expect=1).out)["left"]
    assert {place["place"] for place in left} == {f"{api.daemon.tiers[0]}/0", str(set_aside)}
    assert places_of(marker, brokers, fleet) == {"-act-00h01m"}

    set_aside.unlink()
    api.post("/pending/release", {"filter": {"topic": topic}})
    wait_for(lambda: not places_of(marker, brokers, fleet), "the marker to go")
    assert len(read(brokers, topic, 2)) == 2
    wait_for(lambda: api.get("/erasure")["done"], "it to say so")
    assert "say which" in cli("dead", "erase", expect=2).err
