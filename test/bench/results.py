"""build/bench.json: each figure's median under its key, and under "figures" how it came about."""

import json
import statistics

from bench.figures import FIGURES
from support.broker import ROOT

PATH = ROOT / "build/bench.json"


class Results:
    """What earlier runs left. A figure that this run measures replaces theirs."""

    def __init__(self, path=PATH):
        self.path = path
        saved = json.loads(path.read_text()) if path.exists() else {}
        self.figures = {k: v for k, v in saved.get("figures", {}).items() if k in FIGURES}
        self.failures = saved.get("failures", {})
        self.fresh = set()

    def __contains__(self, key):
        return key in self.figures

    def __getitem__(self, key):
        return statistics.median(self.samples(key))

    def samples(self, key):
        return self.figures[key]["samples"]

    def add(self, key, value, run):
        if key not in self.fresh:
            self.fresh.add(key)
            self.figures[key] = {"unit": FIGURES[key].unit, "samples": [], "run": run}
        self.samples(key).append(round(value, 4))
        self.save()

    def save(self):
        medians = {key: self[key] for key in FIGURES if key in self}
        draft = self.path.with_suffix(".tmp")
        everything = medians | {"figures": self.figures, "failures": self.failures}
        draft.write_text(json.dumps(everything, indent=2, ensure_ascii=False) + "\n")
        draft.replace(self.path)
