"""Arranging Slicer's views for a case. Only built-in layouts are used, so a saved scene opens in any Slicer."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import slicer

from gliomakit.scene import maps, segments
from gliomakit.scene.case import Case
from gliomakit.scene.derived import OVERLAY, PREPARED
from gliomakit.scene.nodes import modifying, nodes_of, set_visible
from gliomakit.scene.session import Session
from gliomakit.scene.tasks import BRAIN
from gliomakit.scene.volumes import brain_window, outline, showable

LAYOUTS = slicer.vtkMRMLLayoutNode
FOURTH = "Slice4"
# With the plane that each shows when there is no sequence left for it.
SLICE_VIEWS = {"Red": "Axial", "Yellow": "Sagittal", "Green": "Coronal", FOURTH: "Axial"}
MARGIN_MM = 8
# In pixels. At the width that their sliders ask for, three slice views in a row push the window off a small screen.
NARROWEST = 150
# Its first label is green, which no compartment is.
BRAIN_COLOURS = "vtkMRMLColorTableNodeFileGenericAnatomyColors.txt"
SEQUENCES, PLANES = "sequences", "planes"
# The layouts that a new case replaces. Any other is the reader's own choice, or shows plots.
READING = (LAYOUTS.SlicerLayoutTwoOverTwoView, LAYOUTS.SlicerLayoutFourUpView, LAYOUTS.SlicerLayoutFourUpTableView)
# From the tumour's side, in front and above, in mm.
CAMERA = np.array([340.0, 190.0, 150.0])
ONE, THREE = LAYOUTS.SlicerLayoutFourUpPlotView, LAYOUTS.SlicerLayoutThreeOverThreePlotView


def reading_layout(case: Case) -> int:
    has_four = len(case.sequences) > 3 and case.view.arrangement != PLANES
    return LAYOUTS.SlicerLayoutTwoOverTwoView if has_four else LAYOUTS.SlicerLayoutFourUpView


def _layout_steps(manager: Any, layout: int) -> Iterator[None]:
    """Change the layout, and let its views draw one by one. They have their new sizes once this has ended."""
    held = [view for view in manager.viewWidgets() if view.updatesEnabled]
    try:
        for view in held:
            view.updatesEnabled = False
        manager.setLayout(layout)
        yield
        while held:
            view = held.pop(0)
            view.updatesEnabled = True
            if view.visible:
                yield
    finally:  # Also when the steps are given up.
        for view in held:
            view.updatesEnabled = True


def show_case(session: Session) -> None:
    session.schedule("views", case_steps(session.case))


def arrange(session: Session, arrangement: str) -> None:
    """Show the `SEQUENCES` side by side, or the three `PLANES` of one, whatever the layout was."""
    session.case.set_view(arrangement=arrangement)
    session.scheduler.drop("layout")
    session.schedule("views", case_steps(session.case, new_layout=True))


def case_steps(case: Case, new_layout: bool = False) -> Iterator[None]:
    """Put the scans into linked views, through the tumour. A layout of the reader's own is kept, with its planes."""
    manager = slicer.app.layoutManager()
    volumes = showable(case.sequences)
    if not (manager and volumes):
        return
    new_layout = new_layout or not case.view.arrangement or manager.layout in READING
    if new_layout:
        case.set_view(arrangement=case.view.arrangement or SEQUENCES)
        if reading_layout(case) == LAYOUTS.SlicerLayoutTwoOverTwoView and not manager.sliceWidget(FOURTH):
            _add_fourth_view()
            yield
        if manager.layout != reading_layout(case):
            yield from _layout_steps(manager, reading_layout(case))
    centre, head = _tumour_centre(case), outline(volumes[0])
    middle = (head.min(axis=0) + head.max(axis=0)) / 2 if len(head) > 1 else None
    if node := case.segmentation:
        node.CreateDefaultDisplayNodes()
        set_visible(node, True)
    side_by_side = 0 if case.view.arrangement == PLANES else len(volumes)
    for number, (logic, plane) in enumerate(zip(_slice_logics(), SLICE_VIEWS.values(), strict=False)):
        yield
        layers, view = logic.GetSliceCompositeNode(), logic.GetSliceNode()
        layers.SetBackgroundVolumeID(volumes[0].GetID())
        with modifying(view):
            if new_layout:
                view.SetOrientation("Axial" if number < side_by_side else plane)
            view.RotateToVolumePlane(volumes[0])  # Oblique to the voxels, a brush paints stripes.
            logic.FitSliceToBackground()
            if middle is not None:
                _zoom(view, head)
                view.JumpSliceByCentering(*middle)
            if centre is not None:
                view.JumpSliceByOffsetting(*centre)
            logic.SnapSliceOffsetToIJK()
        with modifying(layers):
            layers.SetLinkedControl(True)
            layers.SetHotLinkedControl(True)
            _put_layers(case, logic, number)
    if middle is not None and (view := view_in_3d()):
        yield
        _aim(view, middle, is_left=centre is not None and centre[0] < middle[0])


