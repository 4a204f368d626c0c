"""Measures of a tumour mask that a reader would report.

A measure of a region that the mask does not show is left out, and `left_out` gives the reason.
"""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module

from gliomakit.anatomy.record import Anatomy
from gliomakit.core.findings import paragraph
from gliomakit.core.measures import LEFT_OUT, MEASURES, Measures
from gliomakit.core.results import Result
from gliomakit.imaging.image import Image
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.measures.location import locate
from gliomakit.measures.scans import NotMeasurable
from gliomakit.measures.tumour import Tumour
from gliomakit.measures.vasari import vasari_features
from gliomakit.preprocess.prepare import PreparedStudy


def measure(mask: TumourMask, study: Study | None = None, prepared: PreparedStudy | None = None) -> Measures:
    """Every measure of a mask, as plain JSON. Without a tumour the answer is empty.

    Nothing is registered here: a measure that would need it is left out, with the reason. Whatever depends on the
    scans alone is kept for as long as the same `Image` objects are passed.

    Args:
        mask: The tumour, in the patient space of the study's reference sequence.
        study: The scans, which the side, the midline and the T2-FLAIR mismatch need.
        prepared: The same scans after preparation. Without it they must be skull-stripped and co-registered.

    >>> import numpy as np
    >>> from gliomakit.imaging.image import Grid
    >>> labels = np.zeros((20, 20, 20), np.uint8)
    >>> labels[5:15, 5:15, 5:15] = 2
    >>> found = measure(TumourMask(Image(labels, Grid((20, 20, 20)))))
    >>> found["foci"], found["left_out"]["side"]
    (1, 'needs the scans')
    """
    return _measures(Tumour(mask, study, prepared)) if mask.image.array.max() else {}


def describe(
    mask: TumourMask,
    study: Study | None = None,
    prepared: PreparedStudy | None = None,
    anatomy: Anatomy | None = None,
    atlases: Mapping[str, Image] | None = None,
) -> Result:
    """A result without predictions: the volumes, the measures, the location, the VASARI features and the findings.

    Args:
        mask: The tumour, as for `measure`.
        study: The scans, as for `measure`.
        prepared: The same scans after preparation.
        anatomy: The brain's structures. Without them there is no location, and there are fewer VASARI features.
        atlases: A user's own atlases by name, each on the grid of the anatomy's labels.

    >>> import numpy as np
    >>> from gliomakit.imaging.image import Grid
    >>> labels = np.zeros((20, 20, 20), np.uint8)
    >>> labels[5:15, 5:15, 5:15] = 3
    >>> found = describe(TumourMask(Image(labels, Grid((20, 20, 20)))))
    >>> found.location, found.vasari["F11"]
    (None, 'solid')
    """
    if not mask.image.array.max():
        return Result(mask.volumes())
    tumour = Tumour(mask, study, prepared, anatomy)
    measures, location = _measures(tumour), None
    try:
        location = locate(tumour, atlases or {})
    except NotMeasurable as reason:
        measures[LEFT_OUT]["location"] = str(reason)
    result = Result(mask.volumes(), measures=measures, location=location, vasari=vasari_features(tumour))
    return replace(result, findings=paragraph(result))


def _measures(tumour: Tumour) -> Measures:
    values, reasons = {}, {}
    for entry in MEASURES:
        compute = getattr(import_module(f"{__name__}.{entry.module}"), entry.key)
        try:
            values[entry.key] = compute(tumour)
        except NotMeasurable as reason:
            reasons[entry.key] = str(reason)
    return values | {LEFT_OUT: reasons}
