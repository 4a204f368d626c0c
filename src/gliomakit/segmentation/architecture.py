"""What a segmentation network provides, how its settings are chosen, and the loss that all of them share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from importlib import import_module
from typing import Any, ClassVar

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.settings import changed
from gliomakit.core.training import TrainOptions, require_within

# Nested regions, each with its own probability.
OUTPUTS = ("whole", "core", "enhancing")
# By recipe, the module whose `ARCHITECTURE` it uses.
_MODULES = {"segmenter": "network", "mmformer": "mmformer.network", "cascade": "cascade", "segresnet": "segresnet"}
# Smaller patches shrink to two voxels inside the network, where bfloat16 gradients on the CPU are not reliable.
LIMITS = {"steps": (1, 10_000_000), "batch_size": (1, 256), "patch_size": (64, 256)}
_FINE_TUNING_RATE = 3e-4
# In cubic mm. It keeps a speck at the edge of a patch from counting as much as a tumour.
_DICE_SMOOTHING, _VOLUME_SMOOTHING = 50.0, 1000.0


@dataclass(frozen=True)
class Settings:
    """How a network is trained. The fields that a subclass adds give its shape."""

    # Fields of this class on which the weights' shapes depend.
    BUILT_IN: ClassVar[tuple[str, ...]] = ()

    steps: int = 3_000
    batch_size: int = 4
    patch_size: int = 64
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    muon: bool = False
    # Each patch is shown this many times, with other contrasts and sequences, since cutting it is the costly part.
    echoes: int = 1
    # Most steps take smaller patches, and the last ones get the network used to seeing far.
    growing: bool = False
    # Batch norms keep the statistics that they have.
    fixed_norms: bool = False
    # By torch.compile, which needs a C compiler.
    compiled: bool = False
    # It segments in two passes: see `coarse_to_fine`.
    second_look: bool = False
    # This share of the patients is kept aside, and training ends with the weights that suit them best.
    stop_share: float = 0.0

    def shape(self) -> dict[str, Any]:
        """What fine-tuning cannot change."""
        free = {f.name for f in fields(Settings)} - set(self.BUILT_IN)
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name not in free}


class Network(nn.Module):
    """Images are `SEQUENCES` in voxels of `voxel_mm`, indexed channel, z, y, x. A missing one is zero throughout."""

    # In mm. A patch's sides must be multiples of this.
    stride: int
    voxel_mm = 1
    layout = torch.channels_last_3d

    def loss(self, images: torch.Tensor, regions: torch.Tensor, scored: torch.Tensor) -> torch.Tensor:
        """For a batch of patches. `scored` is 1 for the `OUTPUTS` that are known in each patch."""
        raise NotImplementedError

    def predict(self, images: torch.Tensor) -> torch.Tensor:
        """The probabilities of `OUTPUTS`, as float32, for one brain of any size."""
        raise NotImplementedError

    def fuse(self) -> None:
        """Fold each batch norm into its convolution, after which the network can only predict."""
        for module in list(self.eval().modules()):
            if isinstance(module, nn.Sequential) and isinstance(module[-1], nn.BatchNorm2d | nn.BatchNorm3d):
                module[0], module[1] = fuse_conv_bn_eval(*module), nn.Identity()


@dataclass(frozen=True)
class Architecture:
    description: str
    build: Callable[[Any], Network]
    # `cpu` and `cuda` are the defaults on those devices.
    presets: Mapping[str, Settings]
    # Sequences that it cannot do without.
    needs: tuple[str, ...] = ()

    def stored_settings(self, stored: Mapping[str, Any]) -> Settings:
        """From a model's card. A setting that it does not name is off, whatever the presets say."""
        default = type(next(iter(self.presets.values())))()
        given = {f.name: stored[f.name] for f in fields(default) if f.name in stored}
        return changed(default, given)


def architecture_of(recipe: str) -> Architecture:
    return import_module(f"{__package__}.{_MODULES[require_choice('segmenter', recipe, _MODULES)]}").ARCHITECTURE


def choose_settings(
    architecture: Architecture, options: TrainOptions, device: str, parent: Settings | None
) -> Settings:
    """A preset, by default the device's; then the shape of the model to fine-tune; then what was asked for."""
    given = dict(options.settings)
    preset = architecture.presets[require_choice("preset", given.pop("preset", device), architecture.presets)]
    if parent:
        rate = min(parent.learning_rate, _FINE_TUNING_RATE)
        # A preset's batch may not fit in memory with larger patches than its own.
        batch = parent.batch_size if "patch_size" in parent.BUILT_IN else preset.batch_size
        # Statistics from a few small patches would undo more than a short run gains.
        preset = replace(preset, **parent.shape(), learning_rate=rate, batch_size=batch, fixed_norms=True)
    settings = changed(preset, given | options.sizes(LIMITS))
    require_within(settings, **LIMITS, learning_rate=(1e-8, 1), weight_decay=(0, 1), echoes=(1, 8), stop_share=(0, 0.5))
    if settings.growing and "patch_size" in settings.BUILT_IN:
        raise GliomaError("The setting growing does not suit this network, which takes one size of patch.")
    for name, value in (parent.shape() if parent else {}).items():
        if getattr(settings, name) != value:
            raise GliomaError(f"--from keeps the model's {name} of {value}.")
    return settings


def region_loss(logits: torch.Tensor, regions: torch.Tensor, scored: torch.Tensor, voxel_mm: int = 1) -> torch.Tensor:
    """Cross-entropy, Dice by patient as results are judged, Dice by batch, which punishes false alarms, and volume.

    Where thick slices blur a thin rim, Dice is best served by drawing it too wide. The error in volume counters that.
    """
    logits, regions, smoothing = logits.flatten(2).float(), regions.flatten(2), _DICE_SMOOTHING / voxel_mm**3
    probabilities = logits.sigmoid()
    overlap = 2 * (probabilities * regions).sum(2) * scored
    total = (probabilities.sum(2) + regions.sum(2)) * scored
    by_patient = 1 - (overlap + smoothing) / (total + smoothing)
    by_batch = 1 - (overlap.sum(0) + smoothing) / (total.sum(0) + smoothing)
    entropy = F.binary_cross_entropy_with_logits(logits, regions, reduction="none").mean(2) * scored
    volume = (probabilities.sum(2) - regions.sum(2)).abs() * scored / (total + _VOLUME_SMOOTHING / voxel_mm**3)
    return (2 * entropy.sum() + by_patient.sum() / 2 + volume.sum() / 4) / scored.sum() + by_batch.mean() / 2
