import pytest

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import CLINICAL, MARKERS
from gliomakit.genotype.known import parse_clinical, parse_known


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({" IDH": "Mutant", "1p/19q": "non-codel"}, {"idh": True, "codel_1p19q": False}),
        ({"grade4": "yes", "grade": "IV"}, {"grade4": True}),
        ({"grade": "3"}, {"grade4": False}),
        ({"grade": "2-3"}, {"grade4": False}),
        ({"tert": False, "mgmt": "not tested"}, {"tert": False}),
    ],
)
def test_results_as_people_write_them(given, expected):
    assert parse_known(given) == expected


@pytest.mark.parametrize("altered", [True, False])
def test_every_call_that_we_print_reads_back(altered):
    for name, marker in MARKERS.items():
        assert parse_known({name: marker.call(altered)}) == {name: altered}


def test_every_clinical_choice_reads_back():
    for name, fact in CLINICAL.items():
        assert [parse_clinical({name: choice})[name] for choice in fact.choices] == list(fact.choices)
    assert parse_clinical({"grade": "2-3", "kps": "n/a", "EOR": "Gross total", "idh": True}) == {"resection": "GTR"}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"WHO CNS Grade": 4, "EOR": "biopsy"}, {"grade": "4", "resection": "biopsy"}),
        ({"Neoplasm Histologic Grade": "G3", "Karnofsky.Performance.Score": 90.0}, {"grade": "3", "kps": "90"}),
        ({"grade": "WHO grade II", "KPS": "Not Available", "resection": None}, {"grade": "2"}),
        ({"Extent of resection": "Gross total resection (GTR)"}, {"resection": "GTR"}),
        ({"resection": "Partial resection"}, {"resection": "STR"}),
        ({"resection": "Stereotactic biopsy"}, {"resection": "biopsy"}),
    ],
)
def test_clinical_facts_as_sheets_write_them(given, expected):
    assert parse_clinical(given) == expected


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"idh": "wildtype", "codel_1p19q": "codeleted"}, "IDH-mutant by definition"),
        ({"grade": "2", "grade4": True}, "disagree"),
        ({"codel_1p19q": "codeleted", "grade": "4"}, "never grade 4"),
        ({"kps": "1"}, "from 10 to 100"),
        ({"resection": "most"}, "GTR, STR, biopsy"),
        ({"grade": "1"}, "grade 1"),
        ({"grade": True}, "not a WHO grade"),
        ({"idh": "maybe"}, "mutant, wildtype"),
        ({"braf": "mutant"}, "Unknown marker"),
    ],
)
def test_impossible_results_are_refused(given, message):
    with pytest.raises(GliomaError, match=message):
        parse_known(given)
