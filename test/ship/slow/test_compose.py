"""The Compose file, as far as it goes without a container engine."""

import json
import os
import subprocess

from ship.manual import run
from support.broker import ROOT, Broker, free_port
from support.daemon import Daemon
from support.waiting import wait_for

TOOLS = ROOT / "build/ship/conda/bin"
RETRYD = ROOT / "build/dist/retryd/bin/retryd"
TOKEN = "0123456789abcdef0123"


def start(env, brokers, name, tmp_path, tokens):
    """Runs retryd with a container's variables, but for those that name a place."""
    daemon = Daemon(tmp_path / "retryd", brokers, name)
    (tmp_path / "tokens").write_text(tokens)
    assert env["RETRYD_HTTP_LISTEN"] == "0.0.0.0:8480"
    places = {
        "RETRYD_KAFKA_BOOTSTRAP_SERVERS": brokers,
        "RETRYD_RETRY_PREFIX": name,
        "RETRYD_HTTP_LISTEN": daemon.url.removeprefix("http://"),
        "RETRYD_HTTP_TOKEN_FILE": str(tmp_path / "tokens"),
    }
    run(RETRYD, "check", env=env | {"RETRYD_HTTP_TOKEN_FILE": places["RETRYD_HTTP_TOKEN_FILE"]})
    with (daemon.folder / "retryd.log").open("w") as log:
        daemon.process = subprocess.Popen(
            [RETRYD, "run"], env=env | places, cwd=daemon.folder, stderr=log
        )
    return daemon


def test_composes_kafka_and_retryd_work_together_and_pass_the_health_check(name, tmp_path):
    compose = [TOOLS / "docker-compose", "-f", ROOT / "conf/container/compose.yaml", "config"]
    assert "export RETRYD_TOKEN first" in run(*compose, check=False, env={})
    project = json.loads(run(*compose, "--format=json", env={"RETRYD_TOKEN": TOKEN}))
    kafka, retryd = project["services"]["kafka"], project["services"]["retryd"]
    assert os.path.isfile(f"{retryd['build']['context']}/{retryd['build']['dockerfile']}")

    ports = {port: str(free_port()) for port in ("29092", "9092", "9093")}

    def localise(text):
        for port, free in ports.items():
            text = text.replace(f":{port}", f":{free}")
        return text.replace("kafka:", "127.0.0.1:").replace("0.0.0.0", "127.0.0.1")

    properties = {
        key.removeprefix("KAFKA_").lower().replace("_", "."): localise(value)
        for key, value in kafka["environment"].items()
    }
    env = retryd["environment"]
    brokers = localise(env["RETRYD_KAFKA_BOOTSTRAP_SERVERS"])
    broker = Broker(tmp_path / "kafka", int(ports["9092"]), properties)
    daemon = start(env, brokers, name, tmp_path, project["configs"]["tokens"]["content"])
    try:
        broker.start()
        wait_for(daemon.is_ready, "retryd to be ready")
        run(RETRYD, *retryd["healthcheck"]["test"][2:], env=env | {"RETRYD_URL": daemon.url})
    finally:
        daemon.kill()
        broker.kill()
