"""The frame of both modules' panels."""

from collections.abc import Iterator
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from gliomakit.core.names import DISCLAIMER
from gliomakit.panels import application, views
from gliomakit.panels.exports import Save
from gliomakit.panels.findings import Findings
from gliomakit.panels.inputs import Inputs
from gliomakit.panels.known import Known
from gliomakit.panels.models import Models
from gliomakit.panels.parts import set_font
from gliomakit.panels.setup import Settings, Setup
from gliomakit.panels.status import Status
from gliomakit.scene import tasks


class _RoomForText(qt.QObject):
    """Once a module has been left and opened again, Slicer's panel no longer makes room for its wrapped lines."""

    def eventFilter(self, widget: Any, event: Any) -> bool:
        if event.type() in (qt.QEvent.LayoutRequest, qt.QEvent.Resize):
            widget.minimumHeight = max(widget.layout().totalHeightForWidth(widget.width), 0)
        return False


class CaseWidget(ScriptedLoadableModuleWidget):
    """A module adds its own parts to `parts`. Each is a `Part`."""

    def setup(self) -> None:
        super().setup()
        form = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        self.layout.addWidget(form)
        self._room = _RoomForText()
        self.parent.installEventFilter(self._room)
        self.ui = ui = slicer.util.childWidgetVariables(form)
        ui.disclaimerLabel.text = DISCLAIMER
        set_font(ui.disclaimerLabel, bold=True, scale=0.9)
        self.session = application.session()
        self.status = Status(ui.statusSlot)
        self.firstUse = Setup(ui.setupSlot, self.status)
        self.inputs = Inputs(ui.inputsSlot, self.status, self.firstUse, self.onAnalysed)
        self.known = Known(getattr(ui, "knownSlot", self.inputs.ui.knownSlot))
        self.models = Models(self.inputs.ui.modelsSlot, self.status, self.firstUse)
        self.findings = Findings(ui.resultsSection)
        self.save = Save(ui.saveSlot, self.status)
        self.settings = Settings(ui.settingsSlot, self.firstUse)
        self.parts: list[Any] = [self.status, self.firstUse, self.inputs, self.known, self.models]
        self.parts += [self.findings, self.save, self.settings]

    def enter(self) -> None:
        self.session.listeners.append(self.update)
        self.firstUse.prepare()
        self.inputs.assign()
        for part in self.parts:
            part.enter()

    def exit(self) -> None:
        if self.update in self.session.listeners:
            self.session.listeners.remove(self.update)
            for part in self.parts:
                part.leave()

    def cleanup(self) -> None:
        CaseWidget.exit(self)
        self.parent.removeEventFilter(self._room)
        for part in self.parts:
            part.cleanup()

    def update(self) -> None:
        for part in self.parts:
            part.update()

    def onAnalysed(self, value: Any) -> None:
        self.session.in_turns(self.arrange())

    def arrange(self) -> Iterator[None]:
        """Set out the panel and the views for a new result, in steps."""
        self.ui.resultsSection.collapsed = False
        yield from views.case_steps(self.session.case)


def register_demo(thumbnail: str) -> None:
    """List the phantom in Sample Data. It is generated, so nothing is downloaded."""
    if not hasattr(slicer.modules, "sampledata"):
        return
    from SampleData import SampleDataLogic

    def load(source: Any) -> None:
        session = application.session()
        with slicer.util.tryWithErrorDisplay(_("The demo case could not be generated."), waitCursor=True):
            session.wait(tasks.load_demo(session))
            views.show_case(session.case)

    SampleDataLogic.registerCustomSampleDataSource(
        category="GliomaKit",
        sampleName="Synthetic glioma",
        uris="",
        fileNames="",
        thumbnailFileName=thumbnail,
        customDownloader=load,
    )
