"""The worklist's open case, whose corrections are saved as the reader goes.

Saving follows the segmentation node, not the panels' case. Whatever else is opened meanwhile, a node is only ever saved
to the patient for whom it was taken up.
"""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import slicer

from gliomakit.core.errors import GliomaError
from gliomakit.core.files import atomic
from gliomakit.core.messages import LoadedCase
from gliomakit.scene import segments
from gliomakit.scene import volumes as scans
from gliomakit.scene.case import Case, Heading, personal, segmentation_name
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.nodes import nodes_of
from gliomakit.scene.session import SEGMENT_EVENTS
from gliomakit.scene.worklist_folder import DRAFT, Reviews

SOURCES = {"model": "automatic", "file": "given", "user": "corrected"}


class Draft:
    """`edited` is called at each change of `node`. There is no node while the segmenter's run stands refused."""

    def __init__(self, case: Case, reviews: Reviews, index: int, loaded: LoadedCase, edited: Callable) -> None:
        self.case, self.reviews, self.index, self._edited = case, reviews, index, edited
        self.volumes, self.grids = case.volumes, loaded.grids
        self._scans, self._checksums = scans.scans_key(self.volumes), loaded.checksums
        self._fingerprints = loaded.fingerprints
        # The facts as the cohort states them, and those of them that the reader has changed.
        self._stated, self._typed = personal(loaded.facts), reviews[index].facts
        self._heading = reviews[index].heading
        self.path = reviews.path(index, DRAFT)
        self.node: Any = None
        self._earlier: list[Any] = []
        self._tags: list[int] = []
        # The drawing's checksum when it was loaded or last saved, and who drew it.
        self._saved: str | None = None
        self._source = ""
        # The same of the drawing as it was taken up, to which Undo may lead back.
        self._first = ("", "")

    @property
    def showing(self) -> bool:
        return set(self.case.volumes.values()) == set(self.volumes.values())

    @property
    def reordered(self) -> bool:
        """Whether the reader has given the scans to other sequences than their files say."""
        return self.showing and self.case.volumes != self.volumes

    def begin(self) -> None:
        """Take up the saved draft, or else the case's segmentation."""
        if resumed := self.path.exists():
            self.case.segmentation = _read(self.case.scene, self.path, self.volumes)
            segments.bind(self.case.segmentation, self.reviews[self.index].made_for)
        if not self.case.segmentation:
            return
        self._follow(self.case.segmentation)
        self.node.SetName(segmentation_name(self.case.title))
        self._saved = segments.read_drawing(self.node).key()
        if resumed:
            self._source = self.reviews[self.index].source
        elif (entry := self.reviews.entries[self.index]).mask:
            self._source = entry.mask_source
        self._first = self._saved, self._source

    def _follow(self, node: Any) -> None:
        self.release()
        segments.bind(node, self._fingerprints)
        self.node, self._tags = node, [node.AddObserver(event, self._edited) for event in SEGMENT_EVENTS]
        drawing = segments.read_drawing(node)
        self._saved, self._source = None, SOURCES[drawing.source()]
        self._first = drawing.key(), self._source

    def release(self) -> None:
        while self._tags:
            self.node.RemoveObserver(self._tags.pop())

    def note_facts(self) -> bool:
        """Take note of what the reader has typed, and say whether that has yet to be saved."""
        if self.showing:
            facts = personal(self.case.facts)
            self._typed = {name: value for name, value in facts.items() if value != self._stated[name]}
            heading, usual = asdict(self.case.heading), asdict(Heading(self.reviews.entries[self.index].id))
            self._heading = {name: text for name, text in heading.items() if text != usual[name]}
        review = self.reviews[self.index]
        return (self._typed, self._heading) != (review.facts, review.heading)

    def replacement(self) -> Any | None:
        """Another segmentation that has been chosen with these scans, unless it is another patient's."""
        chosen = self.case.segmentation
        if not (chosen and chosen is not self.node and self.showing):
            return None
        made_for = set(segments.made_for(chosen))
        is_foreign = made_for and made_for.isdisjoint(self._fingerprints)
        return None if is_foreign and not self.case.options.trust_match else chosen

    def is_own(self, node: Any) -> bool:
        """Whether a node is certainly of this patient: the model drew it on these scans, or it was followed before."""
        drawn_on = node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())
        return node in self._earlier or (drawn_on in self.volumes.values() and node is self.case.linked("Analysed"))

    def save(self, *, asked: bool = False, always: bool = False) -> None:
        """Write the draft if it has changed. A segmentation from elsewhere replaces it only when `asked`."""
        if self.note_facts():
            self.reviews.amend(self.index, facts=self._typed, heading=self._heading, checksums=self._checksums)
        if (other := self.replacement()) and (asked or self.is_own(other)):
            self._write()
            if self.path.exists():
                kept = len(list(self.path.parent.glob(f"earlier-*-{DRAFT}")))
                shutil.copyfile(self.path, self.path.with_name(f"earlier-{kept + 1}-{DRAFT}"))
            self._earlier.append(self.node)
            self._follow(other)
        self._write(always)

    def _write(self, always: bool = False) -> None:
        if not (self.node and segments.segments_of(self.node)):
            return  # Slicer cannot write a node without segments, and there is nothing in it to lose.
        key = segments.read_drawing(self.node).key()
        if key == self._saved and not always:
            return
        source = self._source if self._saved in (None, key) else SOURCES["user"]
        if key == self._first[0]:
            source = self._first[1]
        # The record comes first, so that no draft is ever without the checksums of its scans.
        made_for = segments.made_for(self.node)
        self.reviews.record(self.index, "edited", source=source, checksums=self._checksums, made_for=made_for)
        _write(self.node, self.path)
        self._saved, self._source = key, source

    def for_training(self) -> segments.Drawing:
        """Save what is shown, and return it, if it is certainly this patient's mask on this patient's files."""
        if not self.showing or scans.scans_key(self.case.volumes) != self._scans:
            raise GliomaError(_("The scans shown are not this case's as its row names them. Open the case again."))
        chosen = self.case.segmentation
        if not (chosen and (chosen is self.node or self.replacement())):
            raise GliomaError(_("Choose a segmentation of this case."))
        if chosen.GetParentTransformNode():
            raise GliomaError(_("The segmentation lies under a transform. Harden it, or remove it."))
        self.save(asked=True, always=True)
        return segments.read_drawing(self.node)

    def put_away(self) -> list[Any]:
        """Save, and only then take the case out of the panels and views. Returns its nodes, for removal."""
        self.save(asked=True)
        self.release()
        scene, nodes = self.case.scene, [self.node, *self._earlier, *self.volumes.values()]
        # An editor whose nodes are removed from under it turns to others, and logs errors.
        for editor in nodes_of(scene, "vtkMRMLSegmentEditorNode"):
            if any(held and held in nodes for held in (editor.GetSegmentationNode(), editor.GetSourceVolumeNode())):
                editor.SetActiveEffectName("")
                editor.SetAndObserveSourceVolumeNode(None)
                editor.SetAndObserveSegmentationNode(None)
        if self.showing:
            # A view whose volume is removed turns to any other, which is another patient's.
            for layers in nodes_of(scene, "vtkMRMLSliceCompositeNode"):
                layers.SetBackgroundVolumeID(None)
                layers.SetForegroundVolumeID(None)
                layers.SetLabelVolumeID(None)
            nodes += self.case.derived.detach()
            self.case.start({})
        return list(filter(None, nodes))


