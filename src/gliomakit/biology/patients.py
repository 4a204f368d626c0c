"""The scored patients: their groups, deep features, and the IDH, grade and age to adjust for.

The score is the column `dps` or `score`, and its groups are `dps_group` or else `group`. Without groups, the scores are
split at their median. A batch's `group` serves only for `dps` and `risk`. Of several studies of one patient, the first
counts, and so does the first `SAMPLE_ID` of cBioPortal's `data_clinical_sample.txt`.

IDH, grade, age and the methylation cluster may be in either table, and the clinical one wins. The cluster's heading is
`cluster`, `methylation cluster` or that of Ceccarelli's pan-glioma clusters. Options such as `--column` describe the
clinical table if there is one, and otherwise the scores.

Predicted markers, such as those of a batch's results.csv, are never adjusted for. Nor is the age, if it is the score,
or is known in under half as many patients as the other facts.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gliomakit.biology.options import Files, Options
from gliomakit.cohort import headings
from gliomakit.cohort.batch_folder import is_batch
from gliomakit.cohort.cells import read_cells
from gliomakit.cohort.numbers import readings
from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.patients import first_studies, patient_key, patient_keys
from gliomakit.cohort.read import Understood, understand
from gliomakit.cohort.spellings import is_unknown, words
from gliomakit.core.errors import GliomaError, about
from gliomakit.core.names import MARKERS
from gliomakit.evaluation import flow

FACTS = ("idh", "grade", "grade4", "age")
# What goes before a marker's name, in the column of its true results.
PATHOLOGY = "pathology_"
_NO_SCORE = "Lacks a score or a group"
_SCORES = ("dps", "score", "risk")
_GROUPS = {"low": 0.0, "high": 1.0, "0": 0.0, "1": 1.0, "0 0": 0.0, "1 0": 1.0}
_CLUSTERS = re.compile(r"((pan glioma )?(dna )?methylation )?cluster")


def read_patients(
    scores: Path, clinical: Path | None, options: Options, notes: list[str], excluded: dict[str, str] | None = None
) -> pd.DataFrame:
    """Indexed by id: `key`, `score`, `high`, and where known `idh`, `grade`, `age`, `cluster` and the deep features.

    `scores` is a table or a batch's folder. `excluded` gains the reason for each of its ids that is left out.
    """
    # Options that name headings and codes describe the table that holds the clinical facts.
    plain = ReadOptions(
        duplicates=options.reading.duplicates, decimal=options.reading.decimal, encoding=options.reading.encoding
    )
    table = (_read_batch if is_batch(scores) else _read)(scores, plain if clinical else options.reading, notes)
    with about(scores.name):
        patients = _scored(table, options, notes)
    if excluded is not None:
        unused = ~table["id"].isin(patients.index).to_numpy()
        steps = {flow.FAILED: unused & flow.failed_in_batch(table), flow.LATER_STUDY: unused & ~first_studies(table)}
        excluded |= dict(flow.exclusions(table, steps | {_NO_SCORE: unused}).to_numpy())
    facts = _facts(table, options).set_axis(table["id"]).loc[patients.index]
    if clinical:
        sheet = _read(clinical, options.reading, notes)
        sheet = sheet[first_studies(sheet)]
        keys = patient_keys(sheet).map(sample_key)
        if not patients["key"].isin(keys).any():
            raise GliomaError(f"{clinical.name}: none of its ids, such as {sheet['id'].iloc[0]!r}, has a score.")
        known = _facts(sheet, options).set_axis(keys)
        known = known[~known.index.duplicated()].reindex(patients["key"]).set_axis(patients.index)
        for name in known:
            facts[name] = known[name].fillna(facts[name]) if name in facts else known[name]
    if options.clusters and "cluster" not in facts:
        raise GliomaError(f"Neither the scores nor the clinical table has the column {options.clusters!r}.")
    facts = facts.dropna(axis=1, how="all")
    if "grade4" in facts:
        # The finer grade is used unless it would leave out patients whom grade4 keeps.
        coarse = facts.pop("grade4")
        if "grade" not in facts or facts["grade"].count() < coarse.count():
            facts["grade"] = coarse.map({0: "2-3", 1: "4"})
    if "age" in facts and facts["age"].equals(patients["score"]):
        del facts["age"]
    elif "age" in facts and facts["age"].count() < facts.count().max() / 2:
        notes.append(f"The age is known in only {facts.pop('age').count()} patients, and is not adjusted for.")
    return patients.join(facts)


def with_samples(patients: pd.DataFrame, files: Files, reading: ReadOptions) -> pd.DataFrame:
    """Add `sample_keys`, from the clinical table or from cBioPortal's table of samples beside an omics file."""
    beside = {path.with_name("data_clinical_sample.txt") for path in map(Path.absolute, files.given().values())}
    samples: dict[str, list[str]] = {}
    for path in sorted(path for path in (files.clinical, *beside) if path and path.is_file()):
        with about(path.name):
            cells = read_cells(path, reading, headings.header_score(reading.columns)).columns
        columns = {words(heading): column for heading, column in cells.items()}
        for patient, sample in zip(columns.get("patient id", ()), columns.get("sample id", ()), strict=False):
            samples.setdefault(sample_key(patient), []).append(sample_key(sample))
    return patients.assign(sample_keys=patients["key"].map(samples.get))


