"""Times one prediction, a table, training and an evaluation: `python Testing/Benchmarks/prediction.py DATA`."""

import sys
import tempfile
import timeit
from pathlib import Path

from gliomakit.cohort.read import read_cohort
from gliomakit.core.results import Volumes
from gliomakit.core.training import TrainOptions
from gliomakit.evaluation.metrics import summarise, with_truth
from gliomakit.learners.volumetric.predict import predict_case
from gliomakit.learners.volumetric.score import score
from gliomakit.learners.volumetric.train import train
from gliomakit.models.folder import load_model
from gliomakit.pipeline.predictions import predict_table

if __name__ == "__main__":
    model, cohort = load_model("volumetric"), read_cohort(Path(sys.argv[1]) / "volumes.csv")
    large = cohort.sample(2500, replace=True, random_state=0).assign(id=[str(number) for number in range(2500)])
    scored = with_truth(score(model, large), large)
    with tempfile.TemporaryDirectory() as folder:
        jobs = {
            "One patient": lambda: predict_case(model, Volumes(90, 40, 25, 50), 65, {}),
            "A table of 2,500": lambda: predict_table(model, large),
            "Figures of 2,500, with 1,000 resamples": lambda: summarise(scored),
            f"Training on {len(cohort):,}": lambda: train(cohort, Path(folder), TrainOptions()),
        }
        for name, job in jobs.items():
            print(f"{name}: {min(timeit.repeat(job, number=1, repeat=3)):.4f} s")
