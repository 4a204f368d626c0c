"""The tumour's surroundings: ESTIMATE's scores and purity, and immune cell types.

ESTIMATE ranks the common genes, and scores its two sets as ssGSEA does. Without a list of common genes, all genes are
ranked and no purity is given. The purity is only approximate for data that are not from Affymetrix arrays.

The sets are `SI_geneset.gmt` of the R package `estimate` (GPL-2), or any GMT file with one set named stromal and one
named immune. The common genes are a table with the column `GeneSymbol`, or one symbol a line. The immune cell types are
a GMT file, or a table with `Metagene` and `Cell type`.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from gliomakit.biology import plots
from gliomakit.biology.compare import NotRun, compare, correlate, rank_sum
from gliomakit.biology.expression import Expression
from gliomakit.biology.gene_sets import GeneSets, in_capitals, measured, read_gene_sets, running_sums, set_scores
from gliomakit.biology.options import Options
from gliomakit.biology.section import WILCOXON, Family, Section, by_patient, count_differential
from gliomakit.core.errors import GliomaError

# Yoshihara's curve from the ESTIMATE score to purity, fitted on Affymetrix arrays.
_PURITY = (0.6049872018, 0.0001467884)


def read_estimate_sets(path: Path) -> dict[str, list[str]]:
    sets = read_gene_sets(path)
    found = {kind: [name for name in sets if kind in name.lower()] for kind in ("stromal", "immune")}
    if any(len(names) != 1 for names in found.values()):
        raise GliomaError("ESTIMATE needs one gene set with 'stromal' in its name, and one with 'immune'.")
    return {kind: sets[names[0]] for kind, names in found.items()}


def estimate(log: pd.DataFrame, sets: GeneSets, common: set[str] | None) -> pd.DataFrame:
    """The rows stromal, immune, estimate and purity. Purity is unknown where the curve leaves 0 to 1."""
    values = in_capitals(log)
    if common is not None and (values := values[values.index.isin(common)]).empty:
        raise NotRun("The RNA file has none of ESTIMATE's common genes.")
    present = measured(sets, values.index)
    if len(present) < len(sets):
        raise NotRun("The RNA file lacks the genes of one of ESTIMATE's two sets.")
    scores = running_sums(values, present).rename_axis("measure")
    scores.loc["estimate"] = scores.sum()
    angle = _PURITY[0] + _PURITY[1] * scores.loc["estimate"]
    scores.loc["purity"] = np.cos(angle).where(angle.between(0, np.pi / 2))
    return scores


def purity(log: pd.DataFrame, sets: GeneSets, common: set[str] | None, patients: pd.DataFrame) -> Section:
    scores = estimate(log, sets, common)
    text = "Purity comes from a curve that was fitted on Affymetrix arrays. On other platforms it is approximate."
    if common is None:
        scores = scores.drop("purity")
        text = (
            "Without ESTIMATE's common genes (--estimate-genes), all genes were ranked. The scores compare within "
            "this cohort only, and give no purity."
        )
    linked = correlate(scores.dropna(), patients[["score"]], patients).drop(columns="against")
    return Section(
        list(log.columns),
        [text],
        [("ESTIMATE against the score.", plots.against_score(scores, patients, linked))],
        {
            "estimate_differences": Family(compare(rank_sum, scores, patients), WILCOXON),
            "estimate_correlations": Family(linked, "The effect is Pearson's r with the score."),
        },
        {"estimate_scores": by_patient(scores, patients)},
    )


def immune_cells(rna: Expression, sets: GeneSets, patients: pd.DataFrame, options: Options) -> Section:
    scores = set_scores(rna.log, sets, "ssgsea").rename_axis("cell_type")
    table = compare(rank_sum, scores, patients)
    shown = table.head(30)
    return Section(
        list(scores.columns),
        [count_differential(table, "cell types", options.fdr)],
        [
            ("ssGSEA scores, standardised in each row.", plots.heat_map(scores.loc[shown.index], patients)),
            (f"ssGSEA scores. {plots.STARS}", plots.paired_boxes(scores, patients, shown, "ssGSEA score")),
        ],
        {"immune_differences": Family(table, WILCOXON)},
        {"immune_scores": by_patient(scores, patients)},
    )
