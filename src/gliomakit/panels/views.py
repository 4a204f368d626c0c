"""Arranging Slicer's views for a case. Only built-in layouts are used, so a saved scene opens in any Slicer."""

from typing import Any

import numpy as np
import slicer

from gliomakit.scene import segments
from gliomakit.scene.case import Case
from gliomakit.scene.volumes import in_display_order, outline

LAYOUTS = slicer.vtkMRMLLayoutNode
# With the plane that each shows when there is no sequence left for it.
SLICE_VIEWS = {"Red": "Axial", "Yellow": "Sagittal", "Green": "Coronal", "Slice4": "Axial"}
MARGIN_MM = 8


def reading_layout(case: Case) -> int:
    return LAYOUTS.SlicerLayoutTwoOverTwoView if len(case.volumes) > 3 else LAYOUTS.SlicerLayoutFourUpView


def show_case(case: Case) -> None:
    """Each sequence in a linked axial view, through the tumour. Views to spare show the first in other planes."""
    manager = slicer.app.layoutManager()
    volumes = [volume for volume in in_display_order(case.volumes) if volume.GetImageData()]
    if not (manager and volumes):
        return
    manager.setLayout(reading_layout(case))
    slicer.app.processEvents()  # A view is fitted to its size, which it has only now.
    node = case.segmentation
    centre = segments.read_drawing(node).centre() if node else None
    head = outline(volumes[0])
    if node:
        node.CreateDefaultDisplayNodes()
        segments.set_visible(node, True)
    for number, name in enumerate(list(SLICE_VIEWS)[: max(len(volumes), 3)]):
        volume, orientation = (volumes[number], "Axial") if number < len(volumes) else (volumes[0], SLICE_VIEWS[name])
        logic = manager.sliceWidget(name).sliceLogic()
        layers, view = logic.GetSliceCompositeNode(), logic.GetSliceNode()
        layers.SetBackgroundVolumeID(volumes[0].GetID())
        layers.SetForegroundVolumeID(None)
        layers.SetLabelVolumeID(None)
        view.SetOrientation(orientation)
        view.RotateToVolumePlane(volumes[0])  # Oblique to the voxels, a brush paints stripes.
        logic.FitSliceToBackground()
        _zoom(view, head)
        if centre is not None:
            view.JumpSliceByOffsetting(*centre)
        logic.SnapSliceOffsetToIJK()
        layers.SetBackgroundVolumeID(volume.GetID())
        layers.SetLinkedControl(True)
        layers.SetHotLinkedControl(True)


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
    if manager and manager.layout == LAYOUTS.SlicerLayoutFourUpPlotView and case.linked("Chart"):
        manager.setLayout(reading_layout(case))


def show_table(table: Any) -> None:
    if manager := slicer.app.layoutManager():
        manager.setLayout(LAYOUTS.SlicerLayoutFourUpTableView)
        logic = slicer.app.applicationLogic()
        logic.GetSelectionNode().SetActiveTableID(table.GetID())
        logic.PropagateTableSelection()
