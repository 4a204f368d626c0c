import inspect
import os
import subprocess
import sys

import numpy as np
import pytest
from support.radiomics import CLASSES, FILTERS, SHAPE, blob, ours, speckle, texture, volume

from gliomakit.core.errors import GliomaError
from gliomakit.radiomics import Parameters, jit, patient_features
from gliomakit.radiomics.region import Region

PARAMS = {
    "imageType": {"Original": {}, **FILTERS},
    "featureClass": CLASSES,
    "setting": {"normalize": True, "binCount": 9},
}
IMAGES = {"t2": volume(texture()), "swi": volume(texture(seed=3, kind=np.float32))}
REGIONS = {"small": volume(blob(size=0.2)), "wide": volume(speckle())}
PLAIN = Parameters.read({})


@pytest.mark.parametrize("kind", [np.uint8, np.int16, np.float32])
def test_a_label_is_found_among_others(kind):
    labels = np.zeros((6, 4, 5), kind)
    labels[0], labels[2:4, 1:3, 2], labels[5] = 1, 2, 3
    if kind == np.float32:
        labels[3, 1:3, 2], labels[2, 0, 0] = 1.999, np.nan
    region = Region.labelled(labels, 2)
    assert (region.box, region.mask.all()) == (np.s_[2:4, 1:3, 2:3], True)
    with pytest.raises(GliomaError, match="empty"):
        Region.labelled(labels, 300)


def test_sharing_changes_no_value():
    row = patient_features(IMAGES, REGIONS, Parameters.read(PARAMS))
    separate = {
        f"{name}_{region}_{feature}": value
        for name, image in IMAGES.items()
        for region, mask in REGIONS.items()
        for feature, value in ours(image, mask, PARAMS).items()
    }
    assert list(row.values.items()) == list(separate.items())
    assert row.reasons == {}


@pytest.mark.parametrize(("images", "parameters"), [(IMAGES, Parameters.read(PARAMS)), ({"t2": IMAGES["t2"]}, PLAIN)])
def test_threads_change_no_value(images, parameters, monkeypatch):
    monkeypatch.setattr("gliomakit.radiomics.engine.MIN_THREADED_VOXELS", 0)
    one, three = (patient_features(images, REGIONS, parameters, threads=threads) for threads in (1, 3))
    assert one == three


@pytest.mark.parametrize(
    ("voxels", "reason", "empty"),
    [
        ([], "tiny: the region is empty", 107),
        ([(3, 3, 3)], "tiny in t2: the region is a single voxel", 107),
        ([(3, 3, 3), (3, 3, 4)], "minimumROIDimensions is 2", 107),
        ([(3, 3, 3), (3, 5, 8), (9, 4, 4)], "undefined", 24 + 16),
    ],
)
def test_tiny_region_gives_empty_cells_with_a_reason(voxels, reason, empty):
    mask = np.zeros(SHAPE, bool)
    for voxel in voxels:
        mask[voxel] = True
    row = patient_features({"t2": IMAGES["t2"]}, {"tiny": volume(mask), "wide": REGIONS["wide"]}, PLAIN)
    assert len(row.values) == 214
    assert list(row.reasons) == [column for column, value in row.values.items() if value is None]
    assert len(row.reasons) == empty
    assert len(row.notes) == 1 and reason in row.notes[0]


def test_voxels_without_a_value_count_towards_shape_only():
    array, mask = texture(kind=np.float64), blob()
    array[7, 9] = np.nan
    values = patient_features({"oef": volume(array)}, {"all": volume(mask)}, PLAIN).values
    assert values["oef_all_original_firstorder_Mean"] == pytest.approx(np.nanmean(array[mask]))
    assert values["oef_all_original_shape_VoxelVolume"] == mask.sum()


def test_label_setting_is_refused_rather_than_ignored():
    with pytest.raises(GliomaError, match="label"):
        patient_features(IMAGES, REGIONS, Parameters.read({"setting": {"label": 2}}))


def test_kernels_are_cached_in_the_users_folder_when_the_install_cannot_be_written(tmp_path):
    # A file in the way of the folder stops even root from writing there.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "jit.py").write_text(f"{inspect.getsource(jit)}\n\n@kernel\ndef twice(x):\n    return 2 * x\n")
    script = "from jit import twice; print(twice(2), len(twice.stats.cache_hits))"
    home = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"), str(tmp_path / "home"))
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | home
    runs = [subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment) for _ in range(2)]
    assert [run.split() for run in runs] == [[b"4", b"0"], [b"4", b"1"]]
