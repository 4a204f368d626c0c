"""Arranging Slicer's views for a case. Only built-in layouts are used, so a saved scene opens in any Slicer."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import slicer

from gliomakit.scene import segments
from gliomakit.scene.backdrop import is_foreign
from gliomakit.scene.case import Case
from gliomakit.scene.derived import OVERLAY, PREPARED
from gliomakit.scene.review import BRAIN
from gliomakit.scene.volumes import brain_window, in_display_order, nodes_of, outline

LAYOUTS = slicer.vtkMRMLLayoutNode
FOURTH = "Slice4"
# With the plane that each shows when there is no sequence left for it.
SLICE_VIEWS = {"Red": "Axial", "Yellow": "Sagittal", "Green": "Coronal", FOURTH: "Axial"}
MARGIN_MM = 8
# Its first label is green, which no compartment is.
BRAIN_COLOURS = "vtkMRMLColorTableNodeFileGenericAnatomyColors.txt"
PLOT_LAYOUTS = (LAYOUTS.SlicerLayoutFourUpPlotView, LAYOUTS.SlicerLayoutThreeOverThreePlotView)


def reading_layout(case: Case) -> int:
    return LAYOUTS.SlicerLayoutTwoOverTwoView if len(case.volumes) > 3 else LAYOUTS.SlicerLayoutFourUpView


def show_case(case: Case) -> None:
    """Each sequence in a linked axial view, through the tumour. Views to spare show the first in other planes."""
    steps = case_steps(case)
    next(steps, None)
    slicer.app.processEvents()
    for _step in steps:
        pass


def case_steps(case: Case) -> Iterator[None]:
    """`show_case`, a view at a time. Qt must have its turn between the steps."""
    manager = slicer.app.layoutManager()
    volumes = [volume for volume in in_display_order(case.volumes) if volume.GetImageData()]
    if not (manager and volumes):
        return
    if len(volumes) > 3 and not manager.sliceWidget(FOURTH):
        _add_fourth_view()
        yield
    manager.setLayout(reading_layout(case))
    yield  # A view is fitted to its size, which it has only after this.
    node = case.segmentation
    centre = segments.read_drawing(node).centre() if node else None
    head = outline(volumes[0])
    if node:
        node.CreateDefaultDisplayNodes()
        segments.set_visible(node, True)
    for number, name in enumerate(list(SLICE_VIEWS)[: max(len(volumes), 3)]):
        yield
        orientation = "Axial" if number < len(volumes) else SLICE_VIEWS[name]
        logic = manager.sliceWidget(name).sliceLogic()
        layers, view = logic.GetSliceCompositeNode(), logic.GetSliceNode()
        layers.SetBackgroundVolumeID(volumes[0].GetID())
        view.SetOrientation(orientation)
        view.RotateToVolumePlane(volumes[0])  # Oblique to the voxels, a brush paints stripes.
        logic.FitSliceToBackground()
        _zoom(view, head)
        if centre is not None:
            view.JumpSliceByOffsetting(*centre)
        logic.SnapSliceOffsetToIJK()
        layers.SetLinkedControl(True)
        layers.SetHotLinkedControl(True)
        _put_layers(case, logic, number)


def _add_fourth_view() -> None:
    """As the layout would make it, which together with arranging the views takes too long for one step."""
    view = slicer.mrmlScene.CreateNodeByClass("vtkMRMLSliceNode")
    view.UnRegister(None)
    view.SetName(FOURTH)
    view.SetLayoutName(FOURTH)
    view.SetLayoutLabel("4")
    view.SetLayoutColor(0.55, 0.55, 0.55)
    view.SetOrientation("Axial")
    slicer.mrmlScene.AddNode(view)


def _slice_logics(case: Case) -> list[Any]:
    manager = slicer.app.layoutManager()
    widgets = [manager.sliceWidget(name) for name in list(SLICE_VIEWS)[: max(len(case.volumes), 3)]] if manager else []
    return [widget.sliceLogic() for widget in widgets if widget]


def show_layers(case: Case) -> None:
    """Put the scans into the views as `case.view` says, leaving each view where it is."""
    for _step in layer_steps(case):
        pass


def layer_steps(case: Case) -> Iterator[None]:
    """`show_layers`, a view at a time."""
    for number, logic in enumerate(_slice_logics(case)):
        _put_layers(case, logic, number)
        yield


def _put_layers(case: Case, logic: Any, number: int) -> None:
    view, prepared = case.view, case.derived.of(PREPARED)
    chosen = {name: prepared.get(name, node) if view.registered else node for name, node in case.volumes.items()}
    if not (volumes := [volume for volume in in_display_order(chosen) if volume.GetImageData()]):
        return
    volume, brain = volumes[number if number < len(volumes) else 0], prepared.get(BRAIN) if view.brain else None
    if brain and brain.GetDisplayNode():
        brain.GetDisplayNode().SetAndObserveColorNodeID(BRAIN_COLOURS)
    _window(volume)
    layers = logic.GetSliceCompositeNode()
    state = layers.StartModify()
    layers.SetBackgroundVolumeID(volume.GetID())
    layers.SetLabelVolumeID(brain and brain.GetID())
    if layers.GetForegroundVolumeID() not in _overlay_ids(case) or view.blend:
        layers.SetForegroundVolumeID(volumes[0].GetID() if view.blend and number else None)
        layers.SetForegroundOpacity(view.blend)
    layers.EndModify(state)
    if brain:
        logic.GetSliceNode().SetUseLabelOutline(True)


def _overlay_ids(case: Case) -> list[str]:
    return [node.GetID() for node in case.derived.of(OVERLAY).values()]


def show_overlay(case: Case, node: Any | None, opacity: float) -> None:
    """With None, take away an overlay of the case's, but nothing that someone else has laid over the scans."""
    for layers in (logic.GetSliceCompositeNode() for logic in _slice_logics(case)):
        drawn = None if is_foreign(case, layers) else node
        if drawn or layers.GetForegroundVolumeID() in _overlay_ids(case):
            layers.SetForegroundVolumeID(drawn and drawn.GetID())
            layers.SetForegroundOpacity(opacity if drawn else 0)


