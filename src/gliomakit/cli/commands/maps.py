"""glioma maps"""

import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from gliomakit.cli import study_options as given
from gliomakit.cli.options import option, pairs
from gliomakit.core.maps import MAPS, shown

NOTES = """
A series is a 4-D NIfTI, NRRD or MetaImage file, one file for each echo, or DICOM: classic, enhanced or Siemens mosaic.
In a hybrid series, the echoes may alternate or follow each other. Separate gradient- and spin-echo DSC series must have
the same dose. The unit of --adc is mm²/s times 1, 1,000 or 1,000,000, which its values show.

A sidecar may state EchoTime, RepetitionTime and MagneticFieldStrength. Echo times must lie between 0.5 ms and 0.6 s,
and the time between volumes between 0.2 and 10 s. A DSC series needs a whole bolus, and three steady volumes before it.

\b
Setting            Meaning
scaling            white-matter, or aif to take the arterial curve as pure blood, in 1/s
white_matter_cbv   White matter's median CBV and µCBV, 2 by default
white_matter_cbf   White matter's median CBF, 22 by default
haematocrit        In large vessels, 0.42 by default
motion             Whether to register within and between the series; yes by default
leakage            Whether to correct DSC for leakage; yes by default
background         Whether to correct R2* for field gradients; yes by default
stimulated_echoes  Whether to correct R2 for imperfect refocusing; yes by default

The folder gets one file for each map, whose header carries its unit, and these others. Maps of an earlier run that this
run does not make stay on disk, but are no longer read with the folder.

\b
File                           Content
maps.json                      Each map's unit, median and invalid voxels; settings, steps and warnings
aif.svg, aif.csv               The arterial input's plot and curve. aif_se is that of the spin echo.
aif_auto_mask.nii.gz           The voxels that were taken for the artery
white_matter_auto_mask.nii.gz  The voxels that were taken for normal white matter
compartments.csv               With --mask: each map's median, quartiles, mean and valid share

With --mask and a study, the scans and the mask are prepared and checked as in an analysis. Without a study, the maps
lie where their first series does, and are registered later like any further image. Maps are never bias-corrected. A
scan, or a map of three or more labels, is refused as the mask of the artery or of white matter.
"""


def command(
    out: Annotated[Path, option("DIR", "The folder for the maps.")],
    folder: Annotated[
        Path | None, typer.Argument(metavar="[STUDY_DIR]", help="The patient's scans, to register the maps to.")
    ] = None,
    dwi: Annotated[list[Path] | None, option("FILE", "Diffusion: a 4-D file or DICOM.")] = None,
    dsc_ge: Annotated[list[Path] | None, option("FILE", "Gradient-echo DSC perfusion.")] = None,
    dsc_se: Annotated[list[Path] | None, option("FILE", "Spin-echo DSC perfusion.")] = None,
    dsc_hybrid: Annotated[list[Path] | None, option("FILE", "Both echoes of one injection.")] = None,
    gre: Annotated[list[Path] | None, option("FILE", "Multi-echo gradient echo, for R2*.")] = None,
    gre_phase: Annotated[list[Path] | None, option("FILE", "Its phase, for the background field.")] = None,
    se: Annotated[list[Path] | None, option("FILE", "Multi-echo spin echo, for R2.")] = None,
    adc: Annotated[Path | None, option("FILE", "The scanner's ADC map, in place of --dwi.")] = None,
    bval: Annotated[str | None, option("FILE|LIST", "b-values in s/mm², such as 0,1000.")] = None,
    bvec: Annotated[Path | None, option("FILE", "Diffusion directions, as FSL writes them.")] = None,
    te: Annotated[list[str] | None, option("SERIES=TIMES", "Echo times, as in se=15,30,45ms.")] = None,
    tr: Annotated[list[str] | None, option("[SERIES=]TIME", "The time between DSC volumes, as in 1.5s.")] = None,
    field_strength: Annotated[str | None, option("TESLA", "The field strength, for oxygen maps.")] = None,
    aif: Annotated[Path | None, option("FILE", "An artery's mask, or a CSV of its curve.")] = None,
    aif_se: Annotated[Path | None, option("FILE", "The same for spin-echo DSC.")] = None,
    white_matter: Annotated[Path | None, option("FILE", "A mask of normal white matter, to scale by.")] = None,
    t1: given.T1 = None,
    t1c: given.T1c = None,
    t2: given.T2 = None,
    flair: given.Flair = None,
    mask: Annotated[Path | None, option("FILE", "A tumour mask, for each compartment's values.")] = None,
    labels: Annotated[str | None, option("NAME", "The mask's convention.")] = None,
    trust_order: given.TrustOrder = False,
    trust_match: given.TrustMatch = False,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting, as in haematocrit=0.38.")
    ] = None,
) -> None:
    """Compute diffusion, perfusion, oxygen and vessel maps from scanner series.

    Repeat a series' option to give it as several files. Times and b-values come from sidecars or DICOM headers.
    """
    from gliomakit.cli import console
    from gliomakit.core.settings import changed
    from gliomakit.pipeline.maps import DEFAULTS, DSC, compute_maps
    from gliomakit.preprocess.prepare import PrepareOptions

    files = {"dwi": dwi, "dsc-ge": dsc_ge, "dsc-se": dsc_se, "dsc-hybrid": dsc_hybrid}
    files |= {"gre": gre, "gre-phase": gre_phase, "se": se}
    series = {name: paths for name, paths in files.items() if paths}
    timed = [name for name in series if name not in ("dwi", "gre-phase")]
    # --te needs no series' name if only one series has echo times. --tr without one is for every DSC series.
    echoes = [f"{timed[0]}={text}" if "=" not in text and len(timed) == 1 else text for text in te or ()]
    common_tr = [f"{name}={text}" for text in tr or () if "=" not in text for name in DSC]
    own_tr = [text for text in tr or () if "=" in text]
    scans = {"t1": t1, "t1c": t1c, "t2": t2, "flair": flair}
    study = given.load_study(folder, None, **scans) if folder or any(scans.values()) else None
    with ExitStack() as stack:
        # A bar would write over the questions, which all come before the work is first reported on.
        bar = cache(lambda: stack.enter_context(console.progress_bar()))
        found = compute_maps(
            series,
            echo_times=pairs("te", echoes),
            repetition_time=pairs("tr", common_tr) | pairs("tr", own_tr),
            field_strength=field_strength,
            bval=bval,
            bvec=bvec,
            adc=adc,
            aif=aif,
            aif_se=aif_se,
            white_matter=white_matter,
            study=study,
            mask=mask,
            labels=labels,
            options=PrepareOptions(check_order=not trust_order, check_match=not trust_match),
            settings=changed(DEFAULTS, pairs("set", settings)),
            out=out,
            ask=_ask if sys.stdin.isatty() else None,
            progress=lambda text, done: bar()(text, done) if done else None,
        )
    console.out.print("\n".join(found.steps), end="\n\n")
    rows = [
        (name, shown(one.median), MAPS[name].unit, f"{one.invalid:,} of {one.voxels:,}")
        for name, one in found.maps.items()
    ]
    console.print_table(rows, ("Map", "Median", "Unit", "Invalid voxels"))
    for warning in found.warnings:
        console.err.print(warning)
    console.out.print(f"\nMaps: {out}" + (f"\nCheck the arterial input: {out / 'aif.svg'}" if found.arteries else ""))


def _ask(question: str) -> str:
    from gliomakit.cli.console import err

    return err.input(f"{question} ", markup=False)
