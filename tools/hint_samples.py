"""Training patches for the click network: a true outline, a wrong one, and the click that a reader would make."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional as F

from gliomakit.core.names import REGIONS, SEQUENCES
from gliomakit.segmentation.architecture import OUTPUTS
from gliomakit.segmentation.hint_network import VOXELS, hint_input
from gliomakit.segmentation.samples import TrainingCase
from gliomakit.training.augmentation import blur, random_patch, smooth_noise, vary_contrast

T1, T1C, T2, FLAIR = (SEQUENCES.index(name) for name in ("t1", "t1c", "t2", "flair"))
# The sequences that a study may lack, and how often training leaves them out.
_MISSING = {(): 0.5, (T2,): 0.27, (T1,): 0.05, (FLAIR,): 0.05, (T1C,): 0.05, (T1, T2): 0.05, (T1, T1C, T2): 0.03}


@dataclass(frozen=True)
class Scene:
    """A patch of scans with its true `OUTPUTS`. `focus` is a small tumour that was pasted in, and may be empty."""

    images: torch.Tensor
    regions: torch.Tensor
    brain: torch.Tensor
    focus: torch.Tensor


@dataclass(frozen=True)
class Example:
    """`editable` is where this click may change the outline, and `wanted` is the error that it was aimed at."""

    shown: torch.Tensor
    regions: torch.Tensor
    scored: torch.Tensor
    editable: torch.Tensor
    wanted: torch.Tensor
    tumour: bool


def draw_scene(cases: Sequence[TrainingCase], random: np.random.Generator) -> Scene:
    case, donor = (cases[index] for index in random.integers(len(cases), size=2))
    centre = random.choice(case.tumour_voxels) + random.normal(0, 3, 3)
    images, regions, brain = _cut(case, centre, VOXELS, (0.65, 1.3), random)
    focus = torch.zeros_like(brain)
    if random.random() < 0.4:
        # Second foci are rare in a cohort, so another patient's tumour is shrunk to the size of one.
        side = VOXELS // 3
        small, small_regions, _ = _cut(donor, donor.tumour_voxels.mean(0), side, (0.14, 0.4), random)
        box = tuple(slice(start, start + side) for start in random.integers(4, VOXELS - side - 3, 3))
        free = brain[box] * (blur(regions[:1], 2)[0][box] < 0.02)
        share = small_regions[0] * free
        images[:, *box] = torch.lerp(images[:, *box], small, share * random.uniform(0.5, 1))
        regions[:, *box] = torch.maximum(regions[:, *box], small_regions * free)
        focus[box] = share
    if random.random() < 0.4:
        # Lower-grade tumours do not enhance, and fade into the brain.
        near = (2 * blur(regions[:1], 1)[0]).clamp_(max=1)
        images[T1C] = torch.lerp(images[T1C], 0.7 * images[T1], near)
        regions[2] = 0
        fading = (random.uniform(0, 0.55) + 0.25 * smooth_noise(1, images, 6)).clamp_(0, 0.85)
        images = images - near * fading * blur(images, 1)
    if random.random() < 0.4:
        images = F.avg_pool3d(images, (3, 1, 1), stride=1, padding=(1, 0, 0))
    return Scene(images, regions, brain, focus > 0.5)


def _cut(
    case: TrainingCase, centre: np.ndarray, size: int, zoom: tuple[float, float], random: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    patch = random_patch(case.labels.shape, centre, size, zoom, random)
    images, labels = case.images[:, *patch.box].float(), case.labels[patch.box]
    regions = [torch.isin(labels, torch.tensor(REGIONS[name], dtype=torch.uint8)) for name in OUTPUTS]
    masks = torch.stack([*regions, images.abs().sum(0) > 0])
    images, cut_regions, brain = patch.cut(torch.cat([images, masks.float()])).split([len(SEQUENCES), 3, 1])
    return images, cut_regions, (brain[0] > 0.5).float()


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
    images[list(missing)] = 0
    inner_known = T1C not in missing and not exchanged
    regions = torch.cat([truth[None], scene.regions[1:] > 0.5]).float()
    scored = torch.tensor([True, inner_known, inner_known])
    shown = hint_input(images, outline.float(), click, tumour)
    return Example(shown, regions, scored, ~outline if tumour else outline, wanted, tumour)


def _wrong_outline(scene: Scene, truth: torch.Tensor, random: np.random.Generator) -> tuple[torch.Tensor, bool]:
    """One of the mistakes that segmenters make, and whether a second reader might have drawn it on purpose."""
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
