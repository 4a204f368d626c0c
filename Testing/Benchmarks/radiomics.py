"""Time radiomics side by side with its peers, each in a process of its own and at the same number of threads.

    python Testing/Benchmarks/radiomics.py STUDY --threads 1 --peer pyradiomics=PYTHON --peer pictologics=PYTHON

STUDY holds t1, t1c, t2, flair and seg as .nii.gz, with BraTS labels. A peer is timed in the Python that has it, which
also needs SimpleITK. Files are read before the clock starts. A quick job is repeated and its best run reported.
"""

import argparse
import contextlib
import json
import logging
import os
import resource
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
REPEAT_FOR_SECONDS = 4
ROUNDS = 3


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

    return lambda: len(patient_features(images, masks, Parameters.read(params), threads=threads).values)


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


def time_here(study, tool, job, threads):
    logging.disable(logging.WARNING)
    run = TOOLS[tool](*load(study, job), JOBS[job][0], threads)
    cpu, wall = [], []
    # The first run of a tool that compiles is never its best.
    while sum(wall) < REPEAT_FOR_SECONDS or (tool in ("gliomakit", "pictologics") and len(wall) < 3):
        started = time.process_time(), time.perf_counter()
        features = run()
        cpu.append(time.process_time() - started[0])
        wall.append(time.perf_counter() - started[1])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return {"features": features, "cpu": min(cpu), "wall": min(wall), "gb": peak, "first": [cpu[0], wall[0]]}


def time_apart(python, study, tool, job, threads, **environment):
    command = [python, __file__, str(study), "--threads", str(threads), "--jobs", job, "--here", tool]
    variables = os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads)) | environment
    return json.loads(subprocess.check_output(command, env=variables, text=True).splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=PYTHON", help=", ".join([*TOOLS][1:]))
    parser.add_argument("--jobs", nargs="+", default=[*JOBS, "compile"], choices=[*JOBS, "compile"])
    parser.add_argument("--here", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        study = options.study.resolve()
        # flash-radiomics writes its results into the working folder.
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            print(json.dumps(time_here(study, options.here, options.jobs[0], options.threads)))
        return
    pythons = {"gliomakit": sys.executable} | dict(peer.split("=", 1) for peer in options.peer)
    print(
        f"{'job':14} {'tool':12} {'features':>8} {'CPU s':>9} {'wall s':>9} {'peak GB':>8} {'x CPU':>7} {'x wall':>7}"
    )
    for job in (job for job in options.jobs if job in JOBS):
        rows = {}
        tools = [tool for tool in pythons if tool != "pictologics" or job == "unfiltered"]
        # A machine's speed drifts, so for the quickest job the tools take turns.
        for tool in tools * (ROUNDS if job == "unfiltered" else 1):
            row = time_apart(pythons[tool], options.study, tool, job, options.threads)
            rows[tool] = row | {clock: min(row[clock], rows.get(tool, row)[clock]) for clock in ("cpu", "wall")}
        for tool, row in rows.items():
            ratios = " ".join(f"{row[clock] / rows['gliomakit'][clock]:7.1f}" for clock in ("cpu", "wall"))
            figures = f"{row['features']:8} {row['cpu']:9.3f} {row['wall']:9.3f} {row['gb']:8.2f}"
            print(f"{job:14} {tool:12} {figures} {ratios}", flush=True)
    if "compile" in options.jobs:
        with tempfile.TemporaryDirectory() as empty:
            row = time_apart(
                sys.executable, options.study, "gliomakit", "filtered", options.threads, NUMBA_CACHE_DIR=empty
            )
        print(f"Compiling: {row['first'][0] - row['cpu']:.1f} CPU s, {row['first'][1] - row['wall']:.1f} wall s")


if __name__ == "__main__":
    main()
