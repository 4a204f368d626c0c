"""Gene sets: their scores in single samples, GSEA, and their link with the deep features. Symbols match in any case.

GSEA ranks the genes by their test statistic. The second test of a set, that of its single-sample scores, is the table's
`patient_fdr`. ssGSEA weights a gene by its rank to the power of 0.25. Where genes tie, R's packages follow the file's
order, and so give slightly other scores. GSVA's time grows with the square of the patients.
"""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from gliomakit.biology import plots
from gliomakit.biology.compare import NotRun, compare, correlate, false_discovery, rank_sum, ranks
from gliomakit.biology.matrices import SYMBOL
from gliomakit.biology.options import Options
from gliomakit.biology.patients import deep_features
from gliomakit.biology.section import (
    WILCOXON,
    Family,
    Section,
    by_patient,
    count_differential,
    mark_differential,
    prefixes,
)
from gliomakit.biology.tables import lines, open_table, split
from gliomakit.core.errors import GliomaError
from gliomakit.core.extras import optional

GeneSets = Mapping[str, list[str]]
MIN_SIZE = 5
MAX_SETS = 50_000
# clusterProfiler's limits on a set's size.
_LEAST, _MOST = 10, 500
_BATCH = 100
# Resolving a smaller p changes no verdict, and can take ten seconds a set.
_LEAST_P = 1e-30
METHODS = {"ssgsea": "ssGSEA", "gsva": "GSVA"}


def read_gene_sets(path: Path) -> dict[str, list[str]]:
    """A GMT file, or a table with one row a gene, such as Charoentong's."""
    sets: dict[str, list[str]] = {}
    if ".gmt" in path.name.lower():
        for number, line in lines(path):
            name, *cells = split(line, "\t")
            if not any(cells[1:]):
                raise GliomaError(f"Line {number} is not a name, a description and genes, separated by tabs.")
            sets.setdefault(name, []).extend(cells[1:])
    else:
        table = open_table(path)
        gene = table.require(rf"metagene|{SYMBOL}|genes?", "of genes (or name a GMT file *.gmt)")
        name_at = table.require(r"cell ?type|(gene )?set|gs name|signature|pathway|term", "of cell types or sets")
        rows = table.read([gene, name_at])
        for name, symbol in zip(rows[name_at], rows[gene], strict=True):
            sets.setdefault(" ".join(name.split()), []).append(symbol)
    if not 0 < len(sets) <= MAX_SETS:
        raise GliomaError(f"The file holds {len(sets):,} gene sets, and must hold from 1 to {MAX_SETS:,}.")
    return {name: sorted({gene.upper() for gene in genes if gene}) for name, genes in sets.items()}


def read_gene_list(path: Path) -> set[str]:
    """A table with a column of symbols, or one symbol a line."""
    cells = [line.strip().strip('"') for _, line in lines(path)]
    if any(mark in "".join(cells[-1:]) for mark in "\t,;"):
        table = open_table(path)
        place = table.require(rf"{SYMBOL}|genes?", "of gene symbols")
        cells = list(table.read([place])[place])
    return {cell.upper() for cell in cells}


def in_capitals(values: pd.DataFrame) -> pd.DataFrame:
    renamed = values.rename(index=str.upper)
    return renamed[~renamed.index.duplicated()]


def measured(sets: GeneSets, genes: pd.Index, least: int = MIN_SIZE, most: int = MAX_SETS) -> dict[str, list[str]]:
    """Each set cut down to the genes that were measured, if enough are left."""
    have = set(genes)
    present = {name: [gene for gene in members if gene in have] for name, members in sets.items()}
    kept = {name: members for name, members in present.items() if least <= len(members) <= min(most, len(have) - 1)}
    if not kept:
        size = f"from {least} to {most}" if most < MAX_SETS else f"{least} or more"
        raise NotRun(
            f"No gene set has {size} of the measured genes. The sets name genes such as "
            f"{', '.join(next(iter(sets.values()))[:2])}, and the RNA file such as {', '.join(genes[:2])}."
        )
    return kept


def running_sums(values: pd.DataFrame, sets: GeneSets) -> pd.DataFrame:
    """Barbie's single-sample score: over the ranked genes, the sum of the hits' CDF less the misses'.

    A gene of rank r stays in its CDF for r positions, which gives the sum without walking. Tied genes share a rank,
    so the order of the file's rows does not matter.
    """
    ranked = ranks(values.to_numpy().T).T
    count = len(ranked)
    scores = []
    for members in sets.values():
        hits = ranked[values.index.get_indexer(members)]
        weights = hits**0.25
        misses = (count * (count + 1) / 2 - hits.sum(0)) / (count - len(hits))
        scores.append((weights * hits).sum(0) / weights.sum(0) - misses)
    return pd.DataFrame(scores, pd.Index(list(sets), name="set"), values.columns)


def ssgsea(values: pd.DataFrame, sets: GeneSets) -> pd.DataFrame:
    """Divided by the range of all scores, as the GSVA package does."""
    scores = running_sums(values, sets)
    return scores / np.ptp(scores.to_numpy())


def gsva(values: pd.DataFrame, sets: GeneSets) -> pd.DataFrame:
    gseapy = optional("gseapy", "biology")
    numbered = values.set_axis([f"s{place}" for place in range(values.shape[1])], axis=1)
    found = gseapy.gsva(numbered, dict(sets), kcdf="Gaussian", min_size=1, max_size=len(values)).res2d
    scores = found.pivot(index="Term", columns="Name", values="ES").loc[list(sets), numbered.columns]
    return scores.astype(float).set_axis(values.columns, axis=1).rename_axis("set")


