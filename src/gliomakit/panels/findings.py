"""A result on the screen. Its words are those of the report and the terminal."""

from typing import Any

import qt
from slicer.i18n import tr as _

from gliomakit.core import summary
from gliomakit.core.results import MarkerResult, Result
from gliomakit.panels.parts import Part, clear, icon, label, set_font, show_notice, show_text
from gliomakit.scene.session import State

HEADLINE, SMALL = 1.3, 0.85


class Numbers(Part):
    """The half of a result that one module shows. It is filled anew only when the result has changed."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self._shown: Result | None = None

    def update(self) -> None:
        result = self.session.shown
        if result and result != self._shown:
            self.fill(result)
        self._shown = result

    def fill(self, result: Result) -> None:
        raise NotImplementedError


class Findings(Part):
    """Says whether the numbers within it hold, greys them if not, and lists the warnings."""

    form = "Findings"

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self._warnings: list[str] = []

    def update(self) -> None:
        session, ui = self.session, self.ui
        result, current = session.shown, session.state is State.CURRENT
        if current:
            text, picture = _("Up to date with the segmentation."), "DialogApplyButton"
        elif session.state is State.OUT_OF_DATE:
            failed = session.error is not None
            text = _("Out of date: see the message above.") if failed else _("Out of date. Predicting again…")
            picture = "MessageBoxWarning"
        else:
            text, picture = _("No prediction for this case yet."), "MessageBoxInformation"
        show_notice(ui, "state", text, picture)
        ui.numbers.visible = ui.warnings.visible = result is not None
        ui.numbers.enabled = ui.warnings.enabled = current
        if result and result.warnings != self._warnings:
            self._warnings, layout = result.warnings, clear(ui.warnings)
            for warning in result.warnings:
                layout.addWidget(_warning_row(warning))


def _warning_row(text: str) -> Any:
    row, picture = qt.QWidget(), qt.QLabel()
    picture.setPixmap(icon("MessageBoxWarning"))
    layout = qt.QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.addWidget(picture, 0, qt.Qt.AlignTop)
    layout.addWidget(label(text, wrap=True), 1)
    return row


class Genotype(Numbers):
    form = "Genotype"

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self.fold(self.ui.detailsButton, self.ui.detailsBox)

    def fill(self, result: Result) -> None:
        ui, who = self.ui, result.who_type
        set_font(ui.typeLabel, bold=True, scale=HEADLINE)
        set_font(ui.markerNotesLabel, scale=SMALL)
        ui.typeLabel.toolTip = _("Predicted WHO 2021 type")
        share = who and who.probabilities.get(who.name)
        headline = who and (
            f"{who.name} ({summary.percent(share)})" if share else _("WHO type: {name}").format(name=who.name)
        )
        show_text(ui.typeLabel, headline or _("No prediction"))
        show_text(ui.pathLabel, summary.who_path(who) if who else None)
        show_text(ui.markerNotesLabel, "\n".join(summary.marker_notes(result)))
        grid = clear(ui.markers)
        shown = [marker for marker in result.markers.values() if marker.status != "not_predictable"]
        for number, (marker, row) in enumerate(zip(shown, summary.marker_rows(result), strict=True)):
            _add_marker(grid, 2 * number, marker, row)
        grid.setColumnStretch(2, 1)
        grid = clear(ui.volumes)
        for column, (title, volume) in enumerate(summary.volume_rows(result)):
            grid.addWidget(label(title, scale=SMALL), 0, column)
            grid.addWidget(label(volume, bold=volume[0].isdigit(), wrap=True), 1, column)
        types = clear(ui.types)
        for name, probability in summary.who_rows(who) if who else ():
            types.addRow(label(probability), label(name, wrap=True))
        show_text(ui.typeNoteLabel, who.note if who else None)
        ui.detailsButton.visible = who is not None


def _add_marker(grid: Any, line: int, marker: MarkerResult, row: tuple[str, ...]) -> None:
    title, call, probability, threshold, validation = row
    grid.addWidget(label(title), line, 0)
    grid.addWidget(label(call, bold=marker.call is not None), line, 1, 1, 1 if probability else 2)
    if probability and marker.probability is not None:
        bar = qt.QProgressBar()
        bar.value, bar.format = round(100 * marker.probability), probability
        grid.addWidget(bar, line, 2)
        small = [_("Thresholds: {limits}").format(limits=threshold) if threshold else "", validation]
        grid.addWidget(label(". ".join(filter(None, small)), scale=SMALL, wrap=True), line + 1, 0, 1, 3)
