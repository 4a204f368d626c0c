"""Step 4: volumes, diameters and the other measures of the mask."""

from typing import Any

from slicer.i18n import tr as _

from gliomakit.core import summary
from gliomakit.core.measures import diameter_lines, measure_rows
from gliomakit.core.names import REGION_TITLES
from gliomakit.core.results import Result
from gliomakit.panels import views
from gliomakit.panels.findings import Numbers
from gliomakit.panels.parts import SMALL, fill_form, label, show_text
from gliomakit.scene import marks, voxels


class Measure(Numbers):
    form = "Measure"

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        grid = self.ui.volumes.layout()
        self._volumes = [label("", bold=True, wrap=True) for _region in REGION_TITLES]
        for column, (title, value) in enumerate(zip(REGION_TITLES.values(), self._volumes, strict=True)):
            grid.addWidget(label(title, scale=SMALL), 0, column)
            grid.addWidget(value, 1, column)
        self.on(self.ui.diametersCheck, "clicked(bool)", self._draw)

    def _draw(self, on: bool) -> None:
        self.case.set_view(diameters=on)
        lines = diameter_lines(self.session.shown.measures if self.session.shown else None)
        if on and (pair := lines.get("enhancing") or lines.get("whole")):
            views.jump(voxels.to_ras([sum(ends) / 2 for ends in zip(*pair[0], strict=True)]))

    def fill(self, result: Result) -> None:
        for value, (_title, volume) in zip(self._volumes, summary.volume_rows(result), strict=True):
            value.text = volume
        fill_form(self.ui.rows, measure_rows(result.measures))
        older = _("This result was saved without measures. Press Predict from segmentation to get them.")
        show_text(self.ui.noteLabel, older if result.measures is None else None)

    def grey(self, visible: bool, current: bool) -> None:
        ui = self.ui
        ui.measureSection.enabled = ui.numbers.visible = visible
        ui.numbers.enabled = current
        ui.diametersCheck.checked = drawn = self.case.view.diameters
        if drawn and current and (result := self.session.shown):
            self.session.turns.start("diameters", marks.diameter_steps(self.case, result))
        else:
            self.leave()

    def leave(self) -> None:
        self.session.turns.drop("diameters")
        marks.hide_diameters(self.case)
