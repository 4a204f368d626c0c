"""Segmenting a prepared study."""

import numpy as np
import torch
from torch.nn import functional as F

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import COMPARTMENTS, SEQUENCE_TITLES, SEQUENCES
from gliomakit.imaging.image import Image
from gliomakit.imaging.study import TumourMask
from gliomakit.models.folder import Model
from gliomakit.preprocess.normalise import normalise
from gliomakit.preprocess.prepare import PreparedStudy
from gliomakit.segmentation.labelling import Thresholds, doubt, label
from gliomakit.segmentation.network import FoldedUNet
from gliomakit.segmentation.sequences import require_usable
from gliomakit.training.devices import choose_device, fast_dtype


def network_input(prepared: PreparedStudy) -> np.ndarray:
    """Normalised `SEQUENCES`, zero where one is missing."""
    images = np.zeros((len(SEQUENCES), *prepared.brain.grid.shape), np.float32)
    for channel, name in zip(images, SEQUENCES, strict=True):
        if name in prepared.images:
            channel[:] = normalise(prepared.images[name].array)
    return images


def load_network(model: Model) -> FoldedUNet:
    try:
        with torch.device("meta"):
            network = FoldedUNet(model.card.settings["widths"])
        weights = {name: torch.tensor(array) for name, array in model.weights().items()}
        network.load_state_dict(weights, assign=True)
    except (KeyError, IndexError, TypeError, RuntimeError) as error:
        raise GliomaError(f"The model in {model.path} is damaged: its weights do not fit its settings.") from error
    return network.float()


class Segmenter:
    """A model loaded for one device."""

    def __init__(self, model: Model, device: str = "auto") -> None:
        self.model = model
        self.device = choose_device(device)
        try:
            self.thresholds = Thresholds(**{name: float(value) for name, value in model.card.thresholds.items()})
        except (TypeError, ValueError) as error:
            raise GliomaError(f"The model in {model.path} is damaged: its thresholds are not valid.") from error
        self._dtype, self._network = fast_dtype(self.device), load_network(model)
        self._network.fuse()
        self._network.to(self.device, self._dtype, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]

    def segment(self, prepared: PreparedStudy) -> TumourMask:
        """The mask lies on the prepared study's grid."""
        return self._mask(self._regions(prepared), prepared)

    def segment_with_doubt(self, prepared: PreparedStudy) -> tuple[TumourMask, Image]:
        """Also 0 to 255 for each voxel: 255 where some region of the mask is as likely as not."""
        regions = self._regions(prepared)
        mask = self._mask(regions, prepared)
        return mask, Image(doubt(regions if mask.compartments else regions[:1]), prepared.brain.grid)

    def _regions(self, prepared: PreparedStudy) -> np.ndarray:
        present = [name for name in SEQUENCES if name in prepared.images]
        require_usable(present)
        if unseen := [SEQUENCE_TITLES[name] for name in present if name not in self.model.card.inputs]:
            raise GliomaError(
                f"The model {self.model.card.name} was trained without {', '.join(unseen)}: leave it out."
            )
        return self.probabilities(network_input(prepared)) * prepared.brain.array

    def _mask(self, regions: np.ndarray, prepared: PreparedStudy) -> TumourMask:
        labels = label(regions, self.thresholds)
        compartments = "t1c" in prepared.images and "core" in self.model.card.outputs
        if not compartments:
            labels[labels > 0] = COMPARTMENTS["oedema"].label
        return TumourMask(Image(labels, prepared.brain.grid), compartments)

    @torch.inference_mode()
    def probabilities(self, images: np.ndarray) -> np.ndarray:
        spare = [-length % self._network.stride for length in images.shape[1:]]
        batch = torch.from_numpy(images)[None].to(self._dtype).to(self.device)
        logits = self._network(F.pad(batch, [side for n in reversed(spare) for side in (n // 2, n - n // 2)]))
        kept = [slice(n // 2, n // 2 + length) for n, length in zip(spare, images.shape[1:], strict=True)]
        return logits[0, :, *kept].float().sigmoid_().cpu().numpy()
