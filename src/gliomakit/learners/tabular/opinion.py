"""What a fitted recipe says about one patient, with NumPy alone."""

from collections.abc import Mapping

import numpy as np

from gliomakit.core.names import MARKERS
from gliomakit.core.results import Opinion
from gliomakit.genotype.calls import not_predictable
from gliomakit.genotype.groups import GROUP_MARKERS, GROUPS, group_of
from gliomakit.genotype.margins import joint_from_margins
from gliomakit.learners.labels import CODEL
from gliomakit.learners.tabular.stored import unpack
from gliomakit.models.folder import Model


def opinion(model: Model, features: Mapping[str, float | None], age: float | None, groups: bool = False) -> Opinion:
    learnt, name = unpack(model), model.card.name
    predictor = learnt.predictor
    patient = learnt.patients({column: [value] for column, value in features.items()}, {"age": np.array([age], float)})
    scores = {column: values[0] for column, values in predictor.score(patient).items()}
    notes = [str(scores["note"])] if scores["note"] else []
    if CODEL in predictor.models and "idh" not in predictor.models:
        notes.append(f"1p/19q assumes that {predictor.mutant_share:.0%} of tumours are IDH-mutant, as in training.")

    markers = {marker: not_predictable(name, reason) for marker, reason in learnt.reasons.items()}
    for marker, band in predictor.bands.items():
        found = scores[f"pred_{marker}"], scores[f"call_{marker}"]
        markers[marker] = band.result(marker, name, learnt.performance[marker], *found)
    known = {m: np.array([r.probability]) for m, r in markers.items() if r.probability is not None}
    shares = _groups(known) if groups and "idh" in known else {}
    if shares and (unknown := [MARKERS[marker].title for marker in GROUP_MARKERS if marker not in known]):
        notes.append(f"The molecular groups take {' and '.join(unknown)} from the rates in TCGA, given the rest.")
    return Opinion(
        name, model.card.recipe, {m: markers[m] for m in MARKERS if m in markers}, groups=shares, notes=notes
    )


def _groups(probabilities: Mapping[str, np.ndarray]) -> dict[str, float]:
    joint = joint_from_margins(probabilities, GROUP_MARKERS)
    group = group_of(*(joint.states[marker] for marker in GROUP_MARKERS))
    return {name: float(joint.probability(group == name)[0]) for name in GROUPS}
