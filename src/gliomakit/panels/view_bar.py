"""The buttons that arrange the views, and the tumour in 3D wherever the layout has room for it."""

from contextlib import suppress
from typing import Any

import slicer
from slicer.i18n import tr as _

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SEQUENCE_TITLES
from gliomakit.panels import views
from gliomakit.panels.parts import Part, enable
from gliomakit.panels.views import PLANES, SEQUENCES
from gliomakit.scene import surfaces
from gliomakit.scene.derived import SURFACES
from gliomakit.scene.session import State
from gliomakit.scene.volumes import DISPLAY_ORDER


class ViewBar(Part):
    form = "ViewBar"

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        ui, session = self.ui, self.session
        self._listed: list[str] = []
        # The run and the mask that the surfaces show, and the run whose brain has been asked for.
        self._in_3d: tuple[str, str] | None = None
        self._brain_of = ""
        ui.sequenceBox.minimumContentsLength = 5
        self.on(ui.sequencesButton, "clicked()", lambda: self._arrange(SEQUENCES))
        self.on(ui.planesButton, "clicked()", lambda: self._arrange(PLANES))
        self.on(ui.sequenceBox, "activated(int)", self._choose)
        self.on(ui.centreButton, "clicked()", lambda: session.schedule("views", views.centring_steps(self.case)))
        self.on(slicer.app.layoutManager(), "layoutChanged(int)", session.look_again)

    def _arrange(self, arrangement: str) -> None:
        views.arrange(self.session, arrangement)
        self.update()

    def _choose(self, index: int) -> None:
        self.case.set_view(sequence=self._listed[index])
        if self.case.view.arrangement == PLANES:
            self.session.schedule("layers", views.layer_steps(self.case))
        else:
            self._arrange(PLANES)

    def update(self) -> None:
        ui, case, view = self.ui, self.case, self.case.view
        sequences = case.sequences
        if (names := [name for name in DISPLAY_ORDER if name in sequences]) != self._listed:
            self._listed = names
            ui.sequenceBox.clear()
            ui.sequenceBox.addItems([SEQUENCE_TITLES[name] for name in names])
        ui.sequenceBox.currentIndex = names.index(view.sequence) if view.sequence in names else 0
        is_arranged = bool(names) and slicer.app.layoutManager().layout == views.reading_layout(case)
        ui.planesButton.checked = is_arranged and view.arrangement == PLANES
        ui.sequencesButton.checked = is_arranged and view.arrangement != PLANES
        for control in (ui.sequencesButton, ui.planesButton, ui.sequenceBox):
            enable(control, None if names else _("Choose the scans first."))
        enable(ui.centreButton, None if names and case.segmentation else _("There is no segmentation yet."))
        self._update_3d()

    def _update_3d(self) -> None:
        session, case = self.session, self.case
        if session.state is State.NO_RESULT or not views.view_in_3d():
            self.leave()
        # A new patient's scans come first, since surfaces are slow to draw.
        elif session.state is State.CURRENT and (record := case.record) and views.shows_a_scan():
            if (wanted := (record.run.id, record.basis.mask)) != self._in_3d:
                self._in_3d = wanted
                session.schedule("surfaces", surfaces.tumour_steps(case))
            if self._brain_of != record.run.id and not case.derived.get(SURFACES, surfaces.BRAIN):
                self._brain_of = record.run.id
                with suppress(GliomaError):  # The worker cannot start, which is said elsewhere.
                    surfaces.fetch_brain(session)

    def leave(self) -> None:
        self._in_3d, self._brain_of = None, ""
        self.session.scheduler.drop("surfaces")
        surfaces.hide(self.case)
