"""The inputs that several jobs share. Each is built once in a run, outside the timing."""

import os
import shutil
from functools import cached_property
from pathlib import Path

from Benchmarks.speed.job import Missing

AGE = 60
USUAL_ML = 100
# Not the seed of any test.
SEED = 2718
NETWORK_INPUT = (4, 88, 112, 88)


class Inputs:
    def __init__(self, options, work):
        self.options, self.work, self.device, self._cases = options, work, options.device, {}

    def folder(self, name):
        (self.work / name).mkdir(parents=True, exist_ok=True)
        return self.work / name

    def path(self, option):
        if not (path := getattr(self.options, option)):
            raise Missing(f"--{option} was not given")
        return path.resolve()

    @property
    def data(self):
        if not (folder := os.environ.get("GLIOMA_TEST_DATA")):
            raise Missing("GLIOMA_TEST_DATA does not name the real-data folder")
        return Path(folder).resolve()

    def table(self, name, frame):
        from gliomakit.cohort.write import write_table

        write_table(frame, path := self.folder("tables") / f"{name}.csv")
        return str(path)

    def patients(self, count):
        from support.volumetric import made_up_cohort

        table = self.table(f"patients-{count}", made_up_cohort(count, sites=("A", "B", "C"), seed=SEED))
        return f"{count:,} made-up patients", {"table": table}

    @cached_property
    def studies(self):
        """The rows of --studies, from the smallest tumour to the largest."""
        from gliomakit.cohort.read import read_cohort
        from gliomakit.imaging.masks import read_mask

        cohort = read_cohort(self.path("studies"))
        ml = [read_mask(row.mask, row.labels).volumes().whole for row in cohort.itertuples()]
        return cohort.assign(whole_ml=ml).sort_values("whole_ml")

    def case(self, size):
        """A prepared study in words, and the keywords of `analyze` for it and its mask."""
        if size not in self._cases:
            self._cases[size] = self._phantom() if size == "small" and not self.options.studies else self._real(size)
        return self._cases[size]

    def _real(self, size):
        from gliomakit.core.names import SEQUENCES

        places = {"small": 0, "usual": (self.studies["whole_ml"] - USUAL_ML).abs().argmin(), "large": -1}
        row, folder = self.studies.iloc[places[size]], self.folder(f"{size}-study")
        for name in SEQUENCES:
            shutil.copyfile(row[name], folder / (name + "".join(Path(row[name]).suffixes)))
        given = {"study": str(folder), "age": AGE, "mask": str(row["mask"]), "labels": row["labels"]}
        return f"{row['id']}, {row['whole_ml']:.0f} mL", given

    def _phantom(self):
        from gliomakit.imaging.phantom import phantom_with_truth
        from gliomakit.imaging.write import write_image

        (study, truth), folder, mask = phantom_with_truth(SEED), self.folder("phantom"), self.work / "phantom.nii.gz"
        for name, image in study.images.items():
            write_image(image, folder / f"{name}.nii.gz")
        write_image(truth.image, mask)
        given = {"study": str(folder), "age": AGE, "mask": str(mask), "labels": "brats2023"}
        return f"the synthetic phantom, {truth.volumes().whole:.0f} mL", given

    def cohort_of(self, size):
        """A table of that one case."""
        import pandas as pd

        words, given = self.case(size)
        files = {file.name.partition(".")[0]: file for file in Path(given["study"]).iterdir()}
        row = {"id": size, "age": AGE, "mask": given["mask"], "labels": given["labels"]} | files
        return words, self.table(f"{size}-case", pd.DataFrame([row]))


def read_case(given):
    from gliomakit.imaging.folder import read_study
    from gliomakit.imaging.masks import read_mask

    return read_study(given["study"]), read_mask(given["mask"], given["labels"])


def full_size_network():
    """An untrained ResNet-10, and twelve patients whose volumes are noise."""
    import numpy as np
    import pandas as pd
    import torch

    from gliomakit.predictors.deep.network import Network
    from gliomakit.predictors.deep.settings import Settings
    from gliomakit.predictors.table import Table, objects

    table = pd.DataFrame({"os_days": np.arange(12) * 40.0 + 40, "os_event": 1, "whole_ml": 50, "spacing": 1})
    table = table.assign(idh=[0, 1] * 6, codel_1p19q=[0, 1] * 6, grade4=[0, 1] * 6)
    torch.manual_seed(SEED)
    settings = Settings(stop_share=0)
    return Network(settings, settings.tasks), Table(
        Table.of(table.assign(id=""), table), volume=objects(torch.randn(12, *NETWORK_INPUT).half())
    )
