"""Joining a sheet to a cohort by id."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gliomakit.cohort.join import join_sheets, match_ids
from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.read import read_cohort
from gliomakit.cohort.write import in_words, write_table


def matches(ours, theirs):
    rows = match_ids(pd.DataFrame({"id": ours}), pd.DataFrame({"id": theirs}), every_visit=True)
    return [None if row is None else theirs[row] for row in rows]


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (["UCSF-PDGM-0004", "UCSF-PDGM-0040"], ["ucsf-pdgm-040", "UCSF-PDGM-004"], ["UCSF-PDGM-004", "ucsf-pdgm-040"]),
        (["UCSF-PDGM-0004_nifti"], ["UCSF-PDGM-004"], ["UCSF-PDGM-004"]),
        (["UPENN-GBM-00002"], ["UPENN-GBM-00002_21", "UPENN-GBM-00002_11"], ["UPENN-GBM-00002_11"]),
        (["UPENN-GBM-00002_21"], ["UPENN-GBM-00002_11"], [None]),
        (["07"], ["7", "007"], [None]),
        (["07", "7"], ["7"], [None, "7"]),
        (["P1-12"], ["P11-2"], [None]),
    ],
)
def test_ids_match_only_where_that_is_unambiguous(ours, theirs, expected):
    assert matches(ours, theirs) == expected


@given(st.lists(st.integers(0, 300), min_size=1, unique=True), st.randoms())
def test_case_zeros_and_order_never_give_a_patient_another_ones_row(numbers, random):
    shuffled = random.sample(numbers, len(numbers))
    sheet = pd.DataFrame({"id": [f"case_{n}" for n in shuffled], "number": shuffled})
    joined = join_sheets(pd.DataFrame({"id": [f"Case-{n:04}" for n in numbers]}), [("A", sheet)])
    assert list(joined.frame["number"]) == numbers


@pytest.mark.parametrize(
    "name", ["UCSF-PDGM-metadata_v5.csv", "UPENN-GBM_clinical_info_v2.1.csv", "lgg_tcga_clinical_data.tsv"]
)
def test_a_downloaded_sheet_reads_back_from_a_batchs_table(data, name, tmp_path):

    sheet = read_cohort(data / "sheets" / name, options=ReadOptions(duplicates="first"))[:40]
    joined = join_sheets(pd.DataFrame({"id": [*sheet["id"].str.lower(), "other"]}), [("A", sheet)]).frame
    write_table(in_words(joined), tmp_path / "cohort.csv")
    again, facts = read_cohort(tmp_path / "cohort.csv"), ["age", "sex", "idh", "mgmt", "os_days", "os_event", "kps"]
    assert list(again) == list(joined)
    pd.testing.assert_frame_equal(again.filter(facts)[:40], sheet.filter(facts))


def test_several_sheets_add_patients_and_columns():
    first = pd.DataFrame(
        {"id": ["a", "b", "x"], "age": [40.0, 50.0, 60.0], "grade": [2.0, 3.0, 4.0], "grade4": [0, 0, 1]}
    )
    second = pd.DataFrame({"id": ["B", "c"], "age": [51.0, 70.0], "grade4": [1.0, 1.0]})
    joined = join_sheets(pd.DataFrame({"id": list("abcd")}), [("First", first), ("Second", second)])
    assert joined.frame.fillna(-1).to_numpy().tolist() == [
        ["a", 40, 2, 0],
        ["b", 51, -1, 1],
        ["c", 70, -1, 1],
        ["d", -1, -1, -1],
    ]
    assert list(joined.report["match"]) == ["same id"] * 3 + ["only scans", "only sheet"]
    assert "Second replaces another value of age for: b." in joined.notes
