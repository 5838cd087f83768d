"""Runs the chosen cases side by side, since they mostly wait, and prints their figures."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from outage.stage import Stage

FIGURES = {}


@pytest.fixture(scope="session")
def runs(request, brokers, tmp_path_factory):
    def run(name, case, folder):
        with Stage(brokers, folder) as stage:
            case(stage, FIGURES.setdefault(name, {}))

    chosen = [item.callspec.params for item in request.session.items if "runs" in item.fixturenames]
    with ThreadPoolExecutor(len(chosen)) as threads:
        yield {
            each["name"]: threads.submit(run, **each, folder=tmp_path_factory.mktemp(each["name"]))
            for each in chosen
        }


def pytest_terminal_summary(terminalreporter):
    for case, figures in FIGURES.items():
        terminalreporter.write_line(f"{case}: {json.dumps(figures)}")
