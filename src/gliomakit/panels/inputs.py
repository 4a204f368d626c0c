"""The case's form, and the buttons that run it."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS, SEQUENCES
from gliomakit.core.sequences import recognise
from gliomakit.panels import views
from gliomakit.panels.parts import Part, clear, label, show_text
from gliomakit.panels.setup import Setup
from gliomakit.panels.status import Status
from gliomakit.scene import segments, tasks
from gliomakit.scene.session import State
from gliomakit.scene.volumes import in_display_order

NODE_CHANGED = "currentNodeChanged(vtkMRMLNode*)"
# A loader adds a volume before it has said where that came from, so a new one is looked at several times.
OFFER_MS, OFFERS = 200, 10
TITLE_LENGTH = 28


def _years(text: str) -> float | None:
    return float(text.replace(",", ".")) if text else None


class Inputs(Part):
    """`analysed` is called when a run that was started here has ended well."""

    form = "Inputs"

    def __init__(self, parent: Any, status: Status, setup: Setup, analysed: Callable[[Any], None]) -> None:
        super().__init__(parent)
        ui, self.status, self.setup, self.analysed = self.ui, status, setup, analysed
        self._updating = False
        self._added: dict[Any, int] = {}
        self._timer = qt.QTimer(self.widget)
        self._timer.interval = OFFER_MS
        self.on(self._timer, "timeout()", self._offer)
        self._listed: object = None
        self.roles: dict[str, Any] = {}
        self.selectors = {name: getattr(ui, f"{name}Selector") for name in SEQUENCES}
        for name, selector in self.selectors.items():
            selector.setMRMLScene(slicer.mrmlScene)
            self.on(selector, NODE_CHANGED, functools.partial(self._chosen, name))
        ui.segmentationSelector.setMRMLScene(slicer.mrmlScene)
        self.on(ui.segmentationSelector, NODE_CHANGED, functools.partial(self._chosen, None))
        ui.ageEdit.setValidator(qt.QRegExpValidator(qt.QRegExp(r"([0-9]{1,3}([.,][0-9]*)?)?"), ui.ageEdit))
        self.on(ui.ageEdit, "textEdited(QString)", self._age_typed)
        self.known = {name: self._add_marker(name) for name in MARKERS}
        self.fold(ui.knownButton, ui.knownBox)
        self.on(ui.newCaseButton, "clicked()", self._new_case)
        self.on(ui.demoButton, "clicked()", self._load_demo)
        self.on(ui.segmentButton, "clicked()", self._segment)
        self.on(ui.predictButton, "clicked()", self._predict)
        self._observer = slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeAddedEvent, self._node_added)

    def cleanup(self) -> None:
        slicer.mrmlScene.RemoveObserver(self._observer)
        super().cleanup()

    def _add_marker(self, name: str) -> Any:
        marker, box = MARKERS[name], qt.QComboBox()
        box.addItems([_("Unknown"), marker.altered, marker.unaltered])
        self.ui.knownBox.layout().addRow(f"{marker.title}:", box)

        def chosen(index: int) -> None:
            known = {other: call for other, call in self.case.facts.known.items() if other != name}
            self.case.facts = replace(self.case.facts, known=known | ({name: box.itemText(index)} if index else {}))

        self.on(box, "activated(int)", chosen)
        return box

    def _chosen(self, sequence: str | None, node: Any) -> None:
        if self._updating or slicer.mrmlScene.IsBatchProcessing():
            return
        if sequence:
            self.case.set_volume(sequence, node)
        else:
            self.case.segmentation = node
        self.session.check()

    def _age_typed(self, text: str) -> None:
        self.case.facts = replace(self.case.facts, age=_years(text))

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _node_added(self, scene: Any, event: str, node: Any) -> None:
        # A saved scene brings its own choices.
        if node.IsA("vtkMRMLScalarVolumeNode") and not scene.IsImporting():
            self._added[node] = OFFERS
            self._timer.start()
            if recognise(node.GetName() or "") in SEQUENCES:  # Perhaps the next patient.
                self.ui.inputsSection.collapsed = False

    def _offer(self) -> None:
        for node in self._added:
            if node.GetScene() and not self.session.job:
                self.case.offer(node)
        chosen = self.case.volumes.values()
        self._added = {node: left - 1 for node, left in self._added.items() if left > 1 and node not in chosen}
        if not self._added:
            self._timer.stop()

    def assign(self) -> None:
        """Fill an empty form from the volumes' names."""
        if not self.case.volumes:
            for name, node in self.case.recognised().items():
                self.case.set_volume(name, node)

    def _new_case(self) -> None:
        self.case.start(self.case.recognised())
        self.session.fail(None)
        views.show_case(self.case)

    def _load_demo(self) -> None:
        self.status.run(lambda: tasks.load_demo(self.session), lambda volumes: views.show_case(self.case))

    def _segment(self) -> None:
        node = self.case.segmentation
        question = _(
            "The chosen segmentation has been edited, or is your own.\n\n"
            "Segment again, and predict from the model's new segmentation? Yours stays in the scene, hidden."
        )
        if not node or segments.is_untouched(node) or slicer.util.confirmOkCancelDisplay(question):
            self.status.run(self.session.segment, self.analysed)

    def _predict(self) -> None:
        first = self.session.check() is State.NO_RESULT
        self.status.run(self.session.predict, self.analysed if first else lambda value: None)

    def update(self) -> None:
        ui, volumes, facts = self.ui, self.case.volumes, self.case.facts
        self._updating = True
        try:
            for name, selector in self.selectors.items():
                selector.setCurrentNode(volumes.get(name))
            ui.segmentationSelector.setCurrentNode(self.case.segmentation)
        finally:
            self._updating = False
        if _years(ui.ageEdit.text) != facts.age:
            ui.ageEdit.text = "" if facts.age is None else f"{facts.age:g}"
        for name, box in self.known.items():
            call = facts.known.get(name, _("Unknown"))
            box.currentIndex = box.findText(MARKERS[name].call(call) if isinstance(call, bool) else call)
        ui.knownButton.text = _("Known pathology") + (f" ({len(facts.known)})" if facts.known else "")
        self._update_title()
        self._update_roles()
        self._update_buttons()

    def _update_title(self) -> None:
        """The section is often folded, and must still say whose numbers are shown."""
        volumes, age = in_display_order(self.case.volumes), self.case.facts.age
        title = _("Case")
        if volumes:
            name = volumes[0].GetName().replace("&", "&&")
            title += f": {name[:TITLE_LENGTH]}{'…' * (len(name) > TITLE_LENGTH)}, "
            title += _("age unknown") if age is None else _("{age} years").format(age=f"{age:g}")
        else:
            self.ui.inputsSection.collapsed = False
        self.ui.inputsSection.text = title

    def _update_roles(self) -> None:
        node = self.case.segmentation
        found = segments.segments_of(node) if node else {}
        listed = (node and node.GetID(), [(key, segment.GetName()) for key, segment in found.items()])
        if listed != self._listed:
            self._listed, layout = listed, clear(self.ui.rolesBox)
            self.roles = {key: self._role_box(node, key) for key in found}
            for key, box in self.roles.items():
                layout.addRow(label(f"{found[key].GetName()}:"), box)
        roles = {key: segments.compartment_of(segment) for key, segment in found.items()}
        for key, box in self.roles.items():
            box.currentIndex = box.findData(roles[key] or "")
        self.ui.rolesBox.visible = any(key != role for key, role in roles.items())

    def _role_box(self, node: Any, segment_id: str) -> Any:
        box = qt.QComboBox()
        for compartment, title in {"": _("As its name says, or left out"), **segments.TITLES}.items():
            box.addItem(title, compartment)

        def chosen(index: int) -> None:
            segment = node.GetSegmentation().GetSegment(segment_id)
            segments.set_compartment(segment, box.itemData(index) or None)

        box.connect("activated(int)", chosen)
        return box

    def _update_buttons(self) -> None:
        ui, busy, reason = self.ui, self.session.job is not None, ""
        try:
            self.case.require_volumes()
        except GliomaError as error:
            reason = str(error)
        if self.setup.missing:
            reason = _("Install the packages first, or choose another Python in Settings.")
        ui.inputsSection.enabled = not busy
        ui.demoButton.enabled = not self.setup.missing
        ui.segmentButton.enabled = not (busy or reason)
        ui.predictButton.enabled = ui.segmentButton.enabled and self.case.segmentation is not None
        ui.segmentButton.toolTip = _("Find the tumour in the chosen volumes, and predict from it.")
        ui.predictButton.toolTip = (
            _("Predict from the chosen segmentation, with any edits.")
            if self.case.segmentation
            else _("Choose a segmentation first.")
        )
        show_text(ui.reasonLabel, reason)
