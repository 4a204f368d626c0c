"""A batch's folder as a cohort: its patients, their masks as they are now, and what need not be computed again."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from gliomakit.cohort.folders import BATCH_STATE
from gliomakit.cohort.headings import IMAGES, VOLUMES, namesakes
from gliomakit.cohort.ids import folder_name
from gliomakit.cohort.join import listed
from gliomakit.cohort.rows import Row, rows_of
from gliomakit.cohort.write import unguard
from gliomakit.core.errors import GliomaError, naming
from gliomakit.core.names import MARKERS
from gliomakit.core.radiomics import FeatureRow
from gliomakit.core.version import __version__
from gliomakit.imaging.corrections import MASK_FILES, corrected_file, current_file
from gliomakit.imaging.fingerprints import content_digest, stamp
from gliomakit.imaging.formats import split_frame

RESULTS, COHORT, FEATURES, JOIN = "results.csv", "cohort.csv", "features.csv", "join.csv"
# The name of the batch's cohort table where the user has a cohort.csv of their own in that folder.
SPARE_COHORT = "batch_cohort.csv"
PRESET_FILE = f"{BATCH_STATE}/radiomics.json"
PRESET_COLUMN, ERROR_COLUMN = "radiomics_preset", "batch_error"
_PREDICTIONS = (*MARKERS, "who_type", "risk", "group", "median_months", "median_low_months", "median_high_months")

Cell = str | float | None


def is_batch(path: Path) -> bool:
    """Whether `glioma batch` wrote this folder."""
    return (path / BATCH_STATE).is_dir()


def cohort_file(batch: Path) -> Path | None:
    """The batch's cohort table. A batch of 0.3.0 has none, whatever files lie in its folder."""
    ours = (batch / name for name in (SPARE_COHORT, COHORT) if checksums_file(batch, name).exists())
    return next((path for path in ours if path.is_file()), None)


def checksums_file(batch: Path, table: str) -> Path:
    """It holds the checksums of a table as we last wrote it, and the time before, in case that write was cut off."""
    return batch / BATCH_STATE / ("table.json" if table == RESULTS else f"{table}.json")


def record_file(case_folder: Path) -> Path:
    return case_folder.parent / BATCH_STATE / "cases" / f"{case_folder.name}.json"


def features_file(case_folder: Path) -> Path:
    return case_folder.parent / BATCH_STATE / "features" / f"{case_folder.name}.json"


def radiomics_preset(batch: Path) -> str | None:
    """The preset of the batch's features.csv."""
    return json.loads((batch / PRESET_FILE).read_bytes()) if (batch / PRESET_FILE).is_file() else None


def has_joined_a_sheet(batch: Path) -> bool:
    """A run without a sheet leaves join.csv with its headings alone."""
    with suppress(OSError, ValueError):
        return not _read_text(batch / JOIN).empty
    return False


def batch_preset(cohort: pd.DataFrame) -> str | None:
    """The preset of the features that are stored for a cohort that was read from a batch."""
    presets = set(cohort[PRESET_COLUMN].dropna()) if PRESET_COLUMN in cohort else set()
    return presets.pop() if len(presets) == 1 else None


def has_automatic_mask(cohort: pd.DataFrame) -> np.ndarray:
    """Which rows have the mask that a batch drew, and that nobody has corrected."""
    return cohort.reindex(columns=["mask_source"])["mask_source"].eq("automatic").to_numpy(bool)


def read_results(batch: Path) -> pd.DataFrame:
    """results.csv, with every cell as text."""
    refusal = GliomaError(f"{batch} has no {RESULTS} from `glioma batch`. Give the folder that a batch wrote.")
    try:
        table = _read_text(batch / RESULTS)
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise refusal from error
    if not {"id", "status", "folder"} <= set(table):
        raise refusal
    return table


def _read_text(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""], encoding="utf-8-sig")
    return table.astype(object).map(unguard, na_action="ignore")


@dataclass(frozen=True)
class _Record:
    """What a batch keeps of a finished case. `files` has a digest of each one's times, and one of its content."""

    folder: Path
    version: str
    age: float | None
    files: dict[str, tuple[str, str]]
    frames: dict[str, int | None]
    values: dict[str, Cell]
    inputs: dict[str, float | None] | None
    radiomics: str | None
    extra_preparation: bool

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads(record_file(folder).read_bytes())
            request, outcome = record["request"], record["outcome"]
            options = request.get("options", {})
            return cls(
                folder,
                request["version"],
                request["age"],
                record["files"],
                request["frames"],
                outcome["values"],
                outcome.get("inputs"),
                outcome.get("radiomics"),
                bool(options.get("n4") or options.get("deformable")),
            )
        return None

    def stands_for(self, row: Row) -> bool:
        """Whether the row's scans and mask are those that the case was computed from."""
        scans = {role: Path(row[role]) for role in ("study", *IMAGES) if isinstance(row.get(role), str | Path)}
        if not scans and "mask" in row and Path(row["mask"]).parent != self.folder:
            return self._unchanged({"mask": Path(row["mask"])})
        # Scans that are out of reach cannot have changed the results.
        within_reach = {role: path for role, path in scans.items() if split_frame(path)[0].exists()}
        return self._unchanged(within_reach | {name: self.folder / name for name in MASK_FILES})

    def _unchanged(self, paths: dict[str, Path]) -> bool:
        return all(
            role in self.files
            and split_frame(path)[1] == self.frames.get(role)
            and (stamp(path) == self.files[role][0] or content_digest(path) == self.files[role][1])
            for role, path in paths.items()
        )


