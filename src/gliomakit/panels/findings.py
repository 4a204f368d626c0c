"""The tumour's measures and location, and the findings in words."""

from typing import Any

import qt
from slicer.i18n import tr as _

from gliomakit.core.findings import finding_rows, vasari_rows
from gliomakit.core.measures import DIAMETER_TITLES, diameter_lines
from gliomakit.core.messages import Structures
from gliomakit.core.results import Result
from gliomakit.panels import views
from gliomakit.panels.parts import Numbers, enable, fill_form, show_text
from gliomakit.panels.status import Status
from gliomakit.scene import anatomy, marks, voxels
from gliomakit.scene.nodes import set_visible
from gliomakit.scene.session import State

# The rows that stand above the paragraph. The others are details.
MAIN_ROWS = ("Location", "Diameters", *(f"{title}, axial" for title in DIAMETER_TITLES.values()))


class Measure(Numbers):
    form = "Measure"

    def __init__(self, parent: Any, status: Status) -> None:
        super().__init__(parent)
        ui, self.status = self.ui, status
        self.on(ui.diametersCheck, "clicked(bool)", self._draw)
        self.on(ui.anatomyCheck, "clicked(bool)", self._show_anatomy)
        self.on(ui.copyButton, "clicked()", lambda: qt.QApplication.clipboard().setText(ui.findingsLabel.text))
        self.fold(ui.detailsButton, ui.detailRows)
        self.fold(ui.vasariButton, ui.vasariRows)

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
        ui, rows = self.ui, finding_rows(result)
        fill_form(ui.rows, [row for row in rows if row[0] in MAIN_ROWS])
        fill_form(ui.detailRows, [row for row in rows if row[0] not in MAIN_ROWS])
        fill_form(ui.vasariRows, vasari_rows(result))
        show_text(ui.findingsLabel, result.findings)
        ui.detailsButton.visible, ui.vasariButton.visible = bool(rows), bool(result.vasari)
        older = _("This result was saved without measures. Press Predict from segmentation to get them.")
        show_text(self.ui.noteLabel, older if result.measures is None and result.markers else None)

    def grey(self, visible: bool, current: bool) -> None:
        super().grey(visible, current)
        ui, result = self.ui, self.session.shown
        enable(ui.diametersCheck, None if visible else _("There is no result yet."))
        enable(ui.copyButton, None if current and result and result.findings else _("There are no current findings."))
        self._update_anatomy(visible)
        ui.diametersCheck.checked = drawn = self.case.view.diameters
        if drawn and current and result:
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
        enable(box, self.busy if has_result else _("There is no result yet."))

    def leave(self) -> None:
        self.session.scheduler.drop("diameters")
        marks.hide_diameters(self.case)
