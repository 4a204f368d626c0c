"""The whole-tumour Dice that an automatic mask is expected to reach, judged without a true mask."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.special import expit, logit

from gliomakit.core.flags import Flag
from gliomakit.core.names import SEQUENCES
from gliomakit.imaging.image import bounding_box

# A mask that is expected to score less is flagged.
LOW_DICE = 0.8
_T2, _FLAIR = SEQUENCES.index("t2"), SEQUENCES.index("flair")
_MARGIN_MM = 16
# The signs are taken on every second voxel, which is eight times as quick and as good.
_STEP = 2


def signs(whole: np.ndarray, probability: np.ndarray, images: np.ndarray) -> dict[str, float]:
    """What tells a good mask from a poor one.

    Args:
        whole: The mask, in 1 mm voxels. It is not empty.
        probability: Of whole tumour.
        images: What the network was shown.
    """
    # The Dice that the network itself expects. What it half saw anywhere in the brain counts as missed.
    own_dice = 2 * probability[whole].sum() / (probability.sum() + np.count_nonzero(whole))
    box = tuple(slice(part.start, part.stop, _STEP) for part in bounding_box(whole, _MARGIN_MM))
    inside, bright = whole[box], images[_FLAIR if images[_FLAIR].any() else _T2][box]
    around = ndimage.maximum_filter(inside, 7) & ~inside & (bright != 0)
    contrast = np.median(bright[inside]) - np.median(bright[around]) if inside.any() and around.any() else 0
    return {"own_dice": float(logit(np.clip(own_dice, 0.05, 0.99))), "contrast": float(np.clip(contrast, 0, 3))}


@dataclass(frozen=True)
class DiceModel:
    """A logistic curve through the `signs`. It holds only for the segmenter whose card carries it."""

    intercept: float
    slopes: Mapping[str, float]

    @classmethod
    def fit(cls, found: list[dict[str, float]], dice: np.ndarray) -> Self:
        """Dice is a share, so each patient counts as that much of a success and the rest of a failure."""
        from sklearn.linear_model import LogisticRegression

        table = np.array([list(one.values()) for one in found])
        successes, weights = np.repeat([True, False], len(dice)), np.concatenate([dice, 1 - dice])
        fitted = LogisticRegression(C=10).fit(np.vstack([table, table]), successes, weights)
        return cls(float(fitted.intercept_[0]), dict(zip(found[0], fitted.coef_[0].tolist(), strict=True)))

    def expected(self, found: Mapping[str, float]) -> float:
        return round(float(expit(self.intercept + sum(slope * found[name] for name, slope in self.slopes.items()))), 3)


def quality_flags(quality: float | None) -> tuple[Flag, ...]:
    if quality is None or quality >= LOW_DICE:
        return ()
    # Rounding must not make it read as the limit itself.
    shown = min(quality, LOW_DICE - 0.01)
    return (Flag("low_quality", f"Check the automatic mask: its expected Dice is only {shown:.2f}."),)
