"""SCRAM, OIDC and MSK's IAM on a real broker, which ends each session with its token."""

import os
import shutil
import time
from pathlib import Path

import pytest

from ship.artefacts import ARCHIVE, IMAGE_ENV, IMAGE_USER, PACKAGE
from ship.doctor import Doctor
from ship.issuer import SECRET
from ship.manual import run
from support.broker import ROOT, SHORT_LIVED
from support.daemon import BINARY, Daemon
from support.records import create_topic, produce, read
from support.secured import PASSWORD, SecuredBroker
from support.waiting import wait_for

SESSION_S = 10


@pytest.fixture(scope="module")
def broker(running_issuer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kafka")
    compiler = ["javac", "-Xlint:all,-path", "-Werror", "-proc:none", "-d", folder / "plugins"]
    run(*compiler, "-cp", ROOT / "build/kafka/libs/*", Path(__file__).with_name("MskVerifier.java"))
    oauth, jwks = "org.apache.kafka.common.security.oauthbearer", running_issuer.jwks.as_uri()
    settings = {
        "super.users": "User:ANONYMOUS;User:retryd",
        "connections.max.reauth.ms": SESSION_S * 1000,
        "sasl.oauthbearer.jwks.endpoint.url": jwks,
        "sasl.oauthbearer.expected.audience": "kafka",
        "sasl.oauthbearer.clock.skew.seconds": 0,
    }
    checks = {"oidc": f"{oauth}.OAuthBearerValidatorCallbackHandler", "iam": "MskVerifier"}
    for listener, check in checks.items():
        start = f"listener.name.{listener}"
        settings[f"{start}.sasl.enabled.mechanisms"] = "OAUTHBEARER"
        settings[f"{start}.oauthbearer.sasl.jaas.config"] = (
            f"{oauth}.OAuthBearerLoginModule required;"
        )
        settings[f"{start}.oauthbearer.sasl.server.callback.handler.class"] = check
    properties = [
        f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={jwks}",
        f"-Dverifier={running_issuer.http}/verify",
    ]
    broker = SecuredBroker(
        folder, ("OIDC", "IAM"), settings, jvm=(*SHORT_LIVED, *properties)
    ).start()
    yield broker
    broker.kill()


def unpack(artefact, root):
    """Returns the program to run."""
    if artefact == "source":
        return BINARY
    if artefact == "package":
        run("dpkg-deb", "--extract", PACKAGE, root)
        return root / "usr/bin/retryd"
    shutil.unpack_archive(ARCHIVE, root / "opt")
    if artefact == "bundle":
        return root / "opt/retryd/bin/retryd"
    chroot = f"/usr/sbin/chroot --userspec={IMAGE_USER}:{IMAGE_USER} '{root}'"
    script = root.parent / "in-the-image"
    script.write_text(f'#!/bin/sh\nPATH={IMAGE_ENV["PATH"]} exec {chroot} retryd "$@"\n')
    script.chmod(0o755)
    return script


@pytest.fixture
def make(broker, issuer, name, tmp_path, monkeypatch):
    """Makes one daemon, not yet started. `source` is where AWS credentials come from."""
    # One path leads to its folder both inside the image's root and outside.
    root, folder = tmp_path / "root", tmp_path / "retryd"
    inside = root / folder.relative_to("/")
    inside.mkdir(parents=True)
    os.chown(inside, IMAGE_USER, IMAGE_USER)
    folder.symlink_to(inside)
    authorities = folder / "authorities.pem"
    authorities.write_text(broker.certificate.read_text() + issuer.certificate.read_text())
    monkeypatch.setenv("SSL_CERT_FILE", str(authorities))
    logins = {
        "SCRAM": broker.login("SCRAM-SHA-256"),
        "OIDC": issuer.oidc() | {"bootstrap.servers": broker.at["OIDC"]},
        "IAM": {
            "bootstrap.servers": broker.at["IAM"],
            "security.protocol": "SASL_SSL",
            "sasl.mechanism": "AWS_MSK_IAM",
        },
    }
    daemons = []

    def make(artefact, login, source="none"):
        for variable, value in issuer.variables(source, folder).items():
            monkeypatch.setenv(variable, value)
        settings = {
            "kafka": logins[login] | {"debug": "security"},
            "store": {"max_size": "256MiB"},
            "log": {"level": "debug"},
        }
        daemons.append(Daemon(folder, "", name, settings, unpack(artefact, root)))
        return daemons[0]

    create_topic(broker.address, name)
    yield make
    (daemon,) = daemons
    if daemon.is_running():
        try:
            daemon.stop()
        finally:
            daemon.kill()
            print(*complaints(daemon), sep="\n")
        assert SECRET not in daemon.log_text()
        assert PASSWORD not in daemon.log_text()


def complaints(daemon):
    return [entry["message"] for entry in daemon.logged() if entry["level"] in ("warn", "error")]


def check_delivery(broker, daemon, count):
    """The test's retry number `count` comes back."""
    headers = {"retryd-target": daemon.prefix, "retryd-delays": "100ms"}
    produce(broker.address, daemon.tiers[0], [{"value": b"%d" % count, "headers": headers}])
    assert read(broker.address, daemon.prefix, count)[-1].value() == b"%d" % count


def outlast(issuer):
    """Waits until every session, token and key of this moment is over."""
    end = max([time.time() + SESSION_S, *issuer.expiries])
    wait_for(lambda: time.time() > end + 1, "the expiry")


def examine(daemon, **how):
    """Doctor's findings, which say all that the log would."""
    daemon.configure({"log": {"level": "info"}})
    doctor = Doctor(daemon, **how)
    assert SECRET not in doctor.text
    return doctor


@pytest.mark.parametrize(
    ("artefact", "login", "source"),
    [
        *(
            (artefact, login, "none")
            for artefact in ("package", "bundle", "image")
            for login in ("SCRAM", "OIDC")
        ),
        ("package", "IAM", "instance"),
        ("bundle", "IAM", "container"),
        ("image", "IAM", "web identity"),
        *(("source", "IAM", source) for source in ("instance", "container", "web identity")),
    ],
)
def test_a_login_outlasts_an_expiry(make, broker, issuer, artefact, login, source):
    daemon = make(artefact, login, source).start()
    check_delivery(broker, daemon, 1)
    outlast(issuer)
    check_delivery(broker, daemon, 2)
    assert not [line for line in complaints(daemon) if "SASL" in line or "token" in line]
    if login == "IAM":
        assert len(set(issuer.admitted)) > 1
    issuer.life_s = 900
    assert examine(daemon).one("ok", "round-trip")


def test_keys_come_from_the_environment_or_the_shared_file(make, broker, issuer, tmp_path):
    issuer.life_s = 900
    issuer.keys["AKIA"] = (SECRET, None, float("inf"))
    daemon = make("source", "IAM")
    keys = {"AWS_ACCESS_KEY_ID": "AKIA", "AWS_SECRET_ACCESS_KEY": SECRET}
    examine(daemon, env=keys).one("ok", "credentials")
    wrong = examine(daemon, env=keys | {"AWS_SECRET_ACCESS_KEY": "another"})
    assert "kafka-cluster:Connect" in wrong.one("fail", "credentials", "access_denied")["mend"]

    # It waits for the file, which a sidecar may write later.
    daemon.start(ready=False)
    wait_for(lambda: daemon.logged("no AWS credentials"), "the complaint")
    key_id, secret, token, _ = issuer.credentials().values()
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/credentials").write_text(
        f"[default]\naws_access_key_id = {key_id}\n"
        f"aws_secret_access_key = {secret}\naws_session_token = {token}\n"
    )
    wait_for(daemon.is_ready, "retryd to be ready")
    check_delivery(broker, daemon, 1)
    assert issuer.requests == []


