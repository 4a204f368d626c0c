"""The report, its tables and plots as files, and biology.json, which records how they were made."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gliomakit.biology import plots
from gliomakit.biology.compare import COVARIATES, MIN_GROUP, adjusted_design
from gliomakit.biology.findings import HEADINGS, Finding
from gliomakit.biology.inputs import ASSAYS, Inputs
from gliomakit.biology.options import Options
from gliomakit.biology.samples import DROPPED, NOT_PRIMARY
from gliomakit.biology.section import Family, Section, by_patient, can_plot
from gliomakit.cohort.write import write_table
from gliomakit.core.errors import GliomaError
from gliomakit.core.files import REPORT, write_json, write_text
from gliomakit.core.version import __version__
from gliomakit.evaluation.files import file_stem
from gliomakit.evaluation.flow import flow_of, flow_section
from gliomakit.evaluation.references import METHODS, Methods
from gliomakit.evaluation.wording import Table, joined
from gliomakit.report.page import render

_FORMAT = 1
_RECORD = "biology.json"
_NOT_SHOWN = ("ci_low", "ci_high", "statistic", "differential", "enrichment", "leading_edge", "cell_lines")
_SPELT = {"fdr": "FDR", "Fdr": "FDR", "P": "p", "mb": "(Mb)"}


def all_tables(inputs: Inputs, sections: Mapping[str, Section]) -> dict[str, pd.DataFrame]:
    patients = inputs.patients
    facts = patients[[name for name in (*COVARIATES, "cluster") if name in patients]]
    facts = facts.assign(**{f"has_{n}": patients.index.isin(list(m.chosen)) for n, m in inputs.matchings.items()})
    tables = {"matched_patients": by_patient(facts.T, patients)}
    if inputs.matchings:
        samples = {name: matching.table.set_index("sample") for name, matching in inputs.matchings.items()}
        tables["matched_samples"] = pd.concat(samples, names=["input"])
    for section in sections.values():
        tables |= {name: tests.table for name, tests in section.tests.items()} | section.values
    return tables


@dataclass(frozen=True)
class Paper:
    """What the report has besides its analyses. `tables` and `figures` are keyed by the stem of their file."""

    tables: dict[str, Table]
    figures: dict[str, str]
    excluded: pd.DataFrame
    methods: Methods

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        sections: Mapping[str, Section],
        not_run: Mapping[str, str],
        findings: Sequence[Finding],
        excluded: Mapping[str, str],
        methods: Methods,
    ) -> Self:
        left_out = pd.DataFrame({"id": list(excluded), "reason": list(excluded.values())})
        flow = flow_section(flow_of(left_out, len(inputs.patients)))
        caption = "Each FDR is that of the finding's own table below. Not significant is no evidence against a finding."
        if untested := sum(not finding.tested for finding in findings):
            caption += f" These files cannot test {untested} more."
        tables = {
            "findings": Table([dict(zip(HEADINGS, astuple(f), strict=True)) for f in findings if f.tested], caption),
            "not_run": Table([{"Analysis": title, "Reason": reason} for title, reason in not_run.items()]),
            "patient_flow": flow.tables[0],
            "sample_matching": _matched(inputs),
        }
        figures = {"patient_flow": flow.plots[0].svg}
        have = {ASSAYS[name]: list(matching.chosen) for name, matching in inputs.matchings.items()}
        if have and can_plot(inputs.patients):
            figures["coverage"] = plots.coverage(have, inputs.patients)
        for title, section in sections.items():
            figures |= {stem: drawing for stem, _, drawing in _named_plots(title, section)}
        return cls(tables, figures, left_out, methods)

    @property
    def csv_tables(self) -> dict[str, pd.DataFrame]:
        frames = {name: pd.DataFrame(table.rows) for name, table in self.tables.items()}
        frames["excluded_patients"] = self.excluded
        return {name: frame.set_index(frame.columns[0]) for name, frame in frames.items() if len(frame)}


def _named_plots(title: str, section: Section) -> list[tuple[str, str, str]]:
    """The stem of each one's file, its caption and its SVG."""
    return [(f"{file_stem(title)}_{number}", *plot) for number, plot in enumerate(section.plots, 1)]


def report_page(
    inputs: Inputs, sections: Mapping[str, Section], paper: Paper, notes: Sequence[str], options: Options
) -> str:
    patients = inputs.patients
    return render(
        "biology.html",
        low=(~patients["high"]).sum(),
        high=patients["high"].sum(),
        covariates=_covariates(patients),
        fdr=options.fdr,
        notes=notes,
        lacks_pathology=patients.filter(["idh", "grade"]).columns.empty,
        tables=paper.tables,
        figures=paper.figures,
        methods=paper.methods,
        sections=[
            {
                "title": title,
                "who": _who(patients.loc[section.patients], section.is_adjusted),
                "text": section.text,
                "plots": _named_plots(title, section),
                "tests": [_shown(name, tests) for name, tests in section.tests.items()],
                "files": [f"{name}.csv" for name in section.values],
            }
            for title, section in sections.items()
        ],
    )


