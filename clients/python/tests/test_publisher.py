"""Publishing, on librdkafka's mock cluster, with faults put in between."""

import dataclasses
import json

import pytest
from confluent_kafka import OFFSET_INVALID, KafkaError, KafkaException, Message, Producer

import retryd
from retryd import _outbox

OUTGOING = retryd.Retrier("g").wrap(Message(topic="t", partition=0, offset=0), OSError())
FATAL = KafkaError(KafkaError._FATAL, "fenced", fatal=True)


@pytest.fixture(scope="module")
def cluster():
    host = Producer({"test.mock.num.brokers": 1, "test.mock.broker.rtt": 20})
    [broker] = host.list_topics(OUTGOING.topic, 60).brokers.values()  # Also creates the topic.
    yield {"bootstrap.servers": f"{broker.host}:{broker.port}"}
    host.close()


@pytest.fixture
def events():
    return []


@pytest.fixture
def make_publisher(cluster, events):
    made = []

    def make(config=(), on_event=events.append):
        made.append(retryd.Publisher(cluster | dict(config), on_event=on_event))
        return made[-1]

    yield make
    for publisher in made:
        publisher.close()


@pytest.fixture
def faults(monkeypatch):
    """Each item replaces one produce() call, and is given the producer and its callback."""
    faults = []

    class Faulty(Producer):
        broken = False

        def produce(self, *arguments, on_delivery, **options):
            if faults:
                faults.pop(0)(self, on_delivery)
            else:
                assert not self.broken
                super().produce(*arguments, on_delivery=on_delivery, **options)

        def poll(self, timeout):
            if self.broken:
                raise KafkaException(FATAL)
            return super().poll(timeout)

    monkeypatch.setattr(_outbox, "Producer", Faulty)
    return faults


def refuse(_, answer):
    answer(KafkaError(KafkaError.NOT_ENOUGH_REPLICAS), None)


def presume_delivered(_, answer):
    answer(None, Message(topic=OUTGOING.topic, partition=0, offset=OFFSET_INVALID))


def full(*_):
    raise BufferError


def break_at_once(producer, _):
    producer.broken = True
    raise KafkaException(FATAL)


def break_later(producer, _):
    producer.broken = True


def never_answer(*_):
    pass


@pytest.mark.parametrize("fault", [refuse, presume_delivered, full, break_at_once, break_later])
def test_a_failed_publish_is_reported_and_repeated(make_publisher, faults, events, fault):
    faults += [fault, fault]
    publisher = make_publisher()
    publisher.send(OUTGOING)
    publisher.flush()
    assert [event.kind for event in events] == ["held", "held", "retried"]
    assert events[0].reason.startswith("cannot publish to retry-act-00h01m: ")


@pytest.mark.parametrize(("last", "kinds"), [(0, ["retried"]), (1, ["held", "retried"])])
def test_a_refused_codec_or_neighbour_holds_nothing(make_publisher, faults, events, last, kinds):
    # Under lz4, plain, and then alone under zstd, gzip and no codec.
    codec, anothers = KafkaError.UNSUPPORTED_FOR_MESSAGE_FORMAT, -138
    for code in [codec, anothers, codec, codec, *last * [codec]]:
        faults.append(lambda _, answer, code=code: answer(KafkaError(code), None))
    publisher = make_publisher()
    publisher.send(OUTGOING)
    publisher.flush()
    assert [event.kind for event in events] == kinds


def test_flush_does_not_return_while_a_wrapper_is_unacknowledged(make_publisher, faults, events):
    faults += [refuse] * 1000
    publisher = make_publisher()
    publisher.send(OUTGOING)
    with pytest.raises(TimeoutError, match=r"1 wrappers .* in-sync replicas"):
        publisher.flush(0.2)
    faults.clear()
    publisher.flush()
    assert events[-1].kind == "retried"


@pytest.mark.parametrize(("size", "limit"), [(1, 10_000), (1 << 20, 32)])
def test_what_is_unacknowledged_is_bounded(make_publisher, faults, size, limit):
    faults += [never_answer] * limit
    publisher, outgoing = make_publisher(), dataclasses.replace(OUTGOING, value=bytes(size))
    for _ in range(limit):
        publisher.send(outgoing)
    with pytest.raises(BufferError, match="flush first"):
        publisher.send(outgoing)


def test_a_burst_does_not_cost_a_request_each(make_publisher):
    stats = {}
    config = {"statistics.interval.ms": 10, "stats_cb": lambda text: stats.update(json.loads(text))}
    publisher = make_publisher(config)
    for _ in range(2000):
        publisher.send(OUTGOING)
    publisher.flush()
    while stats.get("txmsgs", 0) < 2000:
        publisher.flush()
    assert 0 < sum(broker["req"]["Produce"] for broker in stats["brokers"].values()) < 500


def test_the_consumers_settings_cannot_weaken_the_producer(make_publisher, monkeypatch):
    given = {}
    monkeypatch.setattr(
        _outbox, "Producer", lambda config: given.update(config) or Producer(config)
    )
    consumers = {"group.id": "g", "on_commit": print, "client.id": "app"}
    make_publisher(consumers | {"acks": 0, "enable.idempotence": False})
    assert (given["acks"], given["enable.idempotence"], given["client.id"]) == ("all", True, "app")
    assert not {"group.id", "on_commit"} & set(given)


def test_a_broken_hook_is_logged_and_stops_nothing(make_publisher, caplog):
    publisher = make_publisher(on_event=lambda _: 1 / 0)
    publisher.send(OUTGOING)
    publisher.flush()
    assert "the on_event hook failed" in caplog.text