def _tumour_centre(case: Case) -> np.ndarray | None:
    return segments.read_drawing(case.segmentation).centre() if case.segmentation else None


def centring_steps(case: Case) -> Iterator[None]:
    """Move every view to the tumour, with its plane and zoom. One that shows another scan gets the case's again."""
    centre = _tumour_centre(case)
    set_visible(case.segmentation, True)
    for number, logic in enumerate(_slice_logics()):
        layers, view = logic.GetSliceCompositeNode(), logic.GetSliceNode()
        if case.is_foreign(layers) or not layers.GetBackgroundVolumeID():
            _put_layers(case, logic, number)
        if centre is not None:
            across = (np.linalg.inv(slicer.util.arrayFromVTKMatrix(view.GetXYToRAS())) @ [*centre, 1])[:2]
            is_well_inside = np.all(np.abs(across / view.GetDimensions()[:2] - 0.5) < 0.3)
            (view.JumpSliceByOffsetting if is_well_inside else view.JumpSliceByCentering)(*centre)
            logic.SnapSliceOffsetToIJK()
        yield


def view_in_3d() -> Any | None:
    """The node of the first 3D view, if the layout shows it."""
    manager = slicer.app.layoutManager()
    node = manager.threeDWidget(0).mrmlViewNode() if manager and manager.threeDViewCount else None
    return node if node and node.IsMappedInLayout() else None


def _aim(view: Any, middle: np.ndarray, is_left: bool) -> None:
    with modifying(view):
        view.SetBackgroundColor(0, 0, 0)  # On Slicer's light blue, the oedema is lost.
        view.SetBackgroundColor2(0, 0, 0)
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
        view.SetOrientationMarkerType(view.OrientationMarkerTypeCube)
    with modifying(slicer.modules.cameras.logic().GetViewActiveCameraNode(view)) as camera:
        camera.SetFocalPoint(middle)
        camera.SetPosition(middle + CAMERA * (-1 if is_left else 1, 1, 1))
        camera.SetViewUp((0, 0, 1))
        camera.GetCamera().SetClippingRange(10, 2000)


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


def _slice_logics() -> list[Any]:
    manager = slicer.app.layoutManager()
    widgets = [manager.sliceWidget(name) for name in SLICE_VIEWS] if manager else []
    return [widget.sliceLogic() for widget in widgets if widget]


def layer_steps(case: Case) -> Iterator[None]:
    """Put the scans into the views as `case.view` says, leaving each view where it is."""
    for number, logic in enumerate(_slice_logics()):
        _put_layers(case, logic, number)
        yield


def blank_steps(case: Case) -> Iterator[None]:
    """Fill the views that show nothing. Slicer empties one when an added scene has it show what it shows already."""
    for number, logic in enumerate(_slice_logics()):
        if not logic.GetSliceCompositeNode().GetBackgroundVolumeID():
            _put_layers(case, logic, number)
            yield


def _put_layers(case: Case, logic: Any, number: int) -> None:
    view, prepared = case.view, case.derived.of(PREPARED)
    chosen = {name: prepared.get(name, node) if view.registered else node for name, node in case.sequences.items()}
    if not (volumes := showable(chosen)):
        return
    if view.arrangement == PLANES:
        volume = chosen[view.sequence] if chosen.get(view.sequence) in volumes else volumes[0]
    else:
        volume = volumes[number if number < len(volumes) else 0]
    brain = prepared.get(BRAIN) if view.brain else None
    if brain and brain.GetDisplayNode():
        brain.GetDisplayNode().SetAndObserveColorNodeID(BRAIN_COLOURS)
    _window(volume)
    layers = logic.GetSliceCompositeNode()
    with modifying(layers):
        layers.SetBackgroundVolumeID(volume.GetID())
        layers.SetLabelVolumeID(brain and brain.GetID())
        # These steps can still be under way when the user lays an overlay or a map over the scans.
        kept = [*_overlay_ids(case), *(node.GetID() for node in maps.map_nodes(case).values())]
        if layers.GetForegroundVolumeID() not in kept or view.blend:
            lay_over(layers, volumes[0] if view.blend and volume is not volumes[0] else None, view.blend)
    if brain:
        logic.GetSliceNode().SetUseLabelOutline(True)


def _overlay_ids(case: Case) -> list[str]:
    return [node.GetID() for node in case.derived.of(OVERLAY).values()]


