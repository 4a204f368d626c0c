"""Glioma Survival's plots and console calls, on a real scene."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from lifelines import KaplanMeierFitter
from support.prognosis import write_cohort_files
from support.scenes import new_scene
from vtk.util.numpy_support import vtk_to_numpy

from gliomakit.core.errors import GliomaError
from gliomakit.core.results import CurvePoint, ModelResult, Result, Score, Volumes
from gliomakit.scene import survival_chart
from gliomakit.scene.case import Case
from gliomakit.scene.logic import SurvivalLogic
from gliomakit.scene.nodes import nodes_of
from gliomakit.scene.plots import BLACK, GREY


def curve(*points):
    return [CurvePoint(months, alive, 0, 1) for months, alive in points]


GROUPS = {"low": curve((0, 1), (10, 0.8), (60, 0.8)), "high": curve((0, 1), (5, 0.2))}
SCORE = Score(3.0, 0.2, "high", np.linspace(-1, 1, 101).tolist(), 100, curve((0, 1), (60, 0.1)), GROUPS, [])


def result(score=SCORE):
    return Result(Volumes(9, None, None, None), opinions=[ModelResult("m", "multitask", score=score)])


def lines(chart):
    series = [chart.GetNthPlotSeriesNode(n) for n in range(chart.GetNumberOfPlotSeriesNodes())]
    return {
        one.GetName(): [vtk_to_numpy(one.GetTableNode().GetTable().GetColumnByName(axis)).tolist() for axis in "xy"]
        for one in series
    }


def test_the_patients_curve_lies_beside_the_groups_steps():
    case = Case(new_scene())
    chart = survival_chart.survival_chart(case, "groups")
    survival_chart.mark(case, result(), True)
    assert lines(chart) == {
        "Low DPS": [[0, 10, 10, 60, 60], [1, 1, 0.8, 0.8, 0.8]],
        "High DPS": [[0, 5, 5], [1, 1, 0.2]],
        "This patient": [[0, 60], [1, 0.1]],
    }


def test_the_score_stands_against_the_training_patients_even_beyond_them():
    case = Case(new_scene())
    chart = survival_chart.survival_chart(case, "score")
    survival_chart.mark(case, result(), True)
    drawn = lines(chart)
    x, y = drawn["Training patients"]
    assert (min(x), max(x)) == (-1, 1)
    assert np.trapezoid(y, x) == pytest.approx(100 * 2 / survival_chart.BINS)
    assert (drawn["Cut-off"][0], drawn["This patient"][0]) == ([0.2, 0.2], [3, 3])
    assert chart.GetXAxisRange()[1] > 3


@pytest.mark.parametrize("which", ["groups", "score"])
def test_a_chart_greys_the_patient_when_out_of_date_and_forgets_them_with_the_case(which):
    case = Case(new_scene())
    chart = survival_chart.survival_chart(case, which)
    survival_chart.mark(case, result(), False)
    assert chart.GetTitle().endswith("(out of date)") and chart.GetNthPlotSeriesNode(2).GetColor() == GREY
    survival_chart.mark(case, result(replace(SCORE, value=0.5)), True)
    assert "out of date" not in chart.GetTitle() and chart.GetNthPlotSeriesNode(2).GetColor() == BLACK
    survival_chart.mark(case, None, False)
    assert (chart.GetTitle(), lines(chart)) == ("No prediction", {})
    assert not any(table.GetNumberOfRows() for table in nodes_of(case.scene, "vtkMRMLTableNode"))


@pytest.fixture
def logic(session):
    return SurvivalLogic(session)


def test_a_cohorts_curves_are_lifelines(logic, tmp_path):
    from gliomakit.models.folder import load_model
    from gliomakit.pipeline.recipes import score

    with pytest.raises(GliomaError, match="No cohort has been evaluated"):
        logic.cohortPlot()
    cohort = write_cohort_files(tmp_path)
    figures = logic.evaluateCohort(tmp_path / "survival.csv")
    assert figures["summary"]["pooled"]["c_index"]["low"] > 0.5
    assert {"C-index", "Age alone", "Log-rank test", "AUC at 12 months"} <= dict(figures["rows"]).keys()

    high = cohort[score(load_model("default"), cohort, "cpu", print)["high_risk"] == 1]
    months, alive = lines(logic.cohortPlot())[f"High risk ({len(high)})"]
    reference = KaplanMeierFitter().fit(high["os_days"] * 12 / 365.25, high["os_event"])
    assert alive[::2] == pytest.approx(reference.predict(np.array(months[::2]) + 0.002).tolist(), abs=0.011)
    assert list(lines(logic.cohortPlot("roc"))) == ["12 months", "36 months", "60 months", "Chance"]

    with pytest.raises(GliomaError, match="no column pfs_days"):
        logic.evaluateCohort(tmp_path / "survival.csv", endpoint="pfs")
    with pytest.raises(GliomaError, match="no prediction of progression-free survival"):
        logic.evaluateCohort(endpoint="pfs")
    assert logic.evaluateCohort()["title"] == "default on its own validation: overall survival"
    assert f"High risk ({len(high)})" not in lines(logic.cohortPlot())


def test_biology_writes_its_report(logic, tmp_path):
    write_cohort_files(tmp_path)
    done = logic.biology(tmp_path / "scores.csv", tmp_path / "out", maf=tmp_path / "mutations.maf", rna=None)
    assert "PTEN" in Path(done["report"]).read_text("utf-8") and done["not_run"]
