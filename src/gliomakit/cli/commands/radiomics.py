"""glioma radiomics"""

import re
from pathlib import Path
from typing import Annotated

import typer

from gliomakit.cli.options import option, pairs, require_csv
from gliomakit.cli.study_options import T1, T2, Flair, Images, T1c, TrustMatch, TrustOrder, load_study
from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.flags import texts
from gliomakit.core.radiomics import DEFAULT_PRESET, ENGINES, PRESETS, FeatureRow
from gliomakit.imaging.formats import stem

# What this command writes: headings that all name a class of features, and one row.
_OUR_TABLE = re.compile(rb"id(,[^,\n]*_(firstorder|shape(2D)?|gl\w+m|ngtdm)_[^,_\n]+)+\r?\n[^\n]*\n?")

NOTES = """
A preset registers the sequences, resamples them to an upright 1 mm grid, and removes the skull. Tumour outside the
brain's outline keeps its voxels and intensities. Maps alone, a crop under 110 mm wide, or under 100 mL of tissue are
aligned by their headers, and z-scored as they are given. The columns depend only on the preset and the images.

The fusion preset z-scores maps too, as its paper does. In a map that holds NaN, voxels of NaN or 0 are left out. The
physiology preset leaves out the zeros of any map. The physiology and nine-marker presets cut a fixed span of each known
map into 64 bins. A map with over a quarter of its voxels beyond that span is taken to be in another unit, and is binned
like an unknown map: into 64 bins by physiology, and with a width of 25 by nine-marker.
"""


def command(
    paths: Annotated[
        list[Path], typer.Argument(metavar="[IMAGE | STUDY_DIR] MASK", help="The scans, and then the mask.")
    ],
    out: Annotated[Path, option("FILE", "The CSV file to write.")],
    params: Annotated[Path | None, option("FILE", "A PyRadiomics parameter file.")] = None,
    label: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="For one image: the mask's value to measure.")
    ] = None,
    t1: T1 = None,
    t1c: T1c = None,
    t2: T2 = None,
    flair: Flair = None,
    image: Images = None,
    preset: Annotated[
        str | None, option("NAME", f"For a whole patient: {', '.join(PRESETS)}. The first is the default.")
    ] = None,
    labels: Annotated[str | None, option("NAME", "For a whole patient: the mask's convention.")] = None,
    patient: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="The row's id. By default, the input's name.")
    ] = None,
    engine: Annotated[str, option("|".join(ENGINES), "The program that computes the features.")] = ENGINES[0],
    threads: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=256, help="How many threads to use. It changes no value.")
    ] = None,
    trust_order: TrustOrder = False,
    trust_match: TrustMatch = False,
) -> None:
    """Extract radiomic features, with PyRadiomics' names and values.

    An IMAGE file gives the features of one label. A STUDY_DIR, or images by name, give a whole patient: each
    sequence in each region of the tumour.
    """
    from gliomakit.cli.console import err, progress_bar
    from gliomakit.cohort.write import write_row

    require_choice("engine", engine, ENGINES)
    require_csv(out)
    *first, mask = paths
    named = [path for path in (t1, t1c, t2, flair, *map(Path, pairs("image", image).values())) if path]
    if len(first) > 1 or not (first or named):
        raise GliomaError("Give an image or a study folder, and then a mask.")
    if any(path and path.resolve() == out.resolve() for path in (*paths, *named, params)):
        raise GliomaError(f"{out} is one of the inputs. Choose another file for --out.")
    if out.is_file() and (content := out.read_bytes()) and not _OUR_TABLE.fullmatch(content):
        raise GliomaError(f"{out} holds more than one patient's features, or something else, and is not overwritten.")

    # With --label, a folder is one DICOM series.
    if first and (label is not None or not first[0].is_dir()):
        if named or preset or labels:
            raise GliomaError(
                "--preset, --labels and named images are for a whole patient; --label and IMAGE are for one image. "
                "Give a study folder, or name each file, as in --t1c FILE."
            )
        from gliomakit.radiomics.patient import label_features

        row: FeatureRow = label_features(first[0], mask, params, label=label, engine=engine, threads=threads)
        if label is None and params is None:
            err.print("Measured the voxels that are 1 in the mask; --label chooses another value.")
    else:
        if label is not None:
            raise GliomaError("--label is for one image. For a whole patient, give the mask's convention as --labels.")
        from gliomakit.imaging.masks import load_mask
        from gliomakit.pipeline.features import study_features
        from gliomakit.preprocess.prepare import PrepareOptions

        chosen = require_choice("preset", preset or DEFAULT_PRESET, PRESETS)
        study = load_study(first[0] if first else None, image, t1=t1, t1c=t1c, t2=t2, flair=flair)
        tumour, flags = load_mask(mask, labels)
        for warning in texts(flags):
            err.print(warning)
        options = PrepareOptions(check_order=not trust_order, check_match=not trust_match)
        with progress_bar() as progress:
            row = study_features(
                study,
                tumour,
                preset=chosen,
                params=params,
                options=options,
                progress=progress,
                engine=engine,
                threads=threads,
            )

    source = first[0].resolve() if first else mask.resolve().parent
    write_row(patient or (source.name if source.is_dir() else stem(source)), row.values, out)
    for warning in row.warnings:
        err.print(warning)
    for note in row.notes:
        err.print(f"Empty cells for {note}.")
    err.print(f"Wrote {len(row.values):,} features to {out}.")
