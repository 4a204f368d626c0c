"""`glioma train anatomy`: from a cohort with tumour masks, the atlas and its template, to a model folder."""

import hashlib
from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pandas as pd
from safetensors.torch import load_file, save_file
from torch import nn

from gliomakit.anatomy.model import RECIPE, AnatomyModel
from gliomakit.cohort.rows import Row, prepare_each
from gliomakit.core.errors import GliomaError
from gliomakit.core.files import atomic
from gliomakit.core.names import SEQUENCES
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.core.training import TrainOptions
from gliomakit.imaging.fingerprints import stamp
from gliomakit.models.folder import Card, Model, check_destination, save_model
from gliomakit.segmentation.anatomy.cases import CarriedCase, carry
from gliomakit.segmentation.anatomy.fitting import brats_to_standard, fit_labeller, fit_locator, mean_outline
from gliomakit.segmentation.anatomy.parcellation import Atlas, read_atlas
from gliomakit.segmentation.anatomy.scoring import dice_by_structure, mean_dice
from gliomakit.segmentation.dataset import fingerprint, labelled_rows, read_labelled
from gliomakit.training.devices import choose_device
from gliomakit.training.loop import Schedule
from gliomakit.training.workspace import lock_of, stored_weights, workspace

STEPS, BATCH_SIZE = 3_000, 2
# The atlas's terms ask that this notice goes with whatever is made from it.
ATLAS_NOTICE = (
    "Fitted to labels from the CerebrA atlas (Manera, Dadar, Fonov and Collins) and the ICBM152 template. "
    "Copyright (C) 1993-2004 Louis Collins, McConnell Brain Imaging Centre, Montreal Neurological Institute, McGill "
    "University. Permission to use, copy, modify, and distribute this software and its documentation for any purpose "
    "and without fee is hereby granted, provided that the above copyright notice appear in all copies. The authors and "
    "McGill University make no representations about the suitability of this software for any purpose. It is provided "
    '"as is" without express or implied warranty. The authors are not responsible for any data loss, equipment damage, '
    "property loss, or injury to subjects or patients resulting from the use or misuse of this software package."
)


@dataclass(frozen=True)
class AtlasFiles:
    """The recipe's settings: CerebrA's labels, and the skull-stripped ICBM152 T1."""

    atlas: str = ""
    template: str = ""


def train(
    cohort: pd.DataFrame, held: pd.DataFrame, out: Path, options: TrainOptions, progress: Progress = silent
) -> Model:
    """Train on `cohort`, and validate on any `held` patients. The same call goes on after an interruption."""
    options.refuse(RECIPE, "features", "patch_size", "start_from")
    files = options.apply(AtlasFiles())
    if not files.atlas or not files.template:
        raise GliomaError("The anatomy recipe needs CerebrA and its T1: --set atlas=FILE --set template=FILE.")
    sizes = {"steps": STEPS, "batch_size": BATCH_SIZE} | options.sizes({"steps": (1, 10**7), "batch_size": (1, 256)})
    check_destination(out)
    rows, held_rows = labelled_rows(cohort), labelled_rows(held) if len(held) else []
    atlas, device = read_atlas(Path(files.atlas), Path(files.template)), choose_device(options.device)
    settings = sizes | {"seed": options.seed}

    with workspace(out) as work:

        def file_for(*state: object) -> Path:
            """A file in the workspace that belongs to this atlas and this state alone."""
            text = repr([[stamp(Path(file)) for file in asdict(files).values()], *state])
            return work / f"{hashlib.sha256(text.encode()).hexdigest()[:24]}.safetensors"

        def case_of(row: Row) -> CarriedCase:
            return _carried(row, atlas, file_for(fingerprint(row)))

        cases = list(prepare_each(rows, case_of, portion(progress, 0, 0.25)))
        run = [settings, *map(fingerprint, rows)]
        schedule = Schedule(sizes["steps"], options.seed, learning_rate=4e-3, muon=True)
        locator = fit_locator(
            cases, schedule, sizes["batch_size"], device, file_for("locator", run), portion(progress, 0.25, 0.9)
        )
        schedule = Schedule(sizes["steps"], options.seed, learning_rate=1e-2, weight_decay=0.01)
        labeller = fit_labeller(cases, locator, schedule, file_for("labeller", run), portion(progress, 0.9, 0.95))

        weights = stored_weights(nn.ModuleDict({"locator": locator, "labeller": labeller}))
        weights |= {"outline": mean_outline(cases).half().numpy(), "brats_to_standard": brats_to_standard(cases)}
        card = _card(out, rows, cases, settings, options.terms)
        tables = {"patients": pd.DataFrame(rows).filter(["id", "patient"])}
        model = save_model(out, card, weights, tables)
        if not held_rows:
            return model

        fitted = AnatomyModel(model)

        def score(row: Row) -> dict[str, float]:
            return dice_by_structure(fitted.label(read_labelled(row)[0]), case_of(row))

        scores = pd.DataFrame(prepare_each(held_rows, score, portion(progress, 0.95, 1)))
        method = f"fold {options.holdout_fold}, kept out of training, against the atlas as registered to each study"
        validation = {"method": method, "patients": len(scores), "structure_dice": mean_dice(scores)}
        return save_model(out, replace(card, validation=validation), weights, tables)


def _carried(row: Row, atlas: Atlas, file: Path) -> CarriedCase:
    """It is mapped from disk, so a cohort need not fit in memory."""
    with lock_of(file):
        if not file.exists():
            prepared, mask = read_labelled(row)
            case = carry(atlas, prepared, mask.image)
            with atomic(file) as partial:
                save_file({name: volume.contiguous() for name, volume in vars(case).items()}, partial)
    return CarriedCase(**load_file(file))


def _card(out: Path, rows: list[Row], cases: list[CarriedCase], settings: dict[str, int], terms: str) -> Card:
    collections = Counter(row.get("collection", "not stated") for row in rows)
    return Card(
        name=out.resolve().name,
        recipe=RECIPE,
        description="Labels the lobes, deep structures and ventricles, and finds the midline and standard space.",
        inputs=[name for index, name in enumerate(SEQUENCES) if any(case.scans[index].any() for case in cases)],
        outputs=("structures", "midline_shift", "standard_space"),
        geometry={"spacing_mm": [1, 1, 1], "orientation": "LPS", "skull_stripped": True, "registered": True},
        normalisation="Z-score of each sequence over its non-zero voxels; background and missing sequences are 0.",
        settings=settings,
        training={"patients": len(rows), "collections": dict(collections.most_common())},
        terms=f"{terms} {ATLAS_NOTICE}".strip(),
    )
