"""What every segmentation network must do, and what mmFormer and the cascade add."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.segmenters import nested_balls
from torch.nn import functional as F

from gliomakit.segmentation.cascade import Cascade, CascadeSettings
from gliomakit.segmentation.mmformer.blocks import instance_norm, region_logits
from gliomakit.segmentation.mmformer.network import MmFormer, MmFormerSettings
from gliomakit.segmentation.windows import at_coarser_voxels, mean_over_windows
from gliomakit.stats.distance import dice
from gliomakit.training.loop import Schedule, fit

SMALL = {
    "mmformer": lambda: MmFormer(MmFormerSettings(patch_size=12, voxel_mm=1, levels=2, width=8, heads=2, hidden=8)),
    "cascade": lambda: Cascade(CascadeSettings(voxel_mm=1, filters=8, dilations=(2,), slices=2)),
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    def train(network):
        def batch_loss(random, _step):
            images, regions = nested_balls(random)
            images[random.integers(2, 4)] *= random.random() < 0.5
            return network.loss(images[None], regions[None], torch.ones(1, 3))

        fit(network, batch_loss, Schedule(60, learning_rate=0.03), tmp_path_factory.mktemp("run") / "checkpoint")
        network.fuse()
        return network.requires_grad_(False)

    torch.manual_seed(0)
    return {name: train(build()) for name, build in SMALL.items()}


@pytest.mark.parametrize("missing", [[], [3]])
@pytest.mark.parametrize("name", SMALL)
def test_training_recovers_planted_compartments_in_a_volume_of_another_shape(trained, name, missing):
    images, regions = (x[:, 2:13, :, :14] for x in nested_balls(np.random.default_rng(99), side=15))
    images[missing] = 0
    found = trained[name].predict(images)
    assert found.shape == regions.shape
    assert (found[0] >= found[1:] - 1e-5).all()
    assert min(dice(a.numpy() > 0.5, b.numpy() > 0) for a, b in zip(found, regions, strict=True)) > 0.7


def test_the_cascade_averages_the_three_planes():
    network, images = Cascade(CascadeSettings(filters=4)), torch.randn(4, 8, 16, 24)
    seen = []

    def stage(slices):
        seen.append(tuple(slices.shape))
        return slices[:, 0] + len(seen)

    fused = network._in_three_planes(stage, images)
    assert seen == [(8, 4, 16, 24), (16, 4, 8, 24), (24, 4, 8, 16)]
    torch.testing.assert_close(fused, sum((images[0] + n).sigmoid() for n in (1, 2, 3)) / 3)


def test_mmformer_ignores_a_missing_sequence_and_each_patch_keeps_its_own():
    torch.manual_seed(0)
    network, images = SMALL["mmformer"]().eval(), torch.randn(2, 4, 12, 12, 12)
    present = torch.tensor([[True, False, True, True], [False, True, False, True]])
    together = network(images, present)[0][0]
    images[~present] = 100
    for row in (0, 1):
        alone = network(images[row, None], present[row, None])[0][0]
        torch.testing.assert_close(alone[0], together[row], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", SMALL)
def test_every_parameter_is_trained_auxiliary_ones_included(name):
    network, (images, regions) = SMALL[name](), nested_balls(np.random.default_rng(0))
    network.loss(images[None], regions[None], torch.ones(1, 3)).backward()
    assert [name for name, p in network.named_parameters() if p.grad is None or (p.ndim > 1 and not p.grad.any())] == []


def test_region_logits_are_sums_of_a_softmax():
    classes = 5 * torch.randn(2, 4, 3, 3, 3)
    _, necrotic, oedema, enhancing = classes.softmax(1).unbind(1)
    expected = torch.stack([necrotic + oedema + enhancing, necrotic + enhancing, enhancing], 1)
    torch.testing.assert_close(region_logits(classes).sigmoid(), expected)


@pytest.mark.parametrize("side", [8, 72])
def test_instance_norm_stays_exact_on_mostly_constant_background(side):
    x = F.pad(torch.randn(2, 3, 4, 4, 4) * 50, (0, side - 4) * 3, value=-3.7)
    found = instance_norm(x.contiguous(memory_format=torch.channels_last_3d))
    torch.testing.assert_close(found, F.instance_norm(x.double()).float(), atol=1e-4, rtol=1e-4)


@given(st.tuples(*[st.integers(1, 11)] * 3), st.tuples(*[st.integers(2, 6)] * 3))
def test_windows_cover_every_voxel_and_return_it_to_its_place(shape, window):
    def predict(batch):
        assert batch.shape[2:] == window
        return batch[:, :3] * 2

    volume = torch.randn(4, *shape)
    torch.testing.assert_close(mean_over_windows(predict, volume, window), volume[:3] * 2)


@pytest.mark.parametrize("side", [2, 3])
def test_coarser_voxels_shift_nothing(side):
    ramps = torch.tensor(np.indices((17, 18, 19))).float()
    inner = (slice(None), *[slice(5, -5)] * 3)
    torch.testing.assert_close(at_coarser_voxels(lambda x: x, ramps, side)[inner], ramps[inner])
