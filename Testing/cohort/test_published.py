"""The sheets as downloaded. Counts were taken from the raw cells, and volumes.csv was compiled by others."""

import pandas as pd
import pytest

from gliomakit.cohort.headings import COLUMNS
from gliomakit.cohort.read import read_cohort

# Patients, then the numbers of ones and zeros.
COUNTS = {
    "UCSF-PDGM-metadata_v5.csv": (
        501,
        {"idh": (103, 398), "codel_1p19q": (9, 395), "mgmt": (302, 114), "grade4": (402, 99), "os_event": (251, 250)},
    ),
    "UPENN-GBM_clinical_info_v2.1.csv": (671, {"idh": (19, 546), "mgmt": (121, 170), "os_event": (644, 27)}),
}
PORTAL = ("gbm_tcga_pan_can_atlas_2018", "lgg_tcga", "lgg_tcga_pan_can_atlas_2018")


def counts(column):
    return (column == 1).sum(), (column == 0).sum()


@pytest.mark.parametrize("name", COUNTS)
def test_tcia_sheets(data, name):
    table = read_cohort(data / "sheets" / name)
    assert (len(table), {column: counts(table[column]) for column in COUNTS[name][1]}) == COUNTS[name]
    table["id"] = table["id"].str.removesuffix("_11").str.replace(r"PDGM-0?(\d{3})$", r"PDGM-\1", regex=True)
    volumes = read_cohort(data / "volumes.csv")
    volumes["id"] = volumes["id"].str.replace(r"PDGM-0?(\d{3})$", r"PDGM-\1", regex=True)
    both = table.merge(volumes, on="id")
    assert len(both) > 300
    for column in ("age", "sex", "idh", "mgmt", "os_days", "os_event"):
        ours, theirs = both[f"{column}_x"], both[f"{column}_y"]
        # volumes.csv has an MGMT result for one patient whom UPENN's sheet leaves without.
        differing = (ours != theirs) & (ours.notna() | theirs.notna())
        assert differing.sum() == (column == "mgmt" and name.startswith("UPENN")), column
        assert ours[differing].isna().all()


@pytest.mark.parametrize("name", PORTAL)
def test_cbioportal_sheets(data, name):
    path = data / "sheets" / f"{name}_clinical_data.tsv"
    table, raw = read_cohort(path), pd.read_csv(path, sep="\t").query("`Sample Type` == 'Primary'")
    assert list(table["id"]) == list(raw["Patient ID"])

    def having(column, *patterns):
        return tuple(raw[column].astype(str).str.contains(pattern).sum() for pattern in patterns)

    months = raw["Overall Survival (Months)"]
    assert table["os_days"].to_numpy() == pytest.approx(months.where(months >= 0) * 30.4375, nan_ok=True)
    assert table["age"].to_numpy() == pytest.approx(raw["Diagnosis Age"], nan_ok=True)
    assert counts(table["os_event"]) == having("Overall Survival Status", "DECEASED", "LIVING")
    assert counts(table["grade4"]) == having("Neoplasm Histologic Grade", "G4", "G[23]")
    if "Subtype" in raw:
        assert counts(table["idh"]) == having("Subtype", "IDHmut", "IDHwt")
        assert counts(table["codel_1p19q"]) == having("Subtype", "mut-codel", "non-codel")
        assert counts(table["pfs_event"]) == having("Progression Free Status", "PROGRESSION", "CENSORED")
    else:
        assert counts(table["idh"]) == having("IDH1 Mutation", "YES", "NO")


@pytest.mark.parametrize("name", [*COUNTS, *(f"{name}_clinical_data.tsv" for name in PORTAL), "../cohort.csv"])
def test_what_is_printed_reads_back(data, glioma, tmp_path, name):
    status, printed, _ = glioma("cohort", data / "sheets" / name)
    (tmp_path / "printed.csv").write_text(printed, encoding="utf-8")
    assert status == 0
    expected = read_cohort(data / "sheets" / name)
    pd.testing.assert_frame_equal(read_cohort(tmp_path / "printed.csv"), expected, check_exact=True)


@pytest.mark.parametrize("name", [*COUNTS, "lgg_tcga_pan_can_atlas_2018_clinical_data.tsv"])
def test_a_sheet_is_recognised_with_its_headings_in_another_case(data, name, tmp_path):
    headings, *rows = (data / "sheets" / name).read_text("utf-8").splitlines()[:13]
    tables = []
    for line in (headings, headings.lower().replace("_", " ")):
        (tmp_path / name).write_text("\n".join([line, *rows]), "utf-8")
        tables.append(read_cohort(tmp_path / name).filter(COLUMNS))
    assert {"idh", "os_days"} <= set(tables[0])
    pd.testing.assert_frame_equal(*tables)
