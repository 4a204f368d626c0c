"""Volume nodes: sending them, making them, recognising them and telling whether they have changed."""

import functools
import itertools
import json
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from gliomakit.core.errors import GliomaError
from gliomakit.core.messages import Origin, Scan, Voxels
from gliomakit.core.names import REFERENCE_ORDER, SEQUENCES
from gliomakit.core.sequences import recognise, spelt_sequence
from gliomakit.scene import voxels
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.nodes import file_of, modifying, nodes_of, unused_name

# What the worker knew of a study that it read or generated, such as that it is synthetic, stays with each volume.
ORIGIN = "GliomaKit.Origin"
# On a volume that was computed from a case, and so is nobody's scan: the name that it was given.
DERIVED = "GliomaKit.Derived"
# On a volume that Slicer read from DICOM: the `sequence` and `age` that the worker found in its headers.
HEADERS = "GliomaKit.Headers"
# On a volume that has been in a case: what its study is called on the screen.
TITLE = "GliomaKit.Title"
# What Slicer's DICOM module puts on the volumes that it loads.
INSTANCES = "DICOM.instanceUIDs"
# As on the command line, a slice may lie this share of the spacing from its place in an even stack.
UNEVEN = 0.15
DISPLAY_ORDER = ("t1c", "flair", "t2", "t1")
OUTLINE_STEP = 3
STRIPPED_SHARE, WINDOW_PERCENTILES = 0.6, (1, 99.9)
# The brain's median is shown no brighter than this share of white.
BRIGHTEST_BRAIN = 0.6


def in_display_order(volumes: Mapping[str, Any]) -> list[Any]:
    return [volumes[name] for name in dict.fromkeys((*DISPLAY_ORDER, *volumes)) if name in volumes]


def showable(volumes: Mapping[str, Any]) -> list[Any]:
    """Those that have voxels, in the order of the views."""
    return [volume for volume in in_display_order(volumes) if volume.GetImageData()]


def reference_of(volumes: Mapping[str, Any]) -> str:
    """The sequence that the others are registered to, and that the mask lies on."""
    return next(name for name in (*REFERENCE_ORDER, *volumes) if name in volumes)


def reference_volume(volumes: Mapping[str, Any]) -> Any:
    return volumes[reference_of(volumes)]


def require_scan(node: Any) -> None:
    if not (isinstance(node, slicer.vtkMRMLScalarVolumeNode) and node.GetScene()):
        raise GliomaError(_("{value} is not a volume in the scene.").format(value=type(node).__name__))
    image = node.GetImageData()
    if not (image and image.GetPointData().GetScalars()):
        raise GliomaError(_("The volume {name} is empty.").format(name=node.GetName()))
    if image.GetNumberOfScalarComponents() != 1:
        raise GliomaError(_("The volume {name} holds colours or vectors, not a scan.").format(name=node.GetName()))


def read_volume(node: Any) -> Voxels:
    """The volume as if its transforms were hardened. The node is left as it is."""
    require_scan(node)
    if transform := voxels.to_world(node.GetParentTransformNode() if _barely_irregular(node) else node):
        aside, image = slicer.vtkMRMLScene(), vtk.vtkImageData()
        parent, hardened = aside.AddNode(slicer.vtkMRMLTransformNode()), aside.AddNode(node.NewInstance())
        parent.SetAndObserveTransformToParent(transform)
        image.ShallowCopy(node.GetImageData())
        hardened.CopyOrientation(node)
        hardened.SetAndObserveImageData(image)
        hardened.SetAndObserveTransformNodeID(parent.GetID())
        hardened.HardenTransform()
        node = hardened
    image = node.GetImageData()
    matrix = voxels.shifted(voxels.matrix_from(node.GetIJKToRASMatrix), image.GetExtent()[::2])
    return voxels.pack(voxels.array_of(image), matrix)


def _barely_irregular(node: Any) -> bool:
    """Whether a volume's parent is a negligible acquisition transform. One that bridges missing slices is refused.

    Slicer's DICOM loader adds one from 0.001 mm of irregularity. It shifts the four corners of each slice.
    """
    parent, slices = node.GetParentTransformNode(), node.GetImageData().GetDimensions()[2]
    if not isinstance(parent, slicer.vtkMRMLGridTransformNode):
        return False
    transform = parent.GetTransformToParent()
    grid = transform.GetDisplacementGrid() if transform.IsA("vtkGridTransform") else None
    if not grid or grid.GetDimensions() != (2, 2, slices):
        return False
    shifts = numpy_support.vtk_to_numpy(grid.GetPointData().GetScalars()).reshape(slices, 4, 3)
    limit = UNEVEN * node.GetSpacing()[2]
    if np.linalg.norm(shifts - np.linspace(shifts[0], shifts[-1], slices), axis=2).max() > limit:
        text = _("{name} has a missing slice or uneven spacing. Export the series again.")
        raise GliomaError(text.format(name=node.GetName()))
    return bool(np.linalg.norm(shifts, axis=2).max() <= limit)


