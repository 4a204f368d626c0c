"""Grad-CAM: where the evidence for an output lies.

It is taken at the stem's feature maps, because each cell of the last ones has seen the whole tumour. So early, the
gradient differs from place to place, and it is not averaged (the HiResCAM form of Draelos and Carin, 2020).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch.nn import functional as F

from gliomakit.core.names import WHOLE
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.study import TumourMask
from gliomakit.networks.backbones import STEM_LAYERS, STEM_STRIDE
from gliomakit.networks.crops import filled, tumour_box
from gliomakit.networks.network import Network, Outputs
from gliomakit.training.fields import resize

# An overlay's voxels are about this wide, so that compartments can be told apart in it.
_VOXEL_MM = 3.0
# Max pooling passes the gradient to one cell in eight, so the map is smoothed by most of a cell, or by this.
_SMOOTHING_MM = 3.0


def evidence_maps(member: Network, volume: torch.Tensor, age: torch.Tensor) -> tuple[Outputs, dict[str, torch.Tensor]]:
    """For one patient, and each marker and `dps`: the activations times their gradients, with their sign."""
    stem, rest = member.backbone[:STEM_LAYERS], member.backbone[STEM_LAYERS:]
    with torch.no_grad():
        maps = stem(volume.float().contiguous(memory_format=torch.channels_last_3d))
        # What an empty field gives is no evidence.
        seen = maps - stem(torch.zeros_like(volume[..., :1, :1, :1], dtype=maps.dtype))
    with torch.enable_grad():
        outputs = member.read(member.shared(rest(maps.requires_grad_()), volume, age))
        targets = dict(zip(member.markers, outputs.logits[0], strict=True))
        targets |= {} if outputs.dps is None else {"dps": outputs.dps[0]}
        slopes = {name: torch.autograd.grad(value, maps, retain_graph=True)[0] for name, value in targets.items()}
    return outputs, {name: (slope * seen).sum(1) for name, slope in slopes.items()}


def overlay(maps: Sequence[torch.Tensor], towards: bool, field: Grid) -> Image:
    """The members' mean evidence for the altered state or the higher score, or else against it, from 0 to 1."""
    cells, cell_mm = torch.stack(list(maps)).mean(0) * (1 if towards else -1), field.spacing[0] * STEM_STRIDE
    sigma = max(_SMOOTHING_MM / cell_mm, 0.8)
    cells = torch.from_numpy(gaussian_filter(cells[0].cpu().numpy(), sigma, mode="constant"))[None]
    # The first cell is centred on the field's first voxel. An empty one past the last lets the map fade out.
    cells, finer = F.pad(cells.relu(), (0, 1) * 3), max(round(cell_mm / _VOXEL_MM), 1)
    heat = resize(cells, [(side - 1) * finer + 1 for side in cells.shape[1:]], corners=True)[0]
    grid = replace(field, size=tuple(heat.shape[::-1]), spacing=(cell_mm / finer,) * 3)
    return Image((heat / heat.max().clamp(min=1e-30)).numpy(), grid)


def compartments(mask: TumourMask, grid: Grid) -> dict[str, np.ndarray]:
    """The share of each voxel that each compartment fills, and that lies `outside` the tumour."""
    tumour = tumour_box(mask)
    whole = filled(tumour, "whole", grid)
    if not mask.compartments:
        return {WHOLE: whole, "outside": 1 - whole}
    core, enhancing = (filled(tumour, region, grid) for region in ("core", "enhancing"))
    return {"enhancing": enhancing, "necrotic": core - enhancing, "oedema": whole - core, "outside": 1 - whole}


def shares(heat: Image, parts: dict[str, np.ndarray]) -> dict[str, float]:
    """Empty where the overlay is."""
    total = float(heat.array.sum())
    return {name: round(abs(float((heat.array * part).sum())) / total, 3) for name, part in parts.items() if total}
