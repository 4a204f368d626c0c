"""Registration: of one series to another, and of a series' volumes for motion and eddy currents.

Distortion that all volumes of a series share is not corrected. A slab that is too thin to register is placed by its
header.
"""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from gliomakit.imaging.frames import Frames
from gliomakit.imaging.image import Image
from gliomakit.imaging.resample import resample
from gliomakit.physiology.space import Space, threads
from gliomakit.preprocess.align import ALIGNED_MM, MAX_MAP_MOVEMENT_MM
from gliomakit.preprocess.register import RADIUS_MM, Target, register_rigid

# A thinner slab holds too little to register by.
MIN_EXTENT_MM = 40.0
WORKING_MM = 3.5
SAMPLES = 6000
STEPS = 12
# Shares of a voxel. Correcting less would only blur.
STILL, STILL_BETWEEN_SERIES = 0.25, 0.5
# The changes to a 3 x 4 matrix that a search may make, one a row: any, or three turns and three shifts.
AFFINE = np.eye(12)
RIGID = np.vstack([AFFINE[[1, 2, 6]] - AFFINE[[4, 8, 9]], AFFINE[[3, 7, 11]]])


class Registrar:
    """Finds rigid transforms from positions in one series to positions in other images."""

    def __init__(self, space: Space, still: float = STILL_BETWEEN_SERIES) -> None:
        self.least_mm = max(ALIGNED_MM, still * min(space.grid.spacing))
        self.target = Target(space.anatomy, Image(space.inside, space.grid))

    def to(self, image: Image, limit_mm: float = MAX_MAP_MOVEMENT_MM) -> tuple[sitk.Transform | None, float]:
        """The transform and its largest movement. None if that is too small to matter, or too large to believe."""
        rigid = register_rigid(self.target, image)
        movement = self.target.movement(rigid)
        return (rigid if self.least_mm < movement < limit_mm else None), movement


def can_register(space: Space) -> bool:
    return bool(space.extent_mm.min() >= MIN_EXTENT_MM)


def correct_diffusion(frames: Frames, space: Space, shells: list[np.ndarray]) -> tuple[Frames, float]:
    """The volumes brought to the first shell's mean, with their directions turned, and the largest movement in mm.

    Within a shell, each volume gets an affine transform to the shell's mean, in which the eddy currents of opposed
    directions cancel. Shells differ in contrast, so their means are registered rigidly, by mutual information.
    """
    small = _Downsampled(frames, space)
    matrices = np.tile(np.eye(4), (len(frames), 1, 1))
    with threads() as pool:
        for shell in (shell for shell in shells if len(shell) > 1):
            for _ in range(2):
                target = np.median([small.values(n, matrices[n]) for n in shell], axis=0)
                matrices[shell] = list(pool.map(small.register, shell, matrices[shell], [target] * len(shell)))
                # Or the shell would drift as a whole.
                matrices[shell] = matrices[shell] @ np.linalg.inv(np.median(matrices[shell], axis=0))
        movement = np.array([small.movement(matrix) for matrix in matrices])
        matrices[movement < STILL * min(frames.grid.spacing)] = np.eye(4)
        array = np.array(list(pool.map(lambda n: _transformed(frames, n, matrices[n]), range(len(frames)))))

        registrar = Registrar(replace(space, anatomy=Image(array[shells[0]].mean(axis=0), frames.grid)), STILL)
        for shell in shells[1:]:
            if rigid := registrar.to(Image(array[shell].mean(axis=0), frames.grid))[0]:
                matrices[shell] = matrices[shell] @ _matrix(rigid)
                array[shell] = list(pool.map(lambda n: _transformed(frames, n, matrices[n]), shell))
    directions = frames.acquisition.directions
    if directions:
        left, _, right = np.linalg.svd(matrices[:, :3, :3])
        directions = tuple(map(tuple, np.einsum("nji,nj->ni", left @ right, directions).tolist()))
    return replace(frames, array=array).stating(directions=directions), max(map(small.movement, matrices))


def correct_dsc(frames: Frames, space: Space, baseline: range, first_pass: range) -> tuple[Frames, float]:
    """A DSC series with its volumes brought rigidly to the baseline's mean, and the largest movement in mm.

    The first pass changes the contrast too much to tell movement by, so there it is interpolated.
    """
    small, count = _Downsampled(frames, space), len(frames)
    target = np.median([small.values(n, np.eye(4)) for n in baseline], axis=0)
    calm = [n for n in range(baseline.start, count) if n not in first_pass]
    with threads() as pool:
        found = np.array(list(pool.map(lambda n: small.register(n, np.eye(4), target, RIGID), calm)))
        matrices = np.apply_along_axis(lambda values: np.interp(np.arange(count), calm, values), 0, found)
        movement = max(map(small.movement, matrices))
        if movement < STILL * min(frames.grid.spacing):
            return frames, movement
        array = np.array(list(pool.map(lambda n: _transformed(frames, n, matrices[n]), range(count))))
    return replace(frames, array=array), movement


