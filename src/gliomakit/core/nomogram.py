"""A nomogram in words and as a drawing."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from gliomakit.core.results import Chart, Landmark, NomogramResult
from gliomakit.core.summary import percent

NO_NOMOGRAM = (
    "No nomogram: it needs IDH, predicted or known, and an adult within the ages of its training patients. "
    "It is not drawn where another model gives the curve."
)

_WIDTH, _LEFT, _RIGHT = 640, 196, 596
_ROW, _LETTER = 46, 6.3
_INK, _MUTED, _MARK = "#1c232b", "#56616d", "#d55e00"
# How far under its axis a label may stand, in order of preference.
_LINES = (17, 28, -8, -19)


def nomogram_rows(nomogram: NomogramResult | None) -> list[tuple[str, str]]:
    rows = []
    for chart in nomogram["endpoints"].values() if nomogram else ():
        median = (
            f"over {chart['longest_months']}" if chart["median_months"] is None else f"{chart['median_months']:.0f}"
        )
        rows.append((chart["title"], f"{chart['total_points']:.0f} points; median {median} months"))
        rows += [(_outcome_title(chart, outcome), _chance(outcome)) for outcome in chart["outcomes"]]
    return rows


def nomogram_svg(nomogram: NomogramResult, endpoint: str | None = None) -> str:
    """One endpoint, or all of them stacked. It keeps to SVG Tiny, which is what Qt draws."""
    parts, top = [], 0
    for chart in (chart for name, chart in nomogram["endpoints"].items() if endpoint in (None, name)):
        parts += [f'<g transform="translate(0,{top})">', *_chart(chart), "</g>"]
        top += _ROW * (len(chart["axes"]) + len(chart["outcomes"]) + 3) + 10
    size = f'width="{_WIDTH}" height="{top}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {_WIDTH} {top}" font-family="sans-serif">',
            f'<rect {size} fill="#fff"/>',
            *parts,
            "</svg>\n",
        ]
    )


def _outcome_title(chart: Chart, outcome: Landmark) -> str:
    return f"{chart['state']} at {outcome['months']} months"


def _chance(outcome: Landmark) -> str:
    return f"{percent(outcome['value'])} ({percent(outcome['low'])} to {percent(outcome['high'])})"


def _chart(chart: Chart) -> Iterator[str]:
    most, total = chart["most_points"], chart.get("total_points")
    yield _text(6, 20, chart["title"], 14, weight="bold")
    if "stratum" in chart:
        below = _ROW * (len(chart["axes"]) + len(chart["outcomes"]) + 3) - 8
        yield _text(6, below, f"The outcomes' scales are those of {chart['stratum']} tumours.", 10, _MUTED)
    y = _ROW + 4
    yield from _axis(y, "Points", [(str(points), points) for points in range(0, 101, 10)], 100)
    for axis in chart["axes"]:
        y += _ROW
        yield from _axis(y, axis["title"], axis["ticks"], 100, axis.get("text", ""), axis["category"])
        for (_, points), share in zip(axis["ticks"], axis.get("shares", ()), strict=False):
            if 0 < share < 1:
                place = f'cx="{_x(points, 100)}" cy="{y}" r="{9 * share**0.5:.1f}"'
                yield f'<circle {place} fill="{_MARK}" fill-opacity="0.3"/>'
        if "points" in axis:
            yield _mark(_x(axis["points"], 100), y)
            yield _text(_x(axis["points"], 100), y - 10, f"{axis['points']:.0f}", 11, _MARK, "middle")
    y += _ROW
    step = 50 if most > 240 else 20
    ruler = [(str(points), points) for points in range(0, most + 1, step)]
    said = "" if total is None else f"{total:.0f}{' on average' if chart['averaged'] else ''}"
    yield from _axis(y, "Total points", ruler, most, said)
    if total is not None:
        yield _mark(_x(total, most), y)
        # An average of survival over uncertain markers does not lie under the average of their points.
        if not chart["averaged"]:
            yield _line(_x(total, most), y, _x(total, most), y + _ROW * len(chart["outcomes"]), _MARK, "3,3")
    for outcome in chart["outcomes"]:
        y += _ROW
        said = _chance(outcome) if "value" in outcome else ""
        yield from _axis(y, _outcome_title(chart, outcome), outcome["ticks"], most, said, whole=True)
        if "points" in outcome:
            yield _mark(_x(outcome["points"], most), y)


def _axis(
    y: int, title: str, ticks: Sequence[Any], most: int, said: str = "", category: bool = False, whole: bool = False
) -> Iterator[str]:
    """A label that would touch its neighbour moves to another line if it names a category, and is dropped otherwise."""
    yield _text(6, y + (-2 if said else 4), title if len(title) < 31 else title[:29] + "\N{HORIZONTAL ELLIPSIS}", 11)
    if said:
        yield _text(6, y + 12, said, 11, _MARK)
    places = sorted((_x(points, most), label) for label, points in ticks)
    yield _line(_LEFT if whole else places[0][0], y, _RIGHT if whole else places[-1][0], y, _INK)
    free_from = dict.fromkeys(_LINES if category else _LINES[:1], 0.0)
    for x, label in places:
        half = _LETTER * len(label) / 2
        middle = min(x, _WIDTH - half - 2)
        line = next((line for line, start in free_from.items() if middle - half >= start), None)
        if line is None and category:
            line = min(free_from, key=free_from.__getitem__)
        yield _line(x, y, x, y + (-5 if line and line < 0 else 5), _INK)
        if line is not None:
            free_from[line] = middle + half + 4
            yield _text(middle, y + line, label, 10, _MUTED, "middle")


def _x(points: float, most: int) -> float:
    return round(_LEFT + (_RIGHT - _LEFT) * min(max(points / most, 0), 1), 1)


def _mark(x: float, y: int) -> str:
    return f'<path d="M{x},{y - 6} l5,6 l-5,6 l-5,-6 z" fill="{_MARK}" stroke="#fff" stroke-width="0.8"/>'


def _line(x1: float, y1: float, x2: float, y2: float, colour: str, dashes: str = "none") -> str:
    return f'<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}" stroke="{colour}" stroke-dasharray="{dashes}"/>'


def _text(
    x: float, y: float, text: str, size: int, colour: str = _INK, anchor: str = "start", weight: str = "normal"
) -> str:
    style = f'font-size="{size}" font-weight="{weight}" fill="{colour}" text-anchor="{anchor}"'
    return f'<text x="{x:.1f}" y="{y}" {style}>{escape("".join(filter(str.isprintable, text)))}</text>'
