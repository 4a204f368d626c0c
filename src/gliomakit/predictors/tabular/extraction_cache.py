"""A cohort's features from its images. Each patient's are kept in the user's cache, under a digest of their files.

The cache is `gliomakit/features` in the user's cache folder, or `features` in the folder that `GLIOMA_CACHE` names. It
holds feature values without ids, and can be deleted at any time.
"""

import hashlib
import json
import math
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from gliomakit.cohort.batch_folder import stored_features
from gliomakit.cohort.features import Features
from gliomakit.cohort.headings import IMAGES, namesakes
from gliomakit.cohort.rows import Row, rows_of
from gliomakit.core.errors import naming
from gliomakit.core.files import write_text
from gliomakit.core.progress import Progress
from gliomakit.core.radiomics import FeatureRow
from gliomakit.core.version import __version__
from gliomakit.imaging.fingerprints import content_digest
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.resample import coincide, resample_mask
from gliomakit.predictors.base import Sources
from gliomakit.predictors.inputs import read_row_study
from gliomakit.predictors.tabular.extraction import Extraction, columns_of, extract
from gliomakit.preprocess.scans import options_for

CACHE_VARIABLE = "GLIOMA_CACHE"
# Study folders that are opened to see which images the cohort has.
_SAMPLED = 5
_MOST_NOTES = 5


def cache_folder() -> Path:
    usual = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
    return Path(os.environ.get(CACHE_VARIABLE) or Path(usual, "gliomakit"), "features")


def image_shares(cohort: pd.DataFrame) -> dict[str, float]:
    """For each image, the share of the patients with a mask and scans who have it."""
    rows = [row for row in _rows(cohort) if "mask" in row and row.keys() & {"study", *IMAGES}]
    if any("study" in row for row in rows):
        rows = rows[:: math.ceil(len(rows) / _SAMPLED)]
    counts: Counter[str] = Counter()
    for row in rows:
        with naming(row["id"]):
            counts.update(
                list(read_row_study(row, IMAGES).images) if "study" in row else [name for name in IMAGES if name in row]
            )
    return {name: count / len(rows) for name, count in counts.items()}


def extract_cohort(cohort: pd.DataFrame, extraction: Extraction, sources: Sources, progress: Progress) -> Features:
    """A patient without a mask, a tumour or one of the images has no features."""
    columns, values, warned = columns_of(extraction), [], Counter[str]()
    for done, row in enumerate(_rows(cohort)):
        progress(f"Extracting the features of {len(cohort)} patients", done / len(cohort))
        with naming(row["id"]):
            found = _cached(row, extraction, columns, sources)
        values.append([found.values.get(name) for name in columns])
        warned.update(found.warnings)
    notes = [f"For {count} of the patients: {warning}" for warning, count in warned.most_common(_MOST_NOTES)]
    return Features(pd.DataFrame(np.array(values, float), cohort.index, list(columns)), columns, notes)


def _rows(cohort: pd.DataFrame) -> list[Row]:
    return rows_of(cohort.drop(columns=namesakes(cohort)).filter(["id", "study", *IMAGES, "mask", "labels", "trusted"]))


def _cached(row: Row, extraction: Extraction, columns: Mapping[str, str], sources: Sources) -> FeatureRow:
    images = set(extraction["images"])
    if "mask" not in row or not ("study" in row or row.keys() >= images):
        return FeatureRow({})
    stored = stored_features(row, extraction["preset"])
    if stored and stored.values.keys() >= columns.keys():
        return stored
    files = [name for name in (("study", *IMAGES, "mask") if images else ["mask"]) if name in row]
    digests, trusted = {name: content_digest(Path(row[name])) for name in files}, bool(row.get("trusted"))
    key = [__version__, extraction, digests, row.get("labels"), trusted]
    path = cache_folder() / f"{hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()}.json"
    with suppress(OSError, ValueError, TypeError):
        return FeatureRow(**json.loads(path.read_bytes()))
    study = read_row_study(row, IMAGES) if images else None
    if study and not study.images.keys() >= images:
        return FeatureRow({})
    mask = read_mask(row["mask"], row.get("labels"))
    # An analysis puts it there too, and shape and texture depend on the mask's voxels.
    if study and not any(coincide(image.grid, mask.image.grid) for image in study.images.values()):
        mask = resample_mask(mask, study.images[study.reference].grid)
    found = extract(extraction, study, mask, sources, options_for(trusted))
    # A cache that cannot be written only costs time.
    with suppress(OSError):
        write_text(path, json.dumps({"values": found.values, "warnings": found.warnings}))
    return found
