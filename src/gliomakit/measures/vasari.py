"""The VASARI features that a mask and the scans can give.

A feature is about the region that was located, as a rule the core, unless its rule names another. What it needs is in
brackets.

- F1 location and F2 side are the location's `main` and `side`.
- F3 eloquent brain: `none`, or each of the speech motor, speech receptive, motor and visual cortex that lies within 2
  mm (core).
- F4 enhancement quality: `none`, `mild` or `marked`. It is marked if a quarter of the enhancing tumour is 1.25 times as
  bright on T1c as on T1, each relative to the brain's median (enhancing tumour, T1 and T1c).
- F5 enhancing, F6 non-enhancing, F7 necrosis and F14 oedema: the share of the whole tumour, as `0%`, `<5%`, `6-33%`,
  `34-67%`, `68-95%`, `>95%` or `100%`. Necrosis is the non-enhancing core that enhancement surrounds, and the rest of
  that core is F6 (whole tumour and that region; all regions for F6 and F7).
- F9: `multifocal` if two separate parts of the whole tumour hold 0.25 mL each, and otherwise `focal`. Multicentric
  tumours are not told apart (whole tumour).
- F11 enhancing margin: `none`; `solid` with under 5% of necrosis; `thick` if a ball of 3 mm fits into most of the
  enhancement; otherwise `thin` (enhancing tumour, and core or whole tumour).
- F15 oedema, F22 non-enhancing tumour and F23 enhancing tumour cross the midline if 0.25 mL lies over 5 mm into the
  other hemisphere. An empty region is `not applicable` (that region, and scans that show the midline).
- F19 ependymal invasion: the core lies within 2 mm of a ventricle (core).
- F20 cortical involvement: 0.25 mL lies in the cortex (core).
- F21 deep white matter: `none`, or each of corpus callosum, internal capsule and brainstem that holds 0.25 mL (core).
- F24 satellites: 0.1 mL of enhancement lies apart from the largest core, but within the same whole tumour (whole and
  enhancing tumour).

The limits are our own, and were not fitted to readers' scores. Many masks count non-enhancing tumour as oedema, which
lowers F6 and raises F14. Cysts, the T1/FLAIR ratio, the definition of margins, haemorrhage, diffusion, pial invasion,
the skull and the extent of resection are not given. The diameters stand for the lesion's size.
"""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from gliomakit.core.anatomy import STRUCTURES, VENTRICLES
from gliomakit.core.findings import NONE, REACHES_MM
from gliomakit.imaging.geometry import upright
from gliomakit.imaging.image import Image, bounding_box
from gliomakit.imaging.resample import resample
from gliomakit.measures import location
from gliomakit.measures.extent import ENHANCING_FOCUS_ML, FOCUS_ML, count_parts
from gliomakit.measures.placed import Placed
from gliomakit.measures.scans import NotMeasurable, remembered
from gliomakit.measures.tumour import Tumour

NOT_APPLICABLE = "not applicable"
# Less than this in a structure may be the atlas's error.
INVOLVED_ML = 0.25
# Marked enhancement makes the tumour this many times as bright, against the rest of the brain.
MARKED_RATIO = 1.25
# An enhancing lesion with less necrosis than this share of itself has no rim.
SOLID_SHARE = 0.05

_PROPORTIONS = ((0.055, "<5%"), (0.335, "6-33%"), (0.675, "34-67%"), (0.95, "68-95%"), (1.0, ">95%"))
_ELOQUENT = {
    "speech motor": location.SPEECH_MOTOR,
    "speech receptive": location.SPEECH_RECEPTIVE,
    "motor": location.MOTOR,
    "vision": location.VISUAL,
}
_CORTEX = [part.value for part in STRUCTURES if part.tissue == "cortex"]
_DEEP_WHITE_MATTER = {
    name.replace("_", " "): [part.value for part in STRUCTURES if part.part == name]
    for name in ("corpus_callosum", "internal_capsule", "brainstem")
}


def vasari_features(tumour: Tumour) -> dict[str, str]:
    """By F number. One that needs a region that was not drawn, a missing sequence or the anatomy is left out."""
    found = {}
    for number, feature in _FEATURES.items():
        with suppress(NotMeasurable):
            found[number] = feature(tumour)
    return found


def _yes_or_no(condition: bool) -> str:
    return "yes" if condition else "no"


def _proportion(tumour: Tumour, part: np.ndarray) -> str:
    share = tumour.ml(part) / tumour.ml(tumour.region("whole"))
    return next((name for limit, name in _PROPORTIONS if share < limit), "100%") if share else "0%"


def _necrosis(tumour: Tumour) -> np.ndarray:
    return tumour.region("core") & tumour.enhancing_lesion & ~tumour.region("enhancing")


def _non_enhancing(tumour: Tumour) -> np.ndarray:
    return tumour.region("core") & ~tumour.enhancing_lesion


def _without_oedema(tumour: Tumour) -> Placed:
    """VASARI asks what the tumour itself involves, which only a mask that shows the core can say."""
    tumour.region("core")
    return tumour.placed


def _eloquent_brain(tumour: Tumour) -> str:
    placed = _without_oedema(tumour)
    return ", ".join(name for name, cortex in _ELOQUENT.items() if placed.distance_mm(cortex) <= REACHES_MM) or NONE


