"""The prognosis on the screen."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from gliomakit.core import opinions, summary
from gliomakit.core.results import Result
from gliomakit.panels import application
from gliomakit.panels.findings import HEADLINE, SMALL, Numbers
from gliomakit.panels.parts import clear, label, set_font, show_text
from gliomakit.panels.views import LAYOUTS, MARGIN_MM
from gliomakit.scene.survival_chart import scoring
from gliomakit.scene.volumes import in_display_order, outline


class Prognosis(Numbers):
    form = "Prognosis"

    def fill(self, result: Result) -> None:
        ui, survival, opinion = self.ui, result.survival, scoring(result)
        set_font(ui.groupLabel, bold=True, scale=HEADLINE)
        for note in (ui.noteLabel, ui.scoreNoteLabel):
            set_font(note, scale=SMALL)
        group, *rows = summary.survival_rows(survival) if survival else [(_("No prediction"),)]
        ui.groupLabel.text = ": ".join(group)
        fill_form(ui.figures, [*rows, summary.volume_rows(result)[0]])
        show_text(ui.noteLabel, survival.note if survival else None)
        ui.scoreGroup.visible = opinion is not None
        if opinion and opinion.score:
            ui.scoreGroup.title = opinions.title(opinion).replace("&", "&&")
            fill_form(ui.scoreFigures, opinions.score_rows(opinion.score))
            differs = survival and survival.group not in (None, opinion.score.group)
            why = _("The risk group above is another model's, with its own cut-off.") if differs else None
            show_text(ui.scoreNoteLabel, " ".join(filter(None, [opinion.score.note, why])))
        ui.plotButton.visible = bool(survival or opinion)


def fill_form(container: Any, rows: Iterable[Sequence[str]]) -> None:
    form = clear(container)
    for title, value in rows:
        form.addRow(label(f"{title}:"), label(value, wrap=True))


def show_charts(charts: Sequence[Any]) -> None:
    """One chart beside the three slice views, or three above them."""
    if not (manager := slicer.app.layoutManager()):
        return
    layout = LAYOUTS.SlicerLayoutThreeOverThreePlotView if charts[1:] else LAYOUTS.SlicerLayoutFourUpPlotView
    if manager.layout != layout:
        manager.setLayout(layout)
        _make_room(manager)
    for number, chart in enumerate(charts, 1):
        view = slicer.mrmlScene.GetSingletonNode(f"PlotView{number}", "vtkMRMLPlotViewNode")
        view.SetPlotChartNodeID(chart.GetID())


def _make_room(manager: Any) -> None:
    """The slice views have become narrower, and would cut off the sides of the head."""
    volumes = [volume for volume in in_display_order(application.session().case.volumes) if volume.GetImageData()]
    if not volumes or len(head := outline(volumes[0])) < 2:
        return
    slicer.app.processEvents()  # They have their new size only now.
    for view in (manager.sliceWidget(name).mrmlSliceNode() for name in ("Red", "Green", "Yellow")):
        across = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 0]
        width, height, depth = view.GetFieldOfView()
        if (share := float(np.ptp(head @ across) + MARGIN_MM) / width) > 1:
            view.SetFieldOfView(width * share, height * share, depth)
