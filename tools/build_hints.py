"""Train the network behind the click tool, on simulated mistakes and clicks.

python tools/build_hints.py COHORT [--steps N] [--out FOLDER]

COHORT is a table of the 94 public studies at 1 mm, with their masks. A CPU is enough. The same command goes on after an
interruption. Testing/Benchmarks/hints.py measures the result on other patients.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from hint_samples import Example, draw_example, draw_scene
from torch.nn import functional as F

from gliomakit.cli.console import progress_bar
from gliomakit.cohort.read import read_cohort
from gliomakit.core.names import SEQUENCES
from gliomakit.core.progress import Progress, portion
from gliomakit.models.folder import Card, Model, save_model
from gliomakit.segmentation.architecture import OUTPUTS, Network, region_loss
from gliomakit.segmentation.dataset import labelled_rows, load_cases
from gliomakit.segmentation.hint_network import VOXEL_MM, WIDTHS, build_network
from gliomakit.segmentation.samples import TrainingCase
from gliomakit.training.devices import fast_dtype
from gliomakit.training.loop import Schedule, fit
from gliomakit.training.workspace import stored_weights, workspace

STEPS = 3_000
SCENES_IN_A_BATCH, EXAMPLES_OF_A_SCENE = 2, 2
CPU = torch.device("cpu")
TERMS = (
    "Trained on BraTS-Africa, UPENN-GBM, TCGA-LGG, TCGA-GBM and BraTS 2021, whose masks are the work of those "
    "collections' experts and of the BraTS annotators. Third parties state CC BY, or the BraTS challenge's citation "
    "terms. These terms are not confirmed with the publishers."
)


def fit_network(cases: Sequence[TrainingCase], steps: int, checkpoint: Path, progress: Progress) -> Network:
    torch.manual_seed(0)
    network = build_network().to(memory_format=Network.layout)  # type: ignore[call-overload]

    def batch_loss(random: np.random.Generator, step: int) -> torch.Tensor:
        examples: list[Example] = []
        while len(examples) < SCENES_IN_A_BATCH * EXAMPLES_OF_A_SCENE:
            scene = draw_scene(cases, random)
            examples += filter(None, (draw_example(scene, random) for _ in range(EXAMPLES_OF_A_SCENE)))
        examples = examples[: SCENES_IN_A_BATCH * EXAMPLES_OF_A_SCENE]
        with torch.autocast("cpu", torch.bfloat16, enabled=fast_dtype(CPU) == torch.bfloat16):
            logits = network(torch.stack([example.shown for example in examples])).float()
        regions = torch.stack([example.regions for example in examples])
        scored = torch.stack([example.scored for example in examples]).float()
        changes = [_change_loss(whole, example) for whole, example in zip(logits[:, 0], examples, strict=True)]
        return region_loss(logits, regions, scored, VOXEL_MM) + torch.stack(changes).mean()

    fit(network, batch_loss, Schedule(steps, learning_rate=6e-3, weight_decay=0.1, muon=True), checkpoint, progress)
    return network


def _change_loss(whole: torch.Tensor, example: Example) -> torch.Tensor:
    """Dice of the change near the error that was clicked, so that a small focus counts as much as a large lobe."""
    near = F.max_pool3d(F.max_pool3d(example.wanted[None].float(), 4), 3, stride=1, padding=1)
    counted = example.editable & (F.interpolate(near[None], scale_factor=4)[0, 0] > 0)
    changed = (whole if example.tumour else -whole)[counted].sigmoid()
    wrong = example.regions[0][counted] == example.tumour
    return 1 - (2 * (changed * wrong).sum() + 1) / (changed.sum() + wrong.sum() + 1)


def save(network: Network, patients: pd.DataFrame, steps: int, out: Path) -> Model:
    card = Card(
        name="hints",
        recipe="hints",
        description="Redraws a tumour's outline around a click that says 'this is tumour' or 'this is not'.",
        inputs=(*SEQUENCES, "mask", "click"),
        outputs=OUTPUTS,
        geometry={"spacing_mm": [VOXEL_MM] * 3, "orientation": "LPS", "skull_stripped": True, "registered": True},
        normalisation="Z-score of each sequence over its non-zero voxels; background and missing sequences are 0.",
        settings={"widths": list(WIDTHS), "steps": steps},
        training={"patients": len(patients), "collections": dict(Counter(patients["collection"]).most_common())},
        terms=TERMS,
    )
    return save_model(out, card, stored_weights(network), {"patients": patients[["id"]]})


def main() -> None:
    from gliomakit.segmentation.hints import MODEL

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--out", type=Path, default=MODEL)
    arguments = parser.parse_args()
    rows = labelled_rows(read_cohort(arguments.cohort))
    with progress_bar() as progress, workspace(arguments.out) as work:
        cases = [case.coarser(VOXEL_MM) for case in load_cases(rows, work, CPU, portion(progress, 0, 0.1))]
        checkpoint = work / f"checkpoint-{arguments.steps}.safetensors"
        network = fit_network(cases, arguments.steps, checkpoint, portion(progress, 0.1, 1))
        save(network, pd.DataFrame(rows), arguments.steps, arguments.out)


if __name__ == "__main__":
    main()
