"""A download from the GDC portal: one file a sample, and a sample sheet that says whose each is."""

import re
from pathlib import Path

import pandas as pd

from gliomakit.biology.delimited import open_table
from gliomakit.biology.patients import sample_key
from gliomakit.biology.samples import NORMAL, OTHER_TUMOUR, PRIMARY, Matching, Sample, match
from gliomakit.core.errors import GliomaError


def is_download(path: Path) -> bool:
    return path.is_dir() or {"File Name", "Sample ID", "Data Type"} <= set(open_table(path).headings)


def download(path: Path, data_type: str, patients: pd.DataFrame) -> tuple[Matching, dict[str, Path]]:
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
    matching = match([_sample(row) for row in rows.to_dict("records")], patients)
    found = {file.name: file for file in path.parent.rglob("*") if file.is_file()}
    names = {patient: rows["File Name"].iloc[place] for patient, place in matching.chosen.items()}
    if absent := [name for name in names.values() if name not in found]:
        raise GliomaError(f"{len(absent)} files of the sample sheet are not below its folder, such as {absent[0]}.")
    return matching, {patient: found[name] for patient, name in names.items()}


def _sample(row: dict[str, str]) -> Sample:
    """A file made from a tumour and its normal lists both, in either order."""
    names, case = re.split(r",\s*", row["Sample ID"]), row["Case ID"].split(",")[0]
    if case.startswith("TCGA"):
        return min(map(Sample.named, names), key=lambda sample: sample.kind)
    said = " ".join(row.get(heading, "") for heading in ("Sample Type", "Tissue Type", "Tumor Descriptor")).lower()
    kind = PRIMARY if "primary" in said else OTHER_TUMOUR if re.search("tumor|recurr|metast", said) else NORMAL
    return Sample(row["Sample ID"], sample_key(case), kind)
