"""The report's pictures."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gliomakit.core.names import MARKERS, REGION_TITLES
from gliomakit.evaluation.figures import Figures, column
from gliomakit.evaluation.wording import Picture, baseline_name, number, p_text
from gliomakit.genotype.groups import GROUPS
from gliomakit.report.charts import COLOURS, MUTED, RISK_COLOURS, RULE
from gliomakit.report.plots import Line, line_chart, matrix_chart, spread_chart, survival_chart
from gliomakit.survival.time import ENDPOINTS, LANDMARK_MONTHS

MASK_TITLES = {"dice": "Dice", "hd95": "95% Hausdorff distance, mm"}

_DIAGONAL = Line("", (0, 1), (0, 1), RULE, dashed=True)
_SQUARE: dict[str, Any] = {"xlim": (-0.01, 1.01), "ylim": (-0.01, 1.01)}
_ROC_TITLES = ("1 \N{MINUS SIGN} specificity", "Sensitivity")
_LANDMARK_COLOURS = dict(zip(LANDMARK_MONTHS, COLOURS, strict=False))
_GROUP_COLOURS = dict(zip(GROUPS, COLOURS, strict=False))
_LOSS_POINTS = 100


def marker_pictures(summary: Figures, name: str) -> list[Picture]:
    marker, detail, pooled = MARKERS[name], summary["classification"][name], summary["markers"][name]["pooled"]
    curves = [_roc(f"Model: {number(pooled['auc'])}", detail["roc"]["model"], COLOURS[0])]
    for rival, title, colour in (("baseline", baseline_name(summary), COLOURS[4]), ("age_alone", "Age alone", MUTED)):
        if rival in pooled:
            curves.append(_roc(f"{title}: {pooled[rival]['auc']['value']:.3f}", detail["roc"][rival], colour))

    classes = detail["pooled"]["truly_altered"], detail["pooled"]["truly_unaltered"]
    calls = {"altered": marker.altered, "indeterminate": "indeterminate", "unaltered": marker.unaltered}
    if not any(counts["indeterminate"] for counts in classes):
        del calls["indeterminate"]
    matrix = [[counts[call] for call in calls] for counts in classes]

    bands = [_bands("", detail["calibration"], COLOURS[0]), _DIAGONAL]
    shares = f"Predicted probability, {marker.altered}", "Observed share"
    charts = {
        "roc": ("ROC curve, with the AUC", line_chart([*curves, _DIAGONAL], *_ROC_TITLES, **_SQUARE)),
        "confusion": ("confusion matrix", matrix_chart(matrix, [marker.altered, marker.unaltered], [*calls.values()])),
        "calibration": ("calibration", line_chart(bands, *shares, **_SQUARE)),
        "decision": ("decision curve", _decision(detail["decision_curve"], baseline_name(summary))),
    }
    return [Picture(f"{name}_{kind}", f"{marker.title}: {title}", svg) for kind, (title, svg) in charts.items()]


def confusion_picture(stem: str, title: str, figures: Figures) -> Picture:
    chart = matrix_chart(figures["counts"], figures["labels"], figures["labels"])
    return Picture(f"{stem}_confusion", f"{title}: confusion matrix", chart)


def prognosis_pictures(endpoint: str, detail: Figures) -> list[Picture]:
    names, points = ENDPOINTS[endpoint], detail["landmarks"]
    charts = {"kaplan_meier": ("Kaplan-Meier curves, with 95% bands", _kaplan_meier(endpoint, detail["kaplan_meier"]))}
    curves, bands = [], []
    for point in points:
        label, colour = f"{point['months']} months", _LANDMARK_COLOURS[point["months"]]
        curves.append(_roc(f"{label}: {number(point['auc'])}", point["roc"], colour))
        bands += [_bands(label, point["calibration"], colour)] if point["calibration"] else []
    if curves:
        charts["roc"] = "time-dependent ROC curves", line_chart([*curves, _DIAGONAL], *_ROC_TITLES, **_SQUARE)
    if bands:
        shares = f"Predicted share {names.state.lower()}", "Kaplan-Meier estimate"
        charts["calibration"] = "calibration", line_chart([*bands, _DIAGONAL], *shares, **_SQUARE)
    for title, group in (item for groups in detail["subgroups"].values() for item in groups.items()):
        if group["hazard_ratio"] and endpoint == "os":
            stem = "kaplan_meier_" + re.sub(r"\W", "_", title.lower())
            charts[stem] = title, _kaplan_meier(endpoint, group["kaplan_meier"])
    return [Picture(f"{endpoint}_{kind}", f"{names.title}: {title}", svg) for kind, (title, svg) in charts.items()]


def group_pictures(figures: Figures) -> list[Picture]:
    curves = [
        Picture(f"{endpoint}_{side}_groups", f"{names.title} of the {side} groups", _kaplan_meier(endpoint, found))
        for endpoint, names in ENDPOINTS.items()
        for side, found in figures.get(endpoint, {}).get("kaplan_meier", {}).items()
    ]
    return [*curves, confusion_picture("groups", "Molecular groups", figures)]


def mask_pictures(scored: pd.DataFrame) -> list[Picture]:
    drawn = []
    for measure, title in MASK_TITLES.items():
        samples = {name: column(scored, f"{measure}_{region}") for region, name in REGION_TITLES.items()}
        samples = {name: values[np.isfinite(values)] for name, values in samples.items() if np.isfinite(values).any()}
        if samples:
            chart = spread_chart(samples, title, ylim=(-0.02, 1.02 if measure == "dice" else None))
            drawn.append(Picture(measure, f"{title}: median, quartiles and outlying patients", chart))
    return drawn


def loss_pictures(losses: pd.DataFrame) -> list[Picture]:
    """One for each stage, with a line for each member of an ensemble."""
    losses = losses.reindex(columns=["stage", "member", "loss", "validation_loss"])
    drawn = []
    for index, (stage, steps) in enumerate(losses.groupby("stage", sort=False, dropna=False)):
        lines: list[Line] = []
        for _, member in steps.groupby("member", sort=False, dropna=False):
            for name, label, colour in (
                ("loss", "Training", COLOURS[0]),
                ("validation_loss", "Validation", COLOURS[1]),
            ):
                values = column(member, name)
                if len(at := np.flatnonzero(np.isfinite(values))):
                    runs = np.array_split(at, min(len(at), _LOSS_POINTS))
                    line = Line(label, [run.mean() + 1 for run in runs], [values[run].mean() for run in runs], colour)
                    lines.append(replace(line, label="") if any(other.label == label for other in lines) else line)
        if lines:
            title = "Loss in training" + ("" if pd.isna(stage) else f": {stage}")
            stem = "losses" + ("" if pd.isna(stage) else f"_{index + 1}")
            drawn.append(Picture(stem, title, line_chart(lines, "Step", "Loss", "upper right")))
    return drawn


def _roc(label: str, points: Figures, colour: str) -> Line:
    return Line(label, points["false_positive"], points["true_positive"], colour)


def _bands(label: str, bands: Figures, colour: str) -> Line:
    return Line(label, bands["predicted"], bands["observed"], colour, low=bands["low"], high=bands["high"])


def _decision(benefit: Figures, baseline: str) -> str:
    at, top = benefit["threshold"], max(benefit["model"] + benefit["all"] + [0.01])
    lines = [
        Line("Model", at, benefit["model"]),
        *([Line(baseline, at, benefit["baseline"], COLOURS[4])] if "baseline" in benefit else []),
        Line("Act on all", at, benefit["all"], MUTED, dashed=True),
        Line("Act on none", (0, 1), (0, 0), RULE),
    ]
    limits = {"xlim": (0, 1), "ylim": (-0.15 * top, 1.25 * top)}
    return line_chart(lines, "Threshold probability", "Net benefit", "upper right", **limits)


def _kaplan_meier(endpoint: str, figures: Figures) -> str:
    groups = figures["groups"]
    colours = [(RISK_COLOURS | _GROUP_COLOURS).get(name, COLOURS[0]) for name in groups]
    titles = {"low": "Low risk", "high": "High risk", "all": "All"}
    remark = f"Log-rank {p_text(figures['log_rank'], named=True)}" if figures["log_rank"] else ""
    named = {titles.get(name, name): group for name, group in groups.items()}
    return survival_chart(named, figures["at_risk_months"], colours, ENDPOINTS[endpoint].title, remark)
