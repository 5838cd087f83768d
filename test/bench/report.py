"""The tables. Run as a program, it writes them and the chart into docs/performance.md."""

import math
import re
import sys

from bench.chart import draw
from bench.digits import show
from bench.figures import CONTESTS, FIGURES, SECTIONS
from bench.results import Results
from support.broker import ROOT

PAGE = ROOT / "docs/performance.md"
RUN = "Measured by `{command}` at commit {commit}, on {machine}."
# Failures a second, and how long each waits in minutes.
LOADS = [(10, 60), (100, 60), (1000, 5), (1000, 60), (10_000, 1)]
SIZING_KEYS = ("disk_bytes", "steady_cpu_us", "idle_cpu_percent", "intake_per_s", "release_per_s")


def table(rows):
    """Markdown that also reads well in a terminal."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def row_of(figure, results):
    median, verdict = "not measured", ""
    if figure.key in results:
        samples = results.samples(figure.key)
        median = show(results[figure.key], figure.unit)
        if len(samples) > 1:
            median += f" ({show(min(samples))} to {show(max(samples))})"
        if results.scale == 1:
            verdict = {True: ": met", False: ": **missed**", None: ""}[figure.is_met(results)]
    target = [figure.target + verdict] if figure.target else []
    return [figure.label, f"`{figure.key}`", median, *target]


def tables(results, parts=None):
    """With `parts`, only what those have measured."""
    for title, figures in SECTIONS.items():
        figures = [f for f in figures if parts is None or (f.part in parts and f.key in results)]
        if figures:
            head = ["Figure", "Key", "Median"] + ["Target"] * (title == "Targets")
            yield f"### {title}\n\n" + table([head, *(row_of(f, results) for f in figures)])


def peers_wins(results):
    held = [contest for contest in CONTESTS if contest[0] in results and contest[1] in results]
    wins = [
        f"{peer} wins on {subject} (`{theirs}` against `{ours}`)."
        for ours, theirs, peer, subject, is_more_better in held
        if (results[theirs] > results[ours]) == is_more_better
    ]
    return " ".join(wins) or ("No peer wins on a figure that both have." if held else "")


def provenance(results):
    """Sentences on the runs that the figures come from, and on each part that failed."""
    runs = {}
    for name, part in results.parts.items():
        runs.setdefault(RUN.format_map(part["run"]), []).append(f"`{name}`")
        if "failure" in part:
            yield f"The part `{name}` did not finish: its figures are those it had checked by then."
    for run, names in runs.items():
        yield f"{', '.join(names)}: {run}" if len(runs) > 1 else run
    software = sorted({part["run"]["software"] for part in results.parts.values()})
    yield f"The software was {'; or '.join(software)}."
    most = max(len(results.samples(key)) for key in FIGURES)
    if most > 1:
        yield f"A figure with a range is the median of up to {most} runs. The others are from one."
    else:
        yield "Each figure is from one run."


def figures_section(results):
    chart = "![The figures as bars](performance.svg)"
    paragraphs = [*provenance(results), chart, peers_wins(results), *tables(results)]
    return "\n\n".join(filter(None, paragraphs))


def sizing_section(results):
    if not all(key in results for key in SIZING_KEYS):
        return "Not measured yet."
    rows = [["Failures a second", "Each waits", "Waiting", "Store", "CPU, of one core"]]
    rows[0] += ["Rebuild", "Release of all"]
    for per_s, minutes in LOADS:
        count = per_s * minutes * 60
        cpu = results["idle_cpu_percent"] + per_s * results["steady_cpu_us"] / 1e4
        rows.append(
            [
                f"{per_s:,}",
                f"{minutes} min",
                f"{count:,}",
                show(count * results["disk_bytes"] / 2**20, "MiB"),
                f"{math.ceil(cpu)} %",
                f"{math.ceil(count / results['intake_per_s'])} s",
                f"{math.ceil(count / results['release_per_s'])} s",
            ]
        )
    return table(rows)


def replace_section(page, name, text):
    marks = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- end of {name} -->)", re.DOTALL)
    page, count = marks.subn(lambda _: f"\n{text}\n\n", page)
    if count != 1:
        sys.exit(f"{PAGE} lacks the marks around its {name}")
    return page


def main():
    results = Results()
    if not results.parts:
        sys.exit(f"{results.path} holds no figures; run `make bench` at full size first")
    page = replace_section(PAGE.read_text(), "figures", figures_section(results))
    PAGE.write_text(replace_section(page, "sizing", sizing_section(results)))
    PAGE.with_suffix(".svg").write_text(draw(results))


if __name__ == "__main__":
    main()
