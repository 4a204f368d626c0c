"""The prognosis: one risk group, one curve, what drove them, and the deep prognosis score."""

from collections.abc import Callable
from typing import Any

import qt
from slicer.i18n import tr as _

from gliomakit.core import model_results, summary
from gliomakit.core.results import Result, Survival
from gliomakit.panels.parts import SMALL, Numbers, Part, enable, fill_form, font_metrics, set_font, show_text
from gliomakit.scene.survival_chart import scoring

DRIVERS_SHOWN = 3
CURVE_HEIGHT, MARKED_MONTHS, SHORT_MEDIAN = 100, (12, 36, 60), 48


class Curve(qt.QWidget):
    """The predicted curve in its 95% interval, with the share alive at one, three and five years."""

    def __init__(self) -> None:
        super().__init__()
        self.survival: Survival | None = None
        self.minimumHeight = CURVE_HEIGHT
        self.setSizePolicy(qt.QSizePolicy.Expanding, qt.QSizePolicy.Expanding)
        set_font(self, scale=SMALL)

    def paintEvent(self, event: Any) -> None:
        if not (self.survival and self.survival.curve):
            return
        painter, palette, metrics = qt.QPainter(self), self.palette, font_metrics(self)
        points, line, median = self.survival.curve, metrics.height(), self.survival.median_months
        if median is not None and median < SHORT_MEDIAN:  # Over ten years, a short survival would be a sliver.
            points = [point for point in points if point.months <= MARKED_MONTHS[-1]]
        left, top, last = metrics.horizontalAdvance("100% "), line // 2, points[-1].months
        width, height = self.width - left - 2 * line, self.height - top - line - 2

        def at(months: float, share: float) -> Any:
            return qt.QPointF(left + width * months / last, top + height * (1 - share))

        def write(place: Any, text: str, right: float, down: float) -> None:
            """`right` and `down` move the text by shares of its own size."""
            painter.setPen(palette.color(qt.QPalette.WindowText))
            painter.drawText(place + qt.QPointF(right * metrics.horizontalAdvance(text), down * line), text)

        painter.fillRect(left, top, width, height, palette.color(qt.QPalette.Base))
        for share in (0, 0.5, 1):
            painter.setPen(palette.color(qt.QPalette.Mid))
            painter.drawLine(at(0, share), at(last, share))
            write(at(0, share), f"{share:.0%} ", -1, 0.3)
        for months in range(0, round(last) + 1, 12 if last <= 72 else 24):
            write(at(months, 0), str(months) if months else _("0 months"), -0.5 if months else 0, 0.9)
        ends_high = points[-1].survival > 0.5
        write(at(last, 0 if ends_high else 1), _("Alive, with 95% interval") + " ", -1, -0.3 if ends_high else 1)

        painter.setRenderHint(qt.QPainter.Antialiasing)
        ink = palette.color(qt.QPalette.Highlight if self.enabled else qt.QPalette.Mid)
        band = [at(p.months, p.high) for p in points] + [at(p.months, p.low) for p in reversed(points)]
        painter.fillPath(_path(band), qt.QBrush(qt.QColor(ink.red(), ink.green(), ink.blue(), 60)))
        painter.strokePath(_path([at(p.months, p.survival) for p in points]), qt.QPen(qt.QBrush(ink), 2))
        for point in (point for point in points if point.months in MARKED_MONTHS):
            place = at(point.months, point.survival)
            painter.fillRect(round(place.x()) - 2, round(place.y()) - 2, 5, 5, ink)
            is_high = point.survival > 0.85
            write(
                place,
                summary.percent(point.survival),
                -0.5 if is_high or point.months == last else 0.1,
                1.2 if is_high else -0.3,
            )
        painter.end()


def _path(places: list[Any]) -> Any:
    path = qt.QPainterPath(places[0])
    for place in places[1:]:
        path.lineTo(place)
    return path


class Prognosis(Numbers):
    form = "Prognosis"

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        ui, self.curve = self.ui, Curve()
        ui.curveSlot.layout().addWidget(self.curve)
        set_font(ui.driversLabel, scale=SMALL)
        ui.driversLabel.toolTip = summary.DRIVER_NOTE
        self.fold(ui.detailsButton, ui.detailRows)

    def grey(self, visible: bool, current: bool) -> None:
        ui, result = self.ui, self.session.shown
        has_curve = bool(result and result.survival)
        super().grey(has_curve, current)
        show_text(ui.noteLabel, _("No survival is predicted. A flag says why.") if visible and not has_curve else None)
        ui.detailsButton.visible, ui.detailRows.visible = has_curve, has_curve and ui.detailsButton.checked
        ui.detailRows.enabled = current

    def fill(self, result: Result) -> None:
        ui, survival = self.ui, result.survival
        self.curve.survival = survival
        self.curve.update()
        if not survival:
            return
        rows, count = summary.survival_rows(survival), len(summary.survival_lines(survival))
        fill_form(ui.survivalRows, rows[:count], bold=True)
        drivers = summary.driver_list(survival.drivers, DRIVERS_SHOWN)
        show_text(
            ui.driversLabel, drivers and _("Raises (+) or lowers (-) the risk: {drivers}").format(drivers=drivers)
        )
        more = [(_("Drivers"), summary.driver_list(survival.drivers))] if survival.drivers else []
        if (prediction := scoring(result)) and prediction.score and prediction.score.note:
            more.append((_("DPS"), prediction.score.note))
        fill_form(ui.detailRows, [*rows[count:], *summary.survival_details(survival), *more])


class Score(Numbers):
    """The deep prognosis score, with room for its overlay."""

    form = "Score"

    def grey(self, visible: bool, current: bool) -> None:
        super().grey(scoring(self.session.shown) is not None, current)

    def fill(self, result: Result) -> None:
        prediction = scoring(result)
        rows = model_results.score_rows(prediction.score) if prediction and prediction.score else []
        fill_form(self.ui.scoreRows, rows)


class Plots(Part):
    """`plot` shows charts of `scene.survival_chart` among the views."""

    form = "Plots"

    def __init__(self, parent: Any, plot: Callable[[list[str]], None]) -> None:
        super().__init__(parent)
        self.on(self.ui.curveButton, "clicked()", lambda: plot(["survival"]))
        self.on(self.ui.scoreButton, "clicked()", lambda: plot(["survival", "groups", "score"]))

    def update(self) -> None:
        result = self.session.shown
        enable(self.ui.curveButton, None if result and result.survival else _("No survival is predicted."))
        enable(self.ui.scoreButton, None if scoring(result) else _("This result has no deep prognosis score."))
