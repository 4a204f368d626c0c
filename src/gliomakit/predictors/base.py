"""The one interface of every marker or survival model.

A `Predictor` has a typed configuration, reads its inputs from a cohort, and fits. What it fits is a `FittedPredictor`,
which predicts a table of patients and stores its state. Neither cross-validates itself, judges its own
validation or writes a card: `predictors.train` does that for all.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from gliomakit.core.names import NON_ENHANCING_ML
from gliomakit.core.progress import Progress, silent
from gliomakit.core.results import Driver, Score, Volumes
from gliomakit.core.targets import Target
from gliomakit.core.training import TrainOptions
from gliomakit.genotype.calls import Band, fit_band
from gliomakit.genotype.joint import Joint
from gliomakit.models.folder import Card, Model
from gliomakit.predictors.splits import FEWEST_PATIENTS, Split, ValidationSettings, split
from gliomakit.predictors.table import Table, too_few_results
from gliomakit.survival.hazard import Prognosis

if TYPE_CHECKING:
    from pandas import DataFrame

    from gliomakit.cohort.options import ReadOptions
    from gliomakit.core.radiomics import FeatureRow
    from gliomakit.evaluation.wording import Section
    from gliomakit.imaging.image import Image
    from gliomakit.imaging.study import Study, TumourMask
    from gliomakit.predictors.nomogram.reading import PatientNomograms
    from gliomakit.preprocess.prepare import PrepareOptions
    from gliomakit.preprocess.scans import Scans

# A part of a card whose keys belong to one predictor.
Json = dict[str, Any]
Config = TypeVar("Config", bound=ValidationSettings)
# The name of the variant of a model that has only one.
ONLY = ""


@dataclass(frozen=True)
class Evidence:
    """What a model may be shown of one patient. The mask lies on the scans."""

    mask: "TumourMask"
    volumes: Volumes
    age: float | None = None
    scans: "Scans | None" = None
    # For a nomogram: those of `core.names.CLINICAL` that are known, and the imaging risk.
    facts: Mapping[str, str | float] = field(default_factory=dict)


@dataclass(frozen=True)
class Sources:
    """Where features come from, other than the cohort's own columns."""

    # The features of a study's named images under a radiomics preset.
    radiomics: "Callable[[Study, TumourMask, str, Sequence[str], PrepareOptions], FeatureRow]"
    tables: Sequence[Path] = ()
    reading: "ReadOptions | None" = None


class Withhold(Enum):
    NOTHING = auto()
    CALLS = auto()
    NUMBERS = auto()


@dataclass(frozen=True)
class Caveat:
    """Something wrong with one patient's inputs, and what the patient therefore does not get."""

    code: str
    text: str
    withholds: Withhold


@dataclass(frozen=True, eq=False)
class Explanation:
    """One patient's `scores`, with whatever else a model can say about them."""

    scores: Table
    # How the markers go together. Without it, they go together as they do in TCGA.
    joint: Joint | None = None
    # A survival model that can take pathology into account.
    prognosis: Prognosis | None = None
    dps: Score | None = None
    # By output: the findings that moved it.
    drivers: Mapping[str, list[Driver]] = field(default_factory=dict)
    # By output: where the evidence lies, and its share in each compartment.
    overlays: "Mapping[str, Image]" = field(default_factory=dict)
    overlay_shares: dict[str, dict[str, float]] = field(default_factory=dict)
    molecular_groups: dict[str, float] = field(default_factory=dict)
    # Nomograms that have all but the patient's markers.
    nomograms: "PatientNomograms | None" = None
    notes: Sequence[str] = ()
    # By marker: the probability of the patient that its drivers are measured from.
    typical: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class State:
    """A fitted model as plain JSON for its card, and arrays for its weights."""

    weights: Mapping[str, np.ndarray]
    settings: Json = field(default_factory=dict)
    thresholds: Json = field(default_factory=dict)


class FittedPredictor(ABC):
    """A fitted model. Its module is imported by an analysis, and so must not load pandas or scikit-learn."""

    # Whether a patient also gets, from the next variant, each output that this one left empty.
    falls_back: ClassVar[bool] = False
    # Inputs whose absence is usual, and is not remarked on.
    optional_inputs: ClassVar[tuple[str, ...]] = ()

    @property
    @abstractmethod
    def inputs(self) -> Sequence[str]:
        """The names of what it needs, such as `age`, `mask` or a sequence."""

    @property
    @abstractmethod
    def outputs(self) -> Sequence[str]:
        """The markers that it gives a number for, `survival` and `pfs`."""

    @abstractmethod
    def read_patient(self, evidence: Evidence, sources: Sources) -> Table:
        """One patient's inputs."""

    @abstractmethod
    def read_cohort(self, cohort: "DataFrame", sources: Sources, progress: Progress) -> Iterator[Table]:
        """The inputs of every row, in order, in as many tables as memory asks for."""

    @abstractmethod
    def predict(self, patients: Table) -> Table:
        """`pred_<marker>` for each marker; `risk`, `high_risk` and `alive_<months>` for survival; any further columns.

        It reads no result of these patients that is one of its outputs.
        """

    @abstractmethod
    def keeping(self, validated: Collection[str]) -> Self:
        """The same model, without the outputs that failed validation."""

    @abstractmethod
    def state(self) -> State: ...

    @classmethod
    @abstractmethod
    def restore(cls, state: State, device: str) -> Self:
        """The model whose `state` this is. A state that does not fit together fails here, and not on a patient."""

    def reads_age(self, output: str) -> bool:
        return "age" in self.inputs

    def has_inputs(self, patients: Table) -> np.ndarray:
        """Which patients this variant is for. The last variant gets all the rest."""
        return np.ones(patients.size, bool)

    def check(self, patients: Table) -> Iterator[tuple[np.ndarray | int, Caveat]]:
        """Rows and what is wrong with them, the gravest first."""
        return iter(())

    def explain(self, patient: Table, evidence: Evidence) -> Explanation:
        """In place of `predict` for the patient of an analysis."""
        return Explanation(self.predict(patient))


