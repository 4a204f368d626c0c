"""The folder that an evaluation writes. It replaces the files of an earlier evaluation, and nobody else's."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from gliomakit.cohort.write import write_rows, write_table
from gliomakit.core.errors import GliomaError
from gliomakit.core.files import METRICS, REPORT, RESULT, require_ours, write_json, write_text
from gliomakit.evaluation.files import csv_tables
from gliomakit.evaluation.records import Metrics
from gliomakit.evaluation.references import METHODS, Methods
from gliomakit.evaluation.wording import Section
from gliomakit.models.folder import CARD

FIGURES, TABLES, PATIENTS = "figures", "tables", "patients.csv"
_OWN_FILE = re.compile(rf"{FIGURES}/\w+\.svg|{TABLES}/\w+\.csv|{PATIENTS}|{METHODS}")


def check_folder(out: Path, title: str = "Evaluation of ", key: str = "not_evaluated") -> None:
    """Asked before the work, which may take minutes. An earlier run is known by its `title` and a metric's `key`."""
    if out.exists() and not out.is_dir():
        raise GliomaError(f"{out} is a file. --out names a folder for metrics.json and report.html.")
    if (out / RESULT).exists():
        raise GliomaError(f"{out} holds a patient's results, whose report would be replaced. Choose another folder.")
    if (out / CARD).exists():
        raise GliomaError(f"{out} is a model's folder, which holds nothing else. Choose another.")
    for folder in (out / FIGURES, out / TABLES):
        if folder.exists() and not folder.is_dir():
            raise GliomaError(f"{folder} is a file, where a folder belongs. Choose another --out.")
    require_ours(out / REPORT, f"<title>{title}")
    require_ours(out / METRICS, f'"{key}"')
    _refuse_others(out, [PATIENTS, METHODS])


def write_folder(
    out: Path,
    metrics: Metrics,
    page: str,
    sections: Sequence[Section],
    patients: pd.DataFrame | None,
    methods: Methods,
    further: Mapping[str, pd.DataFrame] | None = None,
) -> None:
    """`metrics` gains the lists of the files. `further` tables, by their stems, are too long for the report."""
    plots = {f"{FIGURES}/{plot.stem}.svg": plot.svg for section in sections for plot in section.plots}
    tables = {f"{TABLES}/{stem}.csv": rows for stem, rows in csv_tables(sections).items()}
    frames = {f"{TABLES}/{stem}.csv": frame for stem, frame in (further or {}).items()}
    metrics["figures"], metrics["tables"] = list(plots), [*tables, *frames]
    metrics["files"] = [METHODS] if patients is None else [METHODS, PATIENTS]
    written = [*plots, *tables, *frames, *metrics["files"]]
    _refuse_others(out, written)
    for file in _earlier_files(out) - set(written):
        (out / file).unlink(missing_ok=True)
    # First, so that the next run knows the files of one that was cut short.
    write_json(out / METRICS, metrics)
    write_text(out / REPORT, page)
    write_text(out / METHODS, methods.markdown)
    for file, drawing in plots.items():
        write_text(out / file, drawing)
    for file, rows in tables.items():
        write_rows(rows, out / file)
    for file, frame in frames.items():
        write_table(frame, out / file)
    if patients is not None:
        write_table(patients, out / PATIENTS)


def _refuse_others(out: Path, files: Sequence[str]) -> None:
    earlier = _earlier_files(out)
    if foreign := [file for file in files if file not in earlier and (out / file).exists()]:
        raise GliomaError(
            f"{out / foreign[0]} was not written by this command, and is not overwritten. Choose another --out."
        )


def _earlier_files(out: Path) -> set[str]:
    with suppress(OSError, TypeError, ValueError, AttributeError):
        earlier = json.loads((out / METRICS).read_bytes())
        listed = [file for key in ("figures", "tables", "files") for file in earlier.get(key, ())]
        return set(filter(_OWN_FILE.fullmatch, listed))
    return set()
