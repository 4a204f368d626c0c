"""A patient's measures, from their mask and scans or from the columns of a table."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from gliomakit.anatomy.brats import brats_space
from gliomakit.anatomy.record import Anatomy
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SEQUENCES
from gliomakit.core.progress import Progress, silent
from gliomakit.models.folder import Model, load_model
from gliomakit.predictors.base import Evidence
from gliomakit.predictors.default.measures import LARGEST_SCORE, MEASURES, SHARES, measure_patient
from gliomakit.predictors.inputs import VOLUMES, measure_cohort, read_evidence, read_row_study, volumes_and_age
from gliomakit.predictors.table import Table

if TYPE_CHECKING:
    from pandas import DataFrame

    from gliomakit.cohort.rows import Row

# 1 where a table's intensities are no z-scores, and were left unread.
RAW_INTENSITIES = "raw_intensities"

# PyRadiomics' names, each followed by its sequence. The region is the whole tumour.
_VOLUME_MM3 = "original_shape_VoxelVolume_FLAIR"
_SHAPE = {name: f"original_shape_{name.capitalize()}_FLAIR" for name in ("sphericity", "elongation", "flatness")}
_T1C_MEDIAN, _T1C_HIGH = "original_firstorder_Median_T1c", "original_firstorder_90Percentile_T1c"
_LOBE_WORDS = {
    "frontal": "front",
    "temporal": "tempor",
    "parietal": "pariet",
    "occipital": "occipit",
    "insula": "insul",
    "thalamus": "thalam",
    "basal ganglia": "basal",
    "corpus callosum": "callos",
    "brainstem": "brain ?stem",
    "cerebellum": "cerebell",
}
# A tumour spreads beyond the lobe that names it. This much of it is taken to lie where tumours usually do.
_ELSEWHERE = 0.4
_USUAL_SHARES = {"frontal": 0.34, "temporal": 0.27, "parietal": 0.21, "insula": 0.07, "basal ganglia": 0.04}
_USUAL_SHARES |= {"occipital": 0.03, "corpus callosum": 0.02, "thalamus": 0.01, "brainstem": 0.01}


def read_patient(evidence: Evidence) -> Table:
    prepared = evidence.scans.prepared if evidence.scans else None
    found = measure_patient(evidence.mask, prepared, _anatomy(evidence))
    return Table(volumes_and_age(evidence) | {name: np.array([found.get(name, np.nan)]) for name in MEASURES})


def read_patients(
    cohort: "DataFrame",
    progress: Progress = silent,
    read: Callable[[Evidence], Table] = read_patient,
    further: Collection[str] = (),
) -> Table:
    """A row that names a mask is `read` from it and its scans. What that leaves unknown comes from its columns.

    `further` names what `read` gives beyond the measures. Where a batch has stored it all, no file is read again.
    """
    from gliomakit.cohort.batch_folder import stored_inputs
    from gliomakit.cohort.rows import prepare_each, rows_of

    def read_row(row: "Row") -> Table:
        stored, names = stored_inputs(row), [*VOLUMES, "age", *MEASURES, *further]
        if stored.keys() >= set(names):
            return Table({name: np.array([stored[name]]) for name in names})
        has_scans = row.keys() & {"study", *SEQUENCES}
        evidence = read_evidence(row, read_row_study(row, SEQUENCES) if has_scans else None)
        return read(replace(evidence, age=row.get("age")))

    given, found = _from_columns(cohort), Table()
    if "mask" in cohort:
        has_mask = cohort["mask"].notna().to_numpy()
        rows = rows_of(cohort[has_mask].filter(["id", "age", "study", *SEQUENCES, "mask", "labels", "trusted"]))
        if each := list(prepare_each(rows, read_row, progress)):
            found.fill(has_mask, {name: np.concatenate([one[name] for one in each]) for name in each[0]})
    found.fill(np.ones(len(cohort), bool), given)
    if {"whole_ml", "mask", _VOLUME_MM3} & set(cohort):
        cohort = cohort.filter(["id", "age"]).assign(**{name: found[name] for name in VOLUMES})
    return Table(found | measure_cohort(cohort))


@cache
def _anatomy_model() -> Model:
    return load_model("anatomy")


def _anatomy(evidence: Evidence) -> Anatomy | None:
    """By the bundled model whichever one a user has chosen, because the training patients were measured by it."""
    prepared = evidence.scans.prepared if evidence.scans else None
    if not prepared and brats_space(evidence.mask.image.grid) is None:
        return None
    # Only here, since it imports torch.
    from gliomakit.anatomy.model import anatomy_of, anatomy_of_brats_mask

    return (
        anatomy_of(prepared, _anatomy_model()) if prepared else anatomy_of_brats_mask(evidence.mask, _anatomy_model())
    )


def _from_columns(cohort: "DataFrame") -> Table:
    """Our own names come first, then PyRadiomics' names and the lobe."""
    found = Table({name: _numbers(cohort, name) for name in (*VOLUMES, *MEASURES)})
    median, high = _numbers(cohort, _T1C_MEDIAN), _numbers(cohort, _T1C_HIGH)
    # Z-scores may have been shifted so that the lowest is zero.
    is_raw = np.abs(high) > 2 * LARGEST_SCORE
    published = {name: _numbers(cohort, heading) for name, heading in _SHAPE.items()}
    published["whole_ml"] = _numbers(cohort, _VOLUME_MM3) / 1000
    published["t1c_upper_spread"] = np.where(is_raw, np.nan, high - median)
    if "lobe" in cohort:
        shares = np.reshape([_shares_of(str(lobe)) for lobe in cohort["lobe"]], (-1, len(SHARES)))
        published |= dict(zip(SHARES.values(), shares.T, strict=True))
    found.fill(np.ones(len(cohort), bool), published)
    return Table(found | {RAW_INTENSITIES: is_raw.astype(float)})


def _numbers(cohort: "DataFrame", heading: str) -> np.ndarray:
    import pandas as pd

    if heading not in cohort:
        return np.full(len(cohort), np.nan)
    numbers = pd.to_numeric(cohort[heading], errors="coerce")
    if len(words := cohort[numbers.isna() & cohort[heading].notna()]):
        raise GliomaError(f"{words['id'].iloc[0]}: {heading} is {words[heading].iloc[0]!r}, which is no number.")
    values = numbers.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def _shares_of(lobe: str) -> list[float]:
    """Each location's likely share of a tumour that is called, say, "left fronto-temporal"."""
    named = [location for location, word in _LOBE_WORDS.items() if re.search(word, lobe, re.IGNORECASE)]
    if not named:
        return [np.nan] * len(SHARES)
    return [
        (1 - _ELSEWHERE) * (place in named) / len(named) + _ELSEWHERE * _USUAL_SHARES.get(place, 0) for place in SHARES
    ]
