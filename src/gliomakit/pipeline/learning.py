"""What the recipes on features do alike: find a cohort's features, train, score, and give an opinion."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gliomakit.core.errors import GliomaError
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.core.radiomics import FeatureRow
from gliomakit.core.results import Opinion
from gliomakit.core.training import TrainOptions
from gliomakit.models.folder import Model, check_destination

if TYPE_CHECKING:
    from pandas import DataFrame

    from gliomakit.cohort.features import Features
    from gliomakit.cohort.options import ReadOptions
    from gliomakit.imaging.image import Image
    from gliomakit.learners.tabular.settings import Learner
    from gliomakit.preprocess.evidence import Evidence

_TABLES_ONLY = (
    "{} was trained on another tool's feature table, so it cannot run on images. Score a table from that tool with "
    "`glioma predict MODEL COHORT --features TABLE`."
)


def train(kind: "type[Learner]", cohort: "DataFrame", out: Path, options: TrainOptions, progress: Progress) -> Model:
    """Feature tables come first, then the cohort's own feature columns, and then its images."""
    from gliomakit.cohort.features import cohort_features
    from gliomakit.learners.tabular.inputs import labelled
    from gliomakit.learners.tabular.train import train

    learner = kind.chosen(options)
    check_destination(out)
    cohort = labelled(learner, cohort)
    features, extraction = cohort_features(cohort, options.features, options.reading), None
    if not features.sources:
        features, extraction = _extracted(learner, cohort, portion(progress, 0, 0.5))
        progress = portion(progress, 0.5, 1)
    elif learner.extraction:
        features, extraction = _declared(learner, features)
    return train(learner, cohort, features, extraction, out, options, progress)


def _extracted(learner: "Learner", cohort: "DataFrame", progress: Progress) -> tuple["Features", dict[str, Any]]:
    from gliomakit.learners.tabular.inputs import chosen_images
    from gliomakit.pipeline.extraction import MASK_ONLY, describe
    from gliomakit.pipeline.extraction_cache import extract_cohort, image_shares

    shape = learner.extraction in MASK_ONLY
    shares = {} if shape else image_shares(cohort)
    if "mask" not in cohort or not (shape or shares):
        raise GliomaError(
            "There are no features to learn from. Give --features TABLE, or a cohort with feature columns (t1c_...), "
            "or one whose labelled patients have scans and a mask. `glioma batch` makes masks."
        )
    images = [] if shape else chosen_images(learner, shares, [name for name in shares if shares[name] >= 0.5])
    extraction = describe(learner.extraction or learner.EXTRACTION, images)
    notes = [f"Images not used: {', '.join(unused)}."] if (unused := [n for n in shares if n not in images]) else []
    features = extract_cohort(cohort, extraction, progress)
    return replace(features, notes=notes + features.notes), extraction


def _declared(learner: "Learner", features: "Features") -> tuple["Features", dict[str, Any]]:
    """The user has said that a table holds what an extraction of ours gives, so the model can run on images."""
    from gliomakit.learners.tabular.inputs import chosen_images
    from gliomakit.pipeline.extraction import columns_of, describe

    present = list(dict.fromkeys(features.sources.values()))
    extraction = describe(learner.extraction, chosen_images(learner, present, present))
    columns = columns_of(extraction)
    if absent := [name for name in columns if name not in features.sources]:
        raise GliomaError(
            f"extraction={learner.extraction} says that the features are that preset's, but there is no {absent[0]}. "
            "Leave the setting out for another tool's table."
        )
    return replace(features, values=features.values[list(columns)], sources=columns), extraction


def score(
    model: Model,
    cohort: "DataFrame",
    device: str = "auto",
    progress: Progress = silent,
    features: Sequence[str | Path] = (),
    reading: "ReadOptions | None" = None,
) -> "DataFrame":
    from gliomakit.cohort.features import cohort_features, listed
    from gliomakit.learners.tabular.score import score_features
    from gliomakit.learners.tabular.stored import unpack

    learnt, cohort = unpack(model), cohort.reset_index(drop=True)
    found = cohort_features(cohort, features, reading, learnt.names.tolist())
    if absent := [name for name in learnt.needed() if name not in found.sources]:
        if features or (found.sources and not learnt.extraction):
            raise GliomaError(
                f"{model.card.name} needs features that were not given: {listed(absent, 3)}. Where a name starts with "
                "an image and the table's headings do not, give the table as --features IMAGE=TABLE. Where it does "
                "not, leave IMAGE= out."
            )
        if not learnt.extraction:
            raise GliomaError(_TABLES_ONLY.format(model.card.name))
        if "mask" not in cohort:
            raise GliomaError(f"{model.card.name} needs a mask column, or its features as --features TABLE.")
        from gliomakit.pipeline.extraction import require_current
        from gliomakit.pipeline.extraction_cache import extract_cohort

        require_current(learnt.extraction)
        found = extract_cohort(cohort, learnt.extraction, progress)
    return score_features(learnt, cohort, found)


def extraction_of(model: Model) -> dict[str, Any]:
    """How its features are taken from images. A model that cannot run on images is refused."""
    if not (extraction := model.card.settings.get("extraction")):
        raise GliomaError(_TABLES_ONLY.format(model.card.name))
    return extraction


def opine(model: Model, evidence: "Evidence", device: str = "auto") -> tuple[Opinion, dict[str, "Image"]]:
    from gliomakit.learners.tabular.opinion import opinion
    from gliomakit.learners.tabular.stored import unpack

    learnt, study = unpack(model), evidence.study
    extraction = extraction_of(model)
    if lacking := [name for name in extraction["images"] if not study or name not in study.images]:
        raise GliomaError(
            f"{model.card.name} reads {', '.join(extraction['images'])}. Not given: {', '.join(lacking)}."
        )
    from gliomakit.pipeline.extraction import extract, require_current

    require_current(extraction)
    row = extract(extraction, study, evidence.mask) if learnt.needed() else FeatureRow({})
    said = opinion(model, row.values, evidence.age, groups=model.card.recipe == "fusion")
    return replace(said, notes=said.notes + row.warnings), {}
