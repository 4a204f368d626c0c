"""Runs the case's jobs in the worker, and keeps track of whether its result still holds."""

import enum
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import slicer
import vtk

from gliomakit.core.errors import GliomaError
from gliomakit.core.progress import Progress, silent
from gliomakit.core.results import Result
from gliomakit.scene import segments, survival_chart, tables
from gliomakit.scene import volumes as scans
from gliomakit.scene.case import Basis, Case, Record
from gliomakit.scene.client import Cancelled, Job, Worker
from gliomakit.scene.i18n import tr as _

# Masks are half-updated inside callbacks, and strokes come in bursts.
SETTLE_S = 0.25
WAIT_STEP_S = 0.005

MOVED = slicer.vtkMRMLTransformableNode.TransformModifiedEvent
# No one event covers strokes, undo, redo and clearing.
SEGMENT_EVENTS = (
    slicer.vtkSegmentation.SourceRepresentationModified,
    slicer.vtkSegmentation.SegmentModified,
    slicer.vtkSegmentation.SegmentAdded,
    slicer.vtkSegmentation.SegmentRemoved,
    MOVED,
)
VOLUME_EVENTS = (slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent, vtk.vtkCommand.ModifiedEvent, MOVED)
CASE_EVENTS = (
    vtk.vtkCommand.ModifiedEvent,
    slicer.vtkMRMLNode.ReferenceAddedEvent,
    slicer.vtkMRMLNode.ReferenceModifiedEvent,
    slicer.vtkMRMLNode.ReferenceRemovedEvent,
)


class State(enum.Enum):
    NO_RESULT = enum.auto()  # None that is about these scans and this segmentation.
    OUT_OF_DATE = enum.auto()
    CURRENT = enum.auto()