@pytest.mark.parametrize(
    ("artefact", "login", "source"), [("package", "OIDC", "none"), ("source", "IAM", "container")]
)
def test_a_silent_issuer_holds_up_no_loop_and_loses_nothing(
    make, broker, issuer, artefact, login, source
):
    daemon = make(artefact, login, source).start()
    check_delivery(broker, daemon, 1)
    issuer.is_answering.clear()

    def has_complained():
        assert daemon.request("GET", "/healthz")[0] == 200
        return daemon.logged("timed out after")

    wait_for(has_complained, "the request to time out")
    outlast(issuer)
    assert daemon.metric("retryd_loop_longest_stall_seconds") < 5
    issuer.is_answering.set()
    check_delivery(broker, daemon, 2)


def test_the_last_credentials_serve_while_their_source_fails(make, broker, issuer):
    issuer.life_s = 60
    daemon = make("source", "IAM", "container").start()
    issuer.instead["GET /container"] = (500, {"code": "Unwell"})
    wait_for(lambda: daemon.logged("500: Unwell"), "a renewal to fail", 120)
    check_delivery(broker, daemon, 1)
    assert not daemon.logged("Failed to acquire")


@pytest.mark.parametrize(
    ("key", "value", "cause", "mend"),
    [
        ("client.secret", f"{SECRET}-wrong", "invalid_client", "client.secret"),
        ("scope", "another", "invalid_token", "audience"),
    ],
)
def test_a_refused_oidc_login_names_its_cause(make, issuer, key, value, cause, mend):
    daemon = make("bundle", "OIDC")
    daemon.configure({"kafka": {f"sasl.oauthbearer.{key}": value}})
    run(daemon.binary, "check", "-c", daemon.ini)
    assert issuer.requests == []
    daemon.start(ready=False)
    assert cause in wait_for(lambda: complaints(daemon), "a complaint")[0]
    assert mend in examine(daemon).one("fail", "credentials", cause)["mend"]


@pytest.mark.parametrize("artefact", ["package", "bundle"])
@pytest.mark.parametrize(("login", "source"), [("OIDC", "none"), ("IAM", "web identity")])
def test_an_issuer_that_is_not_trusted_gets_no_secret(
    make, broker, issuer, artefact, login, source
):
    daemon = make(artefact, login, source)
    doctor = examine(daemon, env={"SSL_CERT_FILE": str(broker.certificate)})
    doctor.one("fail", "credentials", "self-signed certificate")
    assert issuer.requests == []


def test_the_bundles_commands_find_their_authorities(issuer, tmp_path):
    status = [unpack("bundle", tmp_path), "status", "--url", issuer.https]
    assert "no complete answer" in run(*status, check=False, env={})
    assert "HTTP status 403" in run(*status, check=False)
