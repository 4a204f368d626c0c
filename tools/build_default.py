"""Builds the bundled `default` model from all five public sources."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
from build_volumetric import TERMS as TERMS_OF_VOLUMES
from bundling import bundle, parser, run, with_further
from default_cohort import add_arguments, lower_grade_folders, training_cohort

from gliomakit.core.names import SURVIVAL
from gliomakit.core.training import TrainOptions
from gliomakit.evaluation.markers import marker_summary
from gliomakit.evaluation.records import MarkerGroup
from gliomakit.evaluation.scores import sites
from gliomakit.models.folder import Model
from gliomakit.pipeline.recipes import train
from gliomakit.predictors.default.network import SHARE
from gliomakit.predictors.default.predictor import fit_default
from gliomakit.predictors.default.reading import read_patients
from gliomakit.predictors.table import CODEL, RESULT_COLUMNS, Table

TERMS = (
    "Under CC BY-NC-SA 4.0, the terms of the LGG Segmentation Dataset (Buda, Saha and Mazurowski, from TCGA-LGG), "
    "whose scans it learnt from. It also learnt from shape and intensity statistics, by Hollet and others, of "
    f"UTSW-Glioma, UCSF-PDGM and UPENN-GBM (CC BY 4.0). {TERMS_OF_VOLUMES}"
)
NETWORK = "multitask"
NOTES = (
    "Validation leaves out TCGA a hospital at a time. Patients with scans are measured on their automatic masks.",
    "The metrics are those of the regressions, without the network. Its own card has its validation.",
)


def build(
    data: Path, studies: Path, lower_grade: Path, cache: Path, held_out: Path | None, out: Path, scratch: Path
) -> Model:
    cohort = training_cohort(data, studies, lower_grade, cache)
    cohort = cohort[cohort.filter(RESULT_COLUMNS).notna().any(axis=1)]
    if held_out:
        held_out_scores(cohort).to_csv(held_out, index=False)
    model = with_network(train("default", cohort, scratch / "model", TrainOptions(terms=TERMS)))
    scored = model.training_table("predictions")
    assert scored is not None
    # Here the enhancement and the age tell least.
    scored = scored[scored["id"].isin(lower_grade_folders(lower_grade))]
    further = {"idh": pooled(scored, "idh"), CODEL: pooled(among_mutant(scored), CODEL)}
    return bundle(with_further(model, {"lower_grade": further}), out)


def among_mutant(scored: pd.DataFrame) -> pd.DataFrame:
    """The IDH-mutant tumours, with 1p/19q as it is shown once their IDH is entered."""
    mutant = scored[scored["idh"] == 1].drop(columns=f"call_{CODEL}", errors="ignore")
    for source in ("pred", "baseline"):
        mutant[f"{source}_{CODEL}"] /= mutant[f"{source}_idh"]
    # Age alone is ranked as favouring the young, but among mutant tumours it is the old who are codeleted.
    return mutant.assign(age=-mutant["age"])


def pooled(scored: pd.DataFrame, marker: str) -> MarkerGroup:
    summary = marker_summary(scored, marker)
    assert summary
    return summary["pooled"]


def with_network(model: Model) -> Model:
    """The bundled network joins after fitting, because it is itself distilled from the regressions."""
    card = model.card
    variants = {name: settings | {"network": NETWORK} for name, settings in card.settings["variants"].items()}
    description = f"{card.description} With scans, the {NETWORK} network has {SHARE:.0%} of each marker's log odds."
    notes = [*card.training["notes"], *NOTES]
    settings, training = card.settings | {"variants": variants}, card.training | {"notes": notes}
    return replace(model, card=replace(card, description=description, settings=settings, training=training))


def held_out_scores(cohort: pd.DataFrame) -> pd.DataFrame:
    """Each patient's scores by a fit without their hospital, from whichever inputs they have. Nothing is withheld."""
    cohort = cohort[cohort["whole_ml"] > 0]
    patients = Table(Table.of(cohort, RESULT_COLUMNS) | read_patients(cohort), site=sites(cohort))
    scores = Table(id=patients["id"], site=patients["site"])
    for hospital in cohort["institution"].unique():
        is_tested = (cohort["institution"] == hospital).to_numpy()
        model, _ = fit_default(patients.rows(~is_tested), "full", ("grade4", "idh", CODEL, SURVIVAL))
        scores.fill(is_tested, replace(model, required=()).predict(patients.rows(is_tested)))
    return pd.DataFrame(scores)


if __name__ == "__main__":
    arguments = parser("default", __doc__)
    add_arguments(arguments)
    arguments.add_argument("--held-out", type=Path, help="also write each patient's scores, as the nomogram needs them")
    run(build, arguments)
