"""Segmenting a prepared study."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import ALL_REGIONS, COMPARTMENTS, SEQUENCE_TITLES, SEQUENCES, WHOLE_ONLY
from gliomakit.imaging.image import Image, bounding_box
from gliomakit.imaging.study import TumourMask
from gliomakit.models.folder import Model
from gliomakit.preprocess.prepare import PreparedStudy
from gliomakit.segmentation.architecture import Network, Settings, architecture_of
from gliomakit.segmentation.coarse_to_fine import coarse_to_fine
from gliomakit.segmentation.labelling import Thresholds, label, uncertainty
from gliomakit.segmentation.quality import DiceModel, signs
from gliomakit.segmentation.scaling import DEFAULT_SCALING, network_input
from gliomakit.segmentation.sequences import require_usable
from gliomakit.segmentation.thick_slices import ThickSliceCorrection
from gliomakit.segmentation.windows import at_coarser_voxels
from gliomakit.segmentation.winograd import use_winograd
from gliomakit.training.devices import fast_dtype, find_device

_AROUND_CORE_MM = 16


def load_settings(model: Model) -> Settings:
    architecture = architecture_of(model.card.recipe)
    try:
        return architecture.stored_settings(model.card.settings)
    except (GliomaError, TypeError, OverflowError) as error:
        raise GliomaError(f"The model in {model.path} is damaged: its settings are not valid. {error}") from error


def load_network(model: Model) -> Network:
    settings = load_settings(model)
    try:
        with torch.device("meta"):
            network = architecture_of(model.card.recipe).build(settings)
        weights = {name: torch.tensor(array) for name, array in model.weights().items()}
        network.load_state_dict(weights, assign=True)
    except (KeyError, IndexError, TypeError, RuntimeError) as error:
        raise GliomaError(f"The model in {model.path} is damaged: its weights do not fit its settings.") from error
    return network.float()


class Outline(NamedTuple):
    """On the prepared study's grid."""

    mask: TumourMask
    # From 0 to 255, which is where some region of the mask is only just drawn or only just left out.
    uncertainty: Image
    # The expected whole-tumour Dice. None for an empty mask, and from a model whose card has no curve for it.
    quality: float | None


class Segmenter:
    """A model loaded for one device."""

    def __init__(self, model: Model, device: str = "auto") -> None:
        self.model = model
        self.device, self.flags = find_device(device, mps=True)
        try:
            self.thresholds = Thresholds(**{name: float(value) for name, value in model.card.thresholds.items()})
            curve = model.card.settings.get("expected_dice")
            self._dice_model = DiceModel(**curve) if curve else None
            self._correction = ThickSliceCorrection(**model.card.settings.get("thick_slices", {}))
        except (TypeError, ValueError) as error:
            raise GliomaError(f"The model in {model.path} is damaged: its thresholds are not valid.") from error
        self._two_passes = load_settings(model).second_look
        self._dtype, self._network = fast_dtype(self.device), load_network(model)
        self._network.fuse()
        self._network.to(self.device, self._dtype, memory_format=self._network.layout)  # type: ignore[call-overload]
        if self.device.type == "cpu" and self._dtype == torch.float32:
            use_winograd(self._network)

    def segment(self, prepared: PreparedStudy) -> TumourMask:
        """The mask lies on the prepared study's grid."""
        return self._mask(self.read(prepared)[1], prepared)

    def outline(self, prepared: PreparedStudy) -> Outline:
        """The mask, with where it may be wrong and how good it is likely to be."""
        images, regions = self.read(prepared)
        mask = self._mask(regions, prepared)
        unsure = uncertainty(regions if mask.compartments else regions[:1], self.thresholds)
        whole, quality = mask.image.array > 0, None
        if self._dice_model and whole.any():
            quality = self._dice_model.expected(signs(whole, regions[0], images))
        return Outline(mask, Image(unsure, prepared.brain.grid), quality)

    def read(self, prepared: PreparedStudy) -> tuple[np.ndarray, np.ndarray]:
        """What the network is shown, and its `probabilities` within the brain."""
        images = self._input(prepared)
        regions = self.probabilities(images)
        regions *= prepared.brain.array
        self._correction.narrow(regions[0], prepared.study)
        if self._correction.sharpens(prepared.study):
            self._redraw_compartments(regions, images, prepared)
        return images, regions

    def _redraw_compartments(self, regions: np.ndarray, images: np.ndarray, prepared: PreparedStudy) -> None:
        """Take the core and the enhancing tumour from a second look at the sharpened T1c, in place.

        Sharpening can hide a faint tumour from the network, so it has no say in the whole tumour, and none in a tumour
        that does not enhance.
        """
        found = TumourMask(Image(label(regions, self.thresholds), prepared.brain.grid))
        if not found.region("enhancing").any():
            return
        box = bounding_box(found.region("core"), _AROUND_CORE_MM)
        sharpened = images[:, *box].copy()
        self._correction.sharpen(sharpened, prepared.study)
        regions[1:, *box] = self.probabilities(sharpened)[1:] * prepared.brain.array[box]

    def _input(self, prepared: PreparedStudy) -> np.ndarray:
        present = [name for name in SEQUENCES if name in prepared.images]
        require_usable(present)
        needs = architecture_of(self.model.card.recipe).needs
        if missing := [SEQUENCE_TITLES[name] for name in needs if name not in present]:
            raise GliomaError(
                f"The model {self.model.card.name} cannot segment without {', '.join(missing)}. "
                "Give every sequence, or use the bundled segmenter, which copes with missing ones."
            )
        if unseen := [SEQUENCE_TITLES[name] for name in present if name not in self.model.card.inputs]:
            raise GliomaError(
                f"The model {self.model.card.name} was trained without {', '.join(unseen)}: leave it out."
            )
        scaling = self.model.card.settings.get("scaling", DEFAULT_SCALING)
        return network_input(prepared, scaling)

    def _mask(self, regions: np.ndarray, prepared: PreparedStudy) -> TumourMask:
        labels = label(regions, self.thresholds)
        compartments = "t1c" in prepared.images and "core" in self.model.card.outputs
        if not compartments:
            labels[labels > 0] = COMPARTMENTS["oedema"].label
        return TumourMask(Image(labels, prepared.brain.grid), ALL_REGIONS if compartments else WHOLE_ONLY)

    @torch.inference_mode()
    def probabilities(self, images: np.ndarray, *, one_pass: bool = False) -> np.ndarray:
        """Of whole tumour, core and enhancing tumour, from what `network_input` gives."""
        volume = torch.from_numpy(images).to(self._dtype).to(self.device)
        predict = partial(at_coarser_voxels, self._network.predict, side=self._network.voxel_mm)
        if self._two_passes and not one_pass:
            return coarse_to_fine(predict, volume, self._network.stride, self.thresholds).cpu().numpy()
        return predict(volume).cpu().numpy()
