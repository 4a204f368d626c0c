"""An ensemble as it lies in a model folder."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np
import torch

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SURVIVAL
from gliomakit.genotype.calls import Band
from gliomakit.models.folder import Model
from gliomakit.networks.ensemble import Ensemble
from gliomakit.networks.network import Network
from gliomakit.networks.reference import Reference
from gliomakit.networks.settings import Settings
from gliomakit.survival.hazard import Hazard
from gliomakit.training.devices import choose_device
from gliomakit.training.weights import stored_weights

_CURVES = ("percentiles", "low", "high")
_MOST_LOADED = 4
_loaded: dict[tuple[str, str], Ensemble] = {}


def pack(ensemble: Ensemble) -> tuple[dict[str, Any], dict[str, Any], dict[str, np.ndarray]]:
    """A card's thresholds and settings, and the weights."""
    reference = ensemble.reference
    thresholds = {
        "calls": {marker: asdict(band) for marker, band in ensemble.bands.items()},
        "high_dps_over": reference and reference.cut_off,
        "ranges": ensemble.ranges,
    }
    members = [member.tasks for member in ensemble.members]
    settings = {"network": asdict(ensemble.settings), "tasks": ensemble.tasks, "members": members}
    weights = {
        f"{i}.{name}": w for i, member in enumerate(ensemble.members) for name, w in stored_weights(member).items()
    }
    if reference:
        weights |= {f"dps.{name}": getattr(reference, name) for name in _CURVES}
        weights |= {f"hazard.{name}": array for name, array in asdict(reference.hazard).items()}
    return thresholds, settings, weights


def load_ensemble(model: Model, device: str) -> Ensemble:
    """The models last used stay loaded, so that a worker builds each once."""
    key = (model.checksum, device)
    _loaded[key] = _loaded.pop(key) if key in _loaded else unpack(model, choose_device(device))
    if len(_loaded) > _MOST_LOADED:
        del _loaded[next(iter(_loaded))]
    return _loaded[key]


def unpack(model: Model, device: torch.device) -> Ensemble:
    ensemble = _read(model)
    for member in ensemble.members:
        member.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    return ensemble


def _read(model: Model) -> Ensemble:
    card, weights = model.card, model.weights()
    try:
        settings, tasks, reference = Settings.of(model), card.settings["tasks"], None
        members = [_member(weights, f"{i}.", settings, own) for i, own in enumerate(card.settings["members"])]
        if SURVIVAL in tasks:
            hazard = Hazard(*(weights[f"hazard.{f.name}"] for f in fields(Hazard)))
            curves = {name: weights[f"dps.{name}"] for name in _CURVES}
            reference = Reference(float(card.thresholds["high_dps_over"]), hazard=hazard, **curves)
        bands = {task: Band(**card.thresholds["calls"][task]) for task in tasks if task != SURVIVAL}
        return Ensemble(settings, tasks, members, card.thresholds["ranges"], bands, reference)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise GliomaError(f"The model in {model.path} is damaged: its weights do not fit its settings.") from error


def _member(weights: dict[str, np.ndarray], prefix: str, settings: Settings, tasks: list[str]) -> Network:
    network = Network(settings, tasks)
    network.load_state_dict({name: torch.tensor(weights[prefix + name]) for name in network.state_dict()})
    return network.eval()
