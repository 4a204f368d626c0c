"""Slicer module: scans to segmentation, correction, radiomics, genotype and WHO 2021 type."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleLogic

# In a built extension the package lies beside this file.
if ((_source := Path(__file__).resolve().parents[1] / "src") / "gliomakit").is_dir() and str(_source) not in sys.path:
    sys.path.insert(0, str(_source))

from gliomakit.core.names import DISCLAIMER
from gliomakit.core.progress import Progress, silent
from gliomakit.panels import application, views
from gliomakit.panels.check import Check
from gliomakit.panels.editor import Editor
from gliomakit.panels.exports import Radiomics
from gliomakit.panels.findings import Headline
from gliomakit.panels.genotype import Genotype
from gliomakit.panels.maps import Maps
from gliomakit.panels.measure import Measure
from gliomakit.panels.module import CaseWidget, register_demo
from gliomakit.panels.overlays import Annotation, Overlays
from gliomakit.panels.worklist import Worklist
from gliomakit.scene.logic import GenotyperLogic
from gliomakit.scene.maps import MapsLogic
from gliomakit.scene.worklist_logic import WorklistLogic


class GliomaGenotyper(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("Glioma Genotyper")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Neuroimaging")]
        parent.dependencies = ["Colors", "Markups", "Plots", "Segmentations", "Tables", "Terminologies"]
        parent.contributors = ["The GliomaKit contributors"]
        parent.helpText = _(
            "Segments an adult diffuse glioma in pre-operative MRI, and predicts its genotype and WHO 2021 type. "
            "Choose the volumes, press Segment and predict, and correct the segmentation: the predictions follow."
        )
        parent.acknowledgementText = DISCLAIMER
        slicer.app.connect("startupCompleted()", lambda: register_demo(self.resourcePath("Icons/GliomaGenotyper.svg")))


class GliomaGenotyperWidget(CaseWidget):
    def setup(self) -> None:
        super().setup()
        self.logic = GliomaGenotyperLogic()
        ui, self._unfolded = self.ui, False
        self.inputs.title, self.save.ui.saveSection.text = _("1. Inputs"), _("6. Export")
        self.headline = Headline(self.findings.ui.numbers)
        self.check = Check(ui.checkSlot, self.status)
        self.editor = Editor(ui.correctSlot)
        self.measure = Measure(ui.measureSlot)
        self.genotype = Genotype(ui.genotypeSlot)
        self.overlays = Overlays(ui.overlaySlot)
        self.annotation = Annotation(ui.overlaySlot)
        self.radiomics = Radiomics(ui.radiomicsSlot, self.status)
        self.maps = Maps(ui.mapsSlot, self.status)
        self.worklist = Worklist(ui.worklistSlot, self.status, lambda: self.onAnalysed(None))
        self.parts += [self.worklist, self.headline, self.check, self.editor, self.measure]
        self.parts += [self.genotype, self.overlays, self.annotation, self.radiomics, self.maps]

    def enter(self) -> None:
        super().enter()
        views.hide_chart(self.session.case)

    def update(self) -> None:
        # The first result may come from a saved scene, the console or the other module.
        if self.session.shown and not self._unfolded:
            self._unfolded = True
            for section in (self.check.ui.checkSection, self.measure.ui.measureSection, self.ui.genotypeSection):
                section.collapsed = False
        super().update()

    def arrange(self) -> Iterator[None]:
        self.inputs.ui.inputsSection.collapsed = True
        self.editor.section.collapsed = False
        yield
        yield from views.case_steps(self.session.case)
        yield
        self.check.begin()


class GliomaGenotyperLogic(GenotyperLogic, WorklistLogic, MapsLogic, ScriptedLoadableModuleLogic):
    """Blocking calls that need no widget.

    >>> logic = GliomaGenotyperLogic()
    >>> result = logic.analyze(logic.loadDemo(), age=55)
    >>> result.markers["idh"].probability
    """

    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        GenotyperLogic.__init__(self, application.session())

    def installPackages(self, progress: Progress = silent) -> None:
        """Download what the worker needs under Slicer's own Python, without asking."""
        self.session.wait(application.install_packages(), progress)
