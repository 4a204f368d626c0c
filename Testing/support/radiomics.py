"""Generated images and masks, and the comparison with PyRadiomics.

With PyRadiomics 3.0.1 installed, this writes its values for `CASES` to the file that the tests read:

    PYTHONPATH=Testing python -m support.radiomics
"""

import hashlib
import json
import logging
import math
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.radiomics import RadiomicsFeatureExtractor, names

STORED = Path(__file__).parents[1] / "radiomics" / "pyradiomics-3.0.1.json"
SHAPE = (15, 18, 20)
ANISOTROPIC = (0.7, 1.1, 2.5)
CLASSES = {name: [] for name in names.COMPUTED if name != "shape2D"}
FEW = {"firstorder": ["Mean", "Variance", "10Percentile"], "glcm": ["Contrast"], "glszm": ["ZoneEntropy"]}
FILTERS = {name: {} for name in ("Wavelet", "Gradient", "Square", "SquareRoot", "Logarithm", "Exponential")}
FILTERS["LoG"] = {"sigma": [1.0, 2.5]}


def volume(array, spacing=(1, 1, 1)):
    image = sitk.GetImageFromArray(array.astype(np.uint8) if array.dtype == bool else array)
    image.SetSpacing([float(step) for step in spacing[: array.ndim]])
    return image


def texture(shape=SHAPE, seed=0, kind=np.int16):
    """Correlated noise of both signs. RandomState's stream is the same in every NumPy."""
    noise = np.random.RandomState(seed).randint(-120, 200, shape).astype(float)
    for axis in range(len(shape)):
        noise = noise + np.roll(noise, 1, axis)
    return (noise / 3).astype(kind)


def blob(shape=SHAPE, size=0.33):
    """A tilted ellipsoid."""
    axes = np.meshgrid(*((np.arange(n) - n / 2 + 0.3) / n for n in shape), indexing="ij")
    return sum(axis**2 for axis in axes) + 0.7 * axes[0] * axes[-1] < size**2


def speckle(shape=SHAPE, share=0.4, seed=1):
    return np.random.RandomState(seed).rand(*shape) < share


def one_slice(mask, axis=0):
    return mask & np.moveaxis((np.arange(mask.shape[axis]) == 7)[:, None, None], 0, axis)


def case(image=None, mask=None, spacing=(1, 1, 1), types=None, classes=CLASSES, **settings):
    params = {"setting": settings, "imageType": types or {"Original": {}}, "featureClass": classes}
    return (
        volume(texture() if image is None else image, spacing),
        volume(blob() if mask is None else mask, spacing),
        params,
    )


def shifted_mask(**settings):
    image, _, params = case(classes=FEW | {"shape": []}, **settings)
    mask = volume(blob((20, 20, 20)), (0.8, 0.7, 0.6))
    mask.SetOrigin((1.13, 2.21, 1.07))
    return image, mask, params


def far_apart():
    mask = np.zeros(SHAPE, bool)
    mask[2, 3:5, 3] = mask[6, 7, 3] = mask[9, 12, 10:13] = True
    return mask


def with_background():
    """As a skull-stripped scan: the region reaches into flat background, where wavelet details are only rounding."""
    return np.where(blob(size=0.25), texture() + 400, 0).astype(np.int16)


PLANAR = {name: [] for name in names.COMPUTED if name != "shape"}
EVERY = {name: names.available(name) for name in CLASSES}
RESAMPLED = {"classes": FEW | {"shape": []}, "spacing": ANISOTROPIC}