def set_scores(log: pd.DataFrame, sets: GeneSets, method: str) -> pd.DataFrame:
    """Sets by patients. Genes that never vary are left out first."""
    values = in_capitals(log[log.max(axis=1) > log.min(axis=1)])
    return (gsva if method == "gsva" else ssgsea)(values, measured(sets, values.index))


def gsea(ranking: pd.Series, sets: GeneSets, options: Options) -> pd.DataFrame:
    """Preranked GSEA with multilevel p-values. `ranking` is in falling order."""
    gseapy = optional("gseapy", "biology")
    # GSEApy would break ties at random and say so. This keeps their order.
    ranking = ranking - np.arange(len(ranking)) * 1e-12
    rows: dict[str, tuple[object, ...]] = {}
    waiting = iter(sets.items())
    # GSEApy holds each set's whole running sum as a list, so many sets at once would fill the memory.
    while batch := dict(islice(waiting, _BATCH)):
        found = gseapy.prerank(
            ranking,
            batch,
            min_size=1,
            max_size=_MOST,
            permutation_num=options.permutations,
            method="multilevel",
            eps=_LEAST_P,
            seed=options.seed,
            no_plot=True,
        ).results
        rows |= {name: (len(s["hits"]), s["es"], s["nes"], s["pval"], s["lead_genes"]) for name, s in found.items()}
    table = pd.DataFrame(rows.values(), list(rows), ["genes", "enrichment", "effect", "p", "leading_edge"])
    table.insert(4, "fdr", false_discovery(table["p"].to_numpy()))
    return table.rename_axis("set").sort_index()


def enrichment(
    genes: Section, sets: GeneSets, scores: pd.DataFrame, patients: pd.DataFrame, options: Options
) -> Section:
    """GSEA permutes genes, so it calls sets of correlated genes significant even between random groups.

    A set therefore counts only if its `scores` also differ, in the same direction, from patient to patient.
    """
    tested, across = in_capitals(genes.tests["genes"].table).sort_index(), compare(rank_sum, scores, patients)
    parts, rankings = [], {}
    for prefix in prefixes(tested):
        statistic = tested[f"{prefix}statistic"]
        ranking = rankings[prefix] = statistic[np.isfinite(statistic)].sort_values(ascending=False, kind="stable")
        part = gsea(ranking, measured(sets, ranking.index, _LEAST, _MOST), options)
        same = across.reindex(part.index)
        part["patient_fdr"] = same[f"{prefix}fdr"].where(same[f"{prefix}effect"] * part["effect"] > 0, 1)
        parts.append(part[["effect", "p", "fdr", "patient_fdr"]].add_prefix(prefix) if prefix else part)
    table = parts[0].join(parts[1:]).sort_values("effect", key=abs, ascending=False, kind="stable")
    table = mark_differential(table.sort_values("p", kind="stable"), options.fdr)
    if not table["p"].count():
        raise NotRun("Nearly all genes move one way, so GSEA's permutations give no set a null distribution.")
    strongest = {name: sets[name] for name in table["effect"].abs().nlargest(6).index}
    return Section(
        genes.patients,
        [
            count_differential(table, "gene sets", options.fdr)
            + " GSEA's own FDR permutes genes, and is too small where genes are correlated. A set therefore counts "
            "only if its scores in single patients differ too, in the same direction: that is the patient FDR."
        ],
        [
            ("The most enriched sets. Pale bars are not significant.", plots.enrichment_bars(table)),
            ("Running enrichment scores.", plots.running_scores(rankings[""], strongest)),
        ],
        {"gsea": Family(table, "Genes are ranked by their test statistic. The effect is the normalised score.")},
    )


def set_differences(scores: pd.DataFrame, patients: pd.DataFrame, options: Options) -> Section:
    table = compare(rank_sum, scores, patients)
    return Section(
        list(scores.columns),
        [count_differential(table, f"sets' {METHODS[options.set_scores]} scores", options.fdr)],
        tests={"set_differences": Family(table, WILCOXON)},
        values={"set_scores": by_patient(scores, patients)},
    )


def feature_correlations(scores: pd.DataFrame, patients: pd.DataFrame, options: Options) -> Section:
    features = patients.loc[scores.columns, deep_features(patients)].dropna()
    if features.columns.empty:
        raise NotRun("The score table has no deep features (deep_01 to deep_16).")
    if len(features) < 6:
        raise NotRun(f"Too few patients: {len(features)} have both deep features and RNA, and 6 are needed.")
    table = correlate(scores[features.index], features, patients)
    significant = (table["fdr"] < options.fdr).sum()
    text = f"{significant:,} of {table['p'].count():,} correlations have an FDR under {options.fdr:g}."
    if "adjusted_fdr" in table:
        text += f" Adjusted: {(table['adjusted_fdr'] < options.fdr).sum():,}."
    if constant := list(features.columns[features.nunique() < 2]):
        text += f" Constant in these patients: {', '.join(constant)}."
    caption = f"Pearson's r of {METHODS[options.set_scores]} scores with the deep features. Ringed: significant."
    return Section(
        list(features.index),
        [text],
        [(caption, plots.bubbles(table, list(features), options.fdr))],
        {"deep_feature_correlations": Family(table, "The effect is Pearson's r; adjusted, the partial correlation.")},
    )
