"""Measurements of many features, as one row a feature and one column a scored patient.

In the file, samples may be the columns or the rows. Annotation columns and totals are ignored.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gliomakit.biology.samples import Matching, Sample, gdc_files, is_gdc_download, match, patient_ids
from gliomakit.biology.tables import MISSING, Table, open_table
from gliomakit.cohort.numbers import readings
from gliomakit.cohort.spellings import words
from gliomakit.core.errors import GliomaError, about
from gliomakit.core.progress import Progress, silent

MAX_VALUES = 1_000_000_000
# How many columns are searched for samples, where the headings name none.
_MOST_TEXTS = 5
SYMBOL = r"hugo symbol|gene ?symbols?|(external )?gene ?name|(hgnc )?symbol"
# Rows without a name, totals, and the read counters' own summaries.
_NO_FEATURE = r"|__\w+|Total|TOTAL|N_(unmapped|multimapping|noFeature|ambiguous)"
# Columns that describe a row, whether it is a feature or a sample.
_ANNOTATION = re.compile(
    rf"{SYMBOL}|(entrez|ensembl)?( ?gene)?( ?id)?|gene (type|title)|name|description|transcript id|chr(om(osome)?)?"
    r"|start|end|strand|length|genomic coordinate|cytoband|(cancer|sample) type|set ?id|batch"
    r"|site|age|sex|unnamed \d+|index"
)


@dataclass(frozen=True)
class Assay:
    """`label` finds the heading of the features' names. `value` is the column of a GDC file of `data_type`."""

    label: str
    data_type: str
    value: str
    # For a GDC file that has none, as those of methylation and HTSeq's counts do.
    headings: tuple[str, ...] = ()
    # Single precision halves the memory of the one assay that needs much.
    kind: str = "float64"
    # Whether z-scores can be told only from all of the file's samples, which must then be read.
    centred: bool = False


RNA = Assay(SYMBOL, "Gene Expression Quantification", "unstranded", ("symbol", "unstranded"))
METHYLATION = Assay(r"probe( id)?|entity stable id", "Methylation Beta Value", "beta", ("probe", "beta"), "float32")
PROTEIN = Assay("peptide target", "Protein Expression Quantification", "protein expression", centred=True)


@dataclass(frozen=True)
class Measured:
    values: pd.DataFrame
    matching: Matching


def read_matrix(path: Path, assay: Assay, patients: pd.DataFrame, progress: Progress = silent) -> Measured:
    """A sample without a single value, such as a failed array, is dropped."""
    found = (_read_download if is_gdc_download(path) else _read_table)(path, assay, patients, progress)
    if (no_features := found.values.index.astype(str).str.fullmatch(_NO_FEATURE)).any():
        found = Measured(found.values[~no_features], found.matching)
    if found.values.empty:
        return found
    empty = list(found.values.columns[np.isnan(np.fmax.reduce(found.values.to_numpy(), axis=0))])
    if len(empty) == found.values.shape[1]:
        raise GliomaError("The table holds no numbers for the scored patients.")
    return Measured(found.values.drop(columns=empty), found.matching.without(empty)) if empty else found


def _refuse_z_scores(values: pd.DataFrame) -> None:
    standard = (values.mean(axis=1).abs() < 0.05) & ((values.std(axis=1) - 1).abs() < 0.05)
    if standard.sum() >= max(5, 0.8 * (values.count(axis=1) > 1).sum()):
        raise GliomaError(
            "These are z-scores, which have lost the scale that a fold change needs. Give log2 levels, such as "
            "cBioPortal's data_rppa.txt."
        )


