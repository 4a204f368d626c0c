"""The report's plots. None is drawn from fewer than `FEWEST_CASES` events, masks, or patients of a class."""

import re
from typing import Any

import numpy as np
import pandas as pd

from gliomakit.core.names import REGION_TITLES
from gliomakit.evaluation import records
from gliomakit.evaluation.scores import FEWEST_CASES, column
from gliomakit.evaluation.wording import Plot, baseline_name, endpoint_of, marker_of, number, p_text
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


def marker_plots(summary: records.Metrics, name: str) -> list[Plot]:
    marker, detail = marker_of(summary, name), summary["classification"][name]
    pooled = summary["markers"][name]["pooled"]
    if min(pooled["altered"], pooled["patients"] - pooled["altered"]) < FEWEST_CASES:
        return []
    curves = [_roc(f"Model: {number(pooled['auc'])}", detail["roc"]["model"], COLOURS[0])]
    if "baseline" in pooled:
        label = f"{baseline_name(summary)}: {pooled['baseline']['auc']['value']:.3f}"
        curves.append(_roc(label, detail["roc"]["baseline"], COLOURS[4]))
    if "age_alone" in pooled:
        curves.append(_roc(f"Age alone: {pooled['age_alone']['auc']['value']:.3f}", detail["roc"]["age_alone"], MUTED))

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
    return [Plot(f"{name}_{kind}", f"{marker.title}: {title}", svg) for kind, (title, svg) in charts.items()]


def confusion_plots(stem: str, title: str, confusion: records.Confusion) -> list[Plot]:
    if confusion["patients"] < 2 * FEWEST_CASES:
        return []
    chart = matrix_chart(confusion["counts"], confusion["labels"], confusion["labels"])
    return [Plot(f"{stem}_confusion", f"{title}: confusion matrix", chart)]


def survival_plots(metrics: records.Metrics, endpoint: str) -> list[Plot]:
    names, detail = endpoint_of(metrics, endpoint), metrics["prognosis"][endpoint]
    if not _has_events(detail["kaplan_meier"]):
        return []
    points = [one for one in detail["landmarks"] if min(one["events"], one["followed_longer"]) >= FEWEST_CASES]
    charts = {
        "kaplan_meier": ("Kaplan-Meier curves, with 95% bands", _kaplan_meier(names.title, detail["kaplan_meier"]))
    }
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
        if group["hazard_ratio"] and endpoint == "os" and _has_events(group["kaplan_meier"]):
            stem = "kaplan_meier_" + re.sub(r"\W", "_", title.lower())
            charts[stem] = title, _kaplan_meier(names.title, group["kaplan_meier"])
    return [Plot(f"{endpoint}_{kind}", f"{names.title}: {title}", svg) for kind, (title, svg) in charts.items()]


def group_plots(endpoint: str, survival: records.GroupSurvival) -> list[Plot]:
    title = ENDPOINTS[endpoint].title
    return [
        Plot(f"{endpoint}_{side}_groups", f"{title} of the {side} groups", _kaplan_meier(title, curves))
        for side, curves in survival["kaplan_meier"].items()
        if _has_events(curves)
    ]


def mask_plots(scored: pd.DataFrame) -> list[Plot]:
    drawn = []
    for measure, title in MASK_TITLES.items():
        samples = {name: column(scored, f"{measure}_{region}") for region, name in REGION_TITLES.items()}
        samples = {name: values[np.isfinite(values)] for name, values in samples.items()}
        samples = {name: values for name, values in samples.items() if len(values) >= FEWEST_CASES}
        if samples:
            chart = spread_chart(samples, title, ylim=(-0.02, 1.02 if measure == "dice" else None))
            drawn.append(Plot(measure, f"{title}: median, quartiles and outlying patients", chart))
    return drawn


def loss_plots(losses: pd.DataFrame) -> list[Plot]:
    """One for each stage, with a line for each member of an ensemble."""
    losses = losses.reindex(columns=["stage", "member", "loss", "validation_loss"])
    drawn = []
    for index, (stage, steps) in enumerate(losses.groupby("stage", sort=False, dropna=False)):
        lines = []
        for name, label, colour in (("loss", "Training", COLOURS[0]), ("validation_loss", "Validation", COLOURS[1])):
            for _, member in steps.groupby("member", sort=False, dropna=False):
                values = column(member, name)
                logged = np.flatnonzero(np.isfinite(values))
                if len(logged):
                    runs = np.array_split(logged, min(len(logged), _LOSS_POINTS))
                    lines.append(Line(label, [r.mean() + 1 for r in runs], [values[r].mean() for r in runs], colour))
                    label = ""  # The legend names only the first member's line.
        if lines:
            title = "Loss in training" + ("" if pd.isna(stage) else f": {stage}")
            stem = "losses" + ("" if pd.isna(stage) else f"_{index + 1}")
            drawn.append(Plot(stem, title, line_chart(lines, "Step", "Loss", "upper right")))
    return drawn


def _roc(label: str, points: records.Curve, colour: str) -> Line:
    return Line(label, points["false_positive"], points["true_positive"], colour)


def _bands(label: str, bands: records.CalibrationCurve, colour: str) -> Line:
    return Line(label, bands["predicted"], bands["observed"], colour, low=bands["low"], high=bands["high"])


def _decision(benefit: records.Curve, baseline: str) -> str:
    at, top = benefit["threshold"], max(benefit["model"] + benefit["all"] + [0.01])
    lines = [
        Line("Model", at, benefit["model"]),
        *([Line(baseline, at, benefit["baseline"], COLOURS[4])] if "baseline" in benefit else []),
        Line("Act on all", at, benefit["all"], MUTED, dashed=True),
        Line("Act on none", (0, 1), (0, 0), RULE),
    ]
    limits = {"xlim": (0, 1), "ylim": (-0.15 * top, 1.25 * top)}
    return line_chart(lines, "Threshold probability", "Net benefit", "upper right", **limits)


def _has_events(curves: records.SurvivalCurves) -> bool:
    return sum(group["events"] for group in curves["groups"].values()) >= FEWEST_CASES


def _kaplan_meier(title: str, curves: records.SurvivalCurves) -> str:
    groups = curves["groups"]
    colours = [(RISK_COLOURS | _GROUP_COLOURS).get(name, COLOURS[0]) for name in groups]
    titles = {"low": "Low risk", "high": "High risk", "all": "All"}
    remark = f"Log-rank {p_text(curves['log_rank'], named=True)}" if curves["log_rank"] else ""
    named = {titles.get(name, name): group for name, group in groups.items()}
    return survival_chart(named, curves["at_risk_months"], colours, title, remark)
