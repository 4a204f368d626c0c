"""Runs the case's jobs in the worker, and keeps track of whether its result still holds."""

import enum
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import slicer
import vtk

from gliomakit.core.errors import MISMATCH, SEQUENCE_ORDER, GliomaError
from gliomakit.core.messages import Analyze, Answer, CaseRequest, CaseState, Findings, LoadCase, Request, Scan
from gliomakit.core.progress import Progress, silent
from gliomakit.core.results import Result
from gliomakit.scene import automatic, derived, segments, survival_chart, tables
from gliomakit.scene import volumes as scans
from gliomakit.scene.case import Basis, Case, Record
from gliomakit.scene.client import Cancelled, Job, Worker
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.nodes import nodes_of, set_visible
from gliomakit.scene.scheduler import Steps

# Masks are half-updated inside callbacks, and strokes come in bursts.
SETTLE_S = 0.02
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
        self.scene, self.worker, self.scheduler, self.case = scene, worker, worker.scheduler, Case(scene)
        self.listeners: list[Callable[[], None]] = []
        self.on_close: list[Callable[[], None]] = []
        self.state = State.NO_RESULT
        self.shown: Result | None = None
        self.features_current = False
        self.job: Job | None = None
        self.refreshing: Job | None = None
        self.error: Exception | None = None
        # By study, for those that the worker read from DICOM. Kept out of the scene, which may be saved and shared.
        self.patient_names: dict[str, str | None] = {}
        # Likewise, a file of each sequence's series.
        self.dicom_files: dict[str, dict[str, Path]] = {}
        self._pump = pump
        self._tried: Basis | None = None
        # The nodes that the last job on a case was about, and whether it was to segment them.
        self._asked_about: object = None
        self._was_segmenting = False
        self._observed: dict[tuple[Any, int], int] = {}
        self._backgrounds: list[str | None] = []
        self._drawn_before: list[Any] = []
        self._scenes_closed = 0
        worker.on_change = self._job_changed
        self.scheduler.polls.append(self._poll)
        self._scene_tags = [
            scene.AddObserver(scene.StartCloseEvent, self._closing),
            scene.AddObserver(scene.EndBatchProcessEvent, self.look_again),
            scene.AddObserver(scene.StartImportEvent, self._importing),
            scene.AddObserver(scene.EndImportEvent, self._imported),
        ]
        self.look_again()

    @property
    def pending(self) -> bool:
        """Whether the next ticks have something to do."""
        return bool(self.scheduler.due(within=SETTLE_S))

    def tick(self) -> None:
        self.scheduler.tick(urgent_only=self.scene.IsBatchProcessing())

    def schedule(self, topic: str, steps: Steps) -> None:
        """Work for this case, which ends early if the volumes change or the scene is closed."""
        began = self.case.volumes, self._scenes_closed
        self.scheduler.start(topic, steps, wanted=lambda: (self.case.volumes, self._scenes_closed) == began)

    def _poll(self) -> None:
        self.worker.poll()
        # A view that turns to another patient's scan must lose the case's overlay.
        backgrounds = [layers.GetBackgroundVolumeID() for layers in nodes_of(self.scene, "vtkMRMLSliceCompositeNode")]
        if backgrounds != self._backgrounds:
            self._backgrounds = backgrounds
            self.look_again()

    def close(self) -> None:
        """Let go of the scene, which must not call into a session that is being collected."""
        while self.on_close:
            self.on_close.pop()()
        self.listeners.clear()
        self.scheduler.clear()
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

    def look_again(self, *event: Any) -> None:
        if not self.scheduler.waits("check"):
            self.scheduler.call("check", self._follow)

    def _edited(self, *event: Any) -> None:
        self.scheduler.call("check", self._follow, after=SETTLE_S)
        if self.state is State.CURRENT or self.features_current:
            self.state = State.OUT_OF_DATE if self.shown else self.state
            self.features_current = False
            self._notify()

    def _follow(self) -> None:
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

    def _closing(self, *event: Any) -> None:
        self.state, self.shown, self.error, self._asked_about = State.NO_RESULT, None, None, None
        self._scenes_closed += 1
        # The subject hierarchy goes first, and then logs errors for each display that changes as the other nodes go.
        for display in nodes_of(self.scene, "vtkMRMLSegmentationDisplayNode"):
            display.DisableModifiedEventOn()
        if (job := self.job or self.refreshing) and not job.installs:
            self.cancel()

    def _drawn(self) -> list[Any]:
        groups = (self.case.derived.of(group) for group in (derived.MARKS, derived.ANATOMY, derived.SURFACES))
        return [self.case.segmentation, *(node for group in groups for node in group.values())]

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

    def start(self, request: Request[Answer], then: Callable[[Answer], object] | None = None) -> Job:
        """Start the job that the user waits for. `then` turns its answer into its value."""
        self.require_idle()
        job = self.job = self.ask(request, then)
        self.fail(None)
        return job

    def ask(self, request: Request[Answer], then: Callable[[Answer], object] | None = None) -> Job:
        """Start a job in the background. A worker that no longer holds the request's run is sent the scans."""
        if not (isinstance(request, CaseRequest) and request.case.study is None):
            return self.worker.submit(request, then)
        asked, brief = scans.scans_key(self.case.volumes), request

        def in_full() -> Request[Answer]:
            if scans.scans_key(self.case.volumes) != asked:
                raise Cancelled(_("The scans were changed meanwhile."))
            return replace(brief, case=replace(brief.case, study=self.study_request()))

        return self.worker.submit(request, then, in_full)

    def cancel(self) -> None:
        self.worker.stop()

    def wait(self, job: Job, progress: Progress = silent) -> Any:
        """Block until the job ends, with the window kept live."""
        reported = ("", 0.0)
        try:
            while not job.finished:
                time.sleep(WAIT_STEP_S)
                self.scheduler.tick(urgent_only=True)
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
            self.error, request = job.error, job.request
            if isinstance(job.error, Cancelled):
                self.error = self._tried = None
            self._asked_about = self._chosen() if isinstance(request, CaseRequest | LoadCase) else None
            self._was_segmenting = isinstance(request, Analyze) and not request.case.drawing
            self.look_again()
        self._notify()

    # Refusals that the user may overrule

    def _chosen(self) -> object:
        return self.case.volumes, self.case.segmentation

    @property
    def refusal(self) -> GliomaError | None:
        """The last error, if it is such a refusal of the nodes that are still chosen."""
        error = self.error
        if isinstance(error, GliomaError) and error.code in (SEQUENCE_ORDER, MISMATCH):
            return error if self._asked_about == self._chosen() else None
        return None

    def run_again(self) -> Job:
        return self.segment() if self._was_segmenting or not self.case.segmentation else self.predict()

    # Segmenting and predicting

    def study_request(self) -> dict[str, Scan]:
        volumes = self.case.require_volumes()
        studies = {scans.origin_of(node).get("study", "") for node in volumes.values()}
        if len({self.patient_names.get(study) for study in studies} - {None, ""}) > 1:
            raise GliomaError(_("The DICOM headers of these volumes name different patients."))
        return {sequence: scans.request(node) for sequence, node in volumes.items()}

    def require_drawing(self) -> segments.Drawing:
        if not (node := self.case.segmentation):
            raise GliomaError(_("Choose a segmentation."))
        return segments.read_drawing(node)

    def case_state(self, drawing: segments.Drawing | None = None, *, new_run: bool = False) -> CaseState:
        """The case for the worker: by its run if the last `check` found one, and otherwise with its scans."""
        case, record = self.case, self.case.record
        run = record.run if record and self.state is not State.NO_RESULT and not new_run else None
        model = automatic.kept(case) if drawing else None
        return CaseState(
            case.facts,
            case.options,
            study=self.study_request() if case.volumes and not run else None,
            run=run,
            drawing=drawing.request() if drawing else None,
            automatic=model.cropped() if model else None,
        )

    def segment(self) -> Job:
        """Segment and predict. The last segmentation is removed only if the model drew it and it is unedited."""
        return self._begin_run(None)

    def predict(self) -> Job:
        """Predict from the chosen segmentation, sending the scans too unless they have been analysed with it."""
        return self._begin_run(self.require_drawing()) if self.check() is State.NO_RESULT else self.refresh()

    def _begin_run(self, drawing: segments.Drawing | None) -> Job:
        case, asked, given = self.case, self.basis(drawing), self.case.segmentation
        case.require_volumes()

        def arrived(findings: Findings) -> Steps:
            yield  # Reading the answer was enough for one step.
            if scans.scans_key(case.volumes) != asked.scans or (drawing and case.segmentation is not given):
                raise GliomaError(_("The inputs were changed during the run, so its result was dropped. Run again."))
            yield from self.take_run(findings, asked)

        return self.start(Analyze(self.case_state(drawing, new_run=True)), arrived)

    def take_run(self, findings: Findings, asked: Basis) -> Steps:
        """Take a new run's first answer. The first step makes the segmentation, if the model drew one."""
        case = self.case
        with case.changing():
            for group in (derived.PREPARED, derived.ANATOMY, derived.SURFACES):
                case.derived.remove(group)
            if findings.mask:
                automatic.adopt(case, findings)
                asked = replace(asked, mask=self.basis().mask)
            segments.bind(case.segmentation, findings.fingerprints)
            case.keep(Record(asked, None, findings.run))
        yield
        self.check()  # The editor takes up the segmentation in a step of its own.
        yield
        self._keep(findings, asked)

    def _keep(self, findings: Findings, asked: Basis) -> None:
        """Record an answer, unless the scene has moved on from what was asked."""
        case, record = self.case, self.case.record
        same_run = record and record.run.id == findings.run.id and case.segmentation is case.linked("Analysed")
        if same_run and self.basis() == asked:
            with case.changing():
                segments.bind(case.segmentation, findings.fingerprints)
                case.keep(Record(asked, findings.result.to_dict(), findings.run, findings.changes))
                case.derived.put_overlays(findings.overlays)
        else:
            self._tried = None
        self.check()

    def refresh(self, drawing: segments.Drawing | None = None) -> Job:
        """Predict again, in one round trip. Only the mask is sent, as long as the worker holds the scans."""
        drawing = drawing or self.require_drawing()
        asked = self._tried = self.basis(drawing)
        job = self.refreshing = self.ask(Analyze(self.case_state(drawing)), lambda answer: self._keep(answer, asked))
        self.fail(None)
        return job

    def restore(self) -> None:
        """Go back to the model's own mask. The next tick predicts from it."""
        self.require_idle()
        automatic.restore(self.case)
        self.look_again()
