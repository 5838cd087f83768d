"""`retryd demo`: what it prints, its controls, and what it leaves behind."""

import json
import os
import re
import signal
import socket
import subprocess

import pytest

from support.api import Api
from support.broker import free_port
from support.daemon import BINARY, Daemon
from support.records import header, read
from support.waiting import wait_for

TIMEOUT_S = 180
DEAD_LETTERS_MAX = 5000


class Demo(Daemon):
    def launch(self, *flags):
        self.api = Api(self)
        self.temporary = self.folder / "tmp"
        self.temporary.mkdir()
        command = [BINARY, "demo", "--listen", self.url.removeprefix("http://"), *flags]
        environment = os.environ | {"TMPDIR": str(self.temporary), "G_SLICE": "always-malloc"}
        with (self.folder / "out").open("w") as out, (self.folder / "retryd.log").open("w") as log:
            self.process = subprocess.Popen(command, stdout=out, stderr=log, env=environment)
        return self

    def output(self):
        return (self.folder / "out").read_text()

    def until(self, condition, what):
        def check():
            assert self.process.poll() is None, self.log_text()
            return condition()

        return wait_for(check, what, TIMEOUT_S)

    def printed(self, pattern):
        return self.until(lambda: re.search(pattern, self.output()), pattern)

    def control(self, **changes):
        return self.api.call("PATCH", "/demo", changes)

    def totals(self):
        return self.api.get("/status")["totals"]

    def is_settled(self):
        """Whether every order is either saved or a dead letter."""
        counts, totals = self.api.get("/demo"), self.totals()
        return counts["succeeded"] + totals["dead_letters"] == counts["produced"]


@pytest.fixture
def launch(tmp_path):
    demos = []

    def start(*flags):
        demos.append(Demo(tmp_path / f"demo{len(demos)}", "", "retry").launch(*flags))
        return demos[-1]

    yield start
    for demo in demos:
        demo.kill()
        print(demo.output()[-4000:], demo.log_text()[-4000:])


@pytest.fixture
def demo(launch):
    """Ready, on the built-in broker. It must stop cleanly, in silence, and leave no file."""
    started = launch()
    started.until(started.is_ready, "the demo to be ready")
    yield started
    started.stop()
    assert not started.log_text()
    assert not list(started.temporary.iterdir())


def test_it_tells_of_retries_successes_and_dead_letters_which_can_all_be_replayed(demo):
    assert demo.output().startswith(f"Dashboard: {demo.url}/\n")
    assert "tiered policy, 300 times faster than real" in demo.output()
    demo.printed(r"saved +order \d+, try [2-5]\n")
    demo.printed(r"dead +order 1001, try 5: \w+, no retries left\n")
    assert re.findall(r"order 1001, .*again in (.*)", demo.output()) == ["1m", "5m", "30m", "1h"]
    demo.printed(r"total +\d+ orders: \d+ saved, \d+ waiting, [1-9]\d* in the dead-letter queue")
    demo.until(lambda: demo.api.get("/dead", key="order-1001")["items"], "its dead letter")
    assert all(tier["released"] for tier in demo.api.get("/status")["tiers"])
    causes = demo.api.get("/dead/groups")["items"]
    assert {cause["reason"] for cause in causes} == {"EXHAUSTED", "NOT_RETRYABLE"}

    demo.control(failure_percent=0, traffic_per_s=0)
    demo.until(demo.is_settled, "the retries to end")
    demo.api.start_job("replay", all=True)
    demo.until(lambda: not demo.totals()["dead_letters"] and demo.is_settled(), "all to be saved")


def test_a_misspelt_order_dies_again_until_it_is_edited(demo):
    def letters():
        return demo.api.get("/dead", key="order-1003")["items"]

    def replay():
        demo.api.start_job("replay", filter={"key": "order-1003"})

    demo.until(letters, "the misspelt order")
    demo.control(traffic_per_s=0, failure_percent=1)
    replay()
    demo.until(lambda: [letter["replays"] for letter in letters()] == [1], "it to die again")

    ref = letters()[0]["ref"]
    value = demo.api.get("/dead/record", ref=ref)["original"]["value"]["text"]
    assert json.loads(value)["currency"] == "EURO"
    demo.api.call("PATCH", "/dead/record", {"value": value.replace("EURO", "EUR")}, ref=ref)
    replay()
    demo.until(lambda: not letters() and demo.is_settled(), "it to be saved")


