"""`glioma biology`."""

from dataclasses import astuple
from pathlib import Path
from typing import Annotated

import typer

from gliomakit.biology.options import Options
from gliomakit.cli.cohort_options import takes_cohort_options
from gliomakit.cli.options import option
from gliomakit.cohort.options import ReadOptions

File = Path | None

NOTES = """
The scores may also hold the deep features, as deep_01 to deep_16. The true idh, age, and grade or grade4 may be in
either table, as may a column named cluster, and --clinical wins. Predicted markers are never adjusted for. All files
are read and checked before any analysis starts.

An omics table may be gzipped. A MAF needs Hugo_Symbol, Variant_Classification and Tumor_Sample_Barcode. Segments need
the sample, chromosome, start, end and mean log2 ratio. Absolute copy numbers, M-values, percentages and raw protein
intensities are refused. The limits are a billion values in a table, and 4 GB in a file of HoVer-Net.

A sample that is not named after its patient needs a GDC sample sheet, or a table with SAMPLE_ID and PATIENT_ID. That
table is the clinical one, or cBioPortal's data_clinical_sample.txt beside the omics file.

\b
Input            Tables
True markers     pathology, pathology_differences
Deep features    deep_features, deep_feature_differences
--rna            genes
--gene-sets      gsea, set_scores, set_differences, deep_feature_correlations
--estimate-sets  estimate_scores, estimate_differences, estimate_correlations
--immune-sets    immune_scores, immune_differences
--gdsc-ic50      drug_predictions, drug_models, drug_differences
--maf            mutation_summary, mutation_differences, mutation_interactions, burden and its tests
--segments       copy_number_frequency, arm_calls, arm_differences, gene_copy_differences, recurrent_regions
--methylation    methylation_sites, methylation_levels, methylation_level_difference
Clusters         methylation_clusters, cluster_enrichment
--protein        proteins
--hovernet       tissue_ratios, tissue_differences

In a table of tests, low and high are the groups' medians, shares or means. ci_low and ci_high are the effect's 95%
interval, where the test has one. The report names the effect's unit under each table.

biology.json records the options. A later run into the same folder removes the tables that it no longer makes. A run
that would replace any other file is refused.
"""


@takes_cohort_options
def command(
    scores: Annotated[
        Path, typer.Argument(metavar="SCORES", help="A batch folder, or a table with an id and a score.")
    ],
    out: Annotated[Path, option("DIR", "The folder for the report, tables, plots and methods.")],
    clinical: Annotated[
        File, option("FILE", "The true IDH, grade and age to adjust for, and methylation clusters.")
    ] = None,
    rna: Annotated[File, option("FILE", "RNA counts, TPM or their logarithms, or a GDC sample sheet.")] = None,
    gene_sets: Annotated[File, option("FILE", "A GMT file for GSEA, such as MSigDB's Hallmark sets.")] = None,
    estimate_sets: Annotated[File, option("FILE", "ESTIMATE's stromal and immune sets, as GMT.")] = None,
    estimate_genes: Annotated[File, option("FILE", "ESTIMATE's common genes.")] = None,
    immune_sets: Annotated[File, option("FILE", "Marker genes of immune cell types, as GMT or a table.")] = None,
    maf: Annotated[File, option("FILE", "Somatic mutations, or a GDC sample sheet.")] = None,
    segments: Annotated[File, option("FILE", "Copy-number segments in log2 ratios, or a GDC sample sheet.")] = None,
    methylation: Annotated[File, option("FILE", "Beta values, or a GDC sample sheet.")] = None,
    protein: Annotated[File, option("FILE", "A protein array in log2 values, or a GDC sample sheet.")] = None,
    gdsc_expression: Annotated[File, option("FILE", "The GDSC cell lines' expression.")] = None,
    gdsc_ic50: Annotated[File, option("FILE", "The GDSC cell lines' ln IC50.")] = None,
    hovernet: Annotated[File, option("DIR", "HoVer-Net's JSON files, named after their patients.")] = None,
    score: Annotated[str | None, option("NAME", "The heading of the score. By default, dps or score.")] = None,
    cut: Annotated[float | None, option("X", "Split the scores here, in place of the table's groups.")] = None,
    clusters: Annotated[str | None, option("NAME", "The heading of the methylation clusters.")] = None,
    rna_scale: Annotated[str, option("NAME", "The RNA's scale: auto, counts, linear or log.")] = Options.rna_scale,
    rna_test: Annotated[str, option("NAME", "The RNA test: deseq2, wilcoxon or auto.")] = Options.rna_test,
    set_scores: Annotated[str, option("NAME", "How gene sets are scored: ssgsea or gsva.")] = Options.set_scores,
    genome: Annotated[str, option("NAME", "The genome build: auto, hg19 or hg38.")] = Options.genome,
    fdr: Annotated[float, option("X", "The false discovery rate that is significant.")] = Options.fdr,
    gene_fold: Annotated[float, option("X", "A differential gene's least log2 fold change.")] = Options.gene_fold,
    protein_fold: Annotated[float, option("X", "The same for a protein.")] = Options.protein_fold,
    copy_threshold: Annotated[float, option("X", "The log2 ratio of a gain or a loss.")] = Options.copy_threshold,
    exome_mb: Annotated[float, option("X", "The Mb sequenced, for the mutational burden.")] = Options.exome_mb,
    permutations: Annotated[int, option("N", "The permutations of GSEA and the G-scores.")] = Options.permutations,
    seed: Annotated[int, option("N", "The seed of the permutations.")] = Options.seed,
    *,
    reading: ReadOptions,
) -> None:
    """Compare the low and high DPS groups in markers, RNA, mutations, copy number, methylation, protein and slides."""
    arguments = dict(locals())
    from gliomakit.biology.findings import HEADINGS
    from gliomakit.biology.run import analyze_biology
    from gliomakit.cli import console

    with console.progress_bar() as progress:
        done = analyze_biology(progress=progress, **arguments)
    for note in done.notes:
        console.err.print(note)
    if tested := [astuple(finding) for finding in done.findings if finding.tested]:
        console.print_table(tested, HEADINGS)
    for title, reason in done.not_run.items():
        console.out.print(f"Not run: {title}. {reason}")
    console.out.print(f"Report: {done.report}")
