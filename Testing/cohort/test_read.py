import openpyxl
import pandas as pd
import pytest
from support.cohorts import cells, read, refusal

from gliomakit.cohort import cells as reader
from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.read import read_cohort
from gliomakit.core.errors import GliomaError

CLEAN = "id,age,idh,os_days,os_event,weight\n007,61.5,mutant,1303,1,80.5\n1e5,60.942,,274,0,\n"
HEAD, *ROWS = CLEAN.splitlines(keepends=True)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED_AS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "grouped thousands": EUROPEAN.replace("1303", "1.303"),
    "quoted thousands": CLEAN.replace("1303", '"1,303"'),
    "Excel on Windows": "\ufeffsep=;\r\n" + EUROPEAN.replace("\n", "\r\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "title rows": "Glioma cohort, 2024\nPatient,all\n\n" + CLEAN,
    "empty rows": f"\n{HEAD},,,,,\n{ROWS[0]}  \n{ROWS[1]}\n\n",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "short rows": CLEAN.replace("0,\n", "0\n"),
    "spaces": CLEAN.replace(",", " ,\u00a0"),
    "totals and remarks": CLEAN + "Total,122.4,,1577,1,80.5\nExported on 1 May\n",
    "statistics": CLEAN + "Mean,61.2,,788,,\nSD,0.4,,727,,\nn=2\n",
    "a key that agrees": CLEAN + "os_event: 1 = dead; 0 = alive\n",
    "two rows of headings": "id,Clinical,,Outcome,,\n" + HEAD.removeprefix("id") + "".join(ROWS),
    "a row of dashes": f"{HEAD},-,,---,,\n" + "".join(ROWS),
    "repeated headings": HEAD + ROWS[0] + HEAD + ROWS[1],
    "units row": CLEAN.replace("os_days", "OS").replace("weight\n", "weight\n,years,,(days),,kg\n"),
    "units in cells": CLEAN.replace("os_days", "OS").replace("1303", "1303 d").replace("274", "274 days"),
    "protected ids": CLEAN.replace("007", '="007"'),
    "full-width digits": CLEAN.replace("274", "\uff12\uff17\uff14"),
    "other headings": "PatientID,Age (years),IDH1 status,Survival [days],Dead,weight\n" + "".join(ROWS),
}


def test_a_clean_table(tmp_path):
    assert {name: cells(column) for name, column in read(tmp_path, CLEAN).items()} == {
        "id": ["007", "1e5"],
        "age": [61.5, 60.942],
        "idh": [1, None],
        "os_days": [1303, 274],
        "os_event": [1, 0],
        "weight": [80.5, None],
    }


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_table_as_people_save_it(tmp_path, how):
    pd.testing.assert_frame_equal(read(tmp_path, SAVED_AS[how]), read(tmp_path, CLEAN))


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this study"])
    sheet = book.create_sheet("Patients")
    for row in (["Cohort"], [], HEAD.strip().split(","), [7, "61,5", "mutant", 1303, True, 80.5]):
        sheet.append(row)
    sheet.append(["1e5", 60.942, "#N/A", 274.0, False])
    sheet["A4"].number_format = "000"
    book.save(path := tmp_path / "cohort.xlsx")
    pd.testing.assert_frame_equal(read_cohort(path), read(tmp_path, CLEAN))

    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(GliomaError, match=r"Patients, Patients Copy.*--sheet"):
        read_cohort(path)
    assert len(read_cohort(path, options=ReadOptions(sheet="Patients"))) == 2
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(GliomaError, match="damaged"):
        read_cohort(path)


