"""Plot views beside the slices."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import slicer

from gliomakit.panels.views import LAYOUTS, reading_layout, relayout_steps
from gliomakit.scene.case import Case

ONE, THREE = LAYOUTS.SlicerLayoutFourUpPlotView, LAYOUTS.SlicerLayoutThreeOverThreePlotView


def chart_steps(case: Case, names: Sequence[str], chart: Callable[[str], Any]) -> Iterator[None]:
    """One chart beside the three slice views, or three below them. `chart` gives the node for a name."""
    if not (names and slicer.app.layoutManager()):
        return
    for number, name in enumerate(names, 1):
        node = chart(name)
        yield
        _plot_view(number).SetPlotChartNodeID(node.GetID())
        yield
    yield from relayout_steps(case, THREE if names[1:] else ONE)


def _plot_view(number: int) -> Any:
    """As the layout would make it, which for three at once takes too long for one step."""
    scene, name = slicer.mrmlScene, f"PlotView{number}"
    if view := scene.GetSingletonNode(name, "vtkMRMLPlotViewNode"):
        return view
    view = slicer.vtkMRMLPlotViewNode()
    view.SetName(name)
    view.SetLayoutName(name)
    view.SetLayoutLabel(f"P{number}")
    return scene.AddNode(view)


def hiding_steps(case: Case) -> Iterator[None]:
    """Give the room of the prognosis back to the scans."""
    manager = slicer.app.layoutManager()
    if manager and manager.layout in (ONE, THREE) and case.linked("Chart"):
        yield from relayout_steps(case, reading_layout(case))
