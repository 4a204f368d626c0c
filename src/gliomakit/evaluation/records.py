"""The metrics, typed as `metrics.json` stores them. Its keys say `rival` for a comparator, `lead` for a difference."""

from collections.abc import Mapping
from typing import Any, Generic, Literal, NotRequired, TypedDict, TypeVar

import numpy as np

from gliomakit.core.targets import Target
from gliomakit.stats.inference import ChiSquare, Estimate, wilson_interval
from gliomakit.stats.newton import Fit

Group = TypeVar("Group")
Statistic = Literal["auc", "c_index"]
# Lists of one length, by the name of the coordinate.
Curve = dict[str, list[float]]
# By what divides the patients (grade or idh), and then by the subgroup's title.
Subgroups = dict[str, dict[str, Group]]

# It begins the names of the scores of an output that failed the model's own validation. Only an evaluation reads them.
WITHHELD = "withheld_"
# A curve with more points than this looks no different in print.
_MOST_POINTS = 300


class Interval(TypedDict):
    """A value with its 95% interval."""

    value: float | None
    low: float | None
    high: float | None
    se: NotRequired[float | None]
    patients: NotRequired[int]


class ChiSquareTest(TypedDict):
    chi_square: float | None
    df: int
    p_value: float


class BySite(TypedDict, Generic[Group]):
    pooled: Group
    sites: dict[str, Group]


class Comparison(TypedDict, total=False):
    """A comparator on the same patients. Within a `Discrimination`, its own value is under `auc` or `c_index`."""

    patients: int
    model: Interval
    rival: Interval
    auc: Interval
    c_index: Interval
    lead: Interval
    p_value: float


class Discrimination(TypedDict, total=False):
    """How well a score ranks some patients: by `auc` for a marker, and by `c_index` for survival."""

    patients: int
    altered: int
    deaths: int
    auc: Interval | None
    c_index: Interval | None
    age_alone: Comparison
    baseline: Comparison
    actual: Comparison


class Verdict(TypedDict):
    within_sites: Interval | None
    beats_chance: bool
    within_idh: NotRequired[bool]


class Outcome(Verdict, BySite[Group]):
    """The summary of one marker or endpoint."""


class Calls(TypedDict, total=False):
    """Each class's counts of altered, indeterminate and unaltered calls. The measures leave out the indeterminate."""

    truly_altered: dict[str, int]
    truly_unaltered: dict[str, int]
    indeterminate: Interval | None
    accuracy: Interval | None
    sensitivity: Interval | None
    specificity: Interval | None
    ppv: Interval | None
    npv: Interval | None
    f1: Interval | None
    mcc: Interval | None


class MeanCalibration(TypedDict, total=False):
    """The mean prediction beside the observed share: of a marker, or of those alive at `months`."""

    months: int
    predicted: float | None
    observed: Interval | None
    slope: Interval | None
    brier: float | None


class CalibrationCurve(TypedDict):
    predicted: list[float]
    observed: list[float]
    low: list[float]
    high: list[float]
    patients: list[float]
    hosmer_lemeshow: ChiSquareTest | None


class MarkerGroup(Discrimination, Calls, total=False):
    calibration: MeanCalibration
    calls: Calls | None


class MarkerDetails(BySite[Calls]):
    auc_delong: Interval
    own_calls: bool
    at_half: Calls
    subgroups: Subgroups[MarkerGroup]
    roc: dict[str, Curve]
    calibration: CalibrationCurve
    decision_curve: Curve


class NonEnhancingGroup(TypedDict, total=False):
    patients: int
    over_half: int
    baseline_over_half: int
    calls: dict[str, int]
    called_mutant: Interval | None


class NonEnhancing(TypedDict):
    enhancing_under_ml: float
    wildtype: NonEnhancingGroup
    mutant: NonEnhancingGroup


class SurvivalCurve(TypedDict, total=False):
    patients: int
    events: int
    median_months: float | None
    months: list[float]
    survival: list[float]
    low: list[float]
    high: list[float]
    censored_months: list[float]
    at_risk: list[int]


class SurvivalCurves(TypedDict):
    groups: dict[str, SurvivalCurve]
    at_risk_months: list[int]
    log_rank: ChiSquareTest | None


class SurvivalGroup(Discrimination, total=False):
    hazard_ratio: Interval | None
    calibration: list[MeanCalibration]
    kaplan_meier: SurvivalCurves


class Landmark(TypedDict):
    months: int
    events: int
    followed_longer: int
    auc: Interval
    age_alone: Interval | None
    roc: Curve
    calibration: CalibrationCurve | None


class SurvivalDetails(TypedDict):
    c_index_jackknife: Interval
    kaplan_meier: SurvivalCurves
    landmarks: list[Landmark]
    landmarks_left_out: dict[str, str]
    subgroups: Subgroups[SurvivalGroup]
    sites: dict[str, SurvivalGroup]


class MaskGroup(TypedDict, total=False):
    patients: int
    mean: Interval
    median: float | None
    lowest: float | None
    highest: float | None
    one_empty: int


class Confusion(TypedDict):
    """A row of `counts` is an actual class, and a column a predicted one."""

    patients: int
    labels: list[str]
    counts: list[list[int]]
    accuracy: Interval | None
    sensitivity: list[Interval | None]
    ppv: list[Interval | None]


class Types(Confusion):
    titles: list[str]
    derived_from_markers: bool
    presumed: int
    left_out: int


class GroupSurvival(TypedDict):
    pooled: Discrimination
    subgroups: Subgroups[Discrimination]
    kaplan_meier: dict[str, SurvivalCurves]


