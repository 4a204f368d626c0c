"""Step 5: a bar for each marker, the WHO tree, and what each model says by itself."""

from collections.abc import Sequence
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from gliomakit.core import model_results, summary
from gliomakit.core.results import MarkerResult, ModelResult, Result
from gliomakit.core.who_tree import Branch, who_branches
from gliomakit.panels.findings import Numbers
from gliomakit.panels.parts import SMALL, Part, fill_form, set_font, show_text

BAR_HEIGHT, TICK = 22, 4


class Bar(qt.QWidget):
    """A probability, with ticks at its thresholds and a whisker for 1 mm less and more of the mask."""

    def __init__(self) -> None:
        super().__init__()
        self.marker = MarkerResult("not_predictable")
        self.moves: Sequence[float] = ()
        self.setFixedHeight(BAR_HEIGHT)
        self.toolTip = _(
            "The probability of the alteration. There is no call between the ticks. "
            "The whisker shows the mask shrunk and grown by 1 mm."
        )

    def paintEvent(self, event: Any) -> None:
        marker, palette, width, height = self.marker, self.palette, self.width - 1, BAR_HEIGHT - 2 * TICK
        if marker.probability is None:
            return
        painter, ink = qt.QPainter(self), palette.color(qt.QPalette.Text)
        limits = [round(width * limit) for limit in (marker.lower_threshold, marker.threshold) if limit is not None]
        painter.fillRect(0, TICK, width, height, palette.color(qt.QPalette.Base))
        if limits:
            painter.fillRect(limits[0], TICK, limits[-1] - limits[0], height, palette.color(qt.QPalette.Midlight))
        painter.fillRect(0, TICK, round(width * marker.probability), height, palette.color(qt.QPalette.Highlight))
        painter.setPen(palette.color(qt.QPalette.Mid))
        painter.drawRect(0, TICK, width, height)
        for limit in limits:
            painter.fillRect(limit, 0, 1, BAR_HEIGHT, ink)
        if self.moves:
            ends = [round(width * value) for value in (*self.moves, marker.probability)]
            painter.fillRect(min(ends), BAR_HEIGHT // 2 - 1, max(ends) - min(ends), 2, ink)
            for end in (min(ends), max(ends)):
                painter.fillRect(end - 1, BAR_HEIGHT // 2 - TICK, 2, 2 * TICK, ink)
        painter.end()


class MarkerRow(Part):
    form = "Marker"

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self.bar = Bar()
        self.ui.barSlot.layout().addWidget(self.bar)
        set_font(self.ui.callLabel, bold=True)
        set_font(self.ui.detailLabel, scale=SMALL)

    def show(self, marker: MarkerResult, row: tuple[str, ...], details: str, moves: Sequence[float]) -> None:
        ui, (title, call, chance) = self.ui, row
        ui.titleLabel.text, ui.callLabel.text, ui.chanceLabel.text = title, call, chance
        self.bar.marker, self.bar.moves, self.bar.visible = marker, moves, bool(chance)
        self.bar.update()
        text = _("Mask 1 mm smaller: {}, 1 mm larger: {}")
        moved = text.format(*map(summary.percent, moves)) if moves else ""
        show_text(ui.detailLabel, "\n".join(filter(None, (moved, details))) if chance else None)


class Genotype(Numbers):
    form = "Genotype"

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        ui = self.ui
        self.rows: list[MarkerRow] = []
        self.fold(ui.detailsButton, ui.detailsBox)
        self.fold(ui.byModelButton, ui.byModelBox)
        set_font(ui.markerNotesLabel, scale=SMALL)
        header = ui.tree.header()
        header.stretchLastSection = False
        header.setSectionResizeMode(0, qt.QHeaderView.Stretch)
        header.setSectionResizeMode(1, qt.QHeaderView.ResizeToContents)

    def grey(self, visible: bool, current: bool) -> None:
        self.widget.visible, self.widget.enabled = visible, current

    def _show_markers(self, result: Result) -> None:
        record = self.case.record
        stability = record.stability if record and record.stability else {}
        shown = {name: marker for name, marker in result.markers.items() if marker.status != "not_predictable"}
        while len(self.rows) < len(shown):
            self.rows.append(MarkerRow(self.ui.markers))
        details = dict(summary.marker_details(result))
        for row, (name, marker), words in zip(self.rows, shown.items(), summary.marker_rows(result), strict=False):
            row.show(marker, words, details.get(words[0], ""), stability.get(name, ()))
        for number, row in enumerate(self.rows):
            row.widget.visible = number < len(shown)
        for name in ("titleLabel", "callLabel", "chanceLabel"):  # So that the bars share one scale.
            column = [getattr(row.ui, name) for row in self.rows[: len(shown)]]
            width = max((cell.fontMetrics().horizontalAdvance(cell.text) for cell in column), default=0)
            for cell in column:
                cell.setFixedWidth(width + 4)

    def fill(self, result: Result) -> None:
        ui, who = self.ui, result.who_type
        self._show_markers(result)
        notes = summary.marker_notes(result) if result.markers else [_("Nothing is predicted. A warning says why.")]
        show_text(ui.markerNotesLabel, "\n".join(notes))
        show_text(ui.pathLabel, summary.who_path(who) if who else None)
        show_text(ui.typeNoteLabel, who.note if who else None)
        ui.detailsButton.visible = ui.tree.visible = who is not None
        ui.tree.clear()
        if who:
            count = _add_branches(ui.tree.invisibleRootItem(), who_branches(who))
            ui.tree.expandAll()
            ui.tree.setFixedHeight(count * ui.tree.sizeHintForRow(0) + 2 * ui.tree.frameWidth + 2)
        fill_form(ui.byModelBox, [row for prediction in result.opinions for row in _model_rows(prediction)])
        ui.byModelButton.visible = bool(result.opinions)


def _model_rows(prediction: ModelResult) -> list[tuple[str, str]]:
    markers = [
        (name, f"{call}, {chance}" if chance else call) for name, call, chance in summary.marker_rows(prediction)
    ]
    rows = [
        *markers,
        *(model_results.score_rows(prediction.score) if prediction.score else ()),
        *model_results.group_rows(prediction),
    ]
    rows += [(_("WHO type"), prediction.who_type.name)] if prediction.who_type else []
    notes = " ".join([*summary.marker_notes(prediction), *prediction.notes])
    return [(model_results.title(prediction), ""), *((f"    {title}", value) for title, value in rows), ("", notes)]


def _add_branches(parent: Any, branches: list[Branch]) -> int:
    count, palette = len(branches), slicer.app.palette()
    for branch in branches:
        item = qt.QTreeWidgetItem([branch.text, summary.percent(branch.probability)])
        parent.addChild(item)
        item.setToolTip(0, branch.text)
        item.setTextAlignment(1, qt.Qt.AlignRight | qt.Qt.AlignVCenter)
        for column in (0, 1) if branch.lit else ():
            item.setBackground(column, palette.highlight())
            item.setForeground(column, palette.highlightedText())
        count += _add_branches(item, branch.children)
    return count
