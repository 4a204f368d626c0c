"""What the publishers of well-known sheets state about them outside the sheet."""

import re
from dataclasses import replace

from gliomakit.cohort.cells import Cells
from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.spellings import is_unknown, words

_UPENN_RESECTION = "GTR_over90percent"


def apply_conventions(cells: Cells, options: ReadOptions, notes: list[str]) -> ReadOptions:
    """Recognise a sheet by its headings, adjust `cells`, and return `options` with its defaults filled in."""
    for signature, convention in (
        ({"OS", "1-dead 0-alive", "WHO CNS Grade", "Age at MRI"}, _ucsf),
        ({"Survival_from_surgery_days_UPDATED", "Survival_Status", "Survival_Censor"}, _upenn),
        ({"Study ID", "Patient ID", "Sample ID"}, _cbioportal),
    ):
        if all(_heading(cells, title) for title in signature):
            return convention(cells, options, notes)
    return options


def _heading(cells: Cells, title: str) -> str:
    """The sheet's spelling of a published heading, whose case and punctuation an editor may have changed, or ""."""
    wanted = words(title)
    return title if title in cells.columns else next((name for name in cells.columns if words(name) == wanted), "")


def _column(cells: Cells, title: str) -> list[str]:
    return cells.columns.get(_heading(cells, title), [])


def _ucsf(cells: Cells, options: ReadOptions, notes: list[str]) -> ReadOptions:
    if "os_days" in options.units or "os_days" in options.columns:
        return options
    notes.append("This is UCSF-PDGM's sheet, whose glossary gives OS in days.")
    return replace(options, units={**options.units, "os_days": "days"})


def _upenn(cells: Cells, options: ReadOptions, notes: list[str]) -> ReadOptions:
    if "os_days" not in options.columns:
        times = _column(cells, "Survival_from_surgery_days_UPDATED")
        for index, last_seen in enumerate(_column(cells, "Survival_Censor")):
            if is_unknown(times[index]):
                times[index] = last_seen
        notes.append(
            "This is UPENN-GBM's sheet. Patients without a date of death, including those who died on an "
            "uncertain date, are censored at Survival_Censor."
        )
    resected = _column(cells, _UPENN_RESECTION)
    if resected and "resection" not in options.columns:
        resected[:] = [{"Y": "GTR", "N": "STR"}.get(cell, cell) for cell in resected]
        options = replace(options, columns={**options.columns, "resection": _heading(cells, _UPENN_RESECTION)})
        notes.append(f"{_UPENN_RESECTION} is read as the resection: Y as gross total, and N as subtotal.")
    events = {"Deceased - uncertain date of death": "censored", **options.values.get("os_event", {})}
    return replace(options, values={**options.values, "os_event": events})


def _cbioportal(cells: Cells, options: ReadOptions, notes: list[str]) -> ReadOptions:
    """One row a sample. A recurrence repeats its patient, and is not the untreated tumour."""
    if "id" not in options.columns and _heading(cells, "Sample Type"):
        samples = list(zip(_column(cells, "Patient ID"), _column(cells, "Sample Type"), strict=True))
        with_primary = {patient for patient, kind in samples if kind == "Primary"}
        wanted = [kind == "Primary" or patient not in with_primary for patient, kind in samples]
        if not all(wanted):
            cells.keep(wanted)
            notes.append(
                f"Left out {wanted.count(False)} later samples of patients who have a primary one. "
                'To keep them, give --column "id=Sample ID".'
            )
    for heading in ("Overall Survival (Months)", "Progress Free Survival (Months)"):
        times = _column(cells, heading)
        for index in [index for index, time in enumerate(times) if re.match(r"-\d", time)]:
            notes.append(f"Row {cells.rows[index]}: {heading!r} is {times[index]}, before diagnosis, so it is unknown.")
            times[index] = ""
    columns = dict(options.columns)
    if any("IDH" in cell for cell in _column(cells, "Subtype")):
        columns = dict.fromkeys(("idh", "codel_1p19q"), _heading(cells, "Subtype")) | columns
    return replace(options, columns=columns)
