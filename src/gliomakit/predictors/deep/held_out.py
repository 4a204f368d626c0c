"""The training patients' scores by networks that did not see them, and what is fitted on those."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SURVIVAL
from gliomakit.predictors.deep.model import Ensemble, Reference
from gliomakit.predictors.inputs import training_ranges
from gliomakit.predictors.table import Table, has_result


def held_out_scores(ensemble: Ensemble, fits: Sequence[tuple[Ensemble, np.ndarray]], patients: Table) -> Table:
    """The markers' scores and the `dps` of the patients whom the `ensemble` was trained on.

    Each of `fits` is another ensemble, with the patients that it did not see. A patient whom none of them can score
    counts with the ensemble's own score, so that no class is missing.
    """
    own, scores = ensemble.predict(patients), Table(id=patients["id"])
    wanted = [name for name in own if name == "dps" or name.startswith("pred_")]
    for other, is_unseen in fits:
        found = other.predict(patients)
        if "dps" in found and "dps" in own:
            found["dps"] = _on_scale(found["dps"], own["dps"], ~is_unseen)
        scores.fill(is_unseen, {name: found[name][is_unseen] for name in wanted if name in found})
    scores.fill(np.ones(patients.size, bool), {name: own[name] for name in wanted})
    return scores


def _on_scale(dps: np.ndarray, own: np.ndarray, is_seen_by_both: np.ndarray) -> np.ndarray:
    """A log hazard has no natural zero, and its spread grows with training. So two networks' are matched."""
    theirs, ours = dps[is_seen_by_both], own[is_seen_by_both]
    return (dps - theirs.mean()) * ours.std() / (theirs.std() or 1) + ours.mean()


def calibrated(ensemble: Ensemble, patients: Table, held_out: Table) -> Ensemble:
    """With the ranges of these training patients, and the cut-off and curves that their `held_out` DPS gives."""
    reads_age = ensemble.settings.age and not np.isnan(patients["age"]).all()
    ensemble = replace(ensemble, ranges=training_ranges(patients, ["whole_ml", "age"] if reads_age else ["whole_ml"]))
    if SURVIVAL not in ensemble.tasks:
        return ensemble
    followed = has_result(patients, SURVIVAL)
    dps, days, died = held_out["dps"][followed], patients["os_days"][followed], patients["os_event"][followed] == 1
    mean = round(float(dps.mean()), 5)
    ensemble.members[0].centre.add_(mean)
    try:
        return replace(ensemble, reference=Reference.fit((dps - mean).round(5), days, died))
    except GliomaError as error:
        raise GliomaError(f"The DPS has no cut-off: {error}. Train for longer, or leave survival out.") from error