def _storage(path: Path) -> Any:
    """Not the node's own, so that saving the scene never writes to the draft."""
    storage = slicer.vtkMRMLSegmentationStorageNode()
    storage.SetFileName(str(path))
    storage.SetCropToMinimumExtent(True)
    return storage


def _write(node: Any, path: Path) -> None:
    """In the node's own coordinates, which are those of the patient's files whatever transform it is under."""
    # Writing merges a node's layers, which would count as an edit. The copy leaves out the costly surfaces.
    copy = slicer.vtkMRMLSegmentationNode()
    layers: dict[str, Any] = {}
    for key, segment in segments.segments_of(node).items():
        twin, original = slicer.vtkSegment(), segment.GetRepresentation(segments.LABELMAP)
        if (address := original.GetAddressAsString("")) not in layers:
            layers[address] = slicer.vtkOrientedImageData()
            layers[address].DeepCopy(original)
        twin.DeepCopyMetadata(segment)
        twin.AddRepresentation(segments.LABELMAP, layers[address])
        copy.GetSegmentation().AddSegment(twin, key)
    with atomic(path) as partial:
        if not _storage(partial).WriteData(copy):
            raise GliomaError(_("{path} could not be written.").format(path=path))


def _read(scene: Any, path: Path, volumes: Mapping[str, Any]) -> Any:
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    if not _storage(path).ReadData(node):
        scene.RemoveNode(node)
        raise GliomaError(_("{path} is damaged. Move it away to start afresh.").format(path=path))
    # The first stroke moves a mask to this grid, and the worker registers a mask by the grid that it is on.
    matrix, reference = segments.read_drawing(node).matrix, scans.reference_volume(volumes)
    drawn_on = (scan for scan in (reference, *volumes.values()) if scans.has_lattice(scan, matrix))
    node.SetReferenceImageGeometryParameterFromVolumeNode(next(drawn_on, reference))
    segments.style(node)
    return node
