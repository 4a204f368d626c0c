"""The two modules' panels. Each has a fixed header, the buttons for the views, and tabs beneath them."""

from collections.abc import Iterator
from typing import Any, TypeVar

import slicer
from slicer.i18n import tr as _

from gliomakit.core.names import DISCLAIMER
from gliomakit.core.summary import FOOTER
from gliomakit.panels import application, views
from gliomakit.panels.brush import Brush
from gliomakit.panels.check import Check
from gliomakit.panels.cohort import CohortSurvival
from gliomakit.panels.editor import Editor
from gliomakit.panels.exports import Radiomics, Save
from gliomakit.panels.findings import Measure
from gliomakit.panels.genotype import Genotype
from gliomakit.panels.header import Header
from gliomakit.panels.hint_tool import HintTool
from gliomakit.panels.inputs import Inputs, Refusal
from gliomakit.panels.known import Known
from gliomakit.panels.maps import Maps
from gliomakit.panels.models import Models
from gliomakit.panels.nomogram import Nomogram
from gliomakit.panels.overlays import Annotation, Overlays
from gliomakit.panels.parts import FORMS, SMALL, Part, Resized, load_form, set_font
from gliomakit.panels.prognosis import Plots, Prognosis, Score
from gliomakit.panels.setup import Settings, Setup
from gliomakit.panels.status import Status
from gliomakit.panels.view_bar import ViewBar
from gliomakit.panels.worklist import Worklist

AnyPart = TypeVar("AnyPart", bound=Part)
# In a window lower than this, Slicer's logo, its help section and Data Probe give way to the panel.
LOW_WINDOW = 900


class Panel:
    """The content of a `ModuleWidget`. It is ready once the steps of `build` have been taken."""

    # The tab that a new result opens.
    result_tab: str

    def __init__(self, widget: Any) -> None:
        self.parent, self.logic, self.session = widget.parent, widget.logic, application.session()
        self.form = load_form(FORMS / "Panel.ui")
        self.ui = slicer.util.childWidgetVariables(self.form)
        self.parts: list[Part] = []
        self.pages: dict[str, Any] = {}
        self._entered = False
        # How the logo, the help section and Data Probe were, while they have given way.
        self._room_from: tuple[bool, bool, bool] | None = None
        self._resized = Resized().watch(self.form, lambda: self.session.scheduler.call("make room", self._make_room))

    def tab_titles(self) -> dict[str, str]:
        raise NotImplementedError

    def add(self, part: AnyPart) -> AnyPart:
        self.parts.append(part)
        return part

    def slot(self, tab: str) -> Any:
        """The widget that holds a tab's parts."""
        return slicer.util.findChild(self.pages[tab], "slot")

    def build(self) -> Iterator[None]:
        ui = self.ui
        ui.footerLabel.text = f"{DISCLAIMER} {FOOTER}"
        set_font(ui.footerLabel, scale=SMALL)
        for name, title in self.tab_titles().items():
            self.pages[name] = load_form(FORMS / "Tab.ui")
            ui.tabs.addTab(self.pages[name], title)
        self.open_tab("scans")
        ui.tabs.connect("currentChanged(int)", self._tab_changed)
        self.header = Header(ui.headerSlot)
        notices = self.header.ui.noticeSlot
        self.status = self.add(Status(notices))
        self.refusal = self.add(Refusal(notices, self.status, self.onAnalysed))
        self.firstUse = self.add(Setup(notices, self.status))
        self.add(self.header)
        self.viewBar = self.add(ViewBar(ui.viewsSlot))
        yield
        scans = self.slot("scans")
        self.inputs = self.add(
            Inputs(scans, self.status, self.firstUse, self.onAnalysed, lambda: self.open_tab("scans"))
        )
        self.check = self.add(Check(scans, self.status))
        self.save = self.add(Save(self.slot("export"), self.status))
        yield
        self.prognosis = self.add(Prognosis(self.slot("prognosis")))
        self.clinical = self.add(Known(self.prognosis.ui.knownSlot, ("kps", "resection", "idh", "mgmt")))
        self.score = self.add(Score(self.prognosis.ui.scoreSlot))
        self.scoreOverlay = self.add(Overlays(self.score.ui.overlaySlot, of_score=True))
        yield
        self.models = self.add(Models(self.slot("more"), self.status))
        yield from self.build_own()
        self.settings = self.add(Settings(self.slot("more"), self.firstUse))

    def build_own(self) -> Iterator[None]:
        """Add the parts that the other module lacks."""
        raise NotImplementedError

    @property
    def tab(self) -> str:
        return list(self.pages)[self.ui.tabs.currentIndex]

    def open_tab(self, name: str) -> None:
        self.ui.tabs.setCurrentWidget(self.pages[name])

    def _tab_changed(self, index: int) -> None:
        if self._entered:
            self._follow_sight()
            self.update()

    def _follow_sight(self) -> None:
        closed = [page for name, page in self.pages.items() if name != self.tab]
        for part in self.parts:
            in_sight = self._entered and not any(page.isAncestorOf(part.widget) for page in closed)
            if in_sight != part.in_sight:
                part.in_sight = in_sight
                (part.come_into_sight if in_sight else part.go_out_of_sight)()

    def _make_room(self) -> None:
        window = slicer.util.mainWindow()
        is_needed = self._entered and window.height < LOW_WINDOW
        if is_needed == (self._room_from is not None):
            return
        names = ("LogoLabel", "ModulePanel", "DataProbeCollapsibleWidget")
        logo, holder, probe = (slicer.util.findChild(window, name) for name in names)
        now = (not logo.isHidden(), holder.helpAndAcknowledgmentVisible, probe.collapsed)
        before, self._room_from = self._room_from, now if is_needed else None
        logo.visible, holder.helpAndAcknowledgmentVisible, probe.collapsed = before or (False, False, True)

    def enter(self) -> None:
        self._entered = True
        self.session.listeners.append(self.update)
        self._follow_sight()
        self._make_room()
        self.firstUse.prepare()
        for part in self.parts:
            part.enter()

    def exit(self) -> None:
        if not self._entered:
            return
        self._entered = False
        if self.update in self.session.listeners:
            self.session.listeners.remove(self.update)
        self._follow_sight()
        self._make_room()
        for part in self.parts:
            part.leave()

    def cleanup(self) -> None:
        self.exit()
        self._resized.stop()
        self.ui.tabs.disconnect("currentChanged(int)", self._tab_changed)
        for part in self.parts:
            part.cleanup()

    def update(self) -> None:
        for part in self.parts:
            part.update()

    def onAnalysed(self, value: Any = None) -> None:
        self.session.schedule("views", self.arrange())

    def arrange(self) -> Iterator[None]:
        """Set out the panel and the views for a new result, in steps."""
        if self.tab == "scans" and self.session.shown:
            self.open_tab(self.result_tab)
            yield
        yield from views.case_steps(self.session.case)
        yield
        self.check.begin()


