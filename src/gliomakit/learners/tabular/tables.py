"""The papers' tables of a fitted recipe: rows of text under their titles. They describe the fit on all patients."""

import numpy as np

from gliomakit.core.names import MARKERS
from gliomakit.learners.tabular.stored import unpack
from gliomakit.models.folder import Model

Tables = dict[str, list[dict[str, str]]]

_STEPS = {
    "extracted": "Extracted",
    "kruskal_wallis": "Kruskal-Wallis",
    "variance": "Variance",
    "mann_whitney": "Mann-Whitney",
    "correlation": "Correlation",
    "lasso": "LASSO",
}
_MEASURES = {
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
    "mcc": "MCC",
}
_LISTED = 15


def fusion_tables(model: Model) -> Tables:
    kept, features, terms = [], [], []
    for marker, fit in model.card.settings["fits"].items():
        for image, signature in fit["signatures"].items():
            row = {"Marker": MARKERS[marker].title, "Sequence": image}
            counts = {title: str(signature["kept"][step]) for step, title in _STEPS.items()}
            kept.append(row | counts | {name.title(): f"{signature[name]:g}" for name in ("neurons", "epochs", "mu")})
            features.append(row | {"Features": ", ".join(signature["features"]) or "none"})
        for name, coefficients in fit["coefficients"].items():
            formula = ", ".join(f"{term} {value:+.2f}" for term, value in coefficients.items())
            terms.append({"Marker": MARKERS[marker].title, "Model": name, "Log odds": formula})
    return {"Features left after each step, and the tuned network": kept, "Fused models": terms, "Signatures": features}


def forest_tables(model: Model) -> Tables:
    splits, shapes = [], []
    for marker, fit in model.card.settings["fits"].items():
        if fit:
            row = {"Marker": MARKERS[marker].title}
            figures = {title: "{:.2f} ± {:.2f}".format(*fit["splits"][name]) for name, title in _MEASURES.items()}
            splits.append(row | figures)
            shape = {name.title(): str(value) for name, value in fit["shape"].items()}
            shapes.append(row | {"Features kept": str(fit["features"])} | shape)
    title = "The 60/40 splits that tuned each forest, as the paper reports them (mean ± SD)"
    return {title: splits, "Tuned forests": shapes} if splits else {}


def physio_tables(model: Model) -> Tables:
    rows = [
        {"Marker": MARKERS[marker].title, "Learner": learner, "Features": ", ".join(features)}
        for marker, fit in model.card.settings["fits"].items()
        for learner, features in fit["selected"].items()
    ]
    return {"Selected features": rows} if rows else {}


def radiomics_tables(model: Model) -> Tables:
    learnt, rows = unpack(model), []
    for marker, fitted in learnt.predictor.models.items():
        weights = fitted.arrays["weight"]
        for n in np.argsort(-np.abs(weights))[:_LISTED]:
            feature = str(learnt.names[fitted.columns[n]])
            rows.append({"Marker": MARKERS[marker].title, "Feature": feature, "Log odds per SD": f"{weights[n]:+.3f}"})
    return {"Largest coefficients": rows} if rows else {}
