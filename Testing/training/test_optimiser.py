import pytest
import torch

from gliomakit.training.optimiser import Optimiser


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="this torch has no Muon")
@pytest.mark.parametrize("shape", [(8, 4, 3, 3, 3), (32, 2, 3, 3)])
def test_a_convolution_steps_as_a_matrix_does_under_torchs_muon(shape):
    torch.manual_seed(0)
    layout = torch.channels_last_3d if len(shape) == 5 else torch.channels_last
    start = torch.randn(shape) / 10
    kernel, matrix = torch.nn.Parameter(start.to(memory_format=layout)), torch.nn.Parameter(start.flatten(1).clone())
    ours = Optimiser([kernel], weight_decay=0.5, muon=True)
    theirs = torch.optim.Muon([matrix], lr=0.1, weight_decay=0.5, adjust_lr_fn="match_rms_adamw")
    for _ in range(4):
        gradient = torch.randn(shape) / 100
        kernel.grad, matrix.grad = gradient.to(memory_format=layout), gradient.flatten(1).clone()
        ours.step(0.1)
        theirs.step()
    assert (kernel.flatten(1) - matrix).norm() < 0.05 * (matrix - start.flatten(1)).norm()
