"""Registration by mutual information. Each search uses one thread and fixed samples, so it repeats exactly.

The metric is Mattes'. A rigid search runs at 6, 3 and 1.5 mm from eight starts: the headers' own position, and the
centres of mass laid together at each of `START_ANGLES`.
"""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from gliomakit.imaging.geometry import upright
from gliomakit.imaging.image import Image, bounding_box
from gliomakit.imaging.resample import resample

SEED = 1
BINS = 32
REGION_SPACING_MM = 4.0
INTERIOR_VOXELS = 4
# Searches measure length in brain radii, so that a radian and a unit of shift move the brain about equally.
RADIUS_MM = 55.0
# Patients turn their heads between scans further than one search reaches, so several start at these angles.
START_ANGLES = np.radians([[0, 0, 0], [14, 0, 0], [-14, 0, 0], [0, 14, 0], [0, -14, 0], [0, 0, 14], [0, 0, -14]])
CONTROL_POINT_MM = 50.0
MAX_DEFORMATION_MM = 10.0


@dataclass(frozen=True)
class Level:
    """In mm. `margin` is how far beyond the brain images are compared: scalp guides a search, but moves on its own."""

    spacing: float
    margin: float
    samples: int
    first_step: float
    last_step: float


LEVELS = (Level(6.0, 24.0, 2_000, 4.0, 0.5), Level(3.0, 8.0, 6_000, 1.5, 0.15), Level(1.5, 4.0, 25_000, 0.4, 0.04))


class Target:
    """The image that others are registered to, and the regions in which they are compared."""

    def __init__(self, image: Image, brain: Image, *, interior: bool = False) -> None:
        """With `interior`, the brain's outline is kept out of the comparison."""
        coarse = resample(brain, upright(brain.grid, REGION_SPACING_MM), nearest=True)
        self.points = np.argwhere(coarse.array)[::7, ::-1] * REGION_SPACING_MM + coarse.grid.origin
        self.centre = self.points.mean(axis=0)
        pyramid = _pyramid(image)
        self.centre_of_mass = _centre_of_mass(pyramid[0])
        self.images, self.regions = [], []
        for smooth, level in zip(pyramid, LEVELS, strict=True):
            reach = (round(level.margin / REGION_SPACING_MM),) * 3
            mask = coarse.to_sitk()
            mask = sitk.BinaryErode(mask, (INTERIOR_VOXELS,) * 3) if interior else sitk.BinaryDilate(mask, reach)
            region = Image(sitk.GetArrayFromImage(mask), coarse.grid)
            grid = upright(region.grid.crop(bounding_box(region.array)), level.spacing)
            covered = resample(Image(np.ones(smooth.grid.shape, np.uint8), smooth.grid), grid, nearest=True)
            self.images.append(resample(smooth, grid))
            self.regions.append(Image(resample(region, grid, nearest=True).array & covered.array, grid))

    def movement(self, transform: sitk.Transform) -> float:
        """How far the transform moves the part of the brain that it moves most, in mm."""
        moved = np.array([transform.TransformPoint(point) for point in self.points.tolist()])
        return float(np.linalg.norm(moved - self.points, axis=1).max())


def register_rigid(target: Target, image: Image) -> sitk.Transform:
    """The transform from positions in the target to positions in `image`."""
    pyramid = _pyramid(image)
    together = (_centre_of_mass(pyramid[0]) - target.centre_of_mass) / RADIUS_MM
    centre = (target.centre / RADIUS_MM).tolist()
    found = [sitk.Euler3DTransform(centre)]
    found += [sitk.Euler3DTransform(centre, *angles, together.tolist()) for angles in START_ANGLES]
    for number, kept in enumerate((2, 1, 1)):
        fixed, region, moving = map(_in_radii, (target.images[number], target.regions[number], pyramid[number]))
        metrics = [_descend(fixed, region, moving, LEVELS[number], transform) for transform in found]
        found = [found[best] for best in np.argsort(metrics, kind="stable")[:kept]]
    angles, shift = np.reshape(found[0].GetParameters(), (2, 3))
    return sitk.Euler3DTransform(target.centre.tolist(), *angles, (shift * RADIUS_MM).tolist())