def request(node: Any) -> Scan:
    return Scan(node.GetName(), read_volume(node), origin_of(node), file_of(node), dicom_files(node))


def dicom_files(node: Any) -> list[Path]:
    """For a volume that Slicer itself read from DICOM, by its browser or by Add Data, the files that are left."""
    from pydicom.misc import is_dicom

    database, storage = getattr(slicer, "dicomDatabase", None), node.GetStorageNode()
    uids = (node.GetAttribute(INSTANCES) or "").split()
    names = [database.fileForInstance(uid) for uid in uids] if database else []
    if not any(names) and storage:
        names = [storage.GetFileName(), *map(storage.GetNthFileName, range(storage.GetNumberOfFileNames()))]
    files = [Path(name) for name in dict.fromkeys(names) if name and Path(name).is_file()]
    return files if files and is_dicom(files[0]) else []


def outline(node: Any) -> np.ndarray:
    """In the world, the corners of the box around a volume's non-zero voxels, roughly. No points if all are zero."""
    filled = np.argwhere(voxels.array_of(node.GetImageData())[::OUTLINE_STEP, ::OUTLINE_STEP, ::OUTLINE_STEP])
    limits = zip(filled.min(axis=0)[::-1], filled.max(axis=0)[::-1], strict=True) if len(filled) else [()]
    return _in_world(node, np.array(list(itertools.product(*limits))) * OUTLINE_STEP)


def has_lattice(node: Any, index_to_ras: np.ndarray) -> bool:
    """Whether a block's voxels are some of the volume's, whatever the order and sense of their axes."""
    matrix = np.linalg.solve(voxels.matrix_from(node.GetIJKToRASMatrix), index_to_ras)
    return bool(np.allclose(matrix, np.rint(matrix), atol=1e-3) and np.abs(np.rint(matrix[:3, :3])).sum() == 3)


def peak(node: Any) -> np.ndarray:
    """In the world, where a volume is farthest from zero."""
    array = voxels.array_of(node.GetImageData())
    return _in_world(node, [np.unravel_index(np.abs(array).argmax(), array.shape)[::-1]])[0]


def brain_window(node: Any) -> tuple[float, float] | None:
    """The darkest and brightest values worth showing of a skull-stripped scan. None for any other."""
    sample = voxels.array_of(node.GetImageData())[::OUTLINE_STEP, ::OUTLINE_STEP, ::OUTLINE_STEP]
    brain = sample[sample > 0]
    if not 0 < brain.size < STRIPPED_SHARE * sample.size or sample.min() < 0:
        return None
    low, high = np.percentile(brain, WINDOW_PERCENTILES)
    if high <= low:
        return None
    black = max(low - 0.1 * (high - low), 0)
    # On a scan of low contrast the whole brain would be near white, and enhancement would not stand out.
    return black, max(high, black + (float(np.median(brain)) - black) / BRIGHTEST_BRAIN)


def _in_world(node: Any, indices: Any) -> np.ndarray:
    matrix, transform = voxels.matrix_from(node.GetIJKToRASMatrix), voxels.to_world(node)
    points = np.reshape(indices, (-1, 3)) @ matrix[:3, :3].T + matrix[:3, 3]
    return np.array([transform.TransformPoint(point) for point in points]) if transform else points


def origin_of(node: Any) -> Origin:
    return json.loads(node.GetAttribute(ORIGIN) or "{}")


def stated(node: Any) -> Origin:
    """What is known of a volume from its DICOM headers."""
    return origin_of(node) | json.loads(node.GetAttribute(HEADERS) or "{}")


def stated_age(volumes: Mapping[str, Any]) -> float | None:
    """None unless all the headers that state one agree."""
    ages = {age for node in volumes.values() if (age := stated(node).get("age"))}
    return ages.pop() if len(ages) == 1 else None


def sequence_of(node: Any) -> str | None:
    """By its headers where they were read, and otherwise by its name."""
    if node.GetClassName() != "vtkMRMLScalarVolumeNode" or node.GetHideFromEditors() or node.GetAttribute(DERIVED):
        return None
    sequence = stated(node).get("sequence", recognise(node.GetName() or ""))
    return sequence if sequence in SEQUENCES else None


def set_content(node: Any, content: Voxels) -> None:
    array, matrix = voxels.unpack(content)
    image = vtk.vtkImageData()
    voxels.fill(image, array)
    with modifying(node):
        node.SetIJKToRASMatrix(voxels.vtk_matrix(matrix))
        node.SetAndObserveImageData(image)


def add_volume(scene: Any, name: str, content: Voxels, origin: Mapping[str, Any], *, is_scan: bool = False) -> Any:
    node = slicer.vtkMRMLScalarVolumeNode()
    node.SetName(unused_name(scene, name))
    set_content(node, content)
    node.SetAttribute(ORIGIN, json.dumps(origin))
    scene.AddNode(node)
    if is_scan and (limits := brain_window(node)):
        # Left to itself, a new display makes a histogram of every voxel, which is most of the time that a scan takes.
        display = slicer.vtkMRMLScalarVolumeDisplayNode()
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(*limits)
        scene.AddNode(display).SetDefaultColorMap()
        node.SetAndObserveDisplayNodeID(display.GetID())
    node.CreateDefaultDisplayNodes()
    return node


