"""The model's own mask, kept beside the reader's corrections, and the places where the model was unsure.

It is packed into the parameter node, where no edit, deletion or way of saving the scene can lose it.
"""

import base64
import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.protocol import Voxels
from gliomakit.scene import segments, voxels
from gliomakit.scene.case import Case, Record
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.nodes import set_visible


def adopt(case: Case, answer: dict[str, Any], scans: str) -> None:
    """Make a run's mask the case's. The last is removed only if the model drew it and it is unedited."""
    labels = answer["labels"]
    array = voxels.unpack(labels)[0]
    start, stop = segments.span(array > 0) if array.any() else (np.zeros(3, int), np.ones(3, int))
    case.automatic = {name: answer[name] for name in ("context", "compartments", "reference", "uncertain")} | {
        "scans": scans,
        "shape": labels.shape,
        "affine": labels.affine,
        "span": [start.tolist(), stop.tolist()],
        "block": base64.b64encode(zlib.compress(array[segments.box(start, stop)].tobytes(), 3)).decode(),
        "visited": 0,
    }
    _replace_segmentation(case, labels, answer)


def _replace_segmentation(case: Case, labels: Voxels, run: dict[str, Any]) -> None:
    if old := case.segmentation:
        if old is case.linked("Analysed") and case.record and segments.is_untouched(old):
            case.segmentation = None
            case.scene.RemoveNode(old)
        else:
            set_visible(old, False)
    reference = case.volumes[run["reference"]]
    node = segments.add_segmentation(case.scene, _("Tumour"), labels, run["compartments"], reference)
    segments.note_origin(node, "model")
    case.segmentation = node


def _block(kept: dict[str, Any]) -> np.ndarray:
    start, stop = np.array(kept["span"])
    return np.frombuffer(zlib.decompress(base64.b64decode(kept["block"])), np.uint8).reshape((stop - start)[::-1])


def _kept(case: Case, scans: str) -> dict[str, Any] | None:
    kept = case.automatic
    return kept if kept and kept["scans"] == scans else None


def request(case: Case, scans: str) -> dict[str, Any] | None:
    """The kept mask for the worker to compare with, if it is of these scans."""
    if not (kept := _kept(case, scans)):
        return None
    block, affine = _block(kept), voxels.shifted(np.array(kept["affine"]), kept["span"][0])
    labels = Voxels(block, block.dtype.str, list(block.shape), affine.tolist())
    return {"labels": labels, "compartments": kept["compartments"]}


def require(case: Case, scans: str) -> dict[str, Any]:
    if not (kept := _kept(case, scans)):
        raise GliomaError(_("There is no automatic mask of these scans. Segment them first."))
    return kept


def restore(case: Case, scans: str) -> None:
    """Go back to the kept mask, in a new node. The corrected one stays in the scene, hidden."""
    kept, record = require(case, scans), case.record
    assert record
    array = np.zeros(kept["shape"], np.uint8)
    array[segments.box(*np.array(kept["span"]))] = _block(kept)
    with case.changing():
        _replace_segmentation(case, Voxels(array, array.dtype.str, kept["shape"], kept["affine"]), kept)
        case.keep(Record(replace(record.basis, mask=""), record.result, kept["context"]))


def next_uncertain(case: Case, scans: str) -> tuple[float, float, float] | None:
    """The next of the unsure places in RAS, worst first and round again. None if there are none."""
    kept = require(case, scans)
    if not (points := kept["uncertain"]):
        return None
    number = kept["visited"] % len(points)
    case.automatic = kept | {"visited": number + 1}
    return voxels.to_ras(points[number])
