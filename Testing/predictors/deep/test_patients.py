import numpy as np
import pandas as pd
from support.imaging import displaced, small_phantom

from gliomakit.core.progress import silent
from gliomakit.imaging.image import Image
from gliomakit.imaging.phantom import phantom_with_truth
from gliomakit.imaging.write import write_image
from gliomakit.predictors.deep.inputs import Reader, read_volumes
from gliomakit.predictors.deep.settings import Settings


def test_a_mask_drawn_on_a_flair_moves_with_it(tmp_path):
    images = {"t1c": small_phantom().images["t1c"]}
    images["flair"], _ = displaced(small_phantom().images["flair"], 0, mm=12, degrees=5)
    labels = phantom_with_truth()[1].image.array[::2, ::2, ::2].copy()
    for name, image in images.items():
        write_image(image, tmp_path / f"{name}.nii")
        write_image(Image(labels, image.grid), tmp_path / f"on_{name}.nii")
    cohort = pd.DataFrame({"id": list(images), "mask": [str(tmp_path / f"on_{name}.nii") for name in images]})
    cohort = cohort.assign(labels="brats2023", **{name: str(tmp_path / f"{name}.nii") for name in images})
    settings = Settings(sequences=("t1c",), size=(32, 32, 32), spacing=2.5)
    patients = read_volumes(cohort, Reader(settings), tmp_path / "store", silent)
    assert np.corrcoef([volume.float().numpy().ravel() for volume in patients["volume"]])[0, 1] > 0.95
