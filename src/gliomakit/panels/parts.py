"""What the parts of a panel are made of. Labels show plain text, so users' names are never read as markup."""

import functools
import html
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from gliomakit.core.errors import GliomaError
from gliomakit.core.results import Result
from gliomakit.panels import application
from gliomakit.scene.session import State
from gliomakit.scene.wording import for_a_panel

FORMS = Path(__file__).with_name("forms")
ICON_SIZE = 16
# Shares of the application's font size.
HEADLINE, SMALL = 1.35, 0.88


@functools.cache
def _loader() -> Any:
    return qt.QUiLoader(slicer.app)


def load_form(path: Path | str) -> Any:
    """As `slicer.util.loadUI`, which for each form makes a loader that looks for all the plug-ins again."""
    form = _loader().load(qt.QFile(str(path)))
    for child in slicer.util.findChildren(form, className="QLabel"):
        _make_plain(child)
    return form


def _make_plain(widget: Any) -> None:
    widget.textFormat, widget.textInteractionFlags = qt.Qt.PlainText, qt.Qt.TextSelectableByMouse


class Resized(qt.QObject):
    """Calls back when a widget has a new size, until `stop`."""

    def watch(self, widget: Any, callback: Callable[[], object]) -> "Resized":
        self._widget, self._callback = widget, callback
        widget.installEventFilter(self)
        return self

    def eventFilter(self, widget: Any, event: Any) -> bool:
        if event.type() == qt.QEvent.Resize:
            self._callback()
        return False

    def stop(self) -> None:
        self._widget.removeEventFilter(self)


class Part:
    """A form, loaded into `parent`. `update` makes it show the session's state.

    A part is updated whichever tab is open. It is `in_sight` while its own is.
    """

    form: str

    def __init__(self, parent: Any) -> None:
        self.session = application.session()
        self.case = self.session.case
        self.widget = load_form(FORMS / f"{self.form}.ui")
        self.ui = slicer.util.childWidgetVariables(self.widget)
        parent.layout().addWidget(self.widget)
        self._connections: list[tuple[Any, str, Callable[..., Any]]] = []
        self._observers: list[tuple[Any, int]] = []
        self._paths: dict[str, Any] = {}
        self._resized: list[Resized] = []
        self.in_sight = False

    @property
    def busy(self) -> str:
        """Why a control that starts a job is disabled, if one is running."""
        return _("Wait for the running job, or cancel it.") if self.session.job else ""

    def on(self, widget: Any, signal: str, slot: Callable[..., Any]) -> None:
        if not widget.connect(signal, slot):
            raise ValueError(f"{widget.objectName} has no signal {signal}")
        self._connections.append((widget, signal, slot))

    def observe(self, observed: Any, event: int, callback: Callable[..., Any], priority: float = 0.0) -> None:
        self._observers.append((observed, observed.AddObserver(event, callback, priority)))

    def on_resize(self, widget: Any, callback: Callable[[], object]) -> None:
        self._resized.append(Resized().watch(widget, callback))

    def keep_path(self, edit: Any, name: str) -> None:
        """Keep what a path field holds in that parameter of the scene."""
        self._paths[name] = edit
        self.on(edit, "currentPathChanged(QString)", lambda path: self.case.node.SetParameter(name, path))

    def attempt(self, action: Callable[[], object]) -> bool:
        """Whether it succeeded. If not, the panel says why."""
        try:
            action()
        except (GliomaError, OSError) as error:
            self.session.fail(error)
            return False
        return True

    def fold(self, button: Any, box: Any) -> None:
        """Show `box` only while `button` is down."""

        def toggled(shown: bool) -> None:
            box.visible, button.arrowType = shown, qt.Qt.DownArrow if shown else qt.Qt.RightArrow

        self.on(button, "toggled(bool)", toggled)
        toggled(False)

    def update(self) -> None:
        for name, edit in self._paths.items():
            if edit.currentPath != (path := self.case.node.GetParameter(name)):
                edit.currentPath = path

    def enter(self) -> None:
        """The module has been opened."""

    def leave(self) -> None:
        """The module has been left. What the part drew in the views would no longer follow edits."""

    def come_into_sight(self) -> None:
        """Its tab has been opened."""

    def go_out_of_sight(self) -> None:
        """Its tab has been left, or the module has."""

    def cleanup(self) -> None:
        while self._resized:
            self._resized.pop().stop()
        for widget, signal, slot in self._connections:
            widget.disconnect(signal, slot)
        for observed, tag in self._observers:
            observed.RemoveObserver(tag)
        self._connections.clear()
        self._observers.clear()


