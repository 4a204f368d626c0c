"""The scans with masks that the segmenter and the click network learn from, and those kept back to test them."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from gliomakit.cohort.read import read_cohort
from gliomakit.imaging.folder import read_study
from gliomakit.imaging.image import Image
from gliomakit.imaging.study import TumourMask
from gliomakit.preprocess.prepare import PreparedStudy, PrepareOptions, prepare
from gliomakit.segmentation.dataset import cached_case, labelled_rows, read_labelled
from gliomakit.segmentation.inference import Segmenter
from gliomakit.segmentation.samples import TrainingCase

LOWER_GRADE, SCLEROSIS = "LGG Segmentation Dataset", "Ljubljana multiple sclerosis"
# No patient of these institutions of the lower-grade set is trained on, unless the cohort has them too.
TEST_INSTITUTIONS = ("FG", "HT")
SCLEROSIS_PATIENTS = {"cross_sectional/MNI": ("07", "26"), "longitudinal/raw": ("01", "03", "04", "09", "20")}
TERMS = (
    "For research only, under CC BY-NC-SA 4.0, the terms of the LGG Segmentation Dataset (Buda, Saha and Mazurowski, "
    "from TCGA-LGG), whose masks are its authors' work. Also trained on public, de-identified scans of BraTS-Africa, "
    "UPENN-GBM, TCGA-GBM, TCGA-LGG and one further BraTS 2021 collection, with the masks that those collections' "
    "experts and the BraTS annotators drew or approved (CC BY, or the BraTS challenge's citation terms)."
)
UNCONFIRMED = "These terms are as third parties state them, and are not confirmed with the publishers."
_UNCHECKED = PrepareOptions(check_order=False, check_match=False)
_SCLEROSIS_SEQUENCES = {"T1": "t1", "T1W": "t1", "T1POST": "t1c", "T2": "t2", "T2W": "t2", "FLAIR": "flair"}


@dataclass(frozen=True)
class Labelled:
    """One study. A patient may have several, so the `name` is that of its files in the cache."""

    name: str
    patient: str
    collection: str
    read: Callable[[], tuple[PreparedStudy, TumourMask]]
    is_test: bool = False

    def case(self, cache: Path) -> TrainingCase:
        return cached_case(cache / f"{self.name}.safetensors", self.read)

    def probabilities(self, segmenter: Segmenter, cache: Path) -> np.ndarray:
        """Of whole tumour, core and enhancing tumour. They are kept on disk, in steps of 1/255."""
        path = cache / f"{self.name}-{segmenter.model.checksum[:12]}.npz"
        if not path.exists():
            images = self.case(cache).images.float().numpy()
            found = segmenter.probabilities(images) * images.any(0)
            np.savez_compressed(path, found=np.rint(255 * found).astype(np.uint8))
        return np.load(path)["found"] / np.float32(255)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cohort", type=Path, help="a table of the 94 public studies at 1 mm, with their masks")
    parser.add_argument("--lower-grade", type=Path, required=True, help="the lower-grade set's folder kaggle_3m")
    parser.add_argument("--cache", type=Path, default=Path("build/scans"), help="for prepared scans and checkpoints")


def gliomas(cohort: Path, lower_grade: Path) -> Iterator[Labelled]:
    rows = labelled_rows(read_cohort(cohort))
    for row in rows:
        yield Labelled(f"brats-{row['id']}", row["id"], row["collection"], partial(read_labelled, row))
    in_cohort = {row["id"] for row in rows}
    for folder in sorted(lower_grade.glob("TCGA_*")):
        _, institution, number, *_ = folder.name.split("_")
        patient = f"TCGA-{institution}-{number}"
        is_test = institution in TEST_INSTITUTIONS and patient not in in_cohort
        yield Labelled(f"lgg-{patient}", patient, LOWER_GRADE, partial(_read_lower_grade, folder), is_test)


def patient_table(studies: Sequence[Labelled]) -> pd.DataFrame:
    """One row for each patient. One who is in two collections is listed under the first."""
    rows = [{"id": study.patient, "collection": study.collection} for study in studies]
    return pd.DataFrame(rows).drop_duplicates("id")


def sclerosis(root: Path) -> Iterator[Labelled]:
    """Brains without a tumour."""
    for number in SCLEROSIS_PATIENTS["cross_sectional/MNI"]:
        files = (root / "cross_sectional/MNI" / f"patient{number}").glob("[TF]*.gz")
        yield from _tumour_free(f"mni-patient{number}", "", {path.name.split("_")[0]: path for path in files})
    for number in SCLEROSIS_PATIENTS["longitudinal/raw"]:
        for study in ("study1", "study2"):
            files = (root / "longitudinal/raw" / f"patient{number}").glob(f"{study}_*.gz")
            named = {path.name.removeprefix(f"{study}_").split(".")[0]: path for path in files}
            yield from _tumour_free(f"patient{number}", f"-{study}", named)


def _tumour_free(patient: str, visit: str, files: dict[str, Path]) -> Iterator[Labelled]:
    def read() -> tuple[PreparedStudy, TumourMask]:
        prepared = prepare(read_study({_SCLEROSIS_SEQUENCES[name]: path for name, path in files.items()}), _UNCHECKED)
        grid = prepared.brain.grid
        return prepared, TumourMask(Image(np.zeros(grid.shape, np.uint8), grid))

    if "FLAIR" in files:
        yield Labelled(f"ms-{patient}{visit}", f"ms-{patient}", SCLEROSIS, read)


def _read_lower_grade(folder: Path) -> tuple[PreparedStudy, TumourMask]:
    sys.path.append(str(Path(__file__).parents[1] / "Testing" / "Benchmarks"))
    from segmenter_lower_grade import read_prepared

    return read_prepared(folder)
