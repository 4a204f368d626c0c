"""The arterial input functions, drawn for the user to check. Importing Matplotlib would take longer than the fits."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gliomakit.core.maps import SERIES
from gliomakit.physiology.perfusion import Artery
from gliomakit.report.charts import COLOURS, MUTED
from gliomakit.report.page import render

MOST_TICKS = 7


def artery_svg(arteries: Mapping[str, Artery]) -> str:
    return render("artery.svg", panels=[_panel(series, artery) for series, artery in arteries.items()])


def _panel(series: str, artery: Artery) -> dict[str, Any]:
    count = f", {artery.voxels.array.sum()} voxels" if artery.voxels else ""
    low, high = min(artery.curve.min(), 0), 1.05 * max(artery.curve.max(), artery.brain.max())
    return {
        "title": f"Arterial input, {SERIES[series]}",
        "times": artery.times,
        "low": low,
        "high": high,
        "time_ticks": _ticks(artery.times[-1]),
        "rate_ticks": _ticks(high),
        "lines": [
            (f"Artery ({'automatic' if artery.automatic else 'given'}{count})", COLOURS[1], artery.curve),
            ("Mean of the brain", MUTED, artery.brain),
        ],
    }


def _ticks(end: float) -> np.ndarray:
    steps = 10 ** np.floor(np.log10(end / MOST_TICKS)) * np.array([1, 2, 5, 10])
    return np.arange(0, end, steps[steps >= end / MOST_TICKS][0])
