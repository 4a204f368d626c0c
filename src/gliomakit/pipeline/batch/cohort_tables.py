"""cohort.csv and features.csv: the tables that make a batch's folder a cohort for other commands."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from gliomakit.cohort import batch_folder
from gliomakit.cohort.headings import IMAGES, VOLUMES, namesakes
from gliomakit.cohort.write import in_words
from gliomakit.core.radiomics import FeatureRow
from gliomakit.imaging.corrections import MASK_FILES, corrected_files
from gliomakit.pipeline.batch.cases import BatchCase, Outcome


def cohort_name(out: Path) -> str:
    """cohort.csv, unless the user has a file of that name there, such as the table that the batch was given."""
    spare, usual = batch_folder.SPARE_COHORT, batch_folder.COHORT
    is_taken = (out / usual).exists() and not batch_folder.checksums_file(out, usual).exists()
    return spare if is_taken or batch_folder.checksums_file(out, spare).exists() else usual


def cohort_table(cohort: pd.DataFrame, cases: Sequence[BatchCase], outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """What is known of each patient, with the paths of the scans and of the case's mask. It holds no prediction."""
    table = cohort.reset_index(drop=True)
    # Volumes that came with the cohort are of other masks.
    table = table.rename(columns={name: f"given {name}" for name in VOLUMES if f"given {name}" not in table})
    for role in {"study", *IMAGES} & set(table) - set(namesakes(table)):
        table[role] = [case.inputs.get(role) for case in cases]
    table["mask"] = [_mask_path(case, outcome) for case, outcome in zip(cases, outcomes, strict=True)]
    table["labels"] = [None if case.has_scans else case.labels for case in cases]

    # What the analysis took from the scans' headers and names, or from the options, must hold for other commands too.
    options = cases[0].settings["options"]
    learnt = {
        "age": [
            case.age if outcome.age is None else outcome.age for case, outcome in zip(cases, outcomes, strict=True)
        ],
        "treated": [outcome.treated or case.treated for case, outcome in zip(cases, outcomes, strict=True)],
        "trusted": [case.trusted or not (options["check_order"] and options["check_match"]) or None for case in cases],
    }
    table = table.assign(**learnt)
    unused = [name for name in ("labels", *learnt) if table[name].isna().all()]
    return in_words(table.drop(columns=[*unused, *VOLUMES], errors="ignore"))


def _mask_path(case: BatchCase, outcome: Outcome) -> str | None:
    """Our own files are named from the batch's folder, so that it can be moved."""
    if outcome.status != "ok":
        return None
    if not case.has_scans:
        return case.mask
    corrected = corrected_files(case.folder) if outcome.values["mask_source"] == "corrected" else []
    return Path(os.path.relpath(next(iter(corrected), case.folder / MASK_FILES[0]), case.out)).as_posix()


def features_table(cases: Sequence[BatchCase], outcomes: Sequence[Outcome]) -> tuple[pd.DataFrame, list[str]]:
    """A row for each case that has features, and what to tell the user of empty rows and cells."""
    # It loads Numba, which a batch without features does not need.
    from gliomakit.pipeline.features import column_order, shape_once

    rows, remarks = {}, Counter[str]()
    for case, outcome in zip(cases, outcomes, strict=True):
        if outcome.status != "ok":
            continue
        stored = batch_folder.read_features_file(case.folder) if outcome.radiomics else None
        row = stored or FeatureRow({}, {"": "there are no scans to measure"})
        remarks.update(row.notes)
        if row.values:
            rows[case.id] = shape_once(row.values)
    table = pd.DataFrame(list(rows.values()), dtype=float)
    # The order does not depend on which sequences the first patient has.
    images = column_order({name.partition("_")[0] for name in table})
    columns = sorted(table, key=lambda name: -1 if "_shape_" in name else images.index(name.partition("_")[0]))
    notes = [f"Features are missing in {count} of the cases ({why})." for why, count in remarks.most_common(5)]
    return pd.concat([pd.DataFrame({"id": list(rows)}), table[columns]], axis=1), notes