def sample_key(name: str) -> str:
    """Equal for a patient and for each of their samples. R writes a barcode's hyphens as points."""
    name = name.strip()
    return patient_key(name.replace(".", "-") if name.upper().startswith("TCGA") else name)


def by_group(patients: pd.DataFrame, ids: pd.Index) -> dict[str, pd.Index]:
    high = patients.loc[ids, "high"].to_numpy(bool)
    return {"low": ids[~high], "high": ids[high]}


def deep_features(patients: pd.DataFrame) -> list[str]:
    return [name for name in patients if re.fullmatch(r"deep_\d+", name)]


def _read_batch(batch: Path, reading: ReadOptions, notes: list[str]) -> pd.DataFrame:
    """With its clinical sheet, and with `risk` and `group` under the names that they have in results.csv."""
    understood = understand(batch, reading)
    notes += understood.remarks()
    names = {f"predicted_{name}": name for name in ("risk", "group")}
    table = understood.frame.drop(columns=list(names.values()), errors="ignore").rename(columns=names)
    return _with_pathology(table, MARKERS)


def _read(path: Path, reading: ReadOptions, notes: list[str]) -> pd.DataFrame:
    """Only the columns that matter here are interpreted, so that an ambiguous survival time stops nothing."""
    if path.is_dir():
        raise GliomaError(f"{path} is a folder that `glioma batch` did not write. Give a batch's folder, or a table.")
    with about(path.name):
        cells = read_cells(path, reading, headings.header_score(reading.columns)).columns
    # cBioPortal's table of samples has a row for each tumour of a patient, of which the first barcode counts.
    if {"PATIENT_ID", "SAMPLE_ID"} <= cells.keys() and not {"id", "patient"} & reading.columns.keys():
        reading = replace(reading, columns={"id": "SAMPLE_ID", "patient": "PATIENT_ID", **reading.columns})
    predicted = [name for name in ("idh", "grade4") if _is_predicted(name, cells) and name not in reading.columns]
    unread = [name for name in headings.COLUMNS if name not in ("id", "patient", "scan_date", *FACTS)] + predicted
    further = [name for name in MARKERS if name not in FACTS and not _is_predicted(name, cells)]

    def without(names: list[str]) -> Understood:
        return understand(path, replace(reading, columns={**dict.fromkeys(names, ""), **reading.columns}))

    try:
        understood = without([name for name in unread if name not in further])
    except GliomaError as error:
        understood = without(unread)
        notes.append(f"Only IDH and grade are compared, as another marker could not be read. {error}")
        further = []
    notes += [f"{path.name}: {remark}" for remark in understood.remarks()]
    # A column that was left unread, such as a volume, may still be named as the score.
    table = understood.frame.rename(columns={f"unused {name}": name for name in unread if name not in predicted})
    table = table.loc[:, ~table.columns.duplicated()]
    for name in predicted:
        calls, status = table.get(f"{name}_call"), table.get(f"{name}_status", table.get(f"unused {name}_status"))
        known = 0
        if calls is not None and status is not None:
            table[name] = calls.where(status == "known").map({MARKERS[name].altered: 1, MARKERS[name].unaltered: 0})
            known = table[name].count()
        said = f"is known in {known} rows, and only those are" if known else "is a prediction, and is not"
        notes.append(f"{path.name}: {name} {said} adjusted for.")
    return _with_pathology(table, ["idh", "grade4", *further])


def _with_pathology(table: pd.DataFrame, markers: Iterable[str]) -> pd.DataFrame:
    """The columns of these `markers` hold true results. Another marker's may hold predictions, or unread text."""
    return table.assign(**{PATHOLOGY + name: table[name] for name in markers if name in table})


