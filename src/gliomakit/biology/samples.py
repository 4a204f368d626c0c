"""Which sample stands for each scored patient: within one file, or among the files of a GDC download.

A sample matches a patient by id, and a TCGA barcode by its first three parts, with hyphens or points. The primary
tumour (`-01`) is taken, or else another tumour (`-02` to `-09`). Normal tissue is never used.

A sample with a name of its own needs a GDC sample sheet, or a table with `SAMPLE_ID` and `PATIENT_ID`. That is the
clinical table, or cBioPortal's `data_clinical_sample.txt` beside the omics file.

Of a GDC download, each analysis takes its own data type: STAR's unstranded or HTSeq's counts, masked somatic mutations,
copy-number segments (the masked ones, if both are there), methylation beta values, or protein expression.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gliomakit.biology.patients import sample_key
from gliomakit.biology.tables import open_table
from gliomakit.core.errors import GliomaError

PRIMARY, OTHER_TUMOUR, NORMAL = 0, 1, 2
# What became of a sample, as matched_samples.csv says it.
USED, NOT_PRIMARY = "used", "used, not primary"
DROPPED = FURTHER, NOT_TUMOUR, NO_SCORE, NO_VALUES = "further sample", "not tumour", "no score", "no values"
_SAMPLE_TYPE = re.compile(r"TCGA[-._]\w\w[-._]\w{4}[-._](\d\d)", re.IGNORECASE)


@dataclass(frozen=True)
class Sample:
    name: str
    key: str
    kind: int

    @classmethod
    def named(cls, name: str) -> "Sample":
        """In a TCGA barcode, type 01 is the primary tumour, up to 09 another tumour, and the rest normal or control."""
        code = int(found[1]) if (found := _SAMPLE_TYPE.match(name.strip())) else 1
        return cls(name, sample_key(name), PRIMARY if code == 1 else OTHER_TUMOUR if code < 10 else NORMAL)


@dataclass(frozen=True)
class Matching:
    """`chosen` gives each patient's place among the file's samples. `table` gives the fate of every sample."""

    chosen: dict[str, int]
    table: pd.DataFrame

    def without(self, empty: Sequence[str]) -> "Matching":
        """Less these patients, whose chosen samples turned out to hold nothing."""
        dropped = self.table["id"].isin(empty) & self.table["outcome"].isin([USED, NOT_PRIMARY])
        return Matching(
            {patient: place for patient, place in self.chosen.items() if patient not in empty},
            self.table.assign(outcome=self.table["outcome"].mask(dropped, NO_VALUES)),
        )


def patient_ids(patients: pd.DataFrame) -> dict[str, str]:
    """The id behind each key. A sample may be named after the study or its patient, or be listed as the patient's."""
    ids = {key: name for name, keys in patients.get("sample_keys", pd.Series()).dropna().items() for key in keys}
    ids |= {sample_key(name): name for name in patients.index}
    return ids | dict(zip(patients["key"], patients.index, strict=True))


def match(samples: Sequence[Sample], patients: pd.DataFrame) -> Matching:
    """A patient's primary tumour comes first, and among equals the first name, whatever the order in the file."""
    ids = patient_ids(patients)
    chosen: dict[str, int] = {}
    rows = []
    for place, sample in sorted(enumerate(samples), key=lambda item: (item[1].kind, item[1].name)):
        if "\ufffd" in sample.name:
            raise GliomaError(f"The sample name {sample.name!r} is not UTF-8 text. Save the file as UTF-8.")
        patient = ids.get(sample.key)
        if sample.kind == NORMAL:
            outcome = NOT_TUMOUR
        elif patient is None:
            outcome = NO_SCORE
        elif chosen.setdefault(patient, place) != place:
            outcome = FURTHER
        else:
            outcome = USED if sample.kind == PRIMARY else NOT_PRIMARY
        rows.append((sample.name, patient, outcome))
    return Matching(dict(sorted(chosen.items())), pd.DataFrame(rows, columns=["sample", "id", "outcome"]))


def is_gdc_download(path: Path) -> bool:
    return path.is_dir() or {"File Name", "Sample ID", "Data Type"} <= set(open_table(path).headings)


def gdc_files(path: Path, data_type: str, patients: pd.DataFrame) -> tuple[Matching, dict[str, Path]]:
    """Each patient's file of this data type. `path` is the sheet, or its folder; the files lie anywhere below."""
    if path.is_dir():
        sheets = sorted(path.glob("*sample_sheet*"))
        if len(sheets) != 1:
            raise GliomaError(f"The folder holds {len(sheets)} GDC sample sheets. Give one sheet, or a table.")
        path = sheets[0]
    table = open_table(path)
    for heading in ("File Name", "Data Type", "Case ID", "Sample ID"):
        table.require(heading.lower(), heading)
    sheet = table.read(range(len(table.headings))).set_axis(table.headings, axis=1)
    rows = sheet[sheet["Data Type"].str.contains(data_type, regex=False)].sort_values("File Name")
    if rows.empty:
        raise GliomaError(f"The sample sheet lists no file of the type {data_type!r}.")
    # Segments and mutations come with germline variation and, masked, without it.
    best = min(rows["Data Type"], key=lambda kind: (not kind.startswith("Masked"), kind != data_type, kind))
    rows = rows[rows["Data Type"] == best]
    # Older downloads hold FPKM files beside the counts, under the same data type.
    if (counts := rows["File Name"].str.contains("counts")).any():
        rows = rows[counts]
    matching = match([_gdc_sample(row) for row in rows.to_dict("records")], patients)
    found = {file.name: file for file in path.parent.rglob("*") if file.is_file()}
    names = {patient: rows["File Name"].iloc[place] for patient, place in matching.chosen.items()}
    if absent := [name for name in names.values() if name not in found]:
        raise GliomaError(f"{len(absent)} files of the sample sheet are not below its folder, such as {absent[0]}.")
    return matching, {patient: found[name] for patient, name in names.items()}


def _gdc_sample(row: dict[str, str]) -> Sample:
    """A file made from a tumour and its normal lists both, in either order."""
    names, case = re.split(r",\s*", row["Sample ID"]), row["Case ID"].split(",")[0]
    if case.startswith("TCGA"):
        return min(map(Sample.named, names), key=lambda sample: sample.kind)
    said = " ".join(row.get(heading, "") for heading in ("Sample Type", "Tissue Type", "Tumor Descriptor")).lower()
    kind = PRIMARY if "primary" in said else OTHER_TUMOUR if re.search("tumor|recurr|metast", said) else NORMAL
    return Sample(row["Sample ID"], sample_key(case), kind)
