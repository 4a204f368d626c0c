"""Train the network behind the click tool, with simulated clicks on real and simulated mistakes.

python tools/build_hints.py COHORT --lower-grade FOLDER --parent MODEL

The real mistakes are those of the bundled segmenter, and those of MODEL, which is what build_segmenter.py gives.
MODEL has not seen the lower-grade set, so it makes large mistakes there.
A CPU is enough. The same command goes on after an interruption. Testing/Benchmarks/hints.py measures the result.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from hint_samples import Example, Patient, draw_example, draw_scene
from labelled_scans import LOWER_GRADE, TERMS, UNCONFIRMED, Labelled, add_arguments, gliomas, patient_table
from torch.nn import functional as F

from gliomakit.cli.console import progress_bar
from gliomakit.core.names import SEQUENCES
from gliomakit.core.progress import Progress
from gliomakit.models.folder import Card, Model, load_model, save_model
from gliomakit.segmentation.architecture import OUTPUTS, Network, region_loss
from gliomakit.segmentation.hint_network import VOXEL_MM, VOXELS, WIDTHS, build_network
from gliomakit.segmentation.hints import MODEL
from gliomakit.segmentation.inference import Segmenter
from gliomakit.segmentation.labelling import label
from gliomakit.training.devices import fast_dtype
from gliomakit.training.loop import Schedule, fit
from gliomakit.training.workspace import stored_weights

STEPS = 6_000
# The bundled segmenter has learnt from these patients. A stricter limit gives it mistakes as on new ones.
OUTLINE_PROBABILITIES = (0.5, 0.8)
SCENES_IN_A_BATCH, EXAMPLES_OF_A_SCENE = 2, 2
CPU = torch.device("cpu")
# The first steps see smaller patches, and the last ones get the network used to seeing far.
SMALL_STEPS_SHARE, SMALL_VOXELS = 0.8, 32


def patients_of(study: Labelled, parent: Segmenter, segmenter: Segmenter, cache: Path) -> list[Patient]:
    """The study with each of several automatic outlines. Most real mistakes are small, and so must most changes be."""
    case, whole = study.case(cache), study.probabilities(segmenter, cache)[0]
    outlines = [whole > limit for limit in OUTLINE_PROBABILITIES]
    if study.collection == LOWER_GRADE:
        outlines.append(label(study.probabilities(parent, cache), parent.thresholds) > 0)
    return [Patient.of(case, outline) for outline in outlines]


def fit_network(patients: Sequence[Patient], steps: int, checkpoint: Path, progress: Progress) -> Network:
    torch.manual_seed(0)
    network = build_network().to(memory_format=Network.layout)  # type: ignore[call-overload]

    def batch_loss(random: np.random.Generator, step: int) -> torch.Tensor:
        examples: list[Example] = []
        while len(examples) < SCENES_IN_A_BATCH * EXAMPLES_OF_A_SCENE:
            scene = draw_scene(patients, random)
            examples += filter(None, (draw_example(scene, random) for _ in range(EXAMPLES_OF_A_SCENE)))
        side = SMALL_VOXELS if step < SMALL_STEPS_SHARE * steps else VOXELS
        examples = [example.cropped(side) for example in examples[: SCENES_IN_A_BATCH * EXAMPLES_OF_A_SCENE]]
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
        terms=f"{TERMS} {UNCONFIRMED}",
    )
    return save_model(out, card, stored_weights(network), {"patients": patients[["id"]]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_arguments(parser)
    parser.add_argument("--parent", required=True, help="the model that build_segmenter.py gave")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--out", type=Path, default=MODEL)
    arguments = parser.parse_args()
    parent, segmenter = Segmenter(load_model(arguments.parent)), Segmenter(load_model("segmenter"))
    cache = arguments.cache
    studies = [study for study in gliomas(arguments.cohort, arguments.lower_grade) if not study.is_test]
    patients = [patient for study in studies for patient in patients_of(study, parent, segmenter, cache)]
    with progress_bar() as progress:
        network = fit_network(patients, arguments.steps, cache / f"hints-{arguments.steps}.safetensors", progress)
    save(network, patient_table(studies), arguments.steps, arguments.out)


if __name__ == "__main__":
    main()
