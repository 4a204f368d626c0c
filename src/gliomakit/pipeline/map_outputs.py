"""The folder that `glioma maps` writes."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from gliomakit.cohort.write import write_rows
from gliomakit.core.errors import GliomaError
from gliomakit.core.files import checksum, write_json, write_text
from gliomakit.core.maps import MAPS, SUMMARY
from gliomakit.core.version import __version__
from gliomakit.imaging.maps import anchor_of, map_file, write_map
from gliomakit.imaging.write import write_image
from gliomakit.physiology.mapset import MapSet
from gliomakit.physiology.settings import MapSettings
from gliomakit.physiology.space import threads
from gliomakit.report.artery import artery_svg

ARTERY_STEMS = {"dsc-ge": "aif", "dsc-se": "aif_se"}


def require_room(out: Path, names: Iterable[str] = MAPS) -> None:
    """Only our own maps are ever replaced: a scanner's adc.nii.gz may be the only copy."""
    if out.exists() and not out.is_dir():
        raise GliomaError(f"{out} is a file. --out names a folder.")
    _untouched(out)
    for path in (map_file(out, name) for name in names if name in MAPS):
        if path.exists() and anchor_of(path) is None:
            raise _not_ours(path)


def _not_ours(path: Path) -> GliomaError:
    return GliomaError(
        f"{path} was not written by glioma maps, or was changed since, and is not replaced. "
        "Move it, or choose another --out."
    )


def _untouched(out: Path) -> dict[str, str]:
    """The files beside the maps that are as the last run wrote them, with their digests."""
    if not (out / SUMMARY).exists():
        return {}
    try:
        listed = json.loads((out / SUMMARY).read_bytes())["files"].items()
    except (ValueError, LookupError, TypeError, AttributeError):
        raise _not_ours(out / SUMMARY) from None
    present = {path.name for path in out.iterdir() if path.is_file()}
    return {name: digest for name, digest in listed if name in present and checksum(out / name) == digest}


def write_maps(found: MapSet, settings: MapSettings, out: Path, given: Iterable[Path] = ()) -> MapSet:
    """Returns the maps with any warning about the folder. The files that were `given` stay as they are."""
    require_room(out, found.maps)
    inputs = {path.name for path in given if path.parent.resolve() == out.resolve()}
    earlier = _untouched(out)
    writers = {name: write for name, write in _beside_maps(found).items() if name not in inputs}
    for name in writers:
        if (out / name).exists() and name not in earlier:
            raise _not_ours(out / name)
    stale = [name for name in MAPS if name not in found.maps and anchor_of(map_file(out, name))]
    if stale:
        text = (
            f"The folder also holds maps of an earlier run, which are no longer read with it: {', '.join(stale)}. "
            "To have them all, give every series in one run."
        )
        found = replace(found, warnings=(*found.warnings, text))
    # An earlier artery must not pass for this run's. While the maps are a mix of two runs, nothing lists them.
    for name in (*(earlier.keys() - inputs), SUMMARY):
        (out / name).unlink(missing_ok=True)
    with threads() as pool:
        list(pool.map(lambda n: write_map(n, found.maps[n].image, found.anchor, map_file(out, n)), found.maps))
    for name, write in writers.items():
        write(out / name)
    files = {name: checksum(out / name) for name in sorted(writers.keys() | (earlier.keys() & inputs))}
    summary = {"format": 1, "version": __version__, "maps": found.summary(), "settings": asdict(settings)}
    write_json(out / SUMMARY, summary | {"steps": found.steps, "warnings": found.warnings, "files": files})
    return found


def _beside_maps(found: MapSet) -> dict[str, Callable[[Path], object]]:
    writers: dict[str, Callable[[Path], object]] = {}
    for series, artery in found.arteries.items():
        stem = ARTERY_STEMS[series]
        rows = zip(artery.times.tolist(), artery.curve.tolist(), artery.brain.tolist(), strict=True)
        writers[f"{stem}.csv"] = partial(write_rows, [("time_s", "artery_per_s", "brain_per_s"), *rows])
        if artery.automatic and artery.voxels:
            writers[f"{stem}_auto_mask.nii.gz"] = partial(write_image, artery.voxels)
    if found.arteries:
        writers["aif.svg"] = partial(write_text, text=artery_svg(found.arteries))
    if found.white_matter:
        writers["white_matter_auto_mask.nii.gz"] = partial(write_image, found.white_matter)
    if values := found.compartments:
        writers["compartments.csv"] = partial(write_rows, [list(values[0]), *(list(row.values()) for row in values)])
    return writers
