"""Runs a fault campaign and prints its figures. `make test-faults` calls this."""

import argparse
import collections
import contextlib
import dataclasses
import json
import os
import shutil
import signal
import statistics
import sys
from pathlib import Path

from faults import hosts
from faults.cluster import Cluster
from faults.instance import SESSION_MS
from faults.kinds import KINDS
from faults.rig import Rig
from faults.schedule import has_tag, make_schedule

# The targets for repeats and takeovers are judged from this size on. A short run is too dense.
FULL_FAULTS, FULL_RECORDS = 200, 1_000_000
REPEATS_MAX = 0.01
TAKEOVER_MAX_MS = SESSION_MS + 5000


def run(rig, rounds, records):
    try:
        rig.start()
        rig.play(rounds, records)
        rig.wait_drained()
    finally:
        rig.kill()
    verdict = rig.judge()
    (rig.folder / "verdict.json").write_text(json.dumps(dataclasses.asdict(verdict)))
    return verdict


def report(verdict, rounds):
    counts = collections.Counter(fault.name for faults in rounds for fault in faults)
    print(f"faults: {counts.total()}:", ", ".join(f"{n} {k}" for k, n in sorted(counts.items())))
    print(f"records: {verdict.records}, with {verdict.retries} retries")
    print(f"redelivered: {verdict.redelivered}; dead letters: {verdict.dead}")
    for name, cases in verdict.violations.items():
        print(f"{name}: {len(cases)}", *cases[:3], sep="\n    ")
    print(f"repeats: {verdict.repeats}, {verdict.repeats / verdict.retries:.2%} of the retries")
    if times := verdict.takeovers_ms:
        print(
            f"takeovers timed: {len(times)}, median {statistics.median(times) / 1000:.1f} s, "
            f"longest {max(times) / 1000:.1f} s, with a session timeout of {SESSION_MS // 1000} s"
        )
    print(f"load average: {os.getloadavg()[2]:.1f} over 15 minutes, on {os.cpu_count()} cores")


def failures_of(verdict, options):
    failures = [f"records were {name}" for name, cases in verdict.violations.items() if cases]
    if options.faults >= FULL_FAULTS and options.records >= FULL_RECORDS:
        if verdict.repeats >= REPEATS_MAX * verdict.retries:
            failures.append(f"repeats are not under {REPEATS_MAX:.0%}")
        if not verdict.takeovers_ms or max(verdict.takeovers_ms) > TAKEOVER_MAX_MS:
            failures.append(f"takeovers are not within {TAKEOVER_MAX_MS // 1000} s")
    return failures


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    for number in ("seed", "faults", "records"):
        parser.add_argument(f"--{number}", type=int, required=True)
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--mutant", type=Path, help="a build that the checker must find lossy")
    parser.add_argument("--folder", type=Path, required=True, help="for logs; emptied first")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    options = parser.parse_args()
    if options.faults < 1 or options.records < 1000:
        parser.error("it takes at least 1 fault and 1000 records")
    return options


def main():
    options = parse_options()
    has_root = hosts.enter_namespaces()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(line_buffering=True)
    make_host = hosts.Namespace if has_root else hosts.Loopback
    names = [name for name in options.kinds if has_root or not has_tag(name, "root")]
    if skipped := [name for name in options.kinds if name not in names]:
        print("SKIPPED, for want of root or user namespaces outside a chroot:", ", ".join(skipped))

    folder = options.folder.resolve()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    print(f"seed {options.seed}; logs are in {options.folder}")
    with contextlib.ExitStack() as cleanup:
        cluster = Cluster(folder, make_host)
        for node in cluster.nodes:
            cleanup.callback(shutil.rmtree, node.folder / "data", ignore_errors=True)
        cleanup.callback(cluster.kill)
        cluster.start()

        rounds = make_schedule(options.seed, options.faults, names)
        rig = Rig(folder / "real", cluster, make_host, options.binary, options.seed)
        verdict = run(rig, rounds, options.records)
        report(verdict, rounds)
        failures = failures_of(verdict, options)
        if not failures:
            shutil.rmtree(rig.archive.folder)

        if options.mutant:
            print("Now a build that commits too early:")
            rig = Rig(folder / "mutant", cluster, make_host, options.mutant, options.seed)
            rounds = make_schedule(options.seed, 1, ["delete_store"])
            rounds[0][0].after_s = 3  # Time to commit what it holds.
            verdict = run(rig, rounds, 2000)
            print(f"the checker finds {len(verdict.violations['lost'])} of its records lost")
            if not verdict.violations["lost"]:
                failures.append("the checker missed the build that commits too early")
    sys.exit(f"FAILED: {'; '.join(failures)}" if failures else None)


if __name__ == "__main__":
    main()
