"""What an evaluation writes for a paper: tables, a row for each patient, the patient flow and the methods."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support.learners import feature_cohort
from support.scored import made_up_scores

from gliomakit import __version__
from gliomakit.core.errors import GliomaError
from gliomakit.core.training import TrainOptions
from gliomakit.evaluation import flow
from gliomakit.evaluation.files import csv_rows
from gliomakit.evaluation.wording import Table, number, p_text
from gliomakit.models.folder import Card, save_model
from gliomakit.pipeline.evaluate import evaluate, metrics_of
from gliomakit.pipeline.recipes import train

REASONS = [flow.TREATED, flow.LATER_STUDY, flow.CHILD, flow.NO_INPUT, flow.NO_RESULT]


def with_exclusions(cohort):
    """Its first five rows are each left out for one of `REASONS`, in turn."""
    cohort = cohort.assign(treated=cohort.index == 0, patient=cohort["id"])
    cohort.loc[1, ["id", "patient"]] = cohort["id"][9] + "-follow-up", cohort["id"][9]
    cohort.loc[2, "age"], cohort.loc[3, cohort.filter(like="_f").columns], cohort.loc[4, "idh"] = 9, np.nan, np.nan
    return cohort


def stored(folder, scored, recipe="volumetric"):
    return save_model(
        folder / "model", Card("mine", recipe, validation={"method": "folds"}), {}, {"predictions": scored}
    )


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    options = TrainOptions(settings={"markers": "idh", "folds": 3})
    return train("radiomics", with_exclusions(feature_cohort(80)), tmp_path_factory.mktemp("paper") / "model", options)


def test_the_training_flow_accounts_for_every_row(model):
    assert metrics_of(model, None)["flow"] == {"given": 80, "excluded": dict.fromkeys(REASONS, 1), "analysed": 75}


def test_every_patient_table_and_plot_has_its_file(model, tmp_path):
    cohort = feature_cohort(60, seed=1)
    cohort = with_exclusions(cohort.assign(id="T" + cohort["id"]))
    cohort.loc[5, ["id", "patient"]] = "P-020"
    metrics = evaluate(model, cohort, tmp_path)
    patients = pd.read_csv(tmp_path / "patients.csv", index_col="id").loc[cohort["id"]]
    assert list(patients["excluded"].dropna()) == [*REASONS, flow.TRAINED_ON]
    assert patients["pred_idh"].count() == metrics["patients"] == metrics["flow"]["analysed"] == 54
    assert pd.read_csv(tmp_path / "tables/patient_flow.csv")["Count"].tolist() == [60, *[1] * 6, 54]

    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count("<table") == len(metrics["tables"]) == len(list(tmp_path.glob("tables/*.csv")))
    assert page.count("<svg") == len(list(tmp_path.glob("figures/*.svg")))
    area, written = metrics["markers"]["idh"]["pooled"]["auc"], pd.read_csv(tmp_path / "tables/idh_auc.csv").iloc[0]
    assert list(written[["AUC", "AUC low", "AUC high"]]) == pytest.approx(list(area.values()), abs=5e-4)

    text, references = (tmp_path / "methods.md").read_text("utf-8").split("## References")
    assert f"GliomaKit {__version__}" in text and "Of 60 studies, 6 were excluded" in text and "Harrell" not in text
    assert sorted(set(re.findall(r"\[(\d+)]", text))) == re.findall(r"^(\d+)\. ", references, re.MULTILINE)


def test_a_handful_of_patients_gets_tables_and_no_plots(tmp_path):
    metrics = evaluate(stored(tmp_path, made_up_scores(11, ("idh",), progression=False)), None, tmp_path / "out")
    assert metrics["markers"]["idh"]["pooled"]["auc"] and metrics["figures"] == []
    assert "No plots are drawn from fewer than 10" in (tmp_path / "out/report.html").read_text("utf-8")


def test_the_worst_dice_is_reported_with_its_patient(glioma, tmp_path):
    model = stored(tmp_path, pd.DataFrame({"id": ["A", "007", "C"], "dice_whole": [0.9, 0.31, 0.8]}), "segmenter")
    assert "0.310 in 007" in glioma("evaluate", model.path, "--out", tmp_path / "out")[1]
    worst = json.loads((tmp_path / "out/metrics.json").read_bytes())["worst_masks"]["whole"]
    assert [one["id"] for one in worst] == ["007", "C", "A"]


@pytest.mark.parametrize("name", ["patients.csv", "methods.md", "tables/overview.csv"])
def test_a_users_own_table_is_not_overwritten(tmp_path, name):
    model, out = stored(tmp_path, pd.DataFrame({"id": ["A"], "dice_whole": [0.9]}), "segmenter"), tmp_path / "out"
    (out / "tables").mkdir(parents=True)
    (out / name).write_text("mine")
    with pytest.raises(GliomaError, match="not overwritten"):
        evaluate(model, None, out)
    assert [file.read_text() for file in out.rglob("*.*")] == ["mine"]


@given(st.lists(st.floats(-1, 1), min_size=3, max_size=3), st.floats(0.001, 1))
def test_a_difference_with_its_interval_and_p_becomes_four_numbers(values, p):
    interval = dict(zip(("value", "low", "high"), values, strict=True))
    cell = number(interval, "+.3f", f", {p_text({'p_value': p}, named=True)}\n")
    headings, row = csv_rows(Table([{"Gain": cell}]))
    assert headings == ["Gain", "Gain low", "Gain high", "Gain P"]
    assert list(map(float, row)) == pytest.approx([*values, p], abs=6e-4)


def test_the_citation_file_is_of_this_release():
    citation = yaml.safe_load((Path(__file__).parents[2] / "CITATION.cff").read_bytes())
    assert (citation["cff-version"], citation["version"], citation["license"]) == ("1.2.0", __version__, "Apache-2.0")
