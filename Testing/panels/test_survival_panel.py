"""Glioma Survival and the worklist in the application that SLICER_EXECUTABLE names."""

import pytest
from support.application import executable, launch, steps_of
from support.processes import alive, until
from support.prognosis import write_cohort_files

from gliomakit.cohort.read import read_cohort
from gliomakit.imaging.masks import read_mask

CASE = "study,study/seg.nii.gz,brats2021"


@pytest.fixture(scope="module")
def prognosis(tmp_path_factory, data):
    executable()
    work = tmp_path_factory.mktemp("Müller")
    (work / "study").symlink_to(data / "studies-1mm/TCGA-02-0006")
    (work / "other").symlink_to(next((data / "studies-1mm").glob("TCGA-[A-Z]*")))
    write_cohort_files(work)
    (work / "cohort.csv").write_text(f"id,age,study,mask,labels\n007,58,{CASE}\n")
    rows = [f"007,58,{CASE},", "second,41,other,,,", "third,70,,,,absent.nii.gz"]
    (work / "cases.csv").write_text("\n".join(["id,age,study,mask,labels,flair", *rows]))
    return launch("prognosis.py", work)


@pytest.mark.parametrize("step", steps_of("prognosis.py"))
def test_prognosis(prognosis, step):
    prognosis.require(step)


def test_the_accepted_masks_are_those_that_the_reader_saw(prognosis):
    table = read_cohort(prognosis.work / "cases-review/accepted.csv")
    assert table[["id", "mask_source"]].to_numpy().tolist() == [["007", "corrected"], ["second", "automatic"]]
    corrected = read_mask(table["mask"][0], table["labels"][0]).volumes().whole
    assert corrected == prognosis.notes["corrected_ml"] > read_mask(prognosis.work / "study/seg.nii.gz").volumes().whole


def test_quitting_saves_the_draft_and_ends_both_workers(prognosis):
    assert prognosis.status == 0
    volumes = read_mask(prognosis.work / "cohort-review/cases/007/draft.seg.nrrd").volumes()
    assert volumes.whole > volumes.enhancing == 0
    until(lambda: not any(alive(pid) for pid in prognosis.notes["pids"] if pid), seconds=30)
