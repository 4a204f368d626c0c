"""Plot views beside the slices."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import slicer

from gliomakit.panels.views import LAYOUTS, MARGIN_MM, layout_steps, reading_layout
from gliomakit.scene.case import Case
from gliomakit.scene.volumes import outline, showable

ONE, THREE = LAYOUTS.SlicerLayoutFourUpPlotView, LAYOUTS.SlicerLayoutThreeOverThreePlotView


def chart_steps(case: Case, names: Sequence[str], chart: Callable[[str], Any]) -> Iterator[None]:
    """One chart beside the three slice views, or three above them. `chart` gives the node for a name."""
    if not (names and (manager := slicer.app.layoutManager())):
        return
    for number, name in enumerate(names, 1):
        node = chart(name)
        yield
        _plot_view(number).SetPlotChartNodeID(node.GetID())
        yield
    if manager.layout != (layout := THREE if names[1:] else ONE):
        yield from layout_steps(layout)
        _make_room(case, manager)


def _plot_view(number: int) -> Any:
    """As the layout would make it, which for three at once takes too long for one step."""
    scene, name = slicer.mrmlScene, f"PlotView{number}"
    if view := scene.GetSingletonNode(name, "vtkMRMLPlotViewNode"):
        return view
    view = slicer.vtkMRMLPlotViewNode()
    view.SetName(name)
    view.SetLayoutName(name)
    view.SetLayoutLabel(str(number))
    return scene.AddNode(view)


def _make_room(case: Case, manager: Any) -> None:
    """The slice views have become narrower, and would cut off the sides of the head."""
    if not (volumes := showable(case.volumes)) or len(head := outline(volumes[0])) < 2:
        return
    for view in (manager.sliceWidget(name).mrmlSliceNode() for name in ("Red", "Green", "Yellow")):
        across = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 0]
        width, height, depth = view.GetFieldOfView()
        if (share := float(np.ptp(head @ across) + MARGIN_MM) / width) > 1:
            view.SetFieldOfView(width * share, height * share, depth)


def hiding_steps(case: Case) -> Iterator[None]:
    """Give the room of the prognosis back to the scans."""
    manager = slicer.app.layoutManager()
    if manager and manager.layout in (ONE, THREE) and case.linked("Chart"):
        yield from layout_steps(reading_layout(case))
