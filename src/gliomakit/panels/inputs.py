"""The case's form, and the buttons that run it."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from gliomakit.core.errors import LABELS_NEEDED, SEQUENCE_ORDER, GliomaError
from gliomakit.core.names import LABEL_CONVENTIONS, SEQUENCE_TITLES, SEQUENCES
from gliomakit.core.segments import SEGMENT_KINDS
from gliomakit.core.sequences import SequenceOrderError
from gliomakit.panels import views
from gliomakit.panels.parts import SMALL, Part, clear, enable, label, set_font, show_text
from gliomakit.panels.setup import Setup
from gliomakit.panels.status import Status
from gliomakit.panels.volume_watcher import VolumeWatcher
from gliomakit.scene import segments, tasks
from gliomakit.scene.nodes import nodes_of, set_visible
from gliomakit.scene.session import State
from gliomakit.scene.volumes import DERIVED

NODE_CHANGED = "currentNodeChanged(vtkMRMLNode*)"
BEFORE_THE_LISTS = 100.0  # An observer's priority.


def _years(text: str) -> float | None:
    return float(text.replace(",", ".")) if text else None


class Inputs(Part):
    """`analysed` is called when a run that was started here has ended well, and `wanted` when a scan is loaded."""

    form = "Inputs"

    def __init__(
        self, parent: Any, status: Status, setup: Setup, analysed: Callable[[Any], None], wanted: Callable[[], None]
    ) -> None:
        super().__init__(parent)
        ui, self.status, self.setup, self.analysed = self.ui, status, setup, analysed
        # Whether the lists show the case, so that a change in one is the reader's choice.
        self._in_step = False
        self._in_module = False
        self._derived: list[str] = []
        self._watcher = VolumeWatcher(self.session, setup, wanted, self._follow_lists)
        self._listed: object = None
        self.roles: dict[str, Any] = {}
        self.selectors = {name: getattr(ui, f"{name}Selector") for name in SEQUENCES}
        for name, selector in self.selectors.items():
            selector.setMRMLScene(slicer.mrmlScene)
            self.on(selector, NODE_CHANGED, functools.partial(self._chosen, name))
        ui.segmentationSelector.setMRMLScene(slicer.mrmlScene)
        for box in slicer.util.findChildren(self.widget, className="ctkComboBox"):
            box.scrollWheelEffect = ctk.ctkComboBox.NeverScroll  # Scrolling the tab must not change a scan.
        set_font(ui.reasonLabel, scale=SMALL)
        self.on(ui.segmentationSelector, NODE_CHANGED, functools.partial(self._chosen, None))
        ui.ageEdit.setValidator(qt.QRegExpValidator(qt.QRegExp(r"([0-9]{1,3}([.,][0-9]*)?)?"), ui.ageEdit))
        self.on(ui.ageEdit, "textEdited(QString)", lambda text: self.case.set_facts(age=_years(text)))
        self.on(ui.treatedCheck, "clicked(bool)", lambda on: self.case.set_facts(treated=on))
        self.on(ui.folderButton, "clicked()", self._ask_folder)
        self.on(ui.maskButton, "clicked()", self._ask_mask)
        self.on(ui.newCaseButton, "clicked()", self._new_case)
        self.on(ui.demoButton, "clicked()", self._load_demo)
        self.on(ui.segmentButton, "clicked()", self._segment)
        self.on(ui.predictButton, "clicked()", self._predict)
        scene = slicer.mrmlScene
        # The next scene gives the same ids to other volumes.
        self.observe(scene, scene.StartCloseEvent, lambda *event: self._hide([]))
        self.observe(scene, scene.NodeAddedEvent, self._watcher.node_added)
        self.observe(scene, scene.StartImportEvent, self._shifting)
        self.observe(scene, scene.NodeAboutToBeRemovedEvent, self._shifting, BEFORE_THE_LISTS)

    def _shifting(self, *event: Any) -> None:
        """The lists are about to move by themselves, perhaps to another patient's node."""
        self._in_step = False
        self.session.look_again()

    def leave(self) -> None:
        self._in_step = self._in_module = False

    def enter(self) -> None:
        self._in_module = True
        self._watcher.assign()

    def _follow_lists(self) -> None:
        """In another module, the views are that module's."""
        if self._in_module:
            views.show_case(self.session)

    def _chosen(self, sequence: str | None, node: Any) -> None:
        if not self._in_step or slicer.mrmlScene.IsBatchProcessing():
            return
        if sequence:
            self.case.set_volume(sequence, node)
            self._follow_lists()
        else:
            self._choose_segmentation(node)
        self.session.check()

    def _choose_segmentation(self, node: Any) -> None:
        set_visible(self.case.segmentation, False)
        set_visible(node, True)
        self.case.segmentation = node

    def _new_case(self) -> None:
        self.case.start(self.case.recognised())
        self.session.fail(None)
        views.show_case(self.session)

    def _ask_folder(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, _("Study folder"), slicer.app.defaultScenePath):
            self.open_folder(Path(folder))

    def open_folder(self, folder: Path) -> None:
        def opened(ambiguous: list[str]) -> str:
            views.show_case(self.session)
            if not ambiguous:
                return _("Confirm the sequences, then press Segment and predict.")
            text = _("It is not certain which scan is the {sequences}. The candidates are loaded: choose in the lists.")
            return text.format(sequences=", ".join(SEQUENCE_TITLES[name] for name in ambiguous))

        self.status.run(lambda: tasks.open_study(self.session, folder), opened)

    def _ask_mask(self) -> None:
        kinds = _("Masks") + " (*.nii *.nii.gz *.nrrd *.nhdr *.mha *.mhd)"
        if not (path := qt.QFileDialog.getOpenFileName(self.widget, _("Mask"), slicer.app.defaultScenePath, kinds)):
            return
        self.open_mask(Path(path))

    def open_mask(self, path: Path, labels: str | None = None) -> None:
        def opened(node: Any) -> str:
            self._choose_segmentation(node)
            self.session.check()  # Now, since a later change of state would clear the message.
            return _("Press Predict from segmentation to use this mask.")

        def failed(error: Exception) -> None:
            if labels is None and isinstance(error, GliomaError) and error.code == LABELS_NEEDED:
                self.session.scheduler.call("ask for labels", lambda: self._ask_labels(path))

        self.status.run(lambda: tasks.import_mask(self.session, path, labels), opened, failed)

    def _ask_labels(self, path: Path) -> None:
        text = _("{name}: non-enhancing core {0}, oedema {1}, enhancing {2}")
        choices = {
            text.format(*values, name=name) if values else _("Any value is tumour"): name
            for name, values in LABEL_CONVENTIONS.items()
        }
        dialog = qt.QInputDialog(self.widget)
        dialog.windowTitle = _("Mask")
        dialog.setLabelText(_("What do the mask's values mean?"))
        dialog.setComboBoxItems(list(choices))
        if dialog.exec_():
            self.open_mask(path, choices[dialog.textValue()])
        dialog.deleteLater()

    def _load_demo(self) -> None:
        self.status.run(lambda: tasks.load_demo(self.session), lambda volumes: views.show_case(self.session))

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
        ui, volumes, facts = self.ui, self.case.sequences, self.case.facts
        self._in_step = False
        try:
            kinds = ("vtkMRMLScalarVolumeNode", "vtkMRMLSegmentationNode")
            in_scene = [node for kind in kinds for node in nodes_of(slicer.mrmlScene, kind)]
            self._hide([node.GetID() for node in in_scene if node.GetAttribute(DERIVED)])
            for name, selector in self.selectors.items():
                selector.setCurrentNode(volumes.get(name))
            ui.segmentationSelector.setCurrentNode(self.case.segmentation)
        finally:
            self._in_step = True
        if _years(ui.ageEdit.text) != facts.age:
            ui.ageEdit.text = "" if facts.age is None else f"{facts.age:g}"
        ui.treatedCheck.checked = facts.treated
        others = ", ".join(node.GetName() for name, node in volumes.items() if name not in SEQUENCES)
        show_text(ui.othersLabel, others and _("Further images: {names}").format(names=others))
        self._update_roles()
        self._update_buttons()

    def _hide(self, derived: list[str]) -> None:
        """Keep overlays, the anatomy and the like out of the lists."""
        if derived != self._derived:
            self._derived = derived
            for selector in (*self.selectors.values(), self.ui.segmentationSelector):
                selector.sortFilterProxyModel().hiddenNodeIDs = derived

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
        box.addItem(_("As its name says, or left out"), "")
        for kind, part in SEGMENT_KINDS.items():
            box.addItem(part.title, kind)

        def chosen(index: int) -> None:
            segment = node.GetSegmentation().GetSegment(segment_id)
            segments.set_compartment(segment, box.itemData(index) or None)

        box.connect("activated(int)", chosen)
        return box

    def _update_buttons(self) -> None:
        ui, lack = self.ui, self.setup.lack
        try:
            self.case.require_volumes()
            reason = lack
        except GliomaError as error:
            reason = lack or str(error)
        self.widget.enabled = not self.session.job
        for button in (ui.demoButton, ui.folderButton, ui.maskButton):
            enable(button, lack)
        enable(ui.segmentButton, reason)
        enable(ui.predictButton, reason or (None if self.case.segmentation else _("Choose a segmentation first.")))
        show_text(ui.reasonLabel, reason)


class Refusal(Part):
    """The ways on from a refusal that the reader may overrule. They lie in the header, beneath its message."""

    form = "Refusal"

    def __init__(self, parent: Any, status: Status, analysed: Callable[[Any], None]) -> None:
        super().__init__(parent)
        self.status, self.analysed = status, analysed
        self.on(self.ui.reorderButton, "clicked()", self._reorder)
        self.on(self.ui.trustButton, "clicked()", self._trust)

    def _likely_order(self) -> dict[str, str]:
        refusal = self.session.refusal
        return refusal.order if isinstance(refusal, SequenceOrderError) else {}

    def _reorder(self) -> None:
        self.case.reorder(self._likely_order())
        self.status.run(self.session.run_again, self.analysed)

    def _trust(self) -> None:
        if refusal := self.session.refusal:
            self.case.set_options(**{"trust_order" if refusal.code == SEQUENCE_ORDER else "trust_match": True})
            self.status.run(self.session.run_again, self.analysed)

    def update(self) -> None:
        self.widget.visible = self.session.refusal is not None
        self.ui.reorderButton.visible = bool(self._likely_order())
