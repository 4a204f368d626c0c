"""One patient's report: the summary, slices to scroll through, and the details folded away."""

import base64
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files

from gliomakit.core.model_results import OVERLAY_NOTE, OverlayInfo, overlays_of
from gliomakit.core.names import SEQUENCE_TITLES
from gliomakit.core.results import Result
from gliomakit.imaging.image import Image
from gliomakit.report.page import render
from gliomakit.report.slices import AXIAL, Slices, data_uri
from gliomakit.report.summary import Summary
from gliomakit.report.summary_details import detail_sections

_STEP_MM = 4.0
_JPEG_QUALITY = 75


@dataclass(frozen=True)
class _Viewer:
    """Each scan, the mask and each overlay is one strip of `count` slices, as a data URI. `first` is shown first."""

    width: int
    height: int
    count: int
    first: int
    step_mm: float
    scans: list[tuple[str, str]]
    mask: str
    overlays: list[tuple[OverlayInfo, str]]


def case_report(
    result: Result, summary: Summary, slices: Slices, overlays: Mapping[str, Image], *, registered: bool
) -> str:
    """A page that needs no other file. Without `registered`, it says that the sequences may not line up."""
    script = files("gliomakit.report").joinpath("templates/viewer.js").read_text(encoding="utf-8")
    return render(
        "case.html",
        summary=summary,
        overlay_note=OVERLAY_NOTE,
        registered=registered,
        viewer=_viewer(result, slices, overlays),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        sections=detail_sections(result),
    )


def _viewer(result: Result, slices: Slices, overlays: Mapping[str, Image]) -> _Viewer:
    levels = slices.levels(_STEP_MM)
    scans = [
        (SEQUENCE_TITLES.get(name, name), data_uri(slices.scan_strip(name, levels), _JPEG_QUALITY))
        for name in slices.scans
    ]
    strips = [
        (one, data_uri(slices.overlay_strip(overlays[one.key], levels, one.negative_colour, one.positive_colour)))
        for one in overlays_of(result)
        if one.key in overlays
    ]
    return _Viewer(
        width=slices.grid.size[0],
        height=slices.grid.size[1],
        count=len(levels),
        first=levels.index(slices.centre[AXIAL]),
        step_mm=levels.step * slices.grid.spacing[2],
        scans=scans or [("Mask only", "")],
        mask=data_uri(slices.mask_strip(levels)),
        overlays=strips,
    )
