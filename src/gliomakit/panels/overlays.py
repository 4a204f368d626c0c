"""What a result draws over the slices: an overlay beside the number that it explains, and the answer in words."""

import textwrap
from typing import Any

import numpy as np
import qt
import vtk
from slicer.i18n import tr as _

from gliomakit.core import summary
from gliomakit.core.model_results import OVERLAY_NOTE, OverlayInfo, overlays_of
from gliomakit.panels import views
from gliomakit.panels.parts import SMALL, Part, enable, set_font
from gliomakit.scene import overlay_colours
from gliomakit.scene.derived import OVERLAY
from gliomakit.scene.scheduler import one_step
from gliomakit.scene.session import Session, State
from gliomakit.scene.volumes import peak

LEGEND_SIZE, TEXT_SIZE = (110, 12), 14
# The text in a view is wrapped to the view's width, at this many pixels a letter.
LETTER_WIDTH, FEWEST_LETTERS = 8, 36


def _explained(session: Session) -> dict[str, OverlayInfo]:
    """The result's overlays that are in the scene, by name."""
    nodes = session.case.derived.of(OVERLAY)
    return {one.key: one for one in (overlays_of(session.shown) if session.shown else ()) if one.key in nodes}


class Overlays(Part):
    """Offers the overlay of the DPS, or else those of the markers.

    One is drawn only while its legend is in sight, and its number is current.
    """

    form = "Overlays"

    def __init__(self, parent: Any, *, of_score: bool = False) -> None:
        super().__init__(parent)
        ui, self.of_score = self.ui, of_score
        self._offered: dict[str, str] | None = None
        self.drawn: OverlayInfo | None = None
        self.on(ui.overlayBox, "activated(int)", lambda index: self.choose(ui.overlayBox.itemData(index)))
        self.on(ui.opacitySlider, "valueChanged(int)", lambda value: self.case.set_view(opacity=value / 100))
        ui.overlayBox.toolTip = f"<p>{OVERLAY_NOTE}</p>"
        for end in (ui.negativeLabel, ui.positiveLabel):
            set_font(end, scale=SMALL)

    def choose(self, name: str) -> None:
        self.case.set_view(overlay=name, blend=0.0)
        if node := self.case.derived.get(OVERLAY, name):
            views.jump_to_slice(peak(node).tolist())

    def update(self) -> None:
        if not self.in_sight:
            return
        ui, view, current = self.ui, self.case.view, self.session.state is State.CURRENT
        found = {key: one for key, one in _explained(self.session).items() if (one.output == "dps") == self.of_score}
        offered = {"": _("None")} | {key: one.title for key, one in found.items()}
        if offered != self._offered:
            self._offered = offered
            ui.overlayBox.clear()
            for name, title in offered.items():
                ui.overlayBox.addItem(title, name)
        chosen = self.drawn = found.get(view.overlay)
        ui.overlayBox.currentIndex = max(ui.overlayBox.findData(view.overlay), 0)
        self.widget.visible, ui.legendBox.visible, self.widget.enabled = bool(found), bool(chosen), current
        ui.opacitySlider.value = round(100 * view.opacity)
        enable(ui.opacitySlider, None if chosen else _("Choose an overlay first."))
        if chosen:
            self._show_legend(chosen)
        node = self.case.derived.get(OVERLAY, view.overlay) if chosen and current else None
        # One that no longer holds goes at once. A new one can wait until the numbers have been drawn.
        views.hide_overlays(self.case, but=node)
        if node and chosen:
            self.session.schedule("overlay", one_step(lambda: self._draw(node, chosen)))
        else:
            self.session.scheduler.drop("overlay")

    def _draw(self, node: Any, overlay: OverlayInfo) -> None:
        overlay_colours.apply(self.case, node, overlay)
        views.show_overlay(self.case, node, self.case.view.opacity)

    def _show_legend(self, overlay: OverlayInfo) -> None:
        ui, (width, height) = self.ui, LEGEND_SIZE
        ui.negativeLabel.text = _("For {state}").format(state=overlay.negative)
        ui.positiveLabel.text = _("For {state}").format(state=overlay.positive)
        ui.legendBox.toolTip = _("Where the evidence lies: {shares}.").format(shares=overlay.shares)
        picture = qt.QPixmap(width, height)
        picture.fill(qt.QColor("gray"))  # The scan, which shows through where there is no evidence.
        painter = qt.QPainter(picture)
        for x, value in enumerate(np.linspace(-1, 1, width)):
            painter.fillRect(x, 0, 1, height, qt.QColor.fromRgbF(*overlay_colours.colour_at(overlay, float(value))))
        painter.end()
        ui.legend.setPixmap(picture)

    def go_out_of_sight(self) -> None:
        self.session.scheduler.drop("overlay")
        views.hide_overlays(self.case)


class Annotation(Part):
    """The answer in the first slice view, and there too the number that is explained by any of the `overlays`."""

    form = "Annotation"

    def __init__(self, parent: Any, overlays: list[Overlays]) -> None:
        super().__init__(parent)
        self.overlays = overlays
        self.on(self.ui.annotateCheck, "clicked(bool)", lambda on: self.case.set_view(annotate=on))
        # Not the corner annotation, which Data Probe rewrites.
        self.actor = vtk.vtkTextActor()
        self.actor.SetInput("")
        self.actor.GetPositionCoordinate().SetCoordinateSystemToNormalizedViewport()
        self.actor.SetPosition(0.01, 0.99)
        text = self.actor.GetTextProperty()
        text.SetFontSize(TEXT_SIZE)
        text.SetVerticalJustificationToTop()
        text.SetBackgroundOpacity(0.6)

    def update(self) -> None:
        result, view, lines = self.session.shown, self.case.view, []
        self.ui.annotateCheck.checked = view.annotate
        if result and views.first_is_foreign(self.case):
            lines = [_("This scan is not part of the case in the panel.")]
        elif result and self.session.state is not State.CURRENT:
            lines = [_("Out of date")] if view.annotate else []
        elif result:
            if view.annotate and (answer := summary.answer(result)):
                lines = [answer.headline, answer.basis if answer.entered else _("Predicted. For research only.")]
            drawn = (part.drawn for part in self.overlays if part.in_sight)
            lines += [_("Overlay: {number}").format(number=overlay.title) for overlay in drawn if overlay]
        view_width = first.width if (first := views.first_view()) else 0
        letters = max(round(view_width / LETTER_WIDTH), FEWEST_LETTERS)
        self._write("\n".join(textwrap.fill(line, letters) for line in lines))

    def leave(self) -> None:
        self._write("")

    def _write(self, text: str) -> None:
        if text != self.actor.GetInput() and (view := views.first_view()):
            renderer = view.renderWindow().GetRenderers().GetFirstRenderer()
            self.actor.SetInput(text)
            (renderer.AddViewProp if text else renderer.RemoveViewProp)(self.actor)
            view.scheduleRender()
