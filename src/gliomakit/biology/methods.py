"""The methods paragraph of the analysis. It describes only what was run."""

from collections.abc import Mapping

import pandas as pd

from gliomakit.biology.compare import COVARIATES
from gliomakit.biology.options import Options
from gliomakit.biology.section import Section
from gliomakit.evaluation.references import Methods
from gliomakit.evaluation.wording import joined

# For each analysis, its sentence and the source that it cites. Braces hold options.
_SENTENCES = {
    "Molecular pathology": ("Molecular markers were compared by Fisher's exact test", ""),
    "Deep features": ("Deep features were compared by Wilcoxon's rank-sum test", ""),
    "Gene set enrichment": ("Gene sets were tested by GSEA, with {permutations} permutations", "gsea"),
    "Deep features and gene sets": ("Gene set scores were related to deep features by Pearson's correlation", ""),
    "ESTIMATE": ("Stromal and immune scores were computed by ESTIMATE", "estimate"),
    "Immune cells": ("Immune cell types were scored by ssGSEA", "ssgsea"),
    "Mutated genes": ("Mutation frequencies were compared by Fisher's exact test", ""),
    "Mutational burden": ("Mutational burden was counted over {exome_mb:g} Mb", ""),
    "Copy number": (
        "Gains and losses were called at a log2 ratio of {copy_threshold:g}, and recurrent regions were found by a "
        "simplified form of GISTIC's G-score",
        "gistic",
    ),
    "Methylation": ("Methylation sites were compared by moderated t-tests", "limma"),
    "Methylation clusters": ("Methylation clusters were compared by Fisher's exact test", ""),
    "Proteins": ("Proteins were compared by moderated t-tests", "limma"),
    "Drug sensitivity": ("Drug sensitivity was predicted by ridge regression on the GDSC cell lines", "drugs"),
    "Tissue ratios": ("Tissue ratios were computed from the nuclei that HoVer-Net had found", "hovernet"),
}


def methods_of(patients: pd.DataFrame, sections: Mapping[str, Section], options: Options) -> Methods:
    methods, packages, high = Methods(), ["NumPy", "SciPy"], int(patients["high"].sum())
    methods.say(
        f"We compared {len(patients) - high} patients with a low score and {high} with a high score, following a "
        f"published analysis {methods.cite('multitask')}."
    )
    for title, section in sections.items():
        if title == "Differential expression":
            by_deseq2 = section.tests["genes"].caption.startswith("DESeq2")
            test = f"DESeq2's Wald test {methods.cite('deseq2')}" if by_deseq2 else "Wilcoxon's rank-sum test"
            methods.say(
                f"Gene expression was compared by {test}. A differential gene had an absolute log2 fold change of at "
                f"least {options.gene_fold:g}."
            )
            packages += ["PyDESeq2"] if by_deseq2 else []
        elif title == "Gene set scores":
            name = "GSVA" if options.set_scores == "gsva" else "ssGSEA"
            methods.say(f"Each patient's gene sets were scored by {name} {methods.cite(options.set_scores)}.")
        else:
            sentence, source = _SENTENCES[title]
            methods.say(sentence.format_map(vars(options)) + (f" {methods.cite(source)}." if source else "."))
    if any("adjusted_p" in tests.table for section in sections.values() for tests in section.tests.values()):
        covariates = joined([title for name, title in COVARIATES.items() if name in patients])
        methods.say(f"Where the groups overlapped enough, the tests were repeated with adjustment for {covariates}.")
    methods.say(
        f"The false discovery rate {methods.cite('fdr')} was controlled within each family of tests, and a rate under "
        f"{options.fdr:g} counted as significant."
    )
    methods.name_software(*packages, *(["GSEApy"] if "Gene set enrichment" in sections else []))
    return methods
