"""What stays in sight above the tabs: the patient, the answer, the volumes, the flags and any message."""

from typing import Any

import qt
from slicer.i18n import tr as _

from gliomakit.core import summary
from gliomakit.core.names import REGION_TITLES
from gliomakit.core.results import Result
from gliomakit.panels.parts import (
    HEADLINE,
    SMALL,
    Numbers,
    clear,
    fit_text,
    font_metrics,
    icon,
    label,
    set_font,
    show_text,
    text_width,
)
from gliomakit.scene.session import State

# Its least and greatest height, in lines. That follows the window alone, so nothing beneath moves during an edit.
LINES = (10.5, 14)


class Header(Numbers):
    form = "Header"

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        ui, line = self.ui, font_metrics(self.widget).lineSpacing()
        self._flags: list[str] = []
        self._notice: object = None
        self.widget.minimumHeight, parent.maximumHeight = (round(line * count) for count in LINES)
        set_font(ui.patientLabel, bold=True)
        set_font(ui.stateLabel, scale=SMALL)
        ui.patientLabel.setFixedHeight(line + 4)
        ui.answerLabel.setFixedHeight(round(line * HEADLINE) + 5)
        self.cells = [self._add_cell(column) for column in range(len(REGION_TITLES) + 1)]
        self.on_resize(self.widget, self._refit)

    def _add_cell(self, column: int) -> tuple[Any, Any]:
        grid, cell = self.ui.volumes.layout(), (label("", scale=SMALL), label("", bold=True))
        for row, widget in enumerate(cell):
            widget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
            grid.addWidget(widget, row, column)
        grid.setColumnStretch(column, 1)
        return cell

    def _refit(self) -> None:
        self.filled = None
        self.session.look_again()

    def update(self) -> None:
        super().update()
        self._show_state()
        self._show_patient()
        session, ui = self.session, self.ui
        if (flags := session.shown.warnings if session.shown else []) != self._flags:
            self._flags, layout = flags, clear(ui.flags)
            for text in flags:
                layout.addWidget(_flag_row(text))
        ui.flags.enabled = session.state is State.CURRENT
        if (notice := (session.job, session.error, flags)) != self._notice:
            self._notice = notice
            ui.noticeArea.verticalScrollBar().value = 0

    def _show_patient(self) -> None:
        shown, age = self.ui.patientLabel, self.case.facts.age
        if not self.case.volumes:
            shown.text = _("No patient is open")
            return
        years = _(", age unknown") if age is None else _(", {age} years").format(age=f"{age:g}")
        room = self.widget.width - self.ui.stateLabel.sizeHint.width() - text_width(shown, years) - 40
        shown.text = font_metrics(shown).elidedText(self.case.title, qt.Qt.ElideMiddle, room) + years

    def _show_state(self) -> None:
        session = self.session
        if session.state is State.CURRENT:
            count = len(session.shown.flags) if session.shown else 0
            flags = _(", 1 flag") if count == 1 else _(", {count} flags").format(count=count) if count else ""
            text, picture = _("Up to date") + flags, "DialogApplyButton"
        elif session.state is State.OUT_OF_DATE:
            text = _("Out of date") if session.error else _("Out of date. Predicting again…")
            picture = "MessageBoxWarning"
        else:
            text, picture = _("No prediction yet"), "MessageBoxInformation"
        self.ui.stateLabel.text = text
        self.ui.stateIcon.setPixmap(icon(picture))

    def fill(self, result: Result) -> None:
        ui, found = self.ui, summary.answer(result) or _no_answer(result)
        ui.numbers.visible = True
        self.widget.layout().activate()  # The labels must have their widths.
        for scale in (HEADLINE, (HEADLINE + 1) / 2, 1):
            set_font(ui.answerLabel, bold=True, scale=scale)
            if text_width(ui.answerLabel, found.headline) < ui.answerLabel.width - 2 * ui.answerLabel.margin:
                break
        # Pathology stands on a filled band, and a prediction never does.
        ui.answerLabel.autoFillBackground = found.entered
        ui.answerLabel.setBackgroundRole(qt.QPalette.Highlight if found.entered else qt.QPalette.Window)
        ui.answerLabel.setForegroundRole(qt.QPalette.HighlightedText if found.entered else qt.QPalette.WindowText)
        fit_text(ui.answerLabel, found.headline)
        # The warning against an answer comes first, since the end of the line may be cut.
        parts = [found.runner_up, found.basis][:: -1 if result.who_type and not result.who_type.reliable else 1]
        fit_text(ui.basisLabel, ". ".join(filter(None, parts)))
        for (title, value), texts in zip(self.cells, [*summary.volume_rows(result), _mask_row(result)], strict=True):
            title.text = texts[0]
            fit_text(value, texts[1])


def _no_answer(result: Result) -> summary.Answer:
    is_measured = any(vars(result.volumes_ml).values())
    headline = _("Mask and measures only") if is_measured else _("No prediction")
    if summary.shown_markers(result):
        headline = _("No type is predicted")
    return summary.Answer(headline, basis=_("The flags below say why."))


def _mask_row(result: Result) -> tuple[str, str]:
    if result.quality is not None:
        return _("Expected Dice"), f"{result.quality:.2f}"
    return _("Mask"), result.provenance.get("mask", "").removeprefix("automatic, then ")


def _flag_row(text: str) -> Any:
    row, picture, words = qt.QWidget(), qt.QLabel(), label("", scale=SMALL, wrap=True)
    picture.setPixmap(icon("MessageBoxWarning"))
    layout = qt.QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.addWidget(picture, 0, qt.Qt.AlignTop)
    layout.addWidget(words, 1)
    show_text(words, text)
    return row
