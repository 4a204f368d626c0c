"""A mask, an age and pathology stay with the patient for whom they were given."""

import numpy as np
import pytest
from support.scenes import add_scan, add_tumour, nested_labels, new_scene, stroke
from support.sessions import GRID, MORE, follow, undated

from gliomakit.core.errors import MISMATCH, GliomaError
from gliomakit.core.messages import Facts, Options, Run
from gliomakit.core.names import SEQUENCES
from gliomakit.scene import segments, tasks, voxels
from gliomakit.scene.case import Basis, Case, Heading, Record

A, B = Facts(31.0, {"idh": "mutant"}), Facts(72.0, {"idh": "wildtype"}, treated=True)
TO_RAS = voxels.RAS_TO_LPS @ GRID.affine


def patient(scene, seed, names=SEQUENCES, study=None):
    rng = np.random.default_rng(seed)
    arrays = {name: rng.integers(100, 200, GRID.shape, np.int16) + 150 * nested_labels().astype(int) for name in names}
    return {name: add_scan(scene, name, array.astype(np.int16), TO_RAS, study) for name, array in arrays.items()}


def choose(case, volumes):
    for name, node in volumes.items():
        case.set_volume(name, node)


def run(case):
    case.keep(Record(Basis("", "", case.facts), None, Run("run", Options())))


@pytest.mark.parametrize("mixed_from_the_start", [False, True])
@pytest.mark.parametrize("names", [SEQUENCES, SEQUENCES[::-1], ("t1c", "flair")])
@pytest.mark.parametrize("ids", [False, True])
def test_facts_do_not_pass_on_through_one_foreign_scan_and_come_back(ids, names, mixed_from_the_start):
    case = Case(new_scene())
    a, b = (patient(case.scene, seed, names, ids and f"study {seed}") for seed in (1, 2))
    case.start(b | {"flair": a["flair"]} if mixed_from_the_start else b, B, add_tumour(case.scene))
    run(case)
    case.set_volume("flair", a["flair"])
    run(case)  # As if the check of content had missed it.
    assert case.facts == B
    choose(case, a)
    assert (case.facts, case.segmentation, case.record) == (Facts(), None, None)
    case.set_facts(**vars(A))
    choose(case, b)
    assert case.facts == B
    case.start(a)
    assert case.facts == A


def test_facts_that_were_typed_but_never_run_stay_behind_too():
    case = Case(new_scene())
    case.set_facts(age=50, models=["ours"])
    choose(case, patient(case.scene, 1))
    assert case.facts.age == 50
    choose(case, patient(case.scene, 2))
    assert case.facts == Facts(models=["ours"])


def test_facts_stay_while_one_patients_scans_are_exchanged_dropped_or_improved():
    case = Case(new_scene())
    scans = patient(case.scene, 1)
    case.start(scans, A)
    choose(case, {"t1": scans["t1c"], "t1c": scans["t1"], "t2": patient(case.scene, 3, ["t2"])["t2"]})
    assert case.facts == A
    choose(case, {"t2": None, "t1": None, "t1c": None})
    assert case.facts == A


def test_trust_ends_with_any_change_of_scans():
    case = Case(new_scene())
    case.start(patient(case.scene, 1))
    case.set_options(trust_order=True, trust_match=True, n4=True)
    choose(case, patient(case.scene, 2, ["flair"]))
    assert case.options == Options(n4=True)


def test_one_patients_segmentation_is_refused_on_another_until_the_user_has_checked(logic, session, worker):
    node = add_tumour(session.scene, matrix=TO_RAS)
    a, b = patient(session.scene, 1), patient(session.scene, 2)
    own = logic.analyze(a, mask=node, age=31)
    session.case.start(b, segmentation=node)
    for action in (logic.radiomics, logic.predict):
        with pytest.raises(GliomaError) as refused:
            action()
        assert refused.value.code == MISMATCH and session.refusal is refused.value and logic.result() is None

    accepted = set(logic.predict(trustMatch=True).flags) - set(own.flags)
    assert "trusted_mask" in {flag.code for flag in accepted}
    for restart in (False, True):
        stroke(node, "oedema", np.s_[15 + restart, 8:16, 9:19])
        if restart:
            worker.stop()
        assert accepted <= set(logic.predict().flags)
    with pytest.raises(GliomaError, match="other scans"):
        logic.analyze(b, mask=node)
    session.case.start(a)
    assert session.refusal is None


