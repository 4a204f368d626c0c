"""Training patches for the segmenter: few patients, made to look like many."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch.nn import functional as F

from gliomakit.core.names import COMPARTMENTS, SEQUENCES
from gliomakit.imaging.resample import NESTED_REGIONS
from gliomakit.preprocess.normalise import normalise
from gliomakit.segmentation.look_alikes import with_plain_tissue, with_white_matter_disease
from gliomakit.segmentation.sequences import SUFFICIENT
from gliomakit.training.augmentation import (
    blur,
    per_channel,
    random_patch,
    smooth_noise,
    spoil_locally,
    vary_brain_mask,
    vary_contrast,
    vary_resolution,
)

T1, T1C, T2, FLAIR = (SEQUENCES.index(name) for name in ("t1", "t1c", "t2", "flair"))
_SUFFICIENT = np.isin(SEQUENCES, SUFFICIENT)
_BARELY_ENHANCING = 0.06
_SMALL_FOCUS_ML, _SMALL_FOCUS_PATCH = (0.4, 4.0), 32
# A hemisphere counts as healthy if no tumour comes this close to the midline.
_MIDLINE_MARGIN_MM = 3
# About the z-scores of the fluid in the ventricles.
_FLUID = np.array([{"t1": -2.8, "t1c": -2.2, "t2": 2.8, "flair": -3.0}[name] for name in SEQUENCES])


@dataclass(frozen=True)
class TrainingCase:
    """Normalised `SEQUENCES` and labels on one grid, with the z, y, x position of some tumour voxels."""

    images: torch.Tensor
    labels: torch.Tensor
    tumour_voxels: np.ndarray
    present: np.ndarray
    compartments: bool
    voxel_mm: int = 1
    synthetic: bool = False

    @cached_property
    def tumour_ml(self) -> float:
        return int(self.labels.count_nonzero()) * self.voxel_mm**3 / 1000

    @cached_property
    def weight(self) -> int:
        """How often it is drawn. Few patients have no tumour, or one that barely enhances, and they fare worst."""
        if not self.tumour_ml:
            return 1 if self.synthetic else 4
        enhancing = (self.labels == COMPARTMENTS["enhancing"].label).count_nonzero()
        return 2 if self.compartments and enhancing < _BARELY_ENHANCING * self.labels.count_nonzero() else 1

    def mirrored(self) -> "TrainingCase | None":
        """A brain without a tumour: the healthy hemisphere joined to its mirror image. None if neither is healthy."""
        across = self.images.any(0).sum((0, 1)).cpu().numpy()
        midline = round(np.average(np.arange(len(across)), weights=across))
        tumour = np.flatnonzero(self.labels.any(0).any(0).cpu())
        if not len(tumour) or tumour[0] - _MIDLINE_MARGIN_MM < midline < tumour[-1] + _MIDLINE_MARGIN_MM:
            return None
        half = self.images[..., :midline] if tumour[0] > midline else self.images[..., midline:].flip(3)
        # Without the bright tumour, the same tissue has other z-scores.
        half = torch.from_numpy(np.stack([normalise(image) for image in half.float().cpu().numpy()])).to(half)
        images = torch.cat([half, half.flip(3)], dim=3)
        labels = torch.zeros_like(images[0], dtype=torch.uint8)
        return replace(self, images=images, labels=labels, tumour_voxels=self.tumour_voxels[:0], synthetic=True)

    def coarser(self, side: int) -> "TrainingCase":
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
    """A patch. `present` says which `SEQUENCES` it has, and `compartments` whether its inner `regions` are known."""

    images: torch.Tensor
    regions: torch.Tensor
    brain: torch.Tensor
    present: np.ndarray
    compartments: bool

    @property
    def scored(self) -> list[bool]:
        """Which of the three `regions` can be learned from it."""
        inner = self.compartments and bool(self.present[T1C])
        return [True, inner, inner]


def draw_sample(cases: Sequence[TrainingCase], size: int, device: torch.device, random: np.random.Generator) -> Sample:
    """A patch with its own anatomy and resolution, to be passed through `rescanned`."""
    weights = np.array([case.weight for case in cases])
    case, donor = (cases[i] for i in random.choice(len(cases), 2, p=weights / weights.sum()))
    images, regions, brain = _cut(case, size, device, random)
    shows_white_matter = case.voxel_mm == 1 and case.present[FLAIR] and case.present[[T1, T1C]].any()
    if shows_white_matter and random.random() < (0.8 if case.synthetic else 0.2):
        images = with_white_matter_disease(images, brain, regions[:1], random)
    if case.present.all() and random.random() < 0.35:
        images = with_plain_tissue(images, brain, regions[:1], random)
    suits = donor.tumour_ml and (donor.present >= case.present).all() and donor.compartments >= case.compartments
    if suits and random.random() < 0.45:
        # Shrunk, because small and second tumours are rare in training and are the ones that get missed.
        if size > _SMALL_FOCUS_PATCH and random.random() < 0.65:
            graft, graft_regions, graft_brain = _small_focus(donor, size, device, random)
        else:
            graft, graft_regions, graft_brain = _cut(donor, size, device, random, zoom=(0.4, 1.0))
        share = (6 * blur(graft_regions[:1], 2)).clamp_(max=1) * graft_brain * brain * (1 - regions[:1])
        images, regions = torch.lerp(images, graft, share), torch.lerp(regions, graft_regions, share)
    if random.random() < 0.15:
        images = spoil_locally(images, brain, random)
    if random.random() < 0.2:
        images, brain = vary_brain_mask(images, brain, random)
    # Coarser voxels are about as blurred as thick slices already.
    if case.voxel_mm == 1:
        images = vary_resolution(images, random)
    return Sample(images, regions * brain > 0.5, brain > 0, case.present, case.compartments)


def rescanned(sample: Sample, random: np.random.Generator) -> Sample:
    """With other contrasts, perhaps mirrored, and perhaps without some sequences."""
    present = sample.present
    if random.random() < 0.35:
        kept = present & (random.random(len(present)) < 0.55)
        present = kept if (kept & _SUFFICIENT).any() else present
    images = vary_contrast(sample.images, random).mul_(sample.brain)
    for missing in np.flatnonzero(~present):
        images[missing] = 0
    if random.random() < 0.06 and present.sum() > 2:
        # One sequence covers only part of the brain.
        image = images[int(random.choice([T1, T2, FLAIR]))].movedim(int(random.choice([0, 0, 1, 2])), 0)
        edge = int(random.integers(1, len(image) // 3))
        image[slice(edge) if random.random() < 0.5 else slice(-edge, None)] = 0
    if random.random() < 0.5:
        return Sample(images.flip(3), sample.regions.flip(3), sample.brain.flip(3), present, sample.compartments)
    return replace(sample, images=images, present=present)


def _cut(
    case: TrainingCase,
    size: int,
    device: torch.device,
    random: np.random.Generator,
    zoom: tuple[float, float] = (0.72, 1.25),
    centre: np.ndarray | None = None,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    if centre is None:
        centre = np.array(case.labels.shape) * random.uniform(0.25, 0.75, 3)
        if len(case.tumour_voxels) and random.random() < 0.7:
            centre = (centre + 3 * random.choice(case.tumour_voxels)) / 4 + random.uniform(-size, size, 3) / 8
    patch = random_patch(case.labels.shape, centre, size, zoom, random)
    images, labels = case.images[:, *patch.box].to(device).float(), case.labels[patch.box].to(device)
    masks = torch.cat([_regions(labels), images.abs().sum(0, keepdim=True) > 0])
    images, regions, brain = patch.cut(torch.cat([images, masks.float()])).split([len(SEQUENCES), 3, 1])
    if case.compartments and case.present.all():
        images, regions = _vary_tumour(images, regions, random)
    return images, regions, (brain > 0.5).float()


def _small_focus(
    donor: TrainingCase, size: int, device: torch.device, random: np.random.Generator
) -> tuple[torch.Tensor, ...]:
    """As `_cut`, with the donor's whole tumour shrunk to a few mL or less, somewhere in an empty patch."""
    focus_ml = np.exp(random.uniform(*np.log(_SMALL_FOCUS_ML)))
    zoom = float(np.clip((focus_ml / donor.tumour_ml) ** (1 / 3), 0.2, 1))
    parts = _cut(donor, _SMALL_FOCUS_PATCH, device, random, (zoom, zoom), donor.tumour_voxels.mean(0))
    spare = size - _SMALL_FOCUS_PATCH
    padding = [side for before in random.integers(spare + 1, size=3).tolist() for side in (before, spare - before)]
    return tuple(F.pad(part, padding) for part in parts)


