"""A result in the terminal."""

from gliomakit.cli.console import out, print_table
from gliomakit.core import model_results, summary
from gliomakit.core.findings import finding_rows, vasari_rows
from gliomakit.core.names import DISCLAIMER
from gliomakit.core.results import ModelResult, Result


def print_result(result: Result) -> None:
    out.print()
    print_table(summary.volume_rows(result) + finding_rows(result))
    if result.vasari:
        out.print("\nVASARI features")
        print_table(vasari_rows(result))
    if result.findings:
        out.print(f"\nFindings: {result.findings}")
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
    for prediction in result.opinions:
        _print_prediction(prediction)
    out.print()
    for flag in result.flags:
        out.print(f"! {flag.text}")
    out.print(f"{DISCLAIMER} {summary.FOOTER}" if result.markers else DISCLAIMER)


def _print_prediction(prediction: ModelResult) -> None:
    out.print(f"\n{model_results.title(prediction)}, by itself")
    if markers := summary.marker_rows(prediction):
        print_table(markers, summary.MARKER_HEADINGS)
    rows = [("WHO 2021 type", prediction.who_type.name)] if prediction.who_type else []
    if rows := [
        *rows,
        *model_results.group_rows(prediction),
        *(model_results.score_rows(prediction.score) if prediction.score else ()),
    ]:
        print_table(rows)
    for note in filter(
        None, [*summary.marker_notes(prediction), prediction.score and prediction.score.note, *prediction.notes]
    ):
        out.print(note)
