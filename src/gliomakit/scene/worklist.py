"""Stepping through a cohort, with the next case made ready by a second worker."""

import logging
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gliomakit.core.errors import GliomaError
from gliomakit.scene import segments, tasks
from gliomakit.scene.case import Facts
from gliomakit.scene.client import Job, Worker
from gliomakit.scene.drafts import Draft
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.session import Session
from gliomakit.scene.worklist_folder import DRAFT, MASK, Entry, Reviews

# Seconds from a failure to save to the next try.
RETRY_S = 5.0

logger = logging.getLogger(__name__)


class Worklist:
    """`cursor` is the case that is shown or was asked for. `problem` is why the last saving failed.

    `ahead` is the job that makes the next case ready.
    """

    def __init__(self, session: Session) -> None:
        self.session, self.scene = session, session.scene
        self.reviews: Reviews | None = None
        self.draft: Draft | None = None
        self.notes: list[str] = []
        self.cursor: int | None = None
        self.problem = ""
        self.spare = Worker(session.worker.interpreter)
        self.spare.on_change = session.worker.on_change
        self.ahead: Job | None = None
        self._ahead_request: dict[str, Any] | None = None
        self._retry = 0.0
        # The last case's nodes. Removing them all at once would stall the window.
        self._leaving: list[Any] = []
        self._tag = self.scene.AddObserver(self.scene.StartCloseEvent, self._closing)
        session.companions.append(self)

    @classmethod
    def of(cls, session: Session) -> "Worklist":
        """A session has one."""
        return next((one for one in session.companions if isinstance(one, cls)), None) or cls(session)

    @property
    def showing(self) -> bool:
        """Whether the panels' case is the worklist's."""
        return bool(self.draft and self.draft.showing)

    def require_reviews(self) -> Reviews:
        if not self.reviews:
            raise GliomaError(_("Open a worklist first."))
        return self.reviews

    def following(self) -> int | None:
        """The next case that awaits a verdict."""
        return self.require_reviews().following(-1 if self.cursor is None else self.cursor)

    # Moving

    def open(self, cohort: Path, out: Path | None = None, reading: Mapping[str, Any] | None = None) -> Job:
        """Read the cohort, and any reviews that `out` holds. No case is shown yet."""
        cohort = cohort.absolute()
        stem = cohort.name if cohort.is_dir() else cohort.stem
        folder = out.absolute() if out else cohort.with_name(f"{stem}-review")

        def arrived(answer: dict[str, Any]) -> None:
            self.finish()
            try:
                self.reviews = Reviews(folder, answer["columns"], [Entry(**entry) for entry in answer["entries"]])
            except OSError as error:
                raise GliomaError(_("The reviews cannot be kept there: {reason}").format(reason=error)) from error
            self.notes = answer["notes"]
            self._write_tables()

        arguments = {"cohort": cohort, "out": folder, "reading": dict(reading or {})}
        return self.session.start("worklist.read_cohort", arguments, arrived)

    def go(self, index: int) -> Job:
        """Save and unload the case that is shown, and load another."""
        session = self.session
        session.require_idle()
        self._unload()
        self.cursor, request = index, self._request(index)
        if request == self._ahead_request and self.spare.running:
            # The worker that holds the case becomes the session's, and follows the brush with what it prepared.
            session.worker, self.spare = self.spare, session.worker
            self.ahead = self._ahead_request = None
        elif self.ahead and not self.ahead.finished:
            self._stop_ahead()  # It would take the processor from the case that the reader waits for.
        job = session.start("worklist.take", request, lambda answer: self._show(index, answer))
        job.text = _("Preparing the case")
        return job

    def _request(self, index: int) -> dict[str, Any]:
        reviews, case = self.require_reviews(), self.session.case
        entry, drafted = reviews.entries[index], reviews.path(index, DRAFT).exists()
        facts: dict[str, Any] = {"age": entry.age, "known": {}, "models": case.facts.models}
        return {"inputs": entry.inputs, "drafted": drafted, **facts, **asdict(case.options), "trust_order": False}

    def _show(self, index: int, answer: dict[str, Any]) -> Iterator[None]:
        session, reviews, case = self.session, self.require_reviews(), self.session.case
        while self._leaving:
            self._remove_one()
            yield
        try:
            reviews.confirm(index, answer["checksums"])
        finally:
            self._write_tables()
        volumes, age = yield from tasks.study_steps(session, answer, f"{reviews.entries[index].id} ")
        yield
        case.start(volumes, Facts(age, models=case.facts.models))
        draft = self.draft = Draft(case, reviews, index, answer)
        rest: Iterator[None] = iter(())
        if mask := answer.get("mask"):
            reference = volumes[answer["reference"]]
            node = segments.add_segmentation(self.scene, _("Tumour"), mask["labels"], mask["compartments"], reference)
            segments.note_origin(node, "file", mask["warnings"])
            case.segmentation = node
        elif run := answer.get("run"):
            next(rest := session.take_run(run))
        try:
            draft.begin()
        except GliomaError:
            self._unload(at_once=True)
            raise
        yield
        yield from rest
        self._look_ahead()

    def _look_ahead(self) -> None:
        index = self.following()
        request = None if index is None else self._request(index)
        if request != self._ahead_request:
            self._ahead_request = request
            self.ahead = self.spare.submit("worklist.prepare", request) if request else None

    def _stop_ahead(self) -> None:
        self.ahead = self._ahead_request = None
        self.spare.stop()

    def _unload(self, *, at_once: bool = False) -> None:
        if self.draft:
            try:
                self._leaving += self.draft.put_away()
            except OSError as error:
                raise GliomaError(self._unsaved(error)) from error
            self.draft = None
        while at_once and self._leaving:
            self._remove_one()
        self._write_tables()

    def _remove_one(self) -> None:
        node = self._leaving.pop(0)
        for part in (node, *[node.GetNthDisplayNode(n) for n in range(node.GetNumberOfDisplayNodes())]):
            if part and part.GetScene():
                self.scene.RemoveNode(part)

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

        def arrived(cells: dict[str, str]) -> None:
            if self.draft is not draft or draft.rival() or segments.read_drawing(draft.node).key() != drawing.key():
                raise GliomaError(_("The segmentation changed while it was being accepted. Accept it again."))
            reviews.record(draft.index, "accepted", cells=cells)
            self._write_tables()

        arguments = {"drawing": drawing.request(), "grids": draft.grids, "out": reviews.path(draft.index, MASK)}
        return self.session.start("worklist.accept", arguments, arrived)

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

    def tick(self) -> None:
        self.spare.poll()
        draft, now = self.draft, time.monotonic()
        if not self.reviews or now < self._retry or self.scene.IsBatchProcessing():
            return
        if self._leaving:
            self._remove_one()
        rival = draft and draft.rival()
        due = draft and ((rival and draft.is_own(rival)) or (draft.due is not None and now >= draft.due))
        if due or self.problem:
            self._save()

    def _save(self) -> None:
        before = self.problem, self.reviews and self.draft and self.reviews.status(self.draft.index)
        try:
            if self.draft:
                self.draft.save()
            self._write_tables()
        except (GliomaError, OSError) as error:
            self.problem, self._retry = self._unsaved(error), time.monotonic() + RETRY_S
        if before != (self.problem, self.reviews and self.draft and self.reviews.status(self.draft.index)):
            self.session.look_again()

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
            self.problem = _("The masks are saved, but the tables are out of date: {reason}").format(reason=error)
            self._retry = time.monotonic() + RETRY_S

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
