"""The alert rules, the dashboard and their manual, against a real Prometheus scraping retryd."""

import json
import re
import subprocess
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
import yaml

from ship.manual import example, run
from support.broker import ROOT, free_port, is_listening
from support.records import create_topic, produce
from support.retries import gated
from support.waiting import wait_for

TOOLS = ROOT / "build/ship/prometheus/usr/bin"
RULES = ROOT / "conf/prometheus/alerts.yml"
RULE_TESTS = Path(__file__).with_name("alerts_test.yml")
ALERTS = yaml.safe_load(RULES.read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((ROOT / "conf/grafana/dashboard.json").read_text())
MANUAL = (ROOT / "docs/monitoring.md").read_text()


def test_each_alert_fires_when_it_should_and_only_then():
    assert "SUCCESS" in run(TOOLS / "promtool", "test", "rules", RULE_TESTS)
    tests = yaml.safe_load(RULE_TESTS.read_text())["tests"]
    cases = {(c["alertname"], bool(c["exp_alerts"])) for t in tests for c in t["alert_rule_test"]}
    assert cases == {(alert["alert"], fires) for alert in ALERTS for fires in (True, False)}


def test_each_alert_has_its_runbook_entry():
    entries = re.findall(r"^### (\w+)$", MANUAL, re.MULTILINE)
    assert entries == [alert["alert"] for alert in ALERTS]
    for alert in ALERTS:
        assert alert["annotations"]["runbook"] == f"docs/monitoring.md#{alert['alert'].lower()}"


@pytest.fixture
def prometheus(daemon, tmp_path):
    """Asks a Prometheus that is configured as the manual says, but scrapes faster."""
    config = tmp_path / "prometheus.yml"
    config.write_text(
        "global: {scrape_interval: 1s, evaluation_interval: 1s}\n"
        + example("monitoring.md", "Monitoring")
        .replace("/usr/share/retryd/alerts.yml", str(RULES))
        .replace("127.0.0.1:8480", daemon.url.removeprefix("http://"))
    )
    port = free_port()
    flags = [
        f"--config.file={config}",
        f"--storage.tsdb.path={tmp_path}/data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]

    def ask(route, **query):
        url = f"http://127.0.0.1:{port}/api/v1/{route}?{urllib.parse.urlencode(query)}"
        try:
            with urllib.request.urlopen(url, timeout=60) as response:
                return json.load(response)["data"]
        except urllib.error.HTTPError as error:
            assert error.code == 503, error.read()  # noqa: PT017 It is still starting.
            return {"result": []}

    with subprocess.Popen([TOOLS / "prometheus", *flags]) as process:
        try:
            wait_for(lambda: is_listening(port), "Prometheus")
            wait_for(lambda: ask("query", query="retryd_ready")["result"], "the first scrape")
            yield ask
        finally:
            process.kill()


def cause_some_of_everything(daemon, brokers, name):
    def retry(target, delay):
        return {"value": b"v", "headers": {"retryd-target": target, "retryd-delays": delay}}

    create_topic(brokers, name)
    create_topic(brokers, f"{name}.held")
    assert daemon.request("PUT", f"/api/v1/pauses/{name}.held")[0] == 200
    delays = ["1h", *(f"{seconds}s" for seconds in range(1, 60))]
    records = [retry(name, delay) for delay in delays]
    produce(brokers, daemon.tiers[0], [*records, retry(f"{name}.held", "1ms"), retry("__no", "1s")])
    produce(brokers, daemon.tiers[0], [gated(name, dependency='a "b"\n\\', delay_ms=600_000)])
    for metric in (
        "retryd_outages",
        "retryd_released_total",
        "retryd_dead_total",
        "retryd_target_paused",
    ):
        wait_for(lambda metric=metric: daemon.metric(metric), metric)


def test_the_manual_the_rules_and_the_dashboard_fit_the_real_metrics(
    daemon, prometheus, brokers, name
):
    cause_some_of_everything(daemon, brokers, name)
    metrics = daemon.request("GET", "/metrics")[1].decode()
    assert run(TOOLS / "promtool", "check", "metrics", input=metrics) == ""

    def labels_of(metric):
        sample = re.search(rf"^{metric}(?:_count)?(?:\{{(.*)\}})? ", metrics, re.MULTILINE)
        return ", ".join(re.findall(r'(\w+)="', sample[1] or ""))

    types = dict(re.findall(r"^# TYPE (\w+) (\w+)$", metrics, re.MULTILINE))
    rows = re.findall(r"^\| `(\w+)` \| (\w+) \| ([\w, ]*?) ?\|", MANUAL, re.MULTILINE)
    assert set(rows) == {(metric, kind, labels_of(metric)) for metric, kind in types.items()}
    assert set(re.findall(r"retryd_\w+", RULES.read_text() + MANUAL)) <= set(types)

    def values(query):
        for variable, value in {"$job": "retryd", "$topic": ".*", "$__rate_interval": "1m"}.items():
            query = query.replace(variable, value)
        found = prometheus("query", query=query)["result"]
        return [float(series["value"][1]) for series in found if series["value"][1] != "NaN"]

    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            wait_for(lambda target=target: values(target["expr"]), target["expr"])
    stats = {
        p["title"]: p["targets"][0]["expr"] for p in DASHBOARD["panels"] if p["type"] == "stat"
    }
    for title in ("Ready instances", "Dead letters", "Paused targets"):
        wait_for(lambda title=title: values(stats[title]) == [1], f"{title} to show 1")
    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        match = {"match[]": selector.replace("$job", "retryd")}
        assert {"job": "retryd", "topic": name}[label] in prometheus(
            f"label/{label}/values", **match
        )

    def firing():
        rules = prometheus("rules")["groups"][0]["rules"]
        assert [rule["lastError"] for rule in rules if rule["health"] == "err"] == []
        return {rule["name"] for rule in rules if rule["state"] == "firing"}

    assert wait_for(firing, "an alert") == {"RetrydNewDeadLetters"}