def _regions(labels: torch.Tensor) -> torch.Tensor:
    whole = labels > 0
    core = whole & (labels != COMPARTMENTS["oedema"].label)
    return torch.stack([whole, core, labels == COMPARTMENTS["enhancing"].label])


def _vary_tumour(
    images: torch.Tensor, regions: torch.Tensor, random: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """Cystic, fainter and non-enhancing tumours, which cohorts made mostly of glioblastoma lack."""
    if random.random() < 0.1:
        images, regions = _with_cyst(images, regions, random)
    elif random.random() < 0.25:
        gone = random.random() < 0.4
        near = (4 * blur(regions[1:2], 2)[0]).clamp_(max=1)
        # Vessels widen the spread of T1c, so the same tissue has a smaller z-score there than on T1.
        images[T1C] = torch.lerp(images[T1C], 0.7 * images[T1], near * (1 if gone else random.uniform(0.1, 0.6)))
        if gone:
            regions[2] = 0
    if random.random() < 0.35:
        # Infiltration fades into the brain unevenly, and keeps the scan's noise, so only the local mean is changed.
        near = (2 * blur(regions[:1], 2)).clamp_(max=1)
        fading = per_channel(random.uniform(-0.1, 0.55) + random.normal(0, 0.1, len(images)), images)
        fading = (fading + 0.2 * smooth_noise(1, images, 6)).clamp_(max=0.8)
        # The enhancing rim is thinner than that mean.
        fading[T1C] *= 1 - regions[1]
        images = images - near * fading * blur(images, 1)
    return images, regions


def _with_cyst(
    images: torch.Tensor, regions: torch.Tensor, random: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """Much of the core turns to fluid, which is as dark on FLAIR as a ventricle, but has tumour around it."""
    lobes = smooth_noise(1, images, 6) + random.uniform(0, 1.5)
    cyst = (8 * (blur(regions[1:2], 2) - 0.5)).clamp_(0, 1) * (8 * lobes).clamp_(0, 1) * regions[:1]
    fluid = per_channel(_FLUID * random.uniform(0.55, 1.1, len(images)), images)
    images = torch.lerp(images, fluid + 0.5 * (images - blur(images, 1)), cyst)
    return images, torch.stack([regions[0], regions[1].maximum(cyst[0]), regions[2] * (1 - cyst[0])])
