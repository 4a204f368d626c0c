"""A 3D ResNet-10 or DenseNet with a head for each marker and the prognosis branch, and their losses."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional as F

from gliomakit.core.names import SURVIVAL
from gliomakit.predictors.deep.settings import Settings
from gliomakit.training.devices import fast_dtype

# Every backbone begins with the same convolution, norm and activation.
STEM_LAYERS, STEM_STRIDE = 3, 2
DEEP_FEATURES = 16
_TYPICAL_AGE, _AGE_SPREAD = 55.0, 15.0


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv3d:
    conv = nn.Conv3d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return conv


def _activation(width: int) -> list[nn.Module]:
    return [nn.BatchNorm3d(width), nn.ReLU(inplace=True)]


class _Residual(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _conv(inputs, width, 3, stride), *_activation(width), _conv(width, width, 3), nn.BatchNorm3d(width)
        )
        same = inputs == width and stride == 1
        self.skip = nn.Identity() if same else nn.Sequential(_conv(inputs, width, 1, stride), nn.BatchNorm3d(width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.body(x) + self.skip(x)).relu_()


class ProjectExcite(nn.Module):
    """Rickmann and others, 2019: each voxel is gated by the means of the three planes through it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.squeeze, self.excite = nn.Linear(width, width // 2), nn.Linear(width // 2, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x.movedim(1, -1)
        # The squeeze is linear, so it is applied to the three short profiles and not to their sum over the volume.
        a, b, c = (self.squeeze(x.mean(axes, keepdim=True)) for axes in ((2, 3), (1, 3), (1, 2)))
        return (x * self.excite((a + b + c).relu_()).sigmoid()).movedim(-1, 1)


class _Dense(nn.Module):
    def __init__(self, inputs: int, growth: int, excite: bool) -> None:
        super().__init__()
        gate = [ProjectExcite(4 * growth)] if excite else []
        self.body = nn.Sequential(
            *_activation(inputs),
            _conv(inputs, 4 * growth, 1),
            *gate,
            *_activation(4 * growth),
            _conv(4 * growth, growth, 3),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([x, self.body(x)], dim=1)


def backbone(settings: Settings) -> tuple[nn.Sequential, int]:
    """The layers up to the last feature maps, and the number of those."""
    width = settings.width
    layers = [_conv(settings.channels, width, 7, 2), *_activation(width), nn.MaxPool3d(3, 2, 1)]
    if settings.network == "resnet":
        for stage, stride in enumerate(settings.strides):
            layers.append(_Residual(width, width := settings.width * 2**stage, stride))
        return nn.Sequential(*layers), width
    growth = settings.width // 2
    for block, depth in enumerate(settings.blocks):
        if block:
            layers += [*_activation(width), _conv(width, width := width // 2, 1), nn.AvgPool3d(2, ceil_mode=True)]
        for _ in range(depth):
            layers.append(_Dense(width, growth, settings.network == "pdnet"))
            width += growth
    return nn.Sequential(*layers, *_activation(width)), width


def reduction(settings: Settings) -> int:
    """Voxels of the field to one of the last feature maps, along each side."""
    stages = math.prod(settings.strides) if settings.network == "resnet" else 2 ** (len(settings.blocks) - 1)
    return 2 * STEM_STRIDE * stages


def full_precision() -> AbstractContextManager[None]:
    """cuDNN's default, TensorFloat-32, keeps three digits. Predictions must be the same on a GPU as on a CPU."""
    return torch.backends.cudnn.flags(enabled=True, allow_tf32=False)


def age_terms(ages: torch.Tensor) -> torch.Tensor:
    """The standardised age, and whether it is unknown."""
    return torch.column_stack([((ages - _TYPICAL_AGE) / _AGE_SPREAD).nan_to_num(), ages.isnan().float()])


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


class Perceptron(nn.Sequential):
    """The decision-tree paper's head. Its softmax over two classes is the sigmoid of this one logit."""

    def __init__(self, features: int, hidden: int) -> None:
        super().__init__(nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, 1))


class Network(nn.Module):
    def __init__(self, settings: Settings, tasks: Sequence[str]) -> None:
        super().__init__()
        self.settings, self.tasks = settings, tuple(tasks)
        self.markers = [task for task in tasks if task != SURVIVAL]
        self.backbone, features = backbone(settings)
        features += 2 * settings.age
        self.heads = nn.ModuleDict()
        for marker in self.markers:
            self.heads[marker] = Perceptron(features, settings.hidden) if settings.hidden else nn.Linear(features, 1)
        self.prognosis = Prognosis(features, len(self.markers)) if SURVIVAL in tasks else None
        # The log of the weight that the loss gave each marker's altered class, against the other.
        self.balance = nn.Buffer(torch.zeros(len(self.markers)))

    @property
    def centre(self) -> torch.Tensor:
        """What is taken off the DPS."""
        assert self.prognosis
        return self.prognosis.centre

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
        return torch.cat([features, age_terms(ages)], dim=1) if self.settings.age else features

    def read(self, shared: torch.Tensor) -> Outputs:
        logits = torch.cat([shared[:, :0], *(head(shared) for head in self.heads.values())], dim=1)
        return Outputs(logits, *(self.prognosis(shared, logits) if self.prognosis else ()))

    def features(self, volumes: torch.Tensor, ages: torch.Tensor) -> torch.Tensor:
        return self.shared(self._maps(volumes), volumes, ages)

    def forward(self, volumes: torch.Tensor, ages: torch.Tensor) -> Outputs:
        return self.read(self.features(volumes, ages))


def marker_loss(logits: torch.Tensor, labels: torch.Tensor, balance: torch.Tensor, focal: float = 0.0) -> torch.Tensor:
    """The sum over markers of the mean focal loss, which for `focal` 0 is cross-entropy. Labels may be soft.

    An unknown label is NaN, and counts for nothing.
    """
    known, altered = ~labels.isnan(), labels.nan_to_num()
    each = torch.zeros_like(logits)
    for share, sign in ((altered, 1), (1 - altered, -1)):
        miss = (focal * F.logsigmoid(-sign * logits)).exp()
        each = each - share * 2 * (sign * balance).sigmoid() * miss * F.logsigmoid(sign * logits)
    return ((each * known).sum(0) / known.sum(0).clamp(min=1)).sum()


def probability(logits: torch.Tensor, balance: torch.Tensor, focal: float) -> torch.Tensor:
    """The probability for which these logits minimise `marker_loss`: both of its weightings distort them."""

    def log_pull(z: torch.Tensor) -> torch.Tensor:
        # The log of how steeply the loss of one class falls with its own logit.
        return focal * F.logsigmoid(-z) + ((-z).sigmoid() - focal * z.sigmoid() * F.logsigmoid(z)).log()

    z = logits.double().clamp(-30, 30)
    return (log_pull(-z) - log_pull(z) - balance).sigmoid()


def cox_loss(risk: torch.Tensor, days: torch.Tensor, died: torch.Tensor) -> torch.Tensor:
    """The negative log partial likelihood for each death, with Breslow's ties. It is 0 without deaths."""
    known = ~(days + died).isnan()
    risk, days, deaths = risk[known], days[known], died[known] == 1
    at_risk = risk.where(days >= days[deaths, None], -torch.inf).logsumexp(1)
    return (at_risk - risk[deaths]).sum() / deaths.sum().clamp(min=1)
