"""The Compose file and the Kubernetes manifests, as far as they go without a container engine."""

import json
import os
import subprocess

import pytest
import yaml

from ship.manual import run
from support.broker import ROOT, Broker, free_port
from support.daemon import Daemon
from support.waiting import wait_for

TOOLS = ROOT / "build/ship/conda/bin"
RETRYD = ROOT / "build/dist/retryd/bin/retryd"
MANIFESTS = sorted(ROOT.glob("conf/kubernetes/*.yaml"))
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


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda path: path.stem)
def test_a_manifests_variables_start_retryd_and_its_probes_answer(
    manifest, brokers, name, tmp_path
):
    pod = next(yaml.safe_load_all(manifest.read_text()))["spec"]["template"]["spec"]
    (retryd,) = (
        c for c in pod["containers"] + pod.get("initContainers", []) if c["name"] == "retryd"
    )
    assert retryd["image"] == "retryd:" + run(RETRYD, "--version").split()[1]
    env = {variable["name"]: variable["value"] for variable in retryd["env"]}
    daemon = start(env, brokers, name, tmp_path, f"admin {TOKEN}")
    try:
        wait_for(daemon.is_ready, "retryd to be ready")
        paths = [probe["httpGet"]["path"] for key, probe in retryd.items() if "Probe" in key]
        assert [daemon.request("GET", path)[0] for path in paths] == [200, 200]
    finally:
        daemon.kill()


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    """A real API server on loopback, with no node, that enforces the restricted pod standard."""
    folder = tmp_path_factory.mktemp("kubernetes")
    run("openssl", "genrsa", "-out", folder / "key.pem", "2048")
    (folder / "tokens.csv").write_text(f"{TOKEN},admin,1,system:masters\n")
    store, peer, port = f"http://127.0.0.1:{free_port()}", free_port(), free_port()
    commands = [
        f"etcd --data-dir=etcd --listen-client-urls={store} --advertise-client-urls={store}"
        f" --listen-peer-urls=http://127.0.0.1:{peer}",
        f"kube-apiserver --etcd-servers={store} --bind-address=127.0.0.1 --secure-port={port}"
        " --advertise-address=127.0.0.1 --endpoint-reconciler-type=none"
        " --cert-dir=. --token-auth-file=tokens.csv --service-account-issuer=https://127.0.0.1"
        " --service-account-key-file=key.pem --service-account-signing-key-file=key.pem",
    ]
    env = {"PATH": str(TOOLS), "HOME": str(folder)}
    with (folder / "log").open("w") as log:
        servers = [subprocess.Popen(c.split(), cwd=folder, env=env, stderr=log) for c in commands]
    flags = f"-s https://127.0.0.1:{port} --token={TOKEN} --certificate-authority=apiserver.crt"

    def kubectl(*arguments, **how):
        return run("kubectl", *flags.split(), *arguments, cwd=folder, env=env, **how)

    try:
        wait_for(lambda: "Active" in kubectl("get", "ns/default", check=False), "the server", 180)
        modes = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        kubectl("label", "ns/default", *modes)
        yield kubectl
    finally:
        for server in servers:
            server.kill()
            server.wait()


@pytest.mark.parametrize("manifest", MANIFESTS, ids=lambda path: path.stem)
def test_an_api_server_takes_a_manifest_without_a_warning(kubectl, manifest):
    apply = ["apply", "--validate=strict", "--warnings-as-errors", "-f", "-"]
    lax = manifest.read_text().replace("runAsNonRoot: true", "runAsNonRoot: false")
    wait_for(
        lambda: "PodSecurity" in kubectl(*apply, "--dry-run=server", input=lax, check=False),
        "the server to object to a root user",
    )
    assert "created" in kubectl(*apply, input=manifest.read_text())
