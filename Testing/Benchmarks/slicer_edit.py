"""From a stroke to fresh predictions, and how long Slicer's own thread is held on the way.

python Testing/Benchmarks/slicer_edit.py STUDY_DIR

It segments the study and edits the mask on slicer-core. With SLICER_EXECUTABLE it does so again in the application,
with the real mouse. CPU seconds are printed beside the clock's, which mean little on a busy machine.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.application import launch
from support.scenes import new_scene, stroke

from gliomakit.scene import review
from gliomakit.scene.client import Interpreter, Worker
from gliomakit.scene.logic import GenotyperLogic
from gliomakit.scene.session import SETTLE_S, Session, State


def show(title, seconds, target=None):
    aim = f" (target {target} s)" if target else ""
    print(f"  {title}: median {statistics.median(seconds):.3f} s, longest {max(seconds):.3f} s{aim}")


def on_slicer_core(study):
    session = Session(new_scene(), Worker(lambda: Interpreter(sys.executable)))
    logic = GenotyperLogic(session)
    logic.analyze(study, age=55)
    worker = psutil.Process(session.worker.pid)

    def spent():
        return np.array([time.perf_counter(), time.thread_time() + sum(worker.cpu_times()[:2])])

    numbers, all_, held = [], [], []
    for level in range(70, 80):
        stroke(logic.segmentationNode(), "enhancing", np.s_[level, 110:120, 110:120])
        start = spent()
        while session.state is not State.CURRENT:
            time.sleep(0.015)
            before = time.thread_time()
            session.tick()
            held.append(time.thread_time() - before)
        numbers.append(spent() - start)
        session.wait(review.stability(session))
        all_.append(spent() - start)
    print(f"On slicer-core. The CPU seconds leave out the wait of {SETTLE_S} s for the next stroke.")
    for title, rows in (("Stroke to predictions", numbers), ("Stroke to the 1 mm question too", all_)):
        show(title, [row[0] for row in rows], 1)
        show(f"{title}, CPU", [row[1] for row in rows])
    show("A turn of Slicer's thread, CPU", held, 0.2)
    session.close()
    session.worker.stop()


def in_the_application(study):
    with tempfile.TemporaryDirectory() as work:
        Path(work, "study").symlink_to(Path(study).resolve())
        run = launch(Path(__file__).with_name("slicer_edit_steps.py"), Path(work))
    run.require("measure")
    print("In the application.")
    show("Stroke to predictions", run.notes["waits"], 1)
    for phase, turns in run.notes["turns"].items():
        clock, cpu, ours = np.max(turns, axis=0)
        print(f"  {phase}: longest stall {clock:.3f} s, {cpu:.3f} CPU s; {ours:.3f} CPU s in our tick (target 0.2 s)")


if __name__ == "__main__":
    on_slicer_core(sys.argv[1])
    if os.environ.get("SLICER_EXECUTABLE"):
        in_the_application(sys.argv[1])
