"""How a figure is written."""


def show(value, unit=""):
    """Three significant digits: a benchmark has no more."""
    rounded = float(f"{value:.3g}")
    text = f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"
    return text + (unit if unit in ("", "/s") else f" {unit}")
