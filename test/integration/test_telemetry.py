"""Logs and metrics."""

import base64
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
from retry_pb2 import Failure

from support.records import create_topic, header, produce, read, state_of
from support.retries import HOUR_MS, dead_letters, forwarded, plain, wrapped
from support.waiting import wait_for

TRACE = b"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def test_every_line_about_a_record_has_its_id_and_request_id(brokers, make_daemon, name):
    daemon = make_daemon({"retry": {"request_id_header": "correlation-id"}}).start()
    create_topic(brokers, name)
    records = [
        wrapped(name, id="given", request_id="from-client"),
        wrapped(name, id="header", headers=[("traceparent", TRACE), ("Correlation-ID", b"c-1")]),
        wrapped(name, id="trace", headers=[("traceparent", TRACE), ("x-request-id", b"unused")]),
        wrapped("__refused", id="dead", request_id="r-dead"),
    ]
    produce(brokers, daemon.tiers[0], records)
    wanted = {"given": "from-client", "header": "c-1", "trace": TRACE.decode()}
    back = read(brokers, name, 3)
    assert {header(record, "retryd-id"): state_of(record).request_id for record in back} == wanted

    daemon.stop()
    lines = [(e["id"], e["request_id"], e["message"]) for e in daemon.logged() if "id" in e]
    assert sorted(lines) == sorted(
        [(*pair, message) for pair in wanted.items() for message in ("received", "released")]
        + [
            (
                "dead",
                "r-dead",
                "dead letter, REFUSED: the target __refused is an internal topic of Kafka",
            )
        ]
    )


def test_payloads_and_secrets_stay_out_of_the_most_detailed_log(brokers, make_daemon, name):
    secret = "s3cr3t-4111111111111111"
    settings = {
        "log": {"level": "debug"},
        "kafka": {"sasl.password": secret},
        "retry": {"missing_target_grace": "0"},
    }
    daemon = make_daemon(settings).start()
    create_topic(brokers, name)
    data = secret.encode()
    private = {"value": data, "key": data, "headers": [("authorization", data)]}
    failures = [Failure(type="Invalid", message=secret)]
    records = [
        plain(name, delays="0", error=secret, **private),
        plain(name, state=secret, **private),
        wrapped(f"{name}-missing", failures=failures, **private),
        wrapped("__refused", failures=failures, **private),
        private,
    ]
    produce(brokers, daemon.tiers[0], records)
    produce(brokers, daemon.tiers[0], [forwarded(read(brokers, name, 1)[0], error=secret)])
    dead_letters(brokers, daemon, 5)

    shown = daemon.request("GET", "/metrics")[1].decode()
    daemon.stop()
    assert len([entry for entry in daemon.logged("dead letter") if "id" in entry]) == 5
    shown += daemon.log_text()
    assert secret not in shown
    assert base64.b64encode(data).decode()[:20] not in shown


def test_on_a_terminal_the_log_is_text_that_a_record_cannot_steer(brokers, make_daemon, name):
    daemon = make_daemon()
    screen, terminal = pty.openpty()
    daemon.process = subprocess.Popen([daemon.binary, "run", "-c", daemon.ini], stderr=terminal)
    os.close(terminal)
    (daemon.folder / "retryd.log").touch()
    wait_for(daemon.is_ready, "retryd to be ready")
    create_topic(brokers, name)
    produce(brokers, daemon.tiers[0], [wrapped(name, id="a\x1b[2J\x9b\nforged", request_id="r-1")])
    read(brokers, name, 1)

    with open(screen, encoding="utf-8") as lines:
        line = next(line for line in lines if "received" in line)
        daemon.stop()
    assert line.split()[1:3] == ["info", "received"]
    assert 'forged" request_id="r-1"' in line
    assert line.removesuffix("\n").isprintable()


def test_metrics_count_by_topic_and_group(brokers, daemon, name):
    create_topic(brokers, name)
    records = [wrapped(name, group="billing", delay_ms=d) for d in (0, 0, 0, HOUR_MS, HOUR_MS)]
    records += [wrapped(name, group="audit"), wrapped(name, group="audit", delay_ms=999 * HOUR_MS)]
    produce(brokers, daemon.tiers[0], records)

    def counts(group):
        names = "received_total released_total pending dead_total release_lateness_seconds_count"
        return [daemon.metric(f"retryd_{n}", topic=name, group=group) for n in names.split()]

    wait_for(lambda: counts("billing") == [5, 3, 2, 0, 3], "billing's counts")
    wait_for(lambda: counts("audit") == [2, 1, 0, 1, 1], "audit's counts")
    assert daemon.metric("retryd_release_lateness_seconds_bucket", le="+Inf") == 4
    assert (
        b"# TYPE retryd_release_lateness_seconds histogram" in daemon.request("GET", "/metrics")[1]
    )


def test_the_memory_metric_is_what_the_kernel_reports(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    resident = int(re.search(r"VmRSS:\s*(\d+) kB", status)[1]) * 1024
    assert daemon.metric("process_resident_memory_bytes") == pytest.approx(resident, rel=0.3)


def test_labels_are_escaped_and_their_number_is_capped(brokers, daemon, name):
    groups = ['a"b\\c\nd', *(f"group-{n}" for n in range(700))]
    produce(brokers, daemon.tiers[0], [wrapped(name, group=g, delay_ms=HOUR_MS) for g in groups])
    wait_for(lambda: daemon.metric("retryd_pending") == 701, "all to be counted")

    assert daemon.metric("retryd_pending", group='a\\"b\\\\c\\nd') == 1
    assert daemon.metric("retryd_pending", topic="_other", group="_other") == 201
    lines = daemon.request("GET", "/metrics")[1].splitlines()
    assert sum(line.startswith(b"retryd_pending{") for line in lines) == 501
