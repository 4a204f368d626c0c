"""What is known before surgery, as numbers. Grade and collection are never among it: they give the labels away."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

# The cohort's column, and the words that each get an input of their own.
VARIABLES = {
    "age": (),
    "sex": ("m",),
    "kps": (),
    "side": ("left", "right"),
    "lobe": ("frontal", "temporal", "parietal", "occipital", "insula"),
}


def clinical_inputs(columns: Mapping[str, Iterable[Any]]) -> dict[str, np.ndarray]:
    """From those of `VARIABLES` that `columns` has, with NaN for unknown."""
    inputs = {}
    for name in (name for name in VARIABLES if name in columns):
        if not VARIABLES[name]:
            inputs[name] = np.array(list(columns[name]), float)
        for word in VARIABLES[name]:
            said = [_says(cell.casefold(), word) if isinstance(cell, str) else np.nan for cell in columns[name]]
            inputs[f"{name}={word}"] = np.array(said, float)
    return inputs


def _says(text: str, word: str) -> bool:
    """L is left, and left frontotemporal is frontal and temporal."""
    return text == word[0] or (len(word) > 1 and word[:5] in text)
