"""The one-page summary, the report and the notebook's view. PDFium, which Chrome uses, reads the pages back."""

import re
from dataclasses import replace

import numpy as np
import pypdfium2 as pdfium
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from gliomakit import analyze
from gliomakit.cli.printing import print_result
from gliomakit.core.errors import GliomaError
from gliomakit.core.flags import Flag
from gliomakit.core.names import COMPARTMENTS, DISCLAIMER, MARKERS
from gliomakit.core.results import COMPARISON, Driver, MarkerResult, ModelResult
from gliomakit.core.summary import answer, comparison_rows
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.phantom import phantom_with_truth
from gliomakit.imaging.study import TumourMask
from gliomakit.pipeline.case import predict
from gliomakit.pipeline.outputs import write_outputs, write_summary
from gliomakit.report.slices import AXIAL, CORONAL, SAGITTAL, Slices
from gliomakit.report.summary import MAX_NOTE_LENGTH, summarise
from gliomakit.report.summary_pdf import MOST_WORDS, SHORTENED, summary_pdf

A4_POINTS = (595.3, 841.9)
MARKUP = '<script>x</script> #panic("no") *b* $y$ @z \\n &amp; {{ 7*7 }}'


@pytest.fixture(scope="module")
def analysis():
    study, mask = phantom_with_truth()
    return analyze(study, mask=mask, age=58, study_id="Board 7", note="For resection.")


@pytest.fixture(scope="module")
def pictured(analysis):
    return analysis.summary(analysis.slices(), small=True)


def pages(pdf):
    document = pdfium.PdfDocument(pdf)
    assert all(page.get_size() == pytest.approx(A4_POINTS, abs=0.1) for page in document)
    return [" ".join(page.get_textpage().get_text_range().split()) for page in document]


def test_the_page_and_the_report_say_what_the_result_says(analysis, tmp_path):
    write_outputs(analysis, tmp_path)
    write_outputs(analysis, tmp_path)  # Our own page may be replaced.
    (page,), result = pages(tmp_path / "summary.pdf"), analysis.result
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    said = ["Board 7", "Age 58", answer(result).headline.replace(">", ""), f"{result.volumes_ml.whole:.1f} mL"]
    for text in (*said, result.findings, "Median survival", "For resection.", DISCLAIMER):
        assert text in page.replace(">", "") and text in report.partition("<details")[0].replace("&gt;", "")
    assert len(page.split()) <= MOST_WORDS
    assert "<details open" not in report


@settings(max_examples=12, deadline=None, derandomize=True)
@given(flags=st.integers(0, 40), words=st.integers(1, 3000), name=st.integers(1, 100), own_model=st.booleans())
def test_a_crowded_summary_is_one_page_of_300_words_that_says_where_it_was_cut(
    analysis, pictured, flags, words, name, own_model
):
    result = replace(analysis.result, flags=[Flag("note", f"Flag {n}: " + "look here " * 20) for n in range(flags)])
    if own_model:
        drivers = [Driver("a large enhancing share", 1.0)] * 5
        marker = MarkerResult("indeterminate", 0.5, model="a long name " * 9, drivers=drivers, own_patients=80)
        known = dict.fromkeys(MARKERS, False)
        result = replace(
            result, markers=dict.fromkeys(MARKERS, marker), provenance=result.provenance | {"known": known}
        )
    summary = summarise(result, "x " * name, "word\n" * words)
    (page,) = pages(summary_pdf([replace(summary, planes=pictured.planes, legend=pictured.legend)]))
    assert len(page.split()) <= MOST_WORDS
    assert ("[…]" in page) == (SHORTENED in page)
    shown, more = len(re.findall(r"Flag \d+:", page)), re.search(r"(\d+) more flag", page)
    assert shown + (int(more[1]) if more else 0) == flags


@pytest.mark.parametrize("text", [MARKUP, "Müller Øyvind Łukasz Nguyễn", "Иванов Παπαδόπουλος", "患者 007"])
def test_a_users_text_stays_text(analysis, tmp_path, text):
    write_outputs(replace(analysis, study_id=text, note=f"See {text}"), tmp_path)
    (page,) = pages(tmp_path / "summary.pdf")
    assert page.replace(" ", "").count(text.replace(" ", "")) == 2
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert report.count("<script>") == 1 and (text == MARKUP or f"See {text}" in report)


