"""Inside Slicer: a reader's hands, which move the real mouse where there is xdotool, and eyes."""

import os
import shutil
import subprocess
import time

import qt
import slicer
from support.steps import WORK, click, until

from gliomakit.panels.parts import scroller

REAL_MOUSE = bool(shutil.which("xdotool") and os.environ.get("DISPLAY"))


def pause(seconds=0.3):
    end = time.monotonic() + seconds
    until(lambda: time.monotonic() > end)


def xdotool(*words):
    process = subprocess.Popen(["xdotool", *map(str, words)], env=slicer.util.startupEnvironment())
    until(lambda: process.poll() is not None)


def reveal(widget, top=False):
    """Scroll the panel to a widget."""
    pause()
    if area := scroller(widget):
        if top:
            area.verticalScrollBar().value = widget.mapTo(area.widget(), qt.QPoint(0, 0)).y() - 2
        else:
            area.ensureWidgetVisible(widget)
    pause()


def press(button):
    if not REAL_MOUSE:
        return click(button)
    assert button.enabled and button.visible, f"{button.text} cannot be pressed"
    reveal(button)
    place = button.mapToGlobal(qt.QPoint(10, min(button.height // 2, 12)))
    xdotool("mousemove", place.x(), place.y(), "click", 1)
    pause()


def take_brush(editor, segment_id, effect="Paint"):
    editor.setCurrentSegmentID(segment_id)
    if editor.activeEffect() is None or editor.activeEffect().name != effect:
        press(slicer.util.findChild(editor, effect))
    pause()  # The brush's options widen the panel, which moves the views.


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
    assert box.findText(text) >= 0, text
    box.currentIndex = box.findText(text)
    box.activated(box.currentIndex)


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


def arrange_window(width=1600, height=1060, panel=600):
    window = slicer.util.mainWindow()
    window.setGeometry(0, 0, width, height)
    window.statusBar().hide()
    slicer.util.setApplicationLogoVisible(False)
    slicer.util.setModuleHelpSectionVisible(False)
    slicer.util.findChild(window, "DataProbeCollapsibleWidget").collapsed = True
    window.resizeDocks([slicer.util.findChild(window, "PanelDockWidget")], [panel], qt.Qt.Horizontal)
