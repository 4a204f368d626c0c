"""Counts the markers of TCGA's gliomas. `python -m gliomakit.genotype.tcga DATA` rewrites `tcga_counts.json`."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gliomakit.cohort.spellings import parse_marker
from gliomakit.core.files import write_text
from gliomakit.genotype.rates import COUNTS, PARENTS

_CECCARELLI = {
    "idh": "IDH.status",
    "grade4": "Grade",
    "codel_1p19q": "X1p.19q.codeletion",
    "tert": "TERT.promoter.status",
    "mgmt": "MGMT.promoter.status",
    "atrx": "ATRX.status",
    "chr7_10": "Chr.7.gain.Chr.10.loss",
}
_CHANGES_THE_PROTEIN = r"Missense|Nonsense|Nonstop|Frame_Shift|In_Frame|Splice_Site|Translation_Start"


def count(data: Path) -> dict[str, dict[str, Any]]:
    """For each marker, the patients altered and tested in each combination of its parents, counting in binary."""
    patients, counts = _patients(data), {}
    for marker, parents in PARENTS.items():
        tested = patients[[*parents, marker]].dropna().astype(int)
        cells = tested[list(parents)].to_numpy(int) @ 2 ** np.arange(len(parents))[::-1]
        counts[marker] = {
            "given": list(parents),
            "altered": np.bincount(cells[tested[marker] == 1], minlength=2 ** len(parents)).tolist(),
            "tested": np.bincount(cells, minlength=2 ** len(parents)).tolist(),
        }
    return counts


def copy_number_markers(egfr: pd.Series, cdkn2a: pd.Series, cdkn2b: pd.Series) -> pd.DataFrame:
    """From GISTIC calls, in which 2 is an amplification and -2 a homozygous deletion."""
    egfr, cdkn2a, cdkn2b = (pd.to_numeric(calls, errors="coerce") for calls in (egfr, cdkn2a, cdkn2b))
    deleted = (cdkn2a == -2) | (cdkn2b == -2)
    return pd.DataFrame(
        {"egfr": (egfr == 2).astype(float).where(egfr.notna()), "cdkn2ab": deleted.astype(float).where(cdkn2a.notna())}
    )


def ceccarelli_markers(data: Path) -> pd.DataFrame:
    """A row a patient of Ceccarelli et al. (2016)."""
    sheet = pd.read_csv(data / "clinical/ceccarelli2016.csv", index_col="patient", dtype=str, keep_default_na=False)
    found = {marker: [parse_marker(marker, text) for text in sheet[heading]] for marker, heading in _CECCARELLI.items()}
    return pd.DataFrame(found, index=sheet.index, dtype=float)


def _patients(data: Path) -> pd.DataFrame:
    patients = ceccarelli_markers(data)
    omics = pd.read_csv(data / "omics/rnaseq_zscores_cnv_mut_569.csv.gz", index_col="case_id")
    typed = pd.read_csv(data / "clinical/who_cns5_reclassified.csv", index_col="case_id")
    # This table holds a lower-grade IDH-wildtype tumour only if a marker made it a glioblastoma.
    typed = typed[typed["IDH status"].str.lower().str.startswith("mutant") | (typed["TCGA Grade"] == "G4")]
    genes = ("EGFR", "CDKN2A", "CDKN2B")
    unselected = copy_number_markers(*(omics[f"{gene}_cnv"] for gene in genes))
    patients = patients.join(unselected.combine_first(copy_number_markers(*(typed[f"{gene}_CNV"] for gene in genes))))

    maf = pd.read_csv(data / "omics/mc3_gbm_lgg.maf.gz", sep="\t", dtype=str)
    patient, coding = (
        maf["Tumor_Sample_Barcode"].str[:12],
        maf["Variant_Classification"].str.match(_CHANGES_THE_PROTEIN),
    )
    for marker in ("tp53", "pten"):
        patients[marker] = (coding & (maf["Hugo_Symbol"] == marker.upper())).groupby(patient).any().astype(float)
    return patients


if __name__ == "__main__":
    lines = [f"  {json.dumps(marker)}: {json.dumps(cells)}" for marker, cells in count(Path(sys.argv[1])).items()]
    write_text(COUNTS, "{\n" + ",\n".join(lines) + "\n}\n")
