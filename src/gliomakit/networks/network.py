"""A backbone with a head for each marker and, for survival, the prognosis branch."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional as F

from gliomakit.core.names import SURVIVAL
from gliomakit.networks.backbones import backbone, reduction
from gliomakit.networks.settings import Settings
from gliomakit.training.devices import fast_dtype

DEEP_FEATURES = 16
_TYPICAL_AGE, _AGE_SPREAD = 55.0, 15.0


def full_precision() -> AbstractContextManager[None]:
    """cuDNN's default, TensorFloat-32, keeps three digits. Predictions must be the same on a GPU as on a CPU."""
    return torch.backends.cudnn.flags(enabled=True, allow_tf32=False)


@dataclass(frozen=True)
class Outputs:
    """A row a patient. `logits` has a column for each of the network's markers."""

    logits: torch.Tensor
    dps: torch.Tensor | None = None
    deep: torch.Tensor | None = None


class Prognosis(nn.Module):
    """The shared features are reduced to 16, which with the markers' scores give the log hazard."""

    def __init__(self, features: int, markers: int) -> None:
        super().__init__()
        middle = max(features // 4, 2 * DEEP_FEATURES)
        self.reduce = nn.Sequential(nn.Linear(features, middle), nn.ReLU(), nn.Linear(middle, DEEP_FEATURES), nn.ReLU())
        self.hazard = nn.Linear(DEEP_FEATURES + markers, 1, bias=False)
        # The Cox loss cannot see a shift, so the training patients' mean is taken off afterwards.
        self.centre = nn.Buffer(torch.zeros(()))

    def forward(self, shared: torch.Tensor, logits: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        deep = self.reduce(shared)
        return self.hazard(torch.cat([deep, logits.sigmoid()], dim=1))[:, 0] - self.centre, deep


class Network(nn.Module):
    def __init__(self, settings: Settings, tasks: Sequence[str]) -> None:
        super().__init__()
        self.settings, self.tasks = settings, tuple(tasks)
        self.markers = [task for task in tasks if task != SURVIVAL]
        self.backbone, features = backbone(settings)
        features += 2 * settings.age
        self.heads = nn.ModuleDict({marker: nn.Linear(features, 1) for marker in self.markers})
        self.prognosis = Prognosis(features, len(self.markers)) if SURVIVAL in tasks else None
        # The log of the weight that the loss gave each marker's altered class, against the other.
        self.balance = nn.Buffer(torch.zeros(len(self.markers)))

    def _maps(self, volumes: torch.Tensor) -> torch.Tensor:
        """Training may use bfloat16. Predictions never do, so that they are the same on every machine."""
        # On maps of two voxels a side, bfloat16 gradients on the CPU are not reliable.
        roomy = volumes.is_cuda or math.ceil(min(self.settings.size) / reduction(self.settings)) > 2
        fast = self.training and roomy and fast_dtype(volumes.device) == torch.bfloat16
        with torch.autocast(volumes.device.type, torch.bfloat16, enabled=fast):
            return self.backbone(volumes.float().contiguous(memory_format=torch.channels_last_3d)).float()

    def shared(self, maps: torch.Tensor, volumes: torch.Tensor, ages: torch.Tensor) -> torch.Tensor:
        """The features that the tasks share. An unknown age is NaN."""
        if self.settings.pooling == "tumour":
            depth, height, width = maps.shape[2:]
            weight = F.adaptive_avg_pool3d(volumes[:, -2:-1].float(), (depth, height, width)) + 1e-9
            features = (maps * weight).sum((2, 3, 4)) / weight.sum((2, 3, 4))
        else:
            features = maps.mean((2, 3, 4))
        if not self.settings.age:
            return features
        return torch.column_stack([features, ((ages - _TYPICAL_AGE) / _AGE_SPREAD).nan_to_num(), ages.isnan().float()])

    def read(self, shared: torch.Tensor) -> Outputs:
        logits = torch.cat([shared[:, :0], *(head(shared) for head in self.heads.values())], dim=1)
        return Outputs(logits, *(self.prognosis(shared, logits) if self.prognosis else ()))

    def features(self, volumes: torch.Tensor, ages: torch.Tensor) -> torch.Tensor:
        return self.shared(self._maps(volumes), volumes, ages)

    def forward(self, volumes: torch.Tensor, ages: torch.Tensor) -> Outputs:
        return self.read(self.features(volumes, ages))
