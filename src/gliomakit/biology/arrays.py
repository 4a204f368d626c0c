"""Methylation and protein arrays.

Methylation is tested on beta values, as in the multi-task paper. M-values and percentages are refused, as are a protein
array's raw intensities and z-scores.

If the sites that every patient has are under 1,000 and under half, the mean level fills each gap with its site's mean.
Without a column of clusters, Ward's method finds two to six.
"""

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from gliomakit.biology import plots
from gliomakit.biology.compare import NotRun, compare, exact, rank_sum, require_groups
from gliomakit.biology.moderated import moderated_t
from gliomakit.biology.options import Options
from gliomakit.biology.section import (
    SHARE_EFFECT,
    WILCOXON,
    Family,
    Section,
    by_patient,
    count_differential,
    mark_differential,
)
from gliomakit.core.errors import GliomaError

_HEAT_ROWS = 44
_BLOCK = 500
_CLUSTER_SITES, _MOST_CLUSTERS, _MAX_NAMED_CLUSTERS = 1000, 6, 50


def _extent(values: pd.DataFrame) -> tuple[float, float]:
    array = values.to_numpy()
    return float(np.fmin.reduce(array, axis=None)), float(np.fmax.reduce(array, axis=None))


def check_betas(values: pd.DataFrame) -> pd.DataFrame:
    least, most = _extent(values)
    if least < 0 or most > 1:
        raise GliomaError(
            f"Methylation must be beta values, from 0 to 1, and these run from {least:.3g} to {most:.3g}. "
            "Convert M-values or percentages first."
        )
    values.index.name = "site"  # In place, for a copy can take gigabytes.
    return values


def check_proteins(values: pd.DataFrame) -> pd.DataFrame:
    least, most = _extent(values)
    if max(-least, most) > 100:
        raise GliomaError(f"Protein levels must be log2 values, and these run from {least:.3g} to {most:.3g}.")
    return values.rename_axis("protein")


def _moderated(values: pd.DataFrame, patients: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tests, and the values of the clearest features. Names may repeat, so rows are kept by place."""
    numbered = pd.DataFrame(values.to_numpy(), columns=values.columns, copy=False)
    table = compare(moderated_t, numbered, patients)
    if not table["p"].count():
        raise NotRun("No feature has enough known values in both groups.")
    clearest = table[table["p"].notna()].head(_HEAT_ROWS).sort_values("effect", ascending=False)
    return table.set_axis(values.index[table.index]), values.iloc[clearest.index]


def methylation(betas: pd.DataFrame, patients: pd.DataFrame, options: Options) -> Section:
    table, clearest = _moderated(betas, patients)
    table = mark_differential(table, options.fdr)
    level = _mean_level(betas)
    levels = compare(rank_sum, level, patients)
    return Section(
        list(betas.columns),
        [count_differential(table, "sites", options.fdr)],
        [
            ("Beta values of the sites with the smallest p.", plots.heat_map(clearest, patients, betas=True)),
            ("Mean beta value of each patient.", plots.distributions(level, patients, levels)),
        ],
        {
            "methylation_sites": Family(table, "Moderated t-test. The effect is the difference in mean beta value."),
            "methylation_level_difference": Family(levels, WILCOXON),
        },
        {"methylation_levels": by_patient(level, patients)},
    )


def _mean_level(betas: pd.DataFrame) -> pd.DataFrame:
    """Over the sites that every patient has, or else the mean would depend on the array and on which probes failed."""
    array = betas.to_numpy()
    complete = np.isfinite(array).all(1)
    if complete.sum() >= min(1000, len(array) / 2):
        level = array.mean(0, float, where=complete[:, None])
    else:  # Gaps are filled with their site's mean.
        sites = betas.mean(axis=1).to_numpy()
        level = np.array([np.nanmean(np.where(np.isnan(column), sites, column), dtype=float) for column in array.T])
    return pd.DataFrame([level], pd.Index(["mean beta"], name="measure"), betas.columns)


def find_clusters(betas: pd.DataFrame) -> pd.Series:
    """Ward's clusters on the most variable sites, blind to the groups. M1 is the most methylated."""
    array = betas.to_numpy()
    spread = np.concatenate([_spread(array[start : start + _BLOCK]) for start in range(0, len(array), _BLOCK)])
    places = np.argsort(-spread, kind="stable")[: min(_CLUSTER_SITES, int((spread > 0).sum()))]
    if not len(places):
        raise NotRun("No site varies and is known in nine patients of ten.")
    sites = pd.DataFrame(array[places].T, betas.columns, dtype=float)
    sites = sites.fillna(sites.mean())
    count = int(np.clip(len(sites) // 10, 2, _MOST_CLUSTERS))
    found = pd.Series(hierarchy.fcluster(hierarchy.ward(sites.to_numpy()), count, "maxclust"), sites.index)
    order = sites.mean(axis=1).groupby(found).mean().rank(ascending=False, method="first")
    return found.map(order).map("M{:.0f}".format)


def _spread(block: np.ndarray) -> np.ndarray:
    spread, usable = np.zeros(len(block)), np.isfinite(block).mean(axis=1) >= 0.9
    spread[usable] = np.nanvar(block[usable].astype(float), axis=1, ddof=1)
    return spread


def cluster_enrichment(betas: pd.DataFrame | None, patients: pd.DataFrame) -> Section:
    if "cluster" in patients:
        clusters, origin = patients["cluster"].dropna(), "The clusters are those of the table given."
    elif betas is not None:
        clusters = find_clusters(betas)
        origin = "No table names clusters, so they were found on the most variable sites. M1 is the most methylated."
    else:
        raise NotRun("Needs --methylation, or a column of clusters in the clinical table.")
    require_groups(patients.loc[clusters.index])
    if clusters.nunique() > _MAX_NAMED_CLUSTERS:
        raise NotRun(
            f"The column holds {clusters.nunique()} different clusters, and {_MAX_NAMED_CLUSTERS} is the limit."
        )
    members = pd.get_dummies(clusters).T.rename_axis("cluster")
    table = compare(exact, members, patients)
    return Section(
        list(clusters.index),
        [origin],
        [("Share of each group in each cluster.", plots.shares(table.sort_index()))],
        {"cluster_enrichment": Family(table, f"Fisher's test of each cluster against the rest. {SHARE_EFFECT}")},
        {"methylation_clusters": by_patient(clusters.to_frame("cluster").T, patients)},
    )


def proteins(levels: pd.DataFrame, patients: pd.DataFrame, options: Options) -> Section:
    table, clearest = _moderated(levels, patients)
    table = mark_differential(table, options.fdr, options.protein_fold)
    caption = "The proteins with the smallest p, standardised in each row. Grey: not measured."
    return Section(
        list(levels.columns),
        [count_differential(table, "proteins", options.fdr, options.protein_fold)],
        [(caption, plots.heat_map(clearest, patients))],
        {"proteins": Family(table, "Moderated t-test. The effect is the log2 fold change.")},
    )
