"""What the recipes on features share: their settings, and finding and preparing a cohort's features.

Features come from the first of these that is present: `--features` tables; the cohort's own columns that start with an
image or have PyRadiomics' names; a batch's features; the images. An image that under half of the patients have is left
out, and then so is any patient who lacks one of the rest.

The settings, each given as `--set NAME=VALUE`:

- `preset`: `paper` gives a recipe its paper's sizes.
- `markers`: the markers to learn.
- `images`: the images to use. `deep` stands for a network's deep features.
- `clinical`: further inputs, of `age`, `sex`, `kps`, `side` and `lobe`. The cohort must have those that are named.
- `extraction`: a radiomics preset; or, from the mask alone, `shape`, or `mask` for shape and volumes. With a table, it
  says that the table came from that preset, so that the model can run on images.
- `combat`: `scanner` or `site`.
- `jobs`: the sites or folds that are fitted at once. The results do not depend on it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd

from gliomakit.cohort.batch_folder import batch_preset
from gliomakit.cohort.features import OTHER, Features, cohort_features, keeping, listed, with_shapes
from gliomakit.cohort.patients import among
from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.progress import Progress
from gliomakit.core.radiomics import batch_name
from gliomakit.core.training import TrainOptions
from gliomakit.evaluation import flow
from gliomakit.models.folder import load_model
from gliomakit.predictors.base import Contents, Predictor, Task
from gliomakit.predictors.splits import ValidationSettings
from gliomakit.predictors.table import RESULT_COLUMNS, Table, has_result
from gliomakit.predictors.tabular.leaks import false_features, repeated_patients
from gliomakit.predictors.tabular.model import (
    BATCHES,
    CLINICAL,
    DEEP,
    VARIABLES,
    FittedTabular,
    batches,
    clinical_inputs,
    feature_table,
    is_deep,
)
from gliomakit.predictors.tabular.preparation import LIMIT_SD, Preparation

if TYPE_CHECKING:
    from gliomakit.predictors.tabular.extraction import Extraction

LARGEST = 100_000
_NETWORK = "multitask"


@dataclass(frozen=True)
class FeatureSettings(ValidationSettings):
    """The settings that every recipe on features has. A recipe adds its own."""

    # The radiomics preset for a cohort of images.
    EXTRACTION: ClassVar[str]
    # Whether it fits each image by itself, and so needs the regions' shape among the features of each.
    BY_IMAGE: ClassVar[bool] = False
    # What `preset=paper` changes.
    PAPER: ClassVar[dict[str, Any]] = {}

    preset: str = "default"
    images: tuple[str, ...] = ()
    clinical: tuple[str, ...] = ()
    extraction: str = ""
    combat: str = "no"
    jobs: int = 1

    def wanted(self, images: Sequence[str]) -> list[str]:
        """Which of a cohort's images it learns from, unless the `images` setting says."""
        return list(images)

    @classmethod
    def chosen(cls, options: TrainOptions) -> Self:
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
        for variable in self.clinical:
            require_choice("clinical variable", variable, VARIABLES)
        super().__post_init__()
        require_choice("batch for combat", self.combat, ("no", *BATCHES))

    def require_shares(self, *names: str) -> None:
        for name in names:
            if not 0 < getattr(self, name) < 1:
                raise GliomaError(f"The setting {name} must lie between 0 and 1, and is {getattr(self, name)}.")


Settings = TypeVar("Settings", bound=FeatureSettings)