class Session:
    """`tick` must be called every few hundredths of a second for answers to arrive and edits to be followed.

    `job` is the one that the user waits for. `error` is why the last one, or the last refresh, failed.
    """

    def __init__(self, scene: Any, worker: Worker, pump: Callable[[], None] = lambda: None) -> None:
        self.scene, self.worker, self.case = scene, worker, Case(scene)
        self.listeners: list[Callable[[], None]] = []
        self.state = State.NO_RESULT
        self.shown: Result | None = None
        self.features_current = False
        self.job: Job | None = None
        self.refreshing: Job | None = None
        self.error: Exception | None = None
        # By study, for those that the worker read from DICOM. Kept out of the scene, which may be saved and shared.
        self.patient_names: dict[str, str | None] = {}
        self._pump = pump
        self._due: float | None = 0.0
        self._tried: Basis | None = None
        self._observed: dict[tuple[Any, int], int] = {}
        worker.on_change = self._job_changed
        self._scene_tags = [
            scene.AddObserver(scene.StartCloseEvent, self._closing),
            scene.AddObserver(scene.EndBatchProcessEvent, self.look_again),
        ]

    @property
    def pending(self) -> bool:
        """Whether something has happened that the next ticks will look into."""
        return self._due is not None

    def close(self) -> None:
        """Let go of the scene, which must not call into a session that is being collected."""
        self.listeners.clear()
        self._observe({})
        while self._scene_tags:
            self.scene.RemoveObserver(self._scene_tags.pop())

    # Whether the result holds

    def basis(self, drawing: segments.Drawing | None = None) -> Basis:
        node = self.case.segmentation
        drawing = drawing or (node and segments.read_drawing(node))
        return Basis(scans.scans_key(self.case.volumes), drawing.key() if drawing else "", self.case.facts)

    def check(self) -> State:
        """Compare the scene with what the result was computed from, and tell the listeners."""
        case = self.case
        record, node = case.record, case.segmentation
        self._observe(
            {case.node: CASE_EVENTS, node: SEGMENT_EVENTS} | dict.fromkeys(case.volumes.values(), VOLUME_EVENTS)
        )
        basis = self.basis() if node and (record or case.linked("Features")) else None
        if not (record and basis and basis.scans == record.basis.scans and node is case.linked("Analysed")):
            self.state, self.shown = State.NO_RESULT, None
        else:
            self.shown = Result.from_dict(record.result) if record.result else None
            self.state = State.CURRENT if self.shown and basis == record.basis else State.OUT_OF_DATE
        if self._tried and self.state is not State.OUT_OF_DATE:
            self._tried = self.error = None  # As after undoing what a refresh refused.
        self.features_current = basis is not None and tables.features_hold(case, basis)
        self._notify()
        return self.state

    def result(self) -> Result | None:
        return self.shown if self.check() is State.CURRENT else None

    def require_result(self) -> Result:
        if not (result := self.result()):
            raise GliomaError(_("There is no result for the scans and segmentation as they are now. Predict first."))
        return result

    def tick(self) -> None:
        self.worker.poll()
        if self._due is None or time.monotonic() < self._due or self.scene.IsBatchProcessing():
            return
        self._due = None
        try:
            # Each state is tried once, so that a failure is not repeated for ever.
            if self.check() is State.OUT_OF_DATE and not (self.job or self.refreshing) and self.basis() != self._tried:
                self.refresh()
        except GliomaError as error:
            self.fail(error)

    def fail(self, error: Exception | None) -> None:
        self.error = error
        self._notify()

    def _observe(self, wanted: dict[Any, tuple[int, ...]]) -> None:
        pairs = {(node, event) for node, events in wanted.items() if node for event in events}
        for node, event in self._observed.keys() - pairs:
            node.RemoveObserver(self._observed.pop((node, event)))
        for node, event in pairs - self._observed.keys():
            callback = self._edited if node.IsA("vtkMRMLSegmentationNode") else self.look_again
            self._observed[node, event] = node.AddObserver(event, callback)

    def _edited(self, *event: Any) -> None:
        self._due = time.monotonic() + SETTLE_S
        if self.state is State.CURRENT or self.features_current:
            self.state = State.OUT_OF_DATE if self.shown else self.state
            self.features_current = False
            self._notify()

    def look_again(self, *event: Any) -> None:
        """Check at the next tick."""
        self._due = self._due or 0.0

    def _closing(self, *event: Any) -> None:
        self.state, self.shown, self.error = State.NO_RESULT, None, None
        if self.job and self.job.name != "pip":
            self.cancel()

    def _notify(self) -> None:
        if not self.scene.IsBatchProcessing():
            tables.mark(self.case, self.features_current)
            survival_chart.mark(self.case, self.shown, self.state is State.CURRENT)
            for listener in list(self.listeners):
                listener()

    # Jobs

    def require_idle(self) -> None:
        if self.job:
            raise GliomaError(_("Another job is running. Wait for it, or cancel it."))

    def start(self, name: str, arguments: dict[str, Any], then: Callable[[dict[str, Any]], Any] = dict) -> Job:
        self.require_idle()
        job = self.worker.submit(name, arguments, then)
        self.job, self.error = job, None
        self._notify()
        return job

    def cancel(self) -> None:
        self.worker.stop()

    def wait(self, job: Job, progress: Progress = silent) -> Any:
        """Block until the job ends, with the window kept live."""
        reported = ("", 0.0)
        try:
            while not job.finished:
                time.sleep(WAIT_STEP_S)
                self.worker.poll()
                self._pump()
                if reported != (job.text, job.done):
                    progress(*(reported := (job.text, job.done)))
        except BaseException:
            self.cancel()
            raise
        if job.error:
            raise job.error
        return job.value

    def _job_changed(self, job: Job) -> None:
        if job.finished and job in (self.job, self.refreshing):
            self.job = None if job is self.job else self.job
            self.refreshing = None if job is self.refreshing else self.refreshing
            self.error = job.error
            if isinstance(job.error, Cancelled):
                self.error = self._tried = None
            self.look_again()
        self._notify()

    def study_request(self) -> dict[str, Any]:
        return {sequence: scans.request(node) for sequence, node in self.case.require_volumes().items()}

    def require_drawing(self) -> segments.Drawing:
        if not (node := self.case.segmentation):
            raise GliomaError(_("Choose a segmentation."))
        return segments.read_drawing(node)

    def segment(self) -> Job:
        """Segment and predict. The last segmentation is removed only if the model drew it and it is unedited."""
        return self._analyze(None)

    def predict(self) -> Job:
        """Predict from the chosen segmentation, sending the scans too unless they have been analysed with it."""
        return self._analyze(self.require_drawing()) if self.check() is State.NO_RESULT else self.refresh()

    def _analyze(self, drawing: segments.Drawing | None) -> Job:
        case, asked, given = self.case, self.basis(drawing), self.case.segmentation
        arguments = {"study": self.study_request(), "drawing": drawing and drawing.request()}

        def arrived(answer: dict[str, Any]) -> None:
            if scans.scans_key(case.volumes) != asked.scans or (drawing and case.segmentation is not given):
                raise GliomaError(_("The inputs were changed during the run, so its result was dropped. Run again."))
            with case.changing():
                basis = asked if drawing else replace(asked, mask=self._adopt(answer))
                case.keep(Record(basis, answer["result"] if basis == self.basis() else None, answer["context"]))
            self.check()

        return self.start("analyze", arguments | asdict(case.facts) | asdict(case.options), arrived)

    def _adopt(self, answer: dict[str, Any]) -> str:
        case = self.case
        if old := case.segmentation:
            if old is case.linked("Analysed") and case.record and segments.is_untouched(old):
                case.segmentation = None
                self.scene.RemoveNode(old)
            else:
                segments.set_visible(old, False)
        reference = case.volumes[answer["reference"]]
        node = segments.add_segmentation(self.scene, _("Tumour"), answer["labels"], answer["compartments"], reference)
        segments.note_origin(node, "model")
        case.segmentation = node
        return segments.read_drawing(node).key()

    def refresh(self) -> Job:
        """Predict again from the mask alone. An answer that the scene has moved on from is dropped."""
        record, drawing = self.case.record, self.require_drawing()
        assert record
        asked = self._tried = self.basis(drawing)
        node = self.case.segmentation

        def arrived(answer: dict[str, Any]) -> None:
            if self.case.record and self.case.segmentation is node and self.basis() == asked:
                self.case.keep(Record(asked, answer["result"], record.context))
            else:
                self._tried = None
            self.check()

        arguments = {"drawing": drawing.request(), "context": record.context}
        self.refreshing = self.worker.submit("predict", arguments | asdict(asked.facts), arrived)
        self.error = None
        self._notify()
        return self.refreshing