def test_a_mask_saved_for_one_patient_is_refused_on_another_and_never_saved_over(logic, session, first, tmp_path):
    stroke(logic.segmentationNode(), "oedema", MORE)
    logic.predict()
    logic.save(tmp_path)
    saved, other = (tmp_path / "segmentation.seg.nrrd").read_bytes(), patient(session.scene, 2)
    with pytest.raises(GliomaError, match="other scans"):
        logic.analyze(other, mask=tmp_path / "segmentation.nii.gz")
    logic.analyze(other, mask=add_tumour(session.scene, matrix=TO_RAS))
    stroke(logic.segmentationNode(), "enhancing", MORE)
    logic.predict()
    with pytest.raises(GliomaError, match="not overwritten"):
        logic.save(tmp_path)
    assert (tmp_path / "segmentation.seg.nrrd").read_bytes() == saved


def test_a_users_own_report_is_not_saved_over(logic, first, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(GliomaError, match="not overwritten"):
        logic.save(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def only_measured(result):
    return result.measures and (result.markers, result.who_type, result.survival) == ({}, None, None)


def test_a_treated_tumour_gets_its_measures_only(logic, session, first):
    result = logic.predict(treated=True)
    assert only_measured(result) and result.flags[0].code == "treated" and result.volumes_ml == first.volumes_ml
    assert logic.stability() == {} and not session.case.derived.of("Overlay")
    assert undated(logic.predict(treated=False)) == undated(first)

    scans = patient(session.scene, 1)
    scans["t1c"].SetName("7: T1 +C post-op")
    assert logic.analyze(scans, mask=add_tumour(session.scene, matrix=TO_RAS)).flags[0].code == "treated"


def test_a_region_whose_segment_is_removed_is_unknown_and_not_empty(logic, session, first):
    logic.segmentationNode().GetSegmentation().RemoveSegment("oedema")
    follow(session)
    result = logic.result()
    assert only_measured(result) and result.flags[0].code == "incomplete_mask"
    assert (result.volumes_ml.whole, result.volumes_ml.core) == (None, first.volumes_ml.core)


@pytest.mark.parametrize("name", ["Tumor", "Tumor core"])
def test_enhancement_that_was_not_drawn_is_unknown_in_the_scene_and_when_saved(logic, session, name, tmp_path):
    labels = np.where(nested_labels() == 3, 1, nested_labels())
    node = add_tumour(session.scene, labels, TO_RAS, regions=["whole", "core", "oedema"])
    for segment, title in zip(segments.segments_of(node).values(), ("Edema", name), strict=True):
        segment.RemoveTag(segments.TAG)
        segment.SetName(title)
    volumes = logic.analyze({"T1 post": patient(session.scene, 1)["t1c"]}, mask=node, out=tmp_path).volumes_ml
    assert volumes.enhancing is None and 0 < volumes.core < volumes.whole and list(logic.volumeNodes()) == ["t1c"]
    reopened = session.wait(tasks.import_mask(session, tmp_path / "segmentation.nii.gz", None))
    assert list(segments.segments_of(reopened)) == ["oedema", "core"]


def test_the_id_and_the_note_stay_with_their_patient():
    case = Case(new_scene())
    a, b = patient(case.scene, 1), patient(case.scene, 2)
    case.start(a)
    case.set_heading(study_id="007", note="Biopsy on Monday")
    choose(case, b)
    assert case.heading == Heading()
    case.start(a)
    assert case.heading == Heading("007", "Biopsy on Monday") and case.title == "007"


def test_a_segmentation_is_named_for_its_patient_and_follows_the_id(logic, first, study):
    node = logic.segmentationNode()
    assert node.GetName() == f"{study.name} tumour"
    logic.case.set_heading(study_id="007", note="Typing makes no result stale")
    assert node.GetName() == "007 tumour" and logic.result() == first


@pytest.mark.parametrize(
    ("names", "title"),
    [(["Case_12_t1c", "Case_12_flair"], "Case_12"), (["P 1 T1c", "P 11 FLAIR"], "P"), (["axial", "other"], "axial")],
)
def test_scans_are_titled_by_the_words_that_they_share(names, title):
    case = Case(new_scene())
    case.start({key: add_scan(case.scene, name) for key, name in zip(("t1c", "flair"), names, strict=True)})
    assert case.title == title


def test_only_the_cases_own_segmentation_is_shown():
    case = Case(new_scene())
    stray, own = add_tumour(case.scene), add_tumour(case.scene)
    case.start(patient(case.scene, 1), segmentation=own)
    assert own.GetDisplayNode().GetVisibility() and not stray.GetDisplayNode().GetVisibility()
