"""From a stroke to fresh predictions, on slicer-core, and how long Slicer's own thread is held on the way.

python Testing/Benchmarks/slicer_edit.py STUDY_DIR MASK LABELS
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.scenes import new_scene, stroke

from gliomakit.scene.client import Interpreter, Worker
from gliomakit.scene.logic import GenotyperLogic
from gliomakit.scene.session import Session, State


def main(study, mask, labels):
    session = Session(new_scene(), Worker(lambda: Interpreter(sys.executable)))
    logic = GenotyperLogic(session)
    logic.analyze(study, mask=mask, labels=labels, age=55)
    waits, held = [], []
    for level in range(70, 80):
        stroke(logic.segmentationNode(), "enhancing", np.s_[level, 110:120, 110:120])
        start = time.perf_counter()
        while session.state is not State.CURRENT:
            time.sleep(0.025)
            before = time.thread_time()
            session.tick()
            held.append(time.thread_time() - before)
        waits.append(time.perf_counter() - start)
    print(f"Stroke to predictions: median {statistics.median(waits):.2f} s. Longest tick: {max(held):.3f} CPU s.")
    session.close()
    session.worker.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])
