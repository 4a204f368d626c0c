"""What an analysis says about one patient: the content of `result.json`."""

from dataclasses import asdict, dataclass, field
from importlib import import_module
from typing import Any, Literal, NotRequired, Self, TypedDict

from gliomakit.core.errors import GliomaError
from gliomakit.core.flags import Flag, read_flags, texts

RESULT_FORMAT = 1
# The recipe under which a result keeps what the bundled models say, where a user's own models were used.
COMPARISON = "default"

Status = Literal["predicted", "indeterminate", "known", "not_predictable"]


@dataclass(frozen=True)
class Volumes:
    """In mL. None where the sequences or the mask cannot tell that region apart."""

    whole: float | None
    core: float | None
    enhancing: float | None
    oedema: float | None


@dataclass(frozen=True)
class Performance:
    """A marker's figures on patients that the model was not fitted on.

    Sensitivity and specificity are among those who got a call; `indeterminate` is the share who got none.
    """

    auc: float
    auc_low: float
    auc_high: float
    sensitivity: float
    specificity: float
    patients: int
    method: str
    indeterminate: float = 0.0


@dataclass(frozen=True)
class Driver:
    """One finding that moved a prediction, in clinical words, such as "age 34" or "frontal".

    The `contribution` is measured from a typical patient: in log odds of the altered state, or in log hazard.
    """

    text: str
    contribution: float


@dataclass(frozen=True)
class MarkerResult:
    """`call` is set when predicted or known. `probability` is None when not predictable, and for a child.

    The call is altered from `threshold` up, unaltered from `lower_threshold` down, and indeterminate between.
    """

    status: Status
    probability: float | None = None
    call: str | None = None
    model: str | None = None
    threshold: float | None = None
    performance: Performance | None = None
    note: str | None = None
    lower_threshold: float | None = None
    # The largest first.
    drivers: list[Driver] = field(default_factory=list)
    # How many patients the model learnt from. It is set only for a user's own model, which must be named.
    own_patients: int | None = None
    # A typical patient's probability. Its log odds and the drivers' contributions add up to those of `probability`.
    typical: float | None = None


@dataclass(frozen=True)
class TreeStep:
    """One branch of the WHO tree, with its probability given the branches before it."""

    question: str
    answer: str
    probability: float


@dataclass(frozen=True)
class WhoType:
    """`name` is "Indeterminate" where no type can be called; `path` still leads to the likeliest."""

    name: str
    probabilities: dict[str, float]
    path: list[TreeStep]
    note: str | None = None
    # False where the patient is unlike those that the model was trained on.
    reliable: bool = True


@dataclass(frozen=True)
class CurvePoint:
    months: float
    survival: float
    low: float
    high: float


@dataclass(frozen=True)
class Survival:
    """`risk` is the log hazard behind the curve. A median is None where the curve ends above one half."""

    risk: float
    dps: float | None
    group: Literal["low", "high"] | None
    median_months: float | None
    median_low_months: float | None
    median_high_months: float | None
    curve: list[CurvePoint]
    model: str
    note: str | None = None
    # When a quarter, and three quarters, of such patients have died.
    quartile_months: list[float | None] | None = None
    # The percentage of training patients of `ranked_type`, the likeliest WHO type, whose risk is lower than this
    # patient's would be with that type.
    rank_in_type: float | None = None
    ranked_type: str | None = None
    # As in `MarkerResult`.
    drivers: list[Driver] = field(default_factory=list)
    own_patients: int | None = None

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**{**data, "curve": _curve(data["curve"]), "drivers": _drivers(data)})


@dataclass(frozen=True)
class Score:
    """The deep prognosis score (DPS), a log hazard, and what it is read against."""

    value: float
    cut_off: float
    group: Literal["low", "high"]
    # The training patients' scores at each whole percentile, 0 to 100.
    training: list[float]
    percentile: float
    # This patient's curve by the score alone, and the Kaplan-Meier curve of each group of training patients.
    curve: list[CurvePoint]
    group_curves: dict[str, list[CurvePoint]]
    features: list[float]
    note: str | None = None
    # The score passed its validation, and this patient is like those that it was trained on.
    proven: bool = True

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        groups = {name: _curve(points) for name, points in data["group_curves"].items()}
        return cls(**{**data, "curve": _curve(data["curve"]), "group_curves": groups})