def scans_key(volumes: Mapping[str, Any]) -> str:
    """Changes with the voxels or their place in the world, and not with names, ids or saving."""
    return " ".join(f"{name}:{_volume_key(volumes[name])}" for name in sorted(volumes))


def _volume_key(node: Any) -> str:
    image = node.GetImageData()
    if not (image and (scalars := image.GetPointData().GetScalars())):
        return "empty"
    points = _in_world(node, _lattice_points(image.GetDimensions()))
    checksum = _checksum_cell(image.GetMTime(), scalars.GetAddressAsString(""))
    if not checksum:
        checksum.append(zlib.crc32(numpy_support.vtk_to_numpy(scalars).data))
    return f"{checksum[0]:x}-{voxels.place_key(points):x}"


@functools.lru_cache(maxsize=16)
def _lattice_points(size: tuple[int, ...]) -> np.ndarray:
    return np.array(list(itertools.product(*(np.linspace(0, n, 4) for n in size))))


def identity(node: Any) -> list[str]:
    """The checksum of a scan's voxels, and its study's id where that is known."""
    study = origin_of(node).get("study")
    if not study and (item := filed_under(node, "Study")):
        study = node.GetScene().GetSubjectHierarchyNode().GetItemUID(item, "DICOM")
    checksum = _volume_key(node).partition("-")[0]
    return [checksum, study] if study else [checksum]


def identities(volumes: Mapping[str, Any]) -> list[list[str]]:
    """Of the sequences, with the reference first."""
    return [identity(volumes[name]) for name in REFERENCE_ORDER if name in volumes]


def same_patient(earlier: list[list[str]], chosen: list[list[str]]) -> bool:
    """Whether most of the `earlier` identities are among the `chosen`, as a scan or by their study.

    One in common is not enough, since it may have been another patient's all along. At a tie, the reference decides.
    """
    ids = {one for scan in chosen for one in scan}
    kept = [not ids.isdisjoint(scan) for scan in earlier]
    if 2 * sum(kept) == len(kept):
        return any(kept[:1])
    return 2 * sum(kept) > len(kept)


@functools.lru_cache(maxsize=64)
def _checksum_cell(modified: int, address: str) -> list[int]:
    """Somewhere to keep one state of an image's checksum, without keeping the image alive."""
    return []


def filed_under(node: Any, level: str) -> int:
    """The `Patient` or `Study` item above a volume in the Data module, as after loading DICOM, or 0."""
    hierarchy = node.GetScene().GetSubjectHierarchyNode()
    item = hierarchy and hierarchy.GetItemByDataNode(node)
    return hierarchy.GetItemAncestorAtLevel(item, level) if item else 0


def patient_name(node: Any) -> str | None:
    patient = filed_under(node, "Patient")
    return node.GetScene().GetSubjectHierarchyNode().GetItemName(patient) if patient else None


def note_title(node: Any) -> None:
    """Remember the folder of a scan that is named only for its sequence, since saving the scene moves its file."""
    name, file = node.GetName() or "", file_of(node)
    if file and not node.GetAttribute(TITLE) and spelt_sequence(re.sub(r"_\d+$", "", name)):
        node.SetAttribute(TITLE, file.parent.name)


def study_title(volumes: Mapping[str, Any]) -> str:
    """The study's folder, its patient in the Data module, or else the words that begin all the scans' names."""
    if not volumes:
        return ""
    reference = reference_volume(volumes)
    words = [re.split(r"(?=[ _])", node.GetName() or "") for node in volumes.values()]
    shared = itertools.takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False))
    shared_words = "".join(column[0] for column in shared)
    return reference.GetAttribute(TITLE) or patient_name(reference) or shared_words or reference.GetName() or ""


def from_dicom(node: Any) -> bool:
    """Scenes of 0.3.0 and earlier do not say what the worker read a scan from, so it may have been DICOM."""
    origin = origin_of(node)
    if origin:
        return origin.get("dicom", not origin.get("synthetic"))
    return bool(node.GetAttribute(INSTANCES) or node.GetAttribute(HEADERS))


def recognised_beside(scene: Any, member: Any | None = None) -> dict[str, list[Any]]:
    """By sequence, the volumes of the study that `member` is in: by default, of the study loaded last."""
    named = [(sequence, node) for node in nodes_of(scene, "vtkMRMLScalarVolumeNode") if (sequence := sequence_of(node))]
    found: dict[str, list[Any]] = {}
    study = _study_of(member or named[-1][1]) if named else None
    for sequence, node in named:
        if _study_of(node) == study:
            found.setdefault(sequence, []).append(node)
    return found


def _study_of(node: Any) -> object:
    """Equal for volumes that came together: by the worker, from one DICOM study, or from one folder."""
    if study := origin_of(node).get("study") or filed_under(node, "Study"):
        return study
    file = file_of(node)
    return file and file.parent
