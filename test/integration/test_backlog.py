"""A backlog costs disk, not memory, and one target's is no other's trouble."""

import random
import re
import signal
import time
from pathlib import Path

from support.api import Cli
from support.records import create_topic, produce, read, settings_of
from support.retries import HOUR_MS, time_ms, values, wrapped
from support.waiting import wait_for

SMALL_STORE = {"store": {"max_size": "4MiB"}}


def resident_bytes(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s*(\d+)", status)[1]) * 1024


def test_memory_does_not_grow_with_the_backlog(brokers, make_daemon, name, monkeypatch):
    # The sanitizer would otherwise keep what has been freed.
    monkeypatch.setenv("ASAN_OPTIONS", "quarantine_size_mb=0")
    daemon = make_daemon().start()

    def resident_after(count):
        total = daemon.metric("retryd_pending") + count
        records = (wrapped(name, b"x" * 4096, delay_ms=HOUR_MS) for _ in range(count))
        produce(brokers, daemon.tiers[0], records)
        wait_for(lambda: daemon.metric("retryd_pending") == total, "all to be stored", 180)
        return resident_bytes(daemon)

    warm = resident_after(10_000)
    assert resident_after(25_000) - warm < 25_000 * 4096 / 5


def test_a_store_that_held_routes_have_filled_stops_no_other(brokers, make_daemon, name):
    daemon = make_daemon(SMALL_STORE).start()
    targets = [create_topic(brokers, f"{name}-{n}") for n in range(10)]
    for target in targets[:-1]:
        assert daemon.request("PUT", f"/api/v1/pauses/{target}")[0] == 200
    sent = {target: random.Random(target).randbytes(600_000) for target in targets}
    produce(brokers, daemon.tiers[0], [wrapped(target, value) for target, value in sent.items()])

    assert values(read(brokers, targets[-1], 1)) == [sent[targets[-1]]]
    wait_for(lambda: daemon.metric("retryd_pending") == 9, "the rest to be counted")
    assert daemon.metric("retryd_intake_paused") == 1
    assert daemon.logged("raise [store] max_size")
    assert daemon.metric("retryd_store_used_bytes") <= 4 << 20
    assert len(Cli(daemon)("pending", "list", "--json").out.splitlines()) == 9
    for command in ("cancel", "release"):
        assert "9 " in Cli(daemon)("pending", command, "--all", "--dry-run").out

    for target in targets:
        daemon.request("DELETE", f"/api/v1/pauses/{target}")
        assert values(read(brokers, target, 1)) == [sent[target]]
    wait_for(lambda: daemon.metric("retryd_intake_paused") == 0, "the store to have room")


def test_no_mix_of_held_routes_and_dead_letters_stops_the_others(brokers, make_daemon, name):
    held = create_topic(brokers, f"{name}-held")
    create_topic(brokers, name)
    daemon = make_daemon({"store": {"max_size": "8MiB"}}).start()
    assert daemon.request("PUT", f"/api/v1/pauses/{held}")[0] == 200
    noise = [random.Random(n).randbytes(20_000) for n in range(500)]
    for target in (held, "__refused"):
        produce(brokers, daemon.tiers[0], [wrapped(target, value) for value in noise])
    read(brokers, daemon.dlq, 500)

    # At once, and after a wait that is spent in Kafka.
    sent = [wrapped(name, value, delay_ms=n % 2 * 4000) for n, value in enumerate(noise[:200])]
    produce(brokers, daemon.tiers[0], sent)
    assert sorted(values(read(brokers, name, 200))) == sorted(noise[:200])
    assert daemon.store.stat().st_size <= 8 << 20


def test_records_that_are_read_again_are_not_overdue_before_their_time(brokers, make_daemon, name):
    create_topic(brokers, name)
    daemon = make_daemon(SMALL_STORE).start()
    assert daemon.request("PUT", f"/api/v1/pauses/{name}")[0] == 200
    noise = [random.Random(n).randbytes(20_000) for n in range(600)]
    sent = [wrapped(name, value, delay_ms=n // 300 * HOUR_MS) for n, value in enumerate(noise)]
    produce(brokers, daemon.tiers[0], sent)
    wait_for(lambda: daemon.metric("retryd_pending") == 600, "all to be counted")
    daemon.request("DELETE", f"/api/v1/pauses/{name}")
    read(brokers, name, 300)
    wait_for(lambda: daemon.metric("retryd_pending") == 300, "the rest to wait")
    wait_for(lambda: daemon.metric("retryd_overdue_seconds") == 0, "nothing to be overdue")


def test_a_source_topics_name_means_its_retries(brokers, make_daemon, name):
    own = {group: create_topic(brokers, f"{name}.{group}.retry") for group in "ab"}
    settings = {"retry": {"allow_targets": "*.retry"}, f"target:{name}": {"rate": "20/s"}}
    daemon = make_daemon(settings).start()
    cli = Cli(daemon)
    cli("pause", name)
    cli("pause", name, "--group", "a")
    sent = [wrapped(name, group=group, target_topic=own[group]) for group in "ab" * 21]
    produce(brokers, daemon.tiers[0], sent)
    wait_for(lambda: daemon.metric("retryd_pending", source=name) == 42, "all to wait")
    for flags, count in (([name], 42), ([name, "--group", "b"], 21), ([own["a"]], 21)):
        assert len(cli.json("Pending", "pending", "list", "--topic", *flags)) == count
    assert daemon.metric("retryd_released_total") == 0

    assert f"until `retryd resume {name} --group a`" in cli("resume", name).out
    back = read(brokers, own["b"], 21)
    assert time_ms(back[20]) - time_ms(back[0]) >= 750
    assert read(brokers, own["a"]) == []
    assert "is not paused now" in cli("resume", name, "--group", "a").out
    read(brokers, own["a"], 21)


def test_one_targets_overflow_stops_no_other_and_is_delivered_later(brokers, make_daemon, name):
    slow = create_topic(brokers, f"{name}-slow")
    create_topic(brokers, name)
    daemon = make_daemon(SMALL_STORE | {f"target:{slow}": {"rate": "1/h"}}).start()
    sent = [random.Random(n).randbytes(20_000) for n in range(600)]
    produce(brokers, daemon.tiers[0], [*(wrapped(slow, value) for value in sent), wrapped(name)])

    read(brokers, name, 1)
    assert daemon.logged(f"{slow} has used its share of the store")
    assert values(read(brokers, slow, 1)) == sent[:1]
    wait_for(lambda: daemon.metric("retryd_pending", topic=slow) == 599, "all to be counted")

    daemon.configure({f"target:{slow}": {"rate": "100000/s"}})
    daemon.process.send_signal(signal.SIGHUP)
    assert values(read(brokers, slow, len(sent), 180)) == sent
    wait_for(lambda: daemon.metric("retryd_pending") == 0, "the store to empty")


def test_a_rate_is_never_exceeded(brokers, make_daemon, name):
    create_topic(brokers, name)
    daemon = make_daemon({f"target:{name}": {"rate": "50/s"}}).start()
    produce(brokers, daemon.tiers[0], [wrapped(name, b"%d" % n) for n in range(101)])
    back = read(brokers, name, 101)
    assert list(map(int, values(back))) == list(range(101))
    # The first is stamped a moment after its turn, and a late timer may make up one interval.
    assert time_ms(back[100]) - time_ms(back[0]) >= 1500


def test_retention_is_raised_to_outlast_a_long_pause(brokers, make_daemon, name):
    day_ms = 24 * HOUR_MS
    daemon = make_daemon({"retry": {"sweep_interval": "100ms"}})
    tier = create_topic(brokers, daemon.tiers[0], config={"message.timestamp.type": "CreateTime"})
    assert daemon.start().request("PUT", f"/api/v1/pauses/{name}")[0] == 200
    assert int(settings_of(brokers, tier)["retention.ms"]) == 14 * day_ms

    week_ago_ms = int(time.time() * 1000) - 7 * day_ms - HOUR_MS
    # A retry would be copied forward instead.
    produce(brokers, tier, [wrapped(name, schedule_id="id") | {"timestamp": week_ago_ms}])
    wait_for(lambda: int(settings_of(brokers, tier)["retention.ms"]) == 21 * day_ms, "a week more")
