"""Stepping through a cohort or a tumour board's list, with the next case made ready by a second worker."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gliomakit.core.errors import GliomaError
from gliomakit.core.files import WORKLIST
from gliomakit.core.messages import (
    AcceptMask,
    BoardCase,
    Cohort,
    ExportBoard,
    LoadAhead,
    LoadCase,
    LoadedCase,
    Options,
    ReadCohort,
    SavedDraft,
)
from gliomakit.scene import segments, tasks
from gliomakit.scene import volumes as scans
from gliomakit.scene.client import Job, Worker
from gliomakit.scene.drafts import SOURCES, Draft
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.scheduler import Steps
from gliomakit.scene.session import Session
from gliomakit.scene.worklist_folder import ALL, CASES, DRAFT, EXPORT, MASK, TRUSTED, Reviews, Sources

# Seconds from a change to its saving, and from a failure to save to the next try.
SAVE_S, RETRY_S = 1.0, 5.0
# The next case waits this long to be prepared, so that it does not slow the drawing of the one that has just opened.
AHEAD_S = 0.5

logger = logging.getLogger(__name__)
_of_session: dict[Session, "Worklist"] = {}


def _with_added(sources: Sources, folder: Path | None) -> Sources:
    is_new = folder and folder.resolve() not in [added.resolve() for added in sources.added]
    return replace(sources, added=(*sources.added, folder)) if folder and is_new else sources


class Worklist:
    """`cursor` is the case that is shown or was asked for. `problem` is why the last saving failed.

    `ahead` is the job that makes the next case ready.
    """

    def __init__(self, session: Session) -> None:
        self.session, self.scene, self.scheduler = session, session.scene, session.scheduler
        self.reviews: Reviews | None = None
        self.draft: Draft | None = None
        self.notes: list[str] = []
        self.cursor: int | None = None
        self.problem = ""
        self.spare = Worker(session.worker.interpreter, session.scheduler)
        self._tell_session = session.worker.on_change
        self.spare.on_change = session.worker.on_change = self._job_changed
        self.ahead: Job | None = None
        self._ahead_request: LoadCase | None = None
        # The last case's nodes. Removing them all at once would stall the window.
        self._leaving: list[Any] = []
        self._tag = self.scene.AddObserver(self.scene.StartCloseEvent, self._closing)
        self.scheduler.polls.append(lambda: self.spare.poll())
        session.listeners.append(self._case_changed)
        session.on_close.append(self.close)
        _of_session[session] = self

    @classmethod
    def of(cls, session: Session) -> "Worklist":
        """A session has one."""
        return _of_session.get(session) or cls(session)

    def _job_changed(self, job: Job) -> None:
        """The next case's progress is not shown, and so need not interrupt the reader's brush."""
        if job.finished or job is not self.ahead:
            self._tell_session(job)

    @property
    def showing(self) -> bool:
        """Whether the panels' case is the worklist's."""
        return bool(self.draft and self.draft.showing)

    @property
    def preparing(self) -> bool:
        """Whether the next case is being made ready, or is about to be."""
        return self.scheduler.waits("look ahead") or bool(self.ahead and not self.ahead.finished)

    def require_reviews(self) -> Reviews:
        if not self.reviews:
            raise GliomaError(_("Open a worklist first."))
        return self.reviews

    def following(self) -> int | None:
        """The next case that awaits a verdict."""
        return self.require_reviews().following(self.cursor)

    # The list

    def open(self, source: Path, out: Path | None = None, reading: Mapping[str, Any] | None = None) -> Job:
        """Read a cohort, a batch or a worklist's own folder, and any reviews that `out` holds. No case is shown yet."""
        source = source.absolute()
        if (source / WORKLIST).is_file():
            return self._begin(source, Sources.read(source))
        if (source / CASES).is_dir() and (source / ALL).is_file():
            raise GliomaError(_("This worklist does not say where its scans are. Open the table it was made from."))
        stem = source.name if source.is_dir() else source.stem
        folder = out.absolute() if out else source.with_name(f"{stem}-review")
        return self._begin(folder, replace(Sources.read(folder), cohort=source, reading=dict(reading or {})))

    def add(self, source: Path, out: Path | None = None) -> Job:
        """Add a patient's folder, a folder of several, or a batch. If no worklist is open, one begins in `out`."""
        source = source.absolute()
        if not (reviews := self.reviews):
            if (source / WORKLIST).is_file():
                return self.open(source)
            folder = out.absolute() if out else source.with_name(time.strftime("worklist-%Y-%m-%d"))
            return self._begin(folder, Sources.read(folder), source)

        def arrived(answer: Cohort) -> None:
            reviews.extend(_with_added(reviews.sources, source), answer)
            self.notes += [note for note in answer.notes if note not in self.notes]
            self._list_changed()

        return self.session.start(ReadCohort(reviews.folder, {}, new=source, listed=reviews.entries), arrived)

    def _begin(self, folder: Path, sources: Sources, new: Path | None = None) -> Job:
        def arrived(answer: Cohort) -> None:
            self.finish()
            try:
                self.reviews = Reviews(folder, _with_added(sources, new), answer)
            except OSError as error:
                raise GliomaError(_("The reviews cannot be kept there: {reason}").format(reason=error)) from error
            self.notes = answer.notes
            self._write_tables()

        return self.session.start(ReadCohort(folder, sources.reading, sources.cohort, [*sources.added], new), arrived)

    def remove(self, index: int) -> None:
        """Take a patient off the list. Adding the folder again brings back the corrections and notes."""
        self.session.require_idle()
        if index == self.cursor:
            self._unload(at_once=True)
            self.cursor = None
        self.require_reviews().remove(index)
        self._list_changed()

    def sort(self, by_quality: bool) -> None:
        self.require_reviews().sort(by_quality)
        self._list_changed()

    def _list_changed(self) -> None:
        self._write_tables()
        self._look_ahead_soon()
        self.session.look_again()

    def export(self, out: Path | None = None) -> Job:
        """Write every patient's results, in the list's order. The job's value has each failure's reason, by id."""
        reviews = self.require_reviews()
        self.session.require_idle()
        if not reviews.order:
            raise GliomaError(_("The worklist has no patients."))
        try:
            if self.draft:
                self.draft.save(asked=True)
        except OSError as error:
            raise GliomaError(self._unsaved(error)) from error
        cases = []
        for index in reviews.order:
            heading, is_rejected = reviews.heading(index), reviews.status(index) == "rejected"
            study_id = heading.study_id.strip() or reviews.entries[index].id
            # The open case may stand on a refusal that the reader has just overruled.
            trust = self.session.case.options if self.showing and index == self.cursor else Options()
            request = self._request(index, trust.trust_order, trust.trust_match)
            cases.append(BoardCase(request, study_id, heading.note, is_rejected))
        return self.session.start(ExportBoard(cases, out.absolute() if out else reviews.folder / EXPORT))

    # Moving

    def go(self, index: int, *, trust_order: bool = False, trust_match: bool = False) -> Job:
        """Save and unload the case that is shown, and load another."""
        session = self.session
        session.require_idle()
        self._unload()
        session.check()  # The last patient's answer must leave the screen before the next one's name comes.
        self.cursor, request = index, self._request(index, trust_order, trust_match)
        if request == self._ahead_request and self.spare.running:
            # The worker that holds the case becomes the session's, and follows the brush with what it prepared.
            session.worker, self.spare = self.spare, session.worker
            self.ahead = self._ahead_request = None
        elif self.ahead and not self.ahead.finished:
            self._stop_ahead()  # It would take the processor from the case that the reader waits for.
        job = session.start(request, lambda loaded: self._show(index, request, loaded))
        job.text = _("Preparing the case")
        return job

    def _request(self, index: int, trust_order: bool = False, trust_match: bool = False) -> LoadCase:
        reviews, case = self.require_reviews(), self.session.case
        entry, review, path = reviews.entries[index], reviews[index], reviews.path(index, DRAFT)
        trusted = entry.trusted or TRUSTED in review.cells
        options = replace(case.options, trust_order=trusted or trust_order, trust_match=trusted or trust_match)
        draft = None
        if path.exists():
            quality = (review.quality or entry.quality) if review.source == SOURCES["model"] else None
            draft = SavedDraft(path, path.stat().st_mtime_ns, review.source, review.made_for, quality)
        return LoadCase(entry, case.facts.models, options, draft, review.facts, review.checksums)

    def _show(self, index: int, request: LoadCase, loaded: LoadedCase) -> Steps:
        session, reviews, case = self.session, self.require_reviews(), self.session.case
        yield from self._removal_steps()
        try:
            reviews.confirm(index, request.is_of(loaded.checksums))
        finally:
            self._write_tables()
        volumes = yield from tasks.study_steps(session, loaded.study, f"{request.entry.id} ")
        yield
        with case.changing():
            case.start(volumes, replace(loaded.facts, **request.typed))
            case.set_heading(**asdict(reviews.heading(index)))
            case.set_options(trust_order=request.options.trust_order, trust_match=request.options.trust_match)
        draft = self.draft = Draft(case, reviews, index, loaded, self._save_soon)
        findings, rest = loaded.findings, None
        if loaded.mask:
            reference = scans.reference_volume(volumes)
            case.segmentation = segments.add_segmentation(self.scene, loaded.mask, "file", reference)
        elif findings and findings.mask:
            next(rest := session.take_run(findings, replace(session.basis(), facts=loaded.assumed)))
        try:
            draft.begin()
        except GliomaError:
            self._unload(at_once=True)
            raise
        if findings and not rest:
            next(rest := session.take_run(findings, replace(session.basis(), facts=loaded.assumed)))
        yield
        yield from rest or ()
        review = reviews[index]
        quality = findings.result.quality if findings and findings.mask else review.quality
        if (quality, loaded.study.age) != (review.quality, review.age):
            with suppress(OSError):  # They serve only the list's columns.
                reviews.amend(index, quality=quality, age=loaded.study.age)
        self._look_ahead_soon()
        if loaded.refusal:
            raise loaded.refusal

    def _look_ahead_soon(self) -> None:
        self.scheduler.call("look ahead", self._look_ahead, after=AHEAD_S)

    def _look_ahead(self) -> None:
        if not self.draft:
            return
        index = self.following()
        request = None if index is None else self._request(index)
        if request != self._ahead_request:
            self._ahead_request = request
            self.ahead = self.spare.submit(LoadAhead(request)) if request else None
        self.session.look_again()

    def _stop_ahead(self) -> None:
        self.scheduler.drop("look ahead")
        self.ahead = self._ahead_request = None
        self.spare.stop()

    def _unload(self, *, at_once: bool = False) -> None:
        if self.draft:
            try:
                self._leaving += self.draft.put_away()
            except OSError as error:
                raise GliomaError(self._unsaved(error)) from error
            self.draft = None
        if at_once:
            list(self._removal_steps())
        else:
            self.scheduler.start("remove the last case", self._removal_steps())
        self._write_tables()

    def _removal_steps(self) -> Steps:
        while self._leaving:
            node = self._leaving.pop(0)
            displays = node.GetNumberOfDisplayNodes() if node.IsA("vtkMRMLDisplayableNode") else 0
            for part in (node, *[node.GetNthDisplayNode(n) for n in range(displays)]):
                if part and part.GetScene():
                    self.scene.RemoveNode(part)
            yield

    def finish(self) -> None:
        """Save, and close the worklist."""
        self._unload(at_once=True)
        self._stop_ahead()
        self.reviews, self.cursor, self.notes, self.problem = None, None, [], ""
        self.session.look_again()

    # Verdicts

    def accept(self) -> Job:
        """Write the mask for training, and mark the case accepted."""
        reviews, draft = self.require_reviews(), self.draft
        self.session.require_idle()
        if not draft:
            raise GliomaError(_("No case is open."))
        try:
            drawing = draft.for_training()
        except OSError as error:
            raise GliomaError(self._unsaved(error)) from error
        # The case must have left the table of those accepted before its mask is replaced.
        self._write_tables()
        self.session.check()
        state = self.session.case_state(drawing)

        def arrived(cells: dict[str, str]) -> None:
            replaced = self.draft is not draft or draft.replacement()
            if replaced or segments.read_drawing(draft.node).key() != drawing.key():
                raise GliomaError(_("The segmentation changed while it was being accepted. Accept it again."))
            if state.options.trust_order or state.options.trust_match:
                cells[TRUSTED] = "yes"
            reviews.record(draft.index, "accepted", cells=cells)
            self._write_tables()

        return self.session.start(AcceptMask(state, draft.grids, reviews.path(draft.index, MASK)), arrived)

    def reject(self) -> None:
        """Leave the case out of training. Any corrections are kept."""
        reviews = self.require_reviews()
        self.session.require_idle()
        if self.cursor is None:
            raise GliomaError(_("No case is open."))
        if self.draft:
            self.draft.save(asked=True)
        reviews.record(self.cursor, "rejected")
        self._write_tables()
        self.session.look_again()

    # Saving as the reader goes

    def _save_soon(self, *event: Any) -> None:
        self.scheduler.call("save the draft", self._save, after=SAVE_S)

    def _case_changed(self) -> None:
        if draft := self.draft:
            other = draft.replacement()
            unsaved = draft.note_facts() or (other and draft.is_own(other))
            if unsaved and not self.scheduler.waits("save the draft"):
                self._save_soon()

    def _save(self) -> None:
        try:
            if self.draft:
                self.draft.save()
            self._write_tables()
        except (GliomaError, OSError) as error:
            self._retry(self._unsaved(error))
        self.session.look_again()

    def _retry(self, problem: str) -> None:
        self.problem = problem
        self.scheduler.call("save the draft", self._save, after=RETRY_S)

    @staticmethod
    def _unsaved(error: Exception) -> str:
        return _("Your corrections could not be saved: {reason}").format(reason=error)

    def _write_tables(self) -> None:
        """A table that a spreadsheet has locked holds nothing up: it is made from the records, later."""
        self.problem = ""
        try:
            if self.reviews:
                self.reviews.write_tables()
        except OSError as error:
            self._retry(_("The masks are saved, but the tables are out of date: {reason}").format(reason=error))

    def _closing(self, *event: Any) -> None:
        if self.draft:
            self._save()
            self.draft.release()
            if self.problem:
                logger.error("%s", self.problem)
        self.draft = self.cursor = None
        self._leaving.clear()
        self._stop_ahead()

    def close(self) -> None:
        self._closing()
        self.scene.RemoveObserver(self._tag)
        _of_session.pop(self.session, None)
