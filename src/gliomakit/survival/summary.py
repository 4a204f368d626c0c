"""A patient's curve, with the times that are read from it."""

from typing import Literal

from gliomakit.core.results import CurvePoint, Survival
from gliomakit.survival.hazard import months_until


def survival_of(
    curve: list[CurvePoint],
    risk: float,
    dps: float | None,
    group: Literal["low", "high"] | None,
    model: str,
    note: str | None,
) -> Survival:
    median, low, high = (months_until(curve, 0.5, side) for side in ("survival", "low", "high"))
    quartiles = [months_until(curve, 0.75), months_until(curve, 0.25)]
    return Survival(risk, dps, group, median, low, high, curve, model, note, quartiles)
