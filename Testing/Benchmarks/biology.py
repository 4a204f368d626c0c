"""Times `glioma biology` on a synthetic cohort: `python Testing/Benchmarks/biology.py [--size 1] [--no-peers]`.

Size 1 is the target: 500 patients, 20,000 genes and 450,000 sites in 300 s and 6 GB. Smaller sizes have that share
of the genes, sites and cell lines. The peers are R's limma and GSVA, where they are installed.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.omics import patient_table, write_cohort

from gliomakit.biology.compare import compare
from gliomakit.biology.gene_sets import set_scores
from gliomakit.biology.moderated import moderated_t
from gliomakit.biology.options import flag

PATIENTS = 500
PEERS = """suppressMessages({library(limma); library(GSVA)}); x <- matrix(rnorm(20000 * 500), 20000)
dimnames(x) <- list(1:20000, 1:500); sets <- setNames(lapply(1:10, function(i) sample(rownames(x), 150)), 1:10)
ssgsea <- system.time(capture.output(gsva(x[, 1:100], sets, method = "ssgsea")))[[3]]; x[1:10000, 1] <- NA
cat(system.time(eBayes(lmFit(x, cbind(1, 1:500 %% 2))))[[3]], ssgsea)"""


def whole_command(size):
    with tempfile.TemporaryDirectory() as name:
        genes, sites, lines = round(20_000 * size), round(450_000 * size), max(40, round(800 * size))
        scores, files = write_cohort(Path(name), PATIENTS, genes, sites, lines, drugs=198, sets=50)
        options = [str(part) for option, path in files.items() for part in (flag(option), path)]
        command = [sys.executable, "-m", "gliomakit", "biology", str(scores), *options, "--out", f"{name}/out"]
        start, memory, cpu = time.perf_counter(), 0, {}
        process = psutil.Popen(command, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                memory = max(memory, sum(member.memory_info().rss for member in family))
                cpu |= {member.pid: sum(member.cpu_times()[:2]) for member in family}
            time.sleep(0.1)
        if process.returncode:
            sys.exit("The command failed.")
        print(
            f"{PATIENTS} patients, {genes:,} genes, {sites:,} sites: {time.perf_counter() - start:.0f} s, "
            f"{sum(cpu.values()):.0f} CPU s, {memory / 1e9:.1f} GB in all processes (at size 1: 300 s, 6 GB)"
        )


def beside_peers():
    random, patients = np.random.default_rng(0), patient_table(np.arange(PATIENTS) % 2)
    values = pd.DataFrame(random.normal(size=(20_000, PATIENTS)), columns=patients.index).rename(index=str)
    sets = {str(number): list(random.choice(values.index, 150, replace=False)) for number in range(10)}
    gaps = values.copy()
    gaps.iloc[:10_000, 0] = np.nan
    peers = (
        subprocess.run(["Rscript", "-e", PEERS], capture_output=True, text=True) if shutil.which("Rscript") else None
    )
    theirs = [f"{text} s" for text in peers.stdout.split()] if peers and not peers.returncode else ["not installed"] * 2
    jobs = {
        "Moderated t of 20,000 features, half with a gap: {:.2f} s; limma {}": lambda: compare(
            moderated_t, gaps, patients
        ),
        "ssGSEA of 10 sets in 100 patients: {:.2f} s; GSVA {}": lambda: set_scores(
            values.iloc[:, :100], sets, "ssgsea"
        ),
    }
    for (text, job), peer in zip(jobs.items(), theirs, strict=True):
        start = time.perf_counter()
        job()
        print(text.format(time.perf_counter() - start, peer))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=float, default=0.25)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    whole_command(arguments.size)
    if not arguments.no_peers:
        beside_peers()
