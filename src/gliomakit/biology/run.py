"""The whole analysis: scores and omics files in, tables and one report out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from gliomakit.biology import arrays, drugs, gene_sets, groups, histology, immune, mutations
from gliomakit.biology.compare import NotRun
from gliomakit.biology.copy_number import copy_number
from gliomakit.biology.expression import differential_genes
from gliomakit.biology.findings import Finding, check_findings
from gliomakit.biology.inputs import Inputs, read_inputs
from gliomakit.biology.methods import methods_of
from gliomakit.biology.options import Files, Options, sort_arguments
from gliomakit.biology.outputs import Paper, all_tables, earlier_files, report_page, write_outputs
from gliomakit.biology.patients import read_patients, with_samples
from gliomakit.biology.section import FEWEST_TO_PLOT, Section, can_plot
from gliomakit.cohort.write import write_table
from gliomakit.core.extras import optional
from gliomakit.core.files import REPORT
from gliomakit.core.progress import Progress, portion, silent


@dataclass(frozen=True)
class Biology:
    """What a comparison of the two groups found.

    Attributes:
        report: The path of `report.html`.
        tables: The path of each CSV file, by its name.
        ran: The titles of the analyses that ran.
        not_run: The reason for each analysis that did not.
        findings: The rows of the report's overview.
        notes: What was assumed or left out.
    """

    report: Path
    tables: dict[str, Path]
    ran: list[str]
    not_run: dict[str, str]
    findings: list[Finding]
    notes: list[str]


def analyze_biology(
    scores: str | Path | pd.DataFrame, out: str | Path, *, progress: Progress = silent, **arguments: Any
) -> Biology:
    """Compare the score's low and high groups in whichever omics files are given.

    Args:
        scores: A table with each patient's `id` and score, or a batch's folder, which also gives its clinical sheet.
        out: The folder for `report.html`, the CSV tables, `figures/`, `methods.md` and `biology.json`.
        progress: Called with the name of each step and the share of the work that is done.
        **arguments: The options of `glioma biology`, such as `maf="cohort.maf"` or `fdr=0.1`: the fields of
            `options.Files` and `options.Options`. A DataFrame may stand for any table.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     scores = Path(folder, "scores.csv")
    ...     pd.DataFrame({"id": list("ABCDEF"), "dps": range(6), "cluster": list("111222")}).to_csv(scores, index=False)
    ...     done = analyze_biology(scores, Path(folder, "biology"))
    >>> done.ran, done.not_run["Copy number"]
    (['Methylation clusters'], 'Needs --segments.')
    """
    # A DataFrame goes through the same reader, and so the same checks, as a file.
    with TemporaryDirectory() as folder:
        given = {name: _as_file(value, Path(folder, f"{name}.csv")) for name, value in arguments.items()}
        return _run(Path(_as_file(scores, Path(folder, "scores.csv"))), Path(out), *sort_arguments(given), progress)


def _as_file(value: Any, path: Path) -> Any:
    if not isinstance(value, pd.DataFrame):
        return value
    # An index of genes or ids is the first column. One that only numbers the rows is not.
    numbers_rows = value.index.name is None and value.index.dtype.kind in "iu"
    write_table(value if numbers_rows else value.reset_index(names=value.index.name or "id"), path)
    return path


def _run(scores: Path, out: Path, files: Files, options: Options, progress: Progress) -> Biology:
    # Both would otherwise refuse only after minutes of work.
    earlier_files(out)
    if files.rna and files.gene_sets:
        optional("gseapy", "biology")
    notes: list[str] = []
    excluded: dict[str, str] = {}
    patients = read_patients(scores, files.clinical, options, notes, excluded)
    patients = with_samples(patients, files, options.reading)
    inputs = read_inputs(files, patients, options, portion(progress, 0, 0.25))
    sections, not_run = _analyse(inputs, options, portion(progress, 0.25, 0.92))
    progress("Writing the tables and the report", 0.92)
    tables = all_tables(inputs, sections)
    findings = check_findings(tables, options.fdr)
    paper = Paper.of(inputs, sections, not_run, findings, excluded, methods_of(patients, sections, options))
    page = report_page(inputs, sections, paper, notes, options)
    sources = {"scores": scores, **files.given()}
    written = write_outputs(out, page, tables | paper.csv_tables, paper, sources, options, not_run, findings)
    progress("Writing the tables and the report", 1)
    return Biology(out / REPORT, written, list(sections), not_run, findings, notes)


def _analyse(inputs: Inputs, options: Options, progress: Progress) -> tuple[dict[str, Section], dict[str, str]]:
    sections: dict[str, Section] = {}
    not_run: dict[str, str] = {}
    patients = inputs.patients

    @cache
    def scores() -> pd.DataFrame:
        rna, sets = inputs.need("rna", "gene_sets")
        return gene_sets.set_scores(rna.log, sets, options.set_scores)

    @cache
    def expression() -> Section:
        return differential_genes(inputs.need("rna")[0], patients, options, portion(progress, 0, 0.6))

    def enrichment() -> Section:
        sets = inputs.need("rna", "gene_sets")[1]
        return gene_sets.enrichment(expression(), sets, scores(), patients, options)

    def estimate() -> Section:
        rna, sets = inputs.need("rna", "estimate_sets")
        return immune.purity(rna.log, sets, inputs.data.get("estimate_genes"), patients)

    def clusters() -> Section:
        unnamed = "cluster" not in patients and "methylation" in inputs.matchings
        return arrays.cluster_enrichment(inputs.need("methylation")[0] if unnamed else None, patients)

    def of(analysis: Callable[..., Section], *names: str) -> Callable[[], Section]:
        return lambda: analysis(*inputs.need(*names), patients, options)

    analyses: dict[str, Callable[[], Section]] = {
        "Differential expression": expression,
        "Molecular pathology": lambda: groups.pathology(patients, options),
        "Deep features": lambda: groups.feature_differences(patients, options),
        "Gene set enrichment": enrichment,
        "Gene set scores": lambda: gene_sets.set_differences(scores(), patients, options),
        "Deep features and gene sets": lambda: gene_sets.feature_correlations(scores(), patients, options),
        "ESTIMATE": estimate,
        "Immune cells": of(immune.immune_cells, "rna", "immune_sets"),
        "Mutated genes": of(mutations.mutated_genes, "maf"),
        "Mutational burden": of(mutations.burden, "maf"),
        "Copy number": of(copy_number, "segments"),
        "Methylation": of(arrays.methylation, "methylation"),
        "Methylation clusters": clusters,
        "Proteins": of(arrays.proteins, "protein"),
        "Drug sensitivity": of(drugs.drug_sensitivity, "rna", "gdsc_expression", "gdsc_ic50"),
        "Tissue ratios": lambda: histology.tissue_ratios(inputs.need("hovernet")[0], patients),
    }
    for at, (title, analysis) in enumerate(analyses.items()):
        progress(title, 0.6 + 0.4 * at / len(analyses) if at else 0)
        try:
            sections[title] = _without_thin_plots(analysis(), patients)
        except NotRun as reason:
            not_run[title] = str(reason)
    return sections, not_run


def _without_thin_plots(section: Section, patients: pd.DataFrame) -> Section:
    if not section.plots or can_plot(patients.loc[section.patients]):
        return section
    remark = f"No plots are drawn with fewer than {FEWEST_TO_PLOT} patients in a group."
    return replace(section, plots=[], text=[*section.text, remark])
