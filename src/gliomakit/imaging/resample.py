"""Moving images and masks between grids, always by position in patient space."""

import itertools
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import REGIONS
from gliomakit.imaging.geometry import block_around, corners, index_map
from gliomakit.imaging.image import Grid, Image, bounding_box
from gliomakit.imaging.study import TumourMask

# Voxel centres this close, in voxels, are the same point.
COINCIDENT = 0.01
# Rounding at the edge of an image can lose this share of a tumour. More is a mask of some other scan.
MAX_SHARE_OUTSIDE = 0.02
# Each region lies within the one before, and paints this label over it.
NESTED_REGIONS = {"whole": 2, "core": 1, "enhancing": 3}


def resample(image: Image, grid: Grid, *, nearest: bool = False, transform: sitk.Transform | None = None) -> Image:
    """`image` on `grid`, 0 where it does not reach. Linear gives float32, and `nearest` keeps the type.

    `transform` takes positions on `grid` to positions in `image`. Voxels that coincide are copied unchanged.
    """
    kind = image.array.dtype if nearest else np.dtype(np.float32)
    array = _rearranged(image, grid, kind) if transform is None else None
    if array is None:
        source = image.to_sitk()
        result = sitk.Resample(
            source,
            grid.size,
            sitk.Transform() if transform is None else transform,
            sitk.sitkNearestNeighbor if nearest else sitk.sitkLinear,
            grid.origin,
            grid.spacing,
            grid.direction,
            0.0,
            source.GetPixelID() if nearest else sitk.sitkFloat32,
        )
        array = sitk.GetArrayFromImage(result).astype(kind, copy=False)
    return Image(array, grid)


def resample_known(image: Image, grid: Grid, transform: sitk.Transform | None = None) -> Image:
    """As `resample`, for an image whose NaN voxels have no value. They neither spread nor dilute their neighbours."""
    known = np.isfinite(image.array)
    values = resample(Image(np.where(known, image.array, 0), image.grid), grid, transform=transform).array
    share = resample(Image(known, image.grid), grid, transform=transform).array
    return Image(np.divide(values, share, out=np.full_like(values, np.nan), where=share > 0.5), grid)


def moved(image: Image, rigid: sitk.Transform | None) -> Image:
    """The same voxels, with a header that puts them where `rigid` starts from."""
    if rigid is None:
        return image
    back, grid = rigid.GetInverse(), image.grid
    axes = [back.TransformVector(axis, grid.origin) for axis in np.reshape(grid.direction, (3, 3)).T.tolist()]
    direction = tuple(np.transpose(axes).ravel().tolist())
    return Image(image.array, replace(grid, origin=back.TransformPoint(grid.origin), direction=direction))


def coincide(source: Grid, target: Grid) -> bool:
    """Whether the two are blocks of one lattice, whatever the order and sense of their axes."""
    matrix = index_map(target, source)
    whole = np.rint(matrix)
    drift = np.abs(corners(target.size, matrix) - corners(target.size, whole)).max()
    steps = np.abs(whole[:3, :3])
    return bool(drift < COINCIDENT and (steps.sum(axis=0) == 1).all() and (steps.sum(axis=1) == 1).all())


def _rearranged(image: Image, grid: Grid, kind: np.dtype) -> np.ndarray | None:
    if not coincide(image.grid, grid):
        return None
    matrix = np.rint(index_map(grid, image.grid)).astype(int)
    axes = np.abs(matrix[:3, :3]).argmax(axis=0)
    view = image.array.T.transpose(axes)
    taken, placed = [], []
    for axis, source_axis in enumerate(axes):
        start, length = matrix[source_axis, 3], view.shape[axis]
        if matrix[source_axis, axis] < 0:
            view, start = np.flip(view, axis), length - 1 - start
        first = max(-start, 0)
        stop = max(min(grid.size[axis], length - start), first)
        placed.append(slice(first, stop))
        taken.append(slice(first + start, stop + start))
    array = np.zeros(grid.shape, kind)
    array[tuple(placed[::-1])] = view[tuple(taken)].T
    return array


def resample_mask(mask: TumourMask, grid: Grid) -> TumourMask:
    """Resample a mask onto a grid, with each region's volume kept to the nearest voxel.

    Nearest-neighbour sampling would see one millimetre of each thick slice, and a majority vote would lose thin rims.
    Here each region takes the voxels that it fills most, until it has its volume.
    """
    if mask.image.grid.matches(grid):
        return replace(mask, image=Image(mask.image.array, grid))
    if not mask.image.array.any():
        return replace(mask, image=Image(np.zeros(grid.shape, np.uint8), grid))
    tumour = mask.image.crop(bounding_box(mask.image.array, margin=1))
    labels = _labels_inside(tumour, grid)
    if not coincide(tumour.grid, grid):
        tumour = _keeping_volumes(tumour, np.bincount(labels, minlength=4), grid)
    return replace(mask, image=resample(tumour, grid, nearest=True))


def _labels_inside(tumour: Image, grid: Grid) -> np.ndarray:
    """Those of the voxels that lie within `grid`."""
    matrix = index_map(tumour.grid, grid)

    def within(indices: np.ndarray) -> np.ndarray:
        return (indices >= -0.5) & (indices < np.subtract(grid.size, 0.5))

    if within(corners(tumour.grid.size, matrix)).all():
        return tumour.array.ravel()
    where = np.nonzero(tumour.array)
    inside = within(np.column_stack(where[::-1]) @ matrix[:3, :3].T + matrix[:3, 3]).all(axis=1)
    if 1 - inside.mean() > MAX_SHARE_OUTSIDE:
        raise GliomaError(
            f"{1 - inside.mean():.0%} of the mask lies outside the image. "
            "Check that it was drawn on this study, and that saving it kept its origin and orientation."
        )
    return tumour.array[where][inside]


def _keeping_volumes(tumour: Image, counts: np.ndarray, grid: Grid) -> Image:
    from scipy.ndimage import gaussian_filter  # Slow to import, and most masks are on their grid already.

    block = block_around(corners(tumour.grid.size, tumour.grid.affine), grid)
    labels = np.zeros(block.shape, np.uint8)
    chosen = np.arange(labels.size)
    for region, label in NESTED_REGIONS.items():
        wanted = round(counts[list(REGIONS[region])].sum() * tumour.grid.voxel_ml / grid.voxel_ml)
        if wanted == 0:
            break
        filled = _filled_share(Image(TumourMask(tumour).region(region), tumour.grid), block)
        chosen = chosen[filled.ravel()[chosen] > 0]
        # Equally full voxels are ranked by their surroundings, because the order in a file is arbitrary.
        around = gaussian_filter(filled.astype(float), 1, mode="constant")
        chosen = chosen[np.argsort(-(filled + 1e-3 * around).ravel()[chosen], kind="stable")[:wanted]]
        labels.ravel()[chosen] = label
    return Image(labels, block)


def _filled_share(region: Image, grid: Grid) -> np.ndarray:
    """The share of each voxel of `grid` that `region` fills, sampled as finely as `region` is drawn."""
    spans = np.linalg.norm(index_map(grid, region.grid)[:3, :3], axis=0)
    samples = np.maximum(np.ceil(spans - COINCIDENT), 1).astype(int)
    total = np.zeros(grid.shape, np.float32)
    for offset in itertools.product(*((np.arange(n) + 0.5) / n - 0.5 for n in samples)):
        origin = grid.affine @ [*offset, 1]
        total += resample(region, replace(grid, origin=tuple(origin[:3].tolist()))).array
    return total / samples.prod()
