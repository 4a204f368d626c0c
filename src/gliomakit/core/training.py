"""The options of `glioma train`. A recipe refuses those that it has no use for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gliomakit.core.errors import GliomaError
from gliomakit.core.settings import Settings, changed

NETWORK_OPTIONS = ("steps", "batch_size", "patch_size", "start_from")
LEARNER_OPTIONS = ("features", "target", "time")
_FLAGS = {"start_from": "from", "settings": "set"}


@dataclass(frozen=True)
class TrainOptions:
    seed: int = 0
    # Patients of this fold are kept out of training, and give the model's validation metrics.
    holdout_fold: int | None = None
    # Terms of use and credit for the training data, recorded in the model's card.
    terms: str = ""
    # Networks only.
    steps: int | None = None
    batch_size: int | None = None
    patch_size: int | None = None
    device: str = "auto"
    start_from: Path | str | None = None
    # Learners only: ready feature tables, joined to the cohort by id.
    features: tuple[Path, ...] = ()
    # Learners only: a column of two values to predict in place of the markers, and which of them is positive.
    target: str | None = None
    positive: str | None = None
    # With these, `target` is the event of a time to an event.
    time: str | None = None
    time_unit: str | None = None
    # The columns of the clinical baseline that the model is judged against.
    covariates: tuple[str, ...] = ()
    # The recipe's own settings by name, as values or as the text of `--set`.
    settings: Mapping[str, Any] = field(default_factory=dict)
    # How feature tables are read: a `cohort.options.ReadOptions`.
    reading: Any = None

    def refuse(self, recipe: str, *names: str) -> None:
        for name in names:
            if getattr(self, name) not in (None, (), [], {}):
                whose = " is for networks" if name in NETWORK_OPTIONS else " was given"
                flag = _FLAGS.get(name, name).replace("_", "-")
                raise GliomaError(f"--{flag}{whose}. The {recipe} recipe has no use for it.")

    def sizes(self, limits: Mapping[str, tuple[int, int]]) -> dict[str, int]:
        """Those of the options named in `limits` that were given."""
        given = {name: value for name in limits if (value := getattr(self, name)) is not None}
        for name, value in given.items():
            low, high = limits[name]
            if not low <= value <= high:
                raise GliomaError(f"--{name.replace('_', '-')} must lie between {low} and {high:,}, and is {value}.")
        return given

    def apply(self, defaults: Settings) -> Settings:
        return changed(defaults, self.settings)


def require_within(settings: Any, **limits: tuple[float, float]) -> None:
    """Refuse a setting that lies beyond its limits, or has a part that does."""
    for name, (low, high) in limits.items():
        value = getattr(settings, name)
        if not all(low <= part <= high for part in (value if isinstance(value, tuple) else [value])):
            raise GliomaError(f"The setting {name} must lie between {low:g} and {high:g}, and is {value}.")
