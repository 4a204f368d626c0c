"""The folder that `glioma maps` writes."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from gliomakit.core.errors import GliomaError
from gliomakit.core.files import write_json, write_text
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
    for path in (map_file(out, name) for name in names if name in MAPS):
        if path.exists() and anchor_of(path) is None:
            raise GliomaError(f"{path} was not written by glioma maps, and is not replaced. Choose another --out.")


def write_maps(found: MapSet, settings: MapSettings, out: Path) -> MapSet:
    """Returns the maps with any warning about the folder."""
    require_room(out, found.maps)
    stale = [name for name in MAPS if name not in found.maps and anchor_of(map_file(out, name))]
    if stale:
        text = f"The folder also holds maps of an earlier run, which {SUMMARY} no longer lists: {', '.join(stale)}."
        found = replace(found, warnings=(*found.warnings, text))
    # While the maps are a mix of two runs, nothing lists them.
    (out / SUMMARY).unlink(missing_ok=True)
    with threads() as pool:
        written = [
            pool.submit(write_map, n, image, found.anchor, map_file(out, n)) for n, image in found.images.items()
        ]
        for series, artery in found.arteries.items():
            stem = ARTERY_STEMS[series]
            rows = zip(artery.times.tolist(), artery.curve.tolist(), artery.brain.tolist(), strict=True)
            _write_csv(out / f"{stem}.csv", [("time_s", "artery_per_s", "brain_per_s"), *rows])
            if artery.automatic and artery.voxels:
                write_image(artery.voxels, out / f"{stem}_auto_mask.nii.gz")
        if found.arteries:
            write_text(out / "aif.svg", artery_svg(found.arteries))
        if found.white_matter:
            write_image(found.white_matter, out / "white_matter_auto_mask.nii.gz")
        if rows_found := found.compartments:
            _write_csv(out / "compartments.csv", [list(rows_found[0]), *(list(row.values()) for row in rows_found)])
        else:
            (out / "compartments.csv").unlink(missing_ok=True)
        for one in written:
            one.result()
    summary = {"format": 1, "version": __version__, "maps": found.summary(), "settings": asdict(settings)}
    write_json(out / SUMMARY, summary | {"steps": found.steps, "warnings": found.warnings})
    return found


def _write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    write_text(path, text.getvalue())
