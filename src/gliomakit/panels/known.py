"""Entering what is known of a patient: pathology, performance status and the extent of resection."""

from collections.abc import Sequence
from typing import Any

import ctk
import qt
from slicer.i18n import tr as _

from gliomakit.core.names import CLINICAL, MARKERS, RESECTIONS
from gliomakit.panels.parts import SMALL, Part, label

# The grade is entered as such, and settles the marker `grade4`.
FACTS = [*(name for name in MARKERS if name != "grade4"), *CLINICAL]
COLUMNS = 4


def _choices(name: str) -> dict[str, str]:
    """The words for each value."""
    if name in MARKERS:
        return {call: call for call in (MARKERS[name].altered, MARKERS[name].unaltered)}
    if name == "resection":
        return {extent: words.removesuffix(" resection") for extent, words in RESECTIONS.items()}
    return {choice: choice for choice in CLINICAL[name].choices} | ({"2-3": _("2 or 3")} if name == "grade" else {})


def _title(name: str) -> str:
    short = {"grade": _("Grade"), "kps": _("Performance (KPS)"), "resection": _("Resection")}
    return short.get(name) or MARKERS[name].title


def _spellings(name: str) -> tuple[str, ...]:
    """The keys under which the console, a cohort or an earlier release may have stored it."""
    return (name, *MARKERS[name].aliases) if name in MARKERS else (name, "grade4") if name == "grade" else (name,)


class Known(Part):
    """A list for each of the `main` facts. The others unfold beneath them."""

    form = "Known"

    def __init__(self, parent: Any, main: Sequence[str]) -> None:
        super().__init__(parent)
        ui, self.further = self.ui, [name for name in FACTS if name not in main]
        self.boxes = {name: self._add(ui.mainBox, name, place) for place, name in enumerate(main)}
        self.boxes |= {name: self._add(ui.furtherBox, name, place) for place, name in enumerate(self.further)}
        self.moreButton = qt.QToolButton()
        self.moreButton.checkable = self.moreButton.autoRaise = True
        self.moreButton.toolButtonStyle = qt.Qt.ToolButtonTextBesideIcon
        ui.mainBox.layout().addWidget(self.moreButton, 1, COLUMNS)
        self.fold(self.moreButton, ui.furtherBox)

    def _add(self, holder: Any, name: str, place: int) -> Any:
        box, (row, column) = ctk.ctkComboBox(), divmod(place, COLUMNS)
        box.scrollWheelEffect = ctk.ctkComboBox.NeverScroll  # Scrolling the tab must not enter a result.
        box.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        box.toolTip = _("What you enter replaces its prediction, and updates the others.")
        for value, words in ({"": _("Not entered")} | _choices(name)).items():
            box.addItem(words, value)
        holder.layout().addWidget(label(_title(name), scale=SMALL), 2 * row, column)
        holder.layout().addWidget(box, 2 * row + 1, column)
        holder.layout().setColumnStretch(column, 1)
        self.on(box, "activated(int)", lambda index: self._enter(name, box.itemData(index)))
        return box

    def _enter(self, name: str, value: str) -> None:
        others = {key: said for key, said in self.case.facts.known.items() if key.lower() not in _spellings(name)}
        self.case.set_facts(known=others | ({name: value} if value else {}))

    def update(self) -> None:
        known = {key.lower(): said for key, said in self.case.facts.known.items()}
        for name, box in self.boxes.items():
            key = next((key for key in _spellings(name) if key in known), "")
            said = known.get(key, "")
            value = MARKERS[name if name in MARKERS else key].call(said) if isinstance(said, bool) else str(said)
            value = value.removeprefix("grade ")
            if box.findData(value) < 0:  # The console takes other spellings too.
                box.addItem(value, value)
            box.currentIndex = box.findData(value)
        count = sum(self.boxes[name].currentIndex > 0 for name in self.further)
        self.moreButton.text = _("More") + (f" ({count})" if count else "")