def register_deformable(target: Target, image: Image, rigid: sitk.Transform) -> sitk.Transform:
    """`rigid` refined by a B-spline, coarse enough to follow a scanner's distortion but not a tumour's outline."""
    fixed = target.images[1].to_sitk()
    extent = np.multiply(fixed.GetSize(), fixed.GetSpacing())
    spline = sitk.BSplineTransformInitializer(fixed, [max(round(n / CONTROL_POINT_MM), 1) for n in extent])
    method = _method(target.regions[1].to_sitk(), 30_000)
    method.SetMovingInitialTransform(rigid)
    method.SetInitialTransform(spline, inPlace=True)
    method.SetOptimizerAsLBFGSB(numberOfIterations=15, lowerBound=-MAX_DEFORMATION_MM, upperBound=MAX_DEFORMATION_MM)
    method.Execute(fixed, _pyramid(image)[1].to_sitk())
    return sitk.CompositeTransform([rigid, spline])


def _descend(
    fixed: sitk.Image, region: sitk.Image, moving: sitk.Image, level: Level, transform: sitk.Transform
) -> float:
    """Improve `transform` in place, and return the metric: lower is better."""
    method = _method(region, level.samples)
    method.SetInitialTransform(transform, inPlace=True)
    method.SetOptimizerAsRegularStepGradientDescent(
        level.first_step / RADIUS_MM, level.last_step / RADIUS_MM, 50, relaxationFactor=0.6
    )
    try:
        method.Execute(fixed, moving)
    except RuntimeError:  # The images do not overlap from this start. The caller measures the overlap that results.
        return np.inf
    # A sliver of overlap can score well by chance.
    return float(method.GetMetricValue() * min(2 * method.GetMetricNumberOfValidPoints() / level.samples, 1))


def _method(region: sitk.Image, samples: int) -> sitk.ImageRegistrationMethod:
    method = sitk.ImageRegistrationMethod()
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsMattesMutualInformation(BINS)
    method.SetMetricFixedMask(region)
    method.SetMetricSamplingStrategy(method.RANDOM)
    available = int(np.count_nonzero(sitk.GetArrayViewFromImage(region))) or 1
    method.SetMetricSamplingPercentage(min(samples / available, 1.0), SEED)
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetInterpolator(sitk.sitkLinear)
    return method


def _pyramid(image: Image) -> list[Image]:
    """The image for each level, averaged over blocks so that noise does not alias."""
    # A few very bright voxels would take most of the histogram's bins.
    low, high = np.percentile(image.array[::2, ::3, ::3], [0.1, 99.8])
    clipped = np.clip(image.array.astype(np.float32, copy=False), float(low), float(high) if high > low else None)
    full = Image(clipped, image.grid).to_sitk()
    largest = np.maximum(np.array(image.grid.size) // 4, 1)
    blocks = [np.clip(level.spacing / np.array(image.grid.spacing) + 0.01, 1, largest) for level in LEVELS]
    return [Image.from_sitk(sitk.BinShrink(full, block.astype(int).tolist())) for block in blocks]


def _centre_of_mass(image: Image) -> np.ndarray:
    index = np.argwhere(image.array >= image.array.mean(dtype=float) / 2 + image.array.min() / 2).mean(axis=0)
    return (image.grid.affine @ [*index[::-1], 1])[:3]


def _in_radii(image: Image) -> sitk.Image:
    spacing, origin = (tuple(value / RADIUS_MM for value in field) for field in (image.grid.spacing, image.grid.origin))
    return Image(image.array, replace(image.grid, spacing=spacing, origin=origin)).to_sitk()
