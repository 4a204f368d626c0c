"""The location from the bundled anatomy model, through the commands."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.imaging import small_phantom

import gliomakit
from gliomakit import analyze
from gliomakit.core.errors import GliomaError
from gliomakit.core.findings import paragraph
from gliomakit.core.results import Result
from gliomakit.imaging.image import Image
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.read import read_image
from gliomakit.imaging.write import write_image
from gliomakit.pipeline.batch import run_batch
from gliomakit.pipeline.case import predict

PATIENT = "TCGA-02-0006"
STORED_RESULT = Path(__file__).parents[1] / "released/batch/007/result.json"


def test_a_treated_study_is_located_and_laid_over_a_users_atlas(data, tmp_path):
    folder, template = data / "studies-2mm" / PATIENT, data / "atlas/icbm152_t1.nii.gz"
    parcels = read_image(data / "atlas/CerebrA.nii.gz")
    # CerebrA numbers the right hemisphere first.
    sides = np.select([parcels.array > 51, parcels.array > 0], [2, 1]).astype(np.uint8)
    write_image(Image(sides, parcels.grid), tmp_path / "sides.nii.gz")
    scans = {name: folder / f"{name}.nii.gz" for name in ("t1c", "flair")}
    given = {
        "mask": folder / "seg.nii.gz",
        "labels": "brats2023",
        "atlas": tmp_path / "sides.nii.gz",
        "template": template,
    }
    gliomakit.analyze(scans, **given, treated=True, out=tmp_path / "out")

    result = json.loads((tmp_path / "out/result.json").read_bytes())
    location, theirs = result["location"], pd.read_csv(data / "volumes.csv", index_col="id").loc[PATIENT]
    assert not result["markers"] and "F4" not in result["vasari"] and "anatomy" in result["provenance"]["models"]
    assert location["side"] == result["measures"]["side"] == theirs["side"].lower() == "left"
    assert location["main"] == theirs["lobe"].lower()
    assert list(location["atlases"]["sides.nii.gz"]) == ["2"]
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert result["findings"] in report and "Regions of sides.nii.gz" in report and "F19 Ependymal invasion" in report

    without_scans = predict(read_mask(folder / "seg.nii.gz", "brats2023")).location
    assert (without_scans.main, without_scans.side) == (location["main"], location["side"])
    assert without_scans.midline_shift_mm is None


@pytest.mark.parametrize("given", [{"atlas": "labels.nii.gz"}, {"template": "t1.nii.gz"}])
def test_an_atlas_and_its_template_come_together(given):
    with pytest.raises(GliomaError, match="both --atlas and --template"):
        gliomakit.analyze(small_phantom(), **given)


def test_a_batch_of_masks_in_brats_space_gives_locations_and_a_heatmap(data, tmp_path):
    theirs = pd.read_csv(data / "features/vasari.csv")[["id", "vasari_f2_side_of_tumour_epicenter"]]
    theirs = theirs.set_axis(["id", "side"], axis=1).query("side != 'Bilateral'")
    cohort = pd.read_csv(data / "masks.csv").merge(theirs).groupby("side").head(2)
    rows = cohort.assign(mask=[str(data / path) for path in cohort["mask"]])[["id", "mask", "labels"]]
    table = run_batch(rows, tmp_path / "batch", jobs=1).table
    assert table["side"].tolist() == table["vasari_f2"].tolist() == cohort["side"].str.lower().tolist()
    assert np.allclose(table.filter(regex="^share_").sum(axis=1), 1, atol=0.001)

    found = gliomakit.heatmap(tmp_path / "batch", tmp_path / "maps", by="side")
    right, left = np.split(found.frequencies["left"].array, 2, axis=2)
    assert left.sum() > 4 * right.sum()
    # Standard space is larger than most heads.
    assert 1 < found.frequency.array.sum() * found.frequency.grid.voxel_ml / table["whole_ml"].mean() < 1.6


def test_the_paragraph_neither_invents_nor_omits_the_other_hemisphere(data):
    folder = data / "studies-2mm/UPENN-GBM-00002"
    shifted = analyze(folder, mask=folder / "seg.nii.gz", labels="whole", treated=True).result.findings
    assert "right" in shifted and "both hemispheres" not in shifted
    assert shifted.startswith("This study was made after treatment.")
    # A quarter of this tumour lies on the left, and its core on the right.
    assert "other hemisphere" in predict(read_mask(data / "masks/TCGA-DU-6397.nii.gz", "brats2023")).findings


def test_a_trace_of_enhancement_gets_no_pattern():
    result = Result.from_dict(json.loads(STORED_RESULT.read_bytes()))
    result = replace(result, vasari={"F4": "marked", "F11": "solid"})

    def with_enhancement(millilitres):
        return paragraph(replace(result, volumes_ml=replace(result.volumes_ml, enhancing=millilitres)))

    assert "It shows marked, solid enhancement (0.6 mL)" in with_enhancement(0.6)
    assert "Only a trace of enhancement was outlined (0.3 mL)." in with_enhancement(0.3)
    assert "marked" not in with_enhancement(0.3)
