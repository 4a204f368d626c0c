"""Builds the bundled `multitask` model from the public scans and masks, distilled from the default predictor."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd
from build_default import TERMS as TERMS_OF_DEFAULT
from bundling import bundle, parser, run
from default_cohort import add_arguments, scans_of, training_cohort

from gliomakit.cohort.read import read_cohort
from gliomakit.core.training import TrainOptions
from gliomakit.imaging.study import Study
from gliomakit.imaging.write import write_image
from gliomakit.models.folder import Model
from gliomakit.pipeline.case import Case
from gliomakit.pipeline.recipes import train
from gliomakit.preprocess.scans import options_for

TERMS = (
    f"{TERMS_OF_DEFAULT} The network also learnt from the scans and masks of BraTS-Africa, UPENN-GBM, UCSF-PDGM, "
    "TCGA-GBM, TCGA-LGG and other BraTS collections, and its first layers are a copy of the bundled segmenter's. The "
    "masks are the work of those collections' experts and the BraTS annotators, or of a model. Copies from the BraTS "
    "challenges fall under the challenge's citation terms."
)
# The out-of-fold scores that the manual's example of `glioma biology` reads.
SCORES = ["id", "pred_idh", "pred_codel_1p19q", "pred_grade4", "dps", "dps_group"]
# Nearly all the IDH-mutant tumours with scans are TCGA's, so no other site could train a network for them.
SETTINGS = {"preset": "local", "distil": "yes", "validation": "folds"}


def prepared_files(patient: str, read: Callable[[], Study], folder: Path) -> dict[str, object]:
    """A row for the patient's prepared scans and automatic mask, which are written once."""
    if not (mask := folder / "mask.nii.gz").exists():
        # The lower-grade set has no voxel size, and the one that is assumed makes a few brains too large.
        case = Case.segmented(read(), options=options_for(trusted=True))
        assert case.mask and case.scans and case.scans.prepared
        for name, image in case.scans.prepared.images.items():
            write_image(image, folder / f"{name}.nii.gz")
        write_image(case.mask.image, mask)
    files = {path.name.removesuffix(".nii.gz"): str(path) for path in folder.glob("*.nii.gz")}
    return {"id": patient, "labels": "brats2023" if "t1c" in files else "whole", "trusted": True, **files}


def cohort_with_images(data: Path, studies: Path, lower_grade: Path, cache: Path) -> pd.DataFrame:
    """The default predictor's patients, with the scans and the automatic mask, or else a public mask, of some."""
    scanned = [prepared_files(name, read, cache / "prepared" / name) for name, read in scans_of(studies, lower_grade)]
    masks = read_cohort(data / "masks.csv")[["id", "mask", "labels"]]
    images = pd.concat([pd.DataFrame(scanned), masks]).drop_duplicates("id")
    return training_cohort(data, studies, lower_grade, cache).merge(images, on="id", how="left")


def build(
    data: Path, studies: Path, lower_grade: Path, cache: Path, holdout_fold: int | None, out: Path, scratch: Path
) -> Model:
    options = TrainOptions(terms=TERMS, holdout_fold=holdout_fold, settings=SETTINGS)
    model = train("multitask", cohort_with_images(data, studies, lower_grade, cache), scratch / "model", options)
    losses, predictions = model.training_table("losses"), model.training_table("predictions")
    assert losses is not None and predictions is not None
    return bundle(model, out, losses=losses[losses["member"] == "All patients"], scores=predictions[SCORES])


if __name__ == "__main__":
    arguments = parser("multitask", __doc__)
    add_arguments(arguments)
    arguments.add_argument("--holdout-fold", type=int, help="keep a fold out, as the test of the overlays needs")
    run(build, arguments)
