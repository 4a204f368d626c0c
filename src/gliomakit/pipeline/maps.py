"""One patient's physiological maps, the same from the panel, Python and the command line."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.flags import texts
from gliomakit.core.maps import SERIES
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.imaging.folder import GivenImage, read_study
from gliomakit.imaging.frames import Acquisition, Frames, beside, read_directions, read_frames, read_numbers
from gliomakit.imaging.image import Image
from gliomakit.imaging.in_memory import IN_MEMORY, InMemory, volume_of, volumes_of
from gliomakit.imaging.maps import diffusivity_power, in_our_unit
from gliomakit.imaging.masks import GivenMask, load_mask
from gliomakit.imaging.read import read_image
from gliomakit.imaging.study import Study
from gliomakit.physiology import acquisition
from gliomakit.physiology.acquisition import Ask, Numbers
from gliomakit.physiology.build import Inputs, build_maps, needs_field
from gliomakit.physiology.mapset import MapSet, compartment_values
from gliomakit.physiology.settings import MapSettings
from gliomakit.pipeline.map_outputs import require_room, write_maps
from gliomakit.preprocess.prepare import PrepareOptions
from gliomakit.preprocess.scans import Scans

T = TypeVar("T")
AnyPath = str | Path
SeriesSource = AnyPath | Sequence[AnyPath] | Frames | InMemory
DEFAULTS = MapSettings()
CHECKED = PrepareOptions()
CURVE_ENDINGS = (".csv", ".tsv", ".txt")
# A mask may tell left from right.
MAX_LABELS = 2
DSC = ("dsc-ge", "dsc-se", "dsc-hybrid")


def compute_maps(
    series: Mapping[str, SeriesSource],
    *,
    echo_times: Mapping[str, Numbers] | None = None,
    repetition_time: Numbers | Mapping[str, Numbers] | None = None,
    field_strength: Numbers | None = None,
    bval: Path | Numbers | None = None,
    bvec: AnyPath | None = None,
    adc: AnyPath | InMemory | None = None,
    aif: AnyPath | InMemory | np.ndarray | None = None,
    aif_se: AnyPath | InMemory | np.ndarray | None = None,
    white_matter: AnyPath | InMemory | None = None,
    study: AnyPath | Mapping[str, GivenImage] | Study | None = None,
    mask: GivenMask | None = None,
    labels: str | None = None,
    options: PrepareOptions = CHECKED,
    settings: MapSettings = DEFAULTS,
    out: AnyPath | None = None,
    ask: Ask | None = None,
    progress: Progress = silent,
) -> MapSet:
    """Compute every physiological map that the series allow.

    A time is in seconds, or text with its unit. A value given here replaces what the files state.

    Args:
        series: Files, DICOM folders or 4-D images by kind: dwi, dsc-ge, dsc-se, dsc-hybrid, gre, gre-phase or se.
        echo_times: By series, such as `{"se": "15,30,45ms"}`.
        repetition_time: The time between DSC volumes, for all series or by series.
        field_strength: In tesla. Only the oxygen maps need it.
        bval: The b-values in s/mm², or a file of them.
        bvec: A file of diffusion directions, as FSL writes it.
        adc: The scanner's own ADC map, in place of a diffusion series.
        aif: A mask of arterial voxels or an arterial curve, in place of the automatic one.
        aif_se: The same for spin-echo DSC.
        white_matter: A mask of normal white matter, to which perfusion is scaled.
        study: The scans to register the maps to.
        mask: A tumour mask, in whose compartments the maps are measured. It must fit `study`.
        labels: The mask's label convention.
        options: Can overrule the checks of the scans' order, and of whether the mask fits them.
        settings: The corrections, and the scale of perfusion.
        out: A folder to write the maps to.
        ask: Called with a question if no file states a value. Without it, such a series is refused.
        progress: Called with a message and the share of the work that is done.

    >>> from gliomakit.imaging.image import Grid
    >>> unweighted = np.pad(np.full((4, 8, 8), 1000, np.float32), 2)
    >>> dwi = Frames(np.stack([unweighted, unweighted * np.exp(-0.8)]), Grid((12, 12, 8)))
    >>> round(compute_maps({"dwi": dwi}, bval="0,1000").maps["adc"].median, 6)
    0.0008
    """
    sources = {name: _as_frames(one) for name, one in _by_series(series, SERIES).items()}
    echo_times = _by_series(echo_times or {}, sources)
    repetitions = repetition_time if isinstance(repetition_time, Mapping) else dict.fromkeys(DSC, repetition_time)
    repetitions = _by_series(repetitions, DSC)
    arteries = {name: one for name, one in (("dsc-ge", aif), ("dsc-se", aif_se)) if one is not None}
    _require_combination(sources, arteries, adc is not None, bval is not None or bvec is not None)
    if white_matter is not None and sources.keys().isdisjoint(DSC):
        raise GliomaError("--white-matter scales perfusion, and no DSC series was given.")
    _require_distinct(sources)
    if out is not None:
        require_room(Path(out), ())

    complete = {}
    for name, source in sources.items():
        progress(f"Reading the {SERIES[name]} series", 0)
        paths = [] if isinstance(source, Frames) else _paths(source)
        kind = {"phase": name == "gre-phase", "all_echoes": name not in ("dwi", "dsc-ge", "dsc-se")}
        frames = source if isinstance(source, Frames) else read_frames(paths, **kind)
        if name == "dwi":
            frames = _with_weighting(frames, paths, bval, bvec, ask)
        elif name != "gre-phase":
            frames = acquisition.with_echo_times(frames, name, echo_times.get(name), ask)
        if name in DSC:
            frames = acquisition.with_repetition_time(frames, name, repetitions.get(name), ask)
        complete[name] = frames
    hybrid = "dsc-hybrid" in complete
    if hybrid:
        complete["dsc-ge"], complete["dsc-se"] = acquisition.split_hybrid(complete.pop("dsc-hybrid"))
    if len({frames.patient for frames in complete.values()} - {""}) > 1:
        raise GliomaError("The DICOM series are of more than one patient.")

    if study is not None and not isinstance(study, Study):
        study = read_study(study)
    tumour, flags = (None, ()) if mask is None else load_mask(mask, labels)
    if tumour and study:
        scans = Scans.of(study, options)
        tumour, placing_flags = scans.register(tumour)
        study, flags = scans.study, (*scans.flags, *flags, *placing_flags)
    inputs = Inputs(
        complete,
        hybrid,
        acquisition.field_strength(list(complete.values()), field_strength, ask) if needs_field(complete) else None,
        None if adc is None else _adc(_image(adc)),
        study.images[study.reference] if study else None,
        {name: _artery(one, "--aif" if name == "dsc-ge" else "--aif-se") for name, one in arteries.items()},
        None if white_matter is None else _region(_image(white_matter), "--white-matter"),
    )
    found = build_maps(inputs, settings, portion(progress, 0.25, 0.85))
    found = replace(found, warnings=(*texts(flags), *found.warnings))
    if tumour:
        found = replace(found, compartments=compartment_values(found.images, tumour))
    if out is not None:
        progress("Writing the maps", 0.85)
        given = [Path(one) for one in (aif, aif_se, white_matter) if isinstance(one, str | Path)]
        found = write_maps(found, settings, Path(out), given)
    return found


def _by_series(given: Mapping[str, T], names: Collection[str]) -> dict[str, T]:
    return {require_choice("series", name.replace("_", "-"), names): one for name, one in given.items()}


def _require_combination(series: Collection[str], arteries: Collection[str], has_adc: bool, has_b: bool) -> None:
    if not series:
        raise GliomaError("No series was given. Give some of --dwi, --dsc-ge, --dsc-se, --dsc-hybrid, --gre and --se.")
    if "dsc-hybrid" in series and ("dsc-ge" in series or "dsc-se" in series):
        raise GliomaError("Give either --dsc-hybrid, or --dsc-ge and --dsc-se.")
    if "gre-phase" in series and "gre" not in series:
        raise GliomaError("--gre-phase needs the magnitude too, as --gre.")
    if has_adc and "dwi" in series:
        raise GliomaError("Give either a diffusion series (--dwi) or an ADC map (--adc).")
    if has_b and "dwi" not in series:
        raise GliomaError("--bval and --bvec are for a diffusion series, and no --dwi was given.")
    if "dsc-hybrid" not in series and not set(arteries) <= set(series):
        raise GliomaError("--aif is for a gradient-echo DSC series, and --aif-se for a spin-echo one.")


def _as_frames(source: SeriesSource) -> AnyPath | Sequence[AnyPath] | Frames:
    if isinstance(source, InMemory):
        return Frames.of(volumes_of(source), Acquisition(), f"the series {IN_MEMORY}")
    return source


def _require_distinct(series: Mapping[str, AnyPath | Sequence[AnyPath] | Frames]) -> None:
    seen: dict[tuple[Path, ...], str] = {}
    # Magnitude and phase may share a DICOM folder.
    for name, source in series.items():
        if isinstance(source, Frames) or name == "gre-phase":
            continue
        if (first := seen.setdefault(tuple(path.resolve() for path in _paths(source)), name)) != name:
            hint = " A series with both echoes is given as --dsc-hybrid." if first in DSC and name in DSC else ""
            raise GliomaError(f"--{first} and --{name} name the same series.{hint}")


def _paths(source: AnyPath | Sequence[AnyPath]) -> list[Path]:
    return [Path(source)] if isinstance(source, str | Path) else [Path(path) for path in source]


def _image(source: AnyPath | InMemory) -> Image:
    return read_image(source) if isinstance(source, str | Path) else volume_of(source).to_image(IN_MEMORY)[0]


def _adc(image: Image) -> Image:
    if diffusivity_power(image) is None:
        raise GliomaError("The values of --adc are not those of a brain in mm²/s, times 1, 1,000 or 1,000,000.")
    return in_our_unit("adc", image)


def _region(image: Image, option: str) -> Image:
    """A mask, or where a map of probabilities is over a half."""
    values = np.unique(image.array[image.array > 0])
    if len(values) <= MAX_LABELS:
        return image
    if values[-1] > 1.001:
        raise GliomaError(
            f"{option} takes a mask of one region, and this image has {len(values):,} values besides 0. "
            "Save that region alone."
        )
    return Image(image.array > 0.5, image.grid)


def _artery(source: AnyPath | InMemory | np.ndarray, option: str) -> Image | np.ndarray:
    if isinstance(source, str | Path) and Path(source).suffix.lower() in CURVE_ENDINGS:
        return read_numbers(Path(source))
    return source if isinstance(source, np.ndarray) else _region(_image(source), option)


def _with_weighting(
    frames: Frames, paths: list[Path], bval: Path | Numbers | None, bvec: AnyPath | None, ask: Ask | None
) -> Frames:
    # Text that is not a list of numbers is the name of a file.
    if isinstance(bval, Path) or (isinstance(bval, str) and not re.fullmatch(r"[\d.,; ]*", bval)):
        bval = read_numbers(Path(bval)).ravel().tolist()
    if bval is None and paths and all(files := [beside(path, ".bval") for path in paths]):
        bval = [value for file in files if file for value in read_numbers(file).ravel().tolist()]
    files = [Path(bvec)] if bvec else [beside(path, ".bvec") for path in paths]
    if files and all(files):
        frames = frames.stating(directions=sum((read_directions(file, frames.grid) for file in files if file), ()))
    return acquisition.with_b_values(frames, bval, ask)
