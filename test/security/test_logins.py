"""Each way to log in that the manual shows, with right and with wrong credentials."""

import subprocess
import time
from pathlib import Path

import confluent_kafka
import pytest

from security import manual
from support.records import create_topic, produce, read
from support.waiting import wait_for

SCRAM_NEEDS = "librdkafka 2.6.1"
REPEAT_S = 30


@pytest.fixture
def current_librdkafka(tmp_path, monkeypatch):
    """Runs retryd on the release that comes with the tests' own Kafka client."""
    bundled = Path(confluent_kafka.__file__).parents[1] / "confluent_kafka.libs"
    (tmp_path / "librdkafka.so.1").symlink_to(next(bundled.glob("librdkafka*")))
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{tmp_path}:{bundled}")


def complaints(daemon):
    return [entry["message"] for entry in daemon.logged() if entry["level"] in ("warn", "error")]


def check_no_secret(daemon, *others):
    for secret in (manual.KEY_PASSWORD, manual.SASL_PASSWORD[:4], *others):
        assert secret not in daemon.log_text()


def check_round_trip(make_daemon, brokers, name, kafka, principal="User:retryd"):
    manual.grant(brokers, name, manual.rights("Required") + manual.rights("Optional"), principal)
    target = create_topic(brokers, f"{name}_out")
    daemon = make_daemon({"kafka": kafka, "log": {"level": "debug"}}).start()
    headers = {"retryd-target": target, "retryd-delays": "100ms"}
    produce(brokers, daemon.tiers[0], [{"value": b"card 4111", "headers": headers}])

    assert [record.value() for record in read(brokers, target, 1)] == [b"card 4111"]
    daemon.stop()
    check_no_secret(daemon, "card 4111")
    return daemon


@pytest.mark.parametrize(
    ("heading", "principal"),
    [("TLS", "User:ANONYMOUS"), ("Mutual TLS", "User:CN=retryd"), ("SASL/PLAIN", "User:retryd")],
)
def test_the_manuals_login_delivers(make_daemon, brokers, name, login, heading, principal):
    check_round_trip(make_daemon, brokers, name, login(heading), principal)


@pytest.mark.usefixtures("current_librdkafka")
@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_scram_delivers_on_a_current_librdkafka(make_daemon, brokers, name, login, mechanism):
    kafka = login("SCRAM") | {"sasl.mechanism": mechanism}
    assert not check_round_trip(make_daemon, brokers, name, kafka).logged(SCRAM_NEEDS)


def test_scram_works_or_the_old_librdkafka_is_named_first(make_daemon, brokers, name, login):
    manual.grant(brokers, name, manual.rights("Required") + manual.rights("Optional"))
    daemon = make_daemon({"kafka": login("SCRAM")}).start(ready=False)
    wait_for(lambda: daemon.is_ready() or daemon.logged("authentication"), "the broker's answer")
    if not daemon.is_ready():
        assert SCRAM_NEEDS in complaints(daemon)[0]


@pytest.mark.parametrize(
    ("heading", "changes", "cause"),
    [
        ("SASL/PLAIN", {"sasl.password": "wr0ng-51aa"}, "Invalid username or password"),
        ("TLS", {"ssl.ca.location": "{}/stranger.pem"}, "certificate verify failed"),
        (
            "Mutual TLS",
            {"ssl.certificate.location": "{}/stranger.pem", "ssl.key.location": "{}/stranger.key"},
            "certificate",
        ),
    ],
    ids=["password", "authority", "client certificate"],
)
def test_wrong_credentials_give_one_clear_line(
    make_daemon, login, certificates, heading, changes, cause
):
    kafka = login(heading) | {key: value.format(certificates) for key, value in changes.items()}
    started = time.monotonic()
    daemon = make_daemon({"kafka": kafka, "log": {"level": "debug"}}).start(ready=False)
    wait_for(lambda: len(daemon.logged(cause)) >= 3, "several refusals")
    assert daemon.request("GET", "/readyz")[0] == 503
    daemon.stop()

    lines = complaints(daemon)
    assert 1 <= len(lines) <= 1 + (time.monotonic() - started) // REPEAT_S, lines
    assert all(cause in line for line in lines)
    check_no_secret(daemon, "wr0ng")


@pytest.mark.parametrize(
    ("heading", "key", "value", "named"),
    [
        ("Mutual TLS", "ssl.key.password", "wr0ng-51aa", "ssl.key"),
        ("Mutual TLS", "ssl.ca.location", "/no/such/ca.pem", "ssl.ca.location"),
        ("SASL/PLAIN", "sasl.mechanism", "OAUTHBEARER", "sasl.oauthbearer.method"),
    ],
)
def test_an_unusable_login_is_a_configuration_error(make_daemon, login, heading, key, value, named):
    daemon = make_daemon({"kafka": login(heading) | {key: value}})
    for command in ("check", "run"):
        result = subprocess.run(
            [daemon.binary, command, "-c", daemon.ini], capture_output=True, text=True, timeout=60
        )
        assert result.returncode == 2
        assert len(result.stderr.splitlines()) == 1
        assert named in result.stderr
        assert "wr0ng" not in result.stderr + result.stdout


def test_a_secret_can_come_from_the_environment(make_daemon, brokers, name, login, monkeypatch):
    kafka = login("SASL/PLAIN")
    monkeypatch.setenv("RETRYD_KAFKA_SASL_PASSWORD", kafka.pop("sasl.password"))
    daemon = check_round_trip(make_daemon, brokers, name, kafka)

    shown = subprocess.check_output([daemon.binary, "check", "-c", daemon.ini], text=True)
    assert "sasl.password = ***" in shown
    assert manual.SASL_PASSWORD[:4] not in shown
    assert daemon.store.stat().st_mode & 0o077 == 0
