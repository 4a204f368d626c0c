"""Inside Slicer: a reader's hands, which move the real mouse where there is xdotool, and eyes."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager

import numpy as np
import qt
import slicer
from support.steps import WORK, click, until, words

REAL_MOUSE = bool(shutil.which("xdotool") and os.environ.get("DISPLAY"))


def pause(seconds=0.3):
    end = time.monotonic() + seconds
    until(lambda: time.monotonic() > end)


def xdotool(*arguments):
    process = subprocess.Popen(["xdotool", *map(str, arguments)], env=slicer.util.startupEnvironment())
    until(lambda: process.poll() is not None)


def holder(widget, class_name):
    while widget and not widget.inherits(class_name):
        widget = widget.parentWidget()
    return widget


def click_at(widget, point):
    place = widget.mapToGlobal(point)
    xdotool("mousemove", place.x(), place.y(), "click", 1)
    pause()


def open_tab(panel, name):
    _turn_to(panel.ui.tabs, list(panel.pages).index(name))


def _turn_to(tabs, index):
    if tabs.currentIndex != index and REAL_MOUSE:
        pause()  # A panel that has just been opened is still finding its place.
        click_at(tabs.tabBar(), tabs.tabBar().tabRect(index).center())
        until(lambda: tabs.currentIndex == index, 30)
    tabs.currentIndex = index


def all_words(panel):
    """What the header and every tab show. The open tab stays the same."""
    before, texts = panel.tab, []
    for name in (*panel.pages, before):
        panel.open_tab(name)
        texts.append(words(panel.parent))
    return "\n".join(texts)


def reveal(widget):
    """Open a widget's tab, and scroll to it."""
    if tabs := holder(widget, "QTabWidget"):
        _turn_to(tabs, next(n for n in range(tabs.count) if tabs.widget(n).isAncestorOf(widget)))
    pause()
    if widget.visible and not wholly_seen(widget):
        holder(widget, "QScrollArea").ensureWidgetVisible(widget)
        pause()


def wholly_seen(widget):
    """Whether nothing of it is cut off, by a scroll area or by the panel's edge."""
    return widget.visible and widget.visibleRegion().boundingRect() == widget.rect


def press(button):
    reveal(button)
    if not REAL_MOUSE:
        return click(button)
    assert button.enabled and button.visible, f"{button.text} cannot be pressed"
    click_at(button, qt.QPoint(10, min(button.height // 2, 12)))


def double_click(tree, row):
    reveal(tree)
    item = tree.topLevelItem(row)
    if not REAL_MOUSE:
        return tree.activated(tree.model().index(row, 0))
    place = tree.viewport().mapToGlobal(tree.visualItemRect(item).center())
    xdotool("mousemove", place.x(), place.y(), "click", "--repeat", 2, "--delay", 30, 1)


def take_brush(panel, segment_id):
    reveal(panel.brush.widget)
    if not panel.brush.ui.paintButton.checked:
        press(panel.brush.ui.paintButton)
    box = panel.brush.ui.segmentBox
    choose(box, box.itemText(box.findData(segment_id)))


def share_of_view(point, view="Red"):
    """Where a point in RAS lies in a view, as `drag` takes it."""
    node = slicer.app.layoutManager().sliceWidget(view).mrmlSliceNode()
    x, y = (np.linalg.inv(slicer.util.arrayFromVTKMatrix(node.GetXYToRAS())) @ [*point, 1])[:2]
    return x / node.GetDimensions()[0], 1 - y / node.GetDimensions()[1]


def drag(shares, view="Red"):
    """Through points given as shares of the view's width and height."""
    widget = slicer.app.layoutManager().sliceWidget(view)
    size = widget.sliceView().size
    points = [(round(size.width() * x), round(size.height() * y)) for x, y in shares]
    if not REAL_MOUSE:
        return slicer.util.clickAndDrag(widget, start=points[0], end=points[-1])
    places = [widget.sliceView().mapToGlobal(qt.QPoint(*point)) for point in points]
    first, *rest = (("mousemove", place.x(), place.y(), "sleep", 0.1) for place in places)
    xdotool(*first, "mousedown", 1, *(word for move in rest for word in move), "mouseup", 1)


def choose(box, text):
    reveal(box)
    assert box.findText(text) >= 0, text
    box.currentIndex = box.findText(text)
    box.activated(box.currentIndex)


@contextmanager
def naming(path):
    """Type a path into the file dialog that comes up."""
    timer, done = qt.QTimer(), []

    def answer():
        if (dialog := qt.QApplication.activeModalWidget()) and not done:
            done.append(dialog)
            slicer.util.findChild(dialog, "fileNameEdit").text = str(path)
            dialog.accept()

    timer.timeout.connect(answer)
    timer.start(100)
    try:
        yield
        until(lambda: done and not qt.QApplication.activeModalWidget(), 60)
    finally:
        timer.stop()


def screenshot(name):
    if REAL_MOUSE:
        xdotool("mousemove", 1900, 1190)
    pause(0.6)
    slicer.util.forceRenderAllViews()
    pause()
    (WORK / "screenshots").mkdir(exist_ok=True)
    picture = slicer.app.screens()[0].grabWindow(slicer.util.mainWindow().winId())
    assert picture.save(str(WORK / "screenshots" / f"{name}.png"))


def layers(view="Red"):
    return slicer.app.layoutManager().sliceWidget(view).sliceLogic().GetSliceCompositeNode()


def arrange_window(width=1366, height=700):
    """By default, what a title bar and a task bar leave of a screen of 1366 x 768."""
    slicer.util.mainWindow().setGeometry(0, 0, width, height)