class GenotyperPanel(Panel):
    result_tab = "correct"

    def tab_titles(self) -> dict[str, str]:
        return {
            "worklist": _("Worklist"),
            "scans": _("Scans"),
            "correct": _("Correct"),
            "measure": _("Measure"),
            "genotype": _("Genotype"),
            "prognosis": _("Prognosis"),
            "export": _("Export"),
            "more": _("More"),
        }

    def build_own(self) -> Iterator[None]:
        self.worklist = self.add(Worklist(self.slot("worklist"), self.status, self.onAnalysed))
        self.slot("worklist").parent().layout().setStretch(0, 1)
        yield
        self.editor = self.add(Editor(self.slot("correct")))
        yield
        self.brush = self.add(Brush(self.editor.ui.toolSlot, self.editor.widget))
        self.hintTool = self.add(HintTool(self.editor.ui.toolSlot, self.brush))
        self.measure = self.add(Measure(self.slot("measure"), self.status))
        self.genotype = self.add(Genotype(self.slot("genotype")))
        self.known = self.add(Known(self.genotype.ui.knownSlot, ("idh", "codel_1p19q", "grade", "mgmt")))
        self.overlays = self.add(Overlays(self.genotype.ui.overlaySlot))
        yield
        more = self.slot("more")
        self.annotation = self.add(Annotation(more, [self.overlays, self.scoreOverlay]))
        more.layout().insertWidget(0, self.annotation.widget)
        self.radiomics = self.add(Radiomics(more, self.status))
        self.maps = self.add(Maps(more, self.status))

    def enter(self) -> None:
        # First, since views change their size faster while no overlay and no diameters are in them.
        self.session.schedule("layout", views.hiding_steps(self.session.case))
        super().enter()


class SurvivalPanel(Panel):
    result_tab = "prognosis"

    def tab_titles(self) -> dict[str, str]:
        return {
            "scans": _("Scans"),
            "prognosis": _("Prognosis"),
            "nomogram": _("Nomogram"),
            "cohort": _("Cohort"),
            "export": _("Export"),
            "more": _("More"),
        }

    def build_own(self) -> Iterator[None]:
        self.plots = self.add(Plots(self.prognosis.ui.scoreSlot, self.plot))
        self.nomogram = self.add(Nomogram(self.slot("nomogram")))
        self.cohort = self.add(CohortSurvival(self.slot("cohort"), self.status))
        yield

    def enter(self) -> None:
        super().enter()
        if self.tab == "scans" and self.session.shown:
            self.open_tab(self.result_tab)

    def plot(self, names: list[str]) -> None:
        self.session.schedule("layout", views.chart_steps(self.session.case, names, self.logic.plot))