def _is_predicted(name: str, cells: dict[str, list[str]]) -> bool:
    column = next((column for heading, column in cells.items() if heading.casefold() == name), [])
    return f"{name}_call" in cells or any(0 < value < 1 for cell in column for value in readings(cell).values())


def _heading(table: pd.DataFrame, *names: str) -> str | None:
    """The first of `names` that heads a column with any value."""
    filled = [heading for heading in table if table[heading].notna().any()]
    return next((heading for name in names for heading in filled if words(heading) == words(name)), None)


def _numbers(table: pd.DataFrame, heading: str) -> pd.Series:
    numbers = pd.to_numeric(table[heading], errors="coerce")
    bad = [text for text in table[heading][numbers.isna()].dropna() if not is_unknown(text)]
    if bad:
        shown = next((text for text in bad if not readings(text)), bad[0])
        raise GliomaError(f"Column {heading!r} holds {shown!r}, which is not a number.")
    return numbers.astype(float).replace([np.inf, -np.inf], np.nan)


def _scored(table: pd.DataFrame, options: Options, notes: list[str]) -> pd.DataFrame:
    heading = _heading(table, *([options.score] if options.score else ["dps", "score"]))
    if heading is None:
        raise GliomaError(
            f"No column {options.score or 'dps'!r} holds scores. Name the column with --score, such as --score risk."
        )
    patients = pd.DataFrame({"key": patient_keys(table).map(sample_key), "score": _numbers(table, heading)})
    for name in table:
        if re.fullmatch(r"deep \d+", words(name)) and name != heading:
            patients[words(name).replace(" ", "_")] = _numbers(table, name)
    # A plain `group` is that of the table's own score, and not of a volume or a probability named by --score.
    own = words(heading) in _SCORES or not _heading(table, *_SCORES)
    named = [f"{heading}_group", *(("group", "risk_group") if own else ())]
    groups = None if options.cut is not None else _heading(table, *named)
    if groups:
        patients["high"] = table[groups].map(lambda cell: _group(cell, groups)).astype(float)
    complete = patients[["score", "high"] if groups else ["score"]].notna().all(axis=1)
    first = pd.Series(first_studies(table), table.index)
    for left_out, why in ((~first, "are later studies of a patient"), (first & ~complete, "lack a score or a group")):
        if left_out.any():
            notes.append(f"Left out {left_out.sum()} rows of the scores that {why}.")
    patients = patients.set_axis(table["id"])[(first & complete).to_numpy()]
    patients = patients[~patients["key"].duplicated()].sort_index()
    if groups:
        patients["high"] = patients["high"] == 1
        notes.append(f"The score is column {heading!r}, and the groups are column {groups!r}.")
        score, high = patients["score"], patients["high"]
        if score[high].mean() < score[~high].mean():
            raise GliomaError(
                f"The high group of {groups!r} has the lower scores under {heading!r}. "
                "Correct the table, or split by the score with --cut."
            )
    else:
        cut = patients["score"].median() if options.cut is None else options.cut
        patients["high"] = patients["score"] > cut
        origin = ", their median, as the table has no groups of it" if options.cut is None else ""
        notes.append(f"The high group has values of {heading!r} above {cut:.4g}{origin}.")
    if patients["high"].nunique() < 2:
        raise GliomaError("The patients do not fall into both a low and a high group. Split them with --cut.")
    return patients


def _group(cell: object, heading: str) -> float:
    if pd.isna(cell) is True or is_unknown(str(cell)):
        return np.nan
    said = " ".join(word for word in words(str(cell)).split() if word not in ("risk", "dps", "group"))
    if said not in _GROUPS:
        raise GliomaError(f"Column {heading!r} holds {cell!r}. A group is low or high; or split the scores with --cut.")
    return _GROUPS[said]


def _facts(table: pd.DataFrame, options: Options) -> pd.DataFrame:
    facts = table[[name for name in (*FACTS, *(PATHOLOGY + marker for marker in MARKERS)) if name in table]].astype(
        float
    )
    named = [options.clusters] if options.clusters else [name for name in table if _CLUSTERS.fullmatch(words(name))]
    if heading := _heading(table, *named):
        names = table[heading].map(lambda cell: str(cell).removesuffix(".0"), na_action="ignore")
        facts["cluster"] = names.where(~names.fillna("").map(is_unknown)).astype(object)
    return facts
