"""Ratios of tumour to stroma, inflammation and necrosis, from the nuclei that HoVer-Net found.

Each ratio is the area of neoplastic nuclei over that of connective, inflammatory or dead nuclei. A ratio over no nuclei
is `inf`, and ranks highest. A file's name may also start with a TCGA barcode.

HoVer-Net (github.com/vqdang/hover_net) must be run on the H&E slides with its PanNuke weights, which give six types:

    python run_infer.py --nr_types=6 --type_info_path=type_info.json --model_mode=fast
        --model_path=hovernet_fast_pannuke_type_tf2pytorch.tar wsi --input_dir=slides --output_dir=nuclei
"""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gliomakit.biology import plots
from gliomakit.biology.compare import compare, rank_sum
from gliomakit.biology.matrices import Measured
from gliomakit.biology.patients import by_group
from gliomakit.biology.samples import Sample, match, patient_ids
from gliomakit.biology.section import WILCOXON, Family, Section, by_patient
from gliomakit.core.errors import GliomaError, about
from gliomakit.core.progress import Progress, silent

# PanNuke's types. 0 is unlabelled and 5 is non-neoplastic epithelium.
TYPES = {"tumour": 1, "inflammation": 2, "stroma": 3, "necrosis": 4}
MAX_BYTES = 4_000_000_000
_BARCODE = re.compile(r"TCGA-\w\w-\w{4}(-\d\d)?", re.IGNORECASE)


def _nucleus(fields: dict[str, Any]) -> Any:
    """Called as each object is parsed, so that a slide's millions of contours are never held at once."""
    if "contour" not in fields:
        return fields
    if fields["type"] not in range(6):
        raise GliomaError(f"A nucleus has the type {fields['type']!r}. Run HoVer-Net with PanNuke's six types.")
    points = fields["contour"]
    twice = sum(x * v - y * u for (x, y), (u, v) in zip(points, points[1:] + points[:1], strict=True))
    return fields["type"], abs(twice) / 2


def nuclear_areas(path: Path) -> np.ndarray:
    """The area of each of TYPES, in pixels at 40x."""
    if path.stat().st_size > MAX_BYTES:
        raise GliomaError(
            f"The file has more than {MAX_BYTES:,} bytes, which is the limit. Split the slide into tiles."
        )
    areas = [0.0] * 6
    try:
        content = json.loads(path.read_text("utf-8-sig"), object_hook=_nucleus)
        for kind, area in content["nuc"].values():
            areas[int(kind)] += area
        scale = (40 / float(content.get("mag") or 40)) ** 2
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise GliomaError(
            f"This is not HoVer-Net's JSON, with a contour and a type for each nucleus ({error})."
        ) from None
    return np.array(areas)[list(TYPES.values())] * scale


def read_slides(path: Path, patients: pd.DataFrame, progress: Progress = silent) -> Measured:
    """A file is named after its patient, or lies in a folder that is. A patient's slides and tiles are summed."""
    files = sorted(file for file in path.rglob("*.json") if not file.name.startswith(".")) if path.is_dir() else [path]
    if not files:
        raise GliomaError("The folder holds no .json file of HoVer-Net's.")
    ids = patient_ids(patients)
    slides: dict[str, list[Path]] = {}
    for file in files:
        parts = [file.stem, *reversed(file.relative_to(path).parts[:-1])]
        names = [found[0] for part in parts if (found := _BARCODE.match(part))] + parts[1:] + parts[:1]
        slides.setdefault(next((n for n in names if Sample.named(n).key in ids), names[0]), []).append(file)
    matching, groups = match([Sample.named(name) for name in slides], patients), list(slides.values())
    areas: dict[str, np.ndarray] = {}
    for patient, place in matching.chosen.items():
        progress("Reading the nuclei", len(areas) / len(matching.chosen))
        areas[patient] = np.zeros(len(TYPES))
        for file in groups[place]:
            with about(file.name):
                areas[patient] += nuclear_areas(file)
    return Measured(pd.DataFrame(areas, list(TYPES)), matching)


def tissue_ratios(areas: pd.DataFrame, patients: pd.DataFrame) -> Section:
    others, tumour = areas.loc[["stroma", "inflammation", "necrosis"]], areas.loc["tumour"]
    ratios = (tumour / others).rename(index="tumour-{}".format).rename_axis("ratio")
    # A slide may have no dead nucleus. The share ranks patients as the ratio does, and stays finite.
    shares = (tumour / (tumour + others)).set_axis(ratios.index)
    table = compare(rank_sum, shares, patients)
    for group, ids in by_group(patients, areas.columns).items():
        table[group] = ratios[ids].median(axis=1)
    caption = "The tumour's share of the nuclear area of each pair."
    return Section(
        list(areas.columns),
        ["Each ratio is the area of neoplastic nuclei over that of connective, inflammatory or dead nuclei."],
        [(caption, plots.distributions(shares, patients, table.loc[ratios.index]))],
        {"tissue_differences": Family(table, WILCOXON)},
        {"tissue_ratios": by_patient(pd.concat([ratios, areas.rename(index="{}_area".format)]), patients)},
    )
