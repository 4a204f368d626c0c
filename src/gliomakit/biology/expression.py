"""RNA expression: what its values are, since each method needs a scale of its own, and which genes differ.

The scale is read from the values, and the report states it. `--rna-scale` overrides that where the values allow.
Z-scores and missing counts are refused, and DESeq2 takes nothing but counts. RSEM's fractional counts are rounded. Rows
of one symbol are summed or, as logarithms, the highest is kept. Ensembl ids serve here, but gene sets need symbols.

Genes that under three patients express are not tested. Methods other than DESeq2 take log2 of one plus the counts,
normalised by DESeq's size factors.
"""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from gliomakit.biology import plots
from gliomakit.biology.compare import MIN_GROUP, Design, NotRun, compare, medians, rank_sum
from gliomakit.biology.options import Options
from gliomakit.biology.section import Family, Section, count_differential, mark_differential
from gliomakit.core.errors import GliomaError
from gliomakit.core.extras import optional
from gliomakit.core.machine import cores
from gliomakit.core.progress import Progress, silent

# No log2 of an expression value reaches this, and every deep enough library has counts above it.
_LOG_CEILING = 32
SCALES = {"counts": "read counts", "linear": "normalised values, such as TPM", "log": "logarithms"}
MIN_GENES = 10
# Tumours are too diverse for DESeq2's model, which finds genes even between random groups. It is the default only
# where a group is smaller than this, and a rank test could find nothing.
RANKS_FROM = 10
# Below this many counts, starting processes costs more than they save. Each holds about 200 MB.
_PARALLEL_FROM, _MOST_PROCESSES = 500_000, 4


@dataclass(frozen=True)
class Expression:
    """Genes by patients. `log` is log2 after normalising. `counts` is there only where the file held counts."""

    scale: str
    log: pd.DataFrame
    counts: pd.DataFrame | None


