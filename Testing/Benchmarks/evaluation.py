"""Times `glioma evaluate` on 2,500 patients beside R, and the nomogram: `python Testing/Benchmarks/evaluation.py`.

Each command is a whole process. R does only the core of the job: the pooled bootstrap intervals and paired tests,
with no subgroups, curves or figures.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.scored import made_up_scores
from support.volumetric import made_up_cohort

from gliomakit.cohort.write import write_table
from gliomakit.core.names import MARKERS
from gliomakit.core.results import Volumes
from gliomakit.learners.volumetric.predict import predict_case
from gliomakit.models.folder import Card, load_model, save_model
from gliomakit.pipeline.recipes.nomogram import read

PATIENTS = 2500
THREE = ("idh", "codel_1p19q", "grade4")
PEER = """
suppressPackageStartupMessages({ library(pROC); library(survival) })
d <- read.csv(commandArgs(TRUE)[1])
for (marker in commandArgs(TRUE)[-1]) {
  model <- roc(d[[marker]], d[[paste0("pred_", marker)]], quiet = TRUE)
  ci.auc(model, method = "bootstrap", boot.n = 1000, progress = "none")
  ci.thresholds(model, thresholds = 0.5, boot.n = 1000, progress = "none")
  roc.test(model, roc(d[[marker]], d$age, quiet = TRUE))
}
y <- Surv(d$os_days, d$os_event)
c_index <- replicate(1000, {
  i <- sample.int(nrow(d), replace = TRUE)
  concordancefit(y[i], d$risk[i], reverse = TRUE, std.err = FALSE)$concordance
})
paired <- concordance(coxph(y ~ d$risk), coxph(y ~ d$age))
test <- survdiff(y ~ d$high_risk)
"""


def timed(name, *command):
    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, used = time.perf_counter(), cpu()
    subprocess.run([str(part) for part in command], check=True, capture_output=True)
    wall = time.perf_counter() - start
    print(f"{name}: {wall:.1f} s ({cpu() - used:.1f} CPU s)", flush=True)
    return wall


def main(folder):
    def evaluate(name, *arguments):
        return timed(name, sys.executable, "-m", "gliomakit", "evaluate", *arguments, "--out", folder / "out")

    def stored(name, scores):
        card = Card(name, "volumetric", validation={"method": "made up"})
        return save_model(folder / name, card, {}, {"predictions": scores}).path

    print(f"{PATIENTS:,} patients and 1,000 resamples; the target is 10 s.")
    write_table(made_up_cohort(PATIENTS, sites=("A", "B", "C")), folder / "cohort.csv")
    evaluate("volumetric on a cohort table", "volumetric", folder / "cohort.csv")
    evaluate("Eleven markers, overall and progression-free survival", stored("all", made_up_scores(PATIENTS, MARKERS)))
    three = stored("three", made_up_scores(PATIENTS, THREE, progression=False))
    ours = evaluate("Three markers and survival", three)
    if shutil.which("Rscript"):
        (folder / "peer.R").write_text(PEER, encoding="utf-8")
        peer = timed("The same in R", "Rscript", folder / "peer.R", three / "training/predictions.csv", *THREE)
        print(f"R takes {peer / ours:.1f} times as long; the target is 2.")

    nomogram, result = load_model("nomogram"), predict_case(load_model("volumetric"), Volumes(60, 10, 2, 50), 45)
    print(f"Reading the nomogram: {min(timeit.repeat(lambda: read(nomogram, result, 45, {}), number=1)) * 1e3:.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
