"""The settings of the `multitask` and `pdnet` recipes."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.names import MARKERS, SEQUENCES, SURVIVAL
from gliomakit.core.settings import changed
from gliomakit.core.training import TrainOptions, require_within
from gliomakit.models.folder import Model
from gliomakit.predictors.splits import ValidationSettings


@dataclass(frozen=True)
class Settings(ValidationSettings):
    preset: str = "default"
    tasks: tuple[str, ...] = ("idh", "codel_1p19q", "grade4", SURVIVAL)

    sequences: tuple[str, ...] = ("t1", "t1c", "t2", "flair")
    # Whether the scans are kept outside the tumour.
    surroundings: bool = False
    # Whether the whole and the enhancing tumour are channels. Only those mean the same in every cohort.
    mask: bool = False
    age: bool = False
    # The field, in x, y, z voxels of `spacing` mm. A larger tumour is shrunk to fit it, or else cropped.
    size: tuple[int, ...] = (88, 112, 88)
    spacing: float = 1.0
    crop: bool = False

    # `local` reads the tumour and its margin cell by cell, and uses only `width` of these and no field.
    network: str = "resnet"
    width: int = 64
    # Of the ResNet's four stages.
    strides: tuple[int, ...] = (1, 2, 2, 2)
    # Layers in each dense block.
    blocks: tuple[int, ...] = (3, 4, 6, 4)
    pooling: str = "field"
    # The units of a hidden layer in each marker's head, which makes it a perceptron. 0 is a linear head.
    hidden: int = 0

    # The exponent of the focal loss, which also balances the classes. 0 is plain cross-entropy.
    focal: float = 0.0
    # The local network is distilled from the `default` recipe, and any other from `volumetric`.
    distil: bool = False
    learning_rate: float = 1e-3
    # The share of the training patients that is kept aside to stop on.
    stop_share: float = 0.15
    # Whether a marker that failed its validation still shows its number and overlay, without a call.
    show_unproven: bool = True
    # The user vouches that a parent which does not list its training patients never met these.
    new_patients: bool = False

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        """From a card's settings."""
        return changed(cls(), stored["network"])

    @property
    def is_local(self) -> bool:
        return self.network == "local"

    @property
    def channels(self) -> int:
        return len(self.sequences) + 2 * self.mask


# What a model's weights are made for, and so what fine-tuning keeps.
_INPUT = ("sequences", "surroundings", "mask", "age", "size", "spacing", "crop")
_BUILT_IN = (*_INPUT, "network", "width", "strides", "blocks", "pooling", "hidden")
_PDNET = Settings(
    tasks=("idh", "codel_1p19q", "cdkn2ab", "egfr", "tert", "grade4"),
    sequences=("flair", "t1c"),
    surroundings=True,
    size=(64, 80, 64),
    spacing=1.5,
    network="pdnet",
    width=32,
    blocks=(3, 6, 6),
    hidden=64,
    focal=2.0,
    folds=6,
)
_SMALL: dict[str, Any] = {"size": (40, 48, 40), "spacing": 2.5, "width": 16}
PRESETS = {
    "multitask": {
        "default": Settings(),
        "paper": Settings(crop=True),
        "small": Settings(**_SMALL, strides=(1, 2, 1, 1)),
        "local": Settings(
            # The public lower-grade scans have no T2, so its absence would give the grade away.
            sequences=("t1", "t1c", "flair"),
            surroundings=True,
            mask=True,
            age=True,
            network="local",
            learning_rate=2e-2,
            stop_share=0.0,
            show_unproven=False,
        ),
        "masks": Settings(
            sequences=(),
            mask=True,
            age=True,
            size=(28, 36, 28),
            spacing=4.0,
            width=8,
            strides=(1, 1, 1, 1),
            pooling="tumour",
            distil=True,
            learning_rate=4e-3,
            stop_share=0.0,
            show_unproven=False,
        ),
    },
    "pdnet": {
        "default": _PDNET,
        "paper": replace(_PDNET, size=(96, 128, 96), spacing=1.0, width=64, blocks=(6, 12, 24, 16)),
        "small": replace(_PDNET, **_SMALL, blocks=(2, 3)),
    },
}
_LIMITS: dict[str, tuple[float, float]] = {"size": (16, 256), "spacing": (0.5, 8)}
_LIMITS |= {"width": (4, 256), "strides": (1, 2), "blocks": (1, 64), "hidden": (0, 4096)}
_LIMITS |= {"focal": (0, 5), "learning_rate": (1e-6, 1), "folds": (1, 20), "stop_share": (0, 0.5)}
_FINE_TUNING_RATE = 2e-4


def choose_settings(recipe: str, options: TrainOptions, parent: Model | None) -> Settings:
    defaults = PRESETS[recipe][require_choice("preset", options.settings.get("preset", "default"), PRESETS[recipe])]
    if parent is None:
        return _checked(recipe, options.apply(defaults))
    if parent.card.recipe != recipe:
        raise GliomaError(f"--from needs a {recipe} model, and {parent.card.name} is a {parent.card.recipe} model.")
    given = asdict(Settings.of(parent.card.settings))
    kept: dict[str, Any] = {name: given[name] for name in (*_BUILT_IN, "focal")} | {"tasks": tuple(parent.card.outputs)}
    settings = options.apply(replace(defaults, **kept, learning_rate=_FINE_TUNING_RATE))
    if fixed := [name for name in _BUILT_IN if getattr(settings, name) != given[name]]:
        raise GliomaError(f"The setting {fixed[0]} is fixed by the weights of {parent.card.name}, which --from names.")
    return _checked(recipe, settings)


def _checked(recipe: str, s: Settings) -> Settings:
    require_within(s, **_LIMITS)
    for task in s.tasks:
        require_choice("task", task, [*MARKERS, SURVIVAL] if recipe == "multitask" else MARKERS)
    require_choice("network", s.network, ("resnet", "densenet", "pdnet", *(["local"] if recipe == "multitask" else [])))
    require_choice("pooling", s.pooling, ("field", "tumour"))
    faults = {
        "size takes three even numbers, such as 88,112,88": len(s.size) != 3 or any(side % 2 for side in s.size),
        "strides takes four numbers": len(s.strides) != 4,
        "blocks takes one to five numbers": not 1 <= len(s.blocks) <= 5,
        "tasks must name each task once, and at least one": not 0 < len(s.tasks) == len(set(s.tasks)),
        "sequences is empty and mask is no, so the network would see nothing": not s.channels,
        "pooling=tumour needs mask=yes": s.pooling == "tumour" and not s.mask,
        "distil=yes needs mask=yes, because the volumetric model reads the mask's volumes": s.distil and not s.mask,
        "network=local needs mask=yes and surroundings=yes, as in preset=local": (
            s.is_local and not (s.mask and s.surroundings)
        ),
        f"network=local needs sequences among {', '.join(SEQUENCES)}": (
            s.is_local and not (s.sequences and set(s.sequences) <= set(SEQUENCES))
        ),
    }
    if found := [fault for fault, is_found in faults.items() if is_found]:
        raise GliomaError(f"The setting {found[0]}.")
    return s