class Numbers(Part):
    """A part that shows a result. It is filled anew only when it is in sight and the result has changed."""

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self.filled: Result | None = None

    def update(self) -> None:
        result = self.session.shown
        if result and self.in_sight and result != self.filled:
            self.fill(result)
            self.filled = result
        self.grey(result is not None, self.session.state is State.CURRENT)

    def fill(self, result: Result) -> None:
        raise NotImplementedError

    def grey(self, visible: bool, current: bool) -> None:
        """Hide the numbers where there is no result, and grey them while it is out of date."""
        self.ui.numbers.visible, self.ui.numbers.enabled = visible, current


def label(text: str, *, bold: bool = False, scale: float = 1, wrap: bool = False) -> Any:
    widget = qt.QLabel()
    _make_plain(widget)
    widget.text, widget.wordWrap = text, wrap
    set_font(widget, bold=bold, scale=scale)
    return widget


def set_font(widget: Any, *, bold: bool = False, italic: bool = False, scale: float = 1) -> None:
    font = qt.QFont(slicer.app.font())
    font.setBold(bold)
    font.setItalic(italic)
    font.setPointSizeF(font.pointSizeF() * scale)
    widget.font = font


def show_text(widget: Any, text: str | None) -> None:
    widget.text, widget.visible = for_a_panel(text or ""), bool(text)


def font_metrics(widget: Any) -> Any:
    """Not `widget.fontMetrics()`, whose result some builds of PythonQt cannot return."""
    return qt.QFontMetrics(widget.font)


def text_width(widget: Any, text: str) -> int:
    return font_metrics(widget).horizontalAdvance(text)


def fit_text(widget: Any, text: str) -> None:
    """For a label of one line that never changes its size. What does not fit is cut, and is whole in the tooltip."""
    widget.text = font_metrics(widget).elidedText(text, qt.Qt.ElideRight, widget.width - 2 * widget.margin)
    widget.toolTip = "" if widget.text == text else f"<p>{html.escape(text)}</p>"


def keep_lines(widget: Any, count: int) -> None:
    """Give a widget the height of that many lines, whatever it holds."""
    widget.setFixedHeight(count * font_metrics(widget).lineSpacing() + 2)


def enable(widget: Any, reason: str | None, tip: str = "") -> None:
    """Disable a control if there is a `reason` why it cannot work. Its tooltip then gives that, and else the `tip`."""
    if widget.property("usualTip") is None:
        widget.setProperty("usualTip", widget.toolTip)
    widget.enabled, widget.toolTip = not reason, reason or tip or widget.property("usualTip")


def icon(name: str) -> Any:
    """One of the style's standard icons, such as `MessageBoxWarning`."""
    return slicer.app.style().standardIcon(getattr(qt.QStyle, f"SP_{name}")).pixmap(ICON_SIZE, ICON_SIZE)


def show_notice(ui: Any, name: str, text: str, picture: str) -> None:
    """Fill or hide a form's row of icon and text."""
    getattr(ui, f"{name}Row").visible = bool(text)
    getattr(ui, f"{name}Label").text = for_a_panel(text)
    getattr(ui, f"{name}Icon").setPixmap(icon(picture))


def fill_form(container: Any, rows: Sequence[Sequence[str]], *, bold: bool = False) -> None:
    """Titles and values in a grid. Labels are used again, since making them is what takes the time."""
    grid = container.layout()
    grid.setColumnStretch(1, 1)
    for number in range(grid.count() // 2, len(rows)):
        for column, cell in enumerate((label(""), label("", bold=bold, wrap=True))):
            cell.alignment = qt.Qt.AlignTop
            grid.addWidget(cell, number, column)
    for number in range(grid.count() // 2):
        title, value = rows[number] if number < len(rows) else ("", "")
        for column, text in enumerate((f"{title}:" if title and value else title, value)):
            show_text(grid.itemAtPosition(number, column).widget(), text)


def clear(container: Any) -> Any:
    """Empty a widget's layout, and return it."""
    layout = container.layout()
    for child in container.children():
        if child.isWidgetType():
            layout.removeWidget(child)
            child.hide()
            child.deleteLater()
    return layout
