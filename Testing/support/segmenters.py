"""Small cases for the segmentation networks."""

import numpy as np
import torch


def nested_balls(random, side=12):
    """Oedema bright on T2 and FLAIR, round a core dark on T1, whose centre enhances. Images, and the three regions."""
    distance = np.linalg.norm(np.indices((side,) * 3).T - random.uniform(0.35, 0.65, 3) * side, axis=-1).T
    whole, core, enhancing = regions = np.stack([distance < radius for radius in (4.5, 3.3, 2.2)]).astype(np.float32)
    images = random.normal(0, 0.3, (4, side, side, side)) + 3 * np.stack([-core, enhancing, whole, whole])
    return torch.tensor(images).float(), torch.tensor(regions)
