"""The nomogram, with the patient marked on it."""

from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from gliomakit.core.nomogram import NO_NOMOGRAM, nomogram_rows, nomogram_svg
from gliomakit.core.results import NomogramResult, Result
from gliomakit.panels.parts import SMALL, Numbers, fill_form, set_font, show_text
from gliomakit.scene.session import State

ENLARGED_PIXELS = 1100


def endpoint_titles() -> dict[str, str]:
    return {"os": _("Overall survival"), "pfs": _("Progression-free survival")}


def picture(svg: str, width: int, ratio: float) -> Any:
    """Drawn anew at each size, so that its text stays sharp."""
    buffer = qt.QBuffer()
    buffer.setData(qt.QByteArray(svg.encode()))
    reader = qt.QImageReader(buffer, qt.QByteArray(b"svg"))
    size, pixels = reader.size(), round(width * ratio)
    reader.setScaledSize(qt.QSize(pixels, round(pixels * size.height() / size.width())))
    reader.setBackgroundColor(qt.QColor("white"))
    pixmap = qt.QPixmap.fromImage(reader.read())
    pixmap.setDevicePixelRatio(ratio)
    return pixmap


class Nomogram(Numbers):
    form = "Nomogram"

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        ui = self.ui
        self._nomogram: NomogramResult | None = None
        self._drawn: tuple[str, int] | None = None
        self.window: Any = None
        set_font(ui.nomogramNoteLabel, scale=SMALL)
        # The picture follows the panel's width, and must not hold the panel at its own.
        ui.pictureLabel.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        self.on_resize(ui.pictureLabel, self._draw)
        for endpoint, title in endpoint_titles().items():
            ui.endpointBox.addItem(title, endpoint)
        self.on(ui.endpointBox, "activated(int)", self._choose)
        self.on(ui.enlargeButton, "clicked()", self._enlarge)

    def _choose(self, index: int) -> None:
        self.case.node.SetParameter("NomogramEndpoint", self.ui.endpointBox.itemData(index))
        self._draw()

    def update(self) -> None:
        if self.window and (self.session.state is not State.CURRENT or self.session.shown != self.filled):
            self.window.close()
        super().update()

    def fill(self, result: Result) -> None:
        ui, nomogram = self.ui, result.nomogram
        self._nomogram = nomogram
        ui.nomogramRow.visible = ui.pictureLabel.visible = nomogram is not None
        fill_form(ui.points, nomogram_rows(nomogram))
        show_text(ui.nomogramNoteLabel, nomogram["note"] if nomogram else NO_NOMOGRAM)
        self._draw()

    def grey(self, visible: bool, current: bool) -> None:
        self.widget.visible, self.widget.enabled = visible, current

    def _svg(self) -> str:
        assert self._nomogram
        box, offered = self.ui.endpointBox, list(self._nomogram["endpoints"])
        chosen = self.case.node.GetParameter("NomogramEndpoint")
        box.currentIndex, box.enabled = box.findData(chosen if chosen in offered else offered[0]), len(offered) > 1
        return nomogram_svg(self._nomogram, box.currentData)

    def _draw(self) -> None:
        shown = self.ui.pictureLabel
        if self._nomogram and (wanted := (self._svg(), shown.width)) != self._drawn:
            self._drawn = wanted
            shown.setPixmap(picture(*wanted, shown.devicePixelRatioF()))

    def _enlarge(self) -> None:
        """A still picture, which is closed as soon as it is out of date."""
        if not self.window:
            self.window = qt.QLabel(slicer.util.mainWindow())
            self.window.setWindowFlags(qt.Qt.Tool)
            self.window.windowTitle = _("Nomogram")
        self.window.setPixmap(picture(self._svg(), ENLARGED_PIXELS, self.window.devicePixelRatioF()))
        self.window.adjustSize()
        self.window.show()

    def cleanup(self) -> None:
        super().cleanup()
        if self.window:
            self.window.deleteLater()
