"""Two processes on the CPU, as torchrun starts them."""

import json
import subprocess
import sys

import pytest
from support.networks import TINY, as_options, planted_cohort

from gliomakit.models.folder import load_model

PROGRAM = """
import json, sys
from pathlib import Path
import torch
from gliomakit.cli.main import main
from gliomakit.training import distributed
from gliomakit.training.loop import Schedule, fit

# Each process starts from other weights, and its loss pulls towards a target of its own.
torch.manual_seed(distributed.rank())
network, drawn = torch.nn.Linear(1, 1, bias=False), []

def loss(random, _step):
    drawn.append(random.random())
    return (network.weight.sum() - 0.4 * distributed.rank()) ** 2

fit(network, loss, Schedule(80, 0, 0.1, 0), Path("checkpoint"))

# Only the second process uses the second branch, and each sees other data in the batch norm.
branches = torch.nn.ModuleList([torch.nn.BatchNorm1d(2), torch.nn.Linear(2, 2)])

def branching(random, _step):
    normed = branches[0](torch.randn(8, 2) + 5 * distributed.rank())
    return (branches[1](normed) if distributed.rank() else normed).square().mean()

fit(branches, branching, Schedule(5), Path("branches"))
torch.testing.assert_close(*distributed.gathered(branches.state_dict()), rtol=0, atol=0)
Path(f"{distributed.rank()}.json").write_text(json.dumps([network.weight.item(), drawn[0]]))
main(sys.argv[1:])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="torchrun needs libuv, which PyTorch for Windows lacks")
def test_two_processes_share_their_gradients_and_write_one_model(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    settings = as_options(TINY | {"stop_share": 0.25, "tasks": "idh,survival"})
    arguments = ["train", "multitask", planted_cohort(tmp_path), "--steps", "60", "--holdout-fold", "1", *settings]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = [*torchrun, "--nproc-per-node", "2", "program.py", *arguments, "--device", "cpu", "--out", "model"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]

    (first, first_draw), (second, second_draw) = (json.loads((tmp_path / f"{i}.json").read_text()) for i in (0, 1))
    assert first == second
    assert abs(first - 0.2) < 0.02
    assert first_draw != second_draw
    assert done.stdout.count("Trained on") == 1
    assert load_model(tmp_path / "model").card.validation["markers"]["idh"]["pooled"]["auc"]["value"] > 0.9
    assert not (tmp_path / "model.unfinished").exists()
