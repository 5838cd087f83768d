"""[adopt:NAME] on what Spring Kafka, Kafka Connect and Kafka Streams really write."""

import pytest

from support.records import header, produce, read, state_of

STATE = ["retryd-attempt", "retryd-check", "retryd-group", "retryd-id", "retryd-state"]


def replay(api, letter):
    api.start_job("replay", filter={"ref": letter["ref"]})


def test_a_record_from_before_the_adoption_is_listed_and_can_be_replayed(
    brokers, app, service, api
):
    letter = app.wait_listed(service, "old")
    [first] = [r for r in read(brokers, app.topic) if r.value().endswith(b" old")]
    assert (letter["topic"], letter["target"], letter["group"]) == (app.topic, app.topic, app.group)
    original = letter["original"]
    assert (original["partition"], original["offset"]) == (1, first.offset())
    assert original["timestamp_ms"] == first.timestamp()[1]
    [failure] = letter["failures"]
    assert failure["type"] == "java.lang.IllegalStateException"
    assert "boom" in failure["message"]
    assert letter["id"] in api.ids("/dead", error="IllegalStateException: boom")

    replay(api, letter)
    app.wait_saved(first.value())
    _, again = app.deliveries(first.value())
    assert (again.key(), again.partition()) == (first.key(), 1)
    assert [h for h in again.headers() if not h[0].startswith("retryd-")] == first.headers()
    assert (header(again, "retryd-replays"), header(again, "retryd-group")) == ("1", app.group)


def test_a_new_record_is_retried_until_it_succeeds(brokers, app, service):
    value = app.send("flaky", failures=2, headers=[("h", b""), ("null", None)])
    app.wait_saved(value)

    first, *retries = app.deliveries(value)
    written = [record for record in read(brokers, app.dlt) if record.value() == value]
    assert [header(retry, "retryd-attempt") for retry in retries] == ["1", "2"]
    assert len({header(retry, "retryd-id") for retry in retries}) == 1
    for retry, dead, delay_ms in zip(retries, written, (300, 600), strict=True):
        assert (retry.key(), retry.partition()) == (first.key(), 1)
        assert retry.headers()[:-5] == first.headers()
        assert sorted(name for name, _ in retry.headers()[-5:]) == STATE
        assert retry.timestamp()[1] >= dead.timestamp()[1] + delay_ms
        assert state_of(retry).original.offset == first.offset()
    assert not app.listed(service, "flaky")


def test_an_exhausted_record_is_listed_once_and_a_replay_starts_again(app, service, api):
    value = app.send("stubborn", failures=4)

    letter = app.wait_listed(service, "stubborn")
    assert (letter["reason"], letter["attempt"], len(letter["failures"])) == ("EXHAUSTED", 2, 3)
    assert len(app.deliveries(value)) == 3

    replay(api, letter)
    app.wait_saved(value)
    assert [header(r, "retryd-attempt") for r in app.deliveries(value)[3:]] == ["0", "1"]
    assert not app.listed(service, "stubborn")


def test_an_undecodable_key_is_listed_with_its_cause_and_can_be_mended(app, service, api):
    value = app.send("undecodable", failures=0, key=b"bad")

    letter = app.wait_listed(service, "undecodable")
    assert letter["original"]["key"] == {"text": "bad"}
    assert "deserializ" in letter["failures"][-1]["message"].lower()

    api.call("PATCH", "/dead/record", {"key": {"base64": "AAAABw=="}}, ref=letter["ref"])
    replay(api, letter)
    app.wait_saved(value)


@pytest.mark.parametrize(
    ("writer", "reader"),
    [("recoverer", "connect"), ("connect", "streams"), ("streams", "retryable")],
)
def test_headers_of_an_earlier_failure_elsewhere_do_not_misdirect_a_retry(
    brokers, apps, service, writer, reader
):
    [old, *_] = [r for r in read(brokers, apps[writer].dlt) if r.value().endswith(b" old")]
    stale = [h for h in old.headers() if h[0] != "x-request-id"]
    app = apps[reader]
    value = app.send("moved", failures=1, headers=stale)

    app.wait_saved(value)
    assert header(app.deliveries(value)[1], "retryd-group") == app.group


def test_without_delays_or_a_group_records_are_only_listed(apps, service, make_daemon):
    spring, streams = apps["recoverer"], apps["streams"]
    watcher = make_daemon(
        {
            "adopt:no-delays": {"topics": spring.dlt},
            "adopt:no-group": {"topics": streams.dlt, "delays": "1ms"},
        }
    ).start()

    for app, group in [(spring, spring.group), (streams, "")]:
        app.wait_listed(watcher, "old")
        app.wait_saved(app.send("watched", failures=1))  # The other daemon retries it.
        letter = app.wait_listed(watcher, "watched")
        assert (letter["group"], letter["attempt"]) == (group, 0)
    assert watcher.metric("retryd_released_total") == 0


def test_a_record_that_no_framework_wrote_is_listed_as_malformed(brokers, apps, service):
    app = apps["connect"]
    stray = {"value": b"stray", "headers": [("x-request-id", b"connect-stray")]}
    produce(brokers, app.dlt, [stray])

    letter = app.wait_listed(service, "stray")
    assert (letter["reason"], letter["original"]["value"]) == ("MALFORMED", {"text": "stray"})
    assert "names the topic that it came from" in letter["error"]
