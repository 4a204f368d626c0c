"""The cohort tutorial's commands, as they are written there, on a few of its studies and its sheets as downloaded."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from gliomakit.pipeline import features
from gliomakit.pipeline.batch import run, work
from gliomakit.predictors.base import Predictor

TUTORIAL = (Path(__file__).parents[1] / "docs/tutorial-cohort.md").read_text(encoding="utf-8")
# The first three are IDH-mutant. All but the last have mutation data.
STUDIES = (
    "TCGA-CS-4944",
    "TCGA-CS-6668",
    "TCGA-DU-A5TR",
    "TCGA-CS-6186",
    "TCGA-CS-6188",
    "TCGA-06-0185",
    "UPENN-GBM-00115",
)


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def lay_out(data, folder, studies):
    for name in studies:
        shutil.copytree(data / "studies-2mm" / name, folder / "scans" / name)
        (folder / "expert-masks").mkdir(exist_ok=True)
        (folder / "scans" / name / "seg.nii.gz").rename(folder / f"expert-masks/{name}.nii.gz")
    for name in re.findall(r"^\S+\.\w+$", blocks("text")[0], re.MULTILINE):
        shutil.copy(next(data.glob(f"*/{name}")), folder)


def test_the_path_from_scans_to_a_paper(data, tmp_path, glioma, monkeypatch):
    lay_out(data, tmp_path, STUDIES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run, "run_locally", lambda cases, *_: ((case, work.run_case(case, "cpu")) for case in cases))
    # Training needs 30 patients, whose batch would take minutes. What it makes of so few is not looked at.
    monkeypatch.setattr(Predictor, "fewest_patients", 6)
    monkeypatch.setattr("gliomakit.predictors.table.FEWEST_TO_FIT", 2)
    extracted, extract = [], features.patient_features
    monkeypatch.setattr(
        features, "patient_features", lambda *given, **more: extracted.append(1) or extract(*given, **more)
    )

    commands = [shlex.split(line) for block in blocks("sh") for line in block.replace("\\\n", " ").splitlines()]
    assert [words[1] for words in commands] == ["batch", "evaluate", "train", "evaluate", "compare", "biology"]
    for words in commands:
        status, _, errors = glioma(*words[1:])
        assert status == 0, errors
    for example in blocks("python"):
        exec(example, {})

    named = re.findall(r"`((?:study|validation|agreement|biology)/[\w/.]+)`", TUTORIAL)
    assert named and [name for name in named if not Path(name).exists()] == []
    # Once for our mask, and once for the expert's.
    assert len(extracted) == 2 * len(STUDIES)
    assert set(pd.read_csv("study/join.csv").dropna()["id"]) == set(STUDIES)
    validation, results = (
        pd.read_csv(name, index_col="id") for name in ("validation/patients.csv", "study/results.csv")
    )
    assert validation["pred_idh"].dropna().to_dict() == pytest.approx(
        results["idh"][validation["pred_idh"].notna()].to_dict(), abs=1e-4
    )
    assert "no validation" in Path("validation/report.html").read_text(encoding="utf-8")
    assert json.loads(Path("my-model/model.json").read_bytes())["settings"]["extraction"]["preset"] == "standard"
    assert pd.read_csv("agreement/patients.csv")["dice_whole"].median() > 0.8
    assert pd.read_csv("agreement/tables/feature_icc.csv")["icc"].median() > 0.8
