from pathlib import Path

import pytest

from gliomakit.core.errors import GliomaError
from gliomakit.radiomics import Parameters
from gliomakit.radiomics.engine import feature_names
from gliomakit.radiomics.presets import PRESETS

EXAMPLES = Path(__file__).parents[2] / "Resources" / "Parameters"


def read(tmp_path, text, name="params.yaml", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return Parameters.read(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("setting: {lbp2DRadius: 1}", "setting 'lbp2DRadius' is not supported"),
        ("imageType: {LBP3D: {}}", "image type 'LBP3D' is not supported"),
        ("voxelSetting: {kernelRadius: 2}", "section 'voxelSetting' is not supported"),
        ("binWidth: 5", "section 'binWidth'"),
        ("featureClass: {glcm: [Contrst]}", "Did you mean 'Contrast'"),
        ("featureClass: {glcm: [Dissimilarity]}", "equals glcm DifferenceAverage"),
        ("featureClass: {glcm: Contrast}", "list of names"),
        ("imageType: {Original: {normalize: true}}", "normalize acts before any filter"),
        ("setting: {binWidth: 0}", "binWidth must be a positive number"),
        ("setting: {binWidth: '2,5'}", "binWidth must be a positive number, not '2,5'"),
        ("setting: {binWidth: .nan}", "binWidth must be"),
        ("setting: {distances: [500]}", "from 1 to 15"),
        ("setting: {geometryTolerance: 1000}", "geometryTolerance must be under half a voxel"),
        ("setting: {wavelet: morl}", "discrete wavelet"),
        ("setting: {interpolator: cubic}", "sitkLinear"),
        ("setting: {binWidth: 5, binWidth: 6}", "binWidth is given twice"),
        ("setting: [", "cannot be read"),
        ("- 1", "name: value"),
        ("", "is empty"),
        ("setting: !!python/object/apply:os.getcwd []", "cannot be read"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(tmp_path, text, message):
    with pytest.raises(GliomaError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(tmp_path, encoding):
    expected = Parameters.read({"setting": {"binWidth": 0.05}})
    assert read(tmp_path, "# Müller\r\nsetting:\r\n  binWidth: 5e-2\r\n  binCount:\r\n", encoding=encoding) == expected
    assert read(tmp_path, '{\n\t"setting": {"binWidth": 5e-2}}', "params.json", encoding) == expected


@pytest.mark.parametrize("preset", ["standard", "filtered"])
def test_example_files_are_the_presets(preset):
    assert Parameters.read(EXAMPLES / f"{preset}.yaml") == PRESETS[preset].parameters(["t1c"])["t1c"]


def test_slice_example_gives_the_count_that_it_states():
    assert len(feature_names(Parameters.read(EXAMPLES / "thick-slices.yaml"))) == 479
