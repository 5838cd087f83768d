"""The page through a leader change and a restart of three real brokers: `make test-leaders`."""

import random
import re

import pytest
from playwright.sync_api import expect

from dashboard.stage import Stage, button, confirm, visit
from faults.cluster import Cluster
from faults.hosts import Loopback
from support.api import Api
from support.daemon import Daemon
from support.records import header
from support.waiting import wait_for

COUNT = 1000


@pytest.fixture
def cluster(tmp_path):
    cluster = Cluster(tmp_path, Loopback)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.kill()


@pytest.fixture
def stage(cluster, name, tmp_path, open_page):
    daemon = Daemon(
        tmp_path / "retryd", cluster.brokers, name, {"kafka": {"session.timeout.ms": 20_000}}
    )
    try:
        cluster.create(f"{name}-orders", 3)
        yield Stage(cluster.brokers, daemon.start(), f"{name}-orders")
        open_page.close()
        daemon.stop()
    finally:
        daemon.kill()


def test_a_replay_goes_on_when_leaders_change_and_no_former_member_shows(stage, cluster, open_page):
    api, letters = Api(stage.daemon), [stage.dead(f"k{n}") for n in range(COUNT)]
    stage.add(letters)
    page = open_page(stage, "dead", failing="503")
    button(page, "Replay all").click()
    page.get_by_label("Rate").fill("20")
    confirm(page, "Replay 1,000 dead letters")
    visit(page, "Jobs")
    [job] = api.get("/jobs")["items"]

    def wait_for_more():
        done = api.job(job)["done"]
        wait_for(lambda: api.job(job)["done"] > done + 20, "the job to go on", 300)
        assert api.job(job)["state"] == "running"

    wait_for_more()
    cluster.move_leaders(random.Random(1))
    wait_for_more()
    state = f"{stage.daemon.prefix}-state"
    leader = cluster.admin.list_topics(state, timeout=60).topics[state].partitions[0].leader
    cluster.nodes[leader - 1].kill()
    wait_for_more()

    ended = api.finish(job)
    assert (ended["done"], ended["skipped"], ended["failed"]) == (COUNT, 0, 0)
    expect(page.locator(".job")).to_contain_text(re.compile("Done.*1,000 of 1,000"))
    delivered = [header(record, "retryd-id") for record in stage.delivered(COUNT)]
    assert sorted(delivered) == sorted(each.id for each in letters)

    # Its session ends while the brokers are away, so it joins anew while they still have the old.
    [former] = api.get("/instances")["items"]
    cluster.kill()
    wait_for(lambda: stage.daemon.logged("session timed out"), "its session to end", 300)
    for node in cluster.nodes:
        node.start()
    seen = []

    def is_back():
        seen.append(api.get("/instances"))
        assert len(seen[-1]["items"]) <= 1
        return any(each["partitions"] and each["id"] != former["id"] for each in seen[-1]["items"])

    wait_for(is_back, "it to have partitions again", 300)
    assert any(answer["is_rebalancing"] for answer in seen)
    assert not any("Local:" in (answer["problem"] or "") for answer in seen)