def _read_table(path: Path, assay: Assay, patients: pd.DataFrame, progress: Progress) -> Measured:
    table = open_table(path)
    ids = patient_ids(patients)

    def names_samples(cells: Sequence[str]) -> bool:
        return any(cell.upper().startswith("TCGA") or Sample.named(cell).key in ids for cell in cells)

    texts = [place for place in range(len(table.headings)) if not _holds_numbers(table, place)]
    named = [place for place, heading in enumerate(table.headings) if names_samples([heading])]
    # Where no heading names a sample, the samples may be the rows.
    searched = [] if named else [*texts, 0][:_MOST_TEXTS]
    for place in searched:
        if names_samples(list(table.read([place])[place])):
            rows = read_numbers(table, place, number_columns(table, place), assay.kind)
            if assay.centred:
                _refuse_z_scores(rows.T)
            matching = match([Sample.named(name) for name in rows.index], patients)
            return Measured(rows.iloc[list(matching.chosen.values())].set_axis(list(matching.chosen)).T, matching)
    label = table.find(assay.label)
    if label is None:
        label = next((place for place in texts if place not in named), 0)
    if label in named:
        raise GliomaError("The first column is a sample, and no column names the rows.")
    places = sorted({*number_columns(table, label), *named})
    if assay.centred:
        _refuse_z_scores(read_numbers(table, label, places))
    matching = match([Sample.named(table.headings[place]) for place in places], patients)
    values = read_numbers(table, label, [places[place] for place in matching.chosen.values()], assay.kind, progress)
    values.columns = pd.Index(list(matching.chosen), dtype=object)
    return Measured(values, matching)


def _holds_numbers(table: Table, place: int) -> bool:
    cells = [row[place] for row in table.head if row[place:] and row[place] not in MISSING]
    return not cells or any(map(readings, cells))


def number_columns(table: Table, label: int) -> list[int]:
    """The columns that are neither annotations by their heading nor text throughout the first rows."""
    return [
        place
        for place, heading in enumerate(table.headings)
        if place != label and not _ANNOTATION.fullmatch(words(heading)) and _holds_numbers(table, place)
    ]


def read_numbers(
    table: Table, label: int, places: Sequence[int], kind: str = "float64", progress: Progress = silent
) -> pd.DataFrame:
    """The columns at `places`, indexed by the column at `label`."""
    names: list[str] = []
    # This grows in place, where joining arrays would hold every value twice.
    stored = bytearray()
    for done, block in enumerate(table.blocks([label], places, kind) if places else (), 1):
        names += block[label].tolist()
        _limit(len(names) * len(places))
        stored += block[list(places)].to_numpy(kind).tobytes()
        # The length of a packed file is not known, so the bar only nears its end.
        progress(f"Reading {table.path.name}", done / (done + 8))
    if places and not names:
        raise GliomaError("The table has headings but no rows.")
    values = np.frombuffer(stored, kind).reshape(len(names), len(places))
    return pd.DataFrame(values, pd.Index(names, dtype=object), [table.headings[at] for at in places], copy=False)


def _limit(count: int) -> None:
    if count > MAX_VALUES:
        raise GliomaError(f"The scored patients have more than {MAX_VALUES:,} values, which is the limit.")


def _read_download(path: Path, assay: Assay, patients: pd.DataFrame, progress: Progress) -> Measured:
    matching, files = gdc_files(path, assay.data_type, patients)
    columns: dict[str, pd.Series] = {}
    # Files of one platform share their index, which saves both memory and aligning.
    shared = pd.Index([])
    for patient, file in files.items():
        progress(f"Reading {path.name}", len(columns) / len(files))
        with about(file.name):
            table = open_table(file, assay.headings)
            label, value = table.require(assay.label, "of names"), table.require(assay.value, repr(assay.value))
            column = read_numbers(table, label, [value], assay.kind).iloc[:, 0]
        if not column.index.equals(shared):
            shared = column.index
        columns[patient] = column.set_axis(shared)
        _limit(len(shared) * len(files))
    if any(not column.index.equals(shared) for column in columns.values()):
        columns = {patient: column.groupby(level=0).sum(min_count=1) for patient, column in columns.items()}
    return Measured(pd.DataFrame(columns, dtype=assay.kind), matching)
