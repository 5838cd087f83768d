"""The manual's three ways to install a service, in a throw-away Debian with a real systemd."""

import shutil
import subprocess
from pathlib import Path

import pytest

from ship.artefacts import ARCHIVE, PACKAGE
from ship.manual import example, run
from support.broker import ROOT, free_port
from support.records import create_topic, produce, read
from support.waiting import wait_for

INI = "/etc/retryd/retryd.ini"


class Machine:
    """Shares this machine's network, so that it reaches the broker on loopback."""

    def __init__(self, root):
        self.root = root
        root.mkdir(mode=0o755)
        run("tar", "-C", root, "-xf", ROOT / "build/ship/debian.tar")
        self.nspawn = ["systemd-nspawn", "-q", "--register=no", "--keep-unit", "-D", root]
        self.nspawn += ["--resolv-conf=copy-host", "--console=pipe", "--link-journal=no"]
        install = "apt-get update && apt-get install -y --no-install-recommends systemd dbus sudo"
        run(*self.nspawn, "sh", "-c", install, stdin=subprocess.DEVNULL)
        self.process = subprocess.Popen([*self.nspawn, "--boot"], stdin=subprocess.DEVNULL)

    def wait_for_boot(self):
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children")

        def find_init():
            for pid in children.read_text().split():
                if Path(f"/proc/{pid}/root/run/systemd/private").exists():
                    return pid
            return None

        self.init = wait_for(find_init, "systemd")
        self.sh("systemctl is-system-running --wait", check=False)

    def sh(self, script, **how):
        env = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "DEBIAN_FRONTEND": "noninteractive"}
        enter = ["nsenter", "--target", self.init, "--all"]
        return run(*enter, "sh", "-ec", script, env=env, stdin=subprocess.DEVNULL, **how).strip()

    def show(self, key):
        return self.sh(f"systemctl show --value -p {key} retryd")

    def wait_until_ready(self):
        wait_for(lambda: self.show("StatusText") == "ready", "retryd to be ready")


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path / "root")
    try:
        machine.wait_for_boot()
        yield machine
        print(machine.sh("journalctl -u retryd --no-pager"))
    finally:
        machine.process.terminate()
        machine.process.wait(timeout=120)
        shutil.rmtree(machine.root)


def install(machine, script, brokers, name):
    (machine.root / "build").mkdir()
    for path in (PACKAGE, ARCHIVE):
        shutil.copy(path, machine.root / "build")
    (machine.root / "etc/apt/apt.conf.d/99yes").write_text('APT::Get::Assume-Yes "true";\n')
    edits = f"""
        s/^[; ]*bootstrap.servers *=.*/bootstrap.servers = {brokers}/
        s/^[; ]*prefix *=.*/prefix = {name}/
        s/^[; ]*listen *=.*/listen = 127.0.0.1:{free_port()}/"""
    script = script.replace("sudoedit", f"sed -i '{edits}'")
    *before, doctor = script.strip().split("\n")
    machine.sh("\n".join(before))
    # A person takes a moment between starting the service and the next command.
    machine.wait_until_ready()
    assert "came back" in machine.sh(f"{doctor} --timeout=60s")


def test_the_bundle_runs_under_its_unit_and_reloads(machine, brokers, name):
    install(machine, example("install.md", "The bundle under systemd"), brokers, name)
    machine.sh("systemctl reload retryd")
    wait_for(lambda: "reloaded the" in machine.sh("journalctl -u retryd"), "the reload")


def test_an_installation_from_source_runs_under_its_unit(machine, brokers, name):
    # The machine has no compiler, so make runs outside it, and apt brings the libraries.
    libraries = run("dpkg-deb", "--field", PACKAGE, "Depends").strip()
    machine.sh(f"apt-get satisfy -y --no-install-recommends '{libraries}' librdkafka1")
    run("make", "-C", ROOT, "install", f"DESTDIR={machine.root}")
    script = example("install.md", "From source").split("make install\n")[1]
    install(machine, script, brokers, name)


def test_the_package_through_reload_watchdog_upgrade_remove_and_purge(machine, brokers, name):
    script = example("install.md", "The Debian package").removeprefix("make deb\n")
    install(machine, script, brokers, name)
    licences = machine.sh("find /usr/share/doc/retryd/licenses -type f -exec cat {} +")
    assert "jsdiff" in licences
    assert "librdkafka" in licences
    assert machine.sh("stat -c '%a %U %G' /etc/retryd /var/lib/retryd").splitlines() == [
        "750 root retryd",
        "700 retryd retryd",
    ]
    pid = machine.show("MainPID")
    status = machine.sh(f"cat /proc/{pid}/status")
    assert "/usr/lib/retryd/librdkafka.so.1" in machine.sh(f"cat /proc/{pid}/maps")
    assert "Seccomp:\t2" in status
    assert "CapBnd:\t0000000000000000" in status

    # A good file is taken, and a bad one fails the reload; the process stays.
    machine.sh(f"printf '[target:{name}]\\nrate = 5/s\\n' >>{INI}; systemctl reload retryd")
    wait_for(lambda: "reloaded the" in machine.sh("journalctl -u retryd"), "the reload")
    machine.sh(f"echo 'nonsense = 1' >>{INI}; ! systemctl reload retryd")
    machine.sh(f"sed -i /^nonsense/d {INI}")
    assert (machine.show("MainPID"), machine.show("ActiveState")) == (pid, "active")

    # A loop that stands still is replaced.
    machine.sh(f"kill -STOP {pid}")
    wait_for(lambda: machine.show("NRestarts") == "1", "the watchdog", 300)
    machine.wait_until_ready()

    # An upgrade restarts it, with the edited file and the same store.
    store = "stat -c '%i %W' /var/lib/retryd/retryd.db"
    pid, stored, edited = machine.show("MainPID"), machine.sh(store), machine.sh(f"cat {INI}")
    create_topic(brokers, name)
    retry = {"value": b"v", "headers": {"retryd-target": name, "retryd-delays": "20s"}}
    produce(brokers, f"{name}-act-00h01m", [retry])
    machine.sh("""dpkg-deb --raw-extract /build/retryd_*.deb /tmp/next
        sed -i '/^Version:/s/$/+next/' /tmp/next/DEBIAN/control
        dpkg-deb -Znone --build /tmp/next /tmp/next.deb
        dpkg --install /tmp/next.deb""")
    assert machine.show("MainPID") not in (pid, "0")
    assert [record.value() for record in read(brokers, name, 1, timeout_s=120)] == [b"v"]

    machine.sh("dpkg --remove retryd")
    assert machine.show("ActiveState") == "inactive"
    assert (machine.sh(store), machine.sh(f"cat {INI}")) == (stored, edited)
    machine.sh("dpkg --purge retryd")
    assert machine.sh(store) == stored
    assert machine.sh("find /etc /usr -name '*retryd*'") == ""
