"""What looks like a tumour and is none, painted into training patches so that the network learns to leave it out.

Images are z-scores of `SEQUENCES` at 1 mm. Tensors are indexed channel, z, y, x.
"""

import numpy as np
import torch

from gliomakit.core.names import SEQUENCES
from gliomakit.training.augmentation import blur, like, per_channel, smooth_noise

_T1, _T1C, _FLAIR = (SEQUENCES.index(name) for name in ("t1", "t1c", "flair"))
# About how far a lesion's z-scores lie from those of white matter.
_CONTRAST = np.array([{"t1": -1.0, "t1c": -0.7, "t2": 1.5, "flair": 2.2}[name] for name in SEQUENCES])
# About the z-scores of normal tissue.
_GREY = np.array([{"t1": -0.4, "t1c": -0.3, "t2": 0.1, "flair": 0.6}[name] for name in SEQUENCES])
_WHITE = np.array([{"t1": 0.9, "t1c": 0.6, "t2": -0.6, "flair": -0.1}[name] for name in SEQUENCES])
_WIDEST_CONTRAST = np.array([2.2 if name == "flair" else 1.6 for name in SEQUENCES])
_PLAQUE_RADIUS_MM = (1.5, 5.5)
_PLAQUES_PER_ML = 0.15


def with_white_matter_disease(
    images: torch.Tensor, brain: torch.Tensor, tumour: torch.Tensor, random: np.random.Generator
) -> torch.Tensor:
    """Add small-vessel disease or plaques, away from the `tumour`. The scan needs a FLAIR, and a T1 or T1c."""
    t1 = images[[_T1 if images[_T1].any() else _T1C]]
    deep = (10 * (blur(brain, 8) - 0.88)).clamp_(0, 1)
    ventricles = ((t1 < -1) & (images[[_FLAIR]] < -1)) * deep
    white_matter = (3 * blur(t1.clamp(-0.6, 1), 2)).clamp_(0, 1) * (t1 + 1).clamp_(0, 1) * deep
    white_matter *= 1 - (8 * blur(tumour, 4)).clamp_(max=1)
    lesions = _small_vessel_disease(ventricles, random) if random.random() < 0.5 else _plaques(white_matter, random)
    contrast = _CONTRAST * random.uniform(0.6, 1.4) * random.uniform(0.7, 1.3, len(images))
    # Adding to the scan keeps its own noise, so that the texture does not give the lesions away.
    uneven = 1 + 0.2 * smooth_noise(1, images, len(brain[0]) // 4)
    return images + lesions * white_matter * uneven * per_channel(contrast, images)


def with_plain_tissue(
    images: torch.Tensor, brain: torch.Tensor, tumour: torch.Tensor, random: np.random.Generator
) -> torch.Tensor:
    """Put large, even masses of normal grey and white matter away from the `tumour`.

    Faint tumours teach the network to outline any smooth mass. These show it that the signal must be abnormal too.
    """
    where = (6 * (smooth_noise(1, images, 3) + random.uniform(0, 1))).clamp_(0, 1) * brain
    where *= 1 - (8 * blur(tumour, 4)).clamp_(max=1)
    is_white = (12 * blur(smooth_noise(1, images, int(random.integers(3, 7))), 3) + 0.5).clamp_(0, 1)
    # Protocols differ widely in how far apart they set grey and white matter.
    contrast = (_GREY - _WHITE) * random.uniform(0.7, _WIDEST_CONTRAST)
    white = per_channel(_WHITE + random.normal(0, 0.25, len(images)), images)
    grey = white + per_channel(contrast, images)
    noise = random.uniform(0.03, 0.2) * torch.randn_like(images)
    return torch.lerp(images, torch.lerp(grey, white, is_white) + noise, where)


def _small_vessel_disease(ventricles: torch.Tensor, random: np.random.Generator) -> torch.Tensor:
    """Caps and bands along the ventricles, which run together with spots further out."""
    side = len(ventricles[0])
    closeness = (4 * blur(ventricles, int(random.choice([4, 6, 8])))).clamp_(max=1)
    spots = 0.6 * smooth_noise(1, ventricles, side // 4) + 0.7 * smooth_noise(1, ventricles, side // 10)
    level = spots + random.uniform(1, 3) * closeness - random.uniform(0.7, 1.4)
    return (random.uniform(1.5, 4) * level).clamp_(0, 1)


def _plaques(white_matter: torch.Tensor, random: np.random.Generator) -> torch.Tensor:
    """Scattered ovals, most of them small."""
    plaques, places = torch.zeros_like(white_matter), (white_matter[0] > 0.7).nonzero()
    count = 1 + random.poisson(random.uniform(0.3, 2) * _PLAQUES_PER_ML * len(places) / 1000)
    for centre in places[random.permutation(len(places))[:count]].tolist():
        radii = np.exp(random.uniform(*np.log(_PLAQUE_RADIUS_MM))) * random.uniform(0.75, 1.5, 3)
        reach = int(radii.max()) + 2
        box = [
            slice(max(at - reach, 0), min(at + reach + 1, side))
            for at, side in zip(centre, plaques.shape[1:], strict=True)
        ]
        offsets = np.moveaxis(np.mgrid[box], 0, -1) - centre
        shear = np.eye(3) + random.normal(0, 0.2, (3, 3))
        depth_mm = (1 - np.linalg.norm(offsets @ shear / radii, axis=-1)) * radii.mean()
        plaques[0][tuple(box)] += like((0.5 + depth_mm / random.uniform(1, 3)).clip(0, 1), plaques)
    return plaques.clamp_(max=1)
