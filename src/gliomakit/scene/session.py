"""Runs the case's jobs in the worker, and keeps track of whether its result still holds."""

import enum
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any

import slicer
import vtk

from gliomakit.core.errors import GliomaError
from gliomakit.core.progress import Progress, silent
from gliomakit.core.results import Result
from gliomakit.scene import automatic, derived, segments, survival_chart, tables
from gliomakit.scene import volumes as scans
from gliomakit.scene.case import Basis, Case, Record
from gliomakit.scene.client import Cancelled, Job, Worker
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.nodes import nodes_of, set_visible
from gliomakit.scene.turns import Turns

# Masks are half-updated inside callbacks, and strokes come in bursts.
SETTLE_S = 0.02
WAIT_STEP_S = 0.005
# A tick that has taken this long over one thing leaves the rest to the next.
TURN_S = 0.01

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

Then = Callable[[dict[str, Any]], Any]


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
        self.turns = Turns(self.case)
        self.listeners: list[Callable[[], None]] = []
        # Each has `tick` and `close`, which are called with the session's own.
        self.companions: list[Any] = []
        self.state = State.NO_RESULT
        self.shown: Result | None = None
        self.features_current = False
        self.job: Job | None = None
        self.refreshing: Job | None = None
        self.error: Exception | None = None
        # By study, for those that the worker read from DICOM. Kept out of the scene, which may be saved and shared.
        self.patient_names: dict[str, str | None] = {}
        # Likewise, a file of each sequence's series.
        self.dicom_files: dict[str, dict[str, str]] = {}
        # What the last answer in this process was computed from. A reopened result may be another release's.
        self.answered: Basis | None = None
        self._pump = pump
        self._due: float | None = 0.0
        self._tried: Basis | None = None
        self._observed: dict[tuple[Any, int], int] = {}
        self._drawn_before: list[Any] = []
        worker.on_change = self._job_changed
        self._scene_tags = [
            scene.AddObserver(scene.StartCloseEvent, self._closing),
            scene.AddObserver(scene.EndBatchProcessEvent, self.look_again),
            scene.AddObserver(scene.StartImportEvent, self._importing),
            scene.AddObserver(scene.EndImportEvent, self._imported),
        ]

    @property
    def pending(self) -> bool:
        """Whether something has happened that the next ticks will look into."""
        return self._due is not None or bool(self.turns)

    def close(self) -> None:
        """Let go of the scene, which must not call into a session that is being collected."""
        while self.companions:
            self.companions.pop().close()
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
        self._compare()
        self._notify()
        return self.state

    def _compare(self) -> tuple[segments.Drawing | None, Basis | None]:
        case = self.case
        record, node = case.record, case.segmentation
        self._observe(
            {case.node: CASE_EVENTS, node: SEGMENT_EVENTS} | dict.fromkeys(case.volumes.values(), VOLUME_EVENTS)
        )
        drawing = segments.read_drawing(node) if node and (record or case.linked("Features")) else None
        basis = self.basis(drawing) if drawing else None
        if not (record and basis and basis.scans == record.basis.scans and node is case.linked("Analysed")):
            self.state, self.shown = State.NO_RESULT, None
        else:
            self.shown = Result.from_dict(record.result) if record.result else None
            self.state = State.CURRENT if self.shown and basis == record.basis else State.OUT_OF_DATE
        if self._tried and self.state is not State.OUT_OF_DATE:
            self._tried = self.error = None  # As after undoing what a refresh refused.
        self.features_current = basis is not None and tables.features_hold(case, basis)
        return drawing, basis

    def result(self) -> Result | None:
        return self.shown if self.check() is State.CURRENT else None

    def require_result(self) -> Result:
        if not (result := self.result()):
            raise GliomaError(_("There is no result for the scans and segmentation as they are now. Predict first."))
        return result

    def tick(self) -> None:
        began = time.monotonic()
        for companion in list(self.companions):
            companion.tick()
        if time.monotonic() < began + TURN_S:
            self.worker.poll()
        if time.monotonic() > began + TURN_S or self.scene.IsBatchProcessing():
            return
        if self.turns:
            return self.turns.take()
        if self._due is None or time.monotonic() < self._due:
            return
        self._due = None
        try:
            drawing, basis = self._compare()
            # Each state is tried once, so that a failure is not repeated for ever.
            if self.state is State.OUT_OF_DATE and not (self.job or self.refreshing) and basis != self._tried:
                self.refresh(drawing)
            else:
                self._notify()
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
        self.turns.clear()
        # The subject hierarchy goes first, and then logs errors for each display that changes as the other nodes go.
        for display in nodes_of(self.scene, "vtkMRMLSegmentationDisplayNode"):
            display.DisableModifiedEventOn()
        if (job := self.job or self.refreshing) and job.name != "pip":
            self.cancel()

    def _drawn(self) -> list[Any]:
        return [self.case.segmentation, *self.case.derived.of(derived.MARKS).values()]

    def _importing(self, *event: Any) -> None:
        self._drawn_before = self._drawn()

    def _imported(self, *event: Any) -> None:
        """A scene that is added to this one brings its own case, on whose scans the last must not be drawn."""
        for node in set(self._drawn_before) - set(self._drawn()):
            set_visible(node, False)
        self._drawn_before = []

    def _notify(self) -> None:
        if not self.scene.IsBatchProcessing():
            tables.mark(self.case, self.state is State.CURRENT, self.features_current)
            survival_chart.mark(self.case, self.shown, self.state is State.CURRENT)
            for listener in list(self.listeners):
                listener()

    # Jobs

    def require_idle(self) -> None:
        if self.job:
            raise GliomaError(_("Another job is running. Wait for it, or cancel it."))

    def start(self, name: str, arguments: dict[str, Any], then: Then = dict, *, on_run: bool = False) -> Job:
        """Start the job that the user waits for. With `on_run`, as by `ask`."""
        self.require_idle()
        job = (self.ask if on_run else self.worker.submit)(name, arguments, then)
        self.job, self.error = job, None
        self._notify()
        return job

    def ask(self, name: str, arguments: dict[str, Any], then: Then = dict) -> Job:
        """A job on the recorded run. It gets the `context`, and the `study` too if the worker no longer holds that."""
        if not (record := self.case.record):
            raise GliomaError(_("These scans have not been run yet."))

        def more() -> dict[str, Any]:
            if scans.scans_key(self.case.volumes) != record.basis.scans:
                raise Cancelled(_("The scans were changed meanwhile."))
            return {"study": self.study_request()}

        return self.worker.submit(name, arguments | {"context": record.context, "study": None}, then, more)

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
        arguments = {"study": self.study_request(), "drawing": None, "automatic": None}
        arguments |= self._mask_request(drawing, asked) if drawing else {}

        def arrived(answer: dict[str, Any]) -> Iterator[None]:
            yield  # Reading the answer was enough for one turn of the window.
            if scans.scans_key(case.volumes) != asked.scans or (drawing and case.segmentation is not given):
                raise GliomaError(_("The inputs were changed during the run, so its result was dropped. Run again."))
            yield from self._take_run(answer, asked)

        return self.start("analyze", arguments | asdict(case.facts) | asdict(case.options), arrived)

    def take_run(self, answer: dict[str, Any]) -> Iterator[None]:
        """Take the answer of an `analyze` job that was sent elsewhere, for the case's present volumes and facts.

        The first step makes the segmentation.
        """
        return self._take_run(answer, self.basis())

    def _take_run(self, answer: dict[str, Any], asked: Basis) -> Iterator[None]:
        case = self.case
        with case.changing():
            case.derived.remove(derived.PREPARED)
            if "labels" in answer:
                automatic.adopt(case, answer, asked.scans)
                asked = replace(asked, mask=self.basis().mask)
            case.keep(Record(asked, None, answer["context"]))
        yield
        self.check()  # The editor takes up the segmentation in a turn of its own.
        yield
        self._keep(answer, asked, answer["context"])

    def _mask_request(self, drawing: segments.Drawing, basis: Basis) -> dict[str, Any]:
        return {"drawing": drawing.request(), "automatic": automatic.request(self.case, basis.scans)}

    def _keep(self, answer: dict[str, Any], asked: Basis, context: dict[str, Any]) -> None:
        """Record an answer, unless the scene has moved on from what was asked."""
        case, record = self.case, self.case.record
        same_run = record and record.context == context and case.segmentation is case.linked("Analysed")
        if same_run and self.basis() == asked:
            with case.changing():
                case.keep(Record(asked, answer["result"], context, answer["changes"]))
                case.derived.put_overlays(answer["overlays"])
            self.answered = asked
        else:
            self._tried = None
        self.check()

    def refresh(self, drawing: segments.Drawing | None = None) -> Job:
        """Predict again. Only the mask is sent, as long as the worker holds the scans."""
        record, drawing = self.case.record, drawing or self.require_drawing()
        assert record
        asked = self._tried = self.basis(drawing)
        arguments = self._mask_request(drawing, asked) | asdict(asked.facts) | {"device": self.case.options.device}
        self.refreshing = self.ask("predict", arguments, lambda answer: self._keep(answer, asked, record.context))
        self.error = None
        self._notify()
        return self.refreshing

    def restore(self) -> None:
        """Go back to the model's own mask. The next tick predicts from it."""
        self.require_idle()
        automatic.restore(self.case, scans.scans_key(self.case.volumes))
        self.look_again()
