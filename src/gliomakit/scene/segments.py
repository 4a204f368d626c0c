"""Segmentation nodes. A segment is known by its tag, whatever its name or position."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import slicer
import vtk

from gliomakit.core import messages
from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.flags import read_flags
from gliomakit.core.messages import Mask
from gliomakit.core.names import COMPARTMENTS, TAG, WHOLE
from gliomakit.core.segments import CORE, SEGMENT_KINDS, kinds_for
from gliomakit.scene import voxels
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.nodes import file_of, modifying, unused_name

# On a segmentation from the model or a file: which, the checksum that it had then, and what reading it warned of.
ORIGIN = "GliomaKit.Origin"
# The fingerprints of the scans that a segmentation was made for.
MADE_FOR = "GliomaKit.MadeFor"

LABELMAP = "Binary labelmap"
# The codes of the DICOM SEG that we write. Slicer learns them from panels/compartments.term.json.
TERMINOLOGY = (
    "GliomaKit tumour compartments~SCT^49755003^Morphologically Altered Structure"
    "~{kind}~^^~Anatomic codes - DICOM master list~SCT^12738006^Brain~^^"
)
CODES = {
    "oedema": "SCT^79654002^Edema",
    "necrotic": "NCIt^C81175^Non-Enhancing Lesion",
    "enhancing": "NCIt^C113842^Enhancing Lesion",
    CORE: "SCT^108369006^Neoplasm",
    WHOLE: "SCT^4147007^Mass",
}


def segments_of(node: Any) -> dict[str, Any]:
    segmentation = node.GetSegmentation()
    return {segment_id: segmentation.GetSegment(segment_id) for segment_id in segmentation.GetSegmentIDs()}


def compartment_of(segment: Any) -> str | None:
    value = vtk.reference("")
    return str(value) if segment.GetTag(TAG, value) and str(value) in SEGMENT_KINDS else None


def set_compartment(segment: Any, compartment: str | None) -> None:
    if compartment is None:
        segment.RemoveTag(TAG)
    else:
        segment.SetTag(TAG, require_choice("compartment", compartment, SEGMENT_KINDS))


def add_segmentation(
    scene: Any, mask: Mask, source: Literal["model", "file"], reference: Any | None = None, name: str = ""
) -> Any:
    """A node with the segments of the mask's regions. It moves with any linear transform of `reference`."""
    array, matrix = voxels.unpack(mask.labels)
    parent = reference and reference.GetParentTransformNode()
    if parent and not parent.IsTransformToWorldLinear():
        parent = None
    if parent:
        matrix = voxels.matrix_from(parent.GetMatrixTransformFromWorld) @ matrix
    layer = slicer.vtkOrientedImageData()
    voxels.fill(layer, array)
    layer.SetImageToWorldMatrix(voxels.vtk_matrix(matrix))

    node = slicer.vtkMRMLSegmentationNode()
    node.SetName(unused_name(scene, name or _("Tumour")))
    converter, segmentation = slicer.vtkSegmentationConverter, node.GetSegmentation()
    segmentation.SetConversionParameter(
        converter.GetReferenceImageGeometryParameterName(), converter.SerializeImageGeometry(layer)
    )
    if array.any():  # Slicer draws, copies for undo and meshes the whole extent.
        start, stop = span(array > 0)
        voxels.fill(layer, array[box(start, stop)])
        layer.SetExtent(np.column_stack([start, stop - 1]).ravel().tolist())
    necrosis = CORE not in mask.regions and bool((array == COMPARTMENTS["necrotic"].label).any())
    for kind in kinds_for(mask.regions, necrosis=necrosis):
        segmentation.AddSegment(_new_segment(kind, layer), kind)
    scene.AddNode(node)
    node.SetAndObserveTransformNodeID(parent.GetID() if parent else None)
    if reference:
        node.SetNodeReferenceID(node.GetReferenceImageGeometryReferenceRole(), reference.GetID())
    style(node)
    origin = {"source": source, "key": read_drawing(node).content_key(), "warnings": list(map(asdict, mask.flags))}
    node.SetAttribute(ORIGIN, json.dumps(origin))
    bind(node, mask.made_for)
    return node


def made_for(node: Any) -> list[str]:
    return json.loads(node.GetAttribute(MADE_FOR) or "[]")


def bind(node: Any, fingerprints: Sequence[str]) -> None:
    """Note the scans that a segmentation was made for, unless that is known already."""
    if not made_for(node):
        node.SetAttribute(MADE_FOR, json.dumps(fingerprints))


def style(node: Any) -> None:
    """Draw a segmentation so that the scan shows through it, and in 3D the core through what lies around it."""
    node.CreateDefaultDisplayNodes()
    with modifying(node.GetDisplayNode()) as display:
        display.SetOpacity2DFill(0.1)
        display.SetSliceIntersectionThickness(2)
        for outer in {"oedema", "enhancing"} & segments_of(node).keys():
            display.SetSegmentOpacity3D(outer, 0.4)


def _new_segment(compartment: str, layer: Any) -> Any:
    part, segment = SEGMENT_KINDS[compartment], slicer.vtkSegment()
    segment.SetName(part.title)
    segment.SetColor([channel / 255 for channel in part.colour])
    segment.SetLabelValue(part.label)
    segment.SetTag("TerminologyEntry", TERMINOLOGY.format(kind=CODES[compartment]))
    segment.AddRepresentation(LABELMAP, layer)
    set_compartment(segment, compartment)
    return segment