@pytest.mark.parametrize(
    ("text", "message", "option", "column", "expected"),
    [
        ("id,IDH\na,wt\nb,M", ["'IDH', row 3", '--value "idh:M='], ["--value", "idh:M=mutant"], "idh", [0, 1]),
        ("id,age\na,1\nb,2\na,3", ["Rows 2 and 4", "--duplicates"], ["--duplicates", "last"], "age", [2, 3]),
        ("id,age\na,1\nA,2", ["Rows 2 and 3", "also spelt"], ["--duplicates", "first"], "age", [1]),
        ("id,OS\na,16", ["'OS'", "--unit os_days="], ["--unit", "os_days=months"], "os_days", [487]),
        ("id,censor\na,1\nb,0", ["'censor'", "--direction"], ["--direction", "os_event=alive"], "os_event", [0, 1]),
        ("id,Censored (1=yes)\na,1", ["--direction"], ["--direction", "os_event=alive"], "os_event", [0]),
        ("id,os_days,status\na,9,1", ["'status'", "--direction"], ["--direction", "os_event=dead"], "os_event", [1]),
        ("id,idh\na,1\nb,2", ["--direction"], ["--value", "idh:1=wt", "--value", "idh:2=mut"], "idh", [0, 1]),
        ("id,idh\na,1\nIDH: 1 = wildtype", ["--direction"], ["--direction", "idh=wildtype"], "idh", [0]),
        ("Key: wt=1; mut=0\nid,idh\na,1", ["--direction"], ["--direction", "idh=wildtype"], "idh", [0]),
        ("id,age,age\na,5,6", ["could each be age"], ["--column", "age=age [3]"], "age", [6]),
        ("id,sex\na,1", ["'sex', row 2", "--value"], ["--value", "sex:1=F"], "sex", ["F"]),
        ("id;os_days\na;1.234", ["row 2", "--decimal"], ["--decimal", "comma"], "os_days", [1234]),
        ("id;weight\na;1.234", ["'weight', row 2", "--decimal"], ["--decimal", "point"], "weight", [1.234]),
        ("id,IDH IHC,IDH NGS\na,0,1", ["'IDH IHC' and 'IDH NGS'"], ["--column", "idh=IDH NGS"], "idh", [1]),
        ("Title\nMRN,age\na,5", ["--column id=NAME"], ["--column", "id=mrn"], "age", [5]),
        ("id,age\na,23000", ["row 2", "outside the range"], ["--unit", "age=days"], "age", [23000 / 365.25]),
        ("id,site\na,Zürich".encode("cp1252"), ["--encoding"], ["--encoding", "cp1252"], "site", ["Zürich"]),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(tmp_path, glioma, text, message, option, column, expected):
    said = refusal(tmp_path, text)
    assert all(part in said for part in message), said
    assert glioma("cohort", tmp_path / "cohort.csv") == (2, "", f"Error: {said}\n")
    status, printed, _ = glioma("cohort", tmp_path / "cohort.csv", *option)
    assert status == 0
    assert cells(read(tmp_path, printed)[column]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("heading", "column", "expected"),
    [
        ("Alive?", "os_event", [0, 1]),
        ("1-dead 0-alive", "os_event", [1, 0]),
        ("Vital status (0=dead, 1=alive)", "os_event", [0, 1]),
        ("Censor (alive=0; dead=1)", "os_event", [1, 0]),
        ("Vital.status..1.dead.", "os_event", [1, 0]),
        ("IDH (1 = wildtype)", "idh", [0, 1]),
        ("IDH1 mutation", "idh", [1, 0]),
        ("Sex (0=male, 1=female)", "sex", ["F", "M"]),
    ],
)
def test_a_heading_can_explain_its_codes(tmp_path, heading, column, expected):
    assert cells(read(tmp_path, f'id,"{heading}"\na,1\nb,0')[column]) == expected


def test_a_second_row_can_explain_the_codes(tmp_path):
    table = read(tmp_path, "id,IDH,OS,os_event\n,0=mut 1=wt,days,1=alive\na,1,3,1\nb,0,4,0")
    assert (cells(table["idh"]), cells(table["os_event"])) == ([0, 1], [0, 1])


def test_a_key_on_another_sheet_raises_a_doubt(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["id", "IDH"])
    book.active.append(["a", 1])
    book.create_sheet("Key").append(["IDH", "0 = mutant, 1 = wildtype"])
    book.save(tmp_path / "cohort.xlsx")
    with pytest.raises(GliomaError, match="--direction"):
        read_cohort(tmp_path / "cohort.xlsx")


def test_a_heading_that_nearly_fits_is_pointed_out(tmp_path, glioma):
    assert "idh" not in read(tmp_path, "id,IDH1 R132H IHC\na,negative")
    assert "'IDH1 R132H IHC', give --column idh=" in glioma("cohort", tmp_path / "cohort.csv")[2]


def test_the_site_of_a_tumour_is_no_hospital(tmp_path):
    assert list(read(tmp_path, "id,site\na,L frontal\nb,brainstem")) == ["id", "unused site"]
    assert cells(read(tmp_path, "id,Site,Hospital\na,temporal,Leeds")["site"]) == ["Leeds"]


def test_a_study_is_a_bare_folder_name_but_not_a_trial(tmp_path):
    (tmp_path / "P01").mkdir()
    assert cells(read(tmp_path, "id,study\na,P01")["study"]) == [str(tmp_path / "P01")]
    assert "study" not in read(tmp_path, "id,study\na,CATNON")


def test_clinical_shorthand(tmp_path):
    table = read(tmp_path, "id,vital status,labels\na,DOD,BraTS 2023\nb,AWD,")
    assert (cells(table["os_event"]), cells(table["labels"])) == ([1, 0], ["brats2023", None])


def test_an_event_named_os_beside_its_time(tmp_path):
    table = read(tmp_path, "id,OS,OS.time\na,1,300\nb,0,20", units={"os_days": "days"})
    assert (cells(table["os_days"]), cells(table["os_event"])) == ([300, 20], [1, 0])


def test_a_dash_is_negative_only_beside_a_plus(tmp_path):
    table = read(tmp_path, "id,idh,mgmt\na,+,methylated\nb,-,-")
    assert (cells(table["idh"]), cells(table["mgmt"])) == ([1, 0], [1, None])


def test_either_idh_gene_counts(tmp_path):
    assert cells(read(tmp_path, "id,IDH1,IDH2\na,wt,R172K\nb,wt,\nc,,wt\nd,R132H,wt")["idh"]) == [1, 0, None, 1]


def test_grade4_follows_grade(tmp_path):
    assert cells(read(tmp_path, "id,grade\na,WHO IV\nb,G2\nc,")["grade4"]) == [1, 0, None]
    assert "Row 2: grade and grade4 disagree" in refusal(tmp_path, "id,grade,grade4\na,2,1")


def test_a_site_has_one_spelling(tmp_path):
    text = "id,site\na,ZÜRICH\nb,Zürich\nc,Zürich\nd,Zu\u0308rich.\ne,Bern"
    assert cells(read(tmp_path, text)["site"]) == ["Zürich"] * 4 + ["Bern"]


def test_paths_are_relative_to_the_table(tmp_path):
    table = read(tmp_path, "id,T1 post,FLAIR,t1c_mean,T2\na,scans\\a.nii,/data/b.nii.gz,0.5,yes\nb,,NA,1,no")
    assert list(table["t1c"]) == [str(tmp_path / "scans" / "a.nii"), None]
    assert list(table["flair"]) == [str(tmp_path / "/data/b.nii.gz"), None]
    assert list(table.columns) == ["id", "t1c", "flair", "t1c_mean", "T2"]


def test_a_column_that_was_turned_down_stays_so(tmp_path, glioma):
    read(tmp_path, "id,idh\na,1")
    assert glioma("cohort", tmp_path / "cohort.csv", "--column", "idh=")[1] == "id,unused idh\na,1\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("id,age\n", "no patients"),
        ("id,age\n,5\nb,6", "Row 2 has no id"),
        ("id,age\na,61,5", "Row 2 has 3 cells under 2 headings"),
        ('id,note\na,"open\nb,x', "Row 2 has an unmatched quotation mark"),
        ("id,os_days\na,-3", "outside the range"),
        (f"id\n{'x' * 201}", "at most 200"),
    ],
)
def test_bad_tables(tmp_path, text, message):
    assert message in refusal(tmp_path, text)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(reader, limit, 2)
    assert f"more than 2 {limit[4:].lower()}" in refusal(tmp_path, CLEAN)


