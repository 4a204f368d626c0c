"""results.csv: one row a case, in the cohort's order. It holds no times, so equal runs give equal bytes."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from gliomakit.cohort.batch_folder import COHORT, RESULTS, checksums_file
from gliomakit.cohort.write import write_table
from gliomakit.core.errors import GliomaError
from gliomakit.core.files import atomic, checksum, require_ours, write_json
from gliomakit.core.findings import finding_columns
from gliomakit.core.measures import measure_columns
from gliomakit.core.names import MARKERS, REGIONS
from gliomakit.core.results import Result
from gliomakit.pipeline.batch.cases import BatchCase, Outcome

_SURVIVAL = ("risk", "dps", "group", "median_months", "median_low_months", "median_high_months")


def result_values(result: Result) -> dict[str, Any]:
    values = {f"{region}_ml": getattr(result.volumes_ml, region) for region in REGIONS}
    values["quality"] = result.quality
    for name, marker in result.markers.items():
        if marker.status != "not_predictable":
            # A known result has no probability here, so that it cannot be scored as a prediction.
            probability = None if marker.status == "known" else marker.probability
            values |= {name: probability, f"{name}_call": marker.call, f"{name}_status": marker.status}
    if result.who_type:
        values["who_type"] = result.who_type.name
    if result.survival:
        values |= {name: getattr(result.survival, name) for name in _SURVIVAL}
    for prediction in result.opinions:
        values |= {
            f"{prediction.recipe}_{name}": m.probability
            for name, m in prediction.markers.items()
            if m.probability is not None
        }
        if score := prediction.score:
            values |= {"dps": score.value, "dps_group": score.group}
            values |= {f"deep_{number:02}": value for number, value in enumerate(score.features, 1)}
    return values | measure_columns(result.measures) | finding_columns(result)


def results_table(cases: Sequence[BatchCase], outcomes: Sequence[Outcome]) -> pd.DataFrame:
    rows = [
        {
            "id": case.id,
            "patient": case.patient,
            "status": outcome.status,
            "error": outcome.error,
            **outcome.values,
            "doubts": " | ".join(outcome.qc_flags),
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


def require_our_table(out: Path, name: str) -> None:
    """Refuse to replace a user's own table of this name, or ours with their notes in it."""
    table, checksums = out / name, checksums_file(out, name)
    if not table.exists():
        return
    if checksums.exists():
        if checksum(table) not in json.loads(checksums.read_bytes()):
            advice = "Move it, and give it as --clinical" if name.endswith(COHORT) else "Move or delete it"
            raise GliomaError(f"{table} was changed since the batch wrote it, and is not overwritten. {advice}.")
    elif name == RESULTS:
        # 0.3.0 kept no checksums.
        require_ours(table, "status,error,mask_source")
    else:
        raise GliomaError(f"{table} was not written by a batch, and is not overwritten. Move it.")


def replace_table(table: pd.DataFrame, out: Path, name: str) -> bool:
    """Returns False where Windows does not allow it, because a spreadsheet has the table open."""
    try:
        require_our_table(out, name)
        before = [checksum(out / name)] if (out / name).exists() else []
        with atomic(out / name) as partial:
            write_table(table, partial)
            write_json(checksums_file(out, name), [*before, checksum(partial)])
    except PermissionError:
        return False
    return True


def write_results_beside(table: pd.DataFrame, out: Path) -> Path:
    """For when a spreadsheet has results.csv open, so that Windows lets nobody replace it."""
    path = out / time.strftime("results-%Y%m%d-%H%M%S.csv")
    write_table(table, path)
    return path
