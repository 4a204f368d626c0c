"""The bundled nomogram."""

import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.predictors import read_nomogram
from support.tools import tool

from gliomakit.core.errors import GliomaError
from gliomakit.core.nomogram import nomogram_rows, nomogram_svg
from gliomakit.models.folder import load_model
from gliomakit.pipeline.recipes import score
from gliomakit.stats.kaplan_meier import kaplan_meier
from gliomakit.survival.time import DAYS_PER_MONTH

BUNDLED = load_model("nomogram")
INTACT_LOW_GRADE = {"grade4": False, "codel_1p19q": False}


def reading(age=50, known=None, facts=None, **probabilities):
    return read_nomogram(BUNDLED, age, facts, **(known or {}), **probabilities).nomogram


def alive(found):
    return np.array([outcome["value"] for outcome in found["endpoints"]["os"]["outcomes"]])


def test_survival_is_averaged_over_the_probability():
    mutant, wildtype = (alive(reading(known=INTACT_LOW_GRADE | {"idh": state})) for state in (True, False))
    mixed = reading(known=INTACT_LOW_GRADE, idh=0.8)
    assert alive(mixed) == pytest.approx(0.8 * mutant + 0.2 * wildtype, abs=2e-5)
    assert mixed["endpoints"]["os"]["averaged"]


def test_a_ruler_on_the_drawing_gives_the_number():
    facts = {"kps": "80", "resection": "STR", "imaging_risk": 0.2}
    chart = reading(62, {"idh": False, "grade4": True, "mgmt": False}, facts)["endpoints"]["os"]
    assert not chart["averaged"]
    assert sum(axis["points"] for axis in chart["axes"]) == pytest.approx(chart["total_points"], abs=1e-3)
    assert max(points for axis in chart["axes"] for _, points in axis["ticks"]) == 100
    for outcome in chart["outcomes"]:
        shares, places = np.array([(float(label[:-1]) / 100, at) for label, at in outcome["ticks"]]).T
        assert np.interp(chart["total_points"], places, shares) == pytest.approx(outcome["value"], abs=0.01)


@pytest.mark.parametrize(
    ("name", "title", "values"),
    [
        ("resection", "Resection", {"GTR": "GTR", "STR": "STR", "biopsy": "biopsy"}),
        ("kps", "KPS", {"70 or more": "90", "under 70": "50"}),
        ("grade", "Histological grade", {"grade 2": "2", "grade 3": "3"}),
    ],
)
def test_an_unknown_fact_is_averaged_over_its_values(name, title, values):
    known = INTACT_LOW_GRADE | {"idh": True}
    unknown = reading(known=known)
    (axis,) = (axis for axis in unknown["endpoints"]["os"]["axes"] if axis["title"] == title)
    shares = {label: share for (label, _), share in zip(axis["ticks"], axis["shares"], strict=True)}
    each = {label: alive(reading(known=known, facts={name: value})) for label, value in values.items()}
    assert alive(unknown) == pytest.approx(sum(shares[label] * each[label] for label in each), abs=2e-5)
    # The values are listed from the best to the worst.
    assert (np.diff(list(each.values()), axis=0) < 0).all()


def test_no_drawing_without_idh_or_off_the_axis_of_the_age():
    both = {"idh": 0.5, "grade4": 0.5}
    assert reading(**both)
    assert [reading(age, **both) for age in (12, 104)] == [None] * 2
    assert reading(grade4=0.5) is None
    assert nomogram_rows(None) == []


def test_an_untested_codeletion_is_not_taken_as_absent():
    known = {"idh": True, "grade4": False}
    intact, open_, codeleted = (
        reading(known=known | more) for more in ({"codel_1p19q": False}, {}, {"codel_1p19q": True})
    )
    assert (alive(intact) < alive(open_)).all()
    assert (alive(open_) < alive(codeleted)).all()
    assert "in TCGA are assumed: 1p/19q" in open_["note"]
    assert ">IDH-mutant<" in nomogram_svg(open_)


@settings(max_examples=15)
@given(st.floats(18, 90), st.floats(0, 1), st.floats(0, 1))
def test_a_table_gets_the_same_numbers_and_any_patient_is_drawn(age, idh, grade4):
    found = reading(age, idh=idh, grade4=grade4)
    row = score(BUNDLED, pd.DataFrame({"id": ["a"], "age": age, "pred_idh": idh, "pred_grade4": grade4}))
    assert alive(found) == pytest.approx(row[["alive_12", "alive_36", "alive_60"]].to_numpy()[0], abs=1e-5)
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    marks = ElementTree.fromstring(nomogram_svg(found, "pfs")).findall(".//{*}path")
    assert (len(marks), len(nomogram_rows(found))) == (len(found["endpoints"]["pfs"]["axes"]) + 4, 8)


def test_a_column_of_percentages_is_refused():
    with pytest.raises(GliomaError, match="pred_idh must hold probabilities"):
        score(BUNDLED, pd.DataFrame({"id": ["a"], "age": 50.0, "pred_idh": 80.0, "grade4": 0.0}))


def test_it_beats_the_age_and_is_calibrated_for_glioblastoma_at_each_site_left_out():
    validation = BUNDLED.card.validation
    assert all(validation[key]["pooled"]["age_alone"]["lead"]["low"] > 0 for key in ("survival", "pfs"))
    for medians in validation["further"]["glioblastoma_medians"]["sites"].values():
        assert medians["predicted"] == pytest.approx(medians["observed"], abs=2)
    assert [file.name for file in (BUNDLED.path / "training").iterdir()] == ["patients.csv"]


def test_its_survival_agrees_with_kaplan_and_meiers_in_its_real_patients(data):
    cohort = tool("build_nomogram").training_cohort(data, pd.DataFrame(columns=["imaging_risk"], dtype=float))
    assert set(cohort["id"]) == set(BUNDLED.training_table("patients")["id"])
    cohort["alive"] = score(BUNDLED, cohort)["alive_36"]
    for _, patients in cohort.groupby(["idh", "grade4"]):
        observed = kaplan_meier(patients["os_days"].to_numpy(), patients["os_event"].to_numpy() == 1)
        step = observed.step(np.array([36 * DAYS_PER_MONTH]))[0]
        assert observed.low[step] - 0.01 < patients["alive"].mean() < observed.high[step] + 0.01
