"""Nodes and files as the worker's job for maps takes them."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from vtk.util import numpy_support

from gliomakit.core.errors import GliomaError
from gliomakit.scene import volumes as scans
from gliomakit.scene import voxels
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.nodes import nodes_of

SECONDS = {"s": 1.0, "ms": 1e-3}


def series_request(source: Any) -> Any:
    """Files, a DICOM folder, a sequence of volumes, or a diffusion-weighted volume."""
    if isinstance(source, str | os.PathLike):
        return [Path(source)]
    if isinstance(source, list | tuple):
        return [Path(path) for path in source]
    if isinstance(source, slicer.vtkMRMLSequenceNode):
        return _sequence(source)
    if isinstance(source, slicer.vtkMRMLDiffusionWeightedVolumeNode) and source.GetImageData():
        return _weighted(source)
    raise GliomaError(
        _("A series must be a file, a folder or a sequence, not {kind}.").format(kind=type(source).__name__)
    )


def _sequence(node: Any) -> dict[str, Any]:
    frames = [node.GetNthDataNode(n) for n in range(node.GetNumberOfDataNodes())]
    if not frames:
        raise GliomaError(_("The sequence {name} is empty.").format(name=node.GetName()))
    # The user's transform lies on the volume that stands for the sequence in the views.
    placed = _to_world(next(filter(None, (browser.GetProxyNode(node) for browser in _browsers(node))), None))
    volumes = []
    for frame in frames:
        array, matrix = voxels.unpack(scans.read_volume(frame))
        volumes.append(voxels.pack(array, placed @ matrix))
    return {"name": node.GetName(), "volumes": volumes, "acquisition": _indexed(node)}


def _browsers(node: Any) -> list[Any]:
    return nodes_of(node.GetScene(), "vtkMRMLSequenceBrowserNode") if node.GetScene() else []


def _indexed(node: Any) -> dict[str, Any]:
    """What the index says of echo times, b-values or the time between volumes."""
    try:
        values = np.array([float(node.GetNthIndexValue(n)) for n in range(node.GetNumberOfDataNodes())])
    except ValueError:
        return {}
    # Slicer calls the index of any new sequence a time in s, and counts it up by one.
    if len(values) < 2 or (np.diff(values) == 1).all():
        return {}
    name, unit = re.sub(r"[\W_]", "", node.GetIndexName() or "").lower(), SECONDS.get(node.GetIndexUnit() or "")
    if name.endswith("bvalue"):
        return {"b_values": values.tolist()}
    if unit and name in ("te", "echo", "echotime"):
        return {"echo_times": (values * unit).tolist()}
    steps = np.diff(values)
    if unit and name in ("time", "triggertime", "acquisitiontime") and np.allclose(steps, steps.mean(), rtol=0.05):
        return {"repetition_time": float(steps.mean() * unit)}
    return {}


def _weighted(node: Any) -> dict[str, Any]:
    image, count = node.GetImageData(), node.GetNumberOfGradients()
    array = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(*image.GetDimensions()[::-1], -1)
    placed, to_lps = _to_world(node), voxels.RAS_TO_LPS[:3, :3]
    matrix = placed @ voxels.matrix_from(node.GetIJKToRASMatrix)
    frame = to_lps @ placed[:3, :3] @ voxels.matrix_from(node.GetMeasurementFrameMatrix)[:3, :3]
    stated = {
        "b_values": [node.GetBValue(n) for n in range(count)],
        "directions": (numpy_support.vtk_to_numpy(node.GetDiffusionGradients()) @ frame.T).tolist() if count else [],
    }
    volumes = [voxels.pack(volume, matrix) for volume in np.moveaxis(array, -1, 0)]
    return {"name": node.GetName(), "volumes": volumes, "acquisition": stated}


def _to_world(node: Any | None) -> np.ndarray:
    if not (node and (parent := node.GetParentTransformNode())):
        return np.eye(4)
    if not parent.IsTransformToWorldLinear():
        raise GliomaError(
            _("{name} lies under a non-linear transform. Give its files instead.").format(name=node.GetName())
        )
    return voxels.matrix_from(parent.GetMatrixTransformToWorld)


def image_request(source: Any) -> Any:
    """A file, a volume, or a list of points."""
    if isinstance(source, str | os.PathLike):
        return Path(source)
    if not isinstance(source, slicer.vtkMRMLMarkupsNode):
        return scans.read_volume(source)
    points = []
    for n in range(source.GetNumberOfControlPoints()):
        if source.GetNthControlPointPositionStatus(n) == source.PositionDefined:
            point = [0.0] * 3
            source.GetNthControlPointPositionWorld(n, point)
            points.append((voxels.RAS_TO_LPS[:3, :3] @ point).tolist())
    return points