@dataclass(frozen=True)
class ModelResult:
    """What one network or learner says by itself, without the known results."""

    model: str
    recipe: str
    markers: dict[str, MarkerResult] = field(default_factory=dict)
    who_type: WhoType | None = None
    score: Score | None = None
    # The probability of each of the fusion paper's molecular groups.
    groups: dict[str, float] = field(default_factory=dict)
    # For each output (a marker, or `dps`) that has an overlay, the share of it in each compartment or `outside`.
    overlays: dict[str, dict[str, float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # Set only for the bundled prediction, where a user's model overrode it. That one does follow the known results.
    survival: Survival | None = None

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "markers": _markers(data["markers"]),
            "who_type": _who(data["who_type"]),
            "score": data["score"] and Score.from_dict(data["score"]),
            "survival": Survival.from_dict(data["survival"]) if data.get("survival") else None,
        }
        return cls(**data | parts)

    def overlay_name(self, output: str) -> str:
        """The key of an overlay in `Analysis.overlays`, and the stem of its file."""
        return f"{self.recipe}_{output}"


class Axis(TypedDict, total=False):
    """One input of a nomogram. A tick is a label and its points. The last three are the marked patient's."""

    title: str
    category: bool
    ticks: list[list[Any]]
    points: float
    text: str
    # The probability of each tick of a category.
    shares: list[float]


class Landmark(TypedDict, total=False):
    """The share without an event at `months`, on the scale of the total. The last four are the marked patient's."""

    months: int
    ticks: list[list[Any]]
    value: float
    low: float
    high: float
    points: float


class Chart(TypedDict, total=False):
    """The nomogram of one endpoint. From `total_points` on, the keys are the marked patient's."""

    title: str
    # As in "Alive".
    state: str
    # The tumours that the outcomes' scales are for, as in "IDH-mutant". Absent where they are for all.
    stratum: str
    # The end of the total's axis.
    most_points: int
    axes: list[Axis]
    outcomes: list[Landmark]
    total_points: float
    # Whether the numbers are averaged over uncertain markers.
    averaged: bool
    # None past `longest_months`.
    median_months: float | None
    longest_months: int
    # A value and the ends of its interval.
    c_index: list[float]


class NomogramResult(TypedDict, total=False):
    model: str
    note: str
    # Under `os` and, where it was fitted, `pfs`.
    endpoints: dict[str, Chart]


class Overlap(TypedDict):
    """The `share` of the whole mask that lies in one region of a user's atlas, and how much of that it `covers`."""

    share: float
    covers: float


@dataclass(frozen=True)
class Location:
    """Where a tumour lies, as an atlas estimate. All but `whole_shares` and `atlases` are measured on `region`."""

    # One of `core.anatomy.LOCATIONS`: the one with the largest share.
    main: str
    side: Literal["left", "right", "bilateral"]
    # By location. They add up to 1.
    shares: dict[str, float]
    # The core where the mask shows one, since oedema spreads far from where a tumour is centred.
    region: str
    # None where the whole tumour was not drawn.
    whole_shares: dict[str, float] | None
    # To the motor, language and visual cortex and to the ventricles. One that the scans do not show is left out.
    distances_mm: dict[str, float]
    # Positive towards the patient's left. None where no scans show the midline.
    midline_shift_mm: float | None
    # Whether it reaches into the other hemisphere. Without a known shift, it may only have pushed the midline over.
    crosses_midline: bool
    # The same for the whole tumour, of which the `region` may be only the core.
    whole_crosses_midline: bool
    # The 4 x 4 matrix from the mask's positions to those in standard space, both in LPS mm.
    to_standard: list[list[float]]
    # By the name of a user's atlas, and then by each of its labels that the tumour touches.
    atlases: dict[str, dict[str, Overlap]] = field(default_factory=dict)


class ScanRecord(TypedDict):
    """Enough to tell which scan this was. The file's name often identifies the patient, and is kept only on request."""

    size: list[int]
    spacing_mm: list[float]
    crc32: str
    source: NotRequired[str]


class ModelRecord(TypedDict):
    name: str
    checksum: str


class Provenance(TypedDict, total=False):
    """What a result was made from. A mask without scans has no `images`, and a given mask no `device`."""

    version: str
    created: str
    age: float | None
    known: dict[str, bool]
    # The known grade, performance status and extent of resection, under the keys of `core.names.CLINICAL`.
    clinical: dict[str, str]
    mask: str
    # By the part that each played.
    models: dict[str, ModelRecord]
    device: str
    preparation: list[str]
    synthetic: bool
    images: dict[str, ScanRecord]
    patient: str | None


@dataclass(frozen=True)
class Result:
    """Without a tumour, `markers` is empty and there is no type and no survival."""

    volumes_ml: Volumes
    markers: dict[str, MarkerResult] = field(default_factory=dict)
    who_type: WhoType | None = None
    survival: Survival | None = None
    flags: list[Flag] = field(default_factory=list)
    provenance: Provenance = field(default_factory=lambda: Provenance())
    opinions: list[ModelResult] = field(default_factory=list)
    nomogram: NomogramResult | None = None
    # Plain JSON, laid out in `core.measures`.
    measures: dict[str, Any] | None = None
    location: Location | None = None
    # By F number, as `core.findings.VASARI_TITLES` lists them. A feature that cannot be told is left out.
    vasari: dict[str, str] = field(default_factory=dict)
    # The location and the measures as one paragraph.
    findings: str | None = None
    # The whole-tumour Dice that the automatic mask is expected to reach. None for any other mask.
    quality: float | None = None

    @property
    def warnings(self) -> list[str]:
        """The text of each flag."""
        return texts(self.flags)

    def __repr__(self) -> str:
        whole = self.volumes_ml.whole
        parts = ["volume unknown" if whole is None else f"{whole:.1f} mL"]
        parts += [f"{name} {marker.call}" for name, marker in self.markers.items() if marker.call]
        parts += [f"WHO type {self.who_type.name!r}"] if self.who_type else []
        return f"<Result {', '.join(parts)}, flags {[flag.code for flag in self.flags]}>"

    # The next two serve notebooks. Their work is imported by name, since Slicer loads this module without NumPy.

    def _repr_html_(self) -> str:
        return import_module("gliomakit.report.summary").result_html(self)

    def to_frame(self) -> Any:
        """The result as a pandas DataFrame of one row, with the columns of a batch's `results.csv`."""
        values = import_module("gliomakit.pipeline.batch.table").result_values(self)
        row = {"mask_source": self.provenance.get("mask"), **values, "warnings": " | ".join(self.warnings)}
        return import_module("pandas").DataFrame([row])

    def to_dict(self) -> dict[str, Any]:
        return {"format": RESULT_FORMAT, **asdict(self), "warnings": self.warnings}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        if data.get("format") != RESULT_FORMAT:
            raise GliomaError(f"This result has format {data.get('format')!r}; this release reads {RESULT_FORMAT}.")
        survival, location = data["survival"], data.get("location")
        return cls(
            volumes_ml=Volumes(**data["volumes_ml"]),
            markers=_markers(data["markers"]),
            who_type=_who(data["who_type"]),
            survival=survival and Survival.from_dict(survival),
            flags=list(read_flags(data.get("flags", data["warnings"]))),
            provenance=data["provenance"],
            opinions=[ModelResult.from_dict(prediction) for prediction in data.get("opinions", [])],
            nomogram=data.get("nomogram"),
            measures=data.get("measures"),
            location=location and Location(**location),
            vasari=data.get("vasari", {}),
            findings=data.get("findings"),
            quality=data.get("quality"),
        )


def _markers(data: dict[str, Any]) -> dict[str, MarkerResult]:
    return {name: _marker(marker) for name, marker in data.items()}


def _marker(data: dict[str, Any]) -> MarkerResult:
    performance = data["performance"] and Performance(**data["performance"])
    return MarkerResult(**{**data, "performance": performance, "drivers": _drivers(data)})


def _drivers(data: dict[str, Any]) -> list[Driver]:
    return [Driver(**driver) for driver in data.get("drivers", [])]


def _who(data: dict[str, Any] | None) -> WhoType | None:
    return WhoType(**{**data, "path": [TreeStep(**step) for step in data["path"]]}) if data else None


def _curve(points: list[dict[str, float]]) -> list[CurvePoint]:
    return [CurvePoint(**point) for point in points]