@dataclass(frozen=True)
class Drawing:
    """Each segment alone, so that overlaps survive, on one block of the segmentation's own lattice in the world."""

    names: list[str]
    compartments: list[str | None]
    arrays: list[np.ndarray]
    matrix: np.ndarray
    origin: dict[str, Any]
    made_for: list[str]
    file: Path | None

    def source(self) -> Literal["model", "file", "user"]:
        """`model` or `file` for as long as it is unedited, and otherwise `user`."""
        return self.origin["source"] if self.origin.get("key") == self.content_key() else "user"

    def request(self) -> messages.Drawing:
        segments = [
            messages.Segment(name, compartment, voxels.pack(array.view(np.uint8), self.matrix))
            for name, compartment, array in zip(self.names, self.compartments, self.arrays, strict=True)
        ]
        flags = list(read_flags(self.origin.get("warnings", [])))
        return messages.Drawing(segments, self.source(), self.origin.get("source"), self.made_for, flags, self.file)

    def content_key(self) -> str:
        """Renaming or reordering tagged segments leaves it as it is."""
        parts = [
            (compartment or f"named {name}", array.shape, zlib.crc32(array.data))
            for name, compartment, array in zip(self.names, self.compartments, self.arrays, strict=True)
        ]
        return f"{zlib.crc32(json.dumps(sorted(parts)).encode()):x}"

    def key(self) -> str:
        return f"{self.content_key()}-{voxels.place_key(self.matrix * [100, 100, 100, 1]):x}"

    def centre(self) -> np.ndarray | None:
        """In RAS: the middle of the slice that shows most tumour."""
        drawn = np.any(self.arrays, axis=0)
        if not drawn.any():
            return None
        upwards = np.abs(self.matrix[2, :3]) / np.linalg.norm(self.matrix[:3, :3], axis=0)
        axis = 2 - int(upwards.argmax())
        # Counting each compartment's root favours a slice that shows them all.
        others = tuple(other for other in range(3) if other != axis)
        level = np.sum([np.sqrt(array.sum(axis=others)) for array in self.arrays], axis=0).argmax()
        index = np.insert(np.argwhere(drawn.take(level, axis)).mean(axis=0), axis, level)
        return (self.matrix @ [*index[::-1], 1])[:3]


def read_drawing(node: Any) -> Drawing:
    segments = list(segments_of(node).values())
    has_voxels = not segments or node.GetSegmentation().ContainsRepresentation(LABELMAP)
    if not (has_voxels or node.CreateBinaryLabelmapRepresentation()):
        raise GliomaError(_("The segmentation {name} cannot be turned into voxels.").format(name=node.GetName()))
    layers = _layers_in_world(node, segments)
    pieces = {}
    for number, segment in enumerate(segments):
        if layer := layers.get(segment.GetRepresentation(LABELMAP).GetAddressAsString("")):
            drawn = voxels.array_of(layer) == segment.GetLabelValue()  # Segments share layers.
            if drawn.any():
                start, stop = span(drawn)
                pieces[number] = (start + layer.GetExtent()[::2], drawn[box(start, stop)])
    first, last, matrix = np.zeros(3, int), np.full(3, 3), np.eye(4)
    if pieces:
        first = np.min([start for start, _piece in pieces.values()], axis=0) - 1
        last = np.max([start + piece.shape[::-1] for start, piece in pieces.values()], axis=0) + 1
        matrix = voxels.shifted(voxels.matrix_from(next(iter(layers.values())).GetImageToWorldMatrix), first)
    arrays = [np.zeros((last - first)[::-1], bool) for _segment in segments]
    for number, (start, piece) in pieces.items():
        arrays[number][box(start - first, start - first + piece.shape[::-1])] = piece
    names, compartments = [s.GetName() or "" for s in segments], [compartment_of(s) for s in segments]
    origin = json.loads(node.GetAttribute(ORIGIN) or "{}")
    return Drawing(names, compartments, arrays, matrix, origin, made_for(node), file_of(node))


def _layers_in_world(node: Any, segments: list[Any]) -> dict[str, Any]:
    """Copies of the layers that hold voxels, by the original's address, all on the lattice of the first."""
    resampler, transform = slicer.vtkOrientedImageDataResample, voxels.to_world(node)
    layers: dict[str, Any] = {}
    for original in (segment.GetRepresentation(LABELMAP) for segment in segments):
        address = original.GetAddressAsString("")
        if address in layers or original.IsEmpty() or not original.GetPointData().GetScalars():
            continue
        layer = slicer.vtkOrientedImageData()
        layer.DeepCopy(original)
        if transform:
            resampler.TransformOrientedImage(layer, transform)
        lattice = next(iter(layers.values()), layer)
        if not resampler.DoGeometriesMatch(layer, lattice):
            resampler.ResampleOrientedImageToReferenceOrientedImage(layer, lattice, layer, False, True)
        layers[address] = layer
    return layers


def span(drawn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The x, y, z start and stop of what is drawn."""
    plane = np.asarray(drawn.any(axis=0))
    filled = [np.flatnonzero(line) for line in (plane.any(axis=0), plane.any(axis=1), drawn.any(axis=(1, 2)))]
    return np.array([line[0] for line in filled]), np.array([line[-1] + 1 for line in filled])


def box(start: np.ndarray, stop: np.ndarray) -> tuple[slice, ...]:
    return tuple(slice(a, b) for a, b in zip(start[::-1], stop[::-1], strict=True))


def is_untouched(node: Any) -> bool:
    """Whether the model drew it and nobody has edited it, so that replacing it loses nothing."""
    return read_drawing(node).source() == "model"
