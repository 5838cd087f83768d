"""`retryd check`, reloading, and the examples in the reference."""

import os
import re
import signal
import socket
import subprocess

import pytest

from support.broker import ROOT
from support.daemon import BINARY
from support.records import create_topic, produce, read
from support.retries import wrapped
from support.waiting import wait_for

REFERENCE = (ROOT / "docs/configuration.md").read_text()
MINIMAL = "[kafka]\nbootstrap.servers = localhost:9092\n"


@pytest.fixture
def retryd(tmp_path):
    """Runs a command on an ini file with this text, or on the environment alone."""

    def run(text, command="check", **environment):
        arguments = [BINARY, command]
        if text is not None:
            (tmp_path / "retryd.ini").write_text(text)
            arguments += ["-c", "retryd.ini"]
        environment = os.environ | environment
        return subprocess.run(
            arguments, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=60
        )

    return run


def test_check_prints_the_settings_in_effect_offline_with_secrets_masked(retryd, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as broker:
        servers = ",".join([f"127.0.0.1:{broker.getsockname()[1]}"] * 40)
        text = f"[kafka]\nbootstrap.servers = {servers}\nsasl.password = hunter2\n"
        result = retryd(text + "[retry]\nprefix = file\n", RETRYD_RETRY_PREFIX="team")
        broker.setblocking(False)
        with pytest.raises(BlockingIOError):
            broker.accept()
    assert result.returncode == 0, result.stderr
    assert {
        f"bootstrap.servers = {servers}",
        "sasl.password = ********",
        "group.id = teamd",
        "dead_letter_topic = team-dlq",
        "max_size = 10GiB",
    } <= set(result.stdout.splitlines())
    assert "hunter2" not in result.stdout + result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["retryd.ini"]


@pytest.mark.parametrize("command", ["check", "run"])
def test_a_mistake_exits_with_2_and_reads_as_in_the_reference(retryd, command):
    result = retryd(MINIMAL + "[retry]\nmax_delay = 15\n", command)
    assert (result.returncode, result.stdout) == (2, "")
    assert re.search(r"^    (retryd\.ini:4: .*)", REFERENCE, re.M)[1] in result.stderr


@pytest.mark.parametrize(
    ("lines", "advice"),
    [
        ("linger.millis = 5", "retryd.ini:3: [kafka] linger.millis: librdkafka"),
        ("linger.ms = soon", "retryd.ini:3: [kafka] linger.ms: "),
        ("sasl.jaas.config = hunter2", "retryd.ini:3: [kafka] sasl.jaas.config: Java"),
        ("topic.acks = 1", "retryd.ini:3: [kafka] topic.acks: cannot be changed"),
        ("security.protocol = SSL\nssl.ca.location = missing.pem", "ssl.ca.location"),
        ("security.protocol = SASL_SSL\nsasl.password = hunter2", "needs a sasl.mechanism"),
        ("fetch.max.bytes = 500000000", "receive.message.max.bytes"),
        (
            "max.request.size = 5\nkey.serializer = a\nssl.truststore.password = hunter2",
            "Remove max.request.size (use [retry] max_record_size), key.serializer, ssl.",
        ),
    ],
)
def test_a_kafka_property_that_cannot_work_is_named(retryd, lines, advice):
    result = retryd(f"{MINIMAL}{lines}\n")
    assert result.returncode == 2
    assert advice in result.stderr
    assert "hunter2" not in result.stderr


def test_what_check_passes_runs(retryd, brokers, make_daemon, name):
    daemon = make_daemon({"kafka": {"message.max.bytes": 5_000_000}})
    assert retryd(daemon.ini.read_text()).returncode == 0
    create_topic(brokers, name)
    produce(brokers, daemon.start().tiers[0], [wrapped(name)])
    read(brokers, name, 1)


def test_a_mechanism_may_be_in_small_letters(retryd):
    login = "sasl.mechanisms = plain\nsasl.username = a\nsasl.password = b\n"
    assert retryd(f"{MINIMAL}security.protocol = sasl_ssl\n{login}").returncode == 0


def test_the_reference_lists_the_fixed_properties_and_only_their_values_pass(retryd):
    table = REFERENCE.split("### Fixed properties")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`.*?`) \| `?(\S+?)`? \|", table, re.M)
    fixed = {name: value for names, value in rows for name in re.findall("`(.*?)`", names)}
    source = (ROOT / "modules/sys/properties.c").read_text()
    assert set(fixed) == set(re.findall(r'^    \{ "([\w.]+)", ', source, re.M))

    repeated = "".join(f"{name} = {value}\n" for name, value in fixed.items() if value != "none")
    assert retryd(MINIMAL + repeated).returncode == 0
    for name in fixed:
        assert f"[kafka] {name}: cannot be changed" in retryd(f"{MINIMAL}{name} = 1\n").stderr


def test_the_sample_and_the_file_in_the_reference_are_valid(retryd):
    (example,) = re.findall(r"```ini\n(.*?)```", REFERENCE, re.S)
    for text in (example, (ROOT / "conf/retryd.ini").read_text()):
        result = retryd(text)
        assert result.returncode == 0, result.stderr


def test_the_variables_in_the_reference_are_a_whole_configuration(retryd):
    rows = re.findall(r"^\| `(RETRYD_\w+)=(.*?)` \| `(\[.*\]) (\S+)` \|", REFERENCE, re.M)
    assert len(rows) == 4
    printed = retryd(None, **{variable: value for variable, value, *_ in rows}).stdout
    sections = {block.split("\n")[0]: block.split("\n") for block in printed.split("\n\n")}
    for _, value, section, key in rows:
        assert f"{key} = {value}" in sections[section]


def test_sighup_with_a_mistake_in_the_file_changes_nothing(brokers, make_daemon, name):
    create_topic(brokers, name, config={"cleanup.policy": "compact"})
    daemon = make_daemon({f"target:{name}": {"allow_compacted": "true"}}).start()
    daemon.configure({f"target:{name}": {"allow_compacted": "false", "rate": "fast"}})
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.logged('"fast" is not a rate'), "the mistake to be logged")
    produce(brokers, daemon.tiers[0], [wrapped(name, key=b"key")])
    read(brokers, name, 1)
