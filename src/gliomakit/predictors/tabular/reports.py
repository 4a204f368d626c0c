"""The papers' tables and plots of a fitted recipe. The tables describe the fit on all patients."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gliomakit.core.names import SURVIVAL
from gliomakit.core.targets import BINARY
from gliomakit.evaluation.markers import labelled
from gliomakit.evaluation.records import Metrics, rounded, with_interval
from gliomakit.evaluation.scores import FEWEST_CASES, column
from gliomakit.evaluation.wording import Plot, Row, Section, Table, marker_of, number, plain
from gliomakit.models.folder import Model
from gliomakit.predictors.base import Json
from gliomakit.predictors.tabular.model import FittedTabular
from gliomakit.predictors.trained import load_trained
from gliomakit.report.charts import COLOURS, INK, MUTED, RULE, new_figure, svg
from gliomakit.report.plots import Line, roc_band_chart
from gliomakit.stats.classification import measures
from gliomakit.stats.roc import auc

KEPT = "The model"
BASELINE = "Ridge regression"
WIDTH = 9.8
_LONGEST_NAME = 60
_MOST_ROWS = 140
_MOST_PATIENTS = 300
_BARS = 10
_MEASURES = {
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Precision",
    "f1": "F-score",
    "auc": "AUC",
}
_STEPS = {
    "extracted": "Extracted",
    "kruskal_wallis": "Kruskal-Wallis",
    "variance": "Variance",
    "mann_whitney": "Mann-Whitney",
    "correlation": "Correlation",
    "lasso": "LASSO",
}
_LISTED = 15
_CROSS_VALIDATED = "Each model in cross-validation"
_SPLIT_MEASURES = {
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
    "mcc": "MCC",
}


def _section(tables: Mapping[str, list[Row]], plots: Mapping[str, tuple[str, str]]) -> Section:
    """From rows by title, and from a title and a drawing by file stem."""
    drawn = [
        Plot(stem, title, drawing, wide=not stem.startswith("mean_roc")) for stem, (title, drawing) in plots.items()
    ]
    return Section("", "", [Table(rows, title=title) for title, rows in tables.items() if rows], drawn)


def _titles(model: Model) -> dict[str, str]:
    stated = Metrics(target=target) if (target := model.card.settings.get("target")) else Metrics()
    return {marker: marker_of(stated, marker).title for marker in BINARY}


def fusion(model: Model) -> Section:
    kept, features, terms, titles = [], [], [], _titles(model)
    for marker, fit in model.card.settings["fits"].items():
        for image, signature in fit["signatures"].items():
            row = {"Marker": titles[marker], "Sequence": image}
            counts = {title: str(signature["kept"][step]) for step, title in _STEPS.items()}
            kept.append(row | counts | {name.title(): f"{signature[name]:g}" for name in ("neurons", "epochs", "mu")})
            features.append(row | {"Features": ", ".join(signature["features"]) or "none"})
        for name, coefficients in fit["coefficients"].items():
            formula = ", ".join(f"{term} {value:+.2f}" for term, value in coefficients.items())
            terms.append({"Marker": titles[marker], "Model": name, "Log odds": formula})
    plots, comparison = {}, model.card.validation.get("comparison", {})
    if comparison:
        plots["signatures"] = ("Signatures and fused models, in cross-validation", _areas(comparison, titles))
    table = model.training_table("selected")
    if table is not None and len(table.columns.difference(["id", *BINARY])) > 1:
        plots["heat_map"] = (
            "Training patients, clustered by the features that LASSO selected",
            _clustered(table, titles),
        )
    title = "Features left after each step, and the tuned network"
    tables = {title: kept, "Fused models": terms, "Signatures": features}
    return _section(tables | {_CROSS_VALIDATED: _measure_rows(comparison, titles)}, plots)


def forest(model: Model) -> Section:
    splits, shapes, importances, plots, titles = [], [], [], {}, _titles(model)
    for marker, fit in model.card.settings["fits"].items():
        if fit:
            row = {"Marker": titles[marker]}
            cells = {title: "{:.2f} ± {:.2f}".format(*fit["splits"][name]) for name, title in _SPLIT_MEASURES.items()}
            splits.append(row | cells)
            shape = {name.title(): str(value) for name, value in fit["shape"].items()}
            shapes.append(row | {"Features kept": str(fit["features"])} | shape)
        # A model of an earlier release did not keep its curves.
        if "roc" in fit:
            title = f"{titles[marker]}: mean ROC curve of the splits that tuned the forest, with a band of one SD"
            plots[f"mean_roc_{marker}"] = (title, _mean_roc(fit["roc"], fit["splits"]["auc"]))
        # What a model relies on means nothing where it predicts nothing.
        if fit and marker in model.card.outputs:
            title = f"{titles[marker]}: permutation importance"
            plots[f"importance_{marker}"] = (title, _importance(fit["importance"]))
            for feature, (mean, sd) in fit["importance"].items():
                cells = {"Feature": feature, "Rise in squared error": f"{mean:.4f}", "SD": f"{sd:.4f}"}
                importances.append({"Marker": titles[marker]} | cells)
    title = "The 60/40 splits that tuned each forest, as the paper reports them (mean ± SD)"
    return _section({title: splits, "Tuned forests": shapes, "Permutation importance": importances}, plots)


def physio(model: Model) -> Section:
    titles, comparison = _titles(model), model.card.validation.get("comparison", {})
    rows = [
        {"Marker": titles[marker], "Learner": learner, "Features": ", ".join(features)}
        for marker, fit in model.card.settings["fits"].items()
        for learner, features in fit["selected"].items()
    ]
    plots = {
        f"learners_{marker}": (f"{titles[marker]}: class-weighted measures in cross-validation", _grid(found))
        for marker, found in comparison.items()
    }
    return _section({"Selected features": rows, _CROSS_VALIDATED: _measure_rows(comparison, titles)}, plots)


def radiomics(model: Model) -> Section:
    best, rows, titles = load_trained(model).best, [], _titles(model)
    assert isinstance(best, FittedTabular)
    for marker, fitted in best.models.items():
        weights = fitted.arrays["weight"]
        for n in np.argsort(-np.abs(weights))[:_LISTED]:
            feature = str(best.names[fitted.columns[n]])
            rows.append({"Marker": titles[marker], "Feature": feature, "Log odds per SD": f"{weights[n]:+.3f}"})
    return _section({"Largest coefficients": rows}, {})


def signature(model: Model) -> Section:
    fit = model.card.settings["fits"][SURVIVAL]
    rows = [
        {"Feature": name, "Log hazard per SD": f"{weight:+.4f}", "Hazard ratio per SD": f"{np.exp(weight):.3f}"}
        for name, weight in sorted(fit["coefficients"].items(), key=lambda item: -abs(item[1]))
    ]
    caption = f"At the penalty {fit['penalty']:.4g}. The penalty shrinks each coefficient, so none has an interval."
    return Section("", "", [Table(rows, caption, "The signature")])


def on_test_cohort(model: Model, metrics: Metrics) -> Section:
    """The learners, signatures and clinical models of a recipe, each by itself, on a cohort that is new to all."""
    titles, comparison = _titles(model), metrics["comparison"]
    plots = []
    for marker, found in comparison.items():
        pooled = metrics["markers"][marker]["pooled"]
        if min(pooled["altered"], pooled["patients"] - pooled["altered"]) >= FEWEST_CASES:
            plots.append(Plot(f"{marker}_learners", f"{titles[marker]}: each model", _grid(found), wide=True))
            areas = _areas({marker: found}, titles)
            plots.append(Plot(f"{marker}_learners_auc", f"{titles[marker]}: each model's AUC", areas, wide=True))
    caption = "Calls are made at 50%. Each class takes its turn as the positive one, and counts by its size."
    table = Table(_measure_rows(comparison, titles), caption)
    return Section("Each model of this training, on this cohort", "", [table], plots, "learners")


def compare(scored: pd.DataFrame, titles: Mapping[str, str]) -> dict[str, dict[str, Json]]:
    """For each marker, and the model and each comparator: the AUC, and class-weighted measures at one half."""
    return {marker: found for marker in BINARY if (found := _compare(scored, marker, titles))}


def _measure_rows(comparison: Mapping[str, Mapping[str, Json]], titles: Mapping[str, str]) -> list[Row]:
    return [
        {"Marker": titles[marker], "Model": name}
        | {title: (number if key == "auc" else plain)(found[key]) for key, title in _MEASURES.items()}
        | {"Errors": str(found["errors"])}
        for marker, models in comparison.items()
        for name, found in models.items()
    ]


def _compare(scored: pd.DataFrame, marker: str, titles: Mapping[str, str]) -> dict[str, Json]:
    names = {f"rival_{name}": title for name, title in titles.items()} | {"baseline": BASELINE, "pred": KEPT}
    scored = labelled(scored, marker)
    found = {}
    for prefix, title in names.items():
        score = column(scored, f"{prefix}_{marker}")
        truth, score = column(scored, marker)[~np.isnan(score)] == 1, score[~np.isnan(score)]
        if truth.any() and not truth.all():
            area = auc(truth, score)
            found[title] = {"auc": with_interval(area.value, area.interval()), **class_weighted(truth, score >= 0.5)}
    return found


def class_weighted(truth: np.ndarray, called: np.ndarray) -> Json:
    """Each class takes its turn as the positive one, and counts by its size. So sensitivity equals accuracy."""
    tp, fn = (truth & called).sum(), (truth & ~called).sum()
    fp, tn = (~truth & called).sum(), (~truth & ~called).sum()
    both, shares = measures([tp, tn], [fn, fp], [fp, fn], [tn, tp]), [truth.mean(), 1 - truth.mean()]
    names = ("accuracy", "sensitivity", "specificity", "ppv", "f1")
    return {name: rounded(np.nan_to_num(both[name]) @ shares) for name in names} | {"errors": int(fn + fp)}


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"{name[:28]}\N{HORIZONTAL ELLIPSIS}{name[29 - _LONGEST_NAME :]}"


def _mean_roc(curve: Mapping[str, list[float]], area: list[float]) -> str:
    rates, mean, sd = (np.array([0, *curve[name]]) for name in ("false_positive", "mean", "sd"))
    label = "Mean AUC {:.2f} ± {:.2f}".format(*area)
    return roc_band_chart(Line(label, rates, mean, low=(mean - sd).clip(0, 1), high=(mean + sd).clip(0, 1)))


def _areas(comparison: dict[str, dict[str, Json]], marker_titles: Mapping[str, str]) -> str:
    titles = list(dict.fromkeys(title for rows in comparison.values() for title in rows))
    figure = new_figure(WIDTH, 0.9 + 0.27 * len(titles))
    panels = figure.subplots(1, len(comparison), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (marker, rows) in zip(panels, comparison.items(), strict=True):
        axes.axvline(0.5, color=RULE)
        for title, found in rows.items():
            area, row, colour = found["auc"], titles.index(title), COLOURS[1 if title == KEPT else 0]
            axes.plot([area["low"], area["high"]], [row, row], color=colour)
            axes.plot(area["value"], row, "o", color=colour, markersize=5)
        axes.set_title(marker_titles[marker], fontsize=10)
        axes.set_xlabel("AUC, with its 95% interval", fontsize=9)
    panels[0].set_yticks(range(len(titles)), titles)
    panels[0].set(ylim=(len(titles) - 0.5, -0.5), xlim=(None, 1))
    return svg(figure)


def _importance(importance: dict[str, list[float]]) -> str:
    names = sorted(importance, key=lambda name: -importance[name][0])[:_BARS]
    mean, sd = np.transpose([importance[name] for name in names])
    figure = new_figure(WIDTH, 0.7 + 0.25 * len(names))
    axes = figure.subplots()
    axes.barh(range(len(names)), mean, xerr=sd, color=COLOURS[0], ecolor=MUTED)
    axes.set_yticks(range(len(names)), map(_short, names))
    axes.invert_yaxis()
    axes.set_xlabel("Rise in squared error when shuffled (mean and SD over the splits)", fontsize=9)
    return svg(figure)


def _grid(rows: dict[str, Json]) -> str:
    values = np.array([[(row | {"auc": row["auc"]["value"]})[name] for name in _MEASURES] for row in rows.values()])
    figure = new_figure(WIDTH, 0.6 + 0.28 * len(rows))
    axes = figure.subplots()
    axes.pcolormesh(values, cmap="Blues", vmin=0.5, vmax=1.05, edgecolors="white", linewidth=1)
    centred: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 9}
    for (row, place), value in np.ndenumerate(values):
        axes.text(place + 0.5, row + 0.5, f"{value:.3f}", color="white" if value > 0.82 else INK, **centred)
    for row, found in enumerate(rows.values()):
        axes.text(len(_MEASURES) + 0.5, row + 0.5, str(found["errors"]), color=INK, **centred)
    axes.set_xticks(np.arange(len(_MEASURES) + 1) + 0.5, [*_MEASURES.values(), "Errors"])
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.set(xlim=(0, len(_MEASURES) + 1), ylim=(len(rows), 0))
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    return svg(figure)


def _clustered(table: pd.DataFrame, marker_titles: Mapping[str, str]) -> str:
    """Ward's clustering of patients and of features. The markers are drawn above, and play no part in it."""
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch
    from scipy.cluster import hierarchy

    table = table.sample(_MOST_PATIENTS, random_state=0) if len(table) > _MOST_PATIENTS else table
    markers = [marker for marker in BINARY if marker in table]
    values = table.drop(columns=["id", *markers])
    heights = [0.8, 0.17 * len(markers), 0.115 * np.clip(values.shape[1], 14, _MOST_ROWS), 0.1]
    figure = new_figure(WIDTH, sum(heights) + 0.7)
    figure.get_layout_engine().set(h_pad=0.02, w_pad=0.01, hspace=0, wspace=0)  # type: ignore[union-attr, call-arg]
    axes = figure.subplot_mosaic(
        [[".", "patients"], [".", "markers"], ["features", "map"], [".", "scale"]],
        height_ratios=heights,
        width_ratios=[1, 8],
    )
    order = {}
    for name, x in (("patients", values.to_numpy()), ("features", values.to_numpy().T)):
        tree = hierarchy.dendrogram(hierarchy.linkage(x, "ward"), no_plot=True)
        along, up = (np.c_[tree[key], np.full(len(x) - 1, np.nan)].ravel() for key in ("icoord", "dcoord"))
        axes[name].plot(*((along, up) if name == "patients" else (-up, along)), color=MUTED, linewidth=0.6)
        axes[name].set(**({"xlim": (0, 10 * len(x))} if name == "patients" else {"ylim": (10 * len(x), 0)}))
        axes[name].set_axis_off()
        order[name] = tree["leaves"]

    cells: dict[str, Any] = {"aspect": "auto", "interpolation": "none"}
    states = {"Unaltered": RULE, "Altered": INK}
    labels = table[markers].to_numpy(float)[order["patients"]].T
    axes["markers"].imshow(labels, cmap=ListedColormap(list(states.values())), vmin=0, vmax=1, **cells)
    shown = values.iloc[order["patients"], order["features"]]
    image = axes["map"].imshow(shown.to_numpy().T, cmap="RdBu_r", vmin=-3, vmax=3, **cells)
    names = [_short(name) for name in shown] if shown.shape[1] <= _MOST_ROWS else []
    for name, titles in (("markers", [marker_titles[marker] for marker in markers]), ("map", names)):
        axes[name].set_yticks(range(len(titles)), titles)
        axes[name].set_xticks([])
        axes[name].tick_params(length=0, labelleft=False, labelright=True, labelsize=7)
        axes[name].spines[:].set_visible(False)
    figure.colorbar(image, axes["scale"], orientation="horizontal").set_label("SD from the mean", fontsize=9)
    key = [Patch(facecolor=c, edgecolor=MUTED, label=text) for text, c in (states | {"Unknown": "white"}).items()]
    axes["patients"].legend(handles=key, loc="lower left", bbox_to_anchor=(1, 0), frameon=False, fontsize=8)
    return svg(figure)
