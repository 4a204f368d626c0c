"""Jobs that help a reader to judge a result: the scans as the model saw them, and the effect of 1 mm of outline."""

from collections.abc import Generator
from dataclasses import asdict, replace
from typing import Any

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SEQUENCE_TITLES
from gliomakit.scene.client import Job
from gliomakit.scene.derived import LABELS, PREPARED, SCAN
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.session import Session, State

BRAIN = "brain"


def prepared(session: Session) -> Job:
    """Add the registered scans and the brain mask. The job's value is their nodes by sequence, and `brain`."""
    case = session.case
    if session.check() is State.NO_RESULT or not (record := case.record):
        raise GliomaError(_("These scans have not been run yet."))

    def arrived(answer: dict[str, Any]) -> Generator[None, None, dict[str, Any]]:
        for name, content in answer["images"].items():
            yield
            if not case.record or case.record.context != record.context:
                raise GliomaError(_("The scans were changed meanwhile."))
            title = _("{sequence} registered").format(sequence=SEQUENCE_TITLES.get(name, name))
            kind, title = (LABELS, _("Brain mask")) if name == BRAIN else (SCAN, title)
            case.derived.node(PREPARED, name, kind, title, content).CreateDefaultDisplayNodes()
        return case.derived.of(PREPARED)

    return session.start("reading.prepared", {"device": case.options.device}, arrived, on_run=True)


def hold(session: Session) -> Job:
    """Have the worker get ready to follow edits, which after reopening a scene means preparing the scans again."""
    return session.ask("reading.hold", {"device": session.case.options.device})


def stability(session: Session) -> Job:
    """The job's value is each marker's probability with the mask shrunk and grown. The record keeps it."""
    case, drawing = session.case, session.require_drawing()
    asked = session.basis(drawing)

    def arrived(answer: dict[str, Any]) -> dict[str, Any]:
        if (record := case.record) and record.basis == asked and case.segmentation is case.linked("Analysed"):
            case.keep(replace(record, stability=answer))
        return answer

    arguments = {"drawing": drawing.request(), "device": case.options.device}
    return session.ask("reading.stability", arguments | asdict(asked.facts), arrived)
