"""A result in words."""

import pytest

from gliomakit.core import summary
from gliomakit.core.names import ASTROCYTOMA, ASTROCYTOMA_4, GLIOBLASTOMA, OLIGODENDROGLIOMA
from gliomakit.core.results import MarkerResult, Result, Volumes, WhoType

MUTANT = MarkerResult("known", 1.0, "mutant")
LOWER_GRADE = MarkerResult("known", 0.0, "grade 2-3")


def result_of(types, clinical=None, reliable=True, **markers):
    who = WhoType("Indeterminate", types, [], reliable=reliable)
    return Result(Volumes(50, 20, 10, 30), markers, who, provenance={"clinical": clinical or {}})


@pytest.mark.parametrize(("share", "text"), [(0, "0%"), (0.004, "<1%"), (0.5, "50%"), (0.996, ">99%"), (1, "100%")])
def test_rounding_makes_no_certainty(share, text):
    assert summary.percent(share) == text


def test_an_entered_type_has_its_grade_and_no_probability():
    found = summary.answer(
        result_of({ASTROCYTOMA: 0.9, ASTROCYTOMA_4: 0.1}, {"grade": "2"}, idh=MUTANT, grade4=LOWER_GRADE)
    )
    assert (found.headline, found.entered) == ("Astrocytoma, IDH-mutant, grade 2", True)
    assert found.runner_up == "Grade 4 if CDKN2A/B is deleted (10% likely)"


def test_beside_a_lower_grade_a_glioblastoma_is_called_molecular():
    found = summary.answer(result_of({GLIOBLASTOMA: 0.6, OLIGODENDROGLIOMA: 0.4}, grade4=LOWER_GRADE))
    assert (found.headline, found.basis) == (
        "Favours molecular glioblastoma, 60%",
        "Predicted, given the entered pathology",
    )


def test_an_unreliable_type_says_so():
    found = summary.answer(result_of({GLIOBLASTOMA: 0.9, ASTROCYTOMA: 0.1}, reliable=False))
    assert found.basis.startswith("Not to be relied on")


@pytest.mark.parametrize(
    ("marker", "text"),
    [
        (MarkerResult("predicted", 0.92, "mutant"), "predicted mutant, 92%"),
        (MarkerResult("predicted", 0.03, "wildtype"), "predicted wildtype, 3% mutant"),
        (MarkerResult("indeterminate", 0.698, threshold=0.7), "indeterminate, 69.8% mutant"),
        (
            MarkerResult("predicted", 0.92, "mutant", "mine", own_patients=48),
            "predicted mutant, 92% (mine, 48 patients)",
        ),
        (MUTANT, "mutant (entered)"),
    ],
)
def test_a_marker_in_one_line(marker, text):
    (line,) = summary.marker_lines(result_of({GLIOBLASTOMA: 1}, idh=marker))
    assert (line.title, line.text) == ("IDH", text)