@pytest.mark.parametrize("heading", ["IDH1 IHC", "IDH (IHC)", "IDH1 R132H"])
@pytest.mark.parametrize("negative", ["negative", "0", "wildtype"])
def test_a_negative_idh_stain_is_asked_about(tmp_path, heading, negative):
    text, columns = f"id,age,{heading}\na,30,{negative}\nb,40,positive", {"idh": heading} if "R132H" in heading else {}
    assert f'only R132H, and one IDH mutation in ten is another. Say which with --value "idh:{negative}=' in refusal(
        tmp_path, text, columns=columns
    )
    for meaning, value in (("unknown", None), ("wildtype", 0)):
        assert cells(read(tmp_path, text, columns=columns, values={"idh": {negative: meaning}})["idh"]) == [value, 1]


def test_other_stains_must_name_the_state(tmp_path):
    assert "a stain's '1' could mean mutant or wildtype" in refusal(tmp_path, "id,ATRX IHC\na,1")
    assert "a stain's 'negative'" in refusal(tmp_path, "id,TP53 IHC\na,negative")
    assert cells(read(tmp_path, "id,ATRX IHC\na,lost\nb,retained")["atrx"]) == [1, 0]


@pytest.mark.parametrize(("heading", "values"), [("eGFR", (85, 102)), ("EGFR", (85, 60.5)), ("eGFR", (1, 0))])
def test_kidney_function_is_a_covariate(tmp_path, heading, values):
    table = read(tmp_path, f"id,{heading},EGFR status\na,{values[0]},amplified\nb,{values[1]},0")
    assert (cells(table[heading]), cells(table["egfr"])) == (list(values), [1, 0])
    assert "egfr" not in read(tmp_path, f"id,{heading}\na,{values[0]}\nb,{values[1]}")


@pytest.mark.parametrize("heading", ["treated", "Post-operative", "PostOp", "Prior treatment", "Treated (Y/N)"])
@pytest.mark.parametrize("values", [("yes", "no"), ("1", "0"), ("TRUE", "FALSE"), ("post-op", "Pre-operative")])
def test_treated_is_yes_no_or_unknown(tmp_path, heading, values):
    table = read(tmp_path, f"id,{heading},trusted\na,{values[0]},no\nb,{values[1]},\nc,,yes")
    assert (cells(table["treated"]), cells(table["trusted"])) == ([True, False, None], [False, None, True])
    assert table["treated"].dtype == table["trusted"].dtype == "boolean"


def test_yes_under_pre_operative_does_not_mean_treated(tmp_path):
    assert "--direction" in refusal(tmp_path, "id,Pre-op\na,yes", columns={"treated": "Pre-op"})


def test_an_accent_stored_in_two_ways_is_one_category():
    table = read_cohort(pd.DataFrame({"id": ["a", "b"], "surgeon": ["M\u00fcller", "Mu\u0308ller"]}))
    assert table["surgeon"].tolist() == ["Müller", "Müller"]
