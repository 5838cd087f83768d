"""The Helm chart, as far as it goes without a container engine."""

import json
import subprocess

import pytest
import yaml

from ship.manual import example, run
from support.broker import ROOT, free_port
from support.daemon import Daemon
from support.waiting import wait_for

TOOLS = ROOT / "build/ship/conda/bin"
RETRYD = ROOT / "build/dist/retryd/bin/retryd"
CHART = ROOT / "conf/helm/retryd"
TOKEN = "0123456789abcdef0123"
BROKERS = {"bootstrap.servers": "kafka:9092"}
VALUES = {
    "service": {"config": {"kafka": BROKERS}},
    "sidecar": yaml.safe_load((CHART / "sidecar.yaml").read_text()),
    "manual": yaml.safe_load(example("install.md", "Kubernetes")),
    "everything": {
        "config": {"kafka": BROKERS, "target:Orders.v1": {"rate": "5/s"}},
        "image": {"repository": "example.com:5000/retryd", "tag": "1.10"},
        "imagePullSecrets": [{"name": "pull"}],
        "env": [{"name": "AWS_REGION", "value": "eu-west-1"}],
        "fileSecrets": ["123"],
        "storeMiB": 2_000_000,
        "serviceAccount": {"annotations": {"eks.amazonaws.com/role-arn": "arn:aws:iam::1:role/a"}},
        "podLabels": {"team": "true"},
        "nodeSelector": {"disk": "ssd"},
        "tolerations": [{"operator": "Exists"}],
    },
}


def render(values, **how):
    return run(
        TOOLS / "helm", "template", "retryd", CHART, "-f", "-", input=yaml.safe_dump(values), **how
    )


def parts(values):
    """The pod, retryd's container and the ini file."""
    objects = {one["kind"]: one for one in yaml.safe_load_all(render(values))}
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    return (
        pod,
        pod.get("initContainers", pod["containers"])[0],
        objects["ConfigMap"]["data"]["retryd.ini"],
    )


def place(ini, folder):
    """Writes the files of /etc/retryd into the folder."""
    (folder / "tokens").write_text(f"admin {TOKEN}")
    (folder / "retryd.ini").write_text(ini.replace("/etc/retryd", str(folder)))
    return folder / "retryd.ini"


@pytest.mark.parametrize(("kind", "volume"), [("service", "5120Mi"), ("sidecar", "1024Mi")])
def test_its_file_starts_retryd_and_its_probes_answer(kind, volume, brokers, name, tmp_path):
    pod, retryd, ini = parts(VALUES[kind])
    assert retryd["image"] == "retryd:" + run(RETRYD, "--version").split()[1]
    assert retryd["resources"]["limits"]["memory"] == "384Mi"
    assert retryd["resources"]["requests"]["ephemeral-storage"] == volume
    assert pod["volumes"][0]["emptyDir"]["sizeLimit"] == volume
    assert retryd["securityContext"]["readOnlyRootFilesystem"]
    assert f"listen = 0.0.0.0:{retryd['ports'][0]['containerPort']}\n" in ini

    daemon = Daemon(tmp_path, brokers, name)
    place(ini, tmp_path)
    arguments = [word.replace("/etc/retryd", str(tmp_path)) for word in retryd["args"]]
    places = {
        "RETRYD_KAFKA_BOOTSTRAP_SERVERS": brokers,
        "RETRYD_RETRY_PREFIX": name,
        "RETRYD_STORE_PATH": daemon.store,
        "RETRYD_HTTP_LISTEN": daemon.url.removeprefix("http://"),
    }
    with (tmp_path / "retryd.log").open("w") as log:
        daemon.process = subprocess.Popen([RETRYD, *arguments], env=places, stderr=log)
    try:
        wait_for(daemon.is_ready, "retryd to be ready")
        paths = [probe["httpGet"]["path"] for key, probe in retryd.items() if "Probe" in key]
        assert [daemon.request("GET", path)[0] for path in paths] == [200, 200]
    finally:
        daemon.kill()


