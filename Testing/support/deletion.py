"""The deletion test of an overlay: does its number move when the tissue that it points to is replaced?"""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from gliomakit.imaging.image import Image, bounding_box
from gliomakit.imaging.resample import resample

SHARE = 0.1
# The side in mm of the cubes that a random tenth is made of.
RANDOM_TENTHS = {"scattered": 1, "blocks": 8}


def replaced(evidence, voxels, typical):
    """The same mask, on scans in which these `voxels` have each sequence's median over the `typical` ones."""
    prepared, images = evidence.scans.prepared, {}
    for name, image in prepared.images.items():
        images[name] = Image(image.array.copy(), image.grid)
        images[name].array[*voxels.T] = np.median(image.array[typical][::7])
    return replace(evidence, scans=replace(evidence.scans, prepared=replace(prepared, images=images)))


def deletion(network, evidence, random, tissue="tumour"):
    """By overlay: how far its number moves without the `strongest` tenth of the tumour, and without each random one.

    A move is in log odds or log hazard. A tenth is replaced by the typical `tissue` of the `tumour` or of the `brain`.
    """
    grid = evidence.scans.prepared.brain.grid
    tumour = resample(evidence.mask.image, grid, nearest=True).array > 0
    typical = {"tumour": tumour, "brain": evidence.scans.prepared.brain.array.astype(bool) & ~tumour}[tissue]
    before, voxels = network.explain(network.read_patient(evidence, None), evidence), np.argwhere(tumour)

    def moves(strength):
        tenth = voxels[np.argsort(-strength, kind="stable")[: round(SHARE * len(voxels))]]
        after = network.predict(network.read_patient(replaced(evidence, tenth, typical), None))
        return {output: abs(_number(after, output) - _number(before.scores, output)) for output in before.overlays}

    by_chance = {name: moves(random.random(grid.shape)[*(voxels // mm).T]) for name, mm in RANDOM_TENTHS.items()}
    box, found = bounding_box(tumour), {}
    for output, overlay in before.overlays.items():
        strength = np.abs(resample(overlay, grid.crop(box)).array[tumour[box]])
        found[output] = {"strongest": moves(strength)[output]} | {name: one[output] for name, one in by_chance.items()}
    return found


def _number(scores, output):
    return float(scores["dps"][0] if output == "dps" else logit(scores[f"pred_{output}"][0].clip(1e-5, 1 - 1e-5)))