class MolecularGroups(Confusion, total=False):
    os: GroupSurvival
    pfs: GroupSurvival


class Characteristic(TypedDict, total=False):
    """One line of the table of patients. `known` counts those who have a value."""

    known: int
    count: int
    quartiles: list[float | None]
    median_months: float | None
    follow_up_months: float | None


# `patients` is a count, and every other key a characteristic.
Description = dict[str, int | Characteristic]


class Provenance(TypedDict):
    patients: int
    sites: dict[str, int]
    collections: dict[str, int]


class Summary(TypedDict, total=False):
    method: str
    patients: int
    dice: dict[str, BySite[MaskGroup]]
    hd95: dict[str, BySite[MaskGroup]]
    markers: dict[str, Outcome[MarkerGroup]]
    non_enhancing: NonEnhancing | None
    survival: Outcome[SurvivalGroup] | None
    pfs: Outcome[SurvivalGroup] | None


class Details(TypedDict, total=False):
    cohort: BySite[Description]
    mask_subgroups: dict[str, dict[str, Subgroups[MaskGroup]]]
    classification: dict[str, MarkerDetails]
    types: Types | None
    molecular_groups: MolecularGroups | None
    prognosis: dict[str, SurvivalDetails]
    rivals: dict[str, dict[str, Comparison]]


class ModelIdentity(TypedDict):
    name: str
    recipe: str
    checksum: str


class Against(ModelIdentity):
    patients: int
    outputs: dict[str, Comparison]


class RegressionTerm(TypedDict):
    """The hazard or odds ratios of one covariate, by the words for each: "per 10 years", "F against M"."""

    name: str
    univariable: dict[str, Interval]
    multivariable: dict[str, Interval]
    p_value: float
    proportional_hazards: NotRequired[ChiSquareTest]


class ClinicalComparison(TypedDict):
    """The clinical baseline is the `rival` of the model's score `alone`, and of the score `added` to the covariates.

    `cases` counts the events, or the patients of the smaller class. The first of `terms` is the score.
    """

    covariates: list[str]
    patients: int
    lacking_covariates: int
    cases: int
    too_few_cases: bool
    penalised: bool
    terms: list[RegressionTerm]
    alone: Comparison
    added: Comparison
    likelihood_ratio: ChiSquareTest
    proportional_hazards: NotRequired[ChiSquareTest]


class Flow(TypedDict):
    """`excluded` counts the studies by reason, in the order of the steps."""

    given: int
    excluded: dict[str, int]
    analysed: int


class WorstMask(TypedDict):
    id: str
    dice: float | None


class Metrics(Summary, Details, total=False):
    """All of `metrics.json`."""

    format: int
    model: ModelIdentity
    source: str
    warnings: list[str]
    training_patients_left_out: int
    training_patients_included: int
    without_prediction: int
    against: Against
    baseline_name: str
    rival_names: dict[str, str]
    not_evaluated: dict[str, str]
    not_predictable: dict[str, str]
    variants: dict[str, "Metrics"]
    inputs: str
    target: Target
    flow: Flow
    clinical: dict[str, ClinicalComparison]
    verdicts: dict[str, str]
    worst_masks: dict[str, list[WorstMask]]
    # By marker, and then by the title of each model that a learner fitted beside the one that it kept.
    comparison: dict[str, dict[str, dict[str, Any]]]
    figures: list[str]
    tables: list[str]
    files: list[str]


def beats_age(group: Mapping[str, Any], statistic: Statistic) -> bool:
    """Of a `Discrimination` that has the age alone: by the paired interval of the difference."""
    comparison = group["age_alone"]
    age = comparison[statistic]["value"]
    # The age is scored in its usual direction. Where a cohort shows the opposite, a model can fit that too.
    beats_reversed_age = age >= 0.5 or group[statistic]["low"] > 1 - age
    return bool(comparison["lead"]["low"] > 0 and beats_reversed_age)


def rounded(value: float | None) -> float | None:
    return round(float(value), 8) if value is not None and np.isfinite(value) else None


def with_interval(value: float, interval: tuple[float, float]) -> Interval:
    return Interval(value=rounded(value), low=rounded(interval[0]), high=rounded(interval[1]))


def proportion(count: int, total: int) -> Interval | None:
    return with_interval(count / total, wilson_interval(count / total, total)) if total else None


def hazard_ratio(fit: Fit, index: int) -> Interval:
    value, low, high = np.exp(fit.with_interval(index))
    return with_interval(value, (low, high))


def p_value(test: Estimate | ChiSquare) -> float:
    return float(f"{test.p_value:.8g}")


def chi_square(test: ChiSquare) -> ChiSquareTest:
    return ChiSquareTest(chi_square=rounded(test.statistic), df=test.df, p_value=p_value(test))


def calibration_curve(bands: list[tuple[float, float, float, float, int]], test: ChiSquare | None) -> CalibrationCurve:
    """Each band is a predicted share, an observed share, the two ends of its interval, and a number of patients."""
    predicted, observed, low, high, patients = (coordinate(np.array(values)) for values in zip(*bands, strict=True))
    tested = chi_square(test) if test else None
    return CalibrationCurve(
        predicted=predicted, observed=observed, low=low, high=high, patients=patients, hosmer_lemeshow=tested
    )


def coordinate(values: np.ndarray, points: int = _MOST_POINTS, digits: int = 8) -> list[float]:
    """One coordinate of a curve: its ends, and points evenly spread between them."""
    kept = np.linspace(0, len(values) - 1, min(len(values), points)).round().astype(int)
    return values[kept].round(digits).tolist()
