"""Wall time and peak memory of whole `glioma` processes.

python Testing/Benchmarks/commands.py STUDY_DIR... [--repeats 3]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def run(arguments):
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "gliomakit", *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"glioma {arguments[0]} failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as out:
        jobs = {"--help": ["--help"], "demo": ["demo", "--out", out]}
        for study in arguments.studies:
            analyze = ["analyze", study, "--age", "60", "--out", out]
            jobs[f"analyze {study.name}"] = analyze
            jobs[f"analyze {study.name} --mask"] = [*analyze, "--mask", Path(out, "segmentation.nii.gz")]
        for name, command in jobs.items():
            seconds, gigabytes = zip(*(run(command) for _ in range(arguments.repeats)), strict=True)
            print(f"{name}: {statistics.median(seconds):.2f} s, {max(gigabytes):.2f} GB", flush=True)


if __name__ == "__main__":
    main()
