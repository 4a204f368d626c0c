"""Somatic mutations: frequent genes, their interactions, and the burden.

The nine protein-changing classes are counted whatever their `FILTER`. A file whose classes are not a MAF's is refused.
Rows whose `Mutation_Status` is germline, LOH or wild type are left out. A patient with no row in a single MAF is taken
as not sequenced. Hypermutated tumours are kept, and inflate co-occurrence.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from gliomakit.biology import plots
from gliomakit.biology.compare import Design, compare, correlate, exact, false_discovery, rank_sum, strata_of
from gliomakit.biology.options import Options
from gliomakit.biology.patients import by_group
from gliomakit.biology.records import Form, Records
from gliomakit.biology.section import SHARE_EFFECT, WILCOXON, Family, Section, by_patient, count_differential, prefixes
from gliomakit.core.errors import GliomaError

MAF = Form(
    "Somatic Mutation",
    {
        "Tumor_Sample_Barcode": "tumor sample barcode",
        "Hugo_Symbol": "hugo symbol",
        "Variant_Classification": "variant classification",
        "Chromosome": "chromosome",
        "Start_Position": "start position",
        "Tumor_Seq_Allele2": "tumor seq allele2",
        "Mutation_Status": "mutation status",
    },
    {},
    optional=("Chromosome", "Start_Position", "Tumor_Seq_Allele2", "Mutation_Status"),
)
# The classes that change the protein, as maftools counts them, and how each is drawn.
CLASSES = {
    "Missense_Mutation": "Missense",
    "Nonsense_Mutation": "Nonsense",
    "Frame_Shift_Del": "Frameshift",
    "Frame_Shift_Ins": "Frameshift",
    "Splice_Site": "Splice site",
    "In_Frame_Del": "In frame",
    "In_Frame_Ins": "In frame",
    "Translation_Start_Site": "Start or stop lost",
    "Nonstop_Mutation": "Start or stop lost",
}
KINDS = (*dict.fromkeys(CLASSES.values()), "Several")
TOP_GENES = 20
# A gene is compared between the groups if this many patients have it mutated, whatever their group.
_MIN_MUTATED = 5


@dataclass(frozen=True)
class Mutations:
    """`rows` has `id`, `gene` and `kind`. `patients` includes those with no such mutation."""

    rows: pd.DataFrame
    patients: list[str]

    @property
    def counts(self) -> pd.Series:
        return self.rows["id"].value_counts().reindex(self.patients, fill_value=0)


def protein_changing(maf: Records) -> Mutations:
    rows = maf.rows
    if "Mutation_Status" in rows:
        inherited = rows["Mutation_Status"].str.lower().isin(["germline", "loh", "wildtype"])
        rows = rows[~inherited].drop(columns="Mutation_Status")
    if "Start_Position" in rows:
        rows = rows.drop_duplicates()
    kinds = rows["Variant_Classification"].str.lower().map({name.lower(): kind for name, kind in CLASSES.items()})
    if kinds.isna().all() and not rows["Variant_Classification"].str.fullmatch("Silent|Intron|RNA|IGR|[35]'.*").all():
        raise GliomaError(
            f"Variant_Classification holds {rows['Variant_Classification'].iloc[0]!r} and none of a MAF's classes, "
            "such as Missense_Mutation."
        )
    changing = pd.DataFrame({"id": rows["id"], "gene": rows["Hugo_Symbol"], "kind": kinds}).dropna()
    return Mutations(changing, list(maf.matching.chosen))


def burden(mutations: Mutations, patients: pd.DataFrame, options: Options) -> Section:
    counts = mutations.counts
    rates = (counts / options.exome_mb).to_frame("mutations per Mb").T.rename_axis("measure")
    table = compare(rank_sum, rates, patients)
    ranked = patients.loc[mutations.patients, ["score"]].rank()
    linked = correlate(rates.rank(axis=1), ranked, patients).drop(columns="against")
    return Section(
        mutations.patients,
        [
            f"Mutations that change a protein, over an exome of {options.exome_mb:g} Mb. The burden rises with age, so "
            "unless that is adjusted for, a score that knows the age will follow it for that reason alone."
        ],
        [("Mutational burden.", plots.distributions(rates, patients, table, logarithmic=True))],
        {
            "burden_difference": Family(table, WILCOXON),
            "burden_correlation": Family(linked, "The effect is Spearman's correlation with the score."),
        },
        {"burden": by_patient(pd.DataFrame({"mutations": counts, "per_mb": counts / options.exome_mb}).T, patients)},
    )


def gene_hits(mutations: Mutations) -> pd.DataFrame:
    """One row for each `gene` and `id`, with the number (`size`) and `kind` of its mutations."""
    rows = mutations.rows[~mutations.rows["gene"].isin(["", "Unknown", "."])]
    hits = rows.groupby(["gene", "id"])["kind"].agg(kind="first", size="size").reset_index()
    return hits.assign(kind=hits["kind"].where(hits["size"] == 1, "Several"))


def mutated_genes(mutations: Mutations, patients: pd.DataFrame, options: Options) -> Section:
    hits = gene_hits(mutations)
    hits["group"] = hits["id"].map(patients["high"]).map({False: "low", True: "high"})
    summary = hits.groupby("gene")["size"].agg(mutations="sum", patients="size")
    summary = summary.join(pd.crosstab(hits["gene"], hits["group"]).reindex(columns=["low", "high"], fill_value=0))
    summary = summary.sort_values(["patients", "mutations"], ascending=False, kind="stable")
    section = Section(mutations.patients, values={"mutation_summary": summary})

    def kinds(genes: pd.Index, ids: list[str] | pd.Index) -> pd.DataFrame:
        chosen = hits[hits["gene"].isin(genes)]
        return chosen.pivot(index="gene", columns="id", values="kind").reindex(index=genes, columns=ids)

    frequent = summary.index[summary["patients"] >= _MIN_MUTATED]
    if len(frequent):
        table = compare(exact, kinds(frequent, mutations.patients).notna(), patients)
        section.text.append(count_differential(table, f"genes mutated in {_MIN_MUTATED} or more patients", options.fdr))
        section.tests["mutation_differences"] = Family(table, f"Fisher's test. {SHARE_EFFECT}")
    pairs, tops = {}, {}
    for group, ids in by_group(patients, pd.Index(mutations.patients)).items():
        top = summary[group].sort_values(ascending=False, kind="stable").head(TOP_GENES)
        if len(top := top[top > 0]):
            drawn = kinds(top.index, ids)
            caption = f"The {len(top)} genes most often mutated in the {group} group, of {len(ids)} patients."
            section.plots.append((caption, plots.oncoplot(drawn, KINDS, mutations.counts[ids])))
        if len(top) > 1:
            pairs[group], tops[group] = interactions(drawn.notna(), patients.loc[ids]), list(top.index)
    if pairs:
        table = pd.concat(pairs, names=["group"]).sort_values("p", kind="stable")
        for prefix in prefixes(table):
            table.insert(
                table.columns.get_loc(f"{prefix}p") + 1, f"{prefix}fdr", false_discovery(table[f"{prefix}p"].to_numpy())
            )
        caption = "Co-occurrence and exclusivity of those genes. A star marks a significant pair."
        section.plots.append((caption, plots.interactions(table, tops, options.fdr)))
        section.tests["mutation_interactions"] = Family(
            table,
            "Fisher's test of each pair within a group. The effect is the share with the second gene mutated, among "
            "patients with the first less those without: below zero, they exclude each other.",
        )
    return section


def interactions(mutated: pd.DataFrame, patients: pd.DataFrame) -> pd.DataFrame:
    """Each pair of genes. Adjusted, patients are compared only within their IDH, grade and age band."""
    events, genes = mutated.to_numpy(), list(mutated.index)
    pairs = list(combinations(range(len(genes)), 2))
    table = pd.DataFrame(
        {"both": [int((events[a] & events[b]).sum()) for a, b in pairs]},
        pd.MultiIndex.from_tuples([(genes[a], genes[b]) for a, b in pairs], names=["gene", "second_gene"]),
    )
    known, strata = strata_of(patients)
    variants = {"": (np.ones(len(patients), bool), np.zeros(len(patients), int))}
    if known.any():
        variants["adjusted_"] = known, strata
    for prefix, (used, stratum) in variants.items():
        chosen, ones = events[:, used], np.ones((used.sum(), 1))
        tests = [exact(chosen[at + 1 :], Design(chosen[at], stratum, ones)) for at in range(len(genes) - 1)]
        for name in ("effect", "p"):
            table[prefix + name] = np.concatenate([test[name] for test in tests])
    return table
