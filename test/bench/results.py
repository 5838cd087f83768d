"""build/bench.json: each figure's median under its key, and under "parts" how it came about."""

import json
import statistics

from bench.figures import FIGURES
from support.broker import ROOT


class Results:
    """Each scale has a file of its own. All figures of a part come from the last run of it."""

    def __init__(self, scale=1):
        self.scale = scale
        self.path = ROOT / ("build/bench.json" if scale == 1 else f"build/bench-{scale:g}.json")
        self.parts = json.loads(self.path.read_text())["parts"] if self.path.exists() else {}

    def __contains__(self, key):
        return bool(self.samples(key))

    def __getitem__(self, key):
        return statistics.median(self.samples(key))

    def samples(self, key):
        return self.parts.get(FIGURES[key].part, {"samples": {}})["samples"].get(key, [])

    def begin(self, part, run):
        self.parts[part] = {"run": run, "samples": {}}

    def add(self, key, value):
        self.parts[FIGURES[key].part]["samples"].setdefault(key, []).append(round(value, 4))
        self.save()

    def fail(self, part, why):
        self.parts[part]["failure"] = why
        self.save()

    def save(self):
        medians = {key: self[key] for key in FIGURES if key in self}
        draft = self.path.with_suffix(".tmp")
        draft.write_text(json.dumps(medians | {"parts": self.parts}, indent=2) + "\n")
        draft.replace(self.path)
