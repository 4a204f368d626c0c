"""A result on the screen. Its words are those of the report and the terminal."""

from typing import Any

import qt
from slicer.i18n import tr as _

from gliomakit.core import summary
from gliomakit.core.findings import finding_rows, vasari_rows
from gliomakit.core.measures import diameter_lines
from gliomakit.core.messages import Structures
from gliomakit.core.names import REGION_TITLES
from gliomakit.core.results import Result
from gliomakit.panels import views
from gliomakit.panels.parts import (
    HEADLINE,
    SMALL,
    Part,
    clear,
    fill_form,
    icon,
    label,
    set_font,
    show_notice,
    show_text,
)
from gliomakit.panels.status import Status
from gliomakit.scene import anatomy, marks, voxels
from gliomakit.scene.nodes import set_visible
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
        show_text(self.ui.briefLabel, " · ".join([*call_lines(result), " ".join(largest_volume(result))]))


def largest_volume(result: Result) -> tuple[str, str]:
    """The title and volume of the whole tumour or, where that was not drawn, of the first region that was."""
    rows = zip(REGION_TITLES, summary.volume_rows(result), strict=True)
    drawn = [row for region, row in rows if getattr(result.volumes_ml, region) is not None]
    return drawn[0] if drawn else summary.volume_rows(result)[0]


def type_line(result: Result) -> str:
    if not (who := result.who_type):
        return _("Mask and measures only") if any(vars(result.volumes_ml).values()) else _("No prediction")
    share = who.probabilities.get(who.name)
    return f"{who.name} ({summary.percent(share)})" if share else _("WHO type: {name}").format(name=who.name)


def call_lines(result: Result) -> list[str]:
    """Such as "IDH wildtype (3% mutant)" and "grade 4 (98%)"."""
    lines = []
    for title, call, chance in summary.marker_rows(result):
        line = call if call.startswith(title.lower()) else f"{title} {call}"
        lines.append(f"{line} ({chance.removesuffix(f' {call}')})" if chance else line)
    return lines


class Measure(Numbers):
    form = "Measure"

    def __init__(self, parent: Any, status: Status) -> None:
        super().__init__(parent)
        self.status = status
        grid = self.ui.volumes.layout()
        self._volumes = [label("", bold=True, wrap=True) for _region in REGION_TITLES]
        for column, (title, value) in enumerate(zip(REGION_TITLES.values(), self._volumes, strict=True)):
            grid.addWidget(label(title, scale=SMALL), 0, column)
            grid.addWidget(value, 1, column)
        self.on(self.ui.diametersCheck, "clicked(bool)", self._draw)
        self.on(self.ui.anatomyCheck, "clicked(bool)", self._show_anatomy)
        self.on(
            self.ui.copyButton, "clicked()", lambda: qt.QApplication.clipboard().setText(self.ui.findingsLabel.text)
        )
        self.fold(self.ui.vasariButton, self.ui.vasariRows)

    def _show_anatomy(self, on: bool) -> None:
        if node := anatomy.node_of(self.case):
            set_visible(node, on)
        elif on:
            self.status.run(lambda: anatomy.fetch(self.session))

    def _draw(self, on: bool) -> None:
        self.case.set_view(diameters=on)
        lines = diameter_lines(self.session.shown.measures if self.session.shown else None)
        if on and (pair := lines.get("enhancing") or lines.get("whole")):
            views.jump(voxels.to_ras([sum(ends) / 2 for ends in zip(*pair[0], strict=True)]))

    def fill(self, result: Result) -> None:
        for value, (_title, volume) in zip(self._volumes, summary.volume_rows(result), strict=True):
            value.text = volume
        fill_form(self.ui.rows, finding_rows(result))
        fill_form(self.ui.vasariRows, vasari_rows(result))
        show_text(self.ui.findingsLabel, result.findings)
        self.ui.findingsBox.visible = bool(result.findings)
        older = _("This result was saved without measures. Press Predict from segmentation to get them.")
        show_text(self.ui.noteLabel, older if result.measures is None and result.markers else None)

    def grey(self, visible: bool, current: bool) -> None:
        ui = self.ui
        ui.measureSection.enabled = ui.numbers.visible = visible
        ui.numbers.enabled = current
        self._update_anatomy(visible)
        ui.diametersCheck.checked = drawn = self.case.view.diameters
        if drawn and current and (result := self.session.shown):
            self.session.schedule("diameters", marks.diameter_steps(self.case, result))
        else:
            self.leave()

    def _update_anatomy(self, has_result: bool) -> None:
        """It depends on the scans alone, so it stays through an edit, and leaves when they change."""
        node, job, box = anatomy.node_of(self.case), self.session.job, self.ui.anatomyCheck
        if self.session.state is State.NO_RESULT:
            set_visible(node, False)
        display = node.GetDisplayNode() if node else None
        box.checked = bool(display.GetVisibility() if display else job and isinstance(job.request, Structures))
        box.enabled = has_result and not job

    def leave(self) -> None:
        self.session.scheduler.drop("diameters")
        marks.hide_diameters(self.case)
