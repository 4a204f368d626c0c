"""A result in the terminal."""

from pathlib import Path

from gliomakit.cli.console import out, print_table
from gliomakit.core.files import REPORT, SUMMARY
from gliomakit.core.names import DISCLAIMER
from gliomakit.core.results import Result
from gliomakit.report.summary import summarise
from gliomakit.report.summary_details import detail_sections


def print_result(result: Result, study_id: str | None = None, note: str | None = None, verbose: bool = False) -> None:
    """The summary and, with `verbose`, all that the report folds away."""
    summary = summarise(result, study_id, note)
    _paragraph(". ".join([summary.title, *summary.details]) + ".")
    if answer := summary.answer:
        _paragraph(answer.headline, "bold green" if answer.entered else "bold")
        for line in filter(None, (answer.runner_up, answer.basis)):
            _prose(f"{line}.")
    for flag in summary.flags:
        _paragraph(f"! {flag}", "yellow")
    if summary.volumes:
        out.print()
        print_table(summary.volumes)
    if summary.findings:
        _paragraph(f"Findings: {summary.findings}")
    if rows := [*summary.markers, *summary.survival]:
        out.print()
        print_table((row.title, "\n".join([row.text, *row.reasons])) for row in rows)
    if summary.note:
        _paragraph(f"Note: {summary.note}")
    for section in detail_sections(result) if verbose else ():
        _paragraph(section.title, "bold")
        if section.rows:
            print_table(section.rows)
        if section.note:
            _prose(section.note)
    _paragraph(" ".join([*summary.footnotes, DISCLAIMER]))


def _paragraph(text: str, style: str | None = None) -> None:
    out.print()
    _prose(text, style)


def _prose(text: str, style: str | None = None) -> None:
    """A terminal would break a line inside a word or a number. A log keeps whole lines, which can be searched."""
    out.print(text, style=style, soft_wrap=not out.is_terminal)


def print_outputs(folder: Path) -> None:
    out.print(f"\nSummary: {folder / SUMMARY}\nReport: {folder / REPORT}")
