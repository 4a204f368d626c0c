"""All maps from 128 x 128 x 30 x 60 series, as a whole process, and the gamma-variate fit beside SciPy's.

python Testing/Benchmarks/maps.py
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from scipy.optimize import curve_fit

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.physiology import Head, head_grid, save

from gliomakit.physiology import gamma
from gliomakit.physiology.perfusion import curves_of

SCIPY_VOXELS = 400


def simulate(folder):
    head = Head(head_grid((128, 128, 30)), noise=0.008)
    series = {"dwi": head.dwi(30, 0.4, 0.01), "dsc-ge": head.dsc("ge"), "dsc-se": head.dsc("se", late_s=2.2)}
    for name, frames in (series | {"gre": head.gre()[0], "se": head.se()}).items():
        save(frames, folder / f"{name}.nii")
    fits(curves_of(series["dsc-ge"], "dsc-ge", steady=False))


def fits(curves):
    frames, interval = np.array(curves.timing.first_pass), curves.timing.interval
    start = time.process_time()
    gamma.fit(curves.values, interval, curves.timing.first_pass, curves.noise)
    ours = (time.process_time() - start) / curves.values.shape[1]

    def variate(t, peak, onset, rise, alpha):
        x = np.maximum((t - onset) / rise, 1e-9)
        return peak * (x * np.exp(1 - x)) ** alpha

    times, start = frames * interval, time.process_time()
    for curve in np.random.default_rng(0).choice(curves.values[frames].T, SCIPY_VOXELS):
        with warnings.catch_warnings(action="ignore"):
            try:
                curve_fit(variate, times, curve, [curve.max(), times[1], max(times[curve.argmax()] - times[1], 1), 3])
            except RuntimeError:
                continue
    peer = (time.process_time() - start) / SCIPY_VOXELS
    print(f"Gamma-variate fit, CPU time a voxel: {ours * 1e6:.1f} us; scipy.optimize.curve_fit: {peer * 1e6:.0f} us")
    print(f"  {peer / ours:.0f} times as fast (target: 50), on {curves.values.shape[1]:,} voxels")


def whole_process(folder):
    options = [part for file in sorted(folder.glob("*.nii")) for part in (f"--{file.stem}", file)]
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", "gliomakit", "maps", *options, "--out", folder / "maps"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, used = os.wait4(child.pid, 0)
    assert status == 0
    print(
        f"glioma maps, {len(list((folder / 'maps').glob('*.nii.gz'))) - 3} maps: {time.perf_counter() - start:.1f} s "
        f"(target: 10), {used.ru_utime + used.ru_stime:.1f} CPU s, {used.ru_maxrss / 1e6:.2f} GB (target: 2)"
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        simulate(Path(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as name:
            # In a process of its own, since a child's peak memory starts from its parent's.
            subprocess.run([sys.executable, __file__, name], check=True)
            whole_process(Path(name))
