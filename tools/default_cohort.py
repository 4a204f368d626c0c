"""The patients that the bundled `default` model learns from: five sources, joined into one row a patient."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from marker_rates import tcga_markers

from gliomakit.cohort.read import read_cohort
from gliomakit.cohort.rows import rows_of
from gliomakit.core.names import MARKERS, SEQUENCES
from gliomakit.imaging.study import Study
from gliomakit.imaging.write import write_image
from gliomakit.models.folder import load_model
from gliomakit.pipeline.case import Case
from gliomakit.predictors.base import Evidence
from gliomakit.predictors.default.measures import MEASURES
from gliomakit.predictors.default.reading import read_patient, read_patients
from gliomakit.predictors.inputs import VOLUMES, read_row_study
from gliomakit.preprocess.outline import as_stripped
from gliomakit.preprocess.prepare import PrepareOptions
from gliomakit.survival.time import DAYS_PER_MONTH

_CLINICAL = ["site", "collection", "fold", "age", "sex", "grade", *MARKERS, "os_days", "os_event"]
_MEASURED = [*VOLUMES, *MEASURES]
# TCGA gives a hospital one code for its glioblastomas and another for its lower-grade tumours.
# Its hospitals with ten patients or fewer are left out together.
_HOSPITALS = {"02": "MD Anderson", "08": "UCSF", "HT": "St Joseph's"}
_HOSPITALS |= {"06": "Henry Ford", "DU": "Henry Ford", "19": "Case Western", "FG": "Case Western"}
_HOSPITALS |= {"76": "Thomas Jefferson", "CS": "Thomas Jefferson"}
# The lower-grade set has no voxel size, and the one that is assumed makes a few brains too large to be believed.
_UNCHECKED = PrepareOptions(check_order=False, check_match=False)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--studies", type=Path, required=True, help="a table of the 94 public studies at 1 mm")
    parser.add_argument("--lower-grade", type=Path, required=True, help="the lower-grade set's folder kaggle_3m")
    parser.add_argument(
        "--cache", type=Path, default=Path("build/default"), help="for prepared scans, masks and measures"
    )


def training_cohort(data: Path, studies: Path, lower_grade: Path, cache: Path) -> pd.DataFrame:
    """Each patient's results and measures. Where there are scans, the measures are those of the automatic mask."""
    names = ("volumes.csv", "features/flair_t1c.csv", "masks.csv", "cohort.csv")
    volumes, statistics, masks, scanned = (read_cohort(data / name) for name in names)
    automatic = scanned_patients(studies, lower_grade, cache)[_MEASURED]
    if not (of_masks := cache / "masks.csv").exists():
        _measured(masks[~masks["id"].isin(automatic.index)]).to_csv(of_masks)

    # The first source that has a measure gives it. An automatic mask takes nothing from the experts' masks.
    measures = _first_known(pd.read_csv(of_masks, index_col="id"), _measured(volumes), _measured(statistics))
    measures = pd.concat([automatic, measures.drop(automatic.index, errors="ignore")])

    clinical = _first_known(
        *(table.set_index("id").filter(_CLINICAL) for table in (volumes, statistics, masks, scanned))
    )
    cohort = _first_known(clinical, _tcga_results(data)).reindex(measures.index).filter(_CLINICAL).join(measures)
    cohort["collection"] = cohort["collection"].fillna(cohort["site"].map({"UTSW": "UTSW-Glioma", "UCSF": "UCSF-PDGM"}))
    code = cohort.index.to_series().str.extract(r"^TCGA-(\w\w)-", expand=False)
    cohort["institution"] = code.map(_HOSPITALS).fillna(cohort["site"])
    return cohort.sort_index().reset_index(names="id")


def _first_known(first: pd.DataFrame, *others: pd.DataFrame) -> pd.DataFrame:
    for other in others:
        first = first.combine_first(other)
    return first


def _measured(cohort: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(read_patients(cohort)).set_index("id")[_MEASURED]


def _tcga_results(data: Path) -> pd.DataFrame:
    sheet = pd.read_csv(data / "clinical/ceccarelli2016.csv", index_col="patient")
    return tcga_markers(data).assign(
        site="TCGA",
        collection=sheet["Study"].str.contains("Lower").map({True: "TCGA-LGG", False: "TCGA-GBM"}),
        age=sheet["Age..years.at.diagnosis."],
        sex=sheet["Gender"].map({"female": "F", "male": "M"}),
        grade=sheet["Grade"].map({"G2": 2.0, "G3": 3.0, "G4": 4.0}),
        os_days=(sheet["Survival..months."] * DAYS_PER_MONTH).round(),
        os_event=sheet["Vital.status..1.dead."],
    )


def scans_of(studies: Path, lower_grade: Path) -> Iterator[tuple[str, Callable[[], Study]]]:
    """Each patient's id, and how to read their scans. A patient who is in both sets has the better copy."""
    sys.path.append(str(Path(__file__).parents[1] / "Testing" / "Benchmarks"))
    from segmenter_lower_grade import read

    def read_lower_grade(folder: Path) -> Study:
        return read(folder)[0]

    rows = {row["id"]: row for row in rows_of(read_cohort(studies))}
    for patient, row in rows.items():
        yield patient, partial(read_row_study, row, SEQUENCES)
    for patient, folder in lower_grade_folders(lower_grade).items():
        if patient not in rows:
            yield patient, partial(read_lower_grade, folder)


def lower_grade_folders(root: Path) -> dict[str, Path]:
    """By the id that the patient has in the other sources."""
    return {"-".join(folder.name.split("_")[:3]): folder for folder in sorted(root.glob("TCGA_*"))}


def scanned_patients(studies: Path, lower_grade: Path, cache: Path) -> pd.DataFrame:
    """By id: the files of each patient's prepared scans and automatic mask, and the measures of those."""
    masks = cache / f"segmenter-{load_model('segmenter').checksum[:12]}"
    rows = []
    for patient, read in scans_of(studies, lower_grade):
        if not (stored := masks / f"{patient}.json").exists():
            store_case(Case.segmented(read(), options=_UNCHECKED), cache / "prepared" / patient, stored)
        rows.append({"id": patient, **json.loads(stored.read_bytes())})
    return pd.DataFrame(rows).set_index("id")


def store_case(case: Case, scans: Path, stored: Path) -> None:
    """The prepared `scans` serve every segmenter. The mask is written beside the patient's `stored` row."""
    assert case.mask and case.scans and case.scans.prepared
    images = case.scans.prepared.images
    if not all(map(as_stripped, images.values())):
        # A brain that is too large would be taken for a head when it is read, so it is kept with its skull.
        images = case.scans.study.images
    files = {name: scans / f"{name}.nii" for name in images}
    for name, path in files.items():
        if not path.exists():
            write_image(images[name], path)
    files["mask"] = stored.with_suffix(".nii.gz")
    write_image(case.mask.image, files["mask"])
    found = read_patient(Evidence(case.mask, case.mask.volumes(), scans=case.scans))
    row = {name: str(path.resolve()) for name, path in files.items()} | {name: found[name][0] for name in _MEASURED}
    stored.write_text(json.dumps(row | {"labels": "brats2023" if "t1c" in files else "whole", "trusted": True}))
