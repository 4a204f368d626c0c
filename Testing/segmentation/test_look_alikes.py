"""Brains without a tumour, as training makes them."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from gliomakit.core.names import COMPARTMENTS, SEQUENCES
from gliomakit.imaging.phantom import phantom_with_truth
from gliomakit.preprocess.normalise import normalise
from gliomakit.segmentation.look_alikes import with_plain_tissue, with_white_matter_disease
from gliomakit.segmentation.samples import FLAIR, T1, TrainingCase


@pytest.fixture(scope="module")
def case():
    study, truth = phantom_with_truth()
    images = torch.from_numpy(np.stack([normalise(study.images[name].array) for name in SEQUENCES]))
    labels = truth.image.array
    return TrainingCase(images, torch.from_numpy(labels), np.argwhere(labels), np.ones(4, bool), True)


@pytest.mark.parametrize("seed", range(4))
def test_lesions_are_bright_on_flair_dark_on_t1_and_away_from_the_tumour(case, seed):
    box = (..., slice(48, 112), slice(40, 104), slice(56, 120))
    images, tumour = case.images[box], (case.labels[box] > 0)[None].float()
    torch.manual_seed(seed)
    change = with_white_matter_disease(images, (images[:1] != 0).float(), tumour, np.random.default_rng(seed)) - images
    assert change[FLAIR].max() > 0.5 and change[FLAIR].min() >= 0 and change[T1].max() <= 0
    assert not (change * tumour).any()


@pytest.mark.parametrize("seed", range(4))
def test_plain_tissue_spares_the_tumour_and_is_not_as_bright_as_one(case, seed):
    box = (..., slice(48, 112), slice(72, 136), slice(40, 104))
    images, tumour = case.images[box], (case.labels[box] > 0)[None].float()
    torch.manual_seed(seed)
    after = with_plain_tissue(images, (images[:1] != 0).float(), tumour, np.random.default_rng(seed))
    changed = after[FLAIR] != images[FLAIR]
    assert changed.any() and not (changed * tumour).any()
    assert after[FLAIR][changed].mean() < images[FLAIR][tumour[0] > 0].mean() / 2


def test_a_mirrored_brain_is_the_healthy_hemisphere_twice(case):
    # The phantom's oedema reaches the midline, and its core does not.
    mirrored = replace(case, labels=case.labels * (case.labels != COMPARTMENTS["oedema"].label)).mirrored()
    assert torch.equal(mirrored.images, mirrored.images.flip(3)) and not mirrored.labels.any()
    bright = [(one.images[FLAIR] > 2.5).sum() for one in (mirrored, case)]
    assert bright[0] < bright[1] / 20


def test_a_tumour_at_the_midline_leaves_no_healthy_hemisphere(case):
    assert case.mirrored() is None
