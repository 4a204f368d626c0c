"""results.csv: one row a case, in the cohort's order. It holds no times, so equal runs give equal bytes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gliomakit.core.measures import measure_columns
from gliomakit.core.names import MARKERS, REGIONS
from gliomakit.core.results import Result
from gliomakit.pipeline.batch.cases import Case, Outcome

if TYPE_CHECKING:
    import pandas as pd

_SURVIVAL = ("risk", "dps", "group", "median_months", "median_low_months", "median_high_months")


def result_values(result: Result) -> dict[str, Any]:
    values = {f"{region}_ml": getattr(result.volumes_ml, region) for region in REGIONS}
    for name, marker in result.markers.items():
        if marker.status != "not_predictable":
            # A known result has no probability here, so that it cannot be scored as a prediction.
            probability = None if marker.status == "known" else marker.probability
            values |= {name: probability, f"{name}_call": marker.call, f"{name}_status": marker.status}
    if result.who_type:
        values["who_type"] = result.who_type.name
    if result.survival:
        values |= {name: getattr(result.survival, name) for name in _SURVIVAL}
    for opinion in result.opinions:
        values |= {
            f"{opinion.recipe}_{name}": m.probability
            for name, m in opinion.markers.items()
            if m.probability is not None
        }
        if score := opinion.score:
            values |= {"dps": score.value, "dps_group": score.group}
            values |= {f"deep_{number:02}": value for number, value in enumerate(score.features, 1)}
    return values | measure_columns(result.measures)


def results_table(cases: Sequence[Case], outcomes: Sequence[Outcome]) -> "pd.DataFrame":
    import pandas as pd

    rows = [
        {
            "id": case.id,
            "patient": case.patient,
            "status": outcome.status,
            "error": outcome.error,
            **outcome.values,
            "doubts": " | ".join(outcome.doubts),
            "warnings": " | ".join(outcome.warnings),
            "folder": case.folder.name if outcome.status == "ok" else None,
        }
        for case, outcome in zip(cases, outcomes, strict=True)
    ]
    markers = [name for name in MARKERS if any(name in row for row in rows)]
    columns = [
        *(["id", "patient"] if any(case.patient for case in cases) else ["id"]),
        *("status", "error", "mask_source"),
        *(f"{region}_ml" for region in REGIONS),
        *(name + ending for name in markers for ending in ("", "_call", "_status")),
        *("who_type", *_SURVIVAL, "doubts", "warnings", "folder"),
    ]
    # Further columns come last, and each has its place whichever case has it first.
    further = sorted({name for row in rows for name in row} - {*columns, "patient"})
    return pd.DataFrame(rows, columns=columns + further)
