"""What both modules' panels have."""

from collections.abc import Iterator
from typing import Any, TypeVar

import qt
import slicer

from gliomakit.core.names import DISCLAIMER
from gliomakit.panels import application, views
from gliomakit.panels.exports import Save
from gliomakit.panels.findings import Findings
from gliomakit.panels.inputs import Inputs
from gliomakit.panels.known import Known
from gliomakit.panels.models import Models
from gliomakit.panels.parts import Part, load_form, set_font
from gliomakit.panels.setup import Settings, Setup
from gliomakit.panels.status import Status

AnyPart = TypeVar("AnyPart", bound=Part)


class _RoomForText(qt.QObject):
    """Once a module has been left and opened again, Slicer's panel no longer makes room for its wrapped lines."""

    def eventFilter(self, widget: Any, event: Any) -> bool:
        if event.type() in (qt.QEvent.LayoutRequest, qt.QEvent.Resize):
            widget.minimumHeight = max(widget.layout().totalHeightForWidth(widget.width), 0)
        return False


class Panel:
    """The content of a `ModuleWidget`. It is ready once the steps of `build` have been taken."""

    def __init__(self, widget: Any) -> None:
        self.parent, self.logic, self.session = widget.parent, widget.logic, application.session()
        self.form = load_form(widget.resourcePath(f"UI/{widget.moduleName}.ui"))
        self.ui = slicer.util.childWidgetVariables(self.form)
        self.parts: list[Part] = []
        self._unfolded = False
        self._room = _RoomForText()
        self.parent.installEventFilter(self._room)

    def add(self, part: AnyPart) -> AnyPart:
        self.parts.append(part)
        return part

    def build(self) -> Iterator[None]:
        ui = self.ui
        ui.disclaimerLabel.text = DISCLAIMER
        set_font(ui.disclaimerLabel, bold=True, scale=0.9)
        self.status = self.add(Status(ui.statusSlot))
        self.firstUse = self.add(Setup(ui.setupSlot, self.status))
        self.inputs = self.add(Inputs(ui.inputsSlot, self.status, self.firstUse, self.onAnalysed))
        self.known = self.add(Known(getattr(ui, "knownSlot", self.inputs.ui.knownSlot)))
        self.models = self.add(Models(self.inputs.ui.modelsSlot, self.status, self.firstUse))
        self.findings = self.add(Findings(ui.resultsSection))
        self.save = self.add(Save(ui.saveSlot, self.status))
        self.settings = self.add(Settings(ui.settingsSlot, self.firstUse))
        yield

    def enter(self) -> None:
        self.session.listeners.append(self.update)
        self.firstUse.prepare()
        for part in self.parts:
            part.enter()

    def exit(self) -> None:
        if self.update in self.session.listeners:
            self.session.listeners.remove(self.update)
            for part in self.parts:
                part.leave()

    def cleanup(self) -> None:
        self.exit()
        self.parent.removeEventFilter(self._room)
        for part in self.parts:
            part.cleanup()

    def unfold(self) -> None:
        """Make room for the first result, which may come from a saved scene, the console or the other module."""
        self.inputs.ui.inputsSection.collapsed = True

    def update(self) -> None:
        if self.session.shown and not self._unfolded:
            self._unfolded = True
            self.unfold()
        for part in self.parts:
            part.update()

    def onAnalysed(self, value: Any = None) -> None:
        self.session.turns.start("views", self.arrange())

    def arrange(self) -> Iterator[None]:
        """Set out the panel and the views for a new result, in steps."""
        self.ui.resultsSection.collapsed = False
        yield from views.case_steps(self.session.case)
