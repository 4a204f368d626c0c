"""The part of slicer_edit.py that runs inside Slicer. A timer that should fire at once shows how long it could not."""

import time

import qt
from support.reader import arrange_window, drag, pause, take_brush
from support.steps import WORK, click, notes, open_module, settle, step, until

from gliomakit.scene.session import Session, State

ticks, tick = [0.0], Session.tick


def timed_tick(self):
    start = time.thread_time()
    tick(self)
    ticks.append(time.thread_time() - start)


Session.tick = timed_tick


@step
def measure():
    panel = open_module("GliomaGenotyper")
    session, turns, waits, edits = panel.session, {}, [], []
    arrange_window()
    pause(1)
    phase, last, timer = [None], [time.perf_counter(), time.thread_time()], qt.QTimer()

    def beat():
        now = [time.perf_counter(), time.thread_time()]
        turns.setdefault(phase[0], []).append([now[0] - last[0], now[1] - last[1], max(ticks)])
        last[:], ticks[:] = now, [0.0]

    def changed():
        if session.state is State.OUT_OF_DATE and len(edits) == len(waits):
            edits.append(time.perf_counter())
        elif session.state is State.CURRENT and len(edits) > len(waits):
            waits.append(time.perf_counter() - edits[-1])

    def during(name, action):
        beat()
        phase[0] = name
        action()
        settle(session)
        pause()
        phase[0] = None

    timer.timeout.connect(beat)
    timer.start(5)
    during("Opening a study", lambda: panel.inputs.open_folder(WORK / "study"))
    during("Running it", lambda: click(panel.inputs.ui.segmentButton))
    during("Showing the registration", lambda: click(panel.check.ui.brainCheck))
    take_brush(panel.editor.widget, "enhancing")
    session.listeners.append(changed)
    for number in range(8):
        drag([(0.4, 0.5 + 0.03 * number), (0.5, 0.5 + 0.03 * number)])
        until(lambda count=number: len(edits) > count)
        during("After a stroke", lambda: None)
    session.listeners.remove(changed)
    timer.stop()
    del turns[None]
    notes.update(turns=turns, waits=waits)
