"""A result in the terminal."""

from gliomakit.cli.console import out, print_table
from gliomakit.core import summary
from gliomakit.core.names import DISCLAIMER
from gliomakit.core.results import Result


def print_result(result: Result) -> None:
    out.print()
    print_table(summary.volume_rows(result))
    if result.markers:
        out.print()
        print_table(summary.marker_rows(result), summary.MARKER_HEADINGS)
        for note in summary.marker_notes(result):
            out.print(note)
    if result.who_type:
        out.print(f"\nWHO 2021 type: {result.who_type.name}\n{summary.who_path(result.who_type)}")
        print_table(summary.who_rows(result.who_type))
        if result.who_type.note:
            out.print(result.who_type.note)
    if result.survival:
        out.print()
        print_table(summary.survival_rows(result.survival))
        if result.survival.note:
            out.print(result.survival.note)
    out.print()
    for warning in [*result.warnings, DISCLAIMER]:
        out.print(f"! {warning}")
