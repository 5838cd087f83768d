"""The bundle that `make dist` builds, alone in an empty root, as the image runs it."""

import os
import re
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest

from ship.artefacts import ARCHIVE, IMAGE_ENV, IMAGE_USER
from ship.doctor import Doctor
from ship.manual import example, run
from support.broker import ROOT
from support.daemon import Daemon
from support.records import create_topic, header, produce, read
from support.secured import SecuredBroker
from support.waiting import wait_for


@pytest.fixture
def bundle(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path / "root/opt")
    return tmp_path / "root/opt/retryd"


@pytest.mark.parametrize(("count", "size"), [(100_000, 1024), (150, 1_000_000)])
def test_it_delivers_retries_from_an_empty_root_within_64_mib(
    bundle, brokers, name, tmp_path, count, size
):
    root = bundle.parents[1]
    store = root / Path(IMAGE_ENV["RETRYD_STORE_PATH"]).parent.relative_to("/")
    store.mkdir(parents=True)
    os.chown(store, IMAGE_USER, IMAGE_USER)
    create_topic(brokers, name)

    # The Daemon only lends its port and its probes; its ini file is outside the root.
    daemon = Daemon(tmp_path, brokers, name)
    env = IMAGE_ENV | {
        "RETRYD_KAFKA_BOOTSTRAP_SERVERS": brokers,
        "RETRYD_RETRY_PREFIX": name,
        "RETRYD_HTTP_LISTEN": daemon.url.removeprefix("http://"),
    }
    chroot = ["/usr/sbin/chroot", f"--userspec={IMAGE_USER}:{IMAGE_USER}", root, "retryd"]
    with (tmp_path / "retryd.log").open("w") as log:
        daemon.process = subprocess.Popen([*chroot, "run"], env=env, stderr=log)
    try:
        wait_for(daemon.is_ready, "retryd to be ready")
        headers = {"retryd-target": name, "retryd-delays": "2s"}
        values = [b"%*d" % (size, i) for i in range(count)]
        produce(brokers, daemon.tiers[0], [{"value": v, "headers": headers} for v in values])
        records = read(brokers, name, count, timeout_s=600)
        assert sorted(record.value() for record in records) == values
        assert header(records[0], "retryd-attempt") == "1"
        assert "came back" in run(*chroot, "doctor", "--timeout=60s", env=env)
        assert name in run(*chroot, "status", "--url", daemon.url, env=env)

        status = Path(f"/proc/{daemon.process.pid}/status").read_text()
        assert re.search(r"^Name:\sretryd$", status, re.MULTILINE)
        assert re.search(rf"^Uid:\s{IMAGE_USER}\s", status, re.MULTILINE)
        peak_kib = int(re.search(r"VmHWM:\s+(\d+) kB", status)[1])
        print(f"peak resident memory: {peak_kib / 1024:.1f} MiB")
        assert peak_kib <= 64 * 1024
        daemon.stop()
    finally:
        daemon.kill()


def test_the_manuals_commands_start_it(brokers, name, tmp_path):
    (tmp_path / "build").symlink_to(ROOT / "build")
    script = example("install.md", "The bundle").replace("localhost:9092", brokers)
    daemon = Daemon(tmp_path, brokers, name)
    env = {"RETRYD_RETRY_PREFIX": name, "RETRYD_HTTP_LISTEN": daemon.url.removeprefix("http://")}
    with (tmp_path / "retryd.log").open("w") as log:
        daemon.process = subprocess.Popen(
            ["sh", "-ec", script.removeprefix("make dist\n")],
            cwd=tmp_path,
            env=os.environ | env,
            stderr=log,
            start_new_session=True,
        )
    try:
        wait_for(daemon.is_ready, "retryd to be ready")
    finally:
        os.killpg(daemon.process.pid, signal.SIGKILL)
        daemon.process.wait()


def test_it_runs_through_a_link_and_has_no_path_of_its_builder(bundle, tmp_path):
    (tmp_path / "link").symlink_to(bundle / "bin/retryd")
    version = re.search(r"librdkafka (\d+)\.(\d+)", run("./link", "--version", cwd=tmp_path))
    assert (int(version[1]), int(version[2])) >= (2, 14)
    for path in bundle.rglob("*"):
        assert not path.is_file() or f"{ROOT}/".encode() not in path.read_bytes(), path


def test_every_library_has_its_licence(bundle):
    index = [line.split() for line in (bundle / "licenses/INDEX").read_text().splitlines()[4:]]
    carried = {str(path.relative_to(bundle)) for path in bundle.glob("lib/*.so*")}
    assert "lib/librdkafka.so.1" in carried
    assert "node-diff" in {line[1] for line in index}
    assert carried <= {line[0] for line in index}
    for _, package, *_ in index:
        texts = [path for path in (bundle / "licenses" / package).rglob("*") if path.is_file()]
        assert re.search(rb"(?i)copyright|license", b"".join(map(Path.read_bytes, texts))), package


def test_it_logs_in_with_scram_speaks_tls_and_sees_rights_on_targets(bundle, name, tmp_path):
    (tmp_path / "kafka").mkdir()
    secured = SecuredBroker(tmp_path / "kafka")
    try:
        secured.start()
        create_topic(secured.address, name)
        secured.grant("topic", name, "Describe", "DescribeConfigs")
        settings = {"kafka": secured.login("SCRAM-SHA-256"), f"target:{name}": {"rate": "1/s"}}
        daemon = Daemon(tmp_path / "scram", "", name, settings, bundle / "bin/retryd")
        doctor = Doctor(daemon)
        doctor.one("ok", "credentials")
        doctor.one("warn", "rights", f"{name}: no Write right")
        secured.grant("topic", name, "Write")
        assert not Doctor(daemon).all("warn", "rights", f"{name}: ")

        secured.grant("group", f"{name}d", "Read")
        secured.grant("topic", f"{name}-doctor", "Create", "Read", "Write", "DescribeConfigs")
        Doctor(daemon).one("warn", "round-trip", "no retryd is running")

        tls = {"kafka": {"security.protocol": "ssl"}}
        daemon = Daemon(tmp_path / "tls", secured.at["TLS"], name, tls, bundle / "bin/retryd")
        Doctor(daemon).one("fail", "credentials", "certificate verify failed")
        Doctor(daemon, env={"SSL_CERT_FILE": str(secured.certificate)}).one("ok", "credentials")
    finally:
        secured.kill()
