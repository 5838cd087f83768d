"""The process: its threads, its store's lock and version, and how it stops."""

import re
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from support.broker import free_port
from support.daemon import BINARY
from support.records import Reader, create_topic, produce, read
from support.retries import HOUR_MS, values, wrapped
from support.waiting import wait_for


def refusal_of(daemon):
    """Runs a daemon that must fail to start, and returns what it said."""
    daemon.start(ready=False)
    assert daemon.process.wait(timeout=60) == 1
    return daemon.log_text()


def test_help_and_version_need_no_configuration():
    def output(flag):
        return subprocess.run([BINARY, flag], capture_output=True, text=True, check=True).stdout

    assert re.match(r"retryd \d+\.\d+\.\d+", output("--version"))
    assert {"run", "check"} <= set(output("--help").split())


@pytest.mark.parametrize("arguments", [["frobnicate"], ["run", "--frobnicate"]])
def test_wrong_usage_exits_with_2_and_names_the_word(arguments):
    result = subprocess.run([BINARY, *arguments], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout) == (2, "")
    assert "frobnicate" in result.stderr


def test_it_has_no_threads_of_its_own_and_sleeps_while_records_wait(brokers, daemon, name):
    produce(brokers, daemon.tiers[0], [wrapped(name, delay_ms=HOUR_MS)])
    wait_for(lambda: daemon.metric("retryd_pending") == 1, "the record to be stored")
    tasks = Path(f"/proc/{daemon.process.pid}/task")
    loop = tasks / str(daemon.process.pid)

    def other_threads():
        # A short-lived client's threads can end while they are being listed.
        with suppress(FileNotFoundError, ProcessLookupError):
            return [(task / "comm").read_text() for task in tasks.iterdir() if task != loop]

    others = wait_for(other_threads, "a whole list of the threads")
    assert others
    assert all(thread.startswith("rdk:") for thread in others), others

    def usage():
        ticks = (loop / "stat").read_text().rpartition(")")[2].split()[11:13]
        sleeps = re.search(
            r"^voluntary_ctxt_switches:\s*(\d+)", (loop / "status").read_text(), re.M
        )
        return sum(map(int, ticks)), int(sleeps[1]), time.monotonic()

    before = usage()
    time.sleep(3)
    ticks, sleeps, seconds = (new - old for new, old in zip(usage(), before, strict=True))
    assert ticks / seconds < 10  # Of 100 a second.
    assert sleeps / seconds < 50


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_stop_in_mid_flow_drains_so_that_nothing_is_repeated(brokers, make_daemon, name, stop):
    create_topic(brokers, name)
    # A long drain_timeout gives a crowded machine the most time that a drain may take.
    settings = {"retry": {"drain_timeout": "1m"}, f"target:{name}": {"rate": "500/s"}}
    daemon = make_daemon(settings).start()
    produce(brokers, daemon.tiers[0], [wrapped(name, b"%d" % n) for n in range(10_000)])
    with Reader(brokers, name) as reader:
        reader.wait(100)
        daemon.process.send_signal(stop)
        assert daemon.process.wait(timeout=60) == 0, daemon.log_text()[-8000:]
        assert len(reader.everything()) < 10_000

    # With an empty store, the successor has only the last commit to go by.
    successor = make_daemon().start()
    wait_for(lambda: b"9999" in values(read(brokers, name)), "the last record")
    successor.stop()
    assert list(map(int, values(read(brokers, name)))) == list(range(10_000))


def test_without_a_broker_it_is_alive_but_not_ready_and_still_stops(make_daemon):
    daemon = make_daemon({"kafka": {"bootstrap.servers": f"127.0.0.1:{free_port()}"}})
    daemon.start(ready=False)
    wait_for(lambda: daemon.logged("Connection refused"), "the cause to be logged")
    assert daemon.request("GET", "/healthz")[0] == 200
    status, reason = daemon.request("GET", "/readyz")
    assert (status, b"not reached the broker" in reason) == (503, True)
    daemon.stop()


def test_a_second_process_on_the_same_store_is_refused(brokers, daemon, make_daemon, name):
    second = make_daemon({"store": {"path": daemon.store}})
    assert "is in use by another retryd" in refusal_of(second)
    create_topic(brokers, name)
    produce(brokers, daemon.tiers[0], [wrapped(name)])
    read(brokers, name, 1)


def test_a_port_in_use_is_named(daemon, make_daemon):
    address = daemon.settings["http"]["listen"]
    assert address in refusal_of(make_daemon({"http": {"listen": address}}))


def test_the_store_is_private_and_one_from_a_later_version_is_left_alone(daemon):
    daemon.stop()
    assert daemon.store.stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(daemon.store)) as store:
        assert store.execute("PRAGMA user_version").fetchone() == (2,)
        store.execute("PRAGMA user_version = 99")
    before = daemon.store.read_bytes()
    assert "has schema version 99" in refusal_of(daemon)
    assert daemon.store.read_bytes() == before


def test_another_programs_database_is_left_alone(make_daemon):
    daemon = make_daemon()
    with closing(sqlite3.connect(daemon.store)) as store:
        store.execute("CREATE TABLE customers (name)")
    before = daemon.store.read_bytes()
    assert "another program's database" in refusal_of(daemon)
    assert daemon.store.read_bytes() == before


def test_a_store_in_a_missing_folder_is_named(make_daemon, tmp_path):
    path = tmp_path / "missing" / "retryd.db"
    assert f"{path}: No such file" in refusal_of(make_daemon({"store": {"path": path}}))
