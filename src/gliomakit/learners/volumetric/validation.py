"""Out-of-fold predictions, and from them the verdict on what a variant may predict."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from gliomakit.evaluation.figures import Figures
from gliomakit.evaluation.metrics import summarise
from gliomakit.learners.columns import Columns, fill, select
from gliomakit.learners.gate import failure, interval, performance_of
from gliomakit.learners.splits import split
from gliomakit.learners.volumetric.baseline import baseline_scores
from gliomakit.learners.volumetric.fitting import OUTPUTS, fit
from gliomakit.learners.volumetric.stored import Variant


def validate(patients: Columns, inputs: Sequence[str], seed: int) -> tuple[Variant, pd.DataFrame, Figures]:
    """The variant fitted on all `patients`, their out-of-fold predictions, and the figures of those."""
    by = split(patients, seed)
    _, reasons = fit(patients, inputs, OUTPUTS)
    scored = pd.DataFrame({name: values for name, values in patients.items() if name != "fold"})
    # Dropping a marker changes the models that depend on it, so those are validated again as they will be used.
    while True:
        outputs = [output for output in OUTPUTS if output not in reasons]
        scored = scored.assign(**_out_of_fold(patients, inputs, outputs, by.groups))
        failed = {output: why for output in outputs if (why := failure(scored, output, by.method))}
        if not failed:
            break
        reasons |= failed
    summary = summarise(scored, by.method)
    predictor, _ = fit(patients, inputs, outputs)
    performance = {marker: performance_of(summary["markers"][marker], by.method) for marker in predictor.markers}
    c_index = interval(summary["survival"]) if predictor.hazard else ()
    return Variant(predictor, performance, c_index, reasons), scored, summary | {"not_predictable": reasons}


def _out_of_fold(
    patients: Columns, inputs: Sequence[str], outputs: Collection[str], groups: np.ndarray
) -> dict[str, np.ndarray]:
    scores: dict[str, np.ndarray] = {}
    for group in np.unique(groups):
        left_out = groups == group
        training, tested = select(patients, ~left_out), select(patients, left_out)
        predictor, untaught = fit(training, inputs, outputs)
        taught = [output for output in outputs if output not in untaught]
        fill(scores, len(groups), left_out, predictor.score(tested) | baseline_scores(training, tested, inputs, taught))
    return scores