@dataclass(frozen=True)
class Task:
    """One fit. `fold` is the fold or site that is left out, or None for the fit that is kept."""

    outputs: Sequence[str]
    variant: str = ONLY
    fold: int | None = None
    progress: Progress = silent
    # For the fit that is kept: those that cross-validated it.
    fold_models: Sequence[FittedPredictor] = ()


@dataclass(frozen=True, eq=False)
class FitResult:
    model: FittedPredictor
    # Each training patient's `pred_<marker>` by a fit without them, if fitting gives that anyway. Thresholds are set on
    # such scores, and the driver cross-validates where there are none.
    held_out: Table | None = None
    # The scores of other models that were fitted beside it, as `baseline_<output>` and `rival_<name>_<output>`.
    comparators: Callable[[Table], Mapping[str, np.ndarray]] = lambda patients: {}
    # Why each output that was asked for could not be fitted.
    skipped: Mapping[str, str] = field(default_factory=dict)
    # Stored beside the validation's metrics.
    metrics: Json = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Contents:
    """All that goes into a model folder."""

    card: Card
    weights: Mapping[str, np.ndarray]
    tables: "dict[str, DataFrame]"


class Predictor(ABC, Generic[Config]):
    """One training run of a recipe. `Config` is a frozen dataclass, whose fields are what `--set` takes."""

    description: ClassVar[str] = ""
    # Those of `--steps`, `--batch-size`, `--patch-size`, `--from`, `--features`, `--target` and `--time` that it takes.
    takes: ClassVar[tuple[str, ...]] = ()
    fewest_patients: ClassVar[int] = FEWEST_PATIENTS
    # Whether its outputs are fitted on each other, so that it is fitted again when one fails validation.
    refits: ClassVar[bool] = False
    # The folds that are fitted at once.
    jobs = 1
    # The reason that is given where no patient could validate it.
    unvalidated = "it has not been validated"

    def __init__(self, recipe: str, options: TrainOptions, sources: Sources) -> None:
        self.recipe, self.options, self.sources = recipe, options, sources
        self.config: Config = self.configure()
        # What the user should know about the run, such as who was left out. They go in the card, so they name nobody.
        self.notes: list[str] = []
        # By id, why `read` left a patient out, where it was not for want of an input or a result.
        self.left_out: dict[str, str] = {}
        # The researcher's own target, which the driver has put in the cohort.
        self.target: Target | None = None

    @abstractmethod
    def configure(self) -> Config:
        """From `self.options`. A bad setting is refused."""

    @property
    @abstractmethod
    def outputs(self) -> Sequence[str]:
        """Those that it tries to fit."""

    @abstractmethod
    def read(self, cohort: "DataFrame", progress: Progress) -> Table:
        """The `id` and the inputs of the patients that it can use. The driver adds their site, age and results.

        Patients who are 1 in a column `seen_before` are trained on, and do not count in validation.
        """

    @abstractmethod
    def fit(self, patients: Table, task: Task) -> FitResult:
        """Everything that is fitted, scaling and selection included, comes from these patients."""

    def skipped_targets(self, patients: Table) -> dict[str, str]:
        """The reason for each output that these patients have too few results for."""
        return {output: why for output in self.outputs if (why := too_few_results(patients, output))}

    def variants(self, patients: Table) -> dict[str, Table]:
        """The patients of each model that is fitted and validated on its own, the one with most inputs first."""
        return {ONLY: patients}

    def split(self, patients: Table, outputs: Sequence[str]) -> Split | None:
        """None for no cross-validation."""
        return split(patients, outputs, self.config, self.options.seed)

    def band(self, marker: str, patients: Table, probability: np.ndarray, variant: str) -> Band:
        """A marker's thresholds, from each training patient's `probability` by a fit without them."""
        used = ~np.isnan(patients[marker] + probability)
        look_alikes = patients["enhancing_ml"] < NON_ENHANCING_ML
        return fit_band(marker, patients[marker][used], probability[used], look_alikes[used])

    def workspace(self, out: Path) -> AbstractContextManager[object]:
        """Held open for the whole run."""
        return nullcontext()

    def describe(self, contents: Contents) -> Contents:
        """With what is its own in the card, and its own tables."""
        return contents

    @classmethod
    def report(cls, model: Model) -> "Section | None":
        """Its own tables and plots, for `glioma evaluate`."""
        return None