CASES = {
    "every feature": case(classes=EVERY),
    "anisotropic": case(texture(kind=np.float32), spacing=ANISOTROPIC, binWidth=7.3, voxelArrayShift=300),
    "one slice": case(mask=one_slice(blob()), spacing=ANISOTROPIC),
    "one line": case(mask=one_slice(one_slice(blob()), 1), minimumROIDimensions=1),
    "one grey level": case(np.full(SHAPE, 7, np.int16)),
    "disconnected, touching the border": case(mask=speckle(), spacing=ANISOTROPIC, binWidth=60),
    "far apart": case(mask=far_apart(), binWidth=5),
    "bin count": case(texture(kind=np.float64), binCount=19),
    "many levels": case(binWidth=3),
    "distances": case(distances=[2, 3], gldm_a=2),
    "asymmetric": case(symmetricalGLCM=False),
    **{norm: case(spacing=ANISOTROPIC, weightingNorm=norm) for norm in ("euclidean", "manhattan", "infinity")},
    "force2D": case(force2D=True, force2Ddimension=1, weightingNorm="no_weighting"),
    "2D shape": case(mask=one_slice(speckle()), spacing=ANISOTROPIC, classes=PLANAR, force2D=True),
    "2D image": case(texture((30, 25)), blob((30, 25)), ANISOTROPIC, FILTERS, FEW | {"shape2D": []}),
    "2D resampled": case(texture((30, 25)), blob((30, 25)), ANISOTROPIC, classes=FEW, resampledPixelSpacing=[1, 1]),
    "filters": case(texture((21, 24, 27)), blob((21, 24, 27)), ANISOTROPIC, FILTERS, FEW),
    "filters at the border": case(texture(kind=np.float32), speckle(), ANISOTROPIC, FILTERS, FEW),
    "flat background": case(with_background(), speckle(), types={"Wavelet": {}}, classes=FEW, normalize=True),
    "normalised": case(types=FILTERS, classes=FEW, normalize=True, normalizeScale=100, removeOutliers=1.5),
    "wavelet levels": case(types={"Wavelet": {"wavelet": "db2", "level": 2, "start_level": 1}}, classes=FEW),
    "2D wavelet": case(types={"Wavelet": {"binWidth": 9}}, classes=FEW, force2D=True, force2Ddimension=2),
    "gradient by voxel": case(spacing=ANISOTROPIC, types={"Gradient": {"gradientUseSpacing": False}}, classes=FEW),
    "cropped": case(types=FILTERS, classes=FEW, preCrop=True, padDistance=1),
    "same spacing": case(types=FILTERS, classes=FEW, resampledPixelSpacing=[1, 1, 1], padDistance=2),
    "spline": case(**RESAMPLED, resampledPixelSpacing=[1.4, 1, 0]),
    "spline, normalised": case(**RESAMPLED, types=FILTERS, resampledPixelSpacing=[2, 2, 2], normalize=True, binCount=9),
    "linear": case(**RESAMPLED, resampledPixelSpacing=[1, 1, 1], interpolator="sitkLinear"),
    "resegmented": case(resegmentRange=[150, 20], classes=FEW | {"shape": []}),
    "resegmented to a smaller box": case(resegmentRange=[0.8], resegmentMode="relative", classes=FEW | {"shape": []}),
    "resegmented shape": case(resegmentRange=[-1, 1], resegmentMode="sigma", resegmentShape=True),
    "corrected mask": shifted_mask(correctMask=True),
    "resampled on the mask's grid": shifted_mask(resampledPixelSpacing=[1.5, 1.5, 1.5]),
}


def features(extractor_class, image, mask, params):
    found = extractor_class(params, additionalInfo=False).execute(image, mask)
    return {name: float(value) for name, value in found.items()}


def ours(image, mask, params):
    return features(RadiomicsFeatureExtractor, image, mask, params)


def pyradiomics_class():
    module = pytest.importorskip("radiomics.featureextractor", reason="PyRadiomics is not installed")
    logging.getLogger("radiomics").setLevel(logging.CRITICAL)
    return module.RadiomicsFeatureExtractor


def theirs(image, mask, params):
    return features(pyradiomics_class(), image, mask, params)


def differences(found, expected):
    """The features that differ by more than a relative 1e-6, or by more than rounding from a value of 0."""

    def equal(name, a, b):
        # These are square roots, so rounding of 1e-14 shows as 1e-7.
        floor = 1e-6 if name.endswith(("_MCC", "_Imc2", "AxisLength", "_Flatness", "_Elongation")) else 1e-11
        return math.isclose(a, b, rel_tol=1e-6, abs_tol=floor) or (math.isnan(a) and math.isnan(b))

    assert list(found) == list(expected)
    return {name: (found[name], value) for name, value in expected.items() if not equal(name, found[name], value)}


def digest(columns):
    return hashlib.sha256(" ".join(columns).encode()).hexdigest()[:12]


def small_patient(sequences=("t1c", "flair"), shape=(22, 24, 26)):
    grid = Grid(shape[::-1])
    labels = np.select([blob(shape, 0.15), blob(shape, 0.25), blob(shape, 0.35)], [1, 3, 2]).astype(np.uint8)
    images = {name: Image(texture(shape, seed) + 400, grid) for seed, name in enumerate(sequences)}
    return Study(images), TumourMask(Image(labels, grid))


if __name__ == "__main__":
    lines = []
    for title, inputs in CASES.items():
        reference = theirs(*inputs)
        entry = {"names": digest(reference), "values": [float(f"{value:.10g}") for value in reference.values()]}
        lines.append(f"{json.dumps(title)}: {json.dumps(entry)}")
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