class FeaturePredictor(Predictor[Settings]):
    learner: type[Settings]
    fitted: ClassVar[type[FittedTabular]] = FittedTabular
    # None where another tool made the features.
    extraction: "Extraction | None" = None

    def configure(self) -> Settings:
        learner = self.learner.chosen(self.options)
        self.jobs = learner.jobs
        return learner

    @property
    def asked(self) -> Sequence[str]:
        """The outputs of which a patient needs a result."""
        return self.outputs

    def read(self, cohort: pd.DataFrame, progress: Progress) -> Table:
        """Feature tables come first, then the cohort's own feature columns, and then its images."""
        learner = self.config
        if learner.combat != "no" and learner.combat not in cohort:
            raise GliomaError(f"combat={learner.combat} needs a {learner.combat} column, and the cohort has none.")
        absent = [name for name in learner.clinical if name not in cohort]
        if absent and learner.clinical != self.learner().clinical:
            raise GliomaError(f"The setting clinical names {listed(absent)}, and the cohort has no such column.")
        cohort = cohort[has_result(Table.of(cohort, RESULT_COLUMNS), *self.asked)]
        features = self._deep(cohort) if DEEP in learner.images else self._radiomic(cohort, progress)
        if self.extraction and not learner.BY_IMAGE:
            features = _shape_once(features)
        cohort, features, self.repeats = _usable(learner, cohort, features)
        self.notes += features.notes
        self.left_out |= dict.fromkeys(self.repeats["id"], flow.REPEATED)
        if not self.extraction:
            self.notes.append("The features came ready-made, so this model scores tables and cannot run on images.")
        sources = features.sources | dict.fromkeys(clinical_inputs(cohort, learner.clinical), CLINICAL)
        self.feature_names, self.feature_sources = np.array(list(sources)), np.array(list(sources.values()))
        patients = feature_table(self.feature_names, cohort, features.values)
        if any(map(is_deep, features.sources)):
            patients["seen_before"] = self._met_by_the_network(cohort)
        return patients

    def _radiomic(self, cohort: pd.DataFrame, progress: Progress) -> Features:
        features = cohort_features(cohort, self.sources.tables, self.sources.reading)
        # A batch keeps its features apart. Its columns are measures and clinical facts, however they are named.
        is_batch = {"mask", "mask_source", "whole_ml"} <= set(cohort) and not self.sources.tables
        if is_batch or not features.sources:
            return self._extracted(cohort, progress)
        return self._declared(features) if self.config.extraction else features

    def _preset(self, cohort: pd.DataFrame) -> str:
        """A batch's features serve, unless the settings ask for others."""
        own, stored = self.config.EXTRACTION, batch_preset(cohort)
        if self.config.extraction or self.config.preset == "paper" or not stored:
            return self.config.extraction or own
        if stored != own:
            self.notes.append(f"It uses the batch's {stored} features. For the recipe's own: --set extraction={own}.")
        return stored

    def _deep(self, cohort: pd.DataFrame) -> Features:
        """A network's features, from a batch or from the table of `glioma predict`, beside any images asked for."""
        found = cohort_features(cohort, self.sources.tables, self.sources.reading, list(filter(is_deep, cohort)))
        if not any(map(is_deep, found.sources)):
            raise GliomaError(
                "images=deep needs the columns deep_01, deep_02 and so on. A batch folder has them, and so has the "
                "table of `glioma predict multitask`, which --features takes."
            )
        return replace(found, sources=found.sources | dict.fromkeys(filter(is_deep, found.sources), DEEP))

    def _met_by_the_network(self, cohort: pd.DataFrame) -> np.ndarray:
        """The deep features of a network's training patients have seen their outcomes, so those cannot validate."""
        listed = load_model(_NETWORK).training_table("patients")
        met = among(cohort, cohort[:0] if listed is None else listed)
        self.unvalidated += ": the network that gave the deep features was trained on all these patients"
        self.notes.append(
            f"{met.sum()} patients are not validated on, because the bundled network was trained on them. If your own "
            "network gave the deep features, its training patients make the metrics too good."
        )
        return met

    def _extracted(self, cohort: pd.DataFrame, progress: Progress) -> Features:
        from gliomakit.predictors.tabular.extraction import MASK_ONLY, describe
        from gliomakit.predictors.tabular.extraction_cache import extract_cohort, image_shares

        learner, mask_only = self.config, self.config.extraction in MASK_ONLY
        shares = {} if mask_only else image_shares(cohort)
        if "mask" not in cohort or not (mask_only or shares):
            raise GliomaError(
                "There are no features to learn from. Give --features TABLE, or a cohort with feature columns "
                "(t1c_...), or one whose labelled patients have scans and a mask. `glioma batch` makes masks."
            )
        images = [] if mask_only else _chosen_images(learner, shares, [name for name in shares if shares[name] >= 0.5])
        if unused := [name for name in shares if name not in images]:
            self.notes.append(f"Images not used: {listed(unused)}.")
        self.extraction = describe(self._preset(cohort), images)
        return extract_cohort(cohort, self.extraction, self.sources, progress)

    def _declared(self, features: Features) -> Features:
        """The user has said that a table holds what an extraction of ours gives, so the model can run on images."""
        from gliomakit.predictors.tabular.extraction import columns_of, describe

        preset = self.config.extraction
        # A batch's table gives the shapes no image.
        present = [source for source in dict.fromkeys(features.sources.values()) if source != OTHER] or [OTHER]
        self.extraction = describe(preset, _chosen_images(self.config, present, present))
        columns = columns_of(self.extraction)
        features = with_shapes(features, columns)
        if absent := [name for name in columns if name not in features.sources]:
            raise GliomaError(
                f"extraction={preset} says that the features are that preset's, but there is no {absent[0]}. "
                "Leave the setting out for another tool's table."
            )
        return replace(features, values=features.values[list(columns)], sources=columns)

    def prepare(self, patients: Table, task: Task) -> FittedTabular:
        """A model that fills, harmonises and standardises features as these patients suggest, and has no output yet."""
        combat, names, sources = self.config.combat, self.feature_names, self.feature_sources
        task.progress("Fitting on all patients" if task.fold is None else "Validating", 0)
        preparation = Preparation.fit(patients["features"], batches(patients, combat), sources != CLINICAL)
        if task.fold is None and combat != "no" and not preparation.batches:
            self.notes.append(f"ComBat was not applied: it needs two {combat}s of five patients or more.")
        idh = patients["idh"][has_result(patients, "idh")]
        mutant_share = float(idh.mean()) if len(idh) else 1.0
        return self.fitted(names, sources, self.extraction, preparation, combat, mutant_share, {}, target=self.target)

    def describe(self, contents: Contents) -> Contents:
        normalisation = f"Gaps take the training median. Features are standardised, and cut off at {LIMIT_SD:g} SD."
        listed = contents.tables["patients"]
        tables = contents.tables | {"patients": pd.concat([listed, self.repeats[listed.columns]])}
        return Contents(replace(contents.card, normalisation=normalisation), contents.weights, tables)


