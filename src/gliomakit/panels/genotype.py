"""A bar for each marker with what drove it, the WHO tree, and the details behind them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from gliomakit.core import model_results, summary
from gliomakit.core.errors import GliomaError
from gliomakit.core.messages import Stability
from gliomakit.core.names import MARKERS
from gliomakit.core.results import COMPARISON, MarkerResult, ModelResult, Result
from gliomakit.core.who_tree import Branch, who_branches
from gliomakit.panels.parts import SMALL, Numbers, fill_form, label, set_font, show_text
from gliomakit.scene import tasks
from gliomakit.scene.wording import for_a_panel

BAR_HEIGHT, TICK = 18, 3
DRIVERS_SHOWN = 3


class Bar(qt.QWidget):
    """A probability, with ticks at its thresholds and a whisker for 1 mm less and more of the mask."""

    def __init__(self) -> None:
        super().__init__()
        self.marker = MarkerResult("not_predictable")
        self.moves: Sequence[float] = ()
        self.setFixedHeight(BAR_HEIGHT)
        self.toolTip = _(
            "The probability of the alteration. There is no call between the ticks. "
            "While Details is open, a whisker shows the mask shrunk and grown by 1 mm."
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


class MarkerRow:
    """Two lines of a grid. A prediction has a bar and its drivers. An entered result has neither, and is bold.

    It keeps both lines, or the lists beneath would move from under the mouse of a reader who enters several results.
    """

    def __init__(self, grid: Any, number: int) -> None:
        self.title, self.call, self.bar, self.chance = label("", bold=True), label(""), Bar(), label("", bold=True)
        self.drivers = label("", scale=SMALL, wrap=True)
        self.drivers.toolTip, self.title.minimumHeight = summary.DRIVER_NOTE, BAR_HEIGHT
        for column, widget in enumerate((self.title, self.call, self.bar, self.chance)):
            grid.addWidget(widget, 2 * number, column)
        grid.addWidget(self.drivers, 2 * number + 1, 1, 1, 3)

    def show(self, marker: MarkerResult | None, words: Sequence[str] = ("", "", "")) -> None:
        for widget, text in zip((self.title, self.call, self.chance), words, strict=True):
            show_text(widget, text)
        self.chance.wordWrap = bool(marker and marker.own_patients is not None)  # A user's model is named there.
        entered = marker is not None and marker.status == "known"
        set_font(self.call, bold=entered, italic=not entered)
        drivers = summary.driver_list(marker.drivers, DRIVERS_SHOWN) if marker else ""
        self.drivers.text, self.drivers.visible = for_a_panel(drivers), entered or bool(drivers)
        self.bar.marker, self.bar.moves, self.bar.visible = marker or self.bar.marker, (), bool(words[2])
        self.bar.update()


class Genotype(Numbers):
    form = "Genotype"

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        ui = self.ui
        self.rows: list[MarkerRow] = []
        # The result whose mask has been sent to be shrunk and grown, and what the details show of the answer.
        self._moved_for: Result | None = None
        self._moves: object = None
        self.fold(ui.detailsButton, ui.detailRows)
        self.on(ui.detailsButton, "toggled(bool)", lambda shown: self.update())
        set_font(ui.markerNotesLabel, scale=SMALL)
        set_font(ui.tree, scale=SMALL)
        ui.markers.layout().setColumnStretch(2, 1)
        header = ui.tree.header()
        header.stretchLastSection = False
        header.setSectionResizeMode(0, qt.QHeaderView.Stretch)
        header.setSectionResizeMode(1, qt.QHeaderView.ResizeToContents)

    def grey(self, visible: bool, current: bool) -> None:
        ui, result = self.ui, self.session.shown
        has_markers = bool(result and result.markers)
        ui.markers.visible, ui.tree.visible = has_markers, bool(result and result.who_type)
        ui.detailsButton.visible, ui.detailRows.visible = has_markers, has_markers and ui.detailsButton.checked
        if not visible:
            self.filled, ui.markerNotesLabel.visible = None, False
        for widget in (ui.markers, ui.markerNotesLabel, ui.tree, ui.detailRows):
            widget.enabled = current
        if result and has_markers and current and self.in_sight and ui.detailsButton.checked:
            self._update_details(result)

    def _update_details(self, result: Result) -> None:
        """The 1 mm test takes two more predictions, so it is made only for a reader who looks at it."""
        moves = self.case.record.stability if self.case.record else None
        if moves is None and self._moved_for != result:
            self._moved_for = result
            self.session.scheduler.call("move the boundary", self._move_boundary)
        if (result, moves) != self._moves:
            self._moves = result, moves
            fill_form(self.ui.detailRows, _details(result, moves or {}))
        for row, name in zip(self.rows, summary.shown_markers(result), strict=False):
            row.bar.moves = (moves or {}).get(name, ())
            row.bar.update()

    def _move_boundary(self) -> None:
        with suppress(GliomaError):  # The mask has changed since, or the worker cannot start.
            tasks.move_boundary(self.session)

    def fill(self, result: Result) -> None:
        ui, who, shown = self.ui, result.who_type, summary.shown_markers(result)
        while len(self.rows) < len(shown):
            self.rows.append(MarkerRow(ui.markers.layout(), len(self.rows)))
        for row, marker, words in zip(self.rows, shown.values(), summary.marker_rows(result), strict=False):
            row.show(marker, words)
        for row in self.rows[len(shown) :]:
            row.show(None)
        note = summary.DRIVER_NOTE if any(marker.drivers for marker in shown.values()) else ""
        ui.markerNotesLabel.text = note if shown else _("Nothing is predicted. A flag says why.")
        ui.markerNotesLabel.visible = True  # Also when it is empty, for the same reason as a row's second line.
        ui.tree.clear()
        if who:
            count = _add_branches(ui.tree.invisibleRootItem(), who_branches(who))
            ui.tree.expandAll()
            ui.tree.setFixedHeight(count * ui.tree.sizeHintForRow(0) + 2 * ui.tree.frameWidth + 2)


def _details(result: Result, moves: Stability) -> list[tuple[str, str]]:
    validation, rows = dict(summary.marker_details(result)), []
    for name, marker in summary.shown_markers(result).items():
        title, lines = MARKERS[name].title, []
        if marker.drivers:
            lines.append(_("Drivers: {drivers}.").format(drivers=summary.driver_list(marker.drivers)))
        if name in moves:
            lines.append(_("Mask 1 mm smaller: {}, 1 mm larger: {}.").format(*map(summary.percent, moves[name])))
        if text := "\n".join(filter(None, [*lines, validation.get(title)])):
            rows.append((title, text))
    if who := result.who_type:
        rows.append((_("WHO type"), "\n".join(filter(None, [summary.who_path(who), who.note]))))
    if others := summary.not_predictable(result):
        rows.append((_("Other markers"), others))
    if bundled := summary.comparison_rows(result):
        rows.append((_("Bundled model"), "\n".join(": ".join(row) for row in bundled)))
    predictions = (prediction for prediction in result.opinions if prediction.recipe != COMPARISON)
    return rows + [(prediction.model, text) for prediction in predictions if (text := _by_itself(prediction))]


def _by_itself(prediction: ModelResult) -> str:
    """What a model says that the result does not hold. A bundled one is a part of the answer, and gives no second."""
    markers = zip(summary.shown_markers(prediction).values(), summary.marker_rows(prediction), strict=True)
    lines = [f"{title}: {call}, {chance}" for found, (title, call, chance) in markers if found.own_patients is not None]
    groups = ", ".join(" ".join(row) for row in model_results.group_rows(prediction))
    return "\n".join(filter(None, [*lines, groups, *prediction.notes]))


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
