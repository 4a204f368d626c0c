"""The `cascade` recipe."""

from functools import partial

from gliomakit.pipeline.recipes.segmenter import ROLE, score, train_network

__all__ = ["ROLE", "score", "train"]

train = partial(train_network, "cascade")