def _ependymal_invasion(tumour: Tumour) -> str:
    mm = _without_oedema(tumour).distance_mm(VENTRICLES)
    if math.isinf(mm):
        raise NotMeasurable("the scans show no ventricle")
    return _yes_or_no(mm <= REACHES_MM)


def _deep_white_matter(tumour: Tumour) -> str:
    placed = _without_oedema(tumour)
    invaded = [name for name, structures in _DEEP_WHITE_MATTER.items() if placed.ml_within(structures) >= INVOLVED_ML]
    return ", ".join(invaded) or NONE


def _enhancement_quality(tumour: Tumour) -> str:
    images = tumour.prepared.images if tumour.prepared else {}
    if not {"t1", "t1c"} <= images.keys():
        raise NotMeasurable("needs T1 and T1c")
    if not tumour.region("enhancing").any():
        return NONE
    placed = tumour.placed
    enhancing = placed.region("enhancing")
    before, after = (images[name].array[placed.box][enhancing] / _typical(images[name]) for name in ("t1", "t1c"))
    seen = (before > 0) & (after > 0)
    if not seen.any():
        raise NotMeasurable("T1 and T1c do not cover the tumour")
    # VASARI asks whether any portion enhances markedly, and a thin rim's own edges dilute its median.
    return "marked" if np.quantile(after[seen] / before[seen], 0.75) >= MARKED_RATIO else "mild"


@remembered
def _typical(brain: Image) -> float:
    sample = brain.array[::3, ::3, ::3]
    return float(np.median(sample[sample != 0]))


def _multifocal(tumour: Tumour) -> str:
    """Tumour outside the signal abnormality that surrounds the main lesion."""
    numbers = tumour.parts[tumour.region(tumour.main_region)]
    return "multifocal" if count_parts(tumour, numbers, FOCUS_ML) > 1 else "focal"


def _satellites(tumour: Tumour) -> str:
    """Enhancement that lies apart from the main lesion, but within the signal abnormality that surrounds it."""
    parts, enhancing = tumour.parts, tumour.region("enhancing")
    if not enhancing.any():
        return "no"
    cores, surroundings = tumour.core_parts[tumour.core], parts[tumour.core]
    main_core = np.bincount(cores).argmax()
    beside_it = (surroundings == surroundings[(cores == main_core).argmax()]) & (cores != main_core)
    return _yes_or_no(count_parts(tumour, cores[beside_it & enhancing[tumour.core]], ENHANCING_FOCUS_ML) > 0)


def _enhancing_margin(tumour: Tumour) -> str:
    enhancing = tumour.region("enhancing")
    if not enhancing.any():
        return NONE
    # Where only enhancement was drawn, nothing says whether what it surrounds is necrosis or brain.
    if not tumour.regions & {"core", "whole"}:
        raise NotMeasurable("needs the core")
    if tumour.ml(enhancing) > (1 - SOLID_SHARE) * tumour.ml(tumour.enhancing_lesion):
        return "solid"
    drawn = Image(enhancing, tumour.grid).crop(bounding_box(enhancing))
    rim = np.pad(resample(drawn, upright(drawn.grid, 1.0), nearest=True).array, 1)
    thick = _over_ball(np.logical_or, _over_ball(np.logical_and, rim))
    return "thick" if np.count_nonzero(thick) > np.count_nonzero(rim) / 2 else "thin"


def _over_ball(join: np.ufunc, voxels: np.ndarray) -> np.ndarray:
    """Erode with `and`, or dilate with `or`, by a ball of 3 voxels across. SciPy is too slow for the brush."""

    def line(array: np.ndarray, axis: int) -> np.ndarray:
        return join(array, join(np.roll(array, 1, axis), np.roll(array, -1, axis)))

    # Such a ball is three squares, one in each plane.
    along_z = line(voxels, 0)
    return join(join(line(along_z, 1), line(along_z, 2)), line(line(voxels, 1), 2))


def _crosses_midline(tumour: Tumour, part: np.ndarray) -> str:
    """Tissue that has only pushed the midline over does not cross it, and only scans can tell the two apart."""
    placed = tumour.placed
    if placed.anatomy.midline_shift_mm is None:
        raise NotMeasurable("needs scans that show the midline")
    return _yes_or_no(placed.crosses_midline(part)) if part.any() else NOT_APPLICABLE


_FEATURES: dict[str, Callable[[Tumour], str]] = {
    "F1": lambda tumour: tumour.placed.main,
    "F2": lambda tumour: tumour.placed.side,
    "F3": _eloquent_brain,
    "F4": _enhancement_quality,
    "F5": lambda tumour: _proportion(tumour, tumour.region("enhancing")),
    "F6": lambda tumour: _proportion(tumour, _non_enhancing(tumour)),
    "F7": lambda tumour: _proportion(tumour, _necrosis(tumour)),
    "F9": _multifocal,
    "F11": _enhancing_margin,
    "F14": lambda tumour: _proportion(tumour, tumour.region("oedema")),
    "F15": lambda tumour: _crosses_midline(tumour, tumour.region("oedema")),
    "F19": _ependymal_invasion,
    "F20": lambda tumour: _yes_or_no(_without_oedema(tumour).ml_within(_CORTEX) >= INVOLVED_ML),
    "F21": _deep_white_matter,
    "F22": lambda tumour: _crosses_midline(tumour, _non_enhancing(tumour)),
    "F23": lambda tumour: _crosses_midline(tumour, tumour.region("enhancing")),
    "F24": _satellites,
}
