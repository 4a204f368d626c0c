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
    out.print(f"\n{'. '.join([summary.title, *summary.details])}.\n")
    if answer := summary.answer:
        out.print(answer.headline, style="bold green" if answer.entered else "bold")
        out.print("".join(f"{line}.\n" for line in (answer.runner_up, answer.basis) if line))
    for flag in summary.flags:
        out.print(f"! {flag}\n", style="yellow")
    print_table(summary.volumes)
    if summary.findings:
        out.print(f"\nFindings: {summary.findings}")
    if rows := [*summary.markers, *summary.survival]:
        out.print()
        print_table((row.title, "\n  ".join([row.text, *row.reasons])) for row in rows)
    if summary.note:
        out.print(f"\nNote: {summary.note}")
    for section in detail_sections(result) if verbose else ():
        out.print(f"\n{section.title}", style="bold")
        print_table(section.rows)
        if section.note:
            out.print(section.note)
    out.print(f"\n{' '.join([*summary.footnotes, DISCLAIMER])}")


def print_outputs(folder: Path) -> None:
    out.print(f"\nSummary: {folder / SUMMARY}\nReport: {folder / REPORT}")
