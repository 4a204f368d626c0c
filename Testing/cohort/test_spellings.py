import subprocess
import sys

import pytest

from gliomakit.cohort.spellings import parse_grade, parse_marker, parse_state
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS


@pytest.mark.parametrize("name", MARKERS)
def test_a_marker_reads_its_own_words_and_unknown(name):
    marker = MARKERS[name]
    assert (parse_marker(name, marker.altered), parse_marker(name, marker.unaltered.upper())) == (True, False)
    for text in ("", "NA", "n/a", "-", "?", "unknown", "NOS/NEC", "Not Available", "[Not Evaluated]", "ND", "#N/A"):
        assert parse_marker(name, text) is None, text


@pytest.mark.parametrize(
    ("name", "altered", "unaltered"),
    [
        ("idh", "IDH1 p.R132H|IDH2 p.Arg172Trp|mutated (NOS)|IDH-mutant|LGG_IDHmut-non-codel", "WT|IDHwt|not mutated"),
        ("codel_1p19q", "codel|co-deletion|1p/19q-codeleted|IDHmut-codel", "non-codel|Non-codeleted|IDHmut-non-codel"),
        ("mgmt", "positive|Methylated|1.0", "Un-methylated|not methylated|negative|0"),
        ("atrx", "loss", "retained"),
        ("grade4", "G4|WHO IV", "G2|III"),
        ("os_event", "1:DECEASED|Dead", "0:LIVING|Lost to Follow-up"),
        ("pfs_event", "1:Recurred/Progressed", "0:DiseaseFree|CENSORED"),
    ],
)
def test_spellings(name, altered, unaltered):
    for texts, expected in ((altered, True), (unaltered, False)):
        assert {text: parse_state(name, text) for text in texts.split("|")} == dict.fromkeys(texts.split("|"), expected)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("idh", "R132H negative"),  # The stain misses other mutations.
        ("idh", "R132H-"),
        ("idh", "mutant?"),
        ("idh", "-1"),
        ("idh", "2"),
        ("atrx", "positive"),
        ("codel_1p19q", "19q deleted"),
        ("cdkn2ab", "hemizygous deletion"),
        ("os_event", "0:DECEASED"),
    ],
)
def test_doubtful_words_are_refused(name, text):
    with pytest.raises(GliomaError, match="is not a value"):
        parse_state(name, text)


def test_grades():
    assert [parse_grade(t) for t in ("G4", "WHO IV", "CNS WHO grade 3", "2.0", "ii", "GX")] == [4, 4, 3, 2, 2, None]
    for text in ("II-III", "5", "HGG", ">2", "2.5"):
        with pytest.raises(GliomaError, match="not a WHO grade"):
            parse_grade(text)


def test_spellings_need_no_pandas():
    script = "import sys, gliomakit.cohort.spellings; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
