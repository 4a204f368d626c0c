"""The brush, with Grow from seeds, Fill between slices and Undo, in controls that keep their size."""

from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from gliomakit.core.errors import GliomaError
from gliomakit.panels.parts import ICON_SIZE, SMALL, Part, enable, set_font, text_width
from gliomakit.scene import segments
from gliomakit.scene.strokes import Strokes

PAINT, ERASE, DIAMETER = "Paint", "Erase", "BrushAbsoluteDiameter"
FIRST_MM = 6
# The sequences that show each compartment, the best first.
SHOWN_BY = {"enhancing": ("t1c", "t1"), "necrotic": ("t1c", "t1"), "core": ("t1c", "t1")}
OTHERS_SHOWN_BY = ("flair", "t2")


class Brush(Part):
    """`editor` is the Segment Editor's widget, whose effects do the painting."""

    form = "Brush"

    def __init__(self, parent: Any, editor: Any) -> None:
        super().__init__(parent)
        ui, self.editor, self.choices = self.ui, editor, editor.mrmlSegmentEditorNode()
        self._effect, self._outcome, self._diameter = "", "", FIRST_MM
        self._listed: list[tuple[str, str, tuple[float, ...]]] = []
        # Since the brush was taken up, or strokes were last completed.
        self._strokes: Strokes | None = None
        # The mask before that completion, with its strokes, to which Undo leads back.
        self._earlier: tuple[str, Strokes] | None = None
        self._history = [slicer.util.findChild(editor, name) for name in ("UndoButton", "RedoButton")]
        set_font(ui.brushLabel, scale=SMALL)
        ui.sizeLabel.setFixedWidth(text_width(ui.sizeLabel, "888 mm"))
        self.on(ui.paintButton, "clicked(bool)", lambda down: editor.setActiveEffectByName(PAINT if down else ""))
        self.on(ui.eraseButton, "clicked(bool)", lambda down: editor.setActiveEffectByName(ERASE if down else ""))
        self.on(ui.segmentBox, "activated(int)", self._choose)
        self.on(ui.sizeSlider, "valueChanged(int)", self._resize)
        self.on(ui.growButton, "clicked()", lambda: self._complete(lambda strokes: strokes.grown(self._scan_for)))
        self.on(ui.fillButton, "clicked()", lambda: self._complete(Strokes.filled))
        self.on(ui.undoButton, "clicked()", lambda: editor.undo())
        self.on(ui.redoButton, "clicked()", lambda: editor.redo())
        self.observe(self.choices, vtk.vtkCommand.ModifiedEvent, self._choices_changed)
        self.observe(self.choices, self.choices.EffectParameterModified, self._choices_changed)

    @property
    def last_edit_stands(self) -> bool:
        """Whether there is an edit to undo, and none to redo."""
        undo, redo = self._history
        return bool(undo.enabled and not redo.enabled)

    def _choose(self, index: int) -> None:
        self.editor.setCurrentSegmentID(self._listed[index][0])
        self.editor.setActiveEffectByName(PAINT)

    def _resize(self, mm: int) -> None:
        if mm != min(self._diameter, self.ui.sizeSlider.maximum):
            self._diameter = mm
            self._set_diameter()
            self.update()

    def _set_diameter(self) -> None:
        """In mm, since Slicer's own is a share of the view, and changes with the zoom."""
        paint, mm = self.editor.effectByName(PAINT), self._diameter
        paint.setCommonParameter("BrushDiameterIsRelative", 0)
        paint.setCommonParameter(DIAMETER, mm)
        self._diameter = mm

    def _choices_changed(self, *event: Any) -> None:
        before, self._effect = self._effect, self.choices.GetActiveEffectName() or ""
        if self._effect == before and before in (PAINT, ERASE):
            self._diameter = max(round(float(self.choices.GetAttribute(DIAMETER) or self._diameter)), 1)
        elif self._effect != before:
            self._take_up()
        self.session.scheduler.call("brush", self.update)

    def _take_up(self) -> None:
        self._outcome = ""
        if self._effect in (PAINT, ERASE):
            self._set_diameter()
        if self._effect == ERASE:
            self.editor.effectByName(ERASE).setParameter("EraseAllSegments", 1)
        elif self._effect == PAINT and (node := self.editor.segmentationNode()):
            self._strokes, self._earlier = Strokes(node), None
            self.session.scheduler.call("import", lambda: import_module("scipy.ndimage"))  # Grow from seeds needs it.
        elif self._effect:
            self.forget_strokes()

    def forget_strokes(self) -> None:
        """What another tool draws is no stroke."""
        self._strokes = self._earlier = None
        self.session.scheduler.call("brush", self.update)

    def _scan_for(self, compartment: str | None) -> Any:
        scans = self.case.sequences
        return next(
            scans[name] for name in (*SHOWN_BY.get(compartment or "", OTHERS_SHOWN_BY), *scans) if name in scans
        )

    def _complete(self, complete: Callable[[Strokes], dict[str, Any]]) -> None:
        self.session.schedule("complete", self._completing_steps(complete))

    def _completing_steps(self, complete: Callable[[Strokes], dict[str, Any]]) -> Iterator[None]:
        if not self._strokes:
            return
        node, paint = self._strokes.node, self.editor.effectByName(PAINT)
        before = segments.read_drawing(node)
        strokes = self._earlier[1] if self._earlier and self._earlier[0] == before.key() else self._strokes
        try:
            with slicer.util.WaitCursor():
                additions = complete(strokes)
        except GliomaError as error:
            self._outcome = str(error)
        else:
            yield
            if self.editor.segmentationNode() is not node:
                return
            self.editor.saveStateForUndo()
            for segment_id, addition in additions.items():
                paint.modifySegmentByLabelmap(node, segment_id, addition, paint.ModificationModeAdd)
            self._earlier, self._strokes = (before.key(), strokes), Strokes(node)
            self._outcome = _("The strokes are completed. Undo takes that back.")
        self.update()

    def update(self) -> None:
        ui, node = self.ui, self.editor.segmentationNode()
        if self._strokes and self._strokes.node is not node:
            self._strokes = self._earlier = None
        self._list_segments(node)
        can_paint = self._listed and self.editor.sourceVolumeNode()
        lack = None if can_paint else _("There is no segmentation to correct yet.")
        for control in (ui.paintButton, ui.eraseButton, ui.segmentBox, ui.sizeSlider):
            enable(control, lack)
        for button in (ui.growButton, ui.fillButton):
            enable(button, lack or (None if self._strokes else _("Paint a few strokes first.")))
        for button, editors in zip((ui.undoButton, ui.redoButton), self._history, strict=True):
            enable(button, None if editors.enabled else _("There is no such step."))
        ui.paintButton.checked, ui.eraseButton.checked = self._effect == PAINT, self._effect == ERASE
        ui.sizeSlider.value, ui.sizeLabel.text = self._diameter, f"{self._diameter} mm"
        advice = _("Paint a stroke in missed tumour and grow it, or paint on a few slices and fill between them.")
        ui.brushLabel.text = lack or self._outcome or advice

    def _list_segments(self, node: Any | None) -> None:
        box, found = self.ui.segmentBox, segments.segments_of(node) if node else {}
        if (listed := [(key, one.GetName(), one.GetColor()) for key, one in found.items()]) != self._listed:
            self._listed = listed
            box.clear()
            for key, name, colour in listed:
                swatch = qt.QPixmap(ICON_SIZE, ICON_SIZE)
                swatch.fill(qt.QColor.fromRgbF(*colour))
                box.addItem(qt.QIcon(swatch), name, key)
        box.currentIndex = box.findData(self.editor.currentSegmentID())
