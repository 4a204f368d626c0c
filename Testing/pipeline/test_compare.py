"""`glioma compare`, on masks as various tools lay them out."""

import shutil

import nibabel
import numpy as np
import pandas as pd
import pytest
from support.batches import GRID, make_cohort, write_tumour

import gliomakit
from gliomakit.cohort.mask_sets import read_mask_set
from gliomakit.cohort.options import ReadOptions
from gliomakit.core.errors import GliomaError
from gliomakit.imaging.image import Image
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.study import TumourMask
from gliomakit.imaging.write import write_image
from gliomakit.pipeline.outputs import write_mask


@pytest.fixture
def sets(tmp_path):
    """Our own masks, copied out of their folders, and an expert's in the labels of BraTS 2021."""
    for n in range(1, 12):
        labels = write_tumour(tmp_path / "scratch.nii", 2.5 + n / 4)
        write_mask(TumourMask(Image(labels, GRID)), tmp_path / f"ours/P{n:02}.{'nrrd' if n == 2 else 'nii.gz'}")
        # The first tumour does not enhance, so its file alone leaves the convention in doubt.
        expert = np.where(labels == 3, 1 if n == 1 else 4, labels).astype(np.uint8)
        write_image(Image(np.roll(expert, n == 3, axis=0), GRID), tmp_path / f"expert/p{n + (n == 11)}_seg.nii.gz")
    return tmp_path / "ours", tmp_path / "expert"


def test_patients_are_matched_scored_and_accounted_for(sets, tmp_path, glioma):
    status, printed, errors = glioma("compare", *sets, "--out", tmp_path / "out")
    assert status == 0, errors
    assert "No reference mask (1): P11." in errors and "No mask (1): p12." in errors and "Whole tumour" in printed
    patients = pd.read_csv(tmp_path / "out/patients.csv", index_col="id")
    assert list(patients["excluded"].dropna().index) == ["P11", "p12"]
    assert list(patients.index[patients["dice_whole"] < 1]) == ["P03"] and patients["hd95_whole"]["P03"] == 5
    assert patients["dice_enhancing"]["P01"] == 0 and patients["dice_core"]["P01"] == 1
    assert pd.read_csv(tmp_path / "out/tables/overlap_lowest_dice.csv")["Patient"][0] == "P03"
    assert (tmp_path / "out/figures/bland_altman_whole.svg").exists()
    assert "ICC(2,1)" in (tmp_path / "out/methods.md").read_text()

    # Again, with too few patients for a plot.
    (sets[1] / "p4_seg.nii.gz").write_bytes(b"damaged")
    again = gliomakit.compare(*sets, tmp_path / "out", labels="brats2021")
    assert "A mask cannot be read (1): P04." in again.notes and not list((tmp_path / "out").glob("figures/bland*"))


@pytest.mark.parametrize(
    ("values", "convention"), [((1, 2, 3), "brats2023"), ((2, 1, 3), "decathlon"), ((3, 2, 1), None)]
)
def test_doubtful_labels_are_read_by_the_other_set_or_refused(sets, tmp_path, values, convention):
    labels = write_tumour(tmp_path / "scratch.nii", 4)
    write_image(Image(np.array([0, *values], np.uint8)[labels], GRID), tmp_path / "nnunet/P06.nii.gz")
    if convention:
        done = gliomakit.compare(tmp_path / "nnunet", sets[1], tmp_path / "out")
        assert done.patients["dice_core"].max() == 1 and any(f"read as {convention}" in note for note in done.notes)
    else:
        with pytest.raises(GliomaError, match="--labels brats2023"):
            gliomakit.compare(tmp_path / "nnunet", sets[1], tmp_path / "out")
        done = gliomakit.compare(tmp_path / "nnunet", sets[1], tmp_path / "out", labels=["whole", "brats2021"])
        assert done.patients["dice_whole"].max() == 1 and "dice_core" not in done.patients


def test_strange_ids_and_a_users_files_are_refused(sets, tmp_path):
    with pytest.raises(GliomaError, match="None of its ids"):
        gliomakit.compare(pd.DataFrame({"id": ["x"], "mask": [sets[0] / "P01.nii.gz"]}), sets[1], tmp_path / "other")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/patients.csv").write_text("id\n")
    with pytest.raises(GliomaError, match="is not overwritten"):
        gliomakit.compare(*sets, tmp_path / "mine")


def test_our_mask_states_its_convention_only_while_its_labels_are_unchanged(sets, tmp_path):

    ours = nibabel.load(sets[0] / "P05.nii.gz")
    assert read_mask(sets[0] / "P05.nii.gz").compartments
    swapped = np.array([0, 2, 1, 3], np.uint8)[np.asarray(ours.dataobj)]
    nibabel.save(nibabel.Nifti1Image(swapped, ours.affine, ours.header), tmp_path / "decathlon.nii.gz")
    with pytest.raises(GliomaError, match="meaning differs"):
        read_mask(tmp_path / "decathlon.nii.gz")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["A1.nii.gz", "A2.mha", "plans.json"], {"A1": "A1.nii.gz", "A2": "A2.mha"}),
        (["A1-seg.nii", "A2.seg.nrrd", "mask_A3.nii"], {"A1": "A1-seg.nii", "A2": "A2.seg.nrrd", "A3": "mask_A3.nii"}),
        (["A1/seg.nii", "A1/t1c.nii", "A1/brain_mask.nii", "A2/flair.nii"], {"A1": "seg.nii"}),
        (["HGG/A1/A1_seg.nii", "HGG/A1/A1_t2.nii", "A2/expert.nii"], {"A1": "A1_seg.nii", "A2": "expert.nii"}),
    ],
)
def test_a_folders_masks_are_named_after_their_patients(tmp_path, files, expected):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = read_mask_set(tmp_path, ReadOptions())[0]
    assert {row.id: row.mask.replace("\\", "/").rpartition("/")[2] for row in found.itertuples()} == expected


def test_each_feature_has_an_icc_over_the_patients_who_have_its_region(tmp_path):
    table = make_cohort(tmp_path / "scans", "abc")
    for n, name in enumerate("abc"):
        (tmp_path / "second" / name).mkdir(parents=True)
        shutil.copy(tmp_path / f"scans/{n}/mask.nii.gz", tmp_path / "second" / name)
    labels = write_tumour(tmp_path / "scratch.nii", 3)
    write_image(Image(np.where(labels == 3, 1, labels).astype(np.uint8), GRID), tmp_path / "second/a/mask.nii.gz")
    done = gliomakit.compare(table, tmp_path / "second", tmp_path / "out", labels="brats2023")
    iccs = done.features.set_index("feature")
    assert set(iccs.filter(like="whole_", axis=0)["icc"].dropna()) == {1}
    assert set(iccs.filter(like="enhancing_", axis=0)["patients"]) == {2}
    assert len(pd.read_csv(tmp_path / "out/tables/feature_icc.csv")) == len(iccs) == 3 * 107
