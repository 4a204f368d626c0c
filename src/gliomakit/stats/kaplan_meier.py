"""The Kaplan-Meier estimate."""

import numpy as np


def survival_at(time: np.ndarray, event: np.ndarray, when: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share alive at each of `when`, and Greenwood's standard error."""
    times, deaths = np.unique(time[np.asarray(event, bool)], return_counts=True)
    at_risk = len(time) - np.searchsorted(np.sort(time), times)
    survival = np.cumprod(np.r_[1.0, 1 - deaths / at_risk])
    spread = np.cumsum(np.r_[0.0, deaths / (at_risk * np.maximum(at_risk - deaths, 1))])
    index = np.searchsorted(times, when, "right")
    return survival[index], (survival * np.sqrt(spread))[index]
