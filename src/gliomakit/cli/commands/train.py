from pathlib import Path
from typing import Annotated

import typer

from gliomakit.cli.cohort_options import load_cohort, takes_cohort_options
from gliomakit.cli.options import Covariates, Device, FeatureTables, names_in, option, pairs
from gliomakit.cohort.options import ReadOptions
from gliomakit.core.names import SURVIVAL
from gliomakit.core.targets import OWN_TARGET
from gliomakit.core.training import TrainOptions

NOTES = """
Give each setting as --set NAME=VALUE, with commas between the items of a list. The model's card records the settings
that were used. The learners' settings are in the docstrings of gliomakit.predictors.tabular.

The segmenter, mmformer and cascade recipes share their cases, augmentation, loss and these settings. Each row needs a
mask and scans. A whole-tumour mask trains only the whole tumour. A model accepts only sequences that it was trained on.

\b
Setting        Meaning
preset         cpu or cuda, by default the device's. mmformer and cascade also have paper.
learning_rate  With --from, it is at most 0.0003 by default.
weight_decay   0.15 for segmenter, and 0.05 for the others
muon           Convolutions learn by Muon, which needs fewer steps. The rest learns by AdamW.
echoes         Each patch is shown this often, with other contrasts and sequences.
growing        The first 85% of the steps take smaller patches.
fixed_norms    Batch norms keep their statistics. With --from, this is the default.
compiled       Use torch.compile, which needs a C compiler.
second_look    Segment from coarse to fine, in two passes.
stop_share     Keep this share of the patients aside, and stop when their loss stalls.
widths         segmenter: the channels at each level
voxel_mm       mmformer, cascade: the voxel size. Over 1, no noise, blur or thick slices are added.
filters        mmformer, cascade: the channels of the first level
levels         mmformer: the number of levels
width, hidden  mmformer: the sizes of the transformers
heads          mmformer: their attention heads
regularised    mmformer: how many sequences must also segment alone in each step
as_published   mmformer: the authors' padding, background and token order, which their weights need
slices         cascade: the slices that are taken from each patch, in each plane
blocks         cascade: the residual blocks at each of the two finer scales
dilations      cascade: one residual block for each, at the coarsest scale

The multitask and pdnet recipes have these settings. With --from, the parent's inputs and architecture stay, and an
output with too few results in your cohort is dropped. Without ages in the cohort, age is turned off.

\b
Setting        Meaning
preset         paper, or small for a CPU. multitask also has local (the bundled model's) and masks.
tasks          Any markers, and for multitask also survival. One task gives a single-task model.
sequences      The images to read
surroundings   Keep the scans outside the tumour.
mask, age      Also read the whole and enhancing masks, or the age.
size, spacing  The field in x, y, z voxels, and their size in mm
crop           Crop a tumour that is larger than the field, instead of shrinking it.
network        resnet, densenet or pdnet, and for multitask also local
width          The channels of the first layer
strides        The strides of the ResNet's four stages
blocks         The layers of each dense block
hidden         The hidden units of each marker's head. 0 gives a linear head.
pooling        Average the features over the field, or over the tumour.
focal          The exponent of the focal loss. 0 gives cross-entropy.
distil         Also learn from a simpler model: default for network=local, and otherwise volumetric.
learning_rate  With --from, it is 0.0002 by default.
stop_share     As for the segmenters
show_unproven  Show the number, but no call, of a marker that failed validation.
new_patients   A parent without a list of patients has met none of yours, so validation is possible.

A nomogram needs 30 adults and 20 events for each endpoint, and a category needs five patients. If it takes an input
that an analysis may lack, a second nomogram is fitted without that input.

\b
Setting         Meaning
preset          default, paper, or prognosis (the bundled model's)
candidates      The columns to try. Text, and columns of 0 and 1, are categories.
alpha           The P value under which a term stays, 0.05 by default
coverage        The share of patients for whom a candidate must be known, 0.75 by default
stepwise        With no, all weak terms are dropped at once, as in the paper.
assume_unknown  Average over an unknown value, instead of leaving its patient out.

The anatomy recipe needs --set atlas=FILE and --set template=FILE. They are CerebrA and the skull-stripped, symmetric
ICBM152 T1, which are not bundled. Each row needs scans and a mask of the whole tumour.
"""


