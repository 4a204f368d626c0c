"""How the two groups differ in what needs no omics file: molecular pathology, and the network's deep features."""

import pandas as pd

from gliomakit.biology import plots
from gliomakit.biology.compare import MIN_GROUP, NotRun, compare, exact, rank_sum, require_groups
from gliomakit.biology.options import Options
from gliomakit.biology.patients import PATHOLOGY, deep_features
from gliomakit.biology.section import SHARE_EFFECT, WILCOXON, Family, Section, by_patient, count_differential
from gliomakit.core.names import MARKERS


def pathology(patients: pd.DataFrame, options: Options) -> Section:
    """Not adjusted, since IDH and grade are themselves what is compared."""
    titles = {PATHOLOGY + name: f"{marker.title} {marker.altered}" for name, marker in MARKERS.items()}
    results = patients.filter(list(titles)).rename(columns=titles | {f"{PATHOLOGY}grade4": "Grade 4"})
    if results.columns.empty:
        raise NotRun("Needs a table with the true markers or grade (--clinical).")
    results = results.dropna(how="all")
    require_groups(patients.loc[results.index])
    tested = results.groupby(patients["high"]).count()
    results = results.loc[:, tested.min() >= MIN_GROUP].T.rename_axis("marker")
    if results.empty:
        raise NotRun(f"Too few patients: no marker is known in {MIN_GROUP} patients of each group.")
    table = compare(exact, results, patients[["high"]])
    table.insert(0, "patients", results.count(axis=1))
    return Section(
        list(results.columns),
        [count_differential(table, "markers", options.fdr)],
        [("Share of each group's tested patients.", plots.shares(table.loc[results.index]))],
        {"pathology_differences": Family(table, f"Fisher's test. {SHARE_EFFECT}", len(table))},
        {"pathology": by_patient(results, patients)},
        is_adjusted=False,
    )


def feature_differences(patients: pd.DataFrame, options: Options) -> Section:
    features = patients[deep_features(patients)].dropna()
    if features.columns.empty:
        raise NotRun("The score table has no deep features (deep_01 to deep_16).")
    require_groups(patients.loc[features.index])
    features = features.loc[:, features.nunique() > 1].T.rename_axis("feature")
    if features.empty:
        raise NotRun("No deep feature varies between these patients.")
    table = compare(rank_sum, features, patients)
    remark = "A DPS is computed from these features, so this shows which of them drive it, and validates nothing."
    return Section(
        list(features.columns),
        [count_differential(table, "deep features", options.fdr), remark],
        [("Deep features, standardised in each row.", plots.heat_map(features, patients))],
        {"deep_feature_differences": Family(table, WILCOXON, len(table))},
        {"deep_features": by_patient(features, patients)},
    )
