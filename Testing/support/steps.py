"""Inside Slicer: runs a script's steps in order. One fails if it raises, if a slot does, or if it soils the log."""

import json
import os
import runpy
import sys
import traceback
from contextlib import contextmanager
from pathlib import Path

import qt
import slicer
from support import processes

WORK = Path(os.environ["GLIOMA_TEST_WORK"])
STEPS, notes = [], {}
# What has gone wrong in this step.
problems = []


def step(function):
    STEPS.append(function)
    return function


def until(condition, seconds=300):
    def pump():
        slicer.app.processEvents()
        assert not problems, "A slot has failed, so this may never come."

    processes.until(condition, pump, seconds)


def open_module(name):
    slicer.util.selectModule(name)
    widget = slicer.util.getModuleWidget(name)
    until(lambda: widget.panel)
    return widget.panel


def click(button):
    assert button.enabled, f"{button.text} is disabled"
    button.click()


def settle(session):
    """Wait for the job, and for what follows from it, to end well."""
    until(lambda: not (session.job or session.refreshing or session.pending))
    assert session.error is None, session.error


def words(widget):
    """All that a widget shows."""
    slicer.app.processEvents()  # New labels appear only then.
    labels = [child.text for child in slicer.util.findChildren(widget, className="QLabel") if child.visible]
    bars = [child.format for child in slicer.util.findChildren(widget, className="QProgressBar") if child.visible]
    return "\n".join(labels + bars)


@contextmanager
def answering(button):
    """Press this button of the message box that comes up, and yield the questions asked."""
    asked, timer = [], qt.QTimer()

    def answer():
        if box := qt.QApplication.activeModalWidget():
            asked.append(box.text)
            box.button(button).click()

    timer.timeout.connect(answer)
    timer.start(50)
    try:
        yield asked
    finally:
        timer.stop()


def log_complaints():
    lines = Path(slicer.app.currentLogFile()).read_text(errors="replace").splitlines()
    # With no window manager, X refuses to focus a dialog.
    complaints = (line for line in lines if line.startswith(("[WARNING]", "[ERROR]", "[CRITICAL]", "[FATAL]")))
    return [line for line in complaints if "SetInputFocus" not in line]


def run(script):
    outcomes = {}
    sys.excepthook = lambda *error: problems.append("".join(traceback.format_exception(*error)))
    try:
        runpy.run_path(script)
        seen = len(log_complaints())
        for function in STEPS:
            try:
                function()
                slicer.app.processEvents()
            except Exception:
                problems.append(traceback.format_exc())
            complaints = log_complaints()
            problems.extend(complaints[seen:])
            seen = len(complaints)
            outcomes[function.__name__] = "\n".join(problems) or None
            problems.clear()
            (WORK / "steps.json").write_text(json.dumps({"outcomes": outcomes, "notes": notes}))
    except BaseException:
        print(*problems, file=sys.__stderr__)
        traceback.print_exc(file=sys.__stderr__)
    finally:
        slicer.util.exit(0)
