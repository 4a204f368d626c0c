"""The card of a trained ensemble."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gliomakit.core.names import SEQUENCE_TITLES, SURVIVAL
from gliomakit.evaluation.description import provenance
from gliomakit.evaluation.figures import Figures
from gliomakit.evaluation.metrics import summarise
from gliomakit.learners.gate import failure, interval, performance_of
from gliomakit.models.folder import Card
from gliomakit.networks.ensemble import Ensemble
from gliomakit.networks.settings import Settings
from gliomakit.networks.stored import pack

_NETWORKS = {"resnet": "3D ResNet-10", "densenet": "3D DenseNet", "pdnet": "3D DenseNet with project-and-excite blocks"}
_NAMES = {"baseline_name": "Volumetric model", "rival_names": {"ageless": "Without the age"}}


def describe(
    recipe: str,
    out: Path,
    ensemble: Ensemble,
    imaged: pd.DataFrame,
    used: pd.DataFrame,
    predictions: pd.DataFrame | None,
    method: str,
    facts: dict[str, Any],
) -> tuple[Card, dict[str, np.ndarray]]:
    """`imaged` are the patients whom the network saw, and `used` include those that only its teacher did."""
    s, (thresholds, settings, weights) = ensemble.settings, pack(ensemble)
    validation: Figures = {}
    reasons = dict.fromkeys(ensemble.tasks, facts.pop("unproven"))
    if predictions is not None:
        validation = summarise(predictions, method) | _NAMES
        reasons = {task: why for task in ensemble.tasks if (why := failure(predictions, task, method))}
    proven = [marker for marker in ensemble.markers if marker not in reasons]
    performance = {marker: asdict(performance_of(validation["markers"][marker], method)) for marker in proven}
    c_index = interval(validation["survival"]) if SURVIVAL in ensemble.tasks and SURVIVAL not in reasons else None
    reasons |= facts.pop("skipped")
    card = Card(
        name=out.resolve().name,
        recipe=recipe,
        description=_description(s, len(ensemble.members)),
        inputs=[*s.sequences, "mask", *["age"] * s.age],
        outputs=[task for task in ensemble.tasks if s.show_unproven or task == SURVIVAL or task in proven],
        geometry={"size": s.size, "spacing_mm": [s.spacing] * 3, "orientation": "LPS", "centre": "tumour"},
        normalisation="Z-score of each sequence over the brain. Mask channels hold the share of each voxel filled.",
        thresholds=thresholds,
        settings=settings | facts | {"performance": performance, "c_index": c_index, "not_predictable": reasons},
        training=provenance(used) | {"with_masks": len(imaged)},
        validation=validation and validation | {"not_predictable": reasons},
    )
    return card, weights


def _description(s: Settings, members: int) -> str:
    networks = f"A {_NETWORKS[s.network]}" if members == 1 else f"{members} networks, each a {_NETWORKS[s.network]},"
    inputs = [*(SEQUENCE_TITLES.get(name, name) for name in s.sequences), *["the tumour's mask"] * s.mask]
    text = f"{networks} of width {s.width}, on {', '.join(inputs)}{' and the age' * s.age}."
    if not s.sequences:
        text += " It does not see the scans."
    if s.distil:
        text += " It also learnt from a volumetric model, which was fitted anew without each validation fold."
    return text
