"""Results and a batch folder that 0.3.0 wrote open whole, and real cases keep their numbers."""

import json
import shutil
from pathlib import Path

import pytest
from released.frozen_results import FROZEN, GIVEN, SEGMENTED, numbers
from support.batches import make_cohort
from support.results import leaves

from gliomakit.core import summary
from gliomakit.core.measures import measure_rows
from gliomakit.core.nomogram import nomogram_rows
from gliomakit.core.results import Result
from gliomakit.pipeline.batch import run_batch

# One synthetic case of `make_cohort`, whose mask was then corrected and analysed again.
BATCH = Path(__file__).with_name("batch")
CORRECTION = "007/segmentation.seg.nrrd"


def moved(frozen, found, tolerance):
    def same(before, now):
        return now == (pytest.approx(before, rel=tolerance, abs=tolerance) if isinstance(before, float) else before)

    return {path: (before, found.get(path)) for path, before in frozen.items() if not same(before, found.get(path))}


def test_real_cases_keep_their_numbers(data, tmp_path):
    frozen, found = json.loads(FROZEN.read_bytes()), numbers(data, tmp_path)
    for patient in GIVEN:
        assert moved(frozen[patient], found[patient], 2e-3) == {}
    # The segmenter's last digits depend on the processor.
    headline = ("csv/whole_ml", "csv/core_ml", "csv/enhancing_ml", "csv/idh", "csv/risk", "csv/who_type")
    assert moved({path: frozen[SEGMENTED][path] for path in headline}, found[SEGMENTED], 0.02) == {}


def test_a_result_opens_whole():
    stored = json.loads((BATCH / "007/result.json").read_bytes())
    result = Result.from_dict(stored)
    assert leaves(stored).items() <= leaves(result.to_dict()).items()
    assert dict(measure_rows(result.measures))["Foci"] == "1"
    assert summary.answer(result).headline.startswith("Favours ")
    assert summary.survival_rows(result.survival)[0] == ("Risk group", stored["survival"]["group"])
    assert nomogram_rows(result.nomogram)[0][0] == "Overall survival"


def test_a_batch_goes_on_with_its_corrected_mask(tmp_path):
    out = shutil.copytree(BATCH, tmp_path / "out")
    before = json.loads((out / "007/result.json").read_bytes())
    row = run_batch(make_cohort(tmp_path / "scans", ["007"]), out, jobs=1).table.iloc[0]
    assert (row["status"], row["mask_source"], row["whole_ml"]) == ("ok", "corrected", before["volumes_ml"]["whole"])
    assert (out / CORRECTION).read_bytes() == (BATCH / CORRECTION).read_bytes()


def test_its_corrected_mask_is_not_used_for_other_scans(tmp_path):
    out = shutil.copytree(BATCH, tmp_path / "out")
    row = run_batch(make_cohort(tmp_path / "scans", ["other", "007"]), out, jobs=1).table.iloc[1]
    assert (row["status"], "other scans" in row["error"]) == ("failed", True)
    assert (out / CORRECTION).read_bytes() == (BATCH / CORRECTION).read_bytes()
