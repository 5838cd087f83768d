"""The commands in docs/operations.md do what the page says."""

import json
import os
import re
import subprocess

from operations.letters import bury, outage
from operations.terminal import Terminal
from support.api import Cli
from support.broker import ROOT
from support.records import header, read

RUNBOOK, API_SECTION = (ROOT / "docs/operations.md").read_text().split("\n## The API\n")


def follow(page, api, topic, folder):
    """Runs a page's commands in one shell on a terminal, and answers each question with yes."""
    script = "".join(re.findall(r"^```sh\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    script = script.replace("orders", topic).replace("http://127.0.0.1:8480", api.daemon.url)
    (folder / "bin").mkdir()
    (folder / "bin/retryd").symlink_to(api.daemon.binary.resolve())
    environment = Cli(api.daemon).environment | {
        "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
        "no_proxy": "127.0.0.1",
    }

    class Shell:
        def start(self, **streams):
            command = ["bash", "-euo", "pipefail", "-c", script]
            return subprocess.Popen(command, cwd=folder, env=environment, **streams)

    with Terminal(Shell(), columns=160) as terminal:
        terminal.type("y\n" * 10)
        assert terminal.finish() == 0, terminal.text
    return terminal.text


def test_the_runbook_resolves_an_outage(own, brokers, topic, tmp_path):
    api = own()
    bury(api, list(outage(topic, 100)))
    printed = follow(RUNBOOK, api, topic, tmp_path)
    assert "Replay 59 dead letters at 500/s? [y/N]" in printed
    heading = re.search(r"^CAUSE .*", RUNBOOK, re.MULTILINE)[0]
    assert heading.split() in [line.split() for line in printed.splitlines()]

    assert len((tmp_path / f"{topic}.jsonl").read_text().splitlines()) == 100
    records = read(brokers, topic, 61)
    assert len(records) == 61
    [mended] = [record for record in records if header(record, "mended")]
    assert json.loads(mended.value())["amount"] == 99.5
    left = api.get("/dead/groups")["items"]
    assert [(group["error_type"], group["count"]) for group in left] == [("ValueError", 9)]


def test_the_api_example_replays_the_largest_group(own, brokers, topic, tmp_path):
    api = own()
    bury(api, list(outage(topic, 10)))
    assert "payments did not answer" in follow(API_SECTION, api, topic, tmp_path)
    assert len(read(brokers, topic, 6)) == 6


def test_the_page_has_every_command_and_only_flags_that_help_lists(cli):
    commands = [("status",), ("pause",), ("resume",), ("rate",)]
    for family in ("pending", "dead", "jobs", "outages", "blocked"):
        verbs = re.findall(r"^  (\w+)  +[A-Z]", cli(family, "--help").out, re.MULTILINE)
        assert len(verbs) >= (2 if family == "outages" else 3)
        commands += [(family, verb) for verb in verbs]
    offered = set()
    for command in commands:
        assert f"`{' '.join(command)}" in RUNBOOK
        printed = cli(*command, "--help").out
        assert f"retryd {' '.join(command)} " in printed
        offered |= set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", printed, re.MULTILINE))
    assert offered >= set(re.findall(r"--[a-z][\w-]+", RUNBOOK))
