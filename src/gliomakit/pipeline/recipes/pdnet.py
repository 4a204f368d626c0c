"""The `pdnet` recipe, which differs from `multitask` in its settings and in having networks for each task."""

from functools import partial

from gliomakit.pipeline.recipes import multitask
from gliomakit.pipeline.recipes.multitask import ROLE, opine, score

__all__ = ["ROLE", "opine", "score", "train"]
train = partial(multitask.train, name="pdnet")
