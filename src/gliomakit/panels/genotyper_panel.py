"""Glioma Genotyper's panel."""

from collections.abc import Iterator

from slicer.i18n import tr as _

from gliomakit.panels import charts, views
from gliomakit.panels.check import Check
from gliomakit.panels.editor import Editor
from gliomakit.panels.exports import Radiomics
from gliomakit.panels.findings import Headline
from gliomakit.panels.frame import Panel
from gliomakit.panels.genotype import Genotype
from gliomakit.panels.maps import Maps
from gliomakit.panels.measure import Measure
from gliomakit.panels.overlays import Annotation, Overlays
from gliomakit.panels.worklist import Worklist


class GenotyperPanel(Panel):
    def build(self) -> Iterator[None]:
        yield from super().build()
        ui = self.ui
        self.inputs.title, self.save.ui.saveSection.text = _("1. Inputs"), _("6. Export")
        self.worklist = self.add(Worklist(ui.worklistSlot, self.status, self.onAnalysed))
        self.headline = self.add(Headline(self.findings.ui.numbers))
        self.check = self.add(Check(ui.checkSlot, self.status))
        yield
        self.editor = self.add(Editor(ui.correctSlot))
        yield
        self.measure = self.add(Measure(ui.measureSlot))
        self.genotype = self.add(Genotype(ui.genotypeSlot))
        self.overlays = self.add(Overlays(ui.overlaySlot))
        self.annotation = self.add(Annotation(ui.overlaySlot))
        self.radiomics = self.add(Radiomics(ui.radiomicsSlot, self.status))
        self.maps = self.add(Maps(ui.mapsSlot, self.status))

    def enter(self) -> None:
        # First, since views change their size faster while no overlay and no diameters are in them.
        self.session.turns.start("layout", charts.hiding_steps(self.session.case))
        super().enter()

    def unfold(self) -> None:
        super().unfold()
        for section in (self.check.ui.checkSection, self.measure.ui.measureSection, self.ui.genotypeSection):
            section.collapsed = False

    def arrange(self) -> Iterator[None]:
        self.inputs.ui.inputsSection.collapsed = True
        self.editor.section.collapsed = False
        yield
        yield from views.case_steps(self.session.case)
        yield
        self.check.begin()
