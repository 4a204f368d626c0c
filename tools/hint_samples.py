"""Training patches for the click network: a true outline, a wrong one, and the click that a reader would make."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional as F

from gliomakit.core.names import REGIONS, SEQUENCES
from gliomakit.segmentation.architecture import OUTPUTS
from gliomakit.segmentation.hint_network import VOXEL_MM, VOXELS, hint_input
from gliomakit.segmentation.samples import TrainingCase
from gliomakit.training.augmentation import blur, random_patch, smooth_noise, vary_contrast

T1, T1C, T2, FLAIR = (SEQUENCES.index(name) for name in ("t1", "t1c", "t2", "flair"))
# The sequences that a study may lack, and how often training leaves them out.
_MISSING = {(): 0.7, (T2,): 0.07, (T1,): 0.05, (FLAIR,): 0.05, (T1C,): 0.05, (T1, T2): 0.05, (T1, T1C, T2): 0.03}
_REAL_MISTAKES_SHARE = 0.6


@dataclass(frozen=True)
class Patient:
    """At 2 mm. `automatic` is the whole tumour as a segmenter drew it, and `mistakes` are its wrong voxels."""

    case: TrainingCase
    automatic: torch.Tensor
    mistakes: np.ndarray

    @classmethod
    def of(cls, case: TrainingCase, automatic: np.ndarray) -> "Patient":
        case = case.coarser(VOXEL_MM)
        drawn = F.avg_pool3d(torch.from_numpy(automatic)[None].float(), VOXEL_MM, ceil_mode=True)[0] >= 0.5
        # Two outlines differ by a thin shell nearly everywhere, and nobody clicks on that.
        return cls(case, drawn, np.argwhere(ndimage.binary_erosion((drawn != (case.labels > 0)).numpy())))


@dataclass(frozen=True)
class Scene:
    """A patch of scans with its true `OUTPUTS`. `focus` is a small tumour that was pasted in, and may be empty."""

    images: torch.Tensor
    regions: torch.Tensor
    brain: torch.Tensor
    focus: torch.Tensor
    # Set where the patch was cut around one of the segmenter's own mistakes.
    automatic: torch.Tensor | None
    case: TrainingCase


@dataclass(frozen=True)
class Example:
    """`editable` is where this click may change the outline, and `wanted` is the error that it was aimed at."""

    shown: torch.Tensor
    regions: torch.Tensor
    scored: torch.Tensor
    editable: torch.Tensor
    wanted: torch.Tensor
    tumour: bool
    click: tuple[int, ...]

    def cropped(self, side: int) -> "Example":
        """Around the click. Small patches are far cheaper to train on."""
        starts = np.clip(np.subtract(self.click, side // 2), 0, VOXELS - side)
        box = (..., *(slice(start, start + side) for start in starts))
        parts = {name: getattr(self, name)[box] for name in ("shown", "regions", "editable", "wanted")}
        return replace(self, **parts, click=tuple(self.click - starts))


def draw_scene(patients: Sequence[Patient], random: np.random.Generator) -> Scene:
    weights = np.array([len(patient.mistakes) for patient in patients]) ** 0.5
    if random.random() < _REAL_MISTAKES_SHARE:
        patient = patients[random.choice(len(patients), p=weights / weights.sum())]
        images, regions, brain, automatic = _cut(patient, random.choice(patient.mistakes), VOXELS, (0.8, 1.3), random)
        return Scene(images, regions, brain, torch.zeros_like(brain) > 0, automatic, patient.case)

    patient, donor = (patients[index] for index in random.integers(len(patients), size=2))
    case = patient.case
    centre = random.choice(case.tumour_voxels) + random.normal(0, 3, 3)
    images, regions, brain, _ = _cut(patient, centre, VOXELS, (0.65, 1.3), random)
    focus = torch.zeros_like(brain)
    if random.random() < 0.5 and donor.case.compartments >= case.compartments:
        # Second foci are rare in a cohort, so another patient's tumour is shrunk to the size of one.
        side = VOXELS // 3
        small, small_regions, *_ = _cut(donor, donor.case.tumour_voxels.mean(0), side, (0.14, 0.4), random)
        box = tuple(slice(start, start + side) for start in random.integers(4, VOXELS - side - 3, 3))
        free = brain[box] * (blur(regions[:1], 2)[0][box] < 0.02)
        share = small_regions[0] * free
        images[:, *box] = torch.lerp(images[:, *box], small, share * random.uniform(0.5, 1))
        regions[:, *box] = torch.maximum(regions[:, *box], small_regions * free)
        focus[box] = share
    if random.random() < 0.25 and case.compartments:
        # Lower-grade tumours do not enhance, and fade into the brain.
        near = (2 * blur(regions[:1], 1)[0]).clamp_(max=1)
        images[T1C] = torch.lerp(images[T1C], 0.7 * images[T1], near)
        regions[2] = 0
        fading = (random.uniform(0, 0.55) + 0.25 * smooth_noise(1, images, 6)).clamp_(0, 0.85)
        images = images - near * fading * blur(images, 1)
    if random.random() < 0.4:
        images = F.avg_pool3d(images, (3, 1, 1), stride=1, padding=(1, 0, 0))
    return Scene(images, regions, brain, focus > 0.5, None, case)


def _cut(
    patient: Patient, centre: np.ndarray, size: int, zoom: tuple[float, float], random: np.random.Generator
) -> tuple[torch.Tensor, ...]:
    """The scans, the true regions, the brain and the automatic outline."""
    case = patient.case
    patch = random_patch(case.labels.shape, centre, size, zoom, random)
    images, labels = case.images[:, *patch.box].float(), case.labels[patch.box]
    regions = [torch.isin(labels, torch.tensor(REGIONS[name], dtype=torch.uint8)) for name in OUTPUTS]
    masks = torch.stack([*regions, images.abs().sum(0) > 0, patient.automatic[patch.box]])
    images, masks = patch.cut(torch.cat([images, masks.float()])).split([len(SEQUENCES), len(masks)])
    return images, masks[:-2], (masks[-2] > 0.5).float(), masks[-1] > 0.5


def draw_example(scene: Scene, random: np.random.Generator) -> Example | None:
    """None where the wrong outline came out right."""
    truth = scene.regions[0] > 0.5
    outline, is_ambiguous = _wrong_outline(scene, truth, random)
    # Readers differ on where a tumour ends. Where either outline is defensible, the click decides.
    exchanged = is_ambiguous and random.random() < 0.3
    if exchanged:
        truth, outline = outline, truth
    # No real outline is right to the voxel, so an exact edge must not give away which parts are right.
    outline = (blur(outline[None].float(), 1) + 0.13 * smooth_noise(1, scene.images, 9).clamp(-2, 2))[0] > 0.47
    outline &= scene.brain > 0

    click = _click(truth, outline, random)
    if click is None:
        return None
    tumour = bool(truth[click])
    errors, _ = ndimage.label((truth & ~outline if tumour else outline & ~truth).numpy())
    wanted = torch.from_numpy(errors == errors[click])

    images = vary_contrast(scene.images, random).mul_(scene.brain)
    missing = list(_MISSING)[random.choice(len(_MISSING), p=list(_MISSING.values()))]
    # A study without a T2 keeps its FLAIR, or nothing would show the oedema.
    missing = () if FLAIR in missing and not scene.case.present[T2] else missing
    images[[*missing, *np.flatnonzero(~scene.case.present)]] = 0
    inner_known = scene.case.compartments and T1C not in missing and not exchanged
    regions = torch.cat([truth[None], scene.regions[1:] > 0.5]).float()
    scored = torch.tensor([True, inner_known, inner_known])
    shown = hint_input(images, outline.float(), click, tumour)
    return Example(shown, regions, scored, ~outline if tumour else outline, wanted, tumour, click)


def _wrong_outline(scene: Scene, truth: torch.Tensor, random: np.random.Generator) -> tuple[torch.Tensor, bool]:
    """One of the mistakes that segmenters make, and whether a second reader might have drawn it on purpose."""
    if scene.automatic is not None:
        return scene.automatic, True
    if scene.focus.sum() > 8 and random.random() < 0.6:
        return truth & ~scene.focus, True
    brightness = blur(scene.images[[FLAIR if random.random() < 0.8 else T2]], 1)[0]
    noise = smooth_noise(1, scene.images, int(random.integers(3, 8)))[0]
    score = random.uniform(0, 1) ** 0.5 * brightness + random.uniform(0.15, 0.9) * noise
    kind = random.choice(["faint", "spill", "elsewhere", "missed"], p=[0.47, 0.37, 0.11, 0.05])
    if kind == "missed" or not truth.any():
        return torch.zeros_like(truth), False
    if kind == "faint":
        # The fainter parts, and those near the edge, are left out.
        score = score + random.uniform(0, 4) * blur(truth[None].float(), 3)[0]
        left_out = random.uniform(0.08, 0.7)
        return truth & (score > score[truth].quantile(left_out)), left_out < 0.45
    normal = (scene.brain > 0) & ~truth
    if kind == "spill":
        score = score + random.uniform(3, 9) * blur(truth[None].float(), int(random.choice([3, 4, 6])))[0].sqrt()
    added = min(random.uniform(0.1, 0.9) * float(truth.sum()) / max(float(normal.sum()), 1), 0.5)
    limit = score[normal].quantile(1 - added) if normal.any() else torch.inf
    return truth | (normal & (score > limit)), kind == "spill"


def _click(truth: torch.Tensor, outline: torch.Tensor, random: np.random.Generator) -> tuple[int, ...] | None:
    """Somewhere well inside an error, as a reader would aim."""
    errors = torch.stack([truth & ~outline, outline & ~truth]).float()
    depth = (errors * blur(errors, 1) * blur(errors, 2)).sum(0).flatten()
    if depth.max() < 0.08:
        return None
    chosen = torch.multinomial((depth / depth.max()) ** random.choice([3, 8]), 1)
    return tuple(int(index) for index in np.unravel_index(int(chosen), truth.shape))
