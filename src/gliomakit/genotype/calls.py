"""From a probability to a call, with a band between the two calls in which there is none."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gliomakit.core.names import MARKERS
from gliomakit.core.results import MarkerResult, Performance

MIMIC = (
    "An IDH-wildtype tumour that does not enhance can look IDH-mutant, and its survival is much shorter. "
    "The validated specificity does not hold for such tumours."
)
# No call is made on thinner odds than these, so a call never contradicts its probability.
_SURE = 0.7
# Nor on stricter ones, which a probability would hardly ever reach.
_SUREST = 0.98
# The share of each class of training patients that may get the opposite call.
_WRONG_SHARE = 0.1
_FEWEST_GUARDED = 10


@dataclass(frozen=True)
class Band:
    """Unaltered at or under `low`, altered at or over `high`, and indeterminate between."""

    low: float
    high: float

    def calls(self, probability: np.ndarray) -> np.ndarray:
        """1, 0, or NaN for indeterminate."""
        return np.select([probability >= self.high, probability <= self.low], [1.0, 0.0], np.nan)

    def result(
        self, marker: str, model: str, performance: Performance, probability: float, called: float = np.nan
    ) -> MarkerResult:
        call = None if np.isnan(called) else MARKERS[marker].call(bool(called))
        shown = None if np.isnan(probability) else float(probability)
        return MarkerResult(
            "predicted" if call else "indeterminate", shown, call, model, self.high, performance, None, self.low
        )


def not_predictable(model: str, reason: str | None) -> MarkerResult:
    """A model stores no `reason` for a marker that was declared after it was trained."""
    note = f"Not predictable: {reason or 'this model was not trained for it'}."
    return MarkerResult("not_predictable", model=model, note=note)


def make_calls(
    bands: Mapping[str, Band], probabilities: Mapping[str, np.ndarray], mutant: np.ndarray | bool = True
) -> dict[str, np.ndarray]:
    """Codeleted implies IDH-mutant, whose threshold may be the stricter. `mutant` stands in where IDH has no band.

    A tumour that is called IDH-wildtype is thereby called intact.
    """
    calls = {marker: band.calls(probabilities[marker]) for marker, band in bands.items()}
    if "codel_1p19q" in calls:
        calls["codel_1p19q"][(calls["codel_1p19q"] == 1) & (calls.get("idh", mutant) != 1)] = np.nan
        calls["codel_1p19q"][np.equal(calls.get("idh", np.nan), 0) & ~np.isnan(probabilities["codel_1p19q"])] = 0
    return calls


def fit_band(marker: str, truth: np.ndarray, probability: np.ndarray, look_alikes: np.ndarray) -> Band:
    """From training patients. `look_alikes` marks the tumours that look IDH-mutant, whichever they are."""
    unaltered = [truth == 0]
    # Those that look most like mutant ones are the wildtype tumours on which a wrong call does most harm.
    if marker == "idh" and (guarded := (truth == 0) & look_alikes).sum() >= _FEWEST_GUARDED:
        unaltered.append(guarded)
    high = max(np.quantile(probability[group], 1 - _WRONG_SHARE) for group in unaltered)
    low = np.quantile(probability[truth == 1], _WRONG_SHARE)
    # Whole percentages, so that the thresholds that are shown are those that are used.
    return Band(round(float(np.clip(low, 1 - _SUREST, 1 - _SURE)), 2), round(float(np.clip(high, _SURE, _SUREST)), 2))
