"""A result on the screen. Its words are those of the report and the terminal."""

from typing import Any

import qt
from slicer.i18n import tr as _

from gliomakit.core import summary
from gliomakit.core.results import Result
from gliomakit.panels.parts import HEADLINE, Part, clear, icon, label, set_font, show_notice, show_text
from gliomakit.scene.session import State


class Numbers(Part):
    """A part of a result. It is filled anew only when the result has changed."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self._shown: Result | None = None

    def update(self) -> None:
        result = self.session.shown
        if result and result != self._shown:
            self.fill(result)
        self._shown = result
        self.grey(result is not None, self.session.state is State.CURRENT)

    def grey(self, visible: bool, current: bool) -> None:
        """For a part that lies outside `Findings`, which greys those within it."""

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
            if not failed and session.refreshing and session.refreshing.text:
                text += f" {session.refreshing.text}"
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


class Headline(Numbers):
    """The gist, which stays in sight while the brush is in use."""

    form = "Headline"

    def fill(self, result: Result) -> None:
        set_font(self.ui.typeLabel, bold=True, scale=HEADLINE)
        show_text(self.ui.typeLabel, type_line(result))
        show_text(self.ui.briefLabel, " · ".join([*call_lines(result), " ".join(summary.volume_rows(result)[0])]))


def type_line(result: Result) -> str:
    if not (who := result.who_type):
        return _("No prediction")
    share = who.probabilities.get(who.name)
    return f"{who.name} ({summary.percent(share)})" if share else _("WHO type: {name}").format(name=who.name)


def call_lines(result: Result) -> list[str]:
    """Such as "IDH wildtype (3% mutant)" and "grade 4 (98%)"."""
    lines = []
    for title, call, chance, *_rest in summary.marker_rows(result):
        line = call if call.startswith(title.lower()) else f"{title} {call}"
        lines.append(f"{line} ({chance.removesuffix(f' {call}')})" if chance else line)
    return lines
