"""The campaign's hosts and disks.

Where it may, the campaign runs in network, mount and process namespaces of its own, so its links,
rules, mounts and processes end with it, however it ends. Each host is then a further network
namespace, and the campaign's own routes between them. Elsewhere, every host is loopback.
"""

import contextlib
import itertools
import os
import subprocess
import sys

from support.waiting import wait_for

UNSHARE = ["unshare", "--net", "--mount", "--pid", "--kill-child", "--mount-proc"]
PROBE = """
ip link add name probe type veth peer name other
ip rule add priority 1 blackhole from 10.0.0.1
mount -t tmpfs faults /dev/shm
echo 1 >/proc/sys/net/ipv4/ip_forward
"""
NETWORK = "10.77"
PRIORITIES = itertools.cycle(range(1, 30000))


def run(command, prefix=()):
    subprocess.run([*prefix, *command.split()], check=True)


def enter_namespaces():
    """Starts this program again inside them, if it may. Returns whether it is inside."""
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    if os.environ.get("FAULTS_UNSHARED") and os.getpid() == 1:
        run("ip link set lo up")
        run("mount -t tmpfs faults /dev/shm")  # libfaketime names files there by process id.
        with open("/proc/sys/net/ipv4/ip_forward", "w") as switch:
            switch.write("1")
        return True
    unshare = UNSHARE + ["--map-root-user"] * (os.getuid() != 0)
    probe = subprocess.run([*unshare, "sh", "-ec", PROBE], capture_output=True, text=True)
    if probe.returncode == 0:
        os.execvpe("unshare", unshare + sys.orig_argv, os.environ | {"FAULTS_UNSHARED": "1"})
    print(f"no namespaces here: {probe.stderr.strip()}")
    return False


class Loopback:
    address = "127.0.0.1"

    def make_disk(self, folder):
        folder.mkdir()

    def start(self, command, log, stdout=None):
        return subprocess.Popen(command, stdout=stdout or log, stderr=log)


class Namespace:
    count = 0

    def __init__(self):
        Namespace.count += 1
        link, subnet = f"host{self.count}", f"{NETWORK}.{self.count}"
        self.address = f"{subnet}.2"
        self.holder = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        path = f"/proc/{self.holder.pid}/ns/net"
        wait_for(lambda: os.readlink(path) != os.readlink("/proc/self/ns/net"), "a namespace")
        self.prefix = ("nsenter", f"--net={path}")

        run(f"ip link add name {link} type veth peer name eth0 netns {self.holder.pid}")
        run(f"ip address add {subnet}.1/24 dev {link}")
        run(f"ip link set {link} up")
        run(f"ip address add {self.address}/24 dev eth0", self.prefix)
        run("ip link set lo up", self.prefix)
        run("ip link set eth0 up", self.prefix)
        run(f"ip route add {NETWORK}.0.0/16 via {subnet}.1", self.prefix)

    def make_disk(self, folder):
        folder.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=192m", "faults", folder], check=True)

    def start(self, command, log, stdout=None):
        # Linux shares the CPU out by session, so a broker that boots does not starve other hosts.
        command = [*self.prefix, *command]
        return subprocess.Popen(command, stdout=stdout or log, stderr=log, start_new_session=True)


@contextlib.contextmanager
def severed(pairs):
    """Silently drops the packets from the first host of each pair to the second."""
    rules = [f"blackhole from {a.address} to {b.address}" for a, b in pairs]
    # The priority keeps these apart from the same rules of an overlapping fault.
    priority = next(PRIORITIES)
    for rule in rules:
        run(f"ip rule add priority {priority} {rule}")
    try:
        yield
    finally:
        for rule in rules:
            run(f"ip rule delete priority {priority} {rule}")
