import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

from gliomakit.core.errors import GliomaError
from gliomakit.models import checkpoints
from gliomakit.models.checkpoints import read_checkpoint

WEIGHTS = {"layer.weight": torch.arange(6.0).view(2, 3)}
PARALLEL = {"module.layer.weight": WEIGHTS["layer.weight"]}
METADATA = {"network_data_format": {"inputs": {"image": {"channel_def": {"1": "T1", "0": "T1c"}}}}}


class Hostile:
    """Unpickling it creates a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def zipped(folder, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in folder.rglob("*"):
            archive.write(file, file.relative_to(folder.parent))
    return path


def bundle(folder, content):
    (folder / "models").mkdir(parents=True)
    (folder / "configs").mkdir()
    torch.save(content, folder / "models/model.pt")
    (folder / "configs/metadata.json").write_text(json.dumps(METADATA))
    return folder


@pytest.mark.parametrize("zip_format", [True, False])
@pytest.mark.parametrize(
    "content",
    [
        WEIGHTS,
        PARALLEL,
        {"model": WEIGHTS},
        {"epoch": 9, "state_dict": PARALLEL, "optim_dict": {"param_groups": [{"lr": np.float64(1e-4)}]}},
    ],
)
def test_weights_are_found_however_they_were_wrapped(tmp_path, content, zip_format):
    torch.save(content, tmp_path / "model.pth", _use_new_zipfile_serialization=zip_format)
    torch.testing.assert_close(read_checkpoint(tmp_path / "model.pth").tensors, WEIGHTS)


def test_a_bundle_is_the_same_as_a_folder_its_parent_a_zip_or_its_file(tmp_path):
    folder = bundle(tmp_path / "Müller 患者" / "brats", WEIGHTS)
    paths = (folder, folder.parent, zipped(folder, tmp_path / "b.zip"), folder / "models/model.pt")
    found = [read_checkpoint(path) for path in paths]
    assert {(one.sha256, one.channels) for one in found} == {(found[0].sha256, ("T1c", "T1"))}


def test_code_in_a_checkpoint_is_never_run(tmp_path):
    content = {"state_dict": WEIGHTS, "extra": Hostile(tmp_path / "ran")}
    torch.save(content, tmp_path / "old.pth", _use_new_zipfile_serialization=False)
    (tmp_path / "bare.pt").write_bytes(pickle.dumps(content["extra"], protocol=2))
    folder = bundle(tmp_path / "brats", content)
    for path in (tmp_path / "old.pth", tmp_path / "bare.pt", folder, zipped(folder, tmp_path / "b.zip")):
        with pytest.raises(GliomaError, match="more than weights, and loading it would run"):
            read_checkpoint(path)
    assert not (tmp_path / "ran").exists()


def test_what_is_no_checkpoint_is_refused_by_its_cause(tmp_path, monkeypatch):
    torch.save(WEIGHTS, tmp_path / "whole.pt")
    torch.save([1, 2], tmp_path / "list.pt")
    (tmp_path / "cut.pt").write_bytes((tmp_path / "whole.pt").read_bytes()[:300])
    (tmp_path / "empty.pt").touch()
    (tmp_path / "pointer.pt").write_text("version https://git-lfs.github.com/spec/v1\n")
    (tmp_path / "folder").mkdir()
    zipped(bundle(tmp_path / "large", {"zeros": torch.zeros(100_000)}), tmp_path / "large.zip")
    monkeypatch.setattr(checkpoints, "MAX_BYTES", 100_000)
    causes = {
        "absent.pt": "cannot be read",
        "list.pt": "no weights by name",
        "cut.pt": "cut short",
        "empty.pt": "cut short",
        "pointer.pt": "Git LFS pointer",
        "folder": "not one MONAI bundle",
        "large": "holds more than",
        "large.zip": "holds more than",
    }
    for name, cause in causes.items():
        with pytest.raises(GliomaError, match=cause):
            read_checkpoint(tmp_path / name)
