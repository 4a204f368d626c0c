"""The recipe of MONAI's BraTS bundle, whose models are imported rather than trained."""

from typing import NoReturn

from gliomakit.core.errors import GliomaError
from gliomakit.pipeline.recipes.segmenter import ROLE, score

__all__ = ["ROLE", "score", "train"]


def train(*arguments: object) -> NoReturn:
    raise GliomaError(
        "A segresnet model comes from `glioma models import`. To train a segmenter, use segmenter, mmformer or cascade."
    )
