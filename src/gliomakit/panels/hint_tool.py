"""The click tool: one click in a slice view says "this is tumour" or "this is not"."""

from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from gliomakit.core.hints import Hint
from gliomakit.core.messages import ReadyForClicks
from gliomakit.panels.brush import Brush
from gliomakit.panels.parts import SMALL, Part, enable, set_font
from gliomakit.scene import hints
from gliomakit.scene.session import State

# A press that travels further than this, in pixels, is a drag.
_STILL = 4


class HintTool(Part):
    """It stands above the `brush`, whose Undo takes a click back. Taking up any of the editor's tools puts it down."""

    form = "HintTool"

    def __init__(self, parent: Any, brush: Brush) -> None:
        super().__init__(parent)
        parent.layout().insertWidget(0, self.widget)
        self.brush, self.editor = brush, brush.editor
        # What a click says, or None while the tool is put down.
        self.tumour: bool | None = None
        self._watched: list[tuple[Any, int]] = []
        self._pressed_at = (0, 0)
        # What the last click did, and whether that was a change, which Undo or Restore may since have taken back.
        self._outcome, self._has_changed = "", False
        set_font(self.ui.hintLabel, scale=SMALL)
        self.on(self.ui.tumourButton, "clicked(bool)", lambda down: self.take_up(True if down else None))
        self.on(self.ui.notTumourButton, "clicked(bool)", lambda down: self.take_up(False if down else None))
        self.on(slicer.app.layoutManager(), "layoutChanged(int)", lambda layout: self._watch_views())
        self.observe(brush.choices, vtk.vtkCommand.ModifiedEvent, self._effect_changed)

    def take_up(self, tumour: bool | None) -> None:
        if tumour is not None:
            self.editor.setActiveEffect(None)
            if self.tumour is None:
                self.attempt(lambda: self.session.ask(ReadyForClicks(self.session.case_state())))
        self.tumour, self._outcome = tumour, ""
        self._watch_views()
        self.update()

    def _effect_changed(self, node: Any, event: str) -> None:
        if self.tumour is not None and node.GetActiveEffectName():
            self.take_up(None)

    def _watch_views(self) -> None:
        while self._watched:
            view, tag = self._watched.pop()
            view.interactor().RemoveObserver(tag)
            view.unsetViewCursor()
        layouts = slicer.app.layoutManager()
        for name in layouts.sliceViewNames() if self.tumour is not None else ():
            view = layouts.sliceWidget(name).sliceView()
            view.setViewCursor(qt.QCursor(qt.Qt.CrossCursor))
            for event in ("LeftButtonPressEvent", "LeftButtonReleaseEvent"):
                tag = view.interactor().AddObserver(event, lambda caller, kind, view=view: self._mouse(view, kind), 1.0)
                self._watched.append((view, tag))

    def _mouse(self, view: Any, event: str) -> None:
        interactor = view.interactor()
        x, y = interactor.GetEventPosition()
        if event == "LeftButtonPressEvent":
            self._pressed_at = (x, y)
            return
        is_drag = max(abs(x - self._pressed_at[0]), abs(y - self._pressed_at[1])) > _STILL
        mouse = slicer.app.applicationLogic().GetInteractionNode()
        # Placing a markup, or setting the window and level, uses the same button.
        is_taken = mouse.GetCurrentInteractionMode() != mouse.ViewTransform or interactor.GetShiftKey()
        if self.tumour is None or is_drag or is_taken or self.session.job:
            return
        point = view.mrmlSliceNode().GetXYToRAS().MultiplyPoint((x, y, 0, 1))[:3]
        self.attempt(lambda: self.click(Hint(point, bool(self.tumour))))

    def click(self, hint: Hint) -> None:
        def redrawn(change_ml: float) -> None:
            self._has_changed = bool(change_ml)
            if change_ml:
                self.brush.forget_strokes()
                text = _("Added {ml:.1f} mL.") if hint.tumour else _("Removed {ml:.1f} mL.")
                self._outcome = text.format(ml=abs(change_ml)) + " " + _("Undo takes it back.")
            else:
                self._outcome = (
                    _("That point is in the mask already.") if hint.tumour else _("That point is not in the mask.")
                )

        self._outcome = ""
        hints.redraw(self.session, hint, before_change=self.editor.saveStateForUndo, then=redrawn)

    def update(self) -> None:
        ui, is_ready = self.ui, self.session.state is not State.NO_RESULT
        if self.tumour is not None and not is_ready:
            self.take_up(None)
        outcome = "" if self._has_changed and not self.brush.last_edit_stands else self._outcome
        if not is_ready:
            text = _("A click corrects the mask of a result. Segment or predict first.")
        elif self.tumour is None:
            text = _("One click redraws its neighbourhood in 3D.")
        elif self.tumour:
            text = outcome or _("Click in the middle of what the mask has missed.")
        else:
            text = outcome or _("Click in the middle of what does not belong.")
        ui.hintLabel.text = text
        for button in (ui.tumourButton, ui.notTumourButton):
            enable(button, None if is_ready else text, text)
        ui.tumourButton.checked, ui.notTumourButton.checked = self.tumour is True, self.tumour is False

    def go_out_of_sight(self) -> None:
        """A tool that cannot be seen must not change the mask."""
        self.take_up(None)