def by_symbol(values: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a name, under their gene's symbol: EGFR|1956 is EGFR."""
    symbols = values.index.astype(str).str.replace(r"^(?!\?)([^|]+)\|.*", r"\1", regex=True)
    return values.set_axis(pd.Index(symbols, dtype=object, name="gene"))[symbols != ""]


def strongest(values: pd.DataFrame) -> pd.DataFrame:
    """Of rows that share a name, the one with the highest mean."""
    ordered = values.iloc[np.argsort(-values.mean(axis=1).to_numpy(), kind="stable")]
    return ordered[~ordered.index.duplicated()].sort_index()


def understand_expression(values: pd.DataFrame, options: Options) -> Expression:
    values = by_symbol(values).astype(float).dropna(how="all")
    if empty := list(values.columns[~(values.fillna(0) != 0).any()]):
        raise GliomaError(f"The sample of {empty[0]} has no expression at all. Remove it.")
    scale = _scale(values, options)
    if scale == "counts" and values.isna().any(axis=None):
        gene = values.index[values.isna().any(axis=1)][0]
        raise GliomaError(f"Counts cannot be missing, but those of {gene} are. Fill them in, or remove the gene.")
    values = values.dropna()
    if values.empty:
        raise GliomaError("No gene has a value for every patient.")
    if scale == "log":
        return Expression(scale, strongest(values), None)
    values = values.clip(lower=0).groupby(level=0).sum()
    if scale == "linear":
        return Expression(scale, np.log2(values + 1), None)
    counts = values.round()
    return Expression(scale, np.log2(counts / size_factors(counts.to_numpy()) + 1), counts)


def size_factors(counts: np.ndarray) -> np.ndarray:
    """DESeq's median of ratios, over the genes that every sample has."""
    everywhere = counts[(counts > 0).all(1)]
    if not len(everywhere):
        raise GliomaError("No gene has reads in every sample, so the samples cannot be normalised.")
    logs = np.log(everywhere)
    return np.exp(medians(logs.T - logs.mean(1)))


def _scale(values: pd.DataFrame, options: Options) -> str:
    array = values.to_numpy()
    least, most = np.nanmin(array), np.nanmax(array)
    lower, upper = np.quantile(medians(array), [0.25, 0.75])
    # Genes differ from each other far more than from patient to patient, unless each was centred.
    if np.mean(array < 0) > 0.1 and upper - lower < max(1.5, values.std(axis=1).median()):
        raise GliomaError(
            "These are z-scores, or other values centred on each gene, and not counts. They have lost the level of "
            "expression, which fold changes, ssGSEA and ESTIMATE need. Give counts, TPM or their logarithms."
        )
    if least >= 0 and most <= 1:
        raise GliomaError("Every value lies between 0 and 1, as methylation's do. These are not RNA counts.")
    # RSEM and Salmon share ambiguous reads out, which still leaves many genes with whole counts.
    whole = np.mean(array[array > 0] % 1 == 0) > 0.25
    totals = np.nansum(array, axis=0)
    per_million = np.allclose(totals, 1e6, rtol=0.01) and np.ptp(totals) < 2000
    if whole and least >= 0 and most >= _LOG_CEILING and not per_million:
        found = "counts"
    elif most < _LOG_CEILING:
        found = "log"
    elif least > -1:  # Batch correction leaves small negative values.
        found = "linear"
    else:
        raise GliomaError(f"Values from {least:.3g} to {most:.3g} are neither counts, TPM nor their logarithms.")
    scale = found if options.rna_scale == "auto" else options.rna_scale
    if (
        (scale == "log" and most >= _LOG_CEILING)
        or (scale != "log" and found == "log")
        or (scale == "counts" and per_million)
    ):
        raise GliomaError(f"These values are {SCALES[found]}, and not {SCALES[scale]}.")
    if options.rna_test == "deseq2" and scale != "counts":
        raise GliomaError(f"DESeq2 needs read counts, and these are {SCALES[scale]}. Use --rna-test wilcoxon.")
    return scale


def differential_genes(rna: Expression, patients: pd.DataFrame, options: Options, progress: Progress) -> Section:
    varied = (rna.log.gt(rna.log.min(axis=1), axis=0).sum(axis=1) >= MIN_GROUP).to_numpy()
    if rna.counts is not None:
        varied = ((rna.counts > 0).sum(axis=1) >= MIN_GROUP).to_numpy()
    if varied.sum() < MIN_GENES:
        raise NotRun(f"Fewer than {MIN_GENES} genes are expressed.")
    few = patients.loc[rna.log.columns, "high"].value_counts().min() < RANKS_FROM
    cautions = []
    if rna.counts is not None and (options.rna_test == "deseq2" or (options.rna_test == "auto" and few)):
        cautions = ["In tumours, DESeq2's FDR is too small: it finds some genes even between random groups."]
        table = compare(partial(deseq2, fdr=options.fdr, progress=progress), rna.counts[varied], patients)
        method = "DESeq2's Wald test"
    else:
        table, method = compare(wilcoxon, rna.log[varied], patients), "Wilcoxon's test"
    table = mark_differential(table, options.fdr, options.gene_fold)
    counted = count_differential(table, "genes", options.fdr, options.gene_fold)
    return Section(
        list(rna.log.columns),
        [f"The file holds {SCALES[rna.scale]}. {counted}", *cautions],
        [("Differential genes are coloured.", plots.volcano(table, "log2 fold change, high against low"))],
        {"genes": Family(table, f"{method}. The effect is the log2 fold change.")},
    )


def wilcoxon(log: np.ndarray, design: Design) -> dict[str, np.ndarray]:
    """A rank test has no fold change, so that is the groups' difference in a linear model of the logarithms."""
    ranks = rank_sum(log, design)
    statistic = np.sign(ranks["effect"]) * -special.ndtri(ranks["p"] / 2)
    return ranks | {"effect": log @ np.linalg.pinv(design.matrix)[-1], "statistic": statistic}


def deseq2(counts: np.ndarray, design: Design, fdr: float, progress: Progress = silent) -> dict[str, np.ndarray]:
    dds, ds = optional("pydeseq2.dds", "biology"), optional("pydeseq2.ds", "biology")
    adjusted = design.covariates.shape[1] > 1
    progress("Fitting DESeq2, adjusted" if adjusted else "Fitting DESeq2", 0.45 if adjusted else 0)
    matrix = pd.DataFrame(design.matrix).rename(index=str, columns=str)
    processes = min(cores(), _MOST_PROCESSES) if counts.size > _PARALLEL_FROM else 1
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # About fallbacks that DESeq2 itself defines, such as a flat trend.
        fit = dds.DeseqDataSet(
            counts=pd.DataFrame(counts.T.astype(int)).rename(index=str, columns=str),
            metadata=matrix,
            design=matrix,
            n_cpus=processes,
            quiet=True,
        )
        fit.deseq2()
        tests = ds.DeseqStats(fit, np.eye(matrix.shape[1])[-1], alpha=fdr, n_cpus=processes, quiet=True)
        tests.summary()
    found = {name: column.to_numpy(float) for name, column in tests.results_df.items()}
    normalised = np.asarray(fit.layers["normed_counts"])
    effect, margin = found["log2FoldChange"], special.ndtri(0.975) * found["lfcSE"]
    return {
        "low": normalised[~design.high].mean(0),
        "high": normalised[design.high].mean(0),
        "effect": effect,
        "ci_low": effect - margin,
        "ci_high": effect + margin,
        "statistic": found["stat"],
        "p": found["pvalue"],
        "fdr": found["padj"],
    }