def first_is_foreign(case: Case) -> bool:
    return any(is_foreign(case, logic.GetSliceCompositeNode()) for logic in _slice_logics(case)[:1])


def _window(volume: Any) -> None:
    """Slicer's own window counts the empty background, which washes out a skull-stripped scan."""
    display = volume.GetDisplayNode()
    if display and display.GetAutoWindowLevel() and (limits := brain_window(volume)):
        state = display.StartModify()
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(*limits)
        display.EndModify(state)


def jump(point: Sequence[float]) -> None:
    """Move every slice view to the slice through a point in RAS."""
    for view in nodes_of(slicer.mrmlScene, "vtkMRMLSliceNode"):
        view.JumpSliceByOffsetting(*point)


def first_view() -> Any | None:
    manager = slicer.app.layoutManager()
    widget = manager and manager.sliceWidget(next(iter(SLICE_VIEWS)))
    return widget.sliceView() if widget else None


def _zoom(view: Any, points: np.ndarray) -> None:
    """Fill the view with the points, since a skull-stripped scan is mostly empty."""
    if len(points) < 2:
        return
    across = points @ slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, :2]
    width, height, depth = view.GetFieldOfView()
    share = float(max((np.ptp(across, axis=0) + 2 * MARGIN_MM) / (width, height)))
    view.SetFieldOfView(width * share, height * share, depth)
    view.JumpSliceByCentering(*(points.min(axis=0) + points.max(axis=0)) / 2)


def hide_chart(case: Case) -> None:
    manager = slicer.app.layoutManager()
    if manager and manager.layout in PLOT_LAYOUTS and case.linked("Chart"):
        manager.setLayout(reading_layout(case))


def show_table(table: Any) -> None:
    if manager := slicer.app.layoutManager():
        manager.setLayout(LAYOUTS.SlicerLayoutFourUpTableView)
        logic = slicer.app.applicationLogic()
        logic.GetSelectionNode().SetActiveTableID(table.GetID())
        logic.PropagateTableSelection()
