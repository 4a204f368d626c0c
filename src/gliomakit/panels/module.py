"""All of ours that Slicer loads as it starts. The rest is imported when a module or its logic is first used."""

import functools
from collections.abc import Generator
from importlib import import_module
from typing import TYPE_CHECKING, Any

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

if TYPE_CHECKING:
    from gliomakit.panels.frame import Panel


def logic_class(module: str, name: str) -> Any:
    """For a module's `__getattr__`, through which the console finds its logic class."""
    if name != f"{module}Logic":
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return getattr(import_module("gliomakit.panels.console"), name)


class ModuleWidget(ScriptedLoadableModuleWidget):
    """Builds its panel over several turns of the window. `panel` is None until then."""

    def newPanel(self) -> "Panel":
        raise NotImplementedError

    @functools.cached_property
    def logic(self) -> Any:
        return logic_class(self.moduleName, f"{self.moduleName}Logic")()

    def setup(self) -> None:
        super().setup()
        self.panel: Panel | None = None
        self._entered, self._steps = False, self._build()
        qt.QTimer.singleShot(0, self._step)

    def _step(self) -> None:
        if next(self._steps, True) is None:
            qt.QTimer.singleShot(0, self._step)

    def _build(self) -> Generator[None, None, None]:
        for name in ("scene.logic", "panels.console"):
            import_module(f"gliomakit.{name}")
            yield
        panel = self.newPanel()
        try:
            yield
            yield from panel.build()
            yield
        except GeneratorExit:
            panel.cleanup()
            raise
        self.panel = panel
        if self._entered:
            panel.enter()
        self.layout.addWidget(panel.form)
        panel.form.show()

    def enter(self) -> None:
        self._entered = True
        if self.panel:
            self.panel.enter()

    def exit(self) -> None:
        self._entered = False
        if self.panel:
            self.panel.exit()

    def cleanup(self) -> None:
        self._steps.close()
        if self.panel:
            self.panel.cleanup()


def register_demo(thumbnail: str) -> None:
    """List the phantom in Sample Data. It is generated, so nothing is downloaded."""
    if not hasattr(slicer.modules, "sampledata"):
        return
    from SampleData import SampleDataLogic

    def load(source: Any) -> None:
        from gliomakit.panels import application, views
        from gliomakit.scene import tasks

        session = application.session()
        with slicer.util.tryWithErrorDisplay(_("The demo case could not be generated."), waitCursor=True):
            session.wait(tasks.load_demo(session))
            views.show_case(session)

    SampleDataLogic.registerCustomSampleDataSource(
        category="GliomaKit",
        sampleName="Synthetic glioma",
        uris="",
        fileNames="",
        thumbnailFileName=thumbnail,
        customDownloader=load,
    )
