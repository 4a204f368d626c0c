import pandas as pd
import pytest
from support.cohorts import read

from gliomakit.cohort.patients import first_studies, patient_keys
from gliomakit.cohort.read import read_cohort


@pytest.mark.parametrize(
    ("later", "first", "other"),
    [
        ("UPENN-GBM-00007_21", "UPENN-GBM-00007_11", "UPENN-GBM-00070_21"),
        ("UCSF-PDGM-0429_FU003d", "UCSF-PDGM-429", "UCSF-PDGM-430"),
        ("BraTS-GLI-00008-001", "BraTS-GLI-00008-000", "BraTS-SSA-00008-000"),
        ("TCGA-DU-5870-02", "TCGA-DU-5870-01", "TCGA-DU-5871-01"),
        ("sub-01_ses-10", "sub-01_ses-2", "sub-010"),
        ("sub-01_ses-post", "sub-01_ses-pre", "sub-02_ses-post"),
    ],
)
def test_public_ids_name_their_patient(later, first, other):
    assert list(first_studies(pd.DataFrame({"id": [later, first, other]}))) == [False, True, True]


def test_other_ids_are_not_guessed_at():
    assert first_studies(pd.DataFrame({"id": ["GBM_11", "GBM_21", "007", "7"]})).all()


def test_a_patient_column_stays_text_and_may_have_gaps(tmp_path):
    table = read(tmp_path, "id,Patient ID\nb,007\na,007\nc,7\nd,\ne,")
    assert list(patient_keys(table)) == ["007", "007", "7", "d", "e"]
    assert list(first_studies(table)) == [False, True, True, True, True]


def test_published_sheets_have_the_published_numbers_of_patients(data):
    for name, patients in {"UCSF-PDGM-metadata_v5.csv": 495, "UPENN-GBM_clinical_info_v2.1.csv": 630}.items():
        assert first_studies(read_cohort(data / "sheets" / name)).sum() == patients