def test_the_page_names_the_patient_only_when_asked(analysis, tmp_path):
    named = replace(analysis, study=replace(analysis.study, patient_name="Doe^Jane"))
    write_summary(named, tmp_path)
    assert "Doe" not in pages(tmp_path / "summary.pdf")[0] and b"Doe^" not in (tmp_path / "summary.pdf").read_bytes()
    write_summary(named, tmp_path, show_name=True)
    assert "Doe^Jane" in pages(tmp_path / "summary.pdf")[0]


@pytest.mark.parametrize("heading", [{"study_id": "two\nlines"}, {"note": "x" * (MAX_NOTE_LENGTH + 1)}])
def test_an_id_or_a_note_that_no_page_can_hold_is_refused(analysis, heading):
    with pytest.raises(GliomaError, match="characters"):
        analyze(analysis.study, **heading)


def test_a_notebook_gets_a_short_view_with_a_picture_and_a_table_of_one_row(analysis):
    view = analysis._repr_html_()
    assert "data:image/jpeg" in view and len(re.sub(r'base64,[^"]*', "", view)) < 12_000
    assert "<svg" in analysis.result._repr_html_() and len(repr(analysis)) < 300
    assert "without id" not in analysis.result._repr_html_()
    (row,) = analysis.to_frame().to_dict("records")
    assert (row["id"], row["whole_ml"]) == ("Board 7", analysis.result.volumes_ml.whole)


def test_control_characters_reach_neither_a_page_nor_a_terminal(analysis):
    summary = summarise(analysis.result, "P\udcff1", "Plan:\r\n\x1b[2Jbiopsy\tfirst\x00")
    assert (summary.title, summary.note) == ("P 1", "Plan:\n [2Jbiopsy first")


def test_a_marker_names_what_speaks_for_its_call_though_more_speaks_against_it(analysis):
    contributions = {"age 30": 1.5, "frontal": 0.9, "sharp margin": 0.5, "necrosis": -0.4, "round": 0.01}
    marker = MarkerResult("predicted", 0.2, "wildtype", drivers=[Driver(*one) for one in contributions.items()])
    (row,) = summarise(replace(analysis.result, markers={"idh": marker})).markers
    assert row.reasons == ["For wildtype: necrosis (-0.4)", "For mutant: age 30 (+1.5), frontal (+0.9)"]


def test_an_empty_mask_that_was_given_is_no_finding(analysis):
    empty = TumourMask(Image(np.zeros_like(analysis.mask.image.array), analysis.mask.image.grid))
    summary = summarise(predict(empty))
    assert (summary.answer.headline, summary.flags, summary.volumes) == ("The mask is empty", [], [])


def test_an_expected_dice_is_given_once(analysis):
    good = summarise(replace(analysis.result, quality=0.91))
    assert "expected Dice 0.91" in " ".join(good.details)
    flag = Flag("low_quality", "Its expected Dice is only 0.61.")
    poor = summarise(replace(analysis.result, quality=0.61, flags=[flag]))
    assert pages(summary_pdf([poor]))[0].count("0.61") == 1


@pytest.mark.parametrize("stored", ["as scanned", "with undershoot", "z-scored"])
def test_enhancement_stands_out_from_a_grey_brain_however_the_values_are_stored(stored):
    study, mask = phantom_with_truth()
    t1c = study.images["t1c"]
    values, brain = t1c.array.astype(np.float32), t1c.array > 0
    if stored == "with undershoot":
        values[brain & ~ndimage.binary_erosion(brain) & (np.indices(brain.shape)[1] % 8 == 0)] = -5
    elif stored == "z-scored":
        values[brain] = (values[brain] - values[brain].mean()) / values[brain].std()
    slices = Slices.of({"t1c": Image(values, t1c.grid)}, mask)
    grey = np.asarray(slices.scan_strip("t1c", range(slices.grid.size[2]))).reshape(slices.grid.shape)
    assert np.median(grey[slices.labels == COMPARTMENTS["enhancing"].label]) > 180
    assert 70 < np.median(grey[grey > 0]) < 135 and grey[0, 0, 0] == 0