def show_overlay(case: Case, node: Any, opacity: float) -> None:
    for layers in (logic.GetSliceCompositeNode() for logic in _slice_logics()):
        if not case.is_foreign(layers):
            lay_over(layers, node, opacity)
    _fill_mask(case, False)


def _fill_mask(case: Case, filled: bool) -> None:
    """Beneath an overlay the mask is only outlined, since the blue of oedema would be read as evidence."""
    if display := case.segmentation and case.segmentation.GetDisplayNode():
        display.SetVisibility2DFill(filled)


def hide_overlays(case: Case, but: Any | None = None) -> None:
    """Take away the case's overlays, and nothing that someone else has laid over the scans.

    `but` stays wherever it lies on the case's own scans.
    """
    for layers in (logic.GetSliceCompositeNode() for logic in _slice_logics()):
        drawn = layers.GetForegroundVolumeID()
        if drawn in _overlay_ids(case) and (not but or drawn != but.GetID() or case.is_foreign(layers)):
            lay_over(layers, None, 0)
            _fill_mask(case, True)


def lay_over(layers: Any, node: Any | None, opacity: float) -> None:
    with modifying(layers):
        layers.SetForegroundVolumeID(node and node.GetID())
        layers.SetForegroundOpacity(opacity)


def shows_a_scan() -> bool:
    return any(logic.GetSliceCompositeNode().GetBackgroundVolumeID() for logic in _slice_logics())


def first_is_foreign(case: Case) -> bool:
    return any(case.is_foreign(logic.GetSliceCompositeNode()) for logic in _slice_logics()[:1])


def _window(volume: Any) -> None:
    """Slicer's own window counts the empty background, which washes out a skull-stripped scan."""
    display = volume.GetDisplayNode()
    if display and display.GetAutoWindowLevel() and (limits := brain_window(volume)):
        with modifying(display):
            display.SetAutoWindowLevel(False)
            display.SetWindowLevelMinMax(*limits)


def jump(point: Sequence[float]) -> None:
    """Move every slice view to the plane through a point in RAS."""
    for view in nodes_of(slicer.mrmlScene, "vtkMRMLSliceNode"):
        view.JumpSliceByOffsetting(*point)


def jump_to_slice(point: Sequence[float]) -> None:
    """As `jump`, but to the scan's nearest slice. Between two slices, the scan would be blurred."""
    jump(point)
    for logic in _slice_logics():
        logic.SnapSliceOffsetToIJK()


def first_view() -> Any | None:
    manager = slicer.app.layoutManager()
    widget = manager and manager.sliceWidget(next(iter(SLICE_VIEWS)))
    return widget.sliceView() if widget else None


def _zoom(view: Any, points: np.ndarray) -> None:
    """Scale the view so that the points would fill it, since a skull-stripped scan is mostly empty."""
    across = points @ slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, :2]
    width, height, depth = view.GetFieldOfView()
    share = float(max((np.ptp(across, axis=0) + 2 * MARGIN_MM) / (width, height)))
    view.SetFieldOfView(width * share, height * share, depth)


def relayout_steps(case: Case, layout: int) -> Iterator[None]:
    """Change the layout, and fit the head to each slice view's new size."""
    manager = slicer.app.layoutManager()
    if not manager or manager.layout == layout:
        return
    yield from _layout_steps(manager, layout)
    if (volumes := showable(case.sequences)) and len(head := outline(volumes[0])) > 1:
        for logic in _slice_logics():
            _zoom(logic.GetSliceNode(), head)
            yield


def show_table(session: Session, table: Any) -> None:
    if slicer.app.layoutManager():
        session.schedule("layout", _table_steps(session.case, table))


def _table_steps(case: Case, table: Any) -> Iterator[None]:
    yield from relayout_steps(case, LAYOUTS.SlicerLayoutFourUpTableView)
    widget = slicer.app.layoutManager().tableWidget(0)
    view, shown = widget.tableView(), widget.mrmlTableViewNode()
    shown.SetTableNodeID(None)
    yield
    # Told of each cell, the view takes seconds over a long table. It is told once, at the end.
    cells = view.model().sourceModel
    cells.blockSignals(True)
    shown.SetTableNodeID(table.GetID())
    cells.blockSignals(False)
    view.model().invalidate()
    view.reset()


def chart_steps(case: Case, names: Sequence[str], chart: Callable[[str], Any]) -> Iterator[None]:
    """One chart beside the three slice views, or three below them. `chart` gives the node for a name."""
    if not (names and slicer.app.layoutManager()):
        return
    for number, name in enumerate(names, 1):
        node = chart(name)
        yield
        _plot_view(number).SetPlotChartNodeID(node.GetID())
        yield
    manager = slicer.app.layoutManager()
    for widget in filter(None, map(manager.sliceWidget, SLICE_VIEWS)):
        widget.minimumWidth = NARROWEST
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
