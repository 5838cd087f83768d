"""`retryd doctor` on a real broker that asks for passwords, TLS and rights."""

import re
import shlex

import pytest

from ship.doctor import Doctor
from support.daemon import Daemon
from support.records import create_topic, read
from support.secured import PASSWORD, SecuredBroker


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    broker = SecuredBroker(tmp_path_factory.mktemp("secured"))
    try:
        yield broker.start()
    finally:
        broker.kill()


@pytest.fixture
def make(make_daemon, name):
    retry = {"topics": f"{name}-act", "allow_targets": f"{name}*"}
    return lambda kafka: make_daemon(
        {"kafka": kafka, "retry": retry, "store": {"max_size": "8MiB"}}
    )


def apply(secured, finding):
    """Grants what a finding's kafka-acls.sh command would."""
    words = shlex.split(finding["mend"])
    assert words[words.index("--allow-principal") + 1] == "User:retryd"
    operations = [words[i + 1] for i, word in enumerate(words) if word == "--operation"]
    secured.grant(words[-2].removeprefix("--"), words[-1], *operations)


def test_a_cluster_that_has_never_had_a_group_passes(secured, make):
    """The first test, so that the broker is new."""
    assert not Doctor(make({"bootstrap.servers": secured.address})).all("fail")


def test_a_wrong_password_is_named_and_not_shown(secured, make):
    doctor = Doctor(make(secured.login(password="wrong-horse-battery")))
    assert "sasl.password" in doctor.one("fail", "credentials", "refuses the login")["mend"]
    assert "horse" not in doctor.text


def test_scram_works_or_the_old_library_is_blamed(secured, make):
    doctor = Doctor(make(secured.login("SCRAM-SHA-256")))
    (library,) = (finding for finding in doctor.findings if finding["check"] == "library")
    version = tuple(map(int, re.search(r"(\d+)\.(\d+)\.(\d+)$", library["message"]).groups()))
    if version < (2, 6, 1):
        doctor.one("fail", "library", "SCRAM against Kafka 4 needs librdkafka 2.6.1")
        doctor.one("fail", "credentials")
    else:
        doctor.one("ok", "credentials")
    assert PASSWORD not in doctor.text


@pytest.mark.parametrize("listener", ["SASL", "TLS"])
def test_plain_text_on_a_secured_port_points_to_the_protocol(secured, make, listener):
    doctor = Doctor(make({"bootstrap.servers": secured.at[listener]}), timeout="5s")
    assert "security.protocol" in doctor.one("fail", "brokers", "hangs up")["mend"]


def test_an_unknown_authority_is_named_and_the_right_one_mends_it(secured, make):
    daemon = make({"bootstrap.servers": secured.at["TLS"], "security.protocol": "ssl"})
    finding = Doctor(daemon).one("fail", "credentials", "certificate verify failed")
    assert "ssl.ca.location" in finding["mend"]
    daemon.configure({"kafka": {"ssl.ca.location": secured.certificate}})
    assert not Doctor(daemon).all("fail")


def test_a_login_that_is_never_used_is_pointed_out(secured, make):
    kafka = secured.login() | {"bootstrap.servers": secured.address}
    Doctor(make(kafka | {"security.protocol": "plaintext"})).one("warn", "credentials")


def test_an_advertised_address_that_leads_nowhere_is_named(secured, make):
    doctor = Doctor(make({"bootstrap.servers": secured.at["ASTRAY"]}), timeout="5s")
    assert "advertised.listeners" in doctor.one("fail", "brokers", "that it advertises")["mend"]


def test_each_missing_right_is_named_and_granting_those_is_enough(secured, make, name, tmp_path):
    own = [f"{name}-{each}" for each in ("act", "dlq", "state", "state-progress", "state-fleet")]
    owner = Daemon(tmp_path / "owner", secured.address, name, {"retry": {"topics": own[0]}})
    owner.start().stop()
    create_topic(secured.address, name)
    create_topic(
        secured.address, f"{name}-doctor", config={"message.timestamp.type": "LogAppendTime"}
    )
    daemon = make(secured.login())

    doctor = Doctor(daemon)
    assert len(doctor.all("fail", "rights", "no right on it at all")) == len(own)
    apply(secured, doctor.one("fail", "rights", "cannot join"))

    for topic in [*own, name]:
        secured.grant("topic", topic, "Describe")
    doctor = Doctor(daemon)
    doctor.one("warn", "rights", f"{name}: the settings cannot be read")
    apply(secured, doctor.one("warn", "rights", f"no Delete right on topic {name}-dlq"))
    for topic in own:
        apply(secured, doctor.one("fail", "rights", f"no Read right on topic {topic},"))
        apply(secured, doctor.one("warn", "rights", f"no DescribeConfigs right on topic {topic},"))

    doctor = Doctor(daemon)
    for topic in own:
        apply(secured, doctor.one("fail", "rights", f"no Write right on topic {topic},"))
    doctor.one("warn", "round-trip", "cannot create its topic")

    secured.grant("topic", f"{name}-doctor", "Read", "Write", "DescribeConfigs")
    secured.grant("topic", name, "Write", "DescribeConfigs")
    doctor = Doctor(daemon.start())
    assert not doctor.all("fail") + doctor.all("warn")
    doctor.one("ok", "round-trip")
    assert [len(read(secured.address, topic)) for topic in [*own[:2], name]] == [1, 0, 0]
    assert {record.key() for record in read(secured.address, own[2])} == {b"pause/."}  # The clock.


def test_a_missing_topic_that_may_not_be_created_fails(secured, make, name):
    secured.grant("topic", f"{name}-act", "Describe", "DescribeConfigs")
    finding = Doctor(make(secured.login())).one("fail", "topics", "cannot create it")
    assert "authorization failed" in finding["message"]
