"""The options of `glioma train`. A recipe refuses those that it has no use for."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class TrainOptions:
    seed: int = 0
    # Patients of this fold are kept out of training, and give the model's validation figures.
    holdout_fold: int | None = None
    # Terms of use and credit for the training data, recorded in the model's card.
    terms: str = ""
    # Networks only.
    steps: int | None = None
    batch_size: int | None = None
    patch_size: int | None = None
    device: str = "auto"
    start_from: Path | str | None = None
