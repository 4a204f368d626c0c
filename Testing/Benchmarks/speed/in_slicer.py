"""Inside Slicer, which was started without our modules: does the harness's tasks in turn."""

import json
import time
import traceback
from itertools import pairwise

import qt
from Benchmarks.speed.clock import AFTERMATH_S
from Benchmarks.speed.features.start import load_modules
from Benchmarks.speed.task import Task
from support.steps import WORK, step

BEAT_MS = 5


def stalls(beats, laps):
    """The longest that a timer could not fire, in or just after a lap, and the thread's CPU time meanwhile."""
    gaps = [
        (after - max(before, lap["start"]), min(cpu_after - cpu_before, after - lap["start"]))
        for (before, cpu_before), (after, cpu_after) in pairwise(beats)
        for lap in laps
        if after > lap["start"] and before < lap["end"] + AFTERMATH_S
    ]
    return {"stall": max(wall for wall, _ in gaps), "stall_cpu": max(cpu for _, cpu in gaps)}


def measure(task):
    if task.job == "slicer-start":
        return {"laps": task.run()}
    load_modules()
    # Only now, since it imports some of the package.
    from Benchmarks.speed import hands

    hands.begin_afresh()
    if task.way == "console":
        return {"laps": task.run()}
    beats, timer = [], qt.QTimer()
    timer.timeout.connect(lambda: beats.append((time.time(), time.thread_time())))
    timer.start(BEAT_MS)
    try:
        hands.pause(0.05)
        laps = task.run()
        hands.rest()
    finally:
        timer.stop()
    return {"laps": laps} | stalls(beats, laps)


@step
def every_task():
    for task in (Task(**fields) for fields in json.loads((WORK / "tasks.json").read_text())):
        try:
            task.reply(**measure(task))
        except Exception:
            task.reply(error=traceback.format_exc())
