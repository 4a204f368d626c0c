"""Time radiomics side by side with its peers, each in a process of its own and at the same number of threads.

    python Testing/Benchmarks/radiomics.py STUDY --essential --peer pyradiomics=PYTHON --peer pictologics=PYTHON

STUDY holds t1, t1c, t2, flair and seg as .nii.gz, with BraTS labels. A peer is timed in the Python that has it, which
also needs SimpleITK. Files are read before the clock starts. A machine's speed drifts, so the tools take turns, run by
run, and the median is reported. A slow peer runs once.
"""

import argparse
import contextlib
import json
import logging
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# This file's folder would hide PyRadiomics, whose package has the same name.
sys.path = [entry for entry in sys.path if Path(entry).resolve() != Path(__file__).resolve().parent]

SEQUENCES = ("t1c", "t1", "t2", "flair")
CLASSES = {name: [] for name in ("shape", "firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm")}
UNFILTERED = {"setting": {"binCount": 32, "additionalInfo": False}, "featureClass": CLASSES}
FILTERED = {
    "setting": {"normalize": True, "normalizeScale": 100, "binWidth": 10, "additionalInfo": False},
    "imageType": {"Original": {}, "Wavelet": {}, "LoG": {"sigma": [1.0, 2.0, 3.0]}, "Gradient": {}},
    "featureClass": CLASSES,
}
# Name -> parameters, sequences, regions, and the mL of a ball that replaces the tumour.
JOBS = {
    "unfiltered": (UNFILTERED, 1, 1, None),
    "filtered": (FILTERED, 1, 1, None),
    "patient": (FILTERED, 4, 3, None),
    "patient-1ml": (FILTERED, 4, 3, 1),
    "patient-300ml": (FILTERED, 4, 3, 300),
}
THREAD_VARIABLES = (
    *(f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "NUMBA", "PICTOLOGICS")),
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)
# Job -> the peers that `--essential` times on it.
ESSENTIAL = {"unfiltered": ("pictologics",), "patient": ("pyradiomics",), "patient-1ml": (), "patient-300ml": ()}
REPEAT_FOR_SECONDS = 6
MAX_TURNS = 100


def load(study, job):
    import numpy as np
    import SimpleITK as sitk

    _, sequences, regions, ml = JOBS[job]
    images = {name: sitk.ReadImage(str(study / f"{name}.nii.gz")) for name in SEQUENCES[:sequences]}
    labels = sitk.GetArrayFromImage(sitk.ReadImage(str(study / "seg.nii.gz")))
    arrays = [labels > 0, (labels > 0) & (labels != 2), labels > 2]
    if ml:
        centre = np.mean(np.nonzero(sitk.GetArrayViewFromImage(images["t1c"])), axis=1)
        axes = zip(np.indices(labels.shape, sparse=True), centre, images["t1c"].GetSpacing()[::-1], strict=True)
        enclosed = 4 / 3 * np.pi * sum(((axis - middle) * step) ** 2 for axis, middle, step in axes) ** 1.5 / 1000
        arrays = [enclosed < ml, enclosed < ml / 2, (enclosed < ml / 2) & (enclosed > ml / 5)]
    masks = {}
    for name, array in zip(("whole", "core", "enhancing")[:regions], arrays, strict=False):
        masks[name] = sitk.GetImageFromArray(array.astype(np.uint8))
        masks[name].CopyInformation(images["t1c"])
    return images, masks


def gliomakit(images, masks, params, threads):
    from gliomakit.radiomics import Parameters, patient_features

    parameters = Parameters.read(params)
    return lambda: len(patient_features(images, masks, parameters, threads=threads).values)


def pair_by_pair(extractor, images, masks):
    return lambda: sum(len(extractor.execute(image, mask)) for image in images.values() for mask in masks.values())


def pyradiomics(images, masks, params, threads):
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    return pair_by_pair(RadiomicsFeatureExtractor(params), images, masks)


def flash(images, masks, params, threads):
    from flash_radiomics import RadiomicsFeatureExtractor

    return pair_by_pair(RadiomicsFeatureExtractor(params, backend="cpu"), images, masks)


def pictologics(images, masks, params, threads):
    """The seven families that both have. Its filters are IBSI's, not PyRadiomics', so only `unfiltered` compares."""
    import SimpleITK as sitk

    # Otherwise importing it compiles every kernel that it has, for many minutes.
    os.environ["PICTOLOGICS_DISABLE_WARMUP"] = "1"
    from pictologics import RadiomicsPipeline
    from pictologics.loader import Image

    image, mask = (
        Image(sitk.GetArrayFromImage(one).T.astype(kind, order="C"), one.GetSpacing(), one.GetOrigin())
        for one, kind in ((images["t1c"], "float64"), (masks["whole"], "uint8"))
    )
    families = ["morphology", "intensity", "glcm", "glrlm", "glszm", "ngldm", "ngtdm"]
    steps = [
        {"step": "discretise", "params": {"method": "FBN", "n_bins": params["setting"]["binCount"]}},
        {"step": "extract_features", "params": {"families": families}},
    ]
    pipeline = RadiomicsPipeline().add_config("shared", steps)
    return lambda: int(pipeline.run(image, mask, config_names=["shared"])["shared"].count())