def test_a_flair_of_low_contrast_is_not_washed_out():
    grid = Grid((40, 40, 40), (1.0,) * 3)
    values = np.random.default_rng(0).normal(100, 12, grid.shape).astype(np.float32)
    slices = Slices.of({"flair": Image(values, grid)}, TumourMask(Image(np.zeros(grid.shape, np.uint8), grid)))
    assert np.median(slices.scan_strip("flair", range(40))) == pytest.approx(128, abs=10)


def test_a_long_note_gives_way_before_the_midline_shift_does(analysis, pictured):
    findings = "A finding. " * 38 + "The midline is shifted 9 mm. " + "An atlas distance. " * 12
    (page,) = pages(summary_pdf([replace(pictured, flags=[], findings=findings, note="word " * 200)]))
    assert "shifted 9 mm" in page and "atlas distance. An atlas distance. An atlas" not in page


def test_the_bundled_prediction_is_kept_for_what_a_users_model_lacks(analysis):
    found = analysis.result
    bundled = ModelResult("default", COMPARISON, found.markers, found.who_type, survival=found.survival)
    markers = {name: MarkerResult("not_predictable") for name in found.markers}
    rows = dict(comparison_rows(replace(found, markers=markers, who_type=None, survival=None, opinions=[bundled])))
    assert rows["WHO 2021 type"] == answer(found).headline and {"IDH", "Median survival"} <= set(rows)


def test_each_of_three_foci_is_in_one_of_the_planes():
    grid = Grid((60, 60, 60), (1.0,) * 3)
    labels, foci = np.zeros(grid.shape, np.uint8), [np.s_[2:22], np.s_[28:40], np.s_[48:56]]
    for span in foci:
        labels[span, span, span] = COMPARTMENTS["enhancing"].label
    centre = Slices.of({}, TumourMask(Image(labels, grid))).centre
    assert all(span.start <= level < span.stop for span, level in zip(foci, centre, strict=True))


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_the_planes_are_radiological_however_the_scan_is_stored(sign):
    """The tumour lies to the patient's left, at the back and at the top, which in LPS is +x, +y and +z."""
    grid = Grid((60, 60, 60), (1.0,) * 3, (-30 * sign, -30 * sign, -30), (sign, 0, 0, 0, sign, 0, 0, 0, 1.0))
    labels, far = np.zeros(grid.shape, np.uint8), np.s_[45:55] if sign > 0 else np.s_[5:15]
    labels[45:55, far, far] = COMPARTMENTS["enhancing"].label
    slices = Slices.of({}, TumourMask(Image(labels, grid)))
    quadrants = {}
    for axis in (AXIAL, CORONAL, SAGITTAL):
        rows, columns = np.nonzero(np.asarray(slices.plane(None, axis, 60, fill=1)).any(axis=2))
        quadrants[axis] = ("bottom" if rows.mean() > 30 else "top", "right" if columns.mean() > 30 else "left")
    assert quadrants == {AXIAL: ("bottom", "right"), CORONAL: ("top", "right"), SAGITTAL: ("top", "right")}


def test_an_overlay_is_coloured_by_its_sign_in_the_slice_where_it_lies():
    grid = Grid((20, 20, 20), (1.0,) * 3)
    evidence = np.zeros(grid.shape, np.float32)
    evidence[4:9, 5:15, 2:8], evidence[4:9, 5:15, 12:18] = 1, -0.5
    slices = Slices.of({}, TumourMask(Image(np.zeros(grid.shape, np.uint8), grid)))
    strip = slices.overlay_strip(Image(evidence, grid), range(2, 20, 4), negative=(0, 0, 255), positive=(255, 0, 0))
    colours = np.asarray(strip.convert("RGBA")).reshape(5, 20, 20, 4)
    assert [colours[1, 10, x].tolist() for x in (4, 15)] == [[255, 0, 0, 204], [0, 0, 255, 102]]
    assert not colours[[0, 2, 3, 4], :, :, 3].any()


def test_the_terminal_prints_the_summary_and_the_details_only_when_asked(analysis, capsys):
    note = "[bold]See[/bold] :smile:"
    print_result(analysis.result, "[red]7", note)
    short = capsys.readouterr().out
    print_result(analysis.result, "[red]7", note, verbose=True)
    long = capsys.readouterr().out
    for text in ("[red]7. Age 58", answer(analysis.result).headline, analysis.result.findings, note, DISCLAIMER):
        assert text in short and text in long
    for detail in ("AUC", "VASARI", "Provenance"):
        assert detail not in short and detail in long
