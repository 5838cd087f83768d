"""One broker with a listener for each way to log in, an authorizer and a policy.

The tests' own clients use its plaintext listener, as a super user.
"""

import subprocess

import pytest
from confluent_kafka.admin import (
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from security import manual
from support.broker import ROOT, Broker, free_port
from support.records import admin

PROTOCOLS = {
    "PLAINTEXT": "PLAINTEXT",
    "CONTROLLER": "PLAINTEXT",
    "TLS": "SSL",
    "MUTUAL": "SSL",
    "SASL": "SASL_SSL",
}


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """A folder with NAME.pem and NAME.key for ca, broker, client and a self-signed stranger."""
    folder = tmp_path_factory.mktemp("certificates")
    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    locked = f"-passout pass:{manual.KEY_PASSWORD}"
    for name, flags in {
        "ca": "-subj /CN=ca -noenc",
        "broker": f"-subj /CN=broker -noenc {signed} -addext subjectAltName=IP:127.0.0.1",
        "client": f"-subj /CN=retryd {locked} {signed}",
        "stranger": f"-subj /CN=retryd {locked}",
    }.items():
        command = (
            "openssl req -x509 -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256 "
            f"-keyout {name}.key -out {name}.pem {flags}"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="session")
def listeners(certificates, tmp_path_factory):
    """The address of each listener."""
    ports = {name: free_port() for name in PROTOCOLS}
    addresses = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
    keystore = certificates / "keystore.pem"
    keystore.write_text("".join((certificates / f"broker.{x}").read_text() for x in ("key", "pem")))
    module = "org.apache.kafka.common.security"
    scram = f"{module}.scram.ScramLoginModule required;"
    folder = tmp_path_factory.mktemp("kafka")
    compiler = ["javac", "-Xlint:all,-path", "-Werror", "-proc:none", "-d", folder / "plugins"]
    source = ["-cp", ROOT / "build/kafka/libs/*", ROOT / "test/security/ManagedPolicy.java"]
    subprocess.run([*compiler, *source], check=True)
    broker = Broker(
        folder,
        ports["PLAINTEXT"],
        {
            "listeners": ",".join(f"{name}://{address}" for name, address in addresses.items()),
            "listener.security.protocol.map": ",".join(map(":".join, PROTOCOLS.items())),
            "controller.quorum.voters": f"1@{addresses['CONTROLLER']}",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": certificates / "ca.pem",
            "listener.name.mutual.ssl.client.auth": "required",
            "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,"
            "OAUTHBEARER",
            "listener.name.sasl.oauthbearer.sasl.jaas.config": f"{module}.oauthbearer."
            'OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";',
            # A connection ends with its token.
            "listener.name.sasl.oauthbearer.connections.max.reauth.ms": 3_600_000,
            "listener.name.sasl.plain.sasl.jaas.config": f"{module}.plain.PlainLoginModule "
            f'required user_retryd="{manual.SASL_PASSWORD}";',
            "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "create.topic.policy.class.name": "ManagedPolicy",
            "alter.config.policy.class.name": "ManagedPolicy",
            "super.users": "User:ANONYMOUS",
        },
    ).start()
    try:
        client = admin(broker.address)
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            user = UserScramCredentialUpsertion(
                "retryd", ScramCredentialInfo(mechanism, 4096), manual.SASL_PASSWORD.encode()
            )
            client.alter_user_scram_credentials([user], request_timeout=120)["retryd"].result()
        yield addresses
    finally:
        broker.kill()


@pytest.fixture(scope="session")
def brokers(listeners):
    return listeners["PLAINTEXT"]


@pytest.fixture
def login(listeners, certificates):
    """Gives the [kafka] section of one of the manual's examples, for this broker."""

    def section(heading):
        listener = {"TLS": "TLS", "Mutual TLS": "MUTUAL"}.get(heading, "SASL")
        return manual.example(heading, certificates) | {"bootstrap.servers": listeners[listener]}

    return section
