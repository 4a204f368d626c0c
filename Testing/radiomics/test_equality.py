"""Our values against PyRadiomics 3.0.1: stored ones always, and its own where it is installed."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support import radiomics as support
from support.radiomics import CASES, case, differences, ours, theirs, volume

from gliomakit.radiomics import Parameters, RadiomicsFeatureExtractor, patient_features

pytestmark = pytest.mark.filterwarnings("ignore:::radiomics", "ignore:::pykwalify")


@pytest.mark.parametrize("title", CASES)
def test_equals_stored_values(title):
    stored, found = json.loads(support.STORED.read_text())[title], ours(*CASES[title])
    assert support.digest(found) == stored["names"]
    assert differences(found, dict(zip(found, stored["values"], strict=True))) == {}


def test_every_cube_has_pyradiomics_mesh():
    for code in range(1, 256):
        # A bar away from the cube gives the mask a size, and moves the cube off the origin of the volume's sum.
        mask = np.zeros((5, 5, 5), bool)
        mask[3:, 3:, 3:] = np.reshape([code >> bit & 1 for bit in range(8)], (2, 2, 2))
        mask[0, 0, :2] = True
        image, region = volume(np.zeros(mask.shape), support.ANISOTROPIC), volume(mask, support.ANISOTROPIC)
        shape = pytest.importorskip("radiomics.shape", reason="PyRadiomics is not installed").RadiomicsShape
        expected = {f"original_shape_{name}": float(value) for name, value in shape(image, region).execute().items()}
        assert differences(ours(image, region, {"featureClass": {"shape": []}}), expected) == {}, code


@st.composite
def generated(draw):
    shape = draw(st.tuples(st.integers(1, 12), st.integers(6, 13), st.integers(6, 13)))
    seed, kind = draw(st.integers(0, 10_000)), draw(st.sampled_from([np.int16, np.float32, np.float64]))
    mask = support.speckle(shape, draw(st.sampled_from([0.5, 0.9])), seed)
    assume(not mask.all())
    options = st.fixed_dictionaries(
        {"binWidth": st.sampled_from([6.5, 25])},
        optional={
            "binCount": st.integers(5, 20),
            "distances": st.sampled_from([[2], [1, 2]]),
            "gldm_a": st.integers(1, 3),
            "force2D": st.just(True),
            "symmetricalGLCM": st.just(False),
            "weightingNorm": st.sampled_from(["euclidean", "no_weighting"]),
            "resegmentRange": st.just([-20, 200]),
        },
    )
    spacing = draw(st.tuples(*[st.sampled_from([0.5, 1, 1.3, 3])] * 3))
    types = {draw(st.sampled_from(["Original", "Gradient", "Square", "SquareRoot", "Logarithm"])): {}}
    return case(support.texture(shape, seed, kind), mask, spacing, types, **draw(options))


@settings(max_examples=25)
@given(generated())
def test_equals_pyradiomics_on_generated_inputs(inputs):
    assert differences(ours(*inputs), theirs(*inputs)) == {}


@pytest.mark.parametrize("title", ["2D image", "spline", "resegmented", "corrected mask"])
def test_diagnostics_are_pyradiomics(title):
    image, mask, params = CASES[title]
    expected = support.pyradiomics_class()(params).execute(image, mask)
    found = RadiomicsFeatureExtractor(params).execute(image, mask)
    assert [name.replace("GliomaKit", "PyRadiomics") for name in found] == list(expected)
    for name in (name for name in found if name.startswith(("diagnostics_Image", "diagnostics_Mask"))):
        assert found[name] == pytest.approx(expected[name]), name


def test_equals_pyradiomics_on_a_real_study(data):
    folder = data / "studies-1mm" / "TCGA-02-0006"
    image, mask = sitk.ReadImage(folder / "t1c.nii.gz"), sitk.ReadImage(folder / "seg.nii.gz") == 4
    # Cropping keeps PyRadiomics' filters, which take the whole image, to a second.
    params = {
        "setting": {"normalize": True, "normalizeScale": 100, "binWidth": 20, "preCrop": True, "padDistance": 15},
        "imageType": {"Original": {}, "Wavelet": {}, "LoG": {"sigma": [1.0, 2.0, 3.0]}, "Gradient": {}},
        "featureClass": support.CLASSES,
    }
    expected = theirs(image, mask, params)
    assert len(expected) == 1223
    assert differences(ours(folder / "t1c.nii.gz", mask, params), expected) == {}


def test_pyradiomics_engine_gives_the_same_row():
    support.pyradiomics_class()
    array = support.texture(kind=np.float32)
    array[7, 9, 8:12] = np.nan
    regions = {"blob": volume(support.blob()), "none": volume(np.zeros(support.SHAPE, bool))}
    parameters = Parameters.read({"imageType": {"Wavelet": {"subbands": ["LLH"]}}, "setting": {"binWidth": 20}})
    own, other = (
        patient_features({"adc": volume(array)}, regions, parameters, engine=engine)
        for engine in ("gliomakit", "pyradiomics")
    )
    assert len(own.values) == 2 * 107
    assert own.reasons == other.reasons
    filled = [{column: value for column, value in row.values.items() if value is not None} for row in (own, other)]
    assert differences(*filled) == {}
    assert own.values != other.values  # They differ in rounding, so another engine did run.
