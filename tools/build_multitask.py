"""Builds the bundled `multitask` model from the public scans and masks, distilled from the default predictor."""

from pathlib import Path

import pandas as pd
from build_default import TERMS as TERMS_OF_DEFAULT
from build_default import among_mutant, pooled
from bundling import bundle, parser, run, with_further
from default_cohort import add_arguments, scanned_patients, training_cohort
from scipy.special import expit, logit

from gliomakit.cohort.read import read_cohort
from gliomakit.core.names import SEQUENCES
from gliomakit.core.training import TrainOptions
from gliomakit.models.folder import Model
from gliomakit.pipeline.recipes import train
from gliomakit.predictors.base import Json
from gliomakit.predictors.default.network import shift
from gliomakit.predictors.table import CODEL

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


def cohort_with_images(data: Path, studies: Path, lower_grade: Path, cache: Path) -> pd.DataFrame:
    """The default predictor's patients, with the scans and the automatic mask, or else a public mask, of some."""
    scanned = scanned_patients(studies, lower_grade, cache).filter([*SEQUENCES, "mask", "labels", "trusted"])
    masks = read_cohort(data / "masks.csv")[["id", "mask", "labels"]]
    images = pd.concat([scanned.reset_index(), masks]).drop_duplicates("id")
    return training_cohort(data, studies, lower_grade, cache).merge(images, on="id", how="left")


def blended_validation(scored: pd.DataFrame) -> Json:
    """The regressions with the network's share, beside the regressions alone. Neither has seen the patient."""
    found = {}
    for marker, patients in (("idh", scored), (CODEL, among_mutant(scored)), ("grade4", scored)):
        network, alone = (patients[f"{source}_{marker}"].to_numpy(float) for source in ("pred", "baseline"))
        blended = {f"pred_{marker}": expit(logit(alone) + shift(alone, network))}
        found[marker] = pooled(patients.assign(**blended).drop(columns=f"call_{marker}", errors="ignore"), marker)
    return found


def build(
    data: Path, studies: Path, lower_grade: Path, cache: Path, holdout_fold: int | None, out: Path, scratch: Path
) -> Model:
    options = TrainOptions(terms=TERMS, holdout_fold=holdout_fold, settings=SETTINGS)
    cohort = cohort_with_images(data, studies, lower_grade, cache)
    model = train("multitask", cohort, scratch / "model", options)
    losses, predictions = model.training_table("losses"), model.training_table("predictions")
    assert losses is not None and predictions is not None
    with_scans = predictions[predictions["id"].isin(cohort.dropna(subset=["flair", "t1c"])["id"])]
    model = with_further(model, {"blended": blended_validation(with_scans)})
    return bundle(model, out, losses=losses[losses["member"] == "All patients"], scores=predictions[SCORES])


if __name__ == "__main__":
    arguments = parser("multitask", __doc__)
    add_arguments(arguments)
    arguments.add_argument("--holdout-fold", type=int, help="keep a fold out, as the test of the overlays needs")
    run(build, arguments)
