"""Joining two sources of patients by id, where each may spell an id in its own way."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from gliomakit.cohort.headings import PATHS, namesakes
from gliomakit.cohort.ids import id_key
from gliomakit.cohort.patients import first_studies, patient_key
from gliomakit.core.errors import GliomaError, about

ONLY_SCANS, ONLY_SHEET = "only scans", "only sheet"
REPORT_COLUMNS = ["id", "sheet_id", "match"]


@dataclass(frozen=True)
class Joined:
    """`report` has a row for each id of either source: `id`, `sheet_id`, and how they `match`."""

    frame: pd.DataFrame
    report: pd.DataFrame
    notes: list[str]


def listed(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def match_ids(cohort: pd.DataFrame, other: pd.DataFrame, *, every_visit: bool = False) -> list[int | None]:
    """For each of the cohort's rows, the position of its row in the `other` table.

    Ids may differ in case, punctuation and leading zeros, unless that would confuse two ids of one table. A public id
    also matches itself with a visit or sample added, as a TCGA barcode does. It never matches another visit.
    A row that names just a patient goes to that patient's first study, or to `every_visit`.

    >>> scans = pd.DataFrame({"id": ["UCSF-PDGM-0004", "p7", "08", "008"]})
    >>> match_ids(scans, pd.DataFrame({"id": ["8", "P_007", "UCSF-PDGM-004"]}))
    [2, 1, None, None]
    """
    ours, theirs = ([str(name) for name in table["id"]] for table in (cohort, other))
    exact = {id_key(name): row for row, name in enumerate(theirs)}
    by_parts, by_patient = defaultdict(list), defaultdict(list)
    for row, name in enumerate(theirs):
        by_parts[_parts(name)].append(row)
        by_patient[patient_key(name)].append(row)
    our_spellings = Counter(map(_parts, ours))
    patients = cohort["patient"] if "patient" in cohort else [None] * len(ours)

    def find(name: str, patient: object, takes_patient_row: bool) -> int | None:
        if id_key(name) in exact:
            return exact[id_key(name)]
        parts = _parts(name)
        if alike := by_parts.get(parts):
            is_clear = parts and len(alike) == 1 and our_spellings[parts] == 1
            return alike[0] if is_clear else None
        related = {row: _parts(theirs[row]) for row in by_patient.get(patient_key(name), ())}
        rows = [row for row, longer in related.items() if longer[: len(parts)] == parts]
        if takes_patient_row:
            rows += [row for row, shorter in related.items() if parts[: len(shorter)] == shorter]
            if not rows and isinstance(patient, str):
                return exact.get(id_key(patient), _only(by_parts.get(_parts(patient), [])))
        return rows[first_studies(other.iloc[rows]).argmax()] if rows else None

    return [find(*study) for study in zip(ours, patients, first_studies(cohort) | every_visit, strict=True)]


def _only(rows: list[int]) -> int | None:
    return rows[0] if len(rows) == 1 else None


def _parts(name: str) -> tuple[str, ...]:
    """An id's runs of letters and of digits, without leading zeros, and without the prefix that BIDS adds."""
    runs = re.findall(r"\d+|[^\W\d_]+", id_key(name).removeprefix("sub-"))
    return tuple(run.lstrip("0") or "0" for run in runs)


def require_a_match(rows: Sequence[int | None], cohort: pd.DataFrame, other: pd.DataFrame, advice: str) -> None:
    if all(row is None for row in rows):
        raise GliomaError(
            f"None of its ids is in the cohort. Its ids begin {listed(list(other['id'][:3]))}, and the cohort's "
            f"{listed(list(cohort['id'][:3]))}. {advice}"
        )


def join_sheets(cohort: pd.DataFrame, sheets: Sequence[tuple[str, pd.DataFrame]]) -> Joined:
    """The cohort's studies with the columns of each named sheet. Of two values for one cell, the later is taken."""
    cohort, notes = cohort.reset_index(drop=True), list[str]()
    matched, unmatched = pd.Series(None, cohort.index, object), list[str]()
    for title, sheet in sheets:
        rows = match_ids(cohort, sheet, every_visit=True)
        with about(title):
            require_a_match(rows, cohort, sheet, "If another column holds the scans' names, give --column id=NAME.")
        # The cohort says where the files are.
        files = [name for name in (*PATHS, "labels") if name in sheet and name not in namesakes(sheet)]
        facts = sheet.drop(columns=files).reset_index(drop=True).reindex([-1 if row is None else row for row in rows])
        facts = facts.set_axis(cohort.index)
        sheet_ids = facts.pop("id")
        matched = matched.where(matched.notna(), sheet_ids)
        unmatched += list(sheet["id"][~sheet["id"].isin(sheet_ids)])
        cohort = _with_facts(cohort, facts, title, notes)
    report = _report(cohort["id"], matched, list(dict.fromkeys(unmatched)))
    return Joined(cohort, report, _describe(report) + notes)


def _with_facts(cohort: pd.DataFrame, facts: pd.DataFrame, title: str, notes: list[str]) -> pd.DataFrame:
    columns = dict(cohort.items())
    for name, values in facts.items():
        if name in cohort:
            both = values.notna() & cohort[name].notna()
            if differing := list(cohort["id"][both][values[both].astype(object) != cohort[name][both].astype(object)]):
                notes.append(f"{title} replaces another value of {name} for: {listed(differing)}.")
            values = values.astype(object).where(values.notna(), cohort[name]).infer_objects()
        columns[name] = values
    frame = pd.DataFrame(columns)
    if "grade" in frame and "grade4" in facts:
        # An earlier grade may contradict the sheet's `grade4`.
        frame["grade"] = frame["grade"].where(
            facts["grade4"].isna() | ((frame["grade"] == 4) == (facts["grade4"] == 1))
        )
    return frame


def _report(ids: pd.Series, sheet_ids: pd.Series, unmatched: list[str]) -> pd.DataFrame:
    rows = [
        (ours, None, ONLY_SCANS) if pd.isna(theirs) else (ours, theirs, "same id" if ours == theirs else "similar id")
        for ours, theirs in zip(ids, sheet_ids, strict=True)
    ]
    return pd.DataFrame(rows + [(None, theirs, ONLY_SHEET) for theirs in unmatched], columns=REPORT_COLUMNS)


def _describe(report: pd.DataFrame) -> list[str]:
    studies, both = report["id"].count(), report.dropna()
    notes = [f"{len(both)} of the {studies} studies have a row of clinical data."]
    if len(similar := both[both["id"] != both["sheet_id"]]):
        pairs = [f"{ours} = {theirs}" for ours, theirs in zip(similar["id"], similar["sheet_id"], strict=True)]
        notes.append(f"Matched by a similar id: {listed(pairs, 3)}.")
    if only_scans := list(report["id"][report["match"] == ONLY_SCANS]):
        notes.append(f"Scans without a row in the sheet ({len(only_scans)}): {listed(only_scans)}.")
    if only_sheet := list(report["sheet_id"][report["match"] == ONLY_SHEET]):
        notes.append(f"Rows of the sheet without scans ({len(only_sheet)}): {listed(only_sheet)}.")
    return notes
