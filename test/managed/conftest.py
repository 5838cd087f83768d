"""One broker with the managed services' limits, and a gateway before it.

What is tested connects through the gateway, and the tests' own clients go past it.
"""

import subprocess
from pathlib import Path

import pytest

from managed.gateway import Gateway
from support.broker import ROOT, Broker, free_port

MODULE = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"


@pytest.fixture(scope="session")
def ports():
    return {name: free_port() for name in ("PLAINTEXT", "GATEWAY", "TOKEN", "CONTROLLER")}


@pytest.fixture(scope="session")
def lasting_gateway(ports):
    with Gateway(ports["GATEWAY"]) as gateway:
        yield gateway
        gateway.shutdown()


@pytest.fixture
def gateway(lasting_gateway):
    lasting_gateway.reset()
    return lasting_gateway


@pytest.fixture(scope="session")
def brokers(ports, lasting_gateway, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kafka")
    flags = ["-Xlint:all,-path", "-Werror", "-proc:none", "-cp", ROOT / "build/kafka/libs/*"]
    plans = Path(__file__).with_name("Plans.java")
    subprocess.run(["javac", *flags, "-d", folder / "plugins", plans], check=True)
    listeners = ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items())
    settings = {
        "listeners": listeners,
        "advertised.listeners": listeners.replace(
            f"127.0.0.1:{ports['GATEWAY']}", lasting_gateway.address
        ),
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,GATEWAY:PLAINTEXT,"
        "TOKEN:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
        "controller.quorum.voters": f"1@127.0.0.1:{ports['CONTROLLER']}",
        "listener.name.token.sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.token.oauthbearer.sasl.jaas.config": f"{MODULE} required "
        'unsecuredLoginStringClaim_sub="broker";',
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "create.topic.policy.class.name": "Plans",
        "alter.config.policy.class.name": "Plans",
        "offset.metadata.max.bytes": 1024,
        "log.retention.hours": 24,
    }
    broker = Broker(folder, ports["PLAINTEXT"], settings).start()
    yield broker.address
    broker.kill()


@pytest.fixture
def make_served(make_daemon, gateway, name):
    """Makes a daemon, not yet started, whose topics are under a plan of Plans.java."""

    def make(plan="any", kafka=None, **retry):
        prefix = f"{name}-{plan}"
        daemon = make_daemon(
            {
                "kafka": {"bootstrap.servers": gateway.address} | (kafka or {}),
                "retry": {"prefix": prefix, "partitions": 1, "sweep_interval": "200ms"} | retry,
            }
        )
        daemon.tiers = [tier.replace(name, prefix) for tier in daemon.tiers]
        daemon.prefix, daemon.dlq = prefix, f"{prefix}-dlq"
        return daemon

    return make
