"""The console's blocking calls for the worklist."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gliomakit.core.errors import GliomaError
from gliomakit.core.progress import Progress, silent
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.logic import AnyPath, CaseLogic
from gliomakit.scene.worklist import Worklist


class WorklistLogic(CaseLogic):
    def openWorklist(
        self, cohort: AnyPath, out: AnyPath | None = None, *, reading: Mapping[str, Any] | None = None
    ) -> Path:
        """Open a cohort table or folder for review, resuming what `out` holds, and return that folder.

        `out` is by default beside the cohort. `reading` holds the fields of `ReadOptions`.
        """
        worklist = Worklist.of(self.session)
        self.session.wait(worklist.open(Path(cohort), None if out is None else Path(out), reading))
        return worklist.require_reviews().folder

    def worklistStatus(self) -> dict[str, str]:
        """By id, in the cohort's order: `pending`, `edited`, `accepted` or `rejected`."""
        reviews = Worklist.of(self.session).require_reviews()
        return {entry.id: reviews.status(index) for index, entry in enumerate(reviews.entries)}

    def openCase(self, patientId: str | None = None, progress: Progress = silent) -> str | None:
        """Save the open case, and load another with its mask: by default the next that awaits a verdict.

        Returns its id, or None if there is no other.
        """
        worklist, ids = Worklist.of(self.session), list(self.worklistStatus())
        if patientId is not None and patientId not in ids:
            raise GliomaError(_("The worklist has no case {id}.").format(id=repr(patientId)))
        if (index := worklist.following() if patientId is None else ids.index(patientId)) is None:
            return None
        self.session.wait(worklist.go(index), progress)
        return ids[index]

    def acceptCase(self) -> None:
        """Write the open case's mask as it is now, and add the case to `accepted.csv`."""
        self.session.wait(Worklist.of(self.session).accept())

    def rejectCase(self) -> None:
        Worklist.of(self.session).reject()

    def closeWorklist(self) -> None:
        """Save the open case, and take it out of the scene."""
        self.session.require_idle()
        Worklist.of(self.session).finish()