TOOLS = {tool.__name__: tool for tool in (gliomakit, pyradiomics, flash, pictologics)}


def serve(study, tool, job, threads):
    """Run the job once for each line of input, and answer with a line of figures."""
    logging.disable(logging.WARNING)
    answers, sys.stdout = sys.stdout, sys.stderr
    run = TOOLS[tool](*load(study, job), JOBS[job][0], threads)
    print("{}", file=answers, flush=True)
    for _ in sys.stdin:
        started = time.process_time(), time.perf_counter()
        features = run()
        cpu, wall = time.process_time() - started[0], time.perf_counter() - started[1]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
        print(json.dumps({"features": features, "cpu": cpu, "wall": wall, "gb": peak}), file=answers, flush=True)


@contextlib.contextmanager
def timer(python, study, tool, job, threads, **environment):
    """A function that times one run, in a process that stays."""
    command = [python, __file__, str(study), "--threads", str(threads), "--jobs", job, "--here", tool]
    variables = os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads)) | environment
    with subprocess.Popen(command, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def answer():
            return json.loads(process.stdout.readline() or sys.exit(f"{tool} failed on {job}."))

        def once():
            print(file=process.stdin, flush=True)
            return answer()

        answer()
        yield once


def compare(pythons, study, job, threads):
    runs = {tool: [] for tool in pythons}
    with contextlib.ExitStack() as stack:
        timers = {tool: stack.enter_context(timer(pythons[tool], study, tool, job, threads)) for tool in pythons}
        for tool in {"gliomakit", "pictologics"} & set(timers):
            timers[tool]()  # Loads or compiles their kernels.
        for turn in range(MAX_TURNS):
            for tool, done in runs.items():
                if sum(run["wall"] for run in done) < REPEAT_FOR_SECONDS or (tool == "gliomakit" and turn < 3):
                    done.append(timers[tool]())
    medians = {
        tool: [statistics.median(run[clock] for run in runs[tool]) for clock in ("cpu", "wall")] for tool in runs
    }
    for tool, (cpu, wall) in medians.items():
        last, ours = runs[tool][-1], medians["gliomakit"]
        figures = f"{last['features']:8} {len(runs[tool]):5} {cpu:9.4f} {wall:9.4f} {last['gb']:8.2f}"
        print(f"{job:14} {tool:12} {figures} {cpu / ours[0]:7.2f} {wall / ours[1]:7.2f}", flush=True)


def time_compiling(study, threads):
    with (
        tempfile.TemporaryDirectory() as empty,
        timer(sys.executable, study, "gliomakit", "filtered", threads, NUMBA_CACHE_DIR=empty) as once,
    ):
        first, second = once(), once()
    cpu, wall = (first[clock] - second[clock] for clock in ("cpu", "wall"))
    print(f"Compiling: {cpu:.1f} CPU s, {wall:.1f} wall s, peak {second['gb']:.2f} GB")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=PYTHON", help=", ".join([*TOOLS][1:]))
    parser.add_argument("--jobs", nargs="+", default=[*JOBS, "compile"], choices=[*JOBS, "compile"])
    parser.add_argument("--essential", action="store_true", help="only what the speed targets need")
    parser.add_argument("--here", help=argparse.SUPPRESS)
    options = parser.parse_args()
    study = options.study.resolve()
    if options.here:
        # flash-radiomics writes its results into the working folder.
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            serve(study, options.here, options.jobs[0], options.threads)
        return
    if hasattr(os, "sched_setaffinity"):
        # The cores of a shared machine differ in speed, so every tool gets the same ones.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    peers = dict(peer.split("=", 1) for peer in options.peer)
    print(f"{'job':14} {'tool':12} features  runs     CPU s    wall s  peak GB   x CPU  x wall")
    for job in options.jobs:
        if job == "compile":
            time_compiling(study, options.threads)
        elif job in ESSENTIAL or not options.essential:
            able = [tool for tool in peers if tool != "pictologics" or job == "unfiltered"]
            chosen = {tool: peers[tool] for tool in able if not options.essential or tool in ESSENTIAL[job]}
            compare({"gliomakit": sys.executable} | chosen, study, job, options.threads)


if __name__ == "__main__":
    main()
