"""The charts of an evaluation, as SVG. Margins are fixed, because a layout engine would draw each chart twice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gliomakit.report.charts import COLOURS, INK, MUTED, RULE, new_figure, svg

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# In inches. Two charts fill a report's column.
_WIDTH, _HEIGHT = 4.7, 3.4
_LETTER, _ROW = 0.068, 0.17
_SMALL = 8.5
_LONGEST_LABEL = 48

Numbers = Sequence[float] | np.ndarray


@dataclass(frozen=True)
class Line:
    """With `low` and `high`, points with their intervals."""

    label: str
    x: Numbers
    y: Numbers
    colour: str = COLOURS[0]
    dashed: bool = False
    low: Numbers | None = None
    high: Numbers | None = None


def line_chart(lines: Sequence[Line], x_title: str, y_title: str, legend: Any = "lower right", **settings: Any) -> str:
    """`settings` are properties of the axes, such as `xlim`."""
    figure, axes = _frame(0.68, 0.52)
    for layer, line in enumerate(lines):
        style: dict[str, Any] = {"color": line.colour, "linewidth": 1.0 if line.dashed else 1.5, "zorder": 100 - layer}
        if line.low is not None and line.high is not None:
            axes.vlines(line.x, line.low, line.high, color=line.colour, linewidth=0.8, zorder=100 - layer)
            style |= {"marker": "o", "markersize": 3.5, "linewidth": 1.0, "clip_on": False}
        axes.plot(line.x, line.y, label=_short(line.label), linestyle="--" if line.dashed else "-", **style)
    axes.set(**settings)
    if any(line.label for line in lines):
        key = axes.legend(loc=legend, fontsize=_SMALL, edgecolor="none", framealpha=0.75, handlelength=1.6)
        key.set_zorder(101)
    return _titled(figure, axes, x_title, y_title)


def roc_band_chart(line: Line) -> str:
    """A ROC curve within a shaded band, from `low` to `high`."""
    assert line.low is not None and line.high is not None
    figure, axes = _frame(0.68, 0.52)
    axes.plot((0, 1), (0, 1), "--", color=RULE, linewidth=1)
    axes.fill_between(line.x, line.low, line.high, color=line.colour, alpha=0.18, linewidth=0)
    axes.plot(line.x, line.y, color=line.colour, linewidth=1.5, label=line.label)
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    axes.legend(loc="lower right", fontsize=_SMALL, frameon=False)
    return _titled(figure, axes, "1 \N{MINUS SIGN} specificity", "Sensitivity")


def matrix_chart(counts: Sequence[Sequence[int]], rows: Sequence[str], columns: Sequence[str]) -> str:
    """A confusion matrix, whose rows are the actual classes. Each cell is shaded by its share of its row."""
    crowded = sum(map(len, columns)) > 44
    figure, axes = _frame(0.5 + _LETTER * max(map(len, rows)), 0.9 if crowded else 0.52)
    shares = np.array(counts) / np.maximum(np.sum(counts, axis=1, keepdims=True), 1)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1.1, edgecolors="white", linewidth=1)
    for (row, column), share in np.ndenumerate(shares):
        text = f"{counts[row][column]}\n{share:.0%}" if len(rows) < 4 else str(counts[row][column])
        colour = "white" if share > 0.6 else INK
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", fontsize=9.5, color=colour)
    slanted: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, **slanted)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return _titled(figure, axes, "Predicted", "Actual")


def survival_chart(
    groups: Mapping[str, Mapping[str, Any]],
    ticks: Sequence[int],
    colours: Sequence[str],
    y_title: str,
    remark: str = "",
) -> str:
    """Kaplan-Meier curves over their numbers at risk, whose rows are also the legend.

    A group has `months`, `survival`, `low`, `high`, `censored_months`, and `at_risk` at each of `ticks`.
    """
    table = _ROW * (len(groups) + 1) + 0.05
    figure, axes = _frame(max(0.68, 0.3 + _LETTER * max(map(len, groups))), 0.52 + table, _HEIGHT + table - 0.3)
    inches = figure.dpi_scale_trans
    below: dict[str, Any] = {"xycoords": ("data", inches), "ha": "center", "fontsize": _SMALL, "annotation_clip": False}
    figure.text(0.05, table - _ROW + 0.04, "At risk", transform=inches, fontsize=_SMALL, color=MUTED)
    for row, ((name, group), colour) in enumerate(zip(groups.items(), colours, strict=False)):
        months, alive, censored = (np.asarray(group[key]) for key in ("months", "survival", "censored_months"))
        axes.step(months, alive, where="post", color=colour, linewidth=1.5)
        axes.plot(censored, alive[np.searchsorted(months, censored, "right") - 1], "|", color=colour, ms=4, mew=0.6)
        if len(groups) <= 2:
            axes.fill_between(months, group["low"], group["high"], step="post", color=colour, alpha=0.14, linewidth=0)
        height = table - _ROW * (row + 2) + 0.04
        figure.text(0.05, height, name, transform=inches, fontsize=_SMALL, color=colour)
        for month, count in zip(ticks, group["at_risk"], strict=True):
            axes.annotate(str(count), (month, height), color=colour, **below)
    longest = max(group["months"][-1] for group in groups.values()) or 1
    axes.set(xticks=ticks, xlim=(0, longest * 1.02), ylim=(0, 1.02))
    axes.text(1, 0.97, remark, transform=axes.transAxes, ha="right", va="top", fontsize=_SMALL, color=INK)
    return _titled(figure, axes, "Months", y_title, table)


def interval_chart(rows: Mapping[str, Sequence[float]], x_title: str) -> str:
    """A forest plot of ratios. Each row is a value with the two ends of its interval."""
    labels = list(map(_short, rows))
    figure, axes = _frame(min(0.2 + _LETTER * max(map(len, labels)), 3.3), 0.52, 0.75 + 0.27 * len(rows))
    values, low, high = np.array(list(rows.values()), float).T
    axes.axvline(1, color=RULE, linewidth=1)
    axes.hlines(range(len(rows)), low, high, color=COLOURS[0], linewidth=1.2)
    axes.plot(values, range(len(rows)), "s", color=COLOURS[0], markersize=4.5)
    axes.set_yticks(range(len(rows)), labels)
    reach = np.log2(min(low.min(), 1)), np.log2(max(high.max(), 1))
    ticks = 2.0 ** np.arange(np.floor(reach[0]), np.ceil(reach[1]) + 1)
    axes.set(ylim=(len(rows) - 0.5, -0.5), xscale="log", xlim=(ticks[0] / 1.1, ticks[-1] * 1.1))
    axes.set_xticks(ticks[:: len(ticks) // 6 + 1], [f"{tick:.3g}" for tick in ticks[:: len(ticks) // 6 + 1]])
    axes.minorticks_off()
    return _titled(figure, axes, x_title, "")


def spread_chart(samples: Mapping[str, np.ndarray], y_title: str, **settings: Any) -> str:
    """A box for each sample, with the patients beyond its whiskers as points."""
    figure, axes = _frame(0.68, 0.35)
    outliers = {"marker": "o", "markersize": 3, "markeredgecolor": MUTED}
    median = {"color": COLOURS[0], "linewidth": 2}
    axes.boxplot(list(samples.values()), tick_labels=list(samples), widths=0.5, flierprops=outliers, medianprops=median)
    axes.set(**settings)
    return _titled(figure, axes, "", y_title)


def bland_altman_chart(means: Numbers, differences: Numbers, limits: Sequence[float], unit: str) -> str:
    """`limits` are the mean difference and the two limits of agreement."""
    figure, axes = _frame(0.68, 0.52)
    for level, style in zip(limits, ("-", "--", "--"), strict=True):
        axes.axhline(level, color=MUTED, linewidth=1, linestyle=style)
    axes.plot(means, differences, "o", color=COLOURS[0], markersize=3.5)
    return _titled(figure, axes, f"Mean of the two, {unit}", f"Mask less reference, {unit}")


def flow_chart(given: int, excluded: Mapping[str, int], analysed: int) -> str:
    """A patient flow diagram: those given above, those evaluated below, and the exclusions to the side."""
    lines = [f"Excluded (n = {given - analysed:,})", *(f"{_short(why)}: {n:,}" for why, n in excluded.items())]
    height = 1.6 + _ROW * len(lines)
    figure = new_figure(_WIDTH, height, layout=None)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(0, height))
    axes.set_axis_off()
    box = {"boxstyle": "square,pad=0.6", "facecolor": "white", "edgecolor": MUTED}
    style: dict[str, Any] = {"va": "center", "fontsize": _SMALL, "color": INK, "bbox": box}
    axes.text(0.8, height - 0.35, f"Studies given\n(n = {given:,})", ha="center", **style)
    axes.text(0.8, 0.35, f"Patients evaluated\n(n = {analysed:,})", ha="center", **style)
    axes.text(1.4, height / 2, "\n".join(lines), ha="left", linespacing=1.4, **style)
    for start, end in (((0.8, height - 0.55), (0.8, 0.55)), ((0.78, height / 2), (1.34, height / 2))):
        axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": MUTED})
    return svg(figure)


def _frame(left: float, bottom: float, height: float = _HEIGHT) -> tuple["Figure", "Axes"]:
    figure = new_figure(_WIDTH, height, layout=None)
    box = left / _WIDTH, bottom / height, 1 - (left + 0.2) / _WIDTH, 1 - (bottom + 0.12) / height
    return figure, figure.add_axes(box)


def _titled(figure: "Figure", axes: "Axes", x_title: str, y_title: str, raised: float = 0.0) -> str:
    """Placing the titles saves measuring every tick label."""
    (left, bottom), (right, top) = axes.get_position().get_points() * figure.get_size_inches()
    for axis, title, (x, y) in (
        (axes.xaxis, x_title, ((left + right) / 2, raised + 0.22)),
        (axes.yaxis, y_title, (0.2, (bottom + top) / 2)),
    ):
        axis.set_label_text(title, fontsize=9.5, color=INK)
        axis.set_label_coords(x, y, transform=figure.dpi_scale_trans)
    axes.set_title("", y=1)
    return svg(figure)


def _short(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else label[: _LONGEST_LABEL - 1] + "\N{HORIZONTAL ELLIPSIS}"
