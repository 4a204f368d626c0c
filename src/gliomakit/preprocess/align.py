"""Bringing each sequence to the reference, and leaving alone those that are there.

A further image, such as `adc` or `cbv`, moves with the sequence whose grid it shares. Otherwise it is registered
rigidly. A map that `glioma maps` has registered moves with the scan that it was registered to.
"""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor

import SimpleITK as sitk

from gliomakit.core.names import SEQUENCES
from gliomakit.imaging.image import Image
from gliomakit.preprocess.agreement import matching_in_place, outlines_agree
from gliomakit.preprocess.register import Target, register_deformable, register_rigid

# Registration is no surer than this, and interpolation would only blur.
ALIGNED_MM = 0.75
# A map may hold too little anatomy to register. A result further than this from its header is not believed.
MAX_MAP_MOVEMENT_MM = 35.0


def align(
    images: Mapping[str, Image],
    reference: str,
    brain: Image,
    stripped: Collection[str],
    deformable: bool,
    follows: Mapping[str, str],
) -> dict[str, sitk.Transform | None]:
    """For each image, the transform from positions in the reference to its own, or None if it needs none."""
    transforms: dict[str, sitk.Transform | None] = dict.fromkeys(images)
    structural = [name for name in images if name in SEQUENCES and name != reference]
    comparable = [name for name in structural if name in stripped and reference in stripped]
    outlined = [name for name in comparable if outlines_agree(images[reference], images[name])]
    in_place = matching_in_place({name: images[name] for name in (reference, *outlined)}, reference)
    # These got their outline from one brain mask, so only their interior can be registered.
    masked_apart = [name for name in outlined if name not in in_place]
    pending = [name for name in structural if deformable or name not in in_place]
    # A map on the grid of a sequence, or of an earlier map, was made from or resampled to it, and moves with it.
    leaders: dict[str, str] = {}
    for name in (name for name in images if name not in SEQUENCES):
        if (leader := follows.get(name)) in (reference, *structural, *leaders):
            leaders[name] = leaders.get(leader, leader)
            continue
        others = (reference, *structural, *leaders.values(), name)
        leaders[name] = next(other for other in others if images[other].grid.matches(images[name].grid))
    pending += [name for name, leader in leaders.items() if leader == name]
    if not pending:
        return transforms

    kinds = {name in masked_apart for name in pending}
    targets = {interior: Target(images[reference], brain, interior=interior) for interior in kinds}

    def register(name: str) -> sitk.Transform | None:
        target = targets[name in masked_apart]
        rigid = register_rigid(target, images[name])
        movement = target.movement(rigid)
        if name not in SEQUENCES:
            return rigid if ALIGNED_MM < movement < MAX_MAP_MOVEMENT_MM else None
        if deformable:
            return register_deformable(target, images[name], rigid)
        return rigid if movement > ALIGNED_MM else None

    # Two cores share three searches better than they take turns, which would leave one of them idle for the last.
    threads = 2 * sitk.ProcessObject.GetGlobalDefaultNumberOfThreads() - 1
    with ThreadPoolExecutor(threads) as pool:
        transforms |= zip(pending, pool.map(register, pending), strict=True)
    return transforms | {name: transforms[leader] for name, leader in leaders.items()}
