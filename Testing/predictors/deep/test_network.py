from dataclasses import replace

import numpy as np
import pytest
import torch
from support.networks import planted_volumes

from gliomakit.predictors.deep.fitting import TrainingData, fit_network
from gliomakit.predictors.deep.model import Ensemble
from gliomakit.predictors.deep.network import Network, Outputs, ProjectExcite
from gliomakit.predictors.deep.settings import PRESETS, Settings
from gliomakit.predictors.table import Table
from gliomakit.stats.roc import auc
from gliomakit.training.loop import Schedule

SMALL = Settings(
    sequences=("flair", "t1c"), size=(16, 16, 16), width=8, strides=(1, 1, 1, 1), blocks=(2,), stop_share=0
)


def fitted(network, patients, stem, steps):
    data = TrainingData(
        patients, network.tasks, True, None, Schedule(steps, learning_rate=0.02), 8, torch.device("cpu")
    )
    return fit_network(network, data, stem, lambda *_: None)


def test_the_default_is_the_papers_network():
    from monai.networks.nets import resnet10

    settings = PRESETS["multitask"]["default"]
    with torch.device("meta"):
        ours, theirs = Network(settings, settings.tasks), resnet10(n_input_channels=4, bias_downsample=False)
        maps = ours.backbone(torch.empty(2, 4, 88, 112, 88))
    assert maps.shape == (2, 512, 3, 4, 3)
    assert [p.shape for p in ours.backbone.parameters()] == [p.shape for p in theirs.parameters()][:-2]
    assert list(ours.heads) == ["idh", "codel_1p19q", "grade4"]
    assert ours.prognosis.hazard.in_features == 19


def test_pdnets_head_is_a_perceptron():
    head = Network(PRESETS["pdnet"]["small"], ["idh"]).heads["idh"]
    assert [type(layer) for layer in head] == [torch.nn.Linear, torch.nn.ReLU, torch.nn.Linear]


def test_project_and_excite_is_as_published():
    torch.manual_seed(0)
    block, x = ProjectExcite(6), torch.randn(2, 6, 3, 4, 5)
    projected = sum(x.mean(axes, keepdim=True) for axes in ((3, 4), (2, 4), (2, 3))).movedim(1, -1)
    # The three profiles each bring the bias once.
    gate = block.excite((block.squeeze(projected) + 2 * block.squeeze.bias).relu()).sigmoid().movedim(-1, 1)
    torch.testing.assert_close(block(x), x * gate)


@pytest.mark.parametrize(("kind", "focal"), [("pdnet", 2.0), ("densenet", 0.0), ("resnet", 0.0)])
def test_each_network_finds_a_signal_planted_in_the_scans(kind, focal, tmp_path):
    torch.manual_seed(0)
    network, new = Network(replace(SMALL, network=kind, focal=focal), ["idh"]), planted_volumes(24, 2, seed=1)
    fitted(network, planted_volumes(24, 2, seed=0), tmp_path / "run", 25)
    scores = Ensemble(network.settings, ["idh"], [network]).predict(new)
    assert auc(new["idh"] == 1, scores["pred_idh"]).value > 0.95


def test_the_second_stage_changes_only_the_prognosis_branch(tmp_path):
    planted, states = planted_volumes(16, 2, seed=0), []
    patients = Table(planted, os_days=100 + 500 * planted["idh"], os_event=np.ones(16))
    for tasks in (("idh",), ("idh", "survival")):
        torch.manual_seed(0)
        network = Network(SMALL, ["idh", "survival"])
        network.tasks = tasks
        losses = fitted(network, patients, tmp_path / str(len(tasks)), 4)
        states.append(network.state_dict())
    changed = {name for name in states[0] if not torch.equal(states[0][name], states[1][name])}
    assert {name.split(".")[0] for name in changed} == {"prognosis"}
    assert list(losses["stage"].unique()) == ["markers", "survival"]


def test_an_ensemble_follows_its_majority():
    members = [Network(SMALL, ["idh"]) for _ in range(5)]
    outputs = [Outputs(torch.tensor([[logit]])) for logit in (0.4, 0.3, 0.2, -9.0, -9.0)]
    assert Ensemble(SMALL, ["idh"], members).vote(outputs)["pred_idh"] > 0.5
