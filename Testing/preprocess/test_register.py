import numpy as np
import pytest
import SimpleITK as sitk
from support.imaging import displaced, small_phantom

from gliomakit.imaging.folder import read_study
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.resample import resample
from gliomakit.preprocess.register import Target, register_deformable, register_rigid


def target_of(image):
    return Target(image, Image(image.array != 0, image.grid))


def error_mm(target, found, truth):
    return target.movement(sitk.CompositeTransform([truth.GetInverse(), found]))


@pytest.mark.parametrize(("seed", "fixed", "moving"), [(0, "t1c", "flair"), (1, "t1c", "t2"), (2, "flair", "t1")])
def test_known_movement_of_thick_slices_is_recovered(seed, fixed, moving):
    images = small_phantom().images
    target = target_of(images[fixed])
    thick = Image.from_sitk(sitk.BinShrink(images[moving].to_sitk(), (1, 1, 3)))
    moved, truth = displaced(thick, seed)
    assert error_mm(target, register_rigid(target, moved), truth) < 1


@pytest.mark.parametrize(("seed", "moving"), [(0, "t2"), (1, "flair")])
def test_known_movement_of_a_real_scan_is_recovered(data, seed, moving):
    images = read_study(data / "studies-2mm" / "TCGA-02-0006").images
    target = target_of(images["t1c"])
    moved, truth = displaced(images[moving], seed)
    assert error_mm(target, register_rigid(target, moved), truth) < 1


def test_headers_far_apart_and_the_same_answer_every_time():
    images = small_phantom().images
    target = target_of(images["t1c"])
    moved, truth = displaced(images["t2"], 3, mm=300)
    first, second = (register_rigid(target, moved) for _ in range(2))
    assert first.GetParameters() == second.GetParameters()
    assert error_mm(target, first, truth) < 1


def test_deformable_follows_a_distortion_that_rigid_cannot():
    images = small_phantom().images
    t2, grid = images["t2"], images["t2"].grid
    stretched = Image(
        t2.array, Grid(grid.size, (2.0, 2.12, 2.0), (grid.origin[0], grid.origin[1] * 1.06, grid.origin[2]))
    )
    target = target_of(images["t1c"])
    rigid = register_rigid(target, stretched)
    rigid_error, deformable_error = (
        np.abs(resample(stretched, grid, transform=transform).array - t2.array).mean()
        for transform in (rigid, register_deformable(target, stretched, rigid))
    )
    assert deformable_error < 0.7 * rigid_error
