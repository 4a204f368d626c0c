"""Where the evidence for an output lies: signed, and on one scale for all patients.

The local network's evidence is exact. That of the others is by Grad-CAM. It is taken at the stem's feature maps,
because each cell of the last ones has seen the whole tumour. So early, the gradient differs from place to place, and it
is not averaged (the HiResCAM form of Draelos and Carin, 2020).
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch.nn import functional as F

from gliomakit.core.names import WHOLE
from gliomakit.imaging.image import Grid, Image
from gliomakit.predictors.deep.network import STEM_LAYERS, STEM_STRIDE, Network, Outputs, full_precision
from gliomakit.training.augmentation import resize

# An overlay is 0.76 where tissue would add this much, in log odds or log hazard, if it filled the whole tumour.
MARKER_SCALE, DPS_SCALE = 6.0, 2.5
# A Grad-CAM overlay's voxels are about this wide, so that compartments can be told apart in it.
_VOXEL_MM = 3.0
# Max pooling passes the gradient to one cell in eight, so the map is smoothed by most of a cell, or by this.
_SMOOTHING_MM = 3.0


def grad_cam(member: Network, volume: torch.Tensor, age: torch.Tensor) -> tuple[Outputs, dict[str, torch.Tensor]]:
    """For one patient, and each marker and `dps`: the activations times their gradients, with their sign."""
    stem, rest = member.backbone[:STEM_LAYERS], member.backbone[STEM_LAYERS:]
    with torch.no_grad(), full_precision():
        maps = stem(volume.float().contiguous(memory_format=torch.channels_last_3d))
        # What an empty field gives is no evidence.
        seen = maps - stem(torch.zeros_like(volume[..., :1, :1, :1], dtype=maps.dtype))
    with torch.enable_grad(), full_precision():
        outputs = member.read(member.shared(rest(maps.requires_grad_()), volume, age))
        targets = dict(zip(member.markers, outputs.logits[0], strict=True))
        targets |= {} if outputs.dps is None else {"dps": outputs.dps[0]}
        slopes = {name: torch.autograd.grad(value, maps, retain_graph=True)[0] for name, value in targets.items()}
    return outputs, {name: (slope * seen).sum(1) for name, slope in slopes.items()}


def smoothed(maps: Sequence[torch.Tensor], field: Grid) -> Image:
    """The members' mean Grad-CAM, as the evidence in each voxel."""
    cells, cell_mm = torch.stack(list(maps)).mean(0), field.spacing[0] * STEM_STRIDE
    sigma = max(_SMOOTHING_MM / cell_mm, 0.8)
    cells = torch.from_numpy(gaussian_filter(cells[0].cpu().numpy(), sigma, mode="constant"))[None]
    # The first cell is centred on the field's first voxel. An empty one past the last lets the map fade out.
    cells, finer = F.pad(cells, (0, 1) * 3), max(round(cell_mm / _VOXEL_MM), 1)
    voxels = resize(cells, [(side - 1) * finer + 1 for side in cells.shape[1:]], corners=True)[0] / finer**3
    grid = replace(field, size=tuple(voxels.shape[::-1]), spacing=(cell_mm / finer,) * 3)
    return Image(voxels.numpy(), grid)


def through_idh(codeletion: Image, idh: Image, p_codeleted: float, p_mutant: float) -> Image:
    """The evidence for 1p/19q as it is shown, from that within IDH-mutant tumours: the two probabilities multiply."""
    p_within = p_codeleted / max(p_mutant, 1e-5)
    evidence = ((1 - p_within) * codeletion.array + (1 - p_mutant) * idh.array) / max(1 - p_codeleted, 1e-5)
    return Image(evidence, idh.grid)


def overlays(
    evidence: Mapping[str, Image], filled: Mapping[str, np.ndarray], surroundings: bool
) -> tuple[dict[str, Image], dict[str, dict[str, float]]]:
    """Each from -1 to 1, and its share in each compartment, of which an empty one has none.

    Args:
        evidence: By output, what each voxel adds to it. All lie on one grid.
        filled: The share of each of those voxels that each drawn region fills.
        surroundings: Whether the network was shown any. If not, what lies outside the tumour is only blur.
    """
    whole = filled["whole"]
    parts = {WHOLE: whole}
    if {"core", "enhancing"} <= filled.keys():
        core, enhancing = filled["core"], filled["enhancing"]
        parts = {"enhancing": enhancing, "necrotic": core - enhancing, "oedema": whole - core}
    parts |= {"outside": 1 - whole} if surroundings else {}
    images, shares = {}, {}
    for name, found in evidence.items():
        seen = found.array if surroundings else found.array * whole
        scale = DPS_SCALE if name == "dps" else MARKER_SCALE
        # Unlike clipping, the hyperbolic tangent keeps the strongest voxels in order.
        images[name] = Image(np.tanh(seen * whole.sum() / scale), found.grid)
        amounts = {place: abs(float((np.abs(found.array) * part).sum())) for place, part in parts.items()}
        total = sum(amounts.values())
        shares[name] = {place: round(amount / total, 3) for place, amount in amounts.items() if total}
    return images, shares
