"""Slicer's Segment Editor, on the case's segmentation."""

from typing import Any

import slicer

from gliomakit.panels import application
from gliomakit.scene.case import MODULE
from gliomakit.scene.volumes import in_display_order

EFFECTS = ["Paint", "Draw", "Erase", "Level tracing", "Threshold", "Scissors", "Islands", "Smoothing", "Margin"]
UNDO_STEPS = 20


class Editor:
    def __init__(self, section: Any) -> None:
        from qSlicerSegmentationsModuleWidgetsPythonQt import qMRMLSegmentEditorWidget

        self.section, self.case = section, application.session().case
        self.widget = widget = qMRMLSegmentEditorWidget()
        widget.segmentationNodeSelectorVisible = widget.switchToSegmentationsButtonVisible = False
        widget.specifyGeometryButtonVisible = widget.unorderedEffectsVisible = False
        widget.autoShowSourceVolumeNode = False  # Each view keeps its own sequence.
        widget.maximumNumberOfUndoStates = UNDO_STEPS
        widget.setEffectNameOrder(EFFECTS)
        # Its own node, so that the Segment Editor module keeps its own choices.
        node = slicer.vtkMRMLSegmentEditorNode()
        node.SetSingletonTag(MODULE)
        widget.setMRMLSegmentEditorNode(slicer.mrmlScene.GetSingletonNode(node) or slicer.mrmlScene.AddNode(node))
        widget.setMRMLScene(slicer.mrmlScene)
        section.layout().setContentsMargins(0, 0, 0, 0)  # The editor has its own, and is wide.
        section.layout().addWidget(widget)
        section.connect("contentsCollapsed(bool)", self._folded)
        self._closing = slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, self._release)

    def _folded(self, collapsed: bool) -> None:
        # A brush that cannot be seen must not paint.
        if collapsed:
            self.leave()
        else:
            self.enter()

    def enter(self) -> None:
        if not self.section.collapsed:
            self.widget.installKeyboardShortcuts()
            self.widget.setupViewObservations()

    def leave(self) -> None:
        self.widget.setActiveEffect(None)
        self.widget.uninstallKeyboardShortcuts()
        self.widget.removeViewObservations()

    def _release(self, *event: Any) -> None:
        self.widget.setActiveEffect(None)
        self.widget.setSegmentationNode(None)

    def update(self) -> None:
        widget, node, volumes = self.widget, self.case.segmentation, in_display_order(self.case.volumes)
        self.section.enabled = node is not None
        if widget.segmentationNode() is not node:
            widget.setActiveEffect(None)
            widget.setSegmentationNode(node)
        elif widget.sourceVolumeNode():
            return
        if node and volumes:
            widget.setSourceVolumeNode(volumes[0])

    def cleanup(self) -> None:
        self.leave()
        self.section.disconnect("contentsCollapsed(bool)", self._folded)
        slicer.mrmlScene.RemoveObserver(self._closing)
