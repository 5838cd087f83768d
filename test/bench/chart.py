"""The chart: a panel of bars for each comparison, as SVG."""

from html import escape

from bench.digits import show
from bench.figures import FIGURES

# In each panel retryd comes first.
PANELS = {
    "Intake: records of 1 KiB a second (more is better)": {
        "intake_per_s": "retryd",
        "bare_insert_per_s": "Bare SQLite",
        "quartz_intake_per_s": "Quartz on MariaDB",
    },
    "Release: records of 1 KiB a second (more is better)": {
        "release_per_s": "retryd",
        "bare_drain_per_s": "Bare SQLite",
        "bare_producer_per_s": "Bare producer",
        "quartz_release_per_s": "Quartz on MariaDB",
    },
    "Fail, wait 1 s, succeed: records a second (more is better)": {
        "end_to_end_per_s": "retryd, Java client",
        "spring_per_s": "Spring Kafka, RECORD",
        "spring_batch_per_s": "Spring Kafka, BATCH",
    },
    "Lateness at 10,000 a second, 99th percentile (less is better)": {
        "lateness_p99_ms": "retryd",
        "spring_lateness_p99_ms": "Spring Kafka",
        "quartz_lateness_p99_ms": "Quartz on MariaDB",
    },
    "Peak memory with a million records of 1 KiB (less is better)": {
        "rss_1m_mib": "retryd",
        "quartz_rss_1m_mib": "Quartz on MariaDB",
    },
}
WIDTH, LEFT, BAR_WIDTH, ROW = 720, 180, 400, 24


def bar(results, key, label, y, largest, colour):
    samples = results.samples(key)
    low, middle, high = (
        LEFT + value / largest * BAR_WIDTH for value in (min(samples), results[key], max(samples))
    )
    text = show(results[key], FIGURES[key].unit)
    yield f'<text x="{LEFT - 8}" y="{y + 13}" text-anchor="end">{escape(label)}</text>'
    width = max(middle - LEFT, 1)
    yield f'<rect x="{LEFT}" y="{y}" width="{width:.1f}" height="17" fill="{colour}"/>'
    if len(samples) > 1:
        yield f'<path d="M{low:.1f} {y + 4}v9m0 -4.5H{high:.1f}m0 -4.5v9" stroke="#1f2328"/>'
    yield f'<text x="{high + 8:.1f}" y="{y + 13}">{escape(text)}</text>'


def draw(results):
    shapes, y = [], 12
    for title, labels in PANELS.items():
        keys = [key for key in labels if key in results]
        if not keys:
            continue
        shapes.append(f'<text x="16" y="{y + 14}" font-weight="bold">{escape(title)}</text>')
        largest = max(max(results.samples(key)) for key in keys)
        for key in keys:
            y += ROW
            colour = "#2f6feb" if labels[key].startswith("retryd") else "#aab2bd"
            shapes += bar(results, key, labels[key], y, largest, colour)
        y += ROW + 14
    note = "" if results.scale == 1 else f" SCALE={results.scale:g}, not the full size."
    shapes.append(f'<text x="16" y="{y + 8}">Bars are medians. Lines span the runs.{note}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y + ROW}" width="{WIDTH}" '
        'role="img" font-family="sans-serif" font-size="13" fill="#1f2328">\n'
        "<title>retryd beside its peers and the bare libraries</title>\n"
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )
