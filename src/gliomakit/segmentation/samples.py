"""Training patches for the segmenter: few patients, made to look like many."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch.nn import functional as F

from gliomakit.core.names import COMPARTMENTS, SEQUENCES
from gliomakit.imaging.resample import NESTED_REGIONS
from gliomakit.segmentation.sequences import SUFFICIENT
from gliomakit.training.fields import blur, per_channel, smooth_noise
from gliomakit.training.scanner import vary_brain_mask, vary_contrast, vary_resolution
from gliomakit.training.spatial import random_patch

T1, T1C, T2, FLAIR = (SEQUENCES.index(name) for name in ("t1", "t1c", "t2", "flair"))
_SUFFICIENT = np.isin(SEQUENCES, SUFFICIENT)


@dataclass(frozen=True)
class Case:
    """Normalised `SEQUENCES` and labels on one grid, with the z, y, x position of some tumour voxels."""

    images: torch.Tensor
    labels: torch.Tensor
    tumour_voxels: np.ndarray
    present: np.ndarray
    compartments: bool
    voxel_mm: int = 1

    def coarser(self, side: int) -> "Case":
        """In voxels `side` times as wide, from which patches are far quicker to cut."""
        if side == 1:
            return self
        images, regions = (F.avg_pool3d(x.float(), side, ceil_mode=True) for x in (self.images, _regions(self.labels)))
        labels = torch.zeros_like(regions[0], dtype=torch.uint8)
        for region, value in zip(regions, NESTED_REGIONS.values(), strict=True):
            labels[region >= 0.5] = value
        voxels, mm = self.tumour_voxels // side, self.voxel_mm * side
        return replace(self, images=images.half(), labels=labels, tumour_voxels=voxels, voxel_mm=mm)


@dataclass(frozen=True)
class Sample:
    """`scored` says which of the three `regions` can be learned from these images and labels."""

    images: torch.Tensor
    regions: torch.Tensor
    scored: np.ndarray


def draw_sample(cases: Sequence[Case], size: int, device: torch.device, random: np.random.Generator) -> Sample:
    case, donor = (cases[i] for i in random.integers(len(cases), size=2))
    images, regions, brain = _cut(case, size, device, random)
    present, compartments = case.present, case.compartments
    if random.random() < 0.3 and (donor.present >= present).all() and donor.compartments >= compartments:
        # Shrunk, because small and second tumours are rare in training and are the ones that get missed.
        graft, graft_regions, graft_brain = _cut(donor, size, device, random, zoom=(0.4, 1.0))
        share = (6 * blur(graft_regions[:1], 4)).clamp_(max=1) * graft_brain * brain * (1 - regions[:1])
        images, regions = torch.lerp(images, graft, share), torch.lerp(regions, graft_regions, share)

    if random.random() < 0.25:
        images, brain = vary_brain_mask(images, brain, random)
    # Coarser voxels are about as blurred as thick slices already.
    images = vary_contrast(vary_resolution(images, random) if case.voxel_mm == 1 else images, random)

    if random.random() < 0.45:
        kept = present & (random.random(len(present)) < 0.5)
        present = kept if (kept & _SUFFICIENT).any() else present
    images = images * brain * per_channel(present, images)
    if random.random() < 0.06 and present.sum() > 2:
        # One sequence covers only part of the brain.
        edge = int(random.integers(1, size // 3))
        images[int(random.choice([T1, T2, FLAIR])), slice(edge) if random.random() < 0.5 else slice(-edge, None)] = 0
    inner = compartments and bool(present[T1C])
    return Sample(images, (regions * brain > 0.5).float(), np.array([True, inner, inner]))


def _cut(
    case: Case, size: int, device: torch.device, random: np.random.Generator, zoom: tuple[float, float] = (0.72, 1.25)
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    centre = np.array(case.labels.shape) * random.uniform(0.25, 0.75, 3)
    if len(case.tumour_voxels) and random.random() < 0.6:
        centre = (centre + 2 * random.choice(case.tumour_voxels)) / 3 + random.uniform(-size, size, 3) / 8
    patch = random_patch(case.labels.shape, centre, size, zoom, random)
    images, labels = case.images[:, *patch.box].to(device).float(), case.labels[patch.box].to(device)
    masks = torch.cat([_regions(labels), images.abs().sum(0, keepdim=True) > 0])
    images, regions, brain = patch.cut(torch.cat([images, masks.float()])).split([len(SEQUENCES), 3, 1])
    if case.compartments and case.present.all():
        images, regions = _vary_tumour(images, regions, random)
    return images, regions, (brain > 0.5).float()


def _regions(labels: torch.Tensor) -> torch.Tensor:
    whole = labels > 0
    core = whole & (labels != COMPARTMENTS["oedema"].label)
    return torch.stack([whole, core, labels == COMPARTMENTS["enhancing"].label])


def _vary_tumour(
    images: torch.Tensor, regions: torch.Tensor, random: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """Fainter and non-enhancing tumours, which cohorts made mostly of glioblastoma lack."""
    if random.random() < 0.25:
        gone = random.random() < 0.4
        near = (4 * blur(regions[1:2], 2)[0]).clamp_(max=1)
        # Vessels widen the spread of T1c, so the same tissue has a smaller z-score there than on T1.
        images[T1C] = torch.lerp(images[T1C], 0.7 * images[T1], near * (1 if gone else random.uniform(0.1, 0.6)))
        if gone:
            regions[2] = 0
    if random.random() < 0.3:
        near = (2 * blur(regions[:1], 2)).clamp_(max=1)
        change = per_channel(random.uniform(-0.4, 0.2, len(images)), images) + 0.1 * smooth_noise(1, images, 6)
        images = images * (1 + near * change)
    return images, regions