def _chosen_images(learner: FeatureSettings, available: Collection[str], common: Collection[str]) -> list[str]:
    """An image that most patients lack would cost those patients, so it is used only when it is asked for."""
    for image in learner.images:
        require_choice("image", image, available)
    if not (usable := [image for image in available if image in (learner.images or common)]):
        raise GliomaError("No image is there for half of the patients. Name those to use with --set images=NAME,NAME.")
    return learner.wanted(usable)


def _shape_once(features: Features) -> Features:
    """A copy for each image would give a region's shape that many times the weight of any other feature."""
    columns = features.values.columns
    return keeping(features, list(columns[~columns.map(batch_name).duplicated()]))


def _usable(
    learner: FeatureSettings, cohort: pd.DataFrame, features: Features
) -> tuple[pd.DataFrame, Features, pd.DataFrame]:
    """The patients who have features of every image that is used, those features, and the rows that repeat one."""
    held = _presence(features)
    share = held[held.any(axis=1)].mean()
    images = _chosen_images(learner, list(held), list(share.index[share >= 0.5]))
    notes = [f"Images not used: {listed(unused)}."] if (unused := [name for name in held if name not in images]) else []
    complete = held[images].all(axis=1)
    if not complete.all():
        # Notes go in the card, which never holds an id.
        notes.append(f"Left out, for want of features: {(~complete).sum()} of {len(cohort)} patients with a result.")
    cohort, values = cohort[complete], features.values[complete]
    columns = [name for name in values if features.sources[name] in images]
    false = false_features(cohort, values[columns])
    notes += [f"Not used, because they {what}: {listed(names)}." for what, names in false.items()]
    dropped = {name for names in false.values() for name in names}
    if not (columns := [name for name in columns if name not in dropped]):
        raise GliomaError(" ".join(["No feature is left.", *notes]))
    if (again := repeated_patients(cohort, values[columns])).any():
        notes.append(f"Left out, as another patient's features under a second id: {again.sum()} rows.")
    kept = keeping(Features(values[~again], features.sources, features.notes), columns, *notes)
    return cohort[~again], kept, cohort[again]


def _presence(features: Features) -> pd.DataFrame:
    """For each patient and image, whether there is any feature of it."""
    known, sources = features.values.notna().to_numpy(), np.array([features.sources[c] for c in features.values])
    held = {source: known[:, sources == source].any(axis=1) for source in dict.fromkeys(sources.tolist())}
    return pd.DataFrame(held, features.values.index)