@takes_cohort_options
def command(
    recipe: Annotated[str, typer.Argument(metavar="RECIPE", help="The kind of model, such as fusion or segmenter.")],
    cohort: Annotated[Path, typer.Argument(metavar="COHORT", help="A cohort table or folder, or a batch folder.")],
    out: Annotated[Path, option("MODEL", "The model folder to write.")],
    target: Annotated[
        str | None, option("COLUMN", "For learners: a column of two values to predict. With --time, the event.")
    ] = None,
    positive: Annotated[str | None, option("VALUE", "The target's value to predict, or that means an event.")] = None,
    time: Annotated[str | None, option("COLUMN", "For cox: the time to the event, or to the last follow-up.")] = None,
    time_unit: Annotated[str | None, option("UNIT", "The unit of --time: days, weeks, months or years.")] = None,
    covariates: Covariates = None,
    holdout_fold: Annotated[
        int | None, typer.Option(metavar="N", help="Keep this fold out, and validate on it.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="The seed of all random choices.")] = 0,
    terms: Annotated[
        str, typer.Option(metavar="TEXT", help="The data's terms of use and credit, for the model's card.")
    ] = "",
    steps: Annotated[int | None, typer.Option(metavar="N", help="For networks: the number of batches.")] = None,
    batch_size: Annotated[int | None, typer.Option(metavar="N", help="For networks: the patches in a batch.")] = None,
    patch_size: Annotated[int | None, typer.Option(metavar="N", help="For networks: a patch's side, in mm.")] = None,
    start_from: Annotated[str | None, typer.Option("--from", metavar="MODEL", help="A network to fine-tune.")] = None,
    device: Device = "auto",
    features: FeatureTables = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting of the recipe.")
    ] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Train a model on a cohort. After an interruption, the same command continues where it stopped."""
    from gliomakit.cli import console
    from gliomakit.core.errors import require_choice
    from gliomakit.pipeline.recipes import RECIPES, train
    from gliomakit.training import distributed

    require_choice("recipe", recipe, RECIPES)
    options = TrainOptions(
        seed=seed,
        holdout_fold=holdout_fold,
        terms=terms,
        steps=steps,
        batch_size=batch_size,
        patch_size=patch_size,
        device=device,
        start_from=start_from,
        features=tuple(features or ()),
        target=target,
        positive=positive,
        time=time,
        time_unit=time_unit,
        covariates=names_in(covariates),
        settings=pairs("set", settings),
        reading=reading,
    )
    table = load_cohort(cohort, reading)
    with console.progress_bar() as progress:
        model = train(recipe, table, out, options, progress)
    if distributed.rank():
        return
    console.out.print(f"Trained on {model.card.training['patients']} of the cohort's {len(table)} rows: {out}")
    if holdout_fold is not None:
        console.out.print(f"Kept out of training: fold {holdout_fold}.")
    for note in model.card.training.get("notes", ()):
        console.out.print(note)
    best_variant = next(iter(model.card.settings.get("variants", {}).values()), model.card.settings)
    reasons = best_variant.get("not_predictable", {})
    # A network can give a number that failed validation. With variants, another one may have passed.
    unvalidated = [] if "variants" in model.card.settings else [name for name in model.card.outputs if name in reasons]
    own = model.card.settings.get("target")
    named = {OWN_TARGET: own["column"], SURVIVAL: f"the time to {own['column']}"} if own else {}
    predicted = [named.get(output, output) for output in model.card.outputs if output not in unvalidated]
    console.out.print(f"It predicts: {', '.join(predicted) or 'nothing'}.")
    for output, reason in reasons.items():
        start = (
            f"It gives {output} a number and no call" if output in unvalidated else f"Not {named.get(output, output)}"
        )
        console.out.print(f"{start}: {reason}.")
    if model.card.validation:
        console.out.print(
            f"For its metrics, and whether it beats the clinical baseline, run: glioma evaluate {out} --out DIR"
        )
