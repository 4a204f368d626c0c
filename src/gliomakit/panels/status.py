"""Progress, Cancel, and the last job's outcome, in the header and not in pop-ups."""

from collections.abc import Callable
from typing import Any

import qt
from slicer.i18n import tr as _

from gliomakit.core.errors import GliomaError
from gliomakit.panels.parts import Part, show_notice
from gliomakit.scene.client import Cancelled, Job


class Status(Part):
    form = "Status"

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self._awaited: tuple[Job, Callable[[Any], str | None], Callable[[Exception], None]] | None = None
        self._message, self._message_state = "", self.session.state
        self.on(self.ui.cancelButton, "clicked()", self.session.cancel)

    def run(
        self,
        start: Callable[[], Job],
        after: Callable[[Any], str | None] = lambda value: None,
        failed: Callable[[Exception], None] = lambda error: None,
    ) -> None:
        """Start a job. `after` gets its value if it succeeds, and may return something to tell the user."""
        self._message = ""
        if focused := qt.QApplication.focusWidget():
            focused.clearFocus()  # Disabling it would pass the focus on, perhaps to a text field.
        try:
            self._awaited = start(), after, failed
        except (GliomaError, OSError) as error:
            self.session.fail(error)
        self.update()

    def update(self) -> None:
        session, ui = self.session, self.ui
        if session.state is not self._message_state or session.job:
            self._message = ""
        if self._awaited and self._awaited[0].finished:
            (ended, after, failed), self._awaited = self._awaited, None
            self._message = str(ended.error) if isinstance(ended.error, Cancelled) else ""
            if ended.error:
                failed(ended.error)
            else:
                self._message = after(ended.value) or ""
        self._message_state = session.state
        job = session.job
        ui.progressRow.visible = job is not None
        if job:
            ui.progressLabel.text = job.text or _("Starting…")
            ui.progressBar.setRange(0, 100 if job.done else 0)
            ui.progressBar.value = round(100 * job.done)
        picture = "MessageBoxCritical" if session.error else "MessageBoxInformation"
        show_notice(ui, "message", str(session.error or self._message), picture)
        self.widget.visible = bool(job or session.error or self._message)