def with_results(batch: Path, cohort: pd.DataFrame | None, notes: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The batch's `cohort` table with each case's mask and results, and the names of the columns of those results.

    A case that failed or is not finished has no mask, and its `batch_error` says why.
    """
    results = read_results(batch).reindex(columns=["id", "patient", "status", "error"])
    if not (results["status"] == "ok").any():
        raise GliomaError("No case of this batch has a result.")
    finished, errors = set(results["id"][results["status"] == "ok"]), results.dropna(subset="error")
    reasons = dict(zip(errors["id"], errors["error"], strict=True))
    has_table = cohort is not None
    if cohort is None:
        notes.append("This batch has no cohort.csv. To add the scans' paths and a clinical sheet, run it again.")
        cohort = results[["id", "patient"]].dropna(axis=1, how="all")

    rows = rows_of(cohort.drop(columns=namesakes(cohort)).filter(["id", "study", *IMAGES, "mask"]))
    cases = [
        _finished_case(batch, row)
        if row["id"] in finished
        else _Case(None, {ERROR_COLUMN: reasons.get(row["id"], "The batch has not reached this case.")})
        for row in rows
    ]
    if unfinished := [row["id"] for row in rows if row["id"] not in finished]:
        notes.append(f"Failed or not finished, and so without a mask ({len(unfinished)}): {listed(unfinished)}.")
    if changed := [row["id"] for row, case in zip(rows, cases, strict=True) if case.changed]:
        notes.append(
            f"The mask or scans changed since the batch ran ({len(changed)}): {listed(changed)}. The files are used "
            "as they are now, and the batch's own results for them are not. Run the batch again to renew those."
        )

    found = pd.DataFrame([case.values for case in cases], cohort.index)
    if preset := radiomics_preset(batch):
        found[PRESET_COLUMN] = preset
    # A column of the researcher's own keeps its name and its values, but the volumes must be those of the masks.
    cohort = cohort.drop(columns=list(VOLUMES), errors="ignore").assign(mask=[case.mask for case in cases])
    if not has_table and any(case.age is not None for case in cases):
        cohort["age"] = pd.Series([case.age for case in cases], cohort.index, float)
    found = found.rename(columns={name: f"batch_{name}" for name in found if name in cohort})
    found = found.drop(columns=cohort.columns, errors="ignore")
    return pd.concat([cohort, found], axis=1), list(found)


@dataclass(frozen=True)
class _Case:
    """`changed` says that the batch's results are of other files than the case has now."""

    mask: str | None
    values: dict[str, Cell]
    age: float | None = None
    changed: bool = False


def _finished_case(batch: Path, row: Row) -> _Case:
    folder, corrected = batch / folder_name(row["id"]), None
    # A case without scans has no mask in its folder, and keeps the one that it was given.
    mask = Path(row["mask"]) if "mask" in row else None
    if mask is None or mask.parent == folder:
        with naming(row["id"]):
            corrected = corrected_file(folder)
            mask = corrected or current_file(folder)
    record = _Record.of(folder)
    path, age = str(mask) if mask else None, record.age if record else None
    if record and (mask is None or record.stands_for({**row, "mask": mask})):
        values = {_result_name(name): value for name, value in record.values.items() if name != "findings"}
        return _Case(path, values, age)
    earlier_source = record.values["mask_source"] if record else None
    return _Case(path, {"mask_source": "corrected" if corrected else earlier_source}, age, changed=True)


def _result_name(column: str) -> str:
    """A marker's own name always means its pathology result."""
    is_prediction = column in _PREDICTIONS or column.removesuffix("_call").removesuffix("_status") in MARKERS
    return f"predicted_{column}" if is_prediction else column


def _standing_record(row: Row) -> _Record | None:
    """The record of the batch case whose folder holds this row's mask, if this release made it from these files."""
    if "mask" not in row:
        return None
    mask = Path(row["mask"])
    record = _Record.of(mask.parent)
    if record is None or record.version != __version__ or mask != current_file(mask.parent):
        return None
    scans = {role for role in ("study", *IMAGES) if isinstance(row.get(role), str | Path)}
    return record if scans == record.frames.keys() - {"mask"} and record.stands_for(row) else None


def stored_features(row: Row, preset: str) -> FeatureRow | None:
    """The radiomic features that a batch computed for a cohort's row, if its scans and mask are still the same."""
    record = _standing_record(row)
    # A model extracts a new patient's features after the usual preparation, so it must be trained on such features.
    if record is None or record.radiomics != preset or record.extra_preparation:
        return None
    return read_features_file(record.folder)


def read_features_file(case_folder: Path) -> FeatureRow | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return FeatureRow(**json.loads(features_file(case_folder).read_bytes())["row"])
    return None


def stored_inputs(row: Row) -> dict[str, float]:
    """The numbers that the default predictor read for a row in a batch, if its files and its age are the same."""
    record = _standing_record(row)
    if record is None or not record.inputs or record.inputs.get("age") != row.get("age"):
        return {}
    return {name: float("nan") if value is None else value for name, value in record.inputs.items()}
