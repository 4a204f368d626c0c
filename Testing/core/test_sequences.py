import pytest
from hypothesis import given
from hypothesis import strategies as st

from gliomakit.core.sequences import recognise

NAMES = {
    "t1": """BraTS19_CBICA_AAB_1_t1.nii.gz; BraTS-GLI-00001-000-t1n.nii.gz; sub-01_ses-post_T1w.nii.gz; T1pre_reg
        UPENN-GBM-00001_11_T1.nii.gz; AX T1 FLAIR; t1_mprage_sag_p2_iso; MPRAGE; T1 w/o contrast; postop_t1.nii
        T1 PRE GAD; sT1W_3D_TFE; t1_se_tra_nativ; T1 non-contrast; t1_tirm_tra_dark-fluid""",
    "t1c": """Brats18_2013_2_1_t1ce.nii.gz; BraTS-GLI-00001-000-t1c.nii.gz; sub-01_ce-gadolinium_T1w.nii.gz; T1post
        UCSF-PDGM-0004_T1c_bias.nii.gz; UPENN-GBM-00001_11_T1GD.nii.gz; TCGA-02-0006_1996.08.23_t1Gd.nii.gz; cT1.mha
        AX T1 FLAIR +C; Ax FSPGR BRAVO C+; t1_mpr_tra_KM; 12: AXT1POST; T1_AX_POST_GAD_SE_13_se2d1r_t1c.nii.gz
        T1CE.NII.GZ; t1_c.nrrd; T1 with contrast; preop_t1_post.nii; CE-T1; t1c_to_t2.nii; patient01T1c.nii""",
    "t2": """BraTS2021_00002_t2.nii.gz; BraTS-GLI-00001-000-t2w.nii.gz; sub-flair01_T2w.nii; AX T2 FSE; T2_reg
        t2_tse_tra_512; T2 post; T2W_TSE; t2_to_t1.nii.gz""",
    "flair": """BraTS-GLI-00001-000-t2f.nii.gz; sub-01_FLAIR.nii.gz; Ax T2 FLAIR; t2_tirm_tra_dark-fluid; T2FLAIR
        t2_spc_da-fl_sag; 3D_Brain_VIEW_FLAIR_SHC; x_fla.nii.gz; FLAIR post gad; flair_to_t1c.nii.gz; 007flair.nii""",
    "adc": "UCSF-PDGM-0004_ADC.nii.gz; ADC map; ep2d_diff_ADC",
    "cbv": "rCBV.nii",
    None: """BraTS2021_00002_seg.nii.gz; t1_seg.nrrd; flair_mask.nii; T1c-label.nrrd; t1.seg.nrrd; brainmask_t1.nii
        3-Plane Localizer; AAHead_Scout_MPR_sag; T1 map; T2* GRE; t2_fl2d_tra_hemo; t2_swi_tra; DTI_eddy_FA.nii.gz
        T1 post SUB; T1 SPINE; image_0001.nii.gz; patient1.nii; CT1234.nii; result2.nii""",
}


@pytest.mark.parametrize("sequence", NAMES)
def test_names_as_collections_and_scanners_write_them(sequence):
    names = [name.strip() for name in NAMES[sequence].replace("\n", ";").split(";")]
    assert {name: recognise(name) for name in names} == dict.fromkeys(names, sequence)


def test_an_id_is_not_evidence():
    assert recognise("POST-07_t1.nii.gz", ["POST-07"]) == "t1"
    assert recognise("flair_study_3_t2.nii.gz", ["flair_study_3"]) == "t2"


@given(st.text())
def test_any_text_gives_a_known_answer(name):
    assert recognise(name) in NAMES
