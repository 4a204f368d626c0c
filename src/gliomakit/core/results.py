"""What an analysis says about one patient: the content of `result.json`."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from gliomakit.core.errors import GliomaError

RESULT_FORMAT = 1

Status = Literal["predicted", "indeterminate", "known", "not_predictable"]


@dataclass(frozen=True)
class Volumes:
    """In mL. None where the sequences or the mask cannot tell that region apart."""

    whole: float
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


@dataclass(frozen=True)
class Result:
    """Without a tumour, `markers` is empty and there is no type and no survival."""

    volumes_ml: Volumes
    markers: dict[str, MarkerResult] = field(default_factory=dict)
    who_type: WhoType | None = None
    survival: Survival | None = None
    warnings: list[str] = field(default_factory=list)
    provenance: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {"format": RESULT_FORMAT, **asdict(self)}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        if data.get("format") != RESULT_FORMAT:
            raise GliomaError(f"This result has format {data.get('format')!r}; this release reads {RESULT_FORMAT}.")
        who, survival = data["who_type"], data["survival"]
        return cls(
            volumes_ml=Volumes(**data["volumes_ml"]),
            markers={
                name: MarkerResult(**{**m, "performance": m["performance"] and Performance(**m["performance"])})
                for name, m in data["markers"].items()
            },
            who_type=who and WhoType(**{**who, "path": [TreeStep(**step) for step in who["path"]]}),
            survival=survival and Survival(**{**survival, "curve": [CurvePoint(**p) for p in survival["curve"]]}),
            warnings=data["warnings"],
            provenance=data["provenance"],
        )
