"""Fields for pathology results."""

from dataclasses import replace
from typing import Any

import qt
from slicer.i18n import tr as _

from gliomakit.core.names import MARKERS
from gliomakit.panels.parts import Part


class Known(Part):
    form = "Known"

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self.boxes = {name: self._add_marker(name) for name in MARKERS}
        self.fold(self.ui.knownButton, self.ui.knownBox)

    def _add_marker(self, name: str) -> Any:
        marker, box = MARKERS[name], qt.QComboBox()
        box.addItems([_("Unknown"), marker.altered, marker.unaltered])
        self.ui.knownBox.layout().addRow(f"{marker.title}:", box)

        def chosen(index: int) -> None:
            known = {other: call for other, call in self.case.facts.known.items() if other != name}
            self.case.facts = replace(self.case.facts, known=known | ({name: box.itemText(index)} if index else {}))

        self.on(box, "activated(int)", chosen)
        return box

    def update(self) -> None:
        known = self.case.facts.known
        for name, box in self.boxes.items():
            call = known.get(name, _("Unknown"))
            box.currentIndex = box.findText(MARKERS[name].call(call) if isinstance(call, bool) else call)
        self.ui.knownButton.text = _("Known pathology") + (f" ({len(known)})" if known else "")
