"""The model's own mask, kept beside the reader's corrections, and the places where the model was least sure.

It is packed into the parameter node, where no edit, deletion or way of saving the scene can lose it.
"""

import base64
import zlib
from dataclasses import asdict, dataclass, replace

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.messages import Findings, Json, Mask, Voxels
from gliomakit.core.names import ALL_REGIONS, WHOLE_ONLY
from gliomakit.scene import segments, voxels
from gliomakit.scene.case import Case, Record, run_from_json, run_to_json, segmentation_name
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.volumes import reference_of, scans_key


@dataclass(frozen=True)
class Automatic:
    """`block` holds the labels within `span`, compressed. The reader has `visited` that many `uncertain` places."""

    context: Json
    scans: str
    reference: str
    regions: list[str]
    shape: list[int]
    affine: list[list[float]]
    span: list[list[int]]
    block: str
    uncertain: list[list[float]]
    visited: int = 0

    def labels(self) -> np.ndarray:
        start, stop = np.array(self.span)
        return np.frombuffer(zlib.decompress(base64.b64decode(self.block)), np.uint8).reshape((stop - start)[::-1])

    def cropped(self) -> Mask:
        labels, affine = self.labels(), voxels.shifted(np.array(self.affine), self.span[0])
        return Mask(Voxels(labels, labels.dtype.str, list(labels.shape), affine.tolist()), self.regions)


def kept(case: Case) -> Automatic | None:
    """The automatic mask, if it is of the case's scans as they are now."""
    stored = case.get("Automatic")
    if not (stored and stored["scans"] == scans_key(case.volumes)):
        return None
    if "compartments" in stored:  # As 0.3.0 stored it.
        stored["regions"] = sorted(ALL_REGIONS if stored.pop("compartments") else WHOLE_ONLY)
    return Automatic(**stored)


def require(case: Case) -> Automatic:
    if not (automatic := kept(case)):
        raise GliomaError(_("There is no automatic mask of these scans. Segment them first."))
    return automatic


def adopt(case: Case, findings: Findings) -> None:
    """Make the segmenter's mask the case's."""
    mask, run = findings.mask, findings.run
    assert mask
    array, reference = voxels.unpack(mask.labels)[0], run.sequences[reference_of(run.sequences)]
    start, stop = segments.span(array > 0) if array.any() else (np.zeros(3, int), np.ones(3, int))
    block = base64.b64encode(zlib.compress(array[segments.box(start, stop)].tobytes(), 3)).decode()
    about = run_to_json(run), scans_key(case.volumes), reference, mask.regions
    geometry = mask.labels.shape, mask.labels.affine, [start.tolist(), stop.tolist()]
    case.put("Automatic", asdict(Automatic(*about, *geometry, block, findings.uncertain)))
    _replace_segmentation(case, mask, reference)


def _replace_segmentation(case: Case, mask: Mask, reference: str) -> None:
    """The last is removed only if the model drew it and it is unedited."""
    old = case.segmentation
    if old and old is case.linked("Analysed") and case.record and segments.is_untouched(old):
        case.segmentation = None
        case.scene.RemoveNode(old)
    name = segmentation_name(case.title)
    case.segmentation = segments.add_segmentation(case.scene, mask, "model", case.volumes[reference], name)


def restore(case: Case) -> None:
    """Go back to the automatic mask, in a new node. The corrected one stays in the scene, hidden."""
    automatic, record = require(case), case.record
    assert record
    array = np.zeros(automatic.shape, np.uint8)
    array[segments.box(*np.array(automatic.span))] = automatic.labels()
    mask = Mask(Voxels(array, array.dtype.str, automatic.shape, automatic.affine), automatic.regions)
    with case.changing():
        _replace_segmentation(case, mask, automatic.reference)
        basis = replace(record.basis, scans=automatic.scans, mask="")
        case.keep(Record(basis, record.result, run_from_json(automatic.context)))


def next_uncertain(case: Case) -> tuple[float, float, float] | None:
    """The next of the uncertain places in RAS, worst first and round again. None if there are none."""
    automatic = require(case)
    if not automatic.uncertain:
        return None
    number = automatic.visited % len(automatic.uncertain)
    case.put("Automatic", asdict(replace(automatic, visited=number + 1)))
    return voxels.to_ras(automatic.uncertain[number])
