"""Correcting the segmentation: Slicer's Segment Editor, which the click tool and the brush work through."""

from typing import Any

import slicer
import vtk
from slicer.i18n import tr as _

from gliomakit.core.messages import Hold
from gliomakit.core.names import REGION_TITLES
from gliomakit.panels import views
from gliomakit.panels.parts import SMALL, Part, enable, keep_lines, set_font
from gliomakit.scene import automatic, marks
from gliomakit.scene.case import MODULE
from gliomakit.scene.session import State
from gliomakit.scene.volumes import in_display_order

EFFECTS = ["Paint", "Draw", "Erase", "Level tracing", "Threshold", "Scissors", "Islands", "Smoothing", "Margin"]
UNDO_STEPS = 20


class Editor(Part):
    """`widget` is the Segment Editor's. It is folded away, since its options change size with each tool."""

    form = "Correct"

    def __init__(self, parent: Any) -> None:
        from qSlicerSegmentationsModuleWidgetsPythonQt import qMRMLSegmentEditorWidget

        super().__init__(parent)
        ui = self.ui
        self.widget = widget = qMRMLSegmentEditorWidget()
        widget.segmentationNodeSelectorVisible = widget.switchToSegmentationsButtonVisible = False
        widget.specifyGeometryButtonVisible = widget.unorderedEffectsVisible = widget.show3DButtonVisible = False
        widget.autoShowSourceVolumeNode = False  # Each view keeps its own sequence.
        widget.maximumNumberOfUndoStates = UNDO_STEPS
        widget.setEffectNameOrder(EFFECTS)
        # Its own node, so that the Segment Editor module keeps its own choices.
        node = slicer.vtkMRMLSegmentEditorNode()
        node.SetSingletonTag(MODULE)
        node.SetSaveWithScene(False)  # Or a scene would reopen with its brush ready to paint.
        node = slicer.mrmlScene.GetSingletonNode(node) or slicer.mrmlScene.AddNode(node)
        widget.setMRMLSegmentEditorNode(node)
        widget.setMRMLScene(slicer.mrmlScene)
        ui.editorSlot.layout().addWidget(widget)
        set_font(ui.changesLabel, scale=SMALL)
        keep_lines(ui.changesLabel, 2)
        self.fold(ui.moreButton, ui.editorSlot)
        self.on(ui.uncertainButton, "clicked()", self._next_uncertain)
        self.on(ui.restoreButton, "clicked()", lambda: self.attempt(self.session.restore))
        self._armed = False
        self.observe(slicer.mrmlScene, slicer.mrmlScene.StartCloseEvent, self._release)
        self.observe(node, vtk.vtkCommand.ModifiedEvent, self._effect_changed)

    def _effect_changed(self, node: Any, event: str) -> None:
        """Taking up a brush gives a new worker the time to get ready."""
        armed, self._armed = self._armed, bool(node.GetActiveEffectName())
        if self._armed and not armed and self.session.state is State.CURRENT and self.session.worker.running:
            self.session.ask(Hold(self.session.case_state()))

    def _next_uncertain(self) -> None:
        if point := automatic.next_uncertain(self.case):
            views.jump_to_slice(point)
            marks.show_ring(self.case, point)

    def come_into_sight(self) -> None:
        self.widget.installKeyboardShortcuts()
        self.widget.setupViewObservations()

    def go_out_of_sight(self) -> None:
        """A brush that cannot be seen must not paint."""
        self.widget.setActiveEffect(None)
        self.widget.uninstallKeyboardShortcuts()
        self.widget.removeViewObservations()
        marks.show_ring(self.case, None)

    def _release(self, *event: Any) -> None:
        """While the scene closes, the editor keeps its brush, and crashes if it still hears from the views."""
        self.widget.setActiveEffect(None)
        self.widget.setSegmentationNode(None)
        self.widget.removeViewObservations()

    def update(self) -> None:
        widget, node, volumes = self.widget, self.case.segmentation, in_display_order(self.case.sequences)
        widget.enabled = node is not None
        self._update_automatic()
        if widget.segmentationNode() is not node:
            widget.setActiveEffect(None)
            if widget.segmentationNode() and not node:  # Else it logs errors when the last scan is deleted.
                widget.setSourceVolumeNode(None)
            widget.setSegmentationNode(node)
            marks.show_ring(self.case, None)
        elif widget.sourceVolumeNode():
            return
        if node and volumes:
            widget.setSourceVolumeNode(volumes[0])

    def _update_automatic(self) -> None:
        ui, session, record = self.ui, self.session, self.case.record
        kept = automatic.kept(self.case) if session.state is not State.NO_RESULT else None
        changes = record.changes if record and kept else None
        edited = bool(kept and session.shown and session.shown.provenance["mask"] != "automatic")
        count, visited = (len(kept.uncertain), kept.visited) if kept else (0, 0)
        lack = None if kept else _("There is no automatic mask of these scans.")
        ui.uncertainButton.text = _("Next uncertain region") + (f" ({visited}/{count})" if count else "")
        enable(ui.uncertainButton, lack or (None if count else _("The mask is uncertain only at its outline.")))
        unedited = _("The automatic mask, unedited.")
        enable(ui.restoreButton, lack or (self.busy if edited or session.state is not State.CURRENT else unedited))
        parts = [
            f"{REGION_TITLES[region].lower()} {_dice(change['dice'])} ({change['change_ml']:+.1f} mL)"
            for region, change in (changes or {}).items()
        ]
        text = _("Dice against the automatic mask: {regions}.").format(regions=", ".join(parts))
        ui.changesLabel.text = lack or (text if edited else unedited)
        ui.changesLabel.enabled = session.state is State.CURRENT


def _dice(value: float) -> str:
    """An edit is never rounded away."""
    return f"{min(value, 0.999) if value < 1 else 1:.3f}"
