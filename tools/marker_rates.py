"""Counts the markers of TCGA's gliomas, and prints the `rates` of each entry of `gliomakit.core.names.MARKERS`.

python tools/marker_rates.py DATA
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from gliomakit.cohort.spellings import parse_marker
from gliomakit.core.names import MARKERS, Rates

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


def count(data: Path) -> dict[str, Rates]:
    patients, rates = tcga_markers(data), {}
    for name, marker in MARKERS.items():
        given = list(marker.rates.given)
        known = patients[[*given, name]].dropna().astype(int)
        combination = known[given].to_numpy(int) @ 2 ** np.arange(len(given))[::-1]
        altered = np.bincount(combination[known[name] == 1], minlength=2 ** len(given))
        tested = np.bincount(combination, minlength=2 ** len(given))
        rates[name] = Rates(marker.rates.given, tuple(altered.tolist()), tuple(tested.tolist()))
    return rates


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


def tcga_markers(data: Path) -> pd.DataFrame:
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
    for name, rates in count(Path(sys.argv[1])).items():
        print(name, rates)
