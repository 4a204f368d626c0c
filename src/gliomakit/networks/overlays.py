"""Grad-CAM: where in the last feature maps the evidence for an output lies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from gliomakit.core.names import WHOLE
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.study import TumourMask
from gliomakit.networks.crops import filled, tumour_box
from gliomakit.networks.network import Network, Outputs
from gliomakit.training.fields import resize

# An overlay has few cells, so that a grid of about this many voxels a side holds all that there is.
_SIDE = 48


def evidence_maps(member: Network, volume: torch.Tensor, age: torch.Tensor) -> tuple[Outputs, dict[str, torch.Tensor]]:
    """For one patient, and each marker and `dps`: the activations times their gradients, with their sign.

    Under pooling over the field, the gradient is the same everywhere, and this is Grad-CAM as first published.
    """
    with torch.no_grad():
        maps = member.maps(volume)
    with torch.enable_grad():
        outputs = member.read(member.shared(maps.requires_grad_(), volume, age))
        targets = dict(zip(member.markers, outputs.logits[0], strict=True))
        targets |= {} if outputs.dps is None else {"dps": outputs.dps[0]}
        slopes = {name: torch.autograd.grad(value, maps, retain_graph=True)[0] for name, value in targets.items()}
    return outputs, {name: (slope * maps.detach()).sum(1)[0] for name, slope in slopes.items()}


def overlay(maps: Sequence[torch.Tensor], towards: bool, field: Grid) -> Image:
    """The members' mean evidence for the altered state or the higher score, or else against it, from 0 to 1."""
    size = np.ceil(np.array(field.size) * min(_SIDE / min(field.size), 1)).astype(int)
    spacing = np.multiply(field.spacing, field.size) / size
    origin = field.origin + (spacing - field.spacing) / 2
    grid = replace(field, size=tuple(size.tolist()), spacing=tuple(spacing.tolist()), origin=tuple(origin.tolist()))
    heat = resize((torch.stack(list(maps)).mean(0) * (1 if towards else -1)).relu()[None], grid.shape)[0]
    return Image((heat / heat.max().clamp(min=1e-30)).cpu().numpy(), grid)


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
