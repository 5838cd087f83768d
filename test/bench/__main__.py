"""Runs the parts, one repeat of each in turn, and saves each figure as it comes."""

import argparse
import os
import platform
import re
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import ExitStack
from pathlib import Path

from bench import ordered, parts, peers
from bench.chart import draw
from bench.digits import show
from bench.figures import FIGURES
from bench.report import peers_wins, tables
from bench.results import Results
from bench.rig import BUILT, Rig, require_complete, say
from bench.services import MARIADB
from support.broker import FULL_SPEED, ROOT, Broker

BINARY = ROOT / "build/retryd"
PARTS = {
    "herd": parts.herd,
    "waiting": parts.waiting,
    "spring": peers.spring,
    "ordered": ordered.ordered,
    "quartz": peers.quartz,
    "memory": parts.memory,
    "clients": peers.clients,
    "quartz_waiting": peers.quartz_waiting,
    "quartz_memory": peers.quartz_memory,
}
# The make target that builds what a part needs besides retryd and the tool.
NEEDS = dict.fromkeys(["spring", "quartz", "quartz_waiting", "quartz_memory"], "bench-java")
NEEDS["ordered"] = "bench-java"
NEEDS["clients"] = "bench-clients"
# These are long and mostly about memory, so they run once whatever REPEATS says.
ONCE = {"memory", "quartz_waiting", "quartz_memory"}
WARM_UP_RECORDS = 300_000


def keys_named(text):
    """The figures that a list of keys and parts stands for."""
    keys = set()
    for name in re.findall(r"[^,\s]+", text.lower()):
        if name not in FIGURES and name not in PARTS:
            raise argparse.ArgumentTypeError(
                f"{name} is neither a part ({', '.join(PARTS)}) nor a key ({', '.join(FIGURES)})"
            )
        keys |= {key for key, figure in FIGURES.items() if name in (key, figure.part)}
    return keys | {FIGURES[key].measured_with or key for key in keys}


def between(kind, low, high):
    def number(text):
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low} and {high}")
        return kind(text)

    return number


def parse_settings():
    parser = argparse.ArgumentParser(prog="make bench")
    parser.add_argument("--scale", type=between(float, 0.01, 2), default=1)
    parser.add_argument("--repeats", type=between(int, 1, 100), default=3)
    parser.add_argument("--only", type=keys_named, default=set(FIGURES))
    parser.add_argument("--skip", type=keys_named, default=set())
    parser.add_argument("--minutes", type=between(float, 1, 10_000), default=10_000)
    parser.add_argument("--brokers")
    parser.add_argument("--binary", type=Path, default=BINARY)
    return parser.parse_args()


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout.strip()


def describe_run(settings):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    broker = next((ROOT / "build/kafka/libs").glob("kafka_2*.jar")).stem.split("-")[1]
    software = [
        platform.freedesktop_os_release()["PRETTY_NAME"],
        "a broker that was already running" if settings.brokers else f"Apache Kafka {broker}",
        f"librdkafka {output_of('pkg-config', '--modversion', 'rdkafka')}",
        f"SQLite {output_of('pkg-config', '--modversion', 'sqlite3')}",
        " ".join(output_of("java", "--version").split()[:2]),
    ]
    if Path(MARIADB).exists():
        software.append("MariaDB " + output_of(MARIADB, "--version").split()[2].split("-")[0])
    given = [word[2:].partition("=") for word in sys.argv[1:]]
    shown = [f"{name.upper()}={value}" for name, _, value in given if name != "binary"]
    if settings.binary != BINARY:
        shown.append(f"BINARY={os.path.relpath(settings.binary, ROOT)}")
    return {
        "command": " ".join(["make bench", *shown]),
        "date": time.strftime("%Y-%m-%d"),
        "commit": output_of("git", "describe", "--always", "--dirty"),
        "machine": f"{len(os.sched_getaffinity(0))} cores "
        f"({model[1] if model else platform.machine()}) and {memory_gib:.0f} GiB of memory",
        "software": ", ".join(software),
    }


def warm_up_broker(rig):
    with rig.scope():
        flags = {"topic": rig.new_topic(), "count": rig.scaled(WARM_UP_RECORDS)}
        rig.tool("load", **flags)
        require_complete(rig.tool("check", **flags))


def run_part(rig, name, results):
    """Returns whether it worked. A failure leaves the other parts to go on."""
    try:
        with rig.scope():
            for key, value in PARTS[name](rig):
                say(f"    {key} = {show(value, FIGURES[key].unit)}")
                results.add(key, value)
    except Exception as error:
        traceback.print_exc()
        results.fail(name, str(error))
        return False
    return True


def run_parts(rig, names, repeats, results, run, complete):
    """Keeps in `complete` the parts that have finished and never failed."""
    took_s = {}
    for repeat in range(1, repeats + 1):
        for name in names:
            left_s, _ = signal.getitimer(signal.ITIMER_REAL)
            if repeat == 1:
                results.begin(name, run)
            elif name in ONCE or name not in complete or took_s[name] > left_s:
                continue
            say(f"{name}, run {repeat}")
            began = time.monotonic()
            (complete.add if run_part(rig, name, results) else complete.discard)(name)
            took_s[name] = time.monotonic() - began
            say(f"{name} {'took' if name in complete else 'FAILED after'} {took_s[name]:.0f} s")


def main():
    for ending in (signal.SIGTERM, signal.SIGALRM):
        signal.signal(ending, signal.default_int_handler)
    settings = parse_settings()
    wanted = settings.only - settings.skip
    names = [name for name in PARTS if any(FIGURES[key].part == name for key in wanted)]
    if not names:
        sys.exit("ONLY and SKIP leave nothing to run")
    if needs := {NEEDS[name] for name in names if name in NEEDS}:
        subprocess.run(["make", "--no-print-directory", "-s", *needs], cwd=ROOT, check=True)
    run, results = describe_run(settings), Results(settings.scale)
    summary = (
        f"SCALE={settings.scale:g} REPEATS={settings.repeats}, parts: {', '.join(names)}\n"
        f"{settings.binary} on {run['machine']}; {run['software']}"
    )
    print(summary, flush=True)

    complete = set()
    signal.setitimer(signal.ITIMER_REAL, settings.minutes * 60)
    try:
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="run-", dir=BUILT))
            brokers = settings.brokers
            if not brokers:
                broker = Broker(
                    f"{folder}/kafka", settings={"log.segment.delete.delay.ms": 0}, jvm=FULL_SPEED
                )
                stack.callback(broker.start().kill)
                brokers = broker.address
            rig = Rig(brokers, folder, settings.binary, settings.scale, wanted)
            warm_up_broker(rig)
            run_parts(rig, names, settings.repeats, results, run, complete)
    except KeyboardInterrupt:
        say("stopped by a signal or by MINUTES")
    signal.alarm(0)

    results.path.with_suffix(".svg").write_text(draw(results))
    begun = [name for name, part in results.parts.items() if part["run"] is run]
    print("", summary, *tables(results, begun), peers_wins(results), sep="\n\n")
    print(f"Saved in {results.path} and .svg, with what earlier runs measured of other parts.")
    if unfinished := set(names) - complete:
        sys.exit(f"Not complete: {', '.join(sorted(unfinished))}")


main()
