"""Studies an hour and peak memory of `glioma batch`, as a whole process, reports included.

    python Testing/Benchmarks/batch.py COHORT --cases 20 200 -- --jobs 2

COHORT is a table or folder of prepared studies, repeated under new ids to reach each size. What follows `--` goes to
`glioma batch`. Every case is segmented, unless that holds --use-masks.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from gliomakit.cohort.read import read_cohort
from gliomakit.cohort.write import write_table


def measure(table, out, options):
    """Seconds, CPU seconds, and the peak resident megabytes of the main process and of all together."""
    command = [sys.executable, "-m", "gliomakit", "batch", table, "--out", out, "--ignore-masks", *options]
    start, main, total, cpu = time.perf_counter(), 0, 0, {}
    with tempfile.TemporaryFile("w+") as log:
        run = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT)
        while run.poll() is None:
            with suppress(psutil.Error):
                family = [run, *run.children(recursive=True)]
                sizes = [process.memory_info().rss / 1e6 for process in family]
                main, total = max(main, sizes[0]), max(total, sum(sizes))
                cpu |= {process.pid: sum(process.cpu_times()[:2]) for process in family}
            time.sleep(0.1)
        if run.returncode:
            log.seek(0)
            sys.exit(log.read())
    return time.perf_counter() - start, sum(cpu.values()), main, total


def main():
    own, options = sys.argv[1:], []
    if "--" in own:
        own, options = own[: own.index("--")], own[own.index("--") + 1 :]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--cases", type=int, nargs="+", default=[20, 200])
    arguments = parser.parse_args(own)
    cohort = read_cohort(arguments.cohort)
    print("cases  seconds  per hour  CPU s a case  main MB  all MB  rerun s")
    for count in arguments.cases:
        with tempfile.TemporaryDirectory() as folder:
            table, out = Path(folder, "cohort.csv"), Path(folder, "out")
            rows = cohort.iloc[[n % len(cohort) for n in range(count)]]
            write_table(rows.assign(id=[f"case-{n}" for n in range(count)]), table)
            seconds, cpu, main_mb, all_mb = measure(table, out, options)
            rerun = measure(table, out, options)[0]
        speed = f"{count:5}  {seconds:7.1f}  {count * 3600 / seconds:8.0f}  {cpu / count:12.2f}"
        print(f"{speed}  {main_mb:7.0f}  {all_mb:6.0f}  {rerun:7.1f}", flush=True)


if __name__ == "__main__":
    main()