def test_retryd_reads_values_as_they_were_given(tmp_path):
    def ini(text):
        kafka = BROKERS | {"client.id": text, "message.max.bytes": 20_000_000}
        return parts({"config": {"kafka": kafka}})[2]

    for text in ("a ;b #c", "#a", '"a" b', "'a'", "a\"b'c", "[http]", "a: b\\n", "é😀", "007"):
        check = [RETRYD, "check", "-c", place(ini(text), tmp_path)]
        assert run(*check, env={}) == run(*check, env={"RETRYD_KAFKA_CLIENT_ID": text})
    assert "client.id = {{ .Release.Name }}\nmessage.max.bytes = 20000000\n" in ini(
        "{{ .Release.Name }}"
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"config": {}}, "set bootstrap.servers"),
        ({"replica": 3}, "replica"),
        ({"storeMiB": "4GiB"}, "storeMiB"),
        ({"config": {"kafka": {"bootstrap": {"servers": "a:1"}}}}, "/config/kafka/bootstrap"),
        ({"config": {"kafka": BROKERS | {"client.id": "a\n[http]"}}}, "client.id must be one line"),
        ({"config": {"kafka": BROKERS | {"client.id": "'a' #\""}}}, "has both kinds"),
        ({"config": {"kafka": BROKERS | {"a\n": "b"}}}, "does not match pattern"),
        ({"config": {"kafka": BROKERS, "target:a]": {}}}, "does not match pattern"),
        ({"config": {"kafka": BROKERS | {"sasl.password": "hush"}}}, "is a secret"),
        ({"env": [{"name": "RETRYD_KAFKA_SSL_KEY_PEM", "value": "hush"}]}, "is a secret"),
        ({"config": {"kafka": BROKERS, "store": {"max_size": "1TiB"}}}, "see storeMiB"),
    ],
)
def test_wrong_values_are_refused_with_their_cause(changes, cause):
    output = render(VALUES["service"] | changes, check=False)
    assert output.startswith("Error:")
    assert cause in output
    assert "hush" not in output


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Runs a command against a real API server with no node and the restricted pod standard."""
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
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "apiserver.crt"}
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": TOKEN}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "config").write_text(json.dumps(config))

    def cluster(*command, **how):
        return run(*command, env=env | {"KUBECONFIG": str(folder / "config")}, **how)

    try:
        wait_for(
            lambda: "Active" in cluster("kubectl", "get", "ns/default", check=False),
            "the server",
            180,
        )
        modes = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        cluster("kubectl", "label", "ns/default", *modes)
        yield cluster
    finally:
        for server in servers:
            server.kill()
            server.wait()


@pytest.mark.parametrize("kind", VALUES)
def test_helm_and_an_api_server_take_it_without_a_warning(cluster, kind, tmp_path):
    values = tmp_path / "values.json"
    values.write_text(json.dumps(VALUES[kind]))
    assert "[WARNING]" not in cluster("helm", "lint", "--strict", CHART, "-f", values)

    apply = [
        "kubectl",
        "apply",
        "--validate=strict",
        "--warnings-as-errors",
        "--dry-run=server",
        "-f-",
    ]
    manifests = render(VALUES[kind])
    lax = manifests.replace("runAsNonRoot: true", "runAsNonRoot: false")
    wait_for(
        lambda: "PodSecurity" in cluster(*apply, input=lax, check=False),
        "the server to object to a root user",
    )
    assert "created" in cluster(*apply, input=manifests)

    # A change of the file replaces the pods.
    pods = ["kubectl", "get", f"deployment/{kind}-retryd", "-o=jsonpath={.spec.template}"]
    cluster("helm", "install", kind, CHART, "-f", values)
    before = cluster(*pods)
    cluster("helm", "upgrade", kind, CHART, "-f", values, "--set=config.log.level=debug")
    assert cluster(*pods) != before
