"""Turns samples into a Markdown table and an SVG chart."""

from html import escape
from statistics import median

Samples = dict[str, dict[str, list[float]]]  # by measure and contender

FREEZER = "freezer, PyInstaller"
BASELINE = "plain PyInstaller"
_MEGABYTES = ("size without data", "peak memory")
_CHARTED = ("cold build", "after an edit", "size without data", "start to exit")


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def _unit(measure: str) -> str:
    return "MB" if measure in _MEGABYTES else "s"


def _cell(measure: str, values: list[float]) -> str:
    if not values:
        return ""
    low, high = _number(min(values)), _number(max(values))
    return f"{_number(median(values))} {_unit(measure)}" + (f" ({low} to {high})" if low != high else "")


def markdown(samples: Samples) -> str:
    """Medians with their range, and freezer's as a fraction of plain PyInstaller's."""
    names = list(samples["start to exit"])
    rows = [["", *names, "freezer / plain"], ["---"] * (len(names) + 2)]
    for measure, by_name in samples.items():
        ratio = f"{median(by_name[FREEZER]) / median(by_name[BASELINE]):.2g}" if by_name.get(BASELINE) else ""
        rows.append([measure, *(_cell(measure, by_name.get(name, [])) for name in names), ratio])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def chart(samples: Samples) -> str:
    shapes, top = [], 8
    for measure in _CHARTED:
        medians = {name: median(values) for name, values in samples[measure].items() if values}
        shapes.append(f'<text x="8" y="{top + 14}" font-weight="bold">{escape(measure)}</text>')
        for name, value in medians.items():
            top += 20
            width = max(1, round(380 * value / max(medians.values())))
            colour = "#2673c9" if name.startswith("freezer") else "#9aa3ad"
            shapes += [
                f'<text x="160" y="{top + 13}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="168" y="{top + 2}" width="{width}" height="14" fill="{colour}"/>',
                f'<text x="{174 + width}" y="{top + 13}">{_number(value)} {_unit(measure)}</text>',
            ]
        top += 32
    frame = f'width="620" height="{top}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {frame} font-family="sans-serif" font-size="13">'
    return "\n".join([start, f'<rect {frame} fill="#fff"/>', *shapes, "</svg>\n"])