def test_the_exponential_policy_rides_out_a_database_outage_on_the_groups_own_topic(launch):
    demo = launch()
    demo.printed("Dashboard")
    shown = demo.control(policy="exponential", failure_percent=0, database_down=True)
    assert (shown["policy"], shown["time_factor"]) == ("exponential", 5)
    demo.printed(r"try 5: DatabaseUnavailable, again in 8s\n")
    demo.control(database_down=False, traffic_per_s=0)
    demo.printed(r"saved +order \d+, try [6-9]\n")
    demo.printed(r"outage +billing backs off: .*; shipping says Unavailable: [1-9].*, 0 dead\n")
    demo.until(lambda: not demo.api.get("/pending", group="shipping")["items"], "shipping")
    backoff, unavailable = demo.api.get("/demo")["outage"]
    assert backoff["failed_calls"] > unavailable["failed_calls"]

    status = demo.api.get("/status")
    assert "orders.billing.retry" in [target["topic"] for target in status["targets"]]
    assert [tier["topic"] for tier in status["tiers"] if tier["received"]] == ["retry-act-00h01m"]
    demo.process.send_signal(signal.SIGHUP)
    assert demo.process.wait(TIMEOUT_S) == 0
    assert not list(demo.temporary.iterdir())


def test_dead_letters_stay_bounded_when_everything_fails(demo):
    demo.control(failure_percent=100, traffic_per_s=500)
    demo.until(lambda: demo.api.get("/demo")["produced"] > DEAD_LETTERS_MAX * 1.2, "traffic")
    demo.control(traffic_per_s=0)
    demo.until(lambda: demo.totals()["dead"] > DEAD_LETTERS_MAX * 1.1, "the orders to die")
    demo.until(lambda: demo.totals()["dead_letters"] < DEAD_LETTERS_MAX, "the oldest to go")

    assert demo.totals()["dead_letters"] >= DEAD_LETTERS_MAX / 2 - 500
    demo.until(lambda: not demo.api.get("/dead", key="order-1003")["items"], "the first to go")
    assert len(demo.output().splitlines()) < 1000


def test_a_bad_change_is_refused_whole_and_names_its_cause(demo):
    for bad, words in [
        ({"failure_percent": 101}, "between 0 and 100"),
        ({"failure_percent": "50"}, "failure_percent"),
        ({"traffic_per_s": -1}, "between 0 and 500"),
        ({"traffic_per_s": 2**32 + 5}, "between 0 and 500"),
        ({"policy": "linear"}, "exponential"),
        ({"time_factor": 1}, "time_factor"),
    ]:
        answer = demo.api.call("PATCH", "/demo", {"database_down": True} | bad, expect=400)
        assert words in answer["error"]
    unchanged = {"failure_percent": 30, "traffic_per_s": 10, "database_down": False}
    assert unchanged.items() <= demo.api.get("/demo").items()


def test_it_runs_on_a_real_broker_under_its_own_prefix(brokers, name, launch):
    demo = launch("--brokers", brokers, "--prefix", name)
    demo.printed(r"saved +order \d+, try 2\n")

    retry = read(brokers, f"{name}-orders.{name}-billing.retry", 1)[0]
    assert header(retry, "retryd-group") == f"{name}-billing"
    assert header(read(brokers, f"{name}-dlq", 1)[0], "retryd-topic") == f"{name}-orders"
    demo.stop()
    assert not list(demo.temporary.iterdir())


def test_a_failed_start_names_its_cause_and_leaves_nothing(launch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy, away = (f"127.0.0.1:{port}" for port in (taken.getsockname()[1], free_port()))
        cases = [
            (launch("--listen", busy), 1, busy),
            (launch("--brokers", away), 1, f"cannot create the topic retryd-demo-orders on {away}"),
            (launch("--listen", f"0.0.0.0:{free_port()}"), 2, "token_file"),
            (launch("--prefix", "no spaces"), 2, "--prefix"),
            (launch("--prefix", "p" * 200), 1, "249"),
        ]
        for demo, status, words in cases:
            assert demo.process.wait(TIMEOUT_S) == status
            assert words in demo.log_text()
            assert not demo.output()
            assert not list(demo.temporary.iterdir())


def test_the_controls_do_not_exist_under_run(daemon):
    assert daemon.request("GET", "/api/v1/demo")[0] == 404