def _matrix(transform: sitk.Transform) -> np.ndarray:
    origin, *ends = (np.array(transform.TransformPoint(point)) for point in np.eye(4, 3, -1).tolist())
    return np.vstack([np.column_stack([*(end - origin for end in ends), origin]), [0, 0, 0, 1]])


def _transformed(frames: Frames, number: int, matrix: np.ndarray) -> np.ndarray:
    if np.array_equal(matrix, np.eye(4)):
        return frames.array[number]
    transform = sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())
    placed = resample(Image(frames.array[number], frames.grid), frames.grid, transform=transform).array
    return placed * float(np.linalg.det(matrix))  # A stretched image is dimmer by as much.


class _Downsampled:
    """Coarse, smooth copies of the volumes, and the points near the brain's edges at which they are compared."""

    def __init__(self, frames: Frames, space: Space) -> None:
        block = np.maximum(np.rint(WORKING_MM / np.array(frames.grid.spacing)), 1).astype(int).tolist()
        shrunk = [Image.from_sitk(sitk.BinShrink(Image(one, frames.grid).to_sitk(), block)) for one in frames.array]
        self.volumes = [ndimage.gaussian_filter(one.array, 0.8, mode="nearest", truncate=2.5) for one in shrunk]
        grid, mean = shrunk[0].grid, np.mean(self.volumes, axis=0)
        near = ndimage.binary_dilation(
            resample(Image(space.inside, space.grid), grid, nearest=True).array, iterations=2
        )
        near[[0, -1]] = False  # What moves into the outer slices was never seen.
        where = np.argwhere(near)
        edges = np.linalg.norm(np.gradient(mean), axis=0)[near] + 1e-9
        random = np.random.default_rng(0)
        where = where[
            np.sort(random.choice(len(where), min(SAMPLES, len(where)), False, edges / edges.sum(dtype=float)))
        ]
        # Off the lattice, so that interpolation blurs alike at every shift.
        indices = where[:, ::-1] + random.uniform(-0.5, 0.5, where.shape)
        self.points = grid.affine @ np.vstack([indices.T, np.ones(len(indices))])
        self.to_index = np.linalg.inv(grid.affine)[2::-1]
        self.centred = np.diag([1 / RADIUS_MM] * 3 + [1.0])
        self.centred[:3, 3] = -self.points[:3].mean(axis=1) / RADIUS_MM

    def values(self, number: int, matrix: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(
            self.volumes[number], self.to_index @ matrix @ self.points, order=1, mode="nearest"
        )

    def movement(self, matrix: np.ndarray) -> float:
        return float(np.percentile(np.linalg.norm((matrix - np.eye(4)) @ self.points, axis=0), 95))

    def register(self, number: int, matrix: np.ndarray, target: np.ndarray, changes: np.ndarray = AFFINE) -> np.ndarray:
        """Gauss-Newton on robustly weighted differences: fibres are bright in one direction and dark in another."""
        lever = self.centred @ self.points

        def shifted(axis: int, mm: float) -> np.ndarray:
            return self.values(number, matrix + mm * np.outer(np.eye(4)[axis], np.eye(4)[3]))

        slopes = np.array([(shifted(axis, 1) - shifted(axis, -1)) / 2 for axis in range(3)])
        jacobian = np.vstack([changes @ (slopes[:, None] * lever).reshape(12, -1), -target])
        gain = None
        for _ in range(STEPS):
            values = self.values(number, matrix)
            gain = values.sum() / target.sum() if gain is None else gain
            residual = gain * target - values
            weighted = jacobian / (1 + (residual / (3 * np.median(np.abs(residual)) + 1e-9)) ** 2)
            step = np.linalg.lstsq(weighted @ jacobian.T, weighted @ residual, rcond=1e-8)[0]
            matrix = matrix + np.vstack([(step[:-1] @ changes).reshape(3, 4) @ self.centred, np.zeros(4)])
            gain += step[-1]
            if np.abs(step[:-1]).max() < 0.03:
                break
        return matrix
