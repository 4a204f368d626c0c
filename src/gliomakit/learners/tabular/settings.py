"""The settings that every recipe on feature tables has. A recipe adds its own, and `fit`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.names import MARKERS
from gliomakit.core.training import NETWORK_OPTIONS, TrainOptions
from gliomakit.learners.estimators.interface import Fit, Sample
from gliomakit.learners.tabular.clinical import VARIABLES

BATCHES = ("scanner", "site")
LARGEST = 100_000


@dataclass(frozen=True)
class Learner(ABC):
    RECIPE: ClassVar[str]
    DESCRIPTION: ClassVar[str]
    # The radiomics preset for a cohort of images.
    EXTRACTION: ClassVar[str]
    # What `preset=paper` changes.
    PAPER: ClassVar[dict[str, Any]] = {}
    # Whether `training/selected.csv` keeps the chosen features, for a heat map.
    KEEPS_SELECTED: ClassVar[bool] = False

    preset: str = "default"
    markers: tuple[str, ...] = tuple(MARKERS)
    images: tuple[str, ...] = ()
    clinical: tuple[str, ...] = ()
    extraction: str = ""
    validation: str = "auto"
    folds: int = 5
    combat: str = "no"
    jobs: int = 1

    @abstractmethod
    def fit(self, sample: Sample) -> Fit: ...

    def wanted(self, images: Sequence[str]) -> list[str]:
        """Which of a cohort's images it learns from, unless the `images` setting says."""
        return list(images)

    @classmethod
    def chosen(cls, options: TrainOptions) -> Self:
        options.refuse(cls.RECIPE, *NETWORK_OPTIONS)
        presets = ("default", "paper") if cls.PAPER else ("default",)
        paper = require_choice("preset", options.apply(cls()).preset, presets) == "paper"
        return options.apply(replace(cls(), **cls.PAPER) if paper else cls())

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value == () and field.default != () and field.name != "clinical":
                raise GliomaError(f"The setting {field.name} is empty.")
            least = 2 if field.name.endswith("folds") else 1
            for number in value if isinstance(value, tuple) else (value,):
                if type(number) is int and not least <= number <= LARGEST:
                    raise GliomaError(f"The setting {field.name} must be from {least} to {LARGEST:,}, and is {number}.")
                if type(number) is float and not 0 <= number <= LARGEST:
                    raise GliomaError(f"The setting {field.name} must be from 0 to {LARGEST:,}, and is {number}.")
        for marker in self.markers:
            require_choice("marker", marker, MARKERS)
        for variable in self.clinical:
            require_choice("clinical variable", variable, VARIABLES)
        require_choice("validation", self.validation, ("auto", "folds", "sites"))
        require_choice("batch for combat", self.combat, ("no", *BATCHES))

    def require_shares(self, *names: str) -> None:
        for name in names:
            if not 0 < getattr(self, name) < 1:
                raise GliomaError(f"The setting {name} must lie between 0 and 1, and is {getattr(self, name)}.")
