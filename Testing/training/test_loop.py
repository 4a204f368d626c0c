import numpy as np
import pytest
import torch

from gliomakit.core.errors import GliomaError
from gliomakit.training import loop
from gliomakit.training.devices import choose_device
from gliomakit.training.loop import Schedule, Stopping, fit


class Interrupted(Exception):
    pass


def run(checkpoint, stop_at=None, scale=1.0):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.BatchNorm1d(8), torch.nn.Linear(8, 1))
    calls = []

    def batch_loss(random, _step):
        if len(calls) == stop_at:
            raise Interrupted
        calls.append(1)
        x = torch.randn(32, 3) + float(random.normal(0, 0.1))
        return scale * ((network(x)[:, 0] - x[:, 0] + x[:, 2]) ** 2).mean()

    losses = fit(network, batch_loss, Schedule(40, learning_rate=0.05), checkpoint)
    return network, losses, len(calls)


def test_a_resumed_run_ends_exactly_like_an_unbroken_one(tmp_path, monkeypatch):
    whole, losses, _ = run(tmp_path / "whole")
    assert losses[-5:].mean() < losses[0] / 5

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    with pytest.raises(Interrupted):
        run(tmp_path / "broken", stop_at=25)
    resumed, resumed_losses, steps = run(tmp_path / "broken")
    assert steps == 15
    np.testing.assert_array_equal(resumed_losses, losses)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_diverged_run_leaves_no_checkpoint(tmp_path):
    with pytest.raises(GliomaError, match="diverged"):
        run(tmp_path / "checkpoint", scale=float("nan"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "message"), [("gpu", "Choose from"), ("cuda:99", "CUDA devices")])
def test_a_device_that_is_not_there_is_named(name, message):
    with pytest.raises(GliomaError, match=message):
        choose_device(name)


def test_early_stopping_keeps_the_best_weights_also_when_resumed(tmp_path):
    for expected_calls in (10, 0):
        network, calls = torch.nn.Linear(1, 1, bias=False), []
        torch.nn.init.zeros_(network.weight)

        def batch_loss(random, _step, network=network, calls=calls):
            calls.append(1)
            return -network.weight.sum()

        # Each step adds about 0.1, and the patients kept aside are best served by 0.55.
        stopping = Stopping(lambda network=network: abs(network.weight.item() - 0.55), checks=30, patience=2)
        losses = fit(network, batch_loss, Schedule(60, 0, 0.1, 0), tmp_path / "checkpoint", stopping=stopping)
        assert (len(calls), len(losses)) == (expected_calls, 10)
        assert abs(network.weight.item() - 0.55) == pytest.approx(np.nanmin(stopping.history), abs=1e-6)
        assert np.nanargmin(stopping.history) == 5