def _matched(inputs: Inputs) -> Table:
    rows = []
    for name, matching in inputs.matchings.items():
        outcomes, high = matching.table["outcome"].value_counts(), inputs.patients.loc[list(matching.chosen), "high"]
        counts = {
            "Samples": len(matching.table),
            "Matched, low": (~high).sum(),
            "Matched, high": high.sum(),
            "Patients without a sample": len(inputs.patients) - len(high),
            "Matched, but not primary": outcomes.get(NOT_PRIMARY, 0),
            **{f"Dropped: {reason}": outcomes.get(reason, 0) for reason in DROPPED},
        }
        rows.append({"Input": ASSAYS[name], **{heading: f"{count:,}" for heading, count in counts.items()}})
    caption = (
        "Each patient has one sample, the primary tumour first. matched_samples.csv gives the fate of every sample."
    )
    return Table(rows, caption)


def _covariates(patients: pd.DataFrame) -> str:
    return joined([title for name, title in COVARIATES.items() if name in patients])


def _who(patients: pd.DataFrame, is_adjusted: bool) -> str:
    text = f"{(~patients['high']).sum()} low and {patients['high'].sum()} high patients."
    if not is_adjusted:
        return text
    known, design = adjusted_design(patients)
    if design:
        return (
            f"{text} The adjusted tests have {known.sum()}, of whom {design.comparable.sum()} are alike in "
            f"{_covariates(patients)} to a patient of the other group."
        )
    if _covariates(patients):
        return (
            f"{text} The groups cannot be compared adjusted: fewer than {MIN_GROUP} patients of each are alike in "
            f"{_covariates(patients)} to one of the other."
        )
    return text


def _shown(name: str, tests: Family) -> Table:
    table = tests.table.head(tests.shown).reset_index()
    hidden = [*_NOT_SHOWN, *(f"adjusted_{column}" for column in (*_NOT_SHOWN, "p"))]
    columns = [column for column in table if column not in hidden]

    def cell(row: Mapping[str, Any], column: str) -> str:
        value = row[column]
        if not isinstance(value, float):
            return str(value)
        if np.isnan(value) or column == "p" or column.endswith("fdr"):
            return plots.small(value)
        text = f"{value:g}" if column.endswith("_mb") else _number(value)
        if column.endswith("effect") and (start := column.removesuffix("effect")) + "ci_low" in row:
            text += f" ({_number(row[start + 'ci_low'])} to {_number(row[start + 'ci_high'])})"
        return text

    headings = {c: " ".join(_SPELT.get(word, word) for word in c.capitalize().split("_")) for c in columns}
    rows = [{headings[column]: cell(row, column) for column in columns} for row in table.to_dict("records")]
    return Table(rows, f"{tests.caption} {len(table)} of {len(tests.table):,} rows of {name}.csv.")


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2f}" if abs(value) >= 0.1 else f"{value:.3f}"


def write_outputs(
    out: Path,
    page: str,
    tables: Mapping[str, pd.DataFrame],
    paper: Paper,
    sources: Mapping[str, Path],
    options: Options,
    not_run: Mapping[str, str],
    findings: Sequence[Finding],
) -> dict[str, Path]:
    """Files of an earlier run that this one does not make are removed, so that the folder agrees with its report."""
    paths = {name: out / f"{name}.csv" for name in tables}
    given = {path.resolve() for path in sources.values()}
    if clash := [path for path in paths.values() if path.resolve() in given]:
        raise GliomaError(f"The results would replace the input {clash[0]}. Choose another folder with --out.")
    texts = {f"figures/{stem}.svg": drawing for stem, drawing in paper.figures.items()}
    texts[METHODS] = paper.methods.markdown
    earlier, written = earlier_files(out), [*paths.values(), *(out / file for file in texts)]
    _refuse_others([path for path in written if path not in earlier])
    # Claimed first, so that the next run knows the files of one that was cut short.
    claimed = sorted({path.relative_to(out).as_posix() for path in (*earlier, *written)})
    write_json(out / _RECORD, {"format": _FORMAT, "tables": [], "files": claimed})
    for file, text in texts.items():
        write_text(out / file, text)
    for name, table in tables.items():
        write_table(table.reset_index(allow_duplicates=True), paths[name])
    write_text(out / REPORT, page)
    for path in earlier:
        if path not in written and path.resolve() not in given:
            path.unlink()
    summary = {
        "format": _FORMAT,
        "version": __version__,
        "inputs": {name: path.name for name, path in sources.items()},
        "options": asdict(options),
        "tables": [path.name for path in paths.values()],
        "files": list(texts),
        "not_run": dict(not_run),
        "findings": [asdict(finding) for finding in findings],
    }
    write_json(out / _RECORD, summary)
    return paths


def earlier_files(out: Path) -> list[Path]:
    """The tables, plots and methods of an earlier run. A folder whose report is anything else's is refused."""
    if files := [path for path in (out / "figures", out, *out.parents) if path.is_file()]:
        raise GliomaError(f"{files[0]} is a file, where a folder is needed.")
    try:
        record = json.loads((out / _RECORD).read_text("utf-8"))
        names = {*record["tables"], *record.get("files", ())}
        found = [path for pattern in ("*.csv", "figures/*.svg", METHODS) for path in out.glob(pattern)]
        return [path for path in found if path.relative_to(out).as_posix() in names]
    except (OSError, ValueError, KeyError, TypeError):
        _refuse_others([out / REPORT, out / _RECORD, out / METHODS])
        return []


def _refuse_others(paths: Sequence[Path]) -> None:
    if taken := [path for path in paths if path.exists()]:
        raise GliomaError(
            f"{taken[0]} is not from an earlier run of this analysis, and would be replaced. "
            "Choose another folder with --out."
        )
