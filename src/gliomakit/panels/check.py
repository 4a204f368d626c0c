"""Checking the registration and the brain mask."""

from typing import Any

from slicer.i18n import tr as _

from gliomakit.panels import views
from gliomakit.panels.parts import SMALL, Part, enable, set_font, show_text
from gliomakit.panels.status import Status
from gliomakit.scene import tasks
from gliomakit.scene.derived import PREPARED
from gliomakit.scene.session import State


class Check(Part):
    form = "Check"

    def __init__(self, parent: Any, status: Status) -> None:
        super().__init__(parent)
        ui, self.status = self.ui, status
        set_font(ui.stepsLabel, scale=SMALL)
        self.on(ui.registeredCheck, "clicked(bool)", lambda on: self.show(registered=on))
        self.on(ui.brainCheck, "clicked(bool)", lambda on: self.show(brain=on))
        self.on(ui.blendSlider, "valueChanged(int)", self._blend)

    def _fetched(self) -> bool:
        return self.case.derived.get(PREPARED, tasks.BRAIN) is not None

    def show(self, **changes: bool) -> None:
        self.case.set_view(**changes)
        if any(changes.values()) and not self._fetched():
            self.status.run(lambda: tasks.prepared(self.session), lambda nodes: self._draw())
        else:
            self._draw()

    def _draw(self) -> None:
        self.session.schedule("views", views.layer_steps(self.case))

    def begin(self) -> None:
        """Where the patient moved between sequences, the outline fits only the registered scans."""
        record = self.case.record
        self.show(registered=bool(record and record.run.moved and not self.session.job), brain=False)

    def _blend(self, value: int) -> None:
        if value != round(100 * self.case.view.blend):
            self.case.set_view(blend=value / 100, overlay="")
            for _step in views.layer_steps(self.case):  # All at once, to keep up with the slider.
                pass

    def update(self) -> None:
        ui, session, view = self.ui, self.session, self.case.view
        ready = session.state is not State.NO_RESULT
        there = ready and (self._fetched() or session.job is not None)
        self.widget.visible = bool(self.case.volumes)
        for box in (ui.registeredCheck, ui.brainCheck):
            enable(box, self.busy if ready else _("These scans have not been run yet."))
        ui.registeredCheck.checked, ui.brainCheck.checked = view.registered and there, view.brain and there
        ui.blendSlider.value = round(100 * view.blend)
        steps = session.shown.provenance.get("preparation") if session.shown else None
        given = _("These scans show too little of a brain to be registered.") if session.shown else None
        show_text(ui.stepsLabel, ". ".join(steps) + "." if steps else given)
